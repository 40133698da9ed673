// SPDX-License-Identifier: GPL-2.0
#include <linux/export.h>
#include <linux/jiffies.h>
#include <linux/shrinker.h>

#include "cache.h"
#include "deferred.h"
#include "reclaim.h"
#include "owned.h"

#define KICK_INTERVAL (HZ / 20)

struct workqueue_struct *kpool_workqueue __ro_after_init;
static struct shrinker *shrinker;

/* The pools of kernel memory. Returning a source's takes locks that reclaim must not. */
static LIST_HEAD(shrinkable);
static DEFINE_MUTEX(shrinkable_mutex);

/* Those locks nest under a pool's mutexes, which GFP_NOIO callers take in the other pools. */
static struct lock_class_key source_maintenance, source_shedding;

static void release_idle_runs(struct kpool *pool)
{
	kpool_lock(pool);
	kpool_runs_release_idle(pool);
	kpool_unlock(pool);
}

static size_t reclaim(struct kpool *pool, bool short_of_room, size_t enough)
{
	size_t released;

	mutex_lock(&pool->maintenance);
	/* Or other CPUs would cache what we free before our caller gets to it. */
	if (short_of_room)
		WRITE_ONCE(pool->uncached_until, jiffies + KPOOL_TICK);
	kpool_deferred_flush(pool, true);
	kpool_caches_drain(pool, true);
	release_idle_runs(pool);
	mutex_lock(&pool->shedding);
	released = kpool_chunks_release(pool, 0, enough);
	mutex_unlock(&pool->shedding);
	mutex_unlock(&pool->maintenance);
	return released;
}

void kpool_reclaim(struct kpool *pool, bool short_of_room)
{
	reclaim(pool, short_of_room, SIZE_MAX);
}

size_t kpool_trim_some(struct kpool *pool, size_t enough)
{
	return reclaim(pool, false, enough);
}

size_t kpool_shed(struct kpool *pool, size_t enough)
{
	size_t released;

	if (!READ_ONCE(pool->empty_bytes) || !mutex_trylock(&pool->shedding))
		return 0;
	released = kpool_chunks_release(pool, 0, enough);
	mutex_unlock(&pool->shedding);
	return released;
}

static void reclaim_in_worker(struct work_struct *work)
{
	kpool_reclaim(container_of(work, struct kpool, reclaim_work), true);
}

void kpool_reclaim_soon(struct kpool *pool)
{
	if (time_before(jiffies, READ_ONCE(pool->next_kick)))
		return;
	WRITE_ONCE(pool->next_kick, jiffies + KICK_INTERVAL);
	queue_work(kpool_workqueue, &pool->reclaim_work);
}

/*
 * A cached cell would pin its chunk for ever. Rebuilding a cache costs a busy
 * CPU microseconds, so all are drained, and an idle pool stops ticking.
 */
static void tick(struct work_struct *work)
{
	struct kpool *pool = container_of(to_delayed_work(work), struct kpool, tick);

	mutex_lock(&pool->maintenance);
	kpool_caches_drain(pool, false);
	release_idle_runs(pool);
	kpool_chunks_release(pool, KPOOL_TICK, SIZE_MAX);

	kpool_lock(pool);
	pool->ticking = false;
	/* Whatever came to lie idle since we looked found us still ticking. */
	kpool_runs_release_idle(pool);
	if (!list_empty(&pool->empty_chunks) || !list_empty(&pool->caches))
		kpool_want_tick(pool);
	kpool_unlock(pool);
	/* Only now are those runs uncharged, which a trim must wait for. */
	mutex_unlock(&pool->maintenance);
}

/**
 * kpool_trim() - Give back all the memory that a pool can spare.
 * @pool: The pool.
 *
 * Waits for kpool_free_rcu(), drains every CPU's cache and returns the empty chunks.
 *
 * Context: May sleep.
 * Return: By how many bytes the usage fell.
 */
size_t kpool_trim(struct kpool *pool)
{
	size_t before = kpool_usage(pool), after;

	kpool_reclaim(pool, false);
	after = kpool_usage(pool);
	return before - min(before, after);
}
EXPORT_SYMBOL_GPL(kpool_trim);

static unsigned long count_empty_pages(struct shrinker *unused, struct shrink_control *control)
{
	struct kpool *pool;
	size_t bytes = 0;

	if (!mutex_trylock(&shrinkable_mutex))
		return 0;
	list_for_each_entry(pool, &shrinkable, shrinker_link)
		bytes += READ_ONCE(pool->empty_bytes);
	mutex_unlock(&shrinkable_mutex);
	return bytes / PAGE_SIZE ?: SHRINK_EMPTY;
}

/* Reclaim must not wait for a grace period, so the caches are left to the tick. */
static unsigned long shrink_pools(struct shrinker *unused, struct shrink_control *control)
{
	size_t wanted = control->nr_to_scan * PAGE_SIZE, released = 0;
	struct kpool *pool;

	if (!mutex_trylock(&shrinkable_mutex))
		return SHRINK_STOP;
	list_for_each_entry(pool, &shrinkable, shrinker_link) {
		if (released >= wanted)
			break;
		released += kpool_shed(pool, wanted - released);
	}
	mutex_unlock(&shrinkable_mutex);
	return released / PAGE_SIZE ?: SHRINK_STOP;
}

void kpool_reclaim_start(struct kpool *pool)
{
	mutex_init(&pool->maintenance);
	mutex_init(&pool->shedding);
	INIT_DELAYED_WORK(&pool->tick, tick);
	INIT_WORK(&pool->reclaim_work, reclaim_in_worker);
	INIT_LIST_HEAD(&pool->shrinker_link);
	kpool_deferred_init(pool);
	pool->uncached_until = jiffies;
	pool->next_kick = jiffies;
	if (!pool->heap.backing->atomic) {
		lockdep_set_class(&pool->maintenance, &source_maintenance);
		lockdep_set_class(&pool->shedding, &source_shedding);
		return;
	}
	mutex_lock(&shrinkable_mutex);
	list_add_tail(&pool->shrinker_link, &shrinkable);
	mutex_unlock(&shrinkable_mutex);
}

/* The pool has no users left. Afterwards nothing runs for it, or can be queued. */
void kpool_reclaim_stop(struct kpool *pool)
{
	mutex_lock(&shrinkable_mutex);
	list_del(&pool->shrinker_link);
	mutex_unlock(&shrinkable_mutex);

	cancel_work_sync(&pool->deferred_work);
	cancel_work_sync(&pool->reclaim_work);
	cancel_delayed_work_sync(&pool->tick);
	pool->ticking = true;
}

int kpool_reclaim_init(void)
{
	kpool_workqueue = alloc_workqueue("kpool", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!kpool_workqueue)
		return -ENOMEM;
	shrinker = kpool_shrinker_alloc();
	if (!shrinker)
		goto destroy_workqueue;
	shrinker->count_objects = count_empty_pages;
	shrinker->scan_objects = shrink_pools;
	/* An empty chunk holds nothing that would have to be rebuilt. */
	shrinker->seeks = 0;
	if (!kpool_shrinker_register(shrinker))
		return 0;

	kpool_shrinker_free(shrinker);
destroy_workqueue:
	destroy_workqueue(kpool_workqueue);
	return -ENOMEM;
}

void kpool_reclaim_exit(void)
{
	kpool_shrinker_free(shrinker);
	destroy_workqueue(kpool_workqueue);
}
