// SPDX-License-Identifier: GPL-2.0
/*
 * When things run on the shim: CPUs, interrupts, grace periods, work and the shrinker.
 *
 * Nothing happens by itself. An interrupt is a call that a thread makes at one of its marked
 * accesses, and the workqueue and the shrinker run on the thread that asks for them. A test
 * therefore decides the order of events.
 */
#include "shim.h"
#include "compat.h"

__thread struct shim_task shim_task;
__thread struct shim_faults shim_faults;
__thread unsigned long shim_grace_periods;
int nr_cpu_ids = NR_CPUS;

static pthread_mutex_t cpu_locks[NR_CPUS];
static __thread int cpu_holds;
static unsigned long periods_begun, last_period_ended;

#ifdef SHIM_TSAN
extern char __start___sancov_cntrs[], __stop___sancov_cntrs[];

void AnnotateBenignRaceSized(const char *file, int line, void *start, size_t size, const char *why);

__attribute__((constructor)) static void excuse_the_fuzzer(void)
{
	AnnotateBenignRaceSized(__FILE__, __LINE__, __start___sancov_cntrs,
				__stop___sancov_cntrs - __start___sancov_cntrs, "branch counters");
}
#endif

void shim_run_on(int cpu)
{
	shim_require(!cpu_holds && cpu < nr_cpu_ids,
		     "a task moves to a CPU that exists, when it can");
	shim_task.cpu = cpu;
}

void shim_wait_for(pthread_mutex_t *mutex)
{
	if (shim_faults.blocking) {
		if (!pthread_mutex_trylock(mutex))
			return;
		shim_faults.blocking();
	}
	pthread_mutex_lock(mutex);
}

void shim_hold_cpu(void)
{
	if (!cpu_holds++)
		shim_wait_for(&cpu_locks[shim_task.cpu]);
}

void shim_release_cpu(void)
{
	if (!--cpu_holds)
		pthread_mutex_unlock(&cpu_locks[shim_task.cpu]);
}

void synchronize_rcu(void)
{
	struct rcu_head *retired = shim_take_retired();
	unsigned long number = __atomic_add_fetch(&periods_begun, 1, __ATOMIC_SEQ_CST);
	int cpu;

	might_sleep();
	for_each_possible_cpu(cpu)
	{
		shim_wait_for(&cpu_locks[cpu]);
		pthread_mutex_unlock(&cpu_locks[cpu]);
	}
	shim_free_retired(retired);
	shim_grace_periods++;
	__atomic_store_n(&last_period_ended, number, __ATOMIC_SEQ_CST);
}

unsigned long start_poll_synchronize_rcu(void)
{
	return __atomic_load_n(&periods_begun, __ATOMIC_SEQ_CST);
}

bool poll_state_synchronize_rcu(unsigned long cookie)
{
	return __atomic_load_n(&last_period_ended, __ATOMIC_SEQ_CST) > cookie;
}

void shim_open_window(void)
{
	if (shim_faults.window)
		shim_faults.window();
	/* Interrupts nest two deep, as a hard interrupt may come upon a soft one. */
	if (!shim_faults.interrupt || shim_task.irqs_off || shim_task.interrupts >= 2)
		return;
	shim_task.interrupts++;
	shim_task.cannot_sleep++;
	shim_faults.interrupt();
	shim_task.cannot_sleep--;
	shim_task.interrupts--;
}

/* Time, the workqueue and the shrinker */

struct workqueue_struct {
	char unused;
};

/* As in the kernel, the count wraps soon after it starts. */
unsigned long shim_jiffies = -2UL * HZ;

static struct shrinker *registered;

/* Held while an item runs. It comes before the allocators' locks, and queue_lock after them. */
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
