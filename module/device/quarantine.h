/* SPDX-License-Identifier: GPL-2.0 */
/* Dead cells of a shared pool that must not be reused yet. See quarantine.c. */
#ifndef KPOOL_DEVICE_QUARANTINE_H
#define KPOOL_DEVICE_QUARANTINE_H

#include "pool/owned.h"
#include "window.h"

/* The tag of each cell in a shared pool. A private cell has its handle's number. */
enum kpool_tag {
	KPOOL_TAG_PENDING = 1,		/* a call has yet to reply, and no other can touch it */
	KPOOL_TAG_SHARED,
	KPOOL_TAG_MESSAGE,
	KPOOL_TAG_PINNED_STRETCH,	/* in quarantine with the rest of its stretch */
	KPOOL_TAG_PINNED_CELL,		/* in quarantine by itself */
	KPOOL_TAG_POISONED,
	KPOOL_TAG_FIRST_HANDLE,
	KPOOL_TAG_FIRST_BARE = 0xff00,	/* from here on, kept with no record: see kept.c */
};

/* Hands a pending cell to its owner. From here on another thread may free it. */
static inline void kpool_publish(const struct kpool_owned_cell *cell, u16 tag)
{
	/* Whoever sees the tag, under the pool's lock, must see the owner's counts too. */
	smp_store_release(cell->tag, tag);
}

struct kpool_quarantine {
	struct kpool *pool;
	struct kpool_window *window;
	struct mutex lock;		/* covers all below */
	struct rb_root waiting;
	size_t bytes;			/* of the cells; it may be read unlocked */
	unsigned long interval;		/* until the next look, in jiffies */
	struct delayed_work retry;
};

void kpool_quarantine_init(struct kpool_quarantine *quarantine, struct kpool_window *window);
/* Leaves the waiting cells to be destroyed with their pool. */
void kpool_quarantine_exit(struct kpool_quarantine *quarantine);

/* Each of these frees cells, now or later. They cannot fail. */
void kpool_quarantine_owner(struct kpool_quarantine *quarantine, struct kpool_owner *owner);
void kpool_quarantine_shared(struct kpool_quarantine *quarantine, unsigned long start, size_t size);
void kpool_quarantine_cell(struct kpool_quarantine *quarantine, unsigned long start, size_t size,
			   u16 tag);
/* Looks for pins only if the cell's stretch lacks @stamp, and stamps it if there are none. */
void kpool_quarantine_bare(struct kpool_quarantine *quarantine, unsigned long cell, u16 tag,
			   size_t bytes, u32 stamp);
void kpool_quarantine_poisoned(struct kpool_quarantine *quarantine,
			       const struct kpool_owned_cell *pending);

/* Frees the cells that need not wait any longer. */
void kpool_quarantine_release(struct kpool_quarantine *quarantine);

#endif /* KPOOL_DEVICE_QUARANTINE_H */
