// SPDX-License-Identifier: GPL-2.0
/*
 * The workloads on cells that belong to the heap: churn, a map that outlives its filler, and
 * the worst call while a heap grows. Instructions underprice system calls, so those are counted
 * as well, in a pass of their own.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "maps.h"
#include "process.h"

#define MAP_ENTRIES 1000000
#define TRACED_ENTRIES 50000
/* So many calls are timed together in the search for the worst. */
#define WORST_GROUP 10

/* Runs @work in a child, and reports its system calls for each thousand of its @steps. */
static void count_system_calls(void (*work)(void *arg), void *arg, size_t steps)
{
	pid_t child = (pid_t)must_call(fork(), "fork");
	int64_t stops = 0;
	int status;

	if (!child) {
		must_call(ptrace(PTRACE_TRACEME, 0, NULL, NULL), "ptrace");
		raise(SIGSTOP);
		work(arg);
		_exit(EXIT_SUCCESS);
	}
	for (; must_call(waitpid(child, &status, 0), "waitpid") && WIFSTOPPED(status); stops++)
		must_call(ptrace(PTRACE_SYSCALL, child, NULL, NULL), "ptrace");
	if (status)
		bench_fail("a traced child ended with status %#x", status);
	bench_figure("kpool", 1000 * stops / 2, (int64_t)steps, "calls");
}

/* One handle allocates. The other frees, and may be the same. */
struct handles {
	struct kpool *maker, *freer;
	ptrdiff_t distance;
};

static void *open_handles(bool two)
{
	struct handles *handles = bench_array(1, sizeof(*handles));

	handles->maker = new_pool();
	handles->freer = two ? another_handle(handles->maker) : handles->maker;
	handles->distance =
		(char *)kpool_pointer(handles->freer, 1) - (char *)kpool_pointer(handles->maker, 1);
	return handles;
}

static void *open_one_handle(size_t limit)
{
	return open_handles(false);
}

static void *open_two_handles(size_t limit)
{
	return open_handles(true);
}

static void close_handles(void *heap)
{
	struct handles *handles = heap;

	if (handles->freer != handles->maker)
		kpool_close(handles->freer);
	kpool_close(handles->maker);
	bench_array_free(handles);
}

static __always_inline void *kept_alloc(void *heap, size_t size)
{
	return kpool_alloc_kept(((struct handles *)heap)->maker, size);
}

static __always_inline void kept_free(void *heap, void *cell)
{
	const struct handles *handles = heap;

	kpool_free_kept(handles->freer, (char *)cell + handles->distance);
}

DEFINE_LOOPS(kept_loops, kept_alloc, kept_free);

static const struct allocator with_kept[] = {
	{ "kpool", &kept_loops, open_one_handle, close_handles },
	{ "kpool-other-frees", &kept_loops, open_two_handles, close_handles },
};

static void churn_once(void *load)
{
	load_time(load);
}

void bench_kept(void)
{
	struct load load;

	bench_row("kept-churn");
	COMPETE(&churn_shape, &with_kept[0], &with_kept[1], &with_boost);

	load_init(&load, &churn_shape, &with_kept[1], open_two_handles(0));
	load_fill(&load);
	load_draw(&load);
	bench_row("kept-churn-calls");
	count_system_calls(churn_once, &load, churn_shape.steps);
	close_handles(load.heap);
	load_exit(&load);
}

/* Each pass is a process of its own, so the map outlives its filler. */
static void time_pass(const char *row, const struct shared_map *kind, void *map,
		      void (*pass)(void *map, size_t count))
{
	pid_t child = (pid_t)must_call(fork(), "fork");

	if (!child) {
		uint64_t start = bench_now();
		int64_t cost;

		pass(map, MAP_ENTRIES);
		cost = bench_since(start, MAP_ENTRIES);
		bench_row("%s", row);
		bench_cost(kind->name, cost);
		_exit(EXIT_SUCCESS);
	}
	await_child(child);
}

static void measure_map(const struct shared_map *kind)
{
	void *map = kind->open();

	time_pass("map-insert", kind, map, kind->insert);
	bench_row("map-bytes");
	bench_figure(kind->name, (int64_t)kind->usage(map), MAP_ENTRIES, "bytes");
	time_pass("map-erase", kind, map, kind->erase);
	kind->close(map);
}

static void insert_and_erase(void *map)
{
	map_in_kpool.insert(map, TRACED_ENTRIES);
	map_in_kpool.erase(map, TRACED_ENTRIES);
}

void bench_map(void)
{
	void *map;

	measure_map(&map_in_kpool);
	measure_map(&map_in_boost);
	map = map_in_kpool.open();
	bench_row("map-calls");
	count_system_calls(insert_and_erase, map, TRACED_ENTRIES);
	map_in_kpool.close(map);
}

static void keep_one(struct kpool *pool)
{
	bench_use(kpool_alloc_kept(pool, 32), 32);
}

static void share_one(struct kpool *pool)
{
	struct kpool_ref ref;

	must(kpool_share(pool, kpool_alloc(pool, 32), 0, &ref), "share");
}

/* A chunk grows with its heap until that has 64 MiB, which it has by a quarter of the way. */
static void report_worst(const char *row, void (*add)(struct kpool *pool), size_t cells)
{
	struct kpool *pool = new_pool();
	uint64_t worst = 0, then = bench_now();

	bench_row("%s", row);
	for (size_t done = WORST_GROUP; done <= cells; done += WORST_GROUP) {
		uint64_t now;

		for (int i = 0; i < WORST_GROUP; i++)
			add(pool);
		now = bench_now();
		worst = now - then > worst ? now - then : worst;
		if (done == cells / 4 || done == cells) {
			bench_cost(done == cells ? "kpool" : "kpool-quarter",
				   1000 * (int64_t)worst);
			now = bench_now();
		}
		then = now;
	}
	kpool_close(pool);
}

void bench_worst(void)
{
	report_worst("worst-keep-10m", keep_one, 10000000);
	report_worst("worst-share-10m", share_one, 10000000);
}
