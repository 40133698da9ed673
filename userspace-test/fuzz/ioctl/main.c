// SPDX-License-Identifier: GPL-2.0
/* Random calls on /dev/kpool from several threads.  The kernel's own checkers are the main judge. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "moves.h"
#include "support/runner.h"
#include "world.h"

#define MOVES_PER_ROUND 1000

static uint64_t seed = 1, thread_count = 4, least_seconds;

static const struct argp_option options[] = {
	{ "seed", 's', "NUMBER", 0, "Of the first round; each later one adds 1 (default 1)", 0 },
	{ "threads", 'j', "COUNT", 0, "From 1 to 64 (default 4)", 0 },
	{ "seconds", 't', "SECONDS", 0, "Run at least this long", 0 },
	{ 0 },
};

static const char summary[] =
	"Make random calls on /dev/kpool, valid and not. For a test machine, on which nothing "
	"else uses kpool. It needs root and the module kpool_mock, a driver that shares one of the pools.\v"
	"After each round everything is closed, and /proc/kpool/stats must be as it was. The run "
	"goes on until every ioctl has both succeeded and failed. A seed fixes the random numbers "
	"of each thread, but not how the threads interleave.";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case 's':
		seed = number_option(text, state);
		return 0;
	case 't':
		least_seconds = number_option(text, state);
		return 0;
	case 'j':
		thread_count = number_option(text, state);
		if (!thread_count || thread_count > MAX_THREADS)
			argp_error(state, "there can be from 1 to %d threads", MAX_THREADS);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void *make_moves(void *slot)
{
	unsigned int number = *(unsigned int *)slot;

	seed_random(seed * MAX_THREADS + number);
	for (int i = 0; i < MOVES_PER_ROUND; i++)
		random_move(room_of(number));
	return NULL;
}

static void run_round(void)
{
	unsigned int numbers[MAX_THREADS];
	pthread_t threads[MAX_THREADS];

	begin_round(seed);
	for (unsigned int i = 0; i < thread_count; i++) {
		numbers[i] = i;
		expect(!pthread_create(&threads[i], NULL, make_moves, &numbers[i]));
	}
	for (unsigned int i = 0; i < thread_count; i++)
		expect(!pthread_join(threads[i], NULL));
	end_round();
}

static bool every_outcome_seen(void)
{
	for (size_t i = 0; i < IOCTL_COUNT; i++)
		if (!tallies[i].succeeded || !tallies[i].failed)
			return false;
	return driver_delivered && driver_received;
}

int main(int argc, char **argv)
{
	const struct argp parser = { .options = options, .parser = parse_option, .doc = summary };
	time_t start = time(NULL);
	uint64_t rounds = 0;

	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	create_world();
	printf("seed %" PRIu64 ", %" PRIu64 " threads\n", seed, thread_count);
	fflush(stdout);
	for (; (uint64_t)(time(NULL) - start) < least_seconds || !every_outcome_seen();
	     rounds++, seed++)
		run_round();

	printf("%" PRIu64 " rounds, %" PRIu64 " moves\n", rounds,
	       rounds * thread_count * MOVES_PER_ROUND);
	printf("The driver delivered %lu messages and received %lu\n", driver_delivered,
	       driver_received);
	for (size_t i = 0; i < IOCTL_COUNT; i++)
		printf("%-12s %9lu succeeded %9lu failed\n", ioctl_specs[i].name,
		       tallies[i].succeeded, tallies[i].failed);
	return EXIT_SUCCESS;
}
