// SPDX-License-Identifier: GPL-2.0
/*
 * The registry is a tree of identities by id, so that a reader of /proc can go
 * on from any id, and adding a heap allocates nothing. registry_lock covers the
 * tree. It is held only for one walk from the root, and never during a visit.
 */
#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/string.h>
#include <linux/wait_bit.h>

#include "heap.h"
#include "registry.h"
#include "trace.h"

static DEFINE_MUTEX(registry_lock);
static struct rb_root registry;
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

int kpool_identity_init(struct kpool_identity *identity, struct kpool_heap *heap, const char *name)
{
	bool anonymous = heap->backing->owned && name && !name[0];

	if (!anonymous && !kpool_name_valid(name))
		return -EINVAL;

	strscpy(identity->name, name, sizeof(identity->name));
	identity->id = atomic64_inc_return(&last_id);
	identity->heap = heap;
	identity->shared = !identity->arena || heap->backing->charge;
	identity->refused_by = 0;
	atomic_set(&identity->visitors, 0);
	spin_lock_init(&identity->charge_lock);
	heap->identity = identity;
	return 0;
}

static bool has_lower_id(struct rb_node *node, const struct rb_node *other)
{
	return rb_entry(node, struct kpool_identity, node)->id <
	       rb_entry(other, struct kpool_identity, node)->id;
}

int kpool_registry_add(struct kpool_identity *identity, gfp_t gfp)
{
	int err = the_observer ? the_observer->add(identity, gfp) : 0;

	if (err)
		return err;
	mutex_lock(&registry_lock);
	rb_add(&identity->node, &registry, has_lower_id);
	mutex_unlock(&registry_lock);
	trace_kpool_heap_create(identity);
	return 0;
}

void kpool_registry_remove(struct kpool_identity *identity)
{
	trace_kpool_heap_destroy(identity);
	mutex_lock(&registry_lock);
	rb_erase(&identity->node, &registry);
	mutex_unlock(&registry_lock);
	/* The acquire pairs with kpool_registry_leave(). */
	wait_var_event(&identity->visitors, !atomic_read_acquire(&identity->visitors));
	if (the_observer)
		the_observer->remove(identity);
}

struct kpool_identity *kpool_registry_visit(u64 first, u64 last)
{
	struct kpool_identity *found = NULL;
	struct rb_node *node;

	mutex_lock(&registry_lock);
	for (node = registry.rb_node; node;) {
		struct kpool_identity *identity = rb_entry(node, struct kpool_identity, node);

		if (identity->id >= first && identity->id <= last)
			found = identity;
		node = identity->id >= first ? node->rb_left : node->rb_right;
	}
	if (found)
		atomic_inc(&found->visitors);
	mutex_unlock(&registry_lock);
	return found;
}

void kpool_registry_leave(struct kpool_identity *identity)
{
	/* The heap may be freed at once, but the wakeup uses only the address. */
	if (atomic_dec_and_test(&identity->visitors))
		wake_up_var(&identity->visitors);
}

void kpool_identity_stats(const struct kpool_identity *identity, struct kpool_stats *stats)
{
	if (identity->pool)
		kpool_stats(identity->pool, stats);
	else if (identity->range)
		kpool_range_stats(identity->range, stats);
	else
		kpool_arena_stats(identity->arena, stats);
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
