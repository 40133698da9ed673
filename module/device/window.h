/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A shared heap's pages. window.c makes them the allocator's backing, mapping.c maps
 * them into processes, and fixed.c gives them kernel addresses for a driver.
 */
#ifndef KPOOL_DEVICE_WINDOW_H
#define KPOOL_DEVICE_WINDOW_H

#include <linux/mm_types.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>

#include "payer.h"

/* A window whose pages all lie below this one needs no memory for its bitmaps. */
#define KPOOL_WINDOW_FIRST_PAGES 1024UL

/* Pages come, go and are mapped a section at a time. A huge folio fills one. */
#define KPOOL_SECTION_BYTES SZ_2M

/**
 * struct kpool_window - The offsets of one shared heap, and the pages behind them.
 * @base: The allocator's address for offset 0. It is never dereferenced.
 * @damaged: A page has been lost to a memory error. This is never cleared.
 * @fixed: A driver or its device may be using any allocated page, so none is replaced.
 * @size: In bytes.
 * @payer: Who pays for the pages.
 * @inode: Its page cache holds the pages.
 * @lock: Covers all below. Faults take it for reading.
 * @taken: A bit for each page that is backed, or about to be. The page of
 *	offset 0 is always taken, and never backed.
 * @leaving: A bit for each taken page that the allocator has given back.
 * @capacity: The bits in each of those two. The pages beyond are free.
 * @lowest_free: No page below this one is free.
 * @gapless: A size for which there is no gap, or 0. It may be read unlocked.
 * @nr_taken: The bits set in @taken.
 * @nr_leaving: The bits set in @leaving.
 * @pins: Pages that have left the page cache, but are pinned.
 * @pinned: The size of @pins and of the leaving pages. It may be read unlocked.
 * @running: The heap is complete, so @retry may be queued.
 * @retry: Looks at the pinned pages again.
 * @first_bits: Both bitmaps, while they are small.
 */
struct kpool_window {
	unsigned long base;
	bool damaged;
	bool fixed;
	size_t size;
	struct kpool_payer *payer;
	struct inode *inode;

	struct rw_semaphore lock;
	unsigned long *taken;
	unsigned long *leaving;
	unsigned long capacity;
	pgoff_t lowest_free;
	size_t gapless;
	unsigned long nr_taken;
	unsigned long nr_leaving;
	struct kpool_pins pins;
	size_t pinned;
	bool running;
	struct delayed_work retry;
	DECLARE_BITMAP(first_bits, 2 * KPOOL_WINDOW_FIRST_PAGES);
};

extern const struct kpool_backing kpool_window_backing;

/* What a stretch of pages is made of. */
enum kpool_layout {
	KPOOL_SINGLE_PAGES,
	KPOOL_HUGE_FOLIOS,		/* as far as there are any */
	KPOOL_ONE_BLOCK,		/* single pages in a physical row, of a section at most */
};

/* The operations that every backing of a window is made from. */
unsigned long kpool_window_back(struct kpool_window *window, size_t size, enum kpool_layout layout);
size_t kpool_window_put(struct kpool_heap *heap, unsigned long start, size_t size);
bool kpool_window_charge(struct kpool_heap *heap, size_t bytes);
void kpool_window_uncharge(struct kpool_heap *heap, size_t bytes);
size_t kpool_window_room(const struct kpool_heap *heap);

/* Takes a reference to each page of allocated memory, or to none if one has a memory error. */
bool __must_check kpool_window_get_pages(struct kpool_window *window, unsigned long start,
					 struct page **pages, unsigned long count);
void kpool_window_put_pages(struct page **pages, unsigned long count);

/* Before the first window, and after the last. */
int __must_check kpool_windows_init(void);
void kpool_windows_exit(void);

/*
 * The order is init, create the allocator's heap from @payer's origin, start;
 * and then stop, destroy that heap, exit. @inode is new, and outlives the window.
 */
void kpool_window_init(struct kpool_window *window, struct kpool_payer *payer, struct inode *inode,
		       const struct kpool_backing *backing, size_t limit);
void kpool_window_start(struct kpool_window *window);
void kpool_window_stop(struct kpool_window *window);
void kpool_window_exit(struct kpool_window *window);

/* What holds for every mapping of the device: it is shared, and never executable. */
int __must_check kpool_mapping_restrict(struct vm_area_struct *vma, bool writable);
/* Checks a new mapping and sets it up, all but its file. */
int __must_check kpool_window_mmap(struct kpool_window *window, struct vm_area_struct *vma,
				   bool writable);

/* A page has a memory error. From now on the status page says so. */
void kpool_window_note_damage(struct kpool_window *window);

/* Frees the pages that were given back while pinned, and no longer are. */
void kpool_window_release_pins(struct kpool_window *window);

enum kpool_flaw {
	KPOOL_PINNED,
	KPOOL_POISONED,
};

/*
 * Looks for pages with @flaw in allocated memory. If @replace is set, the caller
 * has no use for its contents, and the pages that lie wholly inside it are
 * replaced where that can be paid for, unless the window is fixed. Returns 0 if no
 * flawed page is left, or else the address just past the last one.
 */
unsigned long kpool_window_inspect(struct kpool_window *window, unsigned long start, size_t size,
				   enum kpool_flaw flaw, bool replace);

static inline bool kpool_window_damaged(const struct kpool_window *window)
{
	return unlikely(READ_ONCE(window->damaged));
}

/* For memory that has just been allocated: has it no poisoned page, at least by now? */
static inline bool kpool_window_fit_for_use(struct kpool_window *window, unsigned long start,
					    size_t size)
{
	return !kpool_window_damaged(window) ||
	       !kpool_window_inspect(window, start, size, KPOOL_POISONED, true);
}

/* A window whose pages a driver can touch */

extern const struct kpool_backing kpool_fixed_backing;

/* These work in any context. */

/* The page of any kernel address, or NULL if it has none. */
struct page *kpool_fixed_page(const void *memory);
/* The allocator's address for a driver's pointer. For any other pointer, that of offset 0. */
unsigned long kpool_fixed_address(const struct kpool_window *window, const void *memory);
/* Has any page of this allocated memory had a memory error? */
bool kpool_fixed_poisoned(const void *memory, size_t size);

#endif /* KPOOL_DEVICE_WINDOW_H */
