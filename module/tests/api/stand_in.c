// SPDX-License-Identifier: GPL-2.0
/*
 * The runner that stands in for KUnit's. As there, each case has a thread, which a failed
 * assertion ends, and the results go to the log as KTAP.
 */
#include <linux/module.h>

#include "stand_in.h"

void stand_in_fail(struct kunit *test, const char *file, int line, const char *fmt, ...)
{
	va_list args;
	struct va_format message = { fmt, &args };

	va_start(args, fmt);
	pr_err("    # %s: %s:%d: expected %pV\n", test->name, kbasename(file), line, &message);
	va_end(args);
	test->failed = true;
}

static int step_thread(void *data)
{
	struct kunit *test = data;

	test->step(test);
	kthread_complete_and_exit(&test->step_done, 0);
}

static void run_step(struct kunit *test, void (*step)(struct kunit *test))
{
	test->step = step;
	init_completion(&test->step_done);
	if (IS_ERR(kthread_run(step_thread, test, "kpool_api_test")))
		test->failed = true;
	else
		wait_for_completion(&test->step_done);
}

static void run_case(struct kunit_suite *suite, const struct kunit_case *item)
{
	struct kunit test = { .name = item->name };

	test.failed = suite->init(&test);
	if (!test.failed) {
		run_step(&test, item->run_case);
		run_step(&test, suite->exit);
	}
	pr_info("    %s %td %s%s%s\n", test.failed ? "not ok" : "ok", item - suite->test_cases + 1,
		item->name, test.skipped ? " # SKIP " : "", test.skipped ?: "");
}

static int __init run_suites(void)
{
	struct kunit_suite *const *suites;

	for (suites = stand_in_suites; *suites; suites++) {
		struct kunit_suite *suite = *suites;
		int err = suite->suite_init ? suite->suite_init(suite) : 0;
		unsigned int cases, i;

		if (err)
			return err;
		for (cases = 0; suite->test_cases[cases].name; cases++)
			;
		pr_info("    # Subtest: %s\n", suite->name);
		pr_info("    1..%u\n", cases);
		for (i = 0; i < cases; i++)
			run_case(suite, &suite->test_cases[i]);
	}
	return 0;
}

static void __exit unload_suites(void)
{
}

module_init(run_suites);
module_exit(unload_suites);
