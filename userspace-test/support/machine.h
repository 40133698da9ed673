/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The machine's settings: module parameters and a memory cgroup.  A test that cannot
 * have what it asks for here is skipped.  The old values are saved before the first
 * change, and the fixture puts them back even if a signal ends the program.
 */
#ifndef SUPPORT_MACHINE_H
#define SUPPORT_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

void require_root(void);
/* Needs root, and that nobody else is using the device.  Call it before making any heap. */
void require_idle_device(void);

uint64_t parameter(const char *name);
/* These need an idle device, as its users would feel the change.  The first returns an errno. */
int try_set_parameter(const char *name, const char *text);
void set_parameter(const char *name, uint64_t value);

/* Writes to a file of /proc/sys or /sys. */
void change_setting(const char *path, const char *text);

/* The test's one memory cgroup.  Only children enter it. */
void create_cgroup(uint64_t max);
void set_cgroup_high(uint64_t high);
void enter_cgroup(void);
uint64_t cgroup_usage(void);
uint64_t cgroup_peak(void);
uint64_t cgroup_oom_events(void);

struct core {
	uint64_t length;
	bool has_page;
};

/* Has a child dump core under this coredump_filter, and looks there for a page filled by @key. */
struct core crash_child(const char *filter, uint64_t key);

/* Undoes all of the above.  Safe in a signal handler. */
void restore_machine(void);

#endif
