/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a shared heap may take. Each of its pages and records is charged through its
 * payer, to the heap's own limit, to its creator's account and to a memory cgroup.
 * account.c has the accounts, and payer.c the payers and their refusals.
 */
#ifndef KPOOL_DEVICE_PAYER_H
#define KPOOL_DEVICE_PAYER_H

#include <linux/atomic.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/uidgid.h>

#include "compat.h"
#include "heap/heap.h"

/*
 * A page is pinned while direct I/O, a pipe or the like has a reference to it.
 * A pin can outlast the process that made it, and nothing tells us when it
 * goes. So we count references, and look again now and then.
 *
 * A page that a heap gives back while it is pinned stays charged until the pin
 * goes, even if the heap goes first. Otherwise pinning and freeing in a loop
 * would take memory past every cap. Such pages wait on a list, which belongs
 * first to the heap's window and then to its creator's account. The list's
 * owner provides the lock.
 */

#define KPOOL_PINS_INTERVAL HZ

/*
 * These folios have left their file, so their index is free to link them. Their
 * lru field is not: a folio stays on the kernel's list until it is freed.
 */
struct kpool_pins {
	struct folio *first;
	size_t bytes;			/* may be read without the lock */
};

/*
 * Does @folio have a reference beyond its mappings and the @known ones? The
 * caller keeps faults away from it. A passing reference counts as a pin, but no
 * pin is missed.
 */
static inline bool kpool_folio_pinned(struct folio *folio, long known)
{
	/* A folio that is off the LRU lists has a reference from whoever will put it there. */
	bool off_lru = !folio_test_lru(folio);
	long references, mappings;

	/* A mapping takes its reference before it is counted, and drops it afterwards. */
	smp_rmb();
	references = folio_ref_count(folio);
	smp_rmb(); /* Read the references before the mappings, for one that is going. */
	mappings = kpool_folio_mapcount(folio);
	smp_rmb(); /* And after them, for one that fork() is making. */
	references = max_t(long, references, folio_ref_count(folio));
	smp_rmb(); /* The folio must have been off the lists throughout. */
	off_lru = off_lru && !folio_test_lru(folio);
	return references - mappings - off_lru > known;
}

/* A poisoned folio stays in its window if that is fixed, or if it was huge and pinned. */
static inline bool kpool_folio_poisoned(struct folio *folio)
{
	return folio_test_large(folio) ? folio_test_has_hwpoisoned(folio) :
					 PageHWPoison(&folio->page);
}

/* Takes over the caller's reference to a folio that has left its file. Frees it unless pinned. */
static inline void kpool_pins_add(struct kpool_pins *pins, struct folio *folio)
{
	if (!kpool_folio_pinned(folio, 1)) {
		folio_put(folio);
		return;
	}
	folio->index = (unsigned long)pins->first;
	pins->first = folio;
	WRITE_ONCE(pins->bytes, pins->bytes + folio_size(folio));
}

/*
 * Frees the folios of @from that are no longer pinned, and returns their size.
 * The others move to @to, which may be the same list. With NULL they are left
 * for their last pin to free.
 */
static inline size_t kpool_pins_sift(struct kpool_pins *to, struct kpool_pins *from)
{
	struct kpool_pins left = to && to != from ? *to : (struct kpool_pins){};
	size_t before = left.bytes + from->bytes;

	while (from->first) {
		struct folio *folio = from->first;

		from->first = (struct folio *)folio->index;
		if (to)
			kpool_pins_add(&left, folio);
		else
			folio_put(folio);
		cond_resched();
	}
	if (to != from)
		WRITE_ONCE(from->bytes, 0);
	if (to) {
		to->first = left.first;
		WRITE_ONCE(to->bytes, left.bytes);
	}
	return before - left.bytes;
}

/* What each user, and all of them together, may take */

/* __GFP_RETRY_MAYFAIL reclaims, but wakes neither the cgroup's nor the machine's OOM killer. */
#define KPOOL_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/*
 * What a charge is for. Under every limit, each of these stops short of the
 * next. So the cells of a full heap can still be shared and held, and when all
 * of that has run out, a process can still attach and clean up.
 */
enum kpool_need {
	KPOOL_FOR_MEMORY,		/* pages, the allocator's books, and new heaps */
	KPOOL_FOR_SHARES,
	KPOOL_FOR_HOLDS,		/* savepoints too */
	KPOOL_FOR_CLEANUP,		/* handles, and the first few holds and savepoints */
};

/* A window is a few times its heap's limit, and has to fit in an address space. */
#define KPOOL_LIMIT_MAX BIT(44)
/* What a cap keeps for cleanup: enough for the handles of two full heaps. */
#define KPOOL_CAP_SLACK SZ_64K
/* So many holds of each handle, and savepoints of each arena, are for cleanup. */
#define KPOOL_CLEANUP_RECORDS 4

/* How much of @limit a charge for @need must leave. @cleanup is the part for that last need. */
static inline size_t kpool_slack(size_t limit, size_t cleanup, enum kpool_need need)
{
	size_t records = min_t(size_t, clamp_t(size_t, limit / 64, SZ_8K, SZ_256K), limit / 16);

	if (need == KPOOL_FOR_CLEANUP)
		return 0;
	return min(cleanup, limit / 4) + (KPOOL_FOR_HOLDS - need) * records / 2;
}

static inline size_t kpool_room_under(size_t limit, size_t used)
{
	return limit > used ? limit - used : 0;
}

/* A limit, and how much of it was in use at one moment. */
struct kpool_gauge {
	size_t limit;
	size_t usage;
};

/**
 * struct kpool_account - One user's quota.
 * @refs: Its heaps and handles, and one more while @pins is not empty.
 * @uid: The user.
 * @of_drivers: It is the one account of drivers' pools, which no cap binds or counts.
 * @usage: The usage of the heaps that the user created, and @pins.
 * @handles: The handles that the user has opened or made.
 * @names_lock: It is held while a named heap is created.
 * @names: The user's named heaps, which shared_heap.c looks after.
 * @pins_lock: It is held while those pages are looked at.
 * @pins: The pinned pages of the user's destroyed heaps.
 */
struct kpool_account {
	refcount_t refs;
	kuid_t uid;
	bool of_drivers;
	atomic_long_t usage;
	atomic_long_t handles;
	struct mutex names_lock;	/* covers @names */
	struct rb_root names;
	struct mutex pins_lock;		/* covers @pins */
	struct kpool_pins pins;
};

/* @memory is how much of the machine's memory heaps can use. It sets the default caps. */
void kpool_accounts_init(size_t memory);
void kpool_accounts_exit(void);
size_t kpool_heap_limit(void);
size_t kpool_total_usage(void);
struct kpool_gauge kpool_total_gauge(void);
struct kpool_gauge kpool_user_gauge(const struct kpool_account *account);

/* These return a reference, or NULL. Only the first never creates an account. */
struct kpool_account *kpool_account_find(kuid_t uid);
struct kpool_account *kpool_account_get(kuid_t uid);
struct kpool_account *kpool_account_of_drivers(void);
void kpool_account_put(struct kpool_account *account);

struct kpool_account_report {
	kuid_t uid;
	struct kpool_gauge memory;
	struct kpool_gauge handles;
};

void kpool_report_account(kuid_t uid, struct kpool_account_report *report);
/* The same for the lowest user from @first on who has an account, if there is one. */
bool kpool_report_next_account(unsigned long first, struct kpool_account_report *report);

/* These work in any context. A charge counts against the user's cap and the total. */
bool __must_check kpool_account_charge(struct kpool_account *account, size_t bytes,
				       enum kpool_need need);
void kpool_account_uncharge(struct kpool_account *account, size_t bytes);
bool __must_check kpool_account_add_handle(struct kpool_account *account);
void kpool_account_remove_handle(struct kpool_account *account);

/* What is left for memory: under both caps, and under the total alone. These are hints. */
size_t kpool_account_room(const struct kpool_account *account);
size_t kpool_total_room(void);

/* Takes over a destroyed heap's pinned pages, which are charged to @account. */
void kpool_account_inherit_pins(struct kpool_account *account, struct kpool_pins *pins);
/* These are about one user's inherited pages, or with INVALID_UID everyone's. */
void kpool_accounts_release_pins(kuid_t uid);
size_t kpool_accounts_pinned(kuid_t uid);

/* Who pays for one heap's memory */

/* What a heap's limit keeps for cleanup. */
#define KPOOL_CLEANUP_SLACK SZ_32K

/**
 * struct kpool_payer - The limits on one shared heap.
 * @origin: Leads to the heap, once the allocator has made it.
 * @account: The creator's.
 * @memcg: The creator's memory cgroup.
 * @spared: What only the allocator's books may have of the heap's limit. So processes
 *	cannot take the room that a driver needs to use its reserve.
 * @asked: The limit that the creator asked for, if it was lowered, or else 0.
 * @ignored: The last limit that a would-be creator asked for, if this heap's was kept.
 * @probed: The cgroup that the next three are about. It is only compared.
 * @credit: The bytes that the last probe vouched for.
 * @refused_at: When a probe last failed, in jiffies.
 * @refused_pages: The room which that probe did not find.
 *
 * The last six are hints, and no lock covers them.
 */
struct kpool_payer {
	struct kpool_origin origin;
	struct kpool_account *account;
	struct mem_cgroup *memcg;
	size_t spared;
	u64 asked;
	u64 ignored;
	const struct mem_cgroup *probed;
	atomic_long_t credit;
	unsigned long refused_at;
	unsigned long refused_pages;
};

/* While a bill is open, its cgroup pays for what the task allocates with KPOOL_GFP. */
struct kpool_bill {
	struct kpool_payer *payer;
	struct mem_cgroup *memcg;
	struct mem_cgroup *outer;
	bool borrowed;			/* @memcg is the caller's, and has a reference */
	bool unpayable;			/* no cgroup has a claim to the memory */
};

/* The size of the zones that heaps can use. */
size_t kpool_usable_memory(void);
/* The part of those that the caller may use, and how much of it cannot be had. */
struct kpool_gauge kpool_machine_gauge(void);

/* These three take NULL for no cgroup. */

/* The cgroup from @memcg upwards whose memory.max leaves the least room, if any has one. */
struct mem_cgroup *kpool_tightest_cgroup(struct mem_cgroup *memcg, struct kpool_gauge *gauge);
bool kpool_cgroup_removed(struct mem_cgroup *memcg);
/* As the caller's namespace has it. One that is too long is "..." and its end. May sleep. */
void kpool_cgroup_path(struct mem_cgroup *memcg, char *path, size_t size);

/* Takes a reference to @account, and to the caller's cgroup. */
void kpool_payer_init(struct kpool_payer *payer, struct kpool_account *account);
/* Has the root cgroup pay instead. */
void kpool_payer_leave_cgroup(struct kpool_payer *payer);
void kpool_payer_exit(struct kpool_payer *payer);

/* Chooses the cgroup that pays for about @bytes. Bills may be nested. */
void kpool_bill_open(struct kpool_bill *bill, struct kpool_payer *payer, size_t bytes);
void kpool_bill_close(struct kpool_bill *bill);
/* Is it plain, before any page is taken, that the machine or the cgroup has no @bytes to spare? */
bool kpool_payer_cannot_afford(struct kpool_payer *payer, size_t bytes);
/* Can the bill's cgroup, and the machine, spare @bytes? May sleep. */
bool kpool_bill_affordable(const struct kpool_bill *bill, size_t bytes, enum kpool_need need);

/* For the backing's charge operation, which runs under the heap's charge lock. */
bool __must_check kpool_payer_admit(struct kpool_payer *payer, size_t bytes, enum kpool_need need);
/* What is left for memory under the heap's limit alone, and under the caps too. Hints. */
size_t kpool_payer_heap_room(const struct kpool_payer *payer);
size_t kpool_payer_room(const struct kpool_payer *payer);
/* For an opener who has asked for @limit, and has @created the heap or would have. */
void kpool_payer_note_wish(struct kpool_payer *payer, u64 limit, bool created);
/* Refuses to lower the limit so far that no room for cleanup is left. */
bool __must_check kpool_payer_set_limit(struct kpool_payer *payer, size_t limit);

/* Counts memory that is allocated elsewhere, if there is room for it. May sleep. */
bool __must_check kpool_payer_charge(struct kpool_payer *payer, size_t bytes, enum kpool_need need);
void kpool_payer_uncharge(struct kpool_payer *payer, size_t bytes);
/* The device's own records. They are not zeroed. */
void *kpool_record_alloc(struct kpool_payer *payer, size_t size, enum kpool_need need);
void kpool_record_free(struct kpool_payer *payer, const void *record, size_t size);

/* Which limit refused a call for memory */

struct kpool_account;
struct kpool_handle;
struct kpool_shared_heap;

/**
 * struct kpool_last_refusal - What a handle or a shared heap remembers. It starts zeroed.
 * @what: The request, and the limit that refused it.
 * @memcg: With KPOOL_REFUSED_CGROUP, a reference to that cgroup.
 * @when: The time, in jiffies.
 */
struct kpool_last_refusal {
	struct kpool_refusal what;
	struct mem_cgroup *memcg;
	u64 when;
};

/*
 * @handle has been refused @bytes of @shared for good, or a record if that is 0.
 * This names the limit, traces it, and has both remember it. It works in any context.
 */
void kpool_note_refusal(struct kpool_handle *handle, struct kpool_shared_heap *shared, u64 bytes);
/* The same for a driver's call that could take no new pages. */
void kpool_note_spent_reserve(struct kpool_handle *handle, u64 bytes);
/* The same for a heap with @limit that could not be created, and needed @bytes. */
void kpool_note_refused_heap(struct kpool_handle *handle, struct kpool_account *account,
			     size_t limit, size_t bytes);

/* The copy has a reference of its own, and the second call puts that. */
struct kpool_last_refusal kpool_refusal_copy(const struct kpool_last_refusal *last);
void kpool_refusal_put(struct kpool_last_refusal *last);

#endif /* KPOOL_DEVICE_PAYER_H */
