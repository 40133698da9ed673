// SPDX-License-Identifier: GPL-2.0
/*
 * The workloads that measure the device itself: its ioctls without the library's caches, its
 * window beside a memfd, and how its costs grow with the number of cells in a heap.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "process.h"

/* Picoseconds per cell. Each includes a reading of the clock, which the idle calls cancel. */
struct array_costs {
	int64_t alloc, release;
};

/* An odd stride gives ARRAY_CELLS different victims. */
static size_t array_victim(const struct step *steps, size_t i)
{
	return (steps[0].victim + i * (steps[1].victim | 1)) % churn_shape.live;
}

static void copy_sizes(const struct step *steps, uint64_t *sizes)
{
	for (size_t i = 0; i < ARRAY_CELLS; i++)
		sizes[i] = steps[i].size;
}

static struct array_costs replace_arrays(const struct array_calls *calls, const struct load *load,
					 uint64_t *live)
{
	uint64_t sizes[ARRAY_CELLS], cells[ARRAY_CELLS], allocating = 0, releasing = 0;
	size_t count = load->shape.steps;

	for (const struct step *steps = load->steps; steps < load->steps + count;
	     steps += ARRAY_CELLS) {
		uint64_t start, middle;

		copy_sizes(steps, sizes);
		for (size_t i = 0; i < ARRAY_CELLS; i++)
			cells[i] = live[array_victim(steps, i)];
		start = bench_now();
		calls->release(load->heap, cells);
		middle = bench_now();
		calls->alloc(load->heap, sizes, cells);
		allocating += bench_now() - middle;
		releasing += middle - start;
		for (size_t i = 0; i < ARRAY_CELLS; i++)
			live[array_victim(steps, i)] = cells[i];
	}
	return (struct array_costs){ 1000 * allocating / count, 1000 * releasing / count };
}

/* This is churn, with ARRAY_CELLS cells replaced at a time, and no cell touched. */
static struct array_costs time_arrays(const struct array_calls *calls, const struct allocator *with)
{
	uint64_t *live = bench_array(churn_shape.live, sizeof(*live)), sizes[ARRAY_CELLS];
	struct array_costs best = { 0 };
	struct load load;

	load_init(&load, &churn_shape, with, heap_open(with, 0));
	load_draw(&load);
	for (size_t i = 0; i < churn_shape.live; i += ARRAY_CELLS) {
		copy_sizes(load.steps + i, sizes);
		calls->alloc(load.heap, sizes, live + i);
	}
	for (unsigned int turn = 0; turn <= bench_turns; turn++) {
		struct array_costs costs;

		load_draw(&load);
		costs = replace_arrays(calls, &load, live);
		if (!turn)
			continue;
		bench_keep_best(&best.alloc, costs.alloc);
		bench_keep_best(&best.release, costs.release);
	}
	heap_close(with, load.heap);
	load_exit(&load);
	bench_array_free(live);
	return best;
}

static void alloc_array(void *pool, uint64_t *sizes, uint64_t *cells)
{
	struct kpool_ioc_alloc_array array = {
		.size = sizeof(array),
		.count = ARRAY_CELLS,
		.offsets = (uintptr_t)cells,
		.sizes = (uintptr_t)sizes,
	};

	must_call(ioctl(kpool_fd(pool), KPOOL_IOC_ALLOC_ARRAY, &array), "alloc");
}

static void release_array(void *pool, const uint64_t *cells)
{
	struct kpool_ioc_array array = {
		.size = sizeof(array),
		.count = ARRAY_CELLS,
		.entries = (uintptr_t)cells,
	};

	must_call(ioctl(kpool_fd(pool), KPOOL_IOC_FREE_ARRAY, &array), "free");
}

static void alloc_singly(void *pool, uint64_t *sizes, uint64_t *cells)
{
	struct kpool_ioc_alloc alloc = { .size = sizeof(alloc) };
	int fd = kpool_fd(pool);

	for (size_t i = 0; i < ARRAY_CELLS; i++) {
		alloc.bytes = sizes[i];
		must_call(ioctl(fd, KPOOL_IOC_ALLOC, &alloc), "alloc");
		cells[i] = alloc.offset;
	}
}

static void release_singly(void *pool, const uint64_t *cells)
{
	struct kpool_ioc_free request = { .size = sizeof(request) };
	int fd = kpool_fd(pool);

	for (size_t i = 0; i < ARRAY_CELLS; i++) {
		request.offset = cells[i];
		must_call(ioctl(fd, KPOOL_IOC_FREE, &request), "free");
	}
}

static void release_emptily(void *pool, const uint64_t *cells)
{
	int fd = kpool_fd(pool);

	for (size_t i = 0; i < ARRAY_CELLS; i++) {
		if (!ioctl(fd, NO_SUCH_IOCTL, cells))
			bench_fail("the empty ioctl did something");
	}
}

static void alloc_emptily(void *pool, uint64_t *sizes, uint64_t *cells)
{
	release_emptily(pool, cells);
}

static void release_idly(void *heap, const uint64_t *cells)
{
}

static void alloc_idly(void *heap, uint64_t *sizes, uint64_t *cells)
{
}

static void report_arrays(const char *name, struct array_costs costs, struct array_costs loop)
{
	bench_cost(name, costs.alloc + costs.release - loop.alloc - loop.release);
}

void bench_ioctls(void)
{
	static const struct array_calls arrays = { alloc_array, release_array },
					singles = { alloc_singly, release_singly },
					empties = { alloc_emptily, release_emptily },
					idle = { alloc_idly, release_idly };
	struct array_costs loop = time_arrays(&idle, &idle_allocator), single, empty;

	bench_row("ioctl-array");
	report_arrays("kpool", time_arrays(&arrays, &with_library), loop);
	report_arrays("boost", time_arrays(&boost_singly, &with_boost), loop);
	report_arrays("boost-many", time_arrays(&boost_many, &with_boost), loop);

	single = time_arrays(&singles, &with_library);
	empty = time_arrays(&empties, &with_ioctls);
	bench_row("ioctl-empty");
	bench_cost("kpool", empty.alloc - loop.alloc);
	bench_row("ioctl-alloc");
	bench_cost("kpool", single.alloc - empty.alloc);
	bench_row("ioctl-free");
	bench_cost("kpool", single.release - empty.release);
}

static void touch_cells(struct kpool *pool, size_t total, size_t size)
{
	for (; total; total -= size)
		touch_pages(kpool_alloc(pool, size), size);
}

/* Each heap is new, so no page is warm. Opening and closing it are not timed. */
static int64_t first_touch_of_pool(size_t total, size_t size)
{
	struct kpool *pool = new_pool();
	uint64_t start = bench_now();
	int64_t cost;

	touch_cells(pool, total, size);
	cost = bench_since(start, total / PAGE_BYTES);
	kpool_close(pool);
	return cost;
}

static int64_t first_touch_of_memfd(size_t total, int flags)
{
	uint64_t start = bench_now();
	void *memory = map_memfd(total, flags);
	int64_t cost;

	touch_pages(memory, total);
	cost = bench_since(start, total / PAGE_BYTES);
	munmap(memory, total);
	return cost;
}

static void report_huge_mappings(size_t size)
{
	struct kpool *pool = new_pool();

	touch_cells(pool, 4 * size, size);
	bench_row("mapped-by-2M-%zuM", size / MIB);
	bench_figure("kpool", 100 * own_memory("PmdMapped"), 4 * size, "%");
	kpool_close(pool);
}

void bench_first_touch(void)
{
	int64_t whole = 0, pieces = 0, memfd = 0, populated = 0;
	size_t total = 64 * MIB;

	for (unsigned int turn = 0; turn < bench_turns; turn++) {
		bench_keep_best(&whole, first_touch_of_pool(total, total));
		bench_keep_best(&pieces, first_touch_of_pool(total, 64 * KIB));
		bench_keep_best(&memfd, first_touch_of_memfd(total, 0));
		bench_keep_best(&populated, first_touch_of_memfd(total, MAP_POPULATE));
	}
	bench_cost("kpool", whole);
	bench_cost("kpool-64K-cells", pieces);
	bench_cost("memfd", memfd);
	bench_cost("memfd-populate", populated);
	report_huge_mappings(4 * MIB);
	report_huge_mappings(16 * MIB);
}

/* Only the parent's call is timed. */
static int64_t fork_cost(void)
{
	int64_t best = 0;

	for (unsigned int turn = 0; turn < 4 * bench_turns; turn++) {
		uint64_t start = bench_now();
		pid_t child = (pid_t)must_call(fork(), "fork");

		if (!child)
			_exit(EXIT_SUCCESS);
		bench_keep_best(&best, bench_since(start, 1));
		await_child(child);
	}
	return best;
}

static void fork_with_pool(const char *name, size_t total, size_t size)
{
	struct kpool *pool = new_pool();

	touch_cells(pool, total, size);
	bench_cost(name, fork_cost());
	kpool_close(pool);
}

void bench_fork(void)
{
	size_t total = 256 * MIB;
	void *memory = map_memfd(total, 0);

	touch_pages(memory, total);
	bench_cost("memfd", fork_cost());
	munmap(memory, total);
	fork_with_pool("kpool", total, total);
	fork_with_pool("kpool-4K-cells", total, 4 * KIB);
}

#define SAMPLES 4096
#define DROP_BATCH 1000

struct population {
	size_t cells;
	const char *name;
};

static struct kpool *sharer, *holder;
static struct kpool_ref samples[SAMPLES];

static void *new_cell(struct kpool *pool)
{
	void *cell = kpool_alloc(pool, 16);

	if (!cell)
		bench_fail("the pool is full: raise heap_limit, user_limit and total_limit");
	return cell;
}

static void hold_and_drop(struct kpool_ref *ref)
{
	if (!kpool_hold(holder, ref))
		err(EXIT_FAILURE, "hold");
	must(kpool_drop(holder, ref), "drop");
}

static void share_new_cell(size_t unused)
{
	struct kpool_ref ref;

	must(kpool_share(sharer, new_cell(sharer), 0, &ref), "share");
	hold_and_drop(&ref);
	must(kpool_drop(sharer, &ref), "drop");
}

static void hold_samples(size_t unused)
{
	for (int i = 0; i < SAMPLES; i++)
		hold_and_drop(&samples[i]);
}

static void share_among(size_t count, const char *share_row, const char *hold_row)
{
	const struct call calls[] = {
		{ share_row, 0, SAMPLES, 1, share_new_cell },
		{ hold_row, 0, 1, SAMPLES, hold_samples },
	};
	struct kpool_ref *refs = bench_array(count, sizeof(*refs));

	sharer = new_pool();
	holder = another_handle(sharer);
	for (size_t i = 0; i < count; i++)
		must(kpool_share(sharer, new_cell(sharer), 0, &refs[i]), "share");
	for (int i = 0; i < SAMPLES; i++)
		samples[i] = refs[bench_random(0, count - 1)];
	bench_calls(calls, COUNT_OF(calls));
	kpool_close(holder);
	kpool_close(sharer);
	bench_array_free(refs);
}

void bench_sharing(void)
{
	share_among(1000, "share-1k", "hold-1k");
	share_among(1000000, "share-1m", "hold-1m");
}

static void report_since(const char *row, struct population size, uint64_t start, size_t count)
{
	int64_t cost = bench_since(start, count);

	bench_row("%s-%s", row, size.name);
	bench_cost("kpool", cost);
}

static struct kpool_ioc_info info_of(struct kpool *pool)
{
	struct kpool_ioc_info info;

	must(kpool_info(pool, &info), "info");
	return info;
}

static void read_cells(struct kpool *pool, struct population size)
{
	static char buffer[1 << 16];
	uint64_t start = bench_now();
	size_t total = 0;
	ssize_t length;
	int fd;

	snprintf(buffer, sizeof(buffer), "/proc/kpool/%" PRIu64 "/cells",
		 (uint64_t)info_of(pool).id);
	fd = (int)must_call(open(buffer, O_RDONLY), buffer);
	while ((length = must_call(read(fd, buffer, sizeof(buffer)), "read")))
		total += length;
	if (total < size.cells)
		bench_fail("the table of cells could not be read to its end");
	close(fd);
	report_since("read-cells", size, start, size.cells);
}

/*
 * Returns the last descriptor of a new handle that has @count private cells. The library has let
 * go of it, so closing it costs no unmapping.
 */
static int handle_with_cells(struct kpool *pool, size_t count)
{
	struct kpool *handle = another_handle(pool);
	int fd = (int)must_call(dup(kpool_fd(handle)), "dup");

	if (count == 1)
		bench_use(with_ioctls.loops->alloc(handle, 16), 16);
	for (size_t i = 0; count > 1 && i < count; i++)
		new_cell(handle);
	kpool_close(handle);
	return fd;
}

static void time_close(const char *row, struct population size, int fd, size_t count)
{
	uint64_t start = bench_now();

	close(fd);
	report_since(row, size, start, count);
}

static void among_private_cells(struct population size)
{
	struct kpool *pool = new_pool();
	int crowd = handle_with_cells(pool, size.cells);

	read_cells(pool, size);
	time_close("exit-one", size, handle_with_cells(pool, 1), 1);
	time_close("exit", size, crowd, size.cells);
	if (info_of(pool).cells)
		bench_fail("cells outlived their handle");
	kpool_close(pool);
}

static void among_kept_cells(struct population size)
{
	struct kpool *pool = new_pool();
	struct kpool_ref refs[DROP_BATCH];
	uint64_t start;

	for (size_t kept = 0; kept < size.cells; kept += DROP_BATCH) {
		for (int i = 0; i < DROP_BATCH; i++)
			must(kpool_share(pool, new_cell(pool), KPOOL_SHARE_KEEP, &refs[i]),
			     "share");
		must(kpool_drop_bulk(pool, DROP_BATCH, refs, NULL), "drop");
	}
	start = bench_now();
	must(kpool_gc_begin(pool), "begin");
	if (kpool_gc_sweep(pool, NULL) != (ssize_t)size.cells)
		bench_fail("the sweep missed cells");
	report_since("sweep", size, start, size.cells);
	kpool_close(pool);
}

void bench_scale(void)
{
	among_private_cells((struct population){ 100000, "100k" });
	among_private_cells((struct population){ 10000000, "10m" });
}

void bench_sweep(void)
{
	among_kept_cells((struct population){ 100000, "100k" });
	among_kept_cells((struct population){ 10000000, "10m" });
}
