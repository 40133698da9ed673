// SPDX-License-Identifier: GPL-2.0
/*
 * A table is a heading and rows of fields that single spaces divide.  Fields are found by
 * the name of their column, so a test is not disturbed by a new column.
 */
#include <ctype.h>

#include "test.h"

const char *heap_path(uint64_t id, const char *file)
{
	static _Thread_local char path[64];

	snprintf(path, sizeof(path), "/proc/kpool/%" PRIu64 "/%s", id, file);
	return path;
}

const char *read_text(const char *path)
{
	static char text[4096];
	int fd = assert_sys(open(path, O_RDONLY));

	text[assert_sys(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	return text;
}

int try_write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	int err;

	if (fd < 0)
		return -errno;
	err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

int64_t try_read_all(const char *path)
{
	int fd = open(path, O_RDONLY);
	int64_t length = 0, got;
	char buffer[4096];

	if (fd < 0)
		return -errno;
	while ((got = sys_result(read(fd, buffer, sizeof(buffer)))) > 0)
		length += got;
	close(fd);
	return got ?: length;
}

static uint64_t parse_number(const char *text)
{
	assert_int_equal(strspn(text, "0123456789"), strlen(text));
	return strtoull(text, NULL, 10);
}

static bool read_row(FILE *file, struct row *row)
{
	char *rest = row->text;

	if (!fgets(row->text, sizeof(row->text), file)) {
		assert_false(ferror(file));
		return false;
	}
	assert_int_equal(row->text[strlen(row->text) - 1], '\n');
	row->text[strlen(row->text) - 1] = '\0';
	for (row->count = 0; rest; row->count++) {
		const char *field;

		assert_true(row->count < MAX_COLUMNS);
		field = row->fields[row->count] = strsep(&rest, " ");
		do
			assert_true(isgraph((unsigned char)*field));
		while (*++field);
	}
	return true;
}

static FILE *open_file(const char *path)
{
	FILE *file = fopen(path, "r");

	assert_ok(file ? 0 : -errno);
	return file;
}

uint64_t keyed_value(const char *path, const char *key)
{
	FILE *file = open_file(path);
	struct row row;

	while (read_row(file, &row)) {
		if (row.count == 2 && !strcmp(row.fields[0], key)) {
			fclose(file);
			return parse_number(row.fields[1]);
		}
	}
	fail_msg("%s has no %s", path, key);
	abort();
}

uint64_t total(const char *key)
{
	return keyed_value(PROC_STATS, key);
}

void read_heading(struct table *table)
{
	assert_true(read_row(table->file, &table->heading));
}

void open_table(struct table *table, const char *path)
{
	*table = (struct table){ .file = open_file(path) };
	read_heading(table);
}

bool next_row(struct table *table)
{
	if (!read_row(table->file, &table->row)) {
		fclose(table->file);
		return false;
	}
	assert_int_equal(table->row.count, table->heading.count);
	return true;
}

bool next_row_of(struct table *table, uint64_t id)
{
	while (next_row(table))
		if (parse_number(table->row.fields[0]) == id)
			return true;
	return false;
}

const char *text_in(const struct table *table, const char *column)
{
	for (size_t i = 0; i < table->heading.count; i++)
		if (!strcmp(table->heading.fields[i], column))
			return table->row.fields[i];
	fail_msg("there is no column %s", column);
	abort();
}

uint64_t number_in(const struct table *table, const char *column)
{
	return parse_number(text_in(table, column));
}

unsigned int count_rows_of(const char *path, uint64_t id)
{
	unsigned int count = 0;
	struct table table;

	for (open_table(&table, path); next_row_of(&table, id);)
		count++;
	return count;
}
