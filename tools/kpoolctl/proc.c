// SPDX-License-Identifier: MIT
/*
 * Reading /proc/kpool.  A reader takes one of its files by the row, and a row by the field.
 * It checks the file's heading, and ignores any columns after those that it knows.  The
 * tables that several commands need are read whole, into arrays that the caller frees.
 *
 * The kernel shows each user only their own heaps, so nothing here checks permissions.
 * Heaps come and go between two reads, so a row about an unknown heap is passed over.
 */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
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

/* The other escapes stay, so that any text is safe to print. */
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

static void read_settings(struct heaps *heaps)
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

struct heaps heaps_read(void)
{
	struct heaps heaps = {};
	struct reader reader;

	reader_open(&reader, 0, "pools", "id name kind creator usage in_use peak limit failures");
	while (reader_next(&reader))
		read_heap(&reader, ADD_ROW(&heaps));
	read_settings(&heaps);
	return heaps;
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
	for (place = ADD_ROW(heaps); place > heaps->rows && place[-1].id > id; place--)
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

const char *heap_kind(const struct heap *heap)
{
	return heap->arena ? "arena" : heap->range ? "range" : "pool";
}

bool heap_exists(uint64_t id)
{
	char path[64];

	snprintf(path, sizeof(path), PROC_ROOT "/%" PRIu64, id);
	return !access(path, F_OK);
}

struct ends ends_read(void)
{
	struct ends ends = {};
	struct reader reader;

	reader_open(&reader, 0, "channels",
		    "heap name channel senders subscribers end role handle pid command "
		    "waiting backlog depth queued missed");
	while (reader_next(&reader)) {
		struct end *end = ADD_ROW(&ends);

		end->id = reader_number(&reader);
		snprintf(end->name, sizeof(end->name), "%s", reader_word(&reader));
		snprintf(end->channel, sizeof(end->channel), "%s", reader_word(&reader));
		end->senders = reader_number(&reader);
		end->subscribers = reader_number(&reader);
		end->number = reader_number(&reader);
		end->sender = !strcmp(reader_word(&reader), "sender");
		end->handle = reader_number(&reader);
		end->pid = reader_process(&reader, end->command);
		end->waiting = reader_number(&reader);
		end->backlog = reader_number(&reader);
		end->depth = reader_number(&reader);
		end->queued = reader_number(&reader);
		end->missed = reader_number(&reader);
	}
	return ends;
}

struct caps caps_read(void)
{
	struct caps caps = {};
	struct reader reader;

	reader_open(&reader, 0, "caps", "cap user limit usage");
	while (reader_next(&reader)) {
		struct cap *cap = ADD_ROW(&caps);

		snprintf(cap->name, sizeof(cap->name), "%s", reader_word(&reader));
		cap->uid = reader_number(&reader);
		cap->limit = reader_number(&reader);
		cap->usage = reader_number(&reader);
	}
	return caps;
}

uint64_t cap_limit(const char *name)
{
	struct caps caps = caps_read();
	uint64_t limit = 0;

	for (size_t i = 0; i < caps.count; i++) {
		if (!strcmp(caps.rows[i].name, name))
			limit = caps.rows[i].limit;
	}
	free(caps.rows);
	return limit;
}
