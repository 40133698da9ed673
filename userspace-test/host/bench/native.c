// SPDX-License-Identifier: GPL-2.0
/* The core's native time beside user-space allocators. */
#include <linux/kpool.h>

#include "apr_peer.h"
#include "arena/arena.h"
#include "pool/owned.h"
#include "peers.h"
#include "workload.h"

/* The allocators take turns, so that a busy moment of the machine falls on all alike. */
#define TURNS 7

static __always_inline void *arena_alloc(void *heap, size_t size)
{
	return kpool_arena_alloc(heap, size, GFP_KERNEL);
}

static __always_inline void arena_reset(void *heap, void **objects)
{
	kpool_arena_reset(heap);
}

static __always_inline void *pool_alloc(void *heap, size_t size)
{
	return kpool_alloc(heap, size, GFP_KERNEL);
}

static __always_inline void pool_free(void *heap, void *object)
{
	kpool_free(heap, object);
}

DEFINE_BURST(arena_burst, arena_alloc, arena_reset)
DEFINE_CHURN(pool_churn, pool_alloc, pool_free)

static double arena_burst_cost(void)
{
	struct kpool_arena *arena = kpool_arena_create("burst", NULL);
	double cost;

	if (IS_ERR(arena))
		workload_failed();
	cost = burst_cost(arena_burst, arena);
	kpool_arena_destroy(arena);
	return cost;
}

static double pool_churn_cost(void)
{
	struct kpool *pool = kpool_create("churn", NULL);
	double cost;

	if (IS_ERR(pool))
		workload_failed();
	cost = churn_cost(pool_churn, pool);
	kpool_destroy(pool);
	return cost;
}

static struct row {
	const char *workload, *allocator;
	double (*measure)(void);
	double costs[TURNS];
} rows[] = {
	{ "native-burst", "kpool", arena_burst_cost },
	{ "native-burst", "leveldb", leveldb_burst_cost },
	{ "native-burst", "apr", apr_burst_cost },
	{ "native-burst", "mimalloc", mimalloc_burst_cost },
	{ "native-burst", "glibc", glibc_burst_cost },
	{ "native-churn", "kpool", pool_churn_cost },
	{ "native-churn", "mimalloc", mimalloc_churn_cost },
	{ "native-churn", "glibc", glibc_churn_cost },
};

static int by_value(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

int main(void)
{
	if (kpool_pools_init())
		workload_failed();
	for (int turn = 0; turn < TURNS; turn++) {
		for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
			rows[i].costs[turn] = rows[i].measure();
	}
	kpool_pools_exit();
	kpool_arenas_exit();

	/* A cost is a difference of two best times, so the least may be the most disturbed. */
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		qsort(rows[i].costs, TURNS, sizeof(double), by_value);
		report(rows[i].workload, rows[i].allocator, rows[i].costs[TURNS / 2], "ns");
	}
	return EXIT_SUCCESS;
}
