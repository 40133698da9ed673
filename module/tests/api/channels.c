// SPDX-License-Identifier: GPL-2.0
/*
 * A shared pool's channels, with the driver at both ends: what a message's life is, what a full
 * queue does, when the driver's work runs, and what bad calls get. The tests that need a
 * process at one end are in userspace-test/driver.
 */
#include <linux/device.h>
#include <linux/sched/signal.h>
#include <linux/workqueue.h>

#include "fixture.h"

#define FRAME 6000000

static int send_number(struct kunit *test, struct kpool *pool, struct kpool_channel *sender,
		       u64 number)
{
	u64 *cell = pool_get(test, pool, sizeof(*cell));
	int reached;

	*cell = number;
	reached = kpool_channel_send(sender, cell, sizeof(*cell));
	if (reached < 0)
		pool_put(test, pool, cell);
	return reached;
}

static struct kpool_message receive_number(struct kunit *test, struct kpool_channel *subscriber,
					   u64 number, u64 missed)
{
	struct kpool_message message;

	KUNIT_ASSERT_EQ(test, kpool_channel_receive(subscriber, &message, 0), 0);
	KUNIT_ASSERT_EQ(test, message.length, sizeof(number));
	KUNIT_ASSERT_EQ(test, *(const u64 *)message.data, number);
	KUNIT_ASSERT_EQ(test, message.missed, missed);
	return message;
}

static void release(struct kunit *test, struct kpool_channel *subscriber,
		    struct kpool_message message)
{
	KUNIT_ASSERT_EQ(test, kpool_channel_release(subscriber, &message), 0);
}

static int try_receive(struct kpool_channel *subscriber, int timeout_ms)
{
	struct kpool_message message;

	return kpool_channel_receive(subscriber, &message, timeout_ms);
}

static void a_message_lasts_until_all_have_released_it(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL), *first, *second;
	struct kpool_message message;
	u64 number;

	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 0), 0);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	first = new_subscriber(test, pool, NULL);
	second = new_subscriber(test, pool, CHANNEL(.depth = 3));
	for (number = 1; number <= 20; number++) {
		KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, number), 2);
		release(test, first, receive_number(test, first, number, 0));
		message = receive_number(test, second, number, 0);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 1);
		release(test, second, message);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	}
	KUNIT_ASSERT_EQ(test, try_receive(first, 0), -EAGAIN);
	KUNIT_ASSERT_EQ(test, try_receive(first, 2), -ETIMEDOUT);

	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 21), 2);
	receive_number(test, first, 21, 0);
	undo_now(test, first);
	undo_now(test, second);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static void a_lossy_sender_replaces_only_what_waits(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, CHANNEL(.depth = 2));
	struct kpool_channel *subscriber = new_subscriber(test, pool, NULL);
	struct kpool_message fourth;
	u64 number;

	for (number = 1; number <= 5; number++)
		KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, number), 1);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 2);
	fourth = receive_number(test, subscriber, 4, 3);
	receive_number(test, subscriber, 5, 0);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 6), 0);
	KUNIT_ASSERT_EQ(test, *(const u64 *)fourth.data, 4);
	release(test, subscriber, fourth);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 7), 1);
	receive_number(test, subscriber, 7, 1);
}

/* A driver's work. It counts its runs, and may be given something to do. */
struct worker {
	struct work_struct work;
	void (*job)(struct worker *worker);
	struct kpool *pool;
	struct kpool_channel *channel;
	atomic_t finished;
	int result;
};

static void run_worker(struct work_struct *work)
{
	struct worker *worker = container_of(work, struct worker, work);

	if (worker->job)
		worker->job(worker);
	atomic_inc(&worker->finished);
}

static void cancel_worker(struct kunit *test, void *work)
{
	cancel_work_sync(work);
}

static struct worker *new_worker(struct kunit *test, void (*job)(struct worker *worker))
{
	struct worker *worker = scratch(test, 1, sizeof(*worker));

	INIT_WORK(&worker->work, run_worker);
	worker->job = job;
	defer(test, cancel_worker, &worker->work);
	return worker;
}

static bool has_run(struct worker *worker)
{
	flush_work(&worker->work);
	return atomic_xchg(&worker->finished, 0);
}

static void a_lossless_sender_is_refused_and_then_told_of_room(struct kunit *test)
{
	struct worker *worker = new_worker(test, NULL);
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *subscriber = new_subscriber(test, pool, CHANNEL(.depth = 1));
	struct kpool_channel *sender = new_sender(test, pool,
						  CHANNEL(.lossless = true, .bytes = 999,
							  .work = &worker->work));
	void *large = pool_get(test, pool, 1000);
	u64 number;

	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, large, 1), -EDQUOT);
	pool_put(test, pool, large);
	for (number = 1; number <= 3; number++) {
		KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, number), 1);
		KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 0), -EAGAIN);
		has_run(worker);
		release(test, subscriber, receive_number(test, subscriber, number, 0));
		KUNIT_ASSERT_TRUE(test, has_run(worker));
	}
}

static void the_last_sender_leaves_one_epipe_behind_its_messages(struct kunit *test)
{
	struct worker *worker = new_worker(test, NULL);
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *subscriber = new_subscriber(test, pool,
							  CHANNEL(.work = &worker->work));
	u64 number;

	KUNIT_ASSERT_EQ(test, try_receive(subscriber, 0), -EAGAIN);
	for (number = 1; number <= 2; number++) {
		struct kpool_channel *first = new_sender(test, pool, NULL);
		struct kpool_channel *second = new_sender(test, pool, NULL);

		KUNIT_ASSERT_FALSE(test, has_run(worker));
		KUNIT_ASSERT_EQ(test, send_number(test, pool, first, number), 1);
		KUNIT_ASSERT_TRUE(test, has_run(worker));
		undo_now(test, first);
		KUNIT_ASSERT_FALSE(test, has_run(worker));
		undo_now(test, second);
		KUNIT_ASSERT_TRUE(test, has_run(worker));
		receive_number(test, subscriber, number, 0);
		KUNIT_ASSERT_EQ(test, try_receive(subscriber, number == 1 ? 0 : -1), -EPIPE);
		KUNIT_ASSERT_EQ(test, try_receive(subscriber, 0), -EAGAIN);
	}
}

static void send_after_a_while(struct worker *worker)
{
	msleep(20);
	worker->result = kpool_channel_send(worker->channel,
					    kpool_zalloc(worker->pool, 8, GFP_KERNEL), 8);
}

static void a_wait_ends_with_a_message_or_a_signal(struct kunit *test)
{
	struct worker *worker = new_worker(test, send_after_a_while);
	struct kpool_channel *subscriber;
	int err;

	worker->pool = new_shared_pool(test, NULL);
	worker->channel = new_sender(test, worker->pool, NULL);
	subscriber = new_subscriber(test, worker->pool, NULL);
	schedule_work(&worker->work);
	err = try_receive(subscriber, -1);
	KUNIT_ASSERT_TRUE(test, has_run(worker) && worker->result == 1);
	KUNIT_ASSERT_EQ(test, err, 0);

	allow_signal(SIGUSR1);
	send_sig(SIGUSR1, current, 1);
	err = try_receive(subscriber, INT_MAX);
	flush_signals(current);
	KUNIT_ASSERT_EQ(test, err, -ERESTARTSYS);
}

static void use_the_channel_slowly(struct worker *worker)
{
	void *cell;

	msleep(30);
	cell = kpool_zalloc(worker->pool, 8, GFP_KERNEL);
	worker->result = !cell ? -ENOMEM : kpool_free(worker->pool, cell) ?:
			 try_receive(worker->channel, 0);
}

/* A process can always schedule the work again, so the driver cannot cancel it first. */
static void close_and_destroy_wait_for_the_work(struct kunit *test)
{
	unsigned int destroying;

	for (destroying = 0; destroying < 2; destroying++) {
		struct worker *worker = new_worker(test, use_the_channel_slowly);
		struct kpool *pool = new_shared_pool(test, NULL);
		struct kpool_channel *sender = new_sender(test, pool, NULL);

		worker->pool = pool;
		worker->channel = new_subscriber(test, pool, CHANNEL(.work = &worker->work));
		KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 1), 1);
		undo_now(test, destroying ? (void *)pool : worker->channel);
		KUNIT_ASSERT_EQ(test, atomic_read(&worker->finished), 1);
		KUNIT_ASSERT_EQ(test, worker->result, 0);
		KUNIT_ASSERT_FALSE(test, flush_work(&worker->work));
	}
}

static void close_own_channel(struct worker *worker)
{
	kpool_channel_close(xchg(&worker->channel, NULL));
}

static void the_work_may_close_its_own_channel(struct kunit *test)
{
	struct worker *worker = new_worker(test, close_own_channel);
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL);

	worker->channel = kpool_channel_subscribe(pool, "test", CHANNEL(.work = &worker->work));
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, worker->channel);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 1), 1);
	KUNIT_ASSERT_TRUE(test, has_run(worker));
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 2), 0);
}

struct relay {
	struct kpool *pool;
	struct kpool_channel *sender, *subscriber;
	size_t size;
	unsigned int passed;
};

static void relay_frames(void *arg)
{
	struct relay *relay = arg;
	struct kpool_message message;

	for (relay->passed = 0; relay->passed < 100; relay->passed++) {
		void *frame = kpool_alloc(relay->pool, relay->size, GFP_ATOMIC);

		if (!frame || kpool_channel_send(relay->sender, frame, relay->size) != 1 ||
		    kpool_channel_receive(relay->subscriber, &message, 0) ||
		    message.data != frame || message.length != relay->size ||
		    kpool_channel_release(relay->subscriber, &message))
			break;
	}
}

static void an_interrupt_sends_receives_and_releases(struct kunit *test)
{
	struct relay relay = { .pool = new_shared_pool(test, CONFIG(.reserve = FRAME)) };

	relay.sender = new_sender(test, relay.pool, NULL);
	relay.subscriber = new_subscriber(test, relay.pool, NULL);
	for (relay.size = 6; relay.size <= FRAME; relay.size *= 10) {
		in_an_interrupt(test, relay_frames, &relay);
		KUNIT_ASSERT_EQ_MSG(test, relay.passed, 100, "size %zu", relay.size);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(relay.pool).cells, 0);
}

static void assert_not_open(struct kunit *test, struct kpool_channel *sender,
			    struct kpool_channel *subscriber, const struct kpool_message *message)
{
	struct sg_table *no_table = NULL;

	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, (void *)message->data, 0), -EBADF);
	KUNIT_ASSERT_EQ(test, try_receive(subscriber, -1), -EBADF);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(subscriber, message), -EBADF);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_message_export(subscriber, message, 0)), -EBADF);
	KUNIT_ASSERT_EQ(test, kpool_message_sg_table(subscriber, message, NULL, no_table,
						     GFP_KERNEL), -EBADF);
}

static void a_channel_may_outlive_its_pool(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL);
	struct kpool_channel *subscriber = new_subscriber(test, pool, NULL);
	struct kpool_message message;

	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 1), 1);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 2), 1);
	message = receive_number(test, subscriber, 1, 0);
	undo_now(test, pool);
	assert_not_open(test, sender, subscriber, &message);
}

static void a_managed_channel_goes_with_its_device(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *subscriber = new_subscriber(test, pool, NULL), *sender;
	struct device *dev = new_device(test);

	sender = devm_kpool_channel_open(dev, pool, "test", NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, sender);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, devm_kpool_channel_subscribe(dev, pool, "test", NULL));
	KUNIT_ASSERT_EQ(test, PTR_ERR(devm_kpool_channel_open(dev, pool, "", NULL)), -EINVAL);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 1), 2);
	undo_now(test, dev);
	release(test, subscriber, receive_number(test, subscriber, 1, 0));
	KUNIT_ASSERT_EQ(test, try_receive(subscriber, 0), -EPIPE);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static int try_open(struct kpool *pool, const char *name, bool sender,
		    const struct kpool_channel_config *config)
{
	struct kpool_channel *channel = sender ? kpool_channel_open(pool, name, config) :
						 kpool_channel_subscribe(pool, name, config);

	kpool_channel_close(channel);
	return PTR_ERR_OR_ZERO(channel);
}

static void a_bad_end_is_refused_quietly(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *pool = new_shared_pool(test, CONFIG(.limit = SZ_256K));
	unsigned int sender;
	size_t usage;

	new_sender(test, pool, CHANNEL(.subscribers = 2));
	new_subscriber(test, pool, CHANNEL(.depth = 1));
	new_subscriber(test, pool, CHANNEL(.depth = 1));
	usage = kpool_usage(pool);
	for (sender = 0; sender < 2; sender++) {
		KUNIT_ASSERT_EQ(test, try_open(NULL, "a", sender, NULL), -EINVAL);
		KUNIT_ASSERT_EQ(test, try_open(ERR_PTR(-ENOMEM), "a", sender, NULL), -EINVAL);
		KUNIT_ASSERT_EQ(test, try_open(new_pool(test, NULL), "a", sender, NULL), -EINVAL);
		KUNIT_ASSERT_EQ(test, try_open(pool, NULL, sender, NULL), -EINVAL);
		KUNIT_ASSERT_EQ(test, try_open(pool, "a/b", sender, NULL), -EINVAL);
		KUNIT_ASSERT_EQ(test, try_open(pool, "a", sender, CHANNEL(.depth = 4097)), -EINVAL);
	}
	KUNIT_ASSERT_EQ(test, try_open(pool, "a", true, CHANNEL(.subscribers = 1025)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_open(pool, "a", false, CHANNEL(.subscribers = 1)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_open(pool, "a", false, CHANNEL(.lossless = true)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_open(pool, "a", false, CHANNEL(.depth = 4096)), -ENOMEM);
	KUNIT_ASSERT_EQ(test, try_open(pool, "test", true, CHANNEL(.subscribers = 1)), -EUSERS);
	KUNIT_ASSERT_EQ(test, try_open(pool, "test", false, NULL), -EUSERS);
	KUNIT_ASSERT_EQ(test, kpool_usage(pool), usage);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

static void a_bad_call_changes_nothing(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL);
	struct kpool_channel *subscriber = new_subscriber(test, pool, NULL), *later;
	void *cell = pool_get(test, pool, 64);
	struct kpool_message first, second;

	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, cell, 65), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, cell, SIZE_MAX), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, NULL, 0), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, ZERO_SIZE_PTR, 0), -EINVAL);
	pool_put(test, pool, cell);

	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 1), 1);
	KUNIT_ASSERT_EQ(test, try_receive(subscriber, -2), -EINVAL);
	first = receive_number(test, subscriber, 1, 0);
	assert_not_open(test, subscriber, sender, &first);
	assert_not_open(test, NULL, NULL, &first);
	assert_not_open(test, ERR_PTR(-ENOMEM), ERR_PTR(-ENOMEM), &first);

	/* Each subscriber gives its first message the same id. */
	later = new_subscriber(test, pool, NULL);
	KUNIT_ASSERT_EQ(test, send_number(test, pool, sender, 2), 2);
	second = receive_number(test, later, 2, 0);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(later, &first), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(later, &(struct kpool_message){}), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 2);
	release(test, later, second);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(later, &second), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 2);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

DEFINE_SUITE(channels,
	     KUNIT_CASE(a_message_lasts_until_all_have_released_it),
	     KUNIT_CASE(a_lossy_sender_replaces_only_what_waits),
	     KUNIT_CASE(a_lossless_sender_is_refused_and_then_told_of_room),
	     KUNIT_CASE(the_last_sender_leaves_one_epipe_behind_its_messages),
	     KUNIT_CASE(a_wait_ends_with_a_message_or_a_signal),
	     KUNIT_CASE(close_and_destroy_wait_for_the_work),
	     KUNIT_CASE(the_work_may_close_its_own_channel),
	     KUNIT_CASE(an_interrupt_sends_receives_and_releases),
	     KUNIT_CASE(a_channel_may_outlive_its_pool),
	     KUNIT_CASE(a_managed_channel_goes_with_its_device),
	     KUNIT_CASE(a_bad_end_is_refused_quietly),
	     KUNIT_CASE(a_bad_call_changes_nothing));
