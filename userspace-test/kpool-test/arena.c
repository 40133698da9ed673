// SPDX-License-Identifier: GPL-2.0
/*
 * An arena on the device: where allocations land, what a rewind or a reset frees, when a
 * savepoint goes stale, and how the root follows.
 */
#include "support/test.h"

#define BLOCK (64 * KIB)

static struct kpool_ioc_ref root_at(uint64_t offset)
{
	return (struct kpool_ioc_ref){ .offset = offset };
}

TEST(allocations_follow_each_other)
{
	int arena = new_arena();
	uint64_t first = alloc(arena, 3);

	assert_int_equal(first % KPOOL_ARENA_ALIGN, 0);
	assert_int_equal(try_alloc_aligned(arena, 2, 1), first + 3);
	assert_int_equal(try_alloc_aligned(arena, 1, 1), first + 5);
	assert_int_equal(alloc(arena, 1), first + 8);
	assert_int_equal(info_of(arena).in_use, 9);
	assert_int_equal(info_of(arena).cells, 0);
}

TEST(a_large_request_leaves_the_current_block_in_use)
{
	int arena = new_heap_of_chunks(KPOOL_KIND_ARENA, BLOCK);
	uint64_t *eighths = alloc_many(arena, 7, BLOCK / 8);

	alloc(arena, BLOCK / 4 + 8);
	assert_int_equal(info_of(arena).chunks, 2);
	assert_int_equal(alloc(arena, 8), eighths[6] + BLOCK / 8);
}

TEST(a_small_request_starts_a_new_block)
{
	int arena = new_heap_of_chunks(KPOOL_KIND_ARENA, BLOCK);
	uint64_t next;

	alloc_many(arena, 7, BLOCK / 8);
	next = alloc(arena, BLOCK / 5 & -8) + (BLOCK / 5 & -8);
	assert_int_equal(info_of(arena).chunks, 2);
	assert_int_equal(alloc(arena, 8), next);
}

TEST(memory_outlives_the_handle_that_allocated_it)
{
	int arena = new_arena(), other = new_writer(arena);
	char *memory = map_window(arena) + alloc(other, MIB);

	fill(memory, MIB, 1);
	close(other);
	trim(arena);
	assert_int_equal(info_of(arena).in_use, MIB);
	assert_true(is_filled(memory, MIB, 1));
}

TEST(reset_keeps_a_mebibyte_and_the_reserve)
{
	for (uint64_t reserve = 0; reserve <= 2 * MIB; reserve += 2 * MIB) {
		struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ARENA, NULL);
		struct kpool_ioc_info info;
		int arena;

		arg.reserve = reserve;
		arena = open_heap(arg);
		assert_true(info_of(arena).usage > reserve);
		alloc_many(arena, 8000, 1000);
		assert_ok(call_plain(arena, KPOOL_IOC_RESET));
		info = info_of(arena);
		assert_int_equal(info.in_use, 0);
		assert_int_equal(info.generation, 1);
		assert_in_range(info.usage, reserve, reserve + MIB + MIB / 8);
		assert_true(info.peak >= 8000 * 1000);
	}
}

TEST(rewind_frees_only_what_came_after_the_savepoint)
{
	int arena = new_arena();
	char *window = map_window(arena);
	uint64_t small = alloc(arena, 104), large = alloc(arena, 100000);
	uint64_t in_use = info_of(arena).in_use, mark = save(arena);

	fill(window + small, 104, 1);
	fill(window + large, 100000, 2);
	for (uint64_t round = 1; round <= 3; round++) {
		assert_int_equal(alloc(arena, 8), small + 104);
		for (int i = 0; i < 50; i++) {
			uint64_t bytes = random_size(17);

			fill(window + alloc(arena, bytes), bytes, 3);
		}
		assert_ok(try_rewind(arena, mark));
		assert_int_equal(info_of(arena).in_use, in_use);
		assert_int_equal(info_of(arena).generation, round);
	}
	assert_true(is_filled(window + small, 104, 1));
	assert_true(is_filled(window + large, 100000, 2));
}

TEST(savepoints_go_stale_and_stay_so)
{
	int arena = new_arena();
	uint64_t early = save(arena), late;

	assert_int_equal(save(arena), early);
	alloc(arena, 8);
	late = save(arena);
	assert_errno(try_rewind(arena, 0), ESTALE);
	assert_errno(try_rewind(arena, UINT64_MAX), ESTALE);
	assert_ok(try_rewind(arena, early));
	/* The arena reaches the same position again. */
	alloc(arena, 8);
	assert_int_not_equal(save(arena), late);
	assert_errno(try_rewind(arena, late), ESTALE);
	assert_int_equal(info_of(arena).in_use, 8);
	assert_ok(call_plain(arena, KPOOL_IOC_RESET));
	assert_errno(try_rewind(arena, early), ESTALE);
}

TEST(only_another_writer_blocks_reset_and_rewind)
{
	int arena = new_arena(), other = new_writer(arena);
	uint64_t mark = save(arena);
	struct kpool_ioc_info before;

	new_reader(arena);
	map_window(other);
	alloc(arena, 100);
	before = info_of(arena);
	assert_errno(call_plain(arena, KPOOL_IOC_RESET), EBUSY);
	assert_errno(try_rewind(other, mark), EBUSY);
	assert_unchanged(arena, &before);
	close(other);
	assert_ok(try_rewind(arena, mark));
	assert_ok(call_plain(arena, KPOOL_IOC_RESET));
}

TEST(the_root_is_an_offset_in_the_window)
{
	int arena = new_arena();
	struct kpool_ioc_ref root = root_at(alloc(arena, 8));

	assert_errno(try_set_root(arena, NO_ROOT, root_at(info_of(arena).window)), EINVAL);
	assert_errno(try_set_root(arena, NO_ROOT,
				  (struct kpool_ioc_ref){ .offset = root.offset, .ticket = 1 }),
		     EINVAL);
	assert_ok(try_set_root(arena, NO_ROOT, root));
	assert_errno(try_set_root(arena, NO_ROOT, NO_ROOT), EAGAIN);
	assert_int_equal(root_of(new_reader(arena)).offset, root.offset);
}

TEST(the_root_follows_rewind_and_reset)
{
	int arena = new_arena();
	struct kpool_ioc_ref first = root_at(alloc(arena, 8));
	uint64_t without_root = save(arena), with_first;

	assert_ok(try_set_root(arena, NO_ROOT, first));
	with_first = save(arena);
	assert_int_not_equal(with_first, without_root);
	assert_ok(try_set_root(arena, first, root_at(alloc(arena, 8))));
	assert_ok(try_rewind(arena, with_first));
	assert_int_equal(root_of(arena).offset, first.offset);
	assert_ok(call_plain(arena, KPOOL_IOC_RESET));
	assert_int_equal(root_of(arena).offset, 0);
}
