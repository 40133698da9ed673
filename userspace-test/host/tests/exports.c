// SPDX-License-Identifier: GPL-2.0
/*
 * The exported symbols that stand for the arena's inline calls. They need a file of their own,
 * because the definition below hides the inline versions.
 */
#define KPOOL_DEFINES_ARENA_EXPORTS

#include "test.h"

TEST(the_exported_arena_calls_align_as_the_inline_ones_do)
{
	KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);
	u8 *first = kpool_arena_alloc_bytes(&arena, 1, GFP_KERNEL);

	assert_ptr_equal(kpool_arena_alloc_bytes(&arena, 1, GFP_KERNEL), first + 1);
	assert_ptr_equal(kpool_arena_alloc(&arena, 1, GFP_KERNEL), first + 8);
	assert_ptr_equal(kpool_arena_alloc_aligned(&arena, 1, 256, GFP_KERNEL),
			 ALIGN((size_t)first + 9, 256));
}
