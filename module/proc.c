// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/kpool shows the heaps of the registry; docs/proc.md gives the formats.
 * This file has the reading of tables, and those that every kind of heap is in.
 * proc_device.c has the others.
 *
 * Every file but stats is a table, which is read a row at a time. A row is a
 * copy, and also the place from which the next row is sought. So nothing is
 * locked and no heap is visited while the rows are copied to the user, and a
 * read that resumes costs no more than one that goes on.
 *
 * Each heap also has a directory, which knows it only by its id. A file in a
 * directory whose heap has gone reads as EIO.
 */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/workqueue.h>

#include "arena/arena.h"
#include "device/shared_heap.h"
#include "proc.h"
#include "range/range.h"

/*
 * Removing a directory waits for the reads in it, and a user can stall one for
 * ever in its copy. So a heap that is being read goes without its directory,
 * and the last such read has that removed.
 */
struct kpool_proc_directory {
	u64 id;
	kuid_t creator;
	struct proc_dir_entry *node;
	refcount_t users;		/* the heap, and each read under way */
	struct work_struct removal;
};

struct heap_row {
	u64 id;
	char name[KPOOL_NAME_SIZE];
	const char *kind;
	bool pool, range;
	kuid_t creator;
	struct kpool_stats stats;
	unsigned int handles;
	size_t pinned;
};

/* The chunks of a pool or a range use only the cursor's info. */
struct place_row {
	struct kpool_block_cursor block;
	struct kpool_cell_info cell;
};

static struct proc_dir_entry *root;
static struct workqueue_struct *removals;

/* Makes the books show every call that has returned. */
static void catch_up_with_heap(const struct kpool_identity *identity)
{
	struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);

	if (shared)
		kpool_shared_heap_catch_up(shared);
}

static bool next_heap(const struct cred *viewer, struct heap_row *row)
{
	struct kpool_identity *identity = kpool_visit_heap(viewer, row->id + 1, U64_MAX);
	struct kpool_shared_heap *shared;

	if (!identity)
		return false;
	catch_up_with_heap(identity);
	shared = kpool_shared_heap_of(identity);
	*row = (struct heap_row){
		.id = identity->id,
		.kind = kpool_identity_kind(identity),
		.pool = identity->pool,
		.range = identity->range,
		.creator = kpool_creator_of(identity),
		.handles = shared ? READ_ONCE(shared->nr_handles) : 0,
		.pinned = shared ? kpool_pinned_bytes(shared) : 0,
	};
	strscpy(row->name, identity->name, sizeof(row->name));
	kpool_identity_stats(identity, &row->stats);
	kpool_registry_leave(identity);
	return true;
}

static int show_stats(struct seq_file *file, void *unused)
{
	unsigned long pools = 0, arenas = 0, ranges = 0, unlisted = 0, handles = 0;
	const struct cred *viewer = file->file->f_cred;
	bool all = kpool_may_see(viewer, INVALID_UID);
	size_t pinned = kpool_accounts_pinned(all ? INVALID_UID : viewer->euid);
	struct kpool_stats sum = {};
	struct heap_row row = {};

	if (all)
		kpool_unlisted_totals(&unlisted, &sum.usage);
	sum.usage += pinned;
	while (next_heap(viewer, &row)) {
		pools += row.pool;
		arenas += !row.pool && !row.range;
		ranges += row.range;
		handles += row.handles;
		pinned += row.pinned;
		sum.usage += row.stats.usage;
		sum.in_use += row.range ? 0 : row.stats.in_use;
		sum.failures += row.stats.failures;
		sum.bad_frees += row.stats.bad_frees;
	}
	seq_printf(file, "pools %lu\narenas %lu\nunlisted_arenas %lu\nhandles %lu\n",
		   pools, arenas, unlisted, handles);
	seq_printf(file, "usage %zu\nin_use %zu\npinned %zu\nfailures %lu\nbad_frees %lu\n",
		   sum.usage, sum.in_use, pinned, sum.failures, sum.bad_frees);
	seq_printf(file, "ranges %lu\n", ranges);
	return 0;
}

static bool advance_pools(struct kpool_proc_reader *reader)
{
	return next_heap(reader->viewer, reader->row);
}

static void show_pool(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct heap_row *row = reader->row;

	seq_printf(file, "%llu %s %s ", row->id, kpool_shown_name(row->name), row->kind);
	if (uid_valid(row->creator))
		seq_printf(file, "%u", from_kuid_munged(seq_user_ns(file), row->creator));
	else
		seq_puts(file, "kernel");
	seq_printf(file, " %zu %zu %zu %zu %lu\n", row->stats.usage, row->stats.in_use,
		   row->stats.peak, row->stats.limit, row->stats.failures);
}

static const struct kpool_proc_table pools_table = {
	"pools", "id name kind creator usage in_use peak limit failures\n",
	sizeof(struct heap_row), advance_pools, show_pool,
};

static struct place_row *place_of(const struct kpool_proc_reader *reader)
{
	return reader->row;
}

static bool advance_chunks(struct kpool_proc_reader *reader)
{
	struct kpool_block_cursor *block = &place_of(reader)->block;

	if (reader->identity->pool)
		return kpool_next_chunk(reader->identity->pool, &block->info);
	if (reader->identity->range)
		return kpool_range_next_chunk(reader->identity->range, &block->info);
	return kpool_arena_next_block(reader->identity->arena, block);
}

static void show_chunk(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct kpool_chunk_info *chunk = &place_of(reader)->block.info;
	struct kpool_shared_heap *shared = kpool_shared_heap_of(reader->identity);
	/* A driver's chunk starts at a pointer, but its place is an address in the window. */
	unsigned long address = (unsigned long)(chunk->place ?: chunk->start);

	if (shared)
		seq_printf(file, "%llu %lu", chunk->id, address - shared->window.base);
	else
		seq_printf(file, "%llu -", chunk->id);
	seq_printf(file, " %zu %zu %d\n", chunk->size, chunk->used, chunk->reserved);
}

static const struct kpool_proc_table chunks_table = {
	"chunks", "chunk offset size used reserved\n",
	sizeof(struct place_row), advance_chunks, show_chunk,
};

static bool advance_cells(struct kpool_proc_reader *reader)
{
	const struct kpool_chunk_info *block = &place_of(reader)->block.info;
	struct kpool_cell_info *cell = &place_of(reader)->cell;
	size_t offset = cell->offset + cell->size;

	if (reader->identity->pool)
		return kpool_next_cell(reader->identity->pool, cell);
	if (reader->identity->range)
		return kpool_range_next_piece(reader->identity->range, cell);

	if (offset >= block->size) {
		if (!advance_chunks(reader))
			return false;
		offset = 0;
	}
	cell->chunk = block->id;
	cell->offset = offset;
	cell->used = offset < block->used;
	cell->size = (cell->used ? block->used : block->size) - offset;
	return true;
}

/* There may be tens of millions of these, and seq_printf() is several times slower. */
static void show_cell(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct kpool_cell_info *cell = &place_of(reader)->cell;

	seq_put_decimal_ull(file, NULL, cell->chunk);
	seq_put_decimal_ull(file, " ", cell->offset);
	seq_put_decimal_ull(file, " ", cell->size);
	seq_puts(file, cell->used ? " used\n" : " free\n");
}

static const struct kpool_proc_table cells_table = {
	"cells", "chunk offset size state\n", sizeof(struct place_row), advance_cells, show_cell,
};

static struct kpool_identity *visit_directory(const struct kpool_proc_directory *directory)
{
	return kpool_registry_visit(directory->id, directory->id);
}

/* seq_file starts either from 0, or from the row where it stopped. */
static void *start_rows(struct seq_file *file, loff_t *position)
{
	struct kpool_proc_reader *reader = file->private;

	if (reader->directory) {
		reader->identity = reader->watching ? visit_directory(reader->directory) : NULL;
		if (!reader->identity)
			return ERR_PTR(-EIO);
	}
	if (*position)
		return reader->ended ? NULL : reader;
	if (reader->identity)
		catch_up_with_heap(reader->identity);
	memset(reader->row, 0, reader->table->row_size);
	reader->ended = false;
	return SEQ_START_TOKEN;
}

static void *next_row(struct seq_file *file, void *row, loff_t *position)
{
	struct kpool_proc_reader *reader = file->private;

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
	struct kpool_proc_reader *reader = file->private;

	if (reader->identity)
		kpool_registry_leave(reader->identity);
	reader->identity = NULL;
}

static int show_row(struct seq_file *file, void *row)
{
	struct kpool_proc_reader *reader = file->private;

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

/* Calls @action if @directory is an arena's. Returns whether its heap is there. */
static bool with_arena(const struct kpool_proc_directory *directory,
		       void (*action)(struct kpool_arena *arena))
{
	struct kpool_identity *identity = directory ? visit_directory(directory) : NULL;

	if (!identity)
		return false;
	if (identity->arena)
		action(identity->arena);
	kpool_registry_leave(identity);
	return true;
}

/* A file's data is its table. Its parent's is a heap's directory, or NULL at the top. */
static int open_table(struct inode *inode, struct file *file)
{
	struct kpool_proc_directory *directory = proc_get_parent_data(inode);
	const struct kpool_proc_table *table = pde_data(inode);
	struct kpool_proc_reader *reader;

	if (directory && !kpool_may_see(file->f_cred, directory->creator))
		return -EACCES;
	reader = __seq_open_private(file, &row_ops, sizeof(*reader) + table->row_size);
	if (!reader)
		return -ENOMEM;
	reader->table = table;
	reader->row = reader + 1;
	reader->viewer = file->f_cred;
	reader->directory = directory;
	reader->watching = with_arena(directory, kpool_arena_watch);
	return 0;
}

static struct kpool_proc_reader *reader_of(const struct file *file)
{
	return ((struct seq_file *)file->private_data)->private;
}

static ssize_t read_table(struct kiocb *iocb, struct iov_iter *to)
{
	struct kpool_proc_directory *directory = reader_of(iocb->ki_filp)->directory;
	ssize_t result;

	if (directory && !refcount_inc_not_zero(&directory->users))
		return -EIO;
	result = seq_read_iter(iocb, to);
	if (directory && refcount_dec_and_test(&directory->users))
		queue_work(removals, &directory->removal);
	return result;
}

static int release_table(struct inode *inode, struct file *file)
{
	if (reader_of(file)->watching)
		with_arena(reader_of(file)->directory, kpool_arena_unwatch);
	return seq_release_private(inode, file);
}

static const struct proc_ops table_ops = {
	.proc_open = open_table,
	.proc_read_iter = read_table,
	.proc_lseek = seq_lseek,
	.proc_release = release_table,
};

static bool add_table(struct proc_dir_entry *directory, const struct kpool_proc_table *table)
{
	return proc_create_data(table->name, 0444, directory, &table_ops, (void *)table);
}

static void remove_directory(struct kpool_proc_directory *directory)
{
	proc_remove(directory->node);
	kfree(directory);
	/* From the worker too this is safe: unloading destroys its queue, and so waits for it. */
	module_put(THIS_MODULE);
}

static void remove_in_worker(struct work_struct *work)
{
	remove_directory(container_of(work, struct kpool_proc_directory, removal));
}

static void remove_heap(struct kpool_identity *identity)
{
	struct kpool_proc_directory *directory = identity->observer_data;

	__module_get(THIS_MODULE);
	if (refcount_dec_and_test(&directory->users))
		remove_directory(directory);
}

static int add_heap(struct kpool_identity *identity, gfp_t gfp)
{
	struct kpool_proc_directory *directory = kzalloc(sizeof(*directory), gfp);
	struct proc_dir_entry *node;
	char name[21];

	if (!directory)
		return -ENOMEM;
	directory->id = identity->id;
	directory->creator = kpool_creator_of(identity);
	refcount_set(&directory->users, 1);
	INIT_WORK(&directory->removal, remove_in_worker);
	identity->observer_data = directory;
	snprintf(name, sizeof(name), "%llu", identity->id);
	node = proc_mkdir_data(name, 0555, root, directory);
	directory->node = node;
	if (node && add_table(node, &chunks_table) && add_table(node, &cells_table))
		return 0;

	remove_heap(identity);
	return -ENOMEM;
}

static const struct kpool_observer observer = { .add = add_heap, .remove = remove_heap };

static bool __init add_top_files(void)
{
	const struct kpool_proc_table *table;

	for (table = kpool_device_tables; table->name; table++) {
		if (!add_table(root, table))
			return false;
	}
	return add_table(root, &pools_table) && proc_create_single("stats", 0444, root, show_stats);
}

int __init kpool_proc_init(void)
{
	removals = alloc_workqueue("kpool_proc", WQ_UNBOUND, 0);
	if (!removals)
		return -ENOMEM;
	root = proc_mkdir("kpool", NULL);
	if (!root || !add_top_files()) {
		proc_remove(root);
		destroy_workqueue(removals);
		return -ENOMEM;
	}
	kpool_set_observer(&observer);
	return 0;
}

void kpool_proc_exit(void)
{
	kpool_set_observer(NULL);
	destroy_workqueue(removals);
	proc_remove(root);
}
