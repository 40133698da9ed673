// SPDX-License-Identifier: MIT
/*
 * kpoolctl owners says who keeps memory alive, the largest first.  /proc/kpool/owners
 * has a row for each handle and for each pool's kept cells.  An arena or a kernel heap
 * has no such owner, so it gets one row for the whole heap.
 */
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

/* The kernel's 15 bytes, each of which may be escaped. */
#define COMMAND_SIZE (15 * 4 + 1)

struct owner {
	const struct heap *heap;
	char role[8];
	uint64_t pid;
	char command[COMMAND_SIZE];
	uint64_t private_bytes;
	uint64_t held_bytes;
	uint64_t total;
};

struct owners {
	struct owner *rows;
	size_t count;
};

static void append(struct owners *owners, const struct owner *owner)
{
	owners->rows = grow(owners->rows, owners->count, sizeof(*owner));
	owners->rows[owners->count++] = *owner;
}

/* Only spaces are restored: with the other escapes a name is plain ASCII, whatever it holds. */
static void copy_command(char *command, const char *escaped)
{
	const char *last = command + COMMAND_SIZE - 1;

	while (*escaped && command < last) {
		bool space = !strncmp(escaped, "\\040", 4);

		*command++ = space ? ' ' : *escaped;
		escaped += space ? 4 : 1;
	}
	*command = '\0';
}

static void add_handles(struct owners *owners, const struct heaps *heaps)
{
	struct reader reader;

	reader_open(&reader, 0, "owners", "heap role pid command private held");
	while (reader_next(&reader)) {
		struct owner owner = { .heap = heaps_find(heaps, reader_number(&reader)) };

		snprintf(owner.role, sizeof(owner.role), "%s", reader_word(&reader));
		owner.pid = reader_number(&reader);
		copy_command(owner.command, reader_word(&reader));
		owner.private_bytes = reader_number(&reader);
		owner.held_bytes = reader_number(&reader);
		owner.total = owner.private_bytes + owner.held_bytes;
		/* A pool that keeps nothing is no owner. */
		if (owner.heap && (owner.total || owner.pid != NO_NUMBER))
			append(owners, &owner);
	}
}

/* No handle owns the memory of an arena or a kernel heap, yet it may be the answer. */
static void add_ownerless(struct owners *owners, const struct heap *heap)
{
	bool kernel = heap->uid == NO_NUMBER;
	struct owner owner = {
		.heap = heap,
		.pid = NO_NUMBER,
		.private_bytes = NO_NUMBER,
		.held_bytes = NO_NUMBER,
		.total = heap->in_use,
	};

	snprintf(owner.role, sizeof(owner.role), "%s", kernel ? "kernel" : "arena");
	/* What a range has in use is no memory. */
	if ((kernel || heap->arena) && !heap->range && owner.total)
		append(owners, &owner);
}

static int largest_first(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;

	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	if (a->heap != b->heap)
		return a->heap < b->heap ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

/* The command comes last, so that spaces in it cannot pass for columns. */
static const struct column columns[] = {
	{ .name = "TOTAL", .type = COLUMN_NUMBER },
	{ .name = "PRIVATE", .type = COLUMN_NUMBER },
	{ .name = "HELD", .type = COLUMN_NUMBER },
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "ROLE" },
	{ .name = "PID", .type = COLUMN_NUMBER },
	{ .name = "COMMAND" },
	{},
};

static void add_fields(struct table *table, const struct owner *owner)
{
	table_size(table, owner->total);
	table_size(table, owner->private_bytes);
	table_size(table, owner->held_bytes);
	table_number(table, owner->heap->id);
	table_text(table, owner->heap->name);
	table_text(table, owner->role);
	table_number(table, owner->pid);
	table_text(table, owner->pid == NO_NUMBER ? NULL : owner->command);
}

void print_owners(FILE *stream, const struct heaps *heaps, bool json, size_t max_rows)
{
	struct owners owners = {};
	struct table table;

	add_handles(&owners, heaps);
	for (size_t i = 0; i < heaps->count; i++)
		add_ownerless(&owners, &heaps->rows[i]);
	if (owners.count)
		qsort(owners.rows, owners.count, sizeof(*owners.rows), largest_first);

	table_init(&table, "owners", json);
	table_add_columns(&table, columns);
	for (size_t i = 0; i < owners.count && i < max_rows; i++)
		add_fields(&table, &owners.rows[i]);
	table_finish(&table, stream);
	free(owners.rows);
}

enum status run_owners(const struct heaps *heaps, const struct options *options)
{
	print_owners(stdout, heaps, options->json, SIZE_MAX);
	return STATUS_OK;
}
