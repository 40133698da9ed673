/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The commands that chaos runs. Each has a process group of its own, is started
 * again when it is killed, and shows its work by printing lines. A word on
 * standard error from any of them, or an end that nobody asked for, is fatal.
 */
#ifndef CHAOS_CREW_H
#define CHAOS_CREW_H

#include <stdbool.h>
#include <sys/types.h>

/* A client is never killed. At the end it gets SIGTERM, and must exit with 0. */
void crew_start(const char *command, bool client);

/* Tends the crew for that long. */
void crew_run(int milliseconds);

/* Tends the crew until @done; fatal if that takes minutes. */
void crew_run_until(bool (*done)(void), const char *what);

/* Forgets the work so far. The other two tell who has done more since. */
void crew_expect_work(void);
bool crew_any_worked(void);
bool crew_all_worked(void);

/* Whether @pid is a running command, or the descendant of one. */
bool crew_includes(pid_t pid);

void crew_dismiss_clients(void);

/* Kills all, waits for them, and prints what each command did. */
void crew_finish(void);

#endif
