/* SPDX-License-Identifier: MIT */
/* How a call fails, so that kpool_strerror() can say why. errors.c explains it. */
#ifndef LIBKPOOL_ERRORS_H
#define LIBKPOOL_ERRORS_H

#include <errno.h>
#include <kpool.h>

#include "common.h"

/* Causes that more than one file gives. */
#define ZERO_SIZE "The size is 0"
#define BAD_ALIGNMENT "The alignment is not a power of two from 1 to the page size"
#define BAD_TIMEOUT "The timeout is below -1"
#define NO_PRIVATE_MEMORY "The process is out of private memory or mappings"
#define NOT_A_POOL "The heap is an arena, where a pool is needed"
#define NOT_AN_ARENA "The heap is a pool, where an arena is needed"
#define NO_DESCRIPTOR "The process has no descriptor free (raise 'ulimit -n')"

struct failure {
	int number;
	/* NULL if the errno says all that is known. */
	const char *cause;
};

extern thread_variable struct failure libkpool_last_failure;

/* Notes why this thread's call fails, and returns the negative of @number. */
static inline int refuse(int number, const char *cause)
{
	libkpool_last_failure = (struct failure){ number, cause };
	return -number;
}

/* Ends a call that returns a pointer. */
static inline void *fail(int error)
{
	errno = -error;
	return NULL;
}

/* Each of these follows a system call that has failed, and returns -errno. */
int libkpool_system_error(void);
int libkpool_device_error(void);
int libkpool_mapping_error(void);
int libkpool_ioctl_error(int fd, unsigned long request, const void *argument);

/* The error for a cell that a call needs to be private, and that is not in the books. */
int libkpool_not_in_books(struct kpool *pool, const void *cell);

/* Copies a name, or "" for NULL, to a request's field. Returns 0 or -EINVAL. */
int libkpool_copy_name(char field[KPOOL_NAME_MAX + 1], const char *name);

#endif /* LIBKPOOL_ERRORS_H */
