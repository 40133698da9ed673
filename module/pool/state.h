/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A cell's state is one byte, kept apart from the cell. Each state is a single
 * bit, so that a word of states can be searched and changed at once.
 *
 * A CPU's cache turns CACHED into LIVE and back with plain byte stores, and
 * marking turns LIVE or WHITE into MARKED with a cmpxchg. Every other change
 * needs the pool's lock.
 */
#ifndef KPOOL_POOL_STATE_H
#define KPOOL_POOL_STATE_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/kpool.h>

enum kpool_state {
	KPOOL_FREE		= 0x01,
	KPOOL_CACHED		= 0x02,	/* free, and in some CPU's cache */
	KPOOL_LIVE		= KPOOL_STATE_LIVE,
	KPOOL_WHITE		= 0x08,	/* live at kpool_gc_begin(), and not marked since */
	KPOOL_MARKED		= 0x10,
	KPOOL_DYING		= 0x20,	/* being finalized or scrubbed, outside the lock */
	KPOOL_DEFERRED_EVEN	= 0x40,	/* waiting for an RCU grace period */
	KPOOL_DEFERRED_ODD	= 0x80,
};

#define KPOOL_OWNED	(KPOOL_LIVE | KPOOL_WHITE | KPOOL_MARKED)
#define KPOOL_UNUSED	(KPOOL_FREE | KPOOL_CACHED)
#define KPOOL_DEFERRED	(KPOOL_DEFERRED_EVEN | KPOOL_DEFERRED_ODD)

/* A set of lanes is a word in which the bytes that belong to the set are 1. */
#define KPOOL_LANES	sizeof(unsigned long)
#define KPOOL_ALL_LANES	(~0UL / 0xff)

static __always_inline unsigned long kpool_lanes_in(unsigned long word, u8 states)
{
	unsigned long hits = word & (KPOOL_ALL_LANES * states);

	if (__builtin_constant_p(states) && states == KPOOL_FREE)
		return hits;
	return ((hits + KPOOL_ALL_LANES * 0x7f) >> 7) & KPOOL_ALL_LANES;
}

static __always_inline unsigned int kpool_lanes_count(unsigned long lanes)
{
	return (lanes * KPOOL_ALL_LANES) >> (BITS_PER_LONG - 8);
}

/* Between the order of significance and the order in memory. */
static __always_inline unsigned long kpool_lane_order(unsigned long lane)
{
	return IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? KPOOL_LANES - 1 - lane : lane;
}

static __always_inline unsigned long kpool_lane(unsigned long index)
{
	return 1UL << (kpool_lane_order(index % KPOOL_LANES) * 8);
}

/* Takes a lane out of a set that is not empty, and returns its index in the word. */
static __always_inline unsigned long kpool_lanes_pop(unsigned long *lanes)
{
	unsigned long lane = __ffs(*lanes) / 8;

	*lanes &= *lanes - 1;
	return kpool_lane_order(lane);
}

/* Moves those of @lanes that are in a state of @from to @to, and returns them. */
static __always_inline unsigned long kpool_restate(unsigned long *word, unsigned long lanes,
						   u8 from, u8 to)
{
	unsigned long old = READ_ONCE(*word), moved;

	do {
		moved = kpool_lanes_in(old, from) & lanes;
	} while (moved && !try_cmpxchg(word, &old, (old & ~(moved * 0xff)) | moved * to));
	return moved;
}

/* The same for lanes that are known to be in state @from, and that nobody else changes. */
static __always_inline void kpool_restate_own(unsigned long *word, unsigned long lanes, u8 from,
					      u8 to)
{
	unsigned long old = READ_ONCE(*word), flip = lanes * (from ^ to);

	while (flip && !try_cmpxchg(word, &old, old ^ flip))
		;
}

#endif /* KPOOL_POOL_STATE_H */
