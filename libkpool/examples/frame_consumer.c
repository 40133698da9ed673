// SPDX-License-Identifier: MIT
/* Verifies frame-producer's frames where they lie. If the producer dies, it waits for the next. */
#include <inttypes.h>
#include <stdio.h>

#include "common.h"
#include "frame.h"

static void verify(const struct kpool_message *frame)
{
	const uint64_t *words = frame->data;

	for (size_t i = 0; i < frame->length / sizeof(*words); i++) {
		if (words[i] != frame_word(words[0], i))
			errx(1, "frame %" PRIu64 " is corrupt at word %zu", words[0], i);
	}
	printf("verified frame %" PRIu64 ", %zu bytes, after missing %" PRIu64 "\n", words[0],
	       frame->length, frame->missed);
}

int main(int argc, char **argv)
{
	const struct kpool_options read_only = { .flags = KPOOL_OPEN_READ_ONLY };
	struct kpool_channel *channel;
	struct kpool_message frame;
	struct kpool *pool;
	int error;

	if (argc != 2)
		errx(2, "usage: frame-consumer HEAP");
	setlinebuf(stdout);
	while ((error = kpool_open(&pool, argv[1], &read_only)) == -ENOENT)
		usleep(50 * 1000);
	must(error, argv[1]);
	must(kpool_channel_subscribe(&channel, pool, FRAME_CHANNEL, NULL), "subscribe");

	for (;;) {
		error = kpool_channel_receive(channel, &frame, -1);
		if (error == -EPIPE)
			continue;
		must(error, "receive a frame");
		verify(&frame);
		must(kpool_channel_release(channel, &frame), "release a frame");
	}
}
