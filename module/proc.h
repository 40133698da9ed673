/* SPDX-License-Identifier: GPL-2.0 */
/* /proc/kpool. proc.c reads its tables, and docs/proc.md gives their formats. */
#ifndef KPOOL_PROC_H
#define KPOOL_PROC_H

#include <linux/compiler.h>
#include <linux/seq_file.h>

/**
 * struct kpool_proc_reader - One open table.
 * @table: Which one.
 * @viewer: Who opened it.
 * @directory: The heap's, or NULL for the tables of all heaps.
 * @identity: That heap, from the start of a read to its stop.
 * @watching: The heap was in the registry at the open.
 * @ended: There are no more rows.
 * @row: The current row, in the table's own type.
 */
struct kpool_proc_reader {
	const struct kpool_proc_table *table;
	const struct cred *viewer;
	struct kpool_proc_directory *directory;
	struct kpool_identity *identity;
	bool watching;
	bool ended;
	void *row;
};

struct kpool_proc_table {
	const char *name;
	const char *heading;
	size_t row_size;
	/* From a zeroed row to the first, or on to the next; false if there is none. */
	bool (*advance)(struct kpool_proc_reader *reader);
	void (*show)(struct seq_file *file, const struct kpool_proc_reader *reader);
};

/* The last has no name. */
extern const struct kpool_proc_table kpool_device_tables[];

#ifdef CONFIG_PROC_FS
int __must_check kpool_proc_init(void);
void kpool_proc_exit(void);
#else
static inline int kpool_proc_init(void)
{
	return 0;
}

static inline void kpool_proc_exit(void) {}
#endif

#endif /* KPOOL_PROC_H */
