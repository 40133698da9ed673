// SPDX-License-Identifier: GPL-2.0
/* The ioctls on whole heaps and handles. */
#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "heap/heap.h"
#include "ioctl.h"
#include "pins.h"

/* Leaves a 32-bit program room for several windows. */
#define COMPAT_LIMIT SZ_128M
/* Between two looks for a fatal signal. */
#define TRIM_STEP SZ_16M

static_assert(KPOOL_NAME_MAX + 1 == KPOOL_NAME_SIZE);
static_assert(KPOOL_ALLOC_MAX == KPOOL_SIZE_MAX);

static u32 kind_of(const struct kpool_segment *segment)
{
	return segment->pool ? KPOOL_KIND_POOL : KPOOL_KIND_ARENA;
}

static int check_request(const struct kpool_ioc_open *open, bool writer)
{
	u32 how = open->flags & (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH);

	if (open->reserved)
		return -EOPNOTSUPP;
	if (!how || open->kind > KPOOL_KIND_ARENA)
		return -EINVAL;
	if (open->name[0] ? !kpool_name_valid(open->name) : how != KPOOL_OPEN_CREATE)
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

static int configure(struct kpool_segment_config *config, const struct kpool_ioc_open *open)
{
	size_t wanted = open->limit ?: (in_compat_syscall() ? COMPAT_LIMIT : SIZE_MAX);
	size_t limit = min(wanted, kpool_heap_limit());

	*config = (struct kpool_segment_config){
		.name = open->name,
		.arena = open->kind == KPOOL_KIND_ARENA,
		.mode = open->mode | 0600,
		.heap = {
			.limit = limit,
			.reserve = min_t(size_t, open->reserve, kpool_window_max_reserve(limit)),
			.block_size = PAGE_ALIGN(open->chunk_size),
			.chunk_size = open->chunk_size,
			.cell_unit = KPOOL_CELL_ALIGN,
		},
	};
	return choose_group(open, &config->group);
}

static bool admits(const struct kpool_segment *segment, bool writer)
{
	umode_t granted = in_egroup_p(segment->group) ? segment->mode >> 3 : segment->mode;
	umode_t needed = writer ? 0006 : 0004;

	return uid_eq(current_euid(), kpool_segment_owner(segment)) ||
	       (granted & needed) == needed || capable(CAP_IPC_OWNER);
}

static int check_attach(const struct kpool_segment *segment, const struct kpool_ioc_open *open,
			bool writer)
{
	if (!(open->flags & KPOOL_OPEN_ATTACH))
		return -EEXIST;
	if (!admits(segment, writer))
		return -EACCES;
	return open->kind == KPOOL_KIND_ANY || open->kind == kind_of(segment) ? 0 : -EMEDIUMTYPE;
}

static struct kpool_segment *find_or_create(struct kpool_user *owner, struct kpool_ioc_open *open,
					    const struct kpool_segment_config *config)
{
	struct kpool_segment *segment;

	open->created = true;
	if (!open->name[0])
		return kpool_segment_create(owner, config);

	if (mutex_lock_killable(&owner->names_lock))
		return ERR_PTR(-EINTR);
	segment = kpool_segment_find(owner, open->name);
	open->created = !segment;
	if (!segment && (open->flags & KPOOL_OPEN_CREATE))
		segment = kpool_segment_create(owner, config);
	mutex_unlock(&owner->names_lock);
	return segment ?: ERR_PTR(-ENOENT);
}

static struct kpool_segment *get_segment(struct kpool_ioc_open *open)
{
	struct kpool_segment_config config;
	struct kpool_segment *segment;
	struct kpool_user *owner;
	kuid_t uid;
	int err;

	err = choose_owner(open, &uid) ?: configure(&config, open);
	if (err)
		return ERR_PTR(err);
	owner = open->flags & KPOOL_OPEN_CREATE ? kpool_user_get(uid) : kpool_user_find(uid);
	if (!owner)
		return ERR_PTR(open->flags & KPOOL_OPEN_CREATE ? -ENOMEM : -ENOENT);
	segment = find_or_create(owner, open, &config);
	kpool_user_put(owner);
	return segment;
}

static int join_segment(struct kpool_handle *handle, struct kpool_ioc_open *open, bool writer)
{
	struct kpool_segment *segment = get_segment(open);
	int err;

	if (IS_ERR(segment))
		return PTR_ERR(segment);
	err = open->created ? 0 : check_attach(segment, open, writer);
	if (!err)
		err = kpool_handle_join(handle, segment, NULL, open->hold_cap);
	open->kind = kind_of(segment);
	open->id = kpool_segment_identity(segment)->id;
	open->window = segment->window.size;
	kpool_segment_put(segment);
	return err;
}

int kpool_ioctl_open(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	unsigned int fresh = kpool_handle_state(handle);
	bool writer = (fresh & KPOOL_WRITER) && !(args->open.flags & KPOOL_OPEN_READ_ONLY);
	int err;

	err = check_request(&args->open, writer) ?: kpool_reply(user->open, args->open);
	if (err)
		return err;
	if (!kpool_handle_claim(handle, fresh, writer))
		return -EBADFD;
	err = join_segment(handle, &args->open, writer) ?: kpool_reply(user->open, args->open);
	if (err)
		kpool_handle_unclaim(handle, fresh);
	else
		kpool_handle_publish(handle);
	return err;
}

static struct file *sibling_file(struct kpool_handle *handle, bool writer, u64 hold_cap)
{
	struct kpool_handle *sibling = kpool_handle_create(writer);
	struct file *file;
	int err;

	if (IS_ERR(sibling))
		return ERR_CAST(sibling);
	err = kpool_handle_join(sibling, handle->segment, handle->cap, hold_cap);
	if (!err) {
		kpool_handle_publish(sibling);
		file = anon_inode_getfile("[kpool]", &kpool_handle_fops, sibling,
					  writer ? O_RDWR : O_RDONLY);
		if (!IS_ERR(file))
			return file;
		err = PTR_ERR(file);
	}
	kpool_handle_destroy(sibling);
	return ERR_PTR(err);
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
	if (handle->cap && request->hold_cap)
		return -EPERM;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	if (put_user(fd, &user->new_handle.fd))
		file = ERR_PTR(-EFAULT);
	else
		file = sibling_file(handle, writer, request->hold_cap);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return 0;
}

static void describe_heap(struct kpool_segment *segment, struct kpool_ioc_info *info)
{
	struct kpool_identity *identity = kpool_segment_identity(segment);
	struct kpool_stats stats;

	kpool_identity_stats(identity, &stats);
	strscpy(info->name, identity->name, sizeof(info->name));
	info->kind = kind_of(segment);
	info->owner = from_kuid_munged(current_user_ns(), kpool_segment_owner(segment));
	info->group = from_kgid_munged(current_user_ns(), segment->group);
	info->mode = segment->mode;
	info->handles = segment->nr_handles;
	info->id = identity->id;
	info->window = segment->window.size;
	info->limit = stats.limit;
	info->usage = stats.usage;
	info->in_use = stats.in_use;
	info->peak = stats.peak;
	info->pinned = kpool_pins_bytes(segment->window.pins);
	info->chunks = stats.chunks;
	info->cells = stats.cells;
	info->failures = stats.failures;
	info->shared_cells = segment->shares.cells.count;
	info->shared_bytes = segment->shares.bytes;
	info->kept_cells = segment->shares.kept_cells;
	info->kept_bytes = segment->shares.kept_bytes;
	info->generation = segment->marks.generation;
	info->room = kpool_payer_room(&segment->window.payer);
}

static void describe_handle(struct kpool_handle *handle, struct kpool_ioc_info *info)
{
	info->handle_flags = kpool_handle_state(handle) & KPOOL_WRITER ? 0 : KPOOL_HANDLE_READ_ONLY;
	info->private_cells = atomic_long_read(&handle->private_cells);
	info->private_bytes = atomic_long_read(&handle->private_bytes);
	info->held_cells = handle->holds.count;
	info->held_bytes = handle->held_bytes;
	info->hold_cap = handle->cap ? handle->cap->limit : 0;
}

int kpool_ioctl_info(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	args->info = (struct kpool_ioc_info){ .size = args->info.size };
	mutex_lock(&handle->segment->lock);
	describe_heap(handle->segment, &args->info);
	describe_handle(handle, &args->info);
	mutex_unlock(&handle->segment->lock);
	return kpool_reply(user->info, args->info);
}

static bool being_killed(void)
{
	return fatal_signal_pending(current);
}

/* The segment may be in the middle of its creation or destruction, but the listing is whole. */
static int check_heap(const struct kpool_identity *identity)
{
	struct kpool_segment *segment = kpool_segment_of(identity);
	int err = identity->pool ? kpool_check_unless(identity->pool, being_killed) : 0;

	if (err || !segment)
		return err;
	if (mutex_lock_killable(&segment->lock))
		return -EINTR;
	if (identity->pool)
		err = kpool_shares_check(segment, identity->pool);
	else
		err = kpool_marks_check(segment, identity->arena);
	mutex_unlock(&segment->lock);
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
		return check_heap(kpool_segment_identity(handle->segment));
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
	struct kpool *pool = handle->segment->pool;
	/* Others may empty chunks as fast as we return them. */
	size_t steps = pool ? DIV_ROUND_UP(kpool_usage(pool), TRIM_STEP) : 0;

	while (steps-- && kpool_trim_some(pool, TRIM_STEP) >= TRIM_STEP) {
		if (being_killed())
			return -EINTR;
	}
	kpool_pins_reap(handle->segment->window.pins);
	return 0;
}
