// SPDX-License-Identifier: GPL-2.0
/* What a port from slab needs of a pool: copies, wiping, scopes and the report of leaks. */
#include <linux/uaccess.h>

#include "fixture.h"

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

static void the_compiler_knows_the_sizes(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	void *copy = kpool_memdup(pool, "12345", 5, GFP_KERNEL);
	void *array = kpool_calloc(pool, 3, 7, GFP_KERNEL);

	if (!IS_ENABLED(CONFIG_FORTIFY_SOURCE))
		kunit_skip(test, "no FORTIFY_SOURCE");
	KUNIT_ASSERT_EQ(test, __builtin_object_size(copy, 0), 5);
	KUNIT_ASSERT_EQ(test, __builtin_object_size(array, 0), 21);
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

DEFINE_SUITE(pool_helpers,
	     KUNIT_CASE(copies_are_cells),
	     KUNIT_CASE(calloc_zeroes_and_checks_the_product),
	     KUNIT_CASE(the_compiler_knows_the_sizes),
	     KUNIT_CASE(user_copies_succeed_or_leave_no_cell),
	     KUNIT_CASE(free_sensitive_wipes_only_a_live_cell),
	     KUNIT_CASE(a_scope_frees_its_cell_unless_that_is_taken),
	     KUNIT_CASE(only_live_cells_are_reported_and_only_if_asked));
