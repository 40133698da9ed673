// SPDX-License-Identifier: GPL-2.0
/* A pool's cells and the kernel's pages: where cells lie, and when pages go back. */
#include <linux/vmalloc.h>

#include "fixture.h"

static void small_cells_are_like_kmallocs(struct kunit *test)
{
	static const struct kpool_config configs[] = {
		{}, { .reserve = 5 * SZ_1M }, { .chunk_size = SZ_8M },
		{ .chunk_size = 3 * PAGE_SIZE },
	};
	unsigned int i, round;
	size_t size;

	for (i = 0; i < ARRAY_SIZE(configs); i++) {
		struct kpool *pool = new_pool(test, &configs[i]);

		/* What a mapped cell leaves must not serve a small one. */
		pool_put(test, pool, kpool_alloc(pool, SZ_4M + 1, GFP_KERNEL));
		for (round = 0; round < 6; round++) {
			for (size = 1; size <= PAGE_SIZE; size *= 2) {
				void *cell = pool_get(test, pool, size);

				KUNIT_ASSERT_TRUE(test, virt_addr_valid(cell));
				KUNIT_ASSERT_EQ(test, (unsigned long)cell % size, 0);
				cell = pool_get(test, pool, size * 3 / 4 + 1);
				KUNIT_ASSERT_TRUE(test, virt_addr_valid(cell));
			}
		}
	}
}

static void a_survivor_pins_its_page(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void **cells = pool_get_many(test, pool, 5000, 192);
	unsigned int i;

	for (i = 0; i < 5000; i++) {
		if (i % 125)
			pool_put(test, pool, cells[i]);
	}
	kpool_trim(pool);
	KUNIT_ASSERT_LE(test, kpool_usage(pool), 40 * PAGE_SIZE * 5 / 4 + SZ_32K);
	for (i = 0; i < 5000; i += 125)
		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[i], 192, 192));
}

/* On its way the buffer is moved, grown in place, and mapped again with more pages. */
static void a_lone_buffer_grows_to_fill_its_pool(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_1M));
	unsigned long *buffer = NULL, *grown;
	size_t pages, i, moves = 0;

	for (pages = 1; (grown = kpool_realloc(pool, buffer, pages * PAGE_SIZE,
					       GFP_KERNEL | __GFP_ZERO)); pages++) {
		moves += grown != buffer && pages * PAGE_SIZE <= SZ_512K;
		buffer = grown;
		KUNIT_ASSERT_EQ(test, buffer[pages * PAGE_SIZE / sizeof(long) - 1], 0);
		buffer[pages * PAGE_SIZE / sizeof(long) - 1] = pages;
	}
	KUNIT_ASSERT_GE(test, pages * PAGE_SIZE, SZ_1M - SZ_32K);
	/* One for each doubling, and one into a chunk that can be extended. */
	KUNIT_ASSERT_LE(test, moves, 9);
	for (i = 1; i < pages; i++)
		KUNIT_ASSERT_EQ(test, buffer[i * PAGE_SIZE / sizeof(long) - 1], i);
}

/* sparse lacks this builtin. */
#ifdef __CHECKER__
#define __builtin_dynamic_object_size __builtin_object_size
#endif

/* This is what FORTIFY_SOURCE compares a copy's length with. */
#define ASSERT_SIZE_SEEN(test, allocation, size) do {				\
	void *memory_ = (allocation);						\
	size_t seen_ = __builtin_dynamic_object_size(memory_, 0);		\
										\
	KUNIT_ASSERT_TRUE(test, memory_ && seen_ == (size));			\
} while (0)

static __always_inline void assert_sizes_seen(struct kunit *test, size_t size)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	struct kpool *pool = new_pool(test, NULL);
	static const char bytes[64];
	unsigned int round;

	/* The later rounds take the inline paths. */
	for (round = 0; round < 3; round++) {
		ASSERT_SIZE_SEEN(test, kpool_alloc(pool, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_zalloc(pool, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_alloc_array(pool, 3, size, GFP_KERNEL), 3 * size);
		ASSERT_SIZE_SEEN(test, kpool_alloc_aligned(pool, size, 64, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_realloc(pool, NULL, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_arena_alloc(arena, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_arena_zalloc(arena, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_arena_alloc_bytes(arena, size, GFP_KERNEL), size);
		ASSERT_SIZE_SEEN(test, kpool_arena_alloc_array(arena, 3, size, GFP_KERNEL),
				 3 * size);
		ASSERT_SIZE_SEEN(test, kpool_arena_alloc_aligned(arena, size, 64, GFP_KERNEL),
				 size);
		ASSERT_SIZE_SEEN(test, kpool_arena_memdup(arena, bytes, size, GFP_KERNEL), size);
	}
}

static void fortify_source_sees_each_size(struct kunit *test)
{
	if (!IS_ENABLED(CONFIG_FORTIFY_SOURCE))
		kunit_skip(test, "needs CONFIG_FORTIFY_SOURCE");
	assert_sizes_seen(test, 16);
	assert_sizes_seen(test, 1 + random_below(randomness(test), 60));
}

static void a_stray_kfree_is_reported_and_frees_nothing(struct kunit *test)
{
	const atomic_t *reports = count_in_log(test, "WARNING:");
	struct kpool *pool = new_pool(test, NULL);
	void **cells = pool_get_many(test, pool, 50, 64);
	unsigned int i;

	if (!provoke_reports || IS_ENABLED(CONFIG_KASAN))
		kunit_skip(test, "needs provoke_reports=1, and no KASAN");
	for (i = 0; i < 10; i++)
		kfree(cells[i]);
	KUNIT_ASSERT_GE(test, atomic_read(reports), 1);
	for (i = 10; i < 50; i++) {
		KUNIT_ASSERT_GT(test, page_count(virt_to_page(cells[i])), 0);
		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[i], 64, 64));
	}
}

DEFINE_SUITE(pool_pages,
	     KUNIT_CASE(small_cells_are_like_kmallocs),
	     KUNIT_CASE(a_survivor_pins_its_page),
	     KUNIT_CASE(a_lone_buffer_grows_to_fill_its_pool),
	     KUNIT_CASE(fortify_source_sees_each_size),
	     KUNIT_CASE(a_stray_kfree_is_reported_and_frees_nothing));
