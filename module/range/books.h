/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A range is a heap of numbers that its caller owns. Each stretch that the caller
 * adds is a chunk, and each allocation is a piece of one chunk. As in a pool, what
 * lies between pieces is a gap, a gap belongs to the piece that follows it, and
 * a chunk ends in an edge, a piece of no length that owns the last gap. A map like
 * a pool's leads from a piece's start to its record.
 *
 *	range.c		the calls that create, allocate and free
 *	inspect.c	the calls that only look
 *	gaps.c, gaps.h	finding a place, which know nothing of this struct
 *
 * A chunk may end at the top of the 64-bit space, where an end cannot be written
 * down. So every comparison is between first and last numbers, never ends.
 *
 * One spinlock covers all of the books. It is raw because the map's is. Records
 * are allocated and freed outside it.
 */
#ifndef KPOOL_RANGE_BOOKS_H
#define KPOOL_RANGE_BOOKS_H

#include <linux/hash.h>
#include <linux/workqueue.h>

#include "gaps.h"
#include "heap/registry.h"

struct kpool_range_chunk {
	struct kpool_piece edge;
	struct rb_node node;
	u64 id;
	u64 start;
	u64 used;
};

struct kpool_range {
	raw_spinlock_t lock;		/* covers everything down to @gaps */
	unsigned int nr_spares;
	struct kpool_piece *spares;
	struct rb_root chunks;		/* by number */
	unsigned long nr_chunks;
	u64 in_use;
	unsigned long failures;
	unsigned long bad_frees;
	struct kpool_map map;
	struct kpool_gaps gaps;

	struct work_struct map_work;
	struct kpool_heap heap;
	struct kpool_identity identity;
};

/* Spreads any pattern of numbers over the map. Each step can be undone, so no two share a key. */
static __always_inline unsigned long kpool_key_of(u64 number)
{
	number *= GOLDEN_RATIO_64;
	number = (number ^ number >> 32) * GOLDEN_RATIO_64;
	return number ^ number >> 32;
}

/* The link that leads to the piece with @wanted as its key, or NULL. */
static __always_inline struct kpool_key __rcu **kpool_table_link_to(struct kpool_table *table,
								    unsigned long wanted)
{
	struct kpool_key __rcu **link = kpool_bucket_of(table, wanted);
	struct kpool_key *key;

	while ((key = rcu_dereference_protected(*link, true)) != &kpool_chain_end.key) {
		if (key->start == wanted)
			return link;
		link = &key->next_in_map;
	}
	return NULL;
}

/* The link in the map that leads to the piece at @start, or NULL. */
static __always_inline struct kpool_key __rcu **kpool_link_to_piece(struct kpool_range *range,
								    u64 start)
{
	struct kpool_key __rcu **link;

	link = kpool_table_link_to(kpool_map_table(&range->map), kpool_key_of(start));
	if (likely(link) || !range->map.former)
		return link;
	return kpool_table_link_to(range->map.former, kpool_key_of(start));
}

static __always_inline struct kpool_piece *kpool_linked_piece(struct kpool_key __rcu **link)
{
	return container_of(rcu_dereference_protected(*link, true), struct kpool_piece, key);
}

static __always_inline struct kpool_piece *kpool_piece_after(const struct kpool_piece *piece)
{
	return list_entry(piece->neighbours.next, struct kpool_piece, neighbours);
}

/* With the lock: the chunk that holds @number, or else the next one. */
struct kpool_range_chunk *kpool_range_chunk_from(struct kpool_range *range, u64 number);

#endif /* KPOOL_RANGE_BOOKS_H */
