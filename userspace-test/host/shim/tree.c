// SPDX-License-Identifier: GPL-2.0
/*
 * Augmented trees, which BSD's cannot stand in for. These are treaps, whose priorities are hashed
 * from the order of insertion. As in the kernel, only the nodes that move are updated, so a maximum
 * that the caller has forgotten to propagate stays wrong.
 */
#include <linux/rbtree_augmented.h>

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
