// SPDX-License-Identifier: GPL-2.0
/* kpool_check() must notice each kind of damage, and nothing once it is mended. */
#include "pool/pool.h"
#include "test.h"

/* A pool with a part-used run, a large cell, a gap and an empty chunk. */
struct books {
	struct kpool *pool;
	struct kpool_extent *run, *large;
	struct kpool_chunk *chunk, *empty;
};

static struct kpool_extent *extent_at(struct kpool *pool, const u8 *address,
				      struct kpool_chunk **chunk)
{
	struct kpool_cell cell;

	kpool_lock(pool);
	expect(kpool_cell_find(pool, (size_t)address, &cell));
	*chunk = kpool_chunk_from(&pool->space, (size_t)address);
	kpool_unlock(pool);
	return cell.extent;
}

static struct books open_books(void)
{
	struct books books = { new_pool(CONFIG(.reserve = SZ_64K)) };
	u8 *lone = new_cell(books.pool, SZ_128K - KPOOL_REDZONE);

	books.run = extent_at(books.pool, new_cell(books.pool, 40), &books.chunk);
	books.large = extent_at(books.pool, new_cell(books.pool, 40000), &books.chunk);
	extent_at(books.pool, lone, &books.empty);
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
	struct kpool_extent *run = books.run;
	u8 *states = kpool_extent_states(run);

	ASSERT_DRIFT_NOTICED(books, run->free);
	ASSERT_DRIFT_NOTICED(books, run->start);
	ASSERT_NOTICED(books, run->first_word, kpool_extent_words(run));
	ASSERT_NOTICED(books, run->reach, KPOOL_FRAME + 1);
	ASSERT_NOTICED(books, run->cells, KPOOL_RUN_CELLS);
	ASSERT_NOTICED(books, run->class, KPOOL_CLASS_LARGE);
	ASSERT_NOTICED(books, run->shelf_link.pprev, NULL);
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
	ASSERT_DRIFT_NOTICED(books, large->gap);
	ASSERT_NOTICED(books, large->neighbours.prev, &large->neighbours);
	ASSERT_NOTICED(books, kpool_extent_states(large)[0], KPOOL_FREE);
	ASSERT_NOTICED(books, large->class, KPOOL_CLASS_EDGE);
	ASSERT_NOTICED(books, books.chunk->edge.bin_link.pprev, NULL);
	end_pool(books.pool);
}

TEST(check_notices_a_damaged_chunk)
{
	struct books books = open_books();

	ASSERT_DRIFT_NOTICED(books, books.chunk->start);
	ASSERT_DRIFT_NOTICED(books, books.empty->edge.gap);
	ASSERT_NOTICED(books, books.empty->edge.idle_link.next, &books.empty->edge.idle_link);
	ASSERT_NOTICED(books, books.chunk->edge.solo, true);
	end_pool(books.pool);
}

TEST(check_notices_damaged_totals)
{
	struct books books = open_books();
	struct kpool *pool = books.pool;

	ASSERT_DRIFT_NOTICED(books, pool->runs.depot[books.run->class].cells);
	ASSERT_DRIFT_NOTICED(books, pool->runs.depot[books.run->class].free);
	ASSERT_DRIFT_NOTICED(books, pool->large_cells);
	ASSERT_DRIFT_NOTICED(books, pool->large_bytes);
	ASSERT_DRIFT_NOTICED(books, pool->map.extents);
	ASSERT_DRIFT_NOTICED(books, pool->space.nr_chunks);
	ASSERT_DRIFT_NOTICED(books, pool->space.chunk_bytes);
	ASSERT_DRIFT_NOTICED(books, pool->space.extent_bytes);
	ASSERT_DRIFT_NOTICED(books, pool->space.filled_bins[1]);
	ASSERT_NOTICED(books, pool->space.filled_bins[0], 0);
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
