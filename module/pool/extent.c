// SPDX-License-Identifier: GPL-2.0
#include "extent.h"

#define SEEK_STEPS 512

void kpool_extents_init(struct kpool_chunk *chunk)
{
	chunk->extents[0].state = KPOOL_EXTENT_EDGE;
	chunk->extents[0].gap = chunk->size;
	chunk->extents[chunk->last_extent].state = KPOOL_EXTENT_EDGE;
	chunk->extents[chunk->last_extent].start = chunk->size;
}

static __always_inline void list_gap(struct kpool *pool, struct kpool_chunk *chunk,
				     struct kpool_extent *extent)
{
	unsigned long bin;

	if (!kpool_gap_worth_listing(chunk, extent))
		return;
	bin = kpool_bin_of(extent->gap);
	hlist_add_head(&extent->link, pool->bins + bin);
	__set_bit(bin, pool->filled_bins);
}

static __always_inline void unlist_gap(struct kpool *pool, struct kpool_extent *extent)
{
	/* The first of a list points back at its bin. */
	unsigned long from_bins = (unsigned long)extent->link.pprev - (unsigned long)pool->bins;

	if (hlist_unhashed(&extent->link))
		return;
	if (!extent->link.next && from_bins < sizeof(pool->bins))
		__clear_bit(from_bins / sizeof(*pool->bins), pool->filled_bins);
	__hlist_del(&extent->link);
	extent->link.pprev = NULL;
}

void kpool_gap_list(struct kpool *pool, struct kpool_chunk *chunk, struct kpool_extent *extent)
{
	list_gap(pool, chunk, extent);
}

void kpool_gap_unlist(struct kpool *pool, struct kpool_extent *extent)
{
	unlist_gap(pool, extent);
}

/* Chunks start on a page, so an aligned offset is an aligned address. */
static size_t padding(const struct kpool_extent *before, size_t align)
{
	return -(size_t)(before->start + before->size) & (align - 1);
}

/*
 * The request's own bin comes first, though its gaps may be too short: that is
 * the best fit, and at the limit the only one. Once the bins are past
 * @size + @align, the first gap tried will do.
 */
static __always_inline struct kpool_extent *find_gap(struct kpool *pool, size_t size, size_t align,
						     unsigned int probes)
{
	unsigned long bin = kpool_bin_of(size), word = BIT_WORD(bin);
	unsigned long filled = pool->filled_bins[word] & BITMAP_FIRST_WORD_MASK(bin);

	for (;; filled &= filled - 1) {
		struct kpool_extent *extent;
		unsigned int left = probes;

		while (!filled) {
			if (++word == ARRAY_SIZE(pool->filled_bins))
				return NULL;
			filled = pool->filled_bins[word];
		}
		bin = word * BITS_PER_LONG + __ffs(filled);
		hlist_for_each_entry(extent, pool->bins + bin, link) {
			if (extent->gap >= size && extent->gap - size >= padding(extent, align))
				return extent;
			if (!--left)
				break;
		}
	}
}

/*
 * How far into the gap an extent goes. Runs take its far end: packed together
 * they need no padding, and being long-lived they would split it for good.
 */
static size_t distance(const struct kpool_extent *before, size_t size, size_t align)
{
	size_t skipped = padding(before, align);

	if (align >= KPOOL_FRAME)
		skipped += ALIGN_DOWN(before->gap - skipped - size, align);
	return skipped;
}

static __always_inline struct kpool_extent *cut(struct kpool *pool, struct kpool_extent *before,
						size_t size, size_t align)
{
	struct kpool_chunk *chunk = kpool_extent_chunk(before);
	size_t skipped = distance(before, size, align);
	size_t start = before->start + before->size + skipped;
	struct kpool_extent *extent = kpool_chunk_extent(chunk, start);
	struct kpool_extent *next = kpool_extent_next(chunk, before);

	unlist_gap(pool, before);
	extent->next_deferred = NULL;
	extent->start = start;
	extent->size = size;
	extent->gap = before->gap - skipped - size;
	extent->previous = next->previous;
	next->previous = min_t(size_t, start / KPOOL_FRAME + 1, chunk->last_extent);
	before->gap = skipped;
	list_gap(pool, chunk, extent);
	list_gap(pool, chunk, before);

	if (!chunk->used)
		kpool_chunk_occupied(pool, chunk);
	chunk->used += size;
	return extent;
}

struct kpool_extent *kpool_extent_alloc(struct kpool *pool, size_t size, size_t align,
					unsigned int probes)
{
	struct kpool_extent *before = find_gap(pool, size, align, probes);

	return before ? cut(pool, before, size, align) : NULL;
}

struct kpool_extent *kpool_extent_alloc_in(struct kpool *pool, struct kpool_chunk *empty,
					   size_t size, size_t align)
{
	return cut(pool, empty->extents, size, empty->tenure == KPOOL_SOLO ? 1 : align);
}

void kpool_extent_free(struct kpool *pool, struct kpool_extent *extent)
{
	struct kpool_chunk *chunk = kpool_extent_chunk(extent);
	struct kpool_extent *before = &chunk->extents[extent->previous];

	unlist_gap(pool, before);
	unlist_gap(pool, extent);
	kpool_extent_next(chunk, extent)->previous = extent->previous;
	before->gap += extent->size + extent->gap;
	extent->state = KPOOL_EXTENT_NONE;
	list_gap(pool, chunk, before);

	chunk->used -= extent->size;
	if (!chunk->used)
		kpool_chunk_emptied(pool, chunk);
}

struct kpool_extent *kpool_extent_seek(struct kpool_chunk *chunk, size_t *offset)
{
	struct kpool_extent *extent = kpool_chunk_extent(chunk, *offset);
	unsigned int step;

	for (step = 0; step < SEEK_STEPS; step++, extent++) {
		if (extent->state != KPOOL_EXTENT_NONE && extent->start >= *offset)
			return extent;
	}
	/* To the last frame seen: the next may be past the chunk, which would skip its edge. */
	*offset = ALIGN_DOWN(*offset, KPOOL_FRAME) + (SEEK_STEPS - 1) * KPOOL_FRAME;
	return NULL;
}
