// SPDX-License-Identifier: MIT
/*
 * What passes between the library and drivers: dma-bufs, and the handles that a driver
 * makes. The suite runs the group "lent" as a user who may not open /dev/kpool,
 * and so without the fixture, which checks heaps through it.
 */
#include <sys/mman.h>

#include "channel.h"
#include "support/mock.h"

static void *map_dma_buf(int fd, size_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_SHARED, fd, 0);
}

TEST(a_dma_buf_shows_its_cell_and_keeps_it)
{
	static const size_t page_counts[] = { 1, 3, 9, 17, 600 };
	struct kpool *pool = open_pool(16 * MIB);
	size_t page = getpagesize();

	for (size_t i = 0; i < ARRAY_SIZE(page_counts); i++) {
		size_t size = page_counts[i] * page;
		char *cell = filled(kpool_alloc_aligned(pool, size, page), size, 'a'), *view;
		struct kpool_ref ref;
		int fd;

		note("%zu pages", page_counts[i]);
		assert_zero(kpool_share(pool, cell, 0, &ref));
		fd = assert_ok(kpool_export(pool, &ref, 0));
		assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
		assert_zero(kpool_drop(pool, &ref));
		view = map_dma_buf(fd, size, PROT_READ | PROT_WRITE);
		assert_true(view != MAP_FAILED && all_bytes_are(view, size, 'a'));
		view[size - 1] = 'b';
		assert_int_equal(cell[size - 1], 'b');
		assert_int_equal(live_cells(pool), 1);
		assert_sys(munmap(view, size));
		assert_sys(close(fd));
		assert_eventually(!live_cells(pool));
		assert_errno(kpool_export(pool, &ref, 0), ESTALE);
	}
}

TEST(an_export_can_be_read_only_and_needs_whole_pages)
{
	struct kpool *pool = open_pool(4 * MIB);
	size_t page = getpagesize();
	struct kpool_ref ref = share_new(pool, 100, 0);
	int fd;

	assert_errno(kpool_export(pool, &ref, 0), EINVAL);
	assert_non_null(strstr(kpool_strerror(EINVAL), "whole pages"));
	assert_zero(kpool_share(pool, kpool_alloc_aligned(pool, page, page), 0, &ref));
	assert_errno(kpool_export(pool, &ref, 1U << 31), EOPNOTSUPP);
	if (in_child()) {
		assert_sys(close(STDIN_FILENO));
		fd = assert_ok(kpool_export(pool, &ref, KPOOL_EXPORT_READ_ONLY));
		assert_true(fd > STDERR_FILENO);
		assert_true(map_dma_buf(fd, page, PROT_READ) != MAP_FAILED);
		assert_true(map_dma_buf(fd, page, PROT_READ | PROT_WRITE) == MAP_FAILED);
		_exit(0);
	}
}

static int open_mock(void)
{
	return assert_ok(try_open_mock(MOCK(.name = "lent", .limit = 4 * MIB)));
}

static int borrow_descriptor(int mock, unsigned int flags)
{
	return assert_ok(tell_mock(mock, MOCK_GET_FD, .flags = flags));
}

static struct kpool *borrow_handle(int mock, unsigned int flags)
{
	struct kpool *pool;

	assert_zero(kpool_adopt(&pool, borrow_descriptor(mock, flags)));
	return track(pool);
}

static void receive_from_driver(struct kpool *pool, int mock)
{
	uint64_t cell = assert_ok(try_mock_alloc(mock, PAGE));
	struct kpool_channel *end;
	struct kpool_message message;
	int fd;

	assert_zero(kpool_channel_subscribe(&end, pool, MOCK_OUT, NULL));
	assert_int_equal(tell_mock(mock, MOCK_SEND, .offset = cell, .size = PAGE), 1);
	assert_zero(kpool_channel_receive(track_end(end), &message, 0));
	assert_true(all_bytes_are(message.data, message.length, 'd'));
	fd = assert_ok(kpool_export(pool, &message.ref, 0));
	close_end(end);
	assert_true(all_bytes_are(map_dma_buf(fd, message.length, PROT_READ), message.length, 'd'));
	assert_sys(close(fd));
}

TEST(a_drivers_read_only_handle_is_adopted_and_inherited, .only_in = "lent", .no_fixture = true)
{
	int mock = open_mock();
	struct kpool *pool = borrow_handle(mock, KPOOL_HANDLE_READ_ONLY);
	unsigned int handles = heap_info(pool).handles;

	receive_from_driver(pool, mock);
	if (in_child()) {
		assert_int_equal(heap_info(pool).handle_flags, KPOOL_HANDLE_READ_ONLY);
		assert_eventually(heap_info(pool).handles == handles + 1);
		assert_null_errno(kpool_alloc(pool, 8), EROFS);
		receive_from_driver(pool, mock);
		_exit(0);
	}
	assert_sys(close(mock));
}

TEST(a_drivers_handle_outlasts_the_driver_and_the_name, .only_in = "lent", .no_fixture = true)
{
	int mock = open_mock();
	struct kpool *pool = borrow_handle(mock, 0), *late;
	int fd = borrow_descriptor(mock, 0);
	char *cell = filled(kpool_alloc(pool, 100), 100, 'x');

	assert_errno(kpool_set_limit(pool, 2 * MIB), EPERM);
	assert_sys(close(mock));
	assert_zero(kpool_adopt(&late, fd));
	assert_true(all_bytes_are(kpool_pointer(track(late), kpool_offset(pool, cell)), 100, 'x'));
	if (in_child()) {
		assert_errno(kpool_free(pool, cell), EINVAL);
		assert_non_null(filled(kpool_alloc(pool, MIB), MIB, 'c'));
		assert_zero(kpool_free_kept(late, kpool_alloc_kept(late, 100)));
		_exit(0);
	}
	assert_zero(kpool_free(pool, cell));
	assert_eventually(!live_cells(pool));
}
