// SPDX-License-Identifier: GPL-2.0
/* The pool's allocating calls, for kernel memory. */
#include <linux/export.h>
#include <linux/log2.h>

#include "cache.h"
#include "supply.h"

#undef kpool_alloc

/* Below this, a few plain stores beat a call to memset(). */
#define SHORT_CELL 256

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
static __always_inline void *prepare(void *cell, size_t cell_size, size_t wanted, gfp_t gfp)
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
	size_t cell_size = __kpool_at(kpool_classes, class).size;

	if (KPOOL_KASAN)
		return prepare(cell, cell_size, size, gfp);
	if (cell_size >= SHORT_CELL)
		return memset(cell, 0, cell_size);
	zero_short(cell, cell_size);
	return cell;
}
EXPORT_SYMBOL_GPL(__kpool_prepare);

static __always_inline void *supply(struct kpool *pool, size_t size, gfp_t gfp, size_t align,
				    bool optional)
{
	struct kpool_request request = {
		.size = size + KPOOL_REDZONE, .align = align, .gfp = gfp, .optional = optional,
	};
	void *cell;

	if (!kpool_supply(pool, &request))
		return NULL;
	cell = (void *)kpool_cell_address(request.cell);
	if (!__kpool_needs_preparing(gfp))
		return cell;
	if (request.untouched && want_init_on_alloc(0)) {
		kpool_fence_cell((unsigned long)cell, request.size, size);
		return cell;
	}
	return prepare(cell, request.size, size, gfp);
}

static noinline void *alloc_slow(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	if (likely(size - 1 < KPOOL_SIZE_MAX))
		return supply(pool, size, gfp, align, false);
	if (!size)
		return ZERO_SIZE_PTR;
	kpool_refuse(pool, size);
	return NULL;
}

/* Most find a gap at once, and need none of a request's set-up. */
static noinline void *alloc_large(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	size_t cell_size = ALIGN(size + KPOOL_REDZONE, pool->granule);
	struct kpool_extent *extent = NULL;
	void *cell;

	__kpool_might_alloc(gfp);
	if (likely(size > KPOOL_SMALL_MAX && size <= KPOOL_SIZE_MAX && align <= pool->granule)) {
		kpool_lock(pool);
		extent = kpool_extent_alloc(pool, cell_size, pool->granule, KPOOL_PROBES);
		if (extent)
			kpool_large_got(pool, extent);
		kpool_unlock(pool);
	}
	if (unlikely(!extent))
		return alloc_slow(pool, size, gfp, align);
	cell = (void *)kpool_extent_address(extent);
	return __kpool_needs_preparing(gfp) ? prepare(cell, cell_size, size, gfp) : cell;
}

static __always_inline bool fits_a_class(size_t size, size_t align)
{
	return size - 1 < KPOOL_SMALL_MAX - KPOOL_REDZONE && align <= KPOOL_SMALL_MAX;
}

static __always_inline void *alloc(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	unsigned long class;
	void *cell;

	if (unlikely(!fits_a_class(size, align)))
		return alloc_large(pool, size, gfp, align);
	class = __kpool_class_of(pool, ALIGN(size + KPOOL_REDZONE, align));
	if (likely(__kpool_take_cached(pool, size, gfp, class, &cell)))
		return cell;
	return alloc_slow(pool, size, gfp, align);
}

/**
 * kpool_alloc() - Allocate a cell.
 * @pool: The pool.
 * @size: Bytes wanted, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: A cell aligned to the pool's cell unit; ZERO_SIZE_PTR for size 0; or NULL.
 */
void *kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp)
{
	return alloc(pool, size, gfp, 1);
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
	return alloc(pool, size, gfp, align);
}
EXPORT_SYMBOL_GPL(kpool_alloc_aligned);

static __always_inline size_t take_cached(struct kpool *pool, size_t size, gfp_t gfp, size_t count,
					  void **cells)
{
	unsigned long class = __kpool_class_of(pool, size + KPOOL_REDZONE);
	struct kpool_cache *cache;
	struct kpool_slot *slots;
	size_t i;

	if (!__kpool_cache_enter(pool, &cache))
		return 0;
	slots = cache->top[class];
	count = min_t(size_t, count, slots - cache->bottom[class]);
	if (count) {
		slots -= count;
#pragma GCC unroll 8
		for (i = 0; i < count; i++)
			cells[i] = __kpool_slot_take(&slots[i]);
		__kpool_at(cache->top, class) = slots;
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
		if (likely(fits_a_class(size, 1)))
			done += take_cached(pool, size, gfp, count - done, cells + done);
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

/**
 * kpool_cell_size() - Find out how much of a cell may be used.
 * @pool: The pool.
 * @cell: A cell of @pool, NULL or ZERO_SIZE_PTR.
 *
 * Context: Any.
 * Return: At least the size asked for, all of it now the caller's; 0 for no cell; or -EINVAL.
 */
ssize_t kpool_cell_size(struct kpool *pool, const void *cell)
{
	struct kpool_cell found;
	size_t size;

	if (ZERO_OR_NULL_PTR(cell))
		return 0;
	kpool_lock(pool);
	size = kpool_cell_find(pool, (unsigned long)cell, &found) ? kpool_cell_bytes(found) : 0;
	kpool_unlock(pool);
	if (!size)
		return -EINVAL;
	kpool_unpoison((unsigned long)cell, size - KPOOL_REDZONE);
	return size - KPOOL_REDZONE;
}
EXPORT_SYMBOL_GPL(kpool_cell_size);

/**
 * kpool_realloc() - Change a cell's size, moving it if need be.
 * @pool: The pool.
 * @cell: A cell of @pool, NULL or ZERO_SIZE_PTR.
 * @size: Bytes wanted. 0 frees the cell.
 * @gfp: As for krealloc(): __GFP_ZERO holds if every call for this cell had it.
 *
 * A moved cell has the alignment that kpool_alloc() gives.
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_alloc(). On failure, or if @cell is none of @pool's, NULL with nothing changed.
 */
void *kpool_realloc(struct kpool *pool, const void *cell, size_t size, gfp_t gfp)
{
	ssize_t old_size = kpool_cell_size(pool, cell);
	unsigned long start = (unsigned long)cell;
	void *moved = NULL;

	__kpool_might_alloc(gfp);
	if (old_size < 0) {
		kpool_refuse(pool, size);
		return NULL;
	}
	/* A cell that shrinks by half moves, if it can, to give the rest back. */
	if (!size || size > (size_t)old_size)
		moved = kpool_alloc(pool, size, gfp);
	else if (size <= (size_t)old_size / 2)
		moved = supply(pool, size, gfp, 1, true);
	if (moved) {
		if (size && old_size)
			memcpy(moved, cell, min_t(size_t, size, old_size));
		kpool_free(pool, cell);
		return moved;
	}
	if (size > (size_t)old_size)
		return NULL;
	if (want_init_on_alloc(gfp))
		kpool_zero(start + size, old_size - size, gfp);
	kpool_fence_cell(start, old_size, size);
	return (void *)cell;
}
EXPORT_SYMBOL_GPL(kpool_realloc);
