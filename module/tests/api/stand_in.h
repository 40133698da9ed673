/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The part of KUnit that these suites use, for kernels built without it.
 * Those are the kernels that people run, and the only ones with the fast paths:
 * KASAN sends every allocation another way.
 */
#ifndef KPOOL_TESTS_STAND_IN_H
#define KPOOL_TESTS_STAND_IN_H

#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/printk.h>

struct kunit {
	const char *name;
	void *priv;
	const char *skipped;
	bool failed;
	void (*step)(struct kunit *test);
	struct completion step_done;
};

struct kunit_case {
	void (*run_case)(struct kunit *test);
	const char *name;
};

struct kunit_suite {
	const char *name;
	int (*suite_init)(struct kunit_suite *suite);
	int (*init)(struct kunit *test);
	void (*exit)(struct kunit *test);
	struct kunit_case *test_cases;
};

extern struct kunit_suite *const stand_in_suites[];

__printf(4, 5)
void stand_in_fail(struct kunit *test, const char *file, int line, const char *fmt, ...);

/* Inline, as 6.1's objtool knows only the kernel's own functions not to return. */
static __always_inline void stand_in_abort(struct kunit *test)
{
	kthread_complete_and_exit(&test->step_done, 0);
}

static __always_inline void stand_in_skip(struct kunit *test, const char *reason)
{
	test->skipped = reason;
	stand_in_abort(test);
}

#define KUNIT_CASE(function)		{ function, #function }
#define kunit_skip			stand_in_skip

#define kunit_test_suites(...) struct kunit_suite *const stand_in_suites[] = { __VA_ARGS__, NULL }

#define STAND_IN_CHECK(test, fatal, left, op, right, fmt, ...) do {			\
	struct kunit *test_ = (test);							\
	const __auto_type left_ = (left);						\
	const __auto_type right_ = (right);						\
											\
	if (likely(left_ op right_))							\
		break;									\
	stand_in_fail(test_, __FILE__, __LINE__, "%s, with %ld and %ld. " fmt,		\
		      #left " " #op " " #right, (long)left_, (long)right_, ##__VA_ARGS__); \
	if (fatal)									\
		stand_in_abort(test_);							\
} while (0)

#define KUNIT_EXPECT_EQ(test, a, b)		STAND_IN_CHECK(test, false, a, ==, b, "")
#define KUNIT_ASSERT_EQ(test, a, b)		STAND_IN_CHECK(test, true, a, ==, b, "")
#define KUNIT_ASSERT_EQ_MSG(test, a, b, ...)	STAND_IN_CHECK(test, true, a, ==, b, __VA_ARGS__)
#define KUNIT_ASSERT_LE(test, a, b)		STAND_IN_CHECK(test, true, a, <=, b, "")
#define KUNIT_ASSERT_LT(test, a, b)		STAND_IN_CHECK(test, true, a, <, b, "")
#define KUNIT_ASSERT_GE(test, a, b)		STAND_IN_CHECK(test, true, a, >=, b, "")
#define KUNIT_ASSERT_GT(test, a, b)		STAND_IN_CHECK(test, true, a, >, b, "")
#define KUNIT_ASSERT_PTR_EQ			KUNIT_ASSERT_EQ
#define KUNIT_ASSERT_PTR_NE(test, a, b)		STAND_IN_CHECK(test, true, a, !=, b, "")
#define KUNIT_ASSERT_NULL(test, p)		KUNIT_ASSERT_EQ(test, p, NULL)
#define KUNIT_ASSERT_NOT_NULL(test, p)		KUNIT_ASSERT_PTR_NE(test, p, NULL)
#define KUNIT_ASSERT_NOT_ERR_OR_NULL(test, p)	KUNIT_ASSERT_FALSE(test, IS_ERR_OR_NULL(p))
#define KUNIT_ASSERT_TRUE(test, c)		KUNIT_ASSERT_EQ(test, !!(c), 1)
#define KUNIT_ASSERT_TRUE_MSG(test, c, ...)	KUNIT_ASSERT_EQ_MSG(test, !!(c), 1, __VA_ARGS__)
#define KUNIT_ASSERT_FALSE(test, c)		KUNIT_ASSERT_EQ(test, !!(c), 0)
#define KUNIT_ASSERT_STREQ(test, a, b)		KUNIT_ASSERT_EQ(test, strcmp(a, b), 0)

#endif /* KPOOL_TESTS_STAND_IN_H */
