// SPDX-License-Identifier: GPL-2.0
/*
 * Processes that are killed, stopped or run wild in the middle of their work. The survivors on
 * the heap must neither block nor find a cell changed, and what the dead had must come back.
 */
#include <sys/resource.h>
#include <sys/wait.h>

#include "support/test.h"

#define SLOTS 8
#define WITNESSES 64

/* Any worker may put a reference here, and any may try it. */
struct board {
	struct {
		_Atomic uint64_t offset, ticket;
	} slots[SLOTS];
	_Atomic unsigned int steps[2];
};

struct worker {
	int fd;
	char *window;
	struct board *board;
	struct kpool_ioc_alloc cells[SLOTS];
	struct kpool_ioc_ref frames[SLOTS];
};

/* Every cell is filled according to its offset, before anybody else learns of it. */
static void assert_intact(const char *window, uint64_t offset, uint64_t bytes)
{
	assert_true(is_filled(window + offset, bytes, offset));
}

static struct kpool_ioc_alloc new_filled(int fd, char *window)
{
	struct kpool_ioc_alloc cell = ARG(alloc, .bytes = random_size(one_in(20) ? 17 : 10));

	assert_ok(call(fd, KPOOL_IOC_ALLOC, &cell));
	fill(window + cell.offset, cell.bytes, cell.offset);
	return cell;
}

static void replace_cell(struct worker *worker, size_t slot)
{
	struct kpool_ioc_alloc *cell = &worker->cells[slot];

	assert_intact(worker->window, cell->offset, cell->bytes);
	assert_ok(try_free(worker->fd, cell->offset));
	*cell = new_filled(worker->fd, worker->window);
}

static void publish_frame(struct worker *worker, size_t slot)
{
	struct kpool_ioc_ref *frame = &worker->frames[slot];

	if (frame->ticket)
		assert_ok(try_drop(worker->fd, *frame));
	assert_ok(try_share(worker->fd, new_filled(worker->fd, worker->window).offset,
			    one_in(4) ? KPOOL_SHARE_KEEP : 0, frame));
	worker->board->slots[slot].offset = frame->offset;
	worker->board->slots[slot].ticket = frame->ticket;
}

static void consume_frame(struct worker *worker, size_t slot)
{
	struct kpool_ioc_ref frame = { .offset = worker->board->slots[slot].offset,
				       .ticket = worker->board->slots[slot].ticket };
	int err = call_array(worker->fd, KPOOL_IOC_HOLD, &frame, 1, NULL);

	if (err == -ESTALE)
		return;
	assert_ok(err);
	assert_intact(worker->window, frame.offset, frame.bytes);
	assert_ok(try_drop(worker->fd, frame));
}

static void collect(int fd)
{
	int err = call_plain(fd, KPOOL_IOC_GC_BEGIN);

	if (err == -EBUSY)
		return;
	assert_ok(err);
	assert_ok(try_sweep(fd));
}

static void churn_arrays(int fd)
{
	uint64_t cells[200];
	uint32_t count = 1 + random_below(ARRAY_SIZE(cells));

	assert_ok(call(fd, KPOOL_IOC_ALLOC_ARRAY,
		       &ARG(alloc_array, .count = count, .offsets = address_of(cells),
			    .bytes = random_size(8))));
	assert_ok(call_array(fd, KPOOL_IOC_FREE_ARRAY, cells, count, NULL));
}

static void step(struct worker *worker)
{
	replace_cell(worker, random_below(SLOTS));
	publish_frame(worker, random_below(SLOTS));
	consume_frame(worker, random_below(SLOTS));
	if (one_in(4))
		churn_arrays(worker->fd);
	if (one_in(8))
		collect(worker->fd);
	if (one_in(32))
		trim(worker->fd);
}

static pid_t start_worker(int pool, char *window, struct board *board, int number)
{
	struct worker worker = { .window = window, .board = board };
	uint64_t seed = random_word();
	pid_t child = spawn();

	if (child)
		return child;
	seed_random(seed);
	/* On few CPUs, this lets the parent preempt a worker in the middle of a step. */
	setpriority(PRIO_PROCESS, 0, 19);
	worker.fd = new_writer(pool);
	for (;;) {
		step(&worker);
		board->steps[number]++;
	}
}

static void await_progress(const _Atomic unsigned int *steps, pid_t worker)
{
	siginfo_t ended = { 0 };

	/* The pauses grow, or on a slow machine the polling would starve the worker. */
	for (unsigned int start = *steps, pause = 400; *steps == start;
	     pause = MIN(2 * pause, 100000)) {
		usleep(random_below(pause));
		assert_sys(waitid(P_PID, worker, &ended, WEXITED | WNOHANG | WNOWAIT));
		assert_int_equal(ended.si_pid, 0);
	}
}

static void stop(pid_t child)
{
	int status;

	assert_sys(kill(child, SIGSTOP));
	assert_sys(waitpid(child, &status, WUNTRACED));
	assert_true(WIFSTOPPED(status));
}

/*
 * In each round one worker is stopped, and only continued after another has worked
 * and been killed, and this process has worked too.  Had either blocked, it would hang.
 */
TEST(kills_and_stops_harm_no_survivor)
{
	int pool = new_pool();
	uint64_t baseline = info_of(pool).usage;
	struct board *board = scratch(sizeof(*board));
	struct worker survivor = { .fd = new_writer(pool),
				   .window = map_window(pool),
				   .board = board };
	struct kpool_ioc_alloc witnesses[WITNESSES];
	pid_t veteran = start_worker(pool, survivor.window, board, 0);

	for (int i = 0; i < WITNESSES; i++)
		witnesses[i] = new_filled(pool, survivor.window);
	for (unsigned int round = 0; round < scaled(1000); round++) {
		pid_t victim = start_worker(pool, survivor.window, board, 1);

		note("round %u", round);
		await_progress(&board->steps[0], veteran);
		stop(veteran);
		await_progress(&board->steps[1], victim);
		kill_and_reap(victim);
		step(&survivor);
		assert_int_equal(info_of(pool).handles, 3);
		assert_sys(kill(veteran, SIGCONT));
	}
	kill_and_reap(veteran);
	close(survivor.fd);
	for (int i = 0; i < WITNESSES; i++) {
		assert_intact(survivor.window, witnesses[i].offset, witnesses[i].bytes);
		assert_ok(try_free(pool, witnesses[i].offset));
	}
	collect(pool);
	assert_int_equal(info_of(pool).cells, 0);
	assert_eventually(trimmed_usage(pool) == baseline);
}

/* Returns whether the kill cut the call short.  On a busy machine it may come too late. */
static bool kill_an_allocator(int pool)
{
	uint64_t baseline = info_of(pool).usage;
	_Atomic uint64_t *offsets = scratch(KPOOL_ARRAY_MAX * sizeof(*offsets));
	pid_t victim = spawn();
	bool cut_short;

	if (!victim) {
		call(new_writer(pool), KPOOL_IOC_ALLOC_ARRAY,
		     &ARG(alloc_array, .count = KPOOL_ARRAY_MAX,
			  .offsets = address_of((void *)offsets), .bytes = 16));
		pause();
	}
	assert_eventually(offsets[0]);
	kill_and_reap(victim);
	assert_int_equal(info_of(pool).cells, 0);
	assert_int_equal(trimmed_usage(pool), baseline);
	cut_short = !offsets[KPOOL_ARRAY_MAX - 1];
	unmap((void *)offsets);
	return cut_short;
}

TEST(a_process_killed_inside_a_long_call_leaks_nothing)
{
	int pool = new_pool();

	assert_eventually(kill_an_allocator(pool));
}

static void scribble(int fd)
{
	uint64_t size = info_of(fd).window, *noise = scratch(2 * PAGE);
	char *window = map_window(fd);
	unsigned int written = 0;

	for (size_t i = 0; i < 2 * PAGE / sizeof(*noise); i++)
		noise[i] = one_in(2) ? random_word() : random_below(size);
	for (uint64_t at = 0; at < size; at += PAGE)
		written += !guarded_copy(window + at, noise + random_below(PAGE / sizeof(*noise)),
					 PAGE);
	assert_true(written);
}

TEST(random_bytes_over_the_whole_window_leave_the_books_alone)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, MIB / 2);
		char *window = map_window(fd);
		struct kpool_ioc_alloc later[100];
		struct kpool_ioc_info before;
		uint64_t cells[200];

		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = alloc(fd, 1 + i % 5 * 250);
		if (kind == KPOOL_KIND_POOL) {
			assert_ok(call_array(fd, KPOOL_IOC_FREE_ARRAY, cells + 50, 100, NULL));
			assert_ok(try_set_root(fd, NO_ROOT, new_shared(fd, 100)));
		}
		before = info_of(fd);
		if (in_child()) {
			scribble(fd);
			_exit(0);
		}
		assert_unchanged(fd, &before);
		for (size_t i = 0; i < ARRAY_SIZE(later); i++) {
			later[i] = ARG(alloc, .bytes = random_size(11));
			assert_ok(call(fd, KPOOL_IOC_ALLOC, &later[i]));
			fill(window + later[i].offset, later[i].bytes, later[i].offset);
		}
		for (size_t i = 0; i < ARRAY_SIZE(later); i++)
			assert_intact(window, later[i].offset, later[i].bytes);
		assert_ok(kind == KPOOL_KIND_POOL ?
				  call_array(fd, KPOOL_IOC_FREE_ARRAY, cells, 50, NULL) :
				  call_plain(fd, KPOOL_IOC_RESET));
	}
}
