// SPDX-License-Identifier: GPL-2.0
/* kpoolctl rm and kpoolctl limit. */
#include <sched.h>

#include "test.h"

/* Its process has gone, and so has every process of its IPC namespace. */
static void leave_a_heap_in_a_container(void)
{
	struct kpool *pool;

	if (in_child()) {
		assert_sys(unshare(CLONE_NEWIPC));
		log_in(GUEST_ALICE);
		assert_zero(kpool_open(&pool, "orphan", OPTIONS(.flags = KPOOL_OPEN_PERSIST)));
		_exit(0);
	}
}

TEST(rm_reaches_the_heap_of_a_dead_container)
{
	leave_a_heap_in_a_container();
	assert_refused(run(GUEST_BOB, "kpoolctl rm orphan"), 5, "orphan");
	assert_string_equal(text_of(run(ROOT, "kpoolctl rm orphan")), "");
	assert_refused(run(ROOT, "kpoolctl list orphan"), 5, "orphan");
	assert_refused(run(ROOT, "kpoolctl rm 1"), 1, "kernel");
}

TEST(limit_changes_a_live_heap)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "live", (struct kpool_options){ .limit = MIB });

	assert_string_equal(text_of(run(GUEST_ALICE, "kpoolctl limit live 3M")), "");
	assert_int_equal(heap_info(pool).limit, 3 * MIB);
	allocate(pool, 2 * MIB);
	assert_refused(run(ROOT, "kpoolctl limit live 1048576"), 1, "holds too much");
	assert_refused(run(ROOT, "kpoolctl limit live 1G"), 1, "window");
}
