/* SPDX-License-Identifier: GPL-2.0 */
/* Time stands still, and work waits, until some thread calls shim_advance(). */
#ifndef SHIM_LINUX_WORKQUEUE_H
#define SHIM_LINUX_WORKQUEUE_H

#include <linux/list.h>

#define HZ 250

extern unsigned long shim_jiffies;

#define jiffies READ_ONCE(shim_jiffies)
#define time_before(a, b) ((long)((a) - (b)) < 0)
#define time_after_eq(a, b) (!time_before(a, b))

#define WQ_UNBOUND 1
#define WQ_MEM_RECLAIM 2

struct workqueue_struct;

/* Both are as long as the kernel's. */
struct work_struct {
	struct list_head link; /* empty unless it is pending */
	void (*run)(struct work_struct *work);
	unsigned long due;
};

struct delayed_work {
	struct work_struct work;
	long timer[7];
};

#define INIT_WORK(work, function) (INIT_LIST_HEAD(&(work)->link), (void)((work)->run = (function)))
#define INIT_DELAYED_WORK(delayed, function) INIT_WORK(&(delayed)->work, function)
#define to_delayed_work(pointer) container_of(pointer, struct delayed_work, work)

struct workqueue_struct *alloc_workqueue(const char *name, unsigned int flags, int most_active);
void destroy_workqueue(struct workqueue_struct *queue);
void shim_queue(struct workqueue_struct *queue, struct work_struct *work, unsigned long delay);
void cancel_work_sync(struct work_struct *work);

#define queue_work(queue, work) shim_queue(queue, work, 0)
#define queue_delayed_work(queue, delayed, delay) shim_queue(queue, &(delayed)->work, delay)
#define cancel_delayed_work_sync(delayed) cancel_work_sync(&(delayed)->work)

#endif /* SHIM_LINUX_WORKQUEUE_H */
