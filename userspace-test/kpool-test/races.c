// SPDX-License-Identifier: GPL-2.0
/*
 * Two threads make calls at once, round after round. They only record their results. The main
 * thread then judges them by rules that hold in every order of events, so no test needs a race
 * to fall one way.
 */
#include "support/test.h"

#define MAX_ROUNDS 5000
/* The threads meet this often: they stay close, and seldom pay for sleeping. */
#define ROUNDS_PER_MEETING 16

struct race;
typedef int64_t move_fn(struct race *race, unsigned int round);

struct race {
	unsigned int rounds;
	int fd, other_fd;
	char *window;
	uint64_t *cells;
	struct kpool_ioc_ref refs[MAX_ROUNDS];
	int fds[MAX_ROUNDS];
	_Atomic uint64_t latest;

	pthread_barrier_t meeting;
	move_fn *second_move;
	int64_t first[MAX_ROUNDS], second[MAX_ROUNDS];
};

static struct race *new_race(int fd, unsigned int rounds)
{
	struct race *race = scratch(sizeof(*race));

	race->fd = fd;
	race->rounds = scaled(rounds);
	return race;
}

static void make_moves(struct race *race, move_fn *move, int64_t *results)
{
	for (unsigned int round = 0; round < race->rounds; round++) {
		if (round % ROUNDS_PER_MEETING == 0)
			pthread_barrier_wait(&race->meeting);
		results[round] = move(race, round);
	}
}

static void *second_thread(void *data)
{
	struct race *race = data;

	make_moves(race, race->second_move, race->second);
	return NULL;
}

static void run(struct race *race, move_fn *first, move_fn *second)
{
	pthread_t thread;

	race->second_move = second;
	assert_ok(-pthread_barrier_init(&race->meeting, NULL, 2));
	thread = start_thread(second_thread, race);
	make_moves(race, first, race->first);
	join_thread(thread);
}

/* In each round exactly one move succeeded.  Returns how often it was the first. */
static unsigned int assert_one_winner(const struct race *race, int first_error, int second_error)
{
	unsigned int wins = 0;

	for (unsigned int round = 0; round < race->rounds; round++) {
		bool first_won = race->first[round] >= 0;

		assert_errno(race->first[round], first_won ? 0 : first_error);
		assert_errno(race->second[round], first_won ? second_error : 0);
		wins += first_won;
	}
	return wins;
}

static void assert_no_failure(const struct race *race)
{
	for (unsigned int round = 0; round < race->rounds; round++) {
		assert_ok(race->first[round]);
		assert_ok(race->second[round]);
	}
}

static int64_t free_cell(struct race *race, unsigned int round)
{
	return try_free(race->fd, race->cells[round]);
}

TEST(of_two_frees_of_one_cell_one_succeeds)
{
	const uint64_t sizes[] = { 16, 5000 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct race *race = new_race(new_pool(), MAX_ROUNDS);

		race->cells = alloc_many(race->fd, race->rounds, sizes[i]);
		run(race, free_cell, free_cell);
		assert_one_winner(race, EINVAL, EINVAL);
		assert_int_equal(info_of(race->fd).cells + info_of(race->fd).private_bytes, 0);
	}
}

static int64_t share_cell(struct race *race, unsigned int round)
{
	return try_share(race->fd, race->cells[round], 0, NULL);
}

TEST(a_cell_is_shared_or_freed_but_not_both)
{
	struct race *race = new_race(new_pool(), MAX_ROUNDS);
	unsigned int shared;

	race->cells = alloc_many(race->fd, race->rounds, 64);
	run(race, share_cell, free_cell);
	shared = assert_one_winner(race, EINVAL, EPERM);
	assert_int_equal(info_of(race->fd).cells, shared);
	assert_int_equal(info_of(race->fd).held_cells, shared);
}

static int64_t hold_cell(struct race *race, unsigned int round)
{
	return try_hold(race->other_fd, race->refs[round]);
}

static int64_t drop_cell(struct race *race, unsigned int round)
{
	return try_drop(race->fd, race->refs[round]);
}

static int64_t sweep_once(struct race *race, unsigned int round)
{
	return round == race->rounds / 4 ? try_sweep(race->fd) : 0;
}

static void assert_only_held_cells_live(struct race *race)
{
	unsigned int held = 0;

	for (unsigned int round = 0; round < race->rounds; round++) {
		assert_errno(race->first[round],
			     is_alive(race->fd, race->refs[round]) ? 0 : ESTALE);
		assert_ok(race->second[round]);
		held += !race->first[round];
	}
	assert_int_equal(info_of(race->fd).cells, held);
}

TEST(a_hold_saves_a_cell_from_its_last_drop_or_is_stale)
{
	struct race *race = new_race(new_pool(), 2000);

	race->other_fd = new_reader(race->fd);
	for (unsigned int i = 0; i < race->rounds; i++)
		race->refs[i] = new_shared(race->fd, 64);
	run(race, hold_cell, drop_cell);
	assert_only_held_cells_live(race);
}

TEST(a_hold_saves_a_cell_from_the_sweep_or_is_stale)
{
	struct race *race = new_race(new_pool(), 2000);

	race->other_fd = new_reader(race->fd);
	for (unsigned int i = 0; i < race->rounds; i++)
		race->refs[i] = new_kept(race->fd, 64);
	assert_ok(call_plain(race->fd, KPOOL_IOC_GC_BEGIN));
	run(race, hold_cell, sweep_once);
	assert_only_held_cells_live(race);
}

static int64_t check_now_and_then(struct race *race, unsigned int round)
{
	return round % ROUNDS_PER_MEETING ? 0 : try_check(race->fd, 0);
}

/* Handles come and go with their holds, and the tables shrink, in the check's pauses. */
static int64_t unsettle_shares(struct race *race, unsigned int round)
{
	int reader = try_new_handle(race->fd, KPOOL_HANDLE_READ_ONLY, 0);
	int err = reader < 0 ? reader : try_hold(reader, race->refs[round]);

	close(reader);
	return err ?: drop_cell(race, round);
}

TEST(a_check_finds_no_damage_in_shares_that_change_under_it)
{
	struct race *race = new_race(new_pool(), 1000);

	for (unsigned int i = 0; i < 1000; i++)
		race->refs[i] = new_shared(race->fd, 64);
	run(race, check_now_and_then, unsettle_shares);
	assert_no_failure(race);
}

static int64_t check_throughout(struct race *race, unsigned int round)
{
	int err = 0;

	while (!err && race->latest <= round)
		err = try_check(race->fd, 0);
	return err;
}

/* Makes so many savepoints that a check pauses among them. */
static int64_t save_and_reset(struct race *race, unsigned int round)
{
	int64_t result = 0;

	for (unsigned int i = 0; i < 600 && result >= 0; i++) {
		result = try_alloc(race->fd, 8);
		if (result >= 0)
			result = call(race->fd, KPOOL_IOC_SAVE, &ARG(mark));
	}
	if (result >= 0)
		result = call_plain(race->fd, KPOOL_IOC_RESET);
	race->latest = round + 1;
	return result;
}

TEST(a_check_finds_no_damage_in_savepoints_that_go_under_it)
{
	struct race *race = new_race(new_arena(), 40);

	run(race, check_throughout, save_and_reset);
	assert_no_failure(race);
}

static int64_t allocate(struct race *race, unsigned int round)
{
	return try_alloc(race->fd, 8 + round % 500);
}

TEST(two_threads_never_get_the_same_memory)
{
	for_each_kind(kind) {
		struct race *race = new_race(new_heap(kind, TEST_LIMIT), MAX_ROUNDS);
		char *window = map_window(race->fd);

		run(race, allocate, allocate);
		assert_no_failure(race);
		for (unsigned int i = 0; i < race->rounds; i++) {
			fill(window + race->first[i], 8 + i % 500, i);
			fill(window + race->second[i], 8 + i % 500, ~i);
		}
		for (unsigned int i = 0; i < race->rounds; i++) {
			assert_true(is_filled(window + race->first[i], 8 + i % 500, i));
			assert_true(is_filled(window + race->second[i], 8 + i % 500, ~i));
		}
	}
}

/* Leaves its handle open, so that the name stays.  Finding the heap counts as losing. */
static int64_t create_or_attach(struct race *race __attribute__((unused)), unsigned int round)
{
	struct kpool_ioc_open arg;
	char label[12];
	int fd;

	snprintf(label, sizeof(label), "%u", round);
	arg = open_arg(KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL, label);
	fd = try_open(&arg);
	return fd < 0 || arg.created ? fd : -EALREADY;
}

TEST(create_or_attach_has_one_creator)
{
	struct race *race = new_race(-1, 200);

	run(race, create_or_attach, create_or_attach);
	assert_one_winner(race, EALREADY, EALREADY);
}

static int64_t bind_handle(struct race *race, unsigned int round)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ARENA, NULL);

	return call(race->fds[round], KPOOL_IOC_OPEN, &arg);
}

TEST(a_handle_is_bound_once)
{
	struct race *race = new_race(-1, 200);

	for (unsigned int i = 0; i < race->rounds; i++)
		race->fds[i] = fresh_handle();
	run(race, bind_handle, bind_handle);
	assert_one_winner(race, EBADFD, EBADFD);
}

static int64_t increment_root(struct race *race, unsigned int round __attribute__((unused)))
{
	struct kpool_ioc_root arg = ARG(root);
	int err;

	do {
		arg.new_root.offset = arg.root.offset + 1;
		err = call(race->fd, KPOOL_IOC_SET_ROOT, &arg);
	} while (err == -EAGAIN);
	return err;
}

TEST(no_update_of_the_root_is_lost)
{
	struct race *race = new_race(new_arena(), 2000);

	run(race, increment_root, increment_root);
	assert_no_failure(race);
	assert_int_equal(root_of(race->fd).offset, 2 * race->rounds);
}

static int64_t grow_touch_and_shrink(struct race *race, unsigned int round __attribute__((unused)))
{
	int64_t cell = try_alloc(race->fd, 100 * KIB);

	if (cell < 0)
		return cell;
	race->latest = cell;
	if (write_signal(race->window + cell) || write_signal(race->window + cell + 100 * KIB - 1))
		return -EFAULT;
	return try_free(race->fd, cell) ?: call_plain(race->fd, KPOOL_IOC_TRIM);
}

TEST(a_live_cell_is_backed_while_another_thread_trims)
{
	struct race *race = new_race(new_pool(), 200);

	race->window = map_window(race->fd);
	run(race, grow_touch_and_shrink, grow_touch_and_shrink);
	assert_no_failure(race);
}

static int64_t touch_what_may_be_going(struct race *race,
				       unsigned int round __attribute__((unused)))
{
	for (uint64_t at = 0; at < 100 * KIB; at += 25 * KIB)
		if (read_signal(race->window + race->latest + at) == SIGSEGV)
			return -EFAULT;
	return 0;
}

TEST(a_fault_does_not_keep_a_page_that_is_being_returned)
{
	struct race *race = new_race(new_pool(), 200);
	uint64_t baseline = info_of(race->fd).usage;

	race->window = map_window(race->fd);
	run(race, grow_touch_and_shrink, touch_what_may_be_going);
	assert_no_failure(race);
	for (uint64_t at = 0; at < 100 * KIB; at += PAGE)
		assert_int_equal(read_signal(race->window + race->latest + at), SIGBUS);
	assert_eventually(trimmed_usage(race->fd) == baseline);
}

static int64_t create_and_destroy(struct race *race, unsigned int round)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL + round % 2, NULL);
	int fd = try_open(&arg);
	int64_t cell;

	if (fd < 0)
		return fd;
	race->latest = arg.id;
	cell = try_alloc(fd, 100);
	close(fd);
	return cell;
}

static int64_t read_proc(struct race *race, unsigned int round)
{
	const char *paths[] = { PROC_STATS, PROC_POOLS, PROC_OWNERS,
				heap_path(race->latest, round % 3 ? "cells" : "chunks") };
	int64_t result = try_read_all(paths[round % 2 ? 3 : round % 3]);

	return round % 2 && (result == -ENOENT || result == -EIO) ? 0 : result;
}

TEST(proc_can_be_read_while_heaps_come_and_go)
{
	struct race *race = new_race(-1, 300);

	run(race, create_and_destroy, read_proc);
	assert_no_failure(race);
}
