// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "fail.h"
#include "reader.h"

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
