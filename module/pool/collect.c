// SPDX-License-Identifier: GPL-2.0
/*
 * Freeing cells by their state, an extent at a time. Two things are built on it.
 *
 * Mark and sweep. A cycle begins by turning every live cell WHITE, marking turns
 * a cell MARKED, and the sweep frees what is still WHITE. Cells allocated in
 * between are born LIVE, so the fast paths know nothing of cycles.
 *
 * Freeing after an RCU grace period, with no rcu_head in the cell and nothing to
 * allocate. The cell takes one of two states, and its extent joins a list, which
 * the cell keeps alive. The worker switches to the other state, lets a grace
 * period pass, and frees the cells in the first.
 */
#include <linux/export.h>

#include "heap/trace.h"
#include "pool.h"

/* The worker looks this often whether the grace period is over. It never waits for one. */
#define GRACE_POLL 2

struct disposal {
	u8 doomed;				/* the states to free */
	void (*finalize)(void *cell, void *arg);
	void *arg;
	unsigned long freed;
	unsigned long dying[KPOOL_RUN_WORDS];	/* scratch: another disposal may share the run */
};

static void restate_extent(struct kpool_extent *extent, u8 from, u8 to)
{
	unsigned long *word = extent->words, *end = word + kpool_extent_words(extent);

	for (; word < end; word++)
		kpool_restate(word, KPOOL_ALL_LANES, from, to);
}

static __always_inline void visit_dying(const struct disposal *disposal, unsigned long first,
					size_t size, unsigned int words,
					void (*visit)(void *cell, void *arg), void *arg)
{
	const unsigned long *word = disposal->dying, *end = word + words;

	for (; word < end; word++, first += KPOOL_LANES * size) {
		unsigned long lanes = *word;

		while (lanes)
			visit((void *)(first + kpool_lanes_pop(&lanes) * size), arg);
	}
}

static void sanitize_dying(void *cell, void *size)
{
	kpool_sanitize_freed((unsigned long)cell, (size_t)size);
}

/* The dying cells are BUSY, and so keep their extent alive while the lock is dropped. */
static noinline void finish_dying(struct kpool *pool, struct kpool_extent *extent,
				  const struct disposal *disposal) __must_hold(&pool->lock)
{
	unsigned int word, words = kpool_extent_words(extent);
	size_t size = kpool_extent_cell_size(extent);

	kpool_unlock(pool);
	if (disposal->finalize)
		visit_dying(disposal, extent->start, size, words, disposal->finalize,
			    disposal->arg);
	if (kpool_sanitizes_on_free(pool))
		visit_dying(disposal, extent->start, size, words, sanitize_dying, (void *)size);
	kpool_lock(pool);
	for (word = 0; word < words; word++)
		kpool_restate_own(&extent->words[word], disposal->dying[word], KPOOL_BUSY,
				  KPOOL_FREE);
}

/* Frees the doomed cells of @extent. It may drop the lock meanwhile, and may free @extent. */
static bool dispose_of_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
	__must_hold(&pool->lock)
{
	struct disposal *disposal = arg;
	bool unlocking = disposal->finalize || kpool_sanitizes_on_free(pool);
	u8 from = disposal->doomed, to = unlocking ? KPOOL_BUSY : KPOOL_FREE;
	unsigned long word, words = kpool_extent_words(extent);
	unsigned int count = 0;

	lockdep_assert_held(&pool->lock);
	for (word = 0; word < words; word++) {
		unsigned long lanes = kpool_restate(&extent->words[word], KPOOL_ALL_LANES, from,
						    to);

		__kpool_at(disposal->dying, word) = lanes;
		count += kpool_lanes_count(lanes);
	}
	if (!count)
		return true;
	if (unlocking)
		finish_dying(pool, extent, disposal);
	kpool_cells_freed(pool, extent, count, 0);
	disposal->freed += count;
	return true;
}

void kpool_free_every_cell(struct kpool *pool)
{
	struct disposal disposal = { .doomed = KPOOL_ALLOCATED };

	kpool_walk(pool, dispose_of_extent, &disposal);
}

struct sweep {
	unsigned long cycle;
	struct disposal disposal;
};

static bool whiten_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
{
	const unsigned long *cycle = arg;

	if (pool->cycle != *cycle)
		return false;
	restate_extent(extent, KPOOL_LIVE | KPOOL_MARKED, KPOOL_WHITE);
	return true;
}

/**
 * kpool_gc_begin() - Begin a cycle of mark and sweep, or restart it.
 * @pool: The pool. Others may go on allocating and freeing.
 *
 * Every mark is cleared. A cell that is allocated once this has returned
 * survives the cycle; one allocated meanwhile must be marked like any other.
 * A shared pool has no cycles, so marking and sweeping it give -EINVAL.
 *
 * Context: May sleep.
 */
void kpool_gc_begin(struct kpool *pool)
{
	unsigned long cycle;

	might_sleep();
	/* A sweep would free what belongs to others. */
	if (pool->runs.owned)
		return;
	kpool_lock(pool);
	cycle = ++pool->cycle;
	pool->cycle_open = false;
	kpool_unlock(pool);

	kpool_walk(pool, whiten_extent, &cycle);
	/* A free that saw its cell LIVE is still to store CACHED, which must precede the sweep. */
	kpool_wait_for_readers(true);

	kpool_lock(pool);
	if (pool->cycle == cycle)
		pool->cycle_open = true;
	kpool_unlock(pool);
}
EXPORT_SYMBOL_GPL(kpool_gc_begin);

static __always_inline int mark_cell(struct kpool_extent *extent, unsigned long offset)
{
	unsigned long index;

	if (!kpool_cell_index(offset, extent->reciprocal, &index))
		return -EINVAL;
	if (kpool_restate(&extent->words[index / KPOOL_LANES], kpool_lane(index),
			  KPOOL_LIVE | KPOOL_WHITE, KPOOL_MARKED))
		return 1;
	/* If it is allocated, it was MARKED just now; a sweep may have cleared that since. */
	return READ_ONCE(kpool_extent_states(extent)[index]) & KPOOL_ALLOCATED ? 0 : -EINVAL;
}

/* Without the lock, a large cell's descriptor could become another's under the marker. */
static noinline int mark_under_lock(struct kpool *pool, unsigned long address)
{
	struct kpool_extent *extent;
	unsigned long offset;
	int result;

	kpool_lock(pool);
	extent = kpool_map_find(&pool->map, address, &offset);
	result = extent ? mark_cell(extent, offset) : -EINVAL;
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
	unsigned long address = (unsigned long)cell, offset;
	struct kpool_extent *extent;
	bool in_run;
	int result;

	if (unlikely(pool->runs.owned))
		return -EINVAL;
	preempt_disable();
	extent = kpool_map_peek(&pool->map, address, &offset);
	in_run = extent && kpool_peek_class(extent) < KPOOL_FIRST_MEDIUM;
	result = in_run ? mark_cell(extent, offset) : 0;
	preempt_enable();
	return in_run ? result : mark_under_lock(pool, address);
}
EXPORT_SYMBOL_GPL(kpool_gc_mark);

static bool sweep_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
	__must_hold(&pool->lock)
{
	struct sweep *sweep = arg;

	/* In a newer cycle, white only means not traced yet. */
	if (pool->cycle != sweep->cycle)
		return false;
	restate_extent(extent, KPOOL_MARKED, KPOOL_LIVE);
	return dispose_of_extent(pool, extent, &sweep->disposal);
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
		.disposal = { .doomed = KPOOL_WHITE, .finalize = finalize, .arg = arg },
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
	trace_kpool_sweep(&pool->identity, sweep.disposal.freed);
	return sweep.disposal.freed;
}
EXPORT_SYMBOL_GPL(kpool_gc_sweep);

static void list_as_deferred(struct kpool *pool, struct kpool_extent *extent)
{
	lockdep_assert_held(&pool->lock);
	if (extent->next_deferred)
		return;
	extent->next_deferred = pool->deferred ?: extent;
	pool->deferred = extent;
}

void kpool_defer_and_unlock(struct kpool *pool, struct kpool_cell cell) __releases(&pool->lock)
{
	bool first = !pool->deferred_queued;

	WRITE_ONCE(*kpool_cell_state(cell), pool->deferring);
	list_as_deferred(pool, cell.extent);
	pool->deferred_queued = true;
	kpool_unlock(pool);
	if (first)
		queue_delayed_work(kpool_workqueue, &pool->deferred_work, 0);
}

int kpool_direct_free_rcu(struct kpool *pool, const void *cell)
{
	struct kpool_cell found;

	kpool_lock(pool);
	if (!kpool_cell_find(pool, (unsigned long)cell, &found)) {
		kpool_unlock(pool);
		return kpool_bad_free(pool, cell);
	}
	kpool_defer_and_unlock(pool, found);
	return 0;
}

/**
 * kpool_free_rcu() - Free a cell after an RCU grace period.
 * @pool: The pool. kpool_trim() and kpool_destroy() wait for such cells.
 * @cell: As for kpool_free(). It needs no &struct rcu_head.
 *
 * Context: Any; never sleeps.
 * Return: As kpool_free().
 */
int kpool_free_rcu(struct kpool *pool, const void *cell)
{
	if (ZERO_OR_NULL_PTR(cell))
		return 0;
	return INDIRECT_CALL_1(pool->calls->free_rcu, kpool_direct_free_rcu, pool, cell);
}
EXPORT_SYMBOL_GPL(kpool_free_rcu);

/* Has the cells deferred so far wait for a grace period. Returns whether there are any. */
static bool start_waiting(struct kpool *pool)
{
	lockdep_assert_held(&pool->maintenance);
	kpool_lock(pool);
	pool->waiting = pool->deferred;
	pool->deferred = NULL;
	pool->deferring ^= KPOOL_DEFERRED;
	kpool_unlock(pool);
	if (pool->waiting)
		pool->waiting_for = start_poll_synchronize_rcu();
	return pool->waiting;
}

/* Their grace period is over. */
static void free_waiting(struct kpool *pool)
{
	struct disposal disposal = { .doomed = pool->deferring ^ KPOOL_DEFERRED };
	struct kpool_extent *extent;

	lockdep_assert_held(&pool->maintenance);
	while ((extent = pool->waiting)) {
		kpool_lock(pool);
		pool->waiting = extent->next_deferred == extent ? NULL : extent->next_deferred;
		extent->next_deferred = NULL;
		/* Cells that were deferred since the switch found the extent listed already. */
		if (kpool_extent_count(extent, pool->deferring))
			list_as_deferred(pool, extent);
		dispose_of_extent(pool, extent, &disposal);
		kpool_unlock(pool);
		cond_resched();
	}
}

void kpool_deferred_flush(struct kpool *pool, bool hurry)
{
	if (pool->waiting) {
		kpool_wait_for_readers(hurry);
		free_waiting(pool);
	}
	if (start_waiting(pool)) {
		kpool_wait_for_readers(hurry);
		free_waiting(pool);
	}
}

static void free_deferred_in_worker(struct work_struct *work)
{
	struct kpool *pool = container_of(to_delayed_work(work), struct kpool, deferred_work);
	bool again;

	mutex_lock(&pool->maintenance);
	if (pool->waiting && poll_state_synchronize_rcu(pool->waiting_for))
		free_waiting(pool);
	if (!pool->waiting)
		start_waiting(pool);
	kpool_lock(pool);
	again = pool->waiting || pool->deferred;
	pool->deferred_queued = again;
	kpool_unlock(pool);
	mutex_unlock(&pool->maintenance);
	if (again)
		queue_delayed_work(kpool_workqueue, &pool->deferred_work, GRACE_POLL);
}

void kpool_deferred_init(struct kpool *pool)
{
	pool->deferring = KPOOL_DEFERRED_EVEN;
	INIT_DELAYED_WORK(&pool->deferred_work, free_deferred_in_worker);
}
