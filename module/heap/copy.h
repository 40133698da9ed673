/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Copying a string into a heap takes three steps: measure it, allocate, and fill
 * in. Arenas and pools differ only in the second, and share the others here.
 */
#ifndef KPOOL_HEAP_COPY_H
#define KPOOL_HEAP_COPY_H

#include <linux/kernel.h>
#include <linux/kpool.h>
#include <linux/uaccess.h>

/* @copy is NULL, or holds @len + 1 bytes. It is terminated even if @str has changed meanwhile. */
static inline char *kpool_fill_string(char *copy, const char *str, size_t len)
{
	if (copy) {
		memcpy(copy, str, len);
		copy[len] = '\0';
	}
	return copy;
}

/* The size of the result, with its NUL. @args can be used again. */
static inline __printf(1, 0) size_t kpool_formatted_size(const char *fmt, va_list args)
{
	va_list again;
	size_t len;

	va_copy(again, args);
	len = vsnprintf(NULL, 0, fmt, again);
	va_end(again);
	return len + 1;
}

/*
 * The length of a user's string, as strnlen_user() is not exported. Gives -EINVAL
 * if it has more than @max bytes with its NUL, or -EFAULT. May sleep.
 */
static inline ssize_t kpool_user_string_length(const char __user *src, size_t max)
{
	size_t total;

	for (total = 0; total < min(max, KPOOL_SIZE_MAX);) {
		char piece[128];
		long wanted = min(sizeof(piece), max - total);
		long len = strncpy_from_user(piece, src + total, wanted);

		if (len < 0)
			return len;
		total += len;
		if (len < wanted)
			return total;
		cond_resched();
	}
	return -EINVAL;
}

#endif /* KPOOL_HEAP_COPY_H */
