/* SPDX-License-Identifier: GPL-2.0 */
/* An arena that processes share: its savepoints and its root. See shared_arena.c. */
#ifndef KPOOL_DEVICE_SHARED_ARENA_H
#define KPOOL_DEVICE_SHARED_ARENA_H

#include "pool/owned.h"
#include "table.h"
#include "window.h"

/**
 * struct kpool_shared_arena - What the device adds to an arena.
 * @arena: The arena.
 * @window: Its pages.
 * @lock: The shared heap's lock. It covers the arena too.
 * @savepoints: By ticket.
 * @newest: The last savepoint, which leads to the older ones.
 * @last_ticket: The last savepoint's name.
 * @root: An offset, or 0.
 * @generation: Counts resets and rewinds.
 * @changes: Counts those, saves and allocations.
 * @writers: Writable handles.
 * @suspect: The first so many bytes in use may be pinned by a departed handle.
 */
struct kpool_shared_arena {
	struct kpool_arena *arena;
	struct kpool_window *window;
	struct mutex *lock;		/* covers all below */
	struct kpool_table savepoints;
	struct kpool_savepoint *newest;
	u64 last_ticket;
	u64 root;
	u64 generation;
	u64 changes;
	unsigned int writers;
	size_t suspect;
};

/* Lets an allocation be taken back, if nothing else has happened since. */
struct kpool_undo {
	struct kpool_arena_mark before;
	u64 changes;
};

void kpool_shared_arena_init(struct kpool_shared_arena *shared, struct mutex *lock,
			     struct kpool_window *window);

/* The rest need the lock, and give the errnos of the ioctls. */

/* Allocates @sizes in order, up to the first that fails. Returns how many it served. */
unsigned int kpool_shared_arena_alloc(struct kpool_shared_arena *shared, const u64 *sizes,
				      size_t align, struct kpool_owned_cell *cells,
				      unsigned int count, struct kpool_undo *undo);
/* After a refusal: gives up the unused reserve if that may make room for @size bytes. */
bool kpool_shared_arena_trade_reserve(struct kpool_shared_arena *shared, u64 size);
void kpool_shared_arena_undo(struct kpool_shared_arena *shared, const struct kpool_undo *undo);

int kpool_shared_arena_save(struct kpool_shared_arena *shared, u64 *ticket);
int kpool_shared_arena_rewind(struct kpool_shared_arena *shared, u64 ticket);
int kpool_shared_arena_reset(struct kpool_shared_arena *shared);

void kpool_shared_arena_join(struct kpool_shared_arena *shared, bool writer);
void kpool_shared_arena_leave(struct kpool_shared_arena *shared, bool writer);
/* Frees the savepoints. */
void kpool_shared_arena_clear(struct kpool_shared_arena *shared);
/* Drops the lock and takes it again as it goes. Stops early if the arena changes meanwhile. */
int kpool_shared_arena_check(struct kpool_shared_arena *shared);

#endif /* KPOOL_DEVICE_SHARED_ARENA_H */
