/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool's address map leads from a cell's address to its extent, without
 * reading the cell. It is a hash table of extents, keyed by the frame in which
 * each starts and chained through the extents, so an insertion cannot fail.
 *
 * Writers hold the pool's lock. A reader may instead have preemption off, since
 * extents and tables are freed through RCU. Such a reader can miss an extent
 * while the map moves to a new table, and then looks again under the lock. The
 * move goes a few buckets at a time, so no call pays for all of it.
 *
 * The chains link only an extent's key, which is its start. So a range keeps its
 * pieces in such a map too, and has its own way to look them up.
 */
#ifndef KPOOL_POOL_MAP_H
#define KPOOL_POOL_MAP_H

#include <linux/rcupdate.h>

#include "extent.h"

#define KPOOL_FIRST_BUCKETS 32

/* Every chain ends in this extent, which has no cell. That spares a hit a test for NULL. */
extern struct kpool_extent kpool_chain_end;

struct kpool_table {
	unsigned long mask;
	struct kpool_key __rcu **buckets;
	struct rcu_head rcu;
};

struct kpool_map {
	struct kpool_table __rcu *table;
	raw_spinlock_t *lock;
	unsigned long extents;
	struct kpool_table *former;	/* still has extents, from bucket @moved on */
	unsigned long moved;
	struct kpool_blank *blanks;	/* the pages that the next table has so far */
	unsigned long nr_blanks;
	/* A small pool's table needs no allocation. */
	struct kpool_table first;
	struct kpool_key __rcu *first_buckets[KPOOL_FIRST_BUCKETS];
};

/*
 * Neighbouring frames get neighbouring buckets, which never collide and share
 * cache lines. The second term spreads cells whose size is a power of two.
 */
static __always_inline struct kpool_key __rcu **kpool_bucket_of(const struct kpool_table *table,
								unsigned long address)
{
	return &table->buckets[(address / KPOOL_FRAME + address / SZ_4M) & table->mask];
}

static __always_inline struct kpool_extent *kpool_extent_of(struct kpool_key *key)
{
	return container_of(key, struct kpool_extent, key);
}

static __always_inline struct kpool_key *kpool_table_seek(const struct kpool_table *table,
							  unsigned long address,
							  unsigned long *offset)
{
	struct kpool_key *key = rcu_dereference_sched(*kpool_bucket_of(table, address));

	/* The start changes only in a large cell's descriptor, on which no such reader acts. */
	while (unlikely((*offset = address - data_race(key->start)) >=
			kpool_extent_of(key)->reach)) {
		if (key == &kpool_chain_end.key)
			return NULL;
		key = rcu_dereference_sched(key->next_in_map);
	}
	/* This lets the compiler drop the caller's test. */
	if (!key)
		__builtin_unreachable();
	return key;
}

static __always_inline struct kpool_extent *kpool_table_find(const struct kpool_table *table,
							     unsigned long address,
							     unsigned long *offset)
{
	struct kpool_key *key = kpool_table_seek(table, address, offset);

	if (key && !kpool_extent_of(key))
		__builtin_unreachable();
	return key ? kpool_extent_of(key) : NULL;
}

/* Without the lock: the extent in which a cell could start at @address, and how far in. */
static __always_inline struct kpool_extent *kpool_map_peek(struct kpool_map *map,
							   unsigned long address,
							   unsigned long *offset)
{
	return kpool_table_find(rcu_dereference_sched(map->table), address, offset);
}

static __always_inline unsigned long kpool_peek_class(const struct kpool_extent *extent)
{
	/* It changes only when a medium cell grows, and nobody may free that cell meanwhile. */
	return data_race(extent->class);
}

/* The rest need the lock. */

/* The extent that starts in the frame of @address. */
struct kpool_extent *kpool_map_frame(struct kpool_map *map, unsigned long address);

/* As kpool_map_peek(), but it never misses. */
static __always_inline struct kpool_extent *kpool_map_find(struct kpool_map *map,
							   unsigned long address,
							   unsigned long *offset)
{
	struct kpool_extent *extent = kpool_map_peek(map, address, offset);

	lockdep_assert_held(map->lock);
	if (likely(extent) || !map->former)
		return extent;
	return kpool_table_find(map->former, address, offset);
}

static __always_inline struct kpool_table *kpool_map_table(struct kpool_map *map)
{
	return rcu_dereference_protected(map->table, lockdep_is_held(map->lock));
}

static __always_inline void kpool_table_link(struct kpool_table *table, struct kpool_key *key)
{
	struct kpool_key __rcu **bucket = kpool_bucket_of(table, key->start);

	rcu_assign_pointer(key->next_in_map, rcu_dereference_protected(*bucket, true));
	rcu_assign_pointer(*bucket, key);
}

static __always_inline bool kpool_table_unlink(struct kpool_table *table,
					       struct kpool_key *key)
{
	struct kpool_key __rcu **link = kpool_bucket_of(table, key->start);
	struct kpool_key *other;

	while ((other = rcu_dereference_protected(*link, true)) != key) {
		if (other == &kpool_chain_end.key)
			return false;
		link = &other->next_in_map;
	}
	rcu_assign_pointer(*link, rcu_dereference_protected(key->next_in_map, true));
	return true;
}

static __always_inline void kpool_map_add(struct kpool_map *map, struct kpool_key *key)
{
	kpool_table_link(kpool_map_table(map), key);
	map->extents++;
}

static __always_inline void kpool_map_remove(struct kpool_map *map, struct kpool_key *key)
{
	if (unlikely(!kpool_table_unlink(kpool_map_table(map), key)))
		kpool_table_unlink(map->former, key);
	map->extents--;
}

/* The same, for a caller that has found the link to the key. */
static __always_inline void kpool_map_remove_at(struct kpool_map *map,
						struct kpool_key __rcu **link)
{
	struct kpool_key *key = rcu_dereference_protected(*link, lockdep_is_held(map->lock));

	rcu_assign_pointer(*link, rcu_dereference_protected(key->next_in_map, true));
	map->extents--;
}

/* A free that must follow a chain mispredicts a branch, so most buckets are left empty. */
#define KPOOL_BUCKETS_PER_EXTENT 3

/* Whether kpool_map_tend() has work to do. */
static __always_inline bool kpool_map_is_strained(struct kpool_map *map)
{
	return map->former || map->extents * KPOOL_BUCKETS_PER_EXTENT > kpool_map_table(map)->mask;
}

void kpool_map_init(struct kpool_map *map, raw_spinlock_t *lock);

/*
 * These take the lock themselves, and charge the tables to @heap. The first does
 * one step of growing, and returns false if the rest is for a worker to do.
 * The second fits the table to the extents and completes the move; it sleeps.
 */
bool kpool_map_tend(struct kpool_map *map, struct kpool_heap *heap, gfp_t gfp);
void kpool_map_settle(struct kpool_map *map, struct kpool_heap *heap, gfp_t gfp);

#endif /* KPOOL_POOL_MAP_H */
