/* SPDX-License-Identifier: GPL-2.0 */
/* A handle: one open file on a segment. */
#ifndef KPOOL_DEVICE_HANDLE_H
#define KPOOL_DEVICE_HANDLE_H

#include <linux/sched/signal.h>

#include "segment.h"

/* What a handle is, and so what an ioctl may need of it. */
enum {
	KPOOL_FRESH = BIT(0),
	KPOOL_BOUND = BIT(1),		/* neither of these while it is being bound */
	KPOOL_ON_POOL = BIT(2),
	KPOOL_ON_ARENA = BIT(3),
	KPOOL_WRITER = BIT(4),
};

/* A hold cap. Handles made from a capped one share it, or making them would raise it. */
struct kpool_cap {
	unsigned int handles;
	u64 limit;
	u64 held;
};

struct kpool_handle {
	unsigned int state;		/* a release of KPOOL_BOUND publishes the rest */
	u32 tag;
	struct kpool_owner owner;
	struct kpool_segment *segment;
	struct kpool_user *user;	/* whose count of handles it is in */
	atomic_long_t private_cells;
	atomic_long_t private_bytes;

	/* Under the segment's lock. */
	struct kpool_table holds;
	size_t held_bytes;
	struct kpool_cap *cap;

	/* Its last user, under the lock of the segment's xarray. */
	struct pid *pid;
	char command[TASK_COMM_LEN];
};

/* A row of /proc/kpool/owners. */
struct kpool_handle_report {
	unsigned long tag;
	bool writer;
	pid_t pid;
	char command[TASK_COMM_LEN];
	size_t private_bytes;
	size_t held_bytes;
};

static inline unsigned int kpool_handle_state(const struct kpool_handle *handle)
{
	/* Pairs with kpool_handle_publish(). */
	return smp_load_acquire(&handle->state);
}

/* Up before a cell is published, and down after it is freed, so the counts never go negative. */
static inline void kpool_handle_count_private(struct kpool_handle *handle, long cells, long bytes)
{
	atomic_long_add(cells, &handle->private_cells);
	atomic_long_add(bytes, &handle->private_bytes);
}

struct kpool_handle *kpool_handle_create(bool writer);
void kpool_handle_destroy(struct kpool_handle *handle);

/*
 * Binding is claim, join, publish. After a claim the handle answers no ioctl
 * until it is published, or unclaimed, which also undoes a join. A handle
 * that has no file yet needs no claim.
 */
bool __must_check kpool_handle_claim(struct kpool_handle *handle, unsigned int fresh_state,
				     bool writer);
int __must_check kpool_handle_join(struct kpool_handle *handle, struct kpool_segment *segment,
				   struct kpool_cap *inherited, u64 hold_cap);
void kpool_handle_publish(struct kpool_handle *handle);
void kpool_handle_unclaim(struct kpool_handle *handle, unsigned int fresh_state);

/* Notes the calling process as the user of a handle that has joined. */
void kpool_handle_adopt(struct kpool_handle *handle);
/* Describes the first handle with a tag above @report's. */
bool kpool_handle_report_next(struct kpool_segment *segment, struct kpool_handle_report *report);

#endif /* KPOOL_DEVICE_HANDLE_H */
