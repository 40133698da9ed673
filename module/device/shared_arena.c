// SPDX-License-Identifier: GPL-2.0
/*
 * An arena has one writer at a time and trusts it. Processes take turns at it
 * under their shared heap's lock, and are not trusted. The arena would go back
 * to any savepoint that it is given, so a process gets only a ticket for one.
 * The savepoints form a stack, and going back pops those that it makes stale.
 *
 * Arena memory has no owner, and outlives the handle that allocated it. So a
 * handle's departure frees nothing, but its I/O may still be under way when the
 * arena goes back. The memory that was in use at that time is suspect, and is
 * inspected for pins before it is used again.
 */
#include <linux/random.h>

#include "arena/arena.h"
#include "shares.h"

struct kpool_savepoint {
	struct kpool_node node;		/* the key is its ticket */
	struct kpool_savepoint *older;
	struct kpool_arena_mark point;
	u64 root;
};

void kpool_shared_arena_init(struct kpool_shared_arena *shared, struct mutex *lock,
			     struct kpool_window *window)
{
	*shared = (struct kpool_shared_arena){ .window = window, .lock = lock };
	kpool_table_init(&shared->savepoints, window->payer);
	/* At random, so that another heap's ticket is stale here. */
	shared->last_ticket = get_random_u64() >> 2;
}

/* Bytes on a poisoned page are skipped: they stay allocated, and nobody learns of them. */
static unsigned long alloc_sound_bytes(struct kpool_shared_arena *shared, size_t size, size_t align)
{
	unsigned long start;

	do
		start = (unsigned long)kpool_arena_alloc_aligned(shared->arena, size, align,
								 KPOOL_GFP);
	while (start && !kpool_window_fit_for_use(shared->window, start, size));
	return start;
}

unsigned int kpool_shared_arena_alloc(struct kpool_shared_arena *shared, const u64 *sizes,
				      size_t align, struct kpool_owned_cell *cells,
				      unsigned int count, struct kpool_undo *undo)
{
	struct kpool_bill bill;
	unsigned int got;

	lockdep_assert_held(shared->lock);
	kpool_bill_open(&bill, shared->window->payer, 0);
	undo->before = kpool_arena_save(shared->arena);
	for (got = 0; got < count && sizes[got]; got++) {
		cells[got].start = alloc_sound_bytes(shared, sizes[got], align);
		cells[got].size = sizes[got];
		if (!cells[got].start)
			break;
	}
	undo->changes = ++shared->changes;
	kpool_bill_close(&bill);
	return got;
}

bool kpool_shared_arena_trade_reserve(struct kpool_shared_arena *shared, u64 size)
{
	size_t room = kpool_payer_room(shared->window->payer), needed;

	lockdep_assert_held(shared->lock);
	if (size > KPOOL_SIZE_MAX)
		return false;
	/* If the limits had room, a cgroup or the machine refused, and may lack all of it. */
	needed = PAGE_ALIGN(size) + 2 * sizeof(struct kpool_block);
	return kpool_arena_trade_reserve(shared->arena, room < needed ? needed - room : size);
}

void kpool_shared_arena_undo(struct kpool_shared_arena *shared, const struct kpool_undo *undo)
{
	lockdep_assert_held(shared->lock);
	if (shared->changes == undo->changes)
		kpool_arena_rewind(shared->arena, undo->before);
}

static int push_savepoint(struct kpool_shared_arena *shared)
{
	enum kpool_need need = kpool_need_for_record(&shared->savepoints);
	struct kpool_payer *payer = shared->window->payer;
	struct kpool_savepoint *savepoint;

	savepoint = kpool_record_alloc(payer, sizeof(*savepoint), need);
	if (!savepoint)
		return -ENOMEM;
	*savepoint = (struct kpool_savepoint){
		.node.key = ++shared->last_ticket,
		.older = shared->newest,
		.point = kpool_arena_save(shared->arena),
		.root = shared->root,
	};
	if (kpool_table_insert(&shared->savepoints, &savepoint->node, need)) {
		kpool_record_free(payer, savepoint, sizeof(*savepoint));
		return -ENOMEM;
	}
	shared->newest = savepoint;
	return 0;
}

static void pop_savepoints(struct kpool_shared_arena *shared, const struct kpool_savepoint *until)
{
	lockdep_assert_held(shared->lock);
	shared->changes++;
	while (shared->newest != until) {
		struct kpool_savepoint *savepoint = shared->newest;

		shared->newest = savepoint->older;
		kpool_table_remove(&shared->savepoints, &savepoint->node);
		kpool_record_free(shared->window->payer, savepoint, sizeof(*savepoint));
		cond_resched();
	}
}

int kpool_shared_arena_save(struct kpool_shared_arena *shared, u64 *ticket)
{
	struct kpool_savepoint *newest = shared->newest;

	lockdep_assert_held(shared->lock);
	if ((!newest || newest->root != shared->root ||
	     newest->point.used != kpool_arena_used(shared->arena)) && push_savepoint(shared))
		return -ENOMEM;
	shared->changes++;
	*ticket = shared->newest->node.key;
	return 0;
}

/*
 * The arena has just freed suspect memory. Its warm blocks go back to the window,
 * which looks after pins. That leaves the rest of the cursor's block. A pinned
 * page there is replaced if it can be, and otherwise skipped until the next time.
 */
static void avoid_pinned_pages(struct kpool_shared_arena *shared)
{
	struct kpool_arena *arena = shared->arena;
	unsigned long past_pins = 0;

	kpool_arena_trim(arena);
	if (arena->cursor < arena->end)
		past_pins = kpool_window_inspect(shared->window, arena->cursor,
						 arena->end - arena->cursor, KPOOL_PINNED, true);
	past_pins = min(past_pins, arena->end);
	/* What is skipped fits the cursor's block, so this does not fail. */
	if (!past_pins || kpool_arena_alloc_aligned(arena, past_pins - arena->cursor, 1, KPOOL_GFP))
		shared->suspect = kpool_arena_used(arena);
}

/* Goes to the very start if @savepoint is NULL. */
static int rewind_shared_arena(struct kpool_shared_arena *shared,
			       const struct kpool_savepoint *savepoint)
{
	int err = 0;

	if (shared->writers > 1)
		return -EBUSY;
	pop_savepoints(shared, savepoint);
	shared->root = savepoint ? savepoint->root : 0;
	shared->generation++;
	if (savepoint)
		err = kpool_arena_rewind(shared->arena, savepoint->point);
	else
		kpool_arena_reset(shared->arena);
	if (shared->suspect > kpool_arena_used(shared->arena))
		avoid_pinned_pages(shared);
	if (!savepoint)
		kpool_arena_restore_reserve(shared->arena, KPOOL_GFP);
	return err;
}

int kpool_shared_arena_rewind(struct kpool_shared_arena *shared, u64 ticket)
{
	struct kpool_node *node;

	lockdep_assert_held(shared->lock);
	node = kpool_table_find(&shared->savepoints, ticket);
	if (!node)
		return -ESTALE;
	return rewind_shared_arena(shared, container_of(node, struct kpool_savepoint, node));
}

int kpool_shared_arena_reset(struct kpool_shared_arena *shared)
{
	lockdep_assert_held(shared->lock);
	return rewind_shared_arena(shared, NULL);
}

void kpool_shared_arena_join(struct kpool_shared_arena *shared, bool writer)
{
	lockdep_assert_held(shared->lock);
	shared->writers += writer;
}

/* A reader counts too: a pipe may have its pages, and must not show what is written next. */
void kpool_shared_arena_leave(struct kpool_shared_arena *shared, bool writer)
{
	lockdep_assert_held(shared->lock);
	shared->writers -= writer;
	shared->suspect = kpool_arena_used(shared->arena);
}

void kpool_shared_arena_clear(struct kpool_shared_arena *shared)
{
	pop_savepoints(shared, NULL);
}

int kpool_shared_arena_check(struct kpool_shared_arena *shared)
{
	u64 changes = shared->changes;
	struct kpool_savepoint *savepoint;
	unsigned long count = 0;
	size_t used;

	lockdep_assert_held(shared->lock);
	/* Without a savepoint, the arena may be in the middle of its creation or destruction. */
	used = shared->newest ? kpool_arena_used(shared->arena) : 0;
	for (savepoint = shared->newest; savepoint; savepoint = savepoint->older) {
		if (savepoint->point.used > used ||
		    kpool_table_find(&shared->savepoints, savepoint->node.key) != &savepoint->node)
			return -EUCLEAN;
		used = savepoint->point.used;
		if (!kpool_pause(shared->lock, count++))
			return -EINTR;
		/* Our savepoint may be gone. */
		if (shared->changes != changes)
			return 0;
	}
	return count == shared->savepoints.count ? 0 : -EUCLEAN;
}
