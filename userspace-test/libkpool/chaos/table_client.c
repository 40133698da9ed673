// SPDX-License-Identifier: GPL-2.0
/*
 * Loads table-server with random requests on keys of its own, and holds every
 * reply to a model. It never gives up on a request: a broken connection means
 * that the worker is dead, so the request has taken effect by now or never will.
 * On SIGTERM it verifies and deletes all its keys.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common.h"

#define KEYS 32
#define VALUE_MAX 2000
#define LINE_SIZE (VALUE_MAX + 100)
#define REQUESTS_PER_CONNECTION 16
#define ABSENT 0

/* A key's version decides its value. The two differ after a write that got no reply. */
struct key {
	unsigned int version;
	unsigned int other_version;
};

static struct key keys[KEYS];
static const char *socket_path, *name;
static FILE *server;
static volatile sig_atomic_t dismissed;

static void hang_up(void)
{
	if (server)
		fclose(server);
	server = NULL;
}

/* Waits until the server listens. */
static int connect_to_server(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path);
	while (connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		if (errno != ENOENT && errno != ECONNREFUSED && errno != EINTR)
			err(1, "%s", socket_path);
		usleep(50 * 1000);
	}
	return fd;
}

/* Returns whether a whole reply came. */
static bool ask(char *reply, const char *verb, int key, const char *value)
{
	if (!server)
		server = fdopen(connect_to_server(), "r");
	if (!server)
		err(1, "fdopen");
	if (dprintf(fileno(server), "%s %s-%d%s\n", verb, name, key, value) > 0 &&
	    fgets(reply, LINE_SIZE, server) && strchr(reply, '\n')) {
		*strchr(reply, '\n') = '\0';
		return true;
	}
	hang_up();
	return false;
}

/* It begins with the space that sets it off in a request or a reply. */
static void make_value(char *value, int key, unsigned int version)
{
	unsigned int state = version;
	int length = sprintf(value, " %s-%d-%u-", name, key, version);

	for (int left = rand_r(&state) % (VALUE_MAX >> rand_r(&state) % 8); left; left--)
		value[length++] = 'a' + rand_r(&state) % 26;
	value[length] = '\0';
}

static bool is_version(const char *reply, int key, unsigned int version)
{
	char expected[LINE_SIZE] = "value";

	if (version == ABSENT)
		return !strcmp(reply, "none");
	make_value(expected + strlen(expected), key, version);
	return !strcmp(reply, expected);
}

static void verify(int key)
{
	struct key *model = &keys[key];
	char reply[LINE_SIZE];

	while (!ask(reply, "get", key, ""))
		continue;
	if (is_version(reply, key, model->version))
		model->other_version = model->version;
	else if (is_version(reply, key, model->other_version))
		model->version = model->other_version;
	else
		errx(1, "%s-%d should be version %u or %u, but the reply is '%.60s'", name, key,
		     model->version, model->other_version, reply);
}

static void change(int key, unsigned int version)
{
	char value[LINE_SIZE] = "", reply[LINE_SIZE];

	if (version != ABSENT)
		make_value(value, key, version);
	keys[key].other_version = version;
	if (!ask(reply, version == ABSENT ? "del" : "set", key, value))
		return;
	if (strcmp(reply, "ok") != 0)
		errx(1, "cannot change %s-%d: '%.60s'", name, key, reply);
	keys[key].version = version;
}

static void dismiss(int signal __attribute__((unused)))
{
	dismissed = true;
}

int main(int argc, char **argv)
{
	unsigned int versions = 0;

	if (argc != 3 || strlen(argv[2]) > 20)
		errx(2, "usage: table-client SOCKET SEED");
	socket_path = argv[1];
	name = argv[2];
	srandom(strtoul(name, NULL, 10));
	setlinebuf(stdout);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, dismiss);

	while (!dismissed) {
		for (int i = 0; i < REQUESTS_PER_CONNECTION / 2; i++) {
			int key = random() % KEYS;

			verify(key);
			change(key, random() % 4 ? ++versions : ABSENT);
		}
		hang_up();
		printf("made %d requests\n", REQUESTS_PER_CONNECTION);
	}
	for (int key = 0; key < KEYS; key++) {
		for (verify(key); keys[key].version != ABSENT; verify(key))
			change(key, ABSENT);
	}
	return 0;
}
