// SPDX-License-Identifier: GPL-2.0
/* The pool's invariants, written as code. */
#include <linux/export.h>
#include <linux/printk.h>

#include "cell.h"
#include "owned.h"
#include "walk.h"

/* What the walks add up, to compare with the pool's own counters. */
struct audit {
	const char *broken;		/* the first invariant that failed */
	bool (*give_up)(void);
	bool given_up;
	unsigned long lockings;		/* the pool's count, if nobody else has come by */
	unsigned long chunks, small_cells, free_cells, large_cells;
	size_t held_bytes, empty_bytes, used_bytes, extent_bytes, large_bytes;
};

static bool require(struct audit *audit, bool holds, const char *invariant)
{
	if (!holds && !audit->broken)
		audit->broken = invariant;
	return holds;
}

#define REQUIRE(audit, invariant) require(audit, invariant, #invariant)

static bool goes_on(struct audit *audit)
{
	audit->given_up |= audit->give_up && audit->give_up();
	return !audit->broken && !audit->given_up;
}

static void check_gap(struct kpool *pool, struct kpool_chunk *chunk, struct kpool_extent *extent,
		      struct audit *audit)
{
	size_t end = (size_t)extent->start + extent->size + extent->gap;
	struct kpool_extent *next = kpool_extent_next(chunk, extent);
	bool listed = !hlist_unhashed(&extent->link);

	REQUIRE(audit, next->state != KPOOL_EXTENT_NONE && next->start == end);
	REQUIRE(audit, &chunk->extents[next->previous] == extent);
	if (REQUIRE(audit, listed == kpool_gap_worth_listing(chunk, extent)) && listed) {
		REQUIRE(audit, *extent->link.pprev == &extent->link);
		REQUIRE(audit, test_bit(kpool_bin_of(extent->gap), pool->filled_bins));
	}
}

static void check_chunk(struct kpool *pool, struct kpool_chunk *chunk, struct audit *audit)
{
	bool may_go = !chunk->used && !kpool_chunk_stays(chunk);

	REQUIRE(audit, kpool_map_chunk(pool, chunk->start) == chunk);
	REQUIRE(audit, may_go == !list_empty(&chunk->empty_link));
	REQUIRE(audit, !chunk->used == (chunk->extents[0].gap == chunk->size));
	check_gap(pool, chunk, chunk->extents, audit);
	audit->chunks++;
	audit->held_bytes += chunk->size + chunk->meta_size;
	audit->used_bytes += chunk->used;
	audit->empty_bytes += may_go ? chunk->size : 0;
}

static void check_chunks(struct kpool *pool, struct audit *audit)
{
	struct kpool_chunk *chunk;
	unsigned long at = 0;

	do {
		kpool_lock(pool);
		audit->lockings++;
		chunk = kpool_chunk_from(pool, at);
		if (chunk) {
			check_chunk(pool, chunk, audit);
			at = chunk->start + chunk->size;
		}
		kpool_unlock(pool);
		cond_resched();
	} while (chunk && goes_on(audit));
}

static void check_run(struct kpool *pool, struct kpool_run *run, struct audit *audit)
{
	struct kpool_stock *stock = &pool->stock[run->class];
	unsigned int i;

	REQUIRE(audit, kpool_map_run(pool, run->start) == run);
	REQUIRE(audit, kpool_map_run(pool, run->start + run->length - 1) == run);
	REQUIRE(audit, run->length <= run->extent->size && IS_ALIGNED(run->start, KPOOL_FRAME));
	REQUIRE(audit, run->free == kpool_run_count(run, KPOOL_FREE));
	REQUIRE(audit, (run->free == 0) == hlist_unhashed(&run->link));
	REQUIRE(audit, run->free < run->cells || stock->idle == run || run->home == &stock->warm);
	for (i = 0; i < run->cells; i++) {
		u8 state = READ_ONCE(kpool_run_states(run)[i]);

		REQUIRE(audit, is_power_of_2(state));
		REQUIRE(audit, state != KPOOL_FREE || i / KPOOL_LANES >= run->first_word);
	}
	REQUIRE(audit, !kpool_run_count(run, KPOOL_DEFERRED) || run->extent->next_deferred);
	audit->small_cells += run->cells;
	audit->free_cells += run->free;
	audit->held_bytes += run->meta_size;
}

static bool check_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
{
	struct kpool_run *run = kpool_extent_run(pool, extent);
	struct audit *audit = arg;

	REQUIRE(audit, extent->size >= KPOOL_FRAME && is_power_of_2(extent->state));
	check_gap(pool, kpool_extent_chunk(extent), extent, audit);
	audit->extent_bytes += extent->size;
	if (extent->state != KPOOL_EXTENT_RUN) {
		audit->large_cells++;
		audit->large_bytes += extent->size;
	} else if (REQUIRE(audit, run && run->extent == extent)) {
		check_run(pool, run, audit);
	}
	return goes_on(audit);
}

static void check_totals(struct kpool *pool, struct audit *audit)
{
	unsigned long small_cells = 0, free_cells = 0;
	unsigned int i;

	for (i = 0; i < KPOOL_CLASSES; i++) {
		small_cells += pool->stock[i].cells;
		free_cells += pool->stock[i].free;
	}
	REQUIRE(audit, audit->small_cells == small_cells && audit->free_cells == free_cells);
	REQUIRE(audit, audit->large_cells == pool->large_cells);
	REQUIRE(audit, audit->large_bytes == pool->large_bytes);
	REQUIRE(audit, audit->chunks == pool->nr_chunks);
	REQUIRE(audit, audit->empty_bytes == pool->empty_bytes);
	REQUIRE(audit, audit->used_bytes == audit->extent_bytes);
	REQUIRE(audit, audit->held_bytes < kpool_usage(pool));
}

int kpool_check_unless(struct kpool *pool, bool (*give_up)(void))
{
	struct audit audit = { .give_up = give_up };
	unsigned int bin;

	might_sleep();
	kpool_lock(pool);
	audit.lockings = pool->lockings;
	for (bin = 0; bin < KPOOL_BINS; bin++)
		REQUIRE(&audit, test_bit(bin, pool->filled_bins) == !hlist_empty(&pool->bins[bin]));
	kpool_unlock(pool);

	check_chunks(pool, &audit);
	audit.lockings += kpool_walk(pool, check_extent, &audit);

	kpool_lock(pool);
	if (!audit.given_up && pool->lockings == audit.lockings + 1)
		check_totals(pool, &audit);
	kpool_unlock(pool);
	if (!audit.broken)
		return audit.given_up ? -EINTR : 0;
	pr_err_ratelimited("kpool: %s: the books are damaged: not %s\n", pool->identity.name,
			   audit.broken);
	return -EUCLEAN;
}

/**
 * kpool_check() - Check a pool's books against each other.
 * @pool: The pool. Others may go on using it, but then the totals are not compared.
 *
 * Takes time in proportion to the number of cells.
 *
 * Context: May sleep.
 * Return: 0; or -EUCLEAN, with the first broken invariant logged.
 */
int kpool_check(struct kpool *pool)
{
	return kpool_check_unless(pool, NULL);
}
EXPORT_SYMBOL_GPL(kpool_check);
