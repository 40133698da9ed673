// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls on what a heap's users have in common: shared cells, collection,
 * the root and savepoints. This is the copying and locking around shares.c and
 * shared_arena.c. The shared heap's lock is dropped before user memory is
 * touched, and before room is made for a record that was refused.
 *
 * A call first replays the journals that could change its outcome: its own
 * handle's, that of a cell's owner, or all of them.
 */
#include "device.h"

static bool retry_record(struct kpool_shared_heap *shared, int err, unsigned int *round)
{
	return unlikely(err == -ENOMEM) && kpool_seek_room_in(shared, 0, round);
}

static __always_inline int call_locked(struct kpool_handle *handle, struct kpool_ioc_ref *ref,
				       int (*action)(struct kpool_holder *holder,
						     struct kpool_ioc_ref *ref))
{
	unsigned int round = 0;
	int err;

	do {
		mutex_lock(&handle->shared->lock);
		if (unlikely(kpool_journal_pending(handle)))
			kpool_journal_replay(handle);
		err = action(&handle->holder, ref);
		mutex_unlock(&handle->shared->lock);
	} while (retry_record(handle->shared, err, &round));
	return err;
}

int kpool_ioctl_share(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_ioc_ref *ref = &args->cell.ref;
	struct kpool_owned_cell cell;
	unsigned int round = 0;
	int err;

	err = kpool_owned_retag(shared->pool, shared->window.base + ref->offset, handle->tag,
				KPOOL_TAG_PENDING, &cell);
	if (err)
		return err;
	ref->ticket = kpool_shares_ticket(&shared->shares);
	err = put_user(ref->ticket, &user->cell.ref.ticket) ?:
	      put_user(cell.size, &user->cell.ref.bytes);
	if (err)
		goto give_back;
	do {
		mutex_lock(&shared->lock);
		err = kpool_share_create(&handle->holder, &cell, ref->ticket,
					 args->cell.flags & KPOOL_SHARE_KEEP);
		mutex_unlock(&shared->lock);
	} while (retry_record(shared, err, &round));
	if (err)
		goto give_back;
	kpool_handle_count_private(handle, -1, -cell.size);
	return 0;

give_back:
	kpool_publish(&cell, handle->tag);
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
	      call_locked(handle, &ref, kpool_share_hold);
	if (unlikely(err))
		err = kpool_channels_allow_hold(handle->shared, &ref, err) ?:
		      call_locked(handle, &ref, kpool_share_hold);
	if (err)
		return err;
	if (put_user(ref.bytes, &entry->bytes)) {
		call_locked(handle, &ref, kpool_share_drop);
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

	err = read_ref(&ref, next_entry(request)) ?: call_locked(handle, &ref, kpool_share_drop);
	request->done += !err;
	kpool_channels_note_free(&handle->shared->channels);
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
	/* A free that came before this call must not undo it afterwards. */
	kpool_journals_replay(handle->shared);
	return call_locked(handle, &args->cell.ref, kpool_share_keep);
}

int kpool_ioctl_unkeep(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	int err = call_locked(handle, &args->cell.ref, kpool_share_unkeep);

	kpool_channels_note_free(&handle->shared->channels);
	return err;
}

static int look_up_cell(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	struct kpool_shared_heap *shared = container_of(holder->shares, typeof(*shared), shares);
	int err = kpool_share_lookup(holder, ref);

	if (err == -ESTALE && kpool_journal_meet(shared, ref->offset))
		err = kpool_share_lookup(holder, ref);
	return err;
}

static int look_up_and_hold(struct kpool_holder *holder, struct kpool_ioc_ref *ref)
{
	return look_up_cell(holder, ref) ?: kpool_share_hold(holder, ref);
}

int kpool_ioctl_lookup(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	struct kpool_ioc_ref *ref = &args->cell.ref;
	int err;

	if (!(args->cell.flags & KPOOL_LOOKUP_HOLD))
		return call_locked(handle, ref, look_up_cell) ?: kpool_reply(user->cell.ref, *ref);

	err = put_user(0, &user->cell.ref.bytes) ?: call_locked(handle, ref, look_up_and_hold);
	if (err)
		return err;
	err = kpool_reply(user->cell.ref, *ref);
	if (err)
		call_locked(handle, ref, kpool_share_drop);
	return err;
}

static void read_root(struct kpool_shared_heap *shared, struct kpool_ioc_ref *root)
{
	lockdep_assert_held(&shared->lock);
	if (shared->pool)
		kpool_shares_get_root(&shared->shares, root);
	else
		*root = (struct kpool_ioc_ref){ .offset = shared->arena.root };
}

int kpool_ioctl_get_root(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	mutex_lock(&handle->shared->lock);
	read_root(handle->shared, &args->root.root);
	mutex_unlock(&handle->shared->lock);
	return kpool_reply(user->root.root, args->root.root);
}

static int swap_root(struct kpool_shared_heap *shared, struct kpool_ioc_root *request)
{
	struct kpool_ioc_ref expected = request->root, *new_root = &request->new_root;

	if (!shared->pool && (new_root->ticket || new_root->offset >= shared->window.size))
		return -EINVAL;
	read_root(shared, &request->root);
	if (request->root.offset != expected.offset || request->root.ticket != expected.ticket)
		return -EAGAIN;
	if (shared->pool)
		return kpool_shares_set_root(&shared->shares, new_root);
	shared->arena.root = new_root->offset;
	return 0;
}

int kpool_ioctl_set_root(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	kpool_journals_replay(handle->shared);
	mutex_lock(&handle->shared->lock);
	err = swap_root(handle->shared, &args->root);
	mutex_unlock(&handle->shared->lock);
	return err == -EAGAIN ? kpool_reply(user->root.root, args->root.root) ?: err : err;
}

int kpool_ioctl_gc_begin(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	kpool_journals_replay(handle->shared);
	mutex_lock(&handle->shared->lock);
	err = kpool_cycle_begin(&handle->holder);
	mutex_unlock(&handle->shared->lock);
	return err;
}

int kpool_ioctl_gc_abort(struct kpool_handle *handle, union kpool_args *args,
			 union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->shared->lock);
	err = kpool_cycle_abort(&handle->holder);
	mutex_unlock(&handle->shared->lock);
	return err;
}

static int mark_batch(struct kpool_handle *handle, struct kpool_ioc_gc_mark *request)
{
	unsigned int i, count, wanted = min(KPOOL_BATCH, request->count - request->done);
	struct kpool_shared_heap *shared = handle->shared;
	u64 offsets[KPOOL_BATCH] __uninitialized;
	int stale;

	count = kpool_read_words(offsets, kpool_word_at(request->offsets, request->done), wanted);
	mutex_lock(&shared->lock);
	kpool_journal_replay(handle);
	stale = kpool_cycle_mark(&shared->shares, offsets, count);
	if (stale > 0 && shared->nr_journals) {
		for (i = 0; i < count; i++)
			kpool_journal_meet(shared, offsets[i]);
		stale = kpool_cycle_mark(&shared->shares, offsets, count);
	}
	mutex_unlock(&shared->lock);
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
		err = mark_batch(handle, request) ?: kpool_breathe();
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
	kpool_journals_replay(handle->shared);
	mutex_lock(&handle->shared->lock);
	err = kpool_cycle_sweep(&handle->holder, &sweep->cells, &sweep->bytes);
	mutex_unlock(&handle->shared->lock);
	kpool_channels_note_free(&handle->shared->channels);
	return err ?: kpool_reply(user->gc_sweep, args->gc_sweep);
}

int kpool_ioctl_save(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	int err = kpool_reply(user->mark.mark, args->mark.mark);
	unsigned int round = 0;

	if (err)
		return err;
	do {
		mutex_lock(&shared->lock);
		err = kpool_shared_arena_save(&shared->arena, &args->mark.mark);
		mutex_unlock(&shared->lock);
	} while (retry_record(shared, err, &round));
	return err ?: kpool_reply(user->mark.mark, args->mark.mark);
}

int kpool_ioctl_rewind(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->shared->lock);
	err = kpool_shared_arena_rewind(&handle->shared->arena, args->mark.mark);
	mutex_unlock(&handle->shared->lock);
	return err;
}

int kpool_ioctl_reset(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->shared->lock);
	err = kpool_shared_arena_reset(&handle->shared->arena);
	mutex_unlock(&handle->shared->lock);
	return err;
}
