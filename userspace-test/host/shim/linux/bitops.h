/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SHIM_LINUX_BITOPS_H
#define SHIM_LINUX_BITOPS_H

#include <linux/compiler.h>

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

#endif /* SHIM_LINUX_BITOPS_H */
