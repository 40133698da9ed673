// SPDX-License-Identifier: MIT
/* Channels and kpool_alloc_wait(), a promise at a time. channel_abuse.c has the rough treatment. */
#include "channel.h"

#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "support/tables.h"
#include "support/test.h"

TEST(a_message_goes_to_all_and_is_freed_by_the_last)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, NULL), *ends[3];
	struct kpool_message messages[3];

	assert_zero(send_number(sender, pool, 1, 100, 0));
	assert_zero(live_cells(pool));
	for (size_t i = 0; i < 3; i++)
		ends[i] = subscriber_on(open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0), NULL);
	assert_int_equal(send_number(sender, pool, 2, 200000, 0), 3);
	assert_zero(heap_info(pool).private_cells);
	assert_zero(kpool_gc_begin(pool));
	assert_zero(kpool_gc_sweep(pool, NULL));
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(receive_number(ends[i], &messages[i], 0), 2);
		assert_int_equal(messages[i].length, 200000);
		assert_int_equal(write_signal((void *)messages[i].data), SIGSEGV);
	}
	assert_zero(kpool_channel_release(ends[0], &messages[0]));
	assert_errno(kpool_channel_release(ends[0], &messages[0]), EINVAL);
	assert_errno(kpool_channel_release(ends[0], &(struct kpool_message){ 0 }), EINVAL);
	close_end(ends[1]);
	assert_int_equal(live_cells(pool), 1);
	assert_zero(kpool_channel_release(ends[2], &messages[2]));
	assert_zero(heap_info(pool).cells);
	assert_errno(kpool_channel_receive(ends[0], messages, 0), EAGAIN);
}

TEST(a_refused_cell_stays_the_callers)
{
	struct kpool *pool = open_pool(8 * MIB), *other = open_handle(pool, 0, 0);
	struct kpool_channel *sender = sender_on(pool, NULL);
	struct kpool_channel *wide = subscriber_on(other, NULL);
	struct kpool_channel *narrow = subscriber_on(other, END_OPTIONS(.depth = 1));
	struct kpool_ref shared = share_new(pool, 64, 0);
	struct kpool_message message;

	assert_errno(kpool_channel_send(sender, NULL, 0, 0), EINVAL);
	assert_errno(kpool_channel_send(sender, kpool_alloc(other, 64), 1, 0), EINVAL);
	assert_errno(kpool_channel_send(sender, kpool_pointer(pool, shared.offset), 1, 0), EINVAL);
	assert_errno(kpool_channel_send(wide, kpool_alloc(other, 64), 1, 0), EBADF);
	assert_errno(kpool_channel_receive(sender, &message, 0), EBADF);
	assert_int_equal(send_number(sender, pool, 1, 64, 0), 2);
	for (size_t size = 64; size < MIB; size *= 16) {
		char *cell = kpool_alloc(pool, size);

		assert_errno(kpool_channel_send(sender, cell + 16, 1, 0), EINVAL);
		assert_errno(kpool_channel_send(sender, cell, size + 1, 0), EINVAL);
		assert_errno(kpool_channel_send(sender, cell, size, -2), EINVAL);
		assert_errno(kpool_channel_send(sender, cell, size, 0), EAGAIN);
		assert_errno(kpool_channel_send(sender, cell, size, 5), ETIMEDOUT);
		assert_int_equal(kpool_cell_size(pool, cell), size);
		assert_zero(kpool_free(pool, cell));
	}
	assert_int_equal(consume_number(wide, 0), 1);
	assert_int_equal(consume_number(narrow, 0), 1);
	assert_errno(consume_number(wide, 0), EAGAIN);
}

TEST(unreleased_messages_count_and_go_in_any_order)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, NULL), *end = subscriber_on(pool, NULL);
	struct kpool_message oldest;
	int64_t sent = 0;

	while (send_number(sender, pool, sent, 64, 0) == 1)
		sent++;
	assert_int_equal(sent, 256);
	assert_zero(receive_number(end, &oldest, 0));
	assert_errno(send_number(sender, pool, sent, 64, 0), EAGAIN);
	for (int64_t i = 1; i < 1000; i++) {
		assert_int_equal(consume_number(end, 0), i);
		assert_int_equal(send_number(sender, pool, sent++, 64, 0), 1);
	}
	assert_zero(number_of(&oldest));
	assert_int_equal(live_cells(pool), 256);
}

static size_t fill_channel(struct kpool_channel *sender, struct kpool *pool, size_t size)
{
	size_t sent = 0;
	int result;

	while ((result = send_number(sender, pool, sent, size, 0)) > 0)
		sent++;
	assert_errno(result, EAGAIN);
	return sent;
}

TEST(messages_and_holds_share_the_hold_cap)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool *capped = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 4096);
	struct kpool_channel *sender = sender_on(pool, NULL), *end = subscriber_on(capped, NULL);
	struct kpool_channel *twin;
	struct kpool_ref ref = share_new(pool, 1024, 0);

	assert_errno(send_number(sender, pool, 0, 5000, -1), EDQUOT);
	assert_int_equal(fill_channel(sender, pool, 1024), 4);
	assert_null_errno(kpool_hold(capped, &ref), EDQUOT);
	assert_zero(consume_number(end, 0));
	assert_non_null(kpool_hold(capped, &ref));
	assert_zero(fill_channel(sender, pool, 1024));
	close_end(end);

	/* Each has room for the second message, but not both. */
	subscriber_on(capped, NULL);
	twin = subscriber_on(capped, NULL);
	assert_int_equal(fill_channel(sender, pool, 1024), 1);
	assert_errno(send_number(sender, pool, 0, 1024, 5), ETIMEDOUT);
	assert_zero(consume_number(twin, 0));
	assert_int_equal(fill_channel(sender, pool, 1024), 1);
}

TEST(a_sender_bounds_its_subscribers)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, END_OPTIONS(.depth = 3, .subscribers = 2));
	struct kpool_channel *refused;

	subscriber_on(pool, NULL);
	subscriber_on(pool, NULL);
	assert_errno(kpool_channel_subscribe(&refused, pool, CHANNEL, NULL), EUSERS);
	assert_errno(kpool_channel_open(&refused, pool, CHANNEL, END_OPTIONS(.subscribers = 1)),
		     EUSERS);
	assert_int_equal(fill_channel(sender, pool, 64), 3);
	close_end(sender);
	assert_errno(kpool_channel_subscribe(&refused, pool, CHANNEL, NULL), EUSERS);
	assert_int_equal(fill_channel(sender_on(pool, END_OPTIONS(.bytes = 10 * 64)), pool, 64), 7);
	subscriber_on(pool, NULL);
}

TEST(a_lossy_sender_replaces_the_oldest_or_skips)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, END_OPTIONS(.flags = KPOOL_CHANNEL_LOSSY));
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 2, .bytes = 1024));
	struct kpool_message first, second;

	for (int i = 0; i < 100; i++)
		assert_int_equal(send_number(sender, pool, i, 64, -1), 1);
	assert_int_equal(live_cells(pool), 2);
	assert_int_equal(receive_number(end, &first, 0), 98);
	assert_int_equal(first.missed, 98);
	assert_int_equal(receive_number(end, &second, 0), 99);
	assert_zero(second.missed);
	assert_zero(send_number(sender, pool, 100, 64, -1));
	assert_zero(kpool_channel_release(end, &first));
	assert_zero(kpool_channel_release(end, &second));

	/* The large one needs the room of both, and the larger would not fit even so. */
	assert_int_equal(send_number(sender, pool, 101, 64, 0), 1);
	assert_int_equal(send_number(sender, pool, 102, 64, 0), 1);
	assert_int_equal(send_number(sender, pool, 103, 1024, 0), 1);
	assert_zero(send_number(sender, pool, 104, 2048, 0));
	assert_int_equal(receive_number(end, &first, 0), 103);
	assert_int_equal(first.missed, 3);
	assert_zero(kpool_channel_release(end, &first));

	assert_int_equal(fill_channel(sender_on(pool, NULL), pool, 64), 2);
	assert_zero(send_number(sender, pool, 105, 64, 0));
	assert_zero(consume_number(end, 0));
}

TEST(a_bulk_send_stops_at_the_first_that_fails)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, NULL);
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 70));
	size_t lengths[100], done;
	void *cells[100], *fourth;

	for (size_t i = 0; i < 100; i++) {
		lengths[i] = i % 40 == 39 ? 100000 : 64 + i / 10 * 16;
		cells[i] = numbered_cell(pool, i, lengths[i]);
	}
	fourth = cells[3];
	cells[3] = cells[0];
	assert_errno(kpool_channel_send_bulk(sender, 10, cells, lengths, 0, &done), EINVAL);
	assert_int_equal(done, 3);
	cells[3] = fourth;
	assert_errno(kpool_channel_send_bulk(sender, 97, cells + 3, lengths + 3, 5, &done),
		     ETIMEDOUT);
	assert_int_equal(done, 67);
	for (int i = 0; i < 70; i++)
		assert_int_equal(consume_number(end, 0), i);
	assert_zero(kpool_channel_send_bulk(sender, 0, NULL, NULL, 0, NULL));
	assert_zero(kpool_free_bulk(pool, 30, cells + 70, NULL));
	assert_zero(live_cells(pool));
}

static void send_one_and_exit(struct kpool *pool)
{
	require(send_number(sender_on(pool, NULL), pool, 7, 5000, 0) == 1);
}

TEST(the_hangup_comes_once_after_the_last_message)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *end = subscriber_on(pool, NULL), *late, *sender;

	assert_errno(consume_number(end, 5), ETIMEDOUT);
	for (int round = 0; round < 2; round++) {
		run_child(send_one_and_exit, pool);
		assert_int_equal(consume_number(end, -1), 7);
		assert_errno(consume_number(end, -1), EPIPE);
		assert_false(is_ready(end, POLLIN));
		assert_errno(consume_number(end, 0), EAGAIN);
	}
	late = subscriber_on(pool, NULL);
	assert_errno(consume_number(late, 0), EAGAIN);
	sender = sender_on(pool, NULL);
	close_end(sender_on(pool, NULL));
	assert_errno(consume_number(late, 0), EAGAIN);
	close_end(sender);
	assert_true(is_ready(late, POLLIN));
	assert_errno(consume_number(late, 0), EPIPE);
}

TEST(epoll_sees_messages_and_room)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *sender = sender_on(pool, NULL);
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 1));
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLET };
	int arrival = epoll_create1(0), room = epoll_create1(0);

	assert_sys(epoll_ctl(arrival, EPOLL_CTL_ADD, kpool_channel_fd(end), &event));
	assert_sys(epoll_ctl(room, EPOLL_CTL_ADD, kpool_channel_fd(sender), &event));
	for (int round = 0; round < 3; round++) {
		assert_int_equal(epoll_wait(room, &event, 1, 0), 1);
		assert_zero(epoll_wait(arrival, &event, 1, 0));
		assert_int_equal(fill_channel(sender, pool, 64), 1);
		assert_int_equal(epoll_wait(arrival, &event, 1, 0), 1);
		assert_zero(epoll_wait(room, &event, 1, 0));
		assert_zero(consume_number(end, 0));
		assert_false(is_ready(end, POLLIN));
	}
}

TEST(a_held_message_outlives_its_release)
{
	struct kpool *pool = open_pool(8 * MIB),
		     *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	struct kpool_channel *sender = sender_on(pool, NULL), *end = subscriber_on(reader, NULL);
	struct kpool_message message;
	struct kpool_ref wrong;

	for (int drop_first = 0; drop_first < 2; drop_first++) {
		assert_int_equal(send_number(sender, pool, 1, 64, 0), 1);
		assert_int_equal(receive_number(end, &message, 0), 1);
		wrong = (struct kpool_ref){ message.ref.offset, message.ref.ticket - 1, 0 };
		assert_null_errno(kpool_hold(reader, &wrong), ESTALE);
		assert_ptr_equal(kpool_hold(reader, &message.ref), message.data);
		assert_zero(drop_first ? kpool_drop(reader, &message.ref) :
					 kpool_channel_release(end, &message));
		assert_int_equal(live_cells(pool), 1);
		assert_zero(kpool_check(pool));
		assert_zero(drop_first ? kpool_channel_release(end, &message) :
					 kpool_drop(reader, &message.ref));
		assert_zero(live_cells(pool));
	}
	assert_int_equal(send_number(sender, pool, 1, 64, 0), 1);
	assert_int_equal(receive_number(end, &message, 0), 1);
	assert_zero(kpool_channel_release(end, &message));
	assert_null_errno(kpool_hold(reader, &message.ref), ESTALE);
}

TEST(receive_and_release_make_no_system_call)
{
	struct kpool *pool = open_pool(8 * MIB);

	skip_unless(!prctl(PR_GET_SECCOMP), "seccomp, and no filter yet");
	if (in_child()) {
		struct kpool_channel *sender = sender_on(pool, NULL),
				     *end = subscriber_on(pool, NULL);
		int wrong = 0;

		fill_channel(sender, pool, 64);
		/* Somebody has waited, but waits no longer. */
		assert_errno(send_number(sender, pool, 0, 64, 1), ETIMEDOUT);
		assert_null_errno(kpool_alloc_wait(pool, 8 * MIB, 1), ETIMEDOUT);
		assert_sys(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		for (int i = 0; i < 256; i++)
			wrong |= consume_number(end, -1) != i;
		syscall(SYS_exit, wrong || consume_number(end, 0) != -EAGAIN);
	}
}

static void subscribe_and_leave_a_child(struct kpool *pool)
{
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 1));
	pid_t child;

	send_one_and_exit(pool);
	child = spawn();
	if (!child) {
		require(consume_number(end, 0) == -EBADF && kpool_channel_fd(end) == -EBADF);
		kpool_channel_close(end);
		_exit(0);
	}
	require(status_of(child) == 0 && consume_number(end, 0) == 7);
	send_one_and_exit(pool);
	/* This one keeps the descriptors until its standard input ends. */
	if (!fork())
		_exit(read(STDIN_FILENO, &child, 1));
}

TEST(an_end_goes_with_its_handle_and_not_with_a_child)
{
	struct kpool *pool = open_pool(8 * MIB), *other;
	struct kpool_channel *end, *sender;
	struct kpool_message message;
	int leash[2];

	assert_sys(pipe(leash));
	if (in_child()) {
		dup2(leash[0], STDIN_FILENO);
		close(leash[1]);
		subscribe_and_leave_a_child(pool);
		_exit(0);
	}
	/* The grandchild has its parent's handle open until its fork handler has run. */
	assert_eventually(!live_cells(pool));
	assert_zero(send_number(sender_on(pool, NULL), pool, 1, 64, 0));
	close(leash[1]);

	other = open_handle(pool, 0, 0);
	end = subscriber_on(other, NULL);
	sender = sender_on(other, NULL);
	assert_int_equal(send_number(sender, other, 1, 64, 0), 1);
	assert_int_equal(receive_number(end, &message, 0), 1);
	close_now(other);
	assert_zero(live_cells(pool));
	assert_errno(kpool_channel_release(end, &message), EBADF);
	assert_errno(kpool_channel_send(sender, NULL, 0, 0), EBADF);
}

/* A daemon's child closes what it inherited, opens ends of its own, and then clears up. */
TEST(closing_an_end_spares_the_one_that_has_its_number_now)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *old = sender_on(pool, NULL), *fresh;
	int fd = kpool_channel_fd(old);

	for (int inherited = 0; inherited < 2; inherited++) {
		if (!in_child())
			continue;
		/* No lower number is to be free. */
		while (assert_sys(dup(STDIN_FILENO)) < fd)
			continue;
		if (!inherited) {
			assert_sys(close(fd));
			old = sender_on(pool, NULL);
		}
		assert_sys(close(fd));
		fresh = sender_on(pool, NULL);
		assert_int_equal(kpool_channel_fd(fresh), fd);
		kpool_channel_close(old);
		assert_zero(send_number(fresh, pool, 1, 64, 0));
		_exit(0);
	}
}

TEST(bad_options_are_refused_and_queues_are_charged)
{
	struct kpool *pool = open_pool(MIB), *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	struct kpool_channel_options longer[2] = { { .size = sizeof(longer) }, { .size = 1 } };
	static const char *const names[] = { NULL, "", "a/b", "12345678901234567890123456789012" };
	struct kpool_channel *end, *ends[64];
	uint64_t base = kpool_usage(pool);
	size_t count = 0;
	int error;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_errno(kpool_channel_open(&end, pool, names[i], NULL), EINVAL);
	assert_errno(kpool_channel_open(&end, reader, "a", NULL), EROFS);
	assert_errno(kpool_channel_subscribe(&end, open_arena(MIB), "a", NULL), EMEDIUMTYPE);
	assert_errno(kpool_channel_open(&end, pool, "a", longer + 1), EINVAL);
	assert_errno(kpool_channel_open(&end, pool, "a", longer), E2BIG);
	assert_errno(kpool_channel_open(&end, pool, "a", END_OPTIONS(.flags = 2)), EOPNOTSUPP);
	assert_errno(kpool_channel_open(&end, pool, "a", END_OPTIONS(.subscribers = 1025)), EINVAL);
	assert_errno(kpool_channel_subscribe(&end, pool, "a", END_OPTIONS(.depth = 4097)), EINVAL);
	assert_errno(kpool_channel_subscribe(&end, pool, "a", END_OPTIONS(.subscribers = 1)),
		     EINVAL);
	assert_null(end);

	while (!(error = kpool_channel_subscribe(&ends[count], reader, "a", NULL)))
		assert_in_range(++count, 1, ARRAY_SIZE(ends) - 1);
	assert_errno(error, ENOMEM);
	assert_in_range(kpool_usage(pool), base + count * KPOOL_QUEUE_SIZE(256), MIB);
	while (count)
		kpool_channel_close(ends[--count]);
	assert_int_equal(kpool_usage(pool), base);
}

/* The three ways to wait. Each returns 0 when it has what it waited for. */

static int wait_for_message(struct kpool *pool, int timeout_ms)
{
	int64_t number = consume_number(subscriber_on(pool, NULL), timeout_ms);

	return (int)MIN(number, 0);
}

static int wait_for_room(struct kpool *pool, int timeout_ms)
{
	int reached = send_number(sender_on(pool, NULL), pool, 1, 64, timeout_ms);

	return MIN(reached, 0);
}

static int wait_for_memory(struct kpool *pool, int timeout_ms)
{
	return kpool_alloc_wait(pool, 5 * MIB, timeout_ms) ? 0 : -errno;
}

static void ignore_signal(int number __attribute__((unused)))
{
}

static pid_t start_waiter(int (*waiter)(struct kpool *, int), struct kpool *pool, int timeout_ms,
			  int error)
{
	pid_t child = spawn();
	struct sigaction action = { .sa_handler = ignore_signal, .sa_flags = SA_RESTART };

	if (!child) {
		sigaction(SIGUSR1, &action, NULL);
		assert_errno(waiter(pool, timeout_ms), error);
		_exit(0);
	}
	if (timeout_ms < 0 || timeout_ms > 1000)
		await_sleep(child);
	return child;
}

TEST(waits_time_out_end_on_signals_and_survive_stops)
{
	static int (*const waiters[])(struct kpool *, int) = { wait_for_message, wait_for_room,
							       wait_for_memory };

	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		struct kpool *pool = open_pool(8 * MIB);
		struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 1));
		struct kpool_channel *sender = sender_on(pool, NULL);
		struct timespec before, after;
		pid_t child;

		note("waiter %zu", i);
		assert_int_equal(kpool_channel_send(sender, numbered_cell(pool, 1, 5 * MIB), 0, 0),
				 1);
		join(start_waiter(waiters[i], pool, 0, EAGAIN));
		clock_gettime(CLOCK_MONOTONIC, &before);
		join(start_waiter(waiters[i], pool, 60, ETIMEDOUT));
		clock_gettime(CLOCK_MONOTONIC, &after);
		assert_true((after.tv_sec - before.tv_sec) * 1e3 +
				    (after.tv_nsec - before.tv_nsec) / 1e6 >=
			    60);
		kill_and_reap(start_waiter(waiters[i], pool, -1, 0));
		child = start_waiter(waiters[i], pool, -1, EINTR);
		kill(child, SIGUSR1);
		join(child);

		child = start_waiter(waiters[i], pool, 100000, 0);
		kill(child, SIGSTOP);
		assert_int_equal(status_of(child), W_STOPCODE(SIGSTOP));
		kill(child, SIGCONT);
		await_sleep(child);
		assert_zero(consume_number(end, 0));
		if (waiters[i] == wait_for_message)
			assert_int_equal(send_number(sender, pool, 1, 64, 0), 2);
		join(child);
	}
}

/* How often @child has gone to sleep, or -1 if it is not asleep now. */
static long sleeps_of(pid_t child)
{
	const char *label = "\nvoluntary_ctxt_switches:", *status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", child);
	status = read_text(path);
	return strstr(status, "State:\tS") ?
		       strtol(strstr(status, label) + strlen(label), NULL, 10) :
		       -1;
}

/* The waiter would also find the room by itself, a little later. */
TEST(unkeep_sweep_and_a_higher_limit_wake_alloc_wait)
{
	for (int way = 0; way < 3; way++) {
		struct kpool *pool = open_pool(8 * MIB);
		struct kpool_ref ref = share_new(pool, 5 * MIB, KPOOL_SHARE_KEEP);
		long sleeps;
		pid_t child;

		assert_zero(kpool_drop(pool, &ref));
		assert_zero(kpool_gc_begin(pool));
		child = start_waiter(wait_for_memory, pool, -1, 0);
		assert_eventually((sleeps = sleeps_of(child)) >= 0);
		if (way == 0)
			assert_zero(kpool_unkeep(pool, &ref));
		else if (way == 1)
			assert_int_equal(kpool_gc_sweep(pool, NULL), 1);
		else
			assert_zero(kpool_set_limit(pool, 16 * MIB));
		assert_int_not_equal(sleeps_of(child), sleeps);
		join(child);
	}
}

TEST(alloc_wait_gets_what_others_free)
{
	struct kpool *pool = open_pool(8 * MIB), *other = open_handle(pool, 0, 0);
	void *cell = kpool_alloc_wait(pool, 5 * MIB, 0);
	pid_t child = start_waiter(wait_for_memory, pool, -1, 0);

	assert_null_errno(kpool_alloc_wait(pool, 9 * MIB, -1), ENOMEM);
	assert_null_errno(kpool_alloc_wait(pool, 0, -1), EINVAL);
	assert_null_errno(kpool_alloc_wait(pool, 1, -2), EINVAL);
	assert_null_errno(kpool_alloc_wait(open_arena(MIB), 1, -1), EMEDIUMTYPE);
	assert_zero(kpool_free(pool, cell));
	join(child);
	assert_non_null(kpool_alloc(other, 5 * MIB));
	child = start_waiter(wait_for_memory, pool, -1, 0);
	/* The child has a handle of its own in the place of this one. */
	close_now(other);
	join(child);
	assert_int_equal(heap_info(pool).failures, 1);
}

TEST(fdinfo_shows_every_call_that_has_returned)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *end = subscriber_on(pool, NULL);
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", kpool_fd(pool));
	assert_int_equal(send_number(sender_on(pool, NULL), pool, 1, 64, 0), 1);
	assert_non_null(strstr(read_text(path), "\nkpool_queued:\t64\n"));
	assert_int_equal(consume_number(end, 0), 1);
	assert_non_null(strstr(read_text(path), "\nkpool_queued:\t0\n"));
}
