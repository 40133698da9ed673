/* SPDX-License-Identifier: GPL-2.0 */
/* A pool's shared cells, and what keeps each alive. See shares.c. */
#ifndef KPOOL_DEVICE_SHARES_H
#define KPOOL_DEVICE_SHARES_H

#include <linux/xarray.h>
#include <uapi/linux/kpool.h>

#include "kept.h"
#include "table.h"

/* Records of one size that were freed, and are still charged. Each starts with a node. */
struct kpool_spares {
	struct kpool_node *first;
	unsigned int count;
};

/**
 * struct kpool_shares - The shared cells of one pool.
 * @quarantine: Where dead cells may have to wait. It leads to the pool.
 * @window: The pool's pages.
 * @last_ticket: The last one given out. It needs no lock.
 * @lock: The shared heap's lock. It covers the holders too.
 * @bare: The kept cells that have no record. The fields below leave them out.
 * @cells: By offset.
 * @bytes: Their sizes, summed.
 * @kept: The kept cells that the next sweep will spare.
 * @condemned: The other kept cells. It is empty unless a cycle is running.
 * @kept_cells: The cells on those two lists.
 * @kept_bytes: Their sizes, summed. It may be read unlocked.
 * @root: A kept cell, or NULL.
 * @collector: Whose cycle is running.
 * @cycle: Changes when a cycle begins or ends.
 * @changes: Counts changes to the tables and totals, to tell a check if it was alone.
 * @suspect: A cell with a ticket up to this one was there when a handle departed.
 * @kernel_holds: The cells that the kernel holds.
 * @spare_shares: Spare records of cells, so that those passing through need no allocation.
 * @spare_holds: The same for holds.
 */
struct kpool_shares {
	struct kpool_quarantine *quarantine;
	struct kpool_window *window;
	atomic64_t last_ticket;
	struct mutex *lock;		/* covers all below */
	struct kpool_bare bare;
	struct kpool_table cells;
	size_t bytes;
	struct list_head kept;
	struct list_head condemned;
	unsigned long kept_cells;
	size_t kept_bytes;
	struct kpool_share *root;
	struct kpool_holder *collector;
	u64 cycle;
	u64 changes;
	u64 suspect;
	unsigned long kernel_holds;
	struct kpool_spares spare_shares;
	struct kpool_spares spare_holds;
};

/* A hold cap. Handles made from a capped one share it, or making them would raise it. */
struct kpool_cap {
	unsigned int holders;
	u64 limit;
	atomic64_t held;		/* by holds, and by messages under their channels' locks */
};

static inline bool kpool_cap_charge(struct kpool_cap *cap, u64 bytes)
{
	s64 held = atomic64_read(&cap->held);

	do {
		if (bytes > cap->limit - held)
			return false;
	} while (!atomic64_try_cmpxchg(&cap->held, &held, held + bytes));
	return true;
}

static inline void kpool_cap_uncharge(struct kpool_cap *cap, u64 bytes)
{
	atomic64_sub(bytes, &cap->held);
}

/* The part of a handle that holds cells. */
struct kpool_holder {
	struct kpool_shares *shares;
	struct kpool_table holds;	/* by offset */
	size_t bytes;			/* of the cells; it may be read unlocked */
	struct kpool_cap *cap;
};

void kpool_shares_init(struct kpool_shares *shares, struct mutex *lock,
		       struct kpool_quarantine *quarantine);

static inline u64 kpool_shares_ticket(struct kpool_shares *shares)
{
	return atomic64_inc_return(&shares->last_ticket);
}

/*
 * The rest need the lock, and give the errnos of the ioctls. Those that are said
 * to pause drop the lock and take it again as they go.
 */

/* Give at most one of @inherited and @hold_cap. */
int __must_check kpool_holder_join(struct kpool_holder *holder, struct kpool_shares *shares,
				   struct kpool_cap *inherited, u64 hold_cap);
/* Ends the holder's cycle and holds. With @suspect, its I/O may still pin cells. Pauses. */
void kpool_holder_leave(struct kpool_holder *holder, bool suspect);

/* @cell is pending, and is left so on failure. */
int kpool_share_create(struct kpool_holder *holder, const struct kpool_owned_cell *cell, u64 ticket,
		       bool keep);
/* Likewise, but the kernel holds it, until it lets go. Gives NULL if there is no memory. */
struct kpool_share *kpool_share_for_kernel(struct kpool_shares *shares,
					   const struct kpool_owned_cell *cell, u64 ticket);
/*
 * The kernel holds a shared cell, and fills in its size. That is charged to @holder's cap,
 * if it has one, which then lasts until the caller has uncharged it and left it.
 */
int kpool_share_hold_for_kernel(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
void kpool_cap_leave(struct kpool_shares *shares, struct kpool_cap *cap);
void kpool_share_let_go(struct kpool_shares *shares, u64 offset);
/* Unkeeps the kept cell at @offset, whether it has a record or not. */
int kpool_share_free_kept(struct kpool_shares *shares, u64 offset);
/* Fills in the size. */
int kpool_share_hold(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_drop(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_keep(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_unkeep(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_lookup(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
void kpool_shares_get_root(struct kpool_shares *shares, struct kpool_ioc_ref *ref);
int kpool_shares_set_root(struct kpool_shares *shares, const struct kpool_ioc_ref *ref);

/* Pauses, but seldom. */
int kpool_cycle_begin(struct kpool_holder *holder);
int kpool_cycle_abort(struct kpool_holder *holder);
/* Returns how many were stale. */
int kpool_cycle_mark(struct kpool_shares *shares, const u64 *offsets, unsigned int count);
/* Pauses. */
int kpool_cycle_sweep(struct kpool_holder *holder, u64 *cells, u64 *bytes);

void kpool_shares_free_spares(struct kpool_shares *shares);
/* Frees the records of a pool that has no holder left, but not their cells. */
void kpool_shares_clear(struct kpool_shares *shares);
/* Pauses, and compares the totals only if nothing changed meanwhile. */
int kpool_shares_check(struct kpool_shares *shares, struct xarray *holders);

#endif /* KPOOL_DEVICE_SHARES_H */
