// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: viewer [--leak]
 *
 * Verifies the edu driver's frames where the device wrote them, and prints a line for each.
 * With --leak it also holds every frame, and never drops one.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common.h"
#include "kpool_edu.h"

static void verify(const struct kpool_message *message)
{
	const struct edu_frame *frame = message->data;

	for (size_t i = 0; sizeof(*frame) + i < message->length; i++) {
		if (frame->payload[i] != EDU_PATTERN(frame->sequence, i))
			errx(1, "frame %u is corrupt at byte %zu", frame->sequence, i);
	}
	printf("frame %u: %zu bytes at offset %#" PRIx64 ", intact\n", frame->sequence,
	       message->length, message->ref.offset);
}

int main(int argc, char **argv)
{
	const struct kpool_options roots = { .flags = KPOOL_OPEN_OWNER | KPOOL_OPEN_READ_ONLY };
	bool leak = argc == 2 && !strcmp(argv[1], "--leak");
	struct kpool_channel *frames;
	struct kpool_message message;
	struct kpool *pool;

	if (argc > 1 && !leak)
		errx(2, "usage: viewer [--leak]");
	setlinebuf(stdout);
	must(kpool_open(&pool, EDU_POOL, &roots), EDU_POOL);
	must(kpool_channel_subscribe(&frames, pool, EDU_FRAMES, NULL), "subscribe");
	for (;;) {
		must(kpool_channel_receive(frames, &message, -1), "receive a frame");
		if (leak && !kpool_hold(pool, &message.ref))
			die(errno, "hold a frame");
		verify(&message);
		must(kpool_channel_release(frames, &message), "release a frame");
	}
}
