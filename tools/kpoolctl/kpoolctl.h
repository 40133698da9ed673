/* SPDX-License-Identifier: MIT */
/*
 * kpoolctl turns the files of /proc/kpool into tables for people and JSON for scripts.
 * main.c parses the command line, reads the heaps that it names, and passes them to one
 * command.  The program has one thread and is short-lived, so any error ends it through
 * fail(), and no function returns one.  Only check, rm and limit open the device.
 */
#ifndef KPOOLCTL_H
#define KPOOLCTL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <kpool.h>

/* output.c: giving up, and the allocations that do so instead of returning NULL. */

/* Scripts depend on these numbers. */
enum status {
	STATUS_OK,
	STATUS_ERROR,
	STATUS_USAGE,
	STATUS_NOT_LOADED,
	STATUS_FORBIDDEN,
	STATUS_NO_HEAP,
	STATUS_AMBIGUOUS,
	STATUS_INCONSISTENT,
};

/* If set, runs before a failure's message is printed. */
extern void (*before_failing)(void);

_Noreturn void fail(enum status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Fails with the message and the status that suit one of libkpool's errors. */
_Noreturn void fail_with_error(int error);

/* Passes on the result of an allocation, unless it is NULL. */
void *need(void *memory) __attribute__((returns_nonnull));

/* Makes room for one more element, in an array that only this function has sized. */
void *grow(void *array, size_t count, size_t element_size);

void flush_output(void);

/* output.c: a table prints as columns with human sizes, or as JSON with plain numbers. */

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

/* Gives a size in the form 512B, 4.0K or 3.2G. */
struct size_text human_size(uint64_t bytes);

void table_init(struct table *table, const char *name, bool json);

/* The array ends with a column that has no name. */
void table_add_columns(struct table *table, const struct column *columns);

/* Each call fills one field, left to right and row by row. NULL and NO_NUMBER are "-" or null. */
void table_text(struct table *table, const char *text);
void table_number(struct table *table, uint64_t number);
void table_size(struct table *table, uint64_t bytes);
void table_size_change(struct table *table, uint64_t before, uint64_t after);

/* Prints the table and frees it. With no rows, JSON is an empty array and text is nothing. */
void table_finish(struct table *table, FILE *stream);

/* heaps.c: a reader takes a file of /proc/kpool by the row, and a row by the field. */

#define PROC_ROOT "/proc/kpool"

/* What a "-" in place of a number is read as. */
#define NO_NUMBER UINT64_MAX

struct reader {
	FILE *file;
	uint64_t heap;
	char path[64];
	char line[512];
	char *rest;
};

/* @heap is 0 for a file at the top. @heading, unless NULL, is how the first line must begin. */
void reader_open(struct reader *reader, uint64_t heap, const char *name, const char *heading);

/* Moves to the next row. After the last it closes the file, and returns false. */
bool reader_next(struct reader *reader);

/* These return the row's next field. A word lasts until the next row. */
const char *reader_word(struct reader *reader);
uint64_t reader_number(struct reader *reader);

/* Accepts decimal digits and nothing else. */
bool parse_number(const char *text, uint64_t *number);

/* heaps.c: the heaps that the caller can see. */

struct heap {
	uint64_t id;
	char name[KPOOL_NAME_MAX + 1];
	bool arena, range;
	uint64_t uid; /* NO_NUMBER for the kernel */
	uint64_t usage;
	uint64_t in_use;
	uint64_t peak;
	uint64_t limit; /* NO_NUMBER for none */
	uint64_t failures;
};

/* The rows are sorted by id, and the caller frees them. */
struct heaps {
	struct heap *rows;
	size_t count;
};

/* Reads the heaps that @words name, or all if @count is 0. Each word must name exactly one. */
struct heaps heaps_read(char *const *words, size_t count);

/* Returns NULL if the heap is not among them. */
const struct heap *heaps_find(const struct heaps *heaps, uint64_t id);

/* heap_add_fields() fills these columns. */
extern const struct column heap_columns[];
void heap_add_fields(struct table *table, const struct heap *heap);

void heaps_print(const struct heaps *heaps, bool json);

/* The commands. */

#define MAP_WIDTH_MAX 1024

struct options {
	bool json;
	unsigned int map_width;
	int delay_ms;
	uint64_t refreshes; /* 0 for no end */
	uint64_t limit;
};

/* @heaps are those named on the command line, or else all. */
enum status run_owners(const struct heaps *heaps, const struct options *options);
enum status run_show(const struct heaps *heaps, const struct options *options);
enum status run_top(const struct heaps *heaps, const struct options *options);
enum status run_rm(const struct heaps *heaps, const struct options *options);
enum status run_limit(const struct heaps *heaps, const struct options *options);

/* Prints the largest owners of @heaps, @max_rows at most. */
void print_owners(FILE *stream, const struct heaps *heaps, bool json, size_t max_rows);

#endif
