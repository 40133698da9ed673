// SPDX-License-Identifier: GPL-2.0
/*
 * A setting's path and old text are saved in a fixed array, so that restore_machine() needs
 * only system calls and can run in a signal handler.
 */
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "test.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CORE_FILE "/tmp/kpool-core"
#define PATH_SIZE 96

static struct setting {
	char path[PATH_SIZE];
	char text[32];
} saved[8];
static volatile sig_atomic_t saved_count;

static char cgroup[PATH_SIZE / 2];

void require_root(void)
{
	skip_unless(!geteuid(), "root");
}

void require_idle_device(void)
{
	require_root();
	skip_unless(!total("handles"), "a device that nobody else is using");
}

static const char *path_in(const char *directory, const char *name)
{
	static char path[PATH_SIZE];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return path;
}

static const char *parameter_path(const char *name)
{
	return path_in("/sys/module/kpool/parameters", name);
}

uint64_t parameter(const char *name)
{
	return strtoull(read_text(parameter_path(name)), NULL, 10);
}

static void save_setting(const char *path)
{
	struct setting *setting = &saved[saved_count];

	for (int i = 0; i < saved_count; i++)
		if (!strcmp(saved[i].path, path))
			return;
	assert_true(saved_count < (int)ARRAY_SIZE(saved));
	snprintf(setting->path, sizeof(setting->path), "%s", path);
	snprintf(setting->text, sizeof(setting->text), "%s", read_text(path));
	saved_count++;
}

int try_set_parameter(const char *name, const char *text)
{
	const char *path = parameter_path(name);

	save_setting(path);
	return try_write_text(path, text);
}

void change_setting(const char *path, const char *text)
{
	save_setting(path);
	assert_ok(try_write_text(path, text));
}

static const char *decimal(uint64_t value)
{
	static char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	return text;
}

void set_parameter(const char *name, uint64_t value)
{
	assert_ok(try_set_parameter(name, decimal(value)));
}

void create_cgroup(uint64_t max)
{
	require_root();
	snprintf(cgroup, sizeof(cgroup), CGROUP_ROOT "/kpool-test-%d", getpid());
	skip_unless(!access(CGROUP_ROOT "/cgroup.controllers", F_OK) && !mkdir(cgroup, 0755) &&
			    !try_write_text(path_in(cgroup, "memory.max"), decimal(max)),
		    "cgroup2 with the memory controller");
}

void set_cgroup_high(uint64_t high)
{
	assert_ok(try_write_text(path_in(cgroup, "memory.high"), decimal(high)));
}

void enter_cgroup(void)
{
	assert_ok(try_write_text(path_in(cgroup, "cgroup.procs"), "0"));
}

uint64_t cgroup_usage(void)
{
	return strtoull(read_text(path_in(cgroup, "memory.current")), NULL, 10);
}

uint64_t cgroup_peak(void)
{
	return strtoull(read_text(path_in(cgroup, "memory.peak")), NULL, 10);
}

uint64_t cgroup_oom_events(void)
{
	return keyed_value(path_in(cgroup, "memory.events"), "oom");
}

struct core crash_child(const char *filter, uint64_t key)
{
	struct core core = { 0 };
	pid_t child;
	char *contents;
	int fd;

	change_setting("/proc/sys/kernel/core_pattern", CORE_FILE);
	child = spawn();
	if (!child) {
		assert_sys(
			setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
		assert_ok(try_write_text("/proc/self/coredump_filter", filter));
		signal(SIGQUIT, SIG_DFL);
		raise(SIGQUIT);
	}
	assert_true(WCOREDUMP(status_of(child)));
	fd = assert_sys(open(CORE_FILE, O_RDONLY));
	core.length = assert_sys(lseek(fd, 0, SEEK_END));
	contents = mmap(NULL, core.length, PROT_READ, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(contents, MAP_FAILED);
	for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += PAGE)
		core.has_page |= is_filled(contents + at, PAGE, key);
	assert_sys(munmap(contents, core.length));
	close(fd);
	assert_sys(unlink(CORE_FILE));
	return core;
}

void restore_machine(void)
{
	for (; saved_count; saved_count--)
		try_write_text(saved[saved_count - 1].path, saved[saved_count - 1].text);
	/* A child that has been reaped may not have left it yet. */
	for (unsigned int polls = 0; cgroup[0] && rmdir(cgroup) && errno == EBUSY; polls++) {
		if (!keep_waiting(polls))
			break;
	}
	cgroup[0] = '\0';
}
