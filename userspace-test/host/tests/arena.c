// SPDX-License-Identifier: GPL-2.0
/* The arena's rules that its model leaves open. */
#include "arena/arena.h"
#include "heap/sanitize.h"
#include "test.h"

TEST(a_new_arena_holds_no_block_and_its_first_is_4096_bytes)
{
	struct kpool_arena *arena = new_arena(NULL);
	size_t bare = kpool_arena_usage(arena);

	assert_int_equal(arena_stats(arena).chunks, 0);
	new_bytes(arena, 1);
	assert_int_equal(kpool_arena_usage(arena) - bare, 4096);
	kpool_arena_destroy(arena);
}

TEST(only_a_request_over_a_quarter_gets_a_block_of_its_own)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, CONFIG(.block_size = SZ_4K));
	u8 *next;

	for (int i = 0; i < 3; i++)
		new_bytes(&arena, SZ_1K);
	next = new_bytes(&arena, 1) + 1;
	new_bytes(&arena, SZ_1K + 1);
	assert_ptr_equal(new_bytes(&arena, 1), next);
	next = new_bytes(&arena, SZ_1K) + SZ_1K;
	assert_ptr_equal(new_bytes(&arena, 1), next);
	assert_int_equal(arena_stats(&arena).chunks, 3);
}

#ifndef CONFIG_KASAN_GENERIC
TEST(past_512k_an_arenas_overhead_stays_within_a_tenth)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);
	unsigned short seed[3] = { 3 };
	size_t asked = 0;

	for (int i = 0; i < 100000; i++) {
		size_t size = 1 + nrand48(seed) % (i % 4000 ? i % 10 ? 20 : 100 : 6000);

		assert_non_null(
			kpool_arena_alloc_aligned(&arena, size, i % 10 ? 1 : 8, GFP_KERNEL));
		asked += size;
		if (asked > SZ_512K)
			assert_in_range(kpool_arena_usage(&arena), asked, asked + asked / 10);
	}
}
#endif

static void cycle(struct kpool_arena *arena, size_t size, size_t total)
{
	for (size_t done = 0; done < total; done += size)
		new_bytes(arena, size);
	kpool_arena_reset(arena);
}

TEST(a_repeated_cycle_needs_nothing_from_the_system)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);

	cycle(&arena, 100, SZ_512K);
	shim_faults = (struct shim_faults){ .fail_nth = 1, .fail_rest = true };
	cycle(&arena, 100, SZ_512K);
	assert_int_equal(shim_faults.injected, 0);
}

TEST(a_gigabyte_fits_an_arena_in_fragmented_ram)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);

	shim_faults.longest_contiguous = PAGE_SIZE;
	new_bytes(&arena, KPOOL_SIZE_MAX)[KPOOL_SIZE_MAX - 1] = 1;
	assert_null(kpool_arena_alloc(&arena, KPOOL_SIZE_MAX + 1, GFP_KERNEL));
}

TEST(arena_arrays_do_not_wrap)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);
	u8 *array = kpool_arena_alloc_array(&arena, 5, 20, GFP_KERNEL);
	volatile size_t too_many = SIZE_MAX / 2 + 2; /* or the compiler would refuse it */

	memset(array, 1, 100);
	assert_null(kpool_arena_alloc_array(&arena, too_many, 2, GFP_KERNEL));
	kpool_arena_reset(&arena);
	assert_ptr_equal(kpool_arena_zalloc(&arena, 100, GFP_KERNEL), array);
	assert_true(all_bytes_are(array, 100, 0));
}

TEST(copies_of_nothing_are_nothing)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);

	assert_null(kpool_arena_strdup(&arena, NULL, GFP_KERNEL));
	assert_ptr_equal(kpool_arena_memdup(&arena, "", 0, GFP_KERNEL), ZERO_SIZE_PTR);
	assert_ptr_equal(kpool_arena_memdup_user(&arena, "", 0), ZERO_SIZE_PTR);
	assert_int_equal(kpool_arena_usage(&arena), 0);
}

TEST(a_failed_user_copy_uses_nothing)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);
	char text[300] = {};

	memset(text, 'x', sizeof(text) - 1);
	assert_ptr_equal(kpool_arena_strndup_user(&arena, text, 299), ERR_PTR(-EINVAL));
	assert_ptr_equal(kpool_arena_strndup_user(&arena, text, 0), ERR_PTR(-EINVAL));
	shim_faults.user_end = text + 299;
	assert_ptr_equal(kpool_arena_strndup_user(&arena, text, SIZE_MAX), ERR_PTR(-EFAULT));
	assert_ptr_equal(kpool_arena_memdup_user(&arena, text, 300), ERR_PTR(-EFAULT));
	assert_int_equal(kpool_arena_used(&arena), 0);
	shim_faults.user_end++;
	assert_string_equal(kpool_arena_strndup_user(&arena, text, SIZE_MAX), text);
}

TEST(init_makes_the_best_of_a_bad_config)
{
	KPOOL_ARENA_SCOPED(arena, ZERO_SIZE_PTR, 100,
			   CONFIG(.block_size = 1, .reserve = SZ_1M, .on_node = true, .node = 1));

	new_bytes(&arena, 1);
	assert_int_equal(kpool_arena_usage(&arena), 256);
}

TEST(a_walk_ends_when_a_block_goes)
{
	struct kpool_arena *arena = new_arena(CONFIG(.keep = 1));
	struct kpool_block_cursor cursor = {};

	for (int i = 0; i < 3; i++)
		new_bytes(arena, SZ_8K);
	kpool_arena_watch(arena);
	assert_true(kpool_arena_next_block(arena, &cursor));
	new_bytes(arena, SZ_8K);
	assert_true(kpool_arena_next_block(arena, &cursor));
	kpool_arena_reset(arena);
	assert_false(kpool_arena_next_block(arena, &cursor));
	kpool_arena_unwatch(arena);
	kpool_arena_destroy(arena);
}

UNBOOTED_TEST(init_on_free_wipes_what_an_arena_takes_back)
{
	struct kpool_arena arena;
	u8 buffer[64];

	assert_true(machine_boot(false, true));
	kpool_arena_init(&arena, buffer, sizeof(buffer), NULL);
	for (size_t size = 40; size < SZ_1M; size *= 20) {
		u8 *bytes = memset(new_bytes(&arena, size), 1, size);

		kpool_arena_reset(&arena);
		kpool_unpoison((size_t)bytes, size);
		assert_true(all_bytes_are(bytes, size, 0));
	}
	kpool_arena_release(&arena);
	machine_halt();
}

#ifdef CONFIG_KASAN_GENERIC
TEST(kasan_sees_overruns_and_stale_uses_in_an_arena)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);

	for (size_t size = 1; size < SZ_16K; size += size / 4 + 1) {
		struct kpool_arena_mark mark = kpool_arena_save(&arena);
		u8 *first = kpool_arena_alloc(&arena, size, GFP_KERNEL);
		u8 *second = kpool_arena_alloc(&arena, size, GFP_KERNEL);

		assert_false(shim_poisoned(first, size) || shim_poisoned(second, size));
		assert_true(shim_poisoned(first + size, 1) && shim_poisoned(second + size, 1));
		assert_int_equal(kpool_arena_rewind(&arena, mark), 0);
		assert_true(shim_poisoned(first, 1) && shim_poisoned(second + size - 1, 1));
	}
}
#endif
