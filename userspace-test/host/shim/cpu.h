/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The shim's CPUs: marked accesses, contexts, RCU, per-CPU data and locks.
 *
 * A thread runs on the CPU that it names. With preemption off it holds that CPU's lock, so a
 * grace period consists of taking each CPU's lock in turn. The timing build has one thread, on
 * CPU 0, and only counts how deeply preemption is off.
 */
#ifndef SHIM_CPU_H
#define SHIM_CPU_H

#include <pthread.h>
#include <sched.h>

#include "basics.h"

/* Marked accesses are C11 atomics, so that ThreadSanitizer objects to all the others. */

/* At each marked access and barrier, a test may run an interrupt or let another CPU overtake. */
void shim_open_window(void);

#define shim_window() (SHIM_CHECKED ? shim_open_window() : (void)0)

#define barrier()                                    \
	({                                           \
		__asm__ volatile("" : : : "memory"); \
		shim_window();                       \
	})

#ifdef CONFIG_DEBUG_ATOMIC_SLEEP
#define READ_ONCE(place) (shim_window(), __atomic_load_n(&(place), __ATOMIC_RELAXED))
#define WRITE_ONCE(place, value) \
	(shim_window(), __atomic_store_n(&(place), value, __ATOMIC_RELAXED))
#else
/* The compiler does not fold an atomic access into its address arithmetic, as it does these. */
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) ((void)(*(volatile __typeof__(place) *)&(place) = (value)))
#endif

#ifdef SHIM_TSAN
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);

#define data_race(read)                                       \
	({                                                    \
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__); \
		__auto_type shim_racy = (read);               \
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);   \
		shim_racy;                                    \
	})
#else
#define data_race(read) (read)
#endif

#define smp_load_acquire(pointer)                                                     \
	({                                                                            \
		__auto_type shim_loaded = __atomic_load_n(pointer, __ATOMIC_ACQUIRE); \
		shim_window();                                                        \
		shim_loaded;                                                          \
	})
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define xchg(pointer, value) __atomic_exchange_n(pointer, value, __ATOMIC_SEQ_CST)
#define cmpxchg __sync_val_compare_and_swap
#define try_cmpxchg(pointer, old, value)                                                          \
	(shim_window(), __atomic_compare_exchange_n(pointer, old, value, false, __ATOMIC_SEQ_CST, \
						    __ATOMIC_RELAXED))

typedef struct {
	int value;
} atomic_t;

typedef struct {
	long value;
} atomic_long_t, atomic64_t;

#define shim_add(atomic, amount, order) \
	__atomic_add_fetch(&(atomic)->value, amount, __ATOMIC_##order)

#define atomic_read(atomic) READ_ONCE((atomic)->value)
#define atomic_read_acquire(atomic) smp_load_acquire(&(atomic)->value)
#define atomic_set(atomic, to) WRITE_ONCE((atomic)->value, to)
#define atomic_add(amount, atomic) ((void)shim_add(atomic, amount, RELAXED))
#define atomic_inc(atomic) atomic_add(1, atomic)
#define atomic_inc_return(atomic) shim_add(atomic, 1, SEQ_CST)
#define atomic_dec_return_release(atomic) shim_add(atomic, -1, RELEASE)
#define atomic_dec_and_test(atomic) (!shim_add(atomic, -1, SEQ_CST))
#define atomic_long_read atomic_read
#define atomic_long_add atomic_add
#define atomic_long_try_cmpxchg(atomic, old, to) try_cmpxchg(&(atomic)->value, old, to)
#define atomic_long_inc atomic_inc
#define atomic64_inc_return atomic_inc_return

/* Contexts and RCU */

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

/* On PREEMPT_RT, spinlock_t and the slab allocator sleep, and handlers are threads. */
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

/* Per-CPU data. CPU n's copy of a variable lies n units after the first. */

#define SHIM_PERCPU_UNIT 8192UL

#define DECLARE_PER_CPU(type, name) extern __typeof__(type) name
#define DEFINE_PER_CPU(type, name)                                                 \
	char shim_copies_##name[NR_CPUS * SHIM_PERCPU_UNIT] ____cacheline_aligned; \
	DECLARE_PER_CPU(type, name) __attribute__((alias("shim_copies_" #name)))

/* The compiler must not take the result for a part of the first copy. */
static __always_inline void *shim_copy_of(const volatile void *first, int cpu)
{
	unsigned long address = (unsigned long)first + cpu * SHIM_PERCPU_UNIT;

	if (!__builtin_constant_p(cpu) || cpu)
		OPTIMIZER_HIDE_VAR(address);
	return (void *)address;
}

#define per_cpu_ptr(pointer, cpu) ((__typeof__(&*(pointer)))shim_copy_of(pointer, cpu))
#define per_cpu(variable, cpu) (*per_cpu_ptr(&(variable), cpu))
#define raw_cpu_ptr(pointer) per_cpu_ptr(pointer, smp_processor_id())
#define this_cpu_ptr(pointer) \
	(shim_require(shim_task.preempt_count, "this CPU stays this CPU"), raw_cpu_ptr(pointer))

/* In the kernel this is one instruction, so nothing else on this CPU may come between its steps. */
#define SHIM_THIS_CPU(variable, update)                            \
	({                                                         \
		__auto_type shim_place = raw_cpu_ptr(&(variable)); \
		__typeof__(variable) shim_old;                     \
		unsigned long shim_flags = 0;                      \
                                                                   \
		if (SHIM_CHECKED)                                  \
			local_irq_save(shim_flags);                \
		shim_old = READ_ONCE(*shim_place);                 \
		WRITE_ONCE(*shim_place, update);                   \
		if (SHIM_CHECKED)                                  \
			local_irq_restore(shim_flags);             \
		shim_old;                                          \
	})

#define this_cpu_read(variable) READ_ONCE(*raw_cpu_ptr(&(variable)))
#define this_cpu_write(variable, value) ((void)SHIM_THIS_CPU(variable, value))
#define this_cpu_xchg(variable, value) SHIM_THIS_CPU(variable, value)
#define this_cpu_cmpxchg(variable, old, value) \
	SHIM_THIS_CPU(variable, shim_old == (old) ? (value) : shim_old)
#define this_cpu_add(variable, amount) ((void)SHIM_THIS_CPU(variable, shim_old + (amount)))
#define this_cpu_sub(variable, amount) this_cpu_add(variable, -(amount))
#define this_cpu_inc(variable) this_cpu_add(variable, 1)
#define this_cpu_dec(variable) this_cpu_add(variable, -1)

/* Locks. In the timing build they have the size and the uncontended cost of the kernel's. */

void shim_wait_for(pthread_mutex_t *mutex);

#ifdef CONFIG_DEBUG_ATOMIC_SLEEP
typedef struct {
	pthread_mutex_t mutex;
	const struct shim_task *owner;
} spinlock_t;

static inline bool shim_holds(const spinlock_t *lock)
{
	return __atomic_load_n(&lock->owner, __ATOMIC_RELAXED) == &shim_task;
}

static inline bool shim_take(spinlock_t *lock, bool wait)
{
	shim_require(!wait || !shim_holds(lock), "no lock is taken twice");
	if (wait)
		shim_wait_for(&lock->mutex);
	else if (pthread_mutex_trylock(&lock->mutex))
		return false;
	__atomic_store_n(&lock->owner, &shim_task, __ATOMIC_RELAXED);
	return true;
}

static inline void shim_drop(spinlock_t *lock)
{
	shim_require(shim_holds(lock), "only its holder drops a lock");
	__atomic_store_n(&lock->owner, NULL, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&lock->mutex);
}
#else
typedef struct {
	int taken;
} spinlock_t;

#define shim_holds(lock) ((lock)->taken)

static __always_inline bool shim_take(spinlock_t *lock, bool wait)
{
	return !cmpxchg(&lock->taken, 0, 1);
}

static __always_inline void shim_drop(spinlock_t *lock)
{
	smp_store_release(&lock->taken, 0);
}
#endif

typedef spinlock_t raw_spinlock_t;

#define spin_lock_init(lock) memset(lock, 0, sizeof(spinlock_t))
#define raw_spin_lock_init spin_lock_init

/* The core takes these only with interrupts off. */
#define raw_spin_lock(lock) \
	(shim_require(shim_task.irqs_off, "interrupts are off"), (void)shim_take(lock, true))
#define raw_spin_unlock shim_drop

#define raw_spin_lock_irqsave(lock, flags)  \
	({                                  \
		unsigned long shim_saved;   \
                                            \
		local_irq_save(shim_saved); \
		shim_take(lock, true);      \
		(flags) = shim_saved;       \
	})
#define raw_spin_unlock_irqrestore(lock, flags)     \
	({                                          \
		unsigned long shim_saved = (flags); \
                                                    \
		shim_drop(lock);                    \
		local_irq_restore(shim_saved);      \
	})

/* As on PREEMPT_RT, a spinlock_t does not hold the CPU, and so delays no grace period. */
#define spin_lock_irqsave(lock, flags)                                                   \
	(shim_might_sleep_on_rt(), (flags) = shim_task.irqs_off, shim_task.irqs_off = 1, \
	 shim_task.cannot_sleep++, (void)shim_take(lock, true))
#define spin_unlock_irqrestore(lock, flags) \
	(shim_drop(lock), shim_task.cannot_sleep--, (void)(shim_task.irqs_off = (int)(flags)))

struct mutex {
	union {
		spinlock_t lock;
		long kernel_size[4];
	};
};

#define DEFINE_MUTEX(name) struct mutex name
#define mutex_init(mutex) spin_lock_init(&(mutex)->lock)
#define mutex_destroy(mutex) shim_require(!shim_holds(&(mutex)->lock), "a mutex ends unlocked")
#define mutex_lock(mutex) (might_sleep(), (void)shim_take(&(mutex)->lock, true))
#define mutex_trylock(mutex) shim_take(&(mutex)->lock, false)
#define mutex_unlock(mutex) shim_drop(&(mutex)->lock)

#define wait_var_event(variable, condition) \
	for (might_sleep(); !(condition);)  \
	sched_yield()
#define wake_up_var(variable) ((void)(variable))

struct lock_class_key {
};

#define lockdep_set_class(lock, key) ((void)(key))
#define lockdep_is_held(lock) shim_holds((const spinlock_t *)(lock))
#define lockdep_assert_held(lock) shim_require(lockdep_is_held(lock), "the lock is held")

#endif /* SHIM_CPU_H */
