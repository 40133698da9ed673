// SPDX-License-Identifier: GPL-2.0
/*
 * What slab's users expect beside allocating and freeing, for arenas and for pools:
 * copies, strings, clean-up actions and a free that wipes. All of it is built on the
 * public calls, and needs no lock of its own.
 *
 * Copying a string takes three steps: measure it, allocate, and fill it in. Arenas and
 * pools differ only in the second. An action is a record in its arena's own memory, so
 * going back past it finds it.
 *
 * The arena's inline calls are exported here too, for callers that cannot use a C header.
 */
#define KPOOL_DEFINES_ARENA_EXPORTS

#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/kpool.h>
#include <linux/uaccess.h>

#include "arena/arena.h"

/* @copy is NULL, or holds @len + 1 bytes. It is terminated even if @str has changed meanwhile. */
static char *fill_string(char *copy, const char *str, size_t len)
{
	if (copy) {
		memcpy(copy, str, len);
		copy[len] = '\0';
	}
	return copy;
}

/* The size of the result, with its NUL. @args can be used again. */
static __printf(1, 0) size_t formatted_size(const char *fmt, va_list args)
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
static ssize_t user_string_length(const char __user *src, size_t max)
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

/* Arenas */

void *kpool_arena_alloc(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, KPOOL_MIN_ALIGN, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc);

void *kpool_arena_alloc_bytes(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, 1, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc_bytes);

void *kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	return __kpool_arena_alloc_aligned(arena, size, align, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc_aligned);

/**
 * kpool_arena_memdup() - Copy memory into an arena.
 * @arena: The arena.
 * @src: What to copy.
 * @len: Its length.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: The copy, 8-byte aligned; or NULL.
 */
void *kpool_arena_memdup(struct kpool_arena *arena, const void *src, size_t len, gfp_t gfp)
{
	void *copy = __kpool_arena_alloc(arena, len, KPOOL_MIN_ALIGN, gfp);

	return ZERO_OR_NULL_PTR(copy) ? copy : memcpy(copy, src, len);
}
EXPORT_SYMBOL_GPL(kpool_arena_memdup);

/**
 * kpool_arena_strdup() - Copy a string into an arena, packed.
 * @arena: The arena.
 * @str: The string, or NULL.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: The copy; NULL on failure, or if @str is NULL.
 */
char *kpool_arena_strdup(struct kpool_arena *arena, const char *str, gfp_t gfp)
{
	size_t len;

	if (!str)
		return NULL;
	len = strlen(str);
	return fill_string(__kpool_arena_alloc(arena, len + 1, 1, gfp), str, len);
}
EXPORT_SYMBOL_GPL(kpool_arena_strdup);

/**
 * kpool_arena_vasprintf() - kpool_arena_asprintf() with a va_list.
 * @arena: The arena.
 * @gfp: As for kmalloc().
 * @fmt: As for printk().
 * @args: The arguments of @fmt.
 *
 * Context: Any that @gfp allows.
 * Return: The string, or NULL.
 */
char *kpool_arena_vasprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt, va_list args)
{
	size_t size = formatted_size(fmt, args);
	char *str = __kpool_arena_alloc(arena, size, 1, gfp);

	if (str)
		vsnprintf(str, size, fmt, args);
	return str;
}
EXPORT_SYMBOL_GPL(kpool_arena_vasprintf);

/**
 * kpool_arena_asprintf() - Format a string into an arena, packed.
 * @arena: The arena.
 * @gfp: As for kmalloc().
 * @fmt: As for printk().
 * @...: The arguments of @fmt.
 *
 * Context: Any that @gfp allows.
 * Return: The string, or NULL.
 */
char *kpool_arena_asprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt, ...)
{
	va_list args;
	char *str;

	va_start(args, fmt);
	str = kpool_arena_vasprintf(arena, gfp, fmt, args);
	va_end(args);
	return str;
}
EXPORT_SYMBOL_GPL(kpool_arena_asprintf);

static void *dup_user_bytes(struct kpool_arena *arena, const void __user *src, size_t len,
			    size_t align)
{
	struct kpool_arena_mark mark = kpool_arena_save(arena);
	void *copy = kpool_arena_alloc_aligned(arena, len, align, GFP_USER);

	if (!copy)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(copy, src, len)) {
		kpool_arena_rewind(arena, mark);
		return ERR_PTR(-EFAULT);
	}
	return copy;
}

/**
 * kpool_arena_memdup_user() - Copy user memory into an arena.
 * @arena: The arena.
 * @src: What to copy.
 * @len: Its length.
 *
 * Context: May sleep.
 * Return: The copy, 8-byte aligned; or ERR_PTR() of -ENOMEM or -EFAULT, with
 * the bytes in use unchanged.
 */
void *kpool_arena_memdup_user(struct kpool_arena *arena, const void __user *src, size_t len)
{
	return dup_user_bytes(arena, src, len, KPOOL_MIN_ALIGN);
}
EXPORT_SYMBOL_GPL(kpool_arena_memdup_user);

/**
 * kpool_arena_strndup_user() - Copy a user's string into an arena, packed.
 * @arena: The arena.
 * @src: The string.
 * @max: The most bytes to accept, its NUL included.
 *
 * Context: May sleep.
 * Return: The copy; or ERR_PTR() of -EINVAL for a longer string, -ENOMEM or -EFAULT.
 */
char *kpool_arena_strndup_user(struct kpool_arena *arena, const char __user *src, size_t max)
{
	ssize_t len = user_string_length(src, max);
	char *copy = len < 0 ? ERR_PTR(len) : dup_user_bytes(arena, src, len + 1, 1);

	if (!IS_ERR(copy))
		copy[len] = '\0';
	return copy;
}
EXPORT_SYMBOL_GPL(kpool_arena_strndup_user);

/**
 * kpool_arena_add_action() - Have a function called when the arena goes back past this point.
 * @arena: The arena.
 * @action: Called by rewind, reset or release, last added first, while the
 *	arena's memory is still intact.
 * @data: Its argument.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: 0 or -ENOMEM.
 */
int kpool_arena_add_action(struct kpool_arena *arena, void (*action)(void *data), void *data,
			   gfp_t gfp)
{
	struct kpool_action *record = kpool_arena_alloc(arena, sizeof(*record), gfp);

	if (!record)
		return -ENOMEM;
	*record = (struct kpool_action){ arena->actions, action, data, kpool_arena_used(arena) };
	arena->actions = record;
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_arena_add_action);

/**
 * kpool_arena_add_action_or_run() - kpool_arena_add_action(), or else call it at once.
 * @arena: The arena.
 * @action: The function.
 * @data: Its argument.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: 0; or -ENOMEM, and @action has run.
 */
int kpool_arena_add_action_or_run(struct kpool_arena *arena, void (*action)(void *data), void *data,
				  gfp_t gfp)
{
	int err = kpool_arena_add_action(arena, action, data, gfp);

	if (err)
		action(data);
	return err;
}
EXPORT_SYMBOL_GPL(kpool_arena_add_action_or_run);

/* Pools */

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
	return fill_string(kpool_alloc(pool, len + 1, gfp), str, len);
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
	size_t size = formatted_size(fmt, args);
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
	ssize_t len = user_string_length(src, max);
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
