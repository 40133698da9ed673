// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer's memory and its rounds. A round ends with everything closed, and the machine must
 * then be as it was. A bystander heap, on which no thread has a handle, shows whether a call
 * has reached memory that it should not.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "fuzzer.h"
#include "support/mock.h"
#include "support/runner.h"

/* Far from where the kernel places mappings, so that nothing else moves into a hole. */
#define REGION_START 0x200000000000ULL
#define FENCE (64 * MIB)
#define HEAP_SLOTS 8
#define SLOT_COUNT (HEAP_SLOTS + MAX_THREADS + 1)

#define BYSTANDER_WORDS (MIB / sizeof(uint64_t))
#define BYSTANDER_WORD 0xb157a4de2b157a4dULL

struct tally tallies[IOCTL_COUNT];
/* Messages from the driver's interrupt to the threads, and the other way. */
static unsigned long driver_delivered, driver_received;

static struct handle_hints handle_hints[FD_COUNT];
static struct hint shared_hints[HEAP_SLOTS][8];
static char *region;
static uint64_t *bystander;
static char stats_at_rest[512];

void fail_run(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vdprintf(STDERR_FILENO, format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "\n");
	_exit(EXIT_FAILURE);
}

static char *slot(size_t index)
{
	return region + FENCE + index * (WINDOW_SIZE + FENCE);
}

char *window_of(uint64_t heap)
{
	return slot(heap % HEAP_SLOTS);
}

char *room_of(unsigned int thread)
{
	return slot(HEAP_SLOTS + thread);
}

static char *read_only_page(void)
{
	return slot(SLOT_COUNT - 1);
}

void *random_bad_address(void)
{
	void *const places[] = { NULL,
				 region,
				 read_only_page(),
				 read_only_page() + PAGE - 4,
				 MAP_FAILED,
				 (void *)0xffff888000000000 };

	return places[random_below(ARRAY_SIZE(places))];
}

int random_fd(void)
{
	return FIRST_FD + random_below(FD_COUNT);
}

struct handle_hints *hints_of(int fd)
{
	return &handle_hints[(unsigned int)(fd - FIRST_FD) % FD_COUNT];
}

struct hint *random_shared_hint(uint64_t heap)
{
	return &shared_hints[heap % HEAP_SLOTS][random_below(ARRAY_SIZE(shared_hints[0]))];
}

void expect_not_foreign(uint64_t word)
{
	expect(word != BYSTANDER_WORD);
}

/* It lives on by its mapping alone. */
static void create_bystander(void)
{
	struct kpool_ioc_open arg =
		ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_ARENA, .limit = 2 * MIB);
	int fd = try_open(&arg);
	int64_t offset;

	if (fd < 0)
		errx(2, "cannot create a heap on %s: %s", KPOOL_DEVICE, strerror(-fd));
	offset = try_alloc_aligned(fd, MIB, PAGE);
	expect(offset > 0);
	bystander = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	expect(bystander != MAP_FAILED);
	close(fd);
	for (size_t i = 0; i < BYSTANDER_WORDS; i++)
		bystander[i] = BYSTANDER_WORD;
	/* Spare each fork() the work of copying it. */
	madvise(bystander, MIB, MADV_DONTFORK);
}

static void read_stats(char *text, size_t size)
{
	int fd = open("/proc/kpool/stats", O_RDONLY);
	ssize_t length = read(fd, text, size - 1);

	expect(length > 0);
	text[length] = '\0';
	close(fd);
}

static void create_world(void)
{
	const struct rlimit files = { FIRST_FD + FD_COUNT, FIRST_FD + FD_COUNT };
	int ends[2];

	region = mmap((void *)REGION_START, FENCE + SLOT_COUNT * (WINDOW_SIZE + FENCE), PROT_NONE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	expect(region != MAP_FAILED);
	for (unsigned int thread = 0; thread < MAX_THREADS; thread++)
		expect(!mprotect(room_of(thread), ROOM_SIZE, PROT_READ | PROT_WRITE));
	expect(!mprotect(read_only_page(), PAGE, PROT_READ));

	closefrom(STDERR_FILENO + 1);
	expect(!pipe2(ends, O_NONBLOCK) && ends[0] == PIPE_OUT && ends[1] == PIPE_IN);
	expect(!setrlimit(RLIMIT_NOFILE, &files));
	create_bystander();
	read_stats(stats_at_rest, sizeof(stats_at_rest));
}

/* Has the mock driver create its pool, and use that from a timer's interrupt. */
static void begin_round(uint64_t seed)
{
	int mock = try_open_mock(MOCK(.name = "fuzzer-1-1", .limit = HEAP_LIMIT,
				      .reserve = seed % 4 ? HEAP_LIMIT / 8 : 0));

	if (mock < 0)
		errx(2, "cannot create a pool on %s: %s", MOCK_DEVICE, strerror(-mock));
	expect(mock == MOCK_FD && !tell_mock(mock, MOCK_START, .size = seed));
}

/* The threads' handles, ends and mappings are still there when the driver goes. */
static void dismiss_driver(void)
{
	struct mock_call tally = { 0 };

	expect(!call(MOCK_FD, MOCK_TALLY, &tally));
	driver_delivered += tally.size;
	driver_received += tally.count;
	close(MOCK_FD);
}

/* Pinned pages are collected in the kernel's own time. */
static void await_rest(void)
{
	char stats[sizeof(stats_at_rest)];

	for (int polls = 0; polls < 6000; polls++, usleep(10000)) {
		read_stats(stats, sizeof(stats));
		if (!strcmp(stats, stats_at_rest))
			return;
	}
	fail_run("Something leaked.  Before:\n%sAfter:\n%s", stats_at_rest, stats);
}

/* Some of the round's heaps may be persistent. */
static void unlink_all_heaps(void)
{
	int fd = try_open_device(O_RDWR);
	FILE *pools = fopen("/proc/kpool/pools", "re");
	char line[256];

	expect(fd >= 0 && pools);
	while (fgets(line, sizeof(line), pools))
		call(fd, KPOOL_IOC_UNLINK, &ARG(unlink, .id = strtoull(line, NULL, 10)));
	fclose(pools);
	close(fd);
}

/* Closes and unmaps everything.  Nothing may be left, and the bystander must be unharmed. */
static void end_round(void)
{
	dismiss_driver();
	for (int fd = FIRST_FD; fd < FIRST_FD + FD_COUNT; fd++)
		expect(try_check(fd, 0) != -EUCLEAN);
	closefrom(FIRST_FD);
	unlink_all_heaps();
	while (read(PIPE_OUT, room_of(0), ROOM_SIZE) > 0)
		continue;
	for (uint64_t heap = 0; heap < HEAP_SLOTS; heap++)
		expect(!munmap(window_of(heap), WINDOW_SIZE));
	for (size_t i = 0; i < BYSTANDER_WORDS; i++)
		expect(bystander[i] == BYSTANDER_WORD);
	await_rest();
}

/* The rounds */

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
