// SPDX-License-Identifier: MIT
/*
 * The memory behind the books, which books.h explains.
 *
 * Address space for the worst case is set aside when a handle is opened, with no access
 * allowed. Such a mapping is not filled by mlockall(), counted by strict overcommit or
 * written to a core file. Pages of leaves are made writable as they are needed, and so
 * are the parts of the table, the rest of which reads as zeroes.
 *
 * A page holds leaves of one size. Pages and parts that fall empty give their memory
 * back, but stay writable: a thread that is making a bad free may still look at them.
 * For the same reason nothing but records ever lies where a leaf has been.
 *
 * A cell of more than a frame has a leaf to itself, and a sender's cells keep coming back
 * to the same few frames. So the last such leaves to fall empty stay warm, in their place.
 *
 * The books' lock covers everything here.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "books.h"

/* Linux 5.18 has it, but the C library's headers may be older. */
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

/* A link must reach from the blank leaf to the furthest page. */
#define PAGES_BYTES_MAX ((size_t)INT32_MAX + 1 - (1 << 20))
#define GROWTH_MIN 4
#define GROWTH_DIVISOR 8
#define WARM_PAGES_MAX 16
/* In a leaf's tally of cells: its frame is among the warm frames. */
#define WARM 0x8000

struct leaf_page {
	LIST_ENTRY(leaf_page) link;
	uint16_t leaves;
	/* These count in units of LEAF_ALIGN from the page's start. 0 is none. */
	uint16_t first_free;
	uint16_t first_untouched;
	/* By that unit: the cells of a leaf in use, or the next free leaf after a free one. */
	uint16_t tally[];
};

static size_t table_size(size_t window)
{
	return round_up(window / FRAME * sizeof(int32_t), getpagesize());
}

/*
 * The largest leaves take a seventh of the frames that they describe, and each smaller
 * size under half of the one before. A heap's limit can be raised as far as its window,
 * and a quarter of that holds the leaves of all but contrived mixes of pages.
 */
size_t libkpool_books_before(size_t window)
{
	size_t page = getpagesize();

	return min_size(round_up(window / 4, page) + LEAF_SIZES * page, PAGES_BYTES_MAX);
}

size_t libkpool_books_behind(size_t window)
{
	return BOOKS_TABLE_DISTANCE + table_size(window);
}

void libkpool_books_init(struct books *books, char *pages, size_t page_count, size_t window)
{
	pthread_mutex_init(&books->lock, NULL);
	books->window = window;
	books->page_size = getpagesize();
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++)
		books->reach_by_class[cls] = class_size(cls) + books->page_size;
	books->pages = pages;
	books->page_count = page_count;
	books->part_shift = log2_floor(books->page_size / sizeof(int32_t));
	while (window / FRAME > (size_t)TABLE_PARTS << books->part_shift)
		books->part_shift++;
}

void libkpool_books_destroy(struct books *books)
{
	free(books->unused);
}

void libkpool_books_restart(struct books *books)
{
	size_t page_count = books->page_count, window = books->window;
	char *pages = books->pages;

	libkpool_books_destroy(books);
	memset(books, 0, sizeof(*books));
	libkpool_books_init(books, pages, page_count, window);
}

static bool advise_sparse(void *start, size_t length)
{
	/* This one fails where there are no huge pages. */
	madvise(start, length, MADV_NOHUGEPAGE);
	return !madvise(start, length, MADV_DONTDUMP) && !madvise(start, length, MADV_WIPEONFORK);
}

/* This is put off until the first cell is added, as many handles never have one. */
static bool open_table(struct books *books)
{
	size_t size = table_size(books->window);

	if (!advise_sparse(books->pages, books->page_count * books->page_size) ||
	    !advise_sparse(books_table(books), size) ||
	    mprotect(books_table(books), size, PROT_READ))
		return false;
	store_release(books->steps, books->window / STEP);
	return true;
}

/* Returns the part's length. */
static size_t locate_part(struct books *books, const struct table_part *part, void **start)
{
	size_t size = sizeof(int32_t) << books->part_shift;
	size_t offset = (part - books->parts) * size;

	*start = (char *)books_table(books) + offset;
	return min_size(size, table_size(books->window) - offset);
}

static bool make_part_writable(struct books *books, struct table_part *part)
{
	void *start;
	size_t length = locate_part(books, part, &start);

	part->writable = !mprotect(start, length, PROT_READ | PROT_WRITE);
	return part->writable;
}

/* One empty part stays warm, so that a lone cell that comes and goes costs no page fault. */
static void retire_part(struct books *books, struct table_part *part)
{
	struct table_part *older = books->warm_part;

	books->warm_part = part;
	if (older && older != part && !older->leaves) {
		void *start;
		size_t length = locate_part(books, older, &start);

		madvise(start, length, MADV_DONTNEED_LOCKED);
	}
}

static struct leaf_page *page_at(const struct books *books, size_t number)
{
	return (struct leaf_page *)(books->pages + number * books->page_size);
}

/* There is no unused page, so the stack of them is empty and need not be copied. */
static bool grow_pages(struct books *books)
{
	size_t had = books->writable_pages;
	size_t more = min_size(max_size(had / GROWTH_DIVISOR, GROWTH_MIN), books->page_count - had);
	uint32_t *unused, *old = books->unused;

	unused = more ? malloc((had + more) * sizeof(*unused)) : NULL;
	if (!unused ||
	    mprotect(page_at(books, had), more * books->page_size, PROT_READ | PROT_WRITE)) {
		free(unused);
		return false;
	}
	/* A child that is forked at any moment frees the stack that it finds. */
	store_release(books->unused, unused);
	free(old);
	books->writable_pages += more;
	while (more--)
		unused[books->unused_pages++] = had + more;
	return true;
}

static struct leaf_page *take_page(struct books *books)
{
	size_t tallies = books->page_size / LEAF_ALIGN;
	struct leaf_page *page;

	if (!books->unused_pages && !grow_pages(books))
		return NULL;
	page = page_at(books, books->unused[--books->unused_pages]);
	books->warm_pages = excess(books->warm_pages, 1);
	page->first_free = 0;
	page->first_untouched =
		round_up(sizeof(*page) + tallies * sizeof(*page->tally), LEAF_ALIGN) / LEAF_ALIGN;
	return page;
}

static void retire_page(struct books *books, struct leaf_page *page)
{
	books->unused[books->unused_pages++] = ((char *)page - books->pages) / books->page_size;
	if (++books->warm_pages > WARM_PAGES_MAX) {
		uint32_t coldest = books->unused[books->unused_pages - books->warm_pages--];

		madvise(page_at(books, coldest), books->page_size, MADV_DONTNEED_LOCKED);
	}
}

/* The base-2 logarithm of the steps for each record. A large cell has the first alone. */
static unsigned int record_shift(unsigned int cls)
{
	if (cls == CLASS_LARGE)
		return FRAME_STEPS_SHIFT;
	return min_size(log2_floor(class_size(cls) / STEP), LEAF_SIZES - 1);
}

/* The leaves of list 0 are the largest. */
static unsigned int leaf_list(unsigned int shift)
{
	return min_size(shift, LEAF_SIZES - 1);
}

static unsigned int leaf_units(unsigned int list)
{
	return (FRAME_STEPS * sizeof(union record) / LEAF_ALIGN) >> list;
}

static bool page_is_full(const struct books *books, const struct leaf_page *page, unsigned int list)
{
	return !page->first_free &&
	       page->first_untouched + leaf_units(list) > books->page_size / LEAF_ALIGN;
}

static struct leaf_page *page_of(struct books *books, long link, unsigned int *unit)
{
	char *leaf = (char *)books_leaf(books, link);
	size_t within = (uintptr_t)leaf & (books->page_size - 1);

	*unit = within / LEAF_ALIGN;
	return (struct leaf_page *)(leaf - within);
}

static always_inline uint16_t *cells_in_leaf(struct books *books, long link)
{
	unsigned int unit;
	struct leaf_page *page = page_of(books, link, &unit);

	return &page->tally[unit];
}

/* Returns the frame's new link, or 0. All the records of a free leaf are struck. */
static noinline long create_leaf(struct books *books, size_t frame, unsigned int shift)
{
	struct table_part *part = &books->parts[frame >> books->part_shift];
	unsigned int list = leaf_list(shift), unit;
	struct leaf_page *page = LIST_FIRST(&books->with_room[list]);
	long link;

	if (!part->writable && !make_part_writable(books, part))
		return 0;
	if (!page) {
		page = take_page(books);
		if (!page)
			return 0;
		LIST_INSERT_HEAD(&books->with_room[list], page, link);
	}
	unit = page->first_free ?: page->first_untouched;
	if (page->first_free)
		page->first_free = page->tally[unit];
	else
		page->first_untouched += leaf_units(list);
	page->tally[unit] = 0;
	page->leaves++;
	if (page_is_full(books, page, list))
		LIST_REMOVE(page, link);

	part->leaves++;
	link = (char *)page + unit * LEAF_ALIGN - (char *)books->blank + shift;
	store_release(books_table(books)[frame], link);
	return link;
}

static noinline void free_leaf(struct books *books, size_t frame, long link)
{
	struct table_part *part = &books->parts[frame >> books->part_shift];
	unsigned int list = leaf_list(link & (LEAF_ALIGN - 1)), unit;
	struct leaf_page *page = page_of(books, link, &unit);

	WRITE_ONCE(books_table(books)[frame], 0);
	if (!--part->leaves)
		retire_part(books, part);

	if (page_is_full(books, page, list))
		LIST_INSERT_HEAD(&books->with_room[list], page, link);
	page->tally[unit] = page->first_free;
	page->first_free = unit;
	if (!--page->leaves) {
		LIST_REMOVE(page, link);
		retire_page(books, page);
	}
}

static always_inline void count_cells(struct books *books, unsigned int cls, long cells,
				      long frames)
{
	WRITE_ONCE(books->cells[cls], books->cells[cls] + cells);
	WRITE_ONCE(books->frames[cls], books->frames[cls] + frames);
	WRITE_ONCE(books->reach, books->reach + cells * cell_reach(books, cls));
	WRITE_ONCE(books->footprint, books->footprint + frames * cell_reach(books, cls));
}

/* The leaf has just lost its only cell. It replaces the leaf that has been warm for longest. */
static noinline void keep_leaf_warm(struct books *books, size_t frame, uint16_t *cells)
{
	size_t *place = &books->warm_frames[books->next_warm_frame++ % WARM_FRAMES];
	size_t oldest = *place;
	/* Frame 0 has no cell, so an unused place leads to no leaf. */
	long link = books_table(books)[oldest];
	uint16_t *its_cells = link && oldest != frame ? cells_in_leaf(books, link) : NULL;

	*place = frame;
	*cells = WARM;
	if (its_cells && *its_cells == WARM)
		free_leaf(books, oldest, link);
	else if (its_cells)
		*its_cells &= ~WARM;
}

/* The link of a frame that is to get cells; or 0. */
static always_inline long find_leaf(struct books *books, size_t frame, unsigned int shift)
{
	long link = books_table(books)[frame];

	if (likely(link && (link & (LEAF_ALIGN - 1)) == shift))
		return link;
	/* Cells of another size are still here only if the program freed them by a bare ioctl. */
	if (link && *cells_in_leaf(books, link) != WARM)
		return 0;
	if (link)
		free_leaf(books, frame, link);
	return create_leaf(books, frame, shift);
}

/* Here and in libkpool_books_remove(), cells of one frame mostly come together. */
size_t libkpool_books_add(struct books *books, unsigned int cls, const uint64_t *offsets,
			  size_t count, union record **records)
{
	unsigned int shift = record_shift(cls);
	size_t added = 0;
	long frames = 0;

	pthread_mutex_lock(&books->lock);
	while (added < count && (books->steps || open_table(books))) {
		size_t frame = (size_t)offsets[added] / FRAME, first = added;
		long link = find_leaf(books, frame, shift);
		union record *leaf = books_leaf(books, link);
		uint16_t *cells;

		if (!link)
			break;
		do {
			uint8_t start = offsets[added] / STEP;

			records[added] = &leaf[start >> shift];
			WRITE_ONCE(leaf[start >> shift].start, start);
		} while (++added < count && (size_t)offsets[added] / FRAME == frame);
		cells = cells_in_leaf(books, link);
		frames += !(*cells & ~WARM);
		*cells += added - first;
	}
	count_cells(books, cls, added, frames);
	pthread_mutex_unlock(&books->lock);
	return added;
}

/* Takes @count cells out of a frame's tally, and returns whether they were its last. */
static always_inline bool leave_frame(struct books *books, unsigned int cls, size_t frame,
				      size_t count)
{
	long link = books_table(books)[frame];
	uint16_t *cells = cells_in_leaf(books, link);

	*cells -= count;
	if (*cells)
		return *cells == WARM;
	if (cls > CLASS_FRAME)
		keep_leaf_warm(books, frame, cells);
	else
		free_leaf(books, frame, link);
	return true;
}

void libkpool_books_remove(struct books *books, unsigned int cls, const uint64_t *offsets,
			   size_t count)
{
	bool threaded = !single_threaded();
	size_t removed = 0;
	long frames = 0;

	if (threaded)
		pthread_mutex_lock(&books->lock);
	while (removed < count) {
		size_t frame = (size_t)offsets[removed] / FRAME, first = removed;

		while (++removed < count && (size_t)offsets[removed] / FRAME == frame)
			continue;
		frames += leave_frame(books, cls, frame, removed - first);
	}
	count_cells(books, cls, -(long)count, -frames);
	if (threaded)
		pthread_mutex_unlock(&books->lock);
}

static noinline void remove_under_lock(struct books *books, unsigned int cls, uint64_t offset)
{
	libkpool_books_remove(books, cls, &offset, 1);
}

void libkpool_books_remove_one(struct books *books, unsigned int cls, uint64_t offset)
{
	if (single_threaded())
		count_cells(books, cls, -1,
			    -(long)leave_frame(books, cls, (size_t)offset / FRAME, 1));
	else
		remove_under_lock(books, cls, offset);
}

/* A large cell's size is stored a byte at a time, in @start of the four records after its own. */
static union record *size_records(struct books *books, size_t offset)
{
	return books_leaf(books, READ_ONCE(books_table(books)[offset / FRAME])) + 1;
}

size_t libkpool_books_large_size(struct books *books, size_t offset)
{
	const union record *bytes = size_records(books, offset);

	return bytes[0].start | bytes[1].start << 8 | bytes[2].start << 16 |
	       (size_t)bytes[3].start << 24;
}

void libkpool_books_set_large_size(struct books *books, size_t offset, size_t size)
{
	union record *bytes = size_records(books, offset);

	for (size_t i = 0; i < sizeof(uint32_t); i++)
		WRITE_ONCE(bytes[i].start, size >> i * CHAR_BIT);
}
