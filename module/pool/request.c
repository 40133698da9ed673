// SPDX-License-Identifier: GPL-2.0
/*
 * An allocation that no cache could serve becomes a request.
 *
 * Nothing can be allocated under the pool's lock. So a request tries to serve
 * itself under it, fetches what was lacking, a descriptor or space, and tries
 * again. When that is refused it goes through dearer and dearer ways to find
 * room, and fails only when none is left:
 *
 * 1. Take a run from another CPU or owner, and search the bins for longer.
 * 2. Give back free pages that are of no use to it, to make room under the limit.
 * 3. If it may sleep, complete the deferred frees and drain every cache. If it may
 *    not, it can still empty the caches of a pool with owners.
 * 4. Trade free pages of the reserve.
 */
#include "pool.h"

#define THOROUGH_PROBES	1024
/* Batches of empty runs that one request turns into gaps before it grows the pool instead. */
#define RELEASE_ROUNDS	16
/* In each, one that cannot grow the pool releases so many more, and one for every 2 KiB. */
#define EXTRA_BATCHES	128
/* Rounds of making room. Another caller may take it each time, or a backing may still refuse. */
#define ROOM_ROUNDS	64
/* See should_keep_runs(). */
#define STEADY_AFTER	256
#define STEADY_TURNS	3
#define STEADY_DIVISOR	3

enum lack { LACKS_NOTHING, LACKS_DESCRIPTOR, LACKS_SPACE, LACKS_TIME };

/* A request on its way. */
struct attempt {
	struct kpool_request *request;
	unsigned int class;
	struct kpool_extent *descriptor;
	struct kpool_growth growth;
	size_t refused;			/* the bytes that could not be charged */
	unsigned int release_rounds;
	unsigned int room_rounds;
	unsigned int shelves_seen;
	bool may_fall_back;		/* to a solo chunk */
	bool gave_way;
	bool thorough;
	bool suspended;			/* the pool's caches */
	bool reclaimed;
	bool equip;
	bool map_strained;
};

void kpool_refuse(struct kpool *pool, size_t size)
{
	atomic_long_inc(&pool->failures);
	kpool_heap_note_refusal(&pool->heap, size, false);
}

/* The gap for a new extent: a new chunk's, if the request has brought one. */
static struct kpool_extent *find_gap(struct kpool *pool, struct attempt *attempt, size_t align)
{
	struct kpool_request *request = attempt->request;
	struct kpool_chunk *chunk = attempt->growth.chunk;
	struct kpool_extent *next = NULL;

	if (chunk) {
		kpool_growth_install(pool, attempt->growth);
		attempt->growth.chunk = NULL;
		request->fresh = true;
		return &chunk->edge;
	}
	if (!request->solo || attempt->thorough)
		next = kpool_gap_find(&pool->space, request->size, align,
				      attempt->thorough ? THOROUGH_PROBES : KPOOL_PROBES);
	if (!next && attempt->class == KPOOL_CLASS_LARGE && attempt->may_fall_back)
		next = kpool_gap_find_solo(&pool->space, request->size);
	return next;
}

static enum lack place_large(struct kpool *pool, struct attempt *attempt)
{
	struct kpool_request *request = attempt->request;
	struct kpool_extent *next, *extent;

	if (hlist_empty(&pool->spare_large) && !attempt->descriptor)
		return LACKS_DESCRIPTOR;
	next = find_gap(pool, attempt, request->align);
	if (!next)
		return LACKS_SPACE;
	if (attempt->descriptor)
		hlist_add_head(&attempt->descriptor->shelf_link, &pool->spare_large);
	attempt->descriptor = NULL;
	extent = kpool_large_cut(pool, next, request->size, request->align);
	if (request->owner) {
		struct kpool_claim *claim = kpool_claim_of(&pool->runs, extent);

		claim->tags[0] = request->tag;
		list_add(&claim->link, &request->owner->shelf.extents);
	}
	request->cell = (struct kpool_cell){ .extent = extent };
	return LACKS_NOTHING;
}

static noinline enum lack find_run(struct kpool *pool, struct attempt *attempt,
				   struct kpool_shelf *shelf, struct kpool_extent **run)
{
	size_t align = kpool_class_align(attempt->class, pool->granule);
	struct kpool_runs *runs = &pool->runs;
	struct kpool_extent *next;

	if (!attempt->growth.chunk) {
		*run = kpool_run_adopt(runs, attempt->class, shelf) ?:
		       kpool_run_steal(runs, attempt->class, shelf, attempt->thorough);
		if (*run)
			return LACKS_NOTHING;
		/* The lock is dropped after every few shelves. */
		if (attempt->thorough && runs->depot[attempt->class].free) {
			attempt->shelves_seen += KPOOL_STEAL_PROBES;
			if (attempt->shelves_seen < runs->nr_shelves)
				return LACKS_TIME;
		}
	}
	if (!attempt->descriptor)
		return LACKS_DESCRIPTOR;
	next = find_gap(pool, attempt, align);
	if (!next)
		return LACKS_SPACE;
	*run = attempt->descriptor;
	attempt->descriptor = NULL;
	kpool_run_start(runs, *run, next, align, shelf);
	pool->runs_made++;
	if (runs->dma)
		*kpool_dma_distance(attempt->class, kpool_extent_states(*run)) =
			kpool_dma_of(pool, (*run)->start) - (*run)->start;
	else if (pool->heap.backing->map)
		*kpool_run_shift(runs->shapes + attempt->class, *run) =
			kpool_chunk_from(&pool->space, (*run)->start)->shift;
	return LACKS_NOTHING;
}

static __always_inline enum lack place_small(struct kpool *pool, struct attempt *attempt)
{
	struct kpool_request *request = attempt->request;
	struct kpool_shelf *shelf = request->owner ? &request->owner->shelf : kpool_cpu_shelf(pool);
	struct kpool_extent *run = kpool_run_first(kpool_shelf_list(shelf, attempt->class));

	if (!run || unlikely(attempt->growth.chunk)) {
		enum lack lack = find_run(pool, attempt, shelf, &run);

		if (lack)
			return lack;
	}
	request->cell = (struct kpool_cell){ run, kpool_run_pick(run) };
	if (request->owner)
		WRITE_ONCE(*kpool_cell_tag(pool, request->cell), request->tag);
	kpool_run_take(&pool->runs, run, request->cell.index);
	attempt->equip = pool->cpus && !request->owner &&
			 kpool_cache_refill(pool, attempt->class, shelf);
	return LACKS_NOTHING;
}

static __always_inline enum lack place_cell(struct kpool *pool, struct attempt *attempt)
{
	enum lack lack;

	kpool_lock(pool);
	if (attempt->class == KPOOL_CLASS_LARGE)
		lack = place_large(pool, attempt);
	else
		lack = place_small(pool, attempt);
	attempt->map_strained = kpool_map_is_strained(&pool->map);
	kpool_unlock(pool);
	return lack;
}

static bool fetch_descriptor(struct kpool *pool, struct attempt *attempt)
{
	attempt->descriptor = kpool_descriptor_create(pool, attempt->class, attempt->request->gfp);
	attempt->refused = pool->runs.shapes[attempt->class].descriptor_size;
	return attempt->descriptor;
}

/* A medium cell needs contiguous pages, but the same bytes as a large cell do not. */
static bool become_large(struct kpool *pool, struct attempt *attempt)
{
	kpool_descriptor_destroy(pool, attempt->descriptor);
	attempt->descriptor = NULL;
	attempt->class = KPOOL_CLASS_LARGE;
	attempt->request->align = max(attempt->request->align, pool->granule);
	return true;
}

/*
 * Cutting one class's empty runs up for another keeps the peak down while a load
 * changes. But a steady mix of sizes would have the same runs made and unmade for
 * ever. So a pool that has made its runs several times over grows instead, as
 * long as it is far from its limit, and not much of it lies in free cells.
 */
static bool should_keep_runs(struct kpool *pool)
{
	size_t free, all, spare = kpool_hint(pool->space.chunk_bytes) / STEADY_DIVISOR;

	if (kpool_hint(pool->runs_made < STEADY_AFTER + STEADY_TURNS * pool->map.extents) ||
	    kpool_heap_room(&pool->heap) < spare)
		return false;
	kpool_lock(pool);
	kpool_runs_measure(&pool->runs, &free, &all);
	kpool_unlock(pool);
	return free < spare;
}

static bool cannot_grow(const struct kpool *pool, const struct kpool_request *request)
{
	return kpool_backing_sleeps(pool->heap.backing) && !gfpflags_allow_blocking(request->gfp);
}

/*
 * Empty runs lie in no order, so a long gap may need many of them, and cached cells too.
 * A caller that cannot grow the pool may be an interrupt. So its work is in proportion to
 * its request and to what has been cached, and never to the pool.
 */
bool kpool_release_runs_for(struct kpool *pool, const struct kpool_request *request)
{
	size_t batches = 0;

	if (cannot_grow(pool, request) && request->size > KPOOL_FRAME) {
		if (kpool_hint(pool->nr_caches)) {
			kpool_caches_suspend(pool);
			kpool_caches_resume(pool);
		}
		batches = EXTRA_BATCHES + request->size / SZ_2K;
	}
	if (!kpool_release_some_runs(pool, false))
		return false;
	while (batches-- && kpool_release_some_runs(pool, false))
		;
	return true;
}

static bool fetch_space(struct kpool *pool, struct attempt *attempt)
{
	struct kpool_request *request = attempt->request;
	bool large = attempt->class == KPOOL_CLASS_LARGE;
	size_t margin = large ? 0 : kpool_caches_margin(pool);
	bool recycle = large || attempt->thorough || !should_keep_runs(pool);

	if (recycle && attempt->release_rounds < RELEASE_ROUNDS &&
	    kpool_release_runs_for(pool, request)) {
		attempt->release_rounds++;
		return true;
	}
	if (recycle && !attempt->gave_way) {
		attempt->gave_way = true;
		if (kpool_cache_give_way(pool))
			return true;
	}

	attempt->refused = kpool_memory_size(&pool->heap, request->size, request->gfp) + margin;
	if (!request->solo || attempt->thorough)
		attempt->growth = kpool_grow(pool, request->size, margin, request->gfp);
	if (attempt->growth.chunk || !attempt->may_fall_back)
		return attempt->growth.chunk;
	if (!large)
		return become_large(pool, attempt);
	attempt->growth = kpool_grow_solo(pool, request->size, request->gfp);
	return attempt->growth.chunk;
}

static bool find_more_room(struct kpool *pool, struct attempt *attempt)
{
	struct kpool_request *request = attempt->request;
	bool may_sleep = gfpflags_allow_blocking(request->gfp);

	attempt->shelves_seen = 0;
	if (!attempt->thorough) {
		attempt->thorough = true;
		return true;
	}
	if (request->optional)
		return false;
	if (!attempt->suspended && pool->cpus && cannot_grow(pool, request)) {
		kpool_caches_suspend(pool);
		attempt->suspended = true;
		attempt->release_rounds = 0;
		return true;
	}
	if (attempt->room_rounds < ROOM_ROUNDS &&
	    kpool_make_room(pool, attempt->refused, attempt->reclaimed || !may_sleep,
			    request->gfp)) {
		attempt->room_rounds++;
		return true;
	}
	if (attempt->reclaimed)
		return false;
	if (!may_sleep) {
		kpool_reclaim_soon(pool);
		return false;
	}
	kpool_reclaim_for_room(pool);
	attempt->reclaimed = true;
	attempt->room_rounds = 0;
	return true;
}

static noinline bool fetch_and_place(struct kpool *pool, struct attempt *attempt, enum lack lack)
{
	while (lack && attempt->request->size <= READ_ONCE(pool->heap.limit)) {
		bool fetched = lack == LACKS_TIME ||
			       (lack == LACKS_SPACE ? fetch_space(pool, attempt) :
						      fetch_descriptor(pool, attempt));

		if (!fetched && !find_more_room(pool, attempt))
			break;
		lack = place_cell(pool, attempt);
	}
	if (attempt->suspended)
		kpool_caches_resume(pool);
	if (attempt->descriptor)
		kpool_descriptor_destroy(pool, attempt->descriptor);
	/* Another caller took the spare descriptor that this chunk was counting on. */
	if (attempt->growth.chunk) {
		kpool_lock(pool);
		kpool_growth_install(pool, attempt->growth);
		kpool_unlock(pool);
	}
	return !lack;
}

/* Rounds the request's size up, and returns its class. */
static unsigned int classify(const struct kpool *pool, struct kpool_request *request)
{
	size_t size = kpool_last_aligned_byte(request->size, request->align) + 1;
	unsigned int class;

	if (size <= KPOOL_MEDIUM_MAX && !request->solo) {
		class = kpool_class_nospec(pool, size);
		if (request->align <= kpool_class_align(class, pool->granule)) {
			request->size = kpool_class_size(class);
			return class;
		}
	}
	request->align = max(request->align, pool->granule);
	request->size = ALIGN(max(request->size, KPOOL_FRAME), pool->granule);
	return KPOOL_CLASS_LARGE;
}

bool kpool_serve(struct kpool *pool, struct kpool_request *request)
{
	struct attempt attempt = { .request = request };
	enum lack lack;

	/* A cell of up to a page, and its red zone, stay with the pool's own backing. */
	attempt.may_fall_back = request->size > PAGE_SIZE + KPOOL_REDZONE &&
				pool->heap.backing->fallback;
	attempt.class = classify(pool, request);
	if (unlikely(pool->boundary) && request->size > pool->boundary)
		return false;
	lack = place_cell(pool, &attempt);
	if (lack && !fetch_and_place(pool, &attempt, lack))
		return false;
	if (unlikely(attempt.equip))
		kpool_cache_equip(pool, attempt.class);
	if (unlikely(attempt.map_strained) &&
	    !kpool_map_tend(&pool->map, &pool->heap, request->gfp))
		queue_work(kpool_workqueue, &pool->map_work);
	return true;
}

/* A run of one cell has the same descriptor as a large cell. */
static void turn_into_large(struct kpool *pool, struct kpool_extent *run)
{
	kpool_run_dissolve(&pool->runs, run);
	WRITE_ONCE(run->class, KPOOL_CLASS_LARGE);
	pool->large_cells++;
	pool->large_bytes += run->size;
}

/* The cell takes the rest of its chunk first, so that nobody can change the chunk's end. */
static int extend_cell(struct kpool *pool, struct kpool_extent *extent, size_t size, gfp_t gfp)
	__must_hold(&pool->lock)
{
	size_t old_size = extent->size, more;
	unsigned int rounds = ROOM_ROUNDS;
	bool extended, reclaimed = false;

	kpool_large_resize(pool, extent, old_size + kpool_extent_next(extent)->gap);
	more = PAGE_ALIGN(size - extent->size);
	WRITE_ONCE(*kpool_extent_states(extent), KPOOL_BUSY);
	kpool_unlock(pool);
	while (kpool_heap_room(&pool->heap) < more && size <= READ_ONCE(pool->heap.limit) &&
	       rounds--) {
		if (kpool_make_room(pool, more, reclaimed, gfp))
			continue;
		if (reclaimed)
			break;
		kpool_reclaim_for_room(pool);
		reclaimed = true;
	}
	extended = kpool_extend(pool, extent, size, gfp);
	kpool_lock(pool);
	/* A cycle may have passed the cell by meanwhile, so it is as good as new. */
	WRITE_ONCE(*kpool_extent_states(extent), KPOOL_LIVE);
	if (!extended)
		kpool_large_resize(pool, extent, old_size);
	return extended ? 0 : kpool_heap_room(&pool->heap) < more ? -ENOMEM : -ENOSPC;
}

int kpool_grow_cell(struct kpool *pool, struct kpool_cell cell, size_t size, bool extend, gfp_t gfp)
	__must_hold(&pool->lock)
{
	struct kpool_extent *extent = cell.extent, *next = kpool_extent_next(extent);
	bool fits = size <= (size_t)extent->size + next->gap;

	lockdep_assert_held(&pool->lock);
	if (extent->class < KPOOL_FIRST_MEDIUM || pool->boundary)
		return -ENOSPC;
	if (!fits && (!extend || next->class != KPOOL_CLASS_EDGE ||
		      !container_of(next, struct kpool_chunk, edge)->backing->extend))
		return -ENOSPC;
	if (kpool_extent_is_run(extent))
		turn_into_large(pool, extent);
	if (!fits)
		return extend_cell(pool, extent, size, gfp);
	kpool_large_resize(pool, extent, size);
	return 0;
}
