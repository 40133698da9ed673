/* SPDX-License-Identifier: GPL-2.0 */
/* A hash table whose memory is charged to a shared heap. See table.c. */
#ifndef KPOOL_DEVICE_TABLE_H
#define KPOOL_DEVICE_TABLE_H

#include <linux/sched/signal.h>

#include "payer.h"

#define KPOOL_TABLE_MIN_BITS 3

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
struct kpool_node *kpool_table_find(const struct kpool_table *table, u64 key);
int __must_check kpool_table_insert(struct kpool_table *table, struct kpool_node *node,
				    enum kpool_need need);
/* An empty table holds no memory. */
void kpool_table_remove(struct kpool_table *table, struct kpool_node *node);
/* Removes any node; NULL when none is left. */
struct kpool_node *kpool_table_pop(struct kpool_table *table);

#endif /* KPOOL_DEVICE_TABLE_H */
