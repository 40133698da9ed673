// SPDX-License-Identifier: GPL-2.0
/*
 * A handle is one open file, or a driver. It starts fresh, and is bound to a shared
 * heap for good in three steps: claim, join, publish. A claimed handle answers no
 * ioctl until it is published, or unclaimed, which also undoes a join. So the ioctls
 * need no lock to read a handle's fields. One that has no file needs no claim.
 *
 * Joining gives a handle a tag, which marks its private cells. When it departs,
 * those cells and its holds go with it, whatever its process was doing.
 */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/slab.h>

#include "journal.h"
#include "users.h"

/* With an allowance for its file, dentry and share of an xarray node. */
#define HANDLE_COST (roundup_pow_of_two(sizeof(struct kpool_handle)) + 512)
/* So many handles, each with a cap and a few holds, fit in a full heap. */
#define CLEANUP_HANDLES 16

/* Takes over the reference to @account, which may be NULL. */
static struct kpool_handle *create_handle(struct kpool_account *account, bool writer)
{
	struct kpool_handle *handle;
	int err = -EMFILE;

	BUILD_BUG_ON(CLEANUP_HANDLES * (HANDLE_COST + 256) > KPOOL_CLEANUP_SLACK);
	if (!account)
		return ERR_PTR(-ENOMEM);
	if (!kpool_account_add_handle(account))
		goto put_account;
	handle = kzalloc(sizeof(*handle), KPOOL_GFP);
	if (handle) {
		handle->state = KPOOL_FRESH | (writer ? KPOOL_WRITER : 0);
		handle->account = account;
		INIT_LIST_HEAD(&handle->ends);
		return handle;
	}
	err = -ENOMEM;
	kpool_account_remove_handle(account);
put_account:
	kpool_account_put(account);
	return ERR_PTR(err);
}

struct kpool_handle *kpool_handle_create(bool writer)
{
	return create_handle(kpool_account_get(current_euid()), writer);
}

bool kpool_handle_claim(struct kpool_handle *handle, unsigned int fresh_state, bool writer)
{
	return (fresh_state & KPOOL_FRESH) &&
	       try_cmpxchg(&handle->state, &fresh_state, writer ? KPOOL_WRITER : 0);
}

static int give_handle_a_tag(struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_bill bill;
	int err;

	lockdep_assert_held(&shared->lock);
	kpool_bill_open(&bill, &shared->payer, 0);
	err = xa_alloc(&shared->holders, &handle->tag, &handle->holder,
		       XA_LIMIT(KPOOL_TAG_FIRST_HANDLE, KPOOL_TAG_FIRST_BARE - 1), KPOOL_GFP);
	kpool_bill_close(&bill);
	if (err)
		return err == -EBUSY ? -EMFILE : -ENOMEM;
	if (shared->pool)
		kpool_owner_join(shared->pool, &handle->owner, handle->tag);
	else
		kpool_shared_arena_join(&shared->arena, handle->state & KPOOL_WRITER);
	WRITE_ONCE(shared->nr_handles, shared->nr_handles + 1);
	return 0;
}

static int enrol_handle(struct kpool_handle *handle, struct kpool_cap *inherited, u64 hold_cap)
{
	struct kpool_shared_heap *shared = handle->shared;
	int err;

	if (!kpool_payer_charge(&shared->payer, HANDLE_COST, KPOOL_FOR_CLEANUP))
		return -ENOMEM;
	mutex_lock(&shared->lock);
	err = kpool_holder_join(&handle->holder, &shared->shares, inherited, hold_cap);
	if (!err) {
		err = give_handle_a_tag(handle);
		if (err)
			kpool_holder_leave(&handle->holder, false);
	}
	mutex_unlock(&shared->lock);
	if (err)
		kpool_payer_uncharge(&shared->payer, HANDLE_COST);
	return err;
}

int kpool_handle_join(struct kpool_handle *handle, struct kpool_shared_heap *shared,
		      struct kpool_cap *inherited, u64 hold_cap)
{
	unsigned int round = 0;
	int err;

	handle->shared = shared;
	if (!handle->account->of_drivers)
		kpool_handle_adopt(handle);
	do
		err = enrol_handle(handle, inherited, hold_cap);
	while (err == -ENOMEM && kpool_seek_room_in(shared, HANDLE_COST, &round));
	if (err)
		handle->shared = NULL;
	else
		refcount_inc(&shared->users);
	return err;
}

void kpool_handle_publish(struct kpool_handle *handle)
{
	unsigned int kind = handle->shared->pool ? KPOOL_ON_POOL : KPOOL_ON_ARENA;

	/* Pairs with kpool_handle_state(). */
	smp_store_release(&handle->state, (handle->state & KPOOL_WRITER) | KPOOL_BOUND | kind);
}

struct kpool_handle *kpool_handle_create_for_driver(struct kpool_shared_heap *shared)
{
	struct kpool_handle *handle = create_handle(kpool_account_of_drivers(), true);
	int err;

	if (IS_ERR(handle))
		return handle;
	strscpy(handle->user.command, "[kernel]", sizeof(handle->user.command));
	err = kpool_handle_join(handle, shared, NULL, 0);
	if (err) {
		kpool_handle_destroy(handle);
		return ERR_PTR(err);
	}
	kpool_handle_publish(handle);
	return handle;
}

static void leave_shared_heap(struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;

	if (!shared)
		return;
	kpool_channels_leave(handle);
	kpool_journal_close(handle);
	/* Its cells go before its tag can be given to another. */
	if (shared->pool)
		kpool_quarantine_owner(&shared->quarantine, &handle->owner);

	mutex_lock(&shared->lock);
	kpool_holder_leave(&handle->holder, kpool_handle_leaves_suspects(handle));
	if (!shared->pool)
		kpool_shared_arena_leave(&shared->arena, handle->state & KPOOL_WRITER);
	xa_erase(&shared->holders, handle->tag);
	WRITE_ONCE(shared->nr_handles, shared->nr_handles - 1);
	mutex_unlock(&shared->lock);

	kpool_channels_note_free(&shared->channels);
	handle->shared = NULL;
	kpool_payer_uncharge(&shared->payer, HANDLE_COST);
	kpool_shared_heap_put(shared);
}

void kpool_handle_unclaim(struct kpool_handle *handle, unsigned int fresh_state)
{
	leave_shared_heap(handle);
	/* Pairs with the next kpool_handle_claim(). */
	smp_store_release(&handle->state, fresh_state);
}

void kpool_handle_destroy(struct kpool_handle *handle)
{
	leave_shared_heap(handle);
	kpool_refusal_put(&handle->refusal);
	put_pid(handle->user.pid);
	kpool_account_remove_handle(handle->account);
	kpool_account_put(handle->account);
	kfree(handle);
}
