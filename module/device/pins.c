// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "heap/heap.h"
#include "payer.h"
#include "pins.h"
#include "quota.h"

/* Nothing tells us when a pin goes, so we look. */
#define REAP_INTERVAL HZ

struct kpool_pins {
	struct list_head link;		/* in @waiting while there are pages */
	struct list_head folios;
	unsigned long count;
	struct kpool_heap *heap;
	struct kpool_user *user;
	bool abandoned;
};

static void reap_all(struct work_struct *work);

static DEFINE_MUTEX(pins_lock);		/* @waiting, and every struct kpool_pins */
static LIST_HEAD(waiting);
static DECLARE_DELAYED_WORK(reaper, reap_all);

struct kpool_pins *kpool_pins_create(struct kpool_user *user)
{
	struct kpool_pins *pins = kzalloc(sizeof(*pins), KPOOL_GFP);

	if (!pins)
		return NULL;
	INIT_LIST_HEAD(&pins->link);
	INIT_LIST_HEAD(&pins->folios);
	refcount_inc(&user->refs);
	pins->user = user;
	return pins;
}

void kpool_pins_set_heap(struct kpool_pins *pins, struct kpool_heap *heap)
{
	mutex_lock(&pins_lock);
	pins->heap = heap;
	mutex_unlock(&pins_lock);
}

static void retire_if_empty(struct kpool_pins *pins)
{
	if (pins->count)
		return;
	list_del_init(&pins->link);
	if (pins->abandoned) {
		kpool_user_put(pins->user);
		kfree(pins);
	}
}

void kpool_pins_abandon(struct kpool_pins *pins)
{
	mutex_lock(&pins_lock);
	pins->abandoned = true;
	retire_if_empty(pins);
	mutex_unlock(&pins_lock);
}

void kpool_pins_add(struct kpool_pins *pins, struct folio *folio)
{
	mutex_lock(&pins_lock);
	list_add(&folio->lru, &pins->folios);
	WRITE_ONCE(pins->count, pins->count + 1);
	if (list_empty(&pins->link))
		list_add(&pins->link, &waiting);
	queue_delayed_work(system_long_wq, &reaper, REAP_INTERVAL);
	mutex_unlock(&pins_lock);
}

static void reap(struct kpool_pins *pins, bool pinned_too)
{
	struct folio *folio, *next;
	unsigned long freed = 0;

	list_for_each_entry_safe(folio, next, &pins->folios, lru) {
		if (pinned_too || folio_ref_count(folio) == 1) {
			list_del(&folio->lru);
			folio_put(folio);
			freed++;
		}
		cond_resched();
	}
	WRITE_ONCE(pins->count, pins->count - freed);
	if (pins->heap)
		kpool_heap_uncharge(pins->heap, freed << PAGE_SHIFT);
	else
		kpool_user_uncharge(pins->user, freed << PAGE_SHIFT);
	retire_if_empty(pins);
}

void kpool_pins_reap(struct kpool_pins *pins)
{
	if (!kpool_pins_bytes(pins))
		return;
	mutex_lock(&pins_lock);
	reap(pins, false);
	mutex_unlock(&pins_lock);
}

static void reap_waiting(bool pinned_too)
{
	struct kpool_pins *pins, *next;

	mutex_lock(&pins_lock);
	list_for_each_entry_safe(pins, next, &waiting, link)
		reap(pins, pinned_too);
	if (!list_empty(&waiting))
		queue_delayed_work(system_long_wq, &reaper, REAP_INTERVAL);
	mutex_unlock(&pins_lock);
}

static void reap_all(struct work_struct *work)
{
	reap_waiting(false);
}

size_t kpool_pins_bytes(const struct kpool_pins *pins)
{
	return READ_ONCE(pins->count) << PAGE_SHIFT;
}

size_t kpool_pins_abandoned_bytes(kuid_t uid)
{
	struct kpool_pins *pins;
	size_t bytes = 0;

	mutex_lock(&pins_lock);
	list_for_each_entry(pins, &waiting, link) {
		if (pins->abandoned && (!uid_valid(uid) || uid_eq(uid, pins->user->uid)))
			bytes += kpool_pins_bytes(pins);
	}
	mutex_unlock(&pins_lock);
	return bytes;
}

/* What is left are plain pages, which their last pin will free. */
void kpool_pins_exit(void)
{
	cancel_delayed_work_sync(&reaper);
	reap_waiting(true);
}
