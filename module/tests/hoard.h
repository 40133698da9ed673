/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A hoard takes the machine's free pages away, to show how a heap fares in fragmented or
 * exhausted RAM. It gives them back before the OOM killer would kill anything.
 */
#ifndef KPOOL_TESTS_HOARD_H
#define KPOOL_TESTS_HOARD_H

#include <linux/llist.h>
#include <linux/mm.h>
#include <linux/oom.h>
#include <linux/sched.h>

#define GFP_HOARD (GFP_KERNEL | __GFP_NORETRY | __GFP_NOMEMALLOC | __GFP_NOWARN)

struct hoard {
	struct llist_head pages;
	struct notifier_block oom;
	struct task_struct *starved;	/* the last to find the machine out of memory */
};

static inline void hoard_give_back(struct hoard *hoard)
{
	struct llist_node *page, *next;

	llist_for_each_safe(page, next, llist_del_all(&hoard->pages)) {
		free_page((unsigned long)page);
		cond_resched();
	}
}

/* As a balloon driver does: the caller is told to try again. */
static inline int hoard_give_way(struct notifier_block *block, unsigned long unused, void *freed)
{
	struct hoard *hoard = container_of(block, struct hoard, oom);

	WRITE_ONCE(hoard->starved, current);
	hoard_give_back(hoard);
	++*(unsigned long *)freed;
	return NOTIFY_OK;
}

/* Keeps one page of every free block of 2^@order, so that no such block is left or can form. */
static inline void hoard_begin(struct hoard *hoard, unsigned int order)
{
	struct page *page;
	unsigned int i;

	*hoard = (struct hoard){ .oom.notifier_call = hoard_give_way };
	register_oom_notifier(&hoard->oom);
	while (!READ_ONCE(hoard->starved) && (page = alloc_pages(GFP_HOARD, order))) {
		split_page(page, order);
		llist_add(page_address(page), &hoard->pages);
		for (i = 1; i < 1U << order; i++)
			__free_page(page + i);
		cond_resched();
	}
}

static inline void hoard_end(struct hoard *hoard)
{
	hoard_give_back(hoard);
	unregister_oom_notifier(&hoard->oom);
}

#endif /* KPOOL_TESTS_HOARD_H */
