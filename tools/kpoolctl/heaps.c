// SPDX-License-Identifier: MIT
/*
 * The commands on whole heaps.  list prints a row for each, and check has the kernel verify
 * each one's books.  create, rm, limit and trim change heaps, through libkpool.  The first
 * three of those are silent when they do just what was asked.  Whatever turned out
 * otherwise is told on standard error, which a service's journal keeps.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "kpoolctl.h"

const struct column heap_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "KIND" },
	{ .name = "CREATOR" },
	{ .name = "UID", .type = COLUMN_NUMBER, .json_only = true },
	{ .name = "USAGE", .type = COLUMN_NUMBER },
	{ .name = "IN_USE", .type = COLUMN_NUMBER },
	{ .name = "PEAK", .type = COLUMN_NUMBER },
	{ .name = "LIMIT", .type = COLUMN_NUMBER },
	{ .name = "FAILURES", .type = COLUMN_NUMBER },
	{},
};

void heap_add_fields(struct table *table, const struct heap *heap)
{
	table_number(table, heap->id);
	table_text(table, heap->name);
	table_text(table, heap_kind(heap));
	table_text(table, user_name(heap->uid));
	table_number(table, heap->uid);
	table_size(table, heap->usage);
	table_size(table, heap->in_use);
	table_size(table, heap->peak);
	table_size(table, heap->limit);
	table_number(table, heap->failures);
}

void heaps_print(const struct heaps *heaps, bool json)
{
	struct table table;

	table_init(&table, "heaps", json);
	table_add_columns(&table, heap_columns);
	for (size_t i = 0; i < heaps->count; i++)
		heap_add_fields(&table, &heaps->rows[i]);
	table_finish(&table, stdout);
}

enum status run_list(struct heaps *heaps, const struct options *options)
{
	if (heaps->count || options->json)
		heaps_print(heaps, options->json);
	else
		puts(geteuid() ? "No heaps (only root sees the heaps of others)." : "No heaps.");
	return STATUS_OK;
}

static const struct column check_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "RESULT" },
	{},
};

static const char *describe_check(int error)
{
	switch (error) {
	case 0:
		return "ok";
	case -EUCLEAN:
		return "inconsistent";
	case -ENOENT:
		return "gone";
	default:
		fail_with_error(error);
	}
}

enum status run_check(struct heaps *heaps, const struct options *options)
{
	enum status status = STATUS_OK;
	struct table table;

	table_init(&table, "checks", options->json);
	table_add_columns(&table, check_columns);
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];
		int error = kpool_check_id(heap->id);

		table_number(&table, heap->id);
		table_text(&table, heap->name);
		table_text(&table, describe_check(error));
		if (error == -EUCLEAN)
			status = STATUS_INCONSISTENT;
	}
	if (!heaps->count && !options->json)
		puts("No heaps to check.");
	table_finish(&table, stdout);
	return status;
}

/*
 * A heap and its name belong to the effective user who creates it.  Root then takes
 * back its rights over files, so that the device still opens and any group may be given.
 */
static void act_as(uid_t user)
{
	const struct passwd *account = getpwuid(user);

	if (user == geteuid())
		return;
	if (geteuid())
		fail(STATUS_FORBIDDEN, "Only root may create a heap for another user");
	if ((account && setegid(account->pw_gid)) || seteuid(user))
		fail(STATUS_FORBIDDEN, "Cannot act as user %s: %m", user_name(user));
	setfsuid(0);
}

static _Noreturn void fail_to_create(const char *name, int error)
{
	fail(status_of_error(error), "Cannot create a heap named '%s': %s", printable(name),
	     kpool_strerror(error));
}

static void tell_what_was_kept(const struct heap *heap, const struct kpool_options *asked)
{
	if (heap->life != LIFE_PERSISTENT)
		fail(STATUS_ERROR,
		     "A heap named '%s' is in use, and is not persistent: stop its users, or "
		     "free the name with 'kpoolctl rm %" PRIu64 "'",
		     heap->name, heap->id);
	if ((asked->flags & KPOOL_OPEN_GROUP) && asked->group != heap->gid)
		warnx("The heap existed already, and its group of %s was kept",
		      group_name(heap->gid));
	if (asked->mode && asked->mode != heap->mode)
		warnx("The heap existed already, and its mode of %04o was kept", heap->mode);
}

/* A heap that is there already is no error, as a service runs this each time it starts. */
enum status run_create(struct heaps *heaps, const struct options *options)
{
	const char *name = options->heaps[0], *notice;
	struct kpool_options asked = options->create;
	struct kpool_ioc_info info;
	struct heap *made;
	struct kpool *heap;
	uint64_t number;
	int error;

	if (options->owner != NO_NUMBER)
		act_as(options->owner);
	asked.flags |= KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH | KPOOL_OPEN_PERSIST;
	asked.limit = options->limit;
	error = (options->arena ? kpool_arena_open : kpool_open)(&heap, name, &asked) ?:
			kpool_info(heap, &info);
	if (error)
		fail_to_create(name, error);

	free(heaps->rows);
	*heaps = heaps_read();
	made = heaps_find(heaps, info.id);
	if (!made)
		fail_as_gone(info.id);
	if (!kpool_created(heap))
		tell_what_was_kept(made, &asked);
	notice = kpool_limit_notice(heap);
	if (notice)
		warnx("%s", notice);
	if (parse_number(name, &number))
		warnx("The other commands take '%s' as an id if they can: call this heap %" PRIu64,
		      name, made->id);
	kpool_close(heap);
	if (options->json)
		heaps_print(&(struct heaps){ made, 1 }, true);
	return STATUS_OK;
}

static void require_shared(const struct heaps *heaps)
{
	for (size_t i = 0; i < heaps->count; i++) {
		if (heaps->rows[i].uid == NO_NUMBER)
			fail(STATUS_ERROR,
			     "Heap %" PRIu64 " is the kernel's, and only its module can change it",
			     heaps->rows[i].id);
	}
}

static _Noreturn void fail_as_nameless(uint64_t id)
{
	fail(STATUS_NO_HEAP,
	     "Heap %" PRIu64 " has no name to remove. It goes with its last user: see "
	     "'kpoolctl owners %" PRIu64 "'",
	     id, id);
}

enum status run_rm(struct heaps *heaps, const struct options *options __attribute__((unused)))
{
	require_shared(heaps);
	for (size_t i = 0; i < heaps->count; i++) {
		if (heaps->rows[i].life == LIFE_NAMELESS)
			fail_as_nameless(heaps->rows[i].id);
	}
	for (size_t i = 0; i < heaps->count; i++) {
		uint64_t id = heaps->rows[i].id;
		int error = kpool_unlink_id(id);

		if (error == -ENOENT)
			fail_as_nameless(id);
		if (error)
			fail_with_error(error);
		if (heap_exists(id))
			warnx("The name '%s' is free, but the memory stays until the heap's users "
			      "go: see 'kpoolctl owners %" PRIu64 "'",
			      heaps->rows[i].name, id);
	}
	return STATUS_OK;
}

enum status run_limit(struct heaps *heaps, const struct options *options)
{
	const struct heap *heap = heaps->rows;
	uint64_t most = cap_limit("heap_limit");
	int error;

	require_shared(heaps);
	error = kpool_set_limit_id(heap->id, options->limit);
	if (error == -EBUSY)
		fail(STATUS_ERROR,
		     "Heap %" PRIu64 " holds too much for a limit of %s: it uses %s, "
		     "and needs room for processes to attach",
		     heap->id, human_size(options->limit).text, human_size(heap->usage).text);
	if (error == -EINVAL)
		fail(STATUS_ERROR, "%s is past the heap's window, of four times its first limit",
		     human_size(options->limit).text);
	if (error == -EPERM && options->limit > most)
		fail(STATUS_FORBIDDEN, "%s is past the module's heap_limit, which is %s",
		     human_size(options->limit).text, human_size(most).text);
	if (error == -ENOENT)
		fail_as_gone(heap->id);
	if (error)
		fail_with_error(error);
	return STATUS_OK;
}

static const struct column trim_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "FREED", .type = COLUMN_NUMBER },
	{ .name = "USAGE", .type = COLUMN_NUMBER },
	{},
};

/* A heap that has gone meanwhile has freed all that it had. */
enum status run_trim(struct heaps *heaps, const struct options *options)
{
	struct heaps after;
	struct table table;

	if (options->heap_count)
		require_shared(heaps);
	for (size_t i = 0; i < heaps->count; i++) {
		int error = heaps->rows[i].uid == NO_NUMBER ? 0 : kpool_trim_id(heaps->rows[i].id);

		if (error && error != -ENOENT)
			fail_with_error(error);
	}

	after = heaps_read();
	table_init(&table, "trims", options->json);
	table_add_columns(&table, trim_columns);
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *before = &heaps->rows[i], *now = heaps_find(&after, before->id);
		uint64_t usage = now ? now->usage : 0;

		if (before->uid == NO_NUMBER)
			continue;
		table_number(&table, before->id);
		table_text(&table, before->name);
		table_size(&table, before->usage > usage ? before->usage - usage : 0);
		table_size(&table, usage);
	}
	if (!table.row && !options->json)
		puts("No heaps to trim.");
	table_finish(&table, stdout);
	free(after.rows);
	return STATUS_OK;
}
