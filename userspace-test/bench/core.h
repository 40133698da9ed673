/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel API's pool and arena in the form of workloads.h, for the module and natively. */
#ifndef BENCH_CORE_H
#define BENCH_CORE_H

#include <linux/kpool.h>

#include "workloads.h"

static inline void *pool_open(size_t limit)
{
	struct kpool *pool = kpool_create("bench", &(struct kpool_config){ .limit = limit });

	return IS_ERR(pool) ? NULL : pool;
}

static inline void pool_close(void *pool)
{
	kpool_destroy(pool);
}

static __always_inline void *pool_alloc(void *pool, size_t size)
{
	return kpool_alloc(pool, size, GFP_KERNEL);
}

static __always_inline void pool_free(void *pool, void *cell)
{
	kpool_free(pool, cell);
}

static inline void *arena_open(size_t limit)
{
	struct kpool_arena *arena = kpool_arena_create("bench", NULL);

	return IS_ERR(arena) ? NULL : arena;
}

static inline void arena_close(void *arena)
{
	kpool_arena_destroy(arena);
}

static __always_inline void *arena_alloc(void *arena, size_t size)
{
	return kpool_arena_alloc(arena, size, GFP_KERNEL);
}

static __always_inline void arena_reset(void *arena)
{
	kpool_arena_reset(arena);
}

#endif /* BENCH_CORE_H */
