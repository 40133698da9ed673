// SPDX-License-Identifier: GPL-2.0
/* The peers that are written in C: glibc's malloc, mimalloc and APR's pools. */
#include <apr_general.h>
#include <apr_pools.h>
#include <malloc.h>
#include <mimalloc.h>

#include "peers.h"

/* glibc, and LevelDB on top of it, neither map large cells nor return memory between rounds. */
__attribute__((constructor)) static void prepare_glibc(void)
{
	void *probe = calloc(1, 1);

	if (mi_is_in_heap_region(probe))
		bench_fail("mimalloc has replaced malloc: link it after libc");
	free(probe);
	mallopt(M_TRIM_THRESHOLD, 256 * MIB);
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
}

size_t own_memory(const char *suffix)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	size_t bytes = 0;
	char line[256];

	if (!file)
		err(EXIT_FAILURE, "smaps_rollup");
	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, suffix);

		if (found && found[strlen(suffix)] == ':')
			bytes += KIB * strtoul(found + strlen(suffix) + 1, NULL, 10);
	}
	fclose(file);
	return bytes;
}

/* glibc's usage is the anonymous memory that the process has gained since the heap was opened. */
static void *glibc_open(size_t limit)
{
	static size_t before;

	malloc_trim(0);
	before = own_memory("Anonymous");
	return &before;
}

static size_t glibc_usage(void *heap)
{
	size_t now = own_memory("Anonymous"), before = *(size_t *)heap;

	return now > before ? now - before : 0;
}

static void glibc_trim(void *heap)
{
	malloc_trim(0);
}

static void *glibc_resize(void *heap, void *cell, size_t size)
{
	return realloc(cell, size);
}

static __always_inline void *glibc_alloc(void *heap, size_t size)
{
	return malloc(size);
}

static __always_inline void glibc_free(void *heap, void *cell)
{
	free(cell);
}

DEFINE_LOOPS(glibc_loops, glibc_alloc, glibc_free);

const struct allocator with_glibc = {
	"glibc", &glibc_loops, glibc_open, NULL, glibc_usage, glibc_trim, glibc_resize,
};

static __always_inline void *mimalloc_alloc(void *heap, size_t size)
{
	return mi_malloc(size);
}

static __always_inline void mimalloc_free(void *heap, void *cell)
{
	mi_free(cell);
}

DEFINE_LOOPS(mimalloc_loops, mimalloc_alloc, mimalloc_free);

const struct allocator with_mimalloc = { "mimalloc", &mimalloc_loops };

/* A pool with an allocator of its own takes no mutex, and keeps its blocks when it is cleared. */
static void *apr_open(size_t limit)
{
	apr_pool_t *pool;

	return apr_initialize() || apr_pool_create_unmanaged_ex(&pool, NULL, NULL) ? NULL : pool;
}

static void apr_close(void *pool)
{
	apr_pool_destroy(pool);
	apr_terminate();
}

static __always_inline void *apr_alloc(void *pool, size_t size)
{
	return apr_palloc(pool, size);
}

static __always_inline void apr_clear(void *pool)
{
	apr_pool_clear(pool);
}

DEFINE_ARENA_LOOPS(apr_loops, apr_alloc, apr_clear);

const struct allocator with_apr = { "apr", &apr_loops, apr_open, apr_close };
