// SPDX-License-Identifier: MIT
/*
 * Reading /proc/kpool, and finding the heaps that the command line names.  A reader
 * checks a file's heading and ignores any columns after those that it knows.  The kernel
 * shows each user only their own heaps, so nothing here checks permissions.
 */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kpoolctl.h"

void fail_as_gone(uint64_t id)
{
	fail(STATUS_NO_HEAP, "Heap %" PRIu64 " has gone", id);
}

static _Noreturn void fail_to_parse(const struct reader *reader)
{
	fail(STATUS_ERROR, "Cannot understand %s: do the module's version and kpoolctl's match?",
	     reader->path);
}

static _Noreturn void fail_to_read(const struct reader *reader)
{
	bool gone = errno == ENOENT || errno == EIO;

	if (gone && reader->heap)
		fail_as_gone(reader->heap);
	if (gone && (errno == EIO || access(PROC_ROOT "/pools", F_OK)))
		fail_with_error(-ENODEV);
	if (gone)
		fail_to_parse(reader);
	fail(errno == EACCES ? STATUS_FORBIDDEN : STATUS_ERROR, "Cannot read %s: %m", reader->path);
}

void reader_open(struct reader *reader, uint64_t heap, const char *name, const char *heading)
{
	*reader = (struct reader){ .heap = heap };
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
	bool more = getline(&reader->line, &reader->line_size, reader->file) > 0;

	if (ferror_unlocked(reader->file))
		fail_to_read(reader);
	reader->rest = reader->line;
	if (!more) {
		fclose(reader->file);
		free(reader->line);
	}
	return more;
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

/* Only spaces are restored: with the other escapes a text is plain ASCII, whatever it holds. */
static void restore_spaces(char *text)
{
	for (; (text = strstr(text, "\\040")); *text = ' ')
		memmove(text + 1, text + 4, strlen(text + 4) + 1);
}

uint64_t reader_process(struct reader *reader, char command[COMMAND_SIZE])
{
	uint64_t pid = reader_number(reader);

	snprintf(command, COMMAND_SIZE, "%s", reader_word(reader));
	restore_spaces(command);
	if (strcmp(command, "-") != 0 || (pid && pid != NO_NUMBER))
		return pid;
	*command = '\0';
	return NO_NUMBER;
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* Gives NULL for "-".  Each text is stored once, and lasts as long as the program. */
static const char *reader_text(struct reader *reader)
{
	static void *texts;
	char *text = need(strdup(reader_word(reader)));
	const char *stored;

	restore_spaces(text);
	stored = *(char **)need(tsearch(text, &texts, compare_texts));
	if (stored != text)
		free(text);
	return strcmp(stored, "-") != 0 ? stored : NULL;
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

static const struct heap unknown_heap = {
	.uid = NO_NUMBER,
	.asked = NO_NUMBER,
	.ignored = NO_NUMBER,
	.cgroup_limit = NO_NUMBER,
	.cgroup_usage = NO_NUMBER,
	.refusal = { .age = NO_NUMBER, .size = NO_NUMBER, .limit = NO_NUMBER },
};

static void read_heap(struct reader *reader, struct heap *heap)
{
	const char *kind;

	*heap = unknown_heap;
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

struct heaps heaps_read(void)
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

void heaps_read_settings(struct heaps *heaps)
{
	struct reader reader;

	reader_open(
		&reader, 0, "settings",
		"heap life group mode asked ignored payer cgroup cgroup_limit cgroup_usage capped");
	while (reader_next(&reader)) {
		struct heap *heap = heaps_find(heaps, reader_number(&reader));
		const char *life = reader_word(&reader);

		if (!heap)
			continue;
		if (!strcmp(life, "persistent"))
			heap->life = LIFE_PERSISTENT;
		else
			heap->life = !strcmp(life, "named") ? LIFE_NAMED : LIFE_NAMELESS;
		heap->gid = reader_number(&reader);
		heap->mode = strtoul(reader_word(&reader), NULL, 8);
		heap->asked = reader_number(&reader);
		heap->ignored = reader_number(&reader);
		heap->payer = reader_text(&reader);
		heap->cgroup = reader_text(&reader);
		heap->cgroup_limit = reader_number(&reader);
		heap->cgroup_usage = reader_number(&reader);
		heap->capped = reader_number(&reader);
	}
}

void heaps_read_refusals(struct heaps *heaps)
{
	struct reader reader;

	reader_open(&reader, 0, "refusals", "heap cause age size limit usage cgroup");
	while (reader_next(&reader)) {
		struct heap *heap = heaps_find(heaps, reader_number(&reader));

		if (!heap)
			continue;
		heap->refusal.cause = reader_text(&reader);
		heap->refusal.age = reader_number(&reader);
		heap->refusal.size = reader_number(&reader);
		heap->refusal.limit = reader_number(&reader);
		heap->refusal.usage = reader_number(&reader);
		heap->refusal.cgroup = reader_text(&reader);
		/* A kernel heap remembers only the cause. */
		if (heap->refusal.limit == NO_NUMBER && !strcmp(heap->refusal.cause, "heap"))
			heap->refusal.limit = heap->limit;
	}
}

void heaps_add_foreign(struct heaps *heaps, uint64_t id, const char *name)
{
	struct heap *place;

	if (heaps_find(heaps, id))
		return;
	heaps->rows = grow(heaps->rows, heaps->count, sizeof(*place));
	for (place = &heaps->rows[heaps->count++]; place > heaps->rows && place[-1].id > id;
	     place--)
		*place = place[-1];
	*place = unknown_heap;
	place->id = id;
	place->foreign = true;
	snprintf(place->name, sizeof(place->name), "%s", name);
}

static int compare_id(const void *key, const void *row)
{
	return COMPARE(*(const uint64_t *)key, ((const struct heap *)row)->id);
}

struct heap *heaps_find(const struct heaps *heaps, uint64_t id)
{
	if (!heaps->count)
		return NULL;
	return bsearch(&id, heaps->rows, heaps->count, sizeof(*heaps->rows), compare_id);
}

static _Noreturn void fail_as_ambiguous(const struct heaps *heaps, const char *name)
{
	char *choices = NULL;
	size_t length;
	FILE *stream = need(open_memstream(&choices, &length));

	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (strcmp(heap->name, name) != 0)
			continue;
		if (heap->foreign)
			fprintf(stream, "\n  %" PRIu64 " (another user's)", heap->id);
		else
			fprintf(stream, "\n  %" PRIu64 " (%s, %s%s)", heap->id,
				user_name(heap->uid), human_size(heap->usage).text,
				heap->life == LIFE_NAMELESS ? ", name given up" : "");
	}
	fclose(stream);
	fail(STATUS_AMBIGUOUS, "Several heaps are named '%s'. Give one of these ids:%s", name,
	     (char *)need(choices));
}

bool is_heap_name(const char *text)
{
	size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
				     "0123456789._-");

	return length && length <= KPOOL_NAME_MAX && !text[length];
}

bool heap_exists(uint64_t id)
{
	char path[64];

	snprintf(path, sizeof(path), PROC_ROOT "/%" PRIu64, id);
	return !access(path, F_OK);
}

static _Noreturn void fail_as_unknown(const char *word)
{
	uint64_t id;

	if (parse_number(word, &id) && heap_exists(id))
		fail(STATUS_FORBIDDEN, "Only its creator and root may see heap %" PRIu64, id);
	fail(STATUS_NO_HEAP, "No heap has the name or id '%s' (%s)", printable(word),
	     geteuid() ? "only root sees the heaps of others" : "try 'kpoolctl list'");
}

static const struct heap *find_by_name(const struct heaps *heaps, const char *name, bool nameless)
{
	const struct heap *found = NULL;

	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (strcmp(heap->name, name) != 0 || (heap->life == LIFE_NAMELESS) != nameless)
			continue;
		if (found)
			fail_as_ambiguous(heaps, name);
		found = heap;
	}
	return found;
}

/*
 * Ids come first, or anyone could hide a heap by naming another after its id.  A heap that
 * has been removed answers to its old name only until another takes that.
 */
static const struct heap *resolve(const struct heaps *heaps, const char *word)
{
	uint64_t id;
	const struct heap *found = parse_number(word, &id) ? heaps_find(heaps, id) : NULL;

	if (!found)
		found = find_by_name(heaps, word, false) ?: find_by_name(heaps, word, true);
	if (!found)
		fail_as_unknown(word);
	return found;
}

void heaps_select(struct heaps *heaps, const struct options *options)
{
	size_t kept = 0;
	bool *wanted;

	if (!options->heap_count)
		return;
	wanted = need(calloc(heaps->count + 1, sizeof(*wanted)));
	for (size_t i = 0; i < options->heap_count; i++)
		wanted[resolve(heaps, options->heaps[i]) - heaps->rows] = true;
	for (size_t i = 0; i < heaps->count; i++) {
		if (wanted[i])
			heaps->rows[kept++] = heaps->rows[i];
	}
	heaps->count = kept;
	free(wanted);
}

const char *heap_kind(const struct heap *heap)
{
	return heap->arena ? "arena" : heap->range ? "range" : "pool";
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
	table_text(table, heap_kind(heap));
	table_text(table, user_name(heap->uid));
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
