// SPDX-License-Identifier: GPL-2.0
/*
 * Freeing after an RCU grace period, with no rcu_head in the cell and nothing
 * to allocate. The cell takes one of two states; a flush switches to the other,
 * waits, and reaps the first. An extent is listed while it has such a cell,
 * which also keeps it alive.
 */
#include <linux/export.h>

#include "cell.h"
#include "deferred.h"
#include "free.h"
#include "reap.h"
#include "reclaim.h"

static void enlist(struct kpool *pool, struct kpool_extent *extent)
{
	if (extent->next_deferred)
		return;
	extent->next_deferred = pool->deferred ?: extent;
	pool->deferred = extent;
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
	struct kpool_cell found;
	bool first = false, live;

	if (ZERO_OR_NULL_PTR(cell))
		return 0;
	kpool_lock(pool);
	live = kpool_cell_find(pool, (unsigned long)cell, &found);
	if (live) {
		WRITE_ONCE(*kpool_cell_state(found), pool->deferring);
		first = !pool->deferred;
		enlist(pool, found.run ? found.run->extent : found.extent);
	}
	kpool_unlock(pool);
	if (first)
		queue_work(kpool_workqueue, &pool->deferred_work);
	return live ? 0 : kpool_bad_free(pool, cell);
}
EXPORT_SYMBOL_GPL(kpool_free_rcu);

/* Returns the next extent of the list. */
static struct kpool_extent *reap_listed(struct kpool *pool, struct kpool_extent *extent,
					struct kpool_reaper *reaper)
{
	struct kpool_extent *next;
	struct kpool_run *run;

	kpool_lock(pool);
	next = extent->next_deferred == extent ? NULL : extent->next_deferred;
	extent->next_deferred = NULL;
	/* Cells deferred since the switch found it listed, and have queued the work. */
	run = kpool_extent_run(pool, extent);
	if (run && kpool_run_count(run, pool->deferring))
		enlist(pool, extent);
	kpool_reap(pool, extent, reaper);
	kpool_unlock(pool);
	return next;
}

void kpool_deferred_flush(struct kpool *pool, bool hurry)
{
	struct kpool_reaper reaper = {};
	struct kpool_extent *extent;

	lockdep_assert_held(&pool->maintenance);
	kpool_lock(pool);
	extent = pool->deferred;
	pool->deferred = NULL;
	reaper.doomed = pool->deferring;
	pool->deferring ^= KPOOL_DEFERRED;
	kpool_unlock(pool);
	if (!extent)
		return;

	kpool_wait_for_readers(hurry);
	for (; extent; cond_resched())
		extent = reap_listed(pool, extent, &reaper);
}

static void flush_in_worker(struct work_struct *work)
{
	struct kpool *pool = container_of(work, struct kpool, deferred_work);

	mutex_lock(&pool->maintenance);
	kpool_deferred_flush(pool, false);
	mutex_unlock(&pool->maintenance);
}

void kpool_deferred_init(struct kpool *pool)
{
	pool->deferring = KPOOL_DEFERRED_EVEN;
	INIT_WORK(&pool->deferred_work, flush_in_worker);
}
