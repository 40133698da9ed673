// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>

#include "map.h"

#define BUCKETS_MIN ((unsigned long)SZ_1K)
#define BUCKETS_MAX ((unsigned long)SZ_1M)

/* Not __ro_after_init, which kmemleak does not scan in a module. */
struct hlist_head *kpool_map __read_mostly;
unsigned long kpool_map_mask __ro_after_init;

/* For writers. Nothing is taken inside it. */
static DEFINE_SPINLOCK(map_lock);

/* A bucket for each tile of RAM: chains stay short however much the pools hold. */
int kpool_map_init(void)
{
	unsigned long tiles = totalram_pages() * PAGE_SIZE / KPOOL_TILE;
	unsigned long buckets = roundup_pow_of_two(clamp(tiles, BUCKETS_MIN, BUCKETS_MAX));

	kpool_map = kvcalloc(buckets, sizeof(*kpool_map), GFP_KERNEL);
	kpool_map_mask = buckets - 1;
	return kpool_map ? 0 : -ENOMEM;
}

void kpool_map_exit(void)
{
	kvfree(kpool_map);
}

void kpool_map_add(struct kpool *pool, struct kpool_chunk *chunk)
{
	unsigned long flags, i;

	for (i = 0; i < chunk->nr_tiles; i++) {
		struct kpool_tile *tile = &chunk->tiles[i];

		tile->pool = pool;
		tile->chunk = chunk;
		spin_lock_irqsave(&map_lock, flags);
		hlist_add_head_rcu(&tile->link, kpool_map_bucket(chunk->start + i * KPOOL_TILE));
		spin_unlock_irqrestore(&map_lock, flags);
	}
}

void kpool_map_remove(struct kpool_chunk *chunk)
{
	unsigned long flags, i;

	for (i = 0; i < chunk->nr_tiles; i++) {
		spin_lock_irqsave(&map_lock, flags);
		hlist_del_rcu(&chunk->tiles[i].link);
		spin_unlock_irqrestore(&map_lock, flags);
	}
}
