/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The registry is the one list of heaps: every pool and range, and every arena that
 * was created with a name. Each of them embeds an identity, which holds its number
 * and its name. /proc/kpool and the check ioctl find heaps here by number.
 *
 * Somebody who looks at a heap that is not theirs is a visitor. A heap leaves
 * the registry before any of it is torn down, and waits there for its visitors.
 * So a visitor may sleep, but must not touch user memory, where a process could
 * stall it for ever.
 */
#ifndef KPOOL_HEAP_REGISTRY_H
#define KPOOL_HEAP_REGISTRY_H

#include <linux/kpool.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

#define KPOOL_NAME_SIZE 32

/**
 * struct kpool_identity - What makes a heap known to others.
 * @id: The heap's number. They start at 1, and none is used again.
 * @name: Empty only for an anonymous heap of the device.
 * @heap: The heap.
 * @pool: The heap as a pool. One of these three is set, before kpool_identity_init().
 * @arena: The heap as an arena.
 * @range: The heap as a range.
 * @node: Its place in the registry, under the registry's lock.
 * @visitors: Those between kpool_registry_visit() and kpool_registry_leave().
 * @observer_data: For the observer's own use.
 * @shared: Many may charge the heap at once, so they take @charge_lock.
 * @refused_by: The KPOOL_REFUSED_* of a kernel heap's last failure, or 0. It has no lock.
 * @charge_lock: Covers the usage, peak and limit. No lock is taken under it.
 */
struct kpool_identity {
	u64 id;
	char name[KPOOL_NAME_SIZE];
	struct kpool_heap *heap;
	struct kpool *pool;
	struct kpool_arena *arena;
	struct kpool_range *range;
	struct rb_node node;
	atomic_t visitors;
	void *observer_data;
	bool shared;
	u8 refused_by;
	spinlock_t charge_lock;		/* innermost */
};

static inline const char *kpool_identity_kind(const struct kpool_identity *identity)
{
	return identity->pool ? "pool" : identity->arena ? "arena" : "range";
}

static inline const char *kpool_shown_name(const char *name)
{
	return name[0] ? name : "(anonymous)";
}

/**
 * struct kpool_observer - Somebody who is told of each heap, as /proc is.
 * @add: Sees a complete heap, in its creator's context, just before it enters
 *	the registry. It may refuse the heap with an errno. May sleep.
 * @remove: Comes when the heap has left the registry. May sleep.
 */
struct kpool_observer {
	int (*add)(struct kpool_identity *identity, gfp_t gfp);
	void (*remove)(struct kpool_identity *identity);
};

/* Set before the first heap exists, and cleared after the last. */
void kpool_set_observer(const struct kpool_observer *observer);

bool kpool_name_valid(const char *name);
/* @heap has its backing already. Gives -EINVAL for a bad name, and needs no undoing. */
int __must_check kpool_identity_init(struct kpool_identity *identity, struct kpool_heap *heap,
				     const char *name);
void kpool_identity_stats(const struct kpool_identity *identity, struct kpool_stats *stats);

/* These three may sleep. */
int __must_check kpool_registry_add(struct kpool_identity *identity, gfp_t gfp);
void kpool_registry_remove(struct kpool_identity *identity);
/* Finds the heap with the lowest id from @first to @last, or gives NULL. */
struct kpool_identity *kpool_registry_visit(u64 first, u64 last);
void kpool_registry_leave(struct kpool_identity *identity);

/* Arenas from kpool_arena_init() have no identity. This counts those that hold a block. */
void kpool_unlisted_totals(unsigned long *arenas, size_t *usage);

#endif /* KPOOL_HEAP_REGISTRY_H */
