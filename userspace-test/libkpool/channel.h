/* SPDX-License-Identifier: MIT */
/* What the tests of channels share. A message starts with its number, and a pattern follows. */
#ifndef LIBKPOOL_TEST_CHANNEL_H
#define LIBKPOOL_TEST_CHANNEL_H

#include <poll.h>

#include "support/library.h"

#define CHANNEL "test"
#define END_OPTIONS(...) \
	(&(const struct kpool_channel_options){ sizeof(struct kpool_channel_options), __VA_ARGS__ })
/* So much of a long message is written and checked. */
#define PATTERN_MAX 256

static inline struct kpool_channel *sender_on(struct kpool *pool,
					      const struct kpool_channel_options *options)
{
	struct kpool_channel *end;

	require(!kpool_channel_open(&end, pool, CHANNEL, options));
	return track_end(end);
}

static inline struct kpool_channel *subscriber_on(struct kpool *pool,
						  const struct kpool_channel_options *options)
{
	struct kpool_channel *end;

	require(!kpool_channel_subscribe(&end, pool, CHANNEL, options));
	return track_end(end);
}

static inline size_t pattern_size(size_t length)
{
	return (length < PATTERN_MAX ? length : PATTERN_MAX) - sizeof(int64_t);
}

static inline void *numbered_cell(struct kpool *pool, int64_t number, size_t length)
{
	int64_t *cell = kpool_alloc_wait(pool, length, -1);

	require(cell);
	*cell = number;
	fill(cell + 1, pattern_size(length), number);
	return cell;
}

/* 0 for an empty message. */
static inline int64_t number_of(const struct kpool_message *message)
{
	const int64_t *words = message->data;

	if (!message->length)
		return 0;
	require(is_filled(words + 1, pattern_size(message->length), *words));
	return *words;
}

/* As kpool_channel_send(), but it frees a cell that is refused. */
static inline int send_number(struct kpool_channel *sender, struct kpool *pool, int64_t number,
			      size_t length, int timeout_ms)
{
	void *cell = numbered_cell(pool, number, length);
	int result = kpool_channel_send(sender, cell, length, timeout_ms);

	require(result >= 0 || !kpool_free(pool, cell));
	return result;
}

/* These two return the message's number, or an error. The second releases the message. */
static inline int64_t receive_number(struct kpool_channel *end, struct kpool_message *message,
				     int timeout_ms)
{
	return kpool_channel_receive(end, message, timeout_ms) ?: number_of(message);
}

static inline int64_t consume_number(struct kpool_channel *end, int timeout_ms)
{
	struct kpool_message message;
	int64_t number = receive_number(end, &message, timeout_ms);

	require(number < 0 || !kpool_channel_release(end, &message));
	return number;
}

static inline bool is_ready(const struct kpool_channel *end, short event)
{
	return poll(&(struct pollfd){ .fd = kpool_channel_fd(end), .events = event }, 1, 0) == 1;
}

#endif
