// SPDX-License-Identifier: GPL-2.0
/*
 * What is built on an arena's three allocators: exported copies of them, for
 * callers that cannot use a C header; copies and strings; and clean-up actions.
 * An action is a record in the arena's own memory, so going back past it finds it.
 */
#define KPOOL_DEFINES_ARENA_EXPORTS

#include <linux/export.h>

#include "arena.h"
#include "heap/copy.h"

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
	return kpool_fill_string(__kpool_arena_alloc(arena, len + 1, 1, gfp), str, len);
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
	size_t size = kpool_formatted_size(fmt, args);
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
	ssize_t len = kpool_user_string_length(src, max);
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
