// SPDX-License-Identifier: GPL-2.0
/* The kernel API's tests. They run when the module loads, and log their results as KTAP. */
#include <linux/module.h>

#include "fixture.h"

bool provoke_reports, slow_tests;
module_param(provoke_reports, bool, 0);
MODULE_PARM_DESC(provoke_reports, "Run the tests that make the kernel warn or report");
module_param(slow_tests, bool, 0);
MODULE_PARM_DESC(slow_tests, "Run the tests that wait half a minute for a pool's worker");

kunit_test_suites(&arena_rules_suite, &arena_suite, &pool_rules_suite, &pool_suite,
		  &pool_chunks_suite, &pool_gc_suite, &helpers_suite, &dma_suite, &range_suite,
		  &shared_suite, &channels_suite, &export_suite,
		  &arena_kernel_suite, &pool_kernel_suite
#ifdef CONFIG_KASAN_GENERIC
		  , &arena_kasan_suite, &pool_kasan_suite
#endif
#ifdef CONFIG_FAILSLAB
		  , &arena_fail_nth_suite, &pool_fail_nth_suite, &shared_fail_nth_suite
#endif
);

MODULE_INFO(import_ns, "DMA_BUF");
MODULE_DESCRIPTION("Tests of kpool's kernel API");
MODULE_LICENSE("GPL");
