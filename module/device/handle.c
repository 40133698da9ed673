// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/slab.h>

#include "handle.h"

/* With an allowance for its file, dentry and share of an xarray node. */
#define HANDLE_COST (sizeof(struct kpool_handle) + 512)

struct kpool_handle *kpool_handle_create(bool writer)
{
	struct kpool_user *user = kpool_user_get(current_euid());
	struct kpool_handle *handle;
	int err = -EMFILE;

	if (!user)
		return ERR_PTR(-ENOMEM);
	if (!kpool_user_add_handle(user))
		goto put_user;
	handle = kzalloc(sizeof(*handle), KPOOL_GFP);
	if (handle) {
		handle->state = KPOOL_FRESH | (writer ? KPOOL_WRITER : 0);
		handle->user = user;
		return handle;
	}
	err = -ENOMEM;
	kpool_user_remove_handle(user);
put_user:
	kpool_user_put(user);
	return ERR_PTR(err);
}

bool kpool_handle_claim(struct kpool_handle *handle, unsigned int fresh_state, bool writer)
{
	return (fresh_state & KPOOL_FRESH) &&
	       try_cmpxchg(&handle->state, &fresh_state, writer ? KPOOL_WRITER : 0);
}

static int take_cap(struct kpool_handle *handle, struct kpool_cap *inherited, u64 limit)
{
	struct kpool_cap *cap = inherited;

	if (limit) {
		cap = kpool_payer_alloc(&handle->segment->window.payer, sizeof(*cap));
		if (!cap)
			return -ENOMEM;
		*cap = (struct kpool_cap){ .limit = limit };
	}
	if (cap)
		cap->handles++;
	handle->cap = cap;
	return 0;
}

static void put_cap(struct kpool_handle *handle)
{
	if (handle->cap && !--handle->cap->handles)
		kpool_payer_free(&handle->segment->window.payer, handle->cap, sizeof(*handle->cap));
	handle->cap = NULL;
}

static int enrol(struct kpool_handle *handle)
{
	struct kpool_segment *segment = handle->segment;
	struct mem_cgroup *outer = kpool_payer_enter(&segment->window.payer);
	int err;

	err = xa_alloc(&segment->handles, &handle->tag, handle,
		       XA_LIMIT(KPOOL_TAG_FIRST_HANDLE, U16_MAX), KPOOL_GFP);
	kpool_payer_leave(outer);
	if (err)
		return err == -EBUSY ? -EMFILE : -ENOMEM;
	if (segment->pool)
		kpool_owner_join(segment->pool, &handle->owner, handle->tag);
	WRITE_ONCE(segment->nr_handles, segment->nr_handles + 1);
	segment->nr_writers += !!(handle->state & KPOOL_WRITER);
	return 0;
}

/* Takes its own reference on @segment. Give at most one of @inherited and @hold_cap. */
int kpool_handle_join(struct kpool_handle *handle, struct kpool_segment *segment,
		      struct kpool_cap *inherited, u64 hold_cap)
{
	struct kpool_payer *payer = &segment->window.payer;
	int err;

	if (!kpool_payer_charge(payer, HANDLE_COST))
		return -ENOMEM;
	handle->segment = segment;
	kpool_table_init(&handle->holds, payer);
	kpool_handle_adopt(handle);

	mutex_lock(&segment->lock);
	err = take_cap(handle, inherited, hold_cap) ?: enrol(handle);
	if (err)
		put_cap(handle);
	mutex_unlock(&segment->lock);
	if (err) {
		handle->segment = NULL;
		kpool_payer_uncharge(payer, HANDLE_COST);
		return err;
	}
	refcount_inc(&segment->users);
	return 0;
}

void kpool_handle_publish(struct kpool_handle *handle)
{
	unsigned int kind = handle->segment->pool ? KPOOL_ON_POOL : KPOOL_ON_ARENA;

	/* Pairs with kpool_handle_state(). */
	smp_store_release(&handle->state, (handle->state & KPOOL_WRITER) | KPOOL_BOUND | kind);
}

static void leave(struct kpool_handle *handle)
{
	struct kpool_segment *segment = handle->segment;

	if (!segment)
		return;
	/* Before its tag can be given to another. */
	if (segment->pool)
		kpool_owner_leave(segment->pool, &handle->owner, NULL, NULL);

	mutex_lock(&segment->lock);
	kpool_shares_forget(handle);
	put_cap(handle);
	xa_erase(&segment->handles, handle->tag);
	WRITE_ONCE(segment->nr_handles, segment->nr_handles - 1);
	segment->nr_writers -= !!(handle->state & KPOOL_WRITER);
	mutex_unlock(&segment->lock);

	handle->segment = NULL;
	kpool_payer_uncharge(&segment->window.payer, HANDLE_COST);
	kpool_segment_put(segment);
}

void kpool_handle_unclaim(struct kpool_handle *handle, unsigned int fresh_state)
{
	leave(handle);
	/* Pairs with the next kpool_handle_claim(). */
	smp_store_release(&handle->state, fresh_state);
}

void kpool_handle_destroy(struct kpool_handle *handle)
{
	leave(handle);
	put_pid(handle->pid);
	kpool_user_remove_handle(handle->user);
	kpool_user_put(handle->user);
	kfree(handle);
}

void kpool_handle_adopt(struct kpool_handle *handle)
{
	struct xarray *handles = &handle->segment->handles;
	struct pid *former, *pid = get_pid(task_tgid(current));
	char command[TASK_COMM_LEN];

	rcu_read_lock();
	get_task_comm(command, current->group_leader);
	rcu_read_unlock();

	xa_lock(handles);
	former = handle->pid;
	WRITE_ONCE(handle->pid, pid);
	memcpy(handle->command, command, sizeof(command));
	xa_unlock(handles);
	put_pid(former);
}

bool kpool_handle_report_next(struct kpool_segment *segment, struct kpool_handle_report *report)
{
	struct kpool_handle *handle;

	xa_lock(&segment->handles);
	handle = xa_find_after(&segment->handles, &report->tag, ULONG_MAX, XA_PRESENT);
	if (handle) {
		report->writer = READ_ONCE(handle->state) & KPOOL_WRITER;
		report->pid = pid_vnr(handle->pid);
		memcpy(report->command, handle->command, sizeof(report->command));
		report->private_bytes = atomic_long_read(&handle->private_bytes);
		report->held_bytes = READ_ONCE(handle->held_bytes);
	}
	xa_unlock(&segment->handles);
	return handle;
}
