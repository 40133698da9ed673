// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "heap/heap.h"
#include "pins.h"
#include "window.h"

/* Offsets are cheap, and gaps between chunks should not refuse what the limit allows. */
#define WINDOW_FACTOR	4
#define BATCH_SIZE	SZ_2M
#define PAGE_GFP	(KPOOL_GFP | GFP_HIGHUSER | __GFP_ZERO)
/* A call that cannot sleep would otherwise be let into the reserves for atomic ones. */
#define BLOCK_GFP	((PAGE_GFP & ~(__GFP_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_NOMEMALLOC)

/* One chunk or block. Its pages are all there from the start, so touching it cannot fail. */
struct span {
	struct kpool_range range;
	struct page *pages[];
};

static struct kpool_window *window_of(struct kpool_heap *heap)
{
	return container_of(heap->backing_data, struct kpool_window, payer);
}

static struct span *span_at(struct kpool_window *window, pgoff_t index)
{
	struct kpool_range *range = kpool_ranges_find(&window->spans, index);

	return range ? container_of(range, struct span, range) : NULL;
}

static size_t span_size(unsigned long count)
{
	return kpool_books_size(sizeof(struct span) + count * sizeof(struct page *), KPOOL_GFP);
}

/* What chunks leave of the limit, so that a full heap still takes handles and holds. */
static size_t slack_for_records(size_t limit)
{
	return min_t(size_t, limit / 64, SZ_256K);
}

size_t kpool_window_max_reserve(size_t limit)
{
	size_t metadata = 2 * slack_for_records(limit) + limit / 256 + SZ_32K;

	return limit > metadata ? ALIGN_DOWN(limit - metadata, PAGE_SIZE) : 0;
}

/* A large block is much cheaper by the page, but is not worth reclaiming for. */
static struct page *alloc_block(unsigned int *order)
{
	for (; *order; --*order) {
		struct page *page = alloc_pages(BLOCK_GFP, *order);

		if (page) {
			split_page(page, *order);
			return page;
		}
	}
	return alloc_page(PAGE_GFP);
}

/* Returns how many it got. */
static unsigned long fill_pages(struct kpool_payer *payer, struct page **pages, unsigned long count)
{
	unsigned int i, order = get_order(BATCH_SIZE);
	unsigned long filled = 0;

	while (filled < count && !fatal_signal_pending(current)) {
		struct page *block;

		order = min_t(unsigned int, order, ilog2(count - filled));
		if (!kpool_payer_has_headroom(payer, PAGE_SIZE << order, KPOOL_HEADROOM_PAGES))
			break;
		block = alloc_block(&order);
		if (!block)
			break;
		for (i = 0; i < 1U << order; i++)
			pages[filled++] = block + i;
		cond_resched();
	}
	return filled;
}

/* A shared futex is keyed by its page's mapping and index, and refused without them. */
static void label_pages(struct kpool_window *window, struct span *span)
{
	unsigned long i;

	for (i = 0; i < span->range.count; i++) {
		struct folio *folio = page_folio(span->pages[i]);

		folio->mapping = window->mapping;
		folio->index = span->range.first + i;
	}
}

static bool place(struct kpool_window *window, struct span *span, unsigned long count)
{
	bool placed;

	down_write(&window->lock);
	placed = kpool_ranges_place(&window->spans, &span->range, count);
	if (placed)
		label_pages(window, span);
	up_write(&window->lock);
	return placed;
}

static unsigned long get_span(struct kpool_window *window, unsigned long count)
{
	struct kpool_heap *heap = window->payer.origin.heap;
	struct span *span = kpool_books_get(heap, span_size(count), KPOOL_GFP);
	unsigned long filled;

	if (!span)
		return 0;
	filled = fill_pages(&window->payer, span->pages, count);
	if (filled == count && place(window, span, count))
		return window->base + (span->range.first << PAGE_SHIFT);

	while (filled--) {
		put_page(span->pages[filled]);
		cond_resched();
	}
	kpool_books_put(heap, span, span_size(count));
	return 0;
}

/* Whoever calls the core for memory has entered the payer's cgroup. */
static unsigned long window_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	struct kpool_window *window = window_of(heap);

	if (kpool_payer_room(&window->payer) < slack_for_records(heap->limit))
		return 0;
	return get_span(window, size >> PAGE_SHIFT);
}

/* The page is unmapped, so it can gain no new pin. Returns whether it still has one. */
static bool release_page(struct kpool_window *window, struct folio *folio)
{
	if (folio_ref_count(folio) == 1) {
		folio->mapping = NULL;
		folio_put(folio);
		return false;
	}
	/* Its pinner may be dirtying it, and follows the mapping under this lock. */
	folio_lock(folio);
	folio->mapping = NULL;
	folio_unlock(folio);
	kpool_pins_add(window->pins, folio);
	return true;
}

static size_t window_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct kpool_window *window = window_of(heap);
	unsigned long i, offset = start - window->base, count = size >> PAGE_SHIFT;
	struct span *span;
	size_t pinned = 0;

	/* One step, or the offsets could be given out again with these pages still mapped. */
	down_write(&window->lock);
	span = span_at(window, offset >> PAGE_SHIFT);
	kpool_ranges_remove(&window->spans, &span->range);
	unmap_mapping_range(window->mapping, offset, size, 1);
	up_write(&window->lock);

	for (i = 0; i < count; i++) {
		if (release_page(window, page_folio(span->pages[i])))
			pinned += PAGE_SIZE;
		cond_resched();
	}
	kpool_books_put(heap, span, span_size(count));
	return pinned;
}

const struct kpool_backing kpool_window_backing = {
	.owned = true,
	.largest = KPOOL_SIZE_MAX,
	.get = window_get,
	.put = window_put,
	.charge = kpool_payer_backing_charge,
	.uncharge = kpool_payer_backing_uncharge,
};

int kpool_window_init(struct kpool_window *window, struct kpool_user *user,
		      struct address_space *mapping, size_t limit)
{
	window->pins = kpool_pins_create(user);
	if (!window->pins)
		return -ENOMEM;
	kpool_payer_init(&window->payer, &kpool_window_backing, user);
	/* Chunks start a page in. Those that share no tile of the core's map are found faster. */
	window->base = ALIGN_DOWN(BIT(60) | get_random_u64() >> 4, SZ_64K) - PAGE_SIZE;
	window->size = ALIGN(WINDOW_FACTOR * limit, BATCH_SIZE);
	window->mapping = mapping;
	init_rwsem(&window->lock);
	/* The first page is never backed: offset 0 is null. */
	kpool_ranges_init(&window->spans, 1, window->size >> PAGE_SHIFT);
	return 0;
}

void kpool_window_exit(struct kpool_window *window)
{
	kpool_pins_abandon(window->pins);
	kpool_payer_exit(&window->payer);
}

/* Maps the page that faulted, and as many of its neighbours as share its span and page table. */
static vm_fault_t map_around(struct span *span, struct vm_fault *vmf)
{
	unsigned long index = vmf->pgoff - span->range.first, address = vmf->address & PAGE_MASK;
	unsigned long low = max(ALIGN_DOWN(address, BATCH_SIZE), vmf->vma->vm_start);
	unsigned long high = min(ALIGN(address + 1, BATCH_SIZE), vmf->vma->vm_end);
	unsigned long before = min(index, (address - low) >> PAGE_SHIFT);
	unsigned long onward = min(span->range.count - index, (high - address) >> PAGE_SHIFT);
	unsigned long left = onward;
	int err;

	/*
	 * Each insertion stops with -EBUSY at the first page that is mapped already, or with
	 * -EFAULT if MADV_DONTNEED has just freed the page table. The access is then tried again.
	 */
	err = vm_insert_pages(vmf->vma, address, span->pages + index, &left);
	if (left == onward && err != -EBUSY && err != -EFAULT)
		return vmf_error(err);
	if (before)
		vm_insert_pages(vmf->vma, address - (before << PAGE_SHIFT),
				span->pages + index - before, &before);
	return VM_FAULT_NOPAGE;
}

vm_fault_t kpool_window_fault(struct kpool_window *window, struct vm_fault *vmf)
{
	struct span *span;
	vm_fault_t result;

	/*
	 * Some kernels let userfaultfd leave a marker here. No page can be inserted over
	 * one, so a user copy would fault for ever, and could not be killed.
	 */
	if ((vmf->flags & FAULT_FLAG_ORIG_PTE_VALID) && !pte_none(vmf->orig_pte))
		return VM_FAULT_SIGBUS;

	down_read(&window->lock);
	span = span_at(window, vmf->pgoff);
	result = span ? map_around(span, vmf) : VM_FAULT_SIGBUS;
	up_read(&window->lock);
	return result;
}
