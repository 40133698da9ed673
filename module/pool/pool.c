// SPDX-License-Identifier: GPL-2.0
/*
 * A pool's life, its limit and its figures. pool.h says how its parts fit
 * together. A pool enters the registry only once it is complete, and leaves it
 * before anything is torn down.
 */
#include <linux/export.h>
#include <linux/printk.h>

#include "pool.h"

#define POOL_SIZE kmalloc_size_roundup(sizeof(struct kpool))
#define LEAKS_LISTED 8

static void configure_pool(struct kpool *pool, struct kpool_origin *origin,
			   const struct kpool_config *config)
{
	size_t unit = config && config->cell_unit ? config->cell_unit : KPOOL_MIN_ALIGN;

	kpool_heap_init(&pool->heap, origin->backing, config);
	kpool_heap_set_origin(&pool->heap, origin);
	pool->report_leaks = config && config->report_leaks;
	pool->boundary = config && origin->backing->get_dma ? config->boundary : 0;
	kpool_classes_map(&pool->front, unit, pool->boundary && pool->boundary < PAGE_SIZE);
	pool->granule = max(unit, KPOOL_GRANULE);
	pool->chunk_size = config ? PAGE_ALIGN(config->chunk_size) : 0;
	raw_spin_lock_init(&pool->lock);
	mutex_init(&pool->leaving);
	kpool_map_init(&pool->map, &pool->lock);
	kpool_space_init(&pool->space, &pool->lock);
	kpool_runs_init(&pool->runs, &pool->space, &pool->map, origin->backing);
	pool->dma_small_max = pool->runs.dma ? KPOOL_SMALL_MAX : 0;
	pool->calls = &kpool_direct_calls;
	pool->identity.pool = pool;
}

/**
 * kpool_free_all() - Free every cell, and give back every chunk but the reserve.
 * @pool: The pool. Nobody may use or free one of its cells meanwhile.
 *
 * In a shared pool, it frees only the driver's cells.
 *
 * Context: May sleep.
 */
void kpool_free_all(struct kpool *pool)
{
	might_sleep();
	pool->calls->free_all(pool);
	kpool_chunks_dismiss(pool, KPOOL_ADDED);
	kpool_trim(pool);
	kpool_reserve_restore(pool);
}
EXPORT_SYMBOL_GPL(kpool_free_all);

static void dismantle_pool(struct kpool *pool)
{
	kpool_reclaim_stop(pool);
	kpool_reserve_give_up(pool);
	kpool_free_all(pool);
	kpool_caches_exit(pool);
	kpool_heap_uncharge(&pool->heap, POOL_SIZE);
	mutex_destroy(&pool->leaving);
	mutex_destroy(&pool->releasing);
	mutex_destroy(&pool->maintenance);
	kvfree(pool);
}

struct kpool *kpool_create_on(struct kpool_origin *origin, const char *name,
			      const struct kpool_config *config, gfp_t gfp)
{
	struct kpool *pool;
	int err;

	if (kpool_config_check(config))
		return ERR_PTR(-EINVAL);
	pool = kvzalloc(sizeof(*pool), kpool_config_gfp(config, gfp));
	if (!pool)
		return ERR_PTR(-ENOMEM);
	configure_pool(pool, origin, config);
	err = kpool_identity_init(&pool->identity, &pool->heap, name);
	if (err || !kpool_heap_charge(&pool->heap, POOL_SIZE)) {
		kvfree(pool);
		return ERR_PTR(err ?: -ENOMEM);
	}

	kpool_reclaim_start(pool);
	err = kpool_caches_init(pool, gfp);
	if (!err && config)
		err = kpool_reserve_take(pool, config->reserve, gfp);
	if (!err)
		err = kpool_registry_add(&pool->identity, gfp);
	if (!err)
		return pool;
	dismantle_pool(pool);
	return ERR_PTR(err);
}

/**
 * kpool_create() - Create a pool.
 * @name: 1 to 31 characters of [A-Za-z0-9._-], for /proc/kpool. It is copied,
 *	and need not be unique.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: The pool; ERR_PTR(-EINVAL) for a bad name or config; ERR_PTR(-ENOMEM).
 */
struct kpool *kpool_create(const char *name, const struct kpool_config *config)
{
	struct kpool_origin origin = { .backing = &kpool_page_backing };

	return kpool_create_on(&origin, name, config, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(kpool_create);

void kpool_report_leaks(struct kpool *pool)
{
	struct kpool_cell_info cell = {};
	unsigned long cells = 0;
	size_t bytes = 0;

	/* A cell that only waits for its grace period is no leak, and nor is a process's. */
	while (pool->report_leaks && kpool_next_cell(pool, &cell)) {
		if (cell.used && kpool_cell_size(pool, cell.start) > 0) {
			bytes += cell.size;
			if (cells++ < LEAKS_LISTED)
				pr_err("kpool: %s: leaked %zu bytes at %p\n", pool->identity.name,
				       cell.size, cell.start);
		}
		cond_resched();
	}
	if (cells)
		pr_err("kpool: %s: destroyed with %lu live cells, of %zu bytes in all\n",
		       pool->identity.name, cells, bytes);
}

static void destroy_pool(struct kpool *pool)
{
	kpool_report_leaks(pool);
	kpool_registry_remove(&pool->identity);
	dismantle_pool(pool);
}

/**
 * kpool_destroy() - Free a pool, with every cell that is still live.
 * @pool: The pool. NULL and error pointers are ignored.
 *
 * Waits for the grace period of any kpool_free_rcu(), so the caller's module
 * needs no rcu_barrier() for those. If the config had @report_leaks, the live
 * cells are logged first.
 *
 * Of a shared pool, it frees the driver's cells and the name, and ends the driver's
 * channels, whose work it waits for as kpool_channel_close() does. The rest stays
 * for as long as a process or a dma-buf uses it.
 *
 * Context: May sleep.
 */
void kpool_destroy(struct kpool *pool)
{
	might_sleep();
	if (!IS_ERR_OR_NULL(pool))
		pool->calls->destroy(pool);
}
EXPORT_SYMBOL_GPL(kpool_destroy);

static void destroy_managed_pool(void *pool)
{
	kpool_destroy(pool);
}

struct kpool *kpool_manage(struct device *dev, struct kpool *pool)
{
	return kpool_heap_manage(dev, pool, destroy_managed_pool);
}

/**
 * devm_kpool_create() - kpool_create(), destroyed when @dev is unbound.
 * @dev: The device.
 * @name: The pool's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_create().
 */
struct kpool *devm_kpool_create(struct device *dev, const char *name,
				const struct kpool_config *config)
{
	return kpool_manage(dev, kpool_create(name, config));
}
EXPORT_SYMBOL_GPL(devm_kpool_create);

static void trim_pool(struct kpool *pool)
{
	kpool_trim_some(pool, SIZE_MAX);
}

static int set_pools_limit(struct kpool *pool, size_t limit)
{
	if (kpool_heap_set_limit(&pool->heap, limit))
		return 0;
	kpool_reclaim_for_room(pool);
	trim_pool(pool);
	return kpool_heap_set_limit(&pool->heap, limit) ? 0 : -EBUSY;
}

/**
 * kpool_set_limit() - Change a pool's limit.
 * @pool: The pool.
 * @limit: The new bound on its usage, or 0 for none. A shared pool always has one,
 *	which is at most the size of its window; 0 stands for that size.
 *
 * Context: May sleep.
 * Return: 0; or -EBUSY, with the limit unchanged, if even a trimmed pool holds
 * more; or -EINVAL for more than a shared pool's window.
 */
int kpool_set_limit(struct kpool *pool, size_t limit)
{
	might_sleep();
	return pool->calls->set_limit(pool, limit);
}
EXPORT_SYMBOL_GPL(kpool_set_limit);

/**
 * kpool_usage() - Count the bytes held from the system, metadata included.
 * @pool: The pool.
 *
 * Context: Any. Takes no lock.
 * Return: The usage, which never exceeds the limit.
 */
size_t kpool_usage(const struct kpool *pool)
{
	return READ_ONCE(pool->heap.usage);
}
EXPORT_SYMBOL_GPL(kpool_usage);

/**
 * kpool_stats() - Read a pool's figures.
 * @pool: The pool.
 * @stats: Where they go.
 *
 * Context: Any.
 */
void kpool_stats(struct kpool *pool, struct kpool_stats *stats)
{
	unsigned long cached_cells;
	size_t cached_bytes;
	unsigned int class;

	kpool_lock(pool);
	kpool_heap_stats(&pool->heap, stats);
	stats->chunks = pool->space.nr_chunks;
	stats->cells = pool->large_cells + pool->drained_cells;
	stats->in_use = pool->large_bytes + pool->drained_bytes;
	for (class = 0; class < KPOOL_CLASSES; class++) {
		const struct kpool_depot *depot = &pool->runs.depot[class];

		stats->cells += depot->cells - depot->free;
		stats->in_use += (depot->cells - depot->free) * kpool_class_size(class);
	}
	kpool_unlock(pool);

	/* A cell that moves between caches as we count is seen twice. */
	kpool_caches_count(pool, &cached_cells, &cached_bytes);
	stats->cells -= min(stats->cells, cached_cells);
	stats->in_use -= min(stats->in_use, cached_bytes);
	stats->failures = atomic_long_read(&pool->failures);
	stats->bad_frees = atomic_long_read(&pool->bad_frees);
}
EXPORT_SYMBOL_GPL(kpool_stats);

const struct kpool_calls kpool_direct_calls = {
	.alloc = kpool_direct_alloc,
	.resize = kpool_direct_resize,
	.cell_size = kpool_direct_cell_size,
	.free = kpool_direct_free,
	.free_rcu = kpool_direct_free_rcu,
	.free_all = kpool_free_every_cell,
	.trim = trim_pool,
	.set_limit = set_pools_limit,
	.destroy = destroy_pool,
};

int kpool_pools_init(void)
{
	kpool_classes_init();
	kpool_caches_setup();
	return kpool_reclaim_init();
}

void kpool_pools_exit(void)
{
	kpool_reclaim_exit();
	/* The maps' tables are freed by a function of this module. */
	rcu_barrier();
}
