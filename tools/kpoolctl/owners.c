// SPDX-License-Identifier: MIT
/*
 * kpoolctl owners says who keeps memory alive, the largest first.  /proc/kpool/owners
 * has a row for each handle and for each pool's kept cells.  A search of the processes
 * adds the others that share a handle, and those that only map a heap or have a dma-buf of
 * it.  The memory of an arena or a kernel heap has no such owner, so it gets one row for
 * the whole heap.
 */
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

void owners_append(struct owners *owners, const struct owner *owner)
{
	owners->rows = grow(owners->rows, owners->count, sizeof(*owner));
	owners->rows[owners->count++] = *owner;
}

static void sort_owners(struct owners *owners, int (*compare)(const void *, const void *))
{
	if (owners->count)
		qsort(owners->rows, owners->count, sizeof(*owners->rows), compare);
}

static void read_handles(struct owners *owners)
{
	struct reader reader;

	reader_open(&reader, 0, "owners", "heap role pid command private held queued handle name");
	while (reader_next(&reader)) {
		struct owner owner = { .id = reader_number(&reader) };

		snprintf(owner.role, sizeof(owner.role), "%s", reader_word(&reader));
		owner.pid = reader_process(&reader, owner.command);
		owner.private_bytes = reader_number(&reader);
		owner.held_bytes = reader_number(&reader);
		owner.queued_bytes = reader_number(&reader);
		owner.handle = reader_number(&reader);
		snprintf(owner.name, sizeof(owner.name), "%s", reader_word(&reader));
		/* A pool that keeps nothing is no owner. */
		if (owner.handle != NO_NUMBER || owner.held_bytes)
			owners_append(owners, &owner);
	}
}

static bool has_pid(const struct owner *owner)
{
	return owner->pid && owner->pid != NO_NUMBER;
}

/* Within a handle, a row that has no pid to offer comes last. */
static int by_handle(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;
	int order = COMPARE(a->id, b->id) ?: COMPARE(a->handle, b->handle);

	if (!order)
		order = COMPARE(has_pid(b), has_pid(a)) ?: COMPARE(a->pid, b->pid);
	return order ?: COMPARE(b->searched, a->searched);
}

static bool repeats(const struct owner *owner, const struct owner *before)
{
	if (owner->id != before->id || owner->handle != before->handle)
		return false;
	if (owner->handle == NO_NUMBER)
		return owner->pid == before->pid;
	return owner->pid == before->pid || owner->pid == NO_NUMBER;
}

static void add_row(struct owners *rows, struct owner owner, const char *role, uint64_t total)
{
	snprintf(owner.role, sizeof(owner.role), "%s", role);
	owner.private_bytes = NO_NUMBER;
	owner.held_bytes = NO_NUMBER;
	owner.total = total;
	owners_append(rows, &owner);
}

/* @known are all that were found for @heap, with handles first. */
static void add_rows_of(struct owners *rows, const struct heap *heap, const struct owner *known,
			size_t count)
{
	struct owner whole = { .id = heap->id, .pid = NO_NUMBER, .handle = NO_NUMBER };
	bool kernel = heap->uid == NO_NUMBER, mapped = false;
	bool deserted = heap->life != LIFE_UNKNOWN && (!count || known->handle == NO_NUMBER);
	bool only_mapped = deserted && heap->life != LIFE_PERSISTENT;

	for (size_t i = 0; i < count; i++) {
		struct owner owner = known[i];

		if (i && repeats(&owner, &known[i - 1]))
			continue;
		if (owner.searched && owner.handle == NO_NUMBER) {
			add_row(rows, owner, known[i].role, only_mapped ? heap->usage : 0);
			mapped = true;
			continue;
		}
		owner.total = owner.private_bytes + owner.held_bytes;
		owners_append(rows, &owner);
		if (owner.queued_bytes)
			add_row(rows, owner, "queued", owner.queued_bytes);
	}
	if (deserted && !(only_mapped && mapped))
		add_row(rows, whole, only_mapped ? "mapping" : "persistent", heap->usage);
	/* What a range has in use is no memory. */
	if (!heap->foreign && !heap->range && heap->in_use &&
	    (heap->arena || (kernel && heap->life == LIFE_UNKNOWN)))
		add_row(rows, whole, kernel ? "kernel" : "arena", heap->in_use);
}

static int largest_first(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;
	int order = COMPARE(b->total, a->total) ?: COMPARE(a->id, b->id);

	if (!order)
		order = COMPARE(a->pid, b->pid);
	return order ?: COMPARE(a->handle, b->handle);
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
	{ .name = "HANDLE", .type = COLUMN_NUMBER, .json_only = true },
	{},
};

static void add_fields(struct table *table, const struct heap *heap, const struct owner *owner)
{
	table_size(table, owner->total);
	table_size(table, owner->private_bytes);
	table_size(table, owner->held_bytes);
	table_number(table, heap->id);
	table_text(table, heap->name);
	table_text(table, owner->role);
	table_number(table, owner->pid);
	table_text(table, *owner->command ? owner->command : NULL);
	table_number(table, owner->handle);
}

/* Frees @known, and returns the number of rows that there were to print. */
static size_t print_known(FILE *stream, const struct heaps *heaps, struct owners *known, bool json,
			  size_t max_rows)
{
	struct owners rows = {};
	struct table table;
	size_t first = 0, end = 0;

	sort_owners(known, by_handle);
	for (const struct heap *heap = heaps->rows; heap < heaps->rows + heaps->count; heap++) {
		for (first = end; end < known->count && known->rows[end].id <= heap->id; end++)
			first += known->rows[end].id < heap->id;
		add_rows_of(&rows, heap, end > first ? &known->rows[first] : NULL, end - first);
	}
	sort_owners(&rows, largest_first);

	table_init(&table, "owners", json);
	table_add_columns(&table, columns);
	for (size_t i = 0; i < rows.count && i < max_rows; i++)
		add_fields(&table, heaps_find(heaps, rows.rows[i].id), &rows.rows[i]);
	table_finish(&table, stream);
	free(rows.rows);
	free(known->rows);
	return rows.count;
}

void print_owners(FILE *stream, const struct heaps *heaps, size_t max_rows)
{
	struct owners known = {};

	read_handles(&known);
	print_known(stream, heaps, &known, false, max_rows);
}

enum status run_owners(struct heaps *heaps, const struct options *options)
{
	struct owners known = search_processes();

	read_handles(&known);
	for (size_t i = 0; i < known.count; i++) {
		if (*known.rows[i].name)
			heaps_add_foreign(heaps, known.rows[i].id, known.rows[i].name);
	}
	heaps_select(heaps, options);
	if (!print_known(stdout, heaps, &known, options->json, SIZE_MAX) && !options->json)
		puts("No owners.");
	return STATUS_OK;
}
