// SPDX-License-Identifier: GPL-2.0
/*
 * A named arena comes from kpool_arena_create(). It has an identity in the
 * registry, and may have a reserve, which serves as its buffer.
 *
 * Others may read its blocks while its writer goes on. They first count
 * themselves as watchers. While there is one, the writer changes the lists of
 * blocks under @watch_lock, and otherwise it takes no lock.
 */
#include <linux/export.h>
#include <linux/rcupdate.h>

#include "arena.h"
#include "heap/sanitize.h"
#include "heap/trace.h"

#define NAMED_SIZE kmalloc_size_roundup(sizeof(struct kpool_named_arena))

static int take_reserve(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	struct kpool_heap *heap = &arena->heap;
	unsigned long start;

	if (!size)
		return 0;
	size = min(kpool_memory_size(heap, size, gfp),
		   ALIGN_DOWN(kpool_heap_room(heap), PAGE_SIZE));
	start = size ? kpool_memory_get(heap, heap->backing, size, gfp) : 0;
	if (!start)
		return -ENOMEM;
	if (heap->backing->touchable)
		kpool_poison(start, size, KPOOL_SHADOW_REDZONE);
	kpool_arena_set_buffer(arena, start, size);
	arena->nr_blocks = 1;
	trace_kpool_block_alloc(heap, size);
	return 0;
}

static void give_up_reserve(struct kpool_arena *arena)
{
	if (!arena->buffer)
		return;
	kpool_memory_put(&arena->heap, arena->buffer, arena->buffer_end - arena->buffer);
	trace_kpool_block_free(&arena->heap, arena->buffer_end - arena->buffer);
}

static void move_reserve_end(struct kpool_arena *arena, unsigned long end)
{
	kpool_named_arena(arena)->traded += arena->buffer_end - end;
	WRITE_ONCE(arena->buffer_end, end);
	if (!arena->bumped)
		arena->end = end;
}

bool kpool_arena_trade_reserve(struct kpool_arena *arena, size_t needed)
{
	unsigned long used_to = arena->cursor;
	struct kpool_block *block;
	size_t unused;

	/* The oldest bumped block knows where the cursor left the reserve. */
	for (block = arena->bumped; block; block = block->next)
		used_to = block->resume;
	unused = arena->buffer_end - PAGE_ALIGN(used_to);
	if (!unused || unused < needed)
		return false;
	move_reserve_end(arena, arena->buffer_end - unused);
	kpool_memory_put(&arena->heap, arena->buffer_end, unused);
	return true;
}

void kpool_arena_restore_reserve(struct kpool_arena *arena, gfp_t gfp)
{
	size_t traded = kpool_named_arena(arena)->traded;
	struct kpool_heap *heap = &arena->heap;

	if (!traded)
		return;
	/* A warm block may lie where those pages were. */
	kpool_arena_trim(arena);
	if (!kpool_heap_charge(heap, traded))
		return;
	if (heap->backing->extend(heap, arena->buffer, arena->buffer_end - arena->buffer, traded,
				  gfp))
		move_reserve_end(arena, arena->buffer_end + traded);
	else
		kpool_heap_uncharge(heap, traded);
}

struct kpool_arena *kpool_arena_create_on(struct kpool_origin *origin, const char *name,
					  const struct kpool_config *config, gfp_t gfp)
{
	size_t reserve = config ? config->reserve : 0;
	struct kpool_named_arena *named;
	struct kpool_arena *arena;
	int err;

	if (kpool_config_check(config) || reserve > KPOOL_SIZE_MAX)
		return ERR_PTR(-EINVAL);
	named = kzalloc(sizeof(*named), kpool_config_gfp(config, gfp));
	if (!named)
		return ERR_PTR(-ENOMEM);

	arena = &named->arena;
	kpool_arena_init(arena, NULL, 0, config);
	kpool_heap_set_origin(&arena->heap, origin);
	spin_lock_init(&named->watch_lock);
	named->identity.arena = arena;
	err = kpool_identity_init(&named->identity, &arena->heap, name);
	if (err)
		goto free;
	err = -ENOMEM;
	if (!kpool_heap_charge(&arena->heap, NAMED_SIZE))
		goto free;
	err = take_reserve(arena, reserve, gfp) ?: kpool_registry_add(&named->identity, gfp);
	if (!err)
		return arena;

	give_up_reserve(arena);
	kpool_heap_uncharge(&arena->heap, NAMED_SIZE);
free:
	kfree(named);
	return ERR_PTR(err);
}

/**
 * kpool_arena_create() - Create an arena that has a row in /proc/kpool.
 * @name: 1 to 31 characters of [A-Za-z0-9._-]. It is copied, and need not be unique.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: The arena; ERR_PTR(-EINVAL) for a bad name or config; ERR_PTR(-ENOMEM).
 */
struct kpool_arena *kpool_arena_create(const char *name, const struct kpool_config *config)
{
	struct kpool_origin origin = { .backing = &kpool_slab_backing };

	return kpool_arena_create_on(&origin, name, config, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(kpool_arena_create);

/**
 * kpool_arena_destroy() - Release a created arena, and free it.
 * @arena: The arena. NULL and error pointers are ignored; one from
 *	kpool_arena_init() is only released.
 *
 * Context: May sleep.
 */
void kpool_arena_destroy(struct kpool_arena *arena)
{
	might_sleep();
	if (IS_ERR_OR_NULL(arena))
		return;
	kpool_arena_release(arena);
	if (!arena->heap.identity)
		return;
	kpool_registry_remove(arena->heap.identity);
	give_up_reserve(arena);
	kpool_heap_uncharge(&arena->heap, NAMED_SIZE);
	kfree(kpool_named_arena(arena));
}
EXPORT_SYMBOL_GPL(kpool_arena_destroy);

static void destroy_managed_arena(void *arena)
{
	kpool_arena_destroy(arena);
}

/**
 * devm_kpool_arena_create() - kpool_arena_create(), destroyed when @dev is unbound.
 * @dev: The device.
 * @name: The arena's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_arena_create().
 */
struct kpool_arena *devm_kpool_arena_create(struct device *dev, const char *name,
					    const struct kpool_config *config)
{
	return kpool_heap_manage(dev, kpool_arena_create(name, config), destroy_managed_arena);
}
EXPORT_SYMBOL_GPL(devm_kpool_arena_create);

void kpool_arena_watch(struct kpool_arena *arena)
{
	atomic_inc(&kpool_named_arena(arena)->watchers);
	synchronize_rcu();
}

void kpool_arena_unwatch(struct kpool_arena *arena)
{
	/* Orders our reads before a writer's that sees no watcher, in relink_named(). */
	atomic_dec_return_release(&kpool_named_arena(arena)->watchers);
}

enum stage { START, BUMPED, OWN, WARM, END };

/* The cursor is read beside the writer, and may be in another block by now. */
static size_t filled_of(const struct kpool_arena *arena, unsigned long start, size_t room,
			size_t recorded)
{
	size_t bumped = READ_ONCE(arena->cursor) - start;

	return bumped <= room ? bumped : recorded;
}

static void describe_reserve(const struct kpool_arena *arena, struct kpool_chunk_info *info)
{
	size_t size = READ_ONCE(arena->buffer_end) - arena->buffer;

	info->start = (void *)arena->buffer;
	info->size = size;
	/* Once the cursor has moved on, no more of it can be handed out. */
	info->used = arena->bumped ? size : filled_of(arena, arena->buffer, size, size);
}

static void describe_block(const struct kpool_arena *arena, const struct kpool_block *block,
			   struct kpool_chunk_info *info)
{
	info->start = (void *)block->start;
	info->size = READ_ONCE(block->room);
	info->used = block == arena->bumped ? filled_of(arena, block->start, info->size, 0) :
					      READ_ONCE(block->filled);
}

static bool next_block(struct kpool_arena *arena, struct kpool_block_cursor *cursor)
{
	unsigned long generation = kpool_named_arena(arena)->generation;

	if (cursor->stage == START)
		cursor->generation = generation;
	else if (cursor->generation != generation)
		return false;

	cursor->info.reserved = arena->buffer && !cursor->info.id;
	cursor->info.id++;
	if (cursor->info.reserved) {
		describe_reserve(arena, &cursor->info);
		return true;
	}
	while (!cursor->next) {
		if (cursor->stage + 1 >= END)
			return false;
		cursor->stage++;
		cursor->next = cursor->stage == BUMPED ? arena->bumped :
			       cursor->stage == OWN ? arena->own : arena->warm;
	}
	describe_block(arena, cursor->next, &cursor->info);
	cursor->next = cursor->next->next;
	return true;
}

bool kpool_arena_next_block(struct kpool_arena *arena, struct kpool_block_cursor *cursor)
{
	struct kpool_named_arena *named = kpool_named_arena(arena);
	unsigned long flags;
	bool found;

	spin_lock_irqsave(&named->watch_lock, flags);
	found = next_block(arena, cursor);
	spin_unlock_irqrestore(&named->watch_lock, flags);
	return found;
}
