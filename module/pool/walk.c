// SPDX-License-Identifier: GPL-2.0
/*
 * Walking a pool by address: to visit its extents, to list its chunks and cells,
 * and to check its books.
 *
 * A walk's place is just an address, so it pins nothing and survives any change.
 * Each step takes the pool's lock, and finds its extent again through the map.
 */
#include <linux/export.h>
#include <linux/printk.h>

#include "pool.h"

/* Frames looked up, or extents added up, while the lock is held once. */
#define SEEK_STEPS 256

/*
 * The first extent of @chunk, or its edge, that starts at *@at or later. NULL if
 * that is far off: then *@at has advanced, and the caller drops the lock.
 */
static struct kpool_extent *seek_extent(struct kpool *pool, struct kpool_chunk *chunk,
					unsigned long *at)
{
	struct kpool_extent *extent = kpool_extent_next(&chunk->edge);
	unsigned int step;

	if (extent->start >= *at)
		return extent;
	for (step = 0; step < SEEK_STEPS; step++) {
		if (*at >= chunk->edge.start - chunk->edge.gap)
			return &chunk->edge;
		extent = kpool_map_frame(&pool->map, *at);
		if (extent)
			return extent->start >= *at ? extent : kpool_extent_next(extent);
		if (kpool_frame_end(*at) == chunk->edge.start)
			return &chunk->edge;
		*at = kpool_frame_end(*at);
	}
	return NULL;
}

/* Finds the next extent, if it is near, and moves @at past it. Returns false at the end. */
static bool step_to_extent(struct kpool *pool, unsigned long *at, struct kpool_extent **extent)
{
	struct kpool_chunk *chunk;

	*extent = kpool_map_frame(&pool->map, *at);
	if (!*extent || (*extent)->start < *at) {
		chunk = kpool_chunk_from(&pool->space, *at);
		*extent = chunk ? seek_extent(pool, chunk, at) : NULL;
		if (!*extent)
			return chunk;
		if (*extent == &chunk->edge) {
			*at = chunk->edge.start;
			*extent = NULL;
			return true;
		}
	}
	*at = kpool_extent_next(*extent)->start;
	return true;
}

unsigned long kpool_walk(struct kpool *pool,
			 bool (*visit)(struct kpool *pool, struct kpool_extent *extent, void *arg),
			 void *arg)
{
	unsigned long at = 0, lockings = 0;
	bool more;

	do {
		struct kpool_extent *extent;

		kpool_lock(pool);
		more = step_to_extent(pool, &at, &extent) && (!extent || visit(pool, extent, arg));
		kpool_unlock(pool);
		lockings++;
		cond_resched();
	} while (more);
	return lockings;
}

/* A caller's pointers are the pool's addresses, unless the backing maps its chunks. */
static unsigned long walk_place(const struct kpool *pool, const void *start, const void *place)
{
	return (unsigned long)(pool->heap.backing->map ? place : start);
}

/* Adds up a few more extents of the chunk in @info. Returns false when there are none. */
static bool add_up_extents(struct kpool *pool, struct kpool_chunk_info *info, unsigned long *at)
{
	unsigned long end = (unsigned long)info->place + info->size;
	struct kpool_extent *extent;
	unsigned int step;

	for (step = 0; step < SEEK_STEPS; step++) {
		if (*at >= end || !step_to_extent(pool, at, &extent))
			return false;
		if (!extent)
			break;
		if (extent->start < end)
			info->used += min_t(size_t, extent->size, end - extent->start);
	}
	return true;
}

/**
 * kpool_next_chunk() - List a pool's chunks, in the order of their addresses.
 * @pool: The pool. A shared one goes by the offsets that processes see.
 * @info: Zeroed for the first chunk, or as the last call left it.
 *
 * Context: Any. The pool may change between calls.
 * Return: Whether there was another.
 */
bool kpool_next_chunk(struct kpool *pool, struct kpool_chunk_info *info)
{
	unsigned long at = walk_place(pool, info->start, info->place) + info->size;
	struct kpool_chunk *chunk;
	bool more;

	kpool_lock(pool);
	chunk = kpool_chunk_from(&pool->space, at);
	if (chunk) {
		at = chunk->start;
		*info = (struct kpool_chunk_info){
			.id = chunk->id,
			.start = (void *)(chunk->start + chunk->shift),
			.size = kpool_chunk_size(chunk),
			.reserved = chunk->tenure != KPOOL_GROWN,
			.place = (void *)chunk->start,
		};
	}
	kpool_unlock(pool);

	for (more = chunk; more;) {
		kpool_lock(pool);
		more = add_up_extents(pool, info, &at);
		kpool_unlock(pool);
	}
	info->used = min(info->used, info->size);
	return chunk;
}
EXPORT_SYMBOL_GPL(kpool_next_chunk);

static bool describe_stretch(struct kpool_cell_info *info, const struct kpool_chunk *chunk,
			     unsigned long start, unsigned long end, bool used)
{
	*info = (struct kpool_cell_info){
		.chunk = chunk->id,
		.offset = start - chunk->start,
		.start = (void *)(start + chunk->shift),
		.size = end - start,
		.used = used,
		.place = (void *)start,
	};
	return true;
}

static bool cell_is_used(struct kpool_extent *extent, size_t index)
{
	return index < extent->cells &&
	       !(READ_ONCE(kpool_extent_states(extent)[index]) & KPOOL_UNUSED);
}

/* Free neighbours, and the slack after the last cell, make one stretch. */
static bool describe_in_extent(struct kpool_cell_info *info, const struct kpool_chunk *chunk,
			       struct kpool_extent *extent, unsigned long at)
{
	size_t size = kpool_extent_cell_size(extent);
	size_t index = DIV_ROUND_UP(at - extent->start, size), next = index;
	unsigned long start = extent->start + index * size, end = extent->start + extent->size;

	if (cell_is_used(extent, index))
		return describe_stretch(info, chunk, start, start + size, true);
	while (++next < extent->cells) {
		if (cell_is_used(extent, next))
			return describe_stretch(info, chunk, start, extent->start + next * size,
						false);
	}
	return start < end && describe_stretch(info, chunk, start, end, false);
}

/*
 * Describes what comes next from @at, or else moves on. No extent starts
 * between @at and @sought, which runs ahead through a long gap.
 */
static bool try_next_cell(struct kpool *pool, struct kpool_chunk *chunk, unsigned long *at,
			  unsigned long *sought, struct kpool_cell_info *info)
{
	struct kpool_extent *extent = kpool_map_frame(&pool->map, *at);
	unsigned long gap_start;

	if (*at < chunk->start || !extent || *at - extent->start >= extent->size) {
		extent = seek_extent(pool, chunk, sought);
		if (!extent)
			return false;
		gap_start = max(*at, extent->start - extent->gap);
		if (gap_start < extent->start)
			return describe_stretch(info, chunk, gap_start, extent->start, false);
		*at = extent->start;
	}
	if (extent != &chunk->edge && describe_in_extent(info, chunk, extent, *at))
		return true;
	*at = extent->start + extent->size;
	*sought = *at;
	return false;
}

/**
 * kpool_next_cell() - Walk a pool's used cells and free stretches, by address.
 * @pool: The pool.
 * @info: Zeroed for the first, or as the last call left it.
 *
 * In a pool at rest they cover each chunk exactly. A cell that waits for a
 * grace period counts as used. So does a process's, in a shared pool.
 *
 * Context: Any. The pool may change between calls.
 * Return: Whether there was another.
 */
bool kpool_next_cell(struct kpool *pool, struct kpool_cell_info *info)
{
	unsigned long at = walk_place(pool, info->start, info->place) + info->size, sought = at;
	struct kpool_chunk *chunk;
	bool found;

	do {
		kpool_lock(pool);
		chunk = kpool_chunk_from(&pool->space, sought);
		found = chunk && try_next_cell(pool, chunk, &at, &sought, info);
		kpool_unlock(pool);
	} while (chunk && !found);
	return found;
}
EXPORT_SYMBOL_GPL(kpool_next_cell);

/* What a check adds up, to compare with the pool's own counters. */
struct audit {
	const char *broken;		/* the first invariant that failed */
	bool (*give_up)(void);
	bool given_up;
	unsigned long lockings;		/* the pool's count, if nobody else has come by */
	unsigned long chunks, extents, small_cells, free_cells, large_cells;
	size_t chunk_bytes, extent_bytes, gap_bytes, large_bytes;
};

static bool audit_requires(struct audit *audit, bool holds, const char *invariant)
{
	if (!holds && !audit->broken)
		audit->broken = invariant;
	return holds;
}

#define REQUIRE(audit, invariant) audit_requires(audit, invariant, #invariant)

static bool audit_goes_on(struct audit *audit)
{
	audit->given_up |= audit->give_up && audit->give_up();
	return !audit->broken && !audit->given_up;
}

/* @next follows an extent, or the start of its chunk, that ends at @end. */
static void check_gap(struct kpool *pool, struct kpool_extent *next, unsigned long end,
		      struct audit *audit)
{
	bool binned = !hlist_unhashed(&next->bin_link);

	REQUIRE(audit, next->start - next->gap == end);
	REQUIRE(audit, next->neighbours.prev->next == &next->neighbours);
	if (next->solo)
		REQUIRE(audit, binned == list_empty(&next->neighbours));
	else if (REQUIRE(audit, binned == kpool_gap_is_usable(next)) && binned)
		REQUIRE(audit, test_bit(kpool_bin_of(next->gap), pool->space.filled_bins));
	REQUIRE(audit, !binned || *next->bin_link.pprev == &next->bin_link);
	REQUIRE(audit, !next->epoch || !list_empty(&next->idle_link));
	audit->gap_bytes += next->gap;
}

static void check_chunks(struct kpool *pool, struct audit *audit)
{
	struct kpool_chunk *chunk;
	unsigned long at = 0;

	do {
		kpool_lock(pool);
		audit->lockings++;
		chunk = kpool_chunk_from(&pool->space, at);
		if (chunk) {
			REQUIRE(audit, IS_ALIGNED(chunk->start | chunk->edge.start, PAGE_SIZE));
			REQUIRE(audit, !kpool_chunk_is_empty(chunk) ||
				!list_empty(&chunk->edge.idle_link));
			check_gap(pool, kpool_extent_next(&chunk->edge), chunk->start, audit);
			audit->chunks++;
			audit->chunk_bytes += kpool_chunk_size(chunk);
			at = chunk->edge.start;
		}
		kpool_unlock(pool);
		cond_resched();
	} while (chunk && audit_goes_on(audit));
}

static void check_run(struct kpool *pool, struct kpool_extent *run, struct audit *audit)
{
	size_t size = kpool_class_size(run->class);
	unsigned int i;

	if (!REQUIRE(audit, run->cells && run->cells <= pool->runs.shapes[run->class].most_cells))
		return;
	REQUIRE(audit, run->cells * size <= run->size && (run->cells - 1) * size < run->reach);
	REQUIRE(audit, run->start + run->reach <= kpool_frame_end(run->start));
	REQUIRE(audit, IS_ALIGNED(run->start, kpool_class_align(run->class, pool->granule)));
	REQUIRE(audit, run->free == kpool_extent_count(run, KPOOL_FREE));
	REQUIRE(audit, (run->free == 0) == hlist_unhashed(&run->shelf_link));
	REQUIRE(audit, run->free < run->cells || test_bit(run->class, pool->runs.with_empty));
	for (i = 0; i < run->cells; i++) {
		u8 state = READ_ONCE(kpool_extent_states(run)[i]);

		REQUIRE(audit, is_power_of_2(state));
		REQUIRE(audit, state != KPOOL_FREE || i / KPOOL_LANES >= run->first_word);
	}
	audit->small_cells += run->cells;
	audit->free_cells += run->free;
}

static bool check_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
{
	struct audit *audit = arg;

	if (!REQUIRE(audit, extent->class <= KPOOL_CLASS_LARGE))
		return false;
	REQUIRE(audit, kpool_map_frame(&pool->map, extent->start) == extent);
	REQUIRE(audit, extent->start + extent->size >= kpool_frame_end(extent->start));
	check_gap(pool, kpool_extent_next(extent), extent->start + extent->size, audit);
	audit->extents++;
	audit->extent_bytes += extent->size;
	if (kpool_extent_is_run(extent)) {
		check_run(pool, extent, audit);
	} else {
		REQUIRE(audit, extent->cells == 1 &&
			kpool_extent_count(extent, (u8)~KPOOL_UNUSED) == 1);
		audit->large_cells++;
		audit->large_bytes += extent->size;
	}
	if (!audit->broken)
		REQUIRE(audit, !kpool_extent_count(extent, KPOOL_DEFERRED) ||
			extent->next_deferred);
	return audit_goes_on(audit);
}

static void check_totals(struct kpool *pool, struct audit *audit)
{
	unsigned long small_cells = 0, free_cells = 0;
	struct kpool_space *space = &pool->space;
	unsigned int i;

	for (i = 0; i < KPOOL_CLASSES; i++) {
		small_cells += pool->runs.depot[i].cells;
		free_cells += pool->runs.depot[i].free;
	}
	REQUIRE(audit, audit->small_cells == small_cells && audit->free_cells == free_cells);
	REQUIRE(audit, audit->large_cells == pool->large_cells);
	REQUIRE(audit, audit->large_bytes == pool->large_bytes);
	REQUIRE(audit, audit->extents == pool->map.extents);
	REQUIRE(audit, audit->chunks == space->nr_chunks);
	REQUIRE(audit, audit->chunk_bytes == space->chunk_bytes);
	REQUIRE(audit, audit->extent_bytes == space->extent_bytes);
	REQUIRE(audit, audit->chunk_bytes == audit->extent_bytes + audit->gap_bytes);
	REQUIRE(audit, audit->chunk_bytes < READ_ONCE(pool->heap.usage));
}

int kpool_check_unless(struct kpool *pool, bool (*give_up)(void))
{
	struct audit audit = { .give_up = give_up };
	unsigned int bin;

	might_sleep();
	kpool_lock(pool);
	audit.lockings = pool->lockings;
	for (bin = 0; bin < KPOOL_BINS; bin++)
		REQUIRE(&audit, test_bit(bin, pool->space.filled_bins) ==
				!hlist_empty(&pool->space.bins[bin]));
	kpool_unlock(pool);

	check_chunks(pool, &audit);
	audit.lockings += kpool_walk(pool, check_extent, &audit);

	kpool_lock(pool);
	if (!audit.given_up && pool->lockings == audit.lockings + 1)
		check_totals(pool, &audit);
	kpool_unlock(pool);
	if (!audit.broken)
		return audit.given_up ? -EINTR : 0;
	pr_err_ratelimited("kpool: %s: the books are damaged: not %s\n", pool->identity.name,
			   audit.broken);
	return -EUCLEAN;
}

/**
 * kpool_check() - Check a pool's books against each other.
 * @pool: The pool. Others may go on using it, but then the totals are not compared.
 *
 * Takes time in proportion to the number of cells.
 *
 * Context: May sleep.
 * Return: 0; or -EUCLEAN, with the first broken invariant logged.
 */
int kpool_check(struct kpool *pool)
{
	return kpool_check_unless(pool, NULL);
}
EXPORT_SYMBOL_GPL(kpool_check);
