// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing can be allocated under the pool's lock. So a request tries to serve
 * itself under it, fetches what was lacking as a spare, and tries again.
 */
#include "cache.h"
#include "owned.h"
#include "reclaim.h"
#include "supply.h"
#include "heap/trace.h"

#define THOROUGH_PROBES	1024

static bool is_small(const struct kpool_request *request)
{
	return request->size <= KPOOL_SMALL_MAX;
}

static struct kpool_extent *place(struct kpool *pool, struct kpool_request *request, size_t size,
				  size_t align)
{
	unsigned int probes = request->thorough ? THOROUGH_PROBES : KPOOL_PROBES;
	struct kpool_extent *extent = kpool_extent_alloc(pool, size, align, probes);
	struct kpool_chunk *chunk = request->spare_chunk;

	if (extent)
		return extent;
	if (chunk) {
		request->spare_chunk = NULL;
		request->untouched = true;
		kpool_chunk_install(pool, chunk);
	} else if (!is_small(request)) {
		chunk = kpool_chunk_empty_solo(pool, size);
	}
	if (chunk)
		return kpool_extent_alloc_in(pool, chunk, size, align);
	return kpool_runs_release_idle(pool) ? kpool_extent_alloc(pool, size, align, probes) : NULL;
}

static __always_inline bool serve_large(struct kpool *pool, struct kpool_request *request)
{
	struct kpool_extent *extent = place(pool, request, request->size, request->align);

	if (!extent)
		return false;
	kpool_large_got(pool, extent);
	request->cell.extent = extent;
	return true;
}

static noinline struct kpool_run *find_run(struct kpool *pool, struct kpool_request *request,
					   unsigned int class)
{
	struct kpool_run *run = kpool_run_adopt(pool, class, request->thorough);
	struct kpool_extent *extent;

	if (run || !request->spare_run)
		return run;
	run = request->spare_run;
	extent = place(pool, request, run->frames * KPOOL_FRAME, KPOOL_FRAME);
	if (!extent)
		return NULL;
	request->spare_run = NULL;
	kpool_run_start(pool, run, extent);
	return run;
}

static __always_inline bool serve_small(struct kpool *pool, struct kpool_request *request)
{
	unsigned int class = kpool_class_nospec(pool, request->size);
	struct kpool_cache *cache;
	struct kpool_run *run;

	run = kpool_run_first(kpool_run_home(pool, class)) ?: find_run(pool, request, class);
	if (!run)
		return false;
	request->cell.run = run;
	request->cell.index = kpool_run_take(pool, run);
	request->size = kpool_classes[class].size;

	cache = kpool_cache_for(pool, class);
	if (cache)
		kpool_cache_refill(pool, cache, class);
	request->uncached = pool->cpus && !cache;
	return true;
}

static __always_inline bool serve(struct kpool *pool, struct kpool_request *request)
{
	bool served;

	kpool_lock(pool);
	served = is_small(request) ? serve_small(pool, request) : serve_large(pool, request);
	if (served && pool->heap.backing->owned)
		*kpool_cell_tag(request->cell) = request->tag;
	kpool_unlock(pool);
	return served;
}

static bool fetch_spare(struct kpool *pool, struct kpool_request *request)
{
	struct kpool_run *run = request->spare_run;
	size_t need = run ? run->frames * KPOOL_FRAME : request->size;

	if (is_small(request) && !run) {
		request->spare_run = kpool_run_create(pool, kpool_class_nospec(pool, request->size),
						      request->thorough, request->gfp);
		return request->spare_run;
	}
	/* The empty chunks did not do. Enough of them go that the peak need not rise. */
	if (gfpflags_allow_blocking(request->gfp))
		kpool_shed(pool, max(need, KPOOL_CHUNK_MAX));
	request->spare_chunk = kpool_chunk_create_for(pool, need, request->gfp);
	return request->spare_chunk;
}

static void drop_spares(struct kpool *pool, struct kpool_request *request)
{
	if (request->spare_run)
		kpool_run_destroy(pool, request->spare_run);
	if (request->spare_chunk)
		kpool_chunk_destroy(pool, request->spare_chunk);
	request->spare_run = NULL;
	request->spare_chunk = NULL;
}

static bool try_harder(struct kpool *pool, struct kpool_request *request)
{
	drop_spares(pool, request);
	if (!request->thorough) {
		request->thorough = true;
		return true;
	}
	if (request->reclaimed || request->optional)
		return false;
	if (!gfpflags_allow_blocking(request->gfp)) {
		kpool_reclaim_soon(pool);
		return false;
	}
	kpool_reclaim(pool, true);
	request->reclaimed = true;
	return true;
}

void kpool_refuse(struct kpool *pool, size_t size)
{
	atomic_long_inc(&pool->failures);
	trace_kpool_alloc_fail(&pool->heap, size);
}

static noinline bool grow_and_serve(struct kpool *pool, struct kpool_request *request)
{
	bool served = false;

	if (request->size <= READ_ONCE(pool->heap.limit)) {
		while (!served && (fetch_spare(pool, request) || try_harder(pool, request)))
			served = serve(pool, request);
	}
	drop_spares(pool, request);
	if (!served && !request->optional && !pool->heap.backing->owned)
		kpool_refuse(pool, request->size);
	return served;
}

bool kpool_supply(struct kpool *pool, struct kpool_request *request)
{
	size_t aligned = kpool_last_aligned_byte(request->size, request->align) + 1;

	if (aligned <= KPOOL_SMALL_MAX) {
		request->size = aligned;
	} else {
		request->align = max(request->align, pool->granule);
		request->size = ALIGN(max(request->size, KPOOL_SMALL_MAX + 1), pool->granule);
	}
	if (!serve(pool, request) && !grow_and_serve(pool, request))
		return false;
	if (unlikely(request->uncached))
		kpool_cache_equip(pool, request->cell.run->class);
	return true;
}
