// SPDX-License-Identifier: GPL-2.0
/*
 * The handles of the running test are recorded in one array, which only the main thread
 * touches.  Their heaps are also recorded with heaps.c, which waits for them to go.
 */
#include "library.h"

#include <sys/wait.h>

#include "heaps.h"

static struct kpool *handles[64];
static struct kpool_channel *ends[64];
static size_t end_count;

static struct kpool **place_of(const struct kpool *heap)
{
	size_t i = 0;

	while (handles[i] != heap)
		require(++i < ARRAY_SIZE(handles));
	return &handles[i];
}

struct kpool *track(struct kpool *heap)
{
	track_heap(heap_info(heap).id);
	return *place_of(NULL) = heap;
}

void close_now(struct kpool *heap)
{
	*place_of(heap) = NULL;
	kpool_close(heap);
}

struct kpool_channel *track_end(struct kpool_channel *end)
{
	require(end_count < ARRAY_SIZE(ends));
	return ends[end_count++] = end;
}

void close_end(struct kpool_channel *end)
{
	for (size_t i = 0; i < end_count; i++) {
		if (ends[i] == end)
			ends[i] = NULL;
	}
	kpool_channel_close(end);
}

static void set_up_test(void)
{
	device_fixture.set_up();
}

static void undo_outside_changes(void)
{
	device_fixture.interrupted();
}

static void close_handles_and_clean_up(void)
{
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		if (handles[i]) {
			error |= kpool_check(handles[i]);
			close_now(handles[i]);
		}
	}
	while (end_count)
		kpool_channel_close(ends[--end_count]);
	device_fixture.tear_down();
	assert_zero(error);
}

const struct fixture library_fixture = {
	.set_up = set_up_test,
	.tear_down = close_handles_and_clean_up,
	.interrupted = undo_outside_changes,
};

struct kpool *open_pool_with(const struct kpool_options *options)
{
	struct kpool *pool;

	assert_zero(kpool_open(&pool, NULL, options));
	return track(pool);
}

struct kpool *open_pool(uint64_t limit)
{
	return open_pool_with(OPTIONS(.limit = limit));
}

struct kpool *open_arena(uint64_t limit)
{
	struct kpool *arena;

	assert_zero(kpool_arena_open(&arena, NULL, OPTIONS(.limit = limit)));
	return track(arena);
}

struct kpool *open_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap)
{
	struct kpool *other;

	assert_zero(kpool_adopt(&other, kpool_new_handle(heap, flags, hold_cap)));
	return track(other);
}

struct kpool_ioc_info heap_info(struct kpool *heap)
{
	struct kpool_ioc_info info;

	require(!kpool_info(heap, &info));
	return info;
}

uint64_t live_cells(struct kpool *pool)
{
	require(!kpool_trim(pool));
	return heap_info(pool).cells;
}

struct kpool_ref share_new(struct kpool *pool, size_t size, unsigned int flags)
{
	struct kpool_ref ref;

	require(!kpool_share(pool, filled(kpool_alloc(pool, size), size, 's'), flags, &ref));
	return ref;
}

size_t exhaust(struct kpool *pool, size_t size, void **cells, size_t room)
{
	size_t count = 0;

	while ((cells[count] = kpool_alloc(pool, size))) {
		filled(cells[count], size, (int)count);
		require(++count < room);
	}
	require(errno == ENOMEM);
	return count;
}

pid_t start_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	pid_t child = spawn();

	if (child)
		return child;
	body(heap);
	_exit(EXIT_SUCCESS);
}

void run_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	join(start_child(body, heap));
}

pid_t start_stopped_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	pid_t child = spawn();

	if (!child) {
		body(heap);
		raise(SIGSTOP);
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(status_of(child), W_STOPCODE(SIGSTOP));
	return child;
}
