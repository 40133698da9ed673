/* SPDX-License-Identifier: GPL-2.0 */
/* One boost::unordered_map of two 64-bit numbers, in a pool and in Boost's shared memory. */
#ifndef BENCH_MAPS_H
#define BENCH_MAPS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Children inherit an open map. */
struct shared_map {
	const char *name;
	void *(*open)(void);
	void (*close)(void *map);
	/* Both use the same first @count keys, which are scattered. */
	void (*insert)(void *map, size_t count);
	void (*erase)(void *map, size_t count);
	/* For the pool, all that it holds once trimmed. For Boost, only what is not free. */
	size_t (*usage)(void *map);
};

extern const struct shared_map map_in_kpool, map_in_boost;

#ifdef __cplusplus
}
#endif

#endif /* BENCH_MAPS_H */
