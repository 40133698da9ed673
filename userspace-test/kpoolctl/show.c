// SPDX-License-Identifier: GPL-2.0
/*
 * kpoolctl show: the picture of known holes, and heaps that are empty, large or busy.  Then
 * "Why was I refused?", which kpoolctl caps, the end of show and the tracepoint answer.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

TEST(the_map_shows_where_the_holes_are)
{
	struct kpool *pool =
		pool_of(GUEST_ALICE, "holes", (struct kpool_options){ .chunk_size = 4 * MIB });
	char *cells[16];
	json_t *rows;

	for (size_t i = 0; i < 16; i++) {
		cells[i] = allocate(pool, 256 * KIB);
		assert_ptr_equal(cells[i], cells[0] + i * 256 * KIB);
	}
	for (size_t i = 0; i < 16; i++) {
		if ("#####..#...#...."[i] == '.')
			assert_int_equal(kpool_free(pool, cells[i]), 0);
	}

	rows = rows_of(run(GUEST_ALICE, "kpoolctl show holes --json --width 16"), "chunks", 1);
	assert_row(rows, 0,
		   "{'offset': %ju, 'reserved': false, 'size': %llu, 'used': %llu, 'free': %llu,"
		   " 'max_gap': %llu, 'cells': 7, 'map': '#####..#...#....'}",
		   (uintmax_t)kpool_offset(pool, cells[0]), 4 * MIB, 1792 * KIB, 2304 * KIB, MIB);
	/* Thirds cut through cells: 5 of 5.33 are used, then 1, then 1. */
	assert_row(rows_of(run(GUEST_ALICE, "kpoolctl show holes -j -w 3"), "chunks", 1), 0,
		   "{'map': '+--'}");
	assert_matches(text_of(run(GUEST_ALICE, "kpoolctl show holes -j -w 1024")),
		       "\"#{320}\\.{128}#{64}\\.{192}#{64}\\.{256}\"");
	assert_matches(text_of(run(ROOT, "kpoolctl show holes -w 4")),
		       " holes +pool +alice [^\n]*\n\nCHUNK +SIZE +USED +FREE +MAX_GAP +CELLS MAP\n"
		       " +[0-9]+ +4\\.0M +1\\.8M +2\\.2M +1\\.0M +7 #\\+-\\.\n\n# used");
}

TEST(empty_and_reserved_heaps_and_arenas_show)
{
	struct kpool *arena = arena_of(GUEST_BOB, "arena");

	pool_of(GUEST_BOB, "empty", (struct kpool_options){});
	rows_of(run(GUEST_BOB, "kpoolctl show empty -j"), "chunks", 0);
	assert_matches(text_of(run(GUEST_BOB, "kpoolctl show empty")), "has no chunks");

	pool_of(GUEST_BOB, "reserve", (struct kpool_options){ .reserve = MIB });
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl show reserve -j -w 2"), "chunks", 1), 0,
		   "{'reserved': true, 'used': 0, 'max_gap': %llu, 'cells': 0, 'map': '..'}", MIB);

	assert_non_null(kpool_arena_alloc(arena, 1000));
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl show arena -j -w 1"), "chunks", 1), 0,
		   "{'used': %llu, 'cells': null, 'map': '-'}", heap_info(arena).in_use);
}

static uint64_t sum(const json_t *rows, const char *key)
{
	uint64_t total = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		total += json_integer_value(json_object_get(json_array_get(rows, i), key));
	return total;
}

/* CELLS in the environment asks for more. */
TEST(many_cells_take_little_memory)
{
	size_t count = strtoul(getenv("CELLS") ?: "200000", NULL, 10);
	struct kpool *pool = pool_of(ROOT, "many", (struct kpool_options){});
	void **cells = calloc(count, sizeof(*cells));
	json_t *rows;

	assert_non_null(cells);
	assert_int_equal(kpool_alloc_bulk(pool, 16, count, cells), 0);
	free(cells);
	rows = rows_of(run(ROOT, "ulimit -d 1024 && kpoolctl show many -j"), "chunks",
		       heap_info(pool).chunks);
	assert_int_equal(sum(rows, "cells"), count);
	assert_int_equal(sum(rows, "used"), 16 * count);
}

static _Noreturn void churn(struct kpool *pool)
{
	void *cells[64] = {};

	for (;;) {
		size_t i = random() % 64;

		kpool_free(pool, cells[i]);
		cells[i] = kpool_alloc(pool, 16 << random() % 14);
		if (!i)
			kpool_trim(pool);
	}
}

TEST(a_busy_heap_shows)
{
	struct kpool *pool =
		pool_of(ROOT, "busy", (struct kpool_options){ .chunk_size = 64 * KIB });
	pid_t child = spawn();
	struct result result;

	if (!child)
		churn(pool);
	result = run(ROOT, "for i in 1 2 3 4; do kpoolctl show busy -j || exit; done");
	kill_and_reap(child);
	assert_matches(text_of(result), "\"chunks\"");
}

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
