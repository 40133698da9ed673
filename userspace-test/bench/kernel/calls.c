// SPDX-License-Identifier: GPL-2.0
/*
 * Every other call of <linux/kpool.h>, beside the kernel's obvious way of doing
 * the same. A function that allocates also releases, so that it can be repeated.
 * What it does between bench_pause() and bench_resume() is only preparation.
 */
#include <linux/device.h>
#include <linux/mman.h>
#include <linux/uaccess.h>

#include "kernel.h"

/* An arena's calls, and their peers, are made this many times before all is released. */
#define GROUP		16
#define CROWD		1000
#define TEXT_BYTES	SZ_64K

static struct kpool *pool, *crowded;
static struct kpool_arena *arena;
static struct kmem_cache *cache;
static struct device *device;
static void *cells[CROWD], *crowd[CROWD], *large_cell, *slab_cells[2];
static char *text;
static char __user *user_text;

static void must(long result)
{
	if (result < 0)
		bench_fail("a call failed with %ld", result);
}

static void *valid(void *pointer)
{
	must(PTR_ERR_OR_ZERO(pointer));
	return bench_use(pointer, 0);
}

/* Both texts end at their last byte, so this is a string of @size bytes with its NUL. */
#define TAIL(string, size) ((string) + TEXT_BYTES - (size))

#define POOL_CALL(name, allocation)				\
	static void name(size_t size)				\
	{							\
		kpool_free(pool, bench_use(allocation, size));	\
	}

#define PEER_CALL(name, allocation, release)		\
	static void name(size_t size)			\
	{						\
		release(bench_use(allocation, size));	\
	}

POOL_CALL(pool_zalloc, kpool_zalloc(pool, size, GFP_KERNEL))
PEER_CALL(peer_zalloc, kvzalloc(size, GFP_KERNEL), kvfree)
POOL_CALL(pool_array, kpool_alloc_array(pool, size / 8, 8, GFP_KERNEL))
PEER_CALL(peer_array, kmalloc_array(size / 8, 8, GFP_KERNEL), kfree)
POOL_CALL(pool_atomic, kpool_alloc(pool, size, GFP_ATOMIC))
PEER_CALL(peer_atomic, kmalloc(size, GFP_ATOMIC), kfree)
POOL_CALL(pool_align_line, kpool_alloc_aligned(pool, size, 64, GFP_KERNEL))
PEER_CALL(peer_align_line, kmalloc(ALIGN(size, 64), GFP_KERNEL), kfree)
POOL_CALL(pool_align_page, kpool_alloc_aligned(pool, size, PAGE_SIZE, GFP_KERNEL))
PEER_CALL(peer_align_page, kmalloc(PAGE_ALIGN(size), GFP_KERNEL), kfree)
POOL_CALL(pool_double, kpool_realloc(pool, pool_alloc(pool, size), 2 * size, GFP_KERNEL))
PEER_CALL(peer_double, krealloc(kmalloc(size, GFP_KERNEL), 2 * size, GFP_KERNEL), kfree)
POOL_CALL(pool_shrink, kpool_realloc(pool, pool_alloc(pool, size), size / 2, GFP_KERNEL))
PEER_CALL(peer_shrink, krealloc(kmalloc(size, GFP_KERNEL), size / 2, GFP_KERNEL), kfree)

static void pool_cell_size(size_t size)
{
	must(kpool_cell_size(crowded, size == HOT_SIZE ? crowd[0] : large_cell));
}

static void peer_cell_size(size_t size)
{
	must(ksize(slab_cells[size != HOT_SIZE]));
}

static void pool_bulk(size_t size)
{
	must(kpool_alloc_bulk(pool, size, GFP_KERNEL, GROUP, cells));
	must(kpool_free_bulk(pool, GROUP, cells));
}

static void peer_bulk(size_t size)
{
	int i;

	for (i = 0; i < GROUP; i++)
		cells[i] = bench_use(kmalloc(size, GFP_KERNEL), size);
	kfree_bulk(GROUP, cells);
}

/* Only the caller's share of a deferred free is timed. */
static void await_deferred_frees(void)
{
	bench_pause();
	msleep(100);
	bench_resume();
}

static void pool_free_rcu(size_t size)
{
	int i;

	for (i = 0; i < CROWD; i++)
		must(kpool_free_rcu(pool, bench_use(pool_alloc(pool, size), size)));
	await_deferred_frees();
}

static void peer_free_rcu(size_t size)
{
	int i;

	for (i = 0; i < CROWD; i++) {
		struct { struct rcu_head head; } *cell = bench_use(kmalloc(size, GFP_KERNEL), size);

		kfree_rcu(cell, head);
	}
	await_deferred_frees();
}

static void prepare_cells(const struct allocator *with, void *heap, size_t size)
{
	bench_pause();
	if (fill_heap(with, heap, size, size, cells, CROWD) < CROWD)
		bench_fail("there is no room for the cells");
	bench_resume();
}

static void pool_free_all(size_t size)
{
	prepare_cells(&with_pool, pool, size);
	kpool_free_all(pool);
}

static void peer_free_all(size_t size)
{
	prepare_cells(&with_kmalloc, NULL, size);
	kfree_bulk(CROWD, cells);
}

/* The heap serves one cell, if @size is not 0. */
static void pool_create(size_t size)
{
	struct kpool *fresh = heap_open(&with_pool, 0);

	if (size)
		pool_free(fresh, valid(pool_alloc(fresh, size)));
	kpool_destroy(fresh);
}

static struct kmem_cache *new_cache(const char *name)
{
	struct kmem_cache *fresh = kmem_cache_create(name, HOT_SIZE, 0, SLAB_NO_MERGE, NULL);

	must(fresh ? 0 : -ENOMEM);
	return fresh;
}

static void peer_create(size_t size)
{
	struct kmem_cache *fresh = new_cache("kpool_bench_fresh");

	if (size)
		kmem_cache_free(fresh, valid(kmem_cache_alloc(fresh, GFP_KERNEL)));
	kmem_cache_destroy(fresh);
}

static void pool_trim_one(size_t size)
{
	pool_free(pool, valid(pool_alloc(pool, size)));
	kpool_trim(pool);
}

static void peer_trim_one(size_t size)
{
	kmem_cache_free(cache, valid(kmem_cache_alloc(cache, GFP_KERNEL)));
	kmem_cache_shrink(cache);
}

static void pool_add_chunk(size_t size)
{
	struct kpool *fresh;

	bench_pause();
	fresh = heap_open(&with_pool, 0);
	bench_resume();
	must(kpool_add_chunk(fresh, size, GFP_KERNEL));
	bench_pause();
	kpool_destroy(fresh);
	bench_resume();
}

static void peer_add_chunk(size_t size)
{
	void *memory = valid(kvmalloc(size, GFP_KERNEL));

	bench_pause();
	kvfree(memory);
	bench_resume();
}

static void pool_stats(size_t unused)
{
	struct kpool_stats stats;

	kpool_stats(crowded, &stats);
}

static void pool_usage(size_t unused)
{
	must(kpool_usage(crowded));
}

static void pool_set_limit(size_t unused)
{
	must(kpool_set_limit(crowded, SZ_1G));
}

static void pool_gc_mark(size_t unused)
{
	int i;

	kpool_gc_begin(crowded);
	for (i = 0; i < CROWD; i++)
		must(kpool_gc_mark(crowded, crowd[i]));
}

static void pool_next_cell(size_t unused)
{
	struct kpool_cell_info info = {};

	while (kpool_next_cell(crowded, &info))
		continue;
}

static void pool_next_chunk(size_t unused)
{
	struct kpool_chunk_info info = {};

	must(kpool_next_chunk(crowded, &info) ? 0 : -ENOENT);
}

static void pool_check(size_t unused)
{
	must(kpool_check(crowded));
}

static void reset_group(void)
{
	kpool_arena_reset(arena);
}

static void kfree_group(void)
{
	int i;

	for (i = 0; i < GROUP; i++)
		kfree(cells[i]);
}

#define REPEATED_CALL(name, allocation, release)	\
	static void name(size_t size)			\
	{						\
		int i;					\
							\
		for (i = 0; i < GROUP; i++)		\
			cells[i] = valid(allocation);	\
		release();				\
	}

#define ARENA_CALL(name, allocation) REPEATED_CALL(name, allocation, reset_group)
#define GROUP_CALL(name, allocation) REPEATED_CALL(name, allocation, kfree_group)

ARENA_CALL(arena_plain, arena_alloc(arena, size))
GROUP_CALL(group_plain, kmalloc(size, GFP_KERNEL))
ARENA_CALL(arena_zalloc, kpool_arena_zalloc(arena, size, GFP_KERNEL))
GROUP_CALL(group_zalloc, kzalloc(size, GFP_KERNEL))
ARENA_CALL(arena_aligned, kpool_arena_alloc_aligned(arena, size, 64, GFP_KERNEL))
GROUP_CALL(group_aligned, kmalloc(ALIGN(size, 64), GFP_KERNEL))
ARENA_CALL(arena_memdup, kpool_arena_memdup(arena, text, size, GFP_KERNEL))
GROUP_CALL(group_memdup, kmemdup(text, size, GFP_KERNEL))
ARENA_CALL(arena_strdup, kpool_arena_strdup(arena, TAIL(text, size), GFP_KERNEL))
GROUP_CALL(group_strdup, kstrdup(TAIL(text, size), GFP_KERNEL))
ARENA_CALL(arena_asprintf, kpool_arena_asprintf(arena, GFP_KERNEL, "%d %s", i, TAIL(text, size)))
GROUP_CALL(group_asprintf, kasprintf(GFP_KERNEL, "%d %s", i, TAIL(text, size)))
ARENA_CALL(arena_memdup_user, kpool_arena_memdup_user(arena, user_text, size))
GROUP_CALL(group_memdup_user, memdup_user(user_text, size))
ARENA_CALL(arena_strndup_user, kpool_arena_strndup_user(arena, TAIL(user_text, size), PAGE_SIZE))
GROUP_CALL(group_strndup_user, strndup_user(TAIL(user_text, size), PAGE_SIZE))

static void do_nothing(void *data)
{
}

static void arena_action(size_t unused)
{
	must(kpool_arena_add_action(arena, do_nothing, NULL, GFP_KERNEL));
	kpool_arena_reset(arena);
}

static void peer_action(size_t unused)
{
	must(devm_add_action(device, do_nothing, NULL));
	devm_release_action(device, do_nothing, NULL);
}

static void arena_rewind(size_t size)
{
	struct kpool_arena_mark savepoint = kpool_arena_save(arena);

	bench_use(arena_alloc(arena, size), size);
	must(kpool_arena_rewind(arena, savepoint));
}

static void arena_reset_one(size_t size)
{
	bench_use(arena_alloc(arena, size), size);
	kpool_arena_reset(arena);
}

static void arena_reserve(size_t size)
{
	must(kpool_arena_reserve(arena, size, GFP_KERNEL));
	arena_reset_one(size);
}

static void arena_scoped(size_t size)
{
	KPOOL_ARENA_SCOPED(scoped, NULL, 0, NULL);

	bench_use(arena_alloc(&scoped, size), size);
}

static void arena_create(size_t size)
{
	struct kpool_arena *fresh = arena_open(0);

	must(fresh ? 0 : -ENOMEM);
	bench_use(arena_alloc(fresh, size), size);
	kpool_arena_destroy(fresh);
}

static void arena_stats(size_t unused)
{
	struct kpool_stats stats;

	kpool_arena_stats(arena, &stats);
}

PEER_CALL(peer_one, kvmalloc(size, GFP_KERNEL), kvfree)

static const struct call calls[] = {
	{ "zalloc", 200, 1000, 1, pool_zalloc, "kvzalloc", peer_zalloc },
	{ "zalloc", 100000, 20, 1, pool_zalloc, "kvzalloc", peer_zalloc },
	{ "alloc_array", 200, 1000, 1, pool_array, "kmalloc_array", peer_array },
	{ "alloc-atomic", 200, 1000, 1, pool_atomic, "kmalloc", peer_atomic },
	{ "alloc-atomic", 20000, 1000, 1, pool_atomic, "kmalloc", peer_atomic },
	{ "aligned-to-64", 200, 1000, 1, pool_align_line, "kmalloc", peer_align_line },
	{ "aligned-to-page", 200, 1000, 1, pool_align_page, "kmalloc", peer_align_page },
	{ "aligned-to-page", 20000, 1000, 1, pool_align_page, "kmalloc", peer_align_page },
	{ "realloc-double", 100, 1000, 1, pool_double, "krealloc", peer_double },
	{ "realloc-double", 100000, 20, 1, pool_double, "krealloc", peer_double },
	{ "realloc-halve", 200, 1000, 1, pool_shrink, "krealloc", peer_shrink },
	{ "realloc-halve", 100000, 20, 1, pool_shrink, "krealloc", peer_shrink },
	{ "cell_size", HOT_SIZE, 1000, 1, pool_cell_size, "ksize", peer_cell_size },
	{ "cell_size", 100000, 1000, 1, pool_cell_size, "ksize", peer_cell_size },
	{ "bulk", 2000, 100, GROUP, pool_bulk, "kfree_bulk", peer_bulk },
	{ "bulk", 20000, 100, GROUP, pool_bulk, "kfree_bulk", peer_bulk },
	{ "free_rcu", HOT_SIZE, 4, CROWD, pool_free_rcu, "kfree_rcu", peer_free_rcu },
	{ "free_rcu", 20000, 2, CROWD, pool_free_rcu, "kfree_rcu", peer_free_rcu },
	{ "free_all", HOT_SIZE, 4, CROWD, pool_free_all, "kfree_bulk", peer_free_all },
	{ "free_all", 20000, 2, CROWD, pool_free_all, "kfree_bulk", peer_free_all },
	{ "create", 0, 10, 1, pool_create, "kmem_cache", peer_create },
	{ "create", HOT_SIZE, 10, 1, pool_create, "kmem_cache", peer_create },
	{ "trim", HOT_SIZE, 10, 1, pool_trim_one, "kmem_cache_shrink", peer_trim_one },
	{ "add_chunk", SZ_1M, 10, 1, pool_add_chunk, "kvmalloc", peer_add_chunk },
	{ "stats", 0, 100, 1, pool_stats },
	{ "usage", 0, 100, 1, pool_usage },
	{ "set_limit", 0, 100, 1, pool_set_limit },
	{ "gc_mark", 0, 10, CROWD, pool_gc_mark },
	{ "next_cell", 0, 10, CROWD, pool_next_cell },
	{ "next_chunk", 0, 100, 1, pool_next_chunk },
	{ "check", 0, 10, CROWD, pool_check },
	{ "arena_alloc", 20000, 100, GROUP, arena_plain, "kmalloc", group_plain },
	{ "arena_alloc", 300000, 10, GROUP, arena_plain, "kmalloc", group_plain },
	{ "arena_zalloc", 200, 100, GROUP, arena_zalloc, "kzalloc", group_zalloc },
	{ "arena_zalloc", 20000, 10, GROUP, arena_zalloc, "kzalloc", group_zalloc },
	{ "arena_aligned-to-64", 200, 100, GROUP, arena_aligned, "kmalloc", group_aligned },
	{ "arena_memdup", 40, 100, GROUP, arena_memdup, "kmemdup", group_memdup },
	{ "arena_memdup", 20000, 10, GROUP, arena_memdup, "kmemdup", group_memdup },
	{ "arena_strdup", 40, 100, GROUP, arena_strdup, "kstrdup", group_strdup },
	{ "arena_strdup", 20000, 10, GROUP, arena_strdup, "kstrdup", group_strdup },
	{ "arena_asprintf", 40, 100, GROUP, arena_asprintf, "kasprintf", group_asprintf },
	{ "arena_asprintf", 3000, 10, GROUP, arena_asprintf, "kasprintf", group_asprintf },
	{ "arena_memdup_user", 40, 100, GROUP, arena_memdup_user, "memdup_user",
	  group_memdup_user },
	{ "arena_memdup_user", 20000, 10, GROUP, arena_memdup_user, "memdup_user",
	  group_memdup_user },
	{ "arena_strndup_user", 40, 100, GROUP, arena_strndup_user, "strndup_user",
	  group_strndup_user },
	{ "arena_strndup_user", 3000, 10, GROUP, arena_strndup_user, "strndup_user",
	  group_strndup_user },
	{ "arena_add_action", 0, 1000, 1, arena_action, "devm_add_action", peer_action },
	{ "arena_rewind", 200, 1000, 1, arena_rewind, "kvmalloc", peer_one },
	{ "arena_rewind", 100000, 100, 1, arena_rewind, "kvmalloc", peer_one },
	{ "arena_reset", 200, 1000, 1, arena_reset_one, "kvmalloc", peer_one },
	{ "arena_reset", 2000000, 20, 1, arena_reset_one, "kvmalloc", peer_one },
	{ "arena_reserve", 100000, 100, 1, arena_reserve, "kvmalloc", peer_one },
	{ "arena_init", 200, 1000, 1, arena_scoped, "kvmalloc", peer_one },
	{ "arena_init", 100000, 100, 1, arena_scoped, "kvmalloc", peer_one },
	{ "arena_create", HOT_SIZE, 10, 1, arena_create, "kmem_cache", peer_create },
	{ "arena_stats", 0, 100, 1, arena_stats },
};

/* The user's copy of the text is mapped into the process that loads the module. */
static void prepare_texts(void)
{
	unsigned long address = vm_mmap(NULL, 0, TEXT_BYTES, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, 0);

	must(address);
	user_text = (char __user *)address;
	text = bench_array(TEXT_BYTES, 1);
	memset(text, 'x', TEXT_BYTES - 1);
	must(copy_to_user(user_text, text, TEXT_BYTES) ? -EFAULT : 0);
}

void bench_kernel_calls(void)
{
	pool = heap_open(&with_pool, 0);
	crowded = heap_open(&with_pool, 0);
	arena = kpool_arena_create("bench", NULL);
	device = root_device_register("kpool_bench");
	must(PTR_ERR_OR_ZERO(arena) ?: PTR_ERR_OR_ZERO(device));
	cache = new_cache("kpool_bench");
	must(kpool_alloc_bulk(crowded, HOT_SIZE, GFP_KERNEL, CROWD, crowd));
	large_cell = valid(pool_alloc(crowded, 100000));
	slab_cells[0] = valid(kmalloc(HOT_SIZE, GFP_KERNEL));
	slab_cells[1] = valid(kmalloc(100000, GFP_KERNEL));
	prepare_texts();

	bench_calls(calls, ARRAY_SIZE(calls));

	bench_array_free(text);
	vm_munmap((unsigned long)user_text, TEXT_BYTES);
	kfree_bulk(ARRAY_SIZE(slab_cells), slab_cells);
	kmem_cache_destroy(cache);
	root_device_unregister(device);
	kpool_arena_destroy(arena);
	kpool_destroy(crowded);
	kpool_destroy(pool);
}
