/* SPDX-License-Identifier: GPL-2.0 */
/* The allocators that kpool is compared with in user space, each set up for its best case. */
#ifndef BENCH_PEERS_H
#define BENCH_PEERS_H

#ifdef __cplusplus
extern "C" {
#endif

#include "workloads.h"

extern const struct allocator with_glibc, with_mimalloc, with_apr, with_leveldb;
/* Boost.Interprocess's managed_shared_memory. Children inherit the heap. */
extern const struct allocator with_boost;

#define ARRAY_CELLS 64

/* Each call takes ARRAY_CELLS cells, named as the allocator likes. */
struct array_calls {
	void (*alloc)(void *heap, uint64_t *sizes, uint64_t *cells);
	void (*release)(void *heap, const uint64_t *cells);
};

/* A loop of allocate() and deallocate(); and allocate_many() and deallocate_many(). */
extern const struct array_calls boost_singly, boost_many;

/* The sum of the fields of /proc/self/smaps_rollup whose names end in @suffix, in bytes. */
size_t own_memory(const char *suffix);

#ifdef __cplusplus
}
#endif

#endif /* BENCH_PEERS_H */
