// SPDX-License-Identifier: GPL-2.0
/*
 * Each CPU that uses a pool has a cache of free cells: for each class, a stack
 * called a magazine. <linux/kpool_inline.h> pops it, and free.c pushes.
 *
 * A CPU works on its cache either with preemption off and @busy set, or under
 * the pool's lock having seen @busy clear. An interrupt that finds it set goes
 * to the runs instead, so the fast paths need no atomic and no interrupt flag.
 *
 * A magazine starts shallow, and deepens when it keeps running empty or full,
 * within a budget that the CPUs share. A cached cell pins its page, so the
 * pool's worker retires the caches that have gone idle. A retired cache is
 * unhooked from its CPU, and no other CPU touches it until a grace period is
 * over. Its CPU need not be online, and is never disturbed.
 *
 * A pool with owners cannot grow in an interrupt, so there an allocation must be able
 * to reach the cells in any CPU's cache at once. Its fast paths, in agent.c, therefore
 * take a lock of the CPU's instead of setting @busy, and another CPU that holds that
 * lock and the pool's may empty the cache. Its cells come from the driver's own shelf.
 */
#include <linux/jiffies.h>

#include "pool.h"

#define DEPTH_FIRST	8UL
#define DEPTH_MAX	1024UL
/* The most cells that come or go in one hold of the lock. */
#define BATCH_MAX	160UL
/* A first magazine holds one cell, or else at most this fraction of its CPU's budget. */
#define FIRST_DIVISOR	128
/* A magazine deepens after so many misses. Slots cost memory, so a deep one needs more. */
#define DEEPEN_AFTER	8
#define DEEP_FROM	256
#define DEEP_AFTER	128
/* What all magazines of a pool can hold: this, and half the pool for one CPU, less for more. */
#define BUDGET_BASE	SZ_1M
#define BUDGET_DIVISOR	8U
/* Before the pool grows, a CPU gives up its larger cells if they are this fraction of it. */
#define GIVE_WAY_DIVISOR 64
#define GIVE_WAY_FROM	256
/* If that has been needed this often, the load is steady and the pool should grow. */
#define GIVE_WAY_MAX	128
/* The books of a reserve that is full of 64-byte cells are this fraction of it. */
#define BOOKS_DIVISOR	8
#define MARGIN_DIVISOR	32
#define MARGIN_PER_CPU	((size_t)SZ_64K)

struct cpu_cache {
	struct kpool_shelf shelf;
	struct cpu_cache *next_retired;
	size_t capacity;		/* the bytes of cells that fit in the magazines */
	u8 misses[KPOOL_CLASSES];
	bool overflowed;		/* in this epoch */
	bool overflowed_before;
	/*
	 * The fast paths store here and load from the start of the pool. A CPU takes a
	 * load to depend on a store with the same offset in another page, and stalls.
	 * Both structs begin a page, so this must lie past what is read of the pool.
	 */
	struct kpool_cache front __aligned(SZ_1K);
};

static_assert(offsetof(struct cpu_cache, front) >= offsetof(struct kpool, lock));

#define CACHE_SIZE	kmalloc_size_roundup(sizeof(struct cpu_cache))
#define CPUS_SIZE	(sizeof(struct kpool_cpu) * num_possible_cpus())

/* Stands in for a missing cache, which spares the fast paths a test. */
static struct kpool_cache no_cache __ro_after_init = { .busy = true };

/* For a pool whose caches, if it has any, are not for the inline paths. */
static DEFINE_PER_CPU(struct kpool_cache *, no_hook);

static struct cpu_cache *cache_of(struct kpool_cache *hook)
{
	return hook == &no_cache ? NULL : container_of(hook, struct cpu_cache, front);
}

/* This CPU's cache, unless it has none, it is suspended, or the caller has interrupted its use. */
static __always_inline struct cpu_cache *usable_cache(struct kpool *pool)
{
	struct kpool_cache *hook = this_cpu_read(pool->cpus->hook);

	lockdep_assert_held(&pool->lock);
	return hook->busy || pool->suspensions ? NULL : container_of(hook, struct cpu_cache, front);
}

void kpool_caches_setup(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(no_hook, cpu) = &no_cache;
}

int kpool_caches_init(struct kpool *pool, gfp_t gfp)
{
	int cpu;

	pool->front.cache = &no_hook;
	if (!pool->heap.backing->cached)
		return 0;
	if (!kpool_heap_charge(&pool->heap, CPUS_SIZE))
		return -ENOMEM;
	pool->cpus = alloc_percpu_gfp(struct kpool_cpu, gfp | pool->heap.gfp | __GFP_NOWARN);
	if (!pool->cpus) {
		kpool_heap_uncharge(&pool->heap, CPUS_SIZE);
		return -ENOMEM;
	}
	for_each_possible_cpu(cpu) {
		per_cpu_ptr(pool->cpus, cpu)->hook = &no_cache;
		raw_spin_lock_init(&per_cpu_ptr(pool->cpus, cpu)->lock);
	}
	if (!pool->runs.owned) {
		pool->front.cache = &pool->cpus->hook;
		pool->runs.cpu_shelves = &pool->cpus->shelf;
	}
	return 0;
}

void kpool_caches_exit(struct kpool *pool)
{
	if (!pool->cpus)
		return;
	free_percpu(pool->cpus);
	kpool_heap_uncharge(&pool->heap, CPUS_SIZE);
}

size_t kpool_caches_cost(void)
{
	return CPUS_SIZE;
}

size_t kpool_caches_margin(const struct kpool *pool)
{
	if (!pool->cpus || pool->runs.owned)
		return 0;
	return min(READ_ONCE(pool->heap.limit) / MARGIN_DIVISOR,
		   MARGIN_PER_CPU * num_possible_cpus());
}

struct kpool_shelf *kpool_cpu_shelf(struct kpool *pool)
{
	lockdep_assert_held(&pool->lock);
	return (pool->cpus ? this_cpu_ptr(pool->cpus)->shelf : NULL) ?: &pool->runs.common;
}

static size_t depth_of(const struct kpool_magazine *magazine)
{
	return magazine->end - magazine->bottom;
}

/* More than half, so that a CPU that only allocates or only frees seldom takes the lock. */
static size_t batch_of(const struct kpool_magazine *magazine)
{
	return min(DIV_ROUND_UP(depth_of(magazine) * 5, 8), BATCH_MAX);
}

static bool caches_allowed(const struct kpool *pool)
{
	lockdep_assert_held(&pool->lock);
	return !pool->uncached_frees || time_after_eq(jiffies, pool->uncached_until);
}

/* The depth that a magazine should have next, or 0 to leave it. */
static size_t next_depth(struct kpool *pool, const struct cpu_cache *cache, unsigned int class)
{
	size_t depth = depth_of(&cache->front.magazines[class]), size = kpool_class_size(class);
	size_t share = pool->space.chunk_bytes / min(2 * pool->nr_caches, BUDGET_DIVISOR);
	size_t budget = (BUDGET_BASE + share) / pool->nr_caches;

	if (!depth)
		return rounddown_pow_of_two(clamp(budget / FIRST_DIVISOR / size, 1UL, DEPTH_FIRST));
	return depth < DEPTH_MAX && cache->capacity + depth * size <= budget ? 2 * depth : 0;
}

/* Notes that a call has found a magazine empty or full. Returns true if it should deepen. */
static bool note_miss(struct kpool *pool, struct cpu_cache *cache, unsigned int class)
{
	bool deep = depth_of(&cache->front.magazines[class]) >= DEEP_FROM;

	if (++cache->misses[class] < (deep ? DEEP_AFTER : DEEPEN_AFTER))
		return false;
	cache->misses[class] = 0;
	return next_depth(pool, cache, class);
}

static bool lacks_cache(struct kpool *pool)
{
	return this_cpu_read(pool->cpus->hook) == &no_cache && caches_allowed(pool);
}

/* Gives the cells that were just cached from @run to the owner of @shelf. */
static void claim_slots(struct kpool *pool, struct kpool_extent *run, struct kpool_shelf *shelf,
			struct kpool_slot *slot, const struct kpool_slot *end)
{
	u16 tag = container_of(shelf, struct kpool_owner, shelf)->tag;
	u16 *tags = kpool_claim_of(&pool->runs, run)->tags;

	lockdep_assert_held(&pool->lock);
	WRITE_ONCE(this_cpu_ptr(pool->cpus)->filled, true);
	for (; slot < end; slot++) {
		slot->run = run;
		/* Pairs with peek_at_cell(), which must then see that the cell is cached. */
		smp_store_release(&tags[slot->state - kpool_extent_states(run)], tag);
	}
}

/* A cache is no reason to grow, so this takes only from the runs that there are. */
bool kpool_cache_refill(struct kpool *pool, unsigned int class, struct kpool_shelf *shelf)
{
	struct cpu_cache *cache = usable_cache(pool);
	struct kpool_magazine *magazine;
	struct kpool_slot *top, *end;
	struct kpool_extent *run;

	if (!cache)
		return lacks_cache(pool);
	magazine = cache->front.magazines + class;
	if (!magazine->bottom)
		return true;
	top = magazine->top;
	end = magazine->bottom + batch_of(magazine);
	while (top < end && (run = kpool_run_at_hand(&pool->runs, class, shelf))) {
		struct kpool_slot *first = top;

		top = kpool_run_fill(&pool->runs, run, top, end);
		if (shelf->of_owner)
			claim_slots(pool, run, shelf, first, top);
	}
	/* A deeper magazine is no help to a pool that is only growing. */
	if (top == magazine->top)
		return false;
	magazine->top = top;
	return note_miss(pool, cache, class);
}

/*
 * Returns up to @most cells to their runs, and says how many. Neighbours often
 * share a run, and its lookup.
 */
static size_t flush_magazine(struct kpool *pool, struct kpool_magazine *magazine, size_t most)
{
	size_t count = min_t(size_t, most, magazine->top - magazine->bottom);
	const struct kpool_slot *end = magazine->top, *slot;

	lockdep_assert_held(&pool->lock);
	if (!count)
		return 0;
	magazine->top -= count;
	slot = magazine->top;
	while (slot < end) {
		const struct kpool_slot *first = slot;
		unsigned long cells, lowest, index;
		struct kpool_extent *run;
		u8 *states;

		run = pool->runs.owned ? slot->run :
		      kpool_map_find(&pool->map, (unsigned long)slot->cell, &index);
		states = kpool_extent_states(run);
		cells = run->cells;
		for (lowest = cells; slot < end; slot++) {
			index = (unsigned long)slot->state - (unsigned long)states;
			if (index >= cells)
				break;
			WRITE_ONCE(states[index], KPOOL_FREE);
			lowest = min(lowest, index);
		}
		kpool_run_gained(&pool->runs, run, slot - first, lowest);
	}
	return count;
}

bool kpool_cache_put(struct kpool *pool, struct kpool_cell cell)
{
	struct cpu_cache *cache = usable_cache(pool);
	unsigned int class = cell.extent->class;
	struct kpool_magazine *magazine = cache ? cache->front.magazines + class : NULL;
	bool deepen = false;

	if (!magazine || !magazine->bottom) {
		kpool_cell_put(pool, cell);
		pool->uncached_frees -= !!pool->uncached_frees;
		return cache || lacks_cache(pool);
	}
	if (magazine->top == magazine->end) {
		flush_magazine(pool, magazine, batch_of(magazine));
		cache->overflowed = true;
		deepen = note_miss(pool, cache, class);
	}
	if (pool->runs.owned)
		kpool_slot_fill_owned(this_cpu_ptr(pool->cpus), magazine->top++, cell);
	else
		kpool_slot_fill(magazine->top++, kpool_cell_address(cell), kpool_cell_state(cell));
	return deepen;
}

bool kpool_cache_give_way(struct kpool *pool)
{
	unsigned int first = __kpool_class_of(pool, GIVE_WAY_FROM), class;
	struct cpu_cache *cache;
	size_t bytes = 0;
	bool many;

	if (!pool->cpus)
		return false;
	kpool_lock(pool);
	cache = usable_cache(pool);
	for (class = first; cache && class < KPOOL_CLASSES; class++) {
		const struct kpool_magazine *magazine = &cache->front.magazines[class];

		bytes += (magazine->top - magazine->bottom) * kpool_class_size(class);
	}
	many = bytes > pool->space.chunk_bytes / GIVE_WAY_DIVISOR &&
	       pool->ways_given < GIVE_WAY_MAX;
	pool->ways_given += many;
	kpool_unlock(pool);

	for (class = first; many && class < KPOOL_CLASSES; class++) {
		size_t cells, total = 0;

		do {
			kpool_lock(pool);
			cache = usable_cache(pool);
			cells = cache ? flush_magazine(pool, cache->front.magazines + class,
						       BATCH_MAX) : 0;
			kpool_unlock(pool);
			total += cells;
		} while (cells == BATCH_MAX && total < DEPTH_MAX);
	}
	return many;
}

/*
 * Frees equip too, so this neither sleeps nor wakes anyone. A pool that cannot grow in
 * an interrupt needs its room more for the books of its reserve's cells.
 */
static void *get_cache_memory(struct kpool *pool, size_t size)
{
	bool sleeps = kpool_backing_sleeps(pool->heap.backing);
	size_t books = sleeps ? kpool_hint(pool->reserve) / BOOKS_DIVISOR : 0;

	if (kpool_heap_room(&pool->heap) < size + books &&
	    (!pool->heap.backing->atomic || !kpool_make_room(pool, size, false, KPOOL_GFP_QUIET)))
		return NULL;
	return kpool_books_get(&pool->heap, size, KPOOL_GFP_QUIET);
}

static bool equip_with_cache(struct kpool *pool)
{
	struct cpu_cache *cache = get_cache_memory(pool, CACHE_SIZE);
	struct kpool_cpu *cpu;
	bool wanted;

	if (!cache)
		return false;
	memset(cache, 0, sizeof(*cache));
	kpool_lock(pool);
	wanted = lacks_cache(pool);
	if (wanted) {
		cpu = this_cpu_ptr(pool->cpus);
		kpool_shelf_add(&pool->runs, &cache->shelf, false);
		cpu->shelf = &cache->shelf;
		WRITE_ONCE(cpu->used, true);
		WRITE_ONCE(cpu->hook, &cache->front);
		pool->nr_caches++;
		kpool_want_tick(pool);
	}
	kpool_unlock(pool);
	if (!wanted)
		kpool_books_put(&pool->heap, cache, CACHE_SIZE);
	return true;
}

static size_t depth_wanted(struct kpool *pool, unsigned int class)
{
	struct cpu_cache *cache = usable_cache(pool);

	return cache ? next_depth(pool, cache, class) : 0;
}

void kpool_cache_equip(struct kpool *pool, unsigned int class)
{
	struct kpool_slot *slots;
	size_t depth;

	if (this_cpu_read(pool->cpus->hook) == &no_cache && !equip_with_cache(pool))
		return;
	kpool_lock(pool);
	depth = depth_wanted(pool, class);
	kpool_unlock(pool);
	slots = depth ? get_cache_memory(pool, depth * sizeof(*slots)) : NULL;
	if (!slots)
		return;

	/* The caller may be on another CPU by now. */
	kpool_lock(pool);
	if (depth_wanted(pool, class) == depth) {
		struct cpu_cache *cache = usable_cache(pool);
		struct kpool_magazine old = cache->front.magazines[class];
		size_t added = (depth - depth_of(&old)) * kpool_class_size(class);
		size_t count = old.top - old.bottom;

		if (count)
			memcpy(slots, old.bottom, count * sizeof(*slots));
		cache->front.magazines[class] = (struct kpool_magazine){
			.top = slots + count, .bottom = slots, .end = slots + depth,
		};
		cache->capacity += added;
		pool->cache_capacity += added;
		slots = old.bottom;
		depth = depth_of(&old);
	}
	kpool_unlock(pool);
	if (slots)
		kpool_books_put(&pool->heap, slots, depth * sizeof(*slots));
}

static void count_cache(const struct cpu_cache *cache, unsigned long *cells, size_t *bytes)
{
	unsigned int class;

	for (class = 0; class < KPOOL_CLASSES; class++) {
		const struct kpool_magazine *magazine = &cache->front.magazines[class];
		/* Its CPU may be moving the top; any value will do for a statistic. */
		size_t count = data_race(magazine->top) - magazine->bottom;

		*cells += count;
		*bytes += count * kpool_class_size(class);
	}
}

/*
 * The lock is dropped between CPUs, so a drain may come in between. Counting what
 * has been drained as well keeps the sum still, and the caller subtracts that.
 */
void kpool_caches_count(struct kpool *pool, unsigned long *cells, size_t *bytes)
{
	const struct cpu_cache *cache;
	int nr;

	*cells = 0;
	*bytes = 0;
	if (!pool->cpus)
		return;
	for_each_possible_cpu(nr) {
		struct kpool_cpu *cpu = per_cpu_ptr(pool->cpus, nr);

		if (!READ_ONCE(cpu->used))
			continue;
		kpool_lock(pool);
		if (cache_of(cpu->hook))
			count_cache(cache_of(cpu->hook), cells, bytes);
		for (cache = cpu->retired; cache; cache = cache->next_retired)
			count_cache(cache, cells, bytes);
		*cells += cpu->drained_cells;
		*bytes += cpu->drained_bytes;
		kpool_unlock(pool);
	}
}

static void retire_cache(struct kpool *pool, struct kpool_cpu *cpu, struct cpu_cache *cache)
{
	lockdep_assert_held(&pool->lock);
	raw_spin_lock(&cpu->lock);
	WRITE_ONCE(cpu->hook, &no_cache);
	raw_spin_unlock(&cpu->lock);
	cpu->shelf = NULL;
	cache->next_retired = cpu->retired;
	cpu->retired = cache;
}

/* As flush_magazine(), for a cache of any CPU. */
static size_t drain_magazine(struct kpool *pool, struct kpool_cpu *cpu, struct cpu_cache *cache,
			     unsigned int class, size_t most)
{
	size_t cells = flush_magazine(pool, &cache->front.magazines[class], most);
	size_t bytes = cells * kpool_class_size(class);

	lockdep_assert_held(&pool->lock);
	cpu->drained_cells += cells;
	cpu->drained_bytes += bytes;
	pool->drained_cells += cells;
	pool->drained_bytes += bytes;
	return cells;
}

/* Drains up to @left cells of @cache, which may be NULL, and returns how many more it could. */
static size_t drain_some(struct kpool *pool, struct kpool_cpu *cpu, struct cpu_cache *cache,
			 size_t left)
{
	unsigned int class;

	lockdep_assert_held(&cpu->lock);
	for (class = 0; cache && left && class < KPOOL_CLASSES; class++) {
		if (cache->front.magazines[class].top != cache->front.magazines[class].bottom)
			left -= drain_magazine(pool, cpu, cache, class, left);
	}
	return left;
}

static void empty_caches_of(struct kpool *pool, struct kpool_cpu *cpu)
{
	struct cpu_cache *cache;
	size_t left;

	do {
		kpool_lock(pool);
		raw_spin_lock(&cpu->lock);
		left = drain_some(pool, cpu, cache_of(cpu->hook), BATCH_MAX);
		for (cache = cpu->retired; cache; cache = cache->next_retired)
			left = drain_some(pool, cpu, cache, left);
		WRITE_ONCE(cpu->filled, !left);
		raw_spin_unlock(&cpu->lock);
		kpool_unlock(pool);
	} while (!left);
}

static void count_suspension(struct kpool *pool, int change)
{
	kpool_lock(pool);
	WRITE_ONCE(pool->suspensions, pool->suspensions + change);
	kpool_unlock(pool);
}

void kpool_caches_suspend(struct kpool *pool)
{
	int nr;

	count_suspension(pool, 1);
	for_each_possible_cpu(nr) {
		struct kpool_cpu *cpu = per_cpu_ptr(pool->cpus, nr);

		if (READ_ONCE(cpu->filled))
			empty_caches_of(pool, cpu);
	}
}

void kpool_caches_resume(struct kpool *pool)
{
	count_suspension(pool, -1);
}

static void drain_class(struct kpool *pool, struct kpool_cpu *cpu, struct cpu_cache *cache,
			unsigned int class)
{
	struct kpool_magazine *magazine = &cache->front.magazines[class];
	struct kpool_extent *run;

	kpool_lock(pool);
	while (drain_magazine(pool, cpu, cache, class, BATCH_MAX)) {
		kpool_unlock(pool);
		kpool_lock(pool);
	}
	while ((run = kpool_run_first(kpool_shelf_list(&cache->shelf, class)))) {
		kpool_extent_disown(&pool->runs, run);
		kpool_unlock(pool);
		cond_resched();
		kpool_lock(pool);
	}
	kpool_unlock(pool);
	if (magazine->bottom)
		kpool_books_put(&pool->heap, magazine->bottom,
				depth_of(magazine) * sizeof(struct kpool_slot));
}

/* Their CPU has finished with them. Only the mutex's holder changes the list. */
static void destroy_retired(struct kpool *pool, struct kpool_cpu *cpu)
{
	struct cpu_cache *cache;
	unsigned int class;

	lockdep_assert_held(&pool->maintenance);
	while ((cache = cpu->retired)) {
		for (class = 0; class < KPOOL_CLASSES; class++)
			drain_class(pool, cpu, cache, class);
		kpool_lock(pool);
		cpu->retired = cache->next_retired;
		kpool_shelf_remove(&pool->runs, &cache->shelf);
		pool->nr_caches--;
		pool->cache_capacity -= cache->capacity;
		kpool_unlock(pool);
		kpool_books_put(&pool->heap, cache, CACHE_SIZE);
	}
}

void kpool_caches_drain(struct kpool *pool, bool hurry)
{
	int nr;

	lockdep_assert_held(&pool->maintenance);
	if (!kpool_hint(pool->nr_caches))
		return;
	for_each_possible_cpu(nr) {
		struct kpool_cpu *cpu = per_cpu_ptr(pool->cpus, nr);

		kpool_lock(pool);
		if (cache_of(cpu->hook))
			retire_cache(pool, cpu, cache_of(cpu->hook));
		kpool_unlock(pool);
	}
	/* With owners the CPUs' locks have done this, so no process can have CPUs interrupted. */
	if (!pool->runs.owned)
		kpool_wait_for_readers(hurry);
	for_each_possible_cpu(nr)
		destroy_retired(pool, per_cpu_ptr(pool->cpus, nr));
}

/*
 * A busy cache is left alone, but for one case. When a spike has been freed, the
 * last cells of each class are still cached, each on a page of its own. That
 * shows as a cache that has stopped overflowing, in a pool of mostly free runs.
 */
static bool should_retire(struct cpu_cache *cache, bool mostly_free)
{
	bool retire = READ_ONCE(cache->front.idle) ||
		      (mostly_free && cache->overflowed_before && !cache->overflowed);

	/* Its CPU clears this at the end of each fast path. */
	WRITE_ONCE(cache->front.idle, true);
	cache->overflowed_before |= cache->overflowed;
	cache->overflowed = false;
	return retire;
}

void kpool_caches_age(struct kpool *pool)
{
	size_t free, all;
	int nr;

	lockdep_assert_held(&pool->maintenance);
	if (!kpool_hint(pool->nr_caches))
		return;
	kpool_lock(pool);
	kpool_runs_measure(&pool->runs, &free, &all);
	kpool_unlock(pool);

	for_each_possible_cpu(nr) {
		struct kpool_cpu *cpu = per_cpu_ptr(pool->cpus, nr);
		struct cpu_cache *cache;

		/* A whole epoch has passed, so this hardly ever has to wait. */
		if (cpu->retired)
			cond_synchronize_rcu(pool->retired_at);
		destroy_retired(pool, cpu);

		kpool_lock(pool);
		cache = cache_of(cpu->hook);
		if (cache && should_retire(cache, free > all / 2 && free > SZ_256K))
			retire_cache(pool, cpu, cache);
		kpool_unlock(pool);
	}
	pool->retired_at = start_poll_synchronize_rcu();
}
