/* SPDX-License-Identifier: MIT */
/* How kpoolctl gives up, and the allocations that do so instead of returning NULL. */
#ifndef KPOOLCTL_FAIL_H
#define KPOOLCTL_FAIL_H

#include <stddef.h>

/* Scripts depend on these numbers. */
enum status {
	STATUS_OK,
	STATUS_ERROR,
	STATUS_USAGE,
	STATUS_NOT_LOADED,
	STATUS_FORBIDDEN,
	STATUS_NO_HEAP,
	STATUS_AMBIGUOUS,
	STATUS_INCONSISTENT,
};

/* If set, runs before a failure's message is printed. */
extern void (*before_failing)(void);

_Noreturn void fail(enum status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* For a negative errno of libkpool. */
_Noreturn void fail_with_error(int error);

/* Passes on the result of an allocation, unless it is NULL. */
void *need(void *memory) __attribute__((returns_nonnull));

/* Makes room for one more element, in an array that only this function has sized. */
void *grow(void *array, size_t count, size_t element_size);

void flush_output(void);

#endif
