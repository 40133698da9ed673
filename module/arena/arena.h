/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An arena hands out memory by moving a cursor through a block, and frees it
 * only by going back to an earlier point. It has one writer at a time, and takes
 * no lock for it.
 *
 * A block is one allocation from the backing. It is on one of three lists.
 * Bumped blocks are those that the cursor has been in. A large request gets an
 * own block, and the cursor stays where it was. Warm blocks are empty, and wait
 * for the next round. Before any block, the cursor goes through the arena's
 * buffer: its caller's memory, or a named arena's reserve.
 */
#ifndef KPOOL_ARENA_ARENA_H
#define KPOOL_ARENA_ARENA_H

#include <linux/atomic.h>
#include <linux/container_of.h>

#include "heap/heap.h"

#define KPOOL_BLOCK_FIRST SZ_4K

/*
 * A block's header lies at its front if the backing is touchable, and otherwise in
 * the books. Under init_on_alloc the unused part of a touchable block is all zero.
 */
struct kpool_block {
	struct kpool_block *next;
	unsigned long start;
	size_t used_before;	/* the arena's bytes in use when it took this block */
	unsigned long resume;	/* a bumped block's: the cursor in the block before */
	u32 size;		/* as charged, with the header if that is in front; 0: an offcut */
	u32 room;		/* from @start */
	u32 filled;		/* from @start; stale while the block has the cursor */
	bool plain;		/* first-block size, any node, no cgroup: fit for any arena */
};

/*
 * Most short-lived arenas need just one block, and the slab allocator's round
 * trip would be half of their whole cost. So each CPU keeps one plain block.
 */
DECLARE_PER_CPU(struct kpool_block *, kpool_spare_block);

/* Lives in the arena's own memory. */
struct kpool_action {
	struct kpool_action *next;
	void (*run)(void *data);
	void *data;
	size_t used_after;	/* the bytes in use once this record was allocated */
};

/* An arena from kpool_arena_create(). Its buffer is its reserve. */
struct kpool_named_arena {
	struct kpool_arena arena;
	struct kpool_identity identity;
	atomic_t watchers;
	spinlock_t watch_lock;		/* the block lists, while there are watchers */
	unsigned long generation;	/* counts the blocks that have left a list */
	size_t traded;			/* the bytes that its reserve lacks */
};

static inline struct kpool_named_arena *kpool_named_arena(struct kpool_arena *arena)
{
	return container_of(arena, struct kpool_named_arena, arena);
}

/* @name may be empty. The books that creation needs are allocated with @gfp. */
struct kpool_arena *__must_check kpool_arena_create_on(struct kpool_origin *origin,
						       const char *name,
						       const struct kpool_config *config,
						       gfp_t gfp);

/* For the writer: gives back the warm blocks. */
void kpool_arena_trim(struct kpool_arena *arena);
/*
 * For the writer of a named arena whose backing is divisible and can extend, so
 * that its reserve never lowers its capacity. The first gives back the pages of
 * the reserve that are not in use, if those are at least @needed bytes. The second
 * takes them again if it can; the arena must have been reset. Both may sleep.
 */
bool kpool_arena_trade_reserve(struct kpool_arena *arena, size_t needed);
void kpool_arena_restore_reserve(struct kpool_arena *arena, gfp_t gfp);

/* For the writer: the allocation that was just refused does not count as a failure. */
static inline void kpool_arena_forget_refusal(struct kpool_arena *arena)
{
	WRITE_ONCE(arena->failures, arena->failures - 1);
}

/*
 * Reading a named arena's blocks beside its writer, who takes a lock only while
 * somebody watches. Watching waits for an RCU grace period. The reading ends
 * early if the arena gives up or reuses a block meanwhile.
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

/* After the last arena is gone. */
void kpool_arenas_exit(void);

/* The arena must be empty. */
void kpool_arena_set_buffer(struct kpool_arena *arena, unsigned long start, size_t size);

#endif /* KPOOL_ARENA_ARENA_H */
