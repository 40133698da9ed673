/* SPDX-License-Identifier: MIT */
/* How the examples give up when a call of libkpool fails. */
#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <kpool.h>

static inline _Noreturn void die(int error, const char *what)
{
	errx(1, "%s: %s", what, kpool_strerror(error));
}

/* Passes on the result of a libkpool call, unless it is an error. */
static inline long must(long result, const char *what)
{
	if (result < 0)
		die(result, what);
	return result;
}

#endif
