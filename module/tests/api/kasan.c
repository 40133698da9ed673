// SPDX-License-Identifier: GPL-2.0
/*
 * Generic KASAN sees into arenas and pools. A report is slow and loud, so a few
 * tests provoke one and the others read the shadow memory that decides it.
 */
#include <linux/kasan.h>
#include <linux/module.h>

#include "fixture.h"

static const size_t sizes[] = { 1, 8, 13, 64, 72, 1000, 1024, 5000, SZ_32K, SZ_256K, 700001 };

/* The suite's script expects reports from this function, and from no other. */
static noinline void provoke_kasan(const char *byte)
{
	READ_ONCE(*byte);
}

static void assert_reported(struct kunit *test, const char *byte)
{
	const atomic_t *reports = count_in_log(test, "BUG: KASAN");

	if (!provoke_reports)
		kunit_skip(test, "needs provoke_reports=1");
#if IS_ENABLED(CONFIG_KUNIT)
	/* A report fails the test that it finds here. */
	current->kunit_test = NULL;
	provoke_kasan(byte);
	current->kunit_test = test;
#else
	provoke_kasan(byte);
#endif
	KUNIT_ASSERT_EQ(test, atomic_read(reports), 1);
}

static __no_sanitize_address noinline bool is_poisoned(const char *byte)
{
	s8 shadow = *(s8 *)kasan_mem_to_shadow(byte);

	return shadow && (s8)((unsigned long)byte % 8) >= shadow;
}

static void an_overrun_is_reported(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	char *memory = heap_get(test, heap, 64);

	heap_get(test, heap, 64);
	assert_reported(test, memory + 64);
}

static void a_use_after_free_is_reported(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	char *memory = heap_get(test, heap, 64);

	heap_recycle(test, heap, memory);
	assert_reported(test, memory);
}

static void assert_fenced(struct kunit *test, const char *memory, size_t size)
{
	KUNIT_ASSERT_TRUE_MSG(test, memory && !is_poisoned(memory) &&
			      !is_poisoned(memory + size - 1) && is_poisoned(memory + size),
			      "size %zu", size);
}

static void the_byte_after_any_size_is_poisoned(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.block_size = SZ_64K));
	unsigned int i;

	for (i = 0; i < 200 + ARRAY_SIZE(sizes); i++) {
		size_t size = i < 200 ? i + 1 : sizes[i - 200];
		char *first = heap_alloc(heap, size, GFP_KERNEL);
		char *second = heap_alloc_aligned(heap, size, 64, GFP_KERNEL | __GFP_ZERO);
		char *third = heap_alloc(heap, size, GFP_KERNEL);

		assert_fenced(test, first, size);
		assert_fenced(test, second, size);
		assert_fenced(test, third, size);
		if (heap.arena)
			kpool_arena_reset(heap.arena);
	}
}

static void assert_freed(struct kunit *test, const char *memory, size_t size)
{
	KUNIT_ASSERT_TRUE_MSG(test, is_poisoned(memory) && is_poisoned(memory + size - 1),
			      "size %zu", size);
}

static void free_arena_memory_every_way(struct kunit *test, struct kpool_arena *arena, size_t size)
{
	char *kept = arena_get(test, arena, 13), *memory;
	struct kpool_arena_mark mark = kpool_arena_save(arena);

	memory = arena_get(test, arena, size);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	assert_freed(test, memory, size);
	assert_fenced(test, kept, 13);

	memory = kpool_arena_alloc_bytes(arena, size, GFP_KERNEL);
	assert_fenced(test, memory, size);
	kpool_arena_reset(arena);
	assert_freed(test, memory, size);
	assert_freed(test, kept, 13);
}

static void free_pool_memory_every_way(struct kunit *test, struct kpool *pool, size_t size)
{
	void *cell = pool_get(test, pool, size), *moved;

	moved = kpool_realloc(pool, cell, 2 * size + 100, GFP_KERNEL);
	assert_fenced(test, moved, 2 * size + 100);
	if (moved != cell)
		assert_freed(test, cell, size);
	cell = kpool_realloc(pool, moved, size, GFP_KERNEL);
	assert_fenced(test, cell, size);
	pool_put(test, pool, cell);
	assert_freed(test, cell, size);

	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, size, GFP_KERNEL, 1, &cell), 0);
	assert_fenced(test, cell, size);
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, 1, &cell), 0);
	assert_freed(test, cell, size);

	cell = pool_get(test, pool, size);
	kpool_gc_begin(pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(pool, NULL, NULL), 1);
	assert_freed(test, cell, size);

	cell = pool_get(test, pool, size);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, cell), 0);
	kpool_trim(pool);
	assert_freed(test, cell, size);

	cell = pool_get(test, pool, size);
	kpool_free_all(pool);
	assert_freed(test, cell, size);
}

/* The reserve and the keep hold on to the memory, and so to its shadow. */
static void every_way_of_freeing_poisons(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.reserve = testing_pools(test) ? SZ_4M : SZ_4K,
						 .keep = SZ_4M));
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (heap.pool)
			free_pool_memory_every_way(test, heap.pool, sizes[i]);
		else
			free_arena_memory_every_way(test, heap.arena, sizes[i]);
	}
}

DEFINE_SUITES_FOR_BOTH(kasan,
		       KUNIT_CASE(an_overrun_is_reported),
		       KUNIT_CASE(a_use_after_free_is_reported),
		       KUNIT_CASE(the_byte_after_any_size_is_poisoned),
		       KUNIT_CASE(every_way_of_freeing_poisons));
