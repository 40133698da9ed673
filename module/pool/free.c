// SPDX-License-Identifier: GPL-2.0
/* The pool's freeing calls, for kernel memory. */
#include <linux/export.h>
#include <linux/printk.h>

#include "cache.h"
#include "cell.h"
#include "free.h"

/* Cells of a bulk call per stretch without preemption. */
#define BULK_BATCH 64UL

int kpool_bad_free(struct kpool *pool, const void *cell)
{
	atomic_long_inc(&pool->bad_frees);
	pr_warn_ratelimited("kpool: %s: refused to free %p, which is not a live cell of this pool\n",
			    pool->identity.name, cell);
	return -EINVAL;
}

static noinline int free_slow(struct kpool *pool, const void *pointer)
{
	unsigned long address = (unsigned long)pointer;
	struct kpool_cache *cache;
	struct kpool_cell cell;
	unsigned int class;

	if (ZERO_OR_NULL_PTR(pointer))
		return 0;
	kpool_lock(pool);
	if (unlikely(!kpool_cell_find(pool, address, &cell))) {
		kpool_unlock(pool);
		return kpool_bad_free(pool, pointer);
	}
	if (kpool_scrub_on_free()) {
		WRITE_ONCE(*kpool_cell_state(cell), KPOOL_DYING);
		kpool_unlock(pool);
		kpool_scrub_cell(address, kpool_cell_bytes(cell));
		kpool_lock(pool);
	}
	if (!cell.run) {
		kpool_large_put(pool, cell.extent);
		kpool_unlock(pool);
		return 0;
	}

	class = cell.run->class;
	cache = kpool_cache_for(pool, class);
	if (cache)
		kpool_cache_push(pool, cache, class, address, kpool_cell_state(cell));
	else
		kpool_run_put(pool, cell.run, cell.index);
	kpool_unlock(pool);
	if (!cache)
		kpool_cache_equip(pool, class);
	return 0;
}

/* Any state but LIVE is for the slow path to judge. @offset lies within the run. */
static __always_inline bool is_live(struct kpool_run *run, unsigned long offset, u64 reciprocal,
				    u8 **state)
{
	unsigned long index;

	if (unlikely(!kpool_cell_index(offset, reciprocal, &index)))
		return false;
	*state = kpool_run_states(run) + index;
	/* A marker or kpool_gc_begin() may change it now; our store wins. One byte cannot tear. */
	return likely(data_race(**state) == KPOOL_LIVE);
}

static __always_inline bool cache_one(struct kpool *pool, struct kpool_cache *cache,
				      unsigned long address, bool scrub)
{
	unsigned long offset, class;
	struct kpool_slot *top;
	struct kpool_run *run;
	u8 *state;

	if (unlikely(!kpool_map_find(pool, address, &run, &offset) ||
		     !is_live(run, offset, run->reciprocal, &state)))
		return false;
	class = run->class;
	top = __kpool_at(cache->top, class);
	if (unlikely(top == __kpool_at(cache->end, class)))
		return false;
	kpool_slot_fill(top, address, state);
	__kpool_at(cache->top, class) = top + 1;
	if (scrub)
		kpool_scrub_cell(address, kpool_run_cell_size(run));
	return true;
}

static __always_inline int free_one(struct kpool *pool, const void *cell, bool scrub)
{
	struct kpool_cache *cache;

	if (unlikely(!__kpool_cache_enter(pool, &cache)))
		return free_slow(pool, cell);
	if (unlikely(!cache_one(pool, cache, (unsigned long)cell, scrub))) {
		__kpool_cache_leave(cache);
		return free_slow(pool, cell);
	}
	__kpool_cache_leave(cache);
	return 0;
}

/* Apart, so that kpool_free() makes no call and saves no register. */
static noinline int scrub_and_free(struct kpool *pool, const void *cell)
{
	return free_one(pool, cell, true);
}

/**
 * kpool_free() - Free a cell.
 * @pool: The pool.
 * @cell: A cell of @pool, from any CPU. NULL and ZERO_SIZE_PTR are ignored.
 *
 * Context: Any; never sleeps.
 * Return: 0; or -EINVAL, logged and with nothing changed, for a freed cell, an
 * interior pointer or any other address.
 */
int kpool_free(struct kpool *pool, const void *cell)
{
	if (kpool_scrub_on_free())
		return scrub_and_free(pool, cell);
	return free_one(pool, cell, false);
}
EXPORT_SYMBOL_GPL(kpool_free);

/* Caches the leading cells that lie in @run, and returns the first that it did not. */
static noinline void *const *cache_from_run(struct kpool_cache *cache, struct kpool_run *run,
					    void *const *cells, void *const *end)
{
	unsigned long start = run->start, length = run->length, class = run->class;
	struct kpool_slot *top = __kpool_at(cache->top, class);
	long count = min(end - cells, __kpool_at(cache->end, class) - top);
	u64 reciprocal = run->reciprocal;

#pragma GCC unroll 4
	for (end = cells + count; cells != end; cells++) {
		unsigned long address = (unsigned long)*cells;
		u8 *state;

		if (unlikely(address - start >= length) ||
		    !is_live(run, address - start, reciprocal, &state))
			break;
		kpool_slot_fill(top++, address, state);
	}
	__kpool_at(cache->top, class) = top;
	return cells;
}

static __always_inline void *const *cache_many(struct kpool *pool, void *const *cells,
					       void *const *end)
{
	struct kpool_cache *cache;
	void *const *before;

	if (!__kpool_cache_enter(pool, &cache))
		return cells;
	do {
		struct kpool_run *run = kpool_map_run(pool, (unsigned long)*cells);

		before = cells;
		if (run)
			cells = cache_from_run(cache, run, cells, end);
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

		if (!kpool_scrub_on_free())
			cells = cache_many(pool, cells, cells + batch);
		if (cells == end)
			break;
		err = kpool_free(pool, *cells) ?: err;
	}
	return err;
}
EXPORT_SYMBOL_GPL(kpool_free_bulk);
