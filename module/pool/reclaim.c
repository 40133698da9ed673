// SPDX-License-Identifier: GPL-2.0
/*
 * When a pool's memory goes back: in time, on request, at the limit and under
 * memory pressure.
 *
 * Freed memory cools in stages. A cached cell returns to its run, an empty run
 * becomes a gap, and a gap's pages go back to the backing. The pool's worker
 * ticks once in each epoch while anything may lie idle, and moves what has not
 * been used on to its next stage. So a steady load keeps its memory, and a pool
 * that is left alone has returned it after eight epochs at most. The other three
 * occasions go through all the stages at once.
 *
 * All pools share a few workers, so a tick never waits for a grace period.
 */
#include <linux/export.h>
#include <linux/jiffies.h>
#include <linux/shrinker.h>

#include "pool.h"

#define WORKERS		4
/* The epochs for which a gap stays warm. */
#define GAP_AGE		3
/* A pool that is in use keeps this fraction of its extents' bytes in gaps, however old. */
#define SLACK_DIVISOR	4
#define RECLAIM_INTERVAL (HZ / 20)
#define RELIEF_INTERVAL	HZ
#define RELIEF_WORTH	SZ_64K
/* After a shortage the caches stay off for this long, or until this many cells are freed. */
#define UNCACHED_FREES	256
#define UNCACHED_TIME	(HZ / 2)
/* Runs are shortened once their free cells have grown by this fraction of the pool. */
#define SHORTEN_IN_TIME	8
#define SHORTEN_FOR_ROOM 64

struct workqueue_struct *kpool_workqueue __ro_after_init;
static struct shrinker *shrinker;

static LIST_HEAD(shrinkable);
static DEFINE_MUTEX(shrinkable_mutex);

/*
 * A backing that sleeps takes its own locks under a pool's mutexes. Callers that
 * must not wait for such locks take the same mutexes of other pools.
 */
static struct lock_class_key sleeping_maintenance, sleeping_releasing;

static bool shorten_extent(struct kpool *pool, struct kpool_extent *extent, void *unused)
{
	if (extent->free)
		kpool_run_shorten(&pool->runs, extent);
	return true;
}

static size_t bytes_in_free_cells(struct kpool *pool)
{
	size_t free, all;

	kpool_runs_measure(&pool->runs, &free, &all);
	return free;
}

/* This walks the whole pool, so it waits until @divisor says that there is much to gain. */
static void shorten_runs(struct kpool *pool, unsigned int divisor)
{
	bool worthwhile;
	size_t free;

	lockdep_assert_held(&pool->maintenance);
	kpool_lock(pool);
	free = bytes_in_free_cells(pool);
	pool->free_when_shortened = divisor ? min(pool->free_when_shortened, free) : 0;
	worthwhile = free - pool->free_when_shortened >
		     (divisor ? pool->space.chunk_bytes / divisor : 0);
	kpool_unlock(pool);
	if (!worthwhile)
		return;

	kpool_walk(pool, shorten_extent, NULL);
	kpool_lock(pool);
	pool->free_when_shortened = bytes_in_free_cells(pool);
	kpool_want_tick(pool);
	kpool_unlock(pool);
}

/* Others may empty runs as fast as they are released, so the rounds are counted. */
static void release_empty_runs(struct kpool *pool, bool only_old)
{
	unsigned long rounds = kpool_hint(pool->map.extents);

	while (kpool_release_some_runs(pool, only_old) && rounds--)
		cond_resched();
}

static void release_spare_descriptors(struct kpool *pool)
{
	while (kpool_release_some_descriptors(pool))
		cond_resched();
}

/* Takes all that is free as far as the gaps. A @divisor of 0 always shortens the runs. */
static void gather_free_space(struct kpool *pool, bool hurry, unsigned int divisor)
{
	lockdep_assert_held(&pool->maintenance);
	kpool_deferred_flush(pool, hurry);
	kpool_caches_drain(pool, hurry);
	release_empty_runs(pool, false);
	shorten_runs(pool, divisor);
	release_spare_descriptors(pool);
}

static size_t release_idle_pages(struct kpool *pool, size_t enough, unsigned int age)
{
	size_t released;

	mutex_lock(&pool->releasing);
	released = kpool_release_pages(pool, (struct kpool_release){
				       .enough = enough, .age = age, .may_sleep = true });
	mutex_unlock(&pool->releasing);
	return released;
}

/* Not under the maintenance mutex, as this may wait for memory. */
static void settle_map(struct kpool *pool)
{
	kpool_map_settle(&pool->map, &pool->heap, GFP_KERNEL);
}

size_t kpool_trim_some(struct kpool *pool, size_t enough)
{
	size_t released;

	mutex_lock(&pool->maintenance);
	gather_free_space(pool, true, 0);
	released = release_idle_pages(pool, enough, 0);
	mutex_unlock(&pool->maintenance);
	settle_map(pool);
	return released;
}

/**
 * kpool_trim() - Give back all the memory that a pool can spare.
 * @pool: The pool.
 *
 * Waits for kpool_free_rcu(), drains every CPU's cache, and returns each page
 * that no live cell touches, but for those of the reserve and of added chunks.
 *
 * Context: May sleep.
 * Return: By how many bytes the usage fell.
 */
size_t kpool_trim(struct kpool *pool)
{
	size_t before = READ_ONCE(pool->heap.usage), after;

	pool->calls->trim(pool);
	after = READ_ONCE(pool->heap.usage);
	return before - min(before, after);
}
EXPORT_SYMBOL_GPL(kpool_trim);

void kpool_reclaim_for_room(struct kpool *pool)
{
	mutex_lock(&pool->maintenance);
	/* Or other CPUs would cache what we free before our caller gets to it. */
	kpool_lock(pool);
	pool->uncached_until = jiffies + UNCACHED_TIME;
	pool->uncached_frees = UNCACHED_FREES;
	kpool_unlock(pool);
	gather_free_space(pool, true, SHORTEN_FOR_ROOM);
	mutex_unlock(&pool->maintenance);
	/* The caller's flags are not known here, and may forbid waiting for memory. */
	kpool_map_settle(&pool->map, &pool->heap, KPOOL_GFP_QUIET);
}

static void reclaim_in_worker(struct work_struct *work)
{
	struct kpool *pool = container_of(work, struct kpool, reclaim_work);

	kpool_reclaim_for_room(pool);
	release_idle_pages(pool, SIZE_MAX, 0);
}

/* Pressure can last for hours, so this neither interrupts other CPUs nor turns the caches off. */
static void relieve_in_worker(struct work_struct *work)
{
	struct kpool *pool = container_of(work, struct kpool, pressure_work);

	mutex_lock(&pool->maintenance);
	gather_free_space(pool, false, SHORTEN_FOR_ROOM);
	release_idle_pages(pool, SIZE_MAX, 0);
	mutex_unlock(&pool->maintenance);
	kpool_map_settle(&pool->map, &pool->heap, KPOOL_GFP_QUIET);
}

static void queue_now_and_then(struct work_struct *work, unsigned long *next,
			       unsigned long interval)
{
	if (time_before(jiffies, READ_ONCE(*next)))
		return;
	WRITE_ONCE(*next, jiffies + interval);
	queue_work(kpool_workqueue, work);
}

void kpool_reclaim_soon(struct kpool *pool)
{
	queue_now_and_then(&pool->reclaim_work, &pool->next_reclaim, RECLAIM_INTERVAL);
}

static void settle_map_in_worker(struct work_struct *work)
{
	settle_map(container_of(work, struct kpool, map_work));
}

/* Begins an epoch, and returns how many bytes of old gaps should go. */
static size_t begin_epoch(struct kpool *pool, bool *in_use)
{
	struct kpool_space *space = &pool->space;
	size_t unused, slack;

	kpool_lock(pool);
	kpool_space_new_epoch(space);
	kpool_runs_new_epoch(&pool->runs);
	*in_use = !list_empty(&space->idle) &&
		  kpool_space_age(space, list_last_entry(&space->idle, struct kpool_extent,
							 idle_link)->epoch) < GAP_AGE;
	slack = space->extent_bytes / SLACK_DIVISOR;
	unused = kpool_space_unused(space);
	if (!*in_use) {
		pool->large_made = 0;
		pool->runs_made = 0;
		memset(pool->swapped_for, 0, sizeof(pool->swapped_for));
		pool->ways_given = 0;
	}
	kpool_unlock(pool);
	return *in_use ? unused - min(unused, slack) : SIZE_MAX;
}

static bool has_idle_memory(struct kpool *pool)
{
	lockdep_assert_held(&pool->lock);
	return pool->nr_caches || !list_empty(&pool->space.idle) || pool->map.former ||
	       !hlist_empty(&pool->spare_large) ||
	       !bitmap_empty(pool->runs.with_empty, KPOOL_CLASSES);
}

static void tick_in_worker(struct work_struct *work)
{
	struct kpool *pool = container_of(to_delayed_work(work), struct kpool, tick);
	bool in_use;

	mutex_lock(&pool->maintenance);
	kpool_caches_age(pool);
	release_empty_runs(pool, true);
	shorten_runs(pool, SHORTEN_IN_TIME);
	release_idle_pages(pool, begin_epoch(pool, &in_use), GAP_AGE);
	if (!in_use)
		release_spare_descriptors(pool);
	mutex_unlock(&pool->maintenance);
	settle_map(pool);
	kpool_reserve_restore(pool);

	kpool_lock(pool);
	pool->ticking = false;
	if (has_idle_memory(pool))
		kpool_want_tick(pool);
	kpool_unlock(pool);
}

/* The pages that could go at once, and a guess at those that only the worker can free. */
static size_t shrinkable_bytes(struct kpool *pool)
{
	size_t bytes, free;

	if (!kpool_hint(pool->ticking))
		return 0;
	kpool_lock(pool);
	free = bytes_in_free_cells(pool);
	bytes = free - min(free, pool->free_when_shortened) + pool->cache_capacity / 2;
	if (!list_empty(&pool->space.idle))
		bytes += kpool_space_unused(&pool->space);
	kpool_unlock(pool);
	return bytes;
}

static unsigned long count_shrinkable_pages(struct shrinker *unused, struct shrink_control *control)
{
	struct kpool *pool;
	size_t bytes = 0;

	if (!mutex_trylock(&shrinkable_mutex))
		return 0;
	list_for_each_entry(pool, &shrinkable, shrinker_link)
		bytes += shrinkable_bytes(pool);
	mutex_unlock(&shrinkable_mutex);
	return bytes / PAGE_SIZE ?: SHRINK_EMPTY;
}

/* Reclaim must not wait for a grace period or for a backing's locks. The worker can. */
static size_t shrink_pool(struct kpool *pool, size_t wanted)
{
	struct kpool_release how = { .enough = wanted, .may_sleep = true };
	size_t released = 0;

	if (pool->heap.backing->atomic && mutex_trylock(&pool->releasing)) {
		do {
			how.enough = wanted - released;
			released += kpool_release_pages(pool, how);
		} while (released < wanted && kpool_release_some_runs(pool, false));
		mutex_unlock(&pool->releasing);
	}
	if (released < wanted && shrinkable_bytes(pool) >= RELIEF_WORTH)
		queue_now_and_then(&pool->pressure_work, &pool->next_relief, RELIEF_INTERVAL);
	return released;
}

static unsigned long shrink_pools(struct shrinker *unused, struct shrink_control *control)
{
	size_t wanted = control->nr_to_scan * PAGE_SIZE, released = 0;
	struct kpool *pool;

	control->nr_scanned = 0;
	if (!mutex_trylock(&shrinkable_mutex))
		return SHRINK_STOP;
	list_for_each_entry(pool, &shrinkable, shrinker_link) {
		released += shrink_pool(pool, wanted - released);
		if (released >= wanted) {
			/* The next scan begins with the pools that this one did not reach. */
			list_move(&shrinkable, &pool->shrinker_link);
			break;
		}
	}
	mutex_unlock(&shrinkable_mutex);
	control->nr_scanned = released / PAGE_SIZE;
	return control->nr_scanned ?: SHRINK_STOP;
}

void kpool_reclaim_start(struct kpool *pool)
{
	mutex_init(&pool->maintenance);
	mutex_init(&pool->releasing);
	if (kpool_backing_sleeps(pool->heap.backing)) {
		lockdep_set_class(&pool->maintenance, &sleeping_maintenance);
		lockdep_set_class(&pool->releasing, &sleeping_releasing);
	}
	INIT_DELAYED_WORK(&pool->tick, tick_in_worker);
	INIT_WORK(&pool->reclaim_work, reclaim_in_worker);
	INIT_WORK(&pool->pressure_work, relieve_in_worker);
	INIT_WORK(&pool->map_work, settle_map_in_worker);
	kpool_deferred_init(pool);
	pool->next_reclaim = jiffies;
	pool->next_relief = jiffies;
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

	cancel_delayed_work_sync(&pool->deferred_work);
	cancel_work_sync(&pool->reclaim_work);
	cancel_work_sync(&pool->pressure_work);
	cancel_work_sync(&pool->map_work);
	cancel_delayed_work_sync(&pool->tick);
	pool->ticking = true;
}

int kpool_reclaim_init(void)
{
	kpool_workqueue = alloc_workqueue("kpool", WQ_UNBOUND | WQ_MEM_RECLAIM, WORKERS);
	if (!kpool_workqueue)
		return -ENOMEM;
	shrinker = kpool_shrinker_alloc();
	if (!shrinker)
		goto destroy_workqueue;
	shrinker->count_objects = count_shrinkable_pages;
	shrinker->scan_objects = shrink_pools;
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
