// SPDX-License-Identifier: GPL-2.0
/*
 * The benchmark module: the kernel's allocators, and the workloads for one CPU.
 * Loading it runs the workloads that run= names, and logs their figures. It is
 * for throw-away guests only, since it panics if an allocation fails.
 */
#include <linux/genalloc.h>
#include <linux/kernel_read_file.h>
#include <linux/mempool.h>
#include <linux/skbuff.h>
#include <linux/vmstat.h>

#include "kernel.h"

DEFINE_LOOPS(pool_loops, pool_alloc, pool_free);
DEFINE_ARENA_LOOPS(arena_loops, arena_alloc, arena_reset);

static const struct allocator with_arena = { "kpool-arena", &arena_loops, arena_open, arena_close };

static size_t pool_usage(void *pool)
{
	return kpool_usage(pool);
}

static void pool_trim(void *pool)
{
	kpool_trim(pool);
}

static void *pool_resize(void *pool, void *cell, size_t size)
{
	return kpool_realloc(pool, cell, size, GFP_KERNEL);
}

const struct allocator with_pool = {
	"kpool", &pool_loops, pool_open, pool_close, pool_usage, pool_trim, pool_resize,
};

/* A request's arena lives no longer than the request, and starts with no buffer. */
static void *request_open(size_t limit)
{
	static struct kpool_arena arena;

	kpool_arena_init(&arena, NULL, 0, NULL);
	return &arena;
}

static void request_close(void *arena)
{
	kpool_arena_release(arena);
}

static __always_inline void request_renew(void *arena)
{
	kpool_arena_release(arena);
	kpool_arena_init(arena, NULL, 0, NULL);
}

DEFINE_ARENA_LOOPS(request_loops, arena_alloc, request_renew);

static const struct allocator with_request_arena = {
	"kpool-arena", &request_loops, request_open, request_close,
};

/* A slab cache's usage is what the slab allocator has gained since the cache was opened. */
static long slab_pages_before;
static size_t slab_size = HOT_SIZE;

static long slab_pages(void)
{
	return global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B);
}

static size_t slab_usage(void *heap)
{
	return max(slab_pages() - slab_pages_before, 0L) * PAGE_SIZE;
}

static void *kmalloc_open(size_t limit)
{
	slab_pages_before = slab_pages();
	return ZERO_SIZE_PTR;
}

static void *kmalloc_resize(void *heap, void *cell, size_t size)
{
	return krealloc(cell, size, GFP_KERNEL);
}

DEFINE_LOOPS(kmalloc_loops, kmalloc_alloc, kmalloc_free);

const struct allocator with_kmalloc = {
	"kmalloc", &kmalloc_loops, kmalloc_open, .usage = slab_usage, .resize = kmalloc_resize,
};

static __always_inline void *kvmalloc_alloc(void *heap, size_t size)
{
	return kvmalloc(size, GFP_KERNEL);
}

static __always_inline void kvmalloc_free(void *heap, void *cell)
{
	kvfree(cell);
}

DEFINE_LOOPS(kvmalloc_loops, kvmalloc_alloc, kvmalloc_free);

static const struct allocator with_kvmalloc = { "kvmalloc", &kvmalloc_loops };

static void *slab_open(size_t limit)
{
	slab_pages_before = slab_pages();
	return kmem_cache_create("kpool_bench", slab_size, 0, SLAB_NO_MERGE, NULL);
}

static void slab_close(void *cache)
{
	kmem_cache_destroy(cache);
}

static void slab_trim(void *cache)
{
	kmem_cache_shrink(cache);
}

static __always_inline void *slab_alloc(void *cache, size_t size)
{
	return kmem_cache_alloc(cache, GFP_KERNEL);
}

static __always_inline void slab_free(void *cache, void *cell)
{
	kmem_cache_free(cache, cell);
}

DEFINE_LOOPS(slab_loops, slab_alloc, slab_free);

static const struct allocator with_slab = {
	"kmem_cache", &slab_loops, slab_open, slab_close, slab_usage, slab_trim,
};

static void *mempool_open(size_t limit)
{
	return mempool_create_kmalloc_pool(16, HOT_SIZE);
}

static void mempool_close(void *pool)
{
	mempool_destroy(pool);
}

static __always_inline void *mempool_take(void *pool, size_t size)
{
	return mempool_alloc(pool, GFP_KERNEL);
}

static __always_inline void mempool_give(void *pool, void *cell)
{
	mempool_free(cell, pool);
}

DEFINE_LOOPS(mempool_loops, mempool_take, mempool_give);

static const struct allocator with_mempool = {
	"mempool", &mempool_loops, mempool_open, mempool_close,
};

/* page_frag and gen_pool recycle memory without zeroing it, even under init_on_alloc. */
static void *frag_open(size_t limit)
{
	return kzalloc(sizeof(struct page_frag_cache), GFP_KERNEL);
}

static void frag_close(void *cache)
{
	page_frag_cache_drain(cache);
	kfree(cache);
}

static __always_inline void *frag_alloc(void *cache, size_t size)
{
	return page_frag_alloc_align(cache, size, GFP_KERNEL, KPOOL_MIN_ALIGN);
}

static __always_inline void frag_free(void *cache, void *cell)
{
	page_frag_free(cell);
}

DEFINE_LOOPS(frag_loops, frag_alloc, frag_free);

static const struct allocator with_frags = { "page_frag", &frag_loops, frag_open, frag_close };

#define GEN_POOL_BYTES SZ_4M
/* Its search is linear in granules; these waste about as much as the pool's classes do. */
#define GEN_POOL_ORDER 5

static void *gen_memory;

static void *gen_open(size_t limit)
{
	struct gen_pool *pool = gen_pool_create(GEN_POOL_ORDER, NUMA_NO_NODE);

	gen_memory = bench_array(GEN_POOL_BYTES, 1);
	if (!pool || gen_pool_add(pool, (unsigned long)gen_memory, GEN_POOL_BYTES, NUMA_NO_NODE))
		return NULL;
	return pool;
}

static void gen_close(void *pool)
{
	gen_pool_destroy(pool);
	bench_array_free(gen_memory);
}

static __always_inline void *gen_alloc(void *pool, size_t size)
{
	return (void *)gen_pool_alloc(pool, size);
}

/* bench_use() has left the cell's size in its first word. */
static __always_inline void gen_free(void *pool, void *cell)
{
	gen_pool_free(pool, (unsigned long)cell, *(u32 *)cell);
}

DEFINE_LOOPS(gen_loops, gen_alloc, gen_free);

static const struct allocator with_gen_pool = {
	"gen_pool", &gen_loops, gen_open, gen_close, .slowness = 4,
};

static void bench_burst(void)
{
	COMPETE(&burst_shape, &with_arena, &with_pool, &with_kmalloc, &with_frags);
}

static void bench_request(void)
{
	COMPETE(&request_shape, &with_request_arena, &with_kmalloc, &with_frags);
}

static void bench_hot(void)
{
	COMPETE(&hot_shape, &with_pool, &with_slab, &with_kmalloc, &with_mempool);
	bench_row("hot-constant");
	COMPETE(&constant_shape, &with_pool, &with_slab, &with_kmalloc, &with_mempool);
}

static void bench_churn(void)
{
	if (IS_ENABLED(CONFIG_GENERIC_ALLOCATOR))
		COMPETE(&churn_shape, &with_pool, &with_kmalloc, &with_gen_pool);
	else
		COMPETE(&churn_shape, &with_pool, &with_kmalloc);
}

static void bench_large(void)
{
	struct shape shape = large_shape;

	if (want_init_on_alloc(0))
		shape.steps /= 128;
	COMPETE(&shape, &with_pool, &with_kvmalloc);
}

static void compete_at_size(const char *kind, enum loop loop, u32 smallest, u32 largest,
			    size_t live)
{
	/* Churn needs more steps than the other loops before a heap stops growing. */
	size_t fewest = loop == LOOP_CHURN ? 2048 : 256;
	struct shape shape = {
		loop, smallest, largest, live,
		clamp_t(size_t, SZ_256M / roundup_pow_of_two(largest), fewest, 8192),
	};

	bench_row("size-%s-%u", kind, largest);
	COMPETE(&shape, &with_pool,
		largest <= KMALLOC_MAX_CACHE_SIZE ? &with_kmalloc : &with_kvmalloc);
}

/* At each power of two and halfway to the next: one cell, 16 at a time, and churn from half up. */
static void bench_sizes(void)
{
	u32 size;

	for (size = 8; size <= SZ_4M; size += rounddown_pow_of_two(size) / 2) {
		compete_at_size("pair", LOOP_PAIRS, size, size, 1);
		compete_at_size("batch", LOOP_BATCHES, size, size, 16);
		compete_at_size("mix", LOOP_CHURN, max(size / 2, 8U), size,
				clamp_t(size_t, SZ_32M / size, 8, 256));
	}
}

static void bench_mixes(void)
{
	static const struct shape mixes[] = {
		{ LOOP_CHURN, SZ_4K, SZ_8K, 1024, 16384 },
		{ LOOP_CHURN, SZ_1K, SZ_32K, 1024, 16384 },
		{ LOOP_CHURN, SZ_64K, SZ_1M, 64, 2048 },
		{ LOOP_CHURN, SZ_1M, SZ_4M, 16, 1024 },
	};
	const struct shape *mix;

	for (mix = mixes; mix < mixes + ARRAY_SIZE(mixes); mix++) {
		bench_row("mix-%uK..%uK", mix->smallest / SZ_1K, mix->largest / SZ_1K);
		COMPETE(mix, &with_pool, mix->largest <= SZ_8K ? &with_kmalloc : &with_kvmalloc);
	}
}

#define BULK_CELLS 32

static struct kpool *bulk_pool;
static struct kmem_cache *bulk_cache;
static void *bulk_cells[BULK_CELLS];

static void bulk_from_pool(size_t unused)
{
	if (kpool_alloc_bulk(bulk_pool, slab_size, GFP_KERNEL, BULK_CELLS, bulk_cells))
		bench_fail("a bulk allocation failed");
	kpool_free_bulk(bulk_pool, BULK_CELLS, bulk_cells);
}

static void bulk_from_slab(size_t unused)
{
	if (!kmem_cache_alloc_bulk(bulk_cache, GFP_KERNEL, BULK_CELLS, bulk_cells))
		bench_fail("a bulk allocation failed");
	kmem_cache_free_bulk(bulk_cache, BULK_CELLS, bulk_cells);
}

static void bench_bulk(void)
{
	static const struct call bulk = {
		"bulk", 0, 2048, BULK_CELLS, bulk_from_pool, "kmem_cache", bulk_from_slab,
	};

	bulk_pool = heap_open(&with_pool, 0);
	bulk_cache = heap_open(&with_slab, 0);
	bench_calls(&bulk, 1);
	slab_close(bulk_cache);
	pool_close(bulk_pool);
}

struct swept_node {
	struct swept_node *next;
	bool marked;
	char payload[48];
};

/* Makes a list of a million nodes, marks a random half, and returns how many are not marked. */
static size_t populate_list(const struct allocator *with, void *heap, struct swept_node **list)
{
	size_t i, dead = 0;

	*list = NULL;
	for (i = 0; i < 1000000; i++) {
		struct swept_node *node = bench_use(with->loops->alloc(heap, sizeof(*node)), 0);

		node->marked = bench_random(0, 1);
		dead += !node->marked;
		node->next = *list;
		*list = node;
		cond_resched();
	}
	return dead;
}

static void sweep_list(struct swept_node **link)
{
	while (*link) {
		struct swept_node *node = *link;

		if (node->marked) {
			node->marked = false;
			link = &node->next;
		} else {
			*link = node->next;
			kfree(node);
		}
	}
}

static void count_cell(void *cell, void *count)
{
	++*(size_t *)count;
}

static void sweep_pool(const char *name, void (*finalize)(void *cell, void *arg))
{
	struct kpool *pool = heap_open(&with_pool, 0);
	size_t dead, finalized = 0;
	struct swept_node *node;
	u64 start;

	dead = populate_list(&with_pool, pool, &node);
	kpool_gc_begin(pool);
	for (; node; node = node->next) {
		if (node->marked)
			kpool_gc_mark(pool, node);
	}
	start = bench_now();
	if (kpool_gc_sweep(pool, finalize, &finalized) != dead)
		bench_fail("the sweep freed the wrong number of cells");
	bench_cost(name, bench_since(start, dead));
	pool_close(pool);
}

static void bench_sweep(void)
{
	struct swept_node *list;
	size_t dead;
	u64 start;

	sweep_pool("kpool", NULL);
	sweep_pool("kpool-finalizer", count_cell);

	dead = populate_list(&with_kmalloc, NULL, &list);
	start = bench_now();
	sweep_list(&list);
	bench_cost("list+kfree", bench_since(start, dead));
	sweep_list(&list);
}

/* Interrupts are off, so that only the calls are timed. */
static void report_worst_calls(const char *name, struct load *load)
{
	u64 worst_alloc = 0, worst_free = 0;
	const struct step *step;

	load_draw(load);
	for (step = load->steps; step < load->steps + load->shape.steps; step++) {
		void **cell = &load->cells[step->victim];
		u64 start, middle, end;
		unsigned long flags;

		local_irq_save(flags);
		start = ktime_get_ns();
		kpool_free(load->heap, *cell);
		middle = ktime_get_ns();
		*cell = kpool_alloc(load->heap, step->size, GFP_ATOMIC);
		end = ktime_get_ns();
		local_irq_restore(flags);

		bench_use(*cell, step->size);
		worst_free = max(worst_free, middle - start);
		worst_alloc = max(worst_alloc, end - middle);
		cond_resched();
	}
	bench_row("worst-alloc");
	bench_cost(name, worst_alloc * 1000);
	bench_row("worst-free");
	bench_cost(name, worst_free * 1000);
}

/* Frees a random half for good, so that every run is left with holes. */
static void punch_holes(struct load *load)
{
	size_t i, left = 0;

	for (i = 0; i < load->shape.live; i++) {
		if (bench_random(0, 1))
			load->cells[left++] = load->cells[i];
		else
			kpool_free(load->heap, load->cells[i]);
		cond_resched();
	}
	load->shape.live = left;
}

static void churn_at_scale(const char *name, size_t live, bool holes)
{
	struct shape shape = { LOOP_CHURN, 8, 200, live, 200000 };
	struct load load, idle;
	s64 cost;

	load_init(&load, &shape, &with_pool, heap_open(&with_pool, 0));
	load_fill(&load);
	if (holes)
		punch_holes(&load);
	load_draw(&load);
	load_time(&load);
	load_draw(&load);
	cost = load_time(&load);
	report_worst_calls(name, &load);
	pool_close(load.heap);

	idle = load;
	idle.with = &idle_allocator;
	idle.heap = heap_open(idle.with, 0);
	bench_row("scale");
	bench_cost(name, cost - load_time(&idle));
	load_exit(&load);
}

static void bench_scale(void)
{
	churn_at_scale("kpool-1e3", 1000, false);
	churn_at_scale("kpool-1e5", 100000, false);
	churn_at_scale("kpool-1e7", 10000000, false);
	churn_at_scale("kpool-holes", 2000000, true);
}

static void survive_beside_slab(u32 size, size_t count)
{
	slab_size = size;
	measure_survivors("", &with_pool, &with_slab, size, size, count);
	slab_size = HOT_SIZE;
}

static void bench_survivors(void)
{
	survive_beside_slab(192, 1000000);
	survive_beside_slab(1500, 100000);
	measure_survivors("", &with_pool, &with_kmalloc, 8, 4096, 100000);
	measure_survivors("", &with_pool, &with_kmalloc, 5000, 100000, 5000);
}

static void bench_refill(void)
{
	measure_refills("", &with_pool);
}

static void bench_idle(void)
{
	measure_idling(&with_pool, SZ_32K, 1200 * MIB);
	measure_idling(&with_pool, 1000, 100 * MIB);
}

static void bench_one_cell(void)
{
	measure_one_cell(&with_pool);
}

static void bench_grow(void)
{
	measure_growth(&with_pool, &with_kmalloc);
}

static void bench_frames(void)
{
	measure_frames(&with_pool);
	measure_frames(&with_kvmalloc);
}

static void bench_limit(void)
{
	measure_after_limit(&with_pool);
}

void *bench_read_file(const char *path, size_t *size)
{
	void *contents = NULL, *copy;
	ssize_t length = kernel_read_file_from_path(path, 0, &contents, INT_MAX, NULL,
						    READING_POLICY);

	if (length < 0)
		return NULL;
	*size = length;
	copy = memcpy(bench_array(length + 1, 1), contents, length);
	vfree(contents);
	return copy;
}

static const struct workload workloads[] = {
	{ "burst", bench_burst },
	{ "request", bench_request },
	{ "hot", bench_hot },
	{ "churn", bench_churn },
	{ "large", bench_large },
	{ "sizes", bench_sizes },
	{ "mixes", bench_mixes },
	{ "bulk", bench_bulk },
	{ "sweep", bench_sweep },
	{ "scale", bench_scale },
	{ "survivors", bench_survivors },
	{ "refill", bench_refill },
	{ "idle", bench_idle },
	{ "one-cell", bench_one_cell },
	{ "grow", bench_grow },
	{ "frames", bench_frames },
	{ "limit", bench_limit },
	{ "calls", bench_kernel_calls },
	{ "remote", bench_remote },
	{ "parallel", bench_parallel },
	{ "spread", bench_spread },
	{ "many-pools", bench_many_pools },
#ifdef WITH_KERNEL_SOURCE
	{ "dma", bench_dma },
	{ "rcu-headroom", bench_rcu_headroom },
	{ "ranges", bench_ranges },
	{ "selinux", bench_selinux },
#endif
};

static char *chosen[ARRAY_SIZE(workloads)];
static int nr_chosen;
module_param_array_named(run, chosen, charp, &nr_chosen, 0);
MODULE_PARM_DESC(run, "The workloads to run");
module_param_named(turns, bench_turns, uint, 0);
MODULE_PARM_DESC(turns, "How often each allocator is timed");

static int __init bench_init(void)
{
	int i;

	for (i = 0; i < nr_chosen; i++)
		bench_run(workloads, ARRAY_SIZE(workloads), chosen[i]);
	return 0;
}

static void __exit bench_exit(void)
{
}

module_init(bench_init);
module_exit(bench_exit);

MODULE_DESCRIPTION("kpool's benchmarks");
MODULE_LICENSE("GPL");
