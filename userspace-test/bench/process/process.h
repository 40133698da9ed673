/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of bench-process share: its two ways to a device pool, and its workloads. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <kpool.h>
#include <sys/ioctl.h>

#include "peers.h"

#define NO_SUCH_IOCTL _IO(KPOOL_IOC_TYPE, 0xff)

/* A device pool through libkpool, and through one ioctl for each call. */
extern const struct allocator with_library, with_ioctls;

static inline void must(long result, const char *what)
{
	if (result < 0)
		bench_fail("%s: %s", what, kpool_strerror((int)result));
}

/* For a call that returns -1 and sets errno. */
static inline long must_call(long result, const char *what)
{
	if (result == -1)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static inline struct kpool *new_pool(void)
{
	return heap_open(&with_library, 0);
}

struct kpool *another_handle(struct kpool *pool);
/* A new memfd of @size bytes, mapped with MAP_SHARED and @flags. Its descriptor is closed. */
void *map_memfd(size_t size, int flags);

void bench_ioctls(void);
void bench_first_touch(void);
void bench_fork(void);
void bench_sharing(void);
void bench_kept(void);
void bench_map(void);
void bench_worst(void);
void bench_scale(void);
void bench_sweep(void);
void bench_library_calls(void);

#endif /* BENCH_PROCESS_H */
