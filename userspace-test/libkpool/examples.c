// SPDX-License-Identifier: MIT
/* The corners of libkpool/examples that the examples suite does not reach. */
#include "../../libkpool/examples/table.h"
#include "support/library.h"

static void find_the_table(struct kpool *heap __attribute__((unused)))
{
	table_open("full");
}

TEST(a_newcomer_finds_the_table_in_a_full_pool)
{
	struct kpool *heap;

	assert_zero(kpool_open(&heap, "full", OPTIONS(.limit = MIB, .cache_size = 1)));
	run_child(find_the_table, track(heap));
	for (size_t size = 64 * KIB; size >= 16; size -= size > KIB ? size / 2 : 16) {
		while (kpool_alloc(heap, size))
			continue;
	}
	run_child(find_the_table, heap);
}
