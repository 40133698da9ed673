// SPDX-License-Identifier: MIT
/*
 * kpoolctl metrics prints the figures in Prometheus's text format.  That wants all the
 * samples of one family together, after its help and its type, and no series twice.  So
 * each kind of row has a list of families, and is gone through once for each of them.
 * Names are not unique, so a heap's id is among the labels.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

struct family {
	const char *name; /* a counter's ends in _total */
	size_t offset; /* of its uint64_t in a row */
	const char *help;
};

/* Prints the labels of @row, without braces. */
typedef void labels_fn(const void *row);

/* Every text has been escaped once already, so it is printable ASCII. */
static void print_label(const char *name, const char *text)
{
	printf(",%s=\"", name);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			putchar('\\');
		putchar(*text);
	}
	putchar('"');
}

static void introduce(const char *name, const char *help)
{
	const char *last_word = strrchr(name, '_');

	printf("# HELP kpool_%s %s\n# TYPE kpool_%s %s\n", name, help, name,
	       last_word && !strcmp(last_word, "_total") ? "counter" : "gauge");
}

/* @applies, unless NULL, chooses among the @count rows of @size bytes. */
static void print_family(const struct family *family, const void *rows, size_t count, size_t size,
			 labels_fn *print_labels, bool (*applies)(const void *row))
{
	bool introduced = false;

	for (size_t i = 0; i < count; i++) {
		const char *row = (const char *)rows + i * size;
		uint64_t value;

		memcpy(&value, row + family->offset, sizeof(value));
		if (value == NO_NUMBER || (applies && !applies(row)))
			continue;
		if (!introduced)
			introduce(family->name, family->help);
		introduced = true;
		printf("kpool_%s{", family->name);
		print_labels(row);
		printf("} %" PRIu64 "\n", value);
	}
}

/* The arguments after @applies are the families' initializers. */
#define PRINT_FAMILIES(list, labels, applies, ...)                              \
	do {                                                                    \
		static const struct family families[] = { __VA_ARGS__ };        \
                                                                                \
		for (size_t i = 0; i < ARRAY_SIZE(families); i++)               \
			print_family(&families[i], (list)->rows, (list)->count, \
				     sizeof(*(list)->rows), labels, applies);   \
	} while (0)

static void print_totals(void)
{
	static const char *const totals[][3] = {
		{ "pools", "pools", "Pools." },
		{ "arenas", "arenas", "Arenas that are listed." },
		{ "ranges", "ranges", "Ranges." },
		{ "unlisted_arenas", "unlisted_arenas", "Unlisted arenas that hold a block." },
		{ "handles", "handles", "Handles on the heaps." },
		{ "usage", "usage_bytes", "Memory that all heaps hold from the system." },
		{ "in_use", "in_use_bytes", "Memory allocated in all listed heaps." },
		{ "pinned", "pinned_bytes", "Released memory that I/O still pins." },
		{ "bad_frees", "bad_frees", "Frees that the present heaps have refused." },
	};
	struct reader reader;

	reader_open(&reader, 0, "stats", NULL);
	while (reader_next(&reader)) {
		const char *key = reader_word(&reader);

		for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
			if (strcmp(key, totals[i][0]) != 0)
				continue;
			introduce(totals[i][1], totals[i][2]);
			printf("kpool_%s %" PRIu64 "\n", totals[i][1], reader_number(&reader));
		}
	}
}

static void label_heap(const void *row)
{
	const struct heap *heap = row;

	printf("id=\"%" PRIu64 "\"", heap->id);
	print_label("name", heap->name);
	print_label("kind", heap_kind(heap));
	print_label("creator", user_name(heap->uid));
}

static void label_cgroup(const void *row)
{
	label_heap(row);
	print_label("cgroup", ((const struct heap *)row)->cgroup);
}

static void label_refusal(const void *row)
{
	label_heap(row);
	print_label("cause", ((const struct heap *)row)->refusal.cause);
}

static bool is_range(const void *row)
{
	return ((const struct heap *)row)->range;
}

static bool is_memory(const void *row)
{
	return !is_range(row);
}

#define OF_HEAP(member) offsetof(struct heap, member)

static void print_heap_families(const struct heaps *heaps)
{
	PRINT_FAMILIES(heaps, label_heap, NULL,
		       { "heap_usage_bytes", OF_HEAP(usage), "Memory held from the system." },
		       { "heap_peak_bytes", OF_HEAP(peak), "The highest usage so far." },
		       { "heap_limit_bytes", OF_HEAP(limit), "The bound on the usage." },
		       { "heap_failures_total", OF_HEAP(failures), "Allocations refused." });
	PRINT_FAMILIES(heaps, label_heap, is_memory,
		       { "heap_in_use_bytes", OF_HEAP(in_use), "Memory allocated." });
	PRINT_FAMILIES(heaps, label_heap, is_range,
		       { "range_in_use", OF_HEAP(in_use), "Numbers allocated." });
	PRINT_FAMILIES(heaps, label_cgroup, NULL,
		       { "heap_cgroup_limit_bytes", OF_HEAP(cgroup_limit),
			 "The tightest memory.max above the heap." },
		       { "heap_cgroup_usage_bytes", OF_HEAP(cgroup_usage),
			 "The memory.current of that cgroup." });
	PRINT_FAMILIES(heaps, label_refusal, NULL,
		       { "heap_last_refusal_age_seconds", OF_HEAP(refusal.age),
			 "The time since a call was refused memory." });
}

static void label_cap(const void *row)
{
	const struct cap *cap = row;

	printf("cap=\"%s\"", cap->name);
	if (cap->uid != NO_NUMBER) {
		printf(",uid=\"%" PRIu64 "\"", cap->uid);
		print_label("user", user_name(cap->uid));
	}
}

static bool is_in_bytes(const void *row)
{
	return cap_counts_bytes(row);
}

static bool is_in_handles(const void *row)
{
	return !cap_counts_bytes(row);
}

#define OF_CAP(member) offsetof(struct cap, member)

static void print_cap_families(const struct caps *caps)
{
	PRINT_FAMILIES(caps, label_cap, is_in_bytes,
		       { "cap_limit_bytes", OF_CAP(limit), "A cap on memory." },
		       { "cap_usage_bytes", OF_CAP(usage), "What counts against that cap." });
	PRINT_FAMILIES(caps, label_cap, is_in_handles,
		       { "cap_limit_handles", OF_CAP(limit), "The cap on a user's handles." },
		       { "cap_usage_handles", OF_CAP(usage), "The handles of a user." });
}

static void label_channel(const void *row)
{
	const struct end *end = row;

	printf("id=\"%" PRIu64 "\"", end->id);
	print_label("name", end->name);
	print_label("channel", end->channel);
}

static void label_end(const void *row)
{
	const struct end *end = row;

	label_channel(row);
	printf(",end=\"%" PRIu64 "\"", end->number);
	if (end->pid != NO_NUMBER)
		printf(",pid=\"%" PRIu64 "\"", end->pid);
	print_label("command", end->command);
}

static int by_channel(const void *left, const void *right)
{
	const struct end *a = left, *b = right;

	return COMPARE(a->id, b->id) ?: strcmp(a->channel, b->channel);
}

#define OF_END(member) offsetof(struct end, member)

static void print_channel_families(struct ends *ends)
{
	size_t channels = 0;

	PRINT_FAMILIES(ends, label_end, NULL,
		       { "subscriber_backlog_messages", OF_END(backlog),
			 "Messages that are waiting or unreleased." },
		       { "subscriber_depth_messages", OF_END(depth), "The bound on the backlog." },
		       { "subscriber_queued_bytes", OF_END(queued), "The size of the backlog." },
		       { "subscriber_missed_messages_total", OF_END(missed),
			 "Messages that lossy senders skipped or replaced." });

	/* One end stands for each channel. */
	SORT_ROWS(ends, by_channel);
	for (size_t i = 0; i < ends->count; i++) {
		if (!channels || by_channel(&ends->rows[i], &ends->rows[channels - 1]))
			ends->rows[channels++] = ends->rows[i];
	}
	ends->count = channels;
	PRINT_FAMILIES(ends, label_channel, NULL,
		       { "channel_senders", OF_END(senders), "Senders." },
		       { "channel_subscribers", OF_END(subscribers), "Subscribers." });
}

enum status run_metrics(struct heaps *heaps, const struct options *options __attribute__((unused)))
{
	struct caps caps = caps_read();
	struct ends ends = ends_read();

	heaps_read_refusals(heaps);
	print_totals();
	print_heap_families(heaps);
	print_cap_families(&caps);
	print_channel_families(&ends);
	free(caps.rows);
	free(ends.rows);
	return STATUS_OK;
}
