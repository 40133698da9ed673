// SPDX-License-Identifier: GPL-2.0
/* The rules that bind arenas and pools alike: sizes, zeroing, limits and set-up. */
#include "fixture.h"

/* These take each way that memory is found: small and large, from slab, pages and vmalloc. */
static const size_t sizes[] = { 1, 8, 13, 72, 1000, 1025, 4096, 5000, 40000, SZ_256K, 700001 };

static void size_zero_takes_no_memory(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	size_t usage = heap_stats(heap).usage;

	KUNIT_ASSERT_PTR_EQ(test, heap_alloc(heap, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_ASSERT_PTR_EQ(test, heap_alloc_aligned(heap, 0, 64, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_ASSERT_EQ(test, heap_stats(heap).usage, usage);

	heap_get(test, heap, 8);
	KUNIT_ASSERT_PTR_EQ(test, heap_alloc(heap, 0, GFP_ATOMIC | __GFP_ZERO), ZERO_SIZE_PTR);
	KUNIT_ASSERT_EQ(test, heap_stats(heap).failures, 0);
}

/* Without its caches, a pool has nothing that its worker could give back under a test. */
static struct kpool_stats settled_stats(struct heap heap)
{
	if (heap.pool)
		kpool_trim(heap.pool);
	return heap_stats(heap);
}

static void assert_only_failures_grew(struct kunit *test, struct heap heap,
				      const struct kpool_stats *before, unsigned long failures)
{
	struct kpool_stats after = heap_stats(heap);

	KUNIT_ASSERT_EQ(test, after.failures, before->failures + failures);
	KUNIT_ASSERT_EQ(test, after.usage, before->usage);
	KUNIT_ASSERT_EQ(test, after.in_use, before->in_use);
	KUNIT_ASSERT_EQ(test, after.chunks, before->chunks);
	KUNIT_ASSERT_EQ(test, after.cells, before->cells);
}

static void sizes_never_wrap(struct kunit *test)
{
	static const size_t huge[] = {
		KPOOL_SIZE_MAX + 1, SZ_2G, SZ_4G, SZ_4G + 8, SSIZE_MAX, (size_t)SSIZE_MAX + 9,
		SIZE_MAX - PAGE_SIZE, SIZE_MAX - 40, SIZE_MAX - 7, SIZE_MAX - 1, SIZE_MAX,
	};
	struct heap heap = new_heap(test, NULL);
	struct kpool_stats before;
	unsigned int i;

	heap_get(test, heap, 13);
	before = settled_stats(heap);
	for (i = 0; i < ARRAY_SIZE(huge); i++) {
		KUNIT_ASSERT_NULL(test, heap_alloc(heap, huge[i], GFP_KERNEL));
		KUNIT_ASSERT_NULL(test, heap_alloc(heap, huge[i], GFP_ATOMIC | __GFP_ZERO));
		KUNIT_ASSERT_NULL(test, heap_alloc_aligned(heap, huge[i], PAGE_SIZE, GFP_KERNEL));
	}
	assert_only_failures_grew(test, heap, &before, 3 * ARRAY_SIZE(huge));
}

static void *heap_alloc_array(struct heap heap, size_t count, size_t size)
{
	if (heap.pool)
		return kpool_alloc_array(heap.pool, count, size, GFP_KERNEL);
	return kpool_arena_alloc_array(heap.arena, count, size, GFP_KERNEL);
}

static void arrays_check_for_overflow(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);

	KUNIT_ASSERT_NULL(test, heap_alloc_array(heap, SIZE_MAX / 8 + 2, 8));
	KUNIT_ASSERT_NULL(test, heap_alloc_array(heap, SZ_4G, SZ_4G));
	KUNIT_ASSERT_PTR_EQ(test, heap_alloc_array(heap, 0, SIZE_MAX), ZERO_SIZE_PTR);
	KUNIT_ASSERT_NOT_NULL(test, heap_alloc_array(heap, 100, 24));
	KUNIT_ASSERT_GE(test, heap_stats(heap).in_use, 2400);
}

static void every_alignment_holds(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	void *memory[ARRAY_SIZE(sizes) - 2];
	unsigned int i;
	size_t align;

	for (align = 1; align <= PAGE_SIZE; align *= 2) {
		for (i = 0; i < ARRAY_SIZE(memory); i++) {
			memory[i] = heap_alloc_aligned(heap, sizes[i], align, GFP_KERNEL);
			KUNIT_ASSERT_NOT_NULL(test, memory[i]);
			KUNIT_ASSERT_EQ(test, (unsigned long)memory[i] % align, 0);
			pattern_fill(memory[i], sizes[i], i);
		}
		for (i = 0; i < ARRAY_SIZE(memory); i++)
			KUNIT_ASSERT_TRUE(test, pattern_intact(memory[i], sizes[i], i));
	}
}

static void bad_alignments_fail(struct kunit *test)
{
	static const size_t bad[] = {
		0, 3, 12, 24, PAGE_SIZE - 1, PAGE_SIZE + 1, 2 * PAGE_SIZE, SZ_4G, SZ_4G + 8,
		(size_t)SSIZE_MAX + 1, SIZE_MAX,
	};
	struct heap heap = new_heap(test, NULL);
	struct kpool_stats before;
	unsigned int i;

	heap_get(test, heap, 8);
	before = settled_stats(heap);
	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_ASSERT_NULL(test, heap_alloc_aligned(heap, 8, bad[i], GFP_KERNEL));
	assert_only_failures_grew(test, heap, &before, ARRAY_SIZE(bad));
}

static void assert_recycled_is_zero(struct kunit *test, struct heap heap, gfp_t gfp)
{
	unsigned int i, reused = 0;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *dirty = heap_get(test, heap, sizes[i]), *clean;

		heap_recycle(test, heap, dirty);
		clean = heap_alloc(heap, sizes[i], gfp);
		KUNIT_ASSERT_TRUE_MSG(test, clean && !memchr_inv(clean, 0, sizes[i]), "size %zu",
				      sizes[i]);
		reused += clean == dirty;
		pattern_fill(clean, sizes[i], i);
		heap_recycle(test, heap, clean);

		clean = heap_alloc_aligned(heap, sizes[i], 64, gfp);
		KUNIT_ASSERT_TRUE_MSG(test, clean && !memchr_inv(clean, 0, sizes[i]),
				      "size %zu, aligned", sizes[i]);
		heap_recycle(test, heap, clean);
	}
	/* Fresh memory would prove nothing. */
	KUNIT_ASSERT_GT(test, reused, 0);
}

static void assert_zeroing(struct kunit *test, gfp_t gfp)
{
	move_to_cpu(test, 0);
	assert_recycled_is_zero(test, new_heap(test, NULL), gfp);
	assert_recycled_is_zero(test, new_heap(test, CONFIG(.reserve = SZ_1M)), gfp);
}

static void gfp_zero_holds_for_recycled_memory(struct kunit *test)
{
	assert_zeroing(test, GFP_KERNEL | __GFP_ZERO);
}

static void init_on_alloc_holds_for_recycled_memory(struct kunit *test)
{
	if (!want_init_on_alloc(0))
		kunit_skip(test, "needs init_on_alloc=1");
	assert_zeroing(test, GFP_KERNEL);
}

/* The reserve keeps the memory ours, so it is safe to look behind KASAN's back. */
static bool freed_is_zero(const u8 *memory, size_t size)
{
	const unsigned long *word = (const unsigned long *)memory;

	for (; (const u8 *)word < memory + size; word++) {
		if (READ_ONCE_NOCHECK(*word))
			return false;
	}
	return true;
}

static void init_on_free_wipes_at_once(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.reserve = SZ_1M));
	unsigned int i;
	void *memory;

	if (!want_init_on_free())
		kunit_skip(test, "needs init_on_free=1");
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		memory = heap_get(test, heap, sizes[i]);
		heap_recycle(test, heap, memory);
		KUNIT_ASSERT_TRUE_MSG(test, freed_is_zero(memory, sizes[i]), "size %zu", sizes[i]);
	}
	memory = heap_get(test, heap, 72);
	heap_empty(heap);
	KUNIT_ASSERT_TRUE(test, freed_is_zero(memory, 72));
	if (!heap.pool)
		return;

	memory = heap_get(test, heap, 72);
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(heap.pool, 1, &memory), 0);
	KUNIT_ASSERT_TRUE(test, freed_is_zero(memory, 72));
	memory = heap_get(test, heap, 72);
	kpool_gc_begin(heap.pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(heap.pool, NULL, NULL), 1);
	KUNIT_ASSERT_TRUE(test, freed_is_zero(memory, 72));
}

static void a_new_heap_holds_nothing(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG());
	struct kpool_stats stats = heap_stats(heap);

	KUNIT_ASSERT_EQ(test, stats.chunks, 0);
	KUNIT_ASSERT_EQ(test, stats.in_use, 0);
	KUNIT_ASSERT_EQ(test, stats.limit, 0);
	/* Its own struct counts. */
	KUNIT_ASSERT_GT(test, stats.usage, 0);
	KUNIT_ASSERT_LE(test, stats.usage, SZ_8K + SZ_4K * num_possible_cpus());
	KUNIT_ASSERT_EQ(test, stats.usage,
			heap.pool ? kpool_usage(heap.pool) : kpool_arena_usage(heap.arena));
}

static void an_emptied_heap_is_as_new(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	size_t usage = heap_stats(heap).usage, total = 0;
	struct kpool_stats stats;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); total += sizes[i++])
		heap_get(test, heap, sizes[i]);
	stats = heap_stats(heap);
	KUNIT_ASSERT_GE(test, stats.in_use, total);
	KUNIT_ASSERT_GT(test, stats.usage, stats.in_use);

	heap_empty(heap);
	KUNIT_ASSERT_GE(test, heap_stats(heap).peak, stats.usage);
	stats = heap_stats(heap);
	KUNIT_ASSERT_EQ(test, stats.usage, usage);
	KUNIT_ASSERT_EQ(test, stats.in_use, 0);
	KUNIT_ASSERT_EQ(test, stats.chunks, 0);
	KUNIT_ASSERT_EQ(test, stats.cells, 0);
}

static void the_reserve_stays_until_destroy(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.reserve = SZ_2M));
	struct kpool_stats before = heap_stats(heap);

	KUNIT_ASSERT_GE(test, before.usage, SZ_2M);
	heap_get(test, heap, SZ_1M);
	heap_get(test, heap, 100);
	KUNIT_ASSERT_EQ(test, heap_stats(heap).chunks, before.chunks);
	heap_get(test, heap, SZ_2M);
	heap_empty(heap);
	KUNIT_ASSERT_EQ(test, heap_stats(heap).chunks, before.chunks);
	KUNIT_ASSERT_GE(test, heap_stats(heap).usage, SZ_2M);
}

static void a_reserve_may_equal_the_limit(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.reserve = SZ_1M, .limit = SZ_1M));

	heap_get(test, heap, SZ_512K);
	heap_get(test, heap, 100);
	KUNIT_ASSERT_LE(test, heap_stats(heap).peak, SZ_1M);
}

static void fill_to_limit(struct kunit *test, size_t limit, size_t size, gfp_t gfp)
{
	struct heap heap = new_heap(test, CONFIG(.limit = limit));
	struct kpool_stats stats;
	size_t total = 0;

	while (total <= limit && heap_alloc(heap, size, gfp))
		total += size;
	stats = heap_stats(heap);
	KUNIT_ASSERT_EQ(test, stats.limit, limit);
	KUNIT_ASSERT_EQ(test, stats.failures, 1);
	KUNIT_ASSERT_LE(test, stats.peak, limit);
	KUNIT_ASSERT_TRUE_MSG(test, total > limit / 2 && total < limit,
			      "%zu bytes in pieces of %zu, of %zu", total, size, limit);

	heap_empty(heap);
	heap_get(test, heap, size);
}

static void usage_never_passes_the_limit(struct kunit *test)
{
	fill_to_limit(test, SZ_128K, 72, GFP_KERNEL);
	fill_to_limit(test, SZ_128K, 72, GFP_ATOMIC);
	fill_to_limit(test, 333333, 1000, GFP_KERNEL);
	fill_to_limit(test, SZ_1M + 1, 5000, GFP_KERNEL);
	fill_to_limit(test, SZ_4M, 300000, GFP_KERNEL);
}

static void a_refusal_at_the_limit_changes_nothing(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.limit = SZ_1M));
	struct kpool_stats before;

	heap_get(test, heap, 40000);
	before = heap_stats(heap);
	KUNIT_ASSERT_NULL(test, heap_alloc(heap, SZ_1M, GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, heap_alloc(heap, SZ_1M, GFP_ATOMIC));
	KUNIT_ASSERT_NULL(test, heap_alloc(heap, SZ_1M, GFP_KERNEL | __GFP_NOFAIL));
	assert_only_failures_grew(test, heap, &before, 3);
}

static void odd_gfp_flags_are_harmless(struct kunit *test)
{
	static const gfp_t flags[] = {
		GFP_NOFS, GFP_NOIO, GFP_NOWAIT, GFP_USER, GFP_HIGHUSER_MOVABLE,
		GFP_KERNEL | GFP_DMA, GFP_KERNEL | GFP_DMA32,
		GFP_KERNEL | __GFP_NOFAIL, GFP_ATOMIC | __GFP_NOFAIL,
		GFP_KERNEL | __GFP_COMP | __GFP_RECLAIMABLE, GFP_KERNEL | __GFP_RETRY_MAYFAIL,
	};
	struct heap heap = new_heap(test, NULL);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		KUNIT_ASSERT_NOT_NULL(test, heap_alloc(heap, 72, flags[i]));
		KUNIT_ASSERT_NOT_NULL(test, heap_alloc(heap, 70000, flags[i]));
		heap_empty(heap);
	}
	/* No atomic allocation can be this large, and the page allocator would warn. */
	KUNIT_ASSERT_NULL(test, heap_alloc(heap, KMALLOC_MAX_SIZE + 1, GFP_ATOMIC));
}

static void names_are_checked(struct kunit *test)
{
	static const char *const bad[] = {
		NULL, "", "a b", "a/b", "a\n", "caf\xc3\xa9", "%s",
		"0123456789abcdef0123456789abcdef",
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_ASSERT_EQ_MSG(test, try_heap(test, bad[i], NULL), -EINVAL, "name %u", i);
	KUNIT_ASSERT_EQ(test, try_heap(test, "0123456789abcdef0123456789.Z_-z", NULL), 0);

	new_heap(test, NULL);
	KUNIT_ASSERT_EQ(test, try_heap(test, "test", NULL), 0);
	kpool_destroy(NULL);
	kpool_arena_destroy(NULL);
}

static void configs_are_checked(struct kunit *test)
{
	static const struct kpool_config bad[] = {
		{ .limit = SZ_1M, .reserve = SZ_1M + 1 },
		{ .block_size = 255 },
		{ .block_size = KPOOL_SIZE_MAX + 1 },
		{ .chunk_size = PAGE_SIZE - 1 },
		{ .chunk_size = SIZE_MAX },
		{ .cell_unit = 4 },
		{ .cell_unit = 24 },
		{ .cell_unit = SZ_8K },
		{ .on_node = true, .node = NUMA_NO_NODE },
		{ .on_node = true, .node = MAX_NUMNODES },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_ASSERT_EQ_MSG(test, try_heap(test, "x", &bad[i]), -EINVAL, "config %u", i);
	KUNIT_ASSERT_EQ(test, try_heap(test, "x", CONFIG(.limit = 1)), -ENOMEM);
	KUNIT_ASSERT_LT(test, try_heap(test, "x", CONFIG(.reserve = SIZE_MAX)), 0);
}

DEFINE_SUITES_FOR_BOTH(rules,
		       KUNIT_CASE(size_zero_takes_no_memory),
		       KUNIT_CASE(sizes_never_wrap),
		       KUNIT_CASE(arrays_check_for_overflow),
		       KUNIT_CASE(every_alignment_holds),
		       KUNIT_CASE(bad_alignments_fail),
		       KUNIT_CASE(gfp_zero_holds_for_recycled_memory),
		       KUNIT_CASE(init_on_alloc_holds_for_recycled_memory),
		       KUNIT_CASE(init_on_free_wipes_at_once),
		       KUNIT_CASE(a_new_heap_holds_nothing),
		       KUNIT_CASE(an_emptied_heap_is_as_new),
		       KUNIT_CASE(the_reserve_stays_until_destroy),
		       KUNIT_CASE(a_reserve_may_equal_the_limit),
		       KUNIT_CASE(usage_never_passes_the_limit),
		       KUNIT_CASE(a_refusal_at_the_limit_changes_nothing),
		       KUNIT_CASE(odd_gfp_flags_are_harmless),
		       KUNIT_CASE(names_are_checked),
		       KUNIT_CASE(configs_are_checked));
