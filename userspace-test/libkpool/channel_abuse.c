// SPDX-License-Identifier: MIT
/* Channels whose users are killed, stopped or write nonsense, or leave pages pinned. */
#include "channel.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "support/test.h"

#define SENDERS 2
#define CREW (SENDERS + 2)
#define DEPTH 8

/* A message's number is its sender's place, and that place's count so far. */
struct ledger {
	_Atomic int64_t accepted[SENDERS];
	/* By the one subscriber that is never disturbed. */
	_Atomic int64_t received[SENDERS];
};

static struct ledger *ledger;

static _Noreturn void keep_sending(struct kpool *pool, int place)
{
	struct kpool_channel *sender = sender_on(pool, NULL);

	for (int64_t count = ledger->accepted[place] + 1;; count++) {
		require(send_number(sender, pool, count * SENDERS + place, 16 + random_size(17),
				    -1) > 0);
		ledger->accepted[place] = count;
	}
}

/* Returns false if no message came. From its first one on, a subscriber misses none. */
static bool follow_senders(struct kpool_channel *end, _Atomic int64_t *counts, int timeout_ms)
{
	int64_t number = consume_number(end, timeout_ms);

	if (number < 0) {
		require(number == -EPIPE || number == -EAGAIN || number == -ETIMEDOUT);
		return number == -EPIPE;
	}
	require(counts[number % SENDERS] < 0 || counts[number % SENDERS] == number / SENDERS - 1);
	counts[number % SENDERS] = number / SENDERS;
	return true;
}

static pid_t start_member(struct kpool *pool, int place)
{
	_Atomic int64_t counts[SENDERS] = { [0 ... SENDERS - 1] = -1 };
	uint64_t seed = random_word();
	pid_t child = spawn();
	struct kpool_channel *end;

	if (child)
		return child;
	seed_random(seed);
	if (place < SENDERS)
		keep_sending(pool, place);
	end = subscriber_on(pool, END_OPTIONS(.depth = DEPTH));
	for (;;)
		follow_senders(end, counts, -1);
}

/* A killed sender's last message may have been accepted without its having noted that. */
static void account_for_sender(struct kpool_channel *witness, int place)
{
	for (int i = 0; i < DEPTH + 1 && follow_senders(witness, ledger->received, 0); i++)
		continue;
	assert_in_range(ledger->received[place], ledger->accepted[place],
			ledger->accepted[place] + 1);
	ledger->accepted[place] = ledger->received[place];
}

TEST(a_thousand_kills_and_stops)
{
	struct kpool *pool = open_pool(2 * MIB);
	uint64_t base = kpool_usage(pool);
	struct kpool_channel *witness = subscriber_on(pool, END_OPTIONS(.depth = DEPTH));
	pid_t crew[CREW];

	ledger = scratch(sizeof(*ledger));
	for (int place = 0; place < CREW; place++)
		crew[place] = start_member(pool, place);
	for (unsigned int round = 0; round < scaled(1000); round++) {
		int place = random_below(CREW);

		for (int left = random_size(4); left; left--)
			assert_true(follow_senders(witness, ledger->received, 20000));
		if (one_in(4)) {
			kill_and_reap(crew[place]);
			if (place < SENDERS)
				account_for_sender(witness, place);
			crew[place] = start_member(pool, place);
			continue;
		}
		kill(crew[place], SIGSTOP);
		assert_int_equal(status_of(crew[place]), W_STOPCODE(SIGSTOP));
		/* A stopped sender holds up no other, and a stopped subscriber only its senders. */
		for (int i = 0; place < SENDERS && i < DEPTH + 1; i++)
			assert_true(follow_senders(witness, ledger->received, 20000));
		kpool_free(pool, kpool_alloc(pool, 100000));
		kill(crew[place], SIGCONT);
	}
	for (int place = 0; place < CREW; place++)
		kill_and_reap(crew[place]);
	for (int place = 0; place < SENDERS; place++)
		account_for_sender(witness, place);
	close_end(witness);
	assert_eventually(!live_cells(pool));
	assert_in_range(kpool_usage(pool), 0, base + 16 * KIB);
}

static uint64_t *map_queue(const struct kpool_channel *end, size_t ring)
{
	void *queue = mmap(NULL, KPOOL_QUEUE_SIZE(ring), PROT_READ | PROT_WRITE, MAP_SHARED,
			   kpool_channel_fd(end), 0);

	assert_ptr_not_equal(queue, MAP_FAILED);
	return queue;
}

/* Mostly with words from the queue itself, as others would seldom mean anything. */
static void scribble(uint64_t *queue)
{
	size_t words = KPOOL_QUEUE_SIZE(DEPTH) / sizeof(*queue);
	size_t head = offsetof(struct kpool_queue_header, head) / sizeof(*queue);

	for (int i = random_size(5); i; i--)
		queue[random_below(words)] = one_in(4) ? random_word() : queue[random_below(words)];
	queue[head] = queue[0] - random_below(DEPTH + 2);
}

TEST(a_scribbled_queue_harms_no_other_subscriber)
{
	struct kpool *pool = open_pool(8 * MIB),
		     *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	struct kpool_channel *sender = sender_on(pool, END_OPTIONS(.flags = KPOOL_CHANNEL_LOSSY));
	struct kpool_channel *vandal = subscriber_on(reader, END_OPTIONS(.depth = DEPTH));
	struct kpool_channel *honest = subscriber_on(reader, NULL);
	uint64_t *queue = map_queue(vandal, DEPTH);
	struct kpool_message messages[2 * DEPTH];

	for (int64_t i = 0; i < scaled(3000) + 2 * DEPTH; i++) {
		struct kpool_message *message = &messages[i % (2 * DEPTH)];

		if (i >= 2 * DEPTH) {
			assert_int_equal(number_of(message), i - 2 * DEPTH);
			assert_zero(kpool_channel_release(honest, message));
		}
		scribble(queue);
		assert_in_range(send_number(sender, pool, i, 64, 0), 1, 2);
		assert_int_equal(receive_number(honest, message, 0), i);
		assert_zero(message->missed);
		is_ready(vandal, POLLIN);
		if (i >= 2 * DEPTH && one_in(50))
			assert_in_range(live_cells(pool), 2 * DEPTH, 3 * DEPTH);
	}
	close_end(vandal);
	scribble(queue);
	munmap(queue, KPOOL_QUEUE_SIZE(DEPTH));
	assert_int_equal(live_cells(pool), 2 * DEPTH);
}

TEST(a_receive_and_a_replacement_never_both_win)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 2));
	struct kpool_message message;
	int64_t number, next = 0;
	pid_t child = spawn();

	if (!child) {
		struct kpool_channel *sender =
			sender_on(pool, END_OPTIONS(.flags = KPOOL_CHANNEL_LOSSY));

		for (unsigned int i = 0; i < scaled(10000); i++)
			require(send_number(sender, pool, i, 64, -1) >= 0);
		_exit(0);
	}
	while ((number = receive_number(end, &message, one_in(1000) ? -1 : 0)) != -EPIPE) {
		if (number == -EAGAIN)
			continue;
		assert_int_equal(number, next + message.missed);
		assert_int_equal(number_of(&message), number);
		assert_zero(kpool_channel_release(end, &message));
		next = number + 1;
	}
	join(child);
	assert_true(next);
	assert_zero(live_cells(pool));
}

TEST(a_waiter_finds_a_release_that_was_never_reported)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_channel *end = subscriber_on(pool, END_OPTIONS(.depth = 1));
	struct kpool_queue_header *queue = (void *)map_queue(end, 1);
	pid_t child = spawn();

	if (!child) {
		struct kpool_channel *sender = sender_on(pool, NULL);

		_exit(send_number(sender, pool, 1, 64, -1) + send_number(sender, pool, 2, 64, -1) !=
		      2);
	}
	assert_eventually(__atomic_exchange_n(&queue->wanted, 0, __ATOMIC_SEQ_CST));
	assert_int_equal(consume_number(end, 0), 1);
	join(child);
	munmap(queue, KPOOL_QUEUE_SIZE(1));
}

TEST(a_queue_stays_charged_while_it_is_mapped_and_cannot_be_pinned)
{
	struct kpool *pool = open_pool(8 * MIB);
	uint64_t base = kpool_usage(pool);
	struct kpool_channel *end = subscriber_on(pool, NULL);
	struct iovec range = { map_queue(end, 256), KPOOL_QUEUE_SIZE(256) };
	int ends[2], fd = kpool_channel_fd(end), error;

	assert_errno(try_map(fd, range.iov_len, PROT_READ, MAP_PRIVATE, 0), EINVAL);
	assert_errno(try_map(fd, range.iov_len + PAGE, PROT_READ, MAP_SHARED, 0), EINVAL);
	/* Newer kernels refuse this themselves, with the second. */
	error = try_map(fd, range.iov_len, PROT_READ | PROT_EXEC, MAP_SHARED, 0);
	assert_true(error == -EACCES || error == -EPERM);
	assert_errno(
		try_map(kpool_channel_fd(sender_on(pool, NULL)), PAGE, PROT_READ, MAP_SHARED, 0),
		EBADF);
	assert_sys(pipe(ends));
	assert_sys_errno(vmsplice(ends[1], &range, 1, 0), EFAULT);
	if (in_child())
		_exit(read_signal(range.iov_base) != SIGSEGV);
	close_end(end);
	assert_true(((struct kpool_queue_header *)range.iov_base)->closed);
	assert_true(kpool_usage(pool) > base + range.iov_len);
	munmap(range.iov_base, range.iov_len);
	assert_true(kpool_usage(pool) < base + range.iov_len);
}

TEST(a_pool_has_at_most_so_many_channels)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_ioc_end request = ARG(end);

	if (in_child()) {
		assert_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }));
		for (int i = 0; i <= KPOOL_CHANNELS_MAX; i++) {
			snprintf(request.name, sizeof(request.name), "%d", i);
			assert_errno(call(kpool_fd(pool), KPOOL_IOC_OPEN_SENDER, &request),
				     i < KPOOL_CHANNELS_MAX ? 0 : EUSERS);
		}
		_exit(0);
	}
}

TEST(a_channel_has_at_most_so_many_senders)
{
	struct kpool *pool = open_pool(8 * MIB);
	struct kpool_ioc_end request = ARG(end, .name = CHANNEL), extra = request;

	if (in_child()) {
		assert_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }));
		for (int i = 0; i < KPOOL_SENDERS_MAX; i++)
			assert_zero(call(kpool_fd(pool), KPOOL_IOC_OPEN_SENDER, &request));
		assert_errno(call(kpool_fd(pool), KPOOL_IOC_OPEN_SENDER, &extra), EUSERS);
		assert_zero(call(kpool_fd(pool), KPOOL_IOC_SUBSCRIBE, &extra));
		close(request.fd);
		assert_zero(call(kpool_fd(pool), KPOOL_IOC_OPEN_SENDER, &extra));
		_exit(0);
	}
}

static int pin[2];

static void pin_cell(const void *cell)
{
	require(vmsplice(pin[1], &(struct iovec){ (void *)cell, 64 }, 1, 0) == 64);
}

static void pin_as_sender(struct kpool *pool)
{
	void *cell = filled(kpool_alloc(pool, 64), 64, 'p');

	pin_cell(cell);
	require(kpool_channel_send(sender_on(pool, NULL), cell, 64, 0) == 1);
}

static void pin_as_subscriber(struct kpool *pool)
{
	struct kpool_channel *end = subscriber_on(pool, NULL);
	void *cell = filled(kpool_alloc(pool, 64), 64, 'p');
	struct kpool_message message;

	require(kpool_channel_send(sender_on(pool, NULL), cell, 64, 0) == 2);
	require(!kpool_channel_receive(end, &message, 0));
	pin_cell(message.data);
}

TEST(a_message_that_the_dead_still_pin_is_not_reused)
{
	for (int as_sender = 0; as_sender < 2; as_sender++) {
		struct kpool *pool = open_pool(8 * MIB);
		struct kpool_channel *end = subscriber_on(pool, NULL);
		struct kpool_message message;
		char seen[64];

		assert_sys(pipe(pin));
		kill_and_reap(
			start_stopped_child(as_sender ? pin_as_sender : pin_as_subscriber, pool));
		assert_zero(kpool_channel_receive(end, &message, 0));
		assert_zero(kpool_channel_release(end, &message));
		assert_true(heap_info(pool).pinned);
		for (int i = 0; i < 1000; i++)
			assert_ptr_not_equal(filled(kpool_alloc(pool, 64), 64, 'x'), message.data);
		assert_int_equal(read(pin[0], seen, sizeof(seen)), sizeof(seen));
		assert_true(all_bytes_are(seen, sizeof(seen), 'p'));
		assert_eventually(!kpool_trim(pool) && !heap_info(pool).pinned);
	}
}
