// SPDX-License-Identifier: GPL-2.0
/*
 * Faults that other allocators have had: a size in the wrong bin, a forgotten header, a free
 * extent that the search misses, figures that drift. Each test shows that kpool lacks one kind.
 */
#include "heap/sanitize.h"
#include "test.h"

/* Two cells of one size, which are likely neighbours, must both hold it. */
static void fill_a_pair(struct kpool *pool, size_t size)
{
	u8 *first = memset(new_cell(pool, size), 1, size);
	u8 *second = memset(new_cell(pool, size), 2, size);

	/* With a red zone, a power of two needs twice its size to stay naturally aligned. */
	assert_in_range(kpool_cell_size(pool, first), size,
			size + 80 + (KPOOL_KASAN && is_power_of_2(size) ? size : size / 8));
	assert_true(all_bytes_are(first, size, 1) && all_bytes_are(second, size, 2));
	assert_int_equal(kpool_free(pool, first), 0);
	assert_int_equal(kpool_free(pool, second), 0);
}

TEST(every_size_up_to_the_largest_class_and_past_it_fits)
{
	struct kpool *pool = new_pool(NULL);

	for (size_t size = 1; size < SZ_4K + 256; size++)
		fill_a_pair(pool, size);
	end_pool(pool);
}

static struct kpool_owner owner;

static struct kpool_owned_cell owned_cell(struct kpool *pool, size_t size, gfp_t gfp)
{
	struct kpool_owned_cell cell;

	assert_int_equal(kpool_owned_alloc(pool, &owner, size, 1, 0, gfp, &cell), 0);
	assert_true(cell.size >= size);
	return cell;
}

/* The pool's one gap must be found for its own size, and must not serve a byte more. */
static void refill_the_only_gap(struct kpool *pool, size_t size)
{
	struct kpool_owned_cell hole = owned_cell(pool, size, GFP_NOWAIT), rest, beyond;

	rest = owned_cell(pool, SZ_1G - hole.size, GFP_NOWAIT);
	assert_int_equal(kpool_owned_free(pool, hole.start, 0), hole.size);
	assert_int_equal(kpool_owned_alloc(pool, &owner, hole.size + 1, 1, 0, GFP_NOWAIT, &beyond),
			 -ENOMEM);
	assert_int_equal(owned_cell(pool, size, GFP_NOWAIT).start, hole.start);
	assert_int_equal(kpool_owned_free(pool, hole.start, 0), hole.size);
	assert_int_equal(kpool_owned_free(pool, rest.start, 0), rest.size);
}

TEST(sizes_at_the_edge_of_each_bin_find_their_gap)
{
	struct fake_backing fake;
	struct kpool *pool;

	pool = new_pool_on(&fake, CONFIG(.reserve = SZ_1G));
	kpool_owner_join(pool, &owner, 0);
	for (size_t edge = SZ_32K + SZ_4K; edge < SZ_1G; edge += rounddown_pow_of_two(edge) / 8) {
		refill_the_only_gap(pool, edge - 64);
		refill_the_only_gap(pool, edge);
		refill_the_only_gap(pool, edge + 1);
	}
	assert_int_equal(owned_cell(pool, SZ_1G, GFP_NOWAIT).size, SZ_1G);
	kpool_owner_leave(pool, &owner, NULL, NULL);
	end_pool(pool);
	fake_backing_exit(&fake);
}

TEST(an_exact_fit_opens_no_block)
{
	struct kpool_arena *arena = new_arena(NULL);
	u8 *first = new_bytes(arena, 8);
	size_t left = arena->end - arena->cursor;

	assert_ptr_equal(kpool_arena_alloc(arena, left, GFP_KERNEL), first + 8);
	assert_int_equal(arena_stats(arena).chunks, 1);
	new_bytes(arena, 1);
	assert_int_equal(arena_stats(arena).chunks, 2);
	kpool_arena_destroy(arena);
}

TEST(an_exact_fit_opens_no_chunk)
{
	struct kpool *pool = new_pool(CONFIG(.reserve = SZ_64K));

	new_cell(pool, SZ_16K - KPOOL_REDZONE);
	new_cell(pool, 3 * SZ_16K - KPOOL_REDZONE);
	assert_int_equal(pool_stats(pool).chunks, 1);
	end_pool(pool);
}

/* The sanitizer sees a write past the system's allocation. */
TEST(a_request_near_the_block_size_leaves_room_for_the_header)
{
	for (size_t block = 256; block <= SZ_64K; block *= 4) {
		struct kpool_arena *arena = new_arena(CONFIG(.block_size = block));

		for (size_t size = block - 80; size <= block + 8; size++) {
			u8 *bytes =
				kpool_arena_alloc_aligned(arena, size, 1 << size % 13, GFP_KERNEL);

			expect(bytes);
			memset(bytes, 0xff, size);
			assert_true(kpool_arena_usage(arena) > kpool_arena_used(arena));
			kpool_arena_reset(arena);
		}
		kpool_arena_destroy(arena);
	}
}

TEST(a_request_near_the_chunk_size_fits)
{
	struct kpool *pool = new_pool(CONFIG(.chunk_size = SZ_64K));

	for (size_t size = SZ_64K - 80; size <= SZ_64K + 8; size++)
		fill_a_pair(pool, size);
	end_pool(pool);
}

static void fill_up(struct kpool *pool)
{
	for (size_t size = SZ_512K; size; size /= 2) {
		while (kpool_alloc(pool, size, GFP_KERNEL))
			continue;
	}
}

static void reuse_in_a_full_pool(const struct kpool_config *config, gfp_t gfp)
{
	struct kpool *pool = new_pool(config);
	u8 *cell = new_cell(pool, 700000);

	fill_up(pool);
	assert_int_equal(kpool_free(pool, cell), 0);
	assert_ptr_equal(IN_CONTEXT(gfp, kpool_alloc(pool, 665000, gfp)), cell);
	end_pool(pool);
}

TEST(a_full_pool_finds_its_one_free_extent)
{
	reuse_in_a_full_pool(CONFIG(.limit = SZ_4M), GFP_KERNEL);
	reuse_in_a_full_pool(CONFIG(.limit = SZ_4M), GFP_ATOMIC);
	reuse_in_a_full_pool(CONFIG(.limit = SZ_4M, .reserve = SZ_4M), GFP_ATOMIC);
	reuse_in_a_full_pool(CONFIG(.limit = SZ_4M, .chunk_size = SZ_64K), GFP_ATOMIC);
}

TEST(a_full_pool_looks_past_the_short_gaps_of_a_bin)
{
	struct kpool *pool = new_pool(CONFIG(.limit = SZ_4M, .reserve = SZ_4M));
	u8 *holes[40];

	for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
		holes[i] = new_cell(pool, i == 20 ? 36000 : 33000);
		new_cell(pool, 5000);
	}
	fill_up(pool);
	assert_int_equal(kpool_free_bulk(pool, ARRAY_SIZE(holes), (void **)holes), 0);
	assert_ptr_equal(kpool_alloc(pool, 36000, GFP_ATOMIC), holes[20]);
	end_pool(pool);
}

TEST(single_bytes_do_not_overlap)
{
	struct kpool_arena *arena = new_arena(NULL);
	struct kpool *pool = new_pool(NULL);
	struct ledger bytes = {};

	for (int i = 0; i < 10000; i++) {
		span_paint(ledger_add(&bytes, new_cell(pool, 1), 1));
		span_paint(ledger_add(&bytes, new_bytes(arena, 1), 1));
	}
	for (size_t i = 0; i < bytes.count; i++)
		span_verify(bytes.spans[i]);
	assert_int_equal(kpool_arena_used(arena), 10000);
	ledger_clear(&bytes);
	kpool_arena_destroy(arena);
	end_pool(pool);
}

static void assert_same_figures(struct kpool_stats now, struct kpool_stats before)
{
	assert_int_equal(now.usage, before.usage);
	assert_int_equal(now.in_use, before.in_use);
	assert_int_equal(now.chunks, before.chunks);
	assert_int_equal(now.cells, before.cells);
}

static void use_and_go_back(struct kpool_arena *arena)
{
	struct kpool_arena_mark mark;

	kpool_arena_reset(arena);
	new_bytes(arena, 101);
	mark = kpool_arena_save(arena);
	for (size_t size = 1; size < SZ_16K; size += size / 8 + 1)
		new_bytes(arena, size);
	assert_null(kpool_arena_alloc(arena, SZ_1M, GFP_KERNEL));
	assert_int_equal(kpool_arena_rewind(arena, mark), 0);
}

TEST(an_arenas_figures_do_not_drift)
{
	struct kpool_arena *arena = new_arena(CONFIG(.limit = SZ_1M));
	struct kpool_stats first;

	use_and_go_back(arena);
	first = arena_stats(arena);
	assert_int_equal(first.in_use, 101);
	for (int round = 1; round < 50; round++)
		use_and_go_back(arena);
	assert_same_figures(arena_stats(arena), first);
	assert_int_equal(arena_stats(arena).failures, 50);
	kpool_arena_destroy(arena);
}

TEST(a_pools_figures_do_not_drift)
{
	struct kpool *pool = new_pool(CONFIG(.limit = SZ_256K));
	u8 *cell = new_cell(pool, 100);
	struct kpool_stats first;
	void *cells[100];

	kpool_trim(pool);
	first = pool_stats(pool);
	for (int round = 0; round < 20; round++) {
		assert_int_equal(kpool_alloc_bulk(pool, 3000, GFP_KERNEL, 100, cells), -ENOMEM);
		assert_null(kpool_realloc(pool, cell, SZ_256K, GFP_KERNEL));
		assert_int_equal(kpool_free(pool, cell + 1), -EINVAL);
	}
	kpool_trim(pool);
	assert_same_figures(pool_stats(pool), first);
	assert_int_equal(pool_stats(pool).failures, 40);
	assert_int_equal(pool_stats(pool).bad_frees, 20);
	end_pool(pool);
}

TEST(a_shrinking_realloc_that_cannot_move_is_no_failure)
{
	struct kpool *pool = new_pool(CONFIG(.limit = SZ_256K));
	u8 *cell = new_cell(pool, SZ_64K);
	unsigned long failures;

	fill_up(pool);
	failures = pool_stats(pool).failures;
	assert_ptr_equal(kpool_realloc(pool, cell, SZ_4K, GFP_KERNEL), cell);
	assert_int_equal(pool_stats(pool).failures, failures);
	end_pool(pool);
}

TEST(realloc_does_not_read_the_neighbour)
{
	for (size_t size = 8; size <= SZ_16K; size *= 2) {
		struct kpool *pool = new_pool(NULL);
		u8 *cells[8], *grown;

		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = memset(new_cell(pool, size), i == 3 ? 1 : 0x5e, size);
		grown = kpool_realloc(pool, cells[3], 4 * size, GFP_KERNEL);
		expect(grown);
		assert_true(all_bytes_are(grown, size, 1));
		assert_null(memchr(grown, 0x5e, 4 * size));
		end_pool(pool);
	}
}

TEST(reset_with_a_tiny_keep_uses_no_freed_block)
{
	static const size_t keeps[] = { 1, 255, 256, SZ_4K - 1, SZ_4K, SZ_4K + 1, SZ_8K };

	for (size_t i = 0; i < ARRAY_SIZE(keeps); i++) {
		struct kpool_arena *arena = new_arena(CONFIG(.keep = keeps[i], .account = i % 2));
		size_t bare = kpool_arena_usage(arena);

		for (int round = 0; round < 3; round++) {
			for (size_t size = 100; size < 3000; size += 100)
				memset(new_bytes(arena, size), 1, size);
			kpool_arena_reset(arena);
			assert_in_range(kpool_arena_usage(arena), bare, bare + keeps[i]);
		}
		kpool_arena_destroy(arena);
	}
}

/* The pool's part in "no SIGBUS, and a dead process's memory comes back". */
TEST(an_owners_cells_are_backed_and_their_memory_returns)
{
	struct fake_backing fake;
	struct kpool *pool;
	size_t cells = 0;

	pool = new_pool_on(&fake, NULL);
	fake.cap = SZ_16M;
	kpool_owner_join(pool, &owner, 7);
	for (struct kpool_owned_cell cell;
	     !kpool_owned_alloc(pool, &owner, 24 << cells % 17, 16, 7, GFP_KERNEL, &cell);
	     cells++) {
		expect(fake_backing_covers(&fake, cell.start, cell.size));
	}
	assert_true(fake.given.bytes > SZ_8M);
	kpool_owner_leave(pool, &owner, NULL, NULL);
	let_seconds_pass(30);
	assert_int_equal(fake.given.bytes, 0);
	end_pool(pool);
	fake_backing_exit(&fake);
}
