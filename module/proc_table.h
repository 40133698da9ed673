/* SPDX-License-Identifier: GPL-2.0 */
/* A table of /proc/kpool. proc.c reads them all, and proc_device.c has those of the device. */
#ifndef KPOOL_PROC_TABLE_H
#define KPOOL_PROC_TABLE_H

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

#endif /* KPOOL_PROC_TABLE_H */
