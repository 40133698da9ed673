// SPDX-License-Identifier: MIT
/* The corners of libkpool/examples that the examples suite does not reach. */
#include <sys/wait.h>

#include "../../libkpool/examples/table.h"
#include "support/library.h"

/* For its static functions. */
#define main frame_producer_main
#include "../../libkpool/examples/frame_producer.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#define SOCKET_PATH "/tmp/libkpool-test.sock"

static void find_the_table(struct kpool *heap __attribute__((unused)))
{
	table_open("full");
}

TEST(a_newcomer_finds_the_table_in_a_full_pool)
{
	struct kpool *heap;

	assert_zero(kpool_open(&heap, "full", OPTIONS(.limit = MIB, .cache_size = 1)));
	run_child(find_the_table, track(heap));
	for (size_t size = 64 * KIB; size >= 16; size -= size > KIB ? size / 2 : 16) {
		while (kpool_alloc(heap, size))
			continue;
	}
	run_child(find_the_table, heap);
}

/* The first consumer has gone by the time that it is admitted. */
static void admit_two(struct kpool *heap)
{
	int listener = listen_at(SOCKET_PATH, SOCK_SEQPACKET);

	close(connect_to(SOCKET_PATH, SOCK_SEQPACKET));
	connect_to(SOCKET_PATH, SOCK_SEQPACKET);
	unlink(SOCKET_PATH);
	alarm(20);
	pool = heap;
	admit_consumers(listener);
	require(consumer_count == 1);
}

TEST(the_producer_outlives_a_consumer)
{
	run_child(admit_two, open_pool(MIB));
}

TEST(the_producer_gives_up_if_it_cannot_send_handles)
{
	/* A handle under a cap cannot give out another cap. */
	pid_t child = start_child(admit_two, open_handle(open_pool(MIB), 0, MIB));
	int status = status_of(child);

	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 1);
}
