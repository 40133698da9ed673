// SPDX-License-Identifier: GPL-2.0
/*
 * Each thread has its own random state and its own guard.  A guard is where the handler of
 * SIGBUS and SIGSEGV jumps to while guarded_copy() runs.
 */
#include "memory.h"

#include <setjmp.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runner.h"

/* Odd, with its bits well spread: multiples of it differ in every byte. */
#define SPREAD 0x9e3779b97f4a7c15ULL

static _Thread_local unsigned short random_state[3];
static _Thread_local sigjmp_buf *volatile guard;

void seed_random(uint64_t seed)
{
	seed *= SPREAD;
	memcpy(random_state, &seed, sizeof(random_state));
}

uint64_t random_word(void)
{
	uint64_t high = (uint32_t)jrand48(random_state);

	return high << 32 | (uint32_t)jrand48(random_state);
}

uint64_t random_below(uint64_t bound)
{
	return (random_word() >> 8) % bound;
}

bool one_in(unsigned int chances)
{
	return !random_below(chances);
}

uint64_t random_size(unsigned int bits)
{
	return 1 + random_below(1ULL << random_below(bits + 1));
}

static uint64_t pattern_at(size_t distance, uint64_t key)
{
	return (key + 1) * SPREAD + distance;
}

void fill(void *memory, size_t bytes, uint64_t key)
{
	uint64_t word;
	size_t at;

	for (at = 0; bytes - at >= sizeof(word); at += sizeof(word)) {
		word = pattern_at(at, key);
		memcpy((char *)memory + at, &word, sizeof(word));
	}
	word = pattern_at(at, key);
	memcpy((char *)memory + at, &word, bytes - at);
}

bool is_filled(const void *memory, size_t bytes, uint64_t key)
{
	uint64_t word;
	size_t at;

	for (at = 0; bytes - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, (const char *)memory + at, sizeof(word));
		if (word != pattern_at(at, key))
			return false;
	}
	word = pattern_at(at, key);
	return !memcmp((const char *)memory + at, &word, bytes - at);
}

void *filled(void *memory, size_t bytes, int value)
{
	require(memory);
	return memset(memory, value, bytes);
}

bool all_bytes_are(const void *memory, size_t bytes, int value)
{
	const unsigned char *first = memory;

	require(first);
	return *first == (unsigned char)value && !memcmp(first, first + 1, bytes - 1);
}

bool is_zero(const void *memory, size_t bytes)
{
	return all_bytes_are(memory, bytes, 0);
}

static void on_fault(int number)
{
	if (guard)
		siglongjmp(*guard, number);
	/* Nobody expected it: the access is tried again, and ends the process. */
	signal(number, SIG_DFL);
}

int guarded_copy(void *to, const void *from, size_t bytes)
{
	const struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };
	sigjmp_buf here;
	int number;

	/* Every time, since cmocka sets its own handlers for each test. */
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	number = sigsetjmp(here, 0);
	if (!number) {
		guard = &here;
		atomic_signal_fence(memory_order_seq_cst);
		memcpy(to, from, bytes);
		atomic_signal_fence(memory_order_seq_cst);
	}
	guard = NULL;
	return number;
}

int read_signal(const void *byte)
{
	static _Thread_local char sink;

	return guarded_copy(&sink, byte, 1);
}

int write_signal(void *byte)
{
	return guarded_copy(byte, "w", 1);
}

static void ignore_signal(int number __attribute__((unused)))
{
}

int try_poison(char *byte)
{
	/* The kernel may signal the caller at once, and would override SIG_IGN. */
	struct sigaction quiet = { .sa_handler = ignore_signal }, former;
	int err;

	*byte = 1;
	sigaction(SIGBUS, &quiet, &former);
	err = madvise(byte - (uintptr_t)byte % PAGE, PAGE, MADV_HWPOISON) ? -errno : 0;
	sigaction(SIGBUS, &former, NULL);
	return err;
}
