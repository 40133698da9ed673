// SPDX-License-Identifier: MIT
/*
 * kpoolctl show draws each chunk of a heap as a line of characters, one for each equal
 * slice of it.  A heap may have millions of cells, so they are summed as they are read
 * and never stored.  The heap may change between the reading of its chunks and of its
 * cells, so a cell that fits no known chunk is passed over.  The heap's channels and caps
 * come last, where a long picture does not push them off the screen.
 */
#include <stdlib.h>
#include <string.h>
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
		struct chunk *chunk;

		chunks.rows = grow(chunks.rows, chunks.count, sizeof(*chunk));
		chunk = &chunks.rows[chunks.count++];
		chunk->id = reader_number(&reader);
		chunk->offset = reader_number(&reader);
		chunk->size = reader_number(&reader);
		/* This counts whole runs. The cells give the exact figure. */
		reader_number(&reader);
		chunk->reserved = reader_number(&reader);
	}
	if (chunks.count)
		qsort(chunks.rows, chunks.count, sizeof(*chunks.rows), compare_ids);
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

/* A busy heap's chunk may be newer than the list of chunks, and an arena's may be another. */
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

static const struct column columns[] = {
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

enum status run_show(struct heaps *heaps, const struct options *options)
{
	struct table table;
	struct ends ends;
	bool empty;

	table_init(&table, "chunks", options->json);
	table_add_columns(&table, columns);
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
