// SPDX-License-Identifier: MIT
/*
 * A pool's private cells. An allocation pops the thread's cache and enters the cell in
 * the books; a free strikes it and pushes it. When that fails, cache.c refills or
 * flushes the stack. Cells that no cache will take go to and from the kernel one by one.
 *
 * The heap's count of failures is of calls that the program saw fail. So every request
 * to the kernel is tentative, except the last that a call can make.
 */
#include <string.h>

#include "cache.h"

/* A cell that grows in place gains this fraction of its size. One that moves doubles. */
#define GROWTH_DIVISOR 4
/* Headroom that is refused is divided by this, until it is less than a frame. */
#define RETREAT_DIVISOR 4

static int free_in_kernel(struct kpool *pool, uint64_t offset)
{
	struct kpool_ioc_free request = { .size = sizeof(request), .offset = offset };

	return call(pool, KPOOL_IOC_FREE, &request);
}

/* Any but a large cell gets its class's whole size, so that it can be cached once it is freed. */
static size_t size_to_ask_for(unsigned int cls, size_t size)
{
	return cls == CLASS_LARGE ? size : class_size(cls);
}

/* Gives the program a cell that the kernel has just granted. */
static always_inline void *enter_new_cell(struct kpool *pool, unsigned int cls, uint64_t offset,
					  size_t bytes)
{
	union record *record;

	if (!libkpool_books_add(&pool->books, cls, &offset, 1, &record)) {
		free_in_kernel(pool, offset);
		return fail(refuse(ENOMEM, NO_PRIVATE_MEMORY));
	}
	if (cls == CLASS_LARGE)
		libkpool_books_set_large_size(&pool->books, offset, bytes);
	books_enter(record, cls);
	libkpool_caches_note_traffic(pool, bytes);
	return pool->head.base + offset;
}

static void *alloc_in_kernel(struct kpool *pool, unsigned int cls, size_t size, size_t align,
			     unsigned int flags)
{
	size_t bytes = size_to_ask_for(cls, size);
	uint64_t offset;
	int error = call_alloc(pool, &bytes, max_size(align, STEP), flags, &offset);

	return error ? fail(error) : enter_new_cell(pool, cls, offset, bytes);
}

/* The first try for a cell that is not in the cache. It disturbs nobody if it fails. */
static void *alloc_tentatively(struct kpool *pool, size_t size, size_t align)
{
	unsigned int cls = class_of(pool, size);

	return libkpool_cache_refill(pool, cls, align) ?:
		       alloc_in_kernel(pool, cls, size, align, KPOOL_ALLOC_TENTATIVE);
}

/* Drains the caches, and chooses the class. A big cell goes as a large one, with no rounding. */
static unsigned int prepare_last_try(struct kpool *pool, size_t size)
{
	if (could_fit(pool, size))
		libkpool_caches_reclaim(pool);
	return size > CLASS_SIZE_MAX / 2 ? CLASS_LARGE : class_of(pool, size);
}

static void *alloc_finally(struct kpool *pool, size_t size, size_t align)
{
	return alloc_in_kernel(pool, prepare_last_try(pool, size), size, align, 0);
}

static noinline void *alloc_slow(struct kpool *pool, size_t size, size_t align)
{
	int error = check_writer(pool, KPOOL_KIND_POOL);
	void *cell;

	if (error || !size)
		return fail(error ?: refuse(EINVAL, ZERO_SIZE));
	cell = alloc_tentatively(pool, size, align);
	return cell || errno != ENOMEM ? cell : alloc_finally(pool, size, align);
}

static always_inline bool pop_cell(struct kpool *pool, size_t size, size_t align, void **cell)
{
	return cache_pop(own_cache(pool), class_of(pool, size), align - 1,
			 READ_ONCE(*pool->damaged), cell);
}

static always_inline void *alloc_cell(struct kpool *pool, size_t size, size_t align)
{
	void *cell;

	return likely(pop_cell(pool, size, align, &cell)) ? cell : alloc_slow(pool, size, align);
}

void *kpool_alloc(struct kpool *pool, size_t size)
{
	return alloc_cell(pool, size, 1);
}

static noinline void *alloc_patiently(struct kpool *pool, size_t size, int timeout_ms)
{
	struct kpool_ioc_alloc_wait request = {
		.size = sizeof(request),
		.timeout_ns = timeout_in_ns(timeout_ms),
	};
	int error = check_writer(pool, KPOOL_KIND_POOL);
	unsigned int cls;
	void *cell;

	if (error || !size || timeout_ms < -1)
		return fail(error ?: refuse(EINVAL, size ? BAD_TIMEOUT : ZERO_SIZE));
	cell = alloc_tentatively(pool, size, 1);
	if (cell || errno != ENOMEM)
		return cell;
	cls = prepare_last_try(pool, size);
	request.bytes = size_to_ask_for(cls, size);
	error = call(pool, KPOOL_IOC_ALLOC_WAIT, &request);
	return error ? fail(error) : enter_new_cell(pool, cls, request.offset, request.bytes);
}

void *kpool_alloc_wait(struct kpool *pool, size_t size, int timeout_ms)
{
	void *cell;

	if (likely(timeout_ms >= -1 && pop_cell(pool, size, 1, &cell)))
		return cell;
	return alloc_patiently(pool, size, timeout_ms);
}

void *kpool_alloc_aligned(struct kpool *pool, size_t size, size_t align)
{
	if (unlikely(!is_alignment(pool, align)))
		return fail(check_writer(pool, KPOOL_KIND_POOL) ?: refuse(EINVAL, BAD_ALIGNMENT));
	/*
	 * The class of a multiple of @align is a multiple too. The kernel aligns all the
	 * cells of such a class up to a frame, and larger ones when it is asked to.
	 */
	return alloc_cell(pool, size <= CLASS_SIZE_MAX ? round_up(size, align) : size, align);
}

void *kpool_zalloc(struct kpool *pool, size_t size)
{
	void *cell = alloc_cell(pool, size, 1);

	return cell ? memset(cell, 0, size) : NULL;
}

void *kpool_calloc(struct kpool *pool, size_t count, size_t size)
{
	size_t total;

	return kpool_zalloc(pool, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

static noinline int refuse_free(struct kpool *pool, const void *cell)
{
	return cell ? libkpool_not_in_books(pool, cell) : 0;
}

static noinline int free_slow(struct kpool *pool, void *cell, size_t cls, union record *record)
{
	uint64_t offset = offset_of(pool, cell);
	size_t bytes = 0;
	int error;

	if (cls == CLASS_NONE)
		return refuse_free(pool, cell);
	if (libkpool_cache_flush(pool, cls, cell, record))
		return 0;
	/* The room that a large cell leaves may be what the caches were waiting for. */
	if (cls == CLASS_LARGE)
		bytes = libkpool_books_large_size(&pool->books, offset);
	libkpool_books_remove_one(&pool->books, cls, offset);
	error = free_in_kernel(pool, offset);
	libkpool_caches_note_traffic(pool, bytes);
	return error;
}

static always_inline int free_cell(struct kpool *pool, void *cell, bool threaded)
{
	union record *record;
	size_t cls;

	if (unlikely(!books_strike(&pool->books, offset_of(pool, cell), threaded, &cls, &record)))
		return refuse_free(pool, cell);
	if (likely(cache_push(own_cache(pool), cls, cell, record)))
		return 0;
	return free_slow(pool, cell, cls, record);
}

int kpool_free(struct kpool *pool, void *cell)
{
	return single_threaded() ? free_cell(pool, cell, false) : free_cell(pool, cell, true);
}

int kpool_alloc_bulk(struct kpool *pool, size_t size, size_t count, void **cells)
{
	for (size_t i = 0; i < count; i++) {
		if (unlikely(!pop_cell(pool, size, 1, &cells[i])) &&
		    !(cells[i] = alloc_slow(pool, size, 1))) {
			int error = -errno;

			kpool_free_bulk(pool, i, cells, NULL);
			return error;
		}
	}
	return 0;
}

int kpool_free_bulk(struct kpool *pool, size_t count, void *const *cells, size_t *done)
{
	size_t freed = 0;
	int error = 0;

	while (freed < count && !(error = free_cell(pool, cells[freed], !single_threaded())))
		freed++;
	if (done)
		*done = freed;
	return error;
}

/* Returns 0 if the program owns no cell there. */
static always_inline size_t owned_size(struct kpool *pool, const void *cell, unsigned int *cls)
{
	*cls = books_class(&pool->books, offset_of(pool, cell));
	if (unlikely(*cls == CLASS_LARGE))
		return libkpool_books_large_size(&pool->books, offset_of(pool, cell));
	return pool->size_by_class[*cls];
}

ssize_t kpool_cell_size(struct kpool *pool, const void *cell)
{
	unsigned int cls;

	return (ssize_t)owned_size(pool, cell, &cls) ?: libkpool_not_in_books(pool, cell);
}

/* The next size to try for a cell that needs @size, after @tried was refused; or 0. */
static size_t retreat(size_t size, size_t tried)
{
	size_t headroom = (tried - size) / RETREAT_DIVISOR;

	if (tried == size)
		return 0;
	return headroom < FRAME ? size : size + headroom;
}

static bool grow_in_place(struct kpool *pool, void *cell, size_t old, size_t size)
{
	size_t bytes = max_size(size, min_size(old + old / GROWTH_DIVISOR, KPOOL_ALLOC_MAX));

	for (; bytes; bytes = retreat(size, bytes)) {
		struct kpool_ioc_cell request = {
			.size = sizeof(request),
			.ref = { .offset = offset_of(pool, cell), .bytes = bytes },
		};
		int error = call(pool, KPOOL_IOC_GROW, &request);

		if (!error) {
			libkpool_books_set_large_size(&pool->books, offset_of(pool, cell),
						      request.ref.bytes);
			libkpool_caches_note_traffic(pool, request.ref.bytes - old);
			return true;
		}
		if (error != -ENOSPC && error != -ENOMEM)
			break;
	}
	return false;
}

/* Returns a cell of @size bytes or more, which may be @cell itself. */
static void *find_room_to_grow(struct kpool *pool, void *cell, unsigned int cls, size_t old,
			       size_t size)
{
	size_t bytes = max_size(size, min_size(2 * old, KPOOL_ALLOC_MAX));
	void *room;

	/* Another handle may have raised the limit. */
	if (!could_fit(pool, size))
		libkpool_look_at_heap(pool);
	if (!could_fit(pool, size))
		return alloc_finally(pool, size, 1);
	if (cls == CLASS_LARGE && grow_in_place(pool, cell, old, size))
		return cell;
	for (; bytes; bytes = retreat(size, bytes)) {
		if (pop_cell(pool, bytes, 1, &room) || (room = alloc_tentatively(pool, bytes, 1)))
			return room;
	}
	if (cls == CLASS_LARGE) {
		/* Cached cells may be what is in the way. */
		libkpool_caches_reclaim(pool);
		if (grow_in_place(pool, cell, old, size))
			return cell;
	}
	return alloc_finally(pool, size, 1);
}

static noinline void *resize_cell(struct kpool *pool, void *cell, unsigned int cls, size_t old,
				  size_t size)
{
	void *room;

	if (!old || !size)
		return fail(old ? refuse(EINVAL, ZERO_SIZE) : libkpool_not_in_books(pool, cell));
	if (size > old)
		room = find_room_to_grow(pool, cell, cls, old, size);
	else if (old == STEP)
		room = cell;
	else if (!pop_cell(pool, size, 1, &room))
		room = alloc_tentatively(pool, size, 1) ?: cell;

	if (room && room != cell) {
		memcpy(room, cell, min_size(size, old));
		kpool_free(pool, cell);
	}
	return room;
}

void *kpool_realloc(struct kpool *pool, void *cell, size_t size)
{
	unsigned int cls;
	size_t old;

	if (!cell)
		return kpool_alloc(pool, size);
	old = owned_size(pool, cell, &cls);
	/* A cell that has just doubled is half used, and must not shrink again. */
	if (size <= old && size > old / 8 * 3)
		return cell;
	return resize_cell(pool, cell, cls, old, size);
}
