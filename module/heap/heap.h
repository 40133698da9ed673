/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap is what an arena and a pool have in common: a backing, a usage and a
 * limit. The usage counts every byte that the heap holds from the system, both
 * the memory that it hands out and its books. Bytes are charged before they are
 * taken, so the usage never passes the limit.
 *
 * A pool is charged from many CPUs at once, under its identity's charge_lock. So
 * is any heap whose backing keeps accounts. Other arenas have one writer, and
 * need no lock. Anybody may read the figures.
 */
#ifndef KPOOL_HEAP_HEAP_H
#define KPOOL_HEAP_HEAP_H

#include <linux/kpool.h>
#include <linux/nodemask.h>
#include <linux/percpu.h>
#include <uapi/linux/kpool.h>

#include "backing.h"

#define KPOOL_BLOCK_MIN 256UL

/* What kmalloc(), vmalloc() and the page allocator all take of a caller's flags. */
#define KPOOL_PASSED_GFP (GFP_KERNEL | GFP_ATOMIC | __GFP_NORETRY | __GFP_RETRY_MAYFAIL | \
			  __GFP_ACCOUNT | __GFP_HARDWALL | __GFP_NOLOCKDEP)
/* All but vmalloc() also take these. */
#define KPOOL_RESERVES_GFP (__GFP_MEMALLOC | __GFP_NOMEMALLOC)

/* The totals of the arenas from kpool_arena_init(), which are in no registry. */
struct kpool_unlisted {
	long arenas;
	long usage;
};

DECLARE_PER_CPU(struct kpool_unlisted, kpool_unlisted);

/* A request that failed, and the limit that refused it. The fields are as in the ioctl's reply. */
struct kpool_refusal {
	unsigned int cause;
	u64 bytes;
	size_t limit;
	size_t usage;
};

/* The word for each cause, in the tracepoint and in /proc. */
extern const char *const kpool_cause_names[];

static inline bool kpool_node_usable(int node)
{
	return node >= 0 && node < nr_node_ids && node_online(node);
}

static inline void kpool_heap_init(struct kpool_heap *heap, const struct kpool_backing *backing,
				   const struct kpool_config *config)
{
	*heap = (struct kpool_heap){ .limit = SIZE_MAX, .backing = backing, .node = NUMA_NO_NODE };
	if (!config)
		return;
	if (config->limit)
		heap->limit = config->limit;
	if (config->on_node && kpool_node_usable(config->node))
		heap->node = config->node;
	if (config->account)
		heap->gfp = __GFP_ACCOUNT;
}

static inline void kpool_heap_set_origin(struct kpool_heap *heap, struct kpool_origin *origin)
{
	heap->backing = origin->backing;
	heap->backing_data = origin->data;
	origin->heap = heap;
}

int __must_check kpool_config_check(const struct kpool_config *config);
/* Has @heap, a new arena or pool or an error pointer, destroyed when @dev is unbound. */
void *kpool_heap_manage(struct device *dev, void *heap, void (*destroy)(void *heap));

/* For a heap's own struct, which is allocated before there is a heap to ask. */
static inline gfp_t kpool_config_gfp(const struct kpool_config *config, gfp_t gfp)
{
	return config && config->account ? gfp | __GFP_ACCOUNT : gfp;
}

/* For a heap with one writer. Others only read the figures. */
static __always_inline bool __kpool_heap_charge(struct kpool_heap *heap, size_t bytes)
{
	size_t usage = heap->usage;

	if (bytes > heap->limit - usage)
		return false;
	if (!heap->identity) {
		this_cpu_add(kpool_unlisted.usage, bytes);
		if (!usage)
			this_cpu_inc(kpool_unlisted.arenas);
	}
	usage += bytes;
	WRITE_ONCE(heap->usage, usage);
	if (usage > heap->peak)
		WRITE_ONCE(heap->peak, usage);
	return true;
}

static __always_inline void __kpool_heap_uncharge(struct kpool_heap *heap, size_t bytes)
{
	size_t usage = heap->usage - bytes;

	WRITE_ONCE(heap->usage, usage);
	if (!heap->identity) {
		this_cpu_sub(kpool_unlisted.usage, bytes);
		if (!usage)
			this_cpu_dec(kpool_unlisted.arenas);
	}
}

/* Any context. A backing charges its own metadata through these. */
bool __must_check kpool_heap_charge(struct kpool_heap *heap, size_t bytes);
void kpool_heap_uncharge(struct kpool_heap *heap, size_t bytes);
/* For a heap that is shared. 0 is no limit; fails if usage is above @limit. */
bool __must_check kpool_heap_set_limit(struct kpool_heap *heap, size_t limit);
void kpool_heap_stats(const struct kpool_heap *heap, struct kpool_stats *stats);
/* A request has failed for good: traces it, and notes the cause. @no_gap is for a range. */
void kpool_heap_note_refusal(struct kpool_heap *heap, size_t size, bool no_gap);

/* A hint only: it may change at once. */
static inline size_t kpool_heap_room(const struct kpool_heap *heap)
{
	size_t limit = READ_ONCE(heap->limit), usage = READ_ONCE(heap->usage);

	if (heap->backing->room)
		return heap->backing->room(heap);
	return limit > usage ? limit - usage : 0;
}

/* Kernel memory for a heap's books, charged to it. @size is as the system rounds it. */
void *kpool_books_get(struct kpool_heap *heap, size_t size, gfp_t gfp);
void kpool_books_put(struct kpool_heap *heap, const void *memory, size_t size);

/* A blank is a page, not charged here, that is to be joined with others into one array. */
struct kpool_blank {
	struct kpool_blank *next;
};

struct kpool_blank *kpool_blank_get(struct kpool_heap *heap, gfp_t gfp);
void kpool_blank_put(struct kpool_blank *blank);
/* Takes the first @count off the list, unless it fails. kvfree() frees the array. Sleeps. */
void *kpool_blanks_join(struct kpool_blank **list, unsigned long count, gfp_t gfp);

/* The memory that is handed out, charged too. @backing is the heap's, or its fallback. */
size_t kpool_memory_size(const struct kpool_heap *heap, size_t size, gfp_t gfp);
unsigned long kpool_memory_get(struct kpool_heap *heap, const struct kpool_backing *backing,
			       size_t size, gfp_t gfp);
void kpool_memory_put(struct kpool_heap *heap, unsigned long start, size_t size);

#endif /* KPOOL_HEAP_HEAP_H */
