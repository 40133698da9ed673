// SPDX-License-Identifier: GPL-2.0
#include "arena.h"
#include "block.h"

#define DETACHED_HEADER kmalloc_size_roundup(sizeof(struct kpool_block))

DEFINE_PER_CPU(struct kpool_block *, kpool_spare_block);

static struct kpool_block *block_create(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	size_t header = kpool_block_header(heap);
	struct kpool_block *block;
	unsigned long memory;

	memory = kpool_memory_get(heap, size, gfp);
	if (!memory)
		return NULL;

	if (!heap->backing->touchable) {
		block = kpool_books_get(heap, DETACHED_HEADER, gfp);
		if (!block) {
			kpool_memory_put(heap, memory, size);
			return NULL;
		}
	} else {
		block = (struct kpool_block *)memory;
		kpool_poison(memory + header, size - header, KPOOL_SHADOW_REDZONE);
	}
	*block = (struct kpool_block){
		.start = memory + header,
		.size = size,
		.room = size - header,
		.plain = kpool_block_would_be_plain(heap, size, gfp),
	};
	trace_kpool_block_alloc(heap, size);
	return block;
}

struct kpool_block *kpool_block_from_system(struct kpool_heap *heap, size_t size, size_t least,
					    gfp_t gfp)
{
	for (;;) {
		struct kpool_block *block;

		block = block_create(heap, kpool_memory_size(heap, size, gfp), gfp);
		if (block || size <= least)
			return block;
		size = max(size / 2, least);
	}
}

void kpool_block_to_system(struct kpool_heap *heap, struct kpool_block *block)
{
	size_t size = block->size;

	kpool_memory_put(heap, block->start - kpool_block_header(heap), size);
	if (!heap->backing->touchable)
		kpool_books_put(heap, block, DETACHED_HEADER);
	trace_kpool_block_free(heap, size);
}

/* Makes a block of the last @size bytes of @parent's room, which must outlive it. */
struct kpool_block *kpool_block_cut(struct kpool_heap *heap, struct kpool_block *parent,
				    size_t size, gfp_t gfp)
{
	unsigned long memory = parent->start + parent->room - size;
	struct kpool_block *block = (struct kpool_block *)memory;
	size_t header = kpool_block_header(heap);

	if (!heap->backing->touchable)
		block = kpool_books_get(heap, DETACHED_HEADER, gfp);
	else
		kpool_unpoison(memory, header);
	if (!block)
		return NULL;
	WRITE_ONCE(parent->room, parent->room - size);
	*block = (struct kpool_block){ .start = memory + header, .room = size - header };
	return block;
}

void kpool_block_uncut(struct kpool_heap *heap, struct kpool_block *block)
{
	if (!heap->backing->touchable)
		kpool_books_put(heap, block, DETACHED_HEADER);
	else
		kpool_block_scrub((unsigned long)block, sizeof(*block) + block->filled);
}

void kpool_arenas_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kpool_block *block = per_cpu(kpool_spare_block, cpu);

		if (block)
			kpool_unpoison(block->start, block->room);
		kvfree(block);
	}
}
