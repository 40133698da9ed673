// SPDX-License-Identifier: MIT
/* Draws frames of 1 KiB to 8 MiB in a pool, and gives them to whoever has subscribed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common.h"
#include "frame.h"

int main(int argc, char **argv)
{
	/* Like a camera, it waits for nobody. A consumer that hangs pins at most three frames. */
	const struct kpool_channel_options options = {
		.size = sizeof(options),
		.flags = KPOOL_CHANNEL_LOSSY,
		.depth = 3,
		.subscribers = 8,
	};
	struct kpool_channel *channel;
	struct kpool *pool;

	if (argc != 2)
		errx(2, "usage: frame-producer HEAP");
	setlinebuf(stdout);
	srandom(getpid());
	must(kpool_open(&pool, argv[1], NULL), argv[1]);
	must(kpool_channel_open(&channel, pool, FRAME_CHANNEL, &options), "open the channel");

	for (uint64_t number = 1;; number++) {
		size_t length = 1024 << random() % 14;
		uint64_t *words = kpool_alloc_wait(pool, length, -1);

		if (!words)
			die(errno, "allocate a frame");
		for (size_t i = 0; i < length / sizeof(*words); i++)
			words[i] = frame_word(number, i);
		printf("sent frame %" PRIu64 ", %zu bytes, to %ld\n", number, length,
		       must(kpool_channel_send(channel, words, length, 0), "send a frame"));
		usleep(20 * 1000);
	}
}
