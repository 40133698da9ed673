// SPDX-License-Identifier: GPL-2.0
/*
 * A shared cell belongs to no handle. It lives while some handle holds it or the
 * pool keeps it. Its record has a ticket that is never used again, so a stale
 * reference cannot reach a newer cell at the same offset. Each handle has a
 * record for each cell that it holds, so its holds can go with it.
 *
 * A kept cell needs no record until it is looked up; kept.c has those that lack
 * one. The others are on one of two lists. A collection cycle begins by condemning
 * them all, and marking a cell moves it back. The sweep visits only those that
 * are left, and spares any that is held or is the root.
 *
 * A cell that was there when some handle departed may still be the target of
 * that handle's I/O. When it dies, it goes by way of the quarantine.
 *
 * The shared heap's lock covers all of this.
 */
#include <linux/random.h>

#include "shares.h"

#define SPARES_MAX 32

struct kpool_share {
	struct kpool_node node;
	struct list_head keep;		/* empty unless it is kept */
	u64 ticket;
	u32 size;
	u32 holders;			/* handles, each counted once, and the kernel */
	bool suspect;			/* it was bare when some handle departed */
};

/* One handle's holds on one cell. */
struct hold {
	struct kpool_node node;		/* by offset */
	struct kpool_share *share;
	u32 count;
};

#define share_of(n)	container_of(n, struct kpool_share, node)
#define hold_of(n)	container_of(n, struct hold, node)

static __always_inline void *take_record(struct kpool_shares *shares, struct kpool_spares *spares,
					 size_t size, enum kpool_need need)
{
	struct kpool_node *record = spares->first;

	lockdep_assert_held(shares->lock);
	if (!record)
		return kpool_record_alloc(shares->window->payer, size, need);
	spares->first = record->next;
	spares->count--;
	return record;
}

static __always_inline void release_record(struct kpool_shares *shares, struct kpool_spares *spares,
					   struct kpool_node *record, size_t size)
{
	lockdep_assert_held(shares->lock);
	if (spares->count == SPARES_MAX) {
		kpool_record_free(shares->window->payer, record, size);
		return;
	}
	record->next = spares->first;
	spares->first = record;
	spares->count++;
}

static void free_spare_records(struct kpool_shares *shares, struct kpool_spares *spares,
			       size_t size)
{
	while (spares->first)
		kpool_record_free(shares->window->payer,
				  take_record(shares, spares, size, KPOOL_FOR_SHARES), size);
}

void kpool_shares_free_spares(struct kpool_shares *shares)
{
	free_spare_records(shares, &shares->spare_shares, sizeof(struct kpool_share));
	free_spare_records(shares, &shares->spare_holds, sizeof(struct hold));
}

static __always_inline struct kpool_share *share_at(struct kpool_shares *shares, u64 offset)
{
	struct kpool_node *node = kpool_table_find(&shares->cells, offset);

	lockdep_assert_held(shares->lock);
	return node ? share_of(node) : NULL;
}

static bool is_kept(const struct kpool_share *share)
{
	return !list_empty(&share->keep);
}

void kpool_shares_init(struct kpool_shares *shares, struct mutex *lock,
		       struct kpool_quarantine *quarantine)
{
	*shares = (struct kpool_shares){
		.quarantine = quarantine,
		.window = quarantine->window,
		.lock = lock,
		.kept = LIST_HEAD_INIT(shares->kept),
		.condemned = LIST_HEAD_INIT(shares->condemned),
	};
	kpool_bare_init(&shares->bare, lock, quarantine);
	kpool_table_init(&shares->cells, shares->window->payer);
	/* At random, so that a reference from another heap is stale here. */
	atomic64_set(&shares->last_ticket, get_random_u64() >> 2);
}

static __always_inline struct kpool_share *resolve_ref(struct kpool_shares *shares,
						       const struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = share_at(shares, ref->offset);

	return share && share->ticket == ref->ticket ? share : NULL;
}

static struct kpool_ioc_ref ref_to(const struct kpool_share *share)
{
	return (struct kpool_ioc_ref){ share->node.key, share->ticket, share->size };
}

static __always_inline void spare_share(struct kpool_shares *shares, struct kpool_share *share)
{
	if (is_kept(share))
		list_move_tail(&share->keep, &shares->kept);
}

static void keep_share(struct kpool_shares *shares, struct kpool_share *share)
{
	if (!is_kept(share)) {
		shares->changes++;
		shares->kept_cells++;
		WRITE_ONCE(shares->kept_bytes, shares->kept_bytes + share->size);
	}
	list_move_tail(&share->keep, &shares->kept);
}

static void unkeep_share(struct kpool_shares *shares, struct kpool_share *share)
{
	if (!is_kept(share))
		return;
	list_del_init(&share->keep);
	shares->changes++;
	shares->kept_cells--;
	WRITE_ONCE(shares->kept_bytes, shares->kept_bytes - share->size);
}

/* The caller holds or keeps the new record, or removes it, before it drops the lock. */
static __always_inline struct kpool_share *add_share(struct kpool_shares *shares,
						     unsigned long start, size_t size, u64 ticket)
{
	struct kpool_share *share;

	share = take_record(shares, &shares->spare_shares, sizeof(*share), KPOOL_FOR_SHARES);
	if (!share)
		return NULL;
	*share = (struct kpool_share){
		.node.key = start - shares->window->base,
		.keep = LIST_HEAD_INIT(share->keep),
		.ticket = ticket,
		.size = size,
	};
	if (kpool_table_insert(&shares->cells, &share->node, KPOOL_FOR_SHARES)) {
		release_record(shares, &shares->spare_shares, &share->node, sizeof(*share));
		return NULL;
	}
	shares->bytes += size;
	shares->changes++;
	return share;
}

static __always_inline void remove_share(struct kpool_shares *shares, struct kpool_share *share)
{
	shares->bytes -= share->size;
	kpool_table_remove(&shares->cells, &share->node);
	release_record(shares, &shares->spare_shares, &share->node, sizeof(*share));
}

static void free_share(struct kpool_shares *shares, struct kpool_share *share)
{
	unsigned long start = shares->window->base + share->node.key;
	bool suspect = share->suspect || share->ticket <= shares->suspect;
	size_t size = share->size;

	remove_share(shares, share);
	if (suspect)
		kpool_quarantine_cell(shares->quarantine, start, size, KPOOL_TAG_SHARED);
	else
		kpool_owned_free(shares->quarantine->pool, start, KPOOL_TAG_SHARED);
}

static __always_inline void free_share_if_unused(struct kpool_shares *shares,
						 struct kpool_share *share)
{
	lockdep_assert_held(shares->lock);
	if (!share->holders && !is_kept(share))
		free_share(shares, share);
}

static __always_inline int add_hold(struct kpool_holder *holder, struct kpool_share *share,
				    enum kpool_need need)
{
	struct kpool_shares *shares = holder->shares;
	struct kpool_cap *cap = holder->cap;
	struct hold *hold;

	/* A failure counts too: our caller may have resized a table. */
	shares->changes++;
	if (cap && !kpool_cap_charge(cap, share->size))
		return -EDQUOT;
	hold = take_record(shares, &shares->spare_holds, sizeof(*hold), need);
	if (!hold)
		goto uncharge;
	*hold = (struct hold){ .node.key = share->node.key, .share = share, .count = 1 };
	if (kpool_table_insert(&holder->holds, &hold->node, need))
		goto release;
	share->holders++;
	WRITE_ONCE(holder->bytes, holder->bytes + share->size);
	return 0;

release:
	release_record(shares, &shares->spare_holds, &hold->node, sizeof(*hold));
uncharge:
	if (cap)
		kpool_cap_uncharge(cap, share->size);
	return -ENOMEM;
}

static __always_inline void end_holding(struct kpool_shares *shares, struct kpool_share *share)
{
	share->holders--;
	shares->changes++;
	/* A sweep sees the holds that last; this covers those that end during its cycle. */
	spare_share(shares, share);
	free_share_if_unused(shares, share);
}

/* @hold has left the handle's table. */
static __always_inline void remove_hold(struct kpool_holder *holder, struct hold *hold)
{
	struct kpool_shares *shares = holder->shares;
	struct kpool_share *share = hold->share;

	release_record(shares, &shares->spare_holds, &hold->node, sizeof(*hold));
	WRITE_ONCE(holder->bytes, holder->bytes - share->size);
	if (holder->cap)
		kpool_cap_uncharge(holder->cap, share->size);
	end_holding(shares, share);
}

int kpool_share_create(struct kpool_holder *holder, const struct kpool_owned_cell *cell, u64 ticket,
		       bool and_keep)
{
	struct kpool_shares *shares = holder->shares;
	struct kpool_share *share = add_share(shares, cell->start, cell->size, ticket);
	int err = share ? add_hold(holder, share, KPOOL_FOR_SHARES) : -ENOMEM;

	if (err) {
		if (share)
			remove_share(shares, share);
		return err;
	}
	if (and_keep)
		keep_share(shares, share);
	kpool_publish(cell, KPOOL_TAG_SHARED);
	return 0;
}

bool kpool_share_for_kernel(struct kpool_shares *shares, const struct kpool_owned_cell *cell,
			    u64 ticket)
{
	struct kpool_share *share = add_share(shares, cell->start, cell->size, ticket);

	if (share) {
		share->holders = 1;
		shares->kernel_holds++;
		kpool_publish(cell, KPOOL_TAG_SHARED);
	}
	return share;
}

int kpool_share_hold_for_kernel(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve_ref(holder->shares, ref);

	if (!share)
		return -ESTALE;
	if (holder->cap && !kpool_cap_charge(holder->cap, share->size))
		return -EDQUOT;
	if (holder->cap)
		holder->cap->holders++;
	ref->bytes = share->size;
	share->holders++;
	holder->shares->kernel_holds++;
	holder->shares->changes++;
	return 0;
}

void kpool_cap_leave(struct kpool_shares *shares, struct kpool_cap *cap)
{
	lockdep_assert_held(shares->lock);
	if (cap && !--cap->holders)
		kpool_record_free(shares->window->payer, cap, sizeof(*cap));
}

void kpool_share_let_go(struct kpool_shares *shares, u64 offset)
{
	shares->kernel_holds--;
	end_holding(shares, share_at(shares, offset));
}

int kpool_share_hold(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve_ref(holder->shares, ref);
	struct kpool_node *node;

	if (!share)
		return -ESTALE;
	ref->bytes = share->size;
	node = kpool_table_find(&holder->holds, ref->offset);
	if (!node)
		return add_hold(holder, share, kpool_need_for_record(&holder->holds));
	if (hold_of(node)->count == U32_MAX)
		return -EOVERFLOW;
	hold_of(node)->count++;
	return 0;
}

int kpool_share_drop(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_node **link = kpool_table_seek_node(&holder->holds, ref->offset);
	struct kpool_node *node = *link;

	lockdep_assert_held(holder->shares->lock);
	if (!node || hold_of(node)->share->ticket != ref->ticket)
		return resolve_ref(holder->shares, ref) ? -ENOLCK : -ESTALE;
	if (--hold_of(node)->count)
		return 0;
	kpool_table_remove_at(&holder->holds, link);
	remove_hold(holder, hold_of(node));
	return 0;
}

int kpool_share_keep(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve_ref(holder->shares, ref);

	if (!share)
		return -ESTALE;
	keep_share(holder->shares, share);
	return 0;
}

static int give_up_share(struct kpool_shares *shares, struct kpool_share *share)
{
	if (share == shares->root)
		return -EBUSY;
	unkeep_share(shares, share);
	free_share_if_unused(shares, share);
	return 0;
}

int kpool_share_unkeep(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve_ref(holder->shares, ref);

	return share ? give_up_share(holder->shares, share) : -ESTALE;
}

int kpool_share_free_kept(struct kpool_shares *shares, u64 offset)
{
	struct kpool_share *share = share_at(shares, offset);
	unsigned long start = shares->window->base + offset;
	size_t size;
	u16 tag;

	if (share)
		return is_kept(share) ? give_up_share(shares, share) : -EINVAL;
	if (!kpool_bare_find(&shares->bare, start, &tag, &size))
		return -EINVAL;
	kpool_bare_free(&shares->bare, start, tag, size);
	return 0;
}

static int record_bare_cell(struct kpool_shares *shares, struct kpool_ioc_ref *ref)
{
	unsigned long start = shares->window->base + ref->offset;
	struct kpool_share *share;
	size_t size;
	u16 tag;

	if (!kpool_bare_find(&shares->bare, start, &tag, &size))
		return -ESTALE;
	share = add_share(shares, start, size, kpool_shares_ticket(shares));
	if (!share)
		return -ENOMEM;
	share->suspect = shares->bare.departures;
	keep_share(shares, share);
	/* Looking a cell up does not mark it. */
	if (shares->collector && tag != shares->bare.tag)
		list_move_tail(&share->keep, &shares->condemned);
	kpool_bare_hand_over(&shares->bare, start, tag, size);
	*ref = ref_to(share);
	return 0;
}

int kpool_share_lookup(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = share_at(holder->shares, ref->offset);

	if (!share)
		return record_bare_cell(holder->shares, ref);
	if (!is_kept(share))
		return -ESTALE;
	*ref = ref_to(share);
	return 0;
}

void kpool_shares_get_root(struct kpool_shares *shares, struct kpool_ioc_ref *ref)
{
	lockdep_assert_held(shares->lock);
	*ref = shares->root ? ref_to(shares->root) : (struct kpool_ioc_ref){};
}

int kpool_shares_set_root(struct kpool_shares *shares, const struct kpool_ioc_ref *ref)
{
	struct kpool_share *share = resolve_ref(shares, ref);

	if (!share && (ref->offset || ref->ticket))
		return -ESTALE;
	if (share)
		keep_share(shares, share);
	if (shares->root)
		spare_share(shares, shares->root);
	shares->root = share;
	return 0;
}

int kpool_cycle_begin(struct kpool_holder *holder)
{
	struct kpool_shares *shares = holder->shares;

	lockdep_assert_held(shares->lock);
	while (!shares->collector && kpool_bare_out_of_tags(&shares->bare)) {
		if (kpool_bare_recover_tags(&shares->bare, &shares->cycle))
			return -EINTR;
	}
	if (shares->collector)
		return -EBUSY;
	shares->collector = holder;
	shares->cycle++;
	kpool_bare_condemn(&shares->bare);
	list_splice_init(&shares->kept, &shares->condemned);
	return 0;
}

int kpool_cycle_abort(struct kpool_holder *holder)
{
	struct kpool_shares *shares = holder->shares;

	lockdep_assert_held(shares->lock);
	if (shares->collector != holder)
		return -ESRCH;
	shares->collector = NULL;
	shares->cycle++;
	list_splice_init(&shares->condemned, &shares->kept);
	return 0;
}

int kpool_cycle_mark(struct kpool_shares *shares, const u64 *offsets, unsigned int count)
{
	unsigned int i, stale = 0;

	lockdep_assert_held(shares->lock);
	if (!shares->collector)
		return -ESRCH;
	for (i = 0; i < count; i++) {
		struct kpool_share *share = share_at(shares, offsets[i]);

		if (share)
			spare_share(shares, share);
		else if (offsets[i] &&
			 !kpool_bare_mark(&shares->bare, shares->window->base + offsets[i]))
			stale++;
	}
	return stale;
}

int kpool_cycle_sweep(struct kpool_holder *holder, u64 *cells, u64 *bytes)
{
	struct kpool_shares *shares = holder->shares;
	u64 cycle = shares->cycle;
	unsigned long step;

	lockdep_assert_held(shares->lock);
	if (shares->collector != holder)
		return -ESRCH;
	/* These go first, as one that is looked up meanwhile joins the condemned list. */
	if (kpool_bare_sweep(&shares->bare, &shares->cycle, cells, bytes))
		return -EINTR;
	/* In a pause another thread may end this cycle, and even begin the next. */
	for (step = 0; shares->cycle == cycle; step++) {
		struct kpool_share *share;

		share = list_first_entry_or_null(&shares->condemned, struct kpool_share, keep);
		if (!share)
			return kpool_cycle_abort(holder);
		if (share->holders || share == shares->root) {
			spare_share(shares, share);
		} else {
			*cells += 1;
			*bytes += share->size;
			unkeep_share(shares, share);
			free_share_if_unused(shares, share);
		}
		if (!kpool_pause(shares->lock, step))
			return -EINTR;
	}
	return 0;
}

int kpool_holder_join(struct kpool_holder *holder, struct kpool_shares *shares,
		      struct kpool_cap *inherited, u64 hold_cap)
{
	struct kpool_cap *cap = inherited;

	lockdep_assert_held(shares->lock);
	if (hold_cap) {
		cap = kpool_record_alloc(shares->window->payer, sizeof(*cap), KPOOL_FOR_CLEANUP);
		if (!cap)
			return -ENOMEM;
		*cap = (struct kpool_cap){ .limit = hold_cap };
	}
	if (cap)
		cap->holders++;
	*holder = (struct kpool_holder){ .shares = shares, .cap = cap };
	kpool_table_init(&holder->holds, shares->window->payer);
	return 0;
}

void kpool_holder_leave(struct kpool_holder *holder, bool suspect)
{
	struct kpool_shares *shares = holder->shares;
	unsigned long step = 0;
	struct kpool_node *node;

	lockdep_assert_held(shares->lock);
	/* It may have used any shared cell: following a stored offset needs no hold. */
	if (suspect) {
		shares->suspect = atomic64_read(&shares->last_ticket);
		shares->bare.departures++;
	}
	kpool_cycle_abort(holder);
	while ((node = kpool_table_pop(&holder->holds))) {
		remove_hold(holder, hold_of(node));
		kpool_pause(shares->lock, step++);
	}
	kpool_cap_leave(shares, holder->cap);
	holder->cap = NULL;
	kpool_shares_free_spares(shares);
}

void kpool_shares_clear(struct kpool_shares *shares)
{
	struct kpool_node *node;

	lockdep_assert_held(shares->lock);
	shares->root = NULL;
	shares->changes++;
	while ((node = kpool_table_pop(&shares->cells))) {
		struct kpool_share *share = share_of(node);

		unkeep_share(shares, share);
		release_record(shares, &shares->spare_shares, &share->node, sizeof(*share));
		cond_resched();
	}
	shares->bytes = 0;
	kpool_shares_free_spares(shares);
	kpool_bare_forget(&shares->bare);
}

/*
 * Any handle may ask for a check, so it must not keep the others out for long.
 * It pauses between buckets, and its place is only a number, which survives a
 * resize or a handle's departure.
 */
struct audit {
	struct kpool_shares *shares;
	struct xarray *all_holders;
	u64 changes;			/* as it was at the start */
	unsigned long steps;
	unsigned long holds, holders, cells, kept_cells;
	size_t bytes, kept_bytes;
};

static bool audit_undisturbed(const struct audit *audit)
{
	return audit->shares->changes == audit->changes;
}

static int audit_holds(struct audit *audit, unsigned long tag)
{
	struct kpool_shares *shares = audit->shares;
	struct kpool_holder *holder;
	struct kpool_node *node;
	size_t bytes = 0;
	unsigned long i;

	for (i = 0; (holder = xa_load(audit->all_holders, tag)); i++) {
		if (i >= kpool_table_size(&holder->holds))
			break;
		for (node = *kpool_table_bucket(&holder->holds, i); node; node = node->next) {
			struct hold *hold = hold_of(node);

			if (!hold->count || hold->share != share_at(shares, node->key))
				return -EUCLEAN;
			bytes += hold->share->size;
			audit->holds++;
		}
		if (!kpool_pause(shares->lock, audit->steps++))
			return -EINTR;
	}
	if (!holder || !audit_undisturbed(audit))
		return 0;
	if (holder->cap) {
		u64 held = atomic64_read(&holder->cap->held);

		if (bytes > held || held > holder->cap->limit)
			return -EUCLEAN;
	}
	return bytes == holder->bytes ? 0 : -EUCLEAN;
}

static bool share_is_sound(const struct kpool_shares *shares, const struct kpool_share *share)
{
	unsigned long start = shares->window->base + share->node.key;
	size_t size;
	u16 tag;

	return (share->holders || is_kept(share)) &&
	       !kpool_owned_find(shares->quarantine->pool, start, &tag, &size) &&
	       tag == KPOOL_TAG_SHARED && size == share->size;
}

static int audit_cells(struct audit *audit)
{
	struct kpool_shares *shares = audit->shares;
	struct kpool_table *cells = &shares->cells;
	struct kpool_node *node;
	unsigned long i;

	for (i = 0; i < kpool_table_size(cells); i++) {
		for (node = *kpool_table_bucket(cells, i); node; node = node->next) {
			struct kpool_share *share = share_of(node);

			if (!share_is_sound(shares, share))
				return -EUCLEAN;
			audit->cells++;
			audit->bytes += share->size;
			audit->holders += share->holders;
			audit->kept_cells += is_kept(share);
			audit->kept_bytes += is_kept(share) ? share->size : 0;
		}
		if (!kpool_pause(shares->lock, audit->steps++))
			return -EINTR;
	}
	return 0;
}

static bool totals_agree(const struct audit *audit, const struct kpool_shares *shares)
{
	return audit->holds + shares->kernel_holds == audit->holders &&
	       audit->cells == shares->cells.count &&
	       audit->bytes == shares->bytes && audit->kept_cells == shares->kept_cells &&
	       audit->kept_bytes == shares->kept_bytes;
}

int kpool_shares_check(struct kpool_shares *shares, struct xarray *holders)
{
	struct audit audit = {
		.shares = shares, .all_holders = holders, .changes = shares->changes,
	};
	struct kpool_holder *holder;
	unsigned long tag;
	int err;

	lockdep_assert_held(shares->lock);
	if ((shares->root && !is_kept(shares->root)) ||
	    (!shares->collector && !list_empty(&shares->condemned)))
		return -EUCLEAN;
	xa_for_each(holders, tag, holder) {
		err = audit_holds(&audit, tag);
		if (err)
			return err;
	}
	err = audit_cells(&audit);
	if (!err && audit_undisturbed(&audit) && !totals_agree(&audit, shares))
		return -EUCLEAN;
	return err ?: kpool_bare_check(&shares->bare);
}
