/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool's books, in three parts: extents and gaps, the address map, and runs. Each
 * part builds only on those before it, and has a source file of its name. None of them
 * knows of struct kpool or queues any work, so they can be read and tested alone.
 */
#ifndef KPOOL_POOL_BOOKS_H
#define KPOOL_POOL_BOOKS_H

#include <linux/atomic.h>
#include <linux/bitmap.h>
#include <linux/bitops.h>
#include <linux/kpool.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/percpu.h>
#include <linux/rbtree.h>
#include <linux/rcupdate.h>
#include <linux/spinlock.h>

#include "owned.h"

/*
 * A chunk is a stretch of memory that a pool holds. An extent is a used part of
 * a chunk: one large cell, or a run of small ones. What lies between extents is
 * a gap, and each gap belongs to the extent that follows it. A chunk ends in an
 * edge, an extent of no length that owns the last gap.
 *
 * Every extent reaches at least to the end of the 4 KiB frame in which it
 * starts. So no two start in one frame, and all cells of a run start in the same.
 *
 * A space is a pool's chunks, with its gaps sorted into bins by size. Gaps that
 * span a page are also listed by when they were last used, so that the oldest
 * can be carved out of their chunks and given back. Nothing here allocates or
 * frees: the caller brings each descriptor, and holds the space's lock.
 */

#define KPOOL_FRAME		KPOOL_SMALL_MAX
/* Large cells are sized and aligned in multiples of this, at least. */
#define KPOOL_GRANULE		64UL

/*
 * A cell's state is one byte, kept in its extent. Each state is a single bit, so
 * that a word of states can be searched and changed at once.
 *
 * A CPU's cache turns CACHED into LIVE and back with plain byte stores, and
 * marking turns LIVE or WHITE into MARKED with a cmpxchg. Every other change
 * needs the pool's lock.
 */
enum kpool_state {
	KPOOL_FREE		= 0x01,
	KPOOL_CACHED		= 0x02,	/* free, and in some CPU's cache */
	KPOOL_LIVE		= KPOOL_STATE_LIVE,
	KPOOL_WHITE		= 0x08,	/* live at kpool_gc_begin(), and not marked since */
	KPOOL_MARKED		= 0x10,
	KPOOL_BUSY		= 0x20,	/* one call works on it outside the lock */
	KPOOL_DEFERRED_EVEN	= 0x40,	/* waiting for an RCU grace period */
	KPOOL_DEFERRED_ODD	= 0x80,
};

#define KPOOL_ALLOCATED	(KPOOL_LIVE | KPOOL_WHITE | KPOOL_MARKED)
#define KPOOL_UNUSED	(KPOOL_FREE | KPOOL_CACHED)
#define KPOOL_DEFERRED	(KPOOL_DEFERRED_EVEN | KPOOL_DEFERRED_ODD)

/* Two values of an extent's class that are not the size class of a run. */
#define KPOOL_CLASS_LARGE	KPOOL_CLASSES
#define KPOOL_CLASS_EDGE	(KPOOL_CLASSES + 1)

struct kpool_extent {
	struct list_head neighbours;	/* by address; the chunk's edge is the head */
	struct hlist_node bin_link;	/* unhashed unless the gap is of use */
	struct list_head idle_link;	/* may stay listed after the gap has shrunk */
	union {
		struct hlist_node shelf_link;	/* a run's, while it has a free cell */
		struct rcu_head rcu;
	};
	struct kpool_extent *next_deferred;	/* itself at the end; NULL off the list */
	u32 size;
	u32 gap;			/* the free bytes just before @start */
	u16 cells;
	u16 free;
	u16 cpu;			/* whose shelf a run returns to */
	u8 first_word;			/* no word before it has a free cell */
	u8 epoch;			/* when the gap was last used */

	/* A free reads these without the lock. They lie next to the states. */
	struct_group_tagged(kpool_key,
			    key, struct kpool_key __rcu *next_in_map; unsigned long start;);
	u32 reciprocal;			/* 2^32 / the cell size, rounded up */
	u16 reach;			/* every cell starts less than this far in */
	u8 class;
	u8 solo : 1;			/* an edge: its chunk is for one cell alone */
	u8 mixed : 1;			/* a run: it may hold several owners' cells */
	u8 resting : 1;			/* a run: it is on its class's stack */
	/* A state for each cell, padded with zeroes to a word. */
	unsigned long words[];
};

enum kpool_tenure {
	KPOOL_GROWN,	/* its free pages go back in time */
	KPOOL_ADDED,	/* stays until kpool_free_all() */
	KPOOL_RESERVED,	/* stays until kpool_destroy() */
};

struct kpool_chunk {
	struct rb_node node;
	const struct kpool_backing *backing;
	u64 id;
	unsigned long start;
	unsigned long shift;		/* from its addresses to its callers' pointers */
	dma_addr_t dma;			/* in a DMA pool, the device's address of @start */
	enum kpool_tenure tenure;
	struct kpool_extent edge;	/* its start is the chunk's end */
};

/* Gaps from 1 KiB to 2 GiB, in eighths of a power of two. */
#define KPOOL_GAP_MIN	((size_t)SZ_1K)
#define KPOOL_GAP_END	(2 * KPOOL_SIZE_MAX)
#define KPOOL_BIN_BITS	3
#define KPOOL_BINS	(21 << KPOOL_BIN_BITS)

struct kpool_space {
	raw_spinlock_t *lock;
	size_t extent_bytes;
	size_t busiest;			/* the most that @extent_bytes has been of late */
	size_t chunk_bytes;
	u8 epoch;			/* odd; a gap's is 0 unless it is on @idle */
	struct list_head idle;		/* gaps that may span a page, oldest first */
	struct list_head staying;	/* those that were found to lie in a chunk that stays */
	struct hlist_head empty_solos;
	struct rb_root chunks;		/* by address */
	unsigned long nr_chunks;
	u64 last_chunk_id;
	DECLARE_BITMAP(filled_bins, KPOOL_BINS);
	struct hlist_head bins[KPOOL_BINS];
};

/* Whole pages that have been taken out of a chunk. */
struct kpool_hole {
	unsigned long start;
	size_t size;
};

static __always_inline u8 *kpool_extent_states(struct kpool_extent *extent)
{
	return (u8 *)extent->words;
}

static inline struct kpool_extent *kpool_extent_next(const struct kpool_extent *extent)
{
	return list_entry(extent->neighbours.next, struct kpool_extent, neighbours);
}

static inline unsigned long kpool_frame_end(unsigned long address)
{
	return (address | (KPOOL_FRAME - 1)) + 1;
}

static inline size_t kpool_chunk_size(const struct kpool_chunk *chunk)
{
	return chunk->edge.start - chunk->start;
}

static inline bool kpool_chunk_is_empty(const struct kpool_chunk *chunk)
{
	return list_empty(&chunk->edge.neighbours);
}

static inline unsigned int kpool_bin_of(size_t gap)
{
	unsigned int order = __fls(gap);

	/* The shifted gap has its leading bit still on, which stands for one more order. */
	return ((order - ilog2(KPOOL_GAP_MIN) - 1) << KPOOL_BIN_BITS) +
	       (gap >> (order - KPOOL_BIN_BITS));
}

/* A gap that does not reach the end of a frame can hold no extent. */
static inline bool kpool_gap_is_usable(const struct kpool_extent *extent)
{
	return extent->gap >= KPOOL_GAP_MIN && extent->gap > extent->start % KPOOL_FRAME;
}

/* The bytes of the whole pages in the gap before @extent. */
static inline size_t kpool_gap_pages(const struct kpool_extent *extent)
{
	size_t partial = extent->start % PAGE_SIZE;

	return extent->gap > partial ? ALIGN_DOWN(extent->gap - partial, PAGE_SIZE) : 0;
}

/* How many epochs ago. */
static inline unsigned int kpool_space_age(const struct kpool_space *space, u8 epoch)
{
	return (u8)(space->epoch - epoch) / 2;
}

/* Reads a figure without the lock. It may be stale, so it must only steer a choice. */
#define kpool_hint(figure) data_race(figure)

/* A hint. It includes gaps that span no page, or that stay. */
static inline size_t kpool_space_unused(const struct kpool_space *space)
{
	size_t held = kpool_hint(space->chunk_bytes), used = kpool_hint(space->extent_bytes);

	return held - min(held, used);
}

void kpool_space_init(struct kpool_space *space, raw_spinlock_t *lock);
void kpool_space_new_epoch(struct kpool_space *space);

/* The caller has set the chunk's backing, start and tenure. */
void kpool_chunk_install(struct kpool_space *space, struct kpool_chunk *chunk, size_t size,
			 bool solo);
/* The chunk that holds @address, or else the next one. */
struct kpool_chunk *kpool_chunk_from(struct kpool_space *space, unsigned long address);
/* Adds @more bytes at the end of @chunk, and moves it to @start if it is solo. */
void kpool_chunk_extend(struct kpool_space *space, struct kpool_chunk *chunk, unsigned long start,
			size_t more);

/*
 * A gap is named by the extent that follows it. Finds one that takes an extent of
 * at least @size bytes at @align. At most @probes gaps of a bin are tried.
 */
struct kpool_extent *kpool_gap_find(struct kpool_space *space, size_t size, size_t align,
				    unsigned int probes);
/* The same among the empty solo chunks. */
struct kpool_extent *kpool_gap_find_solo(struct kpool_space *space, size_t size);
/* Has a gap count as used just now. */
void kpool_gap_touch(struct kpool_space *space, struct kpool_extent *next);
/* Takes a gap off the idle list. If @staying, it goes on that list. */
void kpool_gap_set_aside(struct kpool_space *space, struct kpool_extent *next, bool staying);

/*
 * Takes up to @most bytes of whole pages out of a gap in @chunk. A hole in the
 * middle splits the chunk and uses up *@spare; without one, nothing is taken.
 * A chunk of which nothing is left is uninstalled, and has the size 0.
 */
struct kpool_hole kpool_gap_carve(struct kpool_space *space, struct kpool_chunk *chunk,
				  struct kpool_extent *next, size_t most,
				  struct kpool_chunk **spare);

static inline unsigned long kpool_gap_start(const struct kpool_extent *next, size_t align)
{
	return ALIGN(next->start - next->gap, align);
}

/* Makes @extent the @size bytes at @start, which lie in the gap before @next. */
void kpool_extent_cut(struct kpool_space *space, struct kpool_extent *extent,
		      struct kpool_extent *next, unsigned long start, size_t size);
/* Moves the end of @extent, at most to the end of the gap behind it. */
void kpool_extent_resize(struct kpool_space *space, struct kpool_extent *extent, size_t size);
void kpool_extent_remove(struct kpool_space *space, struct kpool_extent *extent);

/*
 * Divides an offset below 2^16 by the cell size, and says whether that was
 * exact: if so, what is left of the product is only the rounding error.
 */
static __always_inline bool kpool_cell_index(unsigned long offset, u64 reciprocal,
					     unsigned long *index)
{
	u64 product = offset * reciprocal;

	if (unlikely((u32)product >= (u32)reciprocal))
		return false;
	*index = product >> 32;
	return true;
}

/* A set of lanes is a word in which the bytes that belong to the set are 1. */
#define KPOOL_LANES	sizeof(unsigned long)
#define KPOOL_ALL_LANES	(~0UL / 0xff)

static __always_inline unsigned long kpool_lanes_in(unsigned long word, u8 states)
{
	unsigned long hits = word & (KPOOL_ALL_LANES * states);

	if (__builtin_constant_p(states) && states == KPOOL_FREE)
		return hits;
	return ((hits + KPOOL_ALL_LANES * 0x7f) >> 7) & KPOOL_ALL_LANES;
}

static __always_inline unsigned int kpool_lanes_count(unsigned long lanes)
{
	return (lanes * KPOOL_ALL_LANES) >> (BITS_PER_LONG - 8);
}

/* Between the order of significance and the order in memory. */
static __always_inline unsigned long kpool_lane_order(unsigned long lane)
{
	return IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? KPOOL_LANES - 1 - lane : lane;
}

static __always_inline unsigned long kpool_lane(unsigned long index)
{
	return 1UL << (kpool_lane_order(index % KPOOL_LANES) * 8);
}

/* Takes a lane out of a set that is not empty, and returns its index in the word. */
static __always_inline unsigned long kpool_lanes_pop(unsigned long *lanes)
{
	unsigned long lane = __ffs(*lanes) / 8;

	*lanes &= *lanes - 1;
	return kpool_lane_order(lane);
}

/* Moves those of @lanes that are in a state of @from to @to, and returns them. */
static __always_inline unsigned long kpool_restate(unsigned long *word, unsigned long lanes,
						   u8 from, u8 to)
{
	unsigned long old = READ_ONCE(*word), moved;

	do {
		moved = kpool_lanes_in(old, from) & lanes;
	} while (moved && !try_cmpxchg(word, &old, (old & ~(moved * 0xff)) | moved * to));
	return moved;
}

/* The same for lanes that are known to be in state @from, and that nobody else changes. */
static __always_inline void kpool_restate_own(unsigned long *word, unsigned long lanes, u8 from,
					      u8 to)
{
	unsigned long old = READ_ONCE(*word), flip = lanes * (from ^ to);

	while (flip && !try_cmpxchg(word, &old, old ^ flip))
		;
}

static inline unsigned int kpool_extent_words(const struct kpool_extent *extent)
{
	return DIV_ROUND_UP(extent->cells, KPOOL_LANES);
}

/* How many of the cells are in one of @states. */
unsigned int kpool_extent_count(const struct kpool_extent *extent, u8 states);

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

#define KPOOL_FIRST_BUCKETS 32

/* Every chain ends in this extent, which has no cell. That spares a hit a test for NULL. */
extern struct kpool_extent kpool_chain_end;

struct kpool_chains {
	unsigned long mask;
	struct kpool_key __rcu **buckets;
	struct rcu_head rcu;
};

struct kpool_map {
	struct kpool_chains __rcu *table;
	raw_spinlock_t *lock;
	unsigned long extents;
	struct kpool_chains *former;	/* still has extents, from bucket @moved on */
	unsigned long moved;
	struct kpool_blank *blanks;	/* the pages that the next table has so far */
	unsigned long nr_blanks;
	/* A small pool's table needs no allocation. */
	struct kpool_chains first;
	struct kpool_key __rcu *first_buckets[KPOOL_FIRST_BUCKETS];
};

/*
 * Neighbouring frames get neighbouring buckets, which never collide and share
 * cache lines. The second term spreads cells whose size is a power of two.
 */
static __always_inline struct kpool_key __rcu **kpool_bucket_of(const struct kpool_chains *table,
								unsigned long address)
{
	return &table->buckets[(address / KPOOL_FRAME + address / SZ_4M) & table->mask];
}

static __always_inline struct kpool_extent *kpool_extent_of(struct kpool_key *key)
{
	return container_of(key, struct kpool_extent, key);
}

static __always_inline struct kpool_key *kpool_chains_seek(const struct kpool_chains *table,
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

static __always_inline struct kpool_extent *kpool_chains_find(const struct kpool_chains *table,
							      unsigned long address,
							      unsigned long *offset)
{
	struct kpool_key *key = kpool_chains_seek(table, address, offset);

	if (key && !kpool_extent_of(key))
		__builtin_unreachable();
	return key ? kpool_extent_of(key) : NULL;
}

/* Without the lock: the extent in which a cell could start at @address, and how far in. */
static __always_inline struct kpool_extent *kpool_map_peek(struct kpool_map *map,
							   unsigned long address,
							   unsigned long *offset)
{
	return kpool_chains_find(rcu_dereference_sched(map->table), address, offset);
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
	return kpool_chains_find(map->former, address, offset);
}

static __always_inline struct kpool_chains *kpool_map_table(struct kpool_map *map)
{
	return rcu_dereference_protected(map->table, lockdep_is_held(map->lock));
}

static __always_inline void kpool_chains_link(struct kpool_chains *table, struct kpool_key *key)
{
	struct kpool_key __rcu **bucket = kpool_bucket_of(table, key->start);

	rcu_assign_pointer(key->next_in_map, rcu_dereference_protected(*bucket, true));
	rcu_assign_pointer(*bucket, key);
}

static __always_inline bool kpool_chains_unlink(struct kpool_chains *table,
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
	kpool_chains_link(kpool_map_table(map), key);
	map->extents++;
}

static __always_inline void kpool_map_remove(struct kpool_map *map, struct kpool_key *key)
{
	if (unlikely(!kpool_chains_unlink(kpool_map_table(map), key)))
		kpool_chains_unlink(map->former, key);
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

/*
 * A run is an extent that is cut into cells of one size class. It has the cells
 * that start in one frame, so a survivor pins no page that it does not touch.
 * The last cell may spill over into the next frame, which lets sizes that do
 * not divide a frame pack without waste. While that cell is free it can be
 * dropped from the run. A run of the larger classes has a single cell.
 *
 * A run with a free cell lies on a shelf. Each CPU that has a cache and each
 * owner has a shelf of its own, so that they seldom share a run, and there is a
 * common one for the rest. An empty run stays warm for its class until its space
 * is needed or it grows old.
 *
 * In a pool with owners, each medium cell that comes and goes would move its run
 * off a shelf and back. So some such runs rest instead: they stay on their shelves,
 * and go on a stack for others to find. Nobody takes a run off that stack when it
 * is used again, so whoever pops one must see whether it is still empty.
 *
 * Nothing here allocates or frees: the caller brings each descriptor, takes it
 * back when the run is released, and holds the pool's lock.
 */

/* The classes from here on are longer than a frame, and are called medium. */
#define KPOOL_FIRST_MEDIUM 56
#define KPOOL_MEDIUM_CLASSES (KPOOL_CLASSES - KPOOL_FIRST_MEDIUM)
#define KPOOL_RUN_CELLS	(KPOOL_FRAME / KPOOL_MIN_ALIGN)
#define KPOOL_RUN_WORDS	(KPOOL_RUN_CELLS / KPOOL_LANES)

/* The shape of a class's descriptors. The last entry is for large cells. */
struct kpool_shape {
	u16 most_cells;
	u16 descriptor_size;
	u32 states_size;		/* with their padding */
};

extern u16 kpool_class_sizes[KPOOL_CLASSES];
/* The size of a DMA pool's descriptors, less one. */
extern unsigned long kpool_dma_masks[KPOOL_CLASSES];

/* In a pool with owners, this follows an extent's states. */
struct kpool_claim {
	struct kpool_shelf *home;	/* its owner's, or NULL */
	struct list_head link;		/* among that owner's extents, or the mixed runs */
	struct kpool_extent *extent;
	u32 stamp;			/* see owned.h */
	u16 tags[];
};

/* What a pool has of one class. */
struct kpool_depot {
	unsigned long cells;
	unsigned long free;		/* not counting cached ones */
	struct kpool_extent *idle;	/* the run last emptied, still shelved; or a stack's top */
	struct hlist_head warm;		/* the other empty runs */
	u32 nr_warm;
	u32 unneeded;			/* the least that @nr_warm has been in this epoch */
};

struct kpool_runs {
	struct kpool_space *space;
	struct kpool_map *map;
	const struct kpool_shape *shapes;
	bool owned;
	bool dma;			/* the memory is a device's; see kpool_dma_distance() */
	struct kpool_shelf *__percpu *cpu_shelves;	/* NULL unless CPUs have shelves */
	struct list_head shelves;	/* the CPUs' and the owners' */
	unsigned int nr_shelves;
	struct list_head mixed;		/* the runs that one owner has taken from another */
	DECLARE_BITMAP(with_empty, KPOOL_CLASSES);	/* classes that may have an empty run */
	struct kpool_depot depot[KPOOL_CLASSES];
	u8 nr_resting[KPOOL_MEDIUM_CLASSES];
	struct kpool_shelf common;
};

static __always_inline size_t kpool_class_size(unsigned long class)
{
	return __kpool_at(kpool_class_sizes, class);
}

/* Cells of up to a page are aligned to the largest power of two that divides their size. */
static inline size_t kpool_class_align(unsigned int class, size_t granule)
{
	size_t size = kpool_class_size(class);

	return size <= PAGE_SIZE ? size & -size : granule;
}

static __always_inline bool kpool_extent_is_run(const struct kpool_extent *extent)
{
	return extent->class < KPOOL_CLASSES;
}

static __always_inline size_t kpool_extent_cell_size(const struct kpool_extent *extent)
{
	return kpool_extent_is_run(extent) ? kpool_class_size(extent->class) : extent->size;
}

static __always_inline struct kpool_claim *kpool_claim_of(const struct kpool_runs *runs,
							  struct kpool_extent *extent)
{
	return (void *)extent->words + runs->shapes[extent->class].states_size;
}

/*
 * In a DMA pool, a run's descriptor ends with what must be added to a cell's address
 * to get the device's. Its size is a power of two, to which kmalloc() aligns it. So
 * the pointer to a state, which a CPU's cache has at hand, leads there with no lookup.
 */
static __always_inline dma_addr_t *kpool_dma_distance(unsigned long class, const u8 *state)
{
	unsigned long last = (unsigned long)state | __kpool_at(kpool_dma_masks, class);

	return (dma_addr_t *)(last + 1) - 1;
}

/* If the backing maps its chunks, a run's descriptor ends with its chunk's shift instead. */
static __always_inline unsigned long *kpool_run_shift(const struct kpool_shape *shape,
						      struct kpool_extent *run)
{
	return (unsigned long *)((void *)run + shape->descriptor_size) - 1;
}

static __always_inline struct kpool_extent *kpool_run_first(struct hlist_head *list)
{
	return hlist_entry_safe(list->first, struct kpool_extent, shelf_link);
}

static __always_inline struct hlist_head *kpool_shelf_list(struct kpool_shelf *shelf,
							   unsigned long class)
{
	return shelf->partial + class;
}

static __always_inline void kpool_run_lost(struct kpool_runs *runs, struct kpool_extent *run,
					   unsigned int cells)
{
	__kpool_at(runs->depot, run->class).free -= cells;
	run->free -= cells;
	if (!run->free)
		hlist_del_init(&run->shelf_link);
}

/* The index of a free cell, of which there must be one. */
static __always_inline unsigned long kpool_run_pick(struct kpool_extent *run)
{
	unsigned long word = run->first_word, lanes;

	while (!(lanes = kpool_lanes_in(READ_ONCE(run->words[word]), KPOOL_FREE)))
		word++;
	run->first_word = word;
	return word * KPOOL_LANES + kpool_lanes_pop(&lanes);
}

/* Makes that cell live. In a pool with owners, the caller has given it its tag. */
static __always_inline void kpool_run_take(struct kpool_runs *runs, struct kpool_extent *run,
					   unsigned long index)
{
	lockdep_assert_held(runs->map->lock);
	/* Pairs with peek_at_cell(), which must not see the tag of the cell's last owner. */
	smp_store_release(&kpool_extent_states(run)[index], KPOOL_LIVE);
	kpool_run_lost(runs, run, 1);
}

/* For a run that was full or is now empty, and so changes its place. */
void kpool_run_reshelve(struct kpool_runs *runs, struct kpool_extent *run);

/* Notes @cells more free states, none before @index. The run is never released here. */
static __always_inline void kpool_run_gained(struct kpool_runs *runs, struct kpool_extent *run,
					     unsigned int cells, unsigned long index)
{
	lockdep_assert_held(runs->map->lock);
	run->first_word = min_t(unsigned long, run->first_word, index / KPOOL_LANES);
	run->free += cells;
	__kpool_at(runs->depot, run->class).free += cells;
	if (run->free == cells || run->free == run->cells)
		kpool_run_reshelve(runs, run);
}

/* Before the first pool is created. */
void kpool_classes_init(void);
/*
 * Fills in the smallest class that holds each size in whole multiples of @unit.
 * With @natural, that is always a power of two, whose cells are aligned to it.
 */
void kpool_classes_map(struct kpool_front *front, size_t unit, bool natural);

void kpool_runs_init(struct kpool_runs *runs, struct kpool_space *space, struct kpool_map *map,
		     const struct kpool_backing *backing);
/* Makes fresh memory of its shape's size a descriptor of @class. Needs no lock. */
void kpool_descriptor_init(const struct kpool_runs *runs, struct kpool_extent *extent,
			   unsigned int class);

/* Cuts @run from the gap before @next, and puts it on @shelf, which is the caller's own. */
void kpool_run_start(struct kpool_runs *runs, struct kpool_extent *run, struct kpool_extent *next,
		     size_t align, struct kpool_shelf *shelf);
/* Moves a run of @class that is warm or on the common shelf to @shelf. */
struct kpool_extent *kpool_run_adopt(struct kpool_runs *runs, unsigned int class,
				     struct kpool_shelf *shelf);

static __always_inline struct kpool_extent *kpool_run_at_hand(struct kpool_runs *runs,
							      unsigned long class,
							      struct kpool_shelf *shelf)
{
	struct kpool_extent *run = kpool_run_first(kpool_shelf_list(shelf, class));

	return likely(run) ? run : kpool_run_adopt(runs, class, shelf);
}

/* Looks at the next few of the other shelves for such a run, if sharing one is worth it. */
#define KPOOL_STEAL_PROBES 8
struct kpool_extent *kpool_run_steal(struct kpool_runs *runs, unsigned int class,
				     struct kpool_shelf *shelf, bool short_of_room);
/* Caches free cells in the slots from @slot up to @end at most, and returns the next slot. */
struct kpool_slot *kpool_run_fill(struct kpool_runs *runs, struct kpool_extent *run,
				  struct kpool_slot *slot, struct kpool_slot *end);
/* The cell of a medium run has grown, and the run is one no longer. */
void kpool_run_dissolve(struct kpool_runs *runs, struct kpool_extent *run);
/* Drops a free cell that spills over, so that the page under it can go back. */
void kpool_run_shorten(struct kpool_runs *runs, struct kpool_extent *run);

/*
 * Turns up to @most empty runs into gaps, and adds their descriptors to @released.
 * With @only_old, takes those that were not needed in the last epoch. Returns how many.
 */
unsigned int kpool_runs_release(struct kpool_runs *runs, unsigned int most, bool only_old,
				struct hlist_head *released);
void kpool_runs_new_epoch(struct kpool_runs *runs);
/* The bytes of the free cells, not counting cached ones, and of all cells. */
void kpool_runs_measure(const struct kpool_runs *runs, size_t *free, size_t *all);

/* @shelf is zeroed. An owner's also collects the extents that the owner has cells in. */
void kpool_shelf_add(struct kpool_runs *runs, struct kpool_shelf *shelf, bool of_owner);
/* From now on nobody steals from @shelf. */
void kpool_shelf_remove(struct kpool_runs *runs, struct kpool_shelf *shelf);
/* An owner gives up a run or a large cell, or a CPU a run. */
void kpool_extent_disown(struct kpool_runs *runs, struct kpool_extent *extent);

#endif /* KPOOL_POOL_BOOKS_H */
