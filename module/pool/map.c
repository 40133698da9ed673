// SPDX-License-Identifier: GPL-2.0
/*
 * Moving a pool's address map to a larger or a smaller table. books.h describes the map.
 *
 * An allocation must not pay for a whole table, whose size follows the pool's. So
 * a large one is made in steps too. Each caller adds a few cleared pages to the
 * map's blanks, and the one that finds enough of them maps them side by side. Even
 * that takes a moment for each page, so the very largest tables are left to a worker.
 */
#include "books.h"

/* Buckets that move while the lock is held once. */
#define MOVE_STEP	128
/* The largest table that a caller who cannot sleep allocates and clears. */
#define ATOMIC_BUCKETS	SZ_4K
/* A table of more bytes than the first is made of blanks, and past the second by the worker. */
#define WHOLE_MAX	SZ_128K
#define JOINED_MAX	SZ_64M
/* The blanks that one caller adds. */
#define BLANK_STEP	4
/* A table shrinks once it is this many times larger than a new one would be. */
#define SHRINK_FACTOR	4
#define TABLE_HEAD	kmalloc_size_roundup(sizeof(struct kpool_chains))
#define PAGE_BUCKETS	(PAGE_SIZE / sizeof(struct kpool_key *))

struct kpool_extent kpool_chain_end __ro_after_init;

static void clear_buckets(struct kpool_key __rcu **buckets, unsigned long count, gfp_t gfp)
{
	unsigned long i;

	for (i = 0; i < count; i++) {
		RCU_INIT_POINTER(buckets[i], &kpool_chain_end.key);
		if (i % ATOMIC_BUCKETS == ATOMIC_BUCKETS - 1 && gfpflags_allow_blocking(gfp))
			cond_resched();
	}
}

void kpool_map_init(struct kpool_map *map, raw_spinlock_t *lock)
{
	map->lock = lock;
	map->first.mask = KPOOL_FIRST_BUCKETS - 1;
	map->first.buckets = map->first_buckets;
	clear_buckets(map->first_buckets, KPOOL_FIRST_BUCKETS, 0);
	RCU_INIT_POINTER(map->table, &map->first);
}

static struct kpool_extent *find_frame(const struct kpool_chains *table, unsigned long address)
{
	struct kpool_key *key = rcu_dereference_sched(*kpool_bucket_of(table, address));

	for (; key != &kpool_chain_end.key; key = rcu_dereference_sched(key->next_in_map)) {
		if ((key->start ^ address) < KPOOL_FRAME)
			return kpool_extent_of(key);
	}
	return NULL;
}

struct kpool_extent *kpool_map_frame(struct kpool_map *map, unsigned long address)
{
	struct kpool_extent *extent = find_frame(kpool_map_table(map), address);

	return extent || !map->former ? extent : find_frame(map->former, address);
}

static size_t buckets_size(unsigned long buckets)
{
	return buckets * sizeof(struct kpool_key *);
}

/* Takes over @array, which may be NULL. */
static struct kpool_chains *create_head(struct kpool_heap *heap, void *array, unsigned long buckets,
					gfp_t gfp)
{
	struct kpool_chains *table = array ? kpool_books_get(heap, TABLE_HEAD, gfp) : NULL;

	if (table)
		*table = (struct kpool_chains){ .mask = buckets - 1, .buckets = array };
	else if (array)
		kpool_books_put(heap, array, buckets_size(buckets));
	return table;
}

static struct kpool_chains *create_table(struct kpool_map *map, struct kpool_heap *heap,
					 unsigned long buckets, gfp_t gfp)
{
	void *array;

	if (buckets == KPOOL_FIRST_BUCKETS)
		return &map->first;
	array = kpool_books_get(heap, buckets_size(buckets), gfp);
	if (array)
		clear_buckets(array, buckets, gfp);
	return create_head(heap, array, buckets, gfp);
}

static void add_blank(struct kpool_map *map, struct kpool_heap *heap, gfp_t gfp)
{
	struct kpool_blank *blank;
	unsigned long flags;

	if (!kpool_heap_charge(heap, PAGE_SIZE))
		return;
	blank = kpool_blank_get(heap, gfp | heap->gfp);
	if (!blank) {
		kpool_heap_uncharge(heap, PAGE_SIZE);
		return;
	}
	clear_buckets((void *)blank, PAGE_BUCKETS, 0);
	raw_spin_lock_irqsave(map->lock, flags);
	blank->next = map->blanks;
	map->blanks = blank;
	map->nr_blanks++;
	raw_spin_unlock_irqrestore(map->lock, flags);
}

/* Takes all of the map's blanks, if it has at least @least. */
static struct kpool_blank *take_blanks(struct kpool_map *map, unsigned long least)
{
	struct kpool_blank *blanks = NULL;
	unsigned long flags;

	raw_spin_lock_irqsave(map->lock, flags);
	if (map->nr_blanks >= least) {
		blanks = map->blanks;
		map->blanks = NULL;
		map->nr_blanks = 0;
	}
	raw_spin_unlock_irqrestore(map->lock, flags);
	return blanks;
}

static void free_blanks(struct kpool_heap *heap, struct kpool_blank *blanks)
{
	while (blanks) {
		struct kpool_blank *next = blanks->next;

		kpool_blank_put(blanks);
		kpool_heap_uncharge(heap, PAGE_SIZE);
		blanks = next;
		cond_resched();
	}
}

/* Does one step of making a table out of blanks, and returns it after the last. Sleeps. */
static struct kpool_chains *assemble_table(struct kpool_map *map, struct kpool_heap *heap,
					   unsigned long buckets, gfp_t gfp)
{
	unsigned long i, pages = buckets / PAGE_BUCKETS;
	struct kpool_blank *blanks = take_blanks(map, pages);
	struct kpool_key __rcu **array;

	if (!blanks) {
		for (i = 0; i < BLANK_STEP && kpool_hint(map->nr_blanks) < pages; i++)
			add_blank(map, heap, gfp);
		return NULL;
	}
	array = kpool_blanks_join(&blanks, pages, gfp);
	free_blanks(heap, blanks);
	/* The first bucket of each page has served as its link. */
	for (i = 0; array && i < pages; i++)
		clear_buckets(array + i * PAGE_BUCKETS, 1, 0);
	return create_head(heap, array, buckets, gfp);
}

static void free_table(struct rcu_head *rcu)
{
	struct kpool_chains *table = container_of(rcu, struct kpool_chains, rcu);

	kvfree(table->buckets);
	kfree(table);
}

static void destroy_table(struct kpool_map *map, struct kpool_heap *heap,
			  struct kpool_chains *table)
{
	if (!table || table == &map->first)
		return;
	kpool_heap_uncharge(heap, TABLE_HEAD + buckets_size(table->mask + 1));
	call_rcu(&table->rcu, free_table);
}

/* Returns the former table once it is empty. */
static struct kpool_chains *move_buckets(struct kpool_map *map)
{
	struct kpool_chains *former = map->former;
	unsigned long end = min(map->moved + MOVE_STEP, former->mask + 1);
	struct kpool_key *key;

	lockdep_assert_held(map->lock);
	for (; map->moved < end; map->moved++) {
		struct kpool_key __rcu **bucket = &former->buckets[map->moved];

		while ((key = rcu_dereference_protected(*bucket, true)) != &kpool_chain_end.key) {
			kpool_chains_unlink(former, key);
			kpool_chains_link(kpool_map_table(map), key);
		}
	}
	if (end <= former->mask)
		return NULL;
	map->former = NULL;
	return former;
}

/* The size of table that the map should move to, or 0. */
static unsigned long buckets_wanted(struct kpool_map *map, bool may_shrink)
{
	unsigned long present = kpool_map_table(map)->mask + 1;
	unsigned long fitting = map->extents * KPOOL_BUCKETS_PER_EXTENT + 1;

	if (map->former)
		return 0;
	fitting = roundup_pow_of_two(max_t(unsigned long, fitting, KPOOL_FIRST_BUCKETS));
	if (fitting > present)
		return fitting;
	if (!may_shrink || fitting == present)
		return 0;
	return !map->extents || fitting * SHRINK_FACTOR <= present ? fitting : 0;
}

/* Returns the size of table that is wanted. Sets @moving if a move is still under way. */
static unsigned long advance_move(struct kpool_map *map, struct kpool_heap *heap, bool may_shrink,
				  bool *moving)
{
	struct kpool_chains *emptied;
	unsigned long flags, wanted;

	raw_spin_lock_irqsave(map->lock, flags);
	emptied = map->former ? move_buckets(map) : NULL;
	wanted = buckets_wanted(map, may_shrink);
	*moving = map->former;
	raw_spin_unlock_irqrestore(map->lock, flags);
	destroy_table(map, heap, emptied);
	return wanted;
}

/* @table is NULL if there was no memory for it. The chains then merely get longer. */
static bool begin_move(struct kpool_map *map, struct kpool_heap *heap, struct kpool_chains *table)
{
	unsigned long flags;
	bool begun;

	if (!table)
		return false;
	raw_spin_lock_irqsave(map->lock, flags);
	begun = buckets_wanted(map, true) == table->mask + 1;
	if (begun) {
		map->former = kpool_map_table(map);
		map->moved = 0;
		rcu_assign_pointer(map->table, table);
	}
	raw_spin_unlock_irqrestore(map->lock, flags);
	if (!begun)
		destroy_table(map, heap, table);
	return begun;
}

bool kpool_map_tend(struct kpool_map *map, struct kpool_heap *heap, gfp_t gfp)
{
	bool moving;
	unsigned long wanted = advance_move(map, heap, false, &moving);
	size_t size = buckets_size(wanted), at_hand = kpool_hint(map->nr_blanks) * PAGE_SIZE;
	struct kpool_chains *table;

	if (!wanted || kpool_heap_room(heap) < size - min(size, at_hand) + TABLE_HEAD)
		return true;
	if (size > JOINED_MAX || (wanted > ATOMIC_BUCKETS && !gfpflags_allow_blocking(gfp)))
		return false;
	if (size > max_t(size_t, WHOLE_MAX, PAGE_SIZE))
		table = assemble_table(map, heap, wanted, gfp | __GFP_NORETRY);
	else
		table = create_table(map, heap, wanted, gfp | __GFP_NORETRY);
	if (begin_move(map, heap, table))
		advance_move(map, heap, false, &moving);
	return true;
}

void kpool_map_settle(struct kpool_map *map, struct kpool_heap *heap, gfp_t gfp)
{
	bool moving, resized = false;

	free_blanks(heap, take_blanks(map, 0));
	do {
		unsigned long wanted = advance_move(map, heap, true, &moving);

		if (wanted && !resized) {
			moving = begin_move(map, heap,
					    create_table(map, heap, wanted, gfp | __GFP_NORETRY));
			resized = true;
		}
		cond_resched();
	} while (moving);
}
