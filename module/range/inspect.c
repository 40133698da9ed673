// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that only look at a range: its figures, the walks that /proc makes, and
 * the check of its books. books.h describes those.
 *
 * Others go on using the range meanwhile. So a walk takes the lock for one step at a
 * time, and its place is only a number, from which it finds the next piece or gap.
 */
#include <linux/export.h>
#include <linux/printk.h>

#include "books.h"
#include "heap/heap.h"
#include "range.h"

static struct kpool_piece *piece_at(struct kpool_range *range, u64 start)
{
	struct kpool_key __rcu **link = kpool_link_to_piece(range, start);

	return link ? kpool_linked_piece(link) : NULL;
}

/**
 * kpool_range_stats() - Read a range's figures.
 * @range: The range.
 * @stats: Where they go. The usage is that of the books. The cells are the
 *	pieces, and what is in use is their numbers.
 *
 * Context: Any.
 */
void kpool_range_stats(struct kpool_range *range, struct kpool_stats *stats)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&range->lock, flags);
	kpool_heap_stats(&range->heap, stats);
	/* All 2^64 numbers may be in use. */
	stats->in_use = range->map.extents && !range->in_use ? SIZE_MAX : range->in_use;
	stats->chunks = range->nr_chunks;
	stats->cells = range->map.extents;
	stats->failures = range->failures;
	stats->bad_frees = range->bad_frees;
	raw_spin_unlock_irqrestore(&range->lock, flags);
}
EXPORT_SYMBOL_GPL(kpool_range_stats);

/* The chunk in which a walk goes on after the @size numbers at @start, and the number there. */
static struct kpool_range_chunk *chunk_after(struct kpool_range *range, const void *start,
					     size_t size, u64 *at)
{
	struct kpool_range_chunk *chunk;

	*at = (unsigned long)start + size;
	chunk = size && !*at ? NULL : kpool_range_chunk_from(range, *at);
	if (chunk)
		*at = max(*at, chunk->start);
	return chunk;
}

bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info)
{
	struct kpool_range_chunk *chunk;
	unsigned long flags;
	u64 at;

	raw_spin_lock_irqsave(&range->lock, flags);
	chunk = chunk_after(range, info->start, info->size, &at);
	if (chunk) {
		*info = (struct kpool_chunk_info){
			.id = chunk->id,
			.start = (void *)(unsigned long)chunk->start,
			.size = chunk->edge.start - chunk->start,
			.used = chunk->used,
			.reserved = true,
		};
	}
	raw_spin_unlock_irqrestore(&range->lock, flags);
	return chunk;
}

/*
 * Moves @info on to the next piece or gap, and returns its record. If a new piece
 * has covered the walk's place, the walk goes on from the next gap. Gives -EBUSY if
 * there is more to sort first.
 */
static struct kpool_piece *step_walk(struct kpool_range *range, struct kpool_cell_info *info)
{
	struct kpool_piece *piece;
	bool used;
	u64 at;

	/* The walk may have begun a sort that it no longer needs. */
	range->gaps.sorting = false;
	if (!chunk_after(range, info->start, info->size, &at))
		return NULL;
	piece = piece_at(range, at);
	used = piece;
	if (!used)
		piece = kpool_gaps_from(&range->gaps, at);
	if (IS_ERR_OR_NULL(piece))
		return piece;
	at = max(at, kpool_gap_first(piece));
	*info = (struct kpool_cell_info){
		.chunk = piece->chunk->id,
		.offset = at - piece->chunk->start,
		.start = (void *)(unsigned long)at,
		.size = used ? piece->size : piece->start - at,
		.used = used,
	};
	return piece;
}

bool kpool_range_next_piece(struct kpool_range *range, struct kpool_cell_info *info)
{
	struct kpool_piece *piece;
	unsigned long flags;

	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, info);
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (IS_ERR(piece));
	return piece;
}

/* The piece is in the map, and its gap is in its bin and fills the space before it. */
static bool piece_is_sound(struct kpool_range *range, const struct kpool_piece *piece)
{
	const struct kpool_piece *before = list_entry(piece->neighbours.prev, struct kpool_piece,
						      neighbours);
	u64 end_before = before->size ? before->start + before->size : piece->chunk->start;

	return kpool_piece_after(before) == piece && before->chunk == piece->chunk &&
	       kpool_gap_first(piece) == end_before &&
	       IS_ALIGNED(piece->start | piece->size, range->gaps.unit) &&
	       piece == (piece->size ? piece_at(range, piece->start) : &piece->chunk->edge) &&
	       kpool_gap_is_sound(&range->gaps, piece);
}

/**
 * kpool_range_check() - Check a range's books against each other.
 * @range: The range. Others may go on using it.
 *
 * Takes time in proportion to the number of pieces.
 *
 * Context: May sleep.
 * Return: 0; or -EUCLEAN, which is logged.
 */
int kpool_range_check(struct kpool_range *range)
{
	struct kpool_cell_info place = {};
	struct kpool_piece *piece;
	unsigned long flags;
	bool sound;

	might_sleep();
	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, &place);
		sound = IS_ERR_OR_NULL(piece) ||
			(piece_is_sound(range, piece) &&
			 piece_is_sound(range, kpool_piece_after(piece)));
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (piece && sound);
	if (sound)
		return 0;
	pr_err_ratelimited("kpool: %s: the books are damaged\n", range->identity.name);
	return -EUCLEAN;
}
EXPORT_SYMBOL_GPL(kpool_range_check);
