// SPDX-License-Identifier: GPL-2.0
/*
 * Faults that other allocators have had: a size in the wrong class, a forgotten header, a free
 * extent that the search misses, figures that drift. Each test shows that the device lacks one
 * kind.
 */
#include "support/test.h"

#define CHUNK (64 * KIB)

/* An overlap shows at the ends, and a short cell at its last byte. */
static void assert_neighbours_are_apart(int fd, char *window, uint64_t bytes)
{
	uint64_t offsets[3], edge = MIN(bytes, 64);
	struct kpool_ioc_alloc_array arg =
		ARG(alloc_array, .count = 3, .offsets = address_of(offsets), .bytes = bytes);

	note("%" PRIu64 " bytes", bytes);
	assert_ok(call(fd, KPOOL_IOC_ALLOC_ARRAY, &arg));
	assert_true(arg.bytes >= bytes);
	for (int i = 0; i < 3; i++) {
		uint64_t next = offsets[(i + 1) % 3];

		assert_true(MAX(offsets[i], next) - MIN(offsets[i], next) >= arg.bytes);
		fill(window + offsets[i] + arg.bytes - edge, edge, i);
	}
	for (int i = 0; i < 3; i++)
		assert_true(is_filled(window + offsets[i] + arg.bytes - edge, edge, i));
	assert_ok(info_of(fd).kind == KPOOL_KIND_POOL ?
			  call_array(fd, KPOOL_IOC_FREE_ARRAY, offsets, 3, NULL) :
			  call_plain(fd, KPOOL_IOC_RESET));
}

TEST(sizes_on_and_beside_every_class_boundary)
{
	int pool = new_pool();
	char *window = map_window(pool);

	/* Every multiple of 16 up to 1 KiB, then 32 steps to each doubling, then two. */
	for (uint64_t size = 16, step = 16; size <= (is_full_run() ? 4 * MIB : CHUNK);
	     size += step) {
		for (uint64_t bytes = size - 1; bytes <= size + 1; bytes++)
			assert_neighbours_are_apart(pool, window, bytes);
		if (size >= KIB && powerof2(size))
			step = size / (size < CHUNK && is_full_run() ? 32 : 2);
	}
	assert_int_equal(info_of(pool).in_use, 0);
}

TEST(requests_of_about_a_block_do_not_overrun_it)
{
	const int64_t differences[] = { -128, -64, -48, -32, -16, -8, -1, 0, 1, 16 };

	for_each_kind(kind) {
		for (uint64_t chunk = PAGE; chunk <= 2 * CHUNK; chunk *= 4) {
			int fd = new_heap_of_chunks(kind, chunk);
			char *window = map_window(fd);

			for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
				assert_neighbours_are_apart(fd, window, chunk + differences[i]);
		}
	}
}

TEST(an_exact_fit_opens_no_new_block)
{
	for_each_kind(kind) {
		int fd = new_heap_of_chunks(kind, CHUNK);

		alloc_many(fd, 8, CHUNK / 8);
		assert_int_equal(info_of(fd).chunks, 1);
		alloc(fd, 1);
		assert_int_equal(info_of(fd).chunks, 2);
	}
}

TEST(the_only_extent_that_fits_is_found)
{
	static const uint64_t cases[][2] = { { 700000, 665000 },
					     { 700000, 700000 },
					     { 70000, 69000 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
		uint64_t hole;
		int pool;

		arg.limit = 3 * MIB;
		arg.reserve = 2 * MIB;
		pool = open_heap(arg);
		alloc(pool, 10000);
		hole = alloc(pool, cases[i][0]);
		for (uint64_t bytes = MIB; bytes >= 256; bytes /= 2)
			while (try_alloc(pool, bytes) > 0)
				continue;
		assert_errno(try_alloc(pool, cases[i][1]), ENOMEM);
		assert_ok(try_free(pool, hole));
		assert_in_range(alloc(pool, cases[i][1]), hole - 256,
				hole + cases[i][0] - cases[i][1] + 256);
	}
}

TEST(one_byte_cells_do_not_overlap)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		unsigned char *window = (unsigned char *)map_window(fd);
		uint64_t offsets[5000];

		assert_ok(call(fd, KPOOL_IOC_ALLOC_ARRAY,
			       &ARG(alloc_array, .count = ARRAY_SIZE(offsets),
				    .offsets = address_of(offsets), .bytes = 1, .align = 1)));
		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
			assert_int_equal(window[offsets[i]]++, 0);
	}
}

static void allocate_and_fail(int fd)
{
	seed_random(run_options.seed);
	for (int i = 0; i < 50; i++)
		assert_ok(try_alloc_aligned(fd, random_size(16), 1 << random_below(8)));
	assert_errno(try_alloc(fd, TEST_LIMIT - PAGE), ENOMEM);
	assert_errno(try_alloc_aligned(fd, 8, 3), EINVAL);
}

TEST(an_arenas_figures_do_not_drift)
{
	int arena = new_arena();
	uint64_t settled = 0;

	for (uint64_t round = 1; round <= 20; round++) {
		uint64_t mark;

		alloc(arena, 24);
		mark = save(arena);
		allocate_and_fail(arena);
		assert_ok(try_rewind(arena, mark));
		assert_int_equal(info_of(arena).in_use, 24);
		allocate_and_fail(arena);
		assert_ok(call_plain(arena, KPOOL_IOC_RESET));
		assert_int_equal(info_of(arena).in_use, 0);
		assert_int_equal(info_of(arena).failures, 2 * round);
		assert_ok(try_check(arena, 0));
		if (round <= 10)
			settled = MAX(settled, info_of(arena).usage);
		assert_true(info_of(arena).usage <= settled);
	}
}

TEST(a_pools_figures_do_not_drift)
{
	int pool = new_pool();
	struct kpool_ioc_info before = info_of(pool);

	for (uint64_t round = 1; round <= 10; round++) {
		int visitor = new_writer(pool);

		allocate_and_fail(visitor);
		close(visitor);
		assert_unchanged(pool, &before);
		assert_int_equal(trimmed_usage(pool), before.usage);
		assert_int_equal(info_of(pool).failures, round);
	}
}

/* The device has no realloc, so a caller that moves a cell copies as much as CELL_SIZE says. */
TEST(a_cells_size_never_reaches_into_its_neighbour)
{
	int pool = new_pool();
	char *window = map_window(pool);
	uint64_t cells[300];

	for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
		cells[i] = alloc(pool, random_size(14));
		fill(window + cells[i], assert_ok(try_cell_size(pool, cells[i])), i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		assert_true(is_filled(window + cells[i], try_cell_size(pool, cells[i]), i));
}

/* A device's arena keeps a fixed amount warm, so these blocks are larger than that. */
TEST(reset_does_not_go_on_using_a_block_that_it_returned)
{
	int arena = new_heap_of_chunks(KPOOL_KIND_ARENA, 2 * MIB);
	char *window = map_window(arena);

	for (int round = 0; round < 3; round++) {
		assert_int_equal(write_signal(window + alloc(arena, 8)), 0);
		assert_ok(call_plain(arena, KPOOL_IOC_RESET));
		assert_int_equal(info_of(arena).chunks, 0);
	}
}

TEST(all_that_a_full_heap_handed_out_can_be_touched)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, 2 * MIB);
		char *window = map_window(fd);

		for (uint64_t bytes = 700001; bytes > 100; bytes /= 3) {
			int64_t offset;

			while ((offset = try_alloc(fd, bytes)) > 0)
				fill(window + offset, bytes, 1);
			assert_errno(offset, ENOMEM);
		}
	}
}

TEST(memory_that_a_dead_process_grew_is_returned)
{
	int pool = new_pool();
	uint64_t baseline = info_of(pool).usage;
	char *window = map_window(pool);
	_Atomic int *stage = scratch(sizeof(*stage));
	pid_t grower = spawn();

	if (!grower) {
		int own = new_writer(pool);

		alloc_many(own, 5000, 100);
		fill(window + new_shared(own, 4 * MIB).offset, 4 * MIB, 1);
		*stage = 1;
		pause();
	}
	await(stage, 1);
	kill_and_reap(grower);
	/* Unasked, that takes seconds.  A short run leaves the wait to the pool's own test. */
	if (is_full_run())
		assert_eventually(info_of(pool).usage < 4 * MIB);
	assert_eventually(trimmed_usage(pool) == baseline);
}
