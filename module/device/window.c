// SPDX-License-Identifier: GPL-2.0
/*
 * A window is a file with holes. Its pages live in the page cache of an inode of
 * its own, so futexes, fork(), direct I/O and core dumps treat them as they do a
 * memfd's. Unlike a memfd's, they are allocated when the heap grows and not when
 * they are touched, and they are never reclaimed or moved. So touching allocated
 * memory cannot fail, and a fault in a hole gives SIGBUS.
 *
 * The allocator gets stretches of pages, placed lowest first, and may give back
 * any page by itself. A bitmap says which are taken. Large stretches are made of
 * huge folios where the machine has them, and all others of single pages.
 *
 * A page that is given back is marked as leaving, and normally leaves at once.
 * If it is pinned, it moves to the window's pins, and its offset is free for
 * another page. But a part of a huge folio can leave only if the folio is split,
 * which a pin on any part prevents. Such a page stays where it is, still marked,
 * and a worker tries again. Either way it stays charged until it is freed.
 *
 * A page with a memory error leaves a hole behind, so its owners get SIGBUS. The
 * allocator does not know, so from then on each allocation is inspected.
 *
 * A window that a driver shares is fixed: none of its allocated pages is ever
 * replaced or taken out. fixed.c has its backings, and mapping.c the faults.
 *
 * The window's lock covers the bitmaps and the pins. No page is allocated under it.
 */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "window.h"

/* Offsets are cheap, and gaps between chunks should not refuse what the limit allows. */
#define WINDOW_FACTOR	4
/* The bitmap calls take an int. */
#define MOST_PAGES	BIT(31)

#define SECTION_BYTES	KPOOL_SECTION_BYTES
#define SECTION_PAGES	(SECTION_BYTES / PAGE_SIZE)
#define HAS_HUGE_FOLIOS	(IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && PMD_SIZE == SECTION_BYTES)
#define EVICT_BATCH	32

/* The page cache charges the cgroup, so the page allocator must not. */
#define PAGE_GFP	((KPOOL_GFP & ~__GFP_ACCOUNT) | GFP_HIGHUSER | __GFP_ZERO)
#define BLOCK_GFP	((PAGE_GFP & ~(__GFP_KSWAPD_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_NORETRY)
/* A call that cannot sleep would otherwise be let into the reserves for atomic ones. */
#define BULK_GFP	((PAGE_GFP & ~(__GFP_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_NOMEMALLOC)

static pgoff_t index_of(const struct kpool_window *window, unsigned long address)
{
	return (address - window->base) >> PAGE_SHIFT;
}

static unsigned long address_of(const struct kpool_window *window, pgoff_t index)
{
	return window->base + (index << PAGE_SHIFT);
}

static pgoff_t section_end(pgoff_t index, pgoff_t end)
{
	return min(ALIGN(index + 1, SECTION_PAGES), end);
}

/* Returns a reference, or NULL for a hole. */
static struct folio *folio_at(const struct kpool_window *window, pgoff_t index)
{
	struct folio *folio = filemap_get_folio(window->inode->i_mapping, index);

	return IS_ERR(folio) ? NULL : folio;
}

static bool lies_within(struct folio *folio, pgoff_t first, pgoff_t end)
{
	return folio->index >= first && folio_next_index(folio) <= end;
}

/* Offsets */

static size_t bitmaps_size(unsigned long capacity)
{
	return 2 * capacity / BITS_PER_BYTE;
}

/* Moves both bitmaps to @bits, which has room for every taken page. */
static void move_bitmaps(struct kpool_window *window, unsigned long *bits, unsigned long capacity)
{
	unsigned long *leaving = bits + capacity / BITS_PER_LONG;
	unsigned long common = min(capacity, window->capacity);

	lockdep_assert_held_write(&window->lock);
	memset(bits, 0, bitmaps_size(capacity));
	bitmap_copy(bits, window->taken, common);
	bitmap_copy(leaving, window->leaving, common);
	if (window->taken != window->first_bits)
		kpool_record_free(window->payer, window->taken, bitmaps_size(window->capacity));
	window->taken = bits;
	window->leaving = leaving;
	window->capacity = capacity;
}

static bool grow_bitmaps(struct kpool_window *window, pgoff_t end)
{
	unsigned long capacity = roundup_pow_of_two(end);
	unsigned long *bits;

	bits = kpool_record_alloc(window->payer, bitmaps_size(capacity), KPOOL_FOR_MEMORY);
	if (!bits)
		return false;
	down_write(&window->lock);
	if (capacity > window->capacity)
		move_bitmaps(window, bits, capacity);
	else
		kpool_record_free(window->payer, bits, bitmaps_size(capacity));
	up_write(&window->lock);
	return true;
}

static void shrink_bitmaps(struct kpool_window *window)
{
	unsigned long capacity = window->capacity;

	if (capacity > KPOOL_WINDOW_FIRST_PAGES && window->nr_taken <= KPOOL_WINDOW_FIRST_PAGES &&
	    find_next_bit(window->taken, capacity, KPOOL_WINDOW_FIRST_PAGES) == capacity)
		move_bitmaps(window, window->first_bits, KPOOL_WINDOW_FIRST_PAGES);
}

/* The lowest @count free pages from @first on that start at a multiple of @align. */
static pgoff_t find_gap(const struct kpool_window *window, pgoff_t first, unsigned long count,
			unsigned long align)
{
	lockdep_assert_held_write(&window->lock);
	while (first < window->capacity) {
		pgoff_t end, taken;

		first = ALIGN(find_next_zero_bit(window->taken, window->capacity, first), align);
		end = min(first + count, window->capacity);
		taken = find_next_bit(window->taken, end, first);
		if (taken == end)
			break;
		first = taken;
	}
	return first;
}

/* Returns the first of @count free pages, which is @wanted unless that is 0; or 0. */
static pgoff_t choose_offsets(struct kpool_window *window, pgoff_t wanted, unsigned long count)
{
	pgoff_t first, end = min(window->size >> PAGE_SHIFT, MOST_PAGES);

	if (wanted)
		return wanted + count <= end && find_gap(window, wanted, count, 1) == wanted ?
		       wanted : 0;

	window->lowest_free = find_gap(window, window->lowest_free, 1, 1);
	if (HAS_HUGE_FOLIOS && count > SECTION_PAGES) {
		first = find_gap(window, window->lowest_free, count, SECTION_PAGES);
		if (first + count <= end)
			return first;
	}
	first = find_gap(window, window->lowest_free, count, 1);
	return first + count <= end ? first : 0;
}

static pgoff_t take_offsets(struct kpool_window *window, pgoff_t wanted, unsigned long count)
{
	pgoff_t first;
	bool fits;

	do {
		down_write(&window->lock);
		first = choose_offsets(window, wanted, count);
		if (!first && !wanted)
			WRITE_ONCE(window->gapless, count << PAGE_SHIFT);
		fits = first && first + count <= window->capacity;
		if (fits) {
			bitmap_set(window->taken, first, count);
			window->nr_taken += count;
		}
		up_write(&window->lock);
	} while (first && !fits && grow_bitmaps(window, first + count));
	return fits ? first : 0;
}

static void free_offsets(struct kpool_window *window, pgoff_t first, pgoff_t end)
{
	lockdep_assert_held_write(&window->lock);
	bitmap_clear(window->taken, first, end - first);
	window->nr_taken -= end - first;
	WRITE_ONCE(window->gapless, 0);
	window->lowest_free = min(window->lowest_free, first);
}

/* Pages that come */

/* Consumes the caller's reference. */
static bool add_folio(struct kpool_window *window, struct folio *folio, pgoff_t index)
{
	int err;

	/* The kernel drops a clean folio when it likes, and all of one that it fails to split. */
	folio_set_dirty(folio);
	err = filemap_add_folio(window->inode->i_mapping, folio, index, KPOOL_GFP);
	if (!err)
		folio_unlock(folio);
	folio_put(folio);
	return !err;
}

static int node_of(const struct kpool_window *window)
{
	return window->payer->origin.heap->node;
}

static struct page *alloc_split_pages(struct kpool_window *window, gfp_t gfp, unsigned int order)
{
	int node = node_of(window);
	struct page *pages = node == NUMA_NO_NODE ? alloc_pages(gfp, order) :
						    alloc_pages_node(node, gfp, order);

	if (pages)
		split_page(pages, order);
	return pages;
}

/* Adds the first @count pages of a split block, and frees the rest. */
static bool add_split_pages(struct kpool_window *window, struct page *pages, unsigned int order,
			    pgoff_t index, unsigned long count)
{
	bool added = true;
	unsigned long i;

	for (i = 0; i < BIT(order); i++) {
		if (added && i < count)
			added = add_folio(window, page_folio(pages + i), index + i);
		else
			put_page(pages + i);
	}
	cond_resched();
	return added;
}

/* Neighbouring pages are much cheaper by the page, but are not worth reclaiming for. */
static bool add_single_pages(struct kpool_window *window, pgoff_t index, pgoff_t end)
{
	unsigned int order = ilog2(SECTION_PAGES);

	while (index < end) {
		struct page *pages;

		order = min_t(unsigned int, order, ilog2(end - index));
		pages = alloc_split_pages(window, order ? BULK_GFP : PAGE_GFP, order);
		if (!pages && order--)
			continue;
		if (!pages || !add_split_pages(window, pages, order, index, BIT(order)))
			return false;
		index += BIT(order);
	}
	return true;
}

static bool add_one_block(struct kpool_window *window, pgoff_t first, pgoff_t end)
{
	unsigned int order = order_base_2(end - first);
	struct page *pages = alloc_split_pages(window, order ? BLOCK_GFP : PAGE_GFP, order);

	return pages && add_split_pages(window, pages, order, first, end - first);
}

/* Changes *@layout when the machine has no more huge folios. */
static bool add_layout(struct kpool_window *window, pgoff_t first, pgoff_t end,
		       enum kpool_layout *layout)
{
	unsigned int order = ilog2(SECTION_PAGES);
	struct folio *folio;

	if (*layout == KPOOL_ONE_BLOCK)
		return add_one_block(window, first, end);
	if (HAS_HUGE_FOLIOS && *layout == KPOOL_HUGE_FOLIOS && end - first == SECTION_PAGES) {
		if (node_of(window) == NUMA_NO_NODE)
			folio = folio_alloc(BLOCK_GFP, order);
		else
			folio = __folio_alloc_node(BLOCK_GFP | __GFP_COMP, order, node_of(window));
		if (folio)
			return add_folio(window, folio, first);
		*layout = KPOOL_SINGLE_PAGES;
	}
	return add_single_pages(window, first, end);
}

/* Fills a hole that is no longer than a section. */
static bool fill_section(struct kpool_window *window, pgoff_t first, pgoff_t end,
			 enum kpool_layout *layout)
{
	size_t bytes = (end - first) << PAGE_SHIFT;
	struct kpool_bill bill;
	bool filled;

	kpool_bill_open(&bill, window->payer, bytes);
	/* Others may be growing at the same time, into the same margin, so it is asked twice. */
	filled = kpool_bill_affordable(&bill, bytes, KPOOL_FOR_MEMORY) &&
		 add_layout(window, first, end, layout) &&
		 kpool_bill_affordable(&bill, 0, KPOOL_FOR_SHARES);
	kpool_bill_close(&bill);
	return filled;
}

static void truncate_pages(struct kpool_window *window, pgoff_t first, pgoff_t end)
{
	/* Splitting a folio allocates, and must neither fail nor kill in a full cgroup. */
	unsigned int flags = memalloc_noreclaim_save();

	truncate_inode_pages_range(window->inode->i_mapping, (loff_t)first << PAGE_SHIFT,
				   ((loff_t)end << PAGE_SHIFT) - 1);
	memalloc_noreclaim_restore(flags);
}

/*
 * Fills a hole, or leaves it as it was. A fault maps only a folio that is up to
 * date, and these become so last of all, so that a failure finds none pinned.
 */
static bool fill_hole(struct kpool_window *window, pgoff_t first, pgoff_t end,
		      enum kpool_layout layout)
{
	pgoff_t index, next;

	for (index = first; index < end; index = next) {
		next = layout == KPOOL_ONE_BLOCK ? end : section_end(index, end);
		if ((index != first && fatal_signal_pending(current)) ||
		    !fill_section(window, index, next, &layout)) {
			truncate_inode_pages_range(window->inode->i_mapping,
						   (loff_t)first << PAGE_SHIFT,
						   ((loff_t)end << PAGE_SHIFT) - 1);
			return false;
		}
	}
	for (index = first; index < end; index++) {
		struct folio *folio = folio_at(window, index);

		if (folio) {
			folio_mark_uptodate(folio);
			index = folio_next_index(folio) - 1;
			folio_put(folio);
		}
		if (index % SECTION_PAGES == SECTION_PAGES - 1)
			cond_resched();
	}
	return true;
}

static unsigned long back_pages(struct kpool_window *window, pgoff_t wanted, size_t size,
				enum kpool_layout layout)
{
	unsigned long count = size >> PAGE_SHIFT;
	pgoff_t first;

	/* Finding that out a section at a time would evict every cache for nothing. */
	if (size > SECTION_BYTES && kpool_payer_cannot_afford(window->payer, size))
		return 0;
	first = take_offsets(window, wanted, count);
	if (!first)
		return 0;
	if (fill_hole(window, first, first + count, layout))
		return address_of(window, first);
	down_write(&window->lock);
	free_offsets(window, first, first + count);
	shrink_bitmaps(window);
	up_write(&window->lock);
	return 0;
}

unsigned long kpool_window_back(struct kpool_window *window, size_t size, enum kpool_layout layout)
{
	return back_pages(window, 0, size, layout);
}

/* Ordinary chunks are no larger than a section, and lose their pages one by one. */
static enum kpool_layout layout_for(size_t size)
{
	return size > SECTION_BYTES ? KPOOL_HUGE_FOLIOS : KPOOL_SINGLE_PAGES;
}

static unsigned long window_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return kpool_window_back(heap->backing_data, size, layout_for(size));
}

static unsigned long window_extend(struct kpool_heap *heap, unsigned long start, size_t size,
				   size_t more, gfp_t gfp)
{
	struct kpool_window *window = heap->backing_data;
	pgoff_t behind = index_of(window, start + size);

	return back_pages(window, behind, more, layout_for(more)) ? start : 0;
}

bool kpool_window_get_pages(struct kpool_window *window, unsigned long start, struct page **pages,
			    unsigned long count)
{
	pgoff_t first = index_of(window, start);
	unsigned long i;

	for (i = 0; i < count; i++) {
		struct folio *folio = folio_at(window, first + i);

		if (!folio)
			break;
		pages[i] = folio_file_page(folio, first + i);
		if (PageHWPoison(pages[i])) {
			folio_put(folio);
			break;
		}
		cond_resched();
	}
	if (i < count)
		kpool_window_put_pages(pages, i);
	return i == count;
}

void kpool_window_put_pages(struct page **pages, unsigned long count)
{
	while (count--) {
		put_page(pages[count]);
		cond_resched();
	}
}

/* Pages that go */

/* The caller has a reference to @folio. */
static bool is_pinned_in_window(struct folio *folio)
{
	long known = 1 + folio_nr_pages(folio);
	bool pinned;

	folio_lock(folio);
	pinned = kpool_folio_pinned(folio, known);
	if (pinned) {
		/* mlock() and munlock() leave references in a batch on their CPU. */
		kpool_lru_drain();
		pinned = kpool_folio_pinned(folio, known);
	}
	folio_unlock(folio);
	return pinned;
}

/* Frees these pages, or moves them to the pins. No folio lies partly among them. */
static void evict_pages(struct kpool_window *window, pgoff_t index, pgoff_t end)
{
	lockdep_assert_held_write(&window->lock);
	/* This also clears the entries that stand for poisoned pages. */
	unmap_mapping_pages(window->inode->i_mapping, index, end - index, true);
	while (index < end) {
		struct folio *folios[EVICT_BATCH];
		unsigned int count = 0;
		pgoff_t first = index;

		while (index < end && count < EVICT_BATCH) {
			struct folio *folio = folio_at(window, index);

			index = folio ? folio_next_index(folio) : index + 1;
			if (folio)
				folios[count++] = folio;
		}
		truncate_pages(window, first, index);
		while (count)
			kpool_pins_add(&window->pins, folios[--count]);
	}
}

/*
 * The pages from *@first to *@end are leaving, and @index is at one end of them.
 * If its folio reaches beyond them, splits it, or else leaves it out of the range.
 */
static void split_edge_folio(struct kpool_window *window, pgoff_t index, pgoff_t *first,
			     pgoff_t *end)
{
	struct folio *folio = folio_at(window, index);
	bool across, may_split;
	pgoff_t low, high;

	if (!folio)
		return;
	low = folio->index;
	high = folio_next_index(folio);
	across = !lies_within(folio, *first, *end);
	/* Truncation zeroes the page even if the split fails, and a pipe may still want it. */
	may_split = across && !kpool_folio_poisoned(folio) && !is_pinned_in_window(folio);
	folio_put(folio);
	if (!across)
		return;

	/* Taking out one page needs only one split, which is all or nothing on every kernel. */
	if (may_split)
		truncate_pages(window, index, index + 1);
	if (!xa_load(&window->inode->i_mapping->i_pages, index))
		return;
	if (index == *first)
		*first = high;
	else
		*end = low;
}

static void evict_leaving_pages(struct kpool_window *window, pgoff_t first, pgoff_t end)
{
	split_edge_folio(window, first, &first, &end);
	if (first < end)
		split_edge_folio(window, end - 1, &first, &end);
	if (first >= end)
		return;
	evict_pages(window, first, end);
	bitmap_clear(window->leaving, first, end - first);
	window->nr_leaving -= end - first;
	free_offsets(window, first, end);
}

static void evict_leaving_section(struct kpool_window *window, pgoff_t index)
{
	pgoff_t first = ALIGN_DOWN(index, SECTION_PAGES), end;
	pgoff_t limit = section_end(index, window->capacity);

	lockdep_assert_held_write(&window->lock);
	for_each_set_bitrange_from(first, end, window->leaving, limit)
		evict_leaving_pages(window, first, end);
	shrink_bitmaps(window);
}

/*
 * Ends a change in which @given more bytes were given up. Returns how many bytes,
 * of those or of earlier ones, have been freed and may be uncharged.
 */
static size_t settle_and_unlock(struct kpool_window *window, size_t given)
{
	size_t pinned = (window->nr_leaving << PAGE_SHIFT) + window->pins.bytes;
	size_t freed = window->pinned + given - pinned;

	lockdep_assert_held_write(&window->lock);
	WRITE_ONCE(window->pinned, pinned);
	if (pinned && window->running)
		queue_delayed_work(system_long_wq, &window->retry, KPOOL_PINS_INTERVAL);
	up_write(&window->lock);
	cond_resched();
	return freed;
}

size_t kpool_window_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct kpool_window *window = heap->backing_data;
	pgoff_t index = index_of(window, start), end = index_of(window, start + size);
	size_t freed = 0;

	while (index < end) {
		unsigned long count = section_end(index, end) - index;

		down_write(&window->lock);
		bitmap_set(window->leaving, index, count);
		window->nr_leaving += count;
		evict_leaving_section(window, index);
		freed += settle_and_unlock(window, count << PAGE_SHIFT);
		index += count;
	}
	if (freed <= size)
		return size - freed;
	/* Pages that had been waiting went with these. */
	kpool_heap_uncharge(heap, freed - size);
	return 0;
}

void kpool_window_release_pins(struct kpool_window *window)
{
	pgoff_t index = 0;
	bool done;

	if (!READ_ONCE(window->pinned))
		return;
	do {
		down_write(&window->lock);
		index = find_next_bit(window->leaving, window->capacity, index);
		done = index >= window->capacity;
		if (done)
			kpool_pins_sift(&window->pins, &window->pins);
		else
			evict_leaving_section(window, index);
		kpool_payer_uncharge(window->payer, settle_and_unlock(window, 0));
		index = ALIGN(index + 1, SECTION_PAGES);
	} while (!done);
}

static void retry_window_pins(struct work_struct *work)
{
	kpool_window_release_pins(container_of(work, struct kpool_window, retry.work));
}

bool kpool_window_charge(struct kpool_heap *heap, size_t bytes)
{
	struct kpool_window *window = heap->backing_data;

	return kpool_payer_admit(window->payer, bytes, KPOOL_FOR_MEMORY);
}

void kpool_window_uncharge(struct kpool_heap *heap, size_t bytes)
{
	struct kpool_window *window = heap->backing_data;

	kpool_account_uncharge(window->payer->account, bytes);
}

size_t kpool_window_room(const struct kpool_heap *heap)
{
	const struct kpool_window *window = heap->backing_data;

	return kpool_payer_room(window->payer);
}

const struct kpool_backing kpool_window_backing = {
	.owned = true,
	.divisible = true,
	.largest = KPOOL_SIZE_MAX,
	.get = window_get,
	.put = kpool_window_put,
	.extend = window_extend,
	.charge = kpool_window_charge,
	.uncharge = kpool_window_uncharge,
	.room = kpool_window_room,
};

/* Pinned and poisoned pages in allocated memory */

/* Puts new pages in the place of one folio. Returns false if it is still there. */
static bool replace_folio(struct kpool_window *window, pgoff_t first, pgoff_t end)
{
	size_t bytes = (end - first) << PAGE_SHIFT;

	if (!kpool_payer_charge(window->payer, bytes, KPOOL_FOR_MEMORY))
		return false;
	down_write(&window->lock);
	evict_pages(window, first, end);
	kpool_payer_uncharge(window->payer, settle_and_unlock(window, bytes));
	if (!fill_hole(window, first, end, KPOOL_HUGE_FOLIOS))
		kpool_window_note_damage(window);
	return true;
}

static bool replace_lost_page(struct kpool_window *window, pgoff_t index)
{
	if (!fill_hole(window, index, index + 1, KPOOL_SINGLE_PAGES))
		return false;
	unmap_mapping_pages(window->inode->i_mapping, index, 1, true);
	return true;
}

unsigned long kpool_window_inspect(struct kpool_window *window, unsigned long start, size_t size,
				   enum kpool_flaw flaw, bool replace)
{
	pgoff_t index = index_of(window, start), end = index_of(window, start + size - 1) + 1;
	pgoff_t own_first = index_of(window, start + PAGE_SIZE - 1);
	pgoff_t own_end = replace && !window->fixed ? index_of(window, start + size) : 0;
	unsigned long past_flaws = 0;

	while (index < end) {
		struct folio *folio = folio_at(window, index);
		pgoff_t first = folio ? folio->index : index;
		pgoff_t next = folio ? folio_next_index(folio) : index + 1;
		bool own = first >= own_first && next <= own_end;
		bool flawed;

		if (folio) {
			flawed = flaw == KPOOL_PINNED ? is_pinned_in_window(folio) :
							kpool_folio_poisoned(folio);
			folio_put(folio);
			if (flawed && own && replace_folio(window, first, next)) {
				/* Look again if it matters that the new pages could not be had. */
				index = flaw == KPOOL_POISONED ? first : next;
				continue;
			}
		} else {
			flawed = flaw == KPOOL_POISONED &&
				 !(own && replace_lost_page(window, index));
		}
		if (flawed)
			past_flaws = address_of(window, next);
		index = next;
		if (index % SECTION_PAGES == 0)
			cond_resched();
	}
	return past_flaws;
}

/* The page cache */

static int window_remove_poisoned(struct address_space *mapping, kpool_poisoned_t *poisoned)
{
	struct kpool_window *window = mapping->host->i_private;

	kpool_window_note_damage(window);
	return window->fixed ? -EBUSY : kpool_remove_poisoned(mapping, poisoned);
}

static int window_refuse_migration(struct address_space *mapping, struct folio *to,
				   struct folio *from, enum migrate_mode mode)
{
	return -EBUSY;
}

static const struct address_space_operations window_aops = {
	.dirty_folio = noop_dirty_folio,
	.migrate_folio = window_refuse_migration,
	.kpool_error_remove = window_remove_poisoned,
};

/* The file can be named through /proc/PID/map_files, and truncating it would lose live cells. */
static int window_refuse_setattr(kpool_idmap_t *idmap, struct dentry *dentry, struct iattr *attr)
{
	return -EPERM;
}

static const struct inode_operations window_iops = {
	.setattr = window_refuse_setattr,
};

void kpool_window_init(struct kpool_window *window, struct kpool_payer *payer, struct inode *inode,
		       const struct kpool_backing *backing, size_t limit)
{
	payer->origin = (struct kpool_origin){ .backing = backing, .data = window };
	*window = (struct kpool_window){
		/* Random, so that users cannot choose offsets that collide in the pool's map. */
		.base = ALIGN_DOWN(BIT(60) | get_random_u64() >> 4, SZ_64K) - PAGE_SIZE,
		.fixed = backing->map,
		.size = ALIGN(WINDOW_FACTOR * limit, SECTION_BYTES),
		.payer = payer,
		.inode = inode,
		.taken = window->first_bits,
		.leaving = window->first_bits + KPOOL_WINDOW_FIRST_PAGES / BITS_PER_LONG,
		.capacity = KPOOL_WINDOW_FIRST_PAGES,
		.nr_taken = 1,
		.first_bits = { 1 },
	};
	init_rwsem(&window->lock);
	INIT_DELAYED_WORK(&window->retry, retry_window_pins);

	/* Only a regular file can lose a poisoned page. A nameless one is dumped as a memfd. */
	inode->i_mode |= S_IFREG;
	clear_nlink(inode);
	inode->i_flags |= S_NOATIME | S_NOCMTIME;
	inode->i_op = &window_iops;
	inode->i_private = window;
	i_size_write(inode, window->size);
	inode->i_mapping->a_ops = &window_aops;
	mapping_set_gfp_mask(inode->i_mapping, GFP_HIGHUSER);
	mapping_set_unevictable(inode->i_mapping);
	mapping_set_large_folios(inode->i_mapping);
}

void kpool_window_start(struct kpool_window *window)
{
	down_write(&window->lock);
	window->running = true;
	settle_and_unlock(window, 0);
}

void kpool_window_stop(struct kpool_window *window)
{
	down_write(&window->lock);
	window->running = false;
	up_write(&window->lock);
	cancel_delayed_work_sync(&window->retry);
}

/* Every page has been given back, so none is left leaving: whole folios need no split. */
void kpool_window_exit(struct kpool_window *window)
{
	kpool_account_inherit_pins(window->payer->account, &window->pins);
}
