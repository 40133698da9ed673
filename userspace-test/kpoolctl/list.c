// SPDX-License-Identifier: GPL-2.0
/* kpoolctl list, and what all commands share: finding a heap, sizes and output. */
#include <stdio.h>

#include "test.h"

static const struct kpool_options defaults;

TEST(no_heaps_give_empty_arrays)
{
	rows_of(run(GUEST_CAROL, "kpoolctl list --json"), "heaps", 0);
	rows_of(run(GUEST_CAROL, "kpoolctl owners --json"), "owners", 0);
	rows_of(run(GUEST_CAROL, "kpoolctl top --json -n 1"), "heaps", 0);
	rows_of(run(GUEST_ALICE, "kpoolctl check --json"), "checks", 0);
	assert_matches(text_of(run(GUEST_CAROL, "kpoolctl list")), "^No heaps[^\n]*\n$");
}

TEST(list_gives_the_kernels_figures)
{
	struct kpool *pool =
		pool_of(GUEST_ALICE, "frames", (struct kpool_options){ .limit = 64 * MIB });
	struct kpool_ioc_info info;
	json_t *rows;

	assert_int_equal(kpool_free(pool, allocate(pool, 20 * MIB)), 0);
	assert_int_equal(kpool_trim(pool), 0);
	allocate(pool, 3 * MIB);
	assert_null(kpool_alloc(pool, 63 * MIB));
	info = heap_info(pool);
	assert_true(info.failures && info.peak > info.usage);
	arena_of(GUEST_ALICE, NULL);

	rows = rows_of(run(GUEST_ALICE, "kpoolctl list --json"), "heaps", 2);
	assert_row(rows, 0,
		   "{'id': %llu, 'name': 'frames', 'kind': 'pool', 'creator': 'alice', 'uid': 1000,"
		   " 'usage': %llu, 'in_use': 3145728, 'peak': %llu, 'limit': 67108864,"
		   " 'failures': %llu}",
		   info.id, info.usage, info.peak, info.failures);
	assert_row(rows, 1, "{'name': '(anonymous)', 'kind': 'arena'}");
	assert_matches(text_of(run(GUEST_ALICE, "kpoolctl")),
		       "^ *ID +NAME +KIND +CREATOR +USAGE +IN_USE +PEAK +LIMIT +FAILURES\n"
		       " *[0-9]+ frames +pool +alice +[0-9.]+M +3.0M +[0-9.]+M +64.0M +[1-9]\n");
}

TEST(sizes_round_to_the_right_unit)
{
	pool_of(GUEST_BOB, "a", (struct kpool_options){ .limit = 1023 * KIB });
	pool_of(GUEST_BOB, "b", (struct kpool_options){ .limit = MIB - 16 });
	allocate(pool_of(GUEST_BOB, "c", (struct kpool_options){ .limit = 1536 * KIB }), 48);
	assert_matches(text_of(run(GUEST_BOB, "kpoolctl list")),
		       " 0B .* 1023\\.0K +0\n.* 1\\.0M +0\n.* 48B .* 1\\.5M +0\n$");
}

TEST(users_see_only_their_own)
{
	unsigned long long id = heap_info(pool_of(GUEST_ALICE, "hers", defaults)).id;

	pool_of(GUEST_BOB, "his", defaults);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl list -j"), "heaps", 1), 0, "{'name': 'his'}");
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl owners -j"), "owners", 1), 0,
		   "{'name': 'his'}");
	assert_refused(run(GUEST_BOB, "kpoolctl show hers"), 5,
		       "No heap .* 'hers' .only root sees");
	assert_refused(run(GUEST_BOB, "kpoolctl show %llu", id), 4, "Only its creator and root");
	rows_of(run(ROOT, "kpoolctl list -j his hers his"), "heaps", 2);
}

TEST(a_shared_name_is_ambiguous)
{
	unsigned long long hers = heap_info(pool_of(GUEST_ALICE, "same", defaults)).id;
	unsigned long long his = heap_info(pool_of(GUEST_BOB, "same", defaults)).id;
	char message[64];

	snprintf(message, sizeof(message), "'same'.*\n +%llu .alice.*\n +%llu .bob", hers, his);
	assert_refused(run(ROOT, "kpoolctl show same --json"), 6, message);
	assert_row(rows_of(run(ROOT, "kpoolctl list -j %llu", his), "heaps", 1), 0,
		   "{'uid': 1001}");
	assert_row(rows_of(run(GUEST_ALICE, "kpoolctl list -j same"), "heaps", 1), 0,
		   "{'id': %llu}", hers);
}

TEST(odd_names_are_found_and_hide_no_id)
{
	unsigned long long id = heap_info(pool_of(ROOT, "-dash", defaults)).id;
	char name[32];

	snprintf(name, sizeof(name), "%llu", id);
	pool_of(GUEST_BOB, name, defaults);
	assert_row(rows_of(run(ROOT, "kpoolctl list -j %s", name), "heaps", 1), 0, "{'id': %llu}",
		   id);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl list -j %s", name), "heaps", 1), 0,
		   "{'name': '%s'}", name);
	rows_of(run(ROOT, "kpoolctl list -j -- -dash"), "heaps", 1);
	/* 2^64 + 1 must not wrap to the kernel's heap. */
	assert_refused(run(ROOT, "kpoolctl list 18446744073709551617"), 5, "No heap");
	assert_refused(run(ROOT, "kpoolctl list ''"), 5, "No heap");
}

TEST(a_failed_write_is_an_error)
{
	assert_refused(run(ROOT, "kpoolctl list -j >/dev/full"), 1, "No space left");
	assert_refused(run(ROOT, "kpoolctl top >/dev/full"), 1, "No space left");
}
