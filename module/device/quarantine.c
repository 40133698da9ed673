// SPDX-License-Identifier: GPL-2.0
/*
 * A process that frees a cell vouches that its I/O on the cell is over. One that
 * is killed vouches for nothing: a disk may still be writing to its pages, or a
 * pipe may still refer to them. So before the cells of a departed handle are
 * freed, their pages are inspected for pins.
 *
 * A pinned page that belongs wholly to those cells is replaced. If it is shared
 * with others, or no new page can be paid for, the cells go into quarantine.
 * They stay allocated under a tag that no handle has, and a worker frees them
 * when the pins have gone. A cell that was about to be handed out on a poisoned
 * page is put here too, but only to keep it out of the way for a while.
 *
 * The quarantine's lock is held while a handle's cells are disposed of, so that
 * the worker sees a stretch only when all of its cells have their new tag.
 */
#include <linux/slab.h>

#include "shares.h"

/* Most pins are those of I/O that is under way, and go soon. */
#define FIRST_INTERVAL DIV_ROUND_UP(HZ, 50)

/* One cell, or those cells of one stretch that have @tag. */
struct waiter {
	struct rb_node node;
	unsigned long start;
	size_t size;
	size_t bytes;			/* of the cells */
	u16 tag;
	bool charged;
};

#define WAITER_COST kmalloc_size_roundup(sizeof(struct waiter))

static struct waiter *waiter_of(const struct rb_node *node)
{
	return rb_entry(node, struct waiter, node);
}

static int compare_waiters(struct rb_node *node, const struct rb_node *other)
{
	const struct waiter *a = waiter_of(node), *b = waiter_of(other);

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->tag - b->tag;
}

/*
 * A handle's departure cannot fail, so a full heap gets this record for nothing.
 * There is at most one for each stretch, and one for each dead share's record.
 */
static void add_waiter(struct kpool_quarantine *quarantine, unsigned long start, size_t size,
		       size_t bytes, u16 tag)
{
	struct waiter *waiter = kmalloc(sizeof(*waiter), GFP_KERNEL | __GFP_NOFAIL);
	struct rb_node *twin;

	lockdep_assert_held(&quarantine->lock);
	*waiter = (struct waiter){ .start = start, .size = size, .bytes = bytes, .tag = tag };
	twin = rb_find_add(&waiter->node, &quarantine->waiting, compare_waiters);
	if (twin) {
		waiter_of(twin)->bytes += bytes;
		kfree(waiter);
	} else {
		waiter->charged = kpool_payer_charge(quarantine->window->payer, WAITER_COST,
						     KPOOL_FOR_HOLDS);
	}
	if (!quarantine->bytes) {
		quarantine->interval = FIRST_INTERVAL;
		mod_delayed_work(system_long_wq, &quarantine->retry, quarantine->interval);
	}
	WRITE_ONCE(quarantine->bytes, quarantine->bytes + bytes);
}

static void remove_waiter(struct kpool_quarantine *quarantine, struct waiter *waiter)
{
	lockdep_assert_held(&quarantine->lock);
	rb_erase(&waiter->node, &quarantine->waiting);
	WRITE_ONCE(quarantine->bytes, quarantine->bytes - waiter->bytes);
	if (waiter->charged)
		kpool_payer_uncharge(quarantine->window->payer, WAITER_COST);
	kfree(waiter);
}

/* @bytes of this stretch are dead cells. Its pages may be replaced only if that is all of it. */
static bool stays_pinned(struct kpool_quarantine *quarantine, unsigned long start, size_t size,
			 size_t bytes)
{
	return kpool_window_inspect(quarantine->window, start, size, KPOOL_PINNED, bytes == size);
}

static u16 judge_stretch(void *arg, unsigned long start, size_t size, size_t bytes)
{
	if (!stays_pinned(arg, start, size, bytes))
		return 0;
	add_waiter(arg, start, size, bytes, KPOOL_TAG_PINNED_STRETCH);
	return KPOOL_TAG_PINNED_STRETCH;
}

void kpool_quarantine_owner(struct kpool_quarantine *quarantine, struct kpool_owner *owner)
{
	mutex_lock(&quarantine->lock);
	kpool_owner_leave(quarantine->pool, owner, judge_stretch, quarantine);
	mutex_unlock(&quarantine->lock);
}

static void add_cell(struct kpool_quarantine *quarantine, unsigned long start, u16 old, u16 new)
{
	struct kpool_owned_cell cell;

	mutex_lock(&quarantine->lock);
	if (!kpool_owned_retag(quarantine->pool, start, old, new, &cell))
		add_waiter(quarantine, start, cell.size, cell.size, new);
	mutex_unlock(&quarantine->lock);
}

void kpool_quarantine_cell(struct kpool_quarantine *quarantine, unsigned long start, size_t size,
			   u16 tag)
{
	if (stays_pinned(quarantine, start, size, size))
		add_cell(quarantine, start, tag, KPOOL_TAG_PINNED_CELL);
	else
		kpool_owned_free(quarantine->pool, start, tag);
}

void kpool_quarantine_bare(struct kpool_quarantine *quarantine, unsigned long cell, u16 tag,
			   size_t bytes, u32 stamp)
{
	struct kpool *pool = quarantine->pool;
	struct kpool_owned_cell retagged;
	unsigned long start;
	size_t size;
	u32 found;

	if (kpool_owned_stretch(pool, cell, &start, &size, &found) && found != stamp) {
		if (stays_pinned(quarantine, start, size, bytes)) {
			mutex_lock(&quarantine->lock);
			if (!kpool_owned_retag(pool, cell, tag, KPOOL_TAG_PINNED_STRETCH,
					       &retagged))
				add_waiter(quarantine, start, size, bytes,
					   KPOOL_TAG_PINNED_STRETCH);
			mutex_unlock(&quarantine->lock);
			return;
		}
		kpool_owned_stamp(pool, cell, stamp);
	}
	kpool_owned_free(pool, cell, tag);
}

void kpool_quarantine_poisoned(struct kpool_quarantine *quarantine,
			       const struct kpool_owned_cell *pending)
{
	add_cell(quarantine, pending->start, KPOOL_TAG_PENDING, KPOOL_TAG_POISONED);
}

/* Poisoned cells are always freed: their page can leave the heap only when it is empty. */
static void release_waiter(struct kpool_quarantine *quarantine, struct waiter *waiter)
{
	if (waiter->tag != KPOOL_TAG_POISONED &&
	    stays_pinned(quarantine, waiter->start, waiter->size, waiter->bytes))
		return;
	if (waiter->tag == KPOOL_TAG_PINNED_STRETCH)
		kpool_owned_free_stretch(quarantine->pool, waiter->start, waiter->tag);
	else
		kpool_owned_free(quarantine->pool, waiter->start, waiter->tag);
	remove_waiter(quarantine, waiter);
}

void kpool_quarantine_release(struct kpool_quarantine *quarantine)
{
	struct rb_node *node, *next;

	if (!READ_ONCE(quarantine->bytes))
		return;
	mutex_lock(&quarantine->lock);
	for (node = rb_first(&quarantine->waiting); node; node = next) {
		next = rb_next(node);
		release_waiter(quarantine, waiter_of(node));
		cond_resched();
	}
	if (quarantine->bytes) {
		quarantine->interval = min_t(long, 2 * quarantine->interval, KPOOL_PINS_INTERVAL);
		queue_delayed_work(system_long_wq, &quarantine->retry, quarantine->interval);
	}
	mutex_unlock(&quarantine->lock);
}

static void retry_quarantine(struct work_struct *work)
{
	kpool_quarantine_release(container_of(work, struct kpool_quarantine, retry.work));
}

void kpool_quarantine_init(struct kpool_quarantine *quarantine, struct kpool_window *window)
{
	*quarantine = (struct kpool_quarantine){ .window = window };
	mutex_init(&quarantine->lock);
	INIT_DELAYED_WORK(&quarantine->retry, retry_quarantine);
}

void kpool_quarantine_exit(struct kpool_quarantine *quarantine)
{
	cancel_delayed_work_sync(&quarantine->retry);
	mutex_lock(&quarantine->lock);
	while (quarantine->waiting.rb_node) {
		remove_waiter(quarantine, waiter_of(quarantine->waiting.rb_node));
		cond_resched();
	}
	mutex_unlock(&quarantine->lock);
}
