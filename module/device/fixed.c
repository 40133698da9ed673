// SPDX-License-Identifier: GPL-2.0
/*
 * The window of a pool that a driver shares is fixed. Each chunk has a kernel address
 * from the start, so that a cell can be handed to the driver in an interrupt.
 *
 * As in a kernel pool, an ordinary chunk is a row of physical pages. The linear map is
 * its kernel address, and any of its pages can go back by itself. A cell for which
 * there is no such row gets a chunk of its own, mapped in vmalloc space, which can only
 * go back whole. The reserve is mapped likewise, so that it can serve cells of any size.
 *
 * The way back from a kernel address needs no table: its page knows its own index.
 */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/vmalloc.h>

#include "window.h"

/* A window takes its pages with GFP_KERNEL, whatever its caller may do. */
static unsigned long back_if_allowed(struct kpool_heap *heap, size_t size, gfp_t gfp,
				     enum kpool_layout layout)
{
	if ((gfp & (__GFP_IO | __GFP_FS)) != (__GFP_IO | __GFP_FS))
		return 0;
	return kpool_window_back(heap->backing_data, size, layout);
}

static unsigned long row_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return back_if_allowed(heap, size, gfp, KPOOL_ONE_BLOCK);
}

static void *row_map(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct page *first;

	if (!kpool_window_get_pages(heap->backing_data, start, &first, 1))
		return NULL;
	kpool_window_put_pages(&first, 1);
	return page_address(first);
}

static unsigned long scattered_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return back_if_allowed(heap, size, gfp, KPOOL_HUGE_FOLIOS);
}

/* The mapping keeps no reference, which would look like a pin. It goes before the pages do. */
static void *scattered_map(struct kpool_heap *heap, unsigned long start, size_t size)
{
	unsigned long count = size >> PAGE_SHIFT;
	struct page **pages = kvmalloc_array(count, sizeof(*pages), KPOOL_GFP & ~__GFP_ACCOUNT);
	void *memory = NULL;

	if (pages && kpool_window_get_pages(heap->backing_data, start, pages, count)) {
		memory = vmap(pages, count, VM_MAP, PAGE_KERNEL);
		kpool_window_put_pages(pages, count);
	}
	kvfree(pages);
	return memory;
}

static const struct kpool_backing scattered_backing = {
	.largest = KPOOL_SIZE_MAX,
	.get = scattered_get,
	.put = kpool_window_put,
	.map = scattered_map,
	.unmap = vunmap,
};

const struct kpool_backing kpool_fixed_backing = {
	.cached = true,
	.owned = true,
	.divisible = true,
	.largest = KPOOL_SECTION_BYTES,
	.fallback = &scattered_backing,
	.for_staying = &scattered_backing,
	.get = row_get,
	.put = kpool_window_put,
	.map = row_map,
	.charge = kpool_window_charge,
	.uncharge = kpool_window_uncharge,
	.room = kpool_window_room,
};

struct page *kpool_fixed_page(const void *memory)
{
	struct page *page;

	if (!is_vmalloc_addr(memory))
		return virt_addr_valid(memory) ? virt_to_page(memory) : NULL;
	/* A device's registers are mapped there too, and have no page. */
	page = vmalloc_to_page(memory);
	return page && pfn_valid(page_to_pfn(page)) ? page : NULL;
}

/*
 * This takes no reference, so a foreign page may change under it. But a page that is
 * seen in this window has been there, and the pool checks the address in any case.
 */
unsigned long kpool_fixed_address(const struct kpool_window *window, const void *memory)
{
	struct page *page = kpool_fixed_page(memory);
	struct folio *folio = page ? page_folio(page) : NULL;
	pgoff_t index;

	if (!folio || READ_ONCE(folio->mapping) != window->inode->i_mapping)
		return window->base;
	index = READ_ONCE(folio->index) + folio_page_idx(folio, page);
	return window->base + (index << PAGE_SHIFT) + offset_in_page(memory);
}

bool kpool_fixed_poisoned(const void *memory, size_t size)
{
	const void *end = memory + size;

	for (memory -= offset_in_page(memory); memory < end; memory += PAGE_SIZE) {
		if (PageHWPoison(kpool_fixed_page(memory)))
			return true;
	}
	return false;
}
