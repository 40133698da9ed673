/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Per-CPU caches of free small cells. <linux/kpool.h> has their inline half.
 *
 * A CPU works on its cache either with preemption off and @busy set, or under
 * the pool's lock having seen @busy clear. An interrupt that finds it set goes
 * to the runs instead, so the fast paths need no atomic and no interrupt flag.
 * No other CPU touches a cache until it is unhooked and a grace period is over.
 */
#ifndef KPOOL_POOL_CACHE_H
#define KPOOL_POOL_CACHE_H

#include "run.h"

static __always_inline void kpool_slot_fill(struct kpool_slot *slot, unsigned long cell, u8 *state)
{
	slot->cell = (void *)cell;
	slot->state = state;
	WRITE_ONCE(*state, KPOOL_CACHED);
}

/* Under the pool's lock: this CPU's cache, if it has a magazine for @class and may be used. */
static __always_inline struct kpool_cache *kpool_cache_for(struct kpool *pool, unsigned int class)
{
	struct kpool_cache *cache;

	if (!pool->cpus)
		return NULL;
	cache = __kpool_this_cache(pool);
	return !cache->busy && cache->bottom[class] ? cache : NULL;
}

/* Under the pool's lock. */
void kpool_cache_refill(struct kpool *pool, struct kpool_cache *cache, unsigned int class);
void kpool_cache_push(struct kpool *pool, struct kpool_cache *cache, unsigned int class,
		      unsigned long cell, u8 *state);
void kpool_caches_count(struct kpool *pool, unsigned long *cells, size_t *bytes);

int __must_check kpool_caches_init(struct kpool *pool, gfp_t gfp);
void kpool_caches_exit(struct kpool *pool);
/* Gives this CPU a magazine for @class, if that is cheap. Any context. */
void kpool_cache_equip(struct kpool *pool, unsigned int class);
/* Empties and frees every CPU's cache. Needs the maintenance mutex. */
void kpool_caches_drain(struct kpool *pool, bool hurry);

#endif /* KPOOL_POOL_CACHE_H */
