// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls on whole heaps. A fresh handle creates a heap or attaches to one. A bound
 * one makes further handles, and reads, checks or trims its heap. The heap's creator,
 * or root, also looks after it from outside.
 *
 * These calls hold a reference to the heap, and no lock while they touch user memory.
 */
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/file.h>

#include "device.h"

/* Leaves a 32-bit program room for several windows. */
#define COMPAT_LIMIT SZ_128M

static u32 kind_of(const struct kpool_shared_heap *shared)
{
	return shared->pool ? KPOOL_KIND_POOL : KPOOL_KIND_ARENA;
}

static int check_open_request(const struct kpool_ioc_open *open, bool writer)
{
	u32 how = open->flags & (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH);

	if (open->reserved)
		return -EOPNOTSUPP;
	if (!how || open->kind > KPOOL_KIND_ARENA)
		return -EINVAL;
	if (open->name[0] ? !kpool_name_valid(open->name) : how != KPOOL_OPEN_CREATE)
		return -EINVAL;
	if ((open->flags & KPOOL_OPEN_PERSIST) && (!open->name[0] || !(how & KPOOL_OPEN_CREATE)))
		return -EINVAL;
	if (!(how & KPOOL_OPEN_CREATE))
		return 0;
	if (open->kind == KPOOL_KIND_ANY || (open->mode & ~0666))
		return -EINVAL;
	if (open->reserve > KPOOL_ALLOC_MAX || (open->limit && open->reserve > open->limit))
		return -EINVAL;
	if (open->chunk_size > KPOOL_ALLOC_MAX ||
	    (open->chunk_size && open->chunk_size < PAGE_SIZE))
		return -EINVAL;
	return writer ? 0 : -EROFS;
}

static int choose_owner(const struct kpool_ioc_open *open, kuid_t *owner)
{
	*owner = current_euid();
	if (!(open->flags & KPOOL_OPEN_OWNER))
		return 0;
	*owner = make_kuid(current_user_ns(), open->owner);
	if (!uid_valid(*owner))
		return -EINVAL;
	return (open->flags & KPOOL_OPEN_CREATE) && !uid_eq(*owner, current_euid()) ? -EPERM : 0;
}

static int choose_group(const struct kpool_ioc_open *open, kgid_t *group)
{
	*group = current_egid();
	if (!(open->flags & KPOOL_OPEN_GROUP) || !(open->flags & KPOOL_OPEN_CREATE))
		return 0;
	*group = make_kgid(current_user_ns(), open->group);
	if (!gid_valid(*group))
		return -EINVAL;
	return in_egroup_p(*group) || capable(CAP_CHOWN) ? 0 : -EPERM;
}

static int configure_heap(struct kpool_shared_config *config, const struct kpool_ioc_open *open)
{
	size_t wanted = open->limit ?: (in_compat_syscall() ? COMPAT_LIMIT : SIZE_MAX);

	*config = (struct kpool_shared_config){
		.name = open->name,
		.arena = open->kind == KPOOL_KIND_ARENA,
		.mode = open->mode | 0600,
		.heap = {
			.limit = min(wanted, kpool_heap_limit()),
			.reserve = open->reserve,
			.block_size = PAGE_ALIGN(open->chunk_size),
			.chunk_size = open->chunk_size,
			.cell_unit = KPOOL_CELL_ALIGN,
		},
	};
	return choose_group(open, &config->group);
}

static bool mode_admits(const struct kpool_shared_heap *shared, bool writer)
{
	umode_t granted = in_egroup_p(shared->group) ? shared->mode >> 3 : shared->mode;
	umode_t needed = writer ? 0006 : 0004;

	return uid_eq(current_euid(), shared->payer.account->uid) ||
	       (granted & needed) == needed || capable(CAP_IPC_OWNER);
}

static int check_attach(const struct kpool_shared_heap *shared, const struct kpool_ioc_open *open,
			bool writer)
{
	if (!(open->flags & KPOOL_OPEN_ATTACH))
		return -EEXIST;
	if (!mode_admits(shared, writer))
		return -EACCES;
	return open->kind == KPOOL_KIND_ANY || open->kind == kind_of(shared) ? 0 : -EMEDIUMTYPE;
}

static struct kpool_shared_heap *find_or_create_heap(struct kpool_account *owner,
						     struct kpool_ioc_open *open,
						     const struct kpool_shared_config *config)
{
	struct kpool_shared_heap *shared;

	open->created = true;
	if (!open->name[0])
		return kpool_shared_heap_create(owner, config);

	if (mutex_lock_killable(&owner->names_lock))
		return ERR_PTR(-EINTR);
	shared = kpool_shared_heap_find(owner, open->name);
	open->created = !shared;
	if (!shared && (open->flags & KPOOL_OPEN_CREATE))
		shared = kpool_shared_heap_create(owner, config);
	mutex_unlock(&owner->names_lock);
	return shared ?: ERR_PTR(-ENOENT);
}

static struct kpool_shared_heap *get_shared_heap(struct kpool_handle *handle,
						 struct kpool_ioc_open *open)
{
	struct kpool_shared_config config;
	struct kpool_shared_heap *shared;
	struct kpool_account *owner;
	unsigned int round = 0;
	kuid_t uid;
	int err;

	err = choose_owner(open, &uid) ?: configure_heap(&config, open);
	if (err)
		return ERR_PTR(err);
	owner = open->flags & KPOOL_OPEN_CREATE ? kpool_account_get(uid) : kpool_account_find(uid);
	if (!owner && !(open->flags & KPOOL_OPEN_CREATE))
		return ERR_PTR(-ENOENT);
	if (!owner) {
		kpool_note_refused_heap(handle, handle->account, config.heap.limit, 0);
		return ERR_PTR(-ENOMEM);
	}
	do
		shared = find_or_create_heap(owner, open, &config);
	while (shared == ERR_PTR(-ENOMEM) && kpool_seek_room(owner, NULL, open->reserve, &round));
	if (shared == ERR_PTR(-ENOMEM))
		kpool_note_refused_heap(handle, owner, config.heap.limit,
					kpool_shared_heap_cost(&config));
	kpool_account_put(owner);
	return shared;
}

static int bind_handle(struct kpool_handle *handle, struct kpool_ioc_open *open, bool writer)
{
	struct kpool_shared_heap *shared = get_shared_heap(handle, open);
	int err;

	if (IS_ERR(shared))
		return PTR_ERR(shared);
	err = open->created ? 0 : check_attach(shared, open, writer);
	if (!err)
		err = kpool_handle_join(handle, shared, NULL,
					min_not_zero(open->hold_cap, (u64)shared->hold_cap));
	if (err == -ENOMEM)
		kpool_note_refusal(handle, shared, 0);
	if (!err && (open->flags & KPOOL_OPEN_CREATE))
		kpool_payer_note_wish(&shared->payer, open->limit, open->created);
	open->kind = kind_of(shared);
	open->id = kpool_identity_of(shared)->id;
	open->window = shared->window.size;
	kpool_shared_heap_put(shared);
	return err;
}

int kpool_ioctl_open(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	unsigned int fresh = kpool_handle_state(handle);
	bool writer = (fresh & KPOOL_WRITER) && !(args->open.flags & KPOOL_OPEN_READ_ONLY);
	int err;

	err = check_open_request(&args->open, writer) ?: kpool_reply(user->open, args->open);
	if (err)
		return err;
	if (!kpool_handle_claim(handle, fresh, writer))
		return -EBADFD;
	err = bind_handle(handle, &args->open, writer) ?: kpool_reply(user->open, args->open);
	if (err) {
		kpool_handle_unclaim(handle, fresh);
		return err;
	}
	if (args->open.created && (args->open.flags & KPOOL_OPEN_PERSIST))
		kpool_shared_heap_persist(handle->shared);
	kpool_handle_publish(handle);
	return 0;
}

int kpool_ioctl_new_handle(struct kpool_handle *handle, union kpool_args *args,
			   union kpool_args __user *user)
{
	struct kpool_ioc_new_handle *request = &args->new_handle;
	bool writer = !(request->flags & KPOOL_HANDLE_READ_ONLY);
	struct file *file;
	int fd;

	if (request->reserved)
		return -EOPNOTSUPP;
	if (writer && !(kpool_handle_state(handle) & KPOOL_WRITER))
		return -EROFS;
	if (handle->holder.cap && request->hold_cap)
		return -EPERM;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	if (put_user(fd, &user->new_handle.fd))
		file = ERR_PTR(-EFAULT);
	else
		file = kpool_handle_file(handle->shared, writer, handle->holder.cap,
					 request->hold_cap);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return 0;
}

static void describe_heap(struct kpool_shared_heap *shared, struct kpool_ioc_info *info)
{
	struct kpool_identity *identity = kpool_identity_of(shared);
	struct kpool_stats stats;

	lockdep_assert_held(&shared->lock);
	kpool_identity_stats(identity, &stats);
	strscpy(info->name, identity->name, sizeof(info->name));
	info->kind = kind_of(shared);
	info->owner = from_kuid_munged(current_user_ns(), shared->payer.account->uid);
	info->group = from_kgid_munged(current_user_ns(), shared->group);
	info->mode = shared->mode;
	info->handles = shared->nr_handles;
	info->id = identity->id;
	info->window = shared->window.size;
	info->limit = stats.limit;
	info->usage = stats.usage;
	info->in_use = stats.in_use;
	info->peak = stats.peak;
	info->pinned = kpool_pinned_bytes(shared);
	info->chunks = stats.chunks;
	info->cells = stats.cells;
	info->failures = stats.failures;
	info->shared_cells = shared->shares.cells.count + shared->shares.bare.cells;
	info->shared_bytes = shared->shares.bytes + shared->shares.bare.bytes;
	info->kept_cells = shared->shares.kept_cells + shared->shares.bare.cells;
	info->kept_bytes = shared->shares.kept_bytes + shared->shares.bare.bytes;
	info->generation = shared->arena.generation;
	info->room = kpool_payer_room(&shared->payer);
}

static void describe_handle(struct kpool_handle *handle, struct kpool_ioc_info *info)
{
	lockdep_assert_held(&handle->shared->lock);
	info->handle_flags = kpool_handle_state(handle) & KPOOL_WRITER ? 0 : KPOOL_HANDLE_READ_ONLY;
	info->private_cells = atomic_long_read(&handle->private_cells);
	info->private_bytes = atomic_long_read(&handle->private_bytes);
	info->held_cells = handle->holder.holds.count;
	info->held_bytes = handle->holder.bytes;
	info->hold_cap = handle->holder.cap ? handle->holder.cap->limit : 0;
}

int kpool_ioctl_info(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	args->info = (struct kpool_ioc_info){ .size = args->info.size };
	kpool_shared_heap_catch_up(handle->shared);
	mutex_lock(&handle->shared->lock);
	describe_heap(handle->shared, &args->info);
	describe_handle(handle, &args->info);
	mutex_unlock(&handle->shared->lock);
	return kpool_reply(user->info, args->info);
}

static bool being_killed(void)
{
	return fatal_signal_pending(current);
}

/* A shared heap may be in the middle of its creation or destruction, and then has no records. */
static int check_heap(const struct kpool_identity *identity)
{
	struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);
	int err;

	if (shared)
		kpool_shared_heap_catch_up(shared);
	err = identity->pool ? kpool_check_unless(identity->pool, being_killed) : 0;
	if (err || !shared)
		return err;
	if (mutex_lock_killable(&shared->lock))
		return -EINTR;
	if (identity->pool)
		err = kpool_shares_check(&shared->shares, &shared->holders);
	else
		err = kpool_shared_arena_check(&shared->arena);
	mutex_unlock(&shared->lock);
	return err;
}

int kpool_ioctl_check(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	struct kpool_identity *identity;
	int err;

	if (!args->check.id) {
		if (!(kpool_handle_state(handle) & KPOOL_BOUND))
			return -EBADFD;
		return check_heap(kpool_identity_of(handle->shared));
	}
	identity = kpool_visit_heap(current_cred(), args->check.id, args->check.id);
	if (!identity)
		return -ENOENT;
	err = check_heap(identity);
	kpool_registry_leave(identity);
	return err;
}

int kpool_ioctl_trim(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	return kpool_shared_heap_trim(handle->shared);
}

int kpool_ioctl_refusal(struct kpool_handle *handle, union kpool_args *args,
			union kpool_args __user *user)
{
	struct kpool_last_refusal last = kpool_refusal_copy(&handle->refusal);
	struct kpool_ioc_refusal *reply = &args->refusal;

	*reply = (struct kpool_ioc_refusal){
		.size = reply->size,
		.cause = last.what.cause,
		.bytes = last.what.bytes,
		.limit = last.what.limit,
		.usage = last.what.usage,
	};
	kpool_cgroup_path(last.memcg, reply->cgroup, sizeof(reply->cgroup));
	kpool_refusal_put(&last);
	return kpool_reply(user->refusal, args->refusal);
}

/*
 * The rest come from outside. They can find a heap by its id, so they reach one whose
 * IPC namespace has no process left.
 */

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
