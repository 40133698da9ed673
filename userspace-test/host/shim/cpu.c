// SPDX-License-Identifier: GPL-2.0
/* CPUs, interrupts and grace periods. */
#include "shim.h"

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
	/* Two deep, as a hard interrupt may come upon a soft one. */
	if (!shim_faults.interrupt || shim_task.irqs_off || shim_task.interrupts >= 2)
		return;
	shim_task.interrupts++;
	shim_task.cannot_sleep++;
	shim_faults.interrupt();
	shim_task.cannot_sleep--;
	shim_task.interrupts--;
}
