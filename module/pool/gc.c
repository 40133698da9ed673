// SPDX-License-Identifier: GPL-2.0
/*
 * Mark and sweep. A cycle begins by turning every live cell white; cells
 * allocated later are born LIVE, so the fast paths know nothing of cycles.
 */
#include <linux/export.h>

#include "cell.h"
#include "reap.h"
#include "reclaim.h"
#include "heap/trace.h"
#include "walk.h"

struct sweep {
	unsigned long cycle;
	struct kpool_reaper reaper;
};

static bool whiten(struct kpool *pool, struct kpool_extent *extent, void *arg)
{
	const unsigned long *cycle = arg;

	if (pool->cycle != *cycle)
		return false;
	kpool_extent_restate(pool, extent, KPOOL_LIVE | KPOOL_MARKED, KPOOL_WHITE);
	return true;
}

/**
 * kpool_gc_begin() - Begin a cycle of mark and sweep, or restart it.
 * @pool: The pool. Others may go on allocating and freeing.
 *
 * Every mark is cleared. A cell that is allocated once this has returned
 * survives the cycle; one allocated meanwhile must be marked like any other.
 *
 * Context: May sleep.
 */
void kpool_gc_begin(struct kpool *pool)
{
	unsigned long cycle;

	might_sleep();
	kpool_lock(pool);
	cycle = ++pool->cycle;
	pool->cycle_open = false;
	kpool_unlock(pool);

	kpool_walk(pool, whiten, &cycle);
	/* A free that saw its cell LIVE is still to store CACHED, which must precede the sweep. */
	kpool_wait_for_readers(true);

	kpool_lock(pool);
	if (pool->cycle == cycle)
		pool->cycle_open = true;
	kpool_unlock(pool);
}
EXPORT_SYMBOL_GPL(kpool_gc_begin);

static int mark_small(struct kpool_run *run, unsigned long address)
{
	unsigned long index;

	if (!kpool_cell_index(address - run->start, run->reciprocal, &index))
		return -EINVAL;
	if (kpool_restate(&run->words[index / KPOOL_LANES], kpool_lane(index),
			  KPOOL_LIVE | KPOOL_WHITE, KPOOL_MARKED))
		return 1;
	/* It was MARKED just now, if it is owned; a sweep may have cleared that since. */
	return READ_ONCE(kpool_run_states(run)[index]) & KPOOL_OWNED ? 0 : -EINVAL;
}

static noinline int mark_large(struct kpool *pool, unsigned long address)
{
	struct kpool_cell cell;
	int result = -EINVAL;

	kpool_lock(pool);
	if (kpool_cell_find(pool, address, &cell) && !cell.run) {
		result = cell.extent->state != KPOOL_MARKED;
		cell.extent->state = KPOOL_MARKED;
	}
	kpool_unlock(pool);
	return result;
}

/**
 * kpool_gc_mark() - Mark a cell as reachable.
 * @pool: The pool.
 * @cell: A cell of @pool.
 *
 * There is no write barrier: code that moves a pointer during a cycle marks its
 * cell, and whoever gets 1 traces the cell's own pointers. Marking outside a
 * cycle does no harm.
 *
 * Context: Any.
 * Return: 1 on a cell's first mark, then 0; or -EINVAL if @cell is no live cell of @pool.
 */
int kpool_gc_mark(struct kpool *pool, const void *cell)
{
	unsigned long address = (unsigned long)cell;
	struct kpool_run *run;
	int result;

	preempt_disable();
	run = kpool_map_run(pool, address);
	result = run ? mark_small(run, address) : 0;
	preempt_enable();
	return run ? result : mark_large(pool, address);
}
EXPORT_SYMBOL_GPL(kpool_gc_mark);

static bool sweep_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
	__must_hold(&pool->lock)
{
	struct sweep *sweep = arg;

	/* In a newer cycle, white only means not traced yet. */
	if (pool->cycle != sweep->cycle)
		return false;
	kpool_extent_restate(pool, extent, KPOOL_MARKED, KPOOL_LIVE);
	kpool_reap(pool, extent, &sweep->reaper);
	return true;
}

/**
 * kpool_gc_sweep() - End a cycle: free what was live at its start and is unmarked.
 * @pool: The pool. Others may go on allocating and freeing.
 * @finalize: Called on each such cell before it is freed, with no lock held; or
 *	NULL. It may sleep and use the pool, but other dead cells may be gone.
 * @arg: For @finalize.
 *
 * The marks are cleared. A kpool_gc_begin() meanwhile stops the sweep.
 *
 * Context: May sleep.
 * Return: The number of cells freed, or -EINVAL if no cycle has begun.
 */
long kpool_gc_sweep(struct kpool *pool, void (*finalize)(void *cell, void *arg), void *arg)
{
	struct sweep sweep = {
		.reaper = { .doomed = KPOOL_WHITE, .finalize = finalize, .arg = arg },
	};
	bool open;

	might_sleep();
	kpool_lock(pool);
	open = pool->cycle_open;
	pool->cycle_open = false;
	sweep.cycle = pool->cycle;
	kpool_unlock(pool);
	if (!open)
		return -EINVAL;

	kpool_walk(pool, sweep_extent, &sweep);
	trace_kpool_sweep(&pool->identity, sweep.reaper.freed);
	return sweep.reaper.freed;
}
EXPORT_SYMBOL_GPL(kpool_gc_sweep);
