// SPDX-License-Identifier: MIT
/*
 * kpoolctl channels has a row for each sender and subscriber.  The subscribers come
 * first, and of those the fullest, so that a slow consumer is at the top.
 */
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

struct ends ends_read(void)
{
	struct ends ends = {};
	struct reader reader;

	reader_open(&reader, 0, "channels",
		    "heap name channel senders subscribers end role handle pid command "
		    "waiting backlog depth queued missed");
	while (reader_next(&reader)) {
		struct end *end;

		ends.rows = grow(ends.rows, ends.count, sizeof(*end));
		end = &ends.rows[ends.count++];
		end->id = reader_number(&reader);
		snprintf(end->name, sizeof(end->name), "%s", reader_word(&reader));
		snprintf(end->channel, sizeof(end->channel), "%s", reader_word(&reader));
		end->senders = reader_number(&reader);
		end->subscribers = reader_number(&reader);
		end->number = reader_number(&reader);
		end->sender = !strcmp(reader_word(&reader), "sender");
		end->handle = reader_number(&reader);
		end->pid = reader_process(&reader, end->command);
		end->waiting = reader_number(&reader);
		end->backlog = reader_number(&reader);
		end->depth = reader_number(&reader);
		end->queued = reader_number(&reader);
		end->missed = reader_number(&reader);
	}
	return ends;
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

static const struct column columns[] = {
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

static void add_fields(struct table *table, const struct end *end)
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

bool print_channels(const struct heaps *heaps, struct ends *ends, const char *before, bool json)
{
	struct table table;
	bool any;

	if (ends->count)
		qsort(ends->rows, ends->count, sizeof(*ends->rows), slowest_first);
	table_init(&table, "ends", json);
	table_add_columns(&table, columns);
	for (size_t i = 0; i < ends->count; i++) {
		if (heaps_find(heaps, ends->rows[i].id))
			add_fields(&table, &ends->rows[i]);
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
