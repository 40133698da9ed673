// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/kpool is a misc device whose open files are handles. A driver's place on its pool
 * is a handle too, with no file.
 *
 * A handle starts fresh, and is bound to a shared heap for good in three steps: claim,
 * join, publish. A claimed handle answers no ioctl until it is published, or unclaimed,
 * which also undoes a join. So the ioctls need no lock to read a handle's fields. One
 * that has no file needs no claim.
 *
 * Joining gives a handle a tag, which its private cells carry. When it departs, those
 * cells and its holds go with it, whatever its process was doing.
 *
 * One dispatcher checks and copies the arguments of every ioctl, by a table.
 * <uapi/linux/kpool.h> is their specification.
 */
#include <linux/anon_inodes.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/pid.h>
#include <linux/slab.h>

#include "device.h"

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

static struct kpool_handle *create_callers_handle(bool writer)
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

/* A handle's file */

static_assert(KPOOL_NAME_MAX + 1 == KPOOL_NAME_SIZE);
static_assert(KPOOL_ALLOC_MAX == KPOOL_SIZE_MAX);
static_assert(sizeof(union kpool_args) == sizeof_field(union kpool_args, words));

static const struct file_operations handle_fops;

struct file *kpool_handle_file(struct kpool_shared_heap *shared, bool writer,
			       struct kpool_cap *inherited, u64 hold_cap)
{
	struct kpool_handle *handle = create_callers_handle(writer);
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
	struct kpool_handle *handle = create_callers_handle(file->f_mode & FMODE_WRITE);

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
