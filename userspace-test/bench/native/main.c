// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bench-native TURNS WORKLOAD...
 *
 * The kernel's arena and pool, built for user space over the shim. 'burst' and 'churn' time them
 * beside user-space allocators. 'traces' measures a pool's peak usage over the peak of the bytes
 * asked for, on made-up traces and on the file or directory that $WORKLOADS names. One CPU of two
 * does that work and no time passes, so the pool's worker never gives anything back.
 */
#include <ctype.h>
#include <dirent.h>

#include "core.h"
#include "peers.h"
#include "trace.h"

#include "arena/arena.h"
#include "pool/owned.h"

#define CPUS 2
/* A variant with fewer live bytes than this is left out. */
#define LEAST_LIVE 1000000

DEFINE_LOOPS(pool_loops, pool_alloc, pool_free);
DEFINE_ARENA_LOOPS(arena_loops, arena_alloc, arena_reset);

static const struct allocator with_pool = { "kpool", &pool_loops, pool_open, pool_close };
static const struct allocator with_arena = { "kpool", &arena_loops, arena_open, arena_close };

static void bench_burst(void)
{
	bench_row("native-burst");
	COMPETE(&burst_shape, &with_arena, &with_leveldb, &with_apr, &with_mimalloc, &with_glibc);
}

static void bench_churn(void)
{
	bench_row("native-churn");
	COMPETE(&churn_shape, &with_pool, &with_mimalloc, &with_glibc);
}

struct object {
	void *cell;
	size_t size;
};

struct gauge {
	size_t now, peak;
};

struct peaks {
	size_t live, rounded, held;
};

static size_t most_after_trim;

static void gauge_add(struct gauge *gauge, size_t bytes)
{
	gauge->now += bytes;
	gauge->peak = max(gauge->peak, gauge->now);
}

static size_t power_of_two(size_t size)
{
	return size ? roundup_pow_of_two(size) : 0;
}

/* A recording may miss events: a free of nothing is skipped, and an ID in use is freed first. */
static struct peaks replay(const char *name, struct trace trace)
{
	struct object *objects = bench_array(trace.objects, sizeof(*objects));
	struct kpool *pool = heap_open(&with_pool, 0);
	struct gauge live = {}, rounded = {};
	struct kpool_stats stats;

	for (size_t i = 0; i < trace.length; i++) {
		struct object *object = &objects[trace.events[i].object];
		size_t size = trace.events[i].size;

		kpool_free(pool, object->cell);
		gauge_add(&live, size - object->size);
		gauge_add(&rounded, power_of_two(size) - power_of_two(object->size));
		*object = (struct object){ kpool_alloc(pool, size, GFP_KERNEL), size };
		if (!object->cell)
			bench_fail("%s: the pool refused %zu bytes", name, size);
	}
	kpool_stats(pool, &stats);
	if (stats.bad_frees || kpool_check(pool))
		bench_fail("%s: the pool broke", name);

	for (size_t i = 0; i < trace.objects; i++)
		kpool_free(pool, objects[i].cell);
	kpool_trim(pool);
	most_after_trim = max(most_after_trim, kpool_usage(pool));
	kpool_destroy(pool);
	bench_array_free(objects);
	return (struct peaks){ live.peak, rounded.peak, stats.peak };
}

/* Reports the worst variant. Each one's figure goes to standard error. */
static void measure_variants(const char *name, struct trace trace)
{
	static const struct {
		double scale;
		unsigned int thinning;
		double share;
	} variants[] = {
		{ 0.3, 1, 1 }, { 0.5, 1, 1 }, { 0.75, 1, 1 }, { 1.1, 1, 1 },  { 1.5, 1, 1 },
		{ 2, 1, 1 },   { 3, 1, 1 },   { 4, 1, 1 },    { 1, 2, 1 },    { 1, 3, 1 },
		{ 1, 5, 1 },   { 1, 10, 1 },  { 1, 30, 1 },   { 1, 1, 0.25 }, { 1, 1, 0.5 },
	};
	size_t worst = 0;

	fprintf(stderr, "%s, as sizes x scale / thinning @ share of events (live MB):", name);
	for (size_t i = 0; i < COUNT_OF(variants); i++) {
		struct trace variant = trace_variant(trace, variants[i].scale, variants[i].thinning,
						     variants[i].share);
		struct peaks peaks = replay(name, variant);

		free(variant.events);
		if (peaks.live < LEAST_LIVE)
			continue;
		worst = max(worst, 1000 * peaks.held / peaks.live);
		fprintf(stderr, "\n  x%g/%u@%g (%.1f)\t%.3f", variants[i].scale,
			variants[i].thinning, variants[i].share, (double)peaks.live / 1e6,
			(double)peaks.held / (double)peaks.live);
	}
	fputc('\n', stderr);
	if (worst)
		bench_figure("kpool", worst, 1000, "times");
}

static void measure_trace(const char *name, struct trace trace)
{
	struct peaks peaks = replay(name, trace);

	if (!peaks.live)
		bench_fail("%s allocates nothing", name);
	bench_row("memory-%s", name);
	bench_figure("kpool", peaks.held, peaks.live, "times");
	if (trace.packing)
		bench_figure("power-of-two", peaks.rounded, peaks.live, "times");
	bench_row("variants-%s", name);
	measure_variants(name, trace);
	free(trace.events);
}

static void measure_file(const char *path)
{
	const char *file = basename(path), *dot = strrchr(file, '.');
	char name[NAME_MAX];

	snprintf(name, sizeof(name), "%.*s", dot ? (int)(dot - file) : NAME_MAX, file);
	for (char *letter = name; *letter; letter++) {
		if (!isalnum((unsigned char)*letter))
			*letter = '-';
	}
	measure_trace(name, trace_read(path));
}

static int is_trace(const struct dirent *file)
{
	const char *dot = strrchr(file->d_name, '.');

	return dot && (!strcmp(dot, ".trace") || !strcmp(dot, ".csv"));
}

static void measure_path(const char *path)
{
	struct dirent **files;
	int count = scandir(path, &files, is_trace, alphasort);

	if (count < 0) {
		measure_file(path);
		return;
	}
	if (!count)
		bench_fail("%s has no *.trace or *.csv file", path);
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX];

		snprintf(file, sizeof(file), "%s/%s", path, files[i]->d_name);
		measure_file(file);
		free(files[i]);
	}
	free((void *)files);
}

static void bench_traces(void)
{
	const char *path = getenv("WORKLOADS");
	struct kpool *unused;

	measure_trace("phases", trace_of_phases());
	measure_trace("skewed", trace_of_skewed_sizes());
	measure_trace("buffers", trace_of_buffers());
	if (path && *path)
		measure_path(path);

	unused = heap_open(&with_pool, 0);
	bench_row("memory-unused");
	bench_figure("kpool", kpool_usage(unused), KIB, "KiB");
	bench_row("memory-trimmed");
	bench_figure("kpool", most_after_trim, KIB, "KiB");
	kpool_destroy(unused);
}

int main(int argc, char **argv)
{
	static const struct workload workloads[] = {
		{ "burst", bench_burst },
		{ "churn", bench_churn },
		{ "traces", bench_traces },
	};

	bench_read_turns(argc, argv);
	nr_cpu_ids = CPUS;
	if (kpool_pools_init())
		bench_fail("there is no room for the allocators");
	for (int i = 2; i < argc; i++)
		bench_run(workloads, COUNT_OF(workloads), argv[i]);
	kpool_pools_exit();
	kpool_arenas_exit();
	return EXIT_SUCCESS;
}
