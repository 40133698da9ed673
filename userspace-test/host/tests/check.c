// SPDX-License-Identifier: GPL-2.0
/* kpool_check() must notice each kind of damage, and nothing once it is mended. */
#include "pool/cell.h"
#include "pool/owned.h"
#include "test.h"

/* A pool with a part-used run, a gap, a large cell and an empty chunk. */
struct books {
	struct kpool *pool;
	struct kpool_run *run;
	struct kpool_extent *large;
	struct kpool_chunk *chunk, *empty;
};

static struct kpool_cell cell_at(struct kpool *pool, const u8 *address)
{
	struct kpool_cell cell;

	kpool_lock(pool);
	expect(kpool_cell_find(pool, (size_t)address, &cell));
	kpool_unlock(pool);
	return cell;
}

static struct books open_books(void)
{
	struct books books = { new_pool(CONFIG(.reserve = SZ_64K)) };
	u8 *lone = new_cell(books.pool, SZ_128K);

	books.run = cell_at(books.pool, new_cell(books.pool, 40)).run;
	expect(books.run);
	books.large = cell_at(books.pool, new_cell(books.pool, 9000)).extent;
	books.chunk = kpool_extent_chunk(books.large);
	books.empty = kpool_extent_chunk(cell_at(books.pool, lone).extent);
	assert_int_equal(kpool_free(books.pool, lone), 0);
	assert_int_equal(kpool_check(books.pool), 0);
	return books;
}

#define ASSERT_NOTICED(books, field, damaged)                                    \
	do {                                                                     \
		__auto_type sound = (field) + 0;                                 \
                                                                                 \
		(field) = (damaged);                                             \
		shim_log_line[0] = '\0';                                         \
		assert_int_equal(kpool_check((books).pool), -EUCLEAN);           \
		assert_non_null(strstr(shim_log_line, "the books are damaged")); \
		(field) = sound;                                                 \
		assert_int_equal(kpool_check((books).pool), 0);                  \
	} while (0)
#define ASSERT_DRIFT_NOTICED(books, field) ASSERT_NOTICED(books, field, (field) + 1)

TEST(check_notices_a_damaged_run)
{
	struct books books = open_books();
	struct kpool_run *run = books.run;
	u8 *states = kpool_run_states(run);

	ASSERT_DRIFT_NOTICED(books, run->free);
	ASSERT_DRIFT_NOTICED(books, run->start);
	ASSERT_NOTICED(books, run->first_word, kpool_run_words(run));
	ASSERT_NOTICED(books, run->length, run->extent->size + 1);
	ASSERT_NOTICED(books, run->extent, books.large);
	ASSERT_NOTICED(books, run->link.pprev, NULL);
	ASSERT_NOTICED(books, states[0], KPOOL_FREE);
	ASSERT_NOTICED(books, states[0], 0);
	ASSERT_NOTICED(books, states[0], KPOOL_LIVE | KPOOL_CACHED);
	ASSERT_NOTICED(books, states[0], KPOOL_DEFERRED_ODD);
	ASSERT_NOTICED(books, states[run->cells - 1], KPOOL_LIVE);
	end_pool(books.pool);
}

TEST(check_notices_a_damaged_extent)
{
	struct books books = open_books();
	struct kpool_extent *large = books.large;

	ASSERT_NOTICED(books, large->size, large->size - KPOOL_GRANULE);
	ASSERT_NOTICED(books, large->gap, large->gap - KPOOL_GRANULE);
	ASSERT_DRIFT_NOTICED(books, large->previous);
	ASSERT_NOTICED(books, large->state, KPOOL_EXTENT_NONE);
	ASSERT_NOTICED(books, large->state, KPOOL_EXTENT_RUN);
	ASSERT_NOTICED(books, large->link.pprev, NULL);
	end_pool(books.pool);
}

TEST(check_notices_a_damaged_chunk)
{
	struct books books = open_books();

	ASSERT_DRIFT_NOTICED(books, books.chunk->used);
	ASSERT_DRIFT_NOTICED(books, books.empty->used);
	ASSERT_NOTICED(books, books.empty->tenure, KPOOL_RESERVED);
	ASSERT_NOTICED(books, books.chunk->tiles[0].pool, NULL);
	end_pool(books.pool);
}

TEST(check_notices_damaged_totals)
{
	struct books books = open_books();
	struct kpool *pool = books.pool;

	ASSERT_DRIFT_NOTICED(books, pool->stock[books.run->class].cells);
	ASSERT_DRIFT_NOTICED(books, pool->stock[books.run->class].free);
	ASSERT_DRIFT_NOTICED(books, pool->large_cells);
	ASSERT_DRIFT_NOTICED(books, pool->large_bytes);
	ASSERT_DRIFT_NOTICED(books, pool->nr_chunks);
	ASSERT_DRIFT_NOTICED(books, pool->empty_bytes);
	ASSERT_DRIFT_NOTICED(books, pool->filled_bins[1]);
	ASSERT_NOTICED(books, pool->filled_bins[0], 0);
	ASSERT_NOTICED(books, pool->heap.usage, SZ_64K);
	end_pool(pool);
}

static unsigned int patience;

static bool run_out_of_patience(void)
{
	return !patience--;
}

TEST(check_gives_up_at_any_step_and_finds_no_damage_in_that)
{
	struct books books = open_books();
	unsigned int steps = 0;
	int err;

	do {
		patience = steps++;
		err = kpool_check_unless(books.pool, run_out_of_patience);
	} while (err == -EINTR);
	assert_int_equal(err, 0);
	/* Two chunks and two extents, and then the run that was let finish. */
	assert_int_equal(steps, 5);
	end_pool(books.pool);
}
