// SPDX-License-Identifier: GPL-2.0
/*
 * Runs commands that share a pool, while killing and stopping their processes at
 * random. It opens the pool first and closes it last, so that whatever they leak
 * stays to be seen. The seed fixes the choices, though not the scheduler's.
 */
#include <argp.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common.h"
#include "crew.h"

#define SIGNALS_PER_BOUT 20
#define PAUSE_MAX_MS 20
#define VICTIMS_MAX 64

static unsigned long seed = 1, min_signals = 1000, min_seconds;
static bool has_collector;

static struct kpool *pool;
static uint64_t pool_id, baseline;
static pid_t victims[VICTIMS_MAX], stopped[SIGNALS_PER_BOUT];
static size_t victim_count, stopped_count;
static unsigned long kills, stops;

static struct kpool_ioc_info read_info(void)
{
	struct kpool_ioc_info info;

	must(kpool_info(pool, &info), "info");
	return info;
}

/* Those of the crew's processes that have the pool open now. */
static bool find_victims(void)
{
	FILE *owners = fopen("/proc/kpool/owners", "re");
	char line[256];

	if (!owners)
		err(1, "/proc/kpool/owners");
	victim_count = 0;
	while (victim_count < VICTIMS_MAX && fgets(line, sizeof(line), owners)) {
		char *rest = line;
		uint64_t heap = strtoull(strsep(&rest, " "), NULL, 10);
		pid_t pid = strsep(&rest, " ") && rest ? strtol(rest, NULL, 10) : 0;

		if (heap == pool_id && crew_includes(pid))
			victims[victim_count++] = pid;
	}
	fclose(owners);
	return victim_count;
}

/* Uses the allocator, which must not wait for the dead or the stopped. */
static void probe(unsigned int share_flags)
{
	void *cell = kpool_alloc(pool, 1 + random() % 100000);
	struct kpool_ref ref;

	if (!cell)
		die(errno, "allocate");
	must(kpool_share(pool, cell, share_flags, &ref), "share");
	must(kpool_drop(pool, &ref), "drop");
}

static void resume_one(void)
{
	size_t i = random() % stopped_count;

	kill(stopped[i], SIGCONT);
	stopped[i] = stopped[--stopped_count];
}

static void strike(void)
{
	int signal = random() % 2 ? SIGKILL : SIGSTOP;
	unsigned long choice = random();
	pid_t victim;

	/* Paced by the clock alone, a slow machine's processes would only ever die starting up. */
	if (!stopped_count) {
		crew_expect_work();
		crew_run_until(crew_any_worked, "any command to do some work");
	}
	crew_run(random() % PAUSE_MAX_MS);
	crew_run_until(find_victims, "a process to open the pool");
	victim = victims[choice % victim_count];
	if (kill(victim, signal))
		return;
	if (signal == SIGKILL) {
		kills++;
	} else {
		stops++;
		stopped[stopped_count++] = victim;
	}
}

/* After each bout every command must get back to work. */
static void run_bout(void)
{
	for (int i = 0; i < SIGNALS_PER_BOUT; i++) {
		strike();
		probe(0);
		if (random() % 3 && stopped_count)
			resume_one();
	}
	must(kpool_check(pool), "check, amid stopped processes");
	while (stopped_count)
		resume_one();

	crew_expect_work();
	/* Kills need not leave a leak, so this one makes sure that a collector has work. */
	if (has_collector)
		probe(KPOOL_SHARE_KEEP);
	crew_run_until(crew_all_worked, "every command to do some work");
}

static bool only_the_root_is_kept(void)
{
	struct kpool_ref root;

	must(kpool_get_root(pool, &root), "get the root");
	return read_info().kept_cells == !!root.offset;
}

static void remove_root(void)
{
	struct kpool_ref root, none = {};

	must(kpool_get_root(pool, &root), "get the root");
	if (!root.offset)
		return;
	must(kpool_set_root(pool, &root, &none), "clear the root");
	must(kpool_unkeep(pool, &root), "unkeep the root");
}

static void open_pool(const char *name)
{
	const struct kpool_options options = { .flags = KPOOL_OPEN_CREATE };

	must(kpool_open(&pool, name, &options), name);
	pool_id = read_info().id;
	baseline = read_info().usage;
}

static void verify_pool(void)
{
	struct kpool_ioc_info info;

	must(kpool_check(pool), "check, after the last process");
	remove_root();
	must(kpool_trim(pool), "trim");
	must(kpool_check(pool), "check, when empty");
	info = read_info();
	printf("%lu kills, %lu stops; usage %" PRIu64 " at first, %llu at most, %llu at last\n",
	       kills, stops, baseline, info.peak, info.usage);
	if (info.handles != 1 || info.cells || info.in_use)
		errx(1, "%u handles, %llu cells and %llu bytes remain", info.handles, info.cells,
		     info.in_use);
	if (info.usage != baseline)
		errx(1, "usage has not returned to its baseline");
}

static const struct argp_option options[] = {
	{ "seed", 'r', "N", 0, "For the random choices (1)", 0 },
	{ "signals", 'n', "N", 0, "Send at least so many (1000)", 0 },
	{ "seconds", 't', "N", 0, "Go on for at least so long (0)", 0 },
	{ "client", 'c', "COMMAND", 0, "Run this too, spare it, and end it with SIGTERM", 0 },
	{ "collector", 'g', NULL, 0, "The commands sweep leaks, so plant some", 0 },
	{},
};

static unsigned long parse_number(const struct argp_state *state, const char *text)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*text < '0' || *text > '9' || *end)
		argp_error(state, "'%s' is not a number", text);
	return number;
}

/* Arguments are taken in order, so the pool exists before any command starts. */
static error_t parse_option(int key, char *text, struct argp_state *state)
{
	if (key == 'r')
		seed = parse_number(state, text);
	else if (key == 'n')
		min_signals = parse_number(state, text);
	else if (key == 't')
		min_seconds = parse_number(state, text);
	else if (key == 'g')
		has_collector = true;
	else if (key == ARGP_KEY_ARG && !pool)
		open_pool(text);
	else if (key == ARGP_KEY_ARG || (key == 'c' && pool))
		crew_start(text, key == 'c');
	else if (key == 'c' || (key == ARGP_KEY_END && state->arg_num < 2))
		argp_usage(state);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct argp parser = {
		.options = options,
		.parser = parse_option,
		.args_doc = "POOL COMMAND... [--client COMMAND]...",
	};
	time_t start = time(NULL);

	setlinebuf(stdout);
	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, NULL);
	printf("seed %lu\n", seed);
	srandom(seed);

	do
		run_bout();
	while (kills + stops < min_signals || (unsigned long)(time(NULL) - start) < min_seconds);

	crew_dismiss_clients();
	crew_run_until(only_the_root_is_kept, "the leaks to be swept");
	crew_finish();
	verify_pool();
	kpool_close(pool);
	return 0;
}
