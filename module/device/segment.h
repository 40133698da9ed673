/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A segment is a heap of the device: a core arena or pool over a window, with a
 * name, handles and shared cells.
 *
 * The locks, outermost first:
 *
 *	kpool_user.names_lock
 *	kpool_segment.lock		mmap_lock, in a fault
 *	the core's sleeping locks
 *	kpool_window.lock
 *	i_mmap_rwsem, page table locks
 *
 * The pins' lock, the users' lock and the core's spinlocks come after all of
 * those. User memory is never touched under any of them.
 */
#ifndef KPOOL_DEVICE_SEGMENT_H
#define KPOOL_DEVICE_SEGMENT_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/sched/signal.h>
#include <linux/xarray.h>

#include "heap/registry.h"
#include "marks.h"
#include "quota.h"
#include "shares.h"
#include "window.h"

/* The tag of each cell in a device pool. A private cell has its handle's number. */
enum kpool_tag {
	KPOOL_TAG_RESERVED = 1,		/* a call has yet to reply; no other can touch it */
	KPOOL_TAG_SHARED,
	KPOOL_TAG_FIRST_HANDLE,
};

/* Hands a reserved cell to its owner. From here on another thread may free it. */
static inline void kpool_publish(const struct kpool_owned_cell *cell, u16 tag)
{
	/* Whoever sees the tag, under the pool's lock, must see the owner's counts too. */
	smp_store_release(cell->tag, tag);
}

struct kpool_segment {
	struct kpool *pool;		/* one of these two is NULL */
	struct kpool_arena *arena;
	struct kpool_window window;
	refcount_t users;		/* handles and mappings */
	struct file *file;		/* behind the mappings; its release destroys all this */
	struct rb_node name_node;	/* under its user's names_lock */
	kgid_t group;
	umode_t mode;

	struct mutex lock;		/* the arena, all below, and the handles' holds */
	struct xarray handles;		/* by tag; changed under @lock, or read under its own */
	unsigned int nr_handles;
	unsigned int nr_writers;
	struct kpool_shares shares;
	struct kpool_marks marks;
};

struct kpool_segment_config {
	const char *name;
	bool arena;
	kgid_t group;
	umode_t mode;
	struct kpool_config heap;
};

static inline struct kpool_identity *kpool_segment_identity(const struct kpool_segment *segment)
{
	return segment->window.payer.origin.heap->identity;
}

/* NULL for a kernel heap. */
static inline struct kpool_segment *kpool_segment_of(const struct kpool_identity *identity)
{
	if (identity->heap->backing != &kpool_window_backing)
		return NULL;
	return container_of(identity->heap->backing_data, struct kpool_segment, window.payer);
}

static inline kuid_t kpool_segment_owner(const struct kpool_segment *segment)
{
	return segment->window.payer.user->uid;
}

/*
 * For a long loop under the lock: lets the other users, and the scheduler, in.
 * Returns false if the caller is being killed.
 */
static inline bool kpool_segment_pause(struct kpool_segment *segment, unsigned long step)
{
	if (step % 256 != 255)
		return true;
	mutex_unlock(&segment->lock);
	cond_resched();
	mutex_lock(&segment->lock);
	return !fatal_signal_pending(current);
}

/* Both need @user's names_lock, unless the name is empty, and return a reference. */
struct kpool_segment *kpool_segment_create(struct kpool_user *user,
					   const struct kpool_segment_config *config);
struct kpool_segment *kpool_segment_find(struct kpool_user *user, const char *name);
void kpool_segment_put(struct kpool_segment *segment);

/* The user who created the heap, or INVALID_UID for a kernel heap. */
kuid_t kpool_creator_of(const struct kpool_identity *identity);
bool kpool_may_see(const struct cred *viewer, kuid_t creator);
/* As kpool_registry_visit(), among the heaps that @viewer may see. */
struct kpool_identity *kpool_visit_heap(const struct cred *viewer, u64 first, u64 last);

int kpool_segment_mmap(struct kpool_segment *segment, struct vm_area_struct *vma, bool writable);

#endif /* KPOOL_DEVICE_SEGMENT_H */
