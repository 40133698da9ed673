// SPDX-License-Identifier: GPL-2.0
/* The files and directories of /proc/kpool, and their lifetimes. */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "pool/reclaim.h"
#include "proc.h"
#include "proc_tables.h"

/*
 * Removing a directory waits for the reads in it, and a user can stall one for
 * ever in its copy. So a heap that is being read goes without its directory,
 * and the last such read has that removed.
 */
struct directory {
	struct kpool_entry entry;
	struct proc_dir_entry *node;
	refcount_t users;		/* the heap, and each read under way */
	struct work_struct removal;
};

#define directory_of(e) container_of(e, struct directory, entry)

static struct proc_dir_entry *root;

/* seq_file starts either from 0, or from the row where it stopped. */
static void *start_rows(struct seq_file *file, loff_t *position)
{
	struct reader *reader = file->private;

	if (reader->entry) {
		if (!kpool_entry_tryget(reader->entry))
			return ERR_PTR(-EIO);
		reader->listing = reader->entry->listing;
	}
	if (*position)
		return reader->ended ? NULL : reader;
	memset(&reader->row, 0, sizeof(reader->row));
	reader->ended = false;
	return SEQ_START_TOKEN;
}

static void *next_row(struct seq_file *file, void *row, loff_t *position)
{
	struct reader *reader = file->private;

	++*position;
	reader->ended = !reader->table->advance(reader);
	/* A seek goes through all rows in one call. */
	cond_resched();
	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);
	return reader->ended ? NULL : reader;
}

static void stop_rows(struct seq_file *file, void *row)
{
	struct reader *reader = file->private;

	if (reader->listing)
		kpool_entry_put(reader->entry);
	reader->listing = NULL;
}

static int show_row(struct seq_file *file, void *row)
{
	struct reader *reader = file->private;

	if (row == SEQ_START_TOKEN)
		seq_puts(file, reader->table->heading);
	else
		reader->table->show(file, reader);
	return 0;
}

static const struct seq_operations row_ops = {
	.start = start_rows,
	.next = next_row,
	.stop = stop_rows,
	.show = show_row,
};

/* Calls @action if @entry is an arena's that is still there. */
static void with_arena(struct kpool_entry *entry, void (*action)(struct kpool_arena *arena))
{
	if (!entry || !kpool_entry_tryget(entry))
		return;
	if (entry->listing->arena)
		action(entry->listing->arena);
	kpool_entry_put(entry);
}

/* A file's data is its table, and its directory's is the heap's entry, or NULL at the top. */
static int open_table(struct inode *inode, struct file *file)
{
	struct kpool_entry *entry = proc_get_parent_data(inode);
	struct reader *reader;

	if (entry && !kpool_entry_visible(entry, file->f_cred))
		return -EACCES;
	reader = __seq_open_private(file, &row_ops, sizeof(*reader));
	if (!reader)
		return -ENOMEM;
	reader->table = pde_data(inode);
	reader->viewer = file->f_cred;
	reader->entry = entry;
	with_arena(entry, kpool_arena_watch);
	return 0;
}

static struct reader *reader_of(const struct file *file)
{
	return ((struct seq_file *)file->private_data)->private;
}

static ssize_t read_table(struct kiocb *iocb, struct iov_iter *to)
{
	struct kpool_entry *entry = reader_of(iocb->ki_filp)->entry;
	ssize_t result;

	if (entry && !refcount_inc_not_zero(&directory_of(entry)->users))
		return -EIO;
	result = seq_read_iter(iocb, to);
	if (entry && refcount_dec_and_test(&directory_of(entry)->users))
		queue_work(kpool_workqueue, &directory_of(entry)->removal);
	return result;
}

static int release_table(struct inode *inode, struct file *file)
{
	with_arena(reader_of(file)->entry, kpool_arena_unwatch);
	return seq_release_private(inode, file);
}

static const struct proc_ops table_ops = {
	.proc_open = open_table,
	.proc_read_iter = read_table,
	.proc_lseek = seq_lseek,
	.proc_release = release_table,
};

static bool add_table(struct proc_dir_entry *directory, const char *name, const struct table *table)
{
	return proc_create_data(name, 0444, directory, &table_ops, (void *)table);
}

static void remove_directory(struct directory *directory)
{
	proc_remove(directory->node);
	kfree(directory);
	/* From the worker too this is safe: unloading destroys its queue, and so waits for it. */
	module_put(THIS_MODULE);
}

static void remove_in_worker(struct work_struct *work)
{
	remove_directory(container_of(work, struct directory, removal));
}

static void remove_heap(struct kpool_listing *listing)
{
	struct directory *directory = listing->observer_data;

	kpool_registry_remove(&directory->entry);
	__module_get(THIS_MODULE);
	if (refcount_dec_and_test(&directory->users))
		remove_directory(directory);
}

static int add_heap(struct kpool_listing *listing, gfp_t gfp)
{
	struct directory *directory = kzalloc(sizeof(*directory), gfp);
	struct proc_dir_entry *node;
	char name[21];

	if (!directory)
		return -ENOMEM;
	kpool_entry_init(&directory->entry, listing);
	refcount_set(&directory->users, 1);
	INIT_WORK(&directory->removal, remove_in_worker);
	listing->observer_data = directory;
	snprintf(name, sizeof(name), "%llu", listing->id);
	node = proc_mkdir_data(name, 0555, root, &directory->entry);
	directory->node = node;
	if (node && add_table(node, "chunks", &kpool_chunks_table) &&
	    add_table(node, "cells", &kpool_cells_table) &&
	    !kpool_registry_add(&directory->entry, gfp))
		return 0;

	remove_heap(listing);
	return -ENOMEM;
}

static const struct kpool_observer observer = { .add = add_heap, .remove = remove_heap };

int __init kpool_proc_init(void)
{
	root = proc_mkdir("kpool", NULL);
	if (!root || !proc_create_single("stats", 0444, root, kpool_show_stats) ||
	    !add_table(root, "pools", &kpool_pools_table) ||
	    !add_table(root, "owners", &kpool_owners_table)) {
		proc_remove(root);
		return -ENOMEM;
	}
	kpool_set_observer(&observer);
	return 0;
}

void kpool_proc_exit(void)
{
	kpool_set_observer(NULL);
	proc_remove(root);
	kpool_registry_exit();
}
