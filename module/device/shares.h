/* SPDX-License-Identifier: GPL-2.0 */
/* A pool's shared cells, and what keeps each alive: holds, keep and the root. */
#ifndef KPOOL_DEVICE_SHARES_H
#define KPOOL_DEVICE_SHARES_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <uapi/linux/kpool.h>

#include "table.h"

struct kpool;
struct kpool_handle;
struct kpool_segment;
struct kpool_owned_cell;

/*
 * A kept cell is on one of two lists. A cycle begins by condemning them all,
 * marking moves one back, and the sweep visits only those that are left.
 */
struct kpool_shares {
	struct kpool_table cells;	/* by offset */
	size_t bytes;
	struct list_head kept;
	struct list_head condemned;
	unsigned long kept_cells;
	size_t kept_bytes;
	struct kpool_share *root;
	struct kpool_handle *collector;	/* whose cycle is running */
	u64 cycle;			/* changes when one ends */
	u64 changes;			/* to the tables or totals: tells a check if it was alone */
	atomic64_t last_ticket;		/* needs no lock */
};

void kpool_shares_init(struct kpool_segment *segment);
u64 kpool_shares_ticket(struct kpool_segment *segment);

/*
 * The rest need the segment's lock, and give the errnos of the ioctls. Those
 * marked "pauses" drop the lock and take it again as they go.
 */

/* @cell is reserved by the caller, and is left so on failure. */
int kpool_share_create(struct kpool_handle *handle, const struct kpool_owned_cell *cell, u64 ticket,
		       bool keep);
/* Fills in the size. */
int kpool_share_hold(struct kpool_handle *handle, struct kpool_ioc_ref *ref);
int kpool_share_drop(struct kpool_handle *handle, struct kpool_ioc_ref *ref);
int kpool_share_keep(struct kpool_handle *handle, struct kpool_ioc_ref *ref);
int kpool_share_unkeep(struct kpool_handle *handle, struct kpool_ioc_ref *ref);
int kpool_share_lookup(struct kpool_handle *handle, struct kpool_ioc_ref *ref);
void kpool_shares_get_root(struct kpool_segment *segment, struct kpool_ioc_ref *ref);
int kpool_shares_set_root(struct kpool_segment *segment, const struct kpool_ioc_ref *ref);

int kpool_cycle_begin(struct kpool_handle *handle);
int kpool_cycle_abort(struct kpool_handle *handle);
/* Returns how many were stale. */
int kpool_cycle_mark(struct kpool_segment *segment, const u64 *offsets, unsigned int count);
/* Pauses. */
int kpool_cycle_sweep(struct kpool_handle *handle, u64 *cells, u64 *bytes);

/* Ends a departing handle's cycle and holds. Pauses. */
void kpool_shares_forget(struct kpool_handle *handle);
/* Frees the records of a segment that has no handle left, but not their cells. */
void kpool_shares_clear(struct kpool_segment *segment);
/* Pauses, and compares the totals only if nothing changed meanwhile. */
int kpool_shares_check(struct kpool_segment *segment, struct kpool *pool);

#endif /* KPOOL_DEVICE_SHARES_H */
