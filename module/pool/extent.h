/* SPDX-License-Identifier: GPL-2.0 */
/* Cutting chunks into extents, by a segregated fit on the gaps. All under the pool's lock. */
#ifndef KPOOL_POOL_EXTENT_H
#define KPOOL_POOL_EXTENT_H

#include <linux/log2.h>

#include "chunk.h"

/* Large cells are sized and aligned in multiples of this, at least. */
#define KPOOL_GRANULE	64UL
#define KPOOL_PROBES	8

static inline unsigned int kpool_bin_of(size_t gap)
{
	unsigned int order = __fls(gap);

	/* The shifted gap has its leading bit still on, which stands for one more order. */
	return ((order - ilog2(KPOOL_FRAME) - 1) << KPOOL_BIN_BITS) +
	       (gap >> (order - KPOOL_BIN_BITS));
}

static inline bool kpool_gap_worth_listing(const struct kpool_chunk *chunk,
					   const struct kpool_extent *extent)
{
	return extent->gap >= KPOOL_FRAME && chunk->tenure != KPOOL_SOLO;
}

static inline struct kpool_extent *kpool_extent_next(struct kpool_chunk *chunk,
						     const struct kpool_extent *extent)
{
	return kpool_chunk_extent(chunk, extent->start + extent->size + extent->gap);
}

void kpool_extents_init(struct kpool_chunk *chunk);
void kpool_gap_list(struct kpool *pool, struct kpool_chunk *chunk, struct kpool_extent *extent);
void kpool_gap_unlist(struct kpool *pool, struct kpool_extent *extent);

/* The caller gives the new extent its state. At most @probes gaps of a bin are tried. */
struct kpool_extent *kpool_extent_alloc(struct kpool *pool, size_t size, size_t align,
					unsigned int probes);
struct kpool_extent *kpool_extent_alloc_in(struct kpool *pool, struct kpool_chunk *empty,
					   size_t size, size_t align);
void kpool_extent_free(struct kpool *pool, struct kpool_extent *extent);

/*
 * The first extent, or the closing edge, that starts at @offset or later. NULL
 * if it is far off: then @offset has advanced, and the caller drops the lock.
 */
struct kpool_extent *kpool_extent_seek(struct kpool_chunk *chunk, size_t *offset);

#endif /* KPOOL_POOL_EXTENT_H */
