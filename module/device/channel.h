/* SPDX-License-Identifier: GPL-2.0 */
/* A pool's channels, and their ends. See channel.c and end.c. */
#ifndef KPOOL_DEVICE_CHANNEL_H
#define KPOOL_DEVICE_CHANNEL_H

#include <linux/wait.h>

#include "queue.h"

struct kpool_handle;

/* The most messages in one kpool_end_send(). Each may leave a dead delivery in a queue. */
#define KPOOL_SEND_BATCH KPOOL_SPARE_PLACES
#define KPOOL_PARCEL_WORDS (sizeof(struct kpool_ioc_parcel) / sizeof(u64))

/**
 * struct kpool_channels - The channels of one pool.
 * @lock: Also covers the handles' lists of ends.
 * @all: The channels.
 * @count: Their number.
 * @last_number: The number of the newest channel or end.
 * @suspect: A message with a ticket up to this one was there when somebody departed.
 * @hungry: The tasks that are waiting for memory.
 * @freed: Where they wait.
 * @watch: Takes the releases that nobody else has, while there are messages.
 */
struct kpool_channels {
	struct mutex lock;		/* covers the next three */
	struct list_head all;
	unsigned int count;
	u64 last_number;
	u64 suspect;
	atomic_t hungry;
	wait_queue_head_t freed;
	struct delayed_work watch;
};

/**
 * struct kpool_shared_channel - What the ends of one name have in common.
 * @lock: Taken with interrupts off. The lists change under the mutex as well.
 * @subscribers: The open ones.
 * @senders: Likewise.
 * @nr_senders: The length of that list. It has a bound, as it is walked under the lock.
 * @nr_subscribers: The length of the other.
 * @most_subscribers: The bound on that.
 * @hangups: How often the last sender has gone.
 * @credit: What may be sent before the queues are surveyed again. A new end clears it.
 * @sure_count: Every subscriber has room for so many more messages, from any sender.
 * @sure_bytes: And for so many bytes.
 * @watched: There may be messages, so the worker is to come.
 * @has_dead: A queue may have dead deliveries. This may be read unlocked.
 * @nr_freeing: The length of @freeing, which is 0 while the lock is free.
 * @freeing: The offsets of messages that have lost their last delivery.
 * @room: Where senders wait.
 * @shared: The heap. It is there while an end is open.
 * @link: Its place among the pool's channels, while an end is open.
 * @refs: Its ends, closed ones included.
 * @number: It rises along the pool's list.
 * @heap: The heap's id.
 * @name: Its name.
 */
struct kpool_shared_channel {
	spinlock_t lock;		/* covers all down to @freeing */
	struct list_head subscribers;
	struct list_head senders;
	u32 nr_senders;
	u32 nr_subscribers;
	u32 most_subscribers;
	u64 hangups;
	long credit;
	long sure_count;
	long sure_bytes;
	bool watched;
	bool has_dead;
	u32 nr_freeing;
	u64 freeing[32];

	wait_queue_head_t room;
	struct kpool_shared_heap *shared;
	struct list_head link;
	refcount_t refs;
	u64 number;
	u64 heap;
	char name[KPOOL_NAME_MAX + 1];
};

#define kpool_for_each_subscriber(end, channel) \
	list_for_each_entry(end, &(channel)->subscribers, link)

/* As in struct kpool_ioc_end. */
struct kpool_end_config {
	const char *name;
	bool sender;
	bool lossy;
	u32 depth;
	u32 subscribers;
	u64 bytes;
};

/**
 * struct kpool_end - A sender or a subscriber.
 * @link: Its place among its channel's senders or subscribers.
 * @queue: A subscriber's, until it is closed.
 * @cap: A subscriber's hold cap, or NULL.
 * @depth: The most messages in its queue, or in any that it sends to.
 * @bytes: Likewise, for their sizes.
 * @handle: Whose it is, or NULL once it is closed.
 * @channel: Its channel, with a reference.
 * @sender: Which kind it is.
 * @lossy: A sender never waits.
 * @subscribers: A sender's bound on their number.
 * @refused: The size of the last cell that a sender found no room for, or 0.
 * @arrival: Where a subscriber waits.
 * @number: No other end of the pool has had it. It rises along the channel's lists.
 * @of_handle: Its place among its handle's ends.
 * @refs: One for whoever opened it, and one until it has been closed.
 *
 * The channel's lock covers what changes, but for @of_handle.
 */
struct kpool_end {
	struct list_head link;
	struct kpool_queue *queue;
	struct kpool_cap *cap;
	u32 depth;
	u64 bytes;
	struct kpool_handle *handle;
	struct kpool_shared_channel *channel;
	bool sender;
	bool lossy;
	u32 subscribers;
	u32 refused;
	wait_queue_head_t arrival;
	u64 number;
	struct list_head of_handle;
	refcount_t refs;
};

struct kpool_sent {
	unsigned int count;
	unsigned int reached;		/* by the last of them */
	bool to_bury;			/* kpool_end_bury() has work to do */
	struct kpool_owned_cell cell;	/* scratch, which spares a send a stack canary */
};

/* These take their own locks, may sleep unless they say otherwise, and give the ioctls' errnos. */

void kpool_channels_init(struct kpool_channels *channels);
void kpool_channels_exit(struct kpool_channels *channels);
/* Frees every message that its subscribers have released by now. */
void kpool_channels_settle(struct kpool_channels *channels);
/* The same for the channels that @handle has an end on. */
void kpool_channels_settle_own(struct kpool_handle *handle);
/* Closes the ends of a handle that is departing. */
void kpool_channels_leave(struct kpool_handle *handle);
/* After a hold has failed with @err: returns 0 if it is worth another try, or else the error. */
int kpool_channels_allow_hold(struct kpool_shared_heap *shared, const struct kpool_ioc_ref *ref,
			      int err);
/* Between these two, subscribers report each release, and @freed is woken at each free. */
void kpool_channels_begin_hunger(struct kpool_channels *channels);
void kpool_channels_end_hunger(struct kpool_channels *channels);

/* Cells have been freed, in any context. A waiter that this misses looks again soon. */
static inline void kpool_channels_note_free(struct kpool_channels *channels)
{
	if (unlikely(atomic_read(&channels->hungry)))
		wake_up_interruptible_all(&channels->freed);
}

struct kpool_end *kpool_end_open(struct kpool_handle *handle,
				 const struct kpool_end_config *config);
/* For an owner who has finished with its messages. The end's handle must not be departing. */
void kpool_end_close(struct kpool_end *end);
/* Frees an end. If that is still open, its owner is taken to have been killed. */
void kpool_end_destroy(struct kpool_end *end);
/* For end.c, under the mutex: releases all the messages of a subscriber that has left its list. */
void kpool_end_empty_queue(struct kpool_end *subscriber);

/*
 * Sends up to KPOOL_SEND_BATCH private cells of the end's handle, and stops at the
 * first that fails. It works in any context, and neither waits nor allocates.
 */
int kpool_end_send(struct kpool_end *end, const struct kpool_ioc_parcel *parcels,
		   unsigned int count, struct kpool_sent *sent);

/* The end's handle must not be departing during these three. */

/* Takes a subscriber's releases. */
void kpool_end_settle(struct kpool_end *end);
/* Frees the cells that a send has had to leave, which the worker would do a little later. */
void kpool_end_bury(struct kpool_end *end);
/* After -EAGAIN: makes all the room that it can, and returns whether there was any to make. */
bool kpool_end_seek_room(struct kpool_end *end);

/* These work in any context. */

/* Whoever waits for kpool_end_poll() to change waits here, from before calling that. */
wait_queue_head_t *kpool_end_waitqueue(struct kpool_end *end);
__poll_t kpool_end_poll(struct kpool_end *end);
/* A sender has left its wait queue, so subscribers may need to report no longer. */
void kpool_end_stop_waiting(struct kpool_end *end);
/* Takes a batch of each subscriber's releases, and returns whether one may have more. */
bool kpool_end_take_releases(struct kpool_end *sender);
/* Releases a message of an open subscriber at once. Returns false if it has no such message. */
bool kpool_end_release(struct kpool_end *subscriber, u64 id, u64 ticket);
/* Returns a reference, or NULL for a sender or a closed end. */
struct kpool_queue *kpool_end_get_queue(struct kpool_end *end);

#endif /* KPOOL_DEVICE_CHANNEL_H */
