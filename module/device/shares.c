// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>

#include "share.h"

void kpool_shares_init(struct kpool_segment *segment)
{
	struct kpool_shares *shares = &segment->shares;

	kpool_table_init(&shares->cells, &segment->window.payer);
	INIT_LIST_HEAD(&shares->kept);
	INIT_LIST_HEAD(&shares->condemned);
	/* At random, so that a reference or mark from another heap is stale here. */
	atomic64_set(&shares->last_ticket, get_random_u64() >> 2);
}

u64 kpool_shares_ticket(struct kpool_segment *segment)
{
	return atomic64_inc_return(&segment->shares.last_ticket);
}

static struct kpool_share *resolve(struct kpool_segment *segment, const struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = share_at(segment, ref->offset);

	return share && share->ticket == ref->ticket ? share : NULL;
}

static struct kpool_ioc_ref ref_to(const struct kpool_share *share)
{
	return (struct kpool_ioc_ref){ share->node.key, share->ticket, share->size };
}

static void spare(struct kpool_shares *shares, struct kpool_share *share)
{
	if (is_kept(share))
		list_move_tail(&share->keep, &shares->kept);
}

static void keep(struct kpool_shares *shares, struct kpool_share *share)
{
	if (!is_kept(share)) {
		shares->changes++;
		shares->kept_cells++;
		WRITE_ONCE(shares->kept_bytes, shares->kept_bytes + share->size);
	}
	list_move_tail(&share->keep, &shares->kept);
}

static void unkeep(struct kpool_shares *shares, struct kpool_share *share)
{
	if (!is_kept(share))
		return;
	list_del_init(&share->keep);
	shares->changes++;
	shares->kept_cells--;
	WRITE_ONCE(shares->kept_bytes, shares->kept_bytes - share->size);
}

static void free_if_unused(struct kpool_segment *segment, struct kpool_share *share)
{
	if (share->holders || is_kept(share))
		return;
	kpool_owned_free(segment->pool, segment->window.base + share->node.key, KPOOL_TAG_SHARED);
	segment->shares.bytes -= share->size;
	kpool_table_remove(&segment->shares.cells, &share->node);
	kpool_payer_free(&segment->window.payer, share, sizeof(*share));
}

static int add_holder(struct kpool_handle *handle, struct kpool_share *share)
{
	struct kpool_payer *payer = &handle->segment->window.payer;
	struct kpool_cap *cap = handle->cap;
	struct hold *hold;

	/* A failure counts too: our caller may have resized a table. */
	handle->segment->shares.changes++;
	if (cap && share->size > cap->limit - cap->held)
		return -EDQUOT;
	hold = kpool_payer_alloc(payer, sizeof(*hold));
	if (!hold)
		return -ENOMEM;
	*hold = (struct hold){ .node.key = share->node.key, .share = share, .count = 1 };
	if (kpool_table_insert(&handle->holds, &hold->node)) {
		kpool_payer_free(payer, hold, sizeof(*hold));
		return -ENOMEM;
	}
	share->holders++;
	WRITE_ONCE(handle->held_bytes, handle->held_bytes + share->size);
	if (cap)
		cap->held += share->size;
	return 0;
}

/* @hold has left the handle's table. */
static void remove_holder(struct kpool_handle *handle, struct hold *hold)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_share *share = hold->share;

	kpool_payer_free(&segment->window.payer, hold, sizeof(*hold));
	WRITE_ONCE(handle->held_bytes, handle->held_bytes - share->size);
	if (handle->cap)
		handle->cap->held -= share->size;
	share->holders--;
	segment->shares.changes++;
	/* A sweep sees the holds that last; this covers those that end during its cycle. */
	spare(&segment->shares, share);
	free_if_unused(segment, share);
}

int kpool_share_create(struct kpool_handle *handle, const struct kpool_owned_cell *cell, u64 ticket,
		       bool and_keep)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_shares *shares = &segment->shares;
	struct kpool_share *share;
	int err;

	share = kpool_payer_alloc(&segment->window.payer, sizeof(*share));
	if (!share)
		return -ENOMEM;
	*share = (struct kpool_share){
		.node.key = cell->start - segment->window.base,
		.keep = LIST_HEAD_INIT(share->keep),
		.ticket = ticket,
		.size = cell->size,
	};
	err = kpool_table_insert(&shares->cells, &share->node);
	if (err)
		goto free;
	err = add_holder(handle, share);
	if (err)
		goto remove;

	shares->bytes += share->size;
	if (and_keep)
		keep(shares, share);
	kpool_publish(cell, KPOOL_TAG_SHARED);
	return 0;

remove:
	kpool_table_remove(&shares->cells, &share->node);
free:
	kpool_payer_free(&segment->window.payer, share, sizeof(*share));
	return err;
}

int kpool_share_hold(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve(handle->segment, ref);
	struct kpool_node *node;

	if (!share)
		return -ESTALE;
	ref->bytes = share->size;
	node = kpool_table_find(&handle->holds, ref->offset);
	if (!node)
		return add_holder(handle, share);
	if (hold_of(node)->count == U32_MAX)
		return -EOVERFLOW;
	hold_of(node)->count++;
	return 0;
}

int kpool_share_drop(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	struct kpool_node *node = kpool_table_find(&handle->holds, ref->offset);

	if (!node || hold_of(node)->share->ticket != ref->ticket)
		return resolve(handle->segment, ref) ? -ENOLCK : -ESTALE;
	if (--hold_of(node)->count)
		return 0;
	kpool_table_remove(&handle->holds, node);
	remove_holder(handle, hold_of(node));
	return 0;
}

int kpool_share_keep(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve(handle->segment, ref);

	if (!share)
		return -ESTALE;
	keep(&handle->segment->shares, share);
	return 0;
}

int kpool_share_unkeep(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_share *share = resolve(segment, ref);

	if (!share)
		return -ESTALE;
	if (share == segment->shares.root)
		return -EBUSY;
	unkeep(&segment->shares, share);
	free_if_unused(segment, share);
	return 0;
}

int kpool_share_lookup(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = share_at(handle->segment, ref->offset);

	if (!share || !is_kept(share))
		return -ESTALE;
	*ref = ref_to(share);
	return 0;
}

void kpool_shares_get_root(struct kpool_segment *segment, struct kpool_ioc_ref *ref)
{
	*ref = segment->shares.root ? ref_to(segment->shares.root) : (struct kpool_ioc_ref){};
}

int kpool_shares_set_root(struct kpool_segment *segment, const struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve(segment, ref);
	struct kpool_shares *shares = &segment->shares;

	if (!share && (ref->offset || ref->ticket))
		return -ESTALE;
	if (share)
		keep(shares, share);
	if (shares->root)
		spare(shares, shares->root);
	shares->root = share;
	return 0;
}

int kpool_cycle_begin(struct kpool_handle *handle)
{
	struct kpool_shares *shares = &handle->segment->shares;

	if (shares->collector)
		return -EBUSY;
	shares->collector = handle;
	list_splice_init(&shares->kept, &shares->condemned);
	return 0;
}

int kpool_cycle_abort(struct kpool_handle *handle)
{
	struct kpool_shares *shares = &handle->segment->shares;

	if (shares->collector != handle)
		return -ESRCH;
	shares->collector = NULL;
	shares->cycle++;
	list_splice_init(&shares->condemned, &shares->kept);
	return 0;
}

int kpool_cycle_mark(struct kpool_segment *segment, const u64 *offsets, unsigned int count)
{
	unsigned int i, stale = 0;

	if (!segment->shares.collector)
		return -ESRCH;
	for (i = 0; i < count; i++) {
		struct kpool_share *share = share_at(segment, offsets[i]);

		if (share)
			spare(&segment->shares, share);
		else if (offsets[i])
			stale++;
	}
	return stale;
}

int kpool_cycle_sweep(struct kpool_handle *handle, u64 *cells, u64 *bytes)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_shares *shares = &segment->shares;
	u64 cycle = shares->cycle;
	unsigned long step;

	if (shares->collector != handle)
		return -ESRCH;
	/* In a pause another thread may end this cycle, and even begin the next. */
	for (step = 0; shares->cycle == cycle; step++) {
		struct kpool_share *share;

		share = list_first_entry_or_null(&shares->condemned, struct kpool_share, keep);
		if (!share)
			return kpool_cycle_abort(handle);
		if (share->holders || share == shares->root) {
			spare(shares, share);
		} else {
			*cells += 1;
			*bytes += share->size;
			unkeep(shares, share);
			free_if_unused(segment, share);
		}
		if (!kpool_segment_pause(segment, step))
			return -EINTR;
	}
	return 0;
}

void kpool_shares_forget(struct kpool_handle *handle)
{
	unsigned long cursor = 0, step = 0;
	struct kpool_node *node;

	kpool_cycle_abort(handle);
	while ((node = kpool_table_pop(&handle->holds, &cursor))) {
		remove_holder(handle, hold_of(node));
		kpool_segment_pause(handle->segment, step++);
	}
}

void kpool_shares_clear(struct kpool_segment *segment)
{
	struct kpool_shares *shares = &segment->shares;
	unsigned long cursor = 0;
	struct kpool_node *node;

	shares->root = NULL;
	shares->changes++;
	while ((node = kpool_table_pop(&shares->cells, &cursor))) {
		struct kpool_share *share = share_of(node);

		unkeep(shares, share);
		kpool_payer_free(&segment->window.payer, share, sizeof(*share));
		cond_resched();
	}
	shares->bytes = 0;
}
