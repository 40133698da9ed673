// SPDX-License-Identifier: GPL-2.0
/* Time, the workqueue and the shrinker. Each runs on the thread that asks for it. */
#include "compat.h"
#include "shim.h"

struct workqueue_struct {
	char unused;
};

/* About to wrap, as in the kernel. */
unsigned long shim_jiffies = -2UL * HZ;

static struct shrinker *registered;

/* Held while an item runs. It comes before the core's locks, and queue_lock after them. */
static DEFINE_MUTEX(worker);
static pthread_mutex_t queue_lock;
static LIST_HEAD(pending);

struct workqueue_struct *alloc_workqueue(const char *name, unsigned int flags, int most_active)
{
	return kzalloc(sizeof(struct workqueue_struct), GFP_KERNEL);
}

void destroy_workqueue(struct workqueue_struct *queue)
{
	shim_require(!shim_work_pending(), "no work outlives its queue");
	kfree(queue);
}

void shim_queue(struct workqueue_struct *queue, struct work_struct *work, unsigned long delay)
{
	unsigned long due = jiffies + delay;

	pthread_mutex_lock(&queue_lock);
	if (list_empty(&work->link)) {
		work->due = due;
		list_add_tail(&work->link, &pending);
	}
	pthread_mutex_unlock(&queue_lock);
}

void cancel_work_sync(struct work_struct *work)
{
	mutex_lock(&worker);
	pthread_mutex_lock(&queue_lock);
	list_del_init(&work->link);
	pthread_mutex_unlock(&queue_lock);
	mutex_unlock(&worker);
}

bool shim_work_pending(void)
{
	bool any;

	pthread_mutex_lock(&queue_lock);
	any = !list_empty(&pending);
	pthread_mutex_unlock(&queue_lock);
	return any;
}

static struct work_struct *dequeue(unsigned long now)
{
	struct work_struct *work, *found = NULL;

	pthread_mutex_lock(&queue_lock);
	list_for_each_entry(work, &pending, link)
	{
		if (time_after_eq(now, work->due)) {
			found = work;
			list_del_init(&work->link);
			break;
		}
	}
	pthread_mutex_unlock(&queue_lock);
	return found;
}

void shim_advance(unsigned long ticks)
{
	unsigned long now = __atomic_add_fetch(&shim_jiffies, ticks, __ATOMIC_RELAXED);
	struct work_struct *work;

	mutex_lock(&worker);
	while ((work = dequeue(now)))
		work->run(work);
	mutex_unlock(&worker);
	synchronize_rcu();
}

int kpool_shrinker_register(struct shrinker *shrinker)
{
	if (shim_should_fail())
		return -ENOMEM;
	registered = shrinker;
	return 0;
}

void kpool_shrinker_free(struct shrinker *shrinker)
{
	registered = NULL;
	kfree(shrinker);
}

unsigned long shim_shrink(unsigned long pages)
{
	struct shrink_control control = { .nr_to_scan = pages };
	unsigned long count = registered->count_objects(registered, &control);

	if (!count || count == SHRINK_EMPTY)
		return 0;
	count = registered->scan_objects(registered, &control);
	count = count == SHRINK_STOP ? 0 : count;
	shim_require(control.nr_scanned == count, "a shrinker says how much it has scanned");
	return count;
}
