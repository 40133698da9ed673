/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kpoolctl-test makes real heaps as the guest's users, runs kpoolctl through the shell,
 * and compares what it prints with a regular expression or with JSON.  It needs root.
 */
#ifndef KPOOLCTL_TEST_H
#define KPOOLCTL_TEST_H

#include <jansson.h>

#include "support/library.h"

/* These heaps belong to @user.  They have no caches, so their figures are exact. */
struct kpool *pool_of(uid_t user, const char *name, struct kpool_options options);
struct kpool *arena_of(uid_t user, const char *name);
void *allocate(struct kpool *pool, size_t size);

/* A result lasts until the next run. */
struct result {
	int status;
	const char *out;
	const char *err;
};

/* Runs a shell command. */
struct result run(uid_t user, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The command must have succeeded, and said nothing on standard error. */
const char *text_of(struct result result);

/* And it must have printed one JSON object, whose one member is the array @name of @count rows. */
json_t *rows_of(struct result result, const char *name, size_t count);

void assert_refused(struct result result, int status, const char *message);
void assert_matches(const char *text, const char *extended_regex);

/* The row has at least the members of the object that @format gives, written with ' for ". */
void assert_row(const json_t *rows, size_t index, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif
