/* SPDX-License-Identifier: GPL-2.0 */
/* CPU n's copy of a variable lies n units after the first. */
#ifndef SHIM_LINUX_PERCPU_H
#define SHIM_LINUX_PERCPU_H

#include <linux/preempt.h>
#include <linux/slab.h>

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

/* One instruction in the kernel: no lock, but nothing else on this CPU comes between. */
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
#define this_cpu_write(variable, value) WRITE_ONCE(*raw_cpu_ptr(&(variable)), value)
#define this_cpu_xchg(variable, value) SHIM_THIS_CPU(variable, value)
#define this_cpu_cmpxchg(variable, old, value) \
	SHIM_THIS_CPU(variable, shim_old == (old) ? (value) : shim_old)
#define this_cpu_add(variable, amount) ((void)SHIM_THIS_CPU(variable, shim_old + (amount)))
#define this_cpu_sub(variable, amount) this_cpu_add(variable, -(amount))
#define this_cpu_inc(variable) this_cpu_add(variable, 1)
#define this_cpu_dec(variable) this_cpu_add(variable, -1)

void *shim_alloc_percpu(size_t size, gfp_t gfp);
void free_percpu(void *first);

#define alloc_percpu_gfp(type, gfp) ((type *)shim_alloc_percpu(sizeof(type), gfp))

#endif /* SHIM_LINUX_PERCPU_H */
