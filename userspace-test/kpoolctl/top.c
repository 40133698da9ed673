// SPDX-License-Identifier: GPL-2.0
/* kpoolctl top, through a pipe and on a pseudo-terminal. */
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

#define PATIENCE_MS (60 * 1000)

static const struct kpool_options defaults;

TEST(a_refresh_has_totals_heaps_and_owners)
{
	allocate(pool_of(GUEST_ALICE, "small", defaults), MIB);
	allocate(pool_of(GUEST_ALICE, "large", defaults), 8 * MIB);
	assert_matches(
		text_of(run(GUEST_ALICE, "kpoolctl top -n 2 -d 0.01s")),
		"^(pools 2  arenas 0  handles 2  usage [0-9.]+M  in_use 9\\.0M  pinned 0B\n\n"
		"[^\n]* CHANGE\n[^\n]* large [^\n]* 0\n[^\n]* small [^\n]* 0\n\n"
		"TOTAL [^\n]*\n 8\\.0M [^\n]*\n 1\\.0M [^\n]*\n\n){2}$");
}

TEST(a_heap_with_no_handle_has_its_owner_too)
{
	assert_matches(text_of(run(GUEST_BOB,
				   "kpoolctl create idle && kpoolctl top -n 1; kpoolctl rm idle")),
		       " idle +persistent ");
}

/* Reads refreshes until the largest heap's usage is @usage. Returns the sum of their changes. */
static json_int_t follow(FILE *top, json_int_t usage)
{
	json_int_t seen = 0, change = 0, sum = 0;

	while (seen != usage) {
		json_t *refresh = json_loadf(top, JSON_DISABLE_EOF_CHECK, NULL);

		assert_int_equal(json_unpack(refresh, "{s:[{s:I, s:I}]}", "heaps", "usage", &seen,
					     "change", &change),
				 0);
		sum += change;
		json_decref(refresh);
	}
	return sum;
}

TEST(json_follows_a_heap_as_it_changes)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "live", defaults);
	json_int_t small = heap_info(pool).usage, large;
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command */
	FILE *top = popen("su alice -c 'kpoolctl top --json --delay 0.05'", "re");
	void *cell;

	assert_non_null(top);
	assert_int_equal(follow(top, small), 0);
	cell = allocate(pool, 8 * MIB);
	large = heap_info(pool).usage;
	assert_int_equal(follow(top, large), large - small);
	assert_int_equal(kpool_free(pool, cell), 0);
	assert_int_equal(kpool_trim(pool), 0);
	small = heap_info(pool).usage;
	assert_int_equal(follow(top, small), small - large);
	pclose(top);
}

struct terminal {
	int master;
	int slave;
	pid_t top;
};

static bool echoes(const struct terminal *terminal)
{
	struct termios modes;

	assert_int_equal(tcgetattr(terminal->slave, &modes), 0);
	return (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

/* Returns all that came until then. */
static const char *wait_for_text(const struct terminal *terminal, const char *wanted)
{
	static char text[64 * KIB];
	size_t length = 0;

	do {
		struct pollfd output = { .fd = terminal->master, .events = POLLIN };
		ssize_t got;

		if (poll(&output, 1, PATIENCE_MS) != 1)
			fail_msg("top did not show '%s'", wanted);
		got = read(terminal->master, text + length, sizeof(text) - 1 - length);
		assert_true(got > 0);
		length += got;
		text[length] = '\0';
	} while (!strstr(text, wanted));
	return text;
}

/* It refreshes only when a key is pressed. */
static struct terminal start_top(void)
{
	const struct winsize size = { .ws_row = 11, .ws_col = 80 };
	struct terminal terminal;

	assert_int_equal(openpty(&terminal.master, &terminal.slave, NULL, NULL, &size), 0);
	terminal.top = spawn();
	if (!terminal.top) {
		close(terminal.master);
		dup2(terminal.slave, STDIN_FILENO);
		dup2(terminal.slave, STDOUT_FILENO);
		setenv("TERM", "vt100", 1);
		setenv("TERMINFO", VT100_TERMINFO, 1);
		execlp("kpoolctl", "kpoolctl", "top", "--delay", "86400", NULL);
		_exit(127);
	}
	return terminal;
}

TEST(the_screen_fits_refreshes_and_quits)
{
	struct terminal terminal;
	const char *screen;

	for (int i = 0; i < 20; i++)
		pool_of(GUEST_BOB, NULL, defaults);
	allocate(pool_of(GUEST_BOB, "largest", defaults), 4 * MIB);
	terminal = start_top();
	screen = wait_for_text(&terminal, "kpoolctl-test");
	assert_matches(screen, "CHANGE.*largest.*COMMAND.*largest");
	assert_false(echoes(&terminal));

	allocate(pool_of(GUEST_BOB, "NEWCOMER", defaults), 16 * MIB);
	assert_int_equal(write(terminal.master, " ", 1), 1);
	wait_for_text(&terminal, "NEWCOMER");
	assert_int_equal(write(terminal.master, "q", 1), 1);
	assert_int_equal(status_of(terminal.top), 0);
	assert_true(echoes(&terminal));
	close(terminal.master);
	close(terminal.slave);
}

TEST(a_signal_leaves_the_terminal_as_it_was)
{
	struct terminal terminal = start_top();

	wait_for_text(&terminal, "CHANGE");
	kill(terminal.top, SIGTERM);
	status_of(terminal.top);
	assert_true(echoes(&terminal));
	close(terminal.master);
	close(terminal.slave);
}

/* It is not top's controlling terminal, so no SIGHUP comes. */
TEST(top_ends_with_its_terminal)
{
	struct terminal terminal = start_top();

	wait_for_text(&terminal, "CHANGE");
	close(terminal.master);
	assert_true(WIFEXITED(status_of(terminal.top)));
	close(terminal.slave);
}
