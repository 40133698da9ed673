/* SPDX-License-Identifier: GPL-2.0 */
/* Kept cells that have no record. See kept.c. */
#ifndef KPOOL_DEVICE_KEPT_H
#define KPOOL_DEVICE_KEPT_H

#include "quarantine.h"

/**
 * struct kpool_bare - The bare cells of one pool.
 * @quarantine: Where dead cells may have to wait. It leads to the pool.
 * @lock: The shared heap's lock, which covers all below and the bare cells' tags.
 * @tag: The tag of those that were kept or marked since the last cycle began.
 * @unswept: The cycles that have begun since all of them last had one tag.
 * @departures: Counts the handles that have left the heap.
 * @cells: The number of bare cells.
 * @bytes: Their sizes, summed. It may be read unlocked.
 * @changes: Counts changes to those two, to tell a check if it was alone.
 */
struct kpool_bare {
	struct kpool_quarantine *quarantine;
	struct mutex *lock;		/* the shared heap's */
	u16 tag;
	u16 unswept;
	u32 departures;
	unsigned long cells;
	size_t bytes;
	u64 changes;
};

static inline bool kpool_tag_is_bare(u16 tag)
{
	return tag >= KPOOL_TAG_FIRST_BARE;
}

void kpool_bare_init(struct kpool_bare *bare, struct mutex *lock,
		     struct kpool_quarantine *quarantine);

/* The rest need the lock. */

/* As kpool_owned_obey(), for the handle with @owner. @kept receives the cells that it gave up. */
unsigned int kpool_bare_obey(struct kpool_bare *bare, const u64 *orders, unsigned int count,
			     u16 owner, struct kpool_freed *kept);
bool kpool_bare_find(struct kpool_bare *bare, unsigned long start, u16 *tag, size_t *size);
/* The next two are given the tag and the size that were found. */
void kpool_bare_free(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size);
/* Makes the cell one that has a record. */
void kpool_bare_hand_over(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size);
/* Returns false if no bare cell starts there. */
bool kpool_bare_mark(struct kpool_bare *bare, unsigned long start);
/* The cells are about to be destroyed with their pool. */
void kpool_bare_forget(struct kpool_bare *bare);

static inline bool kpool_bare_out_of_tags(const struct kpool_bare *bare)
{
	return bare->unswept == U16_MAX - KPOOL_TAG_FIRST_BARE;
}

/* Leaves every bare cell unmarked. There must be a tag left. */
void kpool_bare_condemn(struct kpool_bare *bare);

/*
 * These walk the pool, and drop the lock meanwhile. They give -EINTR if the caller
 * is being killed. The first two stop early, and give 0, once *@cycle has changed.
 */
int kpool_bare_recover_tags(struct kpool_bare *bare, const u64 *cycle);
int kpool_bare_sweep(struct kpool_bare *bare, const u64 *cycle, u64 *cells, u64 *bytes);
int kpool_bare_check(struct kpool_bare *bare);

#endif /* KPOOL_DEVICE_KEPT_H */
