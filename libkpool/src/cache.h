/* SPDX-License-Identifier: MIT */
/*
 * A thread's cache of free cells: a stack for each class.
 *
 * The owner pushes and pops with no lock and no barrier, yet another thread can
 * drain the cache, without waiting for the owner to run. It closes the cache, so
 * that floor[] fails every pop and ceiling[] every push; has membarrier(2) put a
 * barrier into the owner; and then takes the cells below top[].
 *
 * A pop lowers the top before it reads the floor. So either the drainer sees the
 * lowered top and leaves that cell, or the owner sees the raised floor and gives up.
 * A push that was under way lands above what the drainer saw, and waits for the
 * next drain. Only the owner writes top[], and only the owner reopens.
 *
 * A cache of zeroes is closed, empty and unlocked. That is how it starts, and how
 * fork() leaves it in a child.
 */
#ifndef LIBKPOOL_CACHE_H
#define LIBKPOOL_CACHE_H

#include "process.h"

/* The most cells in one stack. */
#define STACK_MAX 128

struct cached_cell {
	void *cell;
	union record *record;
};

#define PLACE sizeof(struct cached_cell)

/* What only the slow paths need to know of a stack. cache.c explains the terms. */
struct stack {
	/* The oldest cell that no drain has taken. */
	uintptr_t bottom;
	size_t depth;
	size_t bought;
	size_t lent;
	/* The cells that this thread took from the kernel, less those that it gave back. */
	size_t taken;
	/* The refills since the stack last overflowed. */
	size_t refills;
	/* The greatest alignment that was asked of this class, which refills then ask for. */
	size_t align;
};

/* The arrays hold addresses in places[]. CLASS_NONE and CLASS_LARGE are always closed. */
struct cache {
	/* One past the newest cell. */
	uintptr_t top[CLASSES];
	/* The stack's first place; UINTPTR_MAX when closed. */
	uintptr_t floor[CLASSES];
	/* One past its last place; 0 when closed. */
	uintptr_t ceiling[CLASSES];

	/* It covers all that is done to the cache, but for a push and a pop. */
	pthread_mutex_t lock;
	bool open;
	/* The sums over the stacks of their depths in bytes, and of what they were lent. */
	size_t bytes;
	size_t lent;
	struct stack stacks[CLASSES];

	struct cached_cell places[];
};

static inline struct cache *own_cache(struct kpool *pool)
{
	return pool->caches[libkpool_slot];
}

static inline struct cached_cell *cell_at(uintptr_t place)
{
	return (struct cached_cell *)place;
}

/*
 * Fails too if the newest cell has any bit of @misaligned in its address, or if
 * @barred is all ones. Here and in cache_push(), the fence makes the compiler read the
 * bound afresh.
 */
static inline bool cache_pop(struct cache *cache, size_t cls, uintptr_t misaligned,
			     uintptr_t barred, void **cell)
{
	uintptr_t top = cache->top[cls];

	WRITE_ONCE(cache->top[cls], top - PLACE);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(top <= (cache->floor[cls] | barred) ||
		     (uintptr_t)cell_at(top)[-1].cell & misaligned)) {
		store_release(cache->top[cls], top);
		return false;
	}
	books_enter(cell_at(top)[-1].record, cls);
	*cell = cell_at(top)[-1].cell;
	return true;
}

static inline bool cache_push(struct cache *cache, size_t cls, void *cell, union record *record)
{
	uintptr_t top;

	atomic_signal_fence(memory_order_seq_cst);
	top = cache->top[cls];
	if (unlikely(top >= cache->ceiling[cls]))
		return false;
	cell_at(top)->cell = cell;
	cell_at(top)->record = record;
	store_release(cache->top[cls], top + PLACE);
	return true;
}

/* These follow a pop or a push that failed. On NULL or false the caller asks the kernel itself. */
void *libkpool_cache_refill(struct kpool *pool, unsigned int cls, size_t align);
bool libkpool_cache_flush(struct kpool *pool, unsigned int cls, void *cell, union record *record);

/* Notes that @bytes went to or came from the kernel, and now and then looks at the heap. */
void libkpool_caches_note_traffic(struct kpool *pool, size_t bytes);
/* Reads the heap's limit and room afresh, and fits the caches to them. */
void libkpool_look_at_heap(struct kpool *pool);
/* Follows ENOMEM. It drains all, and lets nothing be cached until the next look at the heap. */
void libkpool_caches_reclaim(struct kpool *pool);

/* Whether a thread's cache has @cell, which is @size long. The answer may be out of date. */
bool libkpool_caches_have(struct kpool *pool, const void *cell, size_t size);

void libkpool_cache_drain(struct kpool *pool, size_t slot);
void libkpool_caches_drain(struct kpool *pool);

void libkpool_caches_init(struct kpool *pool, const struct kpool_ioc_info *info);
/* Resets the allowance in a child, whose caches fork() has wiped. */
void libkpool_caches_restart(struct kpool *pool);
/* Frees the caches but not their cells, which go with the handle. No thread may be using them. */
void libkpool_caches_destroy(struct kpool *pool);

#endif /* LIBKPOOL_CACHE_H */
