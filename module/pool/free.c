// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that free a kernel caller's cells at once.
 *
 * The fast path looks the address up in the map, checks by one multiplication
 * that it starts a cell, checks that the cell is LIVE, and pushes it on this
 * CPU's cache. Anything else goes to the slow path, which frees or refuses it
 * under the pool's lock. Neither reads the cell.
 */
#include <linux/export.h>
#include <linux/printk.h>

#include "heap/trace.h"
#include "pool.h"

/* Cells of a bulk call per stretch without preemption. */
#define BULK_BATCH 64UL

void kpool_note_bad_free(struct kpool *pool)
{
	atomic_long_inc(&pool->bad_frees);
	trace_kpool_bad_free(&pool->identity);
}

int kpool_bad_free(struct kpool *pool, const void *cell)
{
	kpool_note_bad_free(pool);
	if (pool->runs.dma)
		return -EINVAL;
	pr_warn_ratelimited("kpool: %s: refused to free %p, which is not a live cell of this pool\n",
			    pool->identity.name, cell);
	return -EINVAL;
}

static noinline void free_small_and_unlock(struct kpool *pool, struct kpool_cell cell)
	__releases(&pool->lock)
{
	unsigned int class = cell.extent->class;
	bool equip = kpool_cache_put(pool, cell), moving = pool->map.former;

	kpool_unlock(pool);
	if (equip)
		kpool_cache_equip(pool, class);
	/* Frees miss the fast path until the map has moved to its new table. */
	if (unlikely(moving))
		kpool_map_tend(&pool->map, &pool->heap, KPOOL_GFP_QUIET);
}

static __always_inline void free_and_unlock(struct kpool *pool, struct kpool_cell cell)
	__releases(&pool->lock)
{
	if (kpool_extent_is_run(cell.extent)) {
		free_small_and_unlock(pool, cell);
		return;
	}
	kpool_cell_put(pool, cell);
	kpool_unlock(pool);
}

void kpool_free_and_unlock(struct kpool *pool, struct kpool_cell cell) __releases(&pool->lock)
{
	free_and_unlock(pool, cell);
}

noinline int kpool_direct_free(struct kpool *pool, const void *pointer)
{
	unsigned long address = (unsigned long)pointer;
	struct kpool_cell cell;

	if (ZERO_OR_NULL_PTR(pointer))
		return 0;
	kpool_lock(pool);
	if (unlikely(!kpool_cell_find(pool, address, &cell))) {
		kpool_unlock(pool);
		return kpool_bad_free(pool, pointer);
	}
	if (kpool_sanitizes_on_free(pool)) {
		WRITE_ONCE(*kpool_cell_state(cell), KPOOL_BUSY);
		kpool_unlock(pool);
		kpool_sanitize_freed(address, kpool_extent_cell_size(cell.extent));
		kpool_lock(pool);
	}
	free_and_unlock(pool, cell);
	return 0;
}

/* Any state but LIVE is for the slow path to judge. @offset lies within the extent's reach. */
static __always_inline bool cell_is_live(struct kpool_extent *extent, unsigned long offset,
					 u64 reciprocal, u8 **state)
{
	unsigned long index;

	if (unlikely(!kpool_cell_index(offset, reciprocal, &index)))
		return false;
	*state = kpool_extent_states(extent) + index;
	/* A marker or kpool_gc_begin() may change it now; our store wins. One byte cannot tear. */
	return likely(data_race(**state) == KPOOL_LIVE);
}

/* The magazine for large cells is always full. */
static __always_inline bool cache_one_cell(struct kpool *pool, struct kpool_cache *cache,
					   unsigned long address, bool sanitize)
{
	struct kpool_magazine *magazine;
	struct kpool_extent *extent;
	unsigned long offset, class;
	struct kpool_slot *top;
	struct kpool_key *key;
	u8 *state;

	key = kpool_chains_seek(rcu_dereference_sched(pool->map.table), address, &offset);
	if (unlikely(!key))
		return false;
	extent = kpool_extent_of(key);
	class = kpool_peek_class(extent);
	magazine = cache->magazines + class;
	top = magazine->top;
	if (unlikely(top == magazine->end) ||
	    unlikely(!cell_is_live(extent, offset, extent->reciprocal, &state)))
		return false;
	kpool_slot_fill(top, address, state);
	magazine->top = top + 1;
	if (sanitize)
		kpool_sanitize_freed(address, kpool_class_size(class));
	return true;
}

static __always_inline int free_slowly(struct kpool *pool, const void *cell)
{
	return INDIRECT_CALL_1(pool->calls->free, kpool_direct_free, pool, cell);
}

static __always_inline int free_one_cell(struct kpool *pool, const void *cell, bool sanitize)
{
	struct kpool_cache *cache;

	if (unlikely(!__kpool_cache_enter(pool, &cache)))
		return free_slowly(pool, cell);
	if (unlikely(!cache_one_cell(pool, cache, (unsigned long)cell, sanitize))) {
		__kpool_cache_leave(cache);
		return free_slowly(pool, cell);
	}
	__kpool_cache_leave(cache);
	return 0;
}

/* This stands apart so that kpool_free() makes no call and saves no register. */
static noinline int sanitize_and_free(struct kpool *pool, const void *cell)
{
	return free_one_cell(pool, cell, pool->heap.backing->touchable);
}

/**
 * kpool_free() - Free a cell.
 * @pool: The pool.
 * @cell: A cell of @pool, from any CPU. NULL and ZERO_SIZE_PTR are ignored.
 *
 * Context: Any; never sleeps.
 * Return: 0; or -EINVAL, with nothing changed, for a freed cell, an interior
 * pointer or any other address. That is counted. It is also logged, unless the
 * pool is a DMA pool or a shared one.
 */
int kpool_free(struct kpool *pool, const void *cell)
{
	if (kpool_must_sanitize_on_free())
		return sanitize_and_free(pool, cell);
	return free_one_cell(pool, cell, false);
}
EXPORT_SYMBOL_GPL(kpool_free);

/* Caches the leading cells that lie in @run, from @offset. Returns the first that it did not. */
static __always_inline void *const *cache_from_run(struct kpool_cache *cache,
						   struct kpool_extent *run, unsigned long offset,
						   void *const *cells, void *const *end)
{
	struct kpool_magazine *magazine = cache->magazines + kpool_peek_class(run);
	unsigned long start = (unsigned long)*cells - offset, reach = run->reach;
	struct kpool_slot *top = magazine->top;
	long count = min(end - cells, magazine->end - top);
	u64 reciprocal = run->reciprocal;

#pragma GCC unroll 4
	for (end = cells + count; cells != end; cells++) {
		unsigned long address = (unsigned long)*cells;
		u8 *state;

		if (unlikely(address - start >= reach) ||
		    !cell_is_live(run, address - start, reciprocal, &state))
			break;
		kpool_slot_fill(top++, address, state);
	}
	magazine->top = top;
	return cells;
}

static noinline void *const *cache_many_cells(struct kpool *pool, void *const *cells,
					      void *const *end)
{
	struct kpool_cache *cache;
	void *const *before;

	if (!__kpool_cache_enter(pool, &cache))
		return cells;
	do {
		unsigned long offset;
		struct kpool_extent *run = kpool_map_peek(&pool->map, (unsigned long)*cells,
							  &offset);

		before = cells;
		if (run)
			cells = cache_from_run(cache, run, offset, cells, end);
	} while (cells != end && cells != before);
	__kpool_cache_leave(cache);
	return cells;
}

/**
 * kpool_free_bulk() - Free several cells, of any sizes.
 * @pool: The pool.
 * @count: How many.
 * @cells: The cells. The array must not lie in one of them.
 *
 * Context: Any; never sleeps.
 * Return: 0; or -EINVAL if kpool_free() would have refused some, and the rest are freed.
 */
int kpool_free_bulk(struct kpool *pool, size_t count, void *const *cells)
{
	void *const *end;
	int err = 0;

	if (!count)
		return 0;
	for (end = cells + count; cells < end; cells++) {
		size_t batch = min_t(size_t, end - cells, BULK_BATCH);

		if (!kpool_must_sanitize_on_free())
			cells = cache_many_cells(pool, cells, cells + batch);
		if (cells == end)
			break;
		err = kpool_free(pool, *cells) ?: err;
	}
	return err;
}
EXPORT_SYMBOL_GPL(kpool_free_bulk);
