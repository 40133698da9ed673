/* SPDX-License-Identifier: GPL-2.0 */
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
#ifndef KPOOL_POOL_RUN_H
#define KPOOL_POOL_RUN_H

#include <linux/percpu.h>

#include "map.h"
#include "owned.h"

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
struct kpool_stock {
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
	struct kpool_shelf *__percpu *cpu_shelves;	/* NULL without caches */
	struct list_head shelves;	/* the CPUs' and the owners' */
	unsigned int nr_shelves;
	struct list_head mixed;		/* the runs that one owner has taken from another */
	DECLARE_BITMAP(with_empty, KPOOL_CLASSES);	/* classes that may have an empty run */
	struct kpool_stock stock[KPOOL_CLASSES];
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
	__kpool_at(runs->stock, run->class).free -= cells;
	run->free -= cells;
	if (!run->free)
		hlist_del_init(&run->shelf_link);
}

/* Makes a free cell live, and returns its index. */
static __always_inline unsigned long kpool_run_take(struct kpool_runs *runs,
						    struct kpool_extent *run)
{
	unsigned long word = run->first_word, lanes, index;

	lockdep_assert_held(runs->map->lock);
	while (!(lanes = kpool_lanes_in(READ_ONCE(run->words[word]), KPOOL_FREE)))
		word++;
	run->first_word = word;
	index = word * KPOOL_LANES + kpool_lanes_pop(&lanes);
	WRITE_ONCE(kpool_extent_states(run)[index], KPOOL_LIVE);
	kpool_run_lost(runs, run, 1);
	return index;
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
	__kpool_at(runs->stock, run->class).free += cells;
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

#endif /* KPOOL_POOL_RUN_H */
