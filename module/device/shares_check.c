// SPDX-License-Identifier: GPL-2.0
/*
 * The invariants of shared cells. Any handle may ask for a check, so it must not
 * keep the others out for long: it pauses between buckets, and its place is only
 * a number, which survives a resize or a handle's exit.
 */
#include "share.h"

struct audit {
	struct kpool_segment *segment;
	u64 changes;			/* the segment's, at the start */
	unsigned long steps;
	unsigned long holds, holders, cells, kept_cells;
	size_t bytes, kept_bytes;
};

static bool undisturbed(const struct audit *audit)
{
	return audit->segment->shares.changes == audit->changes;
}

static int check_holds(struct audit *audit, unsigned long tag)
{
	struct kpool_segment *segment = audit->segment;
	struct kpool_handle *handle;
	struct kpool_node *node;
	size_t bytes = 0;
	unsigned long i;

	for (i = 0; (handle = xa_load(&segment->handles, tag)); i++) {
		if (i >= kpool_table_size(&handle->holds))
			break;
		for (node = handle->holds.buckets[i]; node; node = node->next) {
			struct hold *hold = hold_of(node);

			if (!hold->count || hold->share != share_at(segment, node->key))
				return -EUCLEAN;
			bytes += hold->share->size;
			audit->holds++;
		}
		if (!kpool_segment_pause(segment, audit->steps++))
			return -EINTR;
	}
	if (!handle || !undisturbed(audit))
		return 0;
	if (handle->cap && (bytes > handle->cap->held || handle->cap->held > handle->cap->limit))
		return -EUCLEAN;
	return bytes == handle->held_bytes ? 0 : -EUCLEAN;
}

static bool share_is_sound(struct kpool *pool, unsigned long base, const struct kpool_share *share)
{
	size_t size;
	u16 tag;

	return (share->holders || is_kept(share)) &&
	       !kpool_owned_find(pool, base + share->node.key, &tag, &size) &&
	       tag == KPOOL_TAG_SHARED && size == share->size;
}

static int check_cells(struct audit *audit, struct kpool *pool)
{
	struct kpool_segment *segment = audit->segment;
	struct kpool_table *cells = &segment->shares.cells;
	struct kpool_node *node;
	unsigned long i;

	for (i = 0; i < kpool_table_size(cells); i++) {
		for (node = cells->buckets[i]; node; node = node->next) {
			struct kpool_share *share = share_of(node);

			if (!share_is_sound(pool, segment->window.base, share))
				return -EUCLEAN;
			audit->cells++;
			audit->bytes += share->size;
			audit->holders += share->holders;
			audit->kept_cells += is_kept(share);
			audit->kept_bytes += is_kept(share) ? share->size : 0;
		}
		if (!kpool_segment_pause(segment, audit->steps++))
			return -EINTR;
	}
	return 0;
}

static bool totals_agree(const struct audit *audit, const struct kpool_shares *shares)
{
	return audit->holds == audit->holders && audit->cells == shares->cells.count &&
	       audit->bytes == shares->bytes && audit->kept_cells == shares->kept_cells &&
	       audit->kept_bytes == shares->kept_bytes;
}

int kpool_shares_check(struct kpool_segment *segment, struct kpool *pool)
{
	struct kpool_shares *shares = &segment->shares;
	struct audit audit = { .segment = segment, .changes = shares->changes };
	struct kpool_handle *handle;
	unsigned long tag;
	int err;

	if ((shares->root && !is_kept(shares->root)) ||
	    (!shares->collector && !list_empty(&shares->condemned)))
		return -EUCLEAN;
	xa_for_each(&segment->handles, tag, handle) {
		err = check_holds(&audit, tag);
		if (err)
			return err;
	}
	err = check_cells(&audit, pool);
	if (!err && undisturbed(&audit) && !totals_agree(&audit, shares))
		return -EUCLEAN;
	return err;
}
