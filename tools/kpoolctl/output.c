// SPDX-License-Identifier: MIT
/*
 * All that kpoolctl prints: the message when it gives up, and tables.  A command declares
 * its columns and then fills the fields in reading order.  libsmartcols lays them out as
 * text or as JSON, so a command never asks which of the two it is writing.
 */
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libsmartcols/libsmartcols.h>

#include "kpoolctl.h"

void (*before_failing)(void);

void fail(enum status status, const char *format, ...)
{
	int error = errno;
	va_list arguments;

	if (before_failing)
		before_failing();
	errno = error;
	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	exit(status);
}

enum status status_of_error(int error)
{
	if (error == -ENODEV)
		return STATUS_NOT_LOADED;
	return error == -EACCES || error == -EPERM ? STATUS_FORBIDDEN : STATUS_ERROR;
}

void fail_with_error(int error)
{
	fail(status_of_error(error), "%s", kpool_strerror(error));
}

void *need(void *memory)
{
	if (!memory)
		fail(STATUS_ERROR, "Out of memory");
	return memory;
}

void *grow(void *array, size_t count, size_t element_size)
{
	bool full = !(count & (count - 1));

	return full ? need(reallocarray(array, count ? 2 * count : 1, element_size)) : array;
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		fail(STATUS_ERROR, "Cannot write the output: %m");
}

void escape_text(char *escaped, size_t size, const char *text)
{
	size_t length = 0;

	*escaped = '\0';
	for (; *text && length + 4 < size; text++) {
		unsigned char byte = *text;
		bool plain = byte >= ' ' && byte <= '~' && byte != '\\';

		length += sprintf(escaped + length, plain ? "%c" : "\\%03o", byte);
	}
}

const char *printable(const char *text)
{
	static char escaped[256];

	escape_text(escaped, sizeof(escaped), text);
	return escaped;
}

static const char *name_or_number(char *text, size_t size, const char *name, uint64_t number)
{
	if (name)
		escape_text(text, size, name);
	else
		snprintf(text, size, "%" PRIu64, number);
	return text;
}

const char *user_name(uint64_t uid)
{
	static uint64_t known_uid = NO_NUMBER;
	static char name[128];
	const struct passwd *user;

	if (uid == NO_NUMBER)
		return "kernel";
	if (uid == known_uid)
		return name;
	known_uid = uid;
	user = getpwuid(uid);
	return name_or_number(name, sizeof(name), user ? user->pw_name : NULL, uid);
}

const char *group_name(uint64_t gid)
{
	const struct group *group = getgrgid(gid);
	static char name[128];

	return name_or_number(name, sizeof(name), group ? group->gr_name : NULL, gid);
}

struct size_text human_size(uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double value = bytes;
	struct size_text size;

	/* What would round to 1024.0 takes the next unit. */
	for (; value >= 1023.95; unit++)
		value /= 1024;
	snprintf(size.text, sizeof(size.text), "%.*f%c", *unit != 'B', value, *unit);
	return size;
}

static void check_scols(int error)
{
	if (error)
		fail(STATUS_ERROR, "Cannot make the table: %s", strerror(-error));
}

void table_init(struct table *table, const char *name, bool json)
{
	*table = (struct table){ .scols = need(scols_new_table()), .json = json };
	check_scols(scols_table_set_name(table->scols, name));
	check_scols(scols_table_enable_json(table->scols, json));
	/* To fit a narrow terminal it would break rows apart. */
	check_scols(scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_NEVER));
}

void table_add_columns(struct table *table, const struct column *columns)
{
	static const int json_types[] = {
		[COLUMN_TEXT] = SCOLS_JSON_STRING,
		[COLUMN_NUMBER] = SCOLS_JSON_NUMBER,
		[COLUMN_BOOLEAN] = SCOLS_JSON_BOOLEAN,
	};

	for (const struct column *column = columns; column->name; column++) {
		int flags = column->type == COLUMN_NUMBER ? SCOLS_FL_RIGHT : 0;
		struct libscols_column *added;

		if (column->json_only && !table->json)
			flags |= SCOLS_FL_HIDDEN;
		added = need(scols_table_new_column(table->scols, column->name, 0, flags));
		check_scols(scols_column_set_json_type(added, json_types[column->type]));
	}
}

void table_text(struct table *table, const char *text)
{
	if (!table->next_column)
		table->row = need(scols_table_new_line(table->scols, NULL));
	if (text || !table->json)
		check_scols(scols_line_set_data(table->row, table->next_column, text ?: "-"));
	table->next_column = (table->next_column + 1) % scols_table_get_ncols(table->scols);
}

void table_number(struct table *table, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	table_text(table, number == NO_NUMBER ? NULL : text);
}

void table_size(struct table *table, uint64_t bytes)
{
	if (table->json || bytes == NO_NUMBER)
		table_number(table, bytes);
	else
		table_text(table, human_size(bytes).text);
}

void table_size_change(struct table *table, uint64_t before, uint64_t after)
{
	char text[24];

	if (table->json || before == after)
		snprintf(text, sizeof(text), "%" PRId64, (int64_t)(after - before));
	else if (after > before)
		snprintf(text, sizeof(text), "+%s", human_size(after - before).text);
	else
		snprintf(text, sizeof(text), "-%s", human_size(before - after).text);
	table_text(table, text);
}

void table_finish(struct table *table, FILE *stream)
{
	check_scols(scols_table_set_stream(table->scols, stream));
	check_scols(scols_print_table(table->scols));
	scols_unref_table(table->scols);
}
