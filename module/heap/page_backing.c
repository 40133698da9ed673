// SPDX-License-Identifier: GPL-2.0
/*
 * The memory of a kernel pool. A chunk is a block from the page allocator, split
 * into single pages, so its cells lie in the linear map and any of its pages can
 * go back by itself.
 *
 * A large cell for which there is no such block falls back to pages that are
 * mapped side by side in vmalloc space. That mapping can only go as a whole, but
 * it can be made again with more pages, which grows the cell without a copy.
 *
 * A large table of a pool's books is mapped in the same way, out of blanks.
 */
#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "heap.h"
#include "sanitize.h"

/*
 * A kfree() of a small cell, the likeliest slip in a port, makes the kernel warn,
 * and some kernels then drop a reference to the cell's page. These extra ones keep
 * that from freeing the page under its other cells.
 */
#define SPARE_REFERENCES	BIT(24)
/* Mapped pages are taken in blocks of up to this many, if those are at hand. */
#define MAPPED_BLOCK		64UL

/* Takes @count pages in a row, each with a reference of its own. */
static struct page *take_page_block(struct kpool_heap *heap, unsigned long count, gfp_t caller_gfp)
{
	gfp_t gfp = (caller_gfp & (KPOOL_PASSED_GFP | KPOOL_RESERVES_GFP)) | __GFP_NOWARN;
	unsigned int order = order_base_2(count);
	struct page *block;
	unsigned long i;

	/* The caller can do with less, so a block is never worth the OOM killer. */
	if (order && !(gfp & __GFP_RETRY_MAYFAIL))
		gfp |= __GFP_NORETRY;
	block = heap->node == NUMA_NO_NODE ? alloc_pages(gfp, order) :
					     alloc_pages_node(heap->node, gfp, order);
	if (!block)
		return NULL;
	split_page(block, order);
	for (i = count; i < BIT(order); i++)
		__free_page(block + i);
	return block;
}

static unsigned long linear_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	struct page *block = take_page_block(heap, size >> PAGE_SHIFT, gfp);
	unsigned long i;

	if (!block)
		return 0;
	for (i = 0; i < size >> PAGE_SHIFT; i++) {
		page_ref_add(block + i, SPARE_REFERENCES);
		/* It then scans the page for pointers, and never reports it. */
		kmemleak_alloc(page_address(block + i), PAGE_SIZE, 0, gfp);
	}
	return (unsigned long)page_address(block);
}

static size_t linear_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	unsigned long address;

	kpool_unpoison(start, size);
	for (address = start; address < start + size; address += PAGE_SIZE) {
		struct page *page = virt_to_page((void *)address);

		kmemleak_free((void *)address);
		page_ref_sub(page, min_t(int, SPARE_REFERENCES, page_ref_count(page) - 1));
		put_page(page);
	}
	return 0;
}

/* Returns how many of @count pages it got. */
static unsigned long take_scattered(struct kpool_heap *heap, struct page **pages,
				    unsigned long count, gfp_t gfp)
{
	gfp_t hasty = (gfp & ~(__GFP_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_NOMEMALLOC;
	unsigned long i, taken = 0, at_once = MAPPED_BLOCK;

	while (taken < count && at_once && !fatal_signal_pending(current)) {
		struct page *block;

		at_once = min(at_once, rounddown_pow_of_two(count - taken));
		block = take_page_block(heap, at_once, at_once > 1 ? hasty : gfp);
		for (i = 0; block && i < at_once; i++)
			pages[taken++] = block + i;
		if (!block)
			at_once /= 2;
		cond_resched();
	}
	return taken;
}

/* vmap() allocates its page tables with GFP_KERNEL, whatever its caller may do. */
static void *map_pages(struct page **pages, unsigned long count, unsigned long vm_flags, gfp_t gfp)
{
	bool restricted = (gfp & (__GFP_IO | __GFP_FS)) != (__GFP_IO | __GFP_FS);
	unsigned int flags = restricted ? memalloc_noio_save() : 0;
	void *memory = vmap(pages, count, VM_MAP | vm_flags, PAGE_KERNEL);

	if (restricted)
		memalloc_noio_restore(flags);
	return memory;
}

/* Maps the pages of @size bytes at @start again, with @more new ones behind them. */
static unsigned long mapped_extend(struct kpool_heap *heap, unsigned long start, size_t size,
				   size_t more, gfp_t gfp)
{
	unsigned long i, old = size >> PAGE_SHIFT, count = (size + more) >> PAGE_SHIFT, taken;
	struct page **pages;
	void *memory = NULL;

	if (count > totalram_pages())
		return 0;
	pages = kvmalloc_array(count, sizeof(*pages), (gfp & KPOOL_PASSED_GFP) | __GFP_NOWARN);
	if (!pages)
		return 0;
	for (i = 0; i < old; i++) {
		pages[i] = vmalloc_to_page((void *)start + i * PAGE_SIZE);
		get_page(pages[i]);
		cond_resched();
	}
	taken = old + take_scattered(heap, pages + old, count - old, gfp);
	if (taken == count)
		memory = map_pages(pages, count, 0, gfp);
	if (memory)
		kmemleak_alloc(memory, size + more, 0, gfp);
	for (i = 0; !memory && i < taken; i++) {
		put_page(pages[i]);
		cond_resched();
	}
	kvfree(pages);
	return (unsigned long)memory;
}

static unsigned long mapped_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return mapped_extend(heap, 0, 0, size, gfp);
}

static size_t mapped_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct page *page, *next;
	LIST_HEAD(pages);
	size_t offset;

	kmemleak_free((void *)start);
	for (offset = 0; offset < size; offset += PAGE_SIZE) {
		list_add(&vmalloc_to_page((void *)start + offset)->lru, &pages);
		cond_resched();
	}
	vunmap((void *)start);
	list_for_each_entry_safe(page, next, &pages, lru) {
		list_del(&page->lru);
		put_page(page);
		cond_resched();
	}
	return 0;
}

static const struct kpool_backing mapped_backing = {
	.touchable = true,
	.largest = SIZE_MAX,
	.get = mapped_get,
	.put = mapped_put,
	.extend = mapped_extend,
};

const struct kpool_backing kpool_page_backing = {
	.touchable = true,
	.cached = true,
	.atomic = true,
	.divisible = true,
	.largest = MAX_ORDER_NR_PAGES << PAGE_SHIFT,
	.fallback = &mapped_backing,
	.get = linear_get,
	.put = linear_put,
};

struct kpool_blank *kpool_blank_get(struct kpool_heap *heap, gfp_t gfp)
{
	struct page *page = take_page_block(heap, 1, gfp);

	return page ? page_address(page) : NULL;
}

void kpool_blank_put(struct kpool_blank *blank)
{
	free_page((unsigned long)blank);
}

void *kpool_blanks_join(struct kpool_blank **list, unsigned long count, gfp_t gfp)
{
	struct kpool_blank *blank = *list;
	struct page **pages;
	unsigned long i;
	void *array;

	pages = kvmalloc_array(count, sizeof(*pages), (gfp & KPOOL_PASSED_GFP) | __GFP_NOWARN);
	if (!pages)
		return NULL;
	for (i = 0; i < count; i++, blank = blank->next)
		pages[i] = virt_to_page(blank);
	/* With this flag the mapping owns the pages, and the array of them. */
	array = map_pages(pages, count, VM_MAP_PUT_PAGES, gfp);
	if (!array) {
		kvfree(pages);
		return NULL;
	}
	/* kmemleak must see the pointers in it. vfree() ends this. */
	kmemleak_alloc(array, count * PAGE_SIZE, 0, gfp);
	*list = blank;
	return array;
}
