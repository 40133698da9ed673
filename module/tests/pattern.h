/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Patterns and seeded numbers for the test modules. Memory is filled with a byte that is never
 * zero and depends on a tag, so that an overlap, a wipe or an early reuse shows.
 */
#ifndef KPOOL_TESTS_PATTERN_H
#define KPOOL_TESTS_PATTERN_H

#include <linux/prandom.h>
#include <linux/string.h>

static inline u8 pattern_byte(unsigned long tag)
{
	return 1 + tag % U8_MAX;
}

static inline void pattern_fill(void *memory, size_t size, unsigned long tag)
{
	memset(memory, pattern_byte(tag), size);
}

static inline bool pattern_intact(const void *memory, size_t size, unsigned long tag)
{
	return !memchr_inv(memory, pattern_byte(tag), size);
}

static inline u32 random_below(struct rnd_state *random, u32 bound)
{
	return prandom_u32_state(random) % bound;
}

/* From 1 to 2^@max_shift, each power of two about as likely as the next. */
static inline size_t random_size(struct rnd_state *random, unsigned int max_shift)
{
	return 1 + random_below(random, 2U << random_below(random, max_shift));
}

#endif /* KPOOL_TESTS_PATTERN_H */
