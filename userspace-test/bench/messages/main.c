// SPDX-License-Identifier: GPL-2.0
/*
 * Usage, in a guest: bench-messages TURNS WORKLOAD...
 *
 * Messages between processes. This is a program of its own, as iceoryx brings threads and a
 * daemon. Each figure is taken in new processes. A system call costs more on real hardware than
 * its instructions say, so each row of times is followed by a count of those.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "transport.h"

#define SUBSCRIBERS 3
#define MESSAGES 512
#define SYSTEM_CALL_EVENT "/sys/kernel/tracing/events/raw_syscalls/sys_enter/id"

/* What the processes of one figure are to do. */
static struct job {
	const struct transport *over;
	size_t size, batch;
	void *sender;
	/* Each subscriber once for each message of a batch, and then NULL. */
	void *receivers[SUBSCRIBERS * BATCH + 1];
} job;

static struct {
	pthread_barrier_t both;
	int64_t costs[2];
	uint64_t system_calls;
} * shared;

static pid_t start(void (*body)(int side), int side)
{
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child)
		return child;
	body(side);
	exit(EXIT_SUCCESS);
}

static void send_and_consume(void)
{
	for (size_t sent = 0; sent < MESSAGES; sent += job.batch) {
		job.over->send(job.sender, job.size, job.batch);
		job.over->consume(job.receivers, job.size);
	}
}

static int64_t best_turn(bool in_step)
{
	int64_t best = 0;

	send_and_consume();
	for (unsigned int turn = 0; turn < bench_turns; turn++) {
		uint64_t begun;

		if (in_step)
			pthread_barrier_wait(&shared->both);
		begun = bench_now();
		send_and_consume();
		bench_keep_best(&best, bench_since(begun, MESSAGES));
	}
	return best;
}

/* This thread's, in one more turn, as the tracepoint slows them down. */
static uint64_t count_system_calls(void)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	FILE *file = fopen(SYSTEM_CALL_EVENT, "r");
	char id[16];
	uint64_t count;
	int counter;

	if (!file || !fgets(id, sizeof(id), file))
		err(EXIT_FAILURE, SYSTEM_CALL_EVENT);
	fclose(file);
	event.config = strtoull(id, NULL, 10);
	counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
	send_and_consume();
	if (read(counter, &count, sizeof(count)) != sizeof(count))
		err(EXIT_FAILURE, "count system calls");
	close(counter);
	return count - 1;
}

static void measure_job(void)
{
	shared->costs[0] = best_turn(false);
	shared->system_calls = count_system_calls();
}

/* One process is the sender and all the subscribers, so that nobody waits. */
static void fan_out(int side)
{
	for (size_t i = 0; i < SUBSCRIBERS * job.batch; i++)
		job.receivers[i] =
			i % job.batch ? job.receivers[i - 1] : job.over->receiver(0, false);
	job.sender = job.over->sender(0);
	measure_job();
}

static void play_ping_pong(int side)
{
	job.receivers[0] = job.over->receiver(!side, true);
	pthread_barrier_wait(&shared->both);
	job.sender = job.over->sender(side);
	if (!side)
		measure_job();
	for (size_t i = 0; side && i < MESSAGES * ((size_t)bench_turns + 2); i++) {
		job.over->consume(job.receivers, job.size);
		job.over->send(job.sender, job.size, 1);
	}
	pthread_barrier_wait(&shared->both);
}

static void run_job(void (*body)(int side), int sides)
{
	pid_t first;

	if (job.over->prepare)
		job.over->prepare();
	first = start(body, 0);
	if (sides > 1)
		await_child(start(body, 1));
	await_child(first);
}

static void compare(const char *row, void (*body)(int side), int sides, size_t size, size_t batch)
{
	static const struct transport *const all[] = { &over_kpool, &over_iceoryx, &over_socket };

	/* A socket has one reader. */
	for (size_t i = 0; i < COUNT_OF(all) - (body == fan_out); i++) {
		job = (struct job){ .over = all[i], .size = size, .batch = batch };
		run_job(body, sides);
		bench_row("%s", row);
		bench_cost(job.over->name, shared->costs[0]);
		bench_row("%s-system-calls", row);
		bench_figure(job.over->name, (int64_t)shared->system_calls * sides, MESSAGES,
			     "calls");
	}
}

static void bench_fan_out(void)
{
	compare("fan-out-64", fan_out, 1, 64, 1);
	compare("fan-out-32k", fan_out, 1, 32 * KIB, 1);
	compare("fan-out-6m", fan_out, 1, 6000000, 1);
	compare("fan-out-batch-64", fan_out, 1, 64, BATCH);
	compare("fan-out-batch-32k", fan_out, 1, 32 * KIB, BATCH);
}

/* A figure is for the way there and back. */
static void bench_ping_pong(void)
{
	compare("ping-pong-64", play_ping_pong, 2, 64, 1);
	compare("ping-pong-32k", play_ping_pong, 2, 32 * KIB, 1);
}

static void use_own_channel(int side)
{
	job.receivers[0] = job.over->receiver(side, false);
	job.sender = job.over->sender(side);
	shared->costs[side] = best_turn(true);
}

static void use_own_heap(int side)
{
	over_kpool.prepare();
	use_own_channel(side);
}

static void bench_two_senders(void)
{
	job = (struct job){ .over = &over_kpool, .size = 64, .batch = 1 };
	run_job(use_own_channel, 2);
	bench_cost("kpool-one-heap", (shared->costs[0] + shared->costs[1]) / 2);
	run_job(use_own_heap, 2);
	bench_cost("kpool-two-heaps", (shared->costs[0] + shared->costs[1]) / 2);
}

static const struct workload workloads[] = {
	{ "fan-out", bench_fan_out },
	{ "ping-pong", bench_ping_pong },
	{ "two-senders", bench_two_senders },
};

int main(int argc, char **argv)
{
	pthread_barrierattr_t kind;
	pid_t roudi;

	bench_read_turns(argc, argv);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	pthread_barrierattr_init(&kind);
	pthread_barrierattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->both, &kind, 2);

	roudi = start_roudi();
	/* Its start would be counted against the first row. It opens its socket last. */
	for (int seconds = 0; seconds < 30 && access("/tmp/roudi", F_OK); seconds++)
		sleep(1);
	sleep(1);
	for (int i = 2; i < argc; i++)
		bench_run(workloads, COUNT_OF(workloads), argv[i]);
	kill(roudi, SIGTERM);
	await_child(roudi);
	return EXIT_SUCCESS;
}
