/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A backing is where a heap's memory comes from: the kernel's slab or page
 * allocator, a window that processes map, or a device's coherent memory. It is a constant table of
 * properties and operations. The allocators ask for one property at a time and
 * never for a backing's identity, so a new backing needs no change in them.
 *
 * An address is only a number to an allocator, unless the backing is touchable.
 * A heap's books always live in kernel memory, whatever its backing.
 */
#ifndef KPOOL_HEAP_BACKING_H
#define KPOOL_HEAP_BACKING_H

#include <linux/kpool.h>

/**
 * struct kpool_backing - A kind of memory.
 * @touchable: The allocator may zero and poison the memory, and an arena may
 *	keep a block's header in it.
 * @cached: A pool has per-CPU caches, and its calls in <linux/kpool.h> work.
 * @owned: Each cell of a pool has a tag that names its owner; see pool/owned.h.
 * @atomic: @get sleeps only if its flags allow. For a pool, @put never sleeps,
 *	and reclaim may call it. Without this, the allocator calls both only where
 *	it may sleep.
 * @divisible: @put takes any whole pages of what @get gave. Without this, it
 *	takes exactly what one call gave.
 * @largest: The most that one @get can give.
 * @fallback: Serves a pool's large cell that this backing cannot, with a chunk
 *	for that cell alone. Optional.
 * @for_staying: Serves a pool's reserve and its added chunks in this one's place. Optional.
 * @round: Gives the size to ask @get for, when @size bytes are needed. The default
 *	is whole pages.
 * @get: Takes @size bytes, which are already charged to the heap. Returns their
 *	address, or 0. For a pool the address is page-aligned and above PAGE_SIZE.
 * @put: Gives memory back, and returns how many of the bytes cannot be freed
 *	yet. Those stay charged, and the backing uncharges them later. A pool's
 *	worker calls @put and allocations wait for that worker, so @put must not
 *	take a lock that is held around calls into the allocator.
 * @get_dma: Takes the place of @get for a pool whose memory has a second address,
 *	under which a device sees it. Sleeps only if its flags allow.
 * @put_dma: Takes the place of @put likewise, for exactly what one call gave. May sleep.
 * @extend: Lengthens the stretch of @size bytes at @start by @more bytes, which
 *	are already charged, and keeps its contents. Returns its address, or 0.
 *	Only a @fallback may change the address, and then the old stretch stays
 *	valid until it is given to @put, which changes no usage. May sleep. Optional.
 * @map: Gives what @get gave a second address, under which a driver can touch it
 *	though the allocator cannot. Returns that, or NULL. May sleep. Optional.
 * @unmap: Undoes @map just before @put, if the backing is not divisible. Optional.
 * @charge: Agrees to @bytes more of the heap's usage, for memory or for books.
 *	Must not sleep. Optional.
 * @uncharge: Notes @bytes less of usage. Must not sleep. Goes with @charge.
 * @room: About the most that @charge would agree to. Must not sleep. Optional.
 */
struct kpool_backing {
	bool touchable;
	bool cached;
	bool owned;
	bool atomic;
	bool divisible;
	size_t largest;
	const struct kpool_backing *fallback;
	const struct kpool_backing *for_staying;
	size_t (*round)(const struct kpool_heap *heap, size_t size, gfp_t gfp);
	unsigned long (*get)(struct kpool_heap *heap, size_t size, gfp_t gfp);
	size_t (*put)(struct kpool_heap *heap, unsigned long start, size_t size);
	unsigned long (*get_dma)(struct kpool_heap *heap, size_t size, gfp_t gfp, dma_addr_t *dma);
	void (*put_dma)(struct kpool_heap *heap, unsigned long start, size_t size, dma_addr_t dma);
	unsigned long (*extend)(struct kpool_heap *heap, unsigned long start, size_t size,
				size_t more, gfp_t gfp);
	void *(*map)(struct kpool_heap *heap, unsigned long start, size_t size);
	void (*unmap)(const void *memory);
	bool (*charge)(struct kpool_heap *heap, size_t bytes);
	void (*uncharge)(struct kpool_heap *heap, size_t bytes);
	size_t (*room)(const struct kpool_heap *heap);
};

/* Kernel memory for arenas: kmalloc() and vmalloc(). */
extern const struct kpool_backing kpool_slab_backing;
/* Kernel memory for pools: pages of the linear map, any of which can go back. */
extern const struct kpool_backing kpool_page_backing;

/**
 * struct kpool_origin - A backing, and one heap's use of it.
 * @backing: The kind of memory.
 * @data: What the operations find in the heap's backing_data.
 * @heap: Out: the heap. It is set before any operation is called.
 */
struct kpool_origin {
	const struct kpool_backing *backing;
	void *data;
	struct kpool_heap *heap;
};

#endif /* KPOOL_HEAP_BACKING_H */
