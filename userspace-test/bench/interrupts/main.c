// SPDX-License-Identifier: GPL-2.0
/*
 * Usage, in a guest that has kpool_bench_driver: bench-interrupts TURNS WORKLOAD...
 *
 * What a driver does in an interrupt, and what its process then does. Each step has an
 * interrupt of its own, and a figure is net of the same steps with an empty handler.
 */
#include <fcntl.h>
#include <kpool.h>
#include <sys/ioctl.h>

#include "jobs.h"
#include "measure.h"

#define DEVICE "/dev/kpool_bench_driver"
#define LARGEST 6000000

static int device;
static struct kpool_channel *frames;
static volatile uint32_t *copy;

static void interrupt(unsigned long job, size_t size)
{
	if (ioctl(device, job, size))
		err(EXIT_FAILURE, "a job of %zu bytes", size);
}

static void do_nothing(size_t size)
{
	interrupt(JOB_NOTHING, size);
}

static void receive_frame(size_t size)
{
	struct kpool_message frame;

	interrupt(JOB_SEND_FRAME, size);
	if (kpool_channel_receive(frames, &frame, 0) || frame.length != size)
		bench_fail("no frame came");
	*copy = *(const uint32_t *)frame.data;
	if (kpool_channel_release(frames, &frame))
		bench_fail("a frame was not released");
}

static void read_frame(size_t size)
{
	interrupt(JOB_FILL_FIFO, size);
	if (read(device, (void *)copy, size) != (ssize_t)size)
		bench_fail("no frame was read");
}

static void use_shared_cell(size_t size)
{
	interrupt(JOB_SHARED_CELL, size);
}

static void use_kmalloc(size_t size)
{
	interrupt(JOB_KMALLOC, size);
}

/* The first turn only warms up. */
static int64_t best_turn(void (*step)(size_t size), size_t size)
{
	size_t steps = size > MIB ? 16 : 1024;
	int64_t best = 0;

	for (unsigned int turn = 0; turn <= bench_turns; turn++) {
		uint64_t start = bench_now();

		for (size_t i = 0; i < steps; i++)
			step(size);
		if (turn)
			bench_keep_best(&best, bench_since(start, steps));
	}
	return best;
}

static void compare(const char *row, size_t size, void (*ours)(size_t size), const char *peer,
		    void (*theirs)(size_t size))
{
	int64_t empty = best_turn(do_nothing, size);

	bench_row("%s", row);
	bench_cost("kpool", best_turn(ours, size) - empty);
	bench_cost(peer, best_turn(theirs, size) - empty);
}

static void bench_to_process(void)
{
	compare("to-process-64", 64, receive_frame, "kfifo", read_frame);
	compare("to-process-4k", 4 * KIB, receive_frame, "kfifo", read_frame);
	compare("to-process-64k", 64 * KIB, receive_frame, "kfifo", read_frame);
	compare("to-process-6m", LARGEST, receive_frame, "kfifo", read_frame);
}

static void bench_shared_cells(void)
{
	compare("shared-cell-64", 64, use_shared_cell, "kmalloc", use_kmalloc);
	compare("shared-cell-4k", 4 * KIB, use_shared_cell, "kmalloc", use_kmalloc);
	compare("shared-cell-64k", 64 * KIB, use_shared_cell, "kmalloc", use_kmalloc);
}

static const struct workload workloads[] = {
	{ "to-process", bench_to_process },
	{ "shared-cells", bench_shared_cells },
};

int main(int argc, char **argv)
{
	struct kpool *pool;
	int error;

	bench_read_turns(argc, argv);
	copy = bench_array(LARGEST, 1);
	device = open(DEVICE, O_RDONLY);
	if (device < 0)
		err(EXIT_FAILURE, DEVICE);
	error = kpool_adopt(&pool, ioctl(device, JOB_GET_HANDLE));
	error = error ?: kpool_channel_subscribe(&frames, pool, BENCH_CHANNEL, NULL);
	if (error)
		bench_fail("cannot subscribe: %s", kpool_strerror(error));
	for (int i = 2; i < argc; i++)
		bench_run(workloads, COUNT_OF(workloads), argv[i]);
	return EXIT_SUCCESS;
}
