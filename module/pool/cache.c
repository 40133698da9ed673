// SPDX-License-Identifier: GPL-2.0
#include <linux/jiffies.h>

#include "cache.h"
#include "map.h"
#include "reclaim.h"

#define CACHE_SIZE	kmalloc_size_roundup(sizeof(struct kpool_cache))
#define CPUS_SIZE	(sizeof(struct kpool_cpu) * num_possible_cpus())
/* Close to the limit, the room is better spent on cells. */
#define EQUIP_ROOM	SZ_64K
/* Frees equip too, so this must not even wake kswapd. */
#define EQUIP_GFP	(__GFP_NOWARN | __GFP_NOMEMALLOC)

/* Stands in for a missing cache, which spares the fast paths a test. */
static struct kpool_cache no_cache __ro_after_init = { .busy = true };

static void hook(struct kpool *pool, int cpu, struct kpool_cache *cache)
{
	WRITE_ONCE(per_cpu_ptr(pool->cpus, cpu)->cache, cache);
}

int kpool_caches_init(struct kpool *pool, gfp_t gfp)
{
	int cpu;

	if (!kpool_heap_charge(&pool->heap, CPUS_SIZE))
		return -ENOMEM;
	pool->cpus = alloc_percpu_gfp(struct kpool_cpu, gfp | pool->heap.gfp | __GFP_NOWARN);
	if (!pool->cpus) {
		kpool_heap_uncharge(&pool->heap, CPUS_SIZE);
		return -ENOMEM;
	}
	pool->front.cache = &pool->cpus->cache;
	for_each_possible_cpu(cpu)
		hook(pool, cpu, &no_cache);
	return 0;
}

void kpool_caches_exit(struct kpool *pool)
{
	if (!pool->cpus)
		return;
	free_percpu(pool->cpus);
	kpool_heap_uncharge(&pool->heap, CPUS_SIZE);
}

static size_t slots_size(unsigned int class)
{
	return kmalloc_size_roundup(kpool_classes[class].depth * sizeof(struct kpool_slot));
}

static bool may_cache(const struct kpool *pool)
{
	return time_after_eq(jiffies, READ_ONCE(pool->uncached_until));
}

static void equip_cache(struct kpool *pool)
{
	struct kpool_cache *cache = kpool_books_get(&pool->heap, CACHE_SIZE, EQUIP_GFP);
	bool wanted;

	if (!cache)
		return;
	memset(cache, 0, sizeof(*cache));
	kpool_lock(pool);
	wanted = __kpool_this_cache(pool) == &no_cache && may_cache(pool);
	if (wanted) {
		cache->cpu = smp_processor_id();
		list_add(&cache->link, &pool->caches);
		hook(pool, cache->cpu, cache);
		kpool_want_tick(pool);
	}
	kpool_unlock(pool);
	if (!wanted)
		kpool_books_put(&pool->heap, cache, CACHE_SIZE);
}

static bool lacks_magazine(const struct kpool_cache *cache, unsigned int class)
{
	return !cache->busy && !cache->bottom[class];
}

static void equip_magazine(struct kpool *pool, unsigned int class)
{
	struct kpool_slot *slots = kpool_books_get(&pool->heap, slots_size(class), EQUIP_GFP);
	struct kpool_cache *cache;
	bool wanted;

	if (!slots)
		return;
	kpool_lock(pool);
	cache = __kpool_this_cache(pool);
	wanted = lacks_magazine(cache, class);
	if (wanted) {
		cache->bottom[class] = slots;
		cache->end[class] = slots + kpool_classes[class].depth;
		cache->top[class] = slots;
	}
	kpool_unlock(pool);
	if (!wanted)
		kpool_books_put(&pool->heap, slots, slots_size(class));
}

void kpool_cache_equip(struct kpool *pool, unsigned int class)
{
	bool no_cache_here, no_magazine;
	struct kpool_cache *cache;

	if (!pool->cpus || !may_cache(pool) || kpool_heap_room(&pool->heap) < EQUIP_ROOM)
		return;
	preempt_disable();
	cache = __kpool_this_cache(pool);
	no_cache_here = cache == &no_cache;
	no_magazine = lacks_magazine(cache, class);
	preempt_enable();

	if (no_cache_here)
		equip_cache(pool);
	if (no_cache_here || no_magazine)
		equip_magazine(pool, class);
}

/* More than half, so that a CPU that only allocates or only frees seldom takes the lock. */
static unsigned int batch(unsigned int class)
{
	return kpool_classes[class].depth * 3 / 4;
}

/* Takes only what this CPU's runs have: a cache is no reason to grow. */
void kpool_cache_refill(struct kpool *pool, struct kpool_cache *cache, unsigned int class)
{
	struct kpool_slot *end = cache->bottom[class] + batch(class);
	struct hlist_head *home = kpool_run_home(pool, class);
	struct kpool_slot *top = cache->top[class];

	while (top < end && !hlist_empty(home))
		top = kpool_run_fill(pool, kpool_run_first(home), top, end);
	cache->top[class] = top;
}

/* Neighbours in a magazine often share a run, and then share its lookup and its books. */
static void flush(struct kpool *pool, const struct kpool_slot *slot, const struct kpool_slot *end)
{
	while (slot < end) {
		struct kpool_run *run = kpool_map_run(pool, (unsigned long)slot->cell);
		unsigned long cells = run->cells, lowest = cells, index;
		const struct kpool_slot *first = slot;
		u8 *states = kpool_run_states(run);

		for (; slot < end; slot++) {
			index = (unsigned long)slot->state - (unsigned long)states;
			if (index >= cells)
				break;
			WRITE_ONCE(states[index], KPOOL_FREE);
			lowest = min(lowest, index);
		}
		kpool_run_gained(pool, run, slot - first, lowest);
	}
}

void kpool_cache_push(struct kpool *pool, struct kpool_cache *cache, unsigned int class,
		      unsigned long cell, u8 *state)
{
	struct kpool_slot *top = cache->top[class];

	if (top == cache->end[class]) {
		top -= batch(class);
		flush(pool, top, cache->end[class]);
	}
	kpool_slot_fill(top, cell, state);
	cache->top[class] = top + 1;
}

void kpool_caches_count(struct kpool *pool, unsigned long *cells, size_t *bytes)
{
	const struct kpool_cache *cache;
	unsigned int class;

	*cells = 0;
	*bytes = 0;
	list_for_each_entry(cache, &pool->caches, link) {
		for (class = 0; class < KPOOL_CLASSES; class++) {
			/* Its CPU may be moving the top; any value will do for a statistic. */
			size_t count = data_race(cache->top[class]) - cache->bottom[class];

			*cells += count;
			*bytes += count * kpool_classes[class].size;
		}
	}
}

static void destroy_cache(struct kpool *pool, struct kpool_cache *cache)
{
	unsigned int class;

	for (class = 0; class < KPOOL_CLASSES; class++) {
		struct kpool_slot *slots = cache->bottom[class];

		if (!slots)
			continue;
		kpool_lock(pool);
		flush(pool, slots, cache->top[class]);
		cache->top[class] = slots;
		kpool_unlock(pool);
		kpool_books_put(&pool->heap, slots, slots_size(class));
	}
	kpool_lock(pool);
	list_del(&cache->link);
	kpool_unlock(pool);
	kpool_books_put(&pool->heap, cache, CACHE_SIZE);
}

/* A CPU that is busy makes itself a new cache at once, and need not be online or disturbed. */
void kpool_caches_drain(struct kpool *pool, bool hurry)
{
	struct kpool_cache *cache;
	unsigned int unhooked = 0;

	lockdep_assert_held(&pool->maintenance);
	kpool_lock(pool);
	list_for_each_entry(cache, &pool->caches, link) {
		hook(pool, cache->cpu, &no_cache);
		unhooked++;
	}
	kpool_unlock(pool);
	if (!unhooked)
		return;

	kpool_wait_for_readers(hurry);
	while (unhooked--) {
		kpool_lock(pool);
		cache = list_last_entry(&pool->caches, struct kpool_cache, link);
		kpool_unlock(pool);
		destroy_cache(pool, cache);
		cond_resched();
	}
}
