// SPDX-License-Identifier: GPL-2.0
/*
 * The clock, the random numbers and the output that measure.h describes. A figure is one line of
 * five fields: the workload, the row, the allocator, the value and its unit.
 */
#include "measure.h"

#ifdef __KERNEL__
#define read_clock ktime_get_ns
#define take_array vmalloc
#define give_array vfree
#else
#include <stdarg.h>
#include <sys/wait.h>
#include <time.h>

#define take_array malloc
#define give_array free

static uint64_t read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void bench_read_turns(int argc, char **argv)
{
	if (argc < 3)
		bench_fail("give the number of turns, and some workloads");
	bench_turns = strtoul(argv[1], NULL, 10);
}

void await_child(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "waitpid");
	if (status)
		bench_fail("a child ended with status %#x", status);
}
#endif

unsigned int bench_turns = 2;

static const char *current_workload;
static char current_row[80];
static uint64_t random_state, paused_at, paused_for;

void bench_run(const struct workload *table, size_t count, const char *name)
{
	if (!bench_turns)
		bench_fail("there must be at least one turn");
	for (size_t i = 0; i < count; i++) {
		if (strcmp(name, table[i].name) != 0)
			continue;
		current_workload = name;
		random_state = 1;
		bench_row("%s", name);
		table[i].run();
		return;
	}
	bench_fail("no workload is called %s", name);
}

void *bench_array(size_t count, size_t size)
{
	void *array = bench_use(take_array(count * size + sizeof(uint32_t)), 0);

	return memset(array, 0, count * size);
}

void bench_array_free(void *array)
{
	give_array(array);
}

/* A linear congruential generator, so that the kernel and a process draw the same numbers. */
uint32_t bench_random(uint32_t low, uint32_t high)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return low + ((random_state >> 32) * ((uint64_t)high - low + 1) >> 32);
}

/* Each doubling of the size is equally likely, and so is each size within it. */
uint32_t bench_size(uint32_t low, uint32_t high)
{
	uint32_t doublings, least, size;

	if (low == high)
		return low;
	doublings = 31 - __builtin_clz((high - 1) / low);
	do {
		least = low << bench_random(0, doublings);
		size = bench_random(least, 2 * least - 1);
	} while (size > high);
	return size;
}

size_t bench_sizes_in(size_t bytes, uint32_t low, uint32_t high)
{
	size_t samples = 65536, sum = 0;

	for (size_t i = 0; i < samples; i++)
		sum += bench_size(low, high);
	return bytes * samples / sum;
}

uint64_t bench_now(void)
{
	return read_clock() - paused_for;
}

void bench_pause(void)
{
	paused_at = read_clock();
}

void bench_resume(void)
{
	paused_for += read_clock() - paused_at;
}

void bench_row(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(current_row, sizeof(current_row), format, arguments);
	va_end(arguments);
}

void bench_figure(const char *allocator, int64_t amount, int64_t per, const char *unit)
{
	bench_print("%s\t%s\t%s\t%llde-3\t%s\n", current_workload, current_row, allocator,
		    (long long)(amount * 1000 / per), unit);
}

void bench_cost(const char *allocator, int64_t picoseconds)
{
	bench_figure(allocator, picoseconds, 1000, "time");
}

static void call_nothing(size_t size)
{
}

static int64_t time_call(const struct call *call, void (*function)(size_t size))
{
	uint64_t start, done = 0;

	/* Hiding the function keeps the empty call as dear as the others. */
	__asm__("" : "+r"(function));
	function(call->size);
	bench_yield();
	start = bench_now();
	do {
		function(call->size);
	} while (++done < call->repeats);
	return bench_since(start, done * call->operations);
}

void bench_calls(const struct call *calls, size_t count)
{
	for (const struct call *call = calls; call < calls + count; call++) {
		int64_t loop = 0, ours = 0, theirs = 0;

		for (unsigned int turn = 0; turn < bench_turns; turn++) {
			bench_keep_best(&loop, time_call(call, call_nothing));
			bench_keep_best(&ours, time_call(call, call->ours));
			if (call->peer)
				bench_keep_best(&theirs, time_call(call, call->theirs));
		}
		if (call->size)
			bench_row("%s-%zu", call->name, call->size);
		else
			bench_row("%s", call->name);
		bench_cost("kpool", ours - loop);
		if (call->peer)
			bench_cost(call->peer, theirs - loop);
	}
}
