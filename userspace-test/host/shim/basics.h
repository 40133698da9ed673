/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The part of the shim that needs no state: the kernel's types, annotations, arithmetic, sizes
 * and bit operations, as far as the allocators use them.
 */
#ifndef SHIM_BASICS_H
#define SHIM_BASICS_H

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef u64 dma_addr_t;

#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define U64_MAX ULLONG_MAX
#define BITS_PER_LONG 64

/* An option that is on expands to 1; one that is off stays its own long name. */
#define SHIM_STRING(text) #text
#define IS_ENABLED(option) (sizeof(SHIM_STRING(option)) == sizeof("1"))

/* The builds that assert the kernel's rules, run threads and inject faults. */
#define SHIM_CHECKED IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP)

#define __user
#define __percpu
#define __rcu
#define array_index_nospec(index, size) (index)
#define __ro_after_init
#define __acquires(lock)
#define __releases(lock)
#define __must_hold(lock)
#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define __maybe_unused __attribute__((__unused__))
#define __must_check __attribute__((__warn_unused_result__))
#define __printf(format, first) __attribute__((__format__(__printf__, format, first)))
#define noinline __attribute__((__noinline__))
#define L1_CACHE_BYTES 64
#define ____cacheline_aligned __aligned(L1_CACHE_BYTES)

#define INDIRECT_CALL_1(function, expected, ...) function(__VA_ARGS__)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define OPTIMIZER_HIDE_VAR(variable) __asm__("" : "+r"(variable))
#define static_assert(condition, ...) _Static_assert(condition, #condition)
#define EXPORT_SYMBOL_GPL(symbol) static_assert(sizeof(&(symbol)))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof *(array))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations. */
#define struct_group_tagged(tag, name, members) \
	union {                                 \
		struct {                        \
			members                 \
		};                              \
		struct tag {                    \
			members                 \
		} name;                         \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define SHIM_PICK(a, relation, b)                                                               \
	({                                                                                      \
		__auto_type shim_pair =                                                         \
			(struct { __typeof__((a) + (b)) first, second; }){ (a), (b) };          \
		shim_pair.first relation shim_pair.second ? shim_pair.first : shim_pair.second; \
	})
#define min(a, b) SHIM_PICK(a, <, b)
#define max(a, b) SHIM_PICK(a, >, b)
#define min_t(type, a, b) ((type)min((type)(a), (type)(b)))
#define max_t(type, a, b) ((type)max((type)(a), (type)(b)))
#define clamp(value, low, high) min(max(value, low), high)

#define ALIGN_DOWN(value, unit) ((value) & -(__typeof__(value))(unit))
#define ALIGN(value, unit) ALIGN_DOWN((value) + ((__typeof__(value))(unit)-1), unit)
#define IS_ALIGNED(value, unit) (ALIGN_DOWN(value, unit) == (value))
#define DIV_ROUND_UP(value, divisor) (((value) + (divisor)-1) / (divisor))

#define check_add_overflow __builtin_add_overflow
#define check_mul_overflow __builtin_mul_overflow

static inline size_t size_add(size_t a, size_t b)
{
	return check_add_overflow(a, b, &a) ? SIZE_MAX : a;
}

static inline size_t size_mul(size_t a, size_t b)
{
	return check_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

/* A broken rule of the kernel's ends the program. */
__attribute__((__noreturn__)) void shim_broken(const char *rule, const char *file, int line);

#define shim_require(condition, rule) \
	(SHIM_CHECKED && !(condition) ? shim_broken(rule, __FILE__, __LINE__) : (void)0)

/* Sizes */

#define SZ_1K (1 << 10)
#define SZ_2K (2 << 10)
#define SZ_4K (4 << 10)
#define SZ_8K (8 << 10)
#define SZ_16K (16 << 10)
#define SZ_32K (32 << 10)
#define SZ_64K (64 << 10)
#define SZ_128K (128 << 10)
#define SZ_256K (256 << 10)
#define SZ_512K (512 << 10)
#define SZ_1M (1 << 20)
#define SZ_2M (2 << 20)
#define SZ_4M (4 << 20)
#define SZ_8M (8 << 20)
#define SZ_16M (16 << 20)
#define SZ_64M (64 << 20)
#define SZ_1G (1 << 30)

#define PAGE_SHIFT 12
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_ALIGN(bytes) ALIGN(bytes, PAGE_SIZE)

/* Bits */

#define BIT(bit) (1UL << (bit))
#define __ffs(word) ((unsigned long)__builtin_ctzl(word))
#define __fls(word) ((unsigned long)(BITS_PER_LONG - 1 - __builtin_clzl(word)))
#define ilog2(value) ((int)__fls(value))
#define rounddown_pow_of_two(value) BIT(__fls(value))
#define roundup_pow_of_two(value) rounddown_pow_of_two(2 * (value)-1)

static inline bool is_power_of_2(unsigned long value)
{
	return value && !(value & (value - 1));
}

#define GOLDEN_RATIO_64 0x61c8864680b583ebULL

#define BIT_WORD(bit) ((bit) / BITS_PER_LONG)
#define BIT_MASK(bit) BIT((bit) % BITS_PER_LONG)
#define BITMAP_FIRST_WORD_MASK(bit) (-BIT((bit) % BITS_PER_LONG))
#define DECLARE_BITMAP(name, bits) unsigned long name[DIV_ROUND_UP(bits, BITS_PER_LONG)]

static inline bool test_bit(unsigned long bit, const unsigned long *map)
{
	return map[bit / BITS_PER_LONG] & BIT(bit % BITS_PER_LONG);
}

static inline void __set_bit(unsigned long bit, unsigned long *map)
{
	map[bit / BITS_PER_LONG] |= BIT(bit % BITS_PER_LONG);
}

static inline void __clear_bit(unsigned long bit, unsigned long *map)
{
	map[bit / BITS_PER_LONG] &= ~BIT(bit % BITS_PER_LONG);
}

static inline unsigned long find_next_bit(const unsigned long *map, unsigned long bits,
					  unsigned long bit)
{
	for (; bit < bits; bit = ALIGN(bit + 1, BITS_PER_LONG)) {
		unsigned long rest = map[bit / BITS_PER_LONG] >> bit % BITS_PER_LONG;

		if (rest)
			return min(bit + __ffs(rest), bits);
	}
	return bits;
}

#define bitmap_empty(map, bits) (find_next_bit(map, bits, 0) == (bits))
#define for_each_set_bit(bit, map, bits) \
	for ((bit) = 0; ((bit) = find_next_bit(map, bits, bit)) < (bits); (bit)++)

#endif /* SHIM_BASICS_H */
