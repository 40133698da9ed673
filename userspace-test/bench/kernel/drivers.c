// SPDX-License-Identifier: GPL-2.0
/*
 * What drivers use: DMA pools beside dma_pool, and ranges beside gen_pool and drm_mm.
 *
 * A range's pieces cannot be written to, so they have loops of their own. drm_mm is
 * compiled into this module, and its nodes cost it nothing: they lie in an array.
 */
#include <drm/drm_mm.h>
#include <linux/dma-mapping.h>
#include <linux/dmapool.h>
#include <linux/genalloc.h>
#include <linux/sort.h>

#include "kernel.h"

static struct device *device;

static void *coherent_open(size_t limit)
{
	struct kpool *pool = kpool_dma_create(device, "bench", NULL);

	return IS_ERR(pool) ? NULL : pool;
}

/* A cell's second word keeps its address, which dma_pool_free() needs. */
static __always_inline void *with_address(dma_addr_t *cell, const dma_addr_t *address)
{
	if (cell)
		cell[1] = *address;
	return cell;
}

static __always_inline void *coherent_alloc(void *pool, size_t size)
{
	dma_addr_t address;

	return with_address(kpool_dma_alloc(pool, size, GFP_KERNEL, &address), &address);
}

DEFINE_LOOPS(coherent_loops, coherent_alloc, pool_free);

static const struct allocator with_coherent = {
	"kpool", &coherent_loops, coherent_open, pool_close,
};

static void *dma_pool_open(size_t limit)
{
	return dma_pool_create("kpool_bench", device, HOT_SIZE, 8, 0);
}

static void dma_pool_close(void *pool)
{
	dma_pool_destroy(pool);
}

static __always_inline void *dma_pool_take(void *pool, size_t size)
{
	dma_addr_t address;

	return with_address(dma_pool_alloc(pool, GFP_KERNEL, &address), &address);
}

static __always_inline void dma_pool_give(void *pool, void *cell)
{
	dma_pool_free(pool, cell, ((dma_addr_t *)cell)[1]);
}

DEFINE_LOOPS(dma_pool_loops, dma_pool_take, dma_pool_give);

static const struct allocator with_dma_pool = {
	"dma_pool", &dma_pool_loops, dma_pool_open, dma_pool_close,
};

void bench_dma(void)
{
	struct shape shape = { LOOP_BATCHES, HOT_SIZE, HOT_SIZE, 256, 65536 };
	struct allocator with_plain = with_pool;

	device = root_device_register("kpool_bench");
	if (IS_ERR(device) || dma_coerce_mask_and_coherent(device, DMA_BIT_MASK(64)))
		bench_fail("there is no device");
	bench_row("dma-hot");
	with_plain.name = "kpool-ordinary";
	COMPETE(&hot_shape, &with_coherent, &with_plain, &with_dma_pool);
	bench_row("dma-batch");
	COMPETE(&shape, &with_coherent, &with_dma_pool);
	shape.loop = LOOP_CHURN;
	shape.live = 2048;
	bench_row("dma-churn");
	COMPETE(&shape, &with_coherent, &with_dma_pool);
	shape.smallest = 16;
	for (shape.largest = SZ_4K; shape.largest <= SZ_32K; shape.largest *= 8) {
		bench_row("dma-mix-16..%uK", shape.largest / SZ_1K);
		COMPETE(&shape, &with_coherent, &with_plain);
	}
	root_device_unregister(device);
}

/* Retires cells steadily for two seconds, and sees for how long they pile up. */
void bench_rcu_headroom(void)
{
	struct kpool *pool = heap_open(&with_pool, 0);
	u64 start = bench_now(), retired = 0;
	struct kpool_stats stats;

	while (bench_now() - start < 2 * NSEC_PER_SEC) {
		do {
			kpool_free_rcu(pool, bench_use(pool_alloc(pool, SZ_1K), 0));
		} while (++retired % 100);
		usleep_range(900, 1000);
	}
	kpool_stats(pool, &stats);
	bench_figure("kpool", stats.peak * 2 * MSEC_PER_SEC, retired * SZ_1K, "ms");
	pool_close(pool);
}

#define UNIT		64
/* gen_pool takes 0 for a failure. */
#define FIRST		SZ_4K
#define GEN_POOL_SIZE	SZ_1G
#define RANGE_SIZE	BIT_ULL(40)

struct piece {
	u64 start, size;
};

/* A piece is known by its index in @pieces. */
struct ranger {
	const char *name;
	void (*open)(size_t count);
	int (*alloc)(size_t index);
	void (*free)(size_t index);
	void (*close)(void);
};

static struct piece *pieces;
static struct kpool_range *range;
static struct gen_pool *gen_pool;
static struct drm_mm drm_mm;
static struct drm_mm_node *nodes;

static void range_open(size_t count)
{
	range = kpool_range_create("bench", UNIT);
	if (IS_ERR(range) || kpool_range_add(range, FIRST, RANGE_SIZE))
		bench_fail("there is no range");
}

static int range_take(size_t index)
{
	return kpool_range_alloc(range, pieces[index].size, 0, GFP_KERNEL, &pieces[index].start);
}

static void range_give(size_t index)
{
	kpool_range_free(range, pieces[index].start);
}

static void range_close(void)
{
	kpool_range_destroy(range);
}

static void bitmap_open(size_t count)
{
	gen_pool = gen_pool_create(ilog2(UNIT), NUMA_NO_NODE);
	if (!gen_pool || gen_pool_add(gen_pool, FIRST, GEN_POOL_SIZE, NUMA_NO_NODE))
		bench_fail("there is no gen_pool");
}

static int bitmap_take(size_t index)
{
	pieces[index].start = gen_pool_alloc(gen_pool, pieces[index].size);
	return !pieces[index].start;
}

static void bitmap_give(size_t index)
{
	gen_pool_free(gen_pool, pieces[index].start, pieces[index].size);
}

static void bitmap_close(void)
{
	gen_pool_destroy(gen_pool);
}

static void drm_mm_open(size_t count)
{
	nodes = bench_array(count, sizeof(*nodes));
	drm_mm_init(&drm_mm, FIRST, RANGE_SIZE);
}

static int drm_mm_take(size_t index)
{
	int err = drm_mm_insert_node(&drm_mm, &nodes[index], ALIGN(pieces[index].size, UNIT));

	pieces[index].start = nodes[index].start;
	return err;
}

static void drm_mm_give(size_t index)
{
	drm_mm_remove_node(&nodes[index]);
}

static void drm_mm_close(void)
{
	drm_mm_takedown(&drm_mm);
	bench_array_free(nodes);
}

static int take_nothing(size_t index)
{
	return 0;
}

static void do_nothing(size_t unused)
{
}

static const struct ranger idle_ranger = { "idle", do_nothing, take_nothing, do_nothing };
static const struct ranger rangers[] = {
	{ "kpool", range_open, range_take, range_give, range_close },
	{ "gen_pool", bitmap_open, bitmap_take, bitmap_give, bitmap_close },
	{ "drm_mm", drm_mm_open, drm_mm_take, drm_mm_give, drm_mm_close },
};

static void take_piece(const struct ranger *with, size_t index, u64 size)
{
	pieces[index].size = size;
	if (with->alloc(index))
		bench_fail("%s has no room", with->name);
}

static noinline s64 replace_pieces(const struct ranger *with, const struct step *steps,
				   size_t count)
{
	u64 start = bench_now();
	size_t i;

	OPTIMIZER_HIDE_VAR(with);
	for (i = 0; i < count; i++) {
		with->free(steps[i].victim);
		take_piece(with, steps[i].victim, steps[i].size);
		cond_resched();
	}
	return bench_since(start, count);
}

/* The steps fill the range, then age it as long again, and then each turn has @timed of them. */
static void churn_pieces(const struct ranger *with, const char *name, const struct step *steps,
			 size_t live, size_t timed)
{
	s64 cost = 0, loop = 0;
	size_t i;

	with->open(live);
	for (i = 0; i < live; i++) {
		take_piece(with, i, steps[i].size);
		cond_resched();
	}
	replace_pieces(with, steps + live, live);
	for (i = 0; i < bench_turns; i++)
		bench_keep_best(&cost, replace_pieces(with, steps + 2 * live + i * timed, timed));
	for (i = 0; i < live; i++) {
		with->free(i);
		cond_resched();
	}
	with->close();
	for (i = 0; i < bench_turns; i++)
		bench_keep_best(&loop, replace_pieces(&idle_ranger, steps + 2 * live, timed));
	bench_cost(name, cost - loop);
}

/* With a @name, only kpool is measured. */
static void churn_among(size_t live, const char *name)
{
	size_t i, timed = 8192, count = 2 * live + bench_turns * timed;
	struct step *steps = bench_array(count, sizeof(*steps));

	pieces = bench_array(live, sizeof(*pieces));
	for (i = 0; i < count; i++)
		steps[i] = (struct step){ bench_random(0, live - 1), bench_size(64, 30000) };
	for (i = 0; i < (name ? 1 : ARRAY_SIZE(rangers)); i++)
		churn_pieces(&rangers[i], name ?: rangers[i].name, steps, live, timed);
	bench_array_free(pieces);
	bench_array_free(steps);
}

/* A buffer of a packing problem begins or, with no size, ends. */
struct event {
	u64 time, size;
	size_t index;
};

/* At one time, ends come first. */
static int compare_events(const void *first, const void *second)
{
	const struct event *a = first, *b = second;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return !!a->size - !!b->size ?: (int)(a->index - b->index);
}

static void report_high_water(const struct ranger *with, const struct event *events, size_t count)
{
	u64 live = 0, most_live = 0, high_water = 0;
	const struct event *event;

	with->open(count);
	for (event = events; event < events + 2 * count; event++) {
		const struct piece *piece = &pieces[event->index];

		if (event->size) {
			take_piece(with, event->index, event->size);
			live += piece->size;
		} else {
			with->free(event->index);
			live -= piece->size;
		}
		most_live = max(most_live, live);
		high_water = max(high_water, piece->start + piece->size - FIRST);
	}
	with->close();
	bench_figure(with->name, high_water, most_live, "times");
}

/* The guest has these only with WORKLOADS=. Their lines are id, first time, end time and size. */
static void pack_problem(char letter)
{
	char path[] = "/workloads/minimalloc-?.csv", *text, *line;
	size_t length, i, count = 0;
	struct event *events;
	u64 from, to, size;

	*strchr(path, '?') = letter;
	text = bench_read_file(path, &length);
	if (!text)
		return;
	events = bench_array(length, sizeof(*events));
	for (line = text; (line = strchr(line, '\n')); line++) {
		if (sscanf(line, "%zu,%llu,%llu,%llu", &i, &from, &to, &size) != 4)
			continue;
		events[2 * count] = (struct event){ from, 16 * size, count };
		events[2 * count + 1] = (struct event){ to, 0, count };
		count++;
	}
	if (!count)
		bench_fail("%s has no buffers", path);
	sort(events, 2 * count, sizeof(*events), compare_events, NULL);
	pieces = bench_array(count, sizeof(*pieces));
	bench_row("range-minimalloc-%c", letter);
	for (i = 0; i < ARRAY_SIZE(rangers); i++)
		report_high_water(&rangers[i], events, count);
	bench_array_free(pieces);
	bench_array_free(events);
	bench_array_free(text);
}

void bench_ranges(void)
{
	char letter;

	bench_row("range-churn");
	churn_among(4096, NULL);
	bench_row("range-scale");
	churn_among(1000, "kpool-1e3");
	churn_among(1000000, "kpool-1e6");
	for (letter = 'A'; letter <= 'Z'; letter++)
		pack_problem(letter);
}
