/* SPDX-License-Identifier: GPL-2.0 */
/* Getting an arena's blocks from the system, and giving them back. */
#ifndef KPOOL_ARENA_BLOCK_H
#define KPOOL_ARENA_BLOCK_H

#include <linux/sizes.h>

#include "heap/heap.h"
#include "heap/sanitize.h"
#include "heap/trace.h"

#define KPOOL_BLOCK_FIRST SZ_4K

/*
 * At the front of a block of kernel memory; apart from a source's, which others
 * can write. Under init_on_alloc the unused part of a kernel block is all zero.
 */
struct kpool_block {
	struct kpool_block *next;
	unsigned long start;
	size_t used_before;	/* the arena's bytes in use when it took this block */
	unsigned long resume;	/* a bumped block's: the cursor in the block before */
	u32 size;		/* as charged, with the header if that is in front; 0: an offcut */
	u32 room;		/* from @start */
	u32 filled;		/* from @start; not kept up while it has the cursor */
	bool plain;		/* first-block size, any node, no cgroup: fit for any arena */
};

/*
 * Most short-lived arenas need just one block, and the slab allocator's round
 * trip would be half of their whole cost. So each CPU keeps one plain block.
 */
DECLARE_PER_CPU(struct kpool_block *, kpool_spare_block);

static inline size_t kpool_block_header(const struct kpool_heap *heap)
{
	return heap->backing->touchable ? sizeof(struct kpool_block) : 0;
}

static inline bool kpool_block_would_be_plain(const struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return size == KPOOL_BLOCK_FIRST && heap->backing == &kpool_slab_backing &&
	       heap->node == NUMA_NO_NODE && !((gfp | heap->gfp) & __GFP_ACCOUNT);
}

static __always_inline bool kpool_blocks_are_wiped(void)
{
	return want_init_on_alloc(0) || want_init_on_free();
}

/* Makes kernel memory that was handed out ready to be handed out again. */
static __always_inline void kpool_block_scrub(unsigned long start, size_t size)
{
	if (kpool_blocks_are_wiped())
		kpool_wipe(start, size);
	kpool_poison(start, size, KPOOL_SHADOW_FREE);
}

struct kpool_block *kpool_block_from_system(struct kpool_heap *heap, size_t size, size_t least,
					    gfp_t gfp);
void kpool_block_to_system(struct kpool_heap *heap, struct kpool_block *block);
struct kpool_block *kpool_block_cut(struct kpool_heap *heap, struct kpool_block *parent,
				    size_t size, gfp_t gfp);
void kpool_block_uncut(struct kpool_heap *heap, struct kpool_block *block);

/* A block of @size bytes, or failing that a smaller one, of @least bytes or more. */
static __always_inline struct kpool_block *kpool_block_alloc(struct kpool_heap *heap, size_t size,
							     size_t least, gfp_t gfp)
{
	struct kpool_block *block;

	if (kpool_block_would_be_plain(heap, size, gfp) && size <= heap->limit - heap->usage) {
		block = this_cpu_xchg(kpool_spare_block, NULL);
		if (block) {
			__kpool_heap_charge(heap, size);
			trace_kpool_block_alloc(heap, size);
			return block;
		}
	}
	return kpool_block_from_system(heap, size, least, gfp);
}

static __always_inline void kpool_block_free(struct kpool_heap *heap, struct kpool_block *block)
{
	if (block->plain && !this_cpu_read(kpool_spare_block)) {
		kpool_block_scrub(block->start, block->filled);
		if (!this_cpu_cmpxchg(kpool_spare_block, NULL, block)) {
			__kpool_heap_uncharge(heap, KPOOL_BLOCK_FIRST);
			trace_kpool_block_free(heap, KPOOL_BLOCK_FIRST);
			return;
		}
	}
	kpool_block_to_system(heap, block);
}

#endif /* KPOOL_ARENA_BLOCK_H */
