// SPDX-License-Identifier: GPL-2.0
/* The kernel's library, as the shim has it: the log, user copies, managed resources and trees. */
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

/*
 * BSD's trees cannot be augmented, so the augmented ones are treaps, whose priorities are
 * hashed from the order of insertion. As in the kernel, only the nodes that move are updated,
 * so a maximum that the caller has forgotten to propagate stays wrong.
 */

#define priority_of(node) RB_COLOR(node, bsd)

static struct rb_node **child_of(const struct rb_node *node, bool right)
{
	return (struct rb_node **)(right ? &node->rb_right : &node->rb_left);
}

static struct rb_node **link_to(struct rb_node *node, struct rb_root *root)
{
	struct rb_node *parent = rb_parent(node);

	return parent ? child_of(parent, parent->rb_right == node) : &root->rb_node;
}

/* Rotates @node above its parent. */
static void lift(struct rb_node *node, struct rb_root *root,
		 const struct rb_augment_callbacks *callbacks)
{
	struct rb_node *parent = rb_parent(node);
	bool right = parent->rb_right == node;
	struct rb_node *inner = *child_of(node, !right);

	*link_to(parent, root) = node;
	rb_parent(node) = rb_parent(parent);
	*child_of(node, !right) = parent;
	rb_parent(parent) = node;
	*child_of(parent, right) = inner;
	if (inner)
		rb_parent(inner) = parent;
	callbacks->update(parent);
	callbacks->update(node);
}

void rb_link_node(struct rb_node *node, struct rb_node *parent, struct rb_node **link)
{
	static __thread unsigned int linked;

	linked = parent ? linked + 1 : 0;
	*node = (struct rb_node){};
	rb_parent(node) = parent;
	priority_of(node) = (int)(linked * 0x9e3779b9U >> 1);
	*link = node;
}

void rb_insert_augmented(struct rb_node *node, struct rb_root *root,
			 const struct rb_augment_callbacks *callbacks)
{
	while (rb_parent(node) && priority_of(node) > priority_of(rb_parent(node)))
		lift(node, root, callbacks);
}

void rb_erase_augmented(struct rb_node *node, struct rb_root *root,
			const struct rb_augment_callbacks *callbacks)
{
	const struct rb_node *above = rb_parent(node);
	struct rb_node *at;

	while (node->rb_left || node->rb_right) {
		bool right = !node->rb_left ||
			     (node->rb_right &&
			      priority_of(node->rb_right) > priority_of(node->rb_left));

		lift(*child_of(node, right), root, callbacks);
	}
	*link_to(node, root) = NULL;
	for (at = rb_parent(node); at != above; at = rb_parent(at))
		callbacks->update(at);
	while (at && callbacks->update(at))
		at = rb_parent(at);
}
