/* SPDX-License-Identifier: MIT */
/* The heaps that the caller can see, as /proc/kpool/pools lists them. */
#ifndef KPOOLCTL_HEAPS_H
#define KPOOLCTL_HEAPS_H

#include <kpool.h>

#include "table.h"

struct heap {
	uint64_t id;
	char name[KPOOL_NAME_MAX + 1];
	bool arena;
	uint64_t uid; /* NO_NUMBER for the kernel */
	uint64_t usage;
	uint64_t in_use;
	uint64_t peak;
	uint64_t limit; /* NO_NUMBER for none */
	uint64_t failures;
};

/* By rising id. The caller frees @rows. */
struct heaps {
	struct heap *rows;
	size_t count;
};

/* Those that @words name, or all if @count is 0. A word that does not name one heap is fatal. */
struct heaps heaps_read(char *const *words, size_t count);

/* NULL if it is not among them. */
const struct heap *heaps_find(const struct heaps *heaps, uint64_t id);

/* heap_add_cells() fills these columns. */
extern const struct column heap_columns[];
void heap_add_cells(struct table *table, const struct heap *heap);

void heaps_print(const struct heaps *heaps, bool json);

#endif
