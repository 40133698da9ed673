/* SPDX-License-Identifier: MIT */
/*
 * kpoolctl turns the files of /proc/kpool into tables for people and JSON for scripts.
 * main.c parses the command line, reads the heaps that it names, and passes them to one
 * command.  The program has one thread and is short-lived, so any error ends it through
 * fail(), and no function returns one.  Only the commands of heaps.c open the device.
 */
#ifndef KPOOLCTL_H
#define KPOOLCTL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kpool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
/* For qsort(): -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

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

enum status status_of_error(int error);

/* Fails with the message and the status that suit one of libkpool's errors. */
_Noreturn void fail_with_error(int error);

/* Passes on the result of an allocation, unless it is NULL. */
void *need(void *memory) __attribute__((returns_nonnull));

/* Makes room for one more element, in an array that only this function has sized. */
void *grow(void *array, size_t count, size_t element_size);

/* A list is any struct that has @rows and their @count.  A new row is not initialized. */
#define ADD_ROW(list)                                                             \
	((list)->rows = grow((list)->rows, (list)->count, sizeof(*(list)->rows)), \
	 &(list)->rows[(list)->count++])
#define SORT_ROWS(list, compare)                                                              \
	((list)->count ? qsort((list)->rows, (list)->count, sizeof(*(list)->rows), compare) : \
			 (void)0)

void flush_output(void);

/* output.c: text that others chose.  A backslash, and all but printable ASCII, become \ooo. */

void escape_text(char *escaped, size_t size, const char *text);

/* Each result lasts until that function's next call. The user NO_NUMBER is "kernel". */
const char *printable(const char *text);
const char *user_name(uint64_t uid);
const char *group_name(uint64_t gid);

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

/* proc.c: a reader takes a file of /proc/kpool by the row, and a row by the field. */

#define PROC_ROOT "/proc/kpool"

/* What a "-" in place of a number is read as. */
#define NO_NUMBER UINT64_MAX

struct reader {
	FILE *file;
	uint64_t heap;
	char path[64];
	char *line;
	size_t line_size;
	char *rest;
};

/* @heap is 0 for a file at the top. @heading, unless NULL, is how the first line must begin. */
void reader_open(struct reader *reader, uint64_t heap, const char *name, const char *heading);

/* Moves to the next row. After the last it closes the file, and returns false. */
bool reader_next(struct reader *reader);

/* These return the row's next field. A word lasts until the next row. */
const char *reader_word(struct reader *reader);
uint64_t reader_number(struct reader *reader);

#define KERNEL_COMMAND_MAX 15
/* Each byte may be escaped. */
#define COMMAND_SIZE (4 * KERNEL_COMMAND_MAX + 1)

/* Reads a pid and a command. Without a process that is NO_NUMBER, and "" or a driver's name. */
uint64_t reader_process(struct reader *reader, char command[COMMAND_SIZE]);

/* Accepts decimal digits and nothing else. */
bool parse_number(const char *text, uint64_t *number);

/* proc.c: the heaps that the caller can see. */

enum life {
	LIFE_UNKNOWN, /* it is a kernel heap, or foreign */
	LIFE_PERSISTENT,
	LIFE_NAMED,
	LIFE_NAMELESS,
};

struct refusal {
	const char *cause;
	uint64_t age;
	uint64_t size;
	uint64_t limit;
	uint64_t usage;
	const char *cgroup;
};

/* The fields are those of /proc/kpool's tables. One that does not apply is NULL or NO_NUMBER. */
struct heap {
	uint64_t id;
	char name[KPOOL_NAME_MAX + 1];
	bool foreign; /* the caller only uses it, and knows no more than the above */
	bool arena, range;
	uint64_t uid; /* NO_NUMBER for the kernel */
	uint64_t usage;
	uint64_t in_use;
	uint64_t peak;
	uint64_t limit; /* NO_NUMBER for none */
	uint64_t failures;

	/* From the table of settings. */
	enum life life;
	uint64_t gid;
	unsigned int mode;
	uint64_t asked;
	uint64_t ignored;
	const char *payer;
	const char *cgroup;
	uint64_t cgroup_limit;
	uint64_t cgroup_usage;
	bool capped; /* it is neither the kernel's nor a driver's */

	/* From heaps_read_refusals(). */
	struct refusal refusal;
};

/* The rows are sorted by id, and the caller frees them. */
struct heaps {
	struct heap *rows;
	size_t count;
};

struct heaps heaps_read(void);
void heaps_read_refusals(struct heaps *heaps);

/* Adds a heap of another user's, unless its id is there already. */
void heaps_add_foreign(struct heaps *heaps, uint64_t id, const char *name);

/* Returns NULL if the heap is not among them. */
struct heap *heaps_find(const struct heaps *heaps, uint64_t id);

/* Whether there is such a heap now, whoever's it is. */
bool heap_exists(uint64_t id);
_Noreturn void fail_as_gone(uint64_t id);
const char *heap_kind(const struct heap *heap);

/* proc.c: the rows of /proc/kpool/channels. */

struct end {
	uint64_t id;
	char name[KPOOL_NAME_MAX + 1];
	char channel[KPOOL_NAME_MAX + 1];
	uint64_t senders;
	uint64_t subscribers;
	uint64_t number;
	bool sender;
	uint64_t handle;
	uint64_t pid;
	char command[COMMAND_SIZE];
	uint64_t waiting;
	uint64_t backlog;
	uint64_t depth;
	uint64_t queued;
	uint64_t missed;
};

struct ends {
	struct end *rows;
	size_t count;
};

struct ends ends_read(void);

/* proc.c: the rows of /proc/kpool/caps. */

struct cap {
	char name[16];
	uint64_t uid;
	uint64_t limit;
	uint64_t usage;
};

struct caps {
	struct cap *rows;
	size_t count;
};

struct caps caps_read(void);

/* The value of a cap that is the same for all users. */
uint64_t cap_limit(const char *name);

static inline bool cap_counts_bytes(const struct cap *cap)
{
	return strcmp(cap->name, "user_handles") != 0;
}

/* main.c: the command line. */

#define MAP_WIDTH_MAX 1024

struct options {
	char *const *heaps; /* the words that name them */
	size_t heap_count;
	bool json;
	unsigned int map_width;
	int delay_ms;
	uint64_t refreshes; /* 0 for no end */
	uint64_t limit;
	struct kpool_options create;
	uint64_t owner; /* NO_NUMBER for the caller */
	bool arena;
};

/* Keeps the heaps that the command line names, if it names any. Each word must name one. */
void heaps_select(struct heaps *heaps, const struct options *options);

bool is_heap_name(const char *text);

/* The commands, and what they print for each other.  @heaps are those that were named, or all. */

typedef enum status command_fn(struct heaps *heaps, const struct options *options);

command_fn run_list, run_check, run_create, run_rm, run_limit, run_trim;
command_fn run_owners, run_channels, run_caps, run_show, run_top, run_metrics;

/* heap_add_fields() fills these columns. */
extern const struct column heap_columns[];
void heap_add_fields(struct table *table, const struct heap *heap);

void heaps_print(const struct heaps *heaps, bool json);

/* Prints the largest owners of @heaps, @max_rows at most, without a search of /proc/PID. */
void print_owners(FILE *stream, const struct heaps *heaps, size_t max_rows);

#endif
