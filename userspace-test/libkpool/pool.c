// SPDX-License-Identifier: MIT
/* Private cells, from one thread. */
#include "support/library.h"

/* One of each kind: cached, cached and large to the kernel, and not cached. */
static const size_t sizes[] = { 48, 10000, 100000 };

TEST(bad_sizes_are_refused)
{
	struct kpool *pool = open_pool(4 * MIB);

	assert_null_errno(kpool_alloc(pool, 0), EINVAL);
	assert_null_errno(kpool_alloc(pool, 4 * MIB + 1), ENOMEM);
	for (size_t less = 0; less < 32; less++)
		assert_null_errno(kpool_alloc(pool, SIZE_MAX - less), ENOMEM);
	assert_null_errno(kpool_alloc_aligned(pool, SIZE_MAX - 10, 64), ENOMEM);
	assert_null_errno(kpool_calloc(pool, SIZE_MAX / 2 + 9, 2), ENOMEM);
	assert_null_errno(kpool_calloc(pool, 0, 8), EINVAL);
	assert_int_equal(heap_info(pool).cells, 0);
}

TEST(double_frees_are_refused)
{
	struct kpool *pool = open_pool(64 * MIB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *cell = kpool_alloc(pool, sizes[i]);

		assert_zero(kpool_free(pool, cell));
		assert_int_equal(kpool_free(pool, cell), -EINVAL);
		assert_int_equal(kpool_cell_size(pool, cell), -EINVAL);
		assert_null_errno(kpool_realloc(pool, cell, 8), EINVAL);
		assert_zero(kpool_trim(pool));
		assert_int_equal(kpool_free(pool, cell), -EINVAL);
	}
	assert_int_equal(live_cells(pool), 0);
}

TEST(interior_frees_are_refused)
{
	struct kpool *pool = open_pool(64 * MIB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *cell = kpool_alloc(pool, sizes[i]);

		for (size_t inside = 1; inside < sizes[i]; inside += 1 + inside / 64)
			assert_int_equal(kpool_free(pool, cell + inside), -EINVAL);
		assert_zero(kpool_free(pool, cell));
	}
}

TEST(foreign_frees_are_refused)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	uint64_t window = heap_info(pool).window;
	void *theirs = kpool_alloc(other, 48);
	char *last = kpool_pointer(pool, window - 16);
	void *foreign[] = {
		&window,
		pool,
		theirs,
		kpool_pointer(pool, kpool_offset(other, theirs)),
		kpool_alloc(open_pool(MIB), 48),
		last,
		last + 16,
		last + 16 - window,
		last - window,
	};

	assert_non_null(kpool_alloc(pool, 48));
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_int_equal(kpool_free(pool, foreign[i]), -EINVAL);
	assert_zero(kpool_free(pool, NULL));
	assert_zero(kpool_free(other, theirs));
}

TEST(zeroed_calls_clear_recycled_cells)
{
	struct kpool *pool = open_pool(64 * MIB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *cell = filled(kpool_alloc(pool, sizes[i]), sizes[i], 0xff);

		assert_zero(kpool_free(pool, cell));
		cell = kpool_zalloc(pool, sizes[i]);
		assert_true(all_bytes_are(cell, sizes[i], 0));
		assert_zero(kpool_free(pool, filled(cell, sizes[i], 0xff)));
		assert_true(all_bytes_are(kpool_calloc(pool, sizes[i] / 4, 4), sizes[i], 0));
	}
}

TEST(alignment_is_honoured)
{
	struct kpool *pool = open_pool(64 * MIB);
	size_t page = getpagesize();

	for (size_t align = 1; align <= page; align *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			void *cell = kpool_alloc_aligned(pool, sizes[i], align);

			assert_int_equal((uintptr_t)cell % (align < 16 ? 16 : align), 0);
			assert_true(kpool_cell_size(pool, cell) >= (ssize_t)sizes[i]);
			assert_zero(kpool_free(pool, filled(cell, sizes[i], 1)));
		}
	}
	assert_null_errno(kpool_alloc_aligned(pool, 8, 0), EINVAL);
	assert_null_errno(kpool_alloc_aligned(pool, 8, 12), EINVAL);
	assert_null_errno(kpool_alloc_aligned(pool, 8, 2 * page), EINVAL);
	assert_null_errno(kpool_alloc_aligned(pool, 8, SIZE_MAX / 2 + 1), EINVAL);
	assert_null_errno(kpool_alloc_aligned(pool, 0, 64), EINVAL);
	assert_int_equal(live_cells(pool), 0);
}

TEST(realloc_keeps_the_contents)
{
	struct kpool *pool = open_pool(4 * MIB);
	void *cell = filled(kpool_realloc(pool, NULL, 1), 1, 'r');
	size_t size;

	for (size = 1; size < 500 * KIB; size *= 3) {
		cell = kpool_realloc(pool, cell, 3 * size);
		assert_true(all_bytes_are(cell, size, 'r'));
		filled(cell, 3 * size, 'r');
	}
	assert_null_errno(kpool_realloc(pool, cell, 5 * MIB), ENOMEM);
	assert_null_errno(kpool_realloc(pool, cell, 0), EINVAL);
	assert_ptr_equal(kpool_realloc(pool, cell, size - 1), cell);
	for (; size; size /= 3) {
		cell = kpool_realloc(pool, cell, size);
		assert_true(all_bytes_are(cell, size, 'r'));
	}
	assert_int_equal(kpool_cell_size(pool, cell), 16);
	assert_int_equal(live_cells(pool), 1);
}

TEST(realloc_shrinks_in_a_full_pool)
{
	static void *cells[2048];
	struct kpool *pool = open_pool(MIB);
	void *cell = filled(kpool_alloc(pool, 100 * KIB), 100 * KIB, 'r');

	exhaust(pool, KIB, cells, ARRAY_SIZE(cells));
	assert_true(all_bytes_are(kpool_realloc(pool, cell, 40 * KIB), 40 * KIB, 'r'));
}

TEST(bulk_allocation_is_all_or_nothing)
{
	struct kpool *pool = open_pool(MIB);
	void *cells[300], *bad;
	size_t done;

	assert_int_equal(kpool_alloc_bulk(pool, 4096, ARRAY_SIZE(cells), cells), -ENOMEM);
	assert_int_equal(live_cells(pool), 0);
	assert_zero(kpool_alloc_bulk(pool, 100, ARRAY_SIZE(cells), cells));
	assert_int_equal(live_cells(pool), 300);

	bad = cells[200];
	cells[200] = cells[0];
	assert_int_equal(kpool_free_bulk(pool, 300, cells, &done), -EINVAL);
	assert_int_equal(done, 200);
	cells[200] = bad;
	assert_zero(kpool_free_bulk(pool, 100, cells + 200, &done));
	assert_int_equal(done, 100);
	assert_int_equal(live_cells(pool), 0);
}

TEST(writes_to_free_cells_disturb_nothing)
{
	struct kpool *pool = open_pool(64 * MIB);
	void *cells[100];

	for (int round = 0; round < 3; round++) {
		assert_zero(kpool_alloc_bulk(pool, 64, ARRAY_SIZE(cells), cells));
		for (int i = 0; i < 100; i++)
			filled(cells[i], 64, i);
		for (int i = 0; i < 100; i++) {
			assert_true(all_bytes_are(cells[i], 64, i));
			assert_zero(kpool_free(pool, cells[i]));
			filled(cells[i], 64, 0xa5 + round);
		}
	}
	assert_int_equal(live_cells(pool), 0);
}

TEST(each_refused_call_counts_as_one_failure)
{
	static void *cells[2048];
	struct kpool *pool = open_pool(MIB);
	void *cell = kpool_alloc(pool, 100 * KIB), *more[4];
	uint64_t failures = 1;

	exhaust(pool, KIB, cells, ARRAY_SIZE(cells));
	assert_int_equal(heap_info(pool).failures, failures);
	for (size_t size = KIB; size <= 4 * MIB; size *= 8) {
		assert_null_errno(kpool_alloc(pool, size + 40 * KIB * (size > KIB)), ENOMEM);
		assert_null_errno(kpool_alloc_aligned(pool, size + 40 * KIB, 256), ENOMEM);
		assert_errno(kpool_alloc_bulk(pool, size + 40 * KIB, 4, more), ENOMEM);
		assert_null_errno(kpool_realloc(pool, cell, 200 * KIB + size), ENOMEM);
		assert_int_equal(heap_info(pool).failures, failures += 4);
	}
	assert_non_null(kpool_realloc(pool, cell, 30 * KIB));
	assert_int_equal(heap_info(pool).failures, failures);
}

/* Grows each of @count buffers by 4 KiB in turn. Returns how often they moved. */
static size_t grow_buffers(struct kpool *pool, char **buffers, size_t count, size_t end)
{
	size_t moves = 0;

	for (size_t size = 4 * KIB; size <= end; size += 4 * KIB) {
		for (size_t i = 0; i < count; i++) {
			char *grown = kpool_realloc(pool, buffers[i], size);

			note("%zu bytes", size);
			assert_non_null(grown);
			moves += buffers[i] && grown != buffers[i];
			buffers[i] = grown;
			grown[size - 1] = (char)(size / KIB + i);
		}
	}
	for (size_t size = 4 * KIB; size <= end; size += 4 * KIB) {
		for (size_t i = 0; i < count; i++)
			assert_int_equal(buffers[i][size - 1], (char)(size / KIB + i));
	}
	return moves;
}

TEST(a_growing_buffer_seldom_moves)
{
	char *buffer = NULL;

	assert_in_range(grow_buffers(open_pool(64 * MIB), &buffer, 1, 4 * MIB), 1, 11);
}

TEST(a_lone_buffer_can_grow_to_fill_its_heap)
{
	for (size_t limit = 2 * MIB; limit <= 32 * MIB; limit = limit * 7 / 2) {
		struct kpool *pool = open_pool(limit);
		char *buffer = NULL;

		assert_in_range(grow_buffers(pool, &buffer, 1, limit / 20 * 19 - 64 * KIB), 1, 13);
		assert_int_equal(heap_info(pool).failures, 0);
	}
}

TEST(buffers_that_grow_in_turn_stay_small)
{
	struct kpool *pool = open_pool(64 * MIB);
	char *buffers[4] = { NULL };

	assert_in_range(grow_buffers(pool, buffers, 4, MIB), 1, 4 * 11);
	assert_in_range(heap_info(pool).peak, 4 * MIB, 8 * 4 * MIB);
}

TEST(realloc_drops_its_headroom_rather_than_fail)
{
	struct kpool *pool = open_pool(8 * MIB);
	void *cell = filled(kpool_alloc(pool, 3 * MIB), 3 * MIB, 'r');

	assert_non_null(kpool_alloc(pool, 100 * KIB));
	assert_true(all_bytes_are(kpool_realloc(pool, cell, 3 * MIB + 200 * KIB), 3 * MIB, 'r'));
	assert_int_equal(heap_info(pool).failures, 0);
}

TEST(a_buffer_grows_in_place_past_a_limit_that_another_handle_has_raised)
{
	struct kpool *pool = open_pool(8 * MIB);
	void *buffer = kpool_alloc(pool, 7 * MIB);

	assert_zero(kpool_set_limit(open_handle(pool, 0, 0), 12 * MIB));
	assert_ptr_equal(kpool_realloc(pool, buffer, 10 * MIB), buffer);
}
