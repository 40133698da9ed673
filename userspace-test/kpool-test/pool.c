// SPDX-License-Identifier: GPL-2.0
/*
 * A pool's private cells: their sizes and alignment, which offsets may be freed, how a cell
 * grows in place, and when memory goes back.
 */
#include "support/test.h"

TEST(a_new_heap_is_empty)
{
	for_each_kind(kind) {
		struct kpool_ioc_info info = info_of(new_heap(kind, TEST_LIMIT));

		assert_int_equal(info.kind, kind);
		assert_int_equal(info.limit, TEST_LIMIT);
		assert_int_equal(info.window, 4 * TEST_LIMIT);
		assert_int_equal(info.handles, 1);
		assert_int_equal(info.chunks, 0);
		assert_int_equal(info.cells, 0);
		assert_int_equal(info.in_use, 0);
		assert_int_equal(info.failures, 0);
		assert_in_range(info.peak, info.usage, 64 * KIB);
	}
}

TEST(cells_are_aligned_and_counted)
{
	int pool = new_pool();
	uint64_t sum = 0;

	for (uint64_t cells = 1, bytes = 1; bytes < 4 * MIB; cells++, bytes = bytes * 3 / 2 + 1) {
		struct kpool_ioc_alloc arg = ARG(alloc, .bytes = bytes);
		struct kpool_ioc_info info;

		note("%" PRIu64 " bytes", bytes);
		assert_ok(call(pool, KPOOL_IOC_ALLOC, &arg));
		assert_int_equal((arg.offset | arg.bytes) % KPOOL_CELL_ALIGN, 0);
		assert_in_range(arg.bytes, bytes, bytes + bytes / 4 + KPOOL_CELL_ALIGN);
		assert_int_equal(try_cell_size(pool, arg.offset), arg.bytes);
		sum += arg.bytes;
		info = info_of(pool);
		assert_int_equal(info.in_use, sum);
		assert_int_equal(info.private_bytes, sum);
		assert_int_equal(info.cells, cells);
		assert_int_equal(info.private_cells, cells);
		assert_in_range(info.usage, sum, info.peak);
	}
}

TEST(alignment_is_a_power_of_two_up_to_a_page)
{
	const uint64_t bad[] = { 3,	     24,	 PAGE - 1,
				 2 * PAGE,   1ULL << 32, (1ULL << 32) + 16,
				 1ULL << 63, UINT64_MAX };

	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);

		for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
			assert_errno(try_alloc_aligned(fd, 8, bad[i]), EINVAL);
		assert_int_equal(info_of(fd).in_use, 0);
		for (uint64_t align = 1; align <= PAGE; align *= 2) {
			uint64_t least = kind == KPOOL_KIND_POOL ? KPOOL_CELL_ALIGN : 1;

			for (int i = 0; i < 10; i++)
				assert_int_equal(
					assert_ok(try_alloc_aligned(fd, random_size(15), align)) %
						MAX(align, least),
					0);
		}
	}
}

TEST(sizes_never_wrap)
{
	const uint64_t huge[] = { TEST_LIMIT,	     KPOOL_ALLOC_MAX + 1, UINT32_MAX,
				  (1ULL << 32) + 16, INT64_MAX,		  1ULL << 63,
				  UINT64_MAX - PAGE, UINT64_MAX - 15,	  UINT64_MAX };

	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		struct kpool_ioc_info before;

		alloc(fd, 1);
		before = info_of(fd);
		assert_errno(try_alloc(fd, 0), EINVAL);
		for (size_t i = 0; i < ARRAY_SIZE(huge); i++) {
			assert_errno(try_alloc(fd, huge[i]), ENOMEM);
			assert_errno(try_alloc_aligned(fd, huge[i], PAGE), ENOMEM);
		}
		assert_unchanged(fd, &before);
		assert_int_equal(info_of(fd).failures, 2 * ARRAY_SIZE(huge));
	}
}

TEST(only_the_start_of_a_live_cell_can_be_freed)
{
	int pool = new_pool();
	uint64_t small = alloc(pool, 64), large = alloc(pool, 300 * KIB);
	uint64_t freed_small = alloc(pool, 64), freed_large = alloc(pool, 300 * KIB);
	uint64_t window = info_of(pool).window;
	const uint64_t bad[] = { freed_small,
				 freed_large,
				 small + 1,
				 small + 16,
				 large + 16,
				 large + PAGE,
				 1,
				 16,
				 window - 16,
				 window,
				 window + small,
				 small + (1ULL << 32),
				 small + (1ULL << 63),
				 -small,
				 UINT64_MAX };
	struct kpool_ioc_info before;

	assert_ok(try_free(pool, freed_small));
	assert_ok(try_free(pool, freed_large));
	before = info_of(pool);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		note("offset %#" PRIx64, bad[i]);
		assert_errno(try_free(pool, bad[i]), EINVAL);
		assert_errno(try_share(pool, bad[i], 0, NULL), EINVAL);
		assert_errno(try_cell_size(pool, bad[i]), EINVAL);
	}
	assert_ok(try_free(pool, 0));
	assert_errno(try_share(pool, 0, 0, NULL), EINVAL);
	assert_errno(try_cell_size(pool, 0), EINVAL);
	assert_errno(try_free(new_pool(), small), EINVAL);
	assert_unchanged(pool, &before);
}

TEST(free_neighbours_merge)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
	uint64_t *cells;
	int pool;

	arg.reserve = arg.chunk_size = MIB;
	pool = open_heap(arg);
	cells = alloc_many(pool, 16, MIB / 16);
	/* The odd ones then have a free neighbour on each side. */
	for (int i = 0; i < 16; i++)
		assert_ok(try_free(pool, cells[i < 8 ? 2 * i : 2 * i - 15]));
	alloc(pool, MIB);
	assert_int_equal(info_of(pool).chunks, 1);
}

TEST(empty_chunks_go_back_unasked)
{
	int pool = new_pool();
	uint64_t *cells = alloc_many(pool, 16, MIB);

	assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, 16, NULL));
	assert_eventually(info_of(pool).usage < 8 * MIB);
}

TEST(a_long_trim_goes_on_to_the_end)
{
	int pool = new_pool();
	uint64_t before = info_of(pool).usage;
	uint64_t *cells = alloc_many(pool, 24, MIB);

	assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, 24, NULL));
	assert_int_equal(trimmed_usage(pool), before);
}

TEST(trim_returns_all_but_the_reserve)
{
	for (uint64_t reserve = 0; reserve <= MIB; reserve += MIB) {
		struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
		struct kpool_ioc_info before;
		uint64_t cells[200];
		int pool;

		arg.reserve = reserve;
		pool = open_heap(arg);
		before = info_of(pool);
		assert_true(before.usage > reserve);
		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = alloc(pool, random_size(18));
		assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, ARRAY_SIZE(cells), NULL));
		assert_int_equal(trimmed_usage(pool), before.usage);
		assert_int_equal(info_of(pool).chunks, before.chunks);
	}
}

TEST(random_replacement_disturbs_no_live_cell)
{
	struct kpool_ioc_alloc live[512] = { { 0 } };
	int pool = new_pool();
	char *window = map_window(pool);
	uint64_t in_use = 0;

	for (unsigned int round = 0; round < scaled(20000); round++) {
		struct kpool_ioc_alloc *cell = &live[random_below(ARRAY_SIZE(live))];

		assert_true(is_filled(window + cell->offset, cell->bytes, cell->offset));
		assert_ok(try_free(pool, cell->offset));
		in_use -= cell->bytes;
		*cell = ARG(alloc, .bytes = random_size(one_in(100) ? 18 : 12),
			    .align = one_in(8) ? 1 << random_below(13) : 0);
		assert_ok(call(pool, KPOOL_IOC_ALLOC, cell));
		fill(window + cell->offset, cell->bytes, cell->offset);
		in_use += cell->bytes;
		if (one_in(200))
			trim(pool);
	}
	assert_int_equal(info_of(pool).in_use, in_use);
}

TEST(the_largest_allocation_works)
{
	const uint64_t limit = KPOOL_ALLOC_MAX + 64 * MIB;

	skip_unless(is_full_run() && sizeof(void *) == 8 &&
			    MIN(parameter("heap_limit"),
				MIN(parameter("user_limit"), parameter("total_limit"))) >=
				    limit + total("usage"),
		    "a full 64-bit run, and limits that leave room for 1 GiB");
	for_each_kind(kind) {
		int fd = new_heap(kind, limit);
		char *memory = map_window(fd) + alloc(fd, KPOOL_ALLOC_MAX);

		for (uint64_t end = 64 * MIB; end <= KPOOL_ALLOC_MAX; end += 64 * MIB)
			assert_int_equal(write_signal(memory + end - 1), 0);
		release_heaps();
	}
}

TEST(a_cell_grows_where_it_lies_to_fill_its_heap)
{
	int pool = new_heap(KPOOL_KIND_POOL, 8 * MIB);
	uint64_t cell = alloc(pool, 100 * KIB), size = 100 * KIB;
	char *memory = map_window(pool) + cell;
	int64_t granted;

	fill(memory, size, 1);
	while ((granted = try_grow(pool, cell, size + 60 * KIB)) > 0) {
		assert_true((uint64_t)granted >= size + 60 * KIB);
		size = granted;
		assert_zero(write_signal(memory + size - 1));
	}
	assert_errno(granted, ENOSPC);
	assert_true(size > 7 * MIB && is_filled(memory, 100 * KIB, 1));
	assert_int_equal(try_grow(pool, cell, 1), size);
	assert_int_equal(try_cell_size(pool, cell), size);
	assert_int_equal(info_of(pool).private_bytes, size);
	assert_zero(info_of(pool).failures);
	assert_ok(try_free(pool, cell));
	assert_zero(info_of(pool).private_bytes);
}

TEST(a_cell_grows_only_for_its_owner_and_into_free_space)
{
	int pool = new_pool();
	uint64_t first = alloc(pool, MIB), second = alloc(pool, MIB), small = alloc(pool, 16);

	assert_errno(try_grow(pool, first, second - first + 1), ENOSPC);
	assert_errno(try_grow(pool, small, 17), ENOSPC);
	assert_errno(try_grow(pool, second, UINT64_MAX), ENOSPC);
	assert_errno(try_grow(pool, second, 0), EINVAL);
	assert_errno(try_grow(pool, 0, MIB), EINVAL);
	assert_errno(try_grow(pool, second + 16, 2 * MIB), EINVAL);
	assert_errno(try_grow(new_writer(pool), second, 2 * MIB), EPERM);
	assert_ok(try_share(pool, second, 0, NULL));
	assert_errno(try_grow(pool, second, 2 * MIB), EPERM);
	assert_int_equal(info_of(pool).private_bytes, MIB + 16);
}
