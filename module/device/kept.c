// SPDX-License-Identifier: GPL-2.0
/*
 * Most cells of a shared structure are kept from birth to death, and nobody ever
 * asks for their ticket. Such a cell is bare: it has no record, and all that is
 * known of it is its tag. shares.c gives it a record when it is first looked up.
 *
 * A range of tags stands for bare cells, and one of them is current. A cell gets
 * the current tag when it is kept or marked. A collection cycle begins by making
 * the next tag current, which unmarks every cell at once, and its sweep frees
 * those that still have another. Cycles that end with no sweep leave old tags
 * about, so before the range wraps round, one walk gives all cells the same.
 *
 * A departed handle's I/O may still pin a bare cell. Looking for pins at each
 * free would cost more than the free, so a stretch that has none is stamped with
 * the number of departures so far, and is trusted until there is another.
 *
 * The shared heap's lock covers all of this.
 */
#include <linux/sched/signal.h>

#include "shares.h"

void kpool_bare_init(struct kpool_bare *bare, struct mutex *lock,
		     struct kpool_quarantine *quarantine)
{
	*bare = (struct kpool_bare){
		.quarantine = quarantine,
		.lock = lock,
		.tag = KPOOL_TAG_FIRST_BARE,
	};
}

static void count_bare_cells(struct kpool_bare *bare, long cells, long bytes)
{
	lockdep_assert_held(bare->lock);
	bare->changes++;
	bare->cells += cells;
	WRITE_ONCE(bare->bytes, bare->bytes + bytes);
}

unsigned int kpool_bare_obey(struct kpool_bare *bare, const u64 *orders, unsigned int count,
			     u16 owner, struct kpool_freed *kept)
{
	struct kpool_orders rules = {
		.base = bare->quarantine->window->base,
		.owner = owner,
		.given = bare->tag,
		.first_freeable = KPOOL_TAG_FIRST_BARE,
		.stamp = bare->departures,
	};
	unsigned int done = kpool_owned_obey(bare->quarantine->pool, orders, count, &rules);

	count_bare_cells(bare, (long)rules.retagged.cells - rules.freed.cells,
			 rules.retagged.bytes - rules.freed.bytes);
	*kept = rules.retagged;
	return done;
}

void kpool_bare_free(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size)
{
	count_bare_cells(bare, -1, -size);
	kpool_quarantine_bare(bare->quarantine, start, tag, size, bare->departures);
}

static bool retag_bare_cell(struct kpool_bare *bare, unsigned long start, u16 old, u16 new)
{
	struct kpool_owned_cell cell;

	lockdep_assert_held(bare->lock);
	return !kpool_owned_retag(bare->quarantine->pool, start, old, new, &cell);
}

void kpool_bare_hand_over(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size)
{
	count_bare_cells(bare, -1, -size);
	retag_bare_cell(bare, start, tag, KPOOL_TAG_SHARED);
}

bool kpool_bare_find(struct kpool_bare *bare, unsigned long start, u16 *tag, size_t *size)
{
	lockdep_assert_held(bare->lock);
	return !kpool_owned_find(bare->quarantine->pool, start, tag, size) &&
	       kpool_tag_is_bare(*tag);
}

bool kpool_bare_mark(struct kpool_bare *bare, unsigned long start)
{
	size_t size;
	u16 tag;

	return kpool_bare_find(bare, start, &tag, &size) &&
	       (tag == bare->tag || retag_bare_cell(bare, start, tag, bare->tag));
}

void kpool_bare_forget(struct kpool_bare *bare)
{
	count_bare_cells(bare, -bare->cells, -bare->bytes);
}

void kpool_bare_condemn(struct kpool_bare *bare)
{
	lockdep_assert_held(bare->lock);
	bare->tag = bare->tag == U16_MAX ? KPOOL_TAG_FIRST_BARE : bare->tag + 1;
	bare->unswept++;
}

struct bare_walk {
	struct kpool_bare *bare;
	const u64 *cycle;
	u64 first_cycle;
	bool sweeping;
	u64 cells, bytes;
};

static bool walk_bare_cells(struct bare_walk *walk, u16 except, kpool_visit_fn *visit)
{
	struct kpool_bare *bare = walk->bare;

	lockdep_assert_held(bare->lock);
	if (!bare->cells)
		return true;
	mutex_unlock(bare->lock);
	kpool_owned_walk(bare->quarantine->pool, KPOOL_TAG_FIRST_BARE, except, visit, walk);
	mutex_lock(bare->lock);
	return !fatal_signal_pending(current);
}

/* The cell may have changed since the walk saw it, so this looks again. */
static bool visit_unmarked_cell(void *arg, unsigned long start, size_t size)
{
	struct bare_walk *walk = arg;
	struct kpool_bare *bare = walk->bare;
	bool same_cycle;
	u16 tag;

	mutex_lock(bare->lock);
	same_cycle = *walk->cycle == walk->first_cycle;
	if (same_cycle && kpool_bare_find(bare, start, &tag, &size) && tag != bare->tag) {
		if (walk->sweeping)
			kpool_bare_free(bare, start, tag, size);
		else
			retag_bare_cell(bare, start, tag, bare->tag);
		walk->cells++;
		walk->bytes += size;
	}
	mutex_unlock(bare->lock);
	return same_cycle && !fatal_signal_pending(current);
}

static int leave_one_tag(struct bare_walk *walk)
{
	walk->first_cycle = *walk->cycle;
	if (!walk_bare_cells(walk, walk->bare->tag, visit_unmarked_cell))
		return -EINTR;
	if (*walk->cycle == walk->first_cycle)
		walk->bare->unswept = 0;
	return 0;
}

int kpool_bare_recover_tags(struct kpool_bare *bare, const u64 *cycle)
{
	struct bare_walk walk = { .bare = bare, .cycle = cycle };

	return leave_one_tag(&walk);
}

int kpool_bare_sweep(struct kpool_bare *bare, const u64 *cycle, u64 *cells, u64 *bytes)
{
	struct bare_walk walk = { .bare = bare, .cycle = cycle, .sweeping = true };
	int err = leave_one_tag(&walk);

	*cells += walk.cells;
	*bytes += walk.bytes;
	return err;
}

static bool tally_bare_cell(void *arg, unsigned long start, size_t size)
{
	struct bare_walk *walk = arg;

	walk->cells++;
	walk->bytes += size;
	return !fatal_signal_pending(current);
}

int kpool_bare_check(struct kpool_bare *bare)
{
	struct bare_walk walk = { .bare = bare };
	u64 changes = bare->changes;

	if (!walk_bare_cells(&walk, 0, tally_bare_cell))
		return -EINTR;
	if (bare->changes == changes && (walk.cells != bare->cells || walk.bytes != bare->bytes))
		return -EUCLEAN;
	return 0;
}
