// SPDX-License-Identifier: MIT
/*
 * "Whom do I kill?"  kpoolctl owners says who keeps memory alive, the largest first.
 *
 * /proc/kpool/owners has a row for each handle, naming one process, and a row for each
 * pool's kept cells.  A search of /proc/PID/fdinfo and /proc/PID/maps adds the other
 * processes that share a handle, and those that only map a heap or have a dma-buf of it.
 * The kernel lets a user search only their own processes.  A process may end at any moment,
 * so whatever cannot be read is passed over.
 *
 * The two lists are then merged, heap by heap.  The memory of an arena or a kernel heap has
 * no such owner, so it gets one row for the whole heap.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "kpoolctl.h"

/* A row of /proc/kpool/owners, or a process that the search found. */
struct owner {
	uint64_t id;
	char name[KPOOL_NAME_MAX + 1];
	uint64_t handle; /* NO_NUMBER if it is none */
	char role[16];
	uint64_t pid;
	char command[COMMAND_SIZE];
	uint64_t private_bytes;
	uint64_t held_bytes;
	uint64_t queued_bytes;
	uint64_t total;
	bool searched; /* it comes from the search, so its command is the present one */
};

struct owners {
	struct owner *rows;
	size_t count;
};

struct search {
	struct owners found;
	size_t first; /* of the rows of this process */
	uint64_t pid;
	char *line;
	size_t line_size;
};

static FILE *open_file_in(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : need(fdopen(fd, "r"));
}

static DIR *open_directory_in(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *opened = fd < 0 ? NULL : fdopendir(fd);

	if (!opened && fd >= 0)
		close(fd);
	return opened;
}

/* Returns the next name in @directory that is a number, or NULL. */
static const char *next_numbered(DIR *directory, uint64_t *number)
{
	const struct dirent *entry;

	while ((entry = readdir(directory))) {
		if (parse_number(entry->d_name, number))
			return entry->d_name;
	}
	return NULL;
}

/* A process has one row for each handle, and one for each heap that it only maps. */
static void note_once(struct search *search, struct owner owner)
{
	for (size_t i = search->first; i < search->found.count; i++) {
		const struct owner *known = &search->found.rows[i];

		if (known->id == owner.id &&
		    (owner.handle == NO_NUMBER || known->handle == owner.handle))
			return;
	}
	owner.pid = search->pid;
	owner.searched = true;
	*ADD_ROW(&search->found) = owner;
}

static void read_fdinfo(struct search *search, FILE *file)
{
	struct owner owner = {};

	while (getline(&search->line, &search->line_size, file) > 0) {
		char *rest = search->line;
		const char *key = strsep(&rest, "\t"), *value = strsep(&rest, "\n") ?: "";

		if (!strcmp(key, "kpool_heap:"))
			parse_number(value, &owner.id);
		else if (!strcmp(key, "kpool_name:"))
			snprintf(owner.name, sizeof(owner.name), "%s", value);
		else if (!strcmp(key, "kpool_handle:"))
			parse_number(value, &owner.handle);
		else if (!strcmp(key, "kpool_role:"))
			snprintf(owner.role, sizeof(owner.role), "%s", value);
		else if (!strcmp(key, "kpool_private:"))
			parse_number(value, &owner.private_bytes);
		else if (!strcmp(key, "kpool_held:"))
			parse_number(value, &owner.held_bytes);
		else if (!strcmp(key, "kpool_queued:"))
			parse_number(value, &owner.queued_bytes);
	}
	if (owner.id)
		note_once(search, owner);
}

static bool skip_prefix(char **text, const char *prefix)
{
	bool found = !strncmp(*text, prefix, strlen(prefix));

	*text += found ? strlen(prefix) : 0;
	return found;
}

/* Returns whether @path, which may end in a newline, is that of a cell's dma-buf. */
static bool note_dma_buf(struct search *search, char *path)
{
	struct owner owner = { .handle = NO_NUMBER, .role = "dma-buf" };

	if (!skip_prefix(&path, "/dmabuf:kpool:"))
		return false;
	if (parse_number(strsep(&path, "\n"), &owner.id))
		note_once(search, owner);
	return true;
}

/* The link is read first, as the fdinfo of some other kinds of file is long and slow. */
static void search_descriptors(struct search *search, int task)
{
	DIR *descriptors = open_directory_in(task, "fd");
	const char *name;
	uint64_t number;

	if (!descriptors)
		return;
	while ((name = next_numbered(descriptors, &number))) {
		char path[PATH_MAX];
		ssize_t length = readlinkat(dirfd(descriptors), name, path, sizeof(path) - 1);
		FILE *file;

		path[length < 0 ? 0 : length] = '\0';
		if (!strstr(path, "kpool") || note_dma_buf(search, path))
			continue;
		snprintf(path, sizeof(path), "fdinfo/%s", name);
		file = open_file_in(task, path);
		if (file) {
			read_fdinfo(search, file);
			fclose(file);
		}
	}
	closedir(descriptors);
}

/* Any file can be named like a window, so only what could be a heap's name is taken. */
static void read_mapping(struct search *search)
{
	struct owner owner = { .handle = NO_NUMBER, .role = "mapping" };
	char *rest = search->line;

	for (int field = 0; field < 5; field++) {
		rest += strcspn(rest, " ");
		rest += strspn(rest, " ");
	}
	if (note_dma_buf(search, rest))
		return;
	if (skip_prefix(&rest, "/kpool:")) {
		const char *id = strsep(&rest, ":"), *name = strsep(&rest, " ");

		if (!parse_number(id, &owner.id) || !rest || strcmp(rest, "(deleted)\n") != 0 ||
		    (*name && !is_heap_name(name)))
			return;
		snprintf(owner.name, sizeof(owner.name), "%s", *name ? name : "(anonymous)");
	} else if (!skip_prefix(&rest, "anon_inode:[kpool-queue:") ||
		   !parse_number(strsep(&rest, "]"), &owner.id)) {
		return;
	}
	note_once(search, owner);
}

/* Returns false for a thread that has ended, whose process may live on in the others. */
static bool search_task(struct search *search, int task)
{
	FILE *maps = open_file_in(task, "maps");
	bool alive = false;

	if (!maps)
		return true;
	search_descriptors(search, task);
	for (; getline(&search->line, &search->line_size, maps) > 0; alive = true)
		read_mapping(search);
	fclose(maps);
	return alive;
}

static void name_new_rows(struct search *search, int process)
{
	FILE *file = search->found.count > search->first ? open_file_in(process, "comm") : NULL;
	char command[KERNEL_COMMAND_MAX + 1];
	size_t length;

	if (!file)
		return;
	length = fread(command, 1, sizeof(command), file);
	fclose(file);
	command[length ? length - 1 : 0] = '\0';
	for (size_t i = search->first; i < search->found.count; i++)
		escape_text(search->found.rows[i].command, COMMAND_SIZE, *command ? command : "-");
}

static void search_process(struct search *search, int process)
{
	DIR *tasks = open_directory_in(process, "task");
	bool done = false;
	const char *name;
	uint64_t number;

	if (!tasks)
		return;
	search->first = search->found.count;
	while (!done && (name = next_numbered(tasks, &number))) {
		int task = openat(dirfd(tasks), name, O_PATH | O_CLOEXEC);

		if (task >= 0) {
			done = search_task(search, task);
			close(task);
		}
	}
	closedir(tasks);
	name_new_rows(search, process);
}

/* The pids in a /proc of another namespace would name the wrong processes. */
static bool proc_is_ours(void)
{
	char link[24] = "";
	uint64_t pid;

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 && parse_number(link, &pid) &&
	       pid == (uint64_t)getpid();
}

/* Finds each process that has a handle open, or that only maps a heap. */
static struct owners search_processes(void)
{
	DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
	struct search search = {};
	const char *name;

	if (!processes)
		return search.found;
	while ((name = next_numbered(processes, &search.pid))) {
		int process = openat(dirfd(processes), name, O_PATH | O_CLOEXEC);

		/* kpoolctl may have inherited a descriptor itself, but killing it would not help. */
		if (process >= 0 && search.pid != (uint64_t)getpid())
			search_process(&search, process);
		if (process >= 0)
			close(process);
	}
	closedir(processes);
	free(search.line);
	return search.found;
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
			*ADD_ROW(owners) = owner;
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
	*ADD_ROW(rows) = owner;
}

/*
 * @known are all that were found for @heap, with handles first.  A shared heap that has no
 * handle is deserted.  Its persistence then keeps it, or else those who map it do.
 */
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
		*ADD_ROW(rows) = owner;
		if (owner.queued_bytes)
			add_row(rows, owner, "queued", owner.queued_bytes);
	}
	if (deserted && !(only_mapped && mapped))
		add_row(rows, whole, only_mapped ? "mapping" : "persistent", heap->usage);
	/* What a range has in use is numbers, and not memory. */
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

	SORT_ROWS(known, by_handle);
	for (const struct heap *heap = heaps->rows; heap < heaps->rows + heaps->count; heap++) {
		for (first = end; end < known->count && known->rows[end].id <= heap->id; end++)
			first += known->rows[end].id < heap->id;
		add_rows_of(&rows, heap, end > first ? &known->rows[first] : NULL, end - first);
	}
	SORT_ROWS(&rows, largest_first);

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
