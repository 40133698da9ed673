/* SPDX-License-Identifier: GPL-2.0 */
/* The heaps that have a name and a number, and what an observer may read of them. */
#ifndef KPOOL_HEAP_LISTING_H
#define KPOOL_HEAP_LISTING_H

#include <linux/kpool.h>
#include <linux/spinlock.h>

#define KPOOL_NAME_SIZE 32

struct kpool_listing {
	u64 id;				/* from 1, never used again */
	char name[KPOOL_NAME_SIZE];
	struct kpool_heap *heap;
	struct kpool *pool;		/* one of these two is NULL */
	struct kpool_arena *arena;
	void *observer_data;
	bool shared;			/* many may charge at once, under @charge_lock */
	spinlock_t charge_lock;		/* innermost of the core's locks */
};

/*
 * @add sees a complete heap, in its creator's context, and may refuse it with
 * an errno. @remove comes before any of it is torn down. Both may sleep.
 */
struct kpool_observer {
	int (*add)(struct kpool_listing *listing, gfp_t gfp);
	void (*remove)(struct kpool_listing *listing);
};

/* Set before the first heap exists and cleared after the last. */
void kpool_set_observer(const struct kpool_observer *observer);

bool kpool_name_valid(const char *name);
int __must_check kpool_listing_init(struct kpool_listing *listing, struct kpool_heap *heap,
				    const char *name);
int __must_check kpool_listing_add(struct kpool_listing *listing, gfp_t gfp);
void kpool_listing_remove(struct kpool_listing *listing);
void kpool_listing_stats(const struct kpool_listing *listing, struct kpool_stats *stats);

/* The arenas from kpool_arena_init() that hold a block, and their usage. */
void kpool_unlisted_totals(unsigned long *arenas, size_t *usage);

/*
 * Listing a created arena's blocks beside its writer, who takes a lock only
 * while somebody watches. Watching waits for an RCU grace period. A listing
 * ends early if the arena gives up or reuses a block meanwhile.
 */
struct kpool_block_cursor {
	struct kpool_chunk_info info;	/* a block's used bytes come first in it */
	struct kpool_block *next;
	unsigned long generation;
	unsigned int stage;
};

void kpool_arena_watch(struct kpool_arena *arena);
void kpool_arena_unwatch(struct kpool_arena *arena);
/* Zero @cursor to start. */
bool kpool_arena_next_block(struct kpool_arena *arena, struct kpool_block_cursor *cursor);

#endif /* KPOOL_HEAP_LISTING_H */
