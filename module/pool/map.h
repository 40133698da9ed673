/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The address map: from any address to the run or chunk that holds it, without
 * reading the address. One hash table of tiles serves every pool. Readers have
 * preemption off, as the pool's lock has, and descriptors are freed through RCU.
 */
#ifndef KPOOL_POOL_MAP_H
#define KPOOL_POOL_MAP_H

#include <linux/rculist.h>

#include "run.h"

extern struct hlist_head *kpool_map;
extern unsigned long kpool_map_mask;

int __must_check kpool_map_init(void);
void kpool_map_exit(void);
void kpool_map_add(struct kpool *pool, struct kpool_chunk *chunk);
void kpool_map_remove(struct kpool_chunk *chunk);

/* Memory is dense, so the low bits of a tile's number spread it perfectly. */
static __always_inline struct hlist_head *kpool_map_bucket(unsigned long address)
{
	return &kpool_map[address / KPOOL_TILE & kpool_map_mask];
}

/* Is @address among the cells of one of the pool's runs? If so: which, and how far in. */
static __always_inline bool kpool_map_find(struct kpool *pool, unsigned long address,
					   struct kpool_run **run, unsigned long *offset)
{
	struct kpool_tile *tile;

	hlist_for_each_entry_rcu(tile, kpool_map_bucket(address), link) {
		if (unlikely(tile->pool != pool))
			continue;
		*run = rcu_dereference_sched(tile->runs[address / KPOOL_FRAME % KPOOL_TILE_FRAMES]);
		if (unlikely(!*run))
			continue;
		*offset = address - (*run)->start;
		if (likely(*offset < (*run)->length))
			return true;
	}
	return false;
}

static __always_inline struct kpool_run *kpool_map_run(struct kpool *pool, unsigned long address)
{
	struct kpool_run *run;
	unsigned long offset;

	return kpool_map_find(pool, address, &run, &offset) ? run : NULL;
}

/* Finds a solo chunk only by its first tile, which is where its cell starts. */
static __always_inline struct kpool_chunk *kpool_map_chunk(struct kpool *pool,
							   unsigned long address)
{
	struct kpool_tile *tile;

	hlist_for_each_entry_rcu(tile, kpool_map_bucket(address), link) {
		if (tile->pool == pool && address - tile->chunk->start < tile->chunk->size)
			return tile->chunk;
	}
	return NULL;
}

#endif /* KPOOL_POOL_MAP_H */
