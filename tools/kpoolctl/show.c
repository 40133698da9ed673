// SPDX-License-Identifier: MIT
/*
 * kpoolctl show prints one heap's chunks, channels and caps.  kpoolctl channels and
 * kpoolctl caps print one of those parts for any number of heaps.
 *
 * - "Why is it so large?"  Each chunk is drawn as a line of characters, one for each equal
 *   slice of it.  A heap may have millions of cells, so they are summed as they are read.
 *   The heap may change meanwhile, so a cell that fits no known chunk is passed over.
 * - "Which consumer is slow?"  Each end of a channel has a row, the fullest subscriber first.
 * - "Why was I refused?"  A shared heap grows under its own limit, its creator's caps, a
 *   cgroup, the cap on all heaps, and the machine.  Each of those has a row.  show then says
 *   in words who pays, what became of the limit that was asked for, and what last refused.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "kpoolctl.h"

struct chunk {
	uint64_t id;
	uint64_t offset;
	uint64_t size;
	bool reserved;
};

/* By rising id. */
struct chunks {
	struct chunk *rows;
	size_t count;
};

/*
 * The cells of one chunk so far. Positions in the map are byte offsets times
 * @width, so that each slice is exactly chunk->size long, with no rounding.
 */
struct tally {
	const struct chunk *chunk;
	unsigned int width;
	uint64_t cells;
	uint64_t used;
	uint64_t gap; /* free bytes since the last used cell */
	uint64_t widest_gap;
	uint64_t slices[MAP_WIDTH_MAX];
};

static int compare_ids(const void *left, const void *right)
{
	const struct chunk *a = left, *b = right;

	return COMPARE(a->id, b->id);
}

static struct chunks read_chunks(uint64_t heap)
{
	struct chunks chunks = {};
	struct reader reader;

	reader_open(&reader, heap, "chunks", "chunk offset size used reserved");
	while (reader_next(&reader)) {
		struct chunk *chunk = ADD_ROW(&chunks);

		chunk->id = reader_number(&reader);
		chunk->offset = reader_number(&reader);
		chunk->size = reader_number(&reader);
		/* This counts whole runs. The cells give the exact figure. */
		reader_number(&reader);
		chunk->reserved = reader_number(&reader);
	}
	SORT_ROWS(&chunks, compare_ids);
	return chunks;
}

static void start_tally(struct tally *tally, const struct chunks *chunks, uint64_t id)
{
	const struct chunk key = { .id = id };

	*tally = (struct tally){ .width = tally->width };
	if (chunks->count)
		tally->chunk = bsearch(&key, chunks->rows, chunks->count, sizeof(key), compare_ids);
}

static void count_used(struct tally *tally, uint64_t offset, uint64_t size)
{
	uint64_t at = offset * tally->width, end = (offset + size) * tally->width;

	tally->cells++;
	tally->used += size;
	tally->gap = 0;
	while (at < end) {
		uint64_t slice = at / tally->chunk->size;
		uint64_t stop = MIN(end, (slice + 1) * tally->chunk->size);

		tally->slices[slice] += stop - at;
		at = stop;
	}
}

/* In a busy heap, the cell's chunk may be missing from the list, or have another size by now. */
static void count_row(struct tally *tally, struct reader *reader)
{
	uint64_t offset = reader_number(reader);
	uint64_t size = reader_number(reader);

	if (!tally->chunk || offset >= tally->chunk->size)
		return;
	size = MIN(size, tally->chunk->size - offset);
	if (!strcmp(reader_word(reader), "used")) {
		count_used(tally, offset, size);
	} else {
		tally->gap += size;
		tally->widest_gap = MAX(tally->widest_gap, tally->gap);
	}
}

static const char legend[] = "# used   + half or more   - less than half   . free";

static char glyph(uint64_t used, uint64_t size)
{
	if (!used)
		return '.';
	if (used >= size)
		return '#';
	return 2 * used >= size ? '+' : '-';
}

static const struct column chunk_columns[] = {
	{ .name = "CHUNK", .type = COLUMN_NUMBER },
	{ .name = "OFFSET", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "RESERVED", .type = COLUMN_BOOLEAN, .json_only = true },
	{ .name = "SIZE", .type = COLUMN_NUMBER },
	{ .name = "USED", .type = COLUMN_NUMBER },
	{ .name = "FREE", .type = COLUMN_NUMBER },
	{ .name = "MAX_GAP", .type = COLUMN_NUMBER },
	{ .name = "CELLS", .type = COLUMN_NUMBER },
	{ .name = "MAP" },
	{},
};

static void add_tally(struct table *table, const struct heap *heap, const struct tally *tally)
{
	const struct chunk *chunk = tally->chunk;
	char map[MAP_WIDTH_MAX + 1] = "";

	if (!chunk)
		return;
	for (unsigned int i = 0; i < tally->width; i++)
		map[i] = glyph(tally->slices[i], chunk->size);
	table_number(table, chunk->id);
	table_number(table, chunk->offset);
	table_number(table, chunk->reserved);
	table_size(table, chunk->size);
	table_size(table, tally->used);
	table_size(table, chunk->size - tally->used);
	table_size(table, tally->widest_gap);
	table_number(table, heap->arena ? NO_NUMBER : tally->cells);
	table_text(table, map);
}

static void add_chunks(struct table *table, const struct heap *heap, unsigned int width)
{
	struct chunks chunks = read_chunks(heap->id);
	struct tally tally = { .width = width };
	uint64_t current = NO_NUMBER;
	struct reader reader;

	reader_open(&reader, heap->id, "cells", "chunk offset size state");
	while (reader_next(&reader)) {
		uint64_t id = reader_number(&reader);

		if (id != current) {
			add_tally(table, heap, &tally);
			start_tally(&tally, &chunks, id);
			current = id;
		}
		count_row(&tally, &reader);
	}
	add_tally(table, heap, &tally);
	free(chunks.rows);
}

static int slowest_first(const void *left, const void *right)
{
	const struct end *a = left, *b = right;
	int order = COMPARE(a->sender, b->sender);

	if (!order && !a->sender)
		order = COMPARE(b->backlog * a->depth, a->backlog * b->depth);
	if (!order)
		order = COMPARE(b->missed, a->missed);
	if (!order)
		order = COMPARE(a->id, b->id);
	return order ?: COMPARE(a->number, b->number);
}

static const struct column end_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "CHANNEL" },
	{ .name = "SENDERS", .type = COLUMN_NUMBER },
	{ .name = "SUBSCRIBERS", .type = COLUMN_NUMBER },
	{ .name = "ROLE" },
	{ .name = "BACKLOG", .type = COLUMN_NUMBER },
	{ .name = "DEPTH", .type = COLUMN_NUMBER },
	{ .name = "QUEUED", .type = COLUMN_NUMBER },
	{ .name = "MISSED", .type = COLUMN_NUMBER },
	{ .name = "PID", .type = COLUMN_NUMBER },
	{ .name = "COMMAND" },
	{ .name = "WAITING", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "HANDLE", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "END", .type = COLUMN_NUMBER, .json_only = true },
	{},
};

static void add_end(struct table *table, const struct end *end)
{
	table_number(table, end->id);
	table_text(table, end->name);
	table_text(table, end->channel);
	table_number(table, end->senders);
	table_number(table, end->subscribers);
	table_text(table, end->sender ? "sender" : "subscriber");
	table_number(table, end->backlog);
	table_number(table, end->depth);
	table_size(table, end->queued);
	table_number(table, end->missed);
	table_number(table, end->pid);
	table_text(table, *end->command ? end->command : NULL);
	table_number(table, end->waiting);
	table_number(table, end->handle);
	table_number(table, end->number);
}

/* Prints @before and the ends of @heaps, and returns whether there were any.  Frees @ends. */
static bool print_channels(const struct heaps *heaps, struct ends *ends, const char *before,
			   bool json)
{
	struct table table;
	bool any;

	SORT_ROWS(ends, slowest_first);
	table_init(&table, "ends", json);
	table_add_columns(&table, end_columns);
	for (size_t i = 0; i < ends->count; i++) {
		if (heaps_find(heaps, ends->rows[i].id))
			add_end(&table, &ends->rows[i]);
	}
	any = table.row;
	if (any)
		fputs(before, stdout);
	table_finish(&table, stdout);
	free(ends->rows);
	return any;
}

enum status run_channels(struct heaps *heaps, const struct options *options)
{
	struct ends ends = ends_read();

	for (size_t i = 0; i < ends.count; i++)
		heaps_add_foreign(heaps, ends.rows[i].id, ends.rows[i].name);
	heaps_select(heaps, options);
	if (!print_channels(heaps, &ends, "", options->json) && !options->json)
		puts("No channels.");
	return STATUS_OK;
}

static const struct column cap_columns[] = {
	{ .name = "CAP" },
	{ .name = "USAGE", .type = COLUMN_NUMBER },
	{ .name = "LIMIT", .type = COLUMN_NUMBER },
	{ .name = "PERCENT", .type = COLUMN_NUMBER },
	{ .name = "REFUSED_BY" },
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "OF" },
	{ .name = "REFUSED_SIZE", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "REFUSED_LIMIT", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "REFUSED_CGROUP", .json_only = true },
	{ .name = "PAYER", .json_only = true },
	{ .name = "ASKED", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "IGNORED", .type = COLUMN_NUMBER, .json_only = true },
	{},
};

/* @heap is NULL for a cap that is not one heap's. */
static void add_cap(struct table *table, const struct cap *cap, const struct heap *heap,
		    const char *whose)
{
	typeof(table_size) *add_amount = cap_counts_bytes(cap) ? table_size : table_number;
	bool has_share = cap->usage != NO_NUMBER && cap->limit != NO_NUMBER && cap->limit;
	bool own = heap && !strcmp(cap->name, "heap");

	table_text(table, cap->name);
	add_amount(table, cap->usage);
	add_amount(table, cap->limit);
	table_number(table, has_share ? cap->usage * 100 / cap->limit : NO_NUMBER);
	table_text(table, own ? heap->refusal.cause : NULL);
	table_number(table, heap ? heap->id : NO_NUMBER);
	table_text(table, whose);
	table_number(table, own ? heap->refusal.size : NO_NUMBER);
	table_number(table, own ? heap->refusal.limit : NO_NUMBER);
	table_text(table, own ? heap->refusal.cgroup : NULL);
	table_text(table, own ? heap->payer : NULL);
	table_number(table, own ? heap->asked : NO_NUMBER);
	table_number(table, own ? heap->ignored : NO_NUMBER);
}

static bool binds_any(const struct cap *cap, const struct heaps *heaps)
{
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (!strcmp(cap->name, "machine") ||
		    (heap->capped && (cap->uid == NO_NUMBER || cap->uid == heap->uid)))
			return true;
	}
	return false;
}

static void print_caps(const struct heaps *heaps, bool all, bool json)
{
	struct caps caps = caps_read();
	struct table table;

	table_init(&table, "caps", json);
	table_add_columns(&table, cap_columns);
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];
		struct cap own = { "heap", NO_NUMBER, heap->limit, heap->usage };
		struct cap cgroup = { "cgroup", NO_NUMBER, heap->cgroup_limit, heap->cgroup_usage };

		add_cap(&table, &own, heap, heap->name);
		if (heap->cgroup)
			add_cap(&table, &cgroup, heap, heap->cgroup);
	}
	for (size_t i = 0; i < caps.count; i++) {
		const struct cap *cap = &caps.rows[i];

		if (all || binds_any(cap, heaps))
			add_cap(&table, cap, NULL,
				cap->uid == NO_NUMBER ? NULL : user_name(cap->uid));
	}
	table_finish(&table, stdout);
	free(caps.rows);
}

enum status run_caps(struct heaps *heaps, const struct options *options)
{
	heaps_read_refusals(heaps);
	print_caps(heaps, !options->heap_count, options->json);
	return STATUS_OK;
}

static const char *describe_cause(const char *cause)
{
	static const char *const phrases[][2] = {
		{ "heap", "the heap's own limit" },
		{ "user_limit", "user_limit, the cap on the creator's heaps" },
		{ "total_limit", "total_limit, the machine's cap on all heaps" },
		{ "cgroup", "memory.max of cgroup " },
		{ "machine", "a real shortage of the machine's memory" },
		{ "size", "the largest size of one allocation" },
		{ "gap", "the lack of a large enough gap in the heap's offsets" },
		{ "reserve", "the pool's reserve, as its driver could not wait for new pages" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++) {
		if (!strcmp(phrases[i][0], cause))
			return phrases[i][1];
	}
	return cause;
}

static void explain_refusal(const struct refusal *refusal)
{
	if (!refusal->cause) {
		puts("No call has been refused memory.");
		return;
	}
	printf("Last refusal: ");
	if (refusal->size != NO_NUMBER)
		printf("%s, %" PRIu64 " s ago, ",
		       refusal->size ? human_size(refusal->size).text : "metadata", refusal->age);
	printf("by %s%s", describe_cause(refusal->cause), refusal->cgroup ?: "");
	if (refusal->limit != NO_NUMBER && refusal->usage && refusal->usage != NO_NUMBER)
		printf(" (%s, with %s in use)", human_size(refusal->limit).text,
		       human_size(refusal->usage).text);
	else if (refusal->limit != NO_NUMBER)
		printf(" (%s)", human_size(refusal->limit).text);
	puts(".");
}

static void explain_settings(const struct heap *heap)
{
	static const char *const lives[] = {
		[LIFE_PERSISTENT] = "The heap is persistent: it stays until it is removed.",
		[LIFE_NAMED] = "The heap goes with its last user.",
		[LIFE_NAMELESS] = "The heap cannot be opened by name, and goes with its last user.",
	};

	printf("%s Its group is %s and its mode %04o.\n", lives[heap->life], group_name(heap->gid),
	       heap->mode);
	if (!heap->capped)
		puts("It is a driver's pool, which the module's caps do not bind.");
	if (heap->payer && !strcmp(heap->payer, "(removed)"))
		puts("Its creator's cgroup has been removed, so whoever makes it grow pays.");
	else if (heap->payer)
		printf("The memory cgroup %s pays for it.\n", heap->payer);
	if (heap->asked != NO_NUMBER)
		printf("Its creator asked for a limit of %s, which heap_limit lowered to %s.\n",
		       human_size(heap->asked).text, human_size(heap->limit).text);
	if (heap->ignored != NO_NUMBER)
		printf("It existed when a process asked for a limit of %s, so %s was kept.\n",
		       human_size(heap->ignored).text, human_size(heap->limit).text);
}

static void explain_caps(struct heaps *one)
{
	heaps_read_refusals(one);
	print_caps(one, false, false);
	putchar('\n');
	if (one->rows->life != LIFE_UNKNOWN)
		explain_settings(one->rows);
	explain_refusal(&one->rows->refusal);
}

/* The channels and caps come last, where a long picture does not push them off the screen. */
enum status run_show(struct heaps *heaps, const struct options *options)
{
	struct table table;
	struct ends ends;
	bool empty;

	table_init(&table, "chunks", options->json);
	table_add_columns(&table, chunk_columns);
	add_chunks(&table, &heaps->rows[0], options->map_width);
	empty = !table.row;

	if (!options->json) {
		heaps_print(heaps, false);
		putchar('\n');
	}
	table_finish(&table, stdout);
	if (options->json)
		return STATUS_OK;
	if (empty)
		puts("The heap has no chunks.");
	else
		printf("\n%s\n", legend);
	ends = ends_read();
	print_channels(heaps, &ends, "\n", false);
	putchar('\n');
	explain_caps(heaps);
	return STATUS_OK;
}
