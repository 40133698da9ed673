/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the benchmarks measure and report, in the kernel and in a process alike.
 *
 * Each folder here is one program. kernel/ is a module, native/ links the allocators into user
 * space, and the others run in a guest. Each has a table of workloads, and runs those that it
 * is asked for. A workload prints rows, and a row has a figure for each allocator. A failure
 * ends the program, and in the module the guest, so no caller handles one.
 */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#ifdef __KERNEL__
#include <linux/delay.h>
#include <linux/ktime.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#define bench_fail(format, ...) panic("kpool_bench: " format "\n", ##__VA_ARGS__)
#define bench_print(format, ...) pr_info("bench:" format, ##__VA_ARGS__)
#define bench_yield() cond_resched()
#define bench_sleep(seconds) ssleep(seconds)
#else
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define bench_fail(...) errx(EXIT_FAILURE, __VA_ARGS__)
#define bench_print(...) (printf(__VA_ARGS__), fflush(stdout))
#define bench_yield() ((void)0)
#define bench_sleep(seconds) sleep(seconds)

/* Every program's command line is TURNS WORKLOAD...  This reads the first into bench_turns. */
void bench_read_turns(int argc, char **argv);
/* Waits for a child, or for any if @child is -1.  The child must succeed. */
void await_child(pid_t child);
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE_BYTES (4 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct workload {
	const char *name;
	void (*run)(void);
};

/* How often each allocator is timed on a row. The best turn counts. */
extern unsigned int bench_turns;

void bench_run(const struct workload *table, size_t count, const char *name);

/* Zeroed memory for the benchmark's own use, with every page touched. */
void *bench_array(size_t count, size_t size);
void bench_array_free(void *array);

/* Both ends are included. Every workload starts the same sequence afresh. */
uint32_t bench_random(uint32_t low, uint32_t high);
/* The same, but skewed towards @low, as real sizes are. */
uint32_t bench_size(uint32_t low, uint32_t high);
/* About how many such sizes add up to @bytes. */
size_t bench_sizes_in(size_t bytes, uint32_t low, uint32_t high);

/* Nanoseconds, not counting the time between bench_pause() and bench_resume(). */
uint64_t bench_now(void);
void bench_pause(void);
void bench_resume(void);

/* Picoseconds for each of @count operations since @start. */
static inline int64_t bench_since(uint64_t start, uint64_t count)
{
	return (bench_now() - start) * 1000 / count;
}

/* A best time starts as 0. */
static inline void bench_keep_best(int64_t *best, int64_t cost)
{
	if (!*best || cost < *best)
		*best = cost;
}

/* Names the row that the next figures belong to. */
__attribute__((__format__(__printf__, 1, 2))) void bench_row(const char *format, ...);
void bench_cost(const char *allocator, int64_t picoseconds);
/* Reports @amount divided by @per. */
void bench_figure(const char *allocator, int64_t amount, int64_t per, const char *unit);

/* One of kpool's calls beside its peer. Both functions are given @size. */
struct call {
	const char *name;
	size_t size;
	unsigned int repeats; /* how often a turn calls each function */
	unsigned int operations; /* what the time of one function is divided by */
	void (*ours)(size_t size);
	const char *peer; /* or NULL */
	void (*theirs)(size_t size);
};

void bench_calls(const struct call *calls, size_t count);

/* Writes to a new cell, as any caller would. No allocator's state stays in registers past this. */
static __always_inline void *bench_use(void *cell, size_t size)
{
	if (__builtin_expect(!cell, 0))
		bench_fail("an allocation failed");
	*(uint32_t *)cell = size;
	__asm__ volatile("" : : "r"(cell) : "memory");
	return cell;
}

#endif /* BENCH_MEASURE_H */
