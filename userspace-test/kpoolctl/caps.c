// SPDX-License-Identifier: GPL-2.0
/* "Why was I refused?": kpoolctl caps, the end of kpoolctl show, and the tracepoint. */
#include <unistd.h>

#include "test.h"

#define TRACING "/sys/kernel/tracing"

static void assert_shows(uid_t user, const char *heap, const char *regex)
{
	assert_matches(text_of(run(user, "kpoolctl show %s", heap)), regex);
}

TEST(show_names_the_heaps_limit_and_each_cap)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "p", (struct kpool_options){ .limit = 8 * MIB });

	assert_shows(GUEST_ALICE, "p", "No call has been refused");
	allocate(pool, 4 * MIB);
	assert_null(kpool_alloc(pool, 5 * MIB));
	assert_shows(GUEST_ALICE, "p",
		     "\nheap +4\\.0M +8\\.0M +50 heap .*\nuser_limit +4\\.0M [^\n]* alice\n"
		     ".*Last refusal: 5\\.0M, [0-9]+ s ago, by the heap's own limit "
		     ".8\\.0M, with 4\\.0M in use");
	set_parameter("user_limit", 6 * MIB);
	assert_null(kpool_alloc(pool, 3 * MIB));
	assert_shows(ROOT, "p", "by user_limit[^\n]*.6\\.0M, with 4\\.0M");
	set_parameter("total_limit", 5 * MIB);
	assert_null(kpool_alloc(pool, 3 * MIB));
	assert_shows(ROOT, "p", "by total_limit[^\n]*.5\\.0M, with 4\\.0M");
	assert_row(rows_of(run(GUEST_ALICE, "kpoolctl caps -j"), "caps", 6), 0,
		   "{'cap': 'heap', 'refused_by': 'total_limit', 'refused_limit': %llu,"
		   " 'refused_size': %llu, 'payer': '/'}",
		   5 * MIB, 3 * MIB);
}

TEST(a_user_sees_no_other_users_caps)
{
	const json_t *rows;

	allocate(pool_of(GUEST_ALICE, "p", (struct kpool_options){}), MIB);
	rows = rows_of(run(GUEST_CAROL, "kpoolctl caps -j"), "caps", 5);
	assert_row(rows, 3, "{'cap': 'user_limit', 'of': 'carol', 'usage': 0}");
	assert_row(rows, 4, "{'cap': 'user_handles', 'of': 'carol', 'limit': 4096}");
	assert_matches(text_of(run(GUEST_CAROL, "cat /proc/kpool/settings /proc/kpool/refusals")),
		       "^heap [^\n]*\nheap [^\n]*\n$");
}

TEST(a_dead_creators_cgroup_is_named)
{
	struct kpool *pool;

	text_of(run(ROOT, "cd /sys/fs/cgroup && mkdir -p 'a \"b/c' && cd a*b && "
			  "echo 32M >memory.max && echo +memory >cgroup.subtree_control && "
			  "echo 0 >c/cgroup.procs && kpoolctl create paid 200M"));
	pool = pool_of(ROOT, "paid", (struct kpool_options){});
	text_of(run(ROOT, "echo 1 >" TRACING "/events/kpool/kpool_alloc_fail/enable"));
	assert_null(kpool_alloc(pool, 40 * MIB));
	assert_matches(
		text_of(run(ROOT, "echo 0 >" TRACING "/events/enable; cat " TRACING "/trace")),
		"size=41943040 usage=[0-9]+ cause=cgroup limit=33554432 [^\n]* cgroup=[1-9]");
	assert_shows(ROOT, "paid",
		     "\ncgroup [^\n]* 32\\.0M [^\n]* /a \"b\n.*cgroup /a \"b/c pays"
		     ".*by memory.max of cgroup /a \"b .32\\.0M");
	assert_matches(text_of(run(ROOT, "kpoolctl metrics")), "cgroup=\"/a \\\\\"b\"} 33554432\n");

	text_of(run(ROOT, "rmdir /sys/fs/cgroup/a*b/c /sys/fs/cgroup/a*b"));
	assert_eventually(strstr(text_of(run(ROOT, "kpoolctl show paid")), "has been removed"));
	assert_zero(kpool_unlink("paid"));
}

TEST(show_says_what_became_of_a_requested_limit)
{
	set_parameter("heap_limit", 16 * MIB);
	pool_of(GUEST_BOB, "p", (struct kpool_options){ .limit = 64 * MIB });
	pool_of(GUEST_BOB, "p", (struct kpool_options){ .limit = 2 * MIB });
	assert_shows(GUEST_BOB, "p",
		     "limit of 64\\.0M, which heap_limit lowered to 16\\.0M.*"
		     "limit of 2\\.0M, so 16\\.0M was kept");
	text_of(run(GUEST_BOB, "kpoolctl limit p 8M"));
	assert_null(strstr(text_of(run(GUEST_BOB, "kpoolctl show p")), "asked"));
}
