/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The workloads, for any allocator, in the kernel or in a process.
 *
 * A shape says which loop runs, with which sizes and among how many live cells. A load is a shape
 * at work on one heap. The loops are compiled once around each allocator's calls, so that every
 * allocator is called directly and keeps its inline path:
 *
 *	DEFINE_LOOPS(my_loops, my_alloc, my_free);
 *	static const struct allocator mine = { "mine", &my_loops, my_open, my_close };
 *	COMPETE(&churn_shape, &mine, &another);
 */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "measure.h"

/* The size of the cells of the allocators that have only one. */
#define HOT_SIZE 72

enum loop {
	LOOP_BATCHES, /* allocate all of the live cells, then release them all */
	LOOP_PAIRS, /* allocate one cell of the smallest size, and free it */
	LOOP_CONSTANT, /* the same with HOT_SIZE, as a compile-time constant */
	LOOP_CHURN, /* replace a live cell that is chosen at random */
	NR_LOOPS
};

struct shape {
	enum loop loop;
	uint32_t smallest, largest;
	size_t live, steps;
};

struct step {
	uint32_t victim, size;
};

struct load {
	struct shape shape;
	const struct allocator *with;
	void *heap;
	void **cells;
	struct step *steps;
};

struct loops {
	void *(*alloc)(void *heap, size_t size);
	void (*free)(void *heap, void *cell); /* NULL in an arena */
	void (*run[NR_LOOPS])(const struct load *load);
};

/* Only the name and the loops are required. */
struct allocator {
	const char *name;
	const struct loops *loops;
	void *(*open)(size_t limit); /* 0 for no limit */
	void (*close)(void *heap);
	size_t (*usage)(void *heap);
	void (*trim)(void *heap);
	void *(*resize)(void *heap, void *cell, size_t size);
	unsigned int slowness; /* it takes 2^slowness times fewer steps than the others */
};

/* Stops the compiler from doing, before a loop, the work that depends on @variable. */
#define HIDE(variable) __asm__ volatile("" : "+r"(variable))

static __always_inline void loop_batches(const struct load *load, void *(*alloc)(void *, size_t),
					 void (*release)(void *, void *), void (*clear)(void *))
{
	const struct step *step = load->steps, *end = step + load->shape.steps;
	void *heap = load->heap, **cells = load->cells;
	void **last = cells + load->shape.live;

	while (step < end) {
		void **cell = cells;

		do {
			*cell = bench_use(alloc(heap, step++->size), 0);
		} while (++cell != last);
		for (cell = cells; release && cell != last; cell++)
			release(heap, *cell);
		if (clear)
			clear(heap);
	}
}

static __always_inline void loop_pairs(const struct load *load, void *(*alloc)(void *, size_t),
				       void (*release)(void *, void *), bool constant)
{
	size_t size = constant ? HOT_SIZE : load->shape.smallest;
	void *heap = load->heap;

	for (size_t left = load->shape.steps; left; left--) {
		if (!constant)
			HIDE(size);
		release(heap, bench_use(alloc(heap, size), size));
	}
}

static __always_inline void loop_churn(const struct load *load, void *(*alloc)(void *, size_t),
				       void (*release)(void *, void *))
{
	const struct step *step = load->steps, *end = step + load->shape.steps;
	void *heap = load->heap, **cells = load->cells;

	for (; step < end; step++) {
		void **victim = &cells[step->victim];
		size_t size = step->size;

		release(heap, *victim);
		*victim = bench_use(alloc(heap, size), size);
	}
}

#define DEFINE_LOOP(name, loop, ...)              \
	static void name(const struct load *load) \
	{                                         \
		loop(load, __VA_ARGS__);          \
	}

#define DEFINE_LOOPS(name, alloc, release)                                                      \
	DEFINE_LOOP(name##_batches, loop_batches, alloc, release, NULL)                         \
	DEFINE_LOOP(name##_pairs, loop_pairs, alloc, release, false)                            \
	DEFINE_LOOP(name##_constant, loop_pairs, alloc, release, true)                          \
	DEFINE_LOOP(name##_churn, loop_churn, alloc, release)                                   \
	static const struct loops name = {                                                      \
		alloc, release, { name##_batches, name##_pairs, name##_constant, name##_churn } \
	}

/* An arena releases a whole batch with one call of @clear. */
#define DEFINE_ARENA_LOOPS(name, alloc, clear)                        \
	DEFINE_LOOP(name##_batches, loop_batches, alloc, NULL, clear) \
	static const struct loops name = { alloc, NULL, { name##_batches } }

extern const struct shape burst_shape, request_shape, hot_shape, constant_shape, churn_shape,
	large_shape;

/* This allocator does nothing, so it measures the loop. Its heap is its only cell. */
extern const struct allocator idle_allocator;

static __always_inline void *idle_alloc(void *heap, size_t size)
{
	HIDE(heap);
	return heap;
}

static __always_inline void idle_free(void *heap, void *cell)
{
	__asm__ volatile("" : : "r"(cell));
}

void *heap_open(const struct allocator *with, size_t limit);
void heap_close(const struct allocator *with, void *heap);

/* A churning load has its live cells between load_fill() and load_empty(). */
void load_init(struct load *load, const struct shape *shape, const struct allocator *with,
	       void *heap);
void load_exit(struct load *load);
void load_fill(struct load *load);
void load_empty(struct load *load);
void load_draw(struct load *load);
/* Runs the steps that were drawn last, and returns the picoseconds for each. */
int64_t load_time(const struct load *load);

/* Reports each allocator's cost for an allocation and its release, net of the loop. */
void compete(const struct shape *shape, const struct allocator *const *allocators);
#define COMPETE(shape, ...) compete(shape, (const struct allocator *const[]){ __VA_ARGS__, NULL })

/* Allocates until the heap refuses, or @cells has @most. Returns how many it has. */
size_t fill_heap(const struct allocator *with, void *heap, uint32_t smallest, uint32_t largest,
		 void **cells, size_t most);

/* bench_use(), and a write to every further page. */
static inline void *touch_pages(void *cell, size_t size)
{
	volatile char *bytes = (char *)bench_use(cell, size);

	for (size_t at = PAGE_BYTES; at < size; at += PAGE_BYTES)
		bytes[at] = 1;
	return cell;
}

/* Each of these reports several rows, whose names start with @prefix. @peer may be NULL. */
void measure_survivors(const char *prefix, const struct allocator *ours,
		       const struct allocator *peer, uint32_t smallest, uint32_t largest,
		       size_t count);
void measure_refills(const char *prefix, const struct allocator *ours);

void measure_idling(const struct allocator *ours, uint32_t largest, size_t bytes);
void measure_one_cell(const struct allocator *ours);
void measure_growth(const struct allocator *ours, const struct allocator *peer);
void measure_frames(const struct allocator *with);
void measure_after_limit(const struct allocator *ours);

#endif /* BENCH_WORKLOADS_H */
