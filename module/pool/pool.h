/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool, and what its source files share. Their calls run one way, from the top
 * of this list to the bottom:
 *
 *	agent.c, dma.c			a driver's shared pool; pools of coherent memory
 *	pool.c, alloc.c, owned.c	the calls that create and allocate
 *	request.c			an allocation that its cache could not serve
 *	reclaim.c			when memory goes back
 *	collect.c			freeing cells by their state: sweeps and RCU
 *	free.c, walk.c			the calls that free and inspect
 *	cache.c				the per-CPU caches
 *	chunk.c				taking memory from the backing, and giving it back
 *	run.c, map.c, extent.c		the books, which know nothing of this struct
 *
 * An exported call that cannot finish in this CPU's cache goes on through the pool's
 * table of calls. Most pools have the direct one, and agent.c has the other.
 *
 * One spinlock covers all of the books. It is raw because holding it must also
 * keep this CPU's cache still, and be an RCU read section. So no section under
 * it may grow with the pool or with the number of CPUs, allocate, or free.
 */
#ifndef KPOOL_POOL_POOL_H
#define KPOOL_POOL_POOL_H

#include <linux/indirect_call_wrapper.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/workqueue.h>

#include "books.h"
#include "heap/sanitize.h"

/* The length of an epoch. A pool's worker runs once in each, while anything may lie idle. */
#define KPOOL_TICK	(3 * HZ)
/* How many gaps of a bin an ordinary search tries. */
#define KPOOL_PROBES	4
/* For books that are allocated while memory is being freed: this does not even wake kswapd. */
#define KPOOL_GFP_QUIET	(__GFP_NOWARN | __GFP_NOMEMALLOC)

struct kpool {
	struct kpool_front front;	/* must be first */
	struct kpool_cpu __percpu *cpus;	/* NULL without caches */
	size_t granule;			/* of large cells */
	size_t chunk_size;		/* 0: it grows with the pool */
	size_t reserve;
	size_t dma_small_max;		/* KPOOL_SMALL_MAX in a DMA pool, and else 0 */
	struct kpool_map map;
	const struct kpool_calls *calls;
	struct kpool_agent *agent;	/* NULL unless a driver shares the pool */
	unsigned int suspensions;	/* of the caches; it changes under the lock */

	/* Covers the map, and everything down to @maintenance. */
	raw_spinlock_t lock ____cacheline_aligned;
	bool ticking;
	unsigned long irq_flags;
	unsigned long lockings;		/* tells kpool_check() if it was alone */
	struct hlist_head spare_large;	/* descriptors that large cells have left */
	size_t large_bytes;
	unsigned long large_cells;
	unsigned long large_made;	/* since the pool was last idle */
	struct kpool_space space;
	struct kpool_runs runs;

	u32 swapped_for[4];		/* the latest requests that growth gave memory back for */
	unsigned long runs_made;	/* since the pool was last idle */
	size_t reserve_traded;		/* given up to make room, and to be taken again */
	size_t free_when_shortened;	/* the bytes in free cells after the last such walk */
	unsigned int nr_caches;
	unsigned int ways_given;	/* see kpool_cache_give_way() */
	size_t cache_capacity;		/* the bytes of cells that fit in all magazines */
	unsigned long drained_cells;	/* the sums of the CPUs' fields of these names */
	size_t drained_bytes;
	unsigned long uncached_until;	/* jiffies */
	unsigned int uncached_frees;	/* or until so many cells have been freed */
	unsigned long next_reclaim;	/* jiffies */
	unsigned long next_relief;	/* jiffies */

	struct kpool_extent *deferred;	/* extents with cells in the state @deferring */
	u8 deferring;			/* the state that kpool_free_rcu() gives */
	bool deferred_queued;
	bool cycle_open;
	unsigned long cycle;		/* counts kpool_gc_begin() */

	/* Held to drain caches or deferred frees. Its holder never waits for memory. */
	struct mutex maintenance;
	struct kpool_extent *waiting;	/* extents whose deferred cells wait for @waiting_for */
	unsigned long waiting_for;	/* an RCU grace period's cookie */
	unsigned long retired_at;	/* the same, for the caches last retired */

	/* Held by sleeping callers while pages are charged, but out of the books. */
	struct mutex releasing;
	/* Lets one leaving owner at a time go through the mixed runs. */
	struct mutex leaving;
	/* Chunk descriptors that are to be charged out of the next bytes given back. */
	atomic_long_t unpaid;

	struct delayed_work tick;
	struct delayed_work deferred_work;
	struct work_struct reclaim_work;
	struct work_struct pressure_work;
	struct work_struct map_work;
	struct list_head shrinker_link;

	atomic_long_t failures;
	atomic_long_t bad_frees;
	size_t boundary;		/* that no cell of a DMA pool crosses, or 0 */
	bool report_leaks;
	struct kpool_heap heap;
	struct kpool_identity identity;
};

/* A cell, as the holder of the pool's lock sees it. */
struct kpool_cell {
	struct kpool_extent *extent;
	unsigned long index;
};

/**
 * struct kpool_calls - The slow halves of the exported calls. Cells are the caller's pointers.
 * @alloc: Takes a valid alignment, and counts a refusal.
 * @resize: Takes a live cell that holds @old bytes, and a valid size. Gives NULL
 *	only if the cell cannot grow, which the caller counts.
 * @cell_size: Gives 0 for anything but a live cell.
 * @free: As kpool_free().
 * @free_rcu: As kpool_free_rcu(), but not for NULL or ZERO_SIZE_PTR.
 * @free_all: Frees the caller's cells, and gives no memory back.
 * @trim: As kpool_trim().
 * @set_limit: As kpool_set_limit().
 * @destroy: As kpool_destroy().
 */
struct kpool_calls {
	void *(*alloc)(struct kpool *pool, size_t size, gfp_t gfp, size_t align);
	void *(*resize)(struct kpool *pool, const void *cell, size_t old, size_t size, gfp_t gfp);
	size_t (*cell_size)(struct kpool *pool, const void *cell);
	int (*free)(struct kpool *pool, const void *cell);
	int (*free_rcu)(struct kpool *pool, const void *cell);
	void (*free_all)(struct kpool *pool);
	void (*trim)(struct kpool *pool);
	int (*set_limit)(struct kpool *pool, size_t limit);
	void (*destroy)(struct kpool *pool);
};

extern const struct kpool_calls kpool_direct_calls;
/* These five are too frequent to pay for a retpoline, so their callers name them. */
void *kpool_direct_alloc(struct kpool *pool, size_t size, gfp_t gfp, size_t align);
void *kpool_direct_resize(struct kpool *pool, const void *cell, size_t old, size_t size, gfp_t gfp);
size_t kpool_direct_cell_size(struct kpool *pool, const void *cell);
int kpool_direct_free(struct kpool *pool, const void *cell);
int kpool_direct_free_rcu(struct kpool *pool, const void *cell);

extern struct workqueue_struct *kpool_workqueue;

static __always_inline void kpool_lock(struct kpool *pool) __acquires(&pool->lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&pool->lock, flags);
	pool->irq_flags = flags;
	pool->lockings++;
}

static __always_inline void kpool_unlock(struct kpool *pool) __releases(&pool->lock)
{
	raw_spin_unlock_irqrestore(&pool->lock, pool->irq_flags);
}

/* The pool may now have something that will lie idle. */
static __always_inline void kpool_want_tick(struct kpool *pool)
{
	lockdep_assert_held(&pool->lock);
	if (likely(pool->ticking))
		return;
	pool->ticking = true;
	queue_delayed_work(kpool_workqueue, &pool->tick, KPOOL_TICK);
}

/* For a size of 1 to KPOOL_MEDIUM_MAX, which a process may have chosen. */
static __always_inline unsigned long kpool_class_nospec(const struct kpool *pool, size_t size)
{
	size_t last = array_index_nospec(size - 1, KPOOL_MEDIUM_MAX);

	if (last >= KPOOL_SMALL_MAX)
		return __kpool_at(pool->front.medium_class, last / KPOOL_MEDIUM_STEP);
	return __kpool_class_of(pool, last % KPOOL_SMALL_MAX + 1);
}

/* The size that picks the class of an aligned request, less one so that it cannot wrap. */
static __always_inline u64 kpool_last_aligned_byte(u64 size, size_t align)
{
	return (size - 1) | (align - 1);
}

/* Finds the class of a request that a run can serve, at a valid @align. */
static __always_inline bool kpool_run_class(const struct kpool *pool, u64 size, size_t align,
					    unsigned long *class)
{
	u64 last = kpool_last_aligned_byte(size, align);

	if (unlikely(last >= KPOOL_SMALL_MAX) &&
	    (last >= KPOOL_MEDIUM_MAX || align > KPOOL_GRANULE))
		return false;
	*class = kpool_class_nospec(pool, last + 1);
	return true;
}

/* Under KASAN, what follows each cell. It would push a cell of a boundary's size across that. */
static __always_inline size_t kpool_redzone(const struct kpool *pool)
{
	return KPOOL_KASAN && !pool->boundary ? KPOOL_REDZONE : 0;
}

/* Neither a red zone nor a large page may cost a cell the alignment that kmalloc() would give. */
static __always_inline size_t kpool_natural_align(size_t size, size_t align)
{
	if ((KPOOL_KASAN || PAGE_SIZE > KPOOL_MEDIUM_MAX) && size <= PAGE_SIZE &&
	    is_power_of_2(size))
		return max(size, align);
	return align;
}

/* With the lock. @address lies in a chunk of a DMA pool. */
static inline dma_addr_t kpool_dma_of(struct kpool *pool, unsigned long address)
{
	const struct kpool_chunk *chunk = kpool_chunk_from(&pool->space, address);

	return chunk->dma + (address - chunk->start);
}

/* With the lock. As kpool_owned_pointer(). */
static inline void *kpool_pointer_to(struct kpool *pool, unsigned long address)
{
	const struct kpool_chunk *chunk = kpool_chunk_from(&pool->space, address);

	return chunk && chunk->start <= address ? (void *)(address + chunk->shift) : NULL;
}

static inline bool kpool_sanitizes_on_free(const struct kpool *pool)
{
	return kpool_must_sanitize_on_free() && pool->heap.backing->touchable;
}

static __always_inline u8 *kpool_cell_state(struct kpool_cell cell)
{
	return kpool_extent_states(cell.extent) + cell.index;
}

static __always_inline unsigned long kpool_cell_address(struct kpool_cell cell)
{
	return cell.extent->start + cell.index * kpool_extent_cell_size(cell.extent);
}

static __always_inline u16 *kpool_cell_tag(struct kpool *pool, struct kpool_cell cell)
{
	return &kpool_claim_of(&pool->runs, cell.extent)->tags[cell.index];
}

/* Is @address the start of a cell that a caller has allocated? */
static __always_inline bool kpool_cell_find(struct kpool *pool, unsigned long address,
					    struct kpool_cell *cell)
{
	unsigned long offset;

	cell->extent = kpool_map_find(&pool->map, address, &offset);
	if (!cell->extent)
		return false;
	/* A process may have chosen the address. */
	offset = array_index_nospec(offset, cell->extent->reach);
	return kpool_cell_index(offset, cell->extent->reciprocal, &cell->index) &&
	       (READ_ONCE(*kpool_cell_state(*cell)) & KPOOL_ALLOCATED);
}

/* Makes a large cell, with a spare descriptor, in the gap before @next. */
static __always_inline struct kpool_extent *kpool_large_cut(struct kpool *pool,
							    struct kpool_extent *next, size_t size,
							    size_t align)
{
	struct kpool_extent *extent = kpool_run_first(&pool->spare_large);

	__hlist_del(&extent->shelf_link);
	WRITE_ONCE(*kpool_extent_states(extent), KPOOL_LIVE);
	kpool_extent_cut(&pool->space, extent, next, kpool_gap_start(next, align), size);
	kpool_map_add(&pool->map, &extent->key);
	pool->large_cells++;
	pool->large_made++;
	pool->large_bytes += size;
	return extent;
}

static inline void kpool_large_resize(struct kpool *pool, struct kpool_extent *extent, size_t size)
{
	pool->large_bytes += size - extent->size;
	kpool_extent_resize(&pool->space, extent, size);
	kpool_want_tick(pool);
}

/* The descriptor is used again with no grace period, but only for another large cell. */
static __always_inline void kpool_large_put(struct kpool *pool, struct kpool_extent *extent)
{
	if (pool->runs.owned)
		list_del_init(&kpool_claim_of(&pool->runs, extent)->link);
	pool->large_cells--;
	pool->large_bytes -= extent->size;
	kpool_map_remove(&pool->map, &extent->key);
	kpool_extent_remove(&pool->space, extent);
	hlist_add_head(&extent->shelf_link, &pool->spare_large);
}

/* Notes that @count cells of @extent, none before @index, have been set FREE. */
static __always_inline void kpool_cells_freed(struct kpool *pool, struct kpool_extent *extent,
					      unsigned int count, unsigned long index)
{
	if (kpool_extent_is_run(extent))
		kpool_run_gained(&pool->runs, extent, count, index);
	else
		kpool_large_put(pool, extent);
	kpool_want_tick(pool);
}

static __always_inline void kpool_cell_put(struct kpool *pool, struct kpool_cell cell)
{
	WRITE_ONCE(*kpool_cell_state(cell), KPOOL_FREE);
	kpool_cells_freed(pool, cell.extent, 1, cell.index);
}

/* Hurrying interrupts other CPUs, so it is only for when a caller waits. */
static inline void kpool_wait_for_readers(bool hurry)
{
	if (hurry)
		synchronize_rcu_expedited();
	else
		synchronize_rcu();
}

/* chunk.c. None of these is called with the pool's lock. */

/* Memory that has been taken from a backing, but is not in the books yet. */
struct kpool_growth {
	struct kpool_chunk *chunk;
	size_t size;
};

/* Which free pages kpool_release_pages() gives back. */
struct kpool_release {
	size_t enough;			/* it stops after this many bytes */
	unsigned int age;		/* only gaps that were last used this many epochs ago */
	bool staying;			/* those of the reserve and of added chunks instead */
	bool may_sleep;
};

struct kpool_extent *kpool_descriptor_create(struct kpool *pool, unsigned int class, gfp_t gfp);
void kpool_descriptor_destroy(struct kpool *pool, struct kpool_extent *extent);
/* Each takes the lock once, and returns whether it found anything. */
bool kpool_release_some_runs(struct kpool *pool, bool only_old);
bool kpool_release_some_descriptors(struct kpool *pool);

/* A chunk for an extent of @need bytes, that leaves @margin of the limit. */
struct kpool_growth kpool_grow(struct kpool *pool, size_t need, size_t margin, gfp_t gfp);
struct kpool_growth kpool_grow_solo(struct kpool *pool, size_t need, gfp_t gfp);
/* With the lock. */
void kpool_growth_install(struct kpool *pool, struct kpool_growth growth);
/* Lengthens a large cell, which is BUSY and ends its chunk, to @size bytes. Sleeps. */
bool kpool_extend(struct kpool *pool, struct kpool_extent *extent, size_t size, gfp_t gfp);

/* Returns the bytes that went. A caller that may sleep holds the releasing mutex. */
size_t kpool_release_pages(struct kpool *pool, struct kpool_release how);
/* Gives back free pages so that @bytes can be charged. Returns whether any went. */
bool kpool_make_room(struct kpool *pool, size_t bytes, bool trade_reserve, gfp_t gfp);
/* These sleep. */
int __must_check kpool_reserve_take(struct kpool *pool, size_t size, gfp_t gfp);
void kpool_reserve_give_up(struct kpool *pool);
void kpool_reserve_restore(struct kpool *pool);
void kpool_chunks_dismiss(struct kpool *pool, enum kpool_tenure tenure);

/* cache.c */

/* A pool's data on one CPU. The pool's lock covers it down to @used, but the CPU reads @hook. */
struct kpool_cpu {
	struct kpool_cache *hook;
	struct kpool_shelf *shelf;
	struct cpu_cache *retired;
	/* What other CPUs have ever taken out of this one's caches. */
	unsigned long drained_cells;
	size_t drained_bytes;
	bool used;

	/* The rest is for a pool with owners. */
	bool filled;			/* a cell has been cached since it was last emptied */
	raw_spinlock_t lock;		/* covers the magazines; comes after the pool's */
	unsigned long shift;		/* the last that a driver's call on this CPU guessed */
	long drivers_bytes;		/* allocated on this CPU, less those freed on it */
};

static __always_inline void kpool_slot_fill(struct kpool_slot *slot, unsigned long cell, u8 *state)
{
	slot->cell = (void *)cell;
	slot->state = state;
	WRITE_ONCE(*state, KPOOL_CACHED);
}

static __always_inline void kpool_slot_fill_owned(struct kpool_cpu *cpu, struct kpool_slot *slot,
						  struct kpool_cell cell)
{
	WRITE_ONCE(cpu->filled, true);
	slot->run = cell.extent;
	slot->state = kpool_cell_state(cell);
	WRITE_ONCE(*slot->state, KPOOL_CACHED);
}

/* Before the first pool is created. */
void kpool_caches_setup(void);
int __must_check kpool_caches_init(struct kpool *pool, gfp_t gfp);
void kpool_caches_exit(struct kpool *pool);
/* What growth leaves of the limit, so that a pool that was once full can have caches again. */
size_t kpool_caches_margin(const struct kpool *pool);
/* These need the lock. The last two return true if kpool_cache_equip() should follow. */
struct kpool_shelf *kpool_cpu_shelf(struct kpool *pool);
bool kpool_cache_refill(struct kpool *pool, unsigned int class, struct kpool_shelf *shelf);
bool kpool_cache_put(struct kpool *pool, struct kpool_cell cell);
/* Gives this CPU a magazine for @class, or a deeper one, if that is cheap. Any context. */
void kpool_cache_equip(struct kpool *pool, unsigned int class);
/* Returns this CPU's larger cached cells to their runs, if there are many. Any context. */
bool kpool_cache_give_way(struct kpool *pool);
/* In a pool with owners: empties every CPU's cache, until the second call. Any context. */
void kpool_caches_suspend(struct kpool *pool);
void kpool_caches_resume(struct kpool *pool);
/* Counts the cells that the caches have, or have ever been drained of. Any context. */
void kpool_caches_count(struct kpool *pool, unsigned long *cells, size_t *bytes);
/* These need the maintenance mutex. The first frees every cache, the second the idle ones. */
void kpool_caches_drain(struct kpool *pool, bool hurry);
void kpool_caches_age(struct kpool *pool);

/* free.c */

/* Logs and counts a kernel caller's mistake, and returns its errno. */
int kpool_bad_free(struct kpool *pool, const void *cell);
/* With the lock, which it drops: frees a cell, into this CPU's cache if it can. */
void kpool_free_and_unlock(struct kpool *pool, struct kpool_cell cell) __releases(&pool->lock);

/*
 * walk.c: visits, once each, the extents that are there throughout, until @visit
 * returns false. The pool's lock is held for one visit at a time. May sleep.
 * Returns how often it took the lock.
 */
unsigned long kpool_walk(struct kpool *pool,
			 bool (*visit)(struct kpool *pool, struct kpool_extent *extent, void *arg),
			 void *arg);

/* collect.c */

void kpool_deferred_init(struct kpool *pool);
/* With the lock, which it drops: has a cell freed after an RCU grace period. */
void kpool_defer_and_unlock(struct kpool *pool, struct kpool_cell cell) __releases(&pool->lock);
/* Completes every kpool_free_rcu() so far. Needs the maintenance mutex. */
void kpool_deferred_flush(struct kpool *pool, bool hurry);
void kpool_free_every_cell(struct kpool *pool);

/* reclaim.c */

int __must_check kpool_reclaim_init(void);
void kpool_reclaim_exit(void);
void kpool_reclaim_start(struct kpool *pool);
void kpool_reclaim_stop(struct kpool *pool);
/* Turns all that is free into gaps, and keeps the caches off for a moment. May sleep. */
void kpool_reclaim_for_room(struct kpool *pool);
/* Has the worker do that and give the pages back. Rate-limited. Any context. */
void kpool_reclaim_soon(struct kpool *pool);

/* request.c */

struct kpool_request {
	size_t size;			/* up to KPOOL_SIZE_MAX and a red zone; rounded on return */
	size_t align;			/* a power of two up to PAGE_SIZE */
	gfp_t gfp;
	struct kpool_owner *owner;	/* in a pool with owners */
	u16 tag;
	bool optional;			/* it is worth no reclaim */
	bool solo;			/* it should have a chunk of its own that can be extended */

	struct kpool_cell cell;		/* the result */
	bool fresh;			/* its memory is straight from the backing */
};

/* Any context that the request's flags allow. The caller counts a refusal. */
bool __must_check kpool_serve(struct kpool *pool, struct kpool_request *request);
/* Turns as many empty runs into gaps as @request calls for. Returns whether there were any. */
bool kpool_release_runs_for(struct kpool *pool, const struct kpool_request *request);
/*
 * Grows a cell to @size bytes, a multiple of the granule, without copying it. Call
 * it with the lock, which it may drop. With @extend it may also lengthen the
 * cell's chunk, which sleeps, and moves a solo chunk. Returns 0, -ENOSPC or -ENOMEM.
 */
int kpool_grow_cell(struct kpool *pool, struct kpool_cell cell, size_t size, bool extend, gfp_t gfp)
	__must_hold(&pool->lock);

/* alloc.c: what to ask for when a cell grows from @old to @size bytes, which takes @cost. */
size_t kpool_with_headroom(const struct kpool *pool, size_t old, size_t size, size_t cost);

/* pool.c: logs the caller's live cells, if the config asked for that. Sleeps. */
void kpool_report_leaks(struct kpool *pool);

#endif /* KPOOL_POOL_POOL_H */
