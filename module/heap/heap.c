// SPDX-License-Identifier: GPL-2.0
/*
 * Charging a heap, taking its books and its memory, and listing it in the registry.
 * heap.h has the model. Books come from kmalloc() or vmalloc(), and so does a kernel
 * arena's memory.
 */
#include <linux/atomic.h>
#include <linux/device.h>
#include <linux/log2.h>
#include <linux/mutex.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "heap.h"
#include "sanitize.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* What a request may need beyond its own size: a run, and its books. */
#define GROWTH_EXTRAS SZ_64K

DEFINE_PER_CPU(struct kpool_unlisted, kpool_unlisted);

const char *const kpool_cause_names[] = {
	[KPOOL_REFUSED_HEAP] = "heap",
	[KPOOL_REFUSED_USER] = "user_limit",
	[KPOOL_REFUSED_TOTAL] = "total_limit",
	[KPOOL_REFUSED_CGROUP] = "cgroup",
	[KPOOL_REFUSED_MACHINE] = "machine",
	[KPOOL_REFUSED_SIZE] = "size",
	[KPOOL_REFUSED_GAP] = "gap",
	[KPOOL_REFUSED_RESERVE] = "reserve",
};

static bool unset_or_within(size_t value, size_t low, size_t high)
{
	return !value || (value >= low && value <= high);
}

int kpool_config_check(const struct kpool_config *config)
{
	if (!config)
		return 0;
	if (config->limit && config->reserve > config->limit)
		return -EINVAL;
	if (!unset_or_within(config->block_size, KPOOL_BLOCK_MIN, KPOOL_SIZE_MAX) ||
	    !unset_or_within(config->chunk_size, PAGE_SIZE, KPOOL_SIZE_MAX) ||
	    !unset_or_within(config->cell_unit, KPOOL_MIN_ALIGN, SZ_4K))
		return -EINVAL;
	if (config->cell_unit && !is_power_of_2(config->cell_unit))
		return -EINVAL;
	if (config->boundary && (!is_power_of_2(config->boundary) ||
				 config->boundary < (config->cell_unit ?: KPOOL_MIN_ALIGN)))
		return -EINVAL;
	if (config->on_node && !kpool_node_usable(config->node))
		return -EINVAL;
	return 0;
}

void *kpool_heap_manage(struct device *dev, void *heap, void (*destroy)(void *heap))
{
	int err = PTR_ERR_OR_ZERO(heap) ?: devm_add_action_or_reset(dev, destroy, heap);

	return err ? ERR_PTR(err) : heap;
}

static bool heap_is_concurrent(const struct kpool_heap *heap)
{
	return heap->identity && heap->identity->concurrent;
}

bool kpool_heap_charge(struct kpool_heap *heap, size_t bytes)
{
	unsigned long flags;
	bool charged;

	if (!heap_is_concurrent(heap))
		return __kpool_heap_charge(heap, bytes);

	spin_lock_irqsave(&heap->identity->charge_lock, flags);
	charged = bytes <= heap->limit - heap->usage &&
		  (!heap->backing->charge || heap->backing->charge(heap, bytes)) &&
		  __kpool_heap_charge(heap, bytes);
	spin_unlock_irqrestore(&heap->identity->charge_lock, flags);
	return charged;
}

void kpool_heap_uncharge(struct kpool_heap *heap, size_t bytes)
{
	unsigned long flags;

	if (!heap_is_concurrent(heap)) {
		__kpool_heap_uncharge(heap, bytes);
		return;
	}
	spin_lock_irqsave(&heap->identity->charge_lock, flags);
	__kpool_heap_uncharge(heap, bytes);
	if (heap->backing->uncharge)
		heap->backing->uncharge(heap, bytes);
	spin_unlock_irqrestore(&heap->identity->charge_lock, flags);
}

bool kpool_heap_set_limit(struct kpool_heap *heap, size_t limit)
{
	unsigned long flags;
	bool fits;

	if (!limit)
		limit = SIZE_MAX;
	spin_lock_irqsave(&heap->identity->charge_lock, flags);
	fits = heap->usage <= limit;
	if (fits)
		WRITE_ONCE(heap->limit, limit);
	spin_unlock_irqrestore(&heap->identity->charge_lock, flags);
	return fits;
}

void kpool_heap_stats(const struct kpool_heap *heap, struct kpool_stats *stats)
{
	size_t limit = READ_ONCE(heap->limit), usage = READ_ONCE(heap->usage);
	size_t peak = READ_ONCE(heap->peak);

	*stats = (struct kpool_stats){
		.usage = usage,
		.peak = max(peak, usage),
		.limit = limit == SIZE_MAX ? 0 : limit,
	};
}

void kpool_heap_note_refusal(struct kpool_heap *heap, size_t size, bool no_gap)
{
	struct kpool_refusal refusal = { .cause = KPOOL_REFUSED_MACHINE, .bytes = size };
	bool range = heap->identity && heap->identity->range;

	/* A backing that keeps accounts has other limits, and reports its own refusals. */
	if (heap->backing->charge)
		return;
	if (no_gap) {
		refusal.cause = KPOOL_REFUSED_GAP;
	} else if (!range && size > KPOOL_SIZE_MAX) {
		refusal.cause = KPOOL_REFUSED_SIZE;
		refusal.limit = KPOOL_SIZE_MAX;
	} else if (kpool_heap_room(heap) < (range ? 0 : size) + GROWTH_EXTRAS) {
		refusal.cause = KPOOL_REFUSED_HEAP;
		refusal.limit = READ_ONCE(heap->limit);
		refusal.usage = READ_ONCE(heap->usage);
	}
	if (heap->identity)
		WRITE_ONCE(heap->identity->refused_by, refusal.cause);
	trace_kpool_alloc_fail(heap, &refusal, 0);
}

/* Only vmalloc() gives an exact number of pages, and it may sleep. */
static size_t kernel_memory_size(size_t size, gfp_t gfp)
{
	if (size > 2 * PAGE_SIZE && gfpflags_allow_blocking(gfp))
		return PAGE_ALIGN(size);
	return kmalloc_size_roundup(size);
}

static void *alloc_kernel_memory(size_t size, gfp_t caller_gfp, int node)
{
	gfp_t gfp = (caller_gfp & KPOOL_PASSED_GFP) | __GFP_NOWARN;
	gfp_t slab_gfp = gfp | (caller_gfp & (KPOOL_RESERVES_GFP | __GFP_ZERO));
	void *memory;

	if (size <= PAGE_SIZE || !gfpflags_allow_blocking(gfp))
		return size <= KMALLOC_MAX_SIZE ? kmalloc_node(size, slab_gfp, node) : NULL;

	if (is_power_of_2(size) && size <= KMALLOC_MAX_SIZE) {
		memory = kmalloc_node(size, (slab_gfp & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY,
				      node);
		if (memory)
			return memory;
	}
	/* No exported form takes both flags and a node; the node is only a preference. */
	if (node != NUMA_NO_NODE && gfp == (GFP_KERNEL | __GFP_NOWARN))
		return vmalloc_node(size, node);
	return __vmalloc(size, gfp);
}

void *kpool_books_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	void *memory;

	if (!kpool_heap_charge(heap, size))
		return NULL;
	memory = alloc_kernel_memory(size, (gfp & ~__GFP_ZERO) | heap->gfp, heap->node);
	if (!memory)
		kpool_heap_uncharge(heap, size);
	return memory;
}

void kpool_books_put(struct kpool_heap *heap, const void *memory, size_t size)
{
	kvfree(memory);
	kpool_heap_uncharge(heap, size);
}

static size_t slab_round(const struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	size_t contiguous = kmalloc_size_roundup(size);
	/* An arena on the stack is seldom long-lived, and pays once for its first large block. */
	bool brief = !heap->identity && heap->usage <= PAGE_SIZE && size <= SZ_256K;

	/* The page allocator is much faster than vmalloc(), and worth a little waste. */
	if (size <= KMALLOC_MAX_SIZE && (brief || contiguous - size <= size / 8) &&
	    contiguous <= kpool_heap_room(heap) / 2)
		return contiguous;
	return kernel_memory_size(size, gfp);
}

/* An arena counts on init_on_alloc, which a slab cache that poisons its objects ignores. */
static unsigned long slab_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	gfp = want_init_on_alloc(0) ? gfp | __GFP_ZERO : gfp & ~__GFP_ZERO;
	return (unsigned long)alloc_kernel_memory(size, gfp, heap->node);
}

static size_t slab_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	kpool_unpoison(start, size);
	kvfree((void *)start);
	return 0;
}

const struct kpool_backing kpool_slab_backing = {
	.touchable = true,
	.atomic = true,
	.largest = SIZE_MAX,
	.round = slab_round,
	.get = slab_get,
	.put = slab_put,
};

size_t kpool_memory_size(const struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return heap->backing->round ? heap->backing->round(heap, size, gfp) : PAGE_ALIGN(size);
}

unsigned long kpool_memory_get(struct kpool_heap *heap, const struct kpool_backing *backing,
			       size_t size, gfp_t gfp)
{
	unsigned long start;

	if ((!backing->atomic && !gfpflags_allow_blocking(gfp)) || !kpool_heap_charge(heap, size))
		return 0;
	start = backing->get(heap, size, gfp | heap->gfp);
	if (!start)
		kpool_heap_uncharge(heap, size);
	return start;
}

void kpool_memory_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	kpool_heap_uncharge(heap, size - heap->backing->put(heap, start, size));
}

/*
 * The registry is a tree of identities by id, so that a reader of /proc can go
 * on from any id, and adding a heap allocates nothing. registry_lock covers the
 * tree. It is held only for one walk from the root, and never during a visit.
 */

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
	identity->concurrent = !identity->arena || heap->backing->charge;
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
