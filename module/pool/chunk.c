// SPDX-License-Identifier: GPL-2.0
/*
 * A pool's dealings with the system: it takes chunks from its backing and books
 * from kmalloc(), and gives both back. The callers decide when.
 *
 * Memory goes back by the page. The pages of a gap are carved out of their chunk
 * under the pool's lock, which may split the chunk in two, and are handed to the
 * backing once the lock is dropped. A solo chunk comes from the backing's
 * fallback, holds one large cell, and goes back whole.
 *
 * The reserve and added chunks stay when they are free. But they never make a
 * pool refuse: at the limit their free pages are traded for what is needed, and
 * the reserve is taken again once there is room.
 */
#include <linux/export.h>

#include "heap/trace.h"
#include "pool.h"

#define CHUNK_DESCRIPTOR kmalloc_size_roundup(sizeof(struct kpool_chunk))

/* A chunk is at most this fraction of the pool, which bounds the overhead. */
#define GROWTH_DIVISOR	32
#define GAPPY_DIVISOR	16
#define AMPLE_FROM	((size_t)SZ_256K)
#define AMPLE_FACTOR	4
#define CHUNK_SMALL	((size_t)SZ_32K)
#define CHUNK_MAX	((size_t)SZ_2M)
/* Atomic growth needs contiguous pages, and these are likely to be there. */
#define ATOMIC_MAX	((size_t)SZ_256K)
/* See bytes_to_swap(). */
#define UNUSED_FACTOR	4
#define IN_TURN_FACTOR	3
#define FEW_BUFFERS	6
#define SETTLED_AFTER	256
#define SETTLED_TURNS	24
/* Descriptors released while the lock is held once. */
#define BATCH		32
/* Making room gives back a little more than is needed, as more requests will follow. */
#define ROOM_STEP	((size_t)SZ_64K)
#define TRADE_STEP	((size_t)SZ_16K)
#define TRADE_PROBES	1024

struct kpool_extent *kpool_descriptor_create(struct kpool *pool, unsigned int class, gfp_t gfp)
{
	struct kpool_extent *extent;

	extent = kpool_books_get(&pool->heap, pool->runs.shapes[class].descriptor_size, gfp);
	if (extent)
		kpool_descriptor_init(&pool->runs, extent, class);
	return extent;
}

void kpool_descriptor_destroy(struct kpool *pool, struct kpool_extent *extent)
{
	kpool_heap_uncharge(&pool->heap, pool->runs.shapes[extent->class].descriptor_size);
	/*
	 * Without caches only the lock's holders look at extents. Then a process cannot
	 * pile up uncounted memory behind a grace period, in a heap of its own making.
	 */
	if (pool->cpus)
		kfree_rcu(extent, rcu);
	else
		kfree(extent);
}

static bool destroy_descriptors(struct kpool *pool, struct hlist_head *list)
{
	bool any = !hlist_empty(list);
	struct kpool_extent *extent;
	struct hlist_node *next;

	hlist_for_each_entry_safe(extent, next, list, shelf_link)
		kpool_descriptor_destroy(pool, extent);
	return any;
}

bool kpool_release_some_runs(struct kpool *pool, bool only_old)
{
	HLIST_HEAD(released);

	kpool_lock(pool);
	if (kpool_runs_release(&pool->runs, BATCH, only_old, &released))
		kpool_want_tick(pool);
	kpool_unlock(pool);
	return destroy_descriptors(pool, &released);
}

bool kpool_release_some_descriptors(struct kpool *pool)
{
	struct kpool_extent *extent;
	HLIST_HEAD(released);
	unsigned int left;

	kpool_lock(pool);
	for (left = BATCH; left && (extent = kpool_run_first(&pool->spare_large)); left--) {
		hlist_del(&extent->shelf_link);
		hlist_add_head(&extent->shelf_link, &released);
	}
	kpool_unlock(pool);
	return destroy_descriptors(pool, &released);
}

static bool map_or_give_back(struct kpool_heap *heap, struct kpool_chunk *chunk, size_t size)
{
	void *memory = chunk->backing->map(heap, chunk->start, size);

	if (!memory)
		kpool_heap_uncharge(heap, size - chunk->backing->put(heap, chunk->start, size));
	chunk->shift = (unsigned long)memory - chunk->start;
	return memory;
}

static bool take_memory(struct kpool *pool, struct kpool_chunk *chunk, size_t size, gfp_t gfp)
{
	struct kpool_heap *heap = &pool->heap;

	chunk->shift = 0;
	if (!chunk->backing->get_dma) {
		chunk->start = kpool_memory_get(heap, chunk->backing, size, gfp);
		return chunk->start &&
		       (!chunk->backing->map || map_or_give_back(heap, chunk, size));
	}
	if (!kpool_heap_charge(heap, size))
		return false;
	chunk->start = chunk->backing->get_dma(heap, size, gfp | heap->gfp, &chunk->dma);
	if (!chunk->start)
		kpool_heap_uncharge(heap, size);
	return chunk->start;
}

static struct kpool_growth take_chunk(struct kpool *pool, const struct kpool_backing *backing,
				      size_t size, enum kpool_tenure tenure, gfp_t gfp)
{
	struct kpool_chunk *chunk;

	size = kpool_memory_size(&pool->heap, size, gfp);
	if (size > backing->largest || size + CHUNK_DESCRIPTOR > kpool_heap_room(&pool->heap))
		return (struct kpool_growth){};
	chunk = kpool_books_get(&pool->heap, CHUNK_DESCRIPTOR, gfp);
	if (!chunk)
		return (struct kpool_growth){};
	chunk->backing = backing;
	if (!take_memory(pool, chunk, size, gfp)) {
		kpool_books_put(&pool->heap, chunk, CHUNK_DESCRIPTOR);
		return (struct kpool_growth){};
	}
	chunk->tenure = tenure;
	if (backing->touchable)
		kpool_poison(chunk->start, size, KPOOL_SHADOW_REDZONE);
	trace_kpool_chunk_alloc(&pool->heap, size);
	return (struct kpool_growth){ chunk, size };
}

/* A chunk that is no longer than a DMA pool's boundary does not cross it. */
static size_t largest_chunk(const struct kpool *pool, const struct kpool_backing *backing)
{
	size_t largest = backing->largest;

	return pool->boundary >= PAGE_SIZE ? min(pool->boundary, largest) : largest;
}

/* Takes @size bytes, or else the most that halving finds, down to @least. */
static struct kpool_growth take_up_to(struct kpool *pool, size_t size, size_t least,
				      enum kpool_tenure tenure, gfp_t gfp)
{
	const struct kpool_backing *backing = pool->heap.backing;

	if (tenure != KPOOL_GROWN && backing->for_staying)
		backing = backing->for_staying;
	size = max(min(size, largest_chunk(pool, backing)), least);
	for (;;) {
		/* Growing ahead of need is not worth a wait for contiguous pages. */
		bool hasty = backing->atomic && tenure == KPOOL_GROWN &&
			     size > max(least, CHUNK_SMALL);
		struct kpool_growth growth;

		growth = take_chunk(pool, backing, size, tenure,
				    hasty ? (gfp & ~__GFP_DIRECT_RECLAIM) | __GFP_NOMEMALLOC : gfp);
		if (growth.chunk || size == least)
			return growth;
		size = max(ALIGN_DOWN(size / 2, PAGE_SIZE), least);
	}
}

void kpool_growth_install(struct kpool *pool, struct kpool_growth growth)
{
	kpool_chunk_install(&pool->space, growth.chunk, growth.size,
			    growth.chunk->tenure == KPOOL_GROWN &&
			    growth.chunk->backing != pool->heap.backing);
	kpool_want_tick(pool);
}

/* The descriptor that a split needed is charged out of the pages that the split gave back. */
static void uncharge_less_unpaid(struct kpool *pool, size_t bytes)
{
	long unpaid = atomic_long_read(&pool->unpaid), paid;

	do {
		paid = min_t(size_t, unpaid, bytes);
	} while (paid && !atomic_long_try_cmpxchg(&pool->unpaid, &unpaid, unpaid - paid));
	kpool_heap_uncharge(&pool->heap, bytes - paid);
}

/* What one look at the list of gaps has brought. */
struct carving {
	struct kpool_hole hole;
	const struct kpool_backing *backing;
	struct kpool_chunk *emptied;
	struct kpool_chunk *spare;
	bool needs_spare;
	bool finished;
};

static void carve_gap(struct kpool *pool, struct kpool_chunk *chunk, struct kpool_extent *next,
		      size_t most, struct carving *carving)
{
	bool had_spare = carving->spare;

	carving->backing = chunk->backing;
	carving->hole = kpool_gap_carve(&pool->space, chunk, next,
					chunk->backing->divisible ? most : SIZE_MAX,
					&carving->spare);
	carving->needs_spare = !carving->hole.size;
	if (had_spare && !carving->spare)
		atomic_long_add(CHUNK_DESCRIPTOR, &pool->unpaid);
	if (chunk->tenure == KPOOL_RESERVED)
		pool->reserve_traded += carving->hole.size;
	if (!kpool_chunk_size(chunk))
		carving->emptied = chunk;
}

/* Carves up to @most bytes out of the oldest gap, or else sets a gap aside that has none. */
static void carve_oldest(struct kpool *pool, const struct kpool_release *how, size_t most,
			 struct carving *carving)
{
	struct kpool_space *space = &pool->space;
	struct kpool_chunk *chunk;
	struct kpool_extent *next;

	lockdep_assert_held(&pool->lock);
	next = list_first_entry_or_null(how->staying ? &space->staying : &space->idle,
					struct kpool_extent, idle_link);
	if (!next || (how->age && kpool_space_age(space, next->epoch) < how->age)) {
		carving->finished = true;
		return;
	}
	chunk = kpool_gap_pages(next) ? kpool_chunk_from(space, next->start - 1) : NULL;
	if (!chunk || (!chunk->backing->divisible && !kpool_chunk_is_empty(chunk)))
		kpool_gap_set_aside(space, next, false);
	else if (chunk->tenure != KPOOL_GROWN && !how->staying)
		kpool_gap_set_aside(space, next, true);
	else if (!chunk->backing->atomic && !how->may_sleep)
		carving->finished = true;
	else
		carve_gap(pool, chunk, next, most, carving);
}

static void give_back(struct kpool *pool, const struct carving *carving)
{
	const struct kpool_backing *backing = carving->backing;
	struct kpool_hole hole = carving->hole;
	size_t bytes = hole.size;

	if (backing->unmap)
		backing->unmap((void *)(hole.start + carving->emptied->shift));
	if (backing->put_dma)
		backing->put_dma(&pool->heap, hole.start, hole.size, carving->emptied->dma);
	else
		bytes -= backing->put(&pool->heap, hole.start, hole.size);
	bytes += carving->emptied ? CHUNK_DESCRIPTOR : 0;
	kfree(carving->emptied);
	uncharge_less_unpaid(pool, bytes);
	trace_kpool_chunk_free(&pool->heap, hole.size);
}

size_t kpool_release_pages(struct kpool *pool, struct kpool_release how)
{
	/* Others may free as fast as we release, so the work is bounded at the start. */
	unsigned long looks = 2 * kpool_hint(pool->map.extents + pool->space.nr_chunks);
	size_t enough = PAGE_ALIGN(min(how.enough, kpool_space_unused(&pool->space) + 1));
	struct kpool_chunk *spare = NULL;
	size_t released = 0;

	if (how.may_sleep)
		lockdep_assert_held(&pool->releasing);
	else
		looks = min_t(unsigned long, looks, TRADE_PROBES);
	while (released < enough && looks--) {
		struct carving carving = { .spare = spare };

		kpool_lock(pool);
		carve_oldest(pool, &how, enough - released, &carving);
		kpool_unlock(pool);
		spare = carving.spare;
		if (carving.hole.size)
			give_back(pool, &carving);
		released += carving.hole.size;
		/* This frees far more than it takes, so reclaim may use its reserves for it. */
		if (carving.needs_spare)
			spare = kmalloc(CHUNK_DESCRIPTOR, __GFP_NOWARN | __GFP_HIGH);
		if (carving.finished || (carving.needs_spare && !spare))
			break;
		if (how.may_sleep)
			cond_resched();
	}
	kfree(spare);
	return released;
}

static size_t release_in_any_context(struct kpool *pool, struct kpool_release how, gfp_t gfp)
{
	size_t released;

	how.may_sleep = gfpflags_allow_blocking(gfp);
	if (!how.may_sleep)
		return kpool_release_pages(pool, how);
	mutex_lock(&pool->releasing);
	released = kpool_release_pages(pool, how);
	mutex_unlock(&pool->releasing);
	return released;
}

static bool staying_pages_cover(struct kpool *pool, size_t bytes)
{
	unsigned int probes = TRADE_PROBES;
	struct kpool_extent *next;
	size_t found = 0;

	kpool_lock(pool);
	list_for_each_entry(next, &pool->space.staying, idle_link) {
		found += kpool_gap_pages(next);
		if (found >= bytes || !--probes)
			break;
	}
	kpool_unlock(pool);
	return found >= bytes || !probes;
}

bool kpool_make_room(struct kpool *pool, size_t bytes, bool trade_reserve, gfp_t gfp)
{
	size_t room = kpool_heap_room(&pool->heap), needed = bytes + CHUNK_DESCRIPTOR;
	size_t lacking = needed - min(needed, room);
	struct kpool_release how = { .enough = (lacking ?: bytes) + ROOM_STEP };
	/* A backing that keeps accounts may refuse what the heap's own limit allows. */
	bool other_limits = pool->heap.backing->charge;

	if (!lacking && !other_limits)
		return false;
	if (release_in_any_context(pool, how, gfp))
		return true;
	/* A sleeping caller has just waited for the pages that others were giving back. */
	if (lacking && kpool_heap_room(&pool->heap) >= needed)
		return true;
	if (!trade_reserve || !staying_pages_cover(pool, lacking ?: bytes))
		return false;
	how.enough = lacking ?: max(bytes, TRADE_STEP);
	how.staying = true;
	return release_in_any_context(pool, how, gfp);
}

/* Whether the pool has replaced its large cells often enough to show what it needs. */
static bool load_is_settled(const struct kpool *pool)
{
	return kpool_hint(pool->large_made >= SETTLED_AFTER + SETTLED_TURNS * pool->large_cells);
}

/* Returns whether one of the latest swaps was for the same size. */
static bool note_swap(struct kpool *pool, u32 need)
{
	u32 *sizes = pool->swapped_for;
	bool recurs = false;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(pool->swapped_for); i++)
		recurs |= sizes[i] == need;
	memmove(sizes + 1, sizes, sizeof(pool->swapped_for) - sizeof(*sizes));
	sizes[0] = need;
	return recurs;
}

/*
 * The unused memory did not serve a request for @need bytes, so the pool is about
 * to grow. Returns how much of that memory should go first.
 *
 * Giving it back keeps the peak down while the pool's load changes. But a steady
 * load would have its memory taken and given back for ever, so a pool stops swapping
 * after some large cells, and sooner if a few recur. Nor does a pool swap its first
 * buffer for its second, as the two may be used in turn. Sizes that keep rising would
 * leave a warm chunk of each size behind, so there is also a bound that always holds.
 */
static size_t bytes_to_swap(struct kpool *pool, size_t need)
{
	size_t unused = kpool_space_unused(&pool->space), usage = READ_ONCE(pool->heap.usage);
	size_t bound = UNUSED_FACTOR * max(pool->space.busiest, need) + CHUNK_MAX;
	size_t peak = READ_ONCE(pool->heap.peak), swapped = 0;
	bool in_turn = pool->large_made <= 1 && pool->space.extent_bytes < need / 8 &&
		       unused <= IN_TURN_FACTOR * need;

	lockdep_assert_held(&pool->lock);
	if (need > KPOOL_MEDIUM_MAX && unused >= need / 8 && usage + need > peak && !in_turn &&
	    !load_is_settled(pool)) {
		if (note_swap(pool, need) && pool->large_cells <= FEW_BUFFERS)
			pool->large_made += SETTLED_AFTER;
		swapped = min(usage + need - peak, need);
	}
	return max(swapped, unused - min(unused, bound));
}

static void swap_unused(struct kpool *pool, size_t need, gfp_t gfp)
{
	struct kpool_release how = {};

	if (!gfpflags_allow_blocking(gfp))
		return;
	kpool_lock(pool);
	how.enough = bytes_to_swap(pool, need);
	kpool_unlock(pool);
	if (how.enough)
		release_in_any_context(pool, how, gfp);
}

static size_t preferred_size(const struct kpool *pool, size_t need, size_t room, gfp_t gfp)
{
	size_t held = kpool_hint(pool->space.chunk_bytes), size = pool->chunk_size;

	/* On some machines, all drivers' atomic calls share a small stock of coherent memory. */
	if (pool->runs.dma && !gfpflags_allow_blocking(gfp))
		return need;
	if (size && size <= room - room / 8)
		return size;
	if (!size)
		size = clamp(held / GROWTH_DIVISOR, min(held, CHUNK_SMALL),
			     gfpflags_allow_blocking(gfp) ? CHUNK_MAX : ATOMIC_MAX);
	/* A steady load of very large cells settles sooner in chunks that hold several. */
	if (!pool->chunk_size && need > max(AMPLE_FROM, held / GROWTH_DIVISOR) &&
	    load_is_settled(pool) &&
	    gfpflags_allow_blocking(gfp))
		return PAGE_ALIGN(min(min(AMPLE_FACTOR * need, held / 4), room / 2));
	/* A pool with many gaps needs no more of them. */
	if (!pool->chunk_size && need > KPOOL_FRAME &&
	    kpool_space_unused(&pool->space) > held / GAPPY_DIVISOR) {
		/* Rounding to pages leaves a gap too, so small cells share the chunk. */
		for (size = need; PAGE_ALIGN(size) - size > size / 16;)
			size += need;
		return PAGE_ALIGN(size);
	}
	/* The runs to come need room for their descriptors. */
	size = rounddown_pow_of_two(max(min(size, room / 2), PAGE_SIZE));
	/* More of the same may follow, and leave the remainder unused for good. */
	if (need > KPOOL_FRAME && size % need > size / 8)
		size -= size % need;
	return PAGE_ALIGN(size);
}

struct kpool_growth kpool_grow(struct kpool *pool, size_t need, size_t margin, gfp_t gfp)
{
	size_t least = PAGE_ALIGN(need), room;

	swap_unused(pool, need, gfp);
	room = kpool_heap_room(&pool->heap);
	if (room < margin + least)
		return (struct kpool_growth){};
	return take_up_to(pool, preferred_size(pool, need, room - margin, gfp), least, KPOOL_GROWN,
			  gfp);
}

struct kpool_growth kpool_grow_solo(struct kpool *pool, size_t need, gfp_t gfp)
{
	const struct kpool_backing *fallback = pool->heap.backing->fallback;

	if (!fallback)
		return (struct kpool_growth){};
	swap_unused(pool, need, gfp);
	return take_chunk(pool, fallback, PAGE_ALIGN(need), KPOOL_GROWN, gfp);
}

bool kpool_extend(struct kpool *pool, struct kpool_extent *extent, size_t size, gfp_t gfp)
{
	unsigned long from = ALIGN_DOWN(extent->start, PAGE_SIZE), to;
	size_t tail = extent->start + extent->size - from, more = PAGE_ALIGN(size - extent->size);
	const struct kpool_backing *backing;
	struct kpool_chunk *chunk;
	bool fits_bins;

	/* A split leaves the chunk's descriptor with its upper part, so this one lasts. */
	kpool_lock(pool);
	chunk = kpool_chunk_from(&pool->space, extent->start);
	backing = chunk->backing;
	fits_bins = kpool_chunk_size(chunk) + more < KPOOL_GAP_END;
	kpool_unlock(pool);
	if (!fits_bins || !kpool_heap_charge(&pool->heap, more))
		return false;
	to = backing->extend(&pool->heap, from, tail, more, gfp | pool->heap.gfp);
	if (!to) {
		kpool_heap_uncharge(&pool->heap, more);
		return false;
	}
	if (backing->touchable)
		kpool_poison(to + tail, more, KPOOL_SHADOW_REDZONE);

	kpool_lock(pool);
	kpool_map_remove(&pool->map, &extent->key);
	kpool_chunk_extend(&pool->space, chunk, chunk->start + (to - from), more);
	kpool_large_resize(pool, extent, size);
	kpool_map_add(&pool->map, &extent->key);
	kpool_unlock(pool);
	/* This drops only the old addresses: the pages live on at the new ones. */
	if (to != from)
		backing->put(&pool->heap, from, tail);
	trace_kpool_chunk_alloc(&pool->heap, more);
	return true;
}

void kpool_chunks_dismiss(struct kpool *pool, enum kpool_tenure tenure)
{
	struct kpool_extent *next;
	struct kpool_chunk *chunk;
	unsigned long at = 0, gaps = 0;

	do {
		kpool_lock(pool);
		chunk = kpool_chunk_from(&pool->space, at);
		if (chunk) {
			at = chunk->edge.start;
			gaps = pool->map.extents + pool->space.nr_chunks;
			if (chunk->tenure == tenure)
				chunk->tenure = KPOOL_GROWN;
		}
		kpool_unlock(pool);
		cond_resched();
	} while (chunk);

	/* The next release sets those aside again that still stay. */
	for (; gaps; gaps--) {
		kpool_lock(pool);
		next = list_first_entry_or_null(&pool->space.staying, struct kpool_extent,
						idle_link);
		if (next)
			kpool_gap_touch(&pool->space, next);
		kpool_unlock(pool);
		if (!next)
			break;
		cond_resched();
	}
}

/* Adds all of @size bytes as chunks of up to @piece bytes that stay, or nothing. */
static int add_staying(struct kpool *pool, size_t size, size_t piece, enum kpool_tenure tenure,
		       gfp_t gfp)
{
	bool may_sleep = gfpflags_allow_blocking(gfp);
	struct kpool_chunk *chunk, *next;
	LIST_HEAD(taken);

	/* Such memory is for when the system has none, so it is worth a wait for whole blocks. */
	if (may_sleep && !(gfp & __GFP_NORETRY))
		gfp |= __GFP_RETRY_MAYFAIL;
	while (size) {
		struct kpool_growth growth;

		growth = take_up_to(pool, min(size, piece), may_sleep ? PAGE_SIZE : size, tenure,
				    gfp);
		if (!growth.chunk)
			break;
		growth.chunk->edge.start = growth.chunk->start + growth.size;
		list_add_tail(&growth.chunk->edge.neighbours, &taken);
		size -= min(size, growth.size);
		piece = growth.size;
		if (may_sleep)
			cond_resched();
	}
	list_for_each_entry_safe(chunk, next, &taken, edge.neighbours) {
		struct kpool_hole whole = { chunk->start, kpool_chunk_size(chunk) };

		if (size) {
			give_back(pool, &(struct carving){
				  .hole = whole, .backing = chunk->backing, .emptied = chunk });
		} else {
			kpool_lock(pool);
			kpool_growth_install(pool, (struct kpool_growth){ chunk, whole.size });
			kpool_unlock(pool);
		}
		if (may_sleep)
			cond_resched();
	}
	return size ? -ENOMEM : 0;
}

/* A backing that is there for the reserve gives it in one piece, which serves any size. */
static size_t reserve_piece(const struct kpool *pool)
{
	if (pool->chunk_size && !pool->heap.backing->for_staying)
		return pool->chunk_size;
	return KPOOL_SIZE_MAX;
}

static int add_reserve(struct kpool *pool, size_t size, gfp_t gfp)
{
	return add_staying(pool, size, reserve_piece(pool), KPOOL_RESERVED, gfp);
}

/* What may be reserved, leaving room for the descriptors of its chunks and its first cells. */
static size_t room_to_reserve(const struct kpool *pool)
{
	const struct kpool_backing *backing = pool->heap.backing;
	size_t piece = reserve_piece(pool), room = kpool_heap_room(&pool->heap);
	size_t books;

	/* Kernel memory, coherent or not, may be at hand only in single pages. */
	if ((backing->fallback && !backing->for_staying) || backing->get_dma)
		piece = PAGE_SIZE;
	books = (room / piece + 1) * CHUNK_DESCRIPTOR + SZ_2K;
	return room > books ? ALIGN_DOWN(room - books, PAGE_SIZE) : 0;
}

int kpool_reserve_take(struct kpool *pool, size_t size, gfp_t gfp)
{
	size = min(size, room_to_reserve(pool));
	if (size / PAGE_SIZE > totalram_pages())
		return -ENOMEM;
	pool->reserve = PAGE_ALIGN(size);
	return add_reserve(pool, pool->reserve, gfp);
}

void kpool_reserve_give_up(struct kpool *pool)
{
	kpool_lock(pool);
	pool->reserve = 0;
	kpool_unlock(pool);
	kpool_chunks_dismiss(pool, KPOOL_RESERVED);
}

/*
 * The new chunks are charged before they can serve anybody. So this holds the releasing
 * mutex, for which an allocation waits before it is refused. That allocation may be one
 * that must do no I/O, unless the backing sleeps, and then neither may this one.
 */
void kpool_reserve_restore(struct kpool *pool)
{
	gfp_t gfp = kpool_backing_sleeps(pool->heap.backing) ? GFP_KERNEL : GFP_NOIO;
	size_t size;

	if (!kpool_hint(pool->reserve_traded))
		return;
	mutex_lock(&pool->releasing);
	kpool_lock(pool);
	size = pool->reserve - min(pool->reserve, pool->space.chunk_bytes);
	size = min(min(size, pool->reserve_traded), room_to_reserve(pool));
	pool->reserve_traded -= size;
	kpool_unlock(pool);
	if (size && add_reserve(pool, size, gfp | __GFP_NORETRY)) {
		kpool_lock(pool);
		pool->reserve_traded += size;
		kpool_unlock(pool);
	}
	mutex_unlock(&pool->releasing);
}

/**
 * kpool_add_chunk() - Grow a pool ahead of need.
 * @pool: The pool.
 * @size: The least length of the new chunk, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * The chunk stays, even when empty, until kpool_free_all() or kpool_destroy(),
 * unless the pool needs the room at its limit. It comes in several parts if
 * the page allocator has no block that long.
 *
 * Context: Any that @gfp allows.
 * Return: 0; -EINVAL for a size out of range; or -ENOMEM, with nothing added.
 */
int kpool_add_chunk(struct kpool *pool, size_t size, gfp_t gfp)
{
	might_alloc(gfp);
	if (size - 1 >= KPOOL_SIZE_MAX)
		return -EINVAL;
	if (size > kpool_heap_room(&pool->heap))
		return -ENOMEM;
	return add_staying(pool, PAGE_ALIGN(size), KPOOL_SIZE_MAX, KPOOL_ADDED, gfp);
}
EXPORT_SYMBOL_GPL(kpool_add_chunk);
