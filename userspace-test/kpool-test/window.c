// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping the window, and the pages that come and go under a mapping. An offset has memory
 * exactly while it lies in a chunk, and gives SIGBUS otherwise.
 */
#include "support/test.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define SMALL_LIMIT MIB

static bool is_in_a_chunk(uint64_t id, uint64_t offset)
{
	struct table chunks;
	bool found = false;

	for (open_table(&chunks, heap_path(id, "chunks")); next_row(&chunks);)
		found |= offset - number_in(&chunks, "offset") < number_in(&chunks, "size");
	return found;
}

static void assert_only_chunks_are_backed(int fd, const char *window)
{
	struct kpool_ioc_info info = info_of(fd);
	bool *backed = scratch(info.window / PAGE);
	struct table chunks;

	for (open_table(&chunks, heap_path(info.id, "chunks")); next_row(&chunks);)
		memset(backed + number_in(&chunks, "offset") / PAGE, true,
		       number_in(&chunks, "size") / PAGE);
	assert_false(backed[0]);
	for (size_t page = 0; page < info.window / PAGE; page++) {
		note("page %zu", page);
		assert_int_equal(read_signal(window + page * PAGE), backed[page] ? 0 : SIGBUS);
	}
}

TEST(bad_mappings_are_refused)
{
	int pool = new_pool();
	uint64_t window = info_of(pool).window;

	assert_errno(try_map(fresh_handle(), PAGE, PROT_READ, MAP_SHARED, 0), EBADFD);
	assert_errno(try_map(pool, PAGE, READ_WRITE, MAP_PRIVATE, 0), EINVAL);
	assert_errno(try_map(pool, PAGE, PROT_READ, MAP_PRIVATE, 0), EINVAL);
	assert_errno(try_map(pool, window + 1, READ_WRITE, MAP_SHARED, 0), EINVAL);
	assert_errno(try_map(pool, PAGE, READ_WRITE, MAP_SHARED, window), EINVAL);
	assert_errno(try_map(pool, 2 * PAGE, READ_WRITE, MAP_SHARED, window - PAGE), EINVAL);
	assert_errno(try_map(pool, PAGE, READ_WRITE, MAP_SHARED, 1ULL << 43), EINVAL);
	assert_errno(try_map(pool, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, 0), EACCES);
	assert_sys_errno(mprotect(map_window(pool), PAGE, PROT_READ | PROT_EXEC), EACCES);
	assert_ok(try_map(pool, PAGE, READ_WRITE, MAP_SHARED, window - PAGE));
}

TEST(the_window_follows_the_limit)
{
	struct kpool_ioc_info by_default = info_of(new_heap(KPOOL_KIND_POOL, 0));
	uint64_t most = parameter("heap_limit");

	assert_int_equal(info_of(new_heap(KPOOL_KIND_POOL, MIB + 1)).window, 6 * MIB);
	assert_int_equal(by_default.limit, sizeof(void *) == 4 ? MIN(most, 128 * MIB) : most);
	assert_int_equal(by_default.window, roundup(4 * by_default.limit, 2 * MIB));
	assert_int_equal(info_of(new_heap(KPOOL_KIND_ARENA, UINT64_MAX)).limit, most);
}

TEST(only_unbacked_pages_give_sigbus)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, SMALL_LIMIT / 2);
		char *window = map_window(fd);

		for (uint64_t bytes = 10; bytes < SMALL_LIMIT / 6; bytes *= 3)
			alloc(fd, bytes);
		trim(fd);
		assert_only_chunks_are_backed(fd, window);
	}
}

TEST(parts_of_the_window_map_the_same_memory)
{
	int pool = new_pool();
	uint64_t cell = assert_ok(try_alloc_aligned(pool, 3 * PAGE, PAGE));
	char *whole = map_window(pool), *part = scratch(PAGE), *moved = scratch(PAGE);

	fill(whole + cell + PAGE, PAGE, 1);
	assert_ptr_equal(mmap(part, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, pool,
			      cell + PAGE),
			 part);
	assert_true(is_filled(part, PAGE, 1));
	assert_ptr_equal(mremap(part, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved), moved);
	fill(moved, PAGE, 2);
	assert_true(is_filled(whole + cell + PAGE, PAGE, 2));

	assert_sys(madvise(whole + cell, 3 * PAGE, MADV_DONTNEED));
	assert_sys(mprotect(whole + cell + PAGE, PAGE, PROT_READ));
	assert_true(is_filled(whole + cell + PAGE, PAGE, 2));

	assert_ok(try_free(pool, cell));
	trim(pool);
	assert_int_equal(read_signal(moved), SIGBUS);
	assert_int_equal(read_signal(whole + cell + PAGE), SIGBUS);
}

TEST(a_mapping_cannot_grow_past_the_window)
{
	int pool = new_pool();
	char *last = scratch(PAGE);

	assert_ptr_equal(mmap(last, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, pool,
			      info_of(pool).window - PAGE),
			 last);
	assert_ptr_equal(mremap(last, PAGE, 2 * PAGE, MREMAP_MAYMOVE), MAP_FAILED);
}

static void watch_growth_and_return(int reader, const uint64_t *offset, _Atomic int *stage)
{
	char *window = map_window(reader);

	*stage = 1;
	await(stage, 2);
	assert_true(is_filled(window + *offset, 4 * MIB, 1));
	*stage = 3;
	await(stage, 4);
	assert_int_equal(read_signal(window + *offset), SIGBUS);
	assert_int_equal(read_signal(window + *offset + 4 * MIB - 1), SIGBUS);
	*stage = 5;
	await(stage, 6);
	assert_true(is_filled(window + *offset, 4 * MIB, 2));
}

TEST(another_process_sees_growth_and_return)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT), reader = new_reader(fd);
		uint64_t *offset = scratch(sizeof(*offset));
		_Atomic int *stage = scratch(sizeof(*stage));
		pid_t watcher = spawn();
		char *window;

		if (!watcher) {
			watch_growth_and_return(reader, offset, stage);
			_exit(0);
		}
		window = map_window(fd);
		await(stage, 1);
		*offset = alloc(fd, 4 * MIB);
		fill(window + *offset, 4 * MIB, 1);
		*stage = 2;

		await(stage, 3);
		free_or_reset(fd, *offset);
		assert_true(trimmed_usage(fd) < MIB);
		assert_false(is_in_a_chunk(info_of(fd).id, *offset));
		*stage = 4;

		await(stage, 5);
		*offset = alloc(fd, 4 * MIB);
		assert_true(is_zero(window + *offset, 4 * MIB));
		fill(window + *offset, 4 * MIB, 2);
		*stage = 6;
		join(watcher);
	}
}

TEST(a_mapping_alone_keeps_a_heap_alive)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t offset =
			kind == KPOOL_KIND_POOL ? new_kept(fd, MIB).offset : alloc(fd, MIB);
		uint64_t id = info_of(fd).id;
		char *window = map_window(fd);

		close(fd);
		fill(window + offset, MIB, 1);
		if (in_child()) {
			assert_true(is_filled(window + offset, MIB, 1));
			_exit(0);
		}
		assert_int_equal(count_rows_of(PROC_POOLS, id), 1);
		unmap(window);
		assert_eventually(!heap_exists(id));
	}
}

TEST(the_window_is_not_used_up_by_churn)
{
	int pool = new_heap(KPOOL_KIND_POOL, SMALL_LIMIT);

	for (unsigned int round = 0; round < scaled(300); round++) {
		assert_ok(try_free(pool, alloc(pool, 300 * KIB + round * KIB)));
		trim(pool);
	}
}

TEST(system_calls_read_and_write_the_window)
{
	int pool = new_pool(), ends[2];
	char *window = map_window(pool);
	char *from = window + alloc(pool, 20000), *to = window + alloc(pool, 20000);

	fill(from, 20000, 1);
	assert_sys(pipe(ends));
	assert_int_equal(write(ends[1], from, 20000), 20000);
	assert_int_equal(read(ends[0], to, 20000), 20000);
	assert_true(is_filled(to, 20000, 1));
	assert_sys_errno(write(ends[1], window, 1), EFAULT);
}
