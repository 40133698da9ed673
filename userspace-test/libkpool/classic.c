// SPDX-License-Identifier: MIT
/* Faults that other allocators are known to have had. */
#include <sys/ioctl.h>

#include "support/library.h"

static void *cells[4096];

static uint64_t size_in_kernel(struct kpool *pool, void *cell)
{
	struct kpool_ioc_cell request = {
		.size = sizeof(request),
		.ref.offset = kpool_offset(pool, cell),
	};

	assert_zero(ioctl(kpool_fd(pool), KPOOL_IOC_CELL_SIZE, &request));
	return request.ref.bytes;
}

TEST(sizes_around_every_class_boundary_fit)
{
	struct kpool *pool = open_pool(64 * MIB);

	for (size_t edge = 16; edge <= 36 * KIB; edge += edge < KIB ? 16 : 128) {
		for (size_t size = edge - 1; size <= edge + 1; size++) {
			void *cell = kpool_alloc(pool, size);
			size_t usable = kpool_cell_size(pool, cell);

			assert_in_range(usable, size, size + 15 + size / 8);
			assert_true(size_in_kernel(pool, cell) >= usable);
			assert_int_equal((uintptr_t)cell % 16, 0);
			assert_zero(kpool_free(pool, cell));
		}
	}
	assert_int_equal(live_cells(pool), 0);
}

TEST(an_exact_fit_takes_no_new_lease)
{
	struct kpool *arena = open_arena(MIB);
	char *first = kpool_arena_alloc(arena, 8);
	uint64_t leased = heap_info(arena).in_use;

	assert_ptr_equal(kpool_arena_alloc(arena, leased - 16), first + 8);
	assert_ptr_equal(kpool_arena_alloc_aligned(arena, 8, 8), first + leased - 8);
	assert_int_equal(heap_info(arena).in_use, leased);
	assert_non_null(kpool_arena_alloc_bytes(arena, 1));
	assert_true(heap_info(arena).in_use > leased);
}

TEST(a_block_sized_request_overruns_nothing)
{
	struct kpool *arena = open_arena(16 * MIB), *pool = open_pool(16 * MIB);
	size_t sizes[27];
	int count = 0;

	for (size_t block = KIB; block <= 256 * KIB; block *= 2) {
		for (size_t size = block - 1; size <= block + 1; size++, count++) {
			sizes[count] = size;
			cells[2 * count] =
				filled(kpool_arena_alloc_bytes(arena, size), size, count);
			cells[2 * count + 1] = filled(kpool_alloc(pool, size), size, count);
		}
	}
	for (int i = 0; i < 2 * count; i++)
		assert_true(all_bytes_are(cells[i], sizes[i / 2], i / 2));
}

TEST(the_one_extent_that_fits_is_found)
{
	struct kpool *pool = open_pool_with(OPTIONS(.limit = 3 * MIB, .chunk_size = 2 * MIB));
	void *hole = kpool_alloc(pool, 700000);

	exhaust(pool, 4096, cells, ARRAY_SIZE(cells));
	assert_null_errno(kpool_alloc(pool, 665000), ENOMEM);
	assert_zero(kpool_free(pool, hole));
	assert_non_null(kpool_alloc(pool, 665000));
}

TEST(one_byte_cells_do_not_overlap)
{
	struct kpool *arena = open_arena(MIB), *pool = open_pool(64 * MIB);

	for (int i = 0; i < 4096; i++)
		cells[i] = filled(i % 2 ? kpool_alloc(pool, 1) : kpool_arena_alloc_bytes(arena, 1),
				  1, i / 2);
	for (int i = 0; i < 4096; i++)
		assert_true(all_bytes_are(cells[i], 1, i / 2));
}

TEST(figures_do_not_drift)
{
	struct kpool *arena = open_arena(MIB), *pool = open_pool(MIB);

	for (int round = 0; round < 8; round++) {
		uint64_t mark, at_mark;

		assert_non_null(kpool_arena_alloc(arena, 100 + round));
		assert_zero(kpool_arena_save(arena, &mark));
		at_mark = heap_info(arena).in_use;
		assert_non_null(kpool_arena_alloc(arena, 1 + 1000 * round));
		assert_zero(kpool_arena_rewind(arena, mark));
		assert_null(kpool_arena_alloc(arena, MIB));
		assert_int_equal(heap_info(arena).in_use, at_mark);
		assert_zero(kpool_arena_reset(arena));
		assert_int_equal(heap_info(arena).in_use, 0);

		assert_zero(kpool_free(pool, filled(kpool_alloc(pool, 100), 100, 1)));
		assert_null(kpool_alloc(pool, MIB));
		assert_int_equal(heap_info(pool).in_use, 0);
	}
}

TEST(realloc_does_not_copy_a_neighbour)
{
	struct kpool *pool = open_pool(64 * MIB);
	char *grown;

	for (int i = 0; i < 64; i++)
		cells[i] = filled(kpool_alloc(pool, 32), 32, i == 30 ? 'r' : 'n');
	grown = kpool_realloc(pool, cells[30], 2000);
	assert_true(all_bytes_are(grown, 32, 'r'));
	assert_true(all_bytes_are(grown + 32, 2000 - 32, 0));
}

/* Blocks of 2 MiB are more than reset keeps, so an old lease would point at no page. */
TEST(reset_leaves_no_lease_in_a_returned_block)
{
	struct kpool *arena;

	assert_zero(kpool_arena_open(&arena, NULL, OPTIONS(.chunk_size = 2 * MIB)));
	track(arena);
	for (int round = 0; round < 3; round++) {
		assert_true(all_bytes_are(kpool_arena_alloc(arena, 100), 100, 0));
		filled(kpool_arena_alloc(arena, 100), 100, 1);
		assert_zero(kpool_arena_reset(arena));
		assert_true(kpool_usage(arena) < MIB);
	}
}

TEST(whatever_is_allocated_can_be_touched)
{
	struct kpool *pool = open_pool(2 * MIB);

	for (size_t size = 1000; size < MIB; size *= 9) {
		size_t count = exhaust(pool, size, cells, ARRAY_SIZE(cells));

		assert_true(count * size > MIB);
		for (size_t i = 0; i < count; i++)
			assert_true(all_bytes_are(cells[i], size, (int)i));
		assert_zero(kpool_free_bulk(pool, count, cells, NULL));
		assert_zero(kpool_trim(pool));
	}
}

static void grow(struct kpool *pool)
{
	require(!kpool_alloc_bulk(pool, 1000, ARRAY_SIZE(cells), cells));
	require(!kpool_free_bulk(pool, 100, cells, NULL));
	share_new(pool, MIB, 0);
}

TEST(what_a_dead_process_grew_is_returned)
{
	struct kpool *pool = open_pool(64 * MIB);
	uint64_t baseline = kpool_usage(pool);
	pid_t child = start_stopped_child(grow, pool);

	assert_true(kpool_usage(pool) > 4 * MIB);
	kill_and_reap(child);
	assert_int_equal(live_cells(pool), 0);
	assert_int_equal(kpool_usage(pool), baseline);
}
