// SPDX-License-Identifier: GPL-2.0
/* kpoolctl check.  kpoolctl-unlucky stands in for the heaps that cannot be made to order. */
#include "test.h"

static const struct kpool_options defaults;

TEST(sound_heaps_pass)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "pool", defaults);
	json_t *rows;

	allocate(pool, 100);
	arena_of(GUEST_ALICE, "arena");
	rows = rows_of(run(GUEST_ALICE, "kpoolctl check --json"), "checks", 2);
	assert_row(rows, 0, "{'id': %llu, 'name': 'pool', 'result': 'ok'}", heap_info(pool).id);
	assert_row(rows, 1, "{'name': 'arena', 'result': 'ok'}");
	assert_matches(text_of(run(ROOT, "kpoolctl check pool 1")),
		       "^ *ID NAME +RESULT\n +1 [^ ]+ +ok\n *[0-9]+ pool +ok\n$");
}

TEST(only_check_needs_the_device)
{
	pool_of(GUEST_CAROL, "given", defaults);
	rows_of(run(GUEST_CAROL, "kpoolctl show given -j"), "chunks", 0);
	assert_refused(run(GUEST_CAROL, "kpoolctl check -j"), 4, "join group kpool");
}

TEST(an_inconsistent_heap_fails_and_the_rest_are_checked)
{
	struct result result;

	pool_of(GUEST_BOB, "a", defaults);
	pool_of(GUEST_BOB, "b", defaults);
	pool_of(GUEST_BOB, "c", defaults);
	result = run(GUEST_BOB, "kpoolctl-unlucky check");
	assert_matches(result.out, " a +inconsistent\n.* b +gone\n.* c +ok\n$");
	assert_int_equal(result.status, 7);
}
