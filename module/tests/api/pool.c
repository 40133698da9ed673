// SPDX-License-Identifier: GPL-2.0
/*
 * A pool's cells: their sizes, frees that are good and bad, the bulk calls, kpool_realloc() and
 * freeing after a grace period. pool_chunks.c has the memory that they lie in.
 */
#include <linux/rcupdate.h>

#include "fixture.h"

/* Small cells share runs, and large ones do not. */
static const size_t kinds[] = { 8, 72, 1000, 5000, 100000 };

/* Three cells of one size must be aligned, lie apart, and not be much larger than asked. */
static void assert_size_works(struct kunit *test, struct kpool *pool, size_t size, size_t unit)
{
	void *cells[3];
	unsigned int i;

	for (i = 0; i < 3; i++) {
		cells[i] = kpool_alloc(pool, size, GFP_KERNEL);
		KUNIT_ASSERT_TRUE_MSG(test, cells[i] && !((unsigned long)cells[i] % unit),
				      "size %zu, unit %zu", size, unit);
	}
	for (i = 0; i < 3; i++) {
		size_t cell_size = kpool_cell_size(pool, cells[i]);
		size_t gap = abs((long)cells[i] - (long)cells[(i + 1) % 3]);
		/* With a red zone, a power of two needs twice its size to stay aligned. */
		size_t spare = REDZONE && is_power_of_2(size) ? size : size / 4;

		KUNIT_ASSERT_TRUE_MSG(test, cell_size >= size && gap >= cell_size &&
				      cell_size <= ALIGN(size + spare + 32, unit) + unit,
				      "size %zu gave %zu", size, cell_size);
		KUNIT_ASSERT_EQ(test, (cell_size + REDZONE) % unit, 0);
		/* KASAN objects if the caller is told of bytes that it may not touch. */
		WRITE_ONCE(((char *)cells[i])[cell_size - 1], 1);
	}
	pool_put_many(test, pool, 3, cells);
}

static void every_small_size_gets_a_cell_that_fits(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t size;

	for (size = 1; size <= 4200; size++)
		assert_size_works(test, pool, size, 8);
}

/* Size classes and bins end at multiples of some fraction of a power of two. */
static void sizes_on_boundaries_get_cells_that_fit(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t power, size;

	for (power = SZ_4K; power <= SZ_1M; power *= 2) {
		for (size = power; size < 2 * power; size += power / (power < SZ_32K ? 32 : 2)) {
			assert_size_works(test, pool, size - 1, 8);
			assert_size_works(test, pool, size, 8);
			assert_size_works(test, pool, size + 1, 8);
		}
	}
}

/* Always inlined, so that kpool_alloc() sees a constant and takes its inline path. */
static __always_inline void assert_constant_works(struct kunit *test, struct kpool *pool,
						  size_t size, gfp_t gfp)
{
	void *cached = pool_get(test, pool, size), *cell;
	ssize_t cell_size = kpool_cell_size(pool, cached);

	pool_put(test, pool, cached);
	cell = kpool_alloc(pool, size, gfp);
	KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, cell), cell_size);
	if (want_init_on_alloc(gfp))
		KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0, size));
	KUNIT_ASSERT_PTR_NE(test, kpool_alloc(pool, size, gfp), cell);
	pool_put(test, pool, cell);
}

static void constant_sizes_get_the_same_cells(struct kunit *test)
{
	size_t unit;

	move_to_cpu(test, 0);
	for (unit = 8; unit <= 512; unit *= 8) {
		struct kpool *pool = new_pool(test, CONFIG(.cell_unit = unit));

		assert_constant_works(test, pool, 1, GFP_KERNEL);
		assert_constant_works(test, pool, 72, GFP_ATOMIC | __GFP_ZERO);
		assert_constant_works(test, pool, 129, GFP_KERNEL);
		assert_constant_works(test, pool, 4096, GFP_KERNEL | __GFP_ZERO);
		assert_constant_works(test, pool, 4097, GFP_KERNEL);
		KUNIT_ASSERT_PTR_EQ(test, kpool_alloc(pool, 0, GFP_KERNEL), ZERO_SIZE_PTR);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 5);
	}
}

static void cells_are_whole_cell_units(struct kunit *test)
{
	size_t unit, size;

	for (unit = 16; unit <= SZ_4K; unit *= 2) {
		struct kpool *pool = new_pool(test, CONFIG(.cell_unit = unit));

		for (size = 1; size < 40000; size += size / 3 + 1)
			assert_size_works(test, pool, size, unit);
	}
}

static void one_byte_cells_do_not_overlap(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void **cells = pool_get_many(test, pool, 5000, 1);
	unsigned int i;

	for (i = 0; i < 5000; i++)
		pattern_fill(cells[i], 1, i);
	for (i = 0; i < 5000; i++)
		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[i], 1, i));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 5000);
	pool_put_many(test, pool, 5000, cells);
}

static void random_traffic_keeps_cells_and_books_exact(struct kunit *test)
{
	struct { void *cell; size_t size; } *live = scratch(test, 1000, sizeof(*live));
	struct kpool *pool = new_pool(test, NULL);
	size_t round, cells = 0, bytes = 0;

	for (round = 1; round <= 20000; round++) {
		size_t i = random_below(randomness(test), 1000);

		if (live[i].cell) {
			KUNIT_ASSERT_TRUE(test, pattern_intact(live[i].cell, live[i].size, i));
			pool_put(test, pool, live[i].cell);
			live[i].cell = NULL;
			bytes -= live[i].size;
			cells--;
		} else {
			live[i].size = random_size(randomness(test), round % 50 ? 11 : 17);
			live[i].cell = pool_get(test, pool, live[i].size);
			pattern_fill(live[i].cell, live[i].size, i);
			bytes += live[i].size;
			cells++;
		}
		if (round % 2000)
			continue;
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, cells);
		KUNIT_ASSERT_GE(test, pool_stats(pool).in_use, bytes);
		KUNIT_ASSERT_LE(test, pool_stats(pool).in_use, bytes + bytes / 4 + 32 * cells);
		KUNIT_ASSERT_EQ(test, kpool_check(pool), 0);
	}
}

static void freeing_nothing_does_nothing(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void *nothing[] = { NULL, ZERO_SIZE_PTR };

	pool_put_many(test, pool, 2, nothing);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, NULL), 0);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, ZERO_SIZE_PTR), 0);
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, 2, nothing), 0);
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, 0, NULL), 0);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, 0);
}

/* Every call that takes a cell must refuse @bad, and change nothing. */
static void assert_refused(struct kunit *test, struct kpool *pool, void *bad)
{
	struct kpool_stats before = pool_stats(pool), after;

	KUNIT_ASSERT_EQ(test, kpool_free(pool, bad), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, bad), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, 1, &bad), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, before.bad_frees + 3);
	KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, bad), -EINVAL);
	KUNIT_ASSERT_NULL(test, kpool_realloc(pool, bad, 8, GFP_KERNEL));
	kpool_gc_begin(pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, bad), -EINVAL);

	after = pool_stats(pool);
	KUNIT_ASSERT_EQ(test, after.cells, before.cells);
	KUNIT_ASSERT_EQ(test, after.in_use, before.in_use);
}

/* This case runs first, so that the rate limit cannot have been reached. */
static void bad_frees_are_logged_but_not_in_floods(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "refused to free");
	struct kpool *pool = new_pool(test, NULL);
	unsigned int i;

	for (i = 0; i < 1000; i++)
		KUNIT_ASSERT_EQ(test, kpool_free(pool, pool), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, 1000);
	KUNIT_ASSERT_GT(test, atomic_read(lines), 0);
	KUNIT_ASSERT_LT(test, atomic_read(lines), 500);
}

static void a_freed_cell_is_refused(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		void **cells = pool_get_many(test, pool, 3, kinds[i]);

		move_to_cpu(test, 0);
		pool_put(test, pool, cells[1]);
		assert_refused(test, pool, cells[1]);
		/* It lies in the first CPU's cache, which the second cannot see. */
		move_to_cpu(test, 1);
		assert_refused(test, pool, cells[1]);
		kpool_trim(pool);
		assert_refused(test, pool, cells[1]);

		pool_put(test, pool, cells[0]);
		pool_put(test, pool, cells[2]);
		kpool_trim(pool);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 0);
		assert_refused(test, pool, cells[0]);
	}
}

static void an_interior_pointer_is_refused(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t offset;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		char *cell = pool_get(test, pool, kinds[i]);

		for (offset = 1; offset < kinds[i]; offset *= 2)
			assert_refused(test, pool, cell + offset);
		assert_refused(test, pool, cell + kinds[i] - 1);
		KUNIT_ASSERT_TRUE(test, pattern_intact(cell, kinds[i], kinds[i]));
		pool_put(test, pool, cell);
	}
}

/* The addresses cover cached cells, a run's slack, free space and the chunk's surroundings. */
static void only_a_live_cells_address_is_accepted(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.chunk_size = SZ_64K));
	char *cell = pool_get(test, pool, 72), *address, *end;
	struct kpool_chunk_info chunk = {};

	KUNIT_ASSERT_TRUE(test, kpool_next_chunk(pool, &chunk));
	end = chunk.start + chunk.size;
	for (address = chunk.start - 64; address < end + 64; address += 8) {
		if (address != cell)
			KUNIT_ASSERT_EQ_MSG(test, kpool_free(pool, address), -EINVAL, "at %td",
					    address - cell);
	}
	pool_put(test, pool, cell);
}

static void a_foreign_address_is_refused(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL), *other = new_pool(test, NULL);
	void *wild[] = {
		wild, (void *)kinds, pool, scratch(test, 1, 72), scratch(test, 5, SZ_1M),
		(void *)PAGE_SIZE, (void *)-8L, ERR_PTR(-ENOMEM), LIST_POISON1, (void *)BIT(63),
	};
	unsigned int i;

	move_to_cpu(test, 0);
	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		unsigned long own = (unsigned long)pool_get(test, pool, kinds[i]);
		void *cell = pool_get(test, other, kinds[i]);
		unsigned int bit;

		assert_refused(test, pool, cell);
		pool_put(test, other, cell);
		/* These look alike to a table that ignores some bits of the address. */
		for (bit = 32; bit < BITS_PER_LONG; bit++)
			KUNIT_ASSERT_EQ(test, kpool_free(pool, (void *)(own ^ BIT(bit))), -EINVAL);
	}
	for (i = 0; i < ARRAY_SIZE(wild); i++)
		assert_refused(test, pool, wild[i]);
}

static void no_books_lie_in_or_between_cells(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.reserve = SZ_1M));
	void **cells = scratch(test, 300, sizeof(*cells));
	struct kpool_chunk_info chunk = {};
	unsigned int i;

	if (IS_ENABLED(CONFIG_KASAN))
		kunit_skip(test, "KASAN would report the scribbling");
	for (i = 0; i < 300; i++)
		cells[i] = pool_get(test, pool, random_size(randomness(test), 13));
	pool_put_many(test, pool, 150, cells);
	while (kpool_next_chunk(pool, &chunk))
		prandom_bytes_state(randomness(test), chunk.start, chunk.size);

	KUNIT_ASSERT_EQ(test, kpool_check(pool), 0);
	for (i = 0; i < 150; i++)
		cells[i] = pool_get(test, pool, random_size(randomness(test), 13));
	pool_put_many(test, pool, 300, cells);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).in_use, 0);
}

static void cells_freed_on_another_cpu_are_used_again(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	unsigned int round;
	size_t usage = 0;

	for (round = 0; round < 6; round++) {
		void **cells;

		move_to_cpu(test, 0);
		cells = pool_get_many(test, pool, 1000, 400);
		usage = usage ?: kpool_usage(pool);
		move_to_cpu(test, 1);
		pool_put_many(test, pool, 1000, cells);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	KUNIT_ASSERT_LE(test, pool_stats(pool).peak, 2 * usage);
}

static void bulk_calls_take_any_count(struct kunit *test)
{
	static const size_t counts[] = { 0, 1, 31, 32, 33, 64, 65, 300 };
	void **cells = scratch(test, 301, sizeof(*cells));
	struct kpool *pool = new_pool(test, NULL);
	size_t round, i;

	for (round = 0; round < 4 * ARRAY_SIZE(counts); round++) {
		size_t count = counts[round / 4], size = kinds[round % 4];

		cells[count] = pool;
		KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, size, GFP_KERNEL | __GFP_ZERO, count,
						       cells), 0);
		KUNIT_ASSERT_PTR_EQ(test, cells[count], (void *)pool);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, count);
		for (i = 0; i < count; i++) {
			KUNIT_ASSERT_NULL(test, memchr_inv(cells[i], 0, size));
			pattern_fill(cells[i], size, i);
		}
		KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, count, cells), 0);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	}
}

static void bulk_allocation_is_all_or_nothing(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_256K));
	void **cells = scratch(test, 1000, sizeof(*cells));

	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, 500, GFP_KERNEL, 1000, cells), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, 50000, GFP_KERNEL, 10, cells), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, SIZE_MAX, GFP_KERNEL, 2, cells), -ENOMEM);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, 0, GFP_KERNEL, 2, cells), 0);
	KUNIT_ASSERT_TRUE(test, cells[0] == ZERO_SIZE_PTR && cells[1] == ZERO_SIZE_PTR);
}

static void bulk_free_takes_mixed_sizes_and_spots_a_repeat(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void *cells[ARRAY_SIZE(kinds) + 1];
	unsigned int repeat, i;

	for (repeat = 0; repeat < ARRAY_SIZE(kinds); repeat++) {
		for (i = 0; i < ARRAY_SIZE(kinds); i++)
			cells[i] = pool_get(test, pool, kinds[i]);
		cells[i] = cells[repeat];
		KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, ARRAY_SIZE(cells), cells), -EINVAL);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	}
}

static void realloc_keeps_the_bytes_and_reads_no_neighbour(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t round;

	for (round = 0; round < ARRAY_SIZE(kinds) * ARRAY_SIZE(kinds); round++) {
		size_t from = kinds[round / ARRAY_SIZE(kinds)];
		size_t to = kinds[round % ARRAY_SIZE(kinds)];
		void **cells = pool_get_many(test, pool, 3, from);
		size_t old_size = kpool_cell_size(pool, cells[1]);
		char *moved;

		pattern_fill(cells[1], old_size, from + 1);
		moved = kpool_realloc(pool, cells[1], to, GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_NOT_NULL(test, moved);
		KUNIT_ASSERT_TRUE(test, pattern_intact(moved, min(old_size, to), from + 1));
		if (to > old_size)
			KUNIT_ASSERT_NULL(test, memchr_inv(moved + old_size, 0, to - old_size));
		pattern_fill(moved, to, from + 1);
		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[0], from, from));
		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[2], from, from));

		cells[1] = moved;
		pool_put_many(test, pool, 3, cells);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	}
}

static void realloc_follows_krealloc_at_the_edges(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_1M));
	void *cell = kpool_realloc(pool, NULL, 100, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, cell);
	pattern_fill(cell, 100, 0);
	KUNIT_ASSERT_NULL(test, kpool_realloc(pool, cell, SZ_1M, GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, kpool_realloc(pool, cell, SIZE_MAX, GFP_KERNEL));
	KUNIT_ASSERT_TRUE(test, pattern_intact(cell, 100, 0));

	cell = kpool_realloc(pool, cell, 0, GFP_KERNEL);
	KUNIT_ASSERT_PTR_EQ(test, cell, ZERO_SIZE_PTR);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	pool_put(test, pool, kpool_realloc(pool, cell, 8, GFP_KERNEL));
}

static void zalloc_zeroes(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void *cell;

	pool_put(test, pool, pool_get(test, pool, 72));
	cell = kpool_zalloc(pool, 72, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, cell);
	KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0, 72));
}

/* Until the reader leaves, @cell stays as it is, and cannot be freed again. */
static bool outlives_free_rcu(struct kpool *pool, void *cell, size_t size)
{
	bool good;
	void *other;

	rcu_read_lock();
	good = !kpool_free_rcu(pool, cell);
	good &= kpool_free(pool, cell) == -EINVAL && kpool_free_rcu(pool, cell) == -EINVAL;
	other = kpool_zalloc(pool, size, GFP_ATOMIC);
	good &= other && other != cell && pattern_intact(cell, size, size);
	rcu_read_unlock();
	return good && !kpool_free(pool, other);
}

static void free_rcu_waits_for_readers(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.reserve = SZ_1M));
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++)
		KUNIT_ASSERT_TRUE(test, outlives_free_rcu(pool, pool_get(test, pool, kinds[i]),
							  kinds[i]));
	wait_until(!pool_stats(pool).in_use);
}

static void free_rcu_works_in_a_full_pool(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_256K));
	void **cells = scratch(test, SZ_256K / 256, sizeof(*cells));
	size_t count = 0;

	while ((cells[count] = kpool_alloc(pool, 256, GFP_KERNEL)))
		count++;
	while (count--)
		KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, cells[count]), 0);
	KUNIT_ASSERT_LE(test, pool_stats(pool).peak, SZ_256K);
}

struct slow_reader {
	struct work_struct work;
	bool entered, leaving;
};

static void read_slowly(struct work_struct *work)
{
	struct slow_reader *reader = container_of(work, struct slow_reader, work);

	rcu_read_lock();
	WRITE_ONCE(reader->entered, true);
	mdelay(100);
	WRITE_ONCE(reader->leaving, true);
	rcu_read_unlock();
}

static void destroy_waits_for_cells_freed_by_rcu(struct kunit *test)
{
	struct slow_reader *reader = scratch(test, 1, sizeof(*reader));
	struct kpool *pool;

	move_to_cpu(test, 1);
	pool = kpool_create("test", NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	INIT_WORK(&reader->work, read_slowly);
	schedule_work_on(cpumask_first(cpu_online_mask), &reader->work);
	while (!READ_ONCE(reader->entered))
		cond_resched();
	/* A small cell would bring a cache, and draining one takes a grace period too. */
	KUNIT_EXPECT_EQ(test, kpool_free_rcu(pool, kpool_alloc(pool, SZ_8K, GFP_KERNEL)), 0);
	kpool_destroy(pool);
	KUNIT_EXPECT_EQ(test, READ_ONCE(reader->leaving), true);
	flush_work(&reader->work);
}

DEFINE_SUITE(pool,
	     KUNIT_CASE(bad_frees_are_logged_but_not_in_floods),
	     KUNIT_CASE(every_small_size_gets_a_cell_that_fits),
	     KUNIT_CASE(sizes_on_boundaries_get_cells_that_fit),
	     KUNIT_CASE(constant_sizes_get_the_same_cells),
	     KUNIT_CASE(cells_are_whole_cell_units),
	     KUNIT_CASE(one_byte_cells_do_not_overlap),
	     KUNIT_CASE(random_traffic_keeps_cells_and_books_exact),
	     KUNIT_CASE(freeing_nothing_does_nothing),
	     KUNIT_CASE(a_freed_cell_is_refused),
	     KUNIT_CASE(an_interior_pointer_is_refused),
	     KUNIT_CASE(only_a_live_cells_address_is_accepted),
	     KUNIT_CASE(a_foreign_address_is_refused),
	     KUNIT_CASE(no_books_lie_in_or_between_cells),
	     KUNIT_CASE(cells_freed_on_another_cpu_are_used_again),
	     KUNIT_CASE(bulk_calls_take_any_count),
	     KUNIT_CASE(bulk_allocation_is_all_or_nothing),
	     KUNIT_CASE(bulk_free_takes_mixed_sizes_and_spots_a_repeat),
	     KUNIT_CASE(realloc_keeps_the_bytes_and_reads_no_neighbour),
	     KUNIT_CASE(realloc_follows_krealloc_at_the_edges),
	     KUNIT_CASE(zalloc_zeroes),
	     KUNIT_CASE(free_rcu_waits_for_readers),
	     KUNIT_CASE(free_rcu_works_in_a_full_pool),
	     KUNIT_CASE(destroy_waits_for_cells_freed_by_rcu));
