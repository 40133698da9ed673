/* SPDX-License-Identifier: MIT */
/* The macros and arithmetic that all of the library uses. Most are named as in the kernel. */
#ifndef LIBKPOOL_COMMON_H
#define LIBKPOOL_COMMON_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only glibc says whether a program has threads. Elsewhere it is taken to have them. */
#ifdef __GLIBC__
#include <sys/single_threaded.h>
#define single_threaded() __libc_single_threaded
#else
#define single_threaded() false
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define noinline __attribute__((__noinline__))
#define always_inline inline __attribute__((__always_inline__))
#define thread_variable __thread __attribute__((tls_model("initial-exec")))

/* Around C11's relaxed atomics, GCC spends a fifth more instructions. */
#define READ_ONCE(object) (*(const volatile __typeof__(object) *)&(object))
#define WRITE_ONCE(object, value) (*(volatile __typeof__(object) *)&(object) = (value))
#define load_acquire(object) __atomic_load_n(&(object), __ATOMIC_ACQUIRE)
#define store_release(object, value) __atomic_store_n(&(object), value, __ATOMIC_RELEASE)

/* Hides from the compiler where the value of a variable came from. */
#define opaque(variable) __asm__("" : "+r"(variable))

/* The largest pages that a kernel may have, and whether every CPU sets their dirty bits itself. */
#if defined(__x86_64__) || defined(__i386__)
#define PAGE_SIZE_MAX 4096
#define CPU_DIRTIES_PAGES true
#else
#define PAGE_SIZE_MAX 65536
#define CPU_DIRTIES_PAGES false
#endif

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* @a less @b, but not below 0. */
static inline size_t excess(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

static inline size_t round_up(size_t n, size_t power_of_two)
{
	return (n + power_of_two - 1) & -power_of_two;
}

static inline unsigned int log2_floor(unsigned int n)
{
	return sizeof(n) * CHAR_BIT - 1 - __builtin_clz(n);
}

#endif /* LIBKPOOL_COMMON_H */
