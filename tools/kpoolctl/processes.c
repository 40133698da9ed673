// SPDX-License-Identifier: MIT
/*
 * The module names one process for each handle.  This finds all that have it open, and
 * all that map a heap or have a dma-buf of it, in /proc/PID/fdinfo and /proc/PID/maps.
 * The kernel lets a user look only at their own processes there.  A process may end at any
 * moment, so whatever cannot be read is passed over.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kpoolctl.h"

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
	owners_append(&search->found, &owner);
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

struct owners search_processes(void)
{
	DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
	struct search search = {};
	const char *name;

	if (!processes)
		return search.found;
	while ((name = next_numbered(processes, &search.pid))) {
		int process = openat(dirfd(processes), name, O_PATH | O_CLOEXEC);

		/* We may have inherited a descriptor ourselves, and are nobody to kill. */
		if (process >= 0 && search.pid != (uint64_t)getpid())
			search_process(&search, process);
		if (process >= 0)
			close(process);
	}
	closedir(processes);
	free(search.line);
	return search.found;
}
