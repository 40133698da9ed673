// SPDX-License-Identifier: GPL-2.0
/*
 * An arena's own rules: how it lays out allocations and blocks, and what happens when it goes
 * back. Tests of the layout use packed allocations, because those have no red zones under
 * KASAN. rules.c has the rules that bind pools too.
 */
#include "fixture.h"

/* Allocations and blocks */

static char *get_packed(struct kunit *test, struct kpool_arena *arena, size_t size)
{
	char *memory = kpool_arena_alloc_bytes(arena, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	pattern_fill(memory, size, size);
	return memory;
}

/* Returns what the first block has left after its header. */
static size_t room_in_block(struct kunit *test)
{
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 0, NULL);

	get_packed(test, arena, 1000);
	get_packed(test, arena, 2900);
	while (kpool_arena_usage(arena) == SZ_4K)
		get_packed(test, arena, 1);
	return kpool_arena_used(arena) - 1;
}

static void packed_bytes_have_no_padding(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	char *next = get_packed(test, arena, 1) + 1;
	size_t size, total = 1;

	for (size = 1; size <= 50; next += size, total += size, size++)
		KUNIT_ASSERT_PTR_EQ(test, get_packed(test, arena, size), next);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), total);
	KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, total);
	KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, 1), (void *)PTR_ALIGN(next, 8));
}

static void the_inline_calls_are_exported_too(struct kunit *test)
{
	typeof(kpool_arena_alloc) *alloc = kpool_arena_alloc, *bytes = kpool_arena_alloc_bytes;
	typeof(kpool_arena_alloc_aligned) *aligned = kpool_arena_alloc_aligned;
	struct kpool_arena *arena = new_arena(test, NULL);
	char *first;

	OPTIMIZER_HIDE_VAR(alloc);
	OPTIMIZER_HIDE_VAR(bytes);
	OPTIMIZER_HIDE_VAR(aligned);
	first = bytes(arena, 3, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, first);
	KUNIT_ASSERT_PTR_EQ(test, bytes(arena, 3, GFP_KERNEL), (void *)(first + 3));
	KUNIT_ASSERT_PTR_EQ(test, alloc(arena, 3, GFP_KERNEL), (void *)(first + 8));
	KUNIT_ASSERT_PTR_EQ(test, aligned(arena, 3, 256, GFP_KERNEL),
			    (void *)PTR_ALIGN(first + 11, 256));
}

static void blocks_start_at_4096_and_grow_to_a_cap(struct kunit *test)
{
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 0, NULL);
	size_t usage = 0, block = 0;

	while (usage < SZ_8M + SZ_2M) {
		size_t growth;

		KUNIT_ASSERT_NOT_NULL(test, kpool_arena_alloc(arena, 1000, GFP_KERNEL));
		growth = kpool_arena_usage(arena) - usage;
		if (!usage)
			KUNIT_ASSERT_EQ(test, growth, 4096);
		if (growth) {
			KUNIT_ASSERT_GE(test, growth, block);
			block = growth;
			usage += growth;
		}
	}
	KUNIT_ASSERT_EQ(test, block, SZ_256K);
}

static void a_config_fixes_the_block_size(struct kunit *test)
{
	static const size_t block_sizes[] = { 256, SZ_4K, SZ_64K };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(block_sizes); i++) {
		struct kpool_arena *arena;

		arena = new_unlisted_arena(test, NULL, 0, CONFIG(.block_size = block_sizes[i]));
		while (arena_stats(arena).chunks < 50)
			arena_get(test, arena, block_sizes[i] / 4);
		KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), 50 * block_sizes[i]);
	}
}

/* Returns where the next packed byte goes, with @left bytes left in the first block. */
static char *nearly_fill(struct kunit *test, struct kpool_arena *arena, size_t left)
{
	char *first = get_packed(test, arena, 1);
	size_t rest = room_in_block(test) - left - 1;

	KUNIT_ASSERT_PTR_EQ(test, get_packed(test, arena, rest), first + 1);
	return first + 1 + rest;
}

static void over_a_quarter_gets_its_own_block(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	char *next = nearly_fill(test, arena, 100);

	get_packed(test, arena, 1025);
	KUNIT_ASSERT_EQ(test, arena_stats(arena).chunks, 2);
	KUNIT_ASSERT_PTR_EQ(test, get_packed(test, arena, 100), next);
}

static void up_to_a_quarter_starts_a_new_block(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	char *memory;

	nearly_fill(test, arena, 100);
	memory = get_packed(test, arena, 1024);
	KUNIT_ASSERT_EQ(test, arena_stats(arena).chunks, 2);
	KUNIT_ASSERT_PTR_EQ(test, get_packed(test, arena, 1), memory + 1024);
}

static void an_exact_fit_starts_no_block(struct kunit *test)
{
	static const size_t sizes[] = { 8, 1024, 1032, 3000 };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kpool_arena *arena = new_arena(test, NULL);
		void *next = nearly_fill(test, arena, sizes[i]);

		KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, sizes[i]), next);
		KUNIT_ASSERT_EQ(test, arena_stats(arena).chunks, 1);
		get_packed(test, arena, 1);
		KUNIT_ASSERT_EQ(test, arena_stats(arena).chunks, 2);
	}
}

static void padding_does_not_pass_the_end_of_a_block(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	size_t left, align;

	for (left = 0; left <= 18; left += 3) {
		for (align = 8; align <= PAGE_SIZE; align *= 8) {
			char *next = nearly_fill(test, arena, left);
			char *memory = kpool_arena_alloc_aligned(arena, 9, align, GFP_KERNEL);
			bool fits = PTR_ALIGN(next, align) + 9 <= next + left;

			KUNIT_ASSERT_NOT_NULL(test, memory);
			KUNIT_ASSERT_EQ(test, arena_stats(arena).chunks, fits ? 1 : 2);
			kpool_arena_release(arena);
		}
	}
}

/* The header must not be forgotten. An overrun would reach the slab's next object. */
static void block_sized_requests_fit_their_block(struct kunit *test)
{
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 0, NULL);
	size_t header = SZ_4K - room_in_block(test), block, size;

	for (block = SZ_4K; block <= SZ_16K; block *= 2) {
		for (size = block - header - 8; size <= block + 8; size++) {
			arena_get(test, arena, size);
			KUNIT_ASSERT_GE(test, kpool_arena_usage(arena), size + header);
			kpool_arena_release(arena);
		}
	}
}

static void skewed_allocations_stay_intact_and_dense(struct kunit *test)
{
	struct { void *memory; size_t size; } *all = scratch(test, 30000, sizeof(*all));
	struct kpool_arena *arena = new_arena(test, NULL);
	size_t i, total = 0;

	for (i = 0; i < 30000; i++) {
		size_t size = random_size(randomness(test), i % 2000 ? 8 : 13);

		all[i].size = size;
		if (i % 10)
			all[i].memory = get_packed(test, arena, size);
		else
			all[i].memory = arena_get(test, arena, size);
		pattern_fill(all[i].memory, size, i);
		total += i % 10 ? size : size + 2 * REDZONE;
		if (i > 3000)
			KUNIT_ASSERT_LE(test, kpool_arena_usage(arena), total + total / 10);
	}
	for (i = 0; i < 30000; i++)
		KUNIT_ASSERT_TRUE(test, pattern_intact(all[i].memory, all[i].size, i));
}

static void a_buffer_is_used_first_and_is_not_usage(struct kunit *test)
{
	char *buf = scratch(test, 1, 256);
	struct kpool_arena *arena = new_unlisted_arena(test, buf, 256, CONFIG(.reserve = SZ_1M));

	KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, 200), (void *)buf);
	KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, 56), (void *)(buf + 200));
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), 0);
	KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, 256);

	arena_get(test, arena, 1);
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), 4096);
	kpool_arena_release(arena);
	KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, 1), (void *)buf);
}

static void any_buffer_is_kept_to(struct kunit *test)
{
	char *area = scratch(test, 1, 64);
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 100, NULL);
	size_t offset, len, i;

	for (offset = 0; offset <= 8; offset++) {
		for (len = 0; len <= 33; len++) {
			kpool_arena_init(arena, area + offset, len, NULL);
			for (i = 0; i < 8; i++) {
				arena_get(test, arena, 3);
				get_packed(test, arena, 2);
			}
			kpool_arena_release(arena);
			memset(area + offset, 0, len);
			KUNIT_ASSERT_NULL(test, memchr_inv(area, 0, 64));
		}
	}
}

static void init_makes_the_best_of_a_bad_config(struct kunit *test)
{
	struct kpool_arena *arena;

	arena = new_unlisted_arena(test, NULL, 0, CONFIG(.block_size = 1, .on_node = true,
							 .node = INT_MAX));
	arena_get(test, arena, 8);
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), 256);

	arena = new_unlisted_arena(test, NULL, 0, CONFIG(.limit = 1));
	KUNIT_ASSERT_NULL(test, kpool_arena_alloc(arena, 8, GFP_KERNEL));
}

static void one_arenas_bytes_do_not_reach_the_next(struct kunit *test)
{
	struct kpool_arena *first = new_unlisted_arena(test, NULL, 0, NULL);
	struct kpool_arena *second = new_unlisted_arena(test, NULL, 0, NULL);
	bool wiped = want_init_on_alloc(0) || want_init_on_free();
	char *memory;

	move_to_cpu(test, 0);
	arena_get(test, first, 1000);
	kpool_arena_release(first);
	memory = kpool_arena_alloc(second, 1000, wiped ? GFP_KERNEL : GFP_KERNEL | __GFP_ZERO);
	KUNIT_ASSERT_NOT_NULL(test, memory);
	KUNIT_ASSERT_NULL(test, memchr_inv(memory, 0, 1000));
}

static void reserved_bytes_cannot_be_refused(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	unsigned int round, i;

	for (round = 0; round < 200; round++) {
		size_t size = random_size(randomness(test), 12), total = 5 * ALIGN(size, 8), usage;

		get_packed(test, arena, random_size(randomness(test), 10));
		KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, total, GFP_KERNEL), 0);
		usage = kpool_arena_usage(arena);
		for (i = 0; i < 5; i++)
			arena_get(test, arena, size);
		KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), usage);
	}
}

static void reserve_fails_cleanly(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, CONFIG(.limit = SZ_64K));
	char *first = get_packed(test, arena, 1);

	KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, 0, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, SZ_64K, GFP_KERNEL), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, SIZE_MAX, GFP_KERNEL), -ENOMEM);
	KUNIT_ASSERT_PTR_EQ(test, get_packed(test, arena, 1), first + 1);
}

/* Going back: reset, rewind, release, and the actions that they run */

static void fill(struct kunit *test, struct kpool_arena *arena, size_t bytes)
{
	struct rnd_state random;

	prandom_seed_state(&random, bytes);
	while (kpool_arena_used(arena) < bytes)
		arena_get(test, arena, random_size(&random, 14));
}

static void reset_keeps_a_mebibyte_warm(struct kunit *test)
{
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 0, NULL);

	fill(test, arena, SZ_4M);
	arena_get(test, arena, SZ_2M);
	kpool_arena_reset(arena);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), 0);
	KUNIT_ASSERT_LE(test, kpool_arena_usage(arena), SZ_1M);
	KUNIT_ASSERT_GT(test, kpool_arena_usage(arena), SZ_512K);
}

static void a_repeated_cycle_takes_no_new_memory(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	struct kpool_stats first, again;
	unsigned int cycle;

	fill(test, arena, SZ_256K);
	first = arena_stats(arena);
	for (cycle = 0; cycle < 5; cycle++) {
		kpool_arena_reset(arena);
		KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, 0);
		fill(test, arena, SZ_256K);
		again = arena_stats(arena);
		KUNIT_ASSERT_EQ(test, again.in_use, first.in_use);
		KUNIT_ASSERT_EQ(test, again.chunks, first.chunks);
		KUNIT_ASSERT_EQ(test, again.peak, first.usage);
	}
}

static void unused_warm_blocks_give_way_to_used_ones(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	unsigned int i;
	size_t usage;

	fill(test, arena, SZ_2M);
	kpool_arena_reset(arena);
	for (i = 0; i < 2; i++)
		arena_get(test, arena, 300000);
	kpool_arena_reset(arena);

	usage = kpool_arena_usage(arena);
	for (i = 0; i < 2; i++)
		arena_get(test, arena, 300000);
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), usage);
}

static void reset_with_a_tiny_keep_leaves_no_stale_block(struct kunit *test)
{
	static const size_t keeps[] = { 1, 100, 4095, 4096, 4097, 10000 };
	unsigned int i, cycle;

	for (i = 0; i < ARRAY_SIZE(keeps); i++) {
		struct kpool_arena *arena;

		arena = new_unlisted_arena(test, NULL, 0, CONFIG(.keep = keeps[i]));
		for (cycle = 0; cycle < 3; cycle++) {
			arena_get(test, arena, 8);
			KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, kpool_arena_used(arena));
			KUNIT_ASSERT_GT(test, arena_stats(arena).chunks, 0);
			fill(test, arena, SZ_32K);
			kpool_arena_reset(arena);
			KUNIT_ASSERT_LE(test, kpool_arena_usage(arena), keeps[i]);
		}
	}
}

static void warm_blocks_give_way_at_the_limit(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, CONFIG(.limit = SZ_512K));

	while (kpool_arena_alloc(arena, 500, GFP_KERNEL))
		;
	kpool_arena_reset(arena);
	arena_get(test, arena, 400000);
}

static void rewind_returns_to_the_savepoint(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	void *kept = arena_get(test, arena, 100), *next;
	struct kpool_arena_mark mark = kpool_arena_save(arena);
	size_t in_use = arena_stats(arena).in_use;

	next = arena_get(test, arena, 50);
	fill(test, arena, SZ_64K);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, in_use);
	KUNIT_ASSERT_PTR_EQ(test, arena_get(test, arena, 50), next);
	KUNIT_ASSERT_TRUE(test, pattern_intact(kept, 100, 100));
}

static void rewind_keeps_a_reservation_made_before_the_savepoint(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, CONFIG(.keep = 1));
	struct kpool_arena_mark mark;
	size_t usage;

	KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, SZ_64K, GFP_KERNEL), 0);
	usage = kpool_arena_usage(arena);
	mark = kpool_arena_save(arena);
	arena_get(test, arena, SZ_64K);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), usage);
}

static void bad_savepoints_do_no_harm(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	struct kpool_arena_mark mark;
	size_t usage = kpool_arena_usage(arena);

	fill(test, arena, SZ_64K);
	mark = kpool_arena_save(arena);
	kpool_arena_reset(arena);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), -EINVAL);

	/* This time the savepoint points into the middle of an allocation. */
	arena_get(test, arena, SZ_128K);
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	fill(test, arena, SZ_256K);
	kpool_arena_release(arena);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), 0);
	KUNIT_ASSERT_EQ(test, kpool_arena_usage(arena), usage);
}

#define DEPTH 200

struct step {
	struct kpool_arena_mark before;
	void *memory;
	size_t size;
};

static void take_step(struct kunit *test, struct kpool_arena *arena, struct step *step)
{
	struct rnd_state *random = randomness(test);
	gfp_t gfp = random_below(random, 2) ? GFP_KERNEL : GFP_KERNEL | __GFP_ZERO;
	size_t align = 1UL << random_below(random, random_below(random, 8) ? 4 : 13);

	if (!random_below(random, 20))
		KUNIT_ASSERT_EQ(test, kpool_arena_reserve(arena, random_size(random, 14), gfp), 0);
	step->before = kpool_arena_save(arena);
	step->size = random_size(random, 13);
	step->memory = kpool_arena_alloc_aligned(arena, step->size, align, gfp);
	KUNIT_ASSERT_NOT_NULL(test, step->memory);
	if (want_init_on_alloc(gfp))
		KUNIT_ASSERT_NULL(test, memchr_inv(step->memory, 0, step->size));
	pattern_fill(step->memory, step->size, step->before.used);
}

static void rewind_at_random(struct kunit *test, struct kpool_arena *arena)
{
	struct step *steps = scratch(test, DEPTH, sizeof(*steps));
	unsigned int round, depth = 0, i;

	for (round = 0; round < 25; round++) {
		unsigned int goal = depth + 1 + random_below(randomness(test), DEPTH - depth);

		while (depth < goal)
			take_step(test, arena, &steps[depth++]);
		for (i = 0; i < depth; i++)
			KUNIT_ASSERT_TRUE(test, pattern_intact(steps[i].memory, steps[i].size,
							       steps[i].before.used));
		depth = random_below(randomness(test), depth);
		KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, steps[depth].before), 0);
		KUNIT_ASSERT_EQ(test, arena_stats(arena).in_use, steps[depth].before.used);
	}
}

static void random_rewinds_spare_what_came_before(struct kunit *test)
{
	rewind_at_random(test, new_arena(test, CONFIG(.reserve = 10000)));
	rewind_at_random(test, new_unlisted_arena(test, NULL, 0, CONFIG(.keep = 1)));
	rewind_at_random(test, new_unlisted_arena(test, scratch(test, 1, 999), 999,
						  CONFIG(.block_size = 300)));
}

/* A note lives in the arena, so an action that ran too late would read freed memory. */
struct note {
	char *diary;
	char letter;
};

static void write_note(void *data)
{
	struct note *note = data;

	note->diary[strlen(note->diary)] = note->letter;
}

static void add_note(struct kunit *test, struct kpool_arena *arena, char *diary, char letter)
{
	struct note *note = arena_get(test, arena, 3000);

	*note = (struct note){ diary, letter };
	KUNIT_ASSERT_EQ(test, kpool_arena_add_action(arena, write_note, note, GFP_KERNEL), 0);
}

static void actions_run_once_and_last_first(struct kunit *test)
{
	char *diary = scratch(test, 1, 16);
	struct kpool_arena *arena = new_arena(test, CONFIG(.keep = 1));
	struct kpool_arena_mark mark;

	add_note(test, arena, diary, 'a');
	add_note(test, arena, diary, 'b');
	mark = kpool_arena_save(arena);
	add_note(test, arena, diary, 'c');
	add_note(test, arena, diary, 'd');
	KUNIT_ASSERT_EQ(test, kpool_arena_rewind(arena, mark), 0);
	KUNIT_ASSERT_STREQ(test, diary, "dc");
	kpool_arena_reset(arena);
	KUNIT_ASSERT_STREQ(test, diary, "dcba");

	add_note(test, arena, diary, 'e');
	kpool_arena_release(arena);
	kpool_arena_release(arena);
	KUNIT_ASSERT_STREQ(test, diary, "dcbae");

	arena = kpool_arena_create("test", NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	add_note(test, arena, diary, 'f');
	kpool_arena_destroy(arena);
	KUNIT_ASSERT_STREQ(test, diary, "dcbaef");
}

static void an_action_that_cannot_be_added_may_run_at_once(struct kunit *test)
{
	struct kpool_arena *full = new_unlisted_arena(test, NULL, 0, CONFIG(.limit = 1));
	struct note *note = scratch(test, 1, sizeof(*note));
	struct kpool_arena *arena;

	*note = (struct note){ scratch(test, 1, 8), 'x' };
	KUNIT_ASSERT_EQ(test, kpool_arena_add_action(full, write_note, note, GFP_KERNEL), -ENOMEM);
	KUNIT_ASSERT_STREQ(test, note->diary, "");
	KUNIT_ASSERT_EQ(test, kpool_arena_add_action_or_run(full, write_note, note, GFP_KERNEL),
			-ENOMEM);
	kpool_arena_release(full);
	KUNIT_ASSERT_STREQ(test, note->diary, "x");

	arena = new_arena(test, NULL);
	KUNIT_ASSERT_EQ(test, kpool_arena_add_action_or_run(arena, write_note, note, GFP_KERNEL),
			0);
	KUNIT_ASSERT_STREQ(test, note->diary, "x");
	kpool_arena_reset(arena);
	KUNIT_ASSERT_STREQ(test, note->diary, "xx");
}

static void use_scoped_arena(struct kunit *test, char *diary)
{
	char buf[64];

	KPOOL_ARENA_SCOPED(arena, buf, sizeof(buf), NULL);

	KUNIT_ASSERT_PTR_EQ(test, kpool_arena_alloc_bytes(&arena, 8, GFP_KERNEL), (void *)buf);
	add_note(test, &arena, diary, 's');
	KUNIT_ASSERT_STREQ(test, diary, "");
}

static void a_scoped_arena_is_released_with_its_scope(struct kunit *test)
{
	char *diary = scratch(test, 1, 8);

	use_scoped_arena(test, diary);
	KUNIT_ASSERT_STREQ(test, diary, "s");
}

DEFINE_SUITE(arena,
	     KUNIT_CASE(packed_bytes_have_no_padding),
	     KUNIT_CASE(the_inline_calls_are_exported_too),
	     KUNIT_CASE(blocks_start_at_4096_and_grow_to_a_cap),
	     KUNIT_CASE(a_config_fixes_the_block_size),
	     KUNIT_CASE(over_a_quarter_gets_its_own_block),
	     KUNIT_CASE(up_to_a_quarter_starts_a_new_block),
	     KUNIT_CASE(an_exact_fit_starts_no_block),
	     KUNIT_CASE(padding_does_not_pass_the_end_of_a_block),
	     KUNIT_CASE(block_sized_requests_fit_their_block),
	     KUNIT_CASE(skewed_allocations_stay_intact_and_dense),
	     KUNIT_CASE(a_buffer_is_used_first_and_is_not_usage),
	     KUNIT_CASE(any_buffer_is_kept_to),
	     KUNIT_CASE(init_makes_the_best_of_a_bad_config),
	     KUNIT_CASE(one_arenas_bytes_do_not_reach_the_next),
	     KUNIT_CASE(reserved_bytes_cannot_be_refused),
	     KUNIT_CASE(reserve_fails_cleanly),
	     KUNIT_CASE(reset_keeps_a_mebibyte_warm),
	     KUNIT_CASE(a_repeated_cycle_takes_no_new_memory),
	     KUNIT_CASE(unused_warm_blocks_give_way_to_used_ones),
	     KUNIT_CASE(reset_with_a_tiny_keep_leaves_no_stale_block),
	     KUNIT_CASE(warm_blocks_give_way_at_the_limit),
	     KUNIT_CASE(rewind_returns_to_the_savepoint),
	     KUNIT_CASE(rewind_keeps_a_reservation_made_before_the_savepoint),
	     KUNIT_CASE(bad_savepoints_do_no_harm),
	     KUNIT_CASE(random_rewinds_spare_what_came_before),
	     KUNIT_CASE(actions_run_once_and_last_first),
	     KUNIT_CASE(an_action_that_cannot_be_added_may_run_at_once),
	     KUNIT_CASE(a_scoped_arena_is_released_with_its_scope));
