// SPDX-License-Identifier: MIT
/*
 * The table is the pool's root, and its entries are kept cells that link by
 * offset. Two rules make it proof against crashes:
 *
 * - Each change is one store, so the mutex's dead owner leaves nothing to repair.
 * - An entry is allocated and linked, or unlinked and freed, under the mutex. A
 *   crash in between is only a leak, which table_collect() recovers.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "common.h"
#include "table.h"

#define BUCKETS 64

typedef _Atomic uint64_t link_t;

struct entry {
	link_t next;
	char key[]; /* and after its NUL, the value */
};

struct table {
	pthread_mutex_t mutex;
	link_t buckets[BUCKETS];
};

static struct kpool *pool;
static struct table *table;

/* Of the processes that race here, one sets the root. The drop frees the others' tables. */
static void offer_root(void)
{
	struct table *fresh = kpool_zalloc(pool, sizeof(*fresh));
	struct kpool_ref none = {}, ref;
	pthread_mutexattr_t attributes;
	int error;

	if (!fresh)
		die(errno, "allocate the table");
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	must(-pthread_mutex_init(&fresh->mutex, &attributes), "make the mutex");

	must(kpool_share(pool, fresh, 0, &ref), "share the table");
	error = kpool_set_root(pool, &none, &ref);
	if (error != -EAGAIN)
		must(error, "set the root");
	must(kpool_drop(pool, &ref), "drop the table");
}

void table_open(const char *heap)
{
	struct kpool_ref root;

	must(kpool_open(&pool, heap, NULL), heap);
	must(kpool_get_root(pool, &root), "get the root");
	/* Look first: a full pool has no room for a table to offer. */
	if (!root.offset) {
		offer_root();
		must(kpool_get_root(pool, &root), "get the root");
	}
	table = kpool_pointer(pool, root.offset);
}

/* A waiter that is killed as it wakes can take the wake-up with it, so nobody sleeps for good. */
static void lock(void)
{
	int error;

	do {
		struct timespec deadline = { .tv_sec = time(NULL) + 2 };

		error = pthread_mutex_timedlock(&table->mutex, &deadline);
	} while (error == ETIMEDOUT);
	if (error == EOWNERDEAD)
		error = pthread_mutex_consistent(&table->mutex);
	must(-error, "lock the table");
}

static void unlock(void)
{
	pthread_mutex_unlock(&table->mutex);
}

/* Under the mutex: the link to the key's entry, or the empty link that ends its chain. */
static link_t *find(const char *key)
{
	unsigned int hash = 0;
	struct entry *entry;
	link_t *link;

	for (const char *c = key; *c; c++)
		hash = hash * 31 + *c;
	link = &table->buckets[hash % BUCKETS];
	while ((entry = kpool_pointer(pool, *link)) && strcmp(entry->key, key) != 0)
		link = &entry->next;
	return link;
}

/* Under the mutex: puts @fresh, or nothing, in the place of the key's entry. */
static void replace(const char *key, struct entry *fresh)
{
	link_t *link = find(key);
	struct entry *old = kpool_pointer(pool, *link);
	uint64_t next = old ? old->next : 0;

	if (fresh)
		fresh->next = next;
	*link = fresh ? kpool_offset(pool, fresh) : next;
	must(kpool_free_kept(pool, old), "free an entry");
}

int table_set(const char *key, const char *value)
{
	struct entry *entry;

	lock();
	entry = kpool_alloc_kept(pool, sizeof(*entry) + strlen(key) + strlen(value) + 2);
	if (entry) {
		stpcpy(stpcpy(entry->key, key) + 1, value);
		replace(key, entry);
	}
	unlock();
	return entry ? 0 : -ENOMEM;
}

char *table_get(const char *key)
{
	const struct entry *entry;
	char *value;

	lock();
	entry = kpool_pointer(pool, *find(key));
	value = entry ? strdup(entry->key + strlen(key) + 1) : NULL;
	unlock();
	if (entry && !value)
		err(1, "copy a value");
	return value;
}

void table_delete(const char *key)
{
	lock();
	replace(key, NULL);
	unlock();
}

static void mark_chain(const link_t *link)
{
	lock();
	for (uint64_t offset; (offset = *link);) {
		const struct entry *entry = kpool_pointer(pool, offset);

		if (must(kpool_gc_mark(pool, 1, &offset), "mark an entry"))
			errx(1, "the table leads to an entry that has been freed");
		link = &entry->next;
	}
	unlock();
}

/*
 * The others carry on meanwhile. Entries never move between chains, and one
 * that is linked behind our back was allocated during the cycle, which spares it.
 */
long table_collect(void)
{
	int error = kpool_gc_begin(pool);

	/* Another server's collector is at work. */
	if (error == -EBUSY)
		return 0;
	must(error, "begin a collection");
	for (int i = 0; i < BUCKETS; i++)
		mark_chain(&table->buckets[i]);
	return must(kpool_gc_sweep(pool, NULL), "sweep");
}
