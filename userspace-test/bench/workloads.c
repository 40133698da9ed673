// SPDX-License-Identifier: GPL-2.0
/*
 * The workloads that kernel pools, device heaps and their peers all run. The first half times the
 * loops of workloads.h. The second half has the life of a long-lived service: survivors, limits,
 * idleness and buffers that grow.
 */
#include "workloads.h"

#define STEPS 65536
#define MOST_ALLOCATORS 8

const struct shape burst_shape = { LOOP_BATCHES, 8, 200, 4096, STEPS };
const struct shape request_shape = { LOOP_BATCHES, 8, 200, 16, STEPS };
const struct shape hot_shape = { LOOP_PAIRS, HOT_SIZE, HOT_SIZE, 1, STEPS };
const struct shape constant_shape = { LOOP_CONSTANT, HOT_SIZE, HOT_SIZE, 1, STEPS };
const struct shape churn_shape = { LOOP_CHURN, 8, 1000, 4096, STEPS };
const struct shape large_shape = { LOOP_CHURN, 5000, 300000, 128, 32768 };

static void *idle_open(size_t limit)
{
	static uint32_t only_cell;

	return &only_cell;
}

DEFINE_LOOPS(idle_loops, idle_alloc, idle_free);
DEFINE_ARENA_LOOPS(idle_arena_loops, idle_alloc, NULL);

const struct allocator idle_allocator = { "idle", &idle_loops, idle_open };
static const struct allocator idle_arena = { "idle", &idle_arena_loops, idle_open };

void *heap_open(const struct allocator *with, size_t limit)
{
	void *heap;

	if (!with->open)
		return NULL;
	heap = with->open(limit);
	if (!heap)
		bench_fail("there is no heap for %s", with->name);
	return heap;
}

void heap_close(const struct allocator *with, void *heap)
{
	if (with->close)
		with->close(heap);
}

size_t fill_heap(const struct allocator *with, void *heap, uint32_t smallest, uint32_t largest,
		 void **cells, size_t most)
{
	size_t count;

	for (count = 0; count < most; count++) {
		size_t size = bench_size(smallest, largest);
		void *cell = with->loops->alloc(heap, size);

		if (!cell)
			break;
		cells[count] = bench_use(cell, size);
		bench_yield();
	}
	return count;
}

static void free_cells(const struct allocator *with, void *heap, void **cells, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		with->loops->free(heap, cells[i]);
		bench_yield();
	}
}

void load_init(struct load *load, const struct shape *shape, const struct allocator *with,
	       void *heap)
{
	*load = (struct load){ *shape, with, heap };
	load->shape.steps >>= with->slowness;
	load->cells = bench_array(shape->live, sizeof(*load->cells));
	load->steps = bench_array(load->shape.steps, sizeof(*load->steps));
}

void load_exit(struct load *load)
{
	bench_array_free(load->cells);
	bench_array_free(load->steps);
}

void load_fill(struct load *load)
{
	const struct shape *shape = &load->shape;

	if (shape->loop == LOOP_CHURN &&
	    fill_heap(load->with, load->heap, shape->smallest, shape->largest, load->cells,
		      shape->live) < shape->live)
		bench_fail("%s has no room for %zu cells", load->with->name, shape->live);
}

void load_empty(struct load *load)
{
	if (load->shape.loop == LOOP_CHURN)
		free_cells(load->with, load->heap, load->cells, load->shape.live);
}

void load_draw(struct load *load)
{
	const struct shape *shape = &load->shape;

	if (shape->loop == LOOP_PAIRS || shape->loop == LOOP_CONSTANT)
		return;
	for (size_t i = 0; i < shape->steps; i++) {
		load->steps[i].victim = bench_random(0, shape->live - 1);
		load->steps[i].size = bench_size(shape->smallest, shape->largest);
	}
}

int64_t load_time(const struct load *load)
{
	uint64_t start;

	bench_yield();
	start = bench_now();
	load->with->loops->run[load->shape.loop](load);
	return bench_since(start, load->shape.steps);
}

/*
 * The allocators take turns, so that a busy moment of the machine falls on all alike. In a turn
 * each runs the same steps: one set to warm up, and then a fresh set against the clock, so that
 * neither an allocator nor the branch predictor can learn them.
 */
static void take_turns(struct load *loads, size_t count, int64_t *best)
{
	struct load warming = loads[0], timed = loads[0];

	warming.steps = bench_array(warming.shape.steps, sizeof(struct step));
	for (unsigned int turn = 0; turn < bench_turns; turn++) {
		load_draw(&warming);
		load_draw(&timed);
		for (size_t i = 0; i < count; i++) {
			struct load load = loads[i];

			load.steps = warming.steps;
			load_time(&load);
			load.steps = timed.steps;
			bench_keep_best(&best[i], load_time(&load));
		}
	}
	bench_array_free(warming.steps);
}

static void enter_load(struct load *load, const struct shape *shape, const struct allocator *with)
{
	load_init(load, shape, with, heap_open(with, 0));
	load_fill(load);
}

static void withdraw_load(struct load *load)
{
	load_empty(load);
	heap_close(load->with, load->heap);
	load_exit(load);
}

void compete(const struct shape *shape, const struct allocator *const *allocators)
{
	/* The idle allocators come first: one that frees, and for batches one that does not. */
	size_t idlers = shape->loop == LOOP_BATCHES ? 2 : 1, count = idlers;
	struct load loads[MOST_ALLOCATORS];
	int64_t best[MOST_ALLOCATORS] = { 0 };

	for (size_t i = 0; i < idlers; i++)
		enter_load(&loads[i], shape, i ? &idle_arena : &idle_allocator);
	for (; *allocators; allocators++) {
		if (count == MOST_ALLOCATORS)
			bench_fail("too many allocators compete");
		enter_load(&loads[count++], shape, *allocators);
	}
	take_turns(loads, count, best);
	for (size_t i = 0; i < count; i++) {
		if (i >= idlers)
			bench_cost(loads[i].with->name,
				   best[i] - best[!loads[i].with->loops->free]);
		withdraw_load(&loads[i]);
	}
}

/* The distinct pages that some cells touch, in a hash table that is never more than half full. */
struct page_set {
	uintptr_t *table;
	size_t room, count;
};

static struct page_set page_set_of(size_t most_bytes)
{
	size_t room = 2 * (most_bytes / PAGE_BYTES) + 1;

	return (struct page_set){ bench_array(room, sizeof(uintptr_t)), room };
}

/* bench_use() has left each cell's size in its first word. */
static void page_set_add(struct page_set *set, const void *cell)
{
	uintptr_t last = ((uintptr_t)cell + *(const uint32_t *)cell - 1) / PAGE_BYTES;

	for (uintptr_t page = (uintptr_t)cell / PAGE_BYTES; page <= last; page++) {
		size_t place = page * 2654435761U % set->room;

		while (set->table[place] && set->table[place] != page)
			place = (place + 1) % set->room;
		set->count += !set->table[place];
		set->table[place] = page;
		if (2 * set->count > set->room)
			bench_fail("the cells touch more pages than their heap holds");
	}
}

/* The bytes of the pages that the cells touch, in a heap that holds at most @usage. */
static size_t touched_bytes(void **cells, size_t count, size_t usage)
{
	struct page_set set = page_set_of(usage);

	for (size_t i = 0; i < count; i++)
		page_set_add(&set, cells[i]);
	bench_array_free(set.table);
	return set.count * PAGE_BYTES;
}

static void shuffle_cells(void **cells, size_t count)
{
	for (; count > 1; count--) {
		size_t other = bench_random(0, count - 1);
		void *cell = cells[other];

		cells[other] = cells[count - 1];
		cells[count - 1] = cell;
	}
}

/* Frees cells at random until a tenth, a hundredth and a thousandth are left, and trims. */
static void thin_out(const char *name, const struct allocator *with, const struct shape *shape,
		     bool is_ours)
{
	static const char *const rates[] = { "10%", "1%", "0.1%" };
	size_t live = shape->live;
	struct load load;

	load_init(&load, shape, with, NULL);
	/* A peer's usage is a difference, which the last heap's deferred frees would spoil. */
	bench_sleep(10);
	load.heap = heap_open(with, 0);
	load_fill(&load);
	/* A process's usage counts only the pages that it has touched. */
	for (size_t i = 0; !is_ours && i < live; i++)
		touch_pages(load.cells[i], *(uint32_t *)load.cells[i]);
	shuffle_cells(load.cells, live);
	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		size_t usage;

		free_cells(with, load.heap, load.cells + live / 10, live - live / 10);
		live /= 10;
		if (with->trim)
			with->trim(load.heap);
		usage = with->usage(load.heap);
		bench_row("%s-%s", name, rates[i]);
		bench_figure(with->name, usage, KIB, "KiB");
		if (is_ours)
			bench_figure("pages", touched_bytes(load.cells, live, usage), KIB, "KiB");
	}
	load.shape.live = live;
	withdraw_load(&load);
}

void measure_survivors(const char *prefix, const struct allocator *ours,
		       const struct allocator *peer, uint32_t smallest, uint32_t largest,
		       size_t count)
{
	struct shape shape = { LOOP_CHURN, smallest, largest, count };
	char name[48];

	if (smallest == largest)
		snprintf(name, sizeof(name), "%ssurvivors-%u", prefix, smallest);
	else
		snprintf(name, sizeof(name), "%ssurvivors-%u..%u", prefix, smallest, largest);
	thin_out(name, ours, &shape, true);
	if (peer)
		thin_out(name, peer, &shape, false);
}

/* Frees every other cell, and returns how many are left at the front of @cells. */
static size_t free_every_other(const struct allocator *with, void *heap, void **cells, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i % 2)
			cells[i / 2] = cells[i];
		else
			free_cells(with, heap, &cells[i], 1);
	}
	return count / 2;
}

/* A full heap loses every other cell, and is filled again with cells of another size. */
void measure_refills(const char *prefix, const struct allocator *ours)
{
	static const uint32_t sizes[][2] = {
		{ 16384, 72 }, { 65536, 1000 }, { 4096, 3000 }, { 16384, 100000 }
	};
	size_t limit = 64 * MIB, most = limit / 64;
	void **cells = bench_array(most, sizeof(*cells));

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		uint32_t first = sizes[i][0], second = sizes[i][1];
		void *heap = heap_open(ours, limit);
		size_t count = fill_heap(ours, heap, first, first, cells, most);

		count = free_every_other(ours, heap, cells, count);
		count += fill_heap(ours, heap, second, second, cells + count, most - count);
		bench_row("%srefill-%u-%u", prefix, first, second);
		bench_figure(ours->name, 100 * touched_bytes(cells, count, limit), limit, "%");
		heap_close(ours, heap);
	}
	bench_array_free(cells);
}

/* About @bytes of cells are freed in random order, and then the heap is left alone. */
void measure_idling(const struct allocator *ours, uint32_t largest, size_t bytes)
{
	struct shape shape = { LOOP_CHURN, 8, largest, bench_sizes_in(bytes, 8, largest) };
	struct load load;

	enter_load(&load, &shape, ours);
	shuffle_cells(load.cells, shape.live);
	load_empty(&load);
	bench_sleep(30);
	bench_row("idle-%zuM-8..%u", bytes / MIB, largest);
	bench_figure(ours->name, ours->usage(load.heap), KIB, "KiB");
	load.shape.live = 0;
	withdraw_load(&load);
}

void measure_one_cell(const struct allocator *ours)
{
	static const uint32_t sizes[] = { 64, 1000 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct load load;

		enter_load(&load, &(struct shape){ LOOP_CHURN, sizes[i], sizes[i], 1 }, ours);
		bench_row("one-cell-%u", sizes[i]);
		bench_figure(ours->name, ours->usage(load.heap), KIB, "KiB");
		withdraw_load(&load);
	}
}

/* Buffers grow in turn, a page at a time. One whose address changes counts as copied. */
static void grow_in_turn(const struct allocator *with, size_t count, size_t final)
{
	void **buffers = bench_array(count, sizeof(*buffers)), *heap = heap_open(with, 0);
	size_t copied = 0;

	for (size_t size = PAGE_BYTES; size <= final; size += PAGE_BYTES) {
		for (size_t i = 0; i < count; i++) {
			void *grown = bench_use(with->resize(heap, buffers[i], size), size);

			copied += grown == buffers[i] ? 0 : size - PAGE_BYTES;
			buffers[i] = grown;
		}
		bench_yield();
	}
	bench_row("grow-%zux%zuK", count, final / KIB);
	bench_figure(with->name, copied, count * final, "copies");
	free_cells(with, heap, buffers, count);
	heap_close(with, heap);
	bench_array_free(buffers);
}

static void grow_to_limit(const struct allocator *ours, size_t limit)
{
	void *heap = heap_open(ours, limit), *buffer = NULL;
	size_t step = limit / 128, size = 0;

	while ((buffer = ours->resize(heap, buffer, size + step)))
		size += step;
	bench_row("grow-to-limit-%zuM", limit / MIB);
	bench_figure(ours->name, 100 * size, limit, "%");
	heap_close(ours, heap);
}

void measure_growth(const struct allocator *ours, const struct allocator *peer)
{
	for (size_t count = 1; count <= 16; count *= 4) {
		grow_in_turn(ours, count, 4 * MIB / count);
		grow_in_turn(peer, count, 4 * MIB / count);
	}
	grow_to_limit(ours, 16 * MIB);
}

/* A frame is allocated, written to in each page, and freed. The first few are not timed. */
static void show_frames(const char *row, const struct allocator *with, size_t even, size_t odd,
			unsigned int seconds_between)
{
	const int warming = 4, timed = 16;
	void *heap = heap_open(with, 0);
	uint64_t start = 0;

	for (int i = -warming; i < timed; i++) {
		size_t size = i % 2 ? odd : even;

		if (!i)
			start = bench_now();
		with->loops->free(heap, touch_pages(with->loops->alloc(heap, size), size));
		bench_pause();
		if (seconds_between)
			bench_sleep(seconds_between);
		bench_resume();
	}
	bench_row("%s", row);
	bench_cost(with->name, bench_since(start, timed));
	heap_close(with, heap);
}

void measure_frames(const struct allocator *with)
{
	const size_t full = 1920 * 1080 * 4, small = 1280 * 720 * 4;

	show_frames("frames-steady", with, full, full, 0);
	show_frames("frames-mixed", with, full, small, 0);
	show_frames("frames-each-1s", with, full, full, 1);
	show_frames("frames-each-3s", with, full, small, 3);
}

static const struct allocator *limited;

/* Opens a heap of the allocator above that has met its limit, and is now half empty. */
static void *open_after_limit(size_t unused)
{
	size_t limit = 32 * MIB, most = limit / 128;
	void **cells = bench_array(most, sizeof(*cells)), *heap = heap_open(limited, limit);
	size_t count =
		fill_heap(limited, heap, churn_shape.smallest, churn_shape.largest, cells, most);

	free_every_other(limited, heap, cells, count);
	bench_array_free(cells);
	return heap;
}

void measure_after_limit(const struct allocator *ours)
{
	struct allocator after = *ours;

	limited = ours;
	after.name = "kpool-after-limit";
	after.open = open_after_limit;
	COMPETE(&churn_shape, ours, &after);
}
