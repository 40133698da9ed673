/* SPDX-License-Identifier: GPL-2.0 */
/* How a test or a benchmark drives the shim's kernel. */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include <linux/kernel.h>

/* Each thread has its own faults. All zero means a healthy machine. */
struct shim_faults {
	unsigned long fail_nth; /* counts allocations down; the one that reaches 0 fails */
	bool fail_rest; /* and so do all after it */
	unsigned long injected; /* how many have failed so */
	size_t longest_contiguous; /* fragmented RAM: longer kmalloc() calls fail */
	const char *user_end; /* user copies fault from here on */
	void (*interrupt)(void); /* called wherever a handler could run */
	void (*window)(void); /* the same, but with interrupts off too */
	void (*blocking)(void); /* called before waiting for a lock or a grace period */
};

extern __thread struct shim_faults shim_faults;

/* Counts as one allocation, and says whether it is to fail. */
bool shim_should_fail(void);

/* The bytes held from the system, with its rounding. Exact only under a sanitizer. */
size_t shim_system_bytes(void);

/* The call_rcu() callbacks that have yet to run. What they will free still counts above. */
extern unsigned long shim_callbacks_pending;

/* Moves this thread, which has preemption on. */
void shim_run_on(int cpu);

/* Lets time pass, runs the work that is due on this thread, and ends a grace period. */
void shim_advance(unsigned long ticks);
bool shim_work_pending(void);

/* How many grace periods this thread has waited for. */
extern __thread unsigned long shim_grace_periods;

/* Asks the shrinker for @pages, and returns how many it gave. */
unsigned long shim_shrink(unsigned long pages);

/* The lines that this thread has logged, and the last of them. */
extern __thread unsigned long shim_log_lines;
extern __thread char shim_log_line[256];

/* Whether KASAN would report an access to any of these bytes. */
bool shim_poisoned(const void *start, size_t size);

/* For the shim itself: what waits for a grace period, and freeing it after one. */
struct rcu_head *shim_take_retired(void);
void shim_free_retired(struct rcu_head *head);

#endif /* SHIM_SHIM_H */
