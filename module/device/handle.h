/* SPDX-License-Identifier: GPL-2.0 */
/* A handle: one open file on a shared heap. See handle.c. */
#ifndef KPOOL_DEVICE_HANDLE_H
#define KPOOL_DEVICE_HANDLE_H

#include "shared_heap.h"

/* What a handle is, and so what an ioctl may need of it. */
enum {
	KPOOL_FRESH = BIT(0),
	KPOOL_BOUND = BIT(1),		/* neither of these while it is being bound */
	KPOOL_ON_POOL = BIT(2),
	KPOOL_ON_ARENA = BIT(3),
	KPOOL_WRITER = BIT(4),
};

/* A process, as it was when it used a handle. */
struct kpool_user {
	struct pid *pid;
	kuid_t uid;
	char command[TASK_COMM_LEN];
};

/**
 * struct kpool_handle - One open file of the device.
 * @state: A release of KPOOL_BOUND publishes the other fields.
 * @tag: Its number in its heap, which its private cells carry.
 * @shared: Its heap, once it has joined one.
 * @private_cells: The cells with its tag.
 * @private_bytes: Their sizes, summed.
 * @user: Its last user. users.c looks after this, under the lock of the heap's xarray.
 * @disowned: That user has closed it, and no other is known. Likewise.
 * @account: The account in whose count of handles it is.
 * @journal: NULL until it asks for one. It changes under the heap's lock.
 * @holder: Its holds, under the heap's lock.
 * @owner: The runs that it allocates from, under the pool's lock.
 * @ends: Its open ends, under the mutex of the pool's channels.
 * @refusal: Why it was last refused memory.
 */
struct kpool_handle {
	unsigned int state;
	u32 tag;
	struct kpool_shared_heap *shared;
	atomic_long_t private_cells;
	atomic_long_t private_bytes;
	struct kpool_user user;
	bool disowned;
	struct kpool_account *account;
	struct kpool_journal *journal;
	struct kpool_holder holder;
	struct kpool_owner owner;
	struct list_head ends;
	struct kpool_last_refusal refusal;
};

static inline struct kpool_handle *kpool_holder_handle(struct kpool_holder *holder)
{
	return holder ? container_of(holder, struct kpool_handle, holder) : NULL;
}

static inline unsigned int kpool_handle_state(const struct kpool_handle *handle)
{
	/* Pairs with kpool_handle_publish(). */
	return smp_load_acquire(&handle->state);
}

/*
 * Must the cells that it may have had I/O on go by way of the quarantine? A reader's I/O
 * damages no cell. And a fixed window replaces no page, so there a reader could keep all
 * of a driver's reserve in quarantine, by pinning it.
 */
static inline bool kpool_handle_leaves_suspects(const struct kpool_handle *handle)
{
	return !handle->shared->window.fixed || (READ_ONCE(handle->state) & KPOOL_WRITER);
}

/* Up before a cell is published, and down after it is freed, so the counts never go negative. */
static inline void kpool_handle_count_private(struct kpool_handle *handle, long cells, long bytes)
{
	atomic_long_add(cells, &handle->private_cells);
	atomic_long_add(bytes, &handle->private_bytes);
}

struct kpool_handle *kpool_handle_create(bool writer);
/* A bound writer, which belongs to no process. */
struct kpool_handle *kpool_handle_create_for_driver(struct kpool_shared_heap *shared);
void kpool_handle_destroy(struct kpool_handle *handle);

bool __must_check kpool_handle_claim(struct kpool_handle *handle, unsigned int fresh_state,
				     bool writer);
/* Takes its own reference to @shared. Give at most one of @inherited and @hold_cap. */
int __must_check kpool_handle_join(struct kpool_handle *handle, struct kpool_shared_heap *shared,
				   struct kpool_cap *inherited, u64 hold_cap);
void kpool_handle_publish(struct kpool_handle *handle);
void kpool_handle_unclaim(struct kpool_handle *handle, unsigned int fresh_state);

/* In device.c: the file of a new handle. The last two are as for kpool_handle_join(). */
struct file *kpool_handle_file(struct kpool_shared_heap *shared, bool writer,
			       struct kpool_cap *inherited, u64 hold_cap);

#endif /* KPOOL_DEVICE_HANDLE_H */
