/* SPDX-License-Identifier: MIT */
/*
 * A handle's books say which of the pool's cells the program owns, and of which size
 * class each is. They are how kpool_free() refuses a double, interior or foreign free
 * without a system call. They lie in private memory and never look at a cell, so no
 * write to the window can reach them.
 *
 * The table has a link for each 4 KiB frame of the window. It leads to the frame's
 * leaf, which has a record for each cell that could start in the frame. All the cells
 * that start in one frame have one size, so a leaf needs no more records than the
 * frame has pieces of the largest power of two within that size. A frame in which the
 * handle has no cell mostly has the link 0, which leads to a leaf that stays blank.
 *
 * A cell is added to the books when the kernel grants it, and removed when it goes
 * back or is shared. Both take the books' lock, and may create or free a leaf. In
 * between, its record stays where it is, and is changed with no lock: entered when the
 * program gets the cell, and struck when the program frees it.
 */
#ifndef LIBKPOOL_BOOKS_H
#define LIBKPOOL_BOOKS_H

#include <pthread.h>
#include <sys/queue.h>

#include "common.h"

/* Cells start on steps of 16 bytes, and a frame has 256 steps. */
#define STEP_SHIFT 4
#define STEP (1 << STEP_SHIFT)
#define FRAME_STEPS_SHIFT 8
#define FRAME_STEPS (1 << FRAME_STEPS_SHIFT)
#define FRAME ((size_t)STEP * FRAME_STEPS)

/* Size classes go by steps up to 256 bytes, and then eight to each doubling. */
#define CLASS_SIZE_MAX 65536

enum {
	CLASS_NONE,
	CLASS_FIRST,
	CLASS_LINEAR_LAST = 16,
	/* The class whose cells are a frame long. */
	CLASS_FRAME = 48,
	CLASS_LAST = 80,
	/* A cell of any size over two frames. It is never cached, and its leaf has its size. */
	CLASS_LARGE,
	CLASSES
};

static inline size_t class_size(unsigned int cls)
{
	if (cls <= CLASS_LINEAR_LAST)
		return (size_t)cls * STEP;
	return (size_t)(8 + cls % 8) * STEP << (cls / 8 - 1);
}

union record {
	struct {
		/* The step of its frame at which the cell starts. */
		uint8_t start;
		/* The cell's class while the program owns it, and else CLASS_NONE. */
		uint8_t cls;
	};
	uint16_t whole;
};

static inline unsigned int whole_record(uint8_t start, unsigned int cls)
{
	return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? cls << 8 | start : start << 8 | cls;
}

/*
 * Leaves have 16 to 256 records, and are aligned to the smallest. A link is the leaf's
 * distance from the blank one, plus the base-2 logarithm of the steps for each record.
 */
#define LEAF_SIZES 5
#define LEAF_ALIGN 32
/* The table lies this far behind the start of struct books, which starts a page. */
#define BOOKS_TABLE_DISTANCE 65536
/* The table is made writable, and given back, in at most this many parts. */
#define TABLE_PARTS 512
/* So many frames may keep a leaf that has no cell; see books.c. */
#define WARM_FRAMES 128

struct leaf_page;

struct books {
	union record blank[FRAME_STEPS];
	/* The steps that the table covers. It is 0 until the first cell is added. */
	size_t steps;

	pthread_mutex_t lock;
	size_t window;
	size_t page_size;
	/* See cell_reach(). It is 0 for the classes that are never cached. */
	uint32_t reach_by_class[CLASSES];

	/* These four may be read with no lock, as estimates. */
	size_t cells[CLASSES];
	size_t frames[CLASSES];
	/* The sum of cell_reach() over all cells, and the same with one cell for each frame. */
	size_t reach;
	size_t footprint;

	/* The leaves' pages lie before the books. The first @writable_pages can be used. */
	char *pages;
	size_t page_count;
	size_t writable_pages;
	/* A stack of the unused among those. The top @warm_pages still have their memory. */
	uint32_t *unused;
	size_t unused_pages;
	size_t warm_pages;
	LIST_HEAD(, leaf_page) with_room[LEAF_SIZES];

	size_t warm_frames[WARM_FRAMES];
	size_t next_warm_frame;

	unsigned int part_shift;
	/* The part that lost its last leaf most recently, and still has its memory. */
	struct table_part *warm_part;
	struct table_part {
		uint32_t leaves : 31;
		uint32_t writable : 1;
	} parts[TABLE_PARTS];
};

/* The bytes of pages that a cell of @cls pins, on average, if it has them to itself. */
static inline size_t cell_reach(const struct books *books, unsigned int cls)
{
	return books->reach_by_class[cls];
}

static inline int32_t *books_table(struct books *books)
{
	return (int32_t *)((char *)books + BOOKS_TABLE_DISTANCE);
}

/* This rotates, so an offset that lies between two steps gives a step that is out of range. */
static inline size_t step_of(size_t offset)
{
	return offset >> STEP_SHIFT | offset << (sizeof(offset) * CHAR_BIT - STEP_SHIFT);
}

static inline union record *books_leaf(struct books *books, long link)
{
	return (union record *)((char *)books->blank + (link & -LEAF_ALIGN));
}

static inline union record *books_record(struct books *books, long link, size_t step)
{
	union record *leaf = books_leaf(books, link);

	/* Without this, GCC takes more instructions to add up the address. */
	opaque(leaf);
	return leaf + ((unsigned int)(uint8_t)step >> (link & (LEAF_ALIGN - 1)));
}

/* Gives a cell that is in the books to the program. */
static inline void books_enter(union record *record, unsigned int cls)
{
	WRITE_ONCE(record->cls, cls);
}

/* The class of the cell that the program owns at @offset, or CLASS_NONE. */
static inline unsigned int books_class(struct books *books, size_t offset)
{
	size_t step = step_of(offset);
	union record seen;

	if (step >= READ_ONCE(books->steps))
		return CLASS_NONE;
	seen.whole = READ_ONCE(
		books_record(books, READ_ONCE(books_table(books)[step / FRAME_STEPS]), step)
			->whole);
	return seen.start == (uint8_t)step ? seen.cls : CLASS_NONE;
}

/*
 * Takes the cell at @offset from the program, and finds its class and its record. If the
 * program owns no cell there, this returns false, or else finds CLASS_NONE, which no cache
 * takes. With @threaded, only one of the threads that race for a cell gets it.
 */
static always_inline bool books_strike(struct books *books, size_t offset, bool threaded,
				       size_t *cls, union record **record)
{
	size_t step = step_of(offset);
	const int32_t *place;
	long link;

	if (unlikely(step >= books->steps))
		return false;
	place = &books_table(books)[step / FRAME_STEPS];
	link = threaded ? READ_ONCE(*place) : *place;
	/* This has GCC widen it as it is loaded. */
	opaque(link);
	*record = books_record(books, link, step);
	if (!threaded) {
		if (unlikely((*record)->start != (uint8_t)step))
			return false;
		*cls = (*record)->cls;
		(*record)->cls = CLASS_NONE;
		return true;
	}

	*cls = READ_ONCE((*record)->cls);
	if (unlikely(!__sync_bool_compare_and_swap(&(*record)->whole, whole_record(step, *cls),
						   whole_record(step, CLASS_NONE))))
		return false;
	/* Only a bad free can see its leaf go. The record may then be another frame's. */
	if (unlikely(*place != (int32_t)link)) {
		if (*cls != CLASS_NONE)
			books_enter(*record, *cls);
		return false;
	}
	return true;
}

/* The address space that books need before and behind the start of their struct. */
size_t libkpool_books_before(size_t window);
size_t libkpool_books_behind(size_t window);

/* @books is zeroed, and the space around it is mapped PROT_NONE. @pages is where that starts. */
void libkpool_books_init(struct books *books, char *pages, size_t page_count, size_t window);
/* Empties a child's books, whose table and leaves fork() has wiped. */
void libkpool_books_restart(struct books *books);
void libkpool_books_destroy(struct books *books);

/*
 * Adds cells of @cls and finds their records, still struck. Returns how many it added,
 * which is fewer only if private memory ran out.
 */
size_t libkpool_books_add(struct books *books, unsigned int cls, const uint64_t *offsets,
			  size_t count, union record **records);
/* Removes struck cells. It must come before the kernel can grant their addresses again. */
void libkpool_books_remove(struct books *books, unsigned int cls, const uint64_t *offsets,
			   size_t count);
void libkpool_books_remove_one(struct books *books, unsigned int cls, uint64_t offset);

/* The size of a cell of CLASS_LARGE that is in the books. */
size_t libkpool_books_large_size(struct books *books, size_t offset);
void libkpool_books_set_large_size(struct books *books, size_t offset, size_t size);

#endif /* LIBKPOOL_BOOKS_H */
