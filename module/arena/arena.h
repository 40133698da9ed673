/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_ARENA_ARENA_H
#define KPOOL_ARENA_ARENA_H

#include <linux/atomic.h>
#include <linux/container_of.h>

#include "heap/backing.h"
#include "heap/registry.h"

/* Lives in the arena's own memory. */
struct kpool_action {
	struct kpool_action *next;
	void (*run)(void *data);
	void *data;
	size_t used_after;	/* the bytes in use once this record was allocated */
};

/* An arena from kpool_arena_create(). Its buffer is its reserve. */
struct kpool_listed_arena {
	struct kpool_arena arena;
	struct kpool_identity identity;
	atomic_t watchers;
	spinlock_t watch_lock;		/* the block lists, while there are watchers */
	unsigned long generation;	/* counts the blocks that have left a list */
};

static inline struct kpool_listed_arena *kpool_listed_arena(struct kpool_arena *arena)
{
	return container_of(arena, struct kpool_listed_arena, arena);
}

/* @name may be empty. The books that creation needs are allocated with @gfp. */
struct kpool_arena *__must_check kpool_arena_create_on(struct kpool_origin *origin,
						       const char *name,
						       const struct kpool_config *config,
						       gfp_t gfp);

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
