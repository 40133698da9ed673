// SPDX-License-Identifier: GPL-2.0
/* The ioctls on shared cells, the root and collection: the copying and locking around shares.c. */
#include "ioctl.h"

static __always_inline int locked(struct kpool_handle *handle, struct kpool_ioc_ref *ref,
				  int (*action)(struct kpool_handle *handle,
						struct kpool_ioc_ref *ref))
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = action(handle, ref);
	mutex_unlock(&handle->segment->lock);
	return err;
}

int kpool_ioctl_share(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_ioc_ref *ref = &args->cell.ref;
	struct kpool_owned_cell cell;
	int err;

	err = kpool_owned_retag(segment->pool, segment->window.base + ref->offset, handle->tag,
				 KPOOL_TAG_RESERVED, &cell);
	if (err)
		return err;
	ref->ticket = kpool_shares_ticket(segment);
	err = put_user(ref->ticket, &user->cell.ref.ticket) ?:
	      put_user(cell.size, &user->cell.ref.bytes);
	if (!err) {
		mutex_lock(&segment->lock);
		err = kpool_share_create(handle, &cell, ref->ticket,
					 args->cell.flags & KPOOL_SHARE_KEEP);
		mutex_unlock(&segment->lock);
	}
	if (err)
		kpool_publish(&cell, handle->tag);
	else
		kpool_handle_count_private(handle, -1, -cell.size);
	return err;
}

static struct kpool_ioc_ref __user *next_entry(const struct kpool_ioc_array *request)
{
	return (struct kpool_ioc_ref __user *)u64_to_user_ptr(request->entries) + request->done;
}

static int read_ref(struct kpool_ioc_ref *ref, const struct kpool_ioc_ref __user *entry)
{
	return get_user(ref->offset, &entry->offset) ?: get_user(ref->ticket, &entry->ticket);
}

static int hold_next(struct kpool_handle *handle, struct kpool_ioc_array *request)
{
	struct kpool_ioc_ref __user *entry = next_entry(request);
	struct kpool_ioc_ref ref;
	int err;

	/* A hold spares a cell from a sweep even once it is undone, so try the reply first. */
	err = read_ref(&ref, entry) ?: put_user(0, &entry->bytes) ?:
	      locked(handle, &ref, kpool_share_hold);
	if (err)
		return err;
	if (put_user(ref.bytes, &entry->bytes)) {
		locked(handle, &ref, kpool_share_drop);
		return -EFAULT;
	}
	request->done++;
	return 0;
}

int kpool_ioctl_hold(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	return kpool_run_array(handle, &args->array, user, hold_next);
}

static int drop_next(struct kpool_handle *handle, struct kpool_ioc_array *request)
{
	struct kpool_ioc_ref ref;
	int err;

	err = read_ref(&ref, next_entry(request)) ?: locked(handle, &ref, kpool_share_drop);
	request->done += !err;
	return err;
}

int kpool_ioctl_drop(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	return kpool_run_array(handle, &args->array, user, drop_next);
}

int kpool_ioctl_keep(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	return locked(handle, &args->cell.ref, kpool_share_keep);
}

int kpool_ioctl_unkeep(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	return locked(handle, &args->cell.ref, kpool_share_unkeep);
}

static int look_up_and_hold(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	return kpool_share_lookup(handle, ref) ?: kpool_share_hold(handle, ref);
}

int kpool_ioctl_lookup(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	struct kpool_ioc_ref *ref = &args->cell.ref;
	int err;

	if (!(args->cell.flags & KPOOL_LOOKUP_HOLD))
		return locked(handle, ref, kpool_share_lookup) ?: kpool_reply(user->cell.ref, *ref);

	err = put_user(0, &user->cell.ref.bytes) ?: locked(handle, ref, look_up_and_hold);
	if (err)
		return err;
	err = kpool_reply(user->cell.ref, *ref);
	if (err)
		locked(handle, ref, kpool_share_drop);
	return err;
}

static int get_root(struct kpool_handle *handle, struct kpool_ioc_ref *root)
{
	if (handle->segment->pool)
		kpool_shares_get_root(handle->segment, root);
	else
		*root = (struct kpool_ioc_ref){ .offset = handle->segment->marks.root };
	return 0;
}

int kpool_ioctl_get_root(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	return locked(handle, &args->root.root, get_root) ?:
	       kpool_reply(user->root.root, args->root.root);
}

static int swap_root(struct kpool_handle *handle, struct kpool_ioc_root *request)
{
	struct kpool_ioc_ref expected = request->root, *new_root = &request->new_root;
	struct kpool_segment *segment = handle->segment;

	if (segment->arena && (new_root->ticket || new_root->offset >= segment->window.size))
		return -EINVAL;
	get_root(handle, &request->root);
	if (request->root.offset != expected.offset || request->root.ticket != expected.ticket)
		return -EAGAIN;
	if (segment->pool)
		return kpool_shares_set_root(segment, new_root);
	segment->marks.root = new_root->offset;
	return 0;
}

int kpool_ioctl_set_root(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = swap_root(handle, &args->root);
	mutex_unlock(&handle->segment->lock);
	return err == -EAGAIN ? kpool_reply(user->root.root, args->root.root) ?: err : err;
}

int kpool_ioctl_gc_begin(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = kpool_cycle_begin(handle);
	mutex_unlock(&handle->segment->lock);
	return err;
}

int kpool_ioctl_gc_abort(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = kpool_cycle_abort(handle);
	mutex_unlock(&handle->segment->lock);
	return err;
}

static int mark_batch(struct kpool_segment *segment, struct kpool_ioc_gc_mark *request)
{
	unsigned int count, wanted = min(KPOOL_BATCH, request->count - request->done);
	u64 offsets[KPOOL_BATCH] __uninitialized;
	int stale;

	count = kpool_read_words(offsets, kpool_word_at(request->offsets, request->done), wanted);
	mutex_lock(&segment->lock);
	stale = kpool_cycle_mark(segment, offsets, count);
	mutex_unlock(&segment->lock);
	if (stale < 0)
		return stale;
	request->done += count;
	request->stale += stale;
	return count == wanted ? 0 : -EFAULT;
}

int kpool_ioctl_gc_mark(struct kpool_handle *handle, union kpool_args *args,
			union kpool_args __user *user)
{
	struct kpool_ioc_gc_mark *request = &args->gc_mark;
	int err;

	if (request->count > KPOOL_ARRAY_MAX)
		return -EINVAL;
	request->done = 0;
	request->stale = 0;
	err = kpool_reply(user->gc_mark, args->gc_mark);
	while (!err && request->done < request->count)
		err = mark_batch(handle->segment, request) ?: kpool_breathe();
	return kpool_reply(user->gc_mark, args->gc_mark) ?: err;
}

int kpool_ioctl_gc_sweep(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	struct kpool_ioc_gc_sweep *sweep = &args->gc_sweep;
	int err;

	sweep->cells = 0;
	sweep->bytes = 0;
	err = kpool_reply(user->gc_sweep, args->gc_sweep);
	if (err)
		return err;
	mutex_lock(&handle->segment->lock);
	err = kpool_cycle_sweep(handle, &sweep->cells, &sweep->bytes);
	mutex_unlock(&handle->segment->lock);
	return err ?: kpool_reply(user->gc_sweep, args->gc_sweep);
}
