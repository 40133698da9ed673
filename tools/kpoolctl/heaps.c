// SPDX-License-Identifier: MIT
/*
 * Reading /proc/kpool, and finding the heaps that the command line names.  A reader
 * checks a file's heading and ignores any columns after those that it knows.  The kernel
 * shows each user only their own heaps, so nothing here checks permissions.
 */
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kpoolctl.h"

static _Noreturn void fail_to_read(const struct reader *reader)
{
	bool gone = errno == ENOENT || errno == EIO;

	if (gone && reader->heap)
		fail(STATUS_NO_HEAP, "Heap %" PRIu64 " has gone", reader->heap);
	if (gone)
		fail_with_error(-ENODEV);
	fail(errno == EACCES ? STATUS_FORBIDDEN : STATUS_ERROR, "Cannot read %s: %m", reader->path);
}

static _Noreturn void fail_to_parse(const struct reader *reader)
{
	fail(STATUS_ERROR, "Cannot understand %s: do the module's version and kpoolctl's match?",
	     reader->path);
}

void reader_open(struct reader *reader, uint64_t heap, const char *name, const char *heading)
{
	reader->heap = heap;
	if (heap)
		snprintf(reader->path, sizeof(reader->path), PROC_ROOT "/%" PRIu64 "/%s", heap,
			 name);
	else
		snprintf(reader->path, sizeof(reader->path), PROC_ROOT "/%s", name);
	reader->file = fopen(reader->path, "re");
	if (!reader->file)
		fail_to_read(reader);
	if (heading &&
	    (!reader_next(reader) || strncmp(reader->line, heading, strlen(heading)) != 0))
		fail_to_parse(reader);
}

bool reader_next(struct reader *reader)
{
	reader->rest = fgets_unlocked(reader->line, sizeof(reader->line), reader->file);
	if (ferror_unlocked(reader->file))
		fail_to_read(reader);
	if (!reader->rest)
		fclose(reader->file);
	return reader->rest;
}

const char *reader_word(struct reader *reader)
{
	char *word = reader->rest, *end = word;

	while ((unsigned char)*end > ' ')
		end++;
	if (end == word || !*end)
		fail_to_parse(reader);
	*end = '\0';
	reader->rest = end + 1;
	return word;
}

uint64_t reader_number(struct reader *reader)
{
	const char *word = reader_word(reader);
	uint64_t number;

	if (parse_number(word, &number))
		return number;
	if (strcmp(word, "-") != 0)
		fail_to_parse(reader);
	return NO_NUMBER;
}

/* strtoull() would also take spaces and a minus sign. */
bool parse_number(const char *text, uint64_t *number)
{
	*number = 0;
	do {
		if (*text < '0' || *text > '9' || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *text - '0', number))
			return false;
	} while (*++text);
	return true;
}

static void read_heap(struct reader *reader, struct heap *heap)
{
	const char *kind;

	heap->id = reader_number(reader);
	snprintf(heap->name, sizeof(heap->name), "%s", reader_word(reader));
	kind = reader_word(reader);
	heap->arena = !strcmp(kind, "arena");
	heap->range = !strcmp(kind, "range");
	if (!parse_number(reader_word(reader), &heap->uid))
		heap->uid = NO_NUMBER;
	heap->usage = reader_number(reader);
	heap->in_use = reader_number(reader);
	heap->peak = reader_number(reader);
	heap->limit = reader_number(reader) ?: NO_NUMBER;
	heap->failures = reader_number(reader);
}

static struct heaps read_all(void)
{
	struct heaps heaps = {};
	struct reader reader;

	reader_open(&reader, 0, "pools", "id name kind creator usage in_use peak limit failures");
	while (reader_next(&reader)) {
		heaps.rows = grow(heaps.rows, heaps.count, sizeof(*heaps.rows));
		read_heap(&reader, &heaps.rows[heaps.count++]);
	}
	return heaps;
}

static int compare_id(const void *key, const void *row)
{
	uint64_t id = *(const uint64_t *)key, other = ((const struct heap *)row)->id;

	return (id > other) - (id < other);
}

const struct heap *heaps_find(const struct heaps *heaps, uint64_t id)
{
	if (!heaps->count)
		return NULL;
	return bsearch(&id, heaps->rows, heaps->count, sizeof(*heaps->rows), compare_id);
}

/* The result lasts until the next call. */
static const char *creator_name(const struct heap *heap)
{
	static uint64_t known_uid = NO_NUMBER;
	static char name[64];
	const struct passwd *user;

	if (heap->uid == NO_NUMBER)
		return "kernel";
	if (heap->uid == known_uid)
		return name;
	known_uid = heap->uid;
	user = getpwuid(heap->uid);
	if (!user || !memccpy(name, user->pw_name, '\0', sizeof(name)))
		snprintf(name, sizeof(name), "%" PRIu64, heap->uid);
	return name;
}

static _Noreturn void fail_as_ambiguous(const struct heaps *heaps, const char *name)
{
	char *choices = NULL;
	size_t length;
	FILE *stream = need(open_memstream(&choices, &length));

	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (!strcmp(heap->name, name))
			fprintf(stream, "\n  %" PRIu64 " (%s, %s)", heap->id, creator_name(heap),
				human_size(heap->usage).text);
	}
	fclose(stream);
	fail(STATUS_AMBIGUOUS, "Several heaps are named '%s'. Give one of these ids:%s", name,
	     (char *)need(choices));
}

static _Noreturn void fail_as_unknown(const char *word)
{
	char path[64];
	uint64_t id;

	if (parse_number(word, &id)) {
		snprintf(path, sizeof(path), PROC_ROOT "/%" PRIu64, id);
		if (!access(path, F_OK))
			fail(STATUS_FORBIDDEN, "Only its creator and root may see heap %" PRIu64,
			     id);
	}
	fail(STATUS_NO_HEAP, "No heap has the name or id '%s' (%s)", word,
	     geteuid() ? "only root sees the heaps of others" : "try 'kpoolctl list'");
}

/* Ids come first, or anyone could hide a heap by naming another after its id. */
static const struct heap *resolve(const struct heaps *heaps, const char *word)
{
	uint64_t id;
	const struct heap *found = parse_number(word, &id) ? heaps_find(heaps, id) : NULL;

	if (found)
		return found;
	for (size_t i = 0; i < heaps->count; i++) {
		if (strcmp(heaps->rows[i].name, word) != 0)
			continue;
		if (found)
			fail_as_ambiguous(heaps, word);
		found = &heaps->rows[i];
	}
	if (!found)
		fail_as_unknown(word);
	return found;
}

struct heaps heaps_read(char *const *words, size_t count)
{
	struct heaps heaps = read_all();
	size_t kept = 0;
	bool *wanted;

	if (!count)
		return heaps;
	wanted = need(calloc(heaps.count + 1, sizeof(*wanted)));
	for (size_t i = 0; i < count; i++)
		wanted[resolve(&heaps, words[i]) - heaps.rows] = true;
	for (size_t i = 0; i < heaps.count; i++) {
		if (wanted[i])
			heaps.rows[kept++] = heaps.rows[i];
	}
	heaps.count = kept;
	free(wanted);
	return heaps;
}

const struct column heap_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "KIND" },
	{ .name = "CREATOR" },
	{ .name = "UID", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "USAGE", .type = COLUMN_NUMBER },
	{ .name = "IN_USE", .type = COLUMN_NUMBER },
	{ .name = "PEAK", .type = COLUMN_NUMBER },
	{ .name = "LIMIT", .type = COLUMN_NUMBER },
	{ .name = "FAILURES", .type = COLUMN_NUMBER },
	{},
};

void heap_add_fields(struct table *table, const struct heap *heap)
{
	table_number(table, heap->id);
	table_text(table, heap->name);
	table_text(table, heap->arena ? "arena" : heap->range ? "range" : "pool");
	table_text(table, creator_name(heap));
	table_number(table, heap->uid);
	table_size(table, heap->usage);
	table_size(table, heap->in_use);
	table_size(table, heap->peak);
	table_size(table, heap->limit);
	table_number(table, heap->failures);
}

void heaps_print(const struct heaps *heaps, bool json)
{
	struct table table;

	table_init(&table, "heaps", json);
	table_add_columns(&table, heap_columns);
	for (size_t i = 0; i < heaps->count; i++)
		heap_add_fields(&table, &heaps->rows[i]);
	table_finish(&table, stdout);
}
