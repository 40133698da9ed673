// SPDX-License-Identifier: GPL-2.0
/* kpoolctl show: the picture of known holes, and heaps that are empty, large or busy. */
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
