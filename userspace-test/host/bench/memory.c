// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bench-memory [FILE | DIRECTORY]...
 *
 * A pool's peak usage over the peak of the bytes asked for, on each workload of
 * trace.h; of a directory, the *.trace and *.csv files. One CPU of two does the
 * work and no time passes, so the pool's worker never gives anything back.
 */
#include <ctype.h>
#include <dirent.h>
#include <err.h>

#include <linux/kpool.h>

#include "arena/arena.h"
#include "pool/owned.h"
#include "measure.h"
#include "trace.h"

#define CPUS 2

struct object {
	void *cell;
	size_t size;
};

struct gauge {
	size_t now, peak;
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

static struct kpool *new_pool(void)
{
	struct kpool *pool = kpool_create("memory", NULL);

	if (IS_ERR(pool))
		errx(EXIT_FAILURE, "no room for a pool");
	return pool;
}

static void finish(struct kpool *pool, struct object *objects, size_t count)
{
	for (size_t i = 0; i < count; i++)
		kpool_free(pool, objects[i].cell);
	kpool_trim(pool);
	most_after_trim = max(most_after_trim, kpool_usage(pool));
	kpool_destroy(pool);
	free(objects);
}

/* A recording may miss events: a free of nothing is skipped, and an ID in use is freed first. */
static void measure(const char *workload, struct trace trace)
{
	struct object *objects = calloc(trace.objects + 1, sizeof(*objects));
	struct gauge live = {}, rounded = {};
	struct kpool *pool = new_pool();
	struct kpool_stats stats;

	if (!objects)
		err(EXIT_FAILURE, "%s", workload);
	for (size_t i = 0; i < trace.length; i++) {
		struct object *object = &objects[trace.events[i].object];
		size_t size = trace.events[i].size;

		kpool_free(pool, object->cell);
		gauge_add(&live, size - object->size);
		gauge_add(&rounded, power_of_two(size) - power_of_two(object->size));
		*object = (struct object){ kpool_alloc(pool, size, GFP_KERNEL), size };
		if (!object->cell)
			errx(EXIT_FAILURE, "%s: the pool refused %zu bytes", workload, size);
	}
	kpool_stats(pool, &stats);
	if (!live.peak || stats.bad_frees || kpool_check(pool))
		errx(EXIT_FAILURE, "%s: %s", workload, live.peak ? "the pool broke" : "no bytes");
	finish(pool, objects, trace.objects);
	free(trace.events);

	printf("# %s: %zu bytes live at the peak, %zu held\n", workload, live.peak, stats.peak);
	report(workload, "kpool", (double)stats.peak / (double)live.peak, "x");
	if (trace.packing)
		report(workload, "power-of-two", (double)rounded.peak / (double)live.peak, "x");
}

static void measure_file(const char *path)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	char workload[NAME_MAX];

	snprintf(workload, sizeof(workload), "memory-%.*s", dot ? (int)(dot - name) : NAME_MAX,
		 name);
	for (char *letter = workload; *letter; letter++) {
		if (!isalnum((unsigned char)*letter))
			*letter = '-';
	}
	measure(workload, trace_read(path));
}

static int is_workload(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');

	return dot && (!strcmp(dot, ".trace") || !strcmp(dot, ".csv"));
}

static void measure_path(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_workload, alphasort);

	if (count < 0) {
		measure_file(path);
		return;
	}
	if (!count)
		errx(EXIT_FAILURE, "%s has no *.trace or *.csv file", path);
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX];

		snprintf(file, sizeof(file), "%s/%s", path, entries[i]->d_name);
		measure_file(file);
		free(entries[i]);
	}
	free((void *)entries);
}

int main(int argc, char **argv)
{
	struct kpool *unused;

	nr_cpu_ids = CPUS;
	if (kpool_pools_init())
		errx(EXIT_FAILURE, "no room for the core");
	for (int i = 1; i < argc; i++)
		measure_path(argv[i]);
	if (argc == 1) {
		measure("memory-phases", trace_of_phases());
		measure("memory-skewed", trace_of_skewed_sizes());
		measure("memory-buffers", trace_of_buffers());
	}

	unused = new_pool();
	printf("# With %d CPUs:\n", CPUS);
	report("memory-unused", "kpool", (double)kpool_usage(unused), "bytes");
	report("memory-trimmed", "kpool", (double)most_after_trim, "bytes");
	kpool_destroy(unused);
	kpool_pools_exit();
	kpool_arenas_exit();
	return EXIT_SUCCESS;
}
