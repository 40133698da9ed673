// SPDX-License-Identifier: GPL-2.0
/*
 * What slab's users expect beside kmalloc() and kfree(): copies, strings and a
 * free that wipes. All of it is built on the pool's public calls.
 */
#include <linux/export.h>

#include "heap/copy.h"

/**
 * kpool_memdup() - Copy memory into a new cell.
 * @pool: The pool.
 * @src: What to copy.
 * @len: Its length.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_alloc().
 */
void *kpool_memdup(struct kpool *pool, const void *src, size_t len, gfp_t gfp)
{
	void *copy = kpool_alloc(pool, len, gfp);

	return ZERO_OR_NULL_PTR(copy) ? copy : memcpy(copy, src, len);
}
EXPORT_SYMBOL_GPL(kpool_memdup);

static char *dup_characters(struct kpool *pool, const char *str, size_t len, gfp_t gfp)
{
	return kpool_fill_string(kpool_alloc(pool, len + 1, gfp), str, len);
}

/**
 * kpool_strdup() - Copy a string into a new cell.
 * @pool: The pool.
 * @str: The string, or NULL.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: The copy; NULL on failure, or if @str is NULL.
 */
char *kpool_strdup(struct kpool *pool, const char *str, gfp_t gfp)
{
	return str ? dup_characters(pool, str, strlen(str), gfp) : NULL;
}
EXPORT_SYMBOL_GPL(kpool_strdup);

/**
 * kpool_strndup() - Copy the start of a string into a new cell.
 * @pool: The pool.
 * @str: The string, which need not be terminated, or NULL.
 * @max: The most characters to copy. A NUL is added to them.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_strdup().
 */
char *kpool_strndup(struct kpool *pool, const char *str, size_t max, gfp_t gfp)
{
	return str ? dup_characters(pool, str, strnlen(str, max), gfp) : NULL;
}
EXPORT_SYMBOL_GPL(kpool_strndup);

/**
 * kpool_vasprintf() - kpool_asprintf() with a va_list.
 * @pool: The pool.
 * @gfp: As for kmalloc().
 * @fmt: As for printk().
 * @args: The arguments of @fmt.
 *
 * Context: Any that @gfp allows.
 * Return: The string, or NULL.
 */
char *kpool_vasprintf(struct kpool *pool, gfp_t gfp, const char *fmt, va_list args)
{
	size_t size = kpool_formatted_size(fmt, args);
	char *str = kpool_alloc(pool, size, gfp);

	if (str)
		vsnprintf(str, size, fmt, args);
	return str;
}
EXPORT_SYMBOL_GPL(kpool_vasprintf);

/**
 * kpool_asprintf() - Format a string into a new cell.
 * @pool: The pool.
 * @gfp: As for kmalloc().
 * @fmt: As for printk().
 * @...: The arguments of @fmt.
 *
 * Context: Any that @gfp allows.
 * Return: The string, or NULL.
 */
char *kpool_asprintf(struct kpool *pool, gfp_t gfp, const char *fmt, ...)
{
	va_list args;
	char *str;

	va_start(args, fmt);
	str = kpool_vasprintf(pool, gfp, fmt, args);
	va_end(args);
	return str;
}
EXPORT_SYMBOL_GPL(kpool_asprintf);

/**
 * kpool_memdup_user() - Copy user memory into a new cell.
 * @pool: The pool.
 * @src: What to copy.
 * @len: Its length.
 *
 * Context: May sleep.
 * Return: The copy; or ERR_PTR() of -ENOMEM or -EFAULT, with no cell allocated.
 */
void *kpool_memdup_user(struct kpool *pool, const void __user *src, size_t len)
{
	void *copy = kpool_alloc(pool, len, GFP_USER);

	if (!copy)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(copy, src, len)) {
		kpool_free(pool, copy);
		return ERR_PTR(-EFAULT);
	}
	return copy;
}
EXPORT_SYMBOL_GPL(kpool_memdup_user);

/**
 * kpool_strndup_user() - Copy a user's string into a new cell.
 * @pool: The pool.
 * @src: The string.
 * @max: The most bytes to accept, its NUL included.
 *
 * Context: May sleep.
 * Return: The copy; or ERR_PTR() of -EINVAL for a longer string, -ENOMEM or -EFAULT.
 */
char *kpool_strndup_user(struct kpool *pool, const char __user *src, size_t max)
{
	ssize_t len = kpool_user_string_length(src, max);
	char *copy = len < 0 ? ERR_PTR(len) : kpool_memdup_user(pool, src, len + 1);

	if (!IS_ERR(copy))
		copy[len] = '\0';
	return copy;
}
EXPORT_SYMBOL_GPL(kpool_strndup_user);

/**
 * kpool_free_sensitive() - Zero all of a cell, and free it.
 * @pool: The pool.
 * @cell: As for kpool_free(). What is not a live cell is not written to.
 *
 * A copy that kpool_realloc() left behind when it moved the cell is not zeroed.
 *
 * Context: Any; never sleeps.
 * Return: As kpool_free().
 */
int kpool_free_sensitive(struct kpool *pool, const void *cell)
{
	ssize_t size = kpool_cell_size(pool, cell);

	if (size > 0)
		memzero_explicit((void *)cell, size);
	return kpool_free(pool, cell);
}
EXPORT_SYMBOL_GPL(kpool_free_sensitive);
