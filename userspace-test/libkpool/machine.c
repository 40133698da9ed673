// SPDX-License-Identifier: MIT
/* The library on a throw-away machine. These run only when the group "machine" is asked for. */
#include "support/library.h"
#include "support/test.h"

TEST(a_cache_hands_out_no_poisoned_cell, .only_in = "machine")
{
	for (int freed_first = 0; freed_first < 2; freed_first++) {
		struct kpool *pool = open_pool(0);
		char *cell;

		for (int i = 0; i < 8; i++)
			assert_zero(kpool_free(pool, kpool_alloc(pool, 64)));
		cell = kpool_alloc(pool, 64);
		if (freed_first)
			assert_zero(kpool_free(pool, cell));
		assert_ok(try_poison(cell));
		assert_zero(write_signal(kpool_alloc(pool, 64)));
		if (!freed_first)
			assert_zero(kpool_free(pool, cell));
		for (int i = 0; i < 100; i++)
			assert_zero(write_signal(kpool_alloc(pool, 64)));
	}
}

TEST(a_core_file_has_the_cells_but_not_the_empty_window, .only_in = "machine")
{
	struct kpool *pool = open_pool(0);
	/* Another handle makes the heap grow, and this one never hears of it. */
	struct kpool *other = open_handle(pool, 0, 0);
	char *cell = kpool_alloc_aligned(other, 9 * MIB, PAGE);
	struct core core;

	fill(cell + 9 * MIB - PAGE, PAGE, 77);
	assert_sys(
		madvise(cell - kpool_offset(other, cell), heap_info(other).window, MADV_DONTDUMP));
	core = crash_child("0x2", 77);
	assert_true(core.has_page);
	assert_in_range(core.length, 9 * MIB, 20 * MIB);
}
