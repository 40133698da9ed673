// SPDX-License-Identifier: GPL-2.0
/* The misc device, a handle's file operations, and the table of ioctls. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>

#include "device.h"
#include "ioctl.h"
#include "pins.h"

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

#define OPEN_FLAGS (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH | KPOOL_OPEN_READ_ONLY | \
		    KPOOL_OPEN_OWNER | KPOOL_OPEN_GROUP)

#define NR(command) ((command) - KPOOL_IOC_OPEN)
#define OP(name, handler, member, needs, flags)						\
	[NR(KPOOL_IOC_##name)] = {							\
		kpool_ioctl_##handler, sizeof_field(union kpool_args, member), needs, flags \
	}

static const struct ioctl_op ops[] = {
	OP(OPEN,	open,		open,		FRESH | ONLOOKER, OPEN_FLAGS),
	OP(NEW_HANDLE,	new_handle,	new_handle,	BOUND | ONLOOKER, KPOOL_HANDLE_READ_ONLY),
	OP(INFO,	info,		info,		BOUND | ONLOOKER, 0),
	OP(CHECK,	check,		check,		ANY | ONLOOKER,	0),
	OP(TRIM,	trim,		plain,		WRITER,		0),
	OP(ALLOC,	alloc,		alloc,		WRITER,		KPOOL_ALLOC_TENTATIVE),
	OP(FREE,	free,		free,		POOL_WRITER,	0),
	OP(ALLOC_ARRAY,	alloc_array,	alloc_array,	WRITER,		KPOOL_ALLOC_TENTATIVE),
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
};

static int refusal(unsigned int lacking)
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

static __always_inline long dispatch(const struct ioctl_op *op, struct kpool_handle *handle,
				     union kpool_args __user *user)
{
	unsigned int lacking = op->needs & ~(kpool_handle_state(handle) | ONLOOKER);
	unsigned int words = op->size / sizeof(u64);
	union kpool_args args __uninitialized;
	int err;

	if (unlikely(lacking))
		return refusal(lacking);
	if (unlikely(kpool_read_words(args.words, user->words, words) != words ||
		     args.plain.size != op->size)) {
		err = copy_odd_args(op, &args, user);
		if (err)
			return err;
	}
	if (unlikely(args.plain.flags & ~op->flags))
		return -EOPNOTSUPP;

	if (!(op->needs & ONLOOKER) && unlikely(READ_ONCE(handle->pid) != task_tgid(current)))
		kpool_handle_adopt(handle);
	return op->run(handle, &args, user);
}

static long handle_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	union kpool_args __user *user = (union kpool_args __user *)argument;
	struct kpool_handle *handle = file->private_data;
	unsigned int nr = NR(command);

	/* With a constant row the compiler folds the checks away, and calls directly. */
	if (command == KPOOL_IOC_ALLOC)
		return dispatch(&ops[NR(KPOOL_IOC_ALLOC)], handle, user);
	if (command == KPOOL_IOC_FREE)
		return dispatch(&ops[NR(KPOOL_IOC_FREE)], handle, user);
	if (nr >= ARRAY_SIZE(ops))
		return -ENOTTY;
	return dispatch(&ops[array_index_nospec(nr, ARRAY_SIZE(ops))], handle, user);
}

static int handle_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kpool_handle *handle = file->private_data;
	unsigned int state = kpool_handle_state(handle);
	int err;

	if (!(state & KPOOL_BOUND))
		return -EBADFD;
	err = kpool_segment_mmap(handle->segment, vma, state & KPOOL_WRITER);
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

static int handle_release(struct inode *inode, struct file *file)
{
	kpool_handle_destroy(file->private_data);
	return 0;
}

const struct file_operations kpool_handle_fops = {
	.owner = THIS_MODULE,
	.open = handle_open,
	.release = handle_release,
	.unlocked_ioctl = handle_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = handle_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kpool",
	.fops = &kpool_handle_fops,
	.mode = 0600,
};

int __init kpool_device_init(void)
{
	kpool_quota_init();
	return misc_register(&device);
}

void kpool_device_exit(void)
{
	misc_deregister(&device);
	kpool_pins_exit();
}
