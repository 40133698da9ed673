// SPDX-License-Identifier: MIT
/*
 * "Why was I refused?"  A shared heap grows under its own limit, its creator's caps, a
 * cgroup, the cap on all heaps, and the machine.  kpoolctl caps shows the usage against
 * each of those.  kpoolctl show does so for one heap, and adds in words who pays for it,
 * what became of the limit that was asked for, and which limit last refused it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

struct caps caps_read(void)
{
	struct caps caps = {};
	struct reader reader;

	reader_open(&reader, 0, "caps", "cap user limit usage");
	while (reader_next(&reader)) {
		struct cap *cap;

		caps.rows = grow(caps.rows, caps.count, sizeof(*cap));
		cap = &caps.rows[caps.count++];
		snprintf(cap->name, sizeof(cap->name), "%s", reader_word(&reader));
		cap->uid = reader_number(&reader);
		cap->limit = reader_number(&reader);
		cap->usage = reader_number(&reader);
	}
	return caps;
}

uint64_t cap_limit(const char *name)
{
	struct caps caps = caps_read();
	uint64_t limit = 0;

	for (size_t i = 0; i < caps.count; i++) {
		if (!strcmp(caps.rows[i].name, name))
			limit = caps.rows[i].limit;
	}
	free(caps.rows);
	return limit;
}

static const struct column columns[] = {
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
	bool own = !strcmp(cap->name, "heap");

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

		if (!heap->capped ? !strcmp(cap->name, "machine") :
				    cap->uid == NO_NUMBER || cap->uid == heap->uid)
			return true;
	}
	return false;
}

static void print_caps(const struct heaps *heaps, bool all, bool json)
{
	struct caps caps = caps_read();
	struct table table;

	table_init(&table, "caps", json);
	table_add_columns(&table, columns);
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

void explain_caps(struct heaps *one)
{
	heaps_read_refusals(one);
	print_caps(one, false, false);
	putchar('\n');
	if (one->rows->life != LIFE_UNKNOWN)
		explain_settings(one->rows);
	explain_refusal(&one->rows->refusal);
}
