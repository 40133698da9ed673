/* SPDX-License-Identifier: GPL-2.0 */
/* Runs: extents that are cut into small cells of one class. */
#ifndef KPOOL_POOL_RUN_H
#define KPOOL_POOL_RUN_H

#include "chunk.h"

#define KPOOL_RUN_WORDS (KPOOL_RUN_CELLS / KPOOL_LANES)

struct kpool_run {
	/* Constant once the run is in the address map. */
	unsigned long start;
	u32 reciprocal;			/* 2^32 / the cell size, rounded up */
	u16 length;			/* of the cells, without the slack after them */
	u16 cells;
	u16 meta_size;
	u8 class;
	u8 frames;

	u16 free;
	u16 first_word;			/* no word before it has a free cell */
	struct kpool_extent *extent;
	struct hlist_head *home;	/* its list while @free > 0: a shelf's, or the warm one */
	union {
		struct hlist_node link;
		struct rcu_head rcu;
	};
	/* A byte a cell, padded with zeroes to a word. Over a source, the tags follow. */
	unsigned long words[];
};

/* Whole cache lines, so that two CPUs' runs do not share one. */
static inline size_t kpool_run_meta_size(size_t cells, bool tagged)
{
	size_t bytes = sizeof(struct kpool_run) + ALIGN(cells, KPOOL_LANES) +
		       (tagged ? cells * sizeof(u16) : 0);

	return kmalloc_size_roundup(ALIGN(bytes, 64));
}

static inline unsigned int kpool_run_words(const struct kpool_run *run)
{
	return DIV_ROUND_UP(run->cells, KPOOL_LANES);
}

static __always_inline u8 *kpool_run_states(struct kpool_run *run)
{
	return (u8 *)run->words;
}

static inline u16 *kpool_run_tags(struct kpool_run *run)
{
	return (u16 *)&run->words[kpool_run_words(run)];
}

static inline size_t kpool_run_cell_size(const struct kpool_run *run)
{
	return kpool_classes[run->class].size;
}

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

/* Without the pool's lock. @shortest is for when memory is tight. */
struct kpool_run *kpool_run_create(struct kpool *pool, unsigned int class, bool shortest,
				   gfp_t gfp);
void kpool_run_destroy(struct kpool *pool, struct kpool_run *run);

/* The rest need the lock. */

static __always_inline struct hlist_head *kpool_run_home(struct kpool *pool, unsigned int class)
{
	struct kpool_shelf *shelf = pool->cpus ? &this_cpu_ptr(pool->cpus)->shelf : &pool->shelf;

	return &shelf->partial[class];
}

static __always_inline struct kpool_run *kpool_run_first(struct hlist_head *home)
{
	return hlist_entry_safe(home->first, struct kpool_run, link);
}

static inline struct kpool_run *kpool_run_at(struct kpool *pool, struct kpool_chunk *chunk,
					     unsigned long address)
{
	if (chunk->tenure == KPOOL_SOLO)
		return NULL;
	return rcu_dereference_protected(*kpool_chunk_run_slot(chunk, address),
					 lockdep_is_held(&pool->lock));
}

/* NULL unless @extent is a run. */
static inline struct kpool_run *kpool_extent_run(struct kpool *pool, struct kpool_extent *extent)
{
	if (extent->state != KPOOL_EXTENT_RUN)
		return NULL;
	return kpool_run_at(pool, kpool_extent_chunk(extent), kpool_extent_address(extent));
}

static __always_inline void kpool_run_lost(struct kpool *pool, struct kpool_run *run,
					   unsigned int cells)
{
	pool->stock[run->class].free -= cells;
	run->free -= cells;
	if (!run->free)
		hlist_del_init(&run->link);
}

/* Makes a free cell live, and returns its index. */
static __always_inline unsigned long kpool_run_take(struct kpool *pool, struct kpool_run *run)
{
	unsigned long word = run->first_word, lanes, index;

	while (!(lanes = kpool_lanes_in(READ_ONCE(run->words[word]), KPOOL_FREE)))
		word++;
	run->first_word = word;
	index = word * KPOOL_LANES + kpool_lanes_pop(&lanes);
	WRITE_ONCE(kpool_run_states(run)[index], KPOOL_LIVE);
	kpool_run_lost(pool, run, 1);
	return index;
}

void kpool_run_emptied(struct kpool *pool, struct kpool_run *run);

/* Notes @cells more free states, none before @index. Never releases @run itself. */
static __always_inline void kpool_run_gained(struct kpool *pool, struct kpool_run *run,
					     unsigned int cells, unsigned long index)
{
	if (!run->free)
		hlist_add_head(&run->link, run->home);
	run->first_word = min_t(unsigned long, run->first_word, index / KPOOL_LANES);
	run->free += cells;
	pool->stock[run->class].free += cells;
	if (run->free == run->cells)
		kpool_run_emptied(pool, run);
}

static __always_inline void kpool_run_put(struct kpool *pool, struct kpool_run *run,
					  unsigned long index)
{
	WRITE_ONCE(kpool_run_states(run)[index], KPOOL_FREE);
	kpool_run_gained(pool, run, 1, index);
}

void kpool_run_start(struct kpool *pool, struct kpool_run *run, struct kpool_extent *extent);
/* Moves a warm run, or another CPU's, to this CPU's shelf. */
struct kpool_run *kpool_run_adopt(struct kpool *pool, unsigned int class, bool thorough);
/* Caches free cells in the slots from @slot up to @end at most, and returns the next slot. */
struct kpool_slot *kpool_run_fill(struct kpool *pool, struct kpool_run *run,
				  struct kpool_slot *slot, struct kpool_slot *end);
bool kpool_runs_release_idle(struct kpool *pool);
unsigned int kpool_run_count(const struct kpool_run *run, u8 states);

#endif /* KPOOL_POOL_RUN_H */
