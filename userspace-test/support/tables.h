/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading /proc/kpool and other small files.  The reader asserts the format that
 * docs/proc.md gives, so every test that reads a table also tests its format.
 */
#ifndef SUPPORT_TABLES_H
#define SUPPORT_TABLES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PROC_STATS "/proc/kpool/stats"
#define PROC_POOLS "/proc/kpool/pools"
#define PROC_OWNERS "/proc/kpool/owners"

#define MAX_COLUMNS 16

struct row {
	char text[256];
	char *fields[MAX_COLUMNS];
	size_t count;
};

struct table {
	FILE *file;
	struct row heading;
	struct row row;
};

/* These two return a buffer that their next call overwrites. */
const char *heap_path(uint64_t id, const char *file);
const char *read_text(const char *path);

int try_write_text(const char *path, const char *text);
/* Returns the file's length, or a negative errno. */
int64_t try_read_all(const char *path);

/* These read a file of "key value" lines, which for total() is /proc/kpool/stats. */
uint64_t keyed_value(const char *path, const char *key);
uint64_t total(const char *key);

void open_table(struct table *table, const char *path);
/* For a table whose file is open already. */
void read_heading(struct table *table);
/* Closes the table when it ends. */
bool next_row(struct table *table);
/* Goes to the next row whose first column is @id. */
bool next_row_of(struct table *table, uint64_t id);
const char *text_in(const struct table *table, const char *column);
uint64_t number_in(const struct table *table, const char *column);
unsigned int count_rows_of(const char *path, uint64_t id);

#endif
