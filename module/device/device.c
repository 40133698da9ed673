// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/kpool is a misc device whose open files are handles. This file has the
 * ioctls on whole heaps and handles, and then the table of all ioctls, the one
 * dispatcher that checks and copies their arguments, and the file operations.
 * <uapi/linux/kpool.h> is the specification of all of them.
 */
#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/nospec.h>

#include "device.h"
#include "ioctl.h"
#include "journal.h"
#include "users.h"

/* Leaves a 32-bit program room for several windows. */
#define COMPAT_LIMIT SZ_128M

static_assert(KPOOL_NAME_MAX + 1 == KPOOL_NAME_SIZE);
static_assert(KPOOL_ALLOC_MAX == KPOOL_SIZE_MAX);
static_assert(sizeof(union kpool_args) == sizeof_field(union kpool_args, words));

static const struct file_operations handle_fops;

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

static int kpool_ioctl_open(struct kpool_handle *handle, union kpool_args *args,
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

struct file *kpool_handle_file(struct kpool_shared_heap *shared, bool writer,
			       struct kpool_cap *inherited, u64 hold_cap)
{
	struct kpool_handle *handle = kpool_handle_create(writer);
	struct file *file;
	int err;

	if (IS_ERR(handle))
		return ERR_CAST(handle);
	err = kpool_handle_join(handle, shared, inherited, hold_cap);
	if (!err) {
		kpool_handle_publish(handle);
		file = anon_inode_getfile("[kpool]", &handle_fops, handle,
					  writer ? O_RDWR : O_RDONLY);
		if (!IS_ERR(file))
			return file;
		err = PTR_ERR(file);
	}
	kpool_handle_destroy(handle);
	return ERR_PTR(err);
}

static int kpool_ioctl_new_handle(struct kpool_handle *handle, union kpool_args *args,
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

static int kpool_ioctl_info(struct kpool_handle *handle, union kpool_args *args,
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

static int kpool_ioctl_check(struct kpool_handle *handle, union kpool_args *args,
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

static int kpool_ioctl_trim(struct kpool_handle *handle, union kpool_args *args,
			    union kpool_args __user *user)
{
	return kpool_shared_heap_trim(handle->shared);
}

struct ioctl_op {
	kpool_ioctl_fn *run;
	u16 size;
	u16 needs;			/* of the handle's state */
	u32 flags;			/* those it knows */
};

#define ANY		0
#define FRESH		KPOOL_FRESH
#define BOUND		KPOOL_BOUND
#define WRITER		(KPOOL_BOUND | KPOOL_WRITER)
#define POOL		(KPOOL_BOUND | KPOOL_ON_POOL)
#define POOL_WRITER	(POOL | KPOOL_WRITER)
#define ARENA_WRITER	(WRITER | KPOOL_ON_ARENA)
/* The caller may be only looking, or a child on its way to a handle of its own. */
#define ONLOOKER	BIT(15)
/* The handler knows the size that it was refused, and so notes a refusal itself. */
#define SIZED		BIT(14)

#define OPEN_FLAGS (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH | KPOOL_OPEN_READ_ONLY | \
		    KPOOL_OPEN_OWNER | KPOOL_OPEN_GROUP | KPOOL_OPEN_PERSIST)

#define NR(command) ((command) - KPOOL_IOC_OPEN)
#define OP(name, handler, member, needs, flags)						\
	[NR(KPOOL_IOC_##name)] = {							\
		kpool_ioctl_##handler, sizeof_field(union kpool_args, member), needs, flags \
	}

static const struct ioctl_op ops[] = {
	OP(OPEN,	open,		open,		FRESH | ONLOOKER | SIZED, OPEN_FLAGS),
	OP(NEW_HANDLE,	new_handle,	new_handle,	BOUND | ONLOOKER, KPOOL_HANDLE_READ_ONLY),
	OP(INFO,	info,		info,		BOUND | ONLOOKER, 0),
	OP(CHECK,	check,		check,		ANY | ONLOOKER,	0),
	OP(TRIM,	trim,		plain,		WRITER,		0),
	OP(ALLOC,	alloc,		alloc,		WRITER | SIZED,	KPOOL_ALLOC_TENTATIVE),
	OP(FREE,	free,		free,		POOL_WRITER,	0),
	OP(ALLOC_ARRAY,	alloc_array,	alloc_array,	WRITER | SIZED,	KPOOL_ALLOC_TENTATIVE),
	OP(FREE_ARRAY,	free_array,	array,		POOL_WRITER,	0),
	OP(CELL_SIZE,	cell_size,	cell,		POOL,		0),
	OP(SHARE,	share,		cell,		POOL_WRITER,	KPOOL_SHARE_KEEP),
	OP(HOLD,	hold,		array,		POOL,		0),
	OP(DROP,	drop,		array,		POOL,		0),
	OP(KEEP,	keep,		cell,		POOL_WRITER,	0),
	OP(UNKEEP,	unkeep,		cell,		POOL_WRITER,	0),
	OP(LOOKUP,	lookup,		cell,		POOL,		KPOOL_LOOKUP_HOLD),
	OP(GET_ROOT,	get_root,	root,		BOUND,		0),
	OP(SET_ROOT,	set_root,	root,		WRITER,		0),
	OP(GC_BEGIN,	gc_begin,	plain,		POOL_WRITER,	0),
	OP(GC_ABORT,	gc_abort,	plain,		POOL_WRITER,	0),
	OP(GC_MARK,	gc_mark,	gc_mark,	POOL_WRITER,	0),
	OP(GC_SWEEP,	gc_sweep,	gc_sweep,	POOL_WRITER,	0),
	OP(SAVE,	save,		mark,		ARENA_WRITER,	0),
	OP(REWIND,	rewind,		mark,		ARENA_WRITER,	0),
	OP(RESET,	reset,		plain,		ARENA_WRITER,	0),
	OP(GROW,	grow,		cell,		POOL_WRITER,	0),

	OP(JOURNAL,	journal,	journal,	POOL_WRITER,	0),
	OP(KEEP_PRIVATE, keep_private,	free,		POOL_WRITER,	0),
	OP(FREE_KEPT,	free_kept,	free,		POOL_WRITER,	0),
	OP(UNLINK,	unlink,		unlink,		FRESH | KPOOL_WRITER | ONLOOKER,
	   KPOOL_OPEN_OWNER),
	OP(SET_LIMIT,	set_limit,	limit,		KPOOL_WRITER | ONLOOKER, 0),
	OP(REFUSAL,	refusal,	refusal,	ANY | ONLOOKER,	0),
	OP(TRIM_HEAP,	trim_heap,	trim_heap,	FRESH | KPOOL_WRITER | ONLOOKER, 0),
	OP(EXPORT,	export,		export,		POOL,		KPOOL_EXPORT_READ_ONLY),

	OP(OPEN_SENDER,	open_sender,	end,		POOL_WRITER,	KPOOL_CHANNEL_LOSSY),
	OP(SUBSCRIBE,	subscribe,	end,		POOL,		0),
	OP(SEND,	send,		send,		POOL_WRITER,	0),
	OP(AWAIT,	await,		on_end,		POOL,		0),
	OP(NUDGE,	nudge,		on_end,		POOL,		0),
	OP(CLOSE_END,	close_end,	on_end,		POOL,		0),
	OP(ALLOC_WAIT,	alloc_wait,	alloc_wait,	POOL_WRITER | SIZED, 0),
};

static int errno_for_lacking(unsigned int lacking)
{
	if (lacking & (KPOOL_FRESH | KPOOL_BOUND))
		return -EBADFD;
	return lacking & (KPOOL_ON_POOL | KPOOL_ON_ARENA) ? -EMEDIUMTYPE : -EROFS;
}

/* The caller's struct is not the size of ours, or could not be read in full. */
static noinline int copy_odd_args(const struct ioctl_op *op, union kpool_args *args,
				  union kpool_args __user *user)
{
	u32 size;

	if (get_user(size, &user->plain.size))
		return -EFAULT;
	if (size < op->size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(args, op->size, user, size);
}

static __always_inline long dispatch_ioctl(const struct ioctl_op *op, struct kpool_handle *handle,
					   union kpool_args __user *user)
{
	unsigned int lacking = op->needs & ~(kpool_handle_state(handle) | ONLOOKER | SIZED);
	unsigned int words = op->size / sizeof(u64);
	union kpool_args args __uninitialized;
	int err;

	if (unlikely(lacking))
		return errno_for_lacking(lacking);
	if (unlikely(kpool_read_words(args.words, user->words, words) != words ||
		     args.plain.size != op->size)) {
		err = copy_odd_args(op, &args, user);
		if (err)
			return err;
	}
	if (unlikely(args.plain.flags & ~op->flags))
		return -EOPNOTSUPP;

	if (!(op->needs & ONLOOKER) && unlikely(READ_ONCE(handle->user.pid) != task_tgid(current)))
		kpool_handle_adopt(handle);
	return op->run(handle, &args, user);
}

static long handle_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	union kpool_args __user *user = (union kpool_args __user *)argument;
	struct kpool_handle *handle = file->private_data;
	unsigned int nr = NR(command);
	long err;

	/* With a constant row the compiler folds the checks away, and calls directly. */
	if (command == KPOOL_IOC_ALLOC)
		return dispatch_ioctl(&ops[NR(KPOOL_IOC_ALLOC)], handle, user);
	if (command == KPOOL_IOC_FREE)
		return dispatch_ioctl(&ops[NR(KPOOL_IOC_FREE)], handle, user);
	if (command == KPOOL_IOC_SEND)
		return dispatch_ioctl(&ops[NR(KPOOL_IOC_SEND)], handle, user);
	if (command == KPOOL_IOC_DROP)
		return dispatch_ioctl(&ops[NR(KPOOL_IOC_DROP)], handle, user);
	if (nr >= ARRAY_SIZE(ops))
		return -ENOTTY;
	nr = array_index_nospec(nr, ARRAY_SIZE(ops));
	if (command == KPOOL_IOC_HOLD)
		err = dispatch_ioctl(&ops[NR(KPOOL_IOC_HOLD)], handle, user);
	else if (command == KPOOL_IOC_SHARE)
		err = dispatch_ioctl(&ops[NR(KPOOL_IOC_SHARE)], handle, user);
	else
		err = ops[nr].run ? dispatch_ioctl(&ops[nr], handle, user) : -ENOTTY;
	if (unlikely(err == -ENOMEM) && !(ops[nr].needs & SIZED) &&
	    (kpool_handle_state(handle) & KPOOL_BOUND))
		kpool_note_refusal(handle, handle->shared, 0);
	return err;
}

static int handle_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kpool_handle *handle = file->private_data;
	unsigned int state = kpool_handle_state(handle);
	int err;

	if (!(state & KPOOL_BOUND))
		return -EBADFD;
	err = kpool_shared_heap_mmap(handle->shared, vma, state & KPOOL_WRITER,
				     kpool_journal_of(handle));
	if (!err)
		kpool_handle_adopt(handle);
	return err;
}

static int handle_open(struct inode *inode, struct file *file)
{
	struct kpool_handle *handle = kpool_handle_create(file->f_mode & FMODE_WRITE);

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	file->private_data = handle;
	return nonseekable_open(inode, file);
}

static int handle_flush(struct file *file, fl_owner_t table)
{
	if (kpool_handle_state(file->private_data) & KPOOL_BOUND)
		kpool_handle_disown(file->private_data);
	return 0;
}

static void handle_show_fdinfo(struct seq_file *info, struct file *file)
{
	if (kpool_handle_state(file->private_data) & KPOOL_BOUND)
		kpool_handle_show_fdinfo(info, file->private_data);
}

struct kpool_handle *kpool_handle_in_file(const struct file *file)
{
	return file->f_op == &handle_fops ? file->private_data : NULL;
}

static int handle_release(struct inode *inode, struct file *file)
{
	kpool_handle_destroy(file->private_data);
	return 0;
}

static const struct file_operations handle_fops = {
	.owner = THIS_MODULE,
	.open = handle_open,
	.flush = handle_flush,
	.release = handle_release,
	.show_fdinfo = handle_show_fdinfo,
	.unlocked_ioctl = handle_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = handle_mmap,
	.get_unmapped_area = thp_get_unmapped_area,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kpool",
	.fops = &handle_fops,
	.mode = 0600,
};

int __init kpool_device_init(void)
{
	int err = kpool_windows_init();

	if (err)
		return err;
	kpool_accounts_init(kpool_usable_memory());
	err = misc_register(&device);
	if (err)
		kpool_windows_exit();
	return err;
}

void kpool_device_exit(void)
{
	misc_deregister(&device);
	kpool_accounts_exit();
	kpool_windows_exit();
}
