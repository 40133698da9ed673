/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pools whose cells have owners. This is all of the pool that the device sees,
 * beside those calls of <linux/kpool.h> that touch no cell: stats, usage,
 * set_limit, trim, next_chunk, next_cell, check and destroy.
 *
 * Each live cell carries a tag, a small number that the pool stores and
 * compares but does not interpret. An owner is a tag together with the runs
 * that it allocates from. Owners seldom share a run, so one that leaves visits
 * little more than its own cells.
 *
 * Only an owner's own allocations may ever be given its tag. Tags that belong
 * to no owner, such as one for shared cells, may be given to any cell. Every
 * owner leaves before the pool is destroyed.
 *
 * A driver that shares a pool is one of its owners, and calls <linux/kpool.h> as for
 * any pool. agent.c carries those calls out, with the help of the driver's agent.
 *
 * The pool's spinlock makes each call atomic, unless it is said to sleep. Only a
 * driver's free takes no such lock, so it must not race with the driver's own call
 * on the same cell.
 *
 * The calls return -EINVAL for an address that is not the start of a live cell, and
 * -EPERM for a cell whose tag is not the one given.
 */
#ifndef KPOOL_POOL_OWNED_H
#define KPOOL_POOL_OWNED_H

#include <linux/list.h>

#include "heap/heap.h"

/* Private to the pool, whose lock covers it: the runs with a free cell that one user has. */
struct kpool_shelf {
	struct list_head link;
	struct list_head extents;	/* an owner's runs and large cells, but for mixed runs */
	bool of_owner;
	bool shares_runs;		/* it may have cells in mixed runs */
	struct hlist_head partial[KPOOL_CLASSES];
};

/* The caller provides the memory. */
struct kpool_owner {
	struct kpool_shelf shelf;
	u16 tag;
};

/* @tag points into the books, and is good for as long as the cell is allocated. */
struct kpool_owned_cell {
	unsigned long start;
	size_t size;
	u16 *tag;
};

struct kpool_freed {
	unsigned int cells;
	size_t bytes;
};

/**
 * struct kpool_agent - What stands for a driver, and its shared heap, towards the pool.
 * @calls: What it does for the pool.
 * @owner: The driver's, which has joined.
 * @unit: The driver's cells are sized and aligned in multiples of this.
 * @damaged: Set once a page has had a memory error. Only @calls allocates from then on.
 * @uncached: The pool has seen that, and turned its caches off. It starts as 0.
 */
struct kpool_agent {
	const struct kpool_agent_calls *calls;
	struct kpool_owner *owner;
	size_t unit;
	const bool *damaged;
	int uncached;
};

/**
 * struct kpool_agent_calls - What an agent does. The first three work in any context.
 * @alloc: Allocates for the driver when no cell is at hand, and rounds *@size up to
 *	the cell's. Returns its pointer, or NULL.
 * @guess_address: The pool's address for a driver's pointer. For any other pointer,
 *	it may give any number. The pool's lock may be held.
 * @note_free: The driver has freed a cell that others can now have.
 * @trim: As kpool_trim().
 * @set_limit: As kpool_set_limit().
 * @quiesce: The driver is destroying the pool. Waits for the calls that the agent has
 *	prompted it to make, and prompts no more.
 * @leave: The driver has destroyed the pool, which has no agent any more. It may
 *	free the agent, and destroy the pool in earnest.
 */
struct kpool_agent_calls {
	void *(*alloc)(struct kpool_agent *agent, size_t *size, size_t align, gfp_t gfp);
	unsigned long (*guess_address)(struct kpool_agent *agent, const void *pointer);
	void (*note_free)(struct kpool_agent *agent);
	void (*trim)(struct kpool_agent *agent);
	int (*set_limit)(struct kpool_agent *agent, size_t limit);
	void (*quiesce)(struct kpool_agent *agent);
	void (*leave)(struct kpool_agent *agent);
};

/* Before the first pool is created, and after the last is destroyed. */
int __must_check kpool_pools_init(void);
void kpool_pools_exit(void);

/* @name may be empty. The books that creation needs are allocated with @gfp. */
struct kpool *__must_check kpool_create_on(struct kpool_origin *origin, const char *name,
					   const struct kpool_config *config, gfp_t gfp);
/* Has @pool, which may be an error pointer, destroyed when @dev is unbound. */
struct kpool *kpool_manage(struct device *dev, struct kpool *pool);
/* As kpool_check(), but gives -EINTR once @give_up, which must not sleep, returns true. */
int kpool_check_unless(struct kpool *pool, bool (*give_up)(void));
/* As kpool_trim(), but stops after @enough bytes, and returns how many went. */
size_t kpool_trim_some(struct kpool *pool, size_t enough);
/* The bytes of its chunks, and how many of those its runs and large cells have. A hint. */
void kpool_owned_space(const struct kpool *pool, size_t *all, size_t *used);
/* Counts and traces a refused allocation. */
void kpool_refuse(struct kpool *pool, size_t size);
/* The same for a refused free. */
void kpool_note_bad_free(struct kpool *pool);

/* Before the driver has the pool, whose backing is cached, has owners and maps its chunks. */
void kpool_set_agent(struct kpool *pool, struct kpool_agent *agent);
/* What such a pool takes at its creation for the CPUs, whether they use it or not. */
size_t kpool_caches_cost(void);
/* Gives NULL for an error pointer, or a pool that no driver shares. */
struct kpool_agent *kpool_agent_of(const struct kpool *pool);
/* The address of one of the driver's live cells, or 0 for anything else. Any context. */
unsigned long kpool_agent_address(struct kpool *pool, const void *cell);
/* The bytes that the driver has allocated, less those that it has freed itself. A hint. */
long kpool_agent_bytes(struct kpool *pool);
/* Where the backing has mapped @address for a driver, or NULL if it lies in no chunk. */
void *kpool_owned_pointer(struct kpool *pool, unsigned long address);

void kpool_owner_join(struct kpool *pool, struct kpool_owner *owner, u16 tag);

/*
 * Decides what becomes of a leaving owner's cells within one stretch, which is
 * a run or a large cell; they are @bytes in all. Returns 0 to have them freed,
 * or else their new tag. It is called with no lock held, and may sleep.
 */
typedef u16 kpool_verdict_fn(void *arg, unsigned long start, size_t size, size_t bytes);

/* Disposes of the cells that have the owner's tag. @verdict may be NULL. Sleeps. */
void kpool_owner_leave(struct kpool *pool, struct kpool_owner *owner, kpool_verdict_fn *verdict,
		       void *arg);
/* Frees the cells with @tag in the stretch that a verdict was given on. Returns their bytes. */
size_t kpool_owned_free_stretch(struct kpool *pool, unsigned long start, u16 tag);

/*
 * Allocates a cell for @owner and gives it @tag. Sleeps if @gfp allows. Returns -EINVAL
 * for size 0 or a bad alignment, or -ENOMEM, which the caller counts if it is final.
 */
int __must_check kpool_owned_alloc(struct kpool *pool, struct kpool_owner *owner, size_t size,
				   size_t align, u16 tag, gfp_t gfp, struct kpool_owned_cell *cell);
/*
 * The fast paths of that, for a valid @align: small cells from the runs at hand.
 * The second returns how many of @sizes it served, in order.
 */
bool __must_check kpool_owned_take(struct kpool *pool, struct kpool_owner *owner, u64 size,
				   size_t align, u16 tag, struct kpool_owned_cell *cell);
unsigned int __must_check kpool_owned_take_many(struct kpool *pool, struct kpool_owner *owner,
						const u64 *sizes, size_t align, u16 tag,
						struct kpool_owned_cell *cells, unsigned int count);
/* Returns the size of the cell. */
ssize_t kpool_owned_free(struct kpool *pool, unsigned long start, u16 tag);
/* Stops at the first error. Keep @count small in both batched calls: interrupts are off. */
int kpool_owned_free_many(struct kpool *pool, unsigned long base, const u64 *offsets,
			  unsigned int count, u16 tag, struct kpool_freed *freed);
/*
 * Grows a cell of more than 4 KiB to at least @size bytes where it lies, and returns
 * its size. Sleeps if @gfp allows, and meanwhile other calls see no cell there.
 * Gives -ENOSPC if the space behind the cell is taken, or -ENOMEM.
 */
ssize_t kpool_owned_grow(struct kpool *pool, unsigned long start, u16 tag, size_t size, gfp_t gfp);
int __must_check kpool_owned_find(struct kpool *pool, unsigned long start, u16 *tag, size_t *size);
int __must_check kpool_owned_retag(struct kpool *pool, unsigned long start, u16 old, u16 new,
				   struct kpool_owned_cell *cell);
/* Offsets lie @stride words apart. Stops at the first error; *@count becomes the number done. */
int __must_check kpool_owned_retag_many(struct kpool *pool, unsigned long base, const u64 *offsets,
					unsigned int stride, unsigned int *count, u16 old, u16 new,
					struct kpool_owned_cell *cells);

/*
 * Each stretch has a stamp, which the pool does not interpret either. It is 0 or
 * one that was given earlier. These two take the start of any live cell in it.
 */
bool __must_check kpool_owned_stretch(struct kpool *pool, unsigned long cell, unsigned long *start,
				      size_t *size, u32 *stamp);
void kpool_owned_stamp(struct kpool *pool, unsigned long cell, u32 stamp);

/* An order is a cell's distance from a base, plus one of these. */
#define KPOOL_ORDER_RETAG	1ULL
#define KPOOL_ORDER_FREE	2ULL
#define KPOOL_ORDER_MASK	15ULL

struct kpool_orders {
	unsigned long base;
	u16 owner, given;		/* a cell with the first tag may be given the second */
	u16 first_freeable;		/* one with this tag or a higher may be freed, */
	u32 stamp;			/* if its stretch has this stamp */
	struct kpool_freed retagged, freed;	/* the results */
};

/* Returns how many @orders it carried out, before one that @rules forbid. Keep @count small. */
unsigned int kpool_owned_obey(struct kpool *pool, const u64 *orders, unsigned int count,
			      struct kpool_orders *rules);

/* Is called with no lock held, so the cell may have changed. Returns whether to go on. */
typedef bool kpool_visit_fn(void *arg, unsigned long start, size_t size);

/* Visits the cells whose tag is @first or higher, but not @except. Sleeps. */
void kpool_owned_walk(struct kpool *pool, u16 first, u16 except, kpool_visit_fn *visit, void *arg);

#endif /* KPOOL_POOL_OWNED_H */
