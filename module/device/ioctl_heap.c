// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls by which a heap's creator, or root, looks after it from outside:
 * removing it, changing its limit, and trimming it. They find a heap by its id, so
 * they reach one whose IPC namespace has no process left.
 */
#include <linux/cred.h>

#include "ioctl.h"

static bool may_administer(kuid_t creator)
{
	return uid_eq(current_euid(), creator) || capable(CAP_IPC_OWNER);
}

/* Returns a reference, or NULL. */
static struct kpool_shared_heap *get_heap_by_id(u64 id)
{
	struct kpool_identity *identity = kpool_visit_heap(current_cred(), id, id);
	struct kpool_shared_heap *shared;

	if (!identity)
		return NULL;
	shared = kpool_shared_heap_of(identity);
	if (shared && !kpool_shared_heap_tryget(shared))
		shared = NULL;
	kpool_registry_leave(identity);
	return shared;
}

static struct kpool_shared_heap *get_heap_by_name(const struct kpool_ioc_unlink *request)
{
	struct kpool_shared_heap *shared = ERR_PTR(-EINTR);
	struct kpool_account *account;
	kuid_t owner = current_euid();

	if (request->flags & KPOOL_OPEN_OWNER)
		owner = make_kuid(current_user_ns(), request->owner);
	if (!uid_valid(owner) || !kpool_name_valid(request->name))
		return ERR_PTR(-EINVAL);
	if (!may_administer(owner))
		return ERR_PTR(-EPERM);
	account = kpool_account_find(owner);
	if (!account)
		return NULL;
	if (!mutex_lock_killable(&account->names_lock)) {
		shared = kpool_shared_heap_find(account, request->name);
		mutex_unlock(&account->names_lock);
	}
	kpool_account_put(account);
	return shared;
}

int kpool_ioctl_unlink(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	const struct kpool_ioc_unlink *request = &args->unlink;
	struct kpool_shared_heap *shared;
	int err = -EPERM;

	if (request->reserved)
		return -EOPNOTSUPP;
	if (request->id && (request->name[0] || request->flags))
		return -EINVAL;
	shared = request->id ? get_heap_by_id(request->id) : get_heap_by_name(request);
	if (IS_ERR_OR_NULL(shared))
		return shared ? PTR_ERR(shared) : -ENOENT;
	if (may_administer(shared->payer.account->uid))
		err = kpool_shared_heap_unlink(shared);
	kpool_shared_heap_put(shared);
	return err;
}

static int change_heap_limit(struct kpool_shared_heap *shared, u64 limit)
{
	if (!may_administer(shared->payer.account->uid))
		return -EPERM;
	if (limit <= shared->window.size &&
	    limit > max(kpool_heap_limit(), READ_ONCE(shared->payer.origin.heap->limit)))
		return -EPERM;
	return kpool_shared_heap_set_limit(shared, limit);
}

int kpool_ioctl_set_limit(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	unsigned int state = kpool_handle_state(handle);
	struct kpool_shared_heap *shared;
	int err;

	if (!(state & (args->limit.id ? KPOOL_FRESH : KPOOL_BOUND)))
		return -EBADFD;
	if (!args->limit.id)
		return change_heap_limit(handle->shared, args->limit.limit);
	shared = get_heap_by_id(args->limit.id);
	if (!shared)
		return -ENOENT;
	err = change_heap_limit(shared, args->limit.limit);
	kpool_shared_heap_put(shared);
	return err;
}

int kpool_ioctl_trim_heap(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = get_heap_by_id(args->trim_heap.id);
	bool allowed;

	if (!shared)
		return -ENOENT;
	allowed = may_administer(shared->payer.account->uid);
	if (allowed)
		kpool_shared_heap_release_idle(shared);
	kpool_shared_heap_put(shared);
	return allowed ? 0 : -EPERM;
}
