// SPDX-License-Identifier: GPL-2.0
/*
 * Each segment has a file and an inode of its own. They give it an address space
 * to revoke mappings in and to key futexes by, and let a mapping outlive the
 * handle it was made from. The file's mount keeps the module loaded.
 */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "arena/arena.h"
#include "compat.h"
#include "pins.h"
#include "segment.h"

#define KPOOL_FS_MAGIC	0x6b706f6c
/* With an allowance for the file, dentry and inode, the /proc entries and xarray nodes. */
#define SEGMENT_COST	(sizeof(struct kpool_segment) + SZ_4K)

static struct vfsmount *mount;
static int mount_users;

static int init_fs_context(struct fs_context *context)
{
	return init_pseudo(context, KPOOL_FS_MAGIC) ? 0 : -ENOMEM;
}

static struct file_system_type filesystem = {
	.name = "kpool",
	.owner = THIS_MODULE,
	.init_fs_context = init_fs_context,
	.kill_sb = kill_anon_super,
};

static struct kpool_segment *named_by(const struct rb_node *node)
{
	return rb_entry(node, struct kpool_segment, name_node);
}

static int compare_name(const void *name, const struct rb_node *node)
{
	return strcmp(name, kpool_segment_identity(named_by(node))->name);
}

static bool name_less(struct rb_node *node, const struct rb_node *other)
{
	return compare_name(kpool_segment_identity(named_by(node))->name, other) < 0;
}

static void drop_name(struct kpool_segment *segment)
{
	if (RB_EMPTY_NODE(&segment->name_node))
		return;
	rb_erase(&segment->name_node, &segment->window.payer.user->names);
	RB_CLEAR_NODE(&segment->name_node);
}

struct kpool_segment *kpool_segment_find(struct kpool_user *user, const char *name)
{
	struct rb_node *node = rb_find(name, &user->names, compare_name);

	lockdep_assert_held(&user->names_lock);
	if (!node)
		return NULL;
	if (refcount_inc_not_zero(&named_by(node)->users))
		return named_by(node);
	/* It is on its way out, and its name is free already. */
	drop_name(named_by(node));
	return NULL;
}

static void destroy_heap(struct kpool_segment *segment)
{
	kpool_pins_set_heap(segment->window.pins, NULL);
	if (segment->pool)
		kpool_destroy(segment->pool);
	else
		kpool_arena_destroy(segment->arena);
}

/* The last mapping goes under mmap_lock, so the work is done here, where no lock is held. */
static int release_segment(struct inode *inode, struct file *file)
{
	struct kpool_segment *segment = file->private_data;
	struct kpool_user *user;

	simple_release_fs(&mount, &mount_users);
	if (!segment)
		return 0;

	user = segment->window.payer.user;
	mutex_lock(&user->names_lock);
	drop_name(segment);
	mutex_unlock(&user->names_lock);

	mutex_lock(&segment->lock);
	kpool_shares_clear(segment);
	kpool_marks_clear(segment);
	mutex_unlock(&segment->lock);

	kpool_payer_uncharge(&segment->window.payer, SEGMENT_COST);
	destroy_heap(segment);
	kpool_window_exit(&segment->window);
	/* An insertion that failed may have left empty nodes. */
	xa_destroy(&segment->handles);
	kfree(segment);
	return 0;
}

/* No mmap: remap_file_pages() would map this file afresh, whatever the handle allowed. */
static const struct file_operations segment_fops = {
	.release = release_segment,
	.fsync = noop_fsync,
};

static struct file *create_file(void)
{
	struct inode *inode;
	struct file *file;
	int err;

	err = simple_pin_fs(&filesystem, &mount, &mount_users);
	if (err)
		return ERR_PTR(err);
	inode = alloc_anon_inode(mount->mnt_sb);
	if (IS_ERR(inode)) {
		file = ERR_CAST(inode);
		goto unpin;
	}
	inode->i_flags |= S_NOATIME | S_NOCMTIME;
	file = alloc_file_pseudo(inode, mount, "kpool", O_RDONLY | O_LARGEFILE, &segment_fops);
	if (!IS_ERR(file))
		return file;
	iput(inode);
unpin:
	simple_release_fs(&mount, &mount_users);
	return file;
}

static int create_heap(struct kpool_segment *segment, const struct kpool_segment_config *config)
{
	struct kpool_payer *payer = &segment->window.payer;
	struct mem_cgroup *outer = kpool_payer_enter(payer);
	int err;

	if (config->arena) {
		struct kpool_arena *arena;

		arena = kpool_arena_create_on(&payer->origin, config->name, &config->heap,
					      KPOOL_GFP);
		err = PTR_ERR_OR_ZERO(arena);
		segment->arena = err ? NULL : arena;
	} else {
		struct kpool *pool;

		pool = kpool_create_on(&payer->origin, config->name, &config->heap, KPOOL_GFP);
		err = PTR_ERR_OR_ZERO(pool);
		segment->pool = err ? NULL : pool;
	}
	kpool_payer_leave(outer);
	if (err)
		return err;

	if (!kpool_payer_charge(payer, SEGMENT_COST)) {
		destroy_heap(segment);
		return -ENOMEM;
	}
	kpool_pins_set_heap(segment->window.pins, payer->origin.heap);
	return 0;
}

/* /proc can see the segment as soon as the core has made its heap, so that comes last. */
static int build(struct kpool_segment *segment, struct kpool_user *user,
		 const struct kpool_segment_config *config)
{
	int err;

	refcount_set(&segment->users, 1);
	RB_CLEAR_NODE(&segment->name_node);
	segment->group = config->group;
	segment->mode = config->mode;
	mutex_init(&segment->lock);
	xa_init_flags(&segment->handles, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	kpool_shares_init(segment);
	kpool_marks_init(segment);

	err = kpool_window_init(&segment->window, user, segment->file->f_mapping,
				config->heap.limit);
	if (err)
		return err;
	err = create_heap(segment, config);
	if (err)
		kpool_window_exit(&segment->window);
	return err;
}

struct kpool_segment *kpool_segment_create(struct kpool_user *user,
					   const struct kpool_segment_config *config)
{
	struct kpool_segment *segment = kzalloc(sizeof(*segment), KPOOL_GFP);
	int err;

	if (!segment)
		return ERR_PTR(-ENOMEM);
	segment->file = create_file();
	err = PTR_ERR_OR_ZERO(segment->file);
	if (err)
		goto free;
	err = build(segment, user, config);
	if (err)
		goto put_file;

	segment->file->private_data = segment;
	if (config->name[0])
		rb_add(&segment->name_node, &user->names, name_less);
	return segment;

put_file:
	fput(segment->file);
free:
	kfree(segment);
	return ERR_PTR(err);
}

void kpool_segment_put(struct kpool_segment *segment)
{
	if (refcount_dec_and_test(&segment->users))
		fput(segment->file);
}

kuid_t kpool_creator_of(const struct kpool_identity *identity)
{
	struct kpool_segment *segment = kpool_segment_of(identity);

	return segment ? kpool_segment_owner(segment) : INVALID_UID;
}

bool kpool_may_see(const struct cred *viewer, kuid_t creator)
{
	return uid_eq(viewer->euid, GLOBAL_ROOT_UID) || uid_eq(viewer->euid, creator);
}

struct kpool_identity *kpool_visit_heap(const struct cred *viewer, u64 first, u64 last)
{
	struct kpool_identity *identity;

	while ((identity = kpool_registry_visit(first, last))) {
		if (kpool_may_see(viewer, kpool_creator_of(identity)))
			break;
		first = identity->id + 1;
		kpool_registry_leave(identity);
		cond_resched();
	}
	return identity;
}

static void open_mapping(struct vm_area_struct *vma)
{
	struct kpool_segment *segment = vma->vm_private_data;

	refcount_inc(&segment->users);
}

static void close_mapping(struct vm_area_struct *vma)
{
	kpool_segment_put(vma->vm_private_data);
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct kpool_segment *segment = vmf->vma->vm_private_data;

	return kpool_window_fault(&segment->window, vmf);
}

static const struct vm_operations_struct mapping_ops = {
	.open = open_mapping,
	.close = close_mapping,
	.fault = fault,
};

int kpool_segment_mmap(struct kpool_segment *segment, struct vm_area_struct *vma, bool writable)
{
	unsigned long pages = segment->window.size >> PAGE_SHIFT;
	unsigned long denied = writable ? VM_MAYEXEC : VM_MAYEXEC | VM_MAYWRITE;

	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff > pages ||
	    vma_pages(vma) > pages - vma->vm_pgoff)
		return -EINVAL;
	if ((vma->vm_flags & VM_EXEC) || (!writable && (vma->vm_flags & VM_WRITE)))
		return -EACCES;

	kpool_vm_flags_mod(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP, denied);
	vma_set_file(vma, segment->file);
	vma->vm_ops = &mapping_ops;
	vma->vm_private_data = segment;
	open_mapping(vma);
	return 0;
}
