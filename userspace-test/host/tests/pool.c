// SPDX-License-Identifier: GPL-2.0
/* The pool's rules that its model leaves open. */
#include "heap/sanitize.h"
#include "pool/pool.h"
#include "test.h"

TEST(an_unused_pool_is_small_and_a_trimmed_one_as_small)
{
	struct kpool *pool = new_pool(NULL);
	size_t bare = kpool_usage(pool);

	assert_in_range(bare, 1, SZ_8K + SZ_4K * num_possible_cpus());
	assert_int_equal(pool_stats(pool).chunks, 0);
	for (int i = 0; i < 200; i++) {
		shim_run_on(i % NR_CPUS);
		assert_int_equal(kpool_free(pool, new_cell(pool, 1 + i * i)), 0);
	}
	assert_true(kpool_trim(pool) > 0);
	assert_int_equal(kpool_usage(pool), bare);
	end_pool(pool);
}

TEST(free_neighbours_merge)
{
	struct kpool *pool = new_pool(CONFIG(.reserve = SZ_64K));
	u8 *cells[4];

	for (int i = 0; i < 4; i++)
		cells[i] = new_cell(pool, SZ_16K - KPOOL_REDZONE);
	for (int i = 0; i < 4; i++)
		assert_int_equal(kpool_free(pool, cells[i * 3 % 4]), 0);
	assert_ptr_equal(new_cell(pool, SZ_64K - KPOOL_REDZONE), cells[0]);
	end_pool(pool);
}

TEST(a_gigabyte_fits_a_pool_in_fragmented_ram)
{
	struct kpool *pool = new_pool(NULL);

	shim_faults.longest_contiguous = PAGE_SIZE;
	new_cell(pool, KPOOL_SIZE_MAX)[KPOOL_SIZE_MAX - 1] = 1;
	assert_null(kpool_alloc(pool, KPOOL_SIZE_MAX + 1, GFP_KERNEL));
	end_pool(pool);
}

TEST(pool_arrays_do_not_wrap)
{
	struct kpool *pool = new_pool(NULL);
	u8 *array = kpool_alloc_array(pool, 5, 20, GFP_KERNEL);
	volatile size_t too_many = SIZE_MAX / 2 + 2; /* or the compiler would refuse it */

	assert_int_equal(kpool_free(pool, memset(array, 1, 100)), 0);
	assert_null(kpool_alloc_array(pool, too_many, 2, GFP_KERNEL));
	assert_ptr_equal(kpool_zalloc(pool, 100, GFP_KERNEL), array);
	assert_true(all_bytes_are(array, 100, 0));
	end_pool(pool);
}

TEST(a_pool_refuses_the_cells_of_another)
{
	struct kpool *pool = new_pool(NULL), *other = new_pool(NULL);

	for (size_t size = 8; size < SZ_8M; size *= 8) {
		u8 *foreign = new_cell(other, size);

		assert_int_equal(kpool_free(pool, new_cell(pool, size)), 0);
		assert_int_equal(kpool_free(pool, foreign), -EINVAL);
		assert_int_equal(kpool_free_rcu(pool, foreign), -EINVAL);
		assert_int_equal(kpool_free_bulk(pool, 1, (void **)&foreign), -EINVAL);
		assert_int_equal(kpool_gc_mark(pool, foreign), -EINVAL);
		assert_null(kpool_realloc(pool, foreign, 1, GFP_KERNEL));
		assert_int_equal(kpool_free(other, foreign), 0);
	}
	end_pool(pool);
	end_pool(other);
}

TEST(no_address_inside_a_run_passes_for_a_cell)
{
	struct kpool *pool = new_pool(NULL);

	for (size_t size = 8; size <= SZ_4K; size += max(8UL, rounddown_pow_of_two(size) / 8)) {
		u8 *cell = new_cell(pool, size);

		assert_int_equal(kpool_free(pool, new_cell(pool, size)), 0);
		for (size_t offset = 1; offset < 2 * size; offset += offset < 16 ? 1 : 8)
			assert_int_equal(kpool_free(pool, cell + offset), -EINVAL);
		assert_int_equal(kpool_free(pool, cell), 0);
	}
	end_pool(pool);
}

/* Fills a pool that has room for little more, and leaves it all in the caches of other CPUs. */
static struct kpool *pool_of_cached_cells(void)
{
	struct kpool *pool = new_pool(NULL);
	u8 *cells[3 * 32];

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cells); i++) {
		shim_run_on(1 + i % 3);
		if (i < ARRAY_SIZE(cells))
			cells[i] = new_cell(pool, 1000 + i / 3 * 190);
		else
			assert_zero(kpool_free(pool, cells[i - ARRAY_SIZE(cells)]));
	}
	assert_int_equal(kpool_set_limit(pool, kpool_usage(pool)), 0);
	shim_run_on(0);
	return pool;
}

TEST(at_the_limit_a_sleeping_allocation_drains_other_cpus)
{
	struct kpool *pool = pool_of_cached_cells();

	assert_non_null(kpool_alloc(pool, kpool_usage(pool) * 3 / 4, GFP_KERNEL));
	end_pool(pool);
}

TEST(at_the_limit_an_atomic_allocation_starts_a_drain)
{
	struct kpool *pool = pool_of_cached_cells();
	size_t size = kpool_usage(pool) * 3 / 4;

	assert_null(ATOMICALLY(kpool_alloc(pool, size, GFP_ATOMIC)));
	shim_advance(0);
	assert_non_null(ATOMICALLY(kpool_alloc(pool, size, GFP_ATOMIC)));
	end_pool(pool);
}

TEST(an_empty_chunk_waits_a_while_or_for_the_shrinker)
{
	struct kpool *pool = new_pool(NULL);

	assert_int_equal(kpool_free(pool, new_cell(pool, SZ_128K)), 0);
	shim_advance(1);
	assert_int_equal(pool_stats(pool).chunks, 1);
	assert_int_equal(shim_shrink(1), 1);
	assert_true(shim_shrink(1000) >= SZ_128K / PAGE_SIZE - 1);
	assert_int_equal(pool_stats(pool).chunks, 0);
	assert_int_equal(shim_shrink(1), 0);
	end_pool(pool);
}

TEST(a_reserve_outlasts_an_added_chunk)
{
	struct kpool *pool = new_pool(CONFIG(.reserve = SZ_128K, .chunk_size = SZ_64K));

	assert_int_equal(kpool_add_chunk(pool, 1, GFP_KERNEL), 0);
	kpool_trim(pool);
	assert_int_equal(pool_stats(pool).chunks, 3);
	kpool_free_all(pool);
	assert_int_equal(pool_stats(pool).chunks, 2);
	end_pool(pool);
}

TEST(a_walk_covers_a_long_gap_to_the_end_of_its_chunk)
{
	for (size_t size = SZ_2M - SZ_8K; size <= SZ_2M + SZ_16K; size += SZ_4K) {
		struct kpool *pool = new_pool(CONFIG(.reserve = size));
		struct ledger cells = {};

		ledger_compare(&cells, NULL, 0, pool);
		ledger_add(&cells, new_cell(pool, SZ_8K - KPOOL_REDZONE), SZ_8K);
		ledger_compare(&cells, NULL, 0, pool);
		ledger_clear(&cells);
		end_pool(pool);
	}
}

TEST(a_walk_skips_a_cell_that_has_come_over_its_place)
{
	struct kpool *pool = new_pool(CONFIG(.reserve = SZ_64K));
	u8 *first = new_cell(pool, SZ_8K);
	struct kpool_cell_info info = {};

	assert_true(kpool_next_cell(pool, &info));
	assert_ptr_equal(info.start, first);
	assert_int_equal(kpool_free(pool, first), 0);
	new_cell(pool, SZ_64K - KPOOL_REDZONE);
	assert_false(kpool_next_cell(pool, &info));
	end_pool(pool);
}

TEST(destroy_waits_for_a_deferred_free)
{
	struct kpool *pool = new_pool(NULL);
	unsigned long before;

	assert_int_equal(kpool_free_rcu(pool, new_cell(pool, SZ_8K)), 0);
	before = shim_grace_periods;
	kpool_destroy(pool);
	assert_true(shim_grace_periods > before);
	assert_false(shim_work_pending());
}

static void allocate_a_successor(void *cell, void *pool)
{
	new_cell(pool, 32);
}

TEST(cells_that_a_finalizer_allocates_survive)
{
	struct kpool *pool = new_pool(NULL);

	for (int i = 0; i < 1000; i++)
		new_cell(pool, i % 50 ? 32 : 9000);
	kpool_gc_begin(pool);
	assert_int_equal(kpool_gc_sweep(pool, allocate_a_successor, pool), 1000);
	assert_int_equal(pool_stats(pool).cells, 1000);
	end_pool(pool);
}

static void begin_again(void *cell, void *pool)
{
	kpool_gc_begin(pool);
}

TEST(a_new_cycle_stops_a_sweep)
{
	struct kpool *pool = new_pool(NULL);

	for (int i = 0; i < 10; i++)
		new_cell(pool, 9000);
	kpool_gc_begin(pool);
	assert_int_equal(kpool_gc_sweep(pool, begin_again, pool), 1);
	assert_int_equal(kpool_gc_sweep(pool, NULL, NULL), 9);
	end_pool(pool);
}

/* What a call takes from the system is a measure of its work that does not depend on a clock. */
TEST(no_allocation_pays_for_a_whole_table_of_the_map)
{
	struct kpool *pool = new_pool(CONFIG(.chunk_size = SZ_64K));
	size_t most = 0;

	while (pool->map.former ||
	       rcu_dereference_protected(pool->map.table, true)->mask < SZ_32K) {
		size_t before = kpool_usage(pool);

		new_cell(pool, SZ_4K - KPOOL_REDZONE);
		most = max(most, kpool_usage(pool) - min(before, kpool_usage(pool)));
	}
	assert_in_range(most, SZ_64K, SZ_256K);
	end_pool(pool);
}

TEST(a_trim_frees_the_pages_of_a_table_that_is_half_made)
{
	struct kpool *pool = new_pool(NULL);
	size_t bare = kpool_usage(pool);

	while (!pool->map.nr_blanks)
		new_cell(pool, SZ_4K - KPOOL_REDZONE);
	kpool_free_all(pool);
	kpool_trim(pool);
	assert_int_equal(kpool_usage(pool), bare);
	while (!pool->map.nr_blanks)
		new_cell(pool, SZ_4K - KPOOL_REDZONE);
	end_pool(pool);
}

TEST(a_buffer_that_is_done_with_gives_way_to_one_of_another_size)
{
	struct kpool *pool = new_pool(NULL);

	for (size_t size = SZ_8M; size <= SZ_16M; size += SZ_4M) {
		assert_zero(kpool_free(pool, new_cell(pool, SZ_64K)));
		assert_zero(kpool_free(pool, new_cell(pool, size)));
		assert_in_range(pool_stats(pool).peak, size, size + size / 8);
	}
	end_pool(pool);
}

TEST(a_few_buffers_that_come_in_turn_soon_stay_warm)
{
	for (size_t count = 2; count <= 4; count++) {
		struct kpool *pool = new_pool(NULL);
		u64 chunks_made = 0;

		for (size_t i = 0; i < 10 * count; i++) {
			if (i == 3 * count)
				chunks_made = pool->space.last_chunk_id;
			assert_zero(kpool_free(pool, new_cell(pool, SZ_8M + i % count * SZ_4M)));
		}
		assert_int_equal(pool->space.last_chunk_id, chunks_made);
		end_pool(pool);
	}
}

TEST(a_steady_mix_of_sizes_stops_remaking_its_runs)
{
	struct kpool *pool = new_pool(NULL);
	unsigned short seed[3] = { 1, 2, 3 };
	unsigned long runs_made = 0;
	u8 *cells[2048] = {};

	for (int step = 0; step < 120000; step++) {
		u8 **victim = &cells[nrand48(seed) % ARRAY_SIZE(cells)];
		size_t least = 16UL << nrand48(seed) % 11;

		if (step == 100000)
			runs_made = pool->runs_made;
		assert_zero(kpool_free(pool, *victim));
		*victim = new_cell(pool, least + nrand48(seed) % least);
	}
	assert_in_range(pool->runs_made - runs_made, 0, 200);
	end_pool(pool);
}
