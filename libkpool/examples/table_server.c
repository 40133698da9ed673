// SPDX-License-Identifier: MIT
/*
 * A pre-fork key-value server. Its workers share one table, and a collector
 * sweeps up after those that are killed. Requests and replies are lines:
 *
 *	set KEY VALUE	ok
 *	get KEY		value VALUE, or none
 *	del KEY		ok
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common.h"
#include "table.h"

#define WORKERS 4
#define REQUEST_MAX 4096
#define COLLECT_EVERY_MS 100

static int listener;

static void answer(int client, char *request)
{
	const char *verb = strsep(&request, " ");
	const char *key = strsep(&request, " ");
	const char *value = request;

	if (key && value && !strcmp(verb, "set")) {
		dprintf(client, table_set(key, value) ? "error: the table is full\n" : "ok\n");
	} else if (key && !value && !strcmp(verb, "get")) {
		char *found = table_get(key);

		dprintf(client, "%s%s\n", found ? "value " : "none", found ?: "");
		free(found);
	} else if (key && !value && !strcmp(verb, "del")) {
		table_delete(key);
		dprintf(client, "ok\n");
	} else {
		dprintf(client, "error: say 'set KEY VALUE', 'get KEY' or 'del KEY'\n");
	}
}

static void serve_client(void)
{
	int client = accept(listener, NULL, NULL);
	FILE *requests = client < 0 ? NULL : fdopen(client, "r");
	char line[REQUEST_MAX + 1];

	if (!requests)
		err(1, "accept");
	while (fgets(line, sizeof(line), requests)) {
		char *end = strchr(line, '\n');

		if (!end) {
			dprintf(client, "error: no newline within %d bytes\n", REQUEST_MAX);
			break;
		}
		*end = '\0';
		answer(client, line);
	}
	fclose(requests);
}

static void collect(void)
{
	long leaks = table_collect();

	if (leaks)
		printf("swept %ld leaked entries\n", leaks);
	usleep(COLLECT_EVERY_MS * 1000);
}

/* The child has a handle of its own, so what it allocates or holds goes when it does. */
static pid_t start(void (*step)(void))
{
	pid_t server = getpid(), child = fork();

	if (child < 0)
		err(1, "fork");
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == server)
		step();
	exit(0);
}

/* Takes over the socket of an earlier run. */
static int listen_at(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	struct stat old;

	if (!memccpy(address.sun_path, path, '\0', sizeof(address.sun_path)))
		errx(1, "%s: too long a path for a socket", path);
	if (!lstat(path, &old) && S_ISSOCK(old.st_mode))
		unlink(path);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(fd, SOMAXCONN))
		err(1, "%s", path);
	return fd;
}

int main(int argc, char **argv)
{
	pid_t collector;

	if (argc != 3)
		errx(2, "usage: table-server HEAP SOCKET");
	setlinebuf(stdout);
	signal(SIGPIPE, SIG_IGN);
	table_open(argv[1]);
	listener = listen_at(argv[2]);

	collector = start(collect);
	for (int i = 0; i < WORKERS; i++)
		start(serve_client);
	for (;;) {
		int status = 0;
		pid_t child = wait(&status);

		/* One that was killed is replaced. One that failed would only fail again. */
		if (!WIFSIGNALED(status) ||
		    (WTERMSIG(status) != SIGKILL && WTERMSIG(status) != SIGTERM))
			errx(1, "process %d failed with status %#x", child, status);
		if (child == collector)
			collector = start(collect);
		else
			start(serve_client);
	}
}
