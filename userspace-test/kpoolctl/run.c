// SPDX-License-Identifier: GPL-2.0
/*
 * kpoolctl-test's main() and helpers.  A command's output goes to two files in memory, so
 * it can be of any length without a reader, and is collected once the command has ended.
 */
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

#define OUTPUT_MAX MIB

static struct kpool *open_as(uid_t user, typeof(kpool_open) *open_kind, const char *name,
			     struct kpool_options options)
{
	struct kpool *heap;
	int error;

	options.cache_size = 1;
	assert_zero(setegid(GUEST_KPOOL_GROUP));
	assert_zero(seteuid(user));
	error = open_kind(&heap, name, &options);
	assert_zero(seteuid(ROOT));
	assert_zero(setegid(getgid()));
	assert_zero(error);
	return track(heap);
}

struct kpool *pool_of(uid_t user, const char *name, struct kpool_options options)
{
	return open_as(user, kpool_open, name, options);
}

struct kpool *arena_of(uid_t user, const char *name)
{
	return open_as(user, kpool_arena_open, name, (struct kpool_options){});
}

void *allocate(struct kpool *pool, size_t size)
{
	void *cell = kpool_alloc(pool, size);

	assert_non_null(cell);
	return cell;
}

static _Noreturn void execute(uid_t user, const char *command, int out, int err)
{
	assert_sys(dup2(out, STDOUT_FILENO));
	assert_sys(dup2(err, STDERR_FILENO));
	log_in(user);
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(127);
}

static const char *collect(int fd, char *text)
{
	ssize_t length = pread(fd, text, OUTPUT_MAX, 0);

	assert_in_range(length, 0, OUTPUT_MAX - 1);
	text[length] = '\0';
	close(fd);
	return text;
}

struct result run(uid_t user, const char *format, ...)
{
	static char out_text[OUTPUT_MAX + 1], err_text[OUTPUT_MAX + 1];
	int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC);
	char command[256];
	va_list arguments;
	int status;
	pid_t child;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	child = spawn();
	if (!child)
		execute(user, command, out, err);
	status = status_of(child);
	assert_true(WIFEXITED(status));
	return (struct result){ WEXITSTATUS(status), collect(out, out_text),
				collect(err, err_text) };
}

const char *text_of(struct result result)
{
	assert_string_equal(result.err, "");
	assert_int_equal(result.status, 0);
	return result.out;
}

json_t *rows_of(struct result result, const char *name, size_t count)
{
	static json_t *document;
	json_error_t error;
	json_t *rows;

	json_decref(document);
	document = json_loads(text_of(result), JSON_REJECT_DUPLICATES, &error);
	if (!document)
		fail_msg("%s in:\n%s", error.text, result.out);
	rows = json_object_get(document, name);
	if (json_object_size(document) != 1 || !json_is_array(rows) ||
	    json_array_size(rows) != count)
		fail_msg("expected %zu %s in:\n%s", count, name, result.out);
	return rows;
}

void assert_refused(struct result result, int status, const char *message)
{
	assert_matches(result.err, message);
	assert_int_equal(result.status, status);
	assert_string_equal(result.out, "");
}

void assert_matches(const char *text, const char *extended_regex)
{
	regex_t compiled;
	int error;

	assert_int_equal(regcomp(&compiled, extended_regex, REG_EXTENDED | REG_NOSUB), 0);
	error = regexec(&compiled, text, 0, NULL, 0);
	regfree(&compiled);
	if (error)
		fail_msg("expected /%s/ in:\n%s", extended_regex, text);
}

void assert_row(const json_t *rows, size_t index, const char *format, ...)
{
	const json_t *row = json_array_get(rows, index);
	json_t *expected, *value;
	va_list arguments;
	const char *key;
	char text[2048];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	expected = json_loads(text, 0, NULL);
	assert_true(json_object_size(expected));
	json_object_foreach(expected, key, value)
	{
		if (!json_equal(json_object_get(row, key), value))
			fail_msg("%s differs: expected %s, not %s", key, text, json_dumps(row, 0));
	}
	json_decref(expected);
}

int main(int argc, char **argv)
{
	return test_main(argc, argv, &library_fixture);
}
