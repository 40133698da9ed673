/* SPDX-License-Identifier: MIT */
/* A table that prints as columns with human sizes, or as JSON with plain numbers. */
#ifndef KPOOLCTL_TABLE_H
#define KPOOLCTL_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "reader.h"

enum column_type {
	COLUMN_TEXT,
	COLUMN_NUMBER,
	COLUMN_BOOLEAN
};

struct column {
	const char *name; /* in JSON it is lower case */
	enum column_type type;
	bool json_only;
};

struct table {
	struct libscols_table *scols;
	struct libscols_line *row;
	size_t next_column;
	bool json;
};

struct size_text {
	char text[16];
};

/* Such as 512B, 4.0K and 3.2G. */
struct size_text human_size(uint64_t bytes);

void table_init(struct table *table, const char *name, bool json);

/* The array ends with a column that has no name. */
void table_add_columns(struct table *table, const struct column *columns);

/* Each call fills one cell, left to right and row by row. NULL and NO_NUMBER are "-" or null. */
void table_text(struct table *table, const char *text);
void table_number(struct table *table, uint64_t number);
void table_size(struct table *table, uint64_t bytes);
void table_size_change(struct table *table, uint64_t before, uint64_t after);

/* Prints the table and frees it. With no rows, JSON is an empty array and text is nothing. */
void table_finish(struct table *table, FILE *stream);

#endif
