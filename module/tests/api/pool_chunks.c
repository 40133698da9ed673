// SPDX-License-Identifier: GPL-2.0
/*
 * A pool's chunks and pages: how it finds space in them, what a walk shows of them, where its
 * cells lie, and when memory goes back to the kernel.
 */
#include <linux/cpu.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/vmalloc.h>

#include "fixture.h"

/* Its limit leaves room for the books, but not for a second chunk. */
static struct kpool *new_pool_of_one_chunk(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.chunk_size = SZ_2M, .reserve = SZ_2M,
						   .limit = SZ_2M + SZ_512K));

	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 1);
	return pool;
}

static size_t fill_up(struct kpool *pool, size_t size, void **cells)
{
	size_t count = 0;

	while ((cells[count] = kpool_alloc(pool, size, GFP_KERNEL)))
		count++;
	return count;
}

static void the_only_hole_that_fits_is_found(struct kunit *test)
{
	static const size_t asked[] = { 665000, 690000, 699999, 700000 };
	struct kpool *pool = new_pool_of_one_chunk(test);
	void *hole = pool_get(test, pool, 700000);
	unsigned int i;

	fill_up(pool, 50000, scratch(test, 64, sizeof(void *)));
	for (i = 0; i < ARRAY_SIZE(asked); i++) {
		pool_put(test, pool, hole);
		KUNIT_ASSERT_PTR_EQ(test, pool_get(test, pool, asked[i]), hole);
	}
}

static void free_neighbours_merge(struct kunit *test)
{
	static const size_t sizes[] = { 2000, 5000, 50000 };
	void **cells = scratch(test, SZ_8K, sizeof(*cells));
	struct kpool *pool = new_pool_of_one_chunk(test);
	unsigned int round;

	for (round = 0; round < ARRAY_SIZE(sizes); round++) {
		size_t count = fill_up(pool, sizes[round], cells), i;

		/* The second pass has a free neighbour on both sides. */
		for (i = 0; i < count; i += 2)
			pool_put(test, pool, cells[i]);
		for (i = 1; i < count; i += 2)
			pool_put(test, pool, cells[i]);
		pool_put(test, pool, pool_get(test, pool, SZ_2M - SZ_4K));
	}
}

static void an_exact_fit_takes_no_new_chunk(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.chunk_size = SZ_256K));
	struct kpool_cell_info rest = {};

	pool_get(test, pool, 100000);
	while (kpool_next_cell(pool, &rest) && rest.used)
		;
	KUNIT_ASSERT_FALSE(test, rest.used);
	KUNIT_ASSERT_PTR_EQ(test, pool_get(test, pool, rest.size - REDZONE), rest.start);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 1);
}

static void chunk_sized_requests_lie_within_a_chunk(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.chunk_size = SZ_64K));
	size_t size;

	for (size = SZ_64K - 72; size <= SZ_64K + 72; size += 8) {
		void *cell = pool_get(test, pool, size);
		struct kpool_chunk_info chunk = {};

		KUNIT_ASSERT_TRUE(test, kpool_next_chunk(pool, &chunk));
		KUNIT_ASSERT_TRUE(test, cell >= chunk.start);
		KUNIT_ASSERT_TRUE(test, cell + size <= chunk.start + chunk.size);
		pool_put(test, pool, cell);
		kpool_trim(pool);
	}
}

static void chunks_are_added_and_listed(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_4M));
	struct kpool_chunk_info chunk = {};
	size_t count = 0, bytes = 0, used = 0;
	void *end = NULL;

	KUNIT_ASSERT_FALSE(test, kpool_next_chunk(pool, &chunk));
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_1M, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_64K, GFP_ATOMIC), 0);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, 1, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_4M, GFP_KERNEL), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, 0, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SIZE_MAX, GFP_KERNEL), -EINVAL);
	pool_get(test, pool, 900000);
	kpool_trim(pool);

	for (; kpool_next_chunk(pool, &chunk); count++, end = chunk.start + chunk.size) {
		KUNIT_ASSERT_TRUE(test, chunk.start >= end && chunk.reserved);
		bytes += chunk.size;
		used += chunk.used;
	}
	KUNIT_ASSERT_EQ(test, count, 3);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 3);
	KUNIT_ASSERT_EQ(test, bytes, SZ_1M + SZ_64K + PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, used, pool_stats(pool).in_use);
}

static void a_walk_shows_each_cell_once_and_in_order(struct kunit *test)
{
	void **cells = scratch(test, 600, sizeof(*cells));
	struct kpool *pool = new_pool(test, NULL);
	struct kpool_cell_info info = {}, last = {};
	size_t i, used = 0, bytes = 0, holes = 0;

	for (i = 0; i < 600; i++)
		cells[i] = pool_get(test, pool, random_size(randomness(test), 15));
	for (i = 0; i < 600; i += 3)
		pool_put(test, pool, cells[i]);

	for (; kpool_next_cell(pool, &info); last = info) {
		KUNIT_ASSERT_TRUE(test, info.start >= last.start + last.size);
		KUNIT_ASSERT_EQ(test, info.offset,
				info.chunk == last.chunk ? last.offset + last.size : 0);
		KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, info.start) > 0, info.used);
		used += info.used;
		holes += !info.used;
		bytes += info.used ? info.size : 0;
	}
	KUNIT_ASSERT_EQ(test, used, 400);
	KUNIT_ASSERT_GT(test, holes, 0);
	KUNIT_ASSERT_EQ(test, bytes, pool_stats(pool).in_use);
}

static void a_walk_survives_changes_under_it(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	struct kpool_cell_info info = {};
	unsigned int i;

	for (i = 0; i < 40; i++)
		pool_get(test, pool, random_size(randomness(test), 16));
	while (kpool_next_cell(pool, &info)) {
		if (info.used)
			pool_put(test, pool, info.start);
		kpool_trim(pool);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static void trim_returns_empty_chunks_only(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.chunk_size = SZ_64K));
	void **cells = pool_get_many(test, pool, 500, 1000);
	size_t usage;

	pool_put_many(test, pool, 499, cells + 1);
	usage = kpool_usage(pool);
	KUNIT_ASSERT_LE(test, kpool_trim(pool), usage - kpool_usage(pool));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 1);
	KUNIT_ASSERT_EQ(test, kpool_trim(pool), 0);
	KUNIT_ASSERT_TRUE(test, pattern_intact(cells[0], 1000, 1000));
}

static void empty_chunks_go_back_by_themselves(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t usage = kpool_usage(pool);

	if (!slow_tests)
		kunit_skip(test, "needs slow_tests=1");
	pool_put_many(test, pool, 8, pool_get_many(test, pool, 8, SZ_1M));
	pool_put(test, pool, pool_get(test, pool, 72));
	wait_until(kpool_usage(pool) == usage);
}

/* Returns the usage of a pool that has one cell of eight left, after the shrinkers have run. */
static size_t usage_after_shrinking(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void **cells = pool_get_many(test, pool, 8, SZ_1M);
	loff_t position = 0;
	struct file *file;
	size_t usage;

	file = file_open_root(&loader->fs->root, "proc/sys/vm/drop_caches", O_WRONLY, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, file);
	KUNIT_EXPECT_EQ(test, kpool_free_bulk(pool, 7, cells), 0);
	KUNIT_EXPECT_EQ(test, kernel_write(file, "2", 1, &position), 1);
	filp_close(file, NULL);
	usage = kpool_usage(pool);
	KUNIT_ASSERT_TRUE(test, pattern_intact(cells[7], SZ_1M, SZ_1M));
	undo_now(test, pool);
	return usage;
}

/*
 * The shrinker passes over a pool whose worker is busy with it, as a slow machine's may be. Each
 * attempt has a new pool, because the worker alone would empty one that was tried for long enough.
 */
static void the_shrinker_takes_empty_chunks(struct kunit *test)
{
	size_t usage = SIZE_MAX;
	unsigned int attempt;

	for (attempt = 0; attempt < 5 && usage >= SZ_4M; attempt++)
		usage = usage_after_shrinking(test);
	KUNIT_ASSERT_LT(test, usage, SZ_4M);
}

static void free_all_frees_every_cell(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.reserve = SZ_64K));
	void **small = pool_get_many(test, pool, 1000, 100);
	void *large = pool_get(test, pool, SZ_256K);

	pool_put_many(test, pool, 10, small);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, small[10]), 0);
	kpool_free_all(pool);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).in_use, 0);
	KUNIT_ASSERT_EQ(test, kpool_free(pool, small[11]), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free(pool, large), -EINVAL);

	/* A deferred free must not strike whatever lies at its address now. */
	small = pool_get_many(test, pool, 1000, 100);
	rcu_barrier();
	pool_put_many(test, pool, 1000, small);
}

static void the_limit_can_be_changed(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_256K));
	void *cell;

	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, SZ_512K, GFP_KERNEL));
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, 0), 0);
	cell = pool_get(test, pool, SZ_512K);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, SZ_256K), -EBUSY);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).limit, 0);

	pool_put(test, pool, cell);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, SZ_256K), 0);
	KUNIT_ASSERT_LE(test, kpool_usage(pool), SZ_256K);
	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, SZ_512K, GFP_KERNEL));
}

/* Returns an empty pool, with cells from all over its chunks left in the second CPU's caches. */
static struct kpool *strand_cells(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_1M));
	/* This stays short of the limit, where a refusal would turn the caches off. */
	size_t count = 700, pass, i;
	void **cells;

	move_to_cpu(test, 1);
	cells = pool_get_many(test, pool, count, 1000);
	for (pass = 0; pass < 64; pass++) {
		for (i = pass; i < count; i += 64)
			pool_put(test, pool, cells[i]);
	}
	move_to_cpu(test, 0);
	return pool;
}

static void at_the_limit_other_cpus_caches_are_drained(struct kunit *test)
{
	pool_get(test, strand_cells(test), 900000);
}

static void bring_back_cpu(struct kunit *test, void *cpu)
{
	KUNIT_EXPECT_EQ(test, add_cpu((unsigned long)cpu), 0);
}

static void at_the_limit_offline_cpus_caches_are_drained(struct kunit *test)
{
	unsigned long cpu = cpumask_nth(1, cpu_online_mask);
	struct kpool *pool = strand_cells(test);

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	defer(test, bring_back_cpu, (void *)cpu);
	pool_get(test, pool, 900000);
}

static void an_atomic_refusal_does_not_last(struct kunit *test)
{
	struct kpool *pool = strand_cells(test);

	wait_until(kpool_alloc(pool, 400000, GFP_ATOMIC));
	KUNIT_ASSERT_LE(test, pool_stats(pool).peak, SZ_1M);
}

/* Cells and the kernel's pages */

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
	/* It moves once for each doubling, and once into a chunk that can be extended. */
	KUNIT_ASSERT_LE(test, moves, 9);
	for (i = 1; i < pages; i++)
		KUNIT_ASSERT_EQ(test, buffer[i * PAGE_SIZE / sizeof(long) - 1], i);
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

DEFINE_SUITE(pool_chunks,
	     KUNIT_CASE(the_only_hole_that_fits_is_found),
	     KUNIT_CASE(free_neighbours_merge),
	     KUNIT_CASE(an_exact_fit_takes_no_new_chunk),
	     KUNIT_CASE(chunk_sized_requests_lie_within_a_chunk),
	     KUNIT_CASE(chunks_are_added_and_listed),
	     KUNIT_CASE(a_walk_shows_each_cell_once_and_in_order),
	     KUNIT_CASE(a_walk_survives_changes_under_it),
	     KUNIT_CASE(trim_returns_empty_chunks_only),
	     KUNIT_CASE(empty_chunks_go_back_by_themselves),
	     KUNIT_CASE(the_shrinker_takes_empty_chunks),
	     KUNIT_CASE(free_all_frees_every_cell),
	     KUNIT_CASE(the_limit_can_be_changed),
	     KUNIT_CASE(at_the_limit_other_cpus_caches_are_drained),
	     KUNIT_CASE(at_the_limit_offline_cpus_caches_are_drained),
	     KUNIT_CASE(an_atomic_refusal_does_not_last),
	     KUNIT_CASE(small_cells_are_like_kmallocs),
	     KUNIT_CASE(a_survivor_pins_its_page),
	     KUNIT_CASE(a_lone_buffer_grows_to_fill_its_pool),
	     KUNIT_CASE(a_stray_kfree_is_reported_and_frees_nothing));
