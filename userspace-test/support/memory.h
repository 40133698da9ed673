/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Seeded random numbers, patterns that show whether memory was disturbed, and ways to
 * touch memory that may not be there.  Nothing here asserts through cmocka, so any
 * thread may use it.
 */
#ifndef SUPPORT_MEMORY_H
#define SUPPORT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define PAGE ((size_t)getpagesize())

/* Each thread has a sequence of its own. */
void seed_random(uint64_t seed);
uint64_t random_word(void);
uint64_t random_below(uint64_t bound);
bool one_in(unsigned int chances);
/* From 1 to 2^@bits, each power of two as likely as the next. */
uint64_t random_size(unsigned int bits);

/* The pattern depends on @key and on the distance from @memory. */
void fill(void *memory, size_t bytes, uint64_t key);
bool is_filled(const void *memory, size_t bytes, uint64_t key);

/* As memset(), but a NULL from a failed allocation ends the process. */
void *filled(void *memory, size_t bytes, int value);
bool all_bytes_are(const void *memory, size_t bytes, int value);
bool is_zero(const void *memory, size_t bytes);

/* These return 0, or the signal that the access raised. */
int guarded_copy(void *to, const void *from, size_t bytes);
int read_signal(const void *byte);
int write_signal(void *byte);

/* Has the kernel treat the page of @byte as broken, for good.  Returns 0 or a negative errno. */
int try_poison(char *byte);

#endif
