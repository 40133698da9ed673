// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that allocate and resize a kernel caller's cells.
 *
 * A small or medium cell comes from this CPU's cache, and a large one from the
 * first gap that fits. What neither serves at once becomes a request. Every cell
 * is then prepared: zeroed if that is wanted, and opened for KASAN.
 */
#include <linux/export.h>
#include <linux/log2.h>

#include "pool.h"

#undef kpool_alloc

/* Below this, a few plain stores beat a call to memset(). */
#define SHORT_CELL	256
/* A growing cell gets headroom up to the next power of two, and past this size a quarter. */
#define DOUBLING_MAX	((size_t)SZ_4M)

static __always_inline u64 *zero_words(u64 *words, size_t size, size_t piece)
{
	size_t i;

	if (!(size & piece))
		return words;
#pragma GCC unroll 16
	for (i = 0; i < piece / sizeof(*words); i++)
		WRITE_ONCE(words[i], 0);
	return words + i;
}

static __always_inline void zero_short(u64 *words, size_t size)
{
	words = zero_words(words, size, 128);
	words = zero_words(words, size, 64);
	words = zero_words(words, size, 32);
	words = zero_words(words, size, 16);
	zero_words(words, size, 8);
}

/* Zeroes the whole cell, as kpool_cell_size() and kpool_realloc() open the rest of it. */
static __always_inline void *prepare_cell(void *cell, size_t cell_size, size_t wanted, gfp_t gfp)
{
	unsigned long start = (unsigned long)cell;

	if (want_init_on_alloc(gfp)) {
		kpool_unpoison(start, cell_size);
		kpool_zero(start, cell_size, gfp);
	}
	kpool_fence_cell(start, cell_size, wanted);
	return cell;
}

/* For a small cell that needs preparing. */
noinline void *__kpool_prepare(void *cell, size_t size, gfp_t gfp, unsigned long class)
{
	size_t cell_size = kpool_class_size(class);

	if (KPOOL_KASAN)
		return prepare_cell(cell, cell_size, size, gfp);
	if (cell_size >= SHORT_CELL)
		return memset(cell, 0, cell_size);
	zero_short(cell, cell_size);
	return cell;
}
EXPORT_SYMBOL_GPL(__kpool_prepare);

/* Of the cell, the caller may touch @wanted bytes. */
static __always_inline void *serve_and_prepare(struct kpool *pool, struct kpool_request *request,
					       size_t wanted)
{
	void *cell;

	request->size += kpool_redzone(pool);
	if (!kpool_serve(pool, request))
		return NULL;
	cell = (void *)kpool_cell_address(request->cell);
	if (!__kpool_needs_preparing(request->gfp))
		return cell;
	if (request->fresh && want_init_on_alloc(0)) {
		kpool_fence_cell((unsigned long)cell, request->size, wanted);
		return cell;
	}
	return prepare_cell(cell, request->size, wanted, request->gfp);
}

static noinline void *alloc_by_request(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	struct kpool_request request = { .size = size, .align = align, .gfp = gfp };
	void *cell = NULL;

	if (likely(size - 1 < KPOOL_SIZE_MAX))
		cell = serve_and_prepare(pool, &request, size);
	else if (!size)
		return ZERO_SIZE_PTR;
	if (unlikely(!cell))
		kpool_refuse(pool, size);
	return cell;
}

/* Most find a gap and a spare descriptor at once, and need none of a request's set-up. */
static noinline void *alloc_large(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	size_t cell_size = ALIGN(size + kpool_redzone(pool), pool->granule);
	struct kpool_extent *next;
	void *cell = NULL;

	__kpool_might_alloc(gfp);
	if (likely(size <= KPOOL_SIZE_MAX && align <= KPOOL_GRANULE)) {
		kpool_lock(pool);
		next = kpool_gap_find(&pool->space, cell_size, pool->granule, KPOOL_PROBES);
		if (likely(next && !hlist_empty(&pool->spare_large)))
			cell = (void *)kpool_large_cut(pool, next, cell_size, pool->granule)->start;
		kpool_unlock(pool);
	}
	if (unlikely(!cell))
		return alloc_by_request(pool, size, gfp, align);
	return __kpool_needs_preparing(gfp) ? prepare_cell(cell, cell_size, size, gfp) : cell;
}

void *kpool_direct_alloc(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	if (size > KPOOL_MEDIUM_MAX)
		return alloc_large(pool, size, gfp, align);
	__kpool_might_alloc(gfp);
	return alloc_by_request(pool, size, gfp, align);
}

/* Returns false if the cell is large. A medium class is aligned only to the granule. */
static __always_inline bool choose_class(const struct kpool *pool, size_t size, size_t align,
					 unsigned long *class)
{
	size_t last = kpool_last_aligned_byte(size + kpool_redzone(pool), align);

	if (KPOOL_KASAN && size - 1 >= KPOOL_MEDIUM_MAX)
		return false;
	if (likely(last < KPOOL_SMALL_MAX))
		*class = __kpool_class_of(pool, last + 1);
	else if (last < KPOOL_MEDIUM_MAX && align <= KPOOL_GRANULE)
		*class = __kpool_at(pool->front.medium_class, last / KPOOL_MEDIUM_STEP);
	else
		return false;
	return true;
}

static __always_inline void *alloc_cell(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	unsigned long class;
	void *cell;

	align = kpool_natural_align(size, align);
	if (likely(choose_class(pool, size, align, &class) &&
		   __kpool_take_cached(pool, size, gfp, class, &cell)))
		return cell;
	return INDIRECT_CALL_1(pool->calls->alloc, kpool_direct_alloc, pool, size, gfp, align);
}

/**
 * kpool_alloc() - Allocate a cell.
 * @pool: The pool.
 * @size: Bytes wanted, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * A cell of up to a page is like kmalloc()'s: it lies in the linear map, and is
 * naturally aligned if @size is a power of two. A larger one is like kvmalloc()'s.
 *
 * Context: Any that @gfp allows.
 * Return: A cell aligned to the pool's cell unit; ZERO_SIZE_PTR for size 0; or NULL.
 */
void *kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp)
{
	return alloc_cell(pool, size, gfp, 1);
}
EXPORT_SYMBOL_GPL(kpool_alloc);

/**
 * kpool_alloc_aligned() - Allocate a cell at a given alignment.
 * @pool: The pool.
 * @size: Bytes wanted, up to 1 GiB.
 * @align: A power of two up to PAGE_SIZE; anything else fails.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_alloc().
 */
void *kpool_alloc_aligned(struct kpool *pool, size_t size, size_t align, gfp_t gfp)
{
	if (unlikely(!is_power_of_2(align) || align > PAGE_SIZE)) {
		kpool_refuse(pool, size);
		return NULL;
	}
	return alloc_cell(pool, size, gfp, align);
}
EXPORT_SYMBOL_GPL(kpool_alloc_aligned);

static __always_inline size_t take_many_cached(struct kpool *pool, size_t size, gfp_t gfp,
					       size_t count, void **cells)
{
	struct kpool_magazine *magazine;
	struct kpool_cache *cache;
	struct kpool_slot *slots;
	unsigned long class;
	size_t i;

	if (!choose_class(pool, size, kpool_natural_align(size, 1), &class) ||
	    !__kpool_cache_enter(pool, &cache))
		return 0;
	magazine = cache->magazines + class;
	count = min_t(size_t, count, magazine->top - magazine->bottom);
	if (count) {
		slots = magazine->top - count;
#pragma GCC unroll 8
		for (i = 0; i < count; i++)
			cells[i] = __kpool_slot_take(&slots[i]);
		magazine->top = slots;
	}
	__kpool_cache_leave(cache);

	if (__kpool_needs_preparing(gfp)) {
		for (i = 0; i < count; i++)
			__kpool_prepare(cells[i], size, gfp, class);
	}
	return count;
}

/**
 * kpool_alloc_bulk() - Allocate several cells of one size, or none.
 * @pool: The pool.
 * @size: Bytes wanted in each.
 * @gfp: As for kmalloc().
 * @count: Cells wanted.
 * @cells: Where they go.
 *
 * Context: Any that @gfp allows.
 * Return: 0; or -ENOMEM, with no cell allocated and none left in @cells.
 */
int kpool_alloc_bulk(struct kpool *pool, size_t size, gfp_t gfp, size_t count, void **cells)
{
	size_t done = 0;

	__kpool_might_alloc(gfp);
	while (done < count) {
		done += take_many_cached(pool, size, gfp, count - done, cells + done);
		if (likely(done == count))
			break;
		if (gfpflags_allow_blocking(gfp))
			cond_resched();
		cells[done] = kpool_alloc(pool, size, gfp);
		if (!cells[done]) {
			kpool_free_bulk(pool, done, cells);
			memset(cells, 0, done * sizeof(*cells));
			return -ENOMEM;
		}
		done++;
	}
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_alloc_bulk);

/* The size of a cell with its red zone, or 0 if @address starts none. */
static __always_inline size_t measure_cell(struct kpool *pool, unsigned long address)
{
	struct kpool_extent *extent;
	struct kpool_cell cell;
	unsigned long offset;
	size_t size = 0;

	preempt_disable();
	extent = kpool_map_peek(&pool->map, address, &offset);
	if (extent &&
	    kpool_cell_index(offset, extent->reciprocal, &cell.index) &&
	    (READ_ONCE(kpool_extent_states(extent)[cell.index]) & KPOOL_ALLOCATED))
		size = kpool_hint(kpool_extent_cell_size(extent));
	preempt_enable();
	if (likely(size))
		return size;

	kpool_lock(pool);
	if (kpool_cell_find(pool, address, &cell))
		size = kpool_extent_cell_size(cell.extent);
	kpool_unlock(pool);
	return size;
}

size_t kpool_direct_cell_size(struct kpool *pool, const void *cell)
{
	size_t size = measure_cell(pool, (unsigned long)cell);

	if (!size)
		return 0;
	kpool_unpoison((unsigned long)cell, size - kpool_redzone(pool));
	return size - kpool_redzone(pool);
}

/**
 * kpool_cell_size() - Find out how much a cell can hold.
 * @pool: The pool.
 * @cell: A cell of @pool, NULL or ZERO_SIZE_PTR.
 *
 * The compiler knows only the size that was asked for, and FORTIFY_SOURCE holds
 * the caller to it. To use the rest, pass this size to kpool_realloc(), which
 * then neither moves the cell nor fails, and use the pointer that it returns.
 *
 * Context: Any.
 * Return: At least the size asked for; 0 for no cell; or -EINVAL.
 */
ssize_t kpool_cell_size(struct kpool *pool, const void *cell)
{
	size_t size;

	if (ZERO_OR_NULL_PTR(cell))
		return 0;
	size = INDIRECT_CALL_1(pool->calls->cell_size, kpool_direct_cell_size, pool, cell);
	return size ?: -EINVAL;
}
EXPORT_SYMBOL_GPL(kpool_cell_size);

/*
 * A cell that at least doubles needs no headroom. Near the limit it gets half of
 * what is left at most.
 */
size_t kpool_with_headroom(const struct kpool *pool, size_t old, size_t size, size_t cost)
{
	size_t room = size_add(kpool_heap_room(&pool->heap), kpool_space_unused(&pool->space));
	size_t ample;

	if (size >= 2 * old)
		return size;
	ample = size <= DOUBLING_MAX ? roundup_pow_of_two(size) : size + size / 4;
	return min(min(ample, KPOOL_SIZE_MAX), size + (room - min(room, cost)) / 2);
}

/* Grows @cell to @capacity bytes without a copy. Of those, the caller may touch @size. */
static void *grow_in_place(struct kpool *pool, const void *cell, size_t size, size_t capacity,
			   bool extend, gfp_t gfp)
{
	size_t old = 0, cell_size = ALIGN(capacity + kpool_redzone(pool), pool->granule);
	unsigned long start = 0;
	struct kpool_cell found;

	kpool_lock(pool);
	if (kpool_cell_find(pool, (unsigned long)cell, &found)) {
		old = found.extent->size;
		if (!kpool_grow_cell(pool, found, cell_size, extend, gfp))
			start = found.extent->start;
	}
	kpool_unlock(pool);
	if (!start)
		return NULL;
	prepare_cell((void *)start + old - kpool_redzone(pool),
		     cell_size - old + kpool_redzone(pool), 0, gfp);
	kpool_fence_cell(start, cell_size, size);
	return (void *)start;
}

/* A move needs room for two copies. A solo chunk can go on growing when there is none. */
static bool wants_solo_chunk(const struct kpool *pool, size_t capacity, gfp_t gfp)
{
	return pool->heap.backing->fallback && gfpflags_allow_blocking(gfp) &&
	       capacity > PAGE_SIZE + KPOOL_REDZONE && capacity > kpool_heap_room(&pool->heap) / 4;
}

static void *move_cell(struct kpool *pool, const void *cell, size_t old, size_t size,
		       struct kpool_request request)
{
	void *moved;

	request.align = kpool_natural_align(request.size, 1);
	moved = serve_and_prepare(pool, &request, size);
	if (moved) {
		memcpy(moved, cell, min(old, size));
		kpool_free(pool, cell);
	}
	return moved;
}

static __always_inline void *move_small_cell(struct kpool *pool, const void *cell, size_t old,
					     size_t size, size_t capacity, gfp_t gfp)
{
	unsigned long class;
	void *moved;

	if (!choose_class(pool, capacity, kpool_natural_align(capacity, 1), &class) ||
	    !__kpool_take_cached(pool, size, gfp, class, &moved))
		return NULL;
	memcpy(moved, cell, min(old, size));
	kpool_free(pool, cell);
	return moved;
}

static noinline void *grow_cell(struct kpool *pool, const void *cell, size_t old, size_t size,
				gfp_t gfp)
{
	struct kpool_request request = { .gfp = gfp, .optional = true };
	bool may_extend = gfpflags_allow_blocking(gfp);
	void *grown = NULL;

	if (old > KPOOL_FRAME) {
		size_t capacity = kpool_with_headroom(pool, old, size, size - old);

		grown = grow_in_place(pool, cell, size, size, false, gfp);
		if (!grown && may_extend)
			grown = grow_in_place(pool, cell, size, capacity, true, gfp);
		if (grown)
			return grown;
	}
	request.size = kpool_with_headroom(pool, old, size, size);
	request.solo = wants_solo_chunk(pool, request.size, gfp);
	if (!request.solo)
		grown = move_small_cell(pool, cell, old, size, request.size, gfp);
	if (!grown && request.size > size)
		grown = move_cell(pool, cell, old, size, request);
	request.size = size;
	request.optional = false;
	return grown ?: move_cell(pool, cell, old, size, request);
}

/* Returns what the cell can hold now. A solo chunk cannot use what its cell gives up. */
static size_t shrink_in_place(struct kpool *pool, unsigned long start, size_t old, size_t size)
{
	size_t redzone = kpool_redzone(pool), cell_size = ALIGN(size + redzone, pool->granule);
	struct kpool_cell cell;
	bool possible;

	kpool_lock(pool);
	possible = kpool_cell_find(pool, start, &cell) && !kpool_extent_is_run(cell.extent) &&
		   !kpool_extent_next(cell.extent)->solo;
	if (possible && kpool_sanitizes_on_free(pool)) {
		kpool_unlock(pool);
		kpool_sanitize_freed(start + cell_size, old + redzone - cell_size);
		kpool_poison(start + cell_size - redzone, redzone, KPOOL_SHADOW_REDZONE);
		kpool_lock(pool);
		possible = kpool_cell_find(pool, start, &cell);
	}
	if (possible)
		kpool_large_resize(pool, cell.extent, cell_size);
	kpool_unlock(pool);
	return possible ? cell_size - redzone : old;
}

static __always_inline void *leave_in_place(const void *cell, size_t old, size_t size, gfp_t gfp)
{
	if (want_init_on_alloc(gfp))
		kpool_zero((unsigned long)cell + size, old - size, gfp);
	kpool_fence_cell((unsigned long)cell, old, size);
	return (void *)cell;
}

static noinline void *move_cell_if_cheap(struct kpool *pool, const void *cell, size_t old,
					 size_t size, gfp_t gfp)
{
	struct kpool_request request = { .size = size, .gfp = gfp, .optional = true };

	return move_cell(pool, cell, old, size, request);
}

/* A cell that shrinks by half gives the rest back, if it can. */
static __always_inline void *shrink_cell(struct kpool *pool, const void *cell, size_t old,
					 size_t size, gfp_t gfp)
{
	void *moved = NULL;

	if (size > PAGE_SIZE)
		old = shrink_in_place(pool, (unsigned long)cell, old, size);
	if (size <= old / 2)
		moved = move_small_cell(pool, cell, old, size, size, gfp) ?:
			move_cell_if_cheap(pool, cell, old, size, gfp);
	return moved ?: leave_in_place(cell, old, size, gfp);
}

void *kpool_direct_resize(struct kpool *pool, const void *cell, size_t old, size_t size, gfp_t gfp)
{
	if (size > old)
		return grow_cell(pool, cell, old, size, gfp);
	if (size <= old / 2)
		return shrink_cell(pool, cell, old, size, gfp);
	return leave_in_place(cell, old, size, gfp);
}

/**
 * kpool_realloc() - Change a cell's size, moving it if need be.
 * @pool: The pool.
 * @cell: A cell of @pool, NULL or ZERO_SIZE_PTR.
 * @size: Bytes wanted. 0 frees the cell.
 * @gfp: As for krealloc(): __GFP_ZERO holds if every call for this cell had it.
 *
 * A cell of more than 4 KiB grows into the free space behind it when it can. One
 * that has to move gets headroom, and the alignment that kpool_alloc() gives.
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_alloc(). On failure, or if @cell is none of @pool's, NULL with nothing changed.
 */
void *kpool_realloc(struct kpool *pool, const void *cell, size_t size, gfp_t gfp)
{
	ssize_t old = kpool_cell_size(pool, cell);
	void *resized = NULL;

	__kpool_might_alloc(gfp);
	if (!old)
		return kpool_alloc(pool, size, gfp);
	if (old > 0 && !size)
		return kpool_free(pool, cell) ? NULL : ZERO_SIZE_PTR;
	if (old > 0 && size <= KPOOL_SIZE_MAX)
		resized = INDIRECT_CALL_1(pool->calls->resize, kpool_direct_resize, pool, cell, old,
					  size, gfp);
	if (!resized)
		kpool_refuse(pool, size);
	return resized;
}
EXPORT_SYMBOL_GPL(kpool_realloc);
