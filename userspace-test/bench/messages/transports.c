// SPDX-License-Identifier: GPL-2.0
/* kpool's channels, iceoryx and a Unix socket, each with its default options. */
#include <iceoryx_binding_c/enums.h>
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <iceoryx_binding_c/wait_set.h>
#include <kpool.h>
#include <sys/socket.h>

#include "transport.h"

#define ROUDI_CONFIG "/tmp/roudi.toml"

static const char *const names[] = { "ping", "pong" };

static void expect(bool success, const char *what)
{
	if (!success)
		bench_fail("could not %s", what);
}

static void check_message(const void *data, size_t size)
{
	expect(*(const uint32_t *)data == size, "read the message");
}

static struct kpool *pool;

static void open_pool(void)
{
	expect(!kpool_open(&pool, NULL, NULL), "open a pool");
}

static void *subscribe_to_channel(int channel, bool waits)
{
	struct kpool_channel *end;
	struct kpool *reader;

	expect(!kpool_adopt(&reader, kpool_new_handle(pool, KPOOL_HANDLE_READ_ONLY, 0)) &&
		       !kpool_channel_subscribe(&end, reader, names[channel], NULL),
	       "subscribe");
	return end;
}

static void *open_channel(int channel)
{
	struct kpool_channel *end;

	expect(!kpool_channel_open(&end, pool, names[channel], NULL), "open a channel");
	return end;
}

static void send_on_channel(void *end, size_t size, size_t count)
{
	size_t lengths[BATCH];
	void *cells[BATCH];

	if (count == 1) {
		expect(kpool_channel_send(end, bench_use(kpool_alloc(pool, size), size), size, -1) >
			       0,
		       "send");
		return;
	}
	for (size_t i = 0; i < count; i++) {
		cells[i] = bench_use(kpool_alloc(pool, size), size);
		lengths[i] = size;
	}
	expect(!kpool_channel_send_bulk(end, count, cells, lengths, -1, NULL), "send");
}

static void consume_from_channel(void *const *ends, size_t size)
{
	struct kpool_message message;

	for (struct kpool_channel *end; (end = *ends); ends++) {
		expect(!kpool_channel_receive(end, &message, -1), "receive");
		check_message(message.data, size);
		expect(!kpool_channel_release(end, &message), "release");
	}
}

const struct transport over_kpool = {
	"kpool",      open_pool,       subscribe_to_channel,
	open_channel, send_on_channel, consume_from_channel,
};

struct iceoryx_receiver {
	iox_sub_storage_t subscriber_storage;
	iox_ws_storage_t wait_set_storage;
	iox_sub_t subscriber;
	iox_ws_t wait_set;
};

pid_t start_roudi(void)
{
	FILE *config = fopen(ROUDI_CONFIG, "w");
	pid_t child;

	expect(config, "write " ROUDI_CONFIG);
	fputs("[general]\nversion = 1\n[[segment]]\n"
	      "[[segment.mempool]]\nsize = 128\ncount = 1000\n"
	      "[[segment.mempool]]\nsize = 32768\ncount = 100\n"
	      "[[segment.mempool]]\nsize = 6291456\ncount = 4\n",
	      config);
	fclose(config);
	child = fork();
	if (!child) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execlp("iox-roudi", "iox-roudi", "-m", "off", "-l", "off", "-c", ROUDI_CONFIG,
		       NULL);
		err(EXIT_FAILURE, "iox-roudi");
	}
	return child;
}

/* A process joins at its first use, as the runtime does not survive a fork. */
static void join_roudi(void)
{
	char name[32];

	snprintf(name, sizeof(name), "bench-%d", getpid());
	iox_set_loglevel(Iceoryx_LogLevel_Off);
	iox_runtime_init(name);
}

static void *subscribe_to_iceoryx(int channel, bool waits)
{
	struct iceoryx_receiver *receiver = bench_array(1, sizeof(*receiver));

	join_roudi();
	receiver->subscriber =
		iox_sub_init(&receiver->subscriber_storage, "bench", "bench", names[channel], NULL);
	if (waits) {
		receiver->wait_set = iox_ws_init(&receiver->wait_set_storage);
		expect(iox_ws_attach_subscriber_state(receiver->wait_set, receiver->subscriber,
						      SubscriberState_HAS_DATA, 0,
						      NULL) == WaitSetResult_SUCCESS,
		       "attach to a WaitSet");
	}
	return receiver;
}

static void *offer_on_iceoryx(int channel)
{
	iox_pub_t publisher;

	join_roudi();
	publisher = iox_pub_init(bench_array(1, sizeof(iox_pub_storage_t)), "bench", "bench",
				 names[channel], NULL);
	while (!iox_pub_has_subscribers(publisher))
		usleep(10 * 1000);
	return publisher;
}

static void send_on_iceoryx(void *publisher, size_t size, size_t count)
{
	void *chunk;

	while (count--) {
		expect(iox_pub_loan_chunk(publisher, &chunk, size) == AllocationResult_SUCCESS,
		       "loan");
		iox_pub_publish_chunk(publisher, bench_use(chunk, size));
	}
}

static void consume_from_iceoryx(void *const *ends, size_t size)
{
	iox_notification_info_t notification;
	const void *chunk;
	uint64_t missed;

	for (const struct iceoryx_receiver *receiver; (receiver = *ends); ends++) {
		bool taken;

		/* A WaitSet may wake for a chunk that has been taken already. */
		do {
			if (receiver->wait_set)
				iox_ws_wait(receiver->wait_set, &notification, 1, &missed);
			taken = iox_sub_take_chunk(receiver->subscriber, &chunk) ==
				ChunkReceiveResult_SUCCESS;
		} while (!taken && receiver->wait_set);
		expect(taken, "take a chunk");
		check_message(chunk, size);
		iox_sub_release_chunk(receiver->subscriber, chunk);
	}
}

const struct transport over_iceoryx = {
	"iceoryx",
	NULL,
	subscribe_to_iceoryx,
	offer_on_iceoryx,
	send_on_iceoryx,
	consume_from_iceoryx,
};

/* A channel is one direction of the pair. */
static int sockets[2];
static uint32_t buffer[32 * KIB / sizeof(uint32_t)];

static void open_sockets(void)
{
	expect(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), "make sockets");
}

static void *reading_socket(int channel, bool waits)
{
	return &sockets[!channel];
}

static void *writing_socket(int channel)
{
	return &sockets[channel];
}

static void send_on_socket(void *fd, size_t size, size_t count)
{
	while (count--)
		expect(send(*(int *)fd, bench_use(buffer, size), size, 0) == (ssize_t)size, "send");
}

static void consume_from_socket(void *const *ends, size_t size)
{
	for (void *fd; (fd = *ends); ends++) {
		expect(recv(*(int *)fd, buffer, size, MSG_WAITALL) == (ssize_t)size, "receive");
		check_message(buffer, size);
	}
}

const struct transport over_socket = {
	"socket", open_sockets, reading_socket, writing_socket, send_on_socket, consume_from_socket,
};
