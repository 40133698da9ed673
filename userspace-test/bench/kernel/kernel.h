/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the benchmark module share. */
#ifndef BENCH_KERNEL_H
#define BENCH_KERNEL_H

#include "core.h"

extern const struct allocator with_pool, with_kmalloc;

static __always_inline void *kmalloc_alloc(void *heap, size_t size)
{
	return kmalloc(size, GFP_KERNEL);
}

static __always_inline void kmalloc_free(void *heap, void *cell)
{
	kfree(cell);
}

void bench_kernel_calls(void);
void bench_remote(void);
void bench_parallel(void);
void bench_spread(void);
void bench_many_pools(void);
void bench_dma(void);
void bench_rcu_headroom(void);
void bench_ranges(void);
void bench_selinux(void);

/* A file of the guest as a bench_array(), with a NUL after it; or NULL if there is none. */
void *bench_read_file(const char *path, size_t *size);

#endif /* BENCH_KERNEL_H */
