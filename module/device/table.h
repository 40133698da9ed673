/* SPDX-License-Identifier: GPL-2.0 */
/* A hash table whose memory is charged to a shared heap. See table.c. */
#ifndef KPOOL_DEVICE_TABLE_H
#define KPOOL_DEVICE_TABLE_H

#include <linux/sched/signal.h>

#include "payer.h"

#define KPOOL_TABLE_MIN_BITS 3
/* A table shrinks once it has more than this many buckets for each node. */
#define KPOOL_TABLE_SPARSE 4

struct kpool_node {
	struct kpool_node *next;
	u64 key;
};

#define KPOOL_TABLE_LEVELS 3
/* The pointers in a full slice of a level. */
#define KPOOL_SLICE 512UL

struct kpool_table {
	struct kpool_node ****top;
	struct kpool_payer *payer;
	unsigned long count;
	unsigned long size;		/* the buckets in use */
	unsigned long mask;		/* @size rounded up to a power of two, less one */
	u64 multiplier;			/* odd and secret: users choose the keys */
	unsigned int room[KPOOL_TABLE_LEVELS];	/* for pointers in each level's first slice */
	/* A small table needs no allocation: these are its first slices. */
	struct kpool_node ***first_top;
	struct kpool_node **first_middle;
	struct kpool_node *first_buckets[1 << KPOOL_TABLE_MIN_BITS];
};

static inline unsigned long kpool_table_size(const struct kpool_table *table)
{
	return table->size;
}

static inline struct kpool_node **kpool_table_bucket(const struct kpool_table *table,
						     unsigned long index)
{
	unsigned long slice = index / KPOOL_SLICE;

	return &table->top[slice / KPOOL_SLICE][slice % KPOOL_SLICE][index % KPOOL_SLICE];
}

/* What one more hold or savepoint in @table is needed for. */
static inline enum kpool_need kpool_need_for_record(const struct kpool_table *table)
{
	return table->count < KPOOL_CLEANUP_RECORDS ? KPOOL_FOR_CLEANUP : KPOOL_FOR_HOLDS;
}

#define KPOOL_PAUSE_STEPS 256

/*
 * For each @step of a long walk under @lock: now and then lets the other users,
 * and the scheduler, in. Returns false if the caller is being killed.
 */
static inline bool kpool_pause(struct mutex *lock, unsigned long step)
{
	lockdep_assert_held(lock);
	if (step % KPOOL_PAUSE_STEPS != KPOOL_PAUSE_STEPS - 1)
		return true;
	mutex_unlock(lock);
	cond_resched();
	mutex_lock(lock);
	return !fatal_signal_pending(current);
}

void kpool_table_init(struct kpool_table *table, struct kpool_payer *payer);
/* Removes any node; NULL when none is left. */
struct kpool_node *kpool_table_pop(struct kpool_table *table);

/* The rest is compiled into its callers, but for these two steps of it. */
bool kpool_table_grow(struct kpool_table *table, enum kpool_need need);
void kpool_table_shrink(struct kpool_table *table);

/* Offsets come in arithmetic runs, which one random multiplication now and then maps badly. */
static __always_inline struct kpool_node **kpool_table_chain(const struct kpool_table *table,
							     u64 key)
{
	u64 hash = key * table->multiplier;
	unsigned long index;

	hash = (hash ^ (hash >> 32)) * table->multiplier;
	index = (hash >> 32) & table->mask;
	return kpool_table_bucket(table, index < table->size ? index : index & table->mask / 2);
}

/* The link that leads to the node with @key, or else to NULL. */
static __always_inline struct kpool_node **kpool_table_seek_node(const struct kpool_table *table,
								 u64 key)
{
	struct kpool_node **link = kpool_table_chain(table, key);

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static __always_inline struct kpool_node *kpool_table_find(const struct kpool_table *table, u64 key)
{
	return *kpool_table_seek_node(table, key);
}

static __always_inline void kpool_table_link_node(struct kpool_table *table,
						  struct kpool_node *node)
{
	struct kpool_node **bucket = kpool_table_chain(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

/* No node of the table has @node's key. */
static __always_inline int __must_check kpool_table_insert(struct kpool_table *table,
							   struct kpool_node *node,
							   enum kpool_need need)
{
	if (unlikely(table->count >= table->size) && !kpool_table_grow(table, need))
		return -ENOMEM;
	kpool_table_link_node(table, node);
	table->count++;
	return 0;
}

static __always_inline bool kpool_table_is_sparse(const struct kpool_table *table)
{
	return table->size > max(BIT(KPOOL_TABLE_MIN_BITS), KPOOL_TABLE_SPARSE * table->count);
}

/* Removes the node that @link leads to. An empty table holds no memory. */
static __always_inline void kpool_table_remove_at(struct kpool_table *table,
						  struct kpool_node **link)
{
	*link = (*link)->next;
	table->count--;
	if (unlikely(kpool_table_is_sparse(table)))
		kpool_table_shrink(table);
}

static __always_inline void kpool_table_remove(struct kpool_table *table, struct kpool_node *node)
{
	kpool_table_remove_at(table, kpool_table_seek_node(table, node->key));
}

#endif /* KPOOL_DEVICE_TABLE_H */
