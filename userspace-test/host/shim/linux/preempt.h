/* SPDX-License-Identifier: GPL-2.0 */
/*
 * CPUs, contexts and RCU.
 *
 * A thread runs on the CPU that it names. With preemption off it holds that
 * CPU's lock, and a grace period is taking each CPU's lock in turn. The timing
 * build has one thread, on CPU 0, and only counts.
 */
#ifndef SHIM_LINUX_PREEMPT_H
#define SHIM_LINUX_PREEMPT_H

#include <linux/atomic.h>

#define NR_CPUS 4

struct shim_task {
	int cpu;
	int preempt_count;
	int irqs_off;
	int cannot_sleep; /* for a reason that PREEMPT_RT lets allocate */
	int interrupts; /* nested handlers */
};

extern __thread struct shim_task shim_task __attribute__((tls_model("local-exec")));
extern int nr_cpu_ids;

void shim_hold_cpu(void);
void shim_release_cpu(void);
void synchronize_rcu(void);
/* A cookie is the number of grace periods that have begun. */
unsigned long start_poll_synchronize_rcu(void);
bool poll_state_synchronize_rcu(unsigned long cookie);

#define smp_processor_id() (SHIM_CHECKED ? shim_task.cpu : 0)
#define num_possible_cpus() ((unsigned int)nr_cpu_ids)
#define for_each_possible_cpu(cpu) for ((cpu) = 0; (cpu) < nr_cpu_ids; (cpu)++)

static __always_inline void preempt_disable(void)
{
	if (!shim_task.preempt_count++ && SHIM_CHECKED)
		shim_hold_cpu();
	barrier();
}

static __always_inline void preempt_enable(void)
{
	barrier();
	if (!--shim_task.preempt_count && SHIM_CHECKED)
		shim_release_cpu();
}

#define local_irq_save(flags) \
	((flags) = shim_task.irqs_off, shim_task.irqs_off = 1, preempt_disable())
#define local_irq_restore(flags) (shim_task.irqs_off = (int)(flags), preempt_enable())

#define might_sleep()                                                     \
	shim_require(!shim_task.preempt_count && !shim_task.cannot_sleep, \
		     "no sleep in atomic context")
#define cond_resched() might_sleep()

/* There, spinlock_t and the slab allocator sleep, and handlers are threads. */
#define shim_might_sleep_on_rt()                                       \
	shim_require(!shim_task.preempt_count || shim_task.interrupts, \
		     "no sleeping lock with preemption off, for PREEMPT_RT")

/* A reader holds its CPU too, but unlike preempt_disable() it may take a spinlock_t. */
#define rcu_read_lock() (SHIM_CHECKED ? shim_hold_cpu() : (void)0, (void)shim_task.cannot_sleep++)
#define rcu_read_unlock() (shim_task.cannot_sleep--, SHIM_CHECKED ? shim_release_cpu() : (void)0)
#define synchronize_rcu_expedited synchronize_rcu
#define rcu_barrier synchronize_rcu
#define cond_synchronize_rcu(cookie) \
	(poll_state_synchronize_rcu(cookie) ? (void)0 : synchronize_rcu())
#define rcu_assign_pointer(place, value) smp_store_release(&(place), value)
#define RCU_INIT_POINTER WRITE_ONCE
#define rcu_dereference(place) (SHIM_CHECKED ? smp_load_acquire(&(place)) : READ_ONCE(place))
#define rcu_dereference_sched(place)                                           \
	(shim_require(shim_task.preempt_count, "readers have preemption off"), \
	 rcu_dereference(place))
#define rcu_dereference_protected(place, held) (shim_require(held, "the lock is held"), (place))

struct rcu_head {
	struct rcu_head *next;
	void *object; /* to free; or a function to call, with its top bit set */
};

void call_rcu(struct rcu_head *head, void (*callback)(struct rcu_head *head));

#endif /* SHIM_LINUX_PREEMPT_H */
