// SPDX-License-Identifier: GPL-2.0
#include <linux/jiffies.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>

#include "heap/heap.h"
#include "heap/registry.h"
#include "payer.h"
#include "quota.h"

#define CREDIT		SZ_128K
#define REFUSAL_LASTS	(HZ / 10)

void kpool_payer_init(struct kpool_payer *payer, const struct kpool_backing *backing,
		      struct kpool_user *user)
{
	refcount_inc(&user->refs);
	payer->origin = (struct kpool_origin){ .backing = backing, .data = payer };
	payer->user = user;
	payer->memcg = get_mem_cgroup_from_mm(current->mm);
	payer->refused_at = jiffies - REFUSAL_LASTS;
}

void kpool_payer_exit(struct kpool_payer *payer)
{
	mem_cgroup_put(payer->memcg);
	kpool_user_put(payer->user);
}

bool kpool_payer_backing_charge(struct kpool_heap *heap, size_t bytes)
{
	return kpool_user_charge(((struct kpool_payer *)heap->backing_data)->user, bytes);
}

void kpool_payer_backing_uncharge(struct kpool_heap *heap, size_t bytes)
{
	kpool_user_uncharge(((struct kpool_payer *)heap->backing_data)->user, bytes);
}

/* A hint only. */
size_t kpool_payer_room(const struct kpool_payer *payer)
{
	return min(kpool_heap_room(payer->origin.heap), kpool_user_room(payer->user));
}

/* Pages left under the tightest memory.max above @memcg. Nothing exported tells that. */
static unsigned long cgroup_margin(struct mem_cgroup *memcg)
{
	unsigned long margin = ULONG_MAX;

#ifdef CONFIG_MEMCG
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long max = READ_ONCE(memcg->memory.max);
		unsigned long used = page_counter_read(&memcg->memory);

		/* A removed cgroup's charges go to its parent, and its counter is stale. */
		if (mem_cgroup_online(memcg))
			margin = min(margin, max > used ? max - used : 0);
	}
#endif
	return margin;
}

/* Gives up after one round of reclaim, well before a neighbour would give up and kill. */
static bool can_reclaim(const struct kpool_payer *payer, unsigned long pages)
{
	struct mem_cgroup *outer = kpool_payer_enter(payer);
	struct folio *folio, *next;
	LIST_HEAD(probe);

	for (; pages; pages--) {
		folio = folio_alloc((KPOOL_GFP & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY, 0);
		if (!folio)
			break;
		list_add(&folio->lru, &probe);
		cond_resched();
	}
	kpool_payer_leave(outer);
	list_for_each_entry_safe(folio, next, &probe, lru)
		folio_put(folio);
	return !pages;
}

/*
 * A heap's memory cannot be reclaimed. If it filled its cgroup to the brim, the
 * next page table or stack page would wake the OOM killer in our place. A cgroup
 * that looks full may only be full of cache, and allocating is the one way to
 * tell. That is slow, so either answer is good for a while.
 */
bool kpool_payer_has_headroom(struct kpool_payer *payer, size_t bytes, size_t headroom)
{
	unsigned long pages = PFN_UP(headroom + bytes);

	if (cgroup_margin(payer->memcg) >= pages ||
	    atomic_long_sub_return(bytes, &payer->credit) >= 0)
		return true;
	if (jiffies - READ_ONCE(payer->refused_at) < REFUSAL_LASTS)
		return false;
	if (can_reclaim(payer, pages + PFN_UP(CREDIT))) {
		atomic_long_set(&payer->credit, CREDIT);
		return true;
	}
	WRITE_ONCE(payer->refused_at, jiffies);
	return false;
}

static bool has_room(struct kpool_payer *payer, size_t bytes)
{
	return kpool_payer_room(payer) >= bytes &&
	       kpool_payer_has_headroom(payer, bytes, KPOOL_HEADROOM_RECORDS);
}

/* A pool's empty chunks must not stand in the way of its records. */
static bool make_room(struct kpool_payer *payer, size_t bytes)
{
	struct kpool *pool = payer->origin.heap->identity->pool;

	return has_room(payer, bytes) || (pool && kpool_trim(pool) && has_room(payer, bytes));
}

bool kpool_payer_charge(struct kpool_payer *payer, size_t bytes)
{
	return make_room(payer, bytes) && kpool_heap_charge(payer->origin.heap, bytes);
}

void kpool_payer_uncharge(struct kpool_payer *payer, size_t bytes)
{
	kpool_heap_uncharge(payer->origin.heap, bytes);
}

/* Not zeroed. */
void *kpool_payer_alloc(struct kpool_payer *payer, size_t size)
{
	struct mem_cgroup *outer;
	void *record;

	size = kpool_books_size(size, KPOOL_GFP);
	if (!make_room(payer, size))
		return NULL;
	outer = kpool_payer_enter(payer);
	record = kpool_books_get(payer->origin.heap, size, KPOOL_GFP);
	kpool_payer_leave(outer);
	return record;
}

void kpool_payer_free(struct kpool_payer *payer, const void *record, size_t size)
{
	if (record)
		kpool_books_put(payer->origin.heap, record, kpool_books_size(size, KPOOL_GFP));
}
