/* SPDX-License-Identifier: GPL-2.0 */
/* One cell, small or large, as the holder of the pool's lock sees it. */
#ifndef KPOOL_POOL_CELL_H
#define KPOOL_POOL_CELL_H

#include "extent.h"
#include "map.h"

struct kpool_cell {
	struct kpool_run *run;		/* NULL for a large cell */
	union {
		unsigned long index;
		struct kpool_extent *extent;
	};
};

static __always_inline u8 *kpool_cell_state(struct kpool_cell cell)
{
	return cell.run ? &kpool_run_states(cell.run)[cell.index] : &cell.extent->state;
}

static __always_inline size_t kpool_cell_bytes(struct kpool_cell cell)
{
	return cell.run ? kpool_run_cell_size(cell.run) : cell.extent->size;
}

static __always_inline unsigned long kpool_cell_address(struct kpool_cell cell)
{
	if (cell.run)
		return cell.run->start + cell.index * kpool_run_cell_size(cell.run);
	return kpool_extent_address(cell.extent);
}

/* Over a source only. */
static __always_inline u16 *kpool_cell_tag(struct kpool_cell cell)
{
	return cell.run ? &kpool_run_tags(cell.run)[cell.index] : &cell.extent->tag;
}

/* Is @address the start of a cell that a caller owns? */
static __always_inline bool kpool_cell_find(struct kpool *pool, unsigned long address,
					    struct kpool_cell *cell)
{
	struct kpool_chunk *chunk = kpool_map_chunk(pool, address);
	struct kpool_run *run;

	if (!chunk)
		return false;
	/* A process may have chosen the address. */
	address = chunk->start + array_index_nospec(address - chunk->start, chunk->size);
	run = kpool_run_at(pool, chunk, address);
	cell->run = run;
	if (run) {
		if (address - run->start >= run->length ||
		    !kpool_cell_index(address - run->start, run->reciprocal, &cell->index))
			return false;
	} else {
		cell->extent = kpool_chunk_extent(chunk, address - chunk->start);
		if (cell->extent->start != address - chunk->start)
			return false;
	}
	return READ_ONCE(*kpool_cell_state(*cell)) & KPOOL_OWNED;
}

static inline void kpool_large_got(struct kpool *pool, struct kpool_extent *extent)
{
	extent->state = KPOOL_LIVE;
	pool->large_cells++;
	pool->large_bytes += extent->size;
}

static inline void kpool_large_put(struct kpool *pool, struct kpool_extent *extent)
{
	pool->large_cells--;
	pool->large_bytes -= extent->size;
	kpool_extent_free(pool, extent);
}

static __always_inline void kpool_cell_put(struct kpool *pool, struct kpool_cell cell)
{
	if (cell.run)
		kpool_run_put(pool, cell.run, cell.index);
	else
		kpool_large_put(pool, cell.extent);
}

#endif /* KPOOL_POOL_CELL_H */
