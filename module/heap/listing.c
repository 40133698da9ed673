// SPDX-License-Identifier: GPL-2.0
#include <linux/atomic.h>
#include <linux/string.h>

#include "heap.h"
#include "listing.h"
#include "trace.h"

static const struct kpool_observer *the_observer;
static atomic64_t last_id;

void kpool_set_observer(const struct kpool_observer *observer)
{
	the_observer = observer;
}

bool kpool_name_valid(const char *name)
{
	static const char allowed[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
	size_t len = name ? strnlen(name, KPOOL_NAME_SIZE) : 0;

	return len && len < KPOOL_NAME_SIZE && strspn(name, allowed) == len;
}

/* @heap has its backing already. */
int kpool_listing_init(struct kpool_listing *listing, struct kpool_heap *heap, const char *name)
{
	bool anonymous = heap->backing->owned && name && !name[0];

	if (!anonymous && !kpool_name_valid(name))
		return -EINVAL;

	strscpy(listing->name, name, sizeof(listing->name));
	listing->id = atomic64_inc_return(&last_id);
	listing->heap = heap;
	listing->shared = listing->pool || heap->backing->charge;
	spin_lock_init(&listing->charge_lock);
	heap->listing = listing;
	return 0;
}

int kpool_listing_add(struct kpool_listing *listing, gfp_t gfp)
{
	int err = the_observer ? the_observer->add(listing, gfp) : 0;

	if (!err)
		trace_kpool_heap_create(listing);
	return err;
}

void kpool_listing_remove(struct kpool_listing *listing)
{
	trace_kpool_heap_destroy(listing);
	if (the_observer)
		the_observer->remove(listing);
}

void kpool_listing_stats(const struct kpool_listing *listing, struct kpool_stats *stats)
{
	if (listing->pool)
		kpool_stats(listing->pool, stats);
	else
		kpool_arena_stats(listing->arena, stats);
}

void kpool_unlisted_totals(unsigned long *arenas, size_t *usage)
{
	long count = 0, bytes = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		count += READ_ONCE(per_cpu_ptr(&kpool_unlisted, cpu)->arenas);
		bytes += READ_ONCE(per_cpu_ptr(&kpool_unlisted, cpu)->usage);
	}
	/* We may have seen a release on one CPU and missed its allocation on another. */
	*arenas = max(count, 0L);
	*usage = max(bytes, 0L);
}
