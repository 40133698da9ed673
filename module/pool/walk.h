/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_POOL_WALK_H
#define KPOOL_POOL_WALK_H

#include "chunk.h"

/*
 * Visits, once each, the extents that are there throughout, until @visit
 * returns false. The pool's lock is held for one visit at a time. May sleep.
 * Returns how often it took the lock.
 */
unsigned long kpool_walk(struct kpool *pool,
			 bool (*visit)(struct kpool *pool, struct kpool_extent *extent, void *arg),
			 void *arg);

#endif /* KPOOL_POOL_WALK_H */
