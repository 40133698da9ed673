// SPDX-License-Identifier: GPL-2.0
/*
 * What code that is ported from the slab needs beside allocation: copies of memory and strings,
 * from the kernel and from a user, wiping, scopes, the report of leaks, and FORTIFY_SOURCE.
 */
#include <linux/uaccess.h>

#include "fixture.h"

/* In an arena */

static void strings_are_copied_and_packed(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	char *word = kpool_arena_strdup(arena, "word", GFP_KERNEL);
	char *empty = kpool_arena_strdup(arena, "", GFP_KERNEL);
	char *formatted = kpool_arena_asprintf(arena, GFP_KERNEL, "%s-%03d", word, 7);

	KUNIT_ASSERT_NOT_NULL(test, word);
	KUNIT_ASSERT_PTR_EQ(test, empty, word + 5);
	KUNIT_ASSERT_PTR_EQ(test, formatted, empty + 1);
	KUNIT_ASSERT_EQ(test, memcmp(word, "word\0\0word-007", 15), 0);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), 15);
	KUNIT_ASSERT_NULL(test, kpool_arena_strdup(arena, NULL, GFP_KERNEL));
}

static void a_long_format_is_not_cut(struct kunit *test)
{
	char *str = kpool_arena_asprintf(new_arena(test, NULL), GFP_KERNEL, "%*d", 10000, 42);

	KUNIT_ASSERT_NOT_NULL(test, str);
	KUNIT_ASSERT_STREQ(test, str + 9997, " 42");
}

static void memdup_and_zalloc_are_aligned(struct kunit *test)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	void *first, *second;

	arena_get(test, arena, 100);
	kpool_arena_reset(arena);
	first = kpool_arena_memdup(arena, "a\0b", 3, GFP_KERNEL);
	second = kpool_arena_zalloc(arena, 50, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, first && second);
	KUNIT_ASSERT_EQ(test, ((unsigned long)first | (unsigned long)second) % 8, 0);
	KUNIT_ASSERT_EQ(test, memcmp(first, "a\0b", 3), 0);
	KUNIT_ASSERT_NULL(test, memchr_inv(second, 0, 50));
	KUNIT_ASSERT_PTR_EQ(test, kpool_arena_memdup(arena, "", 0, GFP_KERNEL), ZERO_SIZE_PTR);
}

static void copies_fail_at_the_limit(struct kunit *test)
{
	struct kpool_arena *arena = new_unlisted_arena(test, NULL, 0, CONFIG(.limit = 1));

	KUNIT_ASSERT_NULL(test, kpool_arena_memdup(arena, "x", 1, GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, kpool_arena_strdup(arena, "x", GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, kpool_arena_asprintf(arena, GFP_KERNEL, "%d", 1));
}

static void copy_user_memory(struct kunit *test, char __user *user)
{
	struct kpool_arena *arena = new_arena(test, CONFIG(.limit = SZ_1M));
	char __user *last = user + PAGE_SIZE - 5;
	size_t used;
	void *copy;

	KUNIT_ASSERT_EQ(test, copy_to_user(last, "ab\0de", 5), 0);
	copy = kpool_arena_memdup_user(arena, last, 5);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, copy);
	KUNIT_ASSERT_EQ(test, memcmp(copy, "ab\0de", 5), 0);
	KUNIT_ASSERT_PTR_EQ(test, kpool_arena_memdup_user(arena, last, 0), ZERO_SIZE_PTR);

	used = kpool_arena_used(arena);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_memdup_user(arena, last, 6)), -EFAULT);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_memdup_user(arena, user, SZ_64K)), -EFAULT);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_memdup_user(arena, user, SZ_1M)), -ENOMEM);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_memdup_user(arena, user, SIZE_MAX)), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), used);
}

static void memdup_user_copies_or_changes_nothing(struct kunit *test)
{
	with_user_memory(test, PAGE_SIZE, copy_user_memory);
}

/* Each string ends at the last byte before the hole. */
static void copy_user_strings(struct kunit *test, char __user *user)
{
	struct kpool_arena *arena = new_arena(test, NULL);
	char __user *nul = user + PAGE_SIZE - 1;
	size_t len, used;

	for (len = 0; len < 300; len++) {
		size_t max = len % 2 ? len + 1 : SIZE_MAX;
		char *copy = kpool_arena_strndup_user(arena, nul - len, max);

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, copy);
		KUNIT_ASSERT_TRUE(test, !memchr_inv(copy, 'x', len) && !copy[len]);
		KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_strndup_user(arena, nul - len, len)),
				-EINVAL);
		KUNIT_ASSERT_EQ(test, put_user('x', nul - len - 1), 0);
	}

	used = kpool_arena_used(arena);
	KUNIT_ASSERT_EQ(test, put_user('x', nul), 0);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_arena_strndup_user(arena, nul - 200, 1000)), -EFAULT);
	KUNIT_ASSERT_EQ(test, kpool_arena_used(arena), used);
}

static void strndup_user_stops_at_the_nul_or_the_bound(struct kunit *test)
{
	with_user_memory(test, PAGE_SIZE, copy_user_strings);
}

/* In a pool */

static void copies_are_cells(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	char *word = kpool_strdup(pool, "word", GFP_KERNEL);
	char *cut = kpool_strndup(pool, "words", 3, GFP_KERNEL);
	char *whole = kpool_strndup(pool, "word", SIZE_MAX, GFP_KERNEL);
	char *padded = kpool_asprintf(pool, GFP_KERNEL, "%*d", 10000, 42);
	void *bytes = kpool_memdup(pool, "a\0b", 3, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, word && cut && whole && padded && bytes);
	KUNIT_ASSERT_STREQ(test, word, "word");
	KUNIT_ASSERT_STREQ(test, cut, "wor");
	KUNIT_ASSERT_STREQ(test, whole, "word");
	KUNIT_ASSERT_STREQ(test, padded + 9997, " 42");
	KUNIT_ASSERT_EQ(test, memcmp(bytes, "a\0b", 3), 0);
	pool_put_many(test, pool, 5, (void *[]){ word, cut, whole, padded, bytes });

	KUNIT_ASSERT_NULL(test, kpool_strdup(pool, NULL, GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, kpool_strndup(pool, NULL, 1, GFP_KERNEL));
	KUNIT_ASSERT_PTR_EQ(test, kpool_memdup(pool, "", 0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static void calloc_zeroes_and_checks_the_product(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t half = SIZE_MAX / 2 + 2;
	void *array;

	pool_put(test, pool, pool_get(test, pool, 120));
	array = kpool_calloc(pool, 10, 12, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, array);
	KUNIT_ASSERT_NULL(test, memchr_inv(array, 0, 120));
	OPTIMIZER_HIDE_VAR(half);
	KUNIT_ASSERT_NULL(test, kpool_calloc(pool, half, 2, GFP_KERNEL));
}

static void copy_from_a_user(struct kunit *test, char __user *user)
{
	struct kpool *pool = new_pool(test, CONFIG(.limit = SZ_1M));
	char __user *last = user + PAGE_SIZE - 5;
	char *bytes, *str;

	KUNIT_ASSERT_EQ(test, copy_to_user(last, "ab\0de", 5), 0);
	bytes = kpool_memdup_user(pool, last, 5);
	str = kpool_strndup_user(pool, last, 3);
	KUNIT_ASSERT_FALSE(test, IS_ERR_OR_NULL(bytes) || IS_ERR_OR_NULL(str));
	KUNIT_ASSERT_EQ(test, memcmp(bytes, "ab\0de", 5), 0);
	KUNIT_ASSERT_STREQ(test, str, "ab");

	KUNIT_ASSERT_PTR_EQ(test, kpool_memdup_user(pool, last, 0), ZERO_SIZE_PTR);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_memdup_user(pool, last, 6)), -EFAULT);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_memdup_user(pool, user, SZ_64K)), -EFAULT);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_memdup_user(pool, user, SZ_1M)), -ENOMEM);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_strndup_user(pool, last, 2)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_strndup_user(pool, last + 3, 100)), -EFAULT);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 2);
}

static void user_copies_succeed_or_leave_no_cell(struct kunit *test)
{
	with_user_memory(test, PAGE_SIZE, copy_from_a_user);
}

static void free_sensitive_wipes_only_a_live_cell(struct kunit *test)
{
	struct kpool *pool = new_pool(test, CONFIG(.reserve = SZ_256K));
	size_t size;

	for (size = 13; size < SZ_128K; size *= 5) {
		u8 *cell = pool_get(test, pool, size);

		memset(cell, 0xff, size);
		KUNIT_ASSERT_EQ(test, kpool_free_sensitive(pool, cell + 8), -EINVAL);
		KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0xff, size));
		KUNIT_ASSERT_EQ(test, kpool_free_sensitive(pool, cell), 0);
		/* The reserve keeps the memory in the pool. */
		OPTIMIZER_HIDE_VAR(cell);
		if (!IS_ENABLED(CONFIG_KASAN))
			KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0, size));
	}
	KUNIT_ASSERT_EQ(test, kpool_free_sensitive(pool, NULL), 0);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static char *copy_if_short(struct kpool *pool, const char *str)
{
	char *copy = kpool_strdup(pool, str, GFP_KERNEL);
	void *error = ERR_PTR(-EFAULT);

	KPOOL_CELL_SCOPED(pool, copy);
	KPOOL_CELL_SCOPED(pool, error);

	if (!copy || strlen(copy) > 4)
		return NULL;
	return kpool_no_free(copy);
}

static void a_scope_frees_its_cell_unless_that_is_taken(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);

	KUNIT_ASSERT_NULL(test, copy_if_short(pool, NULL));
	KUNIT_ASSERT_NULL(test, copy_if_short(pool, "lengthy"));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	KUNIT_ASSERT_NOT_NULL(test, copy_if_short(pool, "word"));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 1);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, 0);
}

static void destroy_with_live_cells(struct kunit *test, bool report_leaks, unsigned int count)
{
	struct kpool *pool = kpool_create("leaky", CONFIG(.report_leaks = report_leaks));

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	while (count--)
		pool_get(test, pool, 100);
	pool_put(test, pool, pool_get(test, pool, 100));
	KUNIT_EXPECT_EQ(test, kpool_free_rcu(pool, pool_get(test, pool, 100)), 0);
	kpool_destroy(pool);
}

static void only_live_cells_are_reported_and_only_if_asked(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: leaky:");
	const atomic_t *totals = count_in_log(test, "leaky: destroyed with 20 live cells");

	destroy_with_live_cells(test, false, 20);
	destroy_with_live_cells(test, true, 0);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
	destroy_with_live_cells(test, true, 20);
	KUNIT_ASSERT_EQ(test, atomic_read(totals), 1);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 1 + 8);
}

/* What the compiler knows of an allocation */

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
		ASSERT_SIZE_SEEN(test, kpool_calloc(pool, 3, size, GFP_KERNEL), 3 * size);
		ASSERT_SIZE_SEEN(test, kpool_memdup(pool, bytes, size, GFP_KERNEL), size);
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

DEFINE_SUITE(helpers,
	     KUNIT_CASE(strings_are_copied_and_packed),
	     KUNIT_CASE(a_long_format_is_not_cut),
	     KUNIT_CASE(memdup_and_zalloc_are_aligned),
	     KUNIT_CASE(copies_fail_at_the_limit),
	     KUNIT_CASE(memdup_user_copies_or_changes_nothing),
	     KUNIT_CASE(strndup_user_stops_at_the_nul_or_the_bound),
	     KUNIT_CASE(copies_are_cells),
	     KUNIT_CASE(calloc_zeroes_and_checks_the_product),
	     KUNIT_CASE(user_copies_succeed_or_leave_no_cell),
	     KUNIT_CASE(free_sensitive_wipes_only_a_live_cell),
	     KUNIT_CASE(a_scope_frees_its_cell_unless_that_is_taken),
	     KUNIT_CASE(only_live_cells_are_reported_and_only_if_asked),
	     KUNIT_CASE(fortify_source_sees_each_size));
