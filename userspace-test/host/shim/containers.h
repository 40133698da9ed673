/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's lists and trees, as far as the allocators use them. library.c has the trees'
 * code.
 */
#ifndef SHIM_CONTAINERS_H
#define SHIM_CONTAINERS_H

#include "cpu.h"

/* This comes second, as it defines whichever annotations are still missing. */
#include <bsd/sys/tree.h>

/* What a removed node points to: any use faults. */
#define SHIM_REMOVED ((void *)0x100)

struct list_head {
	struct list_head *next, *prev;
};

#undef LIST_HEAD
#define LIST_HEAD(name) struct list_head name = { &(name), &(name) }

static inline void shim_list_join(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

#define INIT_LIST_HEAD(head) shim_list_join(head, head)
#define list_empty(head) ((head)->next == (head))

static inline void list_add(struct list_head *node, struct list_head *after)
{
	shim_list_join(node, after->next);
	shim_list_join(after, node);
}

static inline void list_del(struct list_head *node)
{
	shim_list_join(node->prev, node->next);
	*node = (struct list_head){ SHIM_REMOVED, SHIM_REMOVED };
}

/* Moves the nodes from @first to @last to the front of @head. */
static inline void shim_list_graft(struct list_head *first, struct list_head *last,
				   struct list_head *head)
{
	shim_list_join(first->prev, last->next);
	shim_list_join(last, head->next);
	shim_list_join(head, first);
}

#define list_splice_init(from, to) \
	(list_empty(from) ? (void)0 : shim_list_graft((from)->next, (from)->prev, to))
#define list_cut_before(to, from, node) \
	(INIT_LIST_HEAD(to),            \
	 (from)->next == (node) ? (void)0 : shim_list_graft((from)->next, (node)->prev, to))
#define list_add_tail(node, head) list_add(node, (head)->prev)
#define list_del_init(node) (list_del(node), INIT_LIST_HEAD(node))
#define list_move(node, head) (list_del(node), list_add(node, head))
#define list_move_tail(node, head) (list_del(node), list_add_tail(node, head))
#define list_entry container_of
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_last_entry(head, type, member) container_of((head)->prev, type, member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

/* Sets @entry from @node, unless that is @end. */
#define SHIM_VISIT(entry, node, end, member) \
	((node) != (end) && ((entry) = container_of(node, __typeof__(*(entry)), member), true))

#define SHIM_LIST_WALK(entry, head, member, way)                                                \
	for (struct list_head *shim_at = (head)->way; SHIM_VISIT(entry, shim_at, head, member); \
	     shim_at = shim_at->way)
#define list_for_each_entry(entry, head, member) SHIM_LIST_WALK(entry, head, member, next)
#define list_for_each_entry_safe(entry, ahead, head, member)                 \
	for ((ahead) = list_first_entry(head, __typeof__(*(entry)), member); \
	     SHIM_VISIT(entry, &(ahead)->member, head, member) &&            \
	     ((ahead) = list_first_entry(&(ahead)->member, __typeof__(*(entry)), member), true);)

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

#define HLIST_HEAD(name) struct hlist_head name = { NULL }
#define hlist_empty(head) (!READ_ONCE((head)->first))
#define hlist_unhashed(node) (!(node)->pprev)

static __always_inline void shim_hlist_join(struct hlist_node **link, struct hlist_node *node)
{
	*link = node;
	if (node)
		node->pprev = link;
}

#define hlist_add_head(node, head) \
	(shim_hlist_join(&(node)->next, (head)->first), shim_hlist_join(&(head)->first, node))
#define __hlist_del(node) shim_hlist_join((node)->pprev, (node)->next)
#define hlist_del(node) (__hlist_del(node), (void)((node)->pprev = SHIM_REMOVED))
#define hlist_del_init(node) \
	(hlist_unhashed(node) ? (void)0 : (__hlist_del(node), (void)((node)->pprev = NULL)))

#define hlist_entry container_of
#define hlist_entry_safe(node, type, member) ((node) ? container_of(node, type, member) : NULL)
#define hlist_for_each_entry(entry, head, member)                                                  \
	for (struct hlist_node *shim_at = (head)->first; SHIM_VISIT(entry, shim_at, NULL, member); \
	     shim_at = shim_at->next)
#define hlist_for_each_entry_safe(entry, ahead, head, member) \
	for ((ahead) = (head)->first;                         \
	     SHIM_VISIT(entry, ahead, NULL, member) && ((ahead) = (ahead)->next, true);)

/* BSD's red-black tree, under the kernel's names. A node is a word longer than there. */
struct rb_node {
	union {
		RB_ENTRY(rb_node) bsd;
		struct {
			struct rb_node *rb_left, *rb_right;
		};
	};
};

struct rb_root {
	union {
		RB_HEAD(shim_tree, rb_node) bsd;
		struct rb_node *rb_node;
	};
};

#define rb_entry container_of

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*less)(struct rb_node *a, const struct rb_node *b));
void rb_erase(struct rb_node *node, struct rb_root *root);

/* Trees whose nodes each know the greatest of some value below them */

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

#endif /* SHIM_CONTAINERS_H */
