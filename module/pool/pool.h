/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool owns chunks. A chunk is cut into extents, each a large cell or a run
 * of small ones, and the gaps between them. docs/architecture.md has the picture.
 */
#ifndef KPOOL_POOL_POOL_H
#define KPOOL_POOL_POOL_H

#include <linux/bitmap.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "class.h"
#include "heap/heap.h"
#include "heap/registry.h"
#include "heap/sanitize.h"
#include "state.h"

/* Gaps from a frame to 2 GiB, in eighths of a power of two. */
#define KPOOL_BIN_BITS	3
#define KPOOL_BINS	(19 << KPOOL_BIN_BITS)

/* Runs that have a free cell. A CPU has its own, so that CPUs seldom share a run's states. */
struct kpool_shelf {
	struct hlist_head partial[KPOOL_CLASSES];
};

struct kpool_cpu {
	struct kpool_cache *cache;
	struct kpool_shelf shelf ____cacheline_aligned;
};

/* What a pool has of one class. */
struct kpool_stock {
	unsigned long cells;
	unsigned long free;		/* not counting cached ones */
	struct kpool_run *idle;		/* the run last emptied, still on its shelf */
	struct hlist_head warm;		/* the other empty runs */
};

struct kpool {
	struct kpool_front front;		/* must be first */
	struct kpool_cpu __percpu *cpus;	/* NULL over a source */
	size_t granule;				/* of large cells */
	size_t chunk_size;			/* 0: it grows with the pool */

	/*
	 * Covers everything down to @maintenance. It is raw because holding it
	 * must also keep this CPU's cache still, and be an RCU read section;
	 * so no section may grow with the pool, allocate or free.
	 */
	raw_spinlock_t lock ____cacheline_aligned;
	unsigned long irq_flags;
	unsigned long lockings;			/* tells kpool_check() if it was alone */
	struct hlist_head dead_runs;		/* for kpool_unlock() to free */
	size_t warm_bytes;
	size_t large_bytes;
	unsigned long large_cells;

	struct rb_root chunks;			/* by address */
	struct list_head empty_chunks;		/* those that may go, oldest first */
	size_t empty_bytes;
	unsigned long nr_chunks;
	u64 last_chunk_id;

	DECLARE_BITMAP(filled_bins, KPOOL_BINS);
	struct hlist_head bins[KPOOL_BINS];
	struct kpool_stock stock[KPOOL_CLASSES];
	struct kpool_shelf shelf;		/* over a source */

	struct list_head caches;		/* newest first */
	unsigned long uncached_until;		/* jiffies */
	unsigned long next_kick;		/* jiffies */
	struct kpool_extent *deferred;		/* extents with cells that wait for RCU */
	unsigned long cycle;			/* counts kpool_gc_begin() */
	bool cycle_open;
	bool ticking;
	u8 deferring;				/* the state that kpool_free_rcu() gives */

	/* Held to drain caches or deferred frees. Its holder never allocates. */
	struct mutex maintenance;
	/* Held to return chunks without that one: they are out of reach, but still charged. */
	struct mutex shedding;
	struct delayed_work tick;
	struct work_struct reclaim_work;
	struct work_struct deferred_work;
	struct list_head shrinker_link;

	atomic_long_t failures;
	atomic_long_t bad_frees;
	struct kpool_heap heap;
	struct kpool_identity identity;
};

void kpool_unlock_and_free_runs(struct kpool *pool) __releases(&pool->lock);

static __always_inline void kpool_lock(struct kpool *pool) __acquires(&pool->lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&pool->lock, flags);
	pool->irq_flags = flags;
	pool->lockings++;
}

static __always_inline void kpool_unlock(struct kpool *pool) __releases(&pool->lock)
{
	if (unlikely(!hlist_empty(&pool->dead_runs)))
		kpool_unlock_and_free_runs(pool);
	else
		raw_spin_unlock_irqrestore(&pool->lock, pool->irq_flags);
}

/* For a size of 1 to KPOOL_SMALL_MAX that a process may have chosen. */
static __always_inline unsigned long kpool_class_nospec(const struct kpool *pool, size_t size)
{
	return __kpool_class_of(pool, array_index_nospec(size - 1, KPOOL_SMALL_MAX) + 1);
}

static inline bool kpool_scrubs(const struct kpool *pool)
{
	return kpool_scrub_on_free() && pool->heap.backing->touchable;
}

#endif /* KPOOL_POOL_POOL_H */
