// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <kpool.h>

#include "fail.h"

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

void fail_with_error(int error)
{
	enum status status = STATUS_ERROR;

	if (error == -ENODEV)
		status = STATUS_NOT_LOADED;
	else if (error == -EACCES)
		status = STATUS_FORBIDDEN;
	fail(status, "%s", kpool_strerror(error));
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
