/* SPDX-License-Identifier: GPL-2.0 */
/* Freeing cells by their state, an extent at a time. */
#ifndef KPOOL_POOL_REAP_H
#define KPOOL_POOL_REAP_H

#include "run.h"

struct kpool_reaper {
	u8 doomed;				/* the states to free */
	void (*finalize)(void *cell, void *arg);
	void *arg;
	unsigned long freed;
	unsigned long dying[KPOOL_RUN_WORDS];	/* scratch: another reaper may share the run */
};

/* Both need the pool's lock. Reaping may drop it meanwhile, and may free @extent. */
void kpool_extent_restate(struct kpool *pool, struct kpool_extent *extent, u8 from, u8 to);
void kpool_reap(struct kpool *pool, struct kpool_extent *extent, struct kpool_reaper *reaper)
	__must_hold(&pool->lock);

#endif /* KPOOL_POOL_REAP_H */
