/* SPDX-License-Identifier: GPL-2.0 */
/* Chunks, and the descriptors that hold their books. */
#ifndef KPOOL_POOL_CHUNK_H
#define KPOOL_POOL_CHUNK_H

#include "pool.h"

/* The largest that a pool picks by itself, unless one cell needs more. */
#define KPOOL_CHUNK_MAX		((size_t)SZ_2M)
#define KPOOL_TILE		((size_t)SZ_64K)
#define KPOOL_TILE_FRAMES	(KPOOL_TILE / KPOOL_FRAME)

/* A chunk's share of one aligned stretch of addresses: its entry in the address map. */
struct kpool_tile {
	struct hlist_node link;
	struct kpool *pool;
	struct kpool_chunk *chunk;
	struct kpool_run __rcu *runs[KPOOL_TILE_FRAMES];
};

/* An extent that is not a large cell borrows a state that no large cell has. */
#define KPOOL_EXTENT_NONE	0
#define KPOOL_EXTENT_EDGE	KPOOL_FREE
#define KPOOL_EXTENT_RUN	KPOOL_CACHED

/*
 * A used stretch of a chunk, and the gap that follows it. None is shorter than
 * a frame, so one record per frame is enough, and cutting never allocates. An
 * edge of size 0 stands at each end of the chunk.
 */
struct kpool_extent {
	struct hlist_node link;		/* in a bin, if the gap is worth finding */
	union {
		struct kpool_extent *next_deferred;	/* itself at the end; NULL off the list */
		u16 tag;				/* over a source */
	};
	u32 start;			/* from the chunk's */
	u32 size;
	u32 gap;
	u8 state;
	u32 previous : 24;		/* an index */
};

enum kpool_tenure {
	KPOOL_GROWN,	/* goes once it is empty */
	KPOOL_SOLO,	/* the same, and holds one cell: it needs one tile and three extents */
	KPOOL_ADDED,	/* stays until kpool_free_all() */
	KPOOL_RESERVED,	/* stays until kpool_destroy() */
};

struct kpool_chunk {
	unsigned long start;
	u32 size;
	u32 used;
	u32 last_extent;
	u32 nr_tiles;
	u32 meta_size;
	enum kpool_tenure tenure;
	struct kpool_tile *tiles;	/* they follow the extents */
	u64 id;
	unsigned long empty_since;	/* jiffies */
	struct list_head empty_link;
	union {
		struct rb_node node;
		struct rcu_head rcu;
	};
	struct kpool_extent extents[];
};

static inline bool kpool_chunk_stays(const struct kpool_chunk *chunk)
{
	return chunk->tenure >= KPOOL_ADDED;
}

/* The record for an extent that starts at @offset, which is at most the chunk's size. */
static inline struct kpool_extent *kpool_chunk_extent(struct kpool_chunk *chunk, size_t offset)
{
	return &chunk->extents[min_t(size_t, offset / KPOOL_FRAME + 1, chunk->last_extent)];
}

/* Not for the closing edge. */
static inline struct kpool_chunk *kpool_extent_chunk(struct kpool_extent *extent)
{
	size_t index = extent->size ? extent->start / KPOOL_FRAME + 1 : 0;

	return (void *)(extent - index) - offsetof(struct kpool_chunk, extents);
}

static inline unsigned long kpool_extent_address(struct kpool_extent *extent)
{
	return kpool_extent_chunk(extent)->start + extent->start;
}

/* Not for a solo chunk. */
static inline struct kpool_run __rcu **kpool_chunk_run_slot(struct kpool_chunk *chunk,
							    unsigned long address)
{
	struct kpool_tile *tile = &chunk->tiles[address / KPOOL_TILE - chunk->start / KPOOL_TILE];

	return &tile->runs[address / KPOOL_FRAME % KPOOL_TILE_FRAMES];
}

/* Without the pool's lock. A new chunk is in the address map, but not yet the pool's. */
struct kpool_chunk *kpool_chunk_create(struct kpool *pool, size_t size, enum kpool_tenure tenure,
				       gfp_t gfp);
struct kpool_chunk *kpool_chunk_create_for(struct kpool *pool, size_t need, gfp_t gfp);
void kpool_chunk_destroy(struct kpool *pool, struct kpool_chunk *chunk);
int __must_check kpool_chunks_reserve(struct kpool *pool, size_t size, gfp_t gfp);
/* These may sleep. Chunks of @tenure stop staying; those empty for @age jiffies go. */
void kpool_chunks_dismiss(struct kpool *pool, enum kpool_tenure tenure);
size_t kpool_chunks_release(struct kpool *pool, unsigned long age, size_t enough);

/* With the pool's lock. */
void kpool_chunk_install(struct kpool *pool, struct kpool_chunk *chunk);
void kpool_chunk_emptied(struct kpool *pool, struct kpool_chunk *chunk);
void kpool_chunk_occupied(struct kpool *pool, struct kpool_chunk *chunk);
struct kpool_chunk *kpool_chunk_empty_solo(struct kpool *pool, size_t size);
/* The chunk that holds @address, or else the next one. */
struct kpool_chunk *kpool_chunk_from(struct kpool *pool, unsigned long address);

#endif /* KPOOL_POOL_CHUNK_H */
