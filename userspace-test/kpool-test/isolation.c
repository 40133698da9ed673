// SPDX-License-Identifier: GPL-2.0
/*
 * No heap shows another's bytes, and no cell is reused while I/O could still reach it. The
 * tests pin pages with vmsplice(), and read the pipe afterwards to see that nobody wrote there.
 */
#include <sys/uio.h>

#include "support/test.h"

#define PINNED_BYTES (4 * PAGE)
#define PINNED_CELL (2 * MIB)

/* Visits whole chunks, and so the slack around allocations too. */
static void for_each_chunk(int fd, void (*visit)(char *start, size_t bytes))
{
	char *window = map_window(fd);
	struct table chunks;

	for (open_table(&chunks, heap_path(info_of(fd).id, "chunks")); next_row(&chunks);)
		visit(window + number_in(&chunks, "offset"), number_in(&chunks, "size"));
}

static void expect_zeroes_and_soil(char *start, size_t bytes)
{
	assert_true(is_zero(start, bytes));
	fill(start, bytes, 1);
}

TEST(no_new_heap_shows_an_old_heaps_bytes)
{
	for (int round = 0; round < 3; round++) {
		for_each_kind(kind) {
			struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, kind, "reused");
			int fd;

			arg.reserve = round * 100 * KIB;
			fd = open_heap(arg);
			for (uint64_t bytes = 1; bytes < 3 * MIB; bytes *= 8)
				alloc(fd, bytes);
			for_each_chunk(fd, expect_zeroes_and_soil);
			release_heaps();
		}
	}
}

TEST(heaps_have_separate_windows)
{
	int first = new_pool(), second = new_pool();
	char *first_window = map_window(first), *second_window = map_window(second);
	uint64_t cell = alloc(first, MIB), twin;

	fill(first_window + cell, MIB, 1);
	assert_int_equal(read_signal(second_window + cell), SIGBUS);
	twin = alloc(second, MIB);
	assert_true(is_zero(second_window + twin, MIB));
	assert_ok(try_free(second, twin));
	trim(second);
	assert_true(is_filled(first_window + cell, MIB, 1));
}

TEST(returned_pages_leave_their_old_mappings)
{
	int old = new_pool(), next = new_pool();
	uint64_t cell = alloc(old, MIB);
	char *memory = map_window(old) + cell;

	fill(memory, MIB, 1);
	assert_ok(try_free(old, cell));
	trim(old);
	fill(map_window(next) + alloc(next, MIB), MIB, 2);
	for (size_t at = 0; at < MIB; at += PAGE)
		assert_int_equal(read_signal(memory + at), SIGBUS);
}

/* Returns a pipe that refers to the pages themselves, not to a copy. */
static int pin_bytes(char *memory, size_t bytes)
{
	struct iovec range = { memory, bytes };
	int ends[2];

	fill(memory, bytes, 1);
	assert_sys(pipe(ends));
	assert_int_equal(vmsplice(ends[1], &range, 1, 0), bytes);
	close(ends[1]);
	return ends[0];
}

static int pin(char *memory)
{
	return pin_bytes(memory, PINNED_BYTES);
}

static void unpin(int pipe_end)
{
	char *copy = scratch(PINNED_BYTES);
	ssize_t bytes = read(pipe_end, copy, PINNED_BYTES);

	assert_true(bytes > 0 && is_filled(copy, bytes, 1));
	close(pipe_end);
}

static uint64_t alloc_pages(int fd)
{
	return assert_ok(try_alloc_aligned(fd, PINNED_CELL, PAGE));
}

static void release(int fd, uint64_t offset)
{
	free_or_reset(fd, offset);
	trim(fd);
}

TEST(a_pinned_page_stays_counted_and_is_not_reused)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t baseline = info_of(fd).usage, offset = alloc_pages(fd);
		char *window = map_window(fd);
		int pipe_end = pin(window + offset);
		struct kpool_ioc_info info;

		release(fd, offset);
		info = info_of(fd);
		assert_in_range(info.pinned, PINNED_BYTES, PINNED_CELL);
		assert_true(info.usage >= baseline + info.pinned);
		assert_true(total("pinned") >= PINNED_BYTES);
		assert_int_equal(read_signal(window + offset), SIGBUS);

		offset = alloc_pages(fd);
		assert_true(is_zero(window + offset, PINNED_CELL));
		fill(window + offset, PINNED_CELL, 2);
		release(fd, offset);
		unpin(pipe_end);
		assert_eventually(trimmed_usage(fd) == baseline);
		assert_int_equal(info_of(fd).pinned, 0);
	}
}

TEST(a_pinned_page_outlives_its_heap_and_still_counts)
{
	int pool, pipe_end;
	char *window;

	require_idle_device();
	assert_eventually(!total("pinned"));
	pool = new_pool();
	window = map_window(pool);
	pipe_end = pin(window + alloc_pages(pool));
	unmap(window);
	close(pool);
	assert_eventually(total("pinned") == PINNED_BYTES);
	assert_true(total("usage") >= PINNED_BYTES);

	pool = new_pool();
	fill(map_window(pool) + alloc_pages(pool), PINNED_CELL, 2);
	unpin(pipe_end);
	assert_eventually(!total("pinned"));
}

/* A small cell, one that shares pages at its ends, one of whole pages, and one of huge folios. */
static const uint64_t departing_sizes[] = { 48, 70000, 128 * KIB, 4 * MIB };

/* Takes and overwrites whatever a cell of @bytes may have left free. */
static void overwrite_free_space(int fd, char *window, uint64_t bytes)
{
	for (int i = 0; i < (bytes < PAGE ? 300 : 2); i++)
		memset(window + alloc(fd, bytes), 2, MIN(bytes, PINNED_BYTES));
}

enum death {
	PRIVATE,
	LAST_HOLD,
	UNKEPT,
	SWEPT,
	DEATHS
};

/* Returns a pipe that pins the start of a cell that has died after its user's departure. */
static int pin_and_depart(int pool, char *window, uint64_t bytes, enum death death)
{
	int leaver = new_writer(pool);
	uint64_t cell = alloc(leaver, bytes);
	int pipe_end = pin_bytes(window + cell, MIN(bytes, PINNED_BYTES));
	struct kpool_ioc_ref ref;

	if (death != PRIVATE)
		assert_ok(try_share(leaver, cell, death == LAST_HOLD ? 0 : KPOOL_SHARE_KEEP, &ref));
	close(leaver);
	if (death == UNKEPT)
		assert_ok(call_on_ref(pool, KPOOL_IOC_UNKEEP, ref));
	if (death == SWEPT) {
		assert_ok(call_plain(pool, KPOOL_IOC_GC_BEGIN));
		assert_int_equal(try_sweep(pool), 1);
	}
	return pipe_end;
}

TEST(a_departed_handles_pinned_cell_is_not_reused_and_comes_back)
{
	int pool = new_pool();
	uint64_t baseline = info_of(pool).usage;
	char *window = map_window(pool);

	for (size_t i = 0; i < ARRAY_SIZE(departing_sizes) * DEATHS; i++) {
		uint64_t bytes = departing_sizes[i / DEATHS];
		int pipe_end = pin_and_depart(pool, window, bytes, i % DEATHS);
		int next = new_writer(pool);

		note("%" PRIu64 " bytes, death %zu", bytes, i % DEATHS);
		assert_true(info_of(pool).pinned);
		overwrite_free_space(next, window, bytes);
		close(next);
		trim(pool);
		unpin(pipe_end);
		assert_eventually(trimmed_usage(pool) == baseline);
		assert_zero(info_of(pool).pinned + info_of(pool).cells);
	}
}

TEST(waiting_cells_come_back_unasked_or_go_with_their_heap)
{
	int pool = new_pool();
	char *window = map_window(pool);
	int pipe_end = pin_and_depart(pool, window, 48, PRIVATE);

	assert_int_equal(info_of(pool).pinned, 48);
	unpin(pipe_end);
	assert_eventually(!info_of(pool).pinned);
	assert_zero(info_of(pool).cells);

	pipe_end = pin_and_depart(pool, window, 48, LAST_HOLD);
	unmap(window);
	close(pool);
	unpin(pipe_end);
}

TEST(one_pinned_page_does_not_hold_up_a_departed_handles_large_cell)
{
	int pool = new_heap(KPOOL_KIND_POOL, 2 * MIB);
	char *window = map_window(pool);
	int pipe_end = pin_and_depart(pool, window, 3 * MIB / 2, PRIVATE);

	assert_int_equal(info_of(pool).pinned, PINNED_BYTES);
	memset(window + alloc(pool, 3 * MIB / 2), 2, 3 * MIB / 2);
	unpin(pipe_end);
}

TEST(an_arena_does_not_reuse_what_a_departed_writer_left_pinned)
{
	for (size_t i = 0; i < ARRAY_SIZE(departing_sizes) * 4; i++) {
		struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ARENA, NULL);
		uint64_t bytes = departing_sizes[i / 4], mark;
		int arena, leaver, pipe_end;
		char *window;

		note("case %zu", i);
		arg.reserve = i & 1 ? bytes + PAGE : 0;
		arena = open_heap(arg);
		window = map_window(arena);
		alloc(arena, 8);
		mark = save(arena);
		leaver = new_writer(arena);
		pipe_end = pin_bytes(window + alloc(leaver, bytes), MIN(bytes, PINNED_BYTES));
		close(leaver);
		for (int round = 0; round < 2; round++) {
			assert_ok(i & 2 ? try_rewind(arena, mark) :
					  call_plain(arena, KPOOL_IOC_RESET));
			overwrite_free_space(arena, window, bytes);
		}
		unpin(pipe_end);
		assert_ok(call_plain(arena, KPOOL_IOC_RESET));
		assert_zero(info_of(arena).in_use);
		release_heaps();
	}
}

/* The cells lie in what was one large cell, whose huge folios a pin keeps from being split. */
TEST(a_pin_beside_freed_pages_loses_nothing_and_delays_them_only)
{
	int pool = new_pool(), pipe_end;
	char *window = map_window(pool);
	uint64_t cells[16];

	assert_ok(try_free(pool, alloc(pool, 4 * MIB)));
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
		cells[i] = alloc(pool, 256 * KIB);
		fill(window + cells[i], 256 * KIB, i);
	}
	pipe_end = pin(window + cells[1]);
	for (size_t i = 1; i < ARRAY_SIZE(cells); i += 2)
		assert_ok(try_free(pool, cells[i]));
	trim(pool);
	assert_true(info_of(pool).pinned >= PINNED_BYTES);
	unpin(pipe_end);
	assert_eventually(trimmed_usage(pool) < 2 * MIB + 64 * KIB);
	assert_zero(info_of(pool).pinned);
	for (size_t i = 0; i < ARRAY_SIZE(cells); i += 2) {
		assert_true(is_filled(window + cells[i], 256 * KIB, i));
		assert_int_equal(read_signal(window + cells[i + 1]), SIGBUS);
	}
}

TEST(released_pins_make_room_before_a_refusal)
{
	int pool, pipe_end;
	char *window;

	require_idle_device();
	set_parameter("user_limit", 5 * MIB);
	for (int destroyed = 0; destroyed < 2; destroyed++) {
		pool = new_pool();
		window = map_window(pool);
		/* One huge folio of the cell stays pinned, where the machine has those. */
		pipe_end = pin_and_depart(pool, window, 4 * MIB, PRIVATE);
		if (destroyed) {
			unmap(window);
			close(pool);
		}
		unpin(pipe_end);
		alloc(new_pool(), 4 * MIB);
		release_heaps();
	}
}
