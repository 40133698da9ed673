/* SPDX-License-Identifier: GPL-2.0 */
/* Locks. For timing they have the size and the uncontended cost of the kernel's. */
#ifndef SHIM_LINUX_SPINLOCK_H
#define SHIM_LINUX_SPINLOCK_H

#include <pthread.h>
#include <sched.h>

#include <linux/preempt.h>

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

#define DEFINE_SPINLOCK(name) spinlock_t name
#define spin_lock_init(lock) memset(lock, 0, sizeof(spinlock_t))
#define raw_spin_lock_init spin_lock_init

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

/* As on PREEMPT_RT, where this is the weaker lock: it does not hold the CPU. */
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

#endif /* SHIM_LINUX_SPINLOCK_H */
