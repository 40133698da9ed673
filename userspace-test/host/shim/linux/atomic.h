/* SPDX-License-Identifier: GPL-2.0 */
/* Marked accesses are C11 atomics, so that ThreadSanitizer objects to all the others. */
#ifndef SHIM_LINUX_ATOMIC_H
#define SHIM_LINUX_ATOMIC_H

#include <linux/compiler.h>

/* Around each marked access and barrier, a test may have something else happen. */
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

#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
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

#endif /* SHIM_LINUX_ATOMIC_H */
