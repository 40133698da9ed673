// SPDX-License-Identifier: GPL-2.0
/*
 * Starts, restarts and listens to the commands that chaos runs, which crew.h describes. It
 * has one thread and no signal handler: all is noticed by polling, in crew_run().
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wordexp.h>

#include "crew.h"

#define CREW_MAX 16
#define PATIENCE_SECONDS 300
#define POLL_MS 25

struct member {
	const char *command;
	wordexp_t words;
	bool client;
	pid_t pid; /* 0 once it has ended for good */
	int output[2];
	unsigned long starts;
	unsigned long lines;
	unsigned long lines_before;
};

static struct member crew[CREW_MAX];
static struct member *crew_end = crew;
static int complaints[2];
static bool dismissing, finishing;

static void open_pipe(int ends[2])
{
	if (pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
		err(1, "pipe");
}

static void spawn(struct member *member)
{
	char **words = member->words.we_wordv;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, member->output[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, complaints[1], STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	errno = posix_spawnp(&member->pid, words[0], &actions, &attributes, words, environ);
	if (errno)
		err(1, "%s", member->command);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	member->starts++;
}

static void kill_all(void)
{
	for (struct member *member = crew; member < crew_end; member++) {
		if (member->pid)
			kill(-member->pid, SIGKILL);
	}
}

void crew_start(const char *command, bool client)
{
	struct member *member = crew_end;

	if (member == crew + CREW_MAX)
		errx(2, "more than %d commands", CREW_MAX);
	if (member == crew) {
		open_pipe(complaints);
		/* The children of a killed command become ours, to judge and to wait for. */
		if (prctl(PR_SET_CHILD_SUBREAPER, 1) || atexit(kill_all))
			err(1, "cannot adopt orphans");
	}
	*member = (struct member){ .command = command, .client = client };
	if (wordexp(command, &member->words, WRDE_NOCMD) || !member->words.we_wordc)
		errx(2, "'%s' is not a simple command", command);
	open_pipe(member->output);
	spawn(member);
	crew_end++;
}

/* A message comes in pieces, so once it has begun this waits for the end of its line. */
static void hear_complaints(void)
{
	struct pollfd pipe = { .fd = complaints[0], .events = POLLIN };
	char text[1024];
	int length = 0;

	while (length < (int)sizeof(text) && !memchr(text, '\n', length) &&
	       poll(&pipe, 1, length ? PATIENCE_SECONDS * 1000 : 0) > 0 &&
	       read(pipe.fd, text + length, 1) == 1)
		length++;
	if (length)
		errx(1, "a process complained: %.*s", length, text);
}

static void read_output(void)
{
	char text[4096];
	ssize_t length;

	hear_complaints();
	for (struct member *member = crew; member < crew_end; member++) {
		while ((length = read(member->output[0], text, sizeof(text))) > 0) {
			while (length--)
				member->lines += text[length] == '\n';
		}
	}
}

static struct member *member_of(pid_t pid)
{
	for (struct member *member = crew; member < crew_end; member++) {
		if (member->pid && member->pid == pid)
			return member;
	}
	return NULL;
}

static void bury(pid_t pid, int status)
{
	bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	struct member *member = member_of(pid);

	read_output();
	if (!member) {
		if (status && !killed)
			errx(1, "orphan %d ended with status %#x", pid, status);
		return;
	}
	member->pid = 0;
	if (member->client ? status || !dismissing : !killed)
		errx(1, "'%s' ended with status %#x", member->command, status);
	if (!member->client && !finishing)
		spawn(member);
}

static void tend(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		bury(pid, status);
	read_output();
}

void crew_run(int milliseconds)
{
	usleep(milliseconds * 1000);
	tend();
}

static void print_work(void)
{
	for (struct member *member = crew; member < crew_end; member++)
		printf("%s: %lu starts, %lu lines of work\n", member->command, member->starts,
		       member->lines);
}

void crew_run_until(bool (*done)(void), const char *what)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;

	while (!done()) {
		if (time(NULL) > deadline) {
			print_work();
			errx(1, "waited %d seconds for %s", PATIENCE_SECONDS, what);
		}
		crew_run(POLL_MS);
	}
}

void crew_expect_work(void)
{
	read_output();
	for (struct member *member = crew; member < crew_end; member++)
		member->lines_before = member->lines;
}

static int count_workers(void)
{
	int count = 0;

	for (struct member *member = crew; member < crew_end; member++)
		count += member->lines != member->lines_before;
	return count;
}

bool crew_any_worked(void)
{
	return count_workers();
}

bool crew_all_worked(void)
{
	return count_workers() == crew_end - crew;
}

bool crew_includes(pid_t pid)
{
	return pid > 0 && member_of(getpgid(pid));
}

static bool clients_have_left(void)
{
	for (struct member *member = crew; member < crew_end; member++) {
		if (member->client && member->pid)
			return false;
	}
	return true;
}

void crew_dismiss_clients(void)
{
	dismissing = true;
	for (struct member *member = crew; member < crew_end; member++) {
		if (member->client)
			kill(member->pid, SIGTERM);
	}
	crew_run_until(clients_have_left, "the clients to finish");
}

void crew_finish(void)
{
	int status;
	pid_t pid;

	finishing = true;
	kill_all();
	while ((pid = wait(&status)) > 0)
		bury(pid, status);
	print_work();
}
