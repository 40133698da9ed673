/* SPDX-License-Identifier: GPL-2.0 */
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
#ifndef KPOOL_POOL_EXTENT_H
#define KPOOL_POOL_EXTENT_H

#include <linux/atomic.h>
#include <linux/bitmap.h>
#include <linux/bitops.h>
#include <linux/kpool.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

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
	u8 resting : 1;			/* a run: it is on its class's stack; see run.h */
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
	union {
		dma_addr_t dma;		/* in a DMA pool, the device's address of @start */
		unsigned long shift;	/* from its addresses to those that the backing mapped */
	};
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

#endif /* KPOOL_POOL_EXTENT_H */
