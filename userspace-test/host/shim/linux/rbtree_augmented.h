/* SPDX-License-Identifier: GPL-2.0 */
/* Trees whose nodes each know the greatest of some value below them. tree.c has the rest. */
#ifndef SHIM_LINUX_RBTREE_AUGMENTED_H
#define SHIM_LINUX_RBTREE_AUGMENTED_H

#include <linux/kernel.h>

#define rb_parent(node) RB_PARENT(node, bsd)

struct rb_augment_callbacks {
	/* Works out one node's maximum again, and returns whether it has changed. */
	bool (*update)(struct rb_node *node);
};

#define RB_DECLARE_CALLBACKS_MAX(linkage, name, type, link, value_type, maximum, value_of) \
	static bool name##_update(struct rb_node *at)                                      \
	{                                                                                  \
		typeof(type) *entry = rb_entry(at, type, link);                            \
		value_type old = entry->maximum, most = value_of(entry);                   \
                                                                                           \
		if (at->rb_left)                                                           \
			most = max(most, rb_entry(at->rb_left, type, link)->maximum);      \
		if (at->rb_right)                                                          \
			most = max(most, rb_entry(at->rb_right, type, link)->maximum);     \
		entry->maximum = most;                                                     \
		return most != old;                                                        \
	}                                                                                  \
	static void name##_propagate(struct rb_node *at, const struct rb_node *stop)       \
	{                                                                                  \
		while (at != stop && name##_update(at))                                    \
			at = rb_parent(at);                                                \
	}                                                                                  \
	linkage const struct rb_augment_callbacks name = { name##_update };

void rb_link_node(struct rb_node *node, struct rb_node *parent, struct rb_node **link);
void rb_insert_augmented(struct rb_node *node, struct rb_root *root,
			 const struct rb_augment_callbacks *callbacks);
void rb_erase_augmented(struct rb_node *node, struct rb_root *root,
			const struct rb_augment_callbacks *callbacks);

#endif /* SHIM_LINUX_RBTREE_AUGMENTED_H */
