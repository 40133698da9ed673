// SPDX-License-Identifier: GPL-2.0
/*
 * Reading and making the traces of trace.h. A distribution becomes a trace by drawing sizes
 * from it, and a packing problem by putting its buffers' beginnings and ends in order of time.
 */
#include <err.h>
#include <math.h>

#include <linux/kpool.h>

#include "trace.h"

#define OBJECTS_MAX (1UL << 26)
#define DRAWN_LIVE 100000
#define DRAWN_REPLACEMENTS 1000000
#define DRAWN_SIZE_MAX SZ_256K
#define PACKING_UNIT 16

struct weight {
	size_t size;
	double up_to_here;
};

struct input {
	const char *path;
	FILE *file;
	char *line;
	size_t room, number;
};

/* Makes room for element @count of an array that doubles. */
static void *extend(void *array, size_t count, size_t size)
{
	if (count && !is_power_of_2(count))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	if (!array)
		err(EXIT_FAILURE, "no room for the workload");
	return array;
}

static void add(struct trace *trace, size_t object, size_t size, bool frees)
{
	trace->events = extend(trace->events, trace->length, sizeof(struct event));
	trace->events[trace->length++] = (struct event){ object, size, frees };
	trace->objects = max(trace->objects, object + 1);
}

static size_t draw_size(const struct weight *weights, size_t count, unsigned short seed[3])
{
	double point = erand48(seed) * weights[count - 1].up_to_here;
	size_t low = 0, high = count - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (weights[middle].up_to_here > point)
			high = middle;
		else
			low = middle + 1;
	}
	return weights[low].size;
}

static struct trace draw(const struct weight *weights, size_t count)
{
	unsigned short seed[3] = { 1, 2, 3 };
	struct trace trace = {};

	for (size_t i = 0; i < DRAWN_LIVE + DRAWN_REPLACEMENTS; i++) {
		size_t object = i < DRAWN_LIVE ? i : (size_t)nrand48(seed) % DRAWN_LIVE;

		if (i >= DRAWN_LIVE)
			add(&trace, object, 0, true);
		add(&trace, object, draw_size(weights, count, seed), false);
	}
	return trace;
}

/* A buffer's two events, in a trace whose order is yet to be settled. */
static void add_buffer(struct trace *trace, size_t **times, size_t lower, size_t upper, size_t size)
{
	size_t object = trace->objects;

	*times = extend(*times, object, 2 * sizeof(**times));
	(*times)[2 * object] = lower;
	(*times)[2 * object + 1] = upper;
	add(trace, object, size, false);
	add(trace, object, 0, true);
}

/* A lifetime is half open, so at one instant the frees come first. */
static int by_time(const void *a, const void *b, void *arg)
{
	const struct event *left = a, *right = b;
	const size_t *times = arg;
	size_t one = times[2 * left->object + left->frees];
	size_t other = times[2 * right->object + right->frees];

	if (one != other)
		return one < other ? -1 : 1;
	return right->frees - left->frees ?: (left->object > right->object ? 1 : -1);
}

static struct trace schedule(struct trace trace, size_t *times)
{
	if (trace.length)
		qsort_r(trace.events, trace.length, sizeof(struct event), by_time, times);
	free(times);
	trace.packing = true;
	return trace;
}

static bool next_line(struct input *input)
{
	while (getline(&input->line, &input->room, input->file) >= 0) {
		input->number++;
		if (input->line[strspn(input->line, " \t\r\n")])
			return true;
	}
	if (ferror(input->file))
		err(EXIT_FAILURE, "%s", input->path);
	return false;
}

static void expect(const struct input *input, bool holds, const char *form)
{
	if (!holds)
		errx(EXIT_FAILURE, "%s:%zu: expected %s", input->path, input->number, form);
}

/* Reads the numbers of @text, none negative, and returns how many there were. */
static size_t numbers(const char *text, double *values, size_t most)
{
	size_t count = 0;

	while (*(text += strspn(text, ", \t\r\n"))) {
		char *end;

		if (count == most)
			return 0;
		values[count] = strtod(text, &end);
		if (end == text || !(values[count] >= 0 && values[count] < 0x1p53))
			return 0;
		text = end;
		count++;
	}
	return count;
}

static struct trace read_events(struct input *input)
{
	struct trace trace = {};

	do {
		bool frees = input->line[0] == 'f';
		double values[2] = {};

		expect(input,
		       (frees || input->line[0] == 'a') &&
			       numbers(input->line + 1, values, 2) == (frees ? 1 : 2) &&
			       values[0] < OBJECTS_MAX,
		       "'a ID SIZE' or 'f ID', with an ID below 2^26");
		add(&trace, (size_t)values[0], (size_t)values[1], frees);
	} while (next_line(input));
	return trace;
}

static struct trace read_distribution(struct input *input)
{
	struct weight *weights = NULL;
	struct trace trace;
	double total = 0;
	size_t count = 0;

	do {
		double values[3];

		expect(input, numbers(input->line, values, 3) == 3, "'SIZE, RATE, LIVE COUNT'");
		if (values[0] > DRAWN_SIZE_MAX)
			continue;
		total += values[2];
		weights = extend(weights, count, sizeof(*weights));
		weights[count++] = (struct weight){ (size_t)values[0], total };
	} while (next_line(input));
	expect(input, count && total > 0, "some live objects of at most 256 KiB");
	trace = draw(weights, count);
	free(weights);
	return trace;
}

static struct trace read_packing(struct input *input)
{
	struct trace trace = {};
	size_t *times = NULL;

	while (next_line(input)) {
		const char *after_id = strchrnul(input->line, ',');
		double values[3];

		expect(input, numbers(after_id, values, 3) == 3 && values[0] + 1 <= values[1],
		       "'ID,LOWER,UPPER,SIZE', with LOWER below UPPER");
		add_buffer(&trace, &times, (size_t)values[0], (size_t)values[1],
			   (size_t)values[2] * PACKING_UNIT);
	}
	return schedule(trace, times);
}

struct trace trace_read(const char *path)
{
	struct input input = { .path = path, .file = fopen(path, "re") };
	struct trace trace;

	if (!input.file)
		err(EXIT_FAILURE, "%s", path);
	expect(&input, next_line(&input), "a workload");
	if (!strncmp(input.line, "id,", 3))
		trace = read_packing(&input);
	else if (strchr(input.line, ','))
		trace = read_distribution(&input);
	else
		trace = read_events(&input);
	free(input.line);
	fclose(input.file);
	return trace;
}

static size_t log_uniform(unsigned short seed[3], double low, double high)
{
	return (size_t)(low * pow(high / low, erand48(seed)));
}

/* Each phase favours other sizes, and a tenth of its objects outlive it for good. */
struct trace trace_of_phases(void)
{
	unsigned short seed[3] = { 4, 5, 6 };
	struct trace trace = {};

	for (int phase = 0; phase < 16; phase++) {
		double largest = 256 << phase % 6;
		size_t first = trace.objects, end = first + 8000;

		for (size_t object = first; object < end; object++)
			add(&trace, object, log_uniform(seed, 8, largest), false);
		for (size_t object = first; object < end; object++) {
			if (nrand48(seed) % 10)
				add(&trace, object, 0, true);
		}
	}
	return trace;
}

/* The count of a size falls with its square. */
struct trace trace_of_skewed_sizes(void)
{
	static struct weight weights[DRAWN_SIZE_MAX / 8];
	double total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
		total += 1 / pow((double)i + 4, 2);
		weights[i] = (struct weight){ 8 * (i + 1) - i % 8, total };
	}
	return draw(weights, ARRAY_SIZE(weights));
}

struct trace trace_of_buffers(void)
{
	unsigned short seed[3] = { 7, 8, 9 };
	struct trace trace = {};
	size_t *times = NULL;

	while (trace.objects < 200) {
		size_t lower = nrand48(seed) % 1000, life = log_uniform(seed, 10, 1000);

		add_buffer(&trace, &times, lower, lower + life, log_uniform(seed, SZ_16K, SZ_4M));
	}
	return schedule(trace, times);
}

struct trace trace_variant(struct trace trace, double scale, unsigned int thinning, double share)
{
	struct trace variant = {};

	for (size_t i = 0; i < (size_t)(share * (double)trace.length); i++) {
		struct event event = trace.events[i];

		/* Hashing keeps a pattern in the objects' numbers from choosing their sizes. */
		if ((event.object * 2654435761U >> 16) % thinning == 0)
			add(&variant, event.object, (size_t)ceil(scale * (double)event.size),
			    event.frees);
	}
	return variant;
}
