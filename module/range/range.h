/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A range is a heap of numbers that its caller owns. Each stretch that the caller
 * adds is a chunk, and each allocation is a piece of one chunk. As in a pool, what
 * lies between pieces is a gap, a gap belongs to the piece that follows it, and
 * a chunk ends in an edge, a piece of no length that owns the last gap. A map like
 * a pool's leads from a piece's start to its record.
 *
 * range.c has the calls. gaps.c finds a place, and knows nothing of struct kpool_range.
 *
 * A chunk may end at the top of the 64-bit space, where an end cannot be written
 * down. So every comparison is between first and last numbers, never ends.
 *
 * One spinlock covers all of the books. It is raw because the map's is. Records
 * are allocated and freed outside it.
 */
#ifndef KPOOL_RANGE_RANGE_H
#define KPOOL_RANGE_RANGE_H

#include <linux/hash.h>
#include <linux/kpool.h>
#include <linux/workqueue.h>

#include "pool/books.h"

/*
 * The free numbers of a range. A gap belongs to the piece that follows it, and is
 * named by that piece. Gaps lie in bins by size. A new gap goes loose, on its bin's
 * list. Most allocations look at the first few of a list and take the lowest, so they
 * and frees take constant time. Those steps are here, to be compiled into their callers.
 *
 * When that finds nothing, as with a fixed place, a search in gaps.c sorts a bin's
 * loose gaps into the bin's tree.
 *
 * Nothing here allocates or frees, and every caller holds the range's lock.
 */

/* Each power of two has four bins. */
#define KPOOL_RANGE_BIN_BITS	2
#define KPOOL_RANGE_BINS	(64 << KPOOL_RANGE_BIN_BITS)
/* How many loose gaps of a bin a quick search tries, and how many sorted ones. */
#define KPOOL_CLOSE_PROBES	4

struct kpool_piece {
	union {
		struct rb_node node;	/* its gap is sorted */
		struct {
			struct hlist_node loose;
			unsigned long bin;	/* of a loose gap */
		};
		struct kpool_piece *next_spare;
	};
	u64 gap;			/* the free numbers just before @start */
	u64 widest;			/* the widest gap in this subtree; 0 unless it is sorted */
	u64 start;			/* in an edge, the chunk's end, perhaps wrapped to 0 */
	u64 size;			/* 0 in an edge */
	struct list_head neighbours;	/* by number; the chunk's edge is the head */
	struct kpool_key key;		/* an edge is not in the map */
	struct kpool_range_chunk *chunk;
};

struct kpool_bin {
	struct hlist_head loose;
	struct rb_root sorted;
};

struct kpool_gaps {
	raw_spinlock_t *lock;
	u64 unit;			/* divides every start and size, and never changes */
	bool sorting;			/* no gap goes loose, so that a sort comes to an end */
	DECLARE_BITMAP(filled_bins, KPOOL_RANGE_BINS);
	struct kpool_bin bins[KPOOL_RANGE_BINS];
};

/* The search for a piece's place, which must lie from @first to @last. */
struct kpool_search {
	u64 size;
	u64 align;
	u64 first;
	u64 last;
	u64 start;			/* the result */

	/* A thorough search goes on from the gap at @from in @bin. */
	bool thorough;
	unsigned int bin;
	u64 from;
};

/*
 * Returns a gap and sets the search's start, or gives -ENOSPC. It does a bounded amount
 * of work, and gives -EBUSY if there is more to sort, or -EAGAIN if there is more to
 * try. The caller may then drop the lock, and call again with the same search.
 */
struct kpool_piece *kpool_gaps_search(struct kpool_gaps *gaps, struct kpool_search *search);
/* The gap that holds @number, or else the next one, or NULL. Gives -EBUSY like a search. */
struct kpool_piece *kpool_gaps_from(struct kpool_gaps *gaps, u64 number);
/* Whether @piece's gap, if it has one, is where it belongs. */
bool kpool_gap_is_sound(struct kpool_gaps *gaps, const struct kpool_piece *piece);

/* For the inline functions below. */
struct kpool_piece *kpool_bin_lowest_sorted(struct kpool_bin *bin, u64 size);
void kpool_gap_set_slowly(struct kpool_gaps *gaps, struct kpool_piece *piece, u64 gap);

static __always_inline u64 kpool_gap_first(const struct kpool_piece *piece)
{
	return piece->start - piece->gap;
}

/* The smallest sizes have a bin each. */
static __always_inline unsigned long kpool_range_bin_of(u64 gap)
{
	unsigned long shift = __fls(gap | BIT(KPOOL_RANGE_BIN_BITS)) - KPOOL_RANGE_BIN_BITS;

	/* The mask changes nothing, but spares UBSAN's test of the shift. */
	return (shift << KPOOL_RANGE_BIN_BITS) + (gap >> (shift & 63));
}

/* The lowest of the first few loose gaps that have @size, or else the lowest sorted one. */
static __always_inline struct kpool_piece *kpool_bin_lowest(struct kpool_bin *bin, u64 size)
{
	struct hlist_node *node = bin->loose.first;
	struct kpool_piece *lowest = NULL;
	u64 lowest_last = U64_MAX;
	unsigned int probe;

#pragma GCC unroll 4
	for (probe = 0; probe < KPOOL_CLOSE_PROBES; probe++, node = node->next) {
		struct kpool_piece *next;

		if (!node)
			break;
		next = hlist_entry(node, struct kpool_piece, loose);
		if (next->gap >= size && next->start - 1 <= lowest_last) {
			lowest = next;
			lowest_last = next->start - 1;
		}
	}
	if (lowest || likely(!bin->sorted.rb_node))
		return lowest;
	return kpool_bin_lowest_sorted(bin, size);
}

/* A gap of the size's own bin, or else of the next that has any, where all are wide enough. */
static __always_inline struct kpool_piece *kpool_gaps_closest(struct kpool_gaps *gaps, u64 size)
{
	unsigned long bin = kpool_range_bin_of(size), word = BIT_WORD(bin), filled;
	struct kpool_piece *next = kpool_bin_lowest(gaps->bins + bin, size);

	lockdep_assert_held(gaps->lock);
	if (next)
		return next;
	filled = __kpool_at(gaps->filled_bins, word) & ~1UL << bin % BITS_PER_LONG;
	while (!filled) {
		if (++word == ARRAY_SIZE(gaps->filled_bins))
			return NULL;
		filled = __kpool_at(gaps->filled_bins, word);
	}
	return kpool_bin_lowest(gaps->bins + word * BITS_PER_LONG + __ffs(filled), 0);
}

static __always_inline void kpool_bin_note_loss(struct kpool_gaps *gaps, unsigned long index)
{
	const struct kpool_bin *bin = gaps->bins + index;

	if (hlist_empty(&bin->loose) && !bin->sorted.rb_node)
		__kpool_at(gaps->filled_bins, BIT_WORD(index)) &= ~BIT_MASK(index);
}

static __always_inline void kpool_gap_unlist(struct kpool_gaps *gaps, struct kpool_piece *piece)
{
	bool last = !piece->loose.next;

	__hlist_del(&piece->loose);
	if (last)
		kpool_bin_note_loss(gaps, piece->bin);
}

static __always_inline void kpool_gap_list(struct kpool_gaps *gaps, struct kpool_piece *piece,
					   unsigned long index)
{
	struct hlist_head *list = &(gaps->bins + index)->loose;

	if (hlist_empty(list))
		__kpool_at(gaps->filled_bins, BIT_WORD(index)) |= BIT_MASK(index);
	piece->bin = index;
	hlist_add_head(&piece->loose, list);
}

/* Changes the size of @piece's gap, which may be or become 0. */
static __always_inline void kpool_gap_set(struct kpool_gaps *gaps, struct kpool_piece *piece,
					  u64 gap)
{
	unsigned long index = kpool_range_bin_of(gap);
	u64 old = piece->gap;

	lockdep_assert_held(gaps->lock);
	if (unlikely(piece->widest || gaps->sorting)) {
		kpool_gap_set_slowly(gaps, piece, gap);
		return;
	}
	piece->gap = gap;
	if (old) {
		if (gap && piece->bin == index)
			return;
		kpool_gap_unlist(gaps, piece);
	}
	if (gap)
		kpool_gap_list(gaps, piece, index);
}

/* The range */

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
static __always_inline struct kpool_key __rcu **kpool_chains_link_to(struct kpool_chains *table,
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

	link = kpool_chains_link_to(kpool_map_table(&range->map), kpool_key_of(start));
	if (likely(link) || !range->map.former)
		return link;
	return kpool_chains_link_to(range->map.former, kpool_key_of(start));
}

static __always_inline struct kpool_piece *kpool_linked_piece(struct kpool_key __rcu **link)
{
	return container_of(rcu_dereference_protected(*link, true), struct kpool_piece, key);
}

static __always_inline struct kpool_piece *kpool_piece_after(const struct kpool_piece *piece)
{
	return list_entry(piece->neighbours.next, struct kpool_piece, neighbours);
}

/* For /proc */

/* As kpool_next_chunk() and kpool_next_cell(). A start is only a number. These may sleep. */
bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info);
bool kpool_range_next_piece(struct kpool_range *range, struct kpool_cell_info *info);

#endif /* KPOOL_RANGE_RANGE_H */
