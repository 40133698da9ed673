// SPDX-License-Identifier: GPL-2.0
/*
 * Mark and sweep. Most cases fill a pool with cells of many sizes, mark every nth, and check
 * that a sweep finalizes and frees each of the others exactly once.
 */
#include <linux/rcupdate.h>

#include "fixture.h"

#define CELLS 400

/* Cells of many sizes, each of which starts with its index. */
struct graph {
	struct kpool *pool;
	unsigned int *cells[CELLS];
	unsigned int finalized[CELLS];
	unsigned int errors;
};

static struct graph *new_graph(struct kunit *test)
{
	struct graph *graph = scratch(test, 1, sizeof(*graph));
	unsigned int i;

	graph->pool = new_pool(test, NULL);
	for (i = 0; i < CELLS; i++) {
		size_t size = sizeof(i) + random_size(randomness(test), 14);

		graph->cells[i] = pool_get(test, graph->pool, size);
		*graph->cells[i] = i;
	}
	return graph;
}

static void count_finalized(void *cell, void *arg)
{
	unsigned int index = *(unsigned int *)cell;
	struct graph *graph = arg;

	if (index < CELLS && graph->cells[index] == cell)
		graph->finalized[index]++;
	else
		graph->errors++;
}

static long sweep(struct graph *graph)
{
	return kpool_gc_sweep(graph->pool, count_finalized, graph);
}

static void mark_every(struct kunit *test, struct graph *graph, unsigned int step)
{
	unsigned int i;

	for (i = 0; i < CELLS; i += step) {
		KUNIT_ASSERT_EQ(test, kpool_gc_mark(graph->pool, graph->cells[i]), 1);
		KUNIT_ASSERT_EQ(test, kpool_gc_mark(graph->pool, graph->cells[i]), 0);
	}
}

static void assert_survivors(struct kunit *test, struct graph *graph, unsigned int step)
{
	unsigned int i;

	for (i = 0; i < CELLS; i++) {
		bool survives = i % step == 0;

		KUNIT_ASSERT_EQ(test, graph->finalized[i], !survives);
		KUNIT_ASSERT_EQ(test, kpool_cell_size(graph->pool, graph->cells[i]) > 0, survives);
	}
	KUNIT_ASSERT_EQ(test, graph->errors, 0);
	KUNIT_ASSERT_EQ(test, pool_stats(graph->pool).cells, CELLS / step);
}

static void sweep_frees_the_unmarked_and_clears_the_marks(struct kunit *test)
{
	struct graph *graph = new_graph(test);

	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 2);
	KUNIT_ASSERT_EQ(test, sweep(graph), CELLS / 2);
	assert_survivors(test, graph, 2);

	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 10);
	KUNIT_ASSERT_EQ(test, sweep(graph), CELLS / 2 - CELLS / 10);
	assert_survivors(test, graph, 10);

	kpool_gc_begin(graph->pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(graph->pool, NULL, NULL), CELLS / 10);
	KUNIT_ASSERT_EQ(test, pool_stats(graph->pool).in_use, 0);
}

static void sweep_needs_a_cycle(struct kunit *test)
{
	struct graph *graph = new_graph(test);

	KUNIT_ASSERT_EQ(test, sweep(graph), -EINVAL);
	/* Marks from outside a cycle do not count in it. */
	mark_every(test, graph, 1);
	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 1);
	KUNIT_ASSERT_EQ(test, sweep(graph), 0);
	KUNIT_ASSERT_EQ(test, sweep(graph), -EINVAL);
	assert_survivors(test, graph, 1);
}

static void a_second_begin_restarts_the_cycle(struct kunit *test)
{
	struct graph *graph = new_graph(test);

	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 1);
	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 4);
	KUNIT_ASSERT_EQ(test, sweep(graph), CELLS - CELLS / 4);
	assert_survivors(test, graph, 4);
}

/* Marks that alternated between cycles would come back. */
static void marks_do_not_outlast_many_restarts(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	unsigned int restarts, i;

	for (restarts = 1; restarts <= 4; restarts++) {
		void *small = pool_get(test, pool, 72), *large = pool_get(test, pool, 50000);

		kpool_gc_begin(pool);
		KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, small) + kpool_gc_mark(pool, large), 2);
		for (i = 0; i < restarts; i++)
			kpool_gc_begin(pool);
		KUNIT_ASSERT_EQ(test, kpool_gc_sweep(pool, NULL, NULL), 2);
	}
}

static void cells_allocated_during_a_cycle_survive_it(struct kunit *test)
{
	struct graph *graph = new_graph(test);
	unsigned int i;

	/* The new cells land in caches that were filled before the cycle, and in reused places. */
	move_to_cpu(test, 1);
	pool_put(test, graph->pool, pool_get(test, graph->pool, 72));
	move_to_cpu(test, 0);
	kpool_gc_begin(graph->pool);
	move_to_cpu(test, 1);
	for (i = 0; i < CELLS; i += 2) {
		size_t size = kpool_cell_size(graph->pool, graph->cells[i]);

		pool_put(test, graph->pool, graph->cells[i]);
		if (i % 4)
			graph->cells[i] = pool_get(test, graph->pool, i % 3 ? size : 72);
		else
			KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(graph->pool, size, GFP_KERNEL, 1,
							       (void **)&graph->cells[i]), 0);
	}
	KUNIT_ASSERT_EQ(test, sweep(graph), CELLS / 2);
	assert_survivors(test, graph, 2);

	kpool_gc_begin(graph->pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(graph->pool, NULL, NULL), CELLS / 2);
}

/* A tracer follows a cell's pointers on its first mark only. */
static void a_new_cells_first_mark_says_so(struct kunit *test)
{
	struct kpool *pool = new_pool(test, NULL);
	size_t size;

	kpool_gc_begin(pool);
	for (size = 8; size < SZ_1M; size *= 8) {
		unsigned int life;

		for (life = 0; life < 2; life++) {
			void *cell = pool_get(test, pool, size);

			KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, cell), 1);
			KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, cell), 0);
			pool_put(test, pool, cell);
		}
	}
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(pool, NULL, NULL), 0);
}

static void sweep_leaves_cells_freed_by_rcu_alone(struct kunit *test)
{
	struct graph *graph = new_graph(test);
	unsigned int i;

	for (i = 0; i < CELLS; i++) {
		if (i == CELLS / 2)
			kpool_gc_begin(graph->pool);
		KUNIT_ASSERT_EQ(test, kpool_free_rcu(graph->pool, graph->cells[i]), 0);
	}
	KUNIT_ASSERT_EQ(test, sweep(graph), 0);
}

static void finalize_busily(void *cell, void *arg)
{
	struct graph *graph = arg;
	void *other;

	might_sleep();
	count_finalized(cell, graph);
	other = kpool_zalloc(graph->pool, 72, GFP_KERNEL);
	graph->errors += !other || other == cell || kpool_free(graph->pool, other);
	/* The cell is the sweep's to free. */
	graph->errors += kpool_free(graph->pool, cell) != -EINVAL;
}

static void finalizers_may_sleep_and_use_the_pool(struct kunit *test)
{
	struct graph *graph = new_graph(test);

	kpool_gc_begin(graph->pool);
	mark_every(test, graph, 2);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(graph->pool, finalize_busily, graph), CELLS / 2);
	assert_survivors(test, graph, 2);
}

DEFINE_SUITE(pool_gc,
	     KUNIT_CASE(sweep_frees_the_unmarked_and_clears_the_marks),
	     KUNIT_CASE(sweep_needs_a_cycle),
	     KUNIT_CASE(a_second_begin_restarts_the_cycle),
	     KUNIT_CASE(marks_do_not_outlast_many_restarts),
	     KUNIT_CASE(cells_allocated_during_a_cycle_survive_it),
	     KUNIT_CASE(a_new_cells_first_mark_says_so),
	     KUNIT_CASE(sweep_leaves_cells_freed_by_rcu_alone),
	     KUNIT_CASE(finalizers_may_sleep_and_use_the_pool));
