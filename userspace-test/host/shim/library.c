// SPDX-License-Identifier: GPL-2.0
/* The log, user copies, managed resources and trees. */
#include "shim.h"

__thread unsigned long shim_log_lines;
__thread char shim_log_line[256];

void shim_broken(const char *rule, const char *file, int line)
{
	fprintf(stderr, "%s:%d: broken: %s\n", file, line, rule);
	abort();
}

void shim_log(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(shim_log_line, sizeof(shim_log_line), format, args);
	va_end(args);
	shim_log_lines++;
}

static size_t readable(const char *from, size_t size)
{
	const char *end = shim_faults.user_end;

	might_sleep();
	return end ? min(size, (size_t)max(end - from, 0L)) : size;
}

unsigned long copy_from_user(void *to, const void *from, unsigned long size)
{
	size_t copied = readable(from, size);

	memcpy(to, from, copied);
	return size - copied;
}

long strncpy_from_user(char *to, const char *from, long size)
{
	size_t most = readable(from, size), length = strnlen(from, most);

	memcpy(to, from, min(length + 1, most));
	return length == most && most < size ? -EFAULT : (long)length;
}

int devm_add_action_or_reset(struct device *device, void (*release)(void *data), void *data)
{
	if (shim_should_fail()) {
		release(data);
		return -ENOMEM;
	}
	*device = (struct device){ release, data, device->coherent_dma_mask };
	return 0;
}

/* BSD's tree has one comparison for good; the kernel's takes one with each call. */
static __thread bool (*goes_left)(struct rb_node *a, const struct rb_node *b);

static int compare(struct rb_node *a, struct rb_node *b)
{
	return goes_left(a, b) ? -1 : 1;
}

RB_PROTOTYPE(shim_tree, rb_node, bsd, compare)
RB_GENERATE(shim_tree, rb_node, bsd, compare) /* NOLINT */

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*less)(struct rb_node *a, const struct rb_node *b))
{
	goes_left = less;
	RB_INSERT(shim_tree, &root->bsd, node);
}

void rb_erase(struct rb_node *node, struct rb_root *root)
{
	RB_REMOVE(shim_tree, &root->bsd, node);
}
