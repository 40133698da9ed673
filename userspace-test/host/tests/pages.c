// SPDX-License-Identifier: GPL-2.0
/* What a long-lived pool holds: memory goes back by the page, in time, and when it is needed. */
#include "pool/pool.h"
#include "test.h"

#define CELLS 40000

static u8 *cells[CELLS];
static size_t sizes[CELLS];
static unsigned short randomness[3];

static size_t random_below(size_t bound)
{
	return nrand48(randomness) % bound;
}

static int by_address(const void *a, const void *b)
{
	size_t left = *(const size_t *)a, right = *(const size_t *)b;

	return (left > right) - (left < right);
}

/* Returns the bytes of the pages that the first @count cells touch. Freed ones are NULL. */
static size_t touched_bytes(size_t count)
{
	static size_t spans[CELLS][2];
	size_t live = 0, bytes = 0, covered = 0;

	for (size_t i = 0; i < count; i++) {
		if (!cells[i])
			continue;
		spans[live][0] = ALIGN_DOWN((size_t)cells[i], PAGE_SIZE);
		spans[live++][1] = PAGE_ALIGN((size_t)cells[i] + sizes[i] + KPOOL_REDZONE);
	}
	qsort(spans, live, sizeof(*spans), by_address);
	for (size_t i = 0; i < live; covered = spans[i++][1])
		bytes += spans[i][1] - max(spans[i][0], covered);
	return bytes;
}

/* Allocates from @first on, until there are @end or one is refused. Returns where it stopped. */
static size_t fill(struct kpool *pool, size_t first, size_t end, size_t least, size_t most,
		   gfp_t gfp)
{
	for (; first < end; first++) {
		sizes[first] = least + random_below(most - least + 1);
		cells[first] = IN_CONTEXT(gfp, kpool_alloc(pool, sizes[first], gfp));
		if (!cells[first])
			break;
	}
	return first;
}

static void free_all_but(struct kpool *pool, size_t count, size_t one_in)
{
	for (size_t i = 0; i < count; i++) {
		if (random_below(one_in)) {
			assert_zero(kpool_free(pool, cells[i]));
			cells[i] = NULL;
		}
	}
}

static void assert_survivors_pin_their_pages(void (*give_back)(struct kpool *pool))
{
	static const size_t loads[][3] = {
		{ 192, 192, CELLS }, { 700, 700, 20000 },  { 3000, 3000, 5000 },
		{ 8, 4096, 10000 },  { 5000, 90000, 800 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		struct kpool *pool = new_pool(NULL);
		size_t count = fill(pool, 0, loads[i][2], loads[i][0], loads[i][1], GFP_KERNEL);

		note("sizes from %zu", loads[i][0]);
		free_all_but(pool, count, 100);
		give_back(pool);
		assert_in_range(kpool_usage(pool), 1, touched_bytes(count) * 5 / 4 + SZ_64K);
		end_pool(pool);
	}
}

static void trim(struct kpool *pool)
{
	kpool_trim(pool);
}

TEST(after_a_trim_a_survivor_pins_only_its_pages)
{
	assert_survivors_pin_their_pages(trim);
}

static void leave_alone(struct kpool *pool)
{
	let_seconds_pass(30);
	assert_false(shim_work_pending());
}

TEST(within_thirty_seconds_a_survivor_pins_only_its_pages)
{
	assert_survivors_pin_their_pages(leave_alone);
}

static void go_on_lightly(struct kpool *pool)
{
	for (int second = 0; second < 45; second++) {
		assert_zero(kpool_free(pool, new_cell(pool, 24)));
		shim_advance(HZ);
	}
}

TEST(a_busy_cache_does_not_pin_what_a_spike_left)
{
	assert_survivors_pin_their_pages(go_on_lightly);
}

static void press(struct kpool *pool)
{
	shim_shrink(SZ_1M);
	shim_shrink(1);
	shim_advance(0);
}

TEST(under_pressure_a_survivor_pins_only_its_pages)
{
	assert_survivors_pin_their_pages(press);
}

TEST(what_is_free_serves_any_size)
{
	static const size_t orders[][2] = {
		{ SZ_16K, 200 },
		{ 200, SZ_16K },
		{ 3000, 100000 },
		{ 100000, 3000 },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(orders); i++) {
		struct kpool *pool = new_pool(CONFIG(.limit = SZ_4M, .reserve = i % 2 ? SZ_4M : 0));
		size_t first = orders[i / 2][0], second = orders[i / 2][1];
		size_t count = fill(pool, 0, CELLS, first, first, GFP_KERNEL);

		note("%zu, then %zu", first, second);
		free_all_but(pool, count, first < SZ_1K ? 100 : 2);
		count = fill(pool, count, CELLS, second, second, GFP_KERNEL);
		assert_in_range(touched_bytes(count) + second, SZ_4M * 85 / 100, SZ_8M);
		end_pool(pool);
	}
}

TEST(any_one_size_fills_a_pool)
{
	for (size_t size = 150; size < SZ_256K; size += size / 6) {
		struct kpool *pool = new_pool(CONFIG(.limit = SZ_4M));

		note("cells of %zu", size);
		assert_in_range((fill(pool, 0, CELLS, size, size, GFP_KERNEL) + 1) * size,
				SZ_4M * 76 / 100, SZ_8M);
		end_pool(pool);
	}
}

TEST(an_atomic_caller_makes_room_too)
{
	struct kpool *pool = new_pool(CONFIG(.limit = SZ_4M));
	size_t count = fill(pool, 0, CELLS, 40000, 40000, GFP_ATOMIC);

	free_all_but(pool, count, 2);
	count = fill(pool, count, CELLS, 200, 200, GFP_ATOMIC);
	assert_in_range(touched_bytes(count), SZ_4M * 85 / 100, SZ_4M);
	end_pool(pool);
}

static size_t count_fitting(size_t limit, size_t reserve, size_t size)
{
	struct kpool *pool = new_pool(CONFIG(.limit = limit, .reserve = reserve));
	size_t count = fill(pool, 0, CELLS, size, size, GFP_KERNEL), held = 0;
	struct kpool_chunk_info chunk = {};

	kpool_free_all(pool);
	while (kpool_next_chunk(pool, &chunk))
		held += chunk.reserved ? chunk.size : 0;
	assert_in_range(held, min(reserve, limit * 9 / 10), reserve + PAGE_SIZE);
	end_pool(pool);
	return count;
}

TEST(a_reserve_never_lowers_capacity_and_is_taken_again)
{
	for (size_t size = 50000; size < SZ_16M; size *= 3) {
		size_t limit = 4 * PAGE_ALIGN(size) + SZ_32K;

		note("cells of %zu", size);
		assert_int_equal(count_fitting(limit, 0, size), 4);
		assert_int_equal(count_fitting(limit, 4 * size, size), 4);
		assert_int_equal(count_fitting(limit, limit, size), 4);
		assert_int_equal(count_fitting(limit, size / 2, size), 4);
	}
}

static u64 chunks_made(struct kpool *pool)
{
	return pool->space.last_chunk_id;
}

TEST(a_slow_steady_load_takes_nothing_and_gives_nothing_back)
{
	static const size_t turns[] = { 6220800, 2764800, 40, 9000, 300000 };
	struct kpool *pool = new_pool(NULL);
	size_t held = 0;
	u64 made = 0;

	for (int second = 0; second < 60; second++) {
		for (size_t i = 0; i < ARRAY_SIZE(turns); i++)
			assert_zero(kpool_free(pool, new_cell(pool, turns[i])));
		shim_advance(HZ);
		made = second < 5 ? chunks_made(pool) : made;
		held = second < 20 ? pool->space.chunk_bytes : held;
	}
	assert_int_equal(chunks_made(pool), made);
	assert_int_equal(pool->space.chunk_bytes, held);
	end_pool(pool);
}

TEST(rising_sizes_leave_a_bounded_trail)
{
	struct kpool *pool = new_pool(NULL);

	for (size_t size = SZ_1M; size < SZ_16M; size += SZ_256K)
		assert_zero(kpool_free(pool, new_cell(pool, size)));
	assert_in_range(pool_stats(pool).peak, 1, 6UL * SZ_16M);
	end_pool(pool);
}

/* Returns how often a hundred allocations and frees take the pool's lock. */
static unsigned long lockings_per_hundred(struct kpool *pool, size_t size)
{
	unsigned long before = 0;

	for (int i = 0; i < 110; i++) {
		before = i == 10 ? pool->lockings : before;
		assert_zero(kpool_free(pool, new_cell(pool, size)));
	}
	return pool->lockings - before;
}

TEST(a_pool_that_was_full_gets_its_caches_back)
{
	for (size_t size = 200; size < SZ_64K; size *= 12) {
		struct kpool *pool = new_pool(CONFIG(.limit = SZ_4M));

		free_all_but(pool, fill(pool, 0, CELLS, size, size, GFP_KERNEL), 2);
		shim_advance(HZ);
		assert_int_equal(lockings_per_hundred(pool, size), 0);
		end_pool(pool);
	}
}

TEST(the_worker_leaves_a_busy_cache_alone)
{
	struct kpool *pool = new_pool(NULL);
	struct kpool_cache *cache;

	lockings_per_hundred(pool, 72);
	cache = __kpool_this_cache(pool);
	for (int second = 0; second < 30; second++) {
		shim_advance(HZ);
		assert_ptr_equal(__kpool_this_cache(pool), cache);
		assert_zero(kpool_free(pool, new_cell(pool, 72)));
	}
	end_pool(pool);
}

TEST(one_cell_costs_little)
{
	struct kpool *pool = new_pool(NULL);

	new_cell(pool, 64);
	assert_in_range(kpool_usage(pool), 1, 24 * SZ_1K);
	end_pool(pool);
}

/* Grows @count buffers in turn until @most or a refusal. Returns the bytes that moved. */
static size_t grow_in_turn(struct kpool *pool, size_t count, size_t most, size_t *reached)
{
	size_t moved = 0;

	memset(cells, 0, count * sizeof(*cells));
	for (*reached = 0; *reached < most; *reached += SZ_4K) {
		for (size_t i = 0; i < count; i++) {
			u8 *grown = kpool_realloc(pool, cells[i], *reached + SZ_4K, GFP_KERNEL);

			if (!grown)
				return moved;
			moved += grown == cells[i] ? 0 : *reached;
			cells[i] = grown;
			grown[*reached] = *reached / SZ_4K;
			expect(grown[ALIGN_DOWN(*reached / 2, SZ_4K)] == (u8)(*reached / SZ_8K));
		}
	}
	return moved;
}

TEST(growing_buffers_are_seldom_copied)
{
	for (size_t count = 1; count <= 5; count += 2) {
		struct kpool *pool = new_pool(NULL);
		size_t reached;

		assert_in_range(grow_in_turn(pool, count, SZ_2M, &reached), 0,
				(count > 1 ? 2 * count : 1) * SZ_2M + SZ_32K);
		assert_int_equal(reached, SZ_2M);
		end_pool(pool);
	}
}

TEST(a_lone_buffer_moves_once_a_doubling_under_a_limit_too)
{
	for (size_t limit = SZ_512K; limit <= SZ_8M; limit *= 4) {
		struct kpool *pool = new_pool(CONFIG(.limit = limit));
		unsigned int moves = 0;
		u8 *cell = NULL;

		for (size_t size = SZ_4K; size <= limit / 2; size += SZ_4K) {
			u8 *grown = kpool_realloc(pool, cell, size, GFP_KERNEL);

			expect(grown);
			moves += grown != cell;
			cell = grown;
		}
		assert_in_range(moves, 1, ilog2(limit / SZ_4K) + 1);
		end_pool(pool);
	}
}

TEST(a_lone_buffer_grows_to_fill_its_pool)
{
	for (size_t limit = SZ_256K; limit < SZ_8M; limit = limit * 5 / 2) {
		struct kpool *pool = new_pool(CONFIG(.limit = limit));
		size_t reached;

		grow_in_turn(pool, 1, limit, &reached);
		assert_in_range(reached, limit - SZ_32K, limit);
		end_pool(pool);
	}
}

TEST(a_cell_grows_into_the_space_behind_it)
{
	for (size_t size = 5000; size < SZ_256K; size *= 3) {
		struct kpool *pool = new_pool(CONFIG(.reserve = SZ_1M));
		u8 *cell = memset(new_cell(pool, size), 1, size);

		assert_ptr_equal(kpool_realloc(pool, cell, 3 * size, GFP_ATOMIC), cell);
		assert_true(all_bytes_are(cell, size, 1));
		end_pool(pool);
	}
}

TEST(a_leaving_owner_visits_only_its_own_runs)
{
	struct kpool_owner many, one;
	struct kpool_owned_cell cell;
	struct fake_backing fake;
	unsigned long before;
	struct kpool *pool;

	pool = new_pool_on(&fake, NULL);
	kpool_owner_join(pool, &many, 1);
	kpool_owner_join(pool, &one, 2);
	for (int i = 0; i < CELLS; i++) {
		struct kpool_owner *owner = i == CELLS / 2 ? &one : &many;

		assert_zero(kpool_owned_alloc(pool, owner, 100, 1, owner->tag, GFP_KERNEL, &cell));
	}
	before = pool->lockings;
	kpool_owner_leave(pool, &one, NULL, NULL);
	assert_in_range(pool->lockings - before, 1, 4);
	assert_int_equal(pool_stats(pool).cells, CELLS - 1);
	kpool_owner_leave(pool, &many, NULL, NULL);
	end_pool(pool);
	fake_backing_exit(&fake);
}

TEST(medium_runs_that_rest_serve_others_and_can_grow_or_go)
{
	struct kpool_owned_cell first[200], cell;
	struct kpool_owner sender, other;
	struct fake_backing fake;
	struct kpool *pool;
	size_t bare, usage;

	pool = new_pool_on(&fake, CONFIG(.chunk_size = SZ_4M));
	bare = kpool_usage(pool);
	kpool_owner_join(pool, &sender, 1);
	kpool_owner_join(pool, &other, 2);
	for (size_t i = 0; i < ARRAY_SIZE(first); i++)
		assert_zero(kpool_owned_alloc(pool, &sender, SZ_16K, 1, 1, GFP_KERNEL, &first[i]));
	usage = kpool_usage(pool);
	for (size_t i = ARRAY_SIZE(first); i--;)
		assert_int_equal(kpool_owned_free(pool, first[i].start, 1), SZ_16K);
	for (size_t i = 0; i < ARRAY_SIZE(first); i++)
		assert_true(kpool_owned_take(pool, &other, SZ_16K, 1, 2, &cell));
	assert_int_equal(kpool_usage(pool), usage);

	/* The last cell has the chunk's gap behind it, and its run is still on the stack. */
	cell = first[ARRAY_SIZE(first) - 1];
	assert_int_equal(kpool_owned_free(pool, cell.start, 2), SZ_16K);
	assert_true(kpool_owned_take(pool, &other, SZ_16K, 1, 2, &cell));
	assert_int_equal(kpool_owned_grow(pool, cell.start, 2, SZ_64K, GFP_KERNEL), SZ_64K);
	assert_zero(kpool_check(pool));
	kpool_owner_leave(pool, &other, NULL, NULL);
	kpool_owner_leave(pool, &sender, NULL, NULL);
	kpool_trim(pool);
	assert_int_equal(kpool_usage(pool), bare);
	end_pool(pool);
	fake_backing_exit(&fake);
}
