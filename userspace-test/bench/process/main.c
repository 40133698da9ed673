// SPDX-License-Identifier: GPL-2.0
/*
 * Usage, in a guest: bench-process TURNS WORKLOAD...
 *
 * The benchmarks of device heaps. This file has the allocators, and the workloads that go through
 * libkpool's caches. Each workload runs in a process of its own, so none inherits another's state.
 * The largest need a heap_limit of 2 GiB.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "process.h"

static void *library_open(size_t limit)
{
	struct kpool *pool;

	must(kpool_open(&pool, NULL, &(struct kpool_options){ .limit = limit }), "open");
	return pool;
}

static void library_close(void *heap)
{
	kpool_close(heap);
}

static size_t library_usage(void *pool)
{
	return kpool_usage(pool);
}

static void library_trim(void *pool)
{
	must(kpool_trim(pool), "trim");
}

static void *library_resize(void *pool, void *cell, size_t size)
{
	return kpool_realloc(pool, cell, size);
}

static __always_inline void *library_alloc(void *pool, size_t size)
{
	return kpool_alloc(pool, size);
}

/* The peers' frees have no result to test, so this one's is not tested either. */
static __always_inline void library_free(void *pool, void *cell)
{
	kpool_free(pool, cell);
}

DEFINE_LOOPS(library_loops, library_alloc, library_free);

const struct allocator with_library = {
	"kpool",       &library_loops, library_open,   library_close,
	library_usage, library_trim,   library_resize,
};

static __always_inline void *aligned_to_line(void *pool, size_t size)
{
	return kpool_alloc_aligned(pool, size, 64);
}

DEFINE_LOOPS(aligned_loops, aligned_to_line, library_free);

static const struct allocator with_alignment = {
	"kpool-aligned-to-64",
	&aligned_loops,
	library_open,
	library_close,
};

static void *ioctl_alloc(void *pool, size_t size)
{
	struct kpool_ioc_alloc alloc = { .size = sizeof(alloc), .bytes = size };

	return ioctl(kpool_fd(pool), KPOOL_IOC_ALLOC, &alloc) ? NULL :
								kpool_pointer(pool, alloc.offset);
}

static void ioctl_free(void *pool, void *cell)
{
	struct kpool_ioc_free request = { sizeof(request), 0, kpool_offset(pool, cell) };

	must_call(ioctl(kpool_fd(pool), KPOOL_IOC_FREE, &request), "free");
}

DEFINE_LOOPS(ioctl_loops, ioctl_alloc, ioctl_free);

const struct allocator with_ioctls = {
	"kpool",       &ioctl_loops, library_open,  library_close,
	library_usage, library_trim, .slowness = 3,
};

static void *arena_open(size_t limit)
{
	struct kpool *arena;

	must(kpool_arena_open(&arena, NULL, NULL), "open");
	return arena;
}

static __always_inline void *arena_alloc(void *arena, size_t size)
{
	return kpool_arena_alloc(arena, size);
}

static __always_inline void arena_reset(void *arena)
{
	must(kpool_arena_reset(arena), "reset");
}

DEFINE_ARENA_LOOPS(arena_loops, arena_alloc, arena_reset);

static const struct allocator with_arena = { "kpool", &arena_loops, arena_open, library_close };

struct kpool *another_handle(struct kpool *pool)
{
	int fd = kpool_new_handle(pool, 0, 0);
	struct kpool *other;

	must(fd, "new handle");
	must(kpool_adopt(&other, fd), "adopt");
	return other;
}

void *map_memfd(size_t size, int flags)
{
	int fd = (int)must_call(memfd_create("bench", 0), "memfd_create");
	void *memory;

	must_call(ftruncate(fd, (off_t)size), "ftruncate");
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);
	must_call((long)memory, "mmap");
	close(fd);
	return memory;
}

/* Some children and their parent, who meet at a barrier in shared memory. */
struct crew {
	pthread_barrier_t barrier;
	size_t children, total;
};

static struct crew *new_crew(size_t children)
{
	struct crew *crew = map_memfd(sizeof(*crew), 0);
	pthread_barrierattr_t shared;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&crew->barrier, &shared, children + 1);
	crew->children = children;
	return crew;
}

static void meet(struct crew *crew)
{
	pthread_barrier_wait(&crew->barrier);
}

/* Each child runs @work, meets the parent, and stays until the crew is dismissed. */
static void start_crew(struct crew *crew, void (*work)(struct crew *crew, struct load *load),
		       struct load *load)
{
	for (size_t i = 0; i < crew->children; i++) {
		/* This gives each child other random numbers. */
		load_draw(load);
		if (must_call(fork(), "fork"))
			continue;
		work(crew, load);
		meet(crew);
		meet(crew);
		_exit(EXIT_SUCCESS);
	}
}

static void dismiss_crew(struct crew *crew)
{
	meet(crew);
	for (size_t i = 0; i < crew->children; i++)
		await_child(-1);
	munmap(crew, sizeof(*crew));
}

static void bench_burst(void)
{
	bench_row("lib-burst");
	COMPETE(&burst_shape, &with_arena, &with_leveldb, &with_mimalloc, &with_glibc);
}

static void *churn_beside_peers(void *row)
{
	bench_row("%s", (char *)row);
	COMPETE(&churn_shape, &with_library, &with_boost, &with_mimalloc, &with_glibc);
	return NULL;
}

/* Two processes churn on one heap. The figure is the wall time over the steps of both. */
static void churn_in_step(struct crew *crew, struct load *load)
{
	int64_t best = 0;

	load_fill(load);
	for (unsigned int turn = 0; turn <= bench_turns; turn++) {
		uint64_t start;

		load_draw(load);
		meet(crew);
		start = bench_now();
		load_time(load);
		meet(crew);
		bench_keep_best(&best, bench_since(start, 2 * load->shape.steps));
	}
	load_empty(load);
	/* The process that leaves a barrier last sees too short a time, so the longer counts. */
	for (size_t seen = 0; (size_t)best > seen;) {
		if (__atomic_compare_exchange_n(&crew->total, &seen, best, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			break;
	}
}

static int64_t duet_cost(const struct allocator *with)
{
	struct crew *crew = new_crew(1);
	struct load load;
	int64_t cost;

	load_init(&load, &churn_shape, with, heap_open(with, 0));
	start_crew(crew, churn_in_step, &load);
	churn_in_step(crew, &load);
	meet(crew);
	cost = (int64_t)crew->total;
	dismiss_crew(crew);
	heap_close(with, load.heap);
	load_exit(&load);
	return cost;
}

static void bench_churn(void)
{
	int64_t loop = duet_cost(&idle_allocator);
	pthread_t thread;

	churn_beside_peers("lib-churn");
	bench_row("lib-churn-2proc");
	bench_cost("kpool", duet_cost(&with_library) - loop);
	bench_cost("boost", duet_cost(&with_boost) - loop);
	/* With a second thread in the process, frees are atomic. */
	must(-pthread_create(&thread, NULL, churn_beside_peers, "lib-churn-threaded"), "thread");
	pthread_join(thread, NULL);
}

static unsigned int percent_full;

/* Opens a heap that is @percent_full once it also has the live cells of churn_shape. */
static void *open_nearly_full(size_t unused)
{
	size_t limit = 64 * MIB, wanted = limit / 100 * percent_full - 2 * MIB;
	void *pool = library_open(limit), *cells[16];

	while (kpool_usage(pool) < wanted) {
		if (!fill_heap(&with_library, pool, 8, 4000, cells, COUNT_OF(cells)))
			bench_fail("the heap was full too soon");
	}
	return pool;
}

/* The calls that have a reason to miss the cache, beside plain ones. */
static void bench_cached(void)
{
	static const struct shape batches[] = {
		{ LOOP_BATCHES, 16 * KIB, 16 * KIB, 8, 8192 },
		{ LOOP_BATCHES, 32 * KIB, 32 * KIB, 4, 8192 },
		{ LOOP_BATCHES, 6000, 6000, 32, 8192 },
	};
	static const unsigned int percents[] = { 80, 89, 94 };
	struct allocator nearly_full = with_library;

	bench_row("cached");
	COMPETE(&churn_shape, &with_library, &with_alignment);
	for (size_t i = 0; i < COUNT_OF(batches); i++) {
		bench_row("cached-%zux%u", batches[i].live, batches[i].largest);
		COMPETE(&batches[i], &with_library, &with_glibc);
	}
	nearly_full.open = open_nearly_full;
	for (size_t i = 0; i < COUNT_OF(percents); i++) {
		percent_full = percents[i];
		bench_row("cached-%u%%-full", percent_full);
		COMPETE(&churn_shape, &nearly_full);
	}
}

static void bench_survivors(void)
{
	measure_survivors("", &with_library, &with_glibc, 192, 192, 1000000);
	measure_survivors("", &with_library, &with_glibc, 8, 4096, 100000);
	measure_survivors("", &with_library, &with_glibc, 5000, 100000, 4000);
	measure_survivors("ioctl-", &with_ioctls, NULL, 192, 192, 200000);
	measure_survivors("ioctl-", &with_ioctls, NULL, 8, 4096, 50000);
}

static void bench_refill(void)
{
	measure_refills("", &with_library);
	measure_refills("ioctl-", &with_ioctls);
}

static void bench_idle(void)
{
	measure_idling(&with_library, 32 * KIB, 1200 * MIB);
	measure_idling(&with_library, 1000, 100 * MIB);
}

static void churn_and_free_all(struct crew *crew, struct load *load)
{
	load_fill(load);
	load_time(load);
	load_empty(load);
}

/*
 * One process after another works and falls idle, and then a last one takes what it can. The
 * limit is the default of a machine with 1 GiB.
 */
static void bench_idlers(void)
{
	const struct shape shape = { LOOP_CHURN, 8, 32 * KIB, 1000, 2000 };
	size_t limit = 256 * MIB, size = 64 * KIB, got;
	void **cells = bench_array(limit / size, sizeof(*cells));
	struct crew *crews[200];
	struct load load;

	load_init(&load, &shape, &with_library, library_open(limit));
	for (size_t i = 0; i < COUNT_OF(crews); i++) {
		crews[i] = new_crew(1);
		start_crew(crews[i], churn_and_free_all, &load);
		meet(crews[i]);
	}
	got = fill_heap(&with_library, load.heap, size, size, cells, limit / size);
	bench_row("left-by-%zu-idlers", COUNT_OF(crews));
	bench_figure("kpool", 100 * got * size, limit, "%");
	for (size_t i = 0; i < COUNT_OF(crews); i++)
		dismiss_crew(crews[i]);
	bench_array_free(cells);
}

/* The processes take short turns, so that their cells are spread over the whole heap. */
static void churn_and_count_books(struct crew *crew, struct load *load)
{
	size_t before = own_memory("Anonymous"), slice = 100;

	for (size_t i = 0; i < load->shape.live; i += slice) {
		if (fill_heap(load->with, load->heap, load->shape.smallest, load->shape.largest,
			      load->cells + i, slice) < slice)
			bench_fail("the heap is full");
		sched_yield();
	}
	for (size_t done = 0; done < 4 * load->shape.live; done += load->shape.steps) {
		load_draw(load);
		load_time(load);
		sched_yield();
	}
	__atomic_add_fetch(&crew->total, own_memory("Anonymous") - before, __ATOMIC_RELAXED);
}

static void count_books(size_t processes, uint32_t largest, size_t live)
{
	struct shape shape = { LOOP_CHURN, 8, largest, live, 1000 };
	struct crew *crew = new_crew(processes);
	struct load load;

	load_init(&load, &shape, &with_library, new_pool());
	start_crew(crew, churn_and_count_books, &load);
	meet(crew);
	bench_row("books-%zux8..%u", processes, largest);
	bench_figure("kpool", 100 * crew->total, kpool_usage(load.heap), "%");
	dismiss_crew(crew);
	kpool_close(load.heap);
	load_exit(&load);
}

static void bench_books(void)
{
	count_books(32, 1000, 10000);
	count_books(32, 200, 20000);
}

static void bench_one_cell(void)
{
	measure_one_cell(&with_library);
}

static void bench_grow(void)
{
	measure_growth(&with_library, &with_glibc);
}

static void bench_frames(void)
{
	measure_frames(&with_library);
	measure_frames(&with_glibc);
}

static void bench_limit(void)
{
	measure_after_limit(&with_library);
	bench_row("ioctl-limit");
	measure_after_limit(&with_ioctls);
}

static const struct workload workloads[] = {
	{ "burst", bench_burst },
	{ "churn", bench_churn },
	{ "cached", bench_cached },
	{ "ioctls", bench_ioctls },
	{ "first-touch", bench_first_touch },
	{ "fork", bench_fork },
	{ "sharing", bench_sharing },
	{ "kept", bench_kept },
	{ "map", bench_map },
	{ "worst", bench_worst },
	{ "scale", bench_scale },
	{ "sweep", bench_sweep },
	{ "survivors", bench_survivors },
	{ "refill", bench_refill },
	{ "idle", bench_idle },
	{ "idlers", bench_idlers },
	{ "books", bench_books },
	{ "one-cell", bench_one_cell },
	{ "grow", bench_grow },
	{ "frames", bench_frames },
	{ "limit", bench_limit },
	{ "calls", bench_library_calls },
};

int main(int argc, char **argv)
{
	bench_read_turns(argc, argv);
	for (int i = 2; i < argc; i++) {
		pid_t child = (pid_t)must_call(fork(), "fork");

		if (!child) {
			bench_run(workloads, COUNT_OF(workloads), argv[i]);
			break;
		}
		await_child(child);
	}
	return EXIT_SUCCESS;
}
