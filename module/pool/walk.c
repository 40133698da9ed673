// SPDX-License-Identifier: GPL-2.0
/* A walk's place is just an address, so it pins nothing and survives any change. */
#include <linux/export.h>

#include "cell.h"
#include "walk.h"

static size_t offset_in(const struct kpool_chunk *chunk, unsigned long address)
{
	return max(address, chunk->start) - chunk->start;
}

/* The next extent, if it is near, with @at moved past it. */
static struct kpool_extent *step(struct kpool_chunk *chunk, unsigned long *at)
{
	size_t offset = max_t(size_t, offset_in(chunk, *at), chunk->extents[0].gap);
	struct kpool_extent *extent = kpool_extent_seek(chunk, &offset);

	if (extent)
		offset = extent->start + extent->size + extent->gap;
	*at = chunk->start + offset;
	return extent && extent->state != KPOOL_EXTENT_EDGE ? extent : NULL;
}

unsigned long kpool_walk(struct kpool *pool,
			 bool (*visit)(struct kpool *pool, struct kpool_extent *extent, void *arg),
			 void *arg)
{
	unsigned long at = 0, lockings = 0;
	bool more;

	do {
		struct kpool_extent *extent;
		struct kpool_chunk *chunk;

		kpool_lock(pool);
		chunk = kpool_chunk_from(pool, at);
		extent = chunk ? step(chunk, &at) : NULL;
		more = extent ? visit(pool, extent, arg) : !!chunk;
		kpool_unlock(pool);
		lockings++;
		cond_resched();
	} while (more);
	return lockings;
}

/**
 * kpool_next_chunk() - List a pool's chunks, in the order of their addresses.
 * @pool: The pool.
 * @info: Zeroed for the first chunk, or as the last call left it.
 *
 * Context: Any. The pool may change between calls.
 * Return: Whether there was another.
 */
bool kpool_next_chunk(struct kpool *pool, struct kpool_chunk_info *info)
{
	struct kpool_chunk *chunk;

	kpool_lock(pool);
	chunk = kpool_chunk_from(pool, (unsigned long)info->start + info->size);
	if (chunk)
		*info = (struct kpool_chunk_info){
			.id = chunk->id,
			.start = (void *)chunk->start,
			.size = chunk->size,
			.used = chunk->used,
			.reserved = kpool_chunk_stays(chunk),
		};
	kpool_unlock(pool);
	return chunk;
}
EXPORT_SYMBOL_GPL(kpool_next_chunk);

static bool describe(struct kpool_cell_info *info, const struct kpool_chunk *chunk, size_t offset,
		     size_t end, bool used)
{
	*info = (struct kpool_cell_info){
		.chunk = chunk->id,
		.offset = offset,
		.start = (void *)(chunk->start + offset),
		.size = end - offset,
		.used = used,
	};
	return true;
}

static bool is_used(struct kpool_run *run, size_t index)
{
	return index < run->cells && !(READ_ONCE(kpool_run_states(run)[index]) & KPOOL_UNUSED);
}

/* Free neighbours, and the slack after the last cell, make one stretch. */
static bool describe_in_run(struct kpool_cell_info *info, const struct kpool_chunk *chunk,
			    struct kpool_run *run, size_t offset)
{
	size_t first = run->extent->start, size = kpool_run_cell_size(run);
	size_t index = DIV_ROUND_UP(offset - first, size), end = index;

	offset = first + index * size;
	if (is_used(run, index))
		return describe(info, chunk, offset, offset + size, true);
	while (++end < run->cells) {
		if (is_used(run, end))
			return describe(info, chunk, offset, first + end * size, false);
	}
	end = first + run->extent->size;
	return offset < end && describe(info, chunk, offset, end, false);
}

/*
 * Describes what comes next from @at, or else moves on. No extent starts
 * between @at and @sought, which runs ahead through a long gap.
 */
static bool try_next_cell(struct kpool *pool, struct kpool_chunk *chunk, unsigned long *at,
			  unsigned long *sought, struct kpool_cell_info *info)
{
	size_t offset = offset_in(chunk, *at), seek = offset_in(chunk, *sought), gap_start;
	struct kpool_run *run = kpool_run_at(pool, chunk, chunk->start + offset);
	struct kpool_extent *next;

	if (run) {
		*at = run->start + run->extent->size;
		*sought = *at;
		return describe_in_run(info, chunk, run, offset);
	}
	next = kpool_extent_seek(chunk, &seek);
	if (!next) {
		*sought = chunk->start + seek;
		return false;
	}
	gap_start = max_t(size_t, offset, next->start - chunk->extents[next->previous].gap);
	if (gap_start < next->start)
		return describe(info, chunk, gap_start, next->start, false);
	if (next->state != KPOOL_EXTENT_RUN && next->state != KPOOL_EXTENT_EDGE)
		return describe(info, chunk, next->start, next->start + next->size, true);
	*at = chunk->start + next->start;
	*sought = *at;
	return false;
}

/**
 * kpool_next_cell() - Walk a pool's used cells and free stretches, by address.
 * @pool: The pool.
 * @info: Zeroed for the first, or as the last call left it.
 *
 * In a pool at rest they cover each chunk exactly. A cell that waits for a
 * grace period counts as used.
 *
 * Context: Any. The pool may change between calls.
 * Return: Whether there was another.
 */
bool kpool_next_cell(struct kpool *pool, struct kpool_cell_info *info)
{
	unsigned long at = (unsigned long)info->start + info->size, sought = at;
	struct kpool_chunk *chunk;
	bool found;

	do {
		kpool_lock(pool);
		chunk = kpool_chunk_from(pool, sought);
		found = chunk && try_next_cell(pool, chunk, &at, &sought, info);
		kpool_unlock(pool);
	} while (chunk && !found);
	return found;
}
EXPORT_SYMBOL_GPL(kpool_next_cell);
