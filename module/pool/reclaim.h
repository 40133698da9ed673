/* SPDX-License-Identifier: GPL-2.0 */
/* Giving memory back: in time, at the limit, on request and under pressure. */
#ifndef KPOOL_POOL_RECLAIM_H
#define KPOOL_POOL_RECLAIM_H

#include <linux/rcupdate.h>

#include "pool.h"

#define KPOOL_TICK (HZ / 2)

extern struct workqueue_struct *kpool_workqueue;

int __must_check kpool_reclaim_init(void);
void kpool_reclaim_exit(void);
void kpool_reclaim_start(struct kpool *pool);
void kpool_reclaim_stop(struct kpool *pool);

/* Gives back all that the pool can. @short_of_room also keeps caches off for a tick. May sleep. */
void kpool_reclaim(struct kpool *pool, bool short_of_room);
/* The same from the worker, rate-limited. Any context. */
void kpool_reclaim_soon(struct kpool *pool);
/* Returns empty chunks, and their bytes; none if another caller is at it. May sleep. */
size_t kpool_shed(struct kpool *pool, size_t enough);

/* Under the pool's lock: it now has something that may lie idle. */
static inline void kpool_want_tick(struct kpool *pool)
{
	if (pool->ticking)
		return;
	pool->ticking = true;
	queue_delayed_work(kpool_workqueue, &pool->tick, KPOOL_TICK);
}

/* Hurrying interrupts other CPUs, so it is only for when a caller waits. */
static inline void kpool_wait_for_readers(bool hurry)
{
	if (hurry)
		synchronize_rcu_expedited();
	else
		synchronize_rcu();
}

#endif /* KPOOL_POOL_RECLAIM_H */
