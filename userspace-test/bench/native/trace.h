/* SPDX-License-Identifier: GPL-2.0 */
/* Memory workloads, as lists of allocations and frees. */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include <stdbool.h>
#include <stddef.h>

struct event {
	size_t object; /* from 0, below the trace's @objects */
	size_t size;
	bool frees;
};

struct trace {
	struct event *events;
	size_t length;
	size_t objects;
	bool packing; /* a packing problem, judged against powers of two */
};

/*
 * Reads a file of one of these kinds, known by its first line, or exits:
 *
 *   a trace           "a ID SIZE" and "f ID"
 *   a distribution    "SIZE, RATE, LIVE COUNT", as fleetbench has them
 *   a packing problem "id,lower,upper,size" and such rows, as minimalloc has them
 */
struct trace trace_read(const char *path);

/* Made-up workloads of the three kinds. */
struct trace trace_of_phases(void);
struct trace trace_of_skewed_sizes(void);
struct trace trace_of_buffers(void);

/*
 * A copy with every size multiplied by @scale, and with only one object in @thinning. It stops
 * after the given @share of the events.
 */
struct trace trace_variant(struct trace trace, double scale, unsigned int thinning, double share);

#endif /* BENCH_TRACE_H */
