/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool's channels. A channel has ends, which are its senders and subscribers, and each
 * subscriber has a queue. end.c creates and destroys them, and channel.c moves messages
 * through them. The steps on a queue are inline here, and need its channel's lock.
 */
#ifndef KPOOL_DEVICE_CHANNEL_H
#define KPOOL_DEVICE_CHANNEL_H

#include <linux/kref.h>
#include <linux/nospec.h>
#include <linux/wait.h>

#include "shares.h"

struct kpool_shared_heap;

/**
 * struct kpool_delivery - One subscriber's claim on one message.
 * @siblings: The other deliveries of the message, in a ring that has no head.
 * @next: Instead of that, the next unused or dead delivery.
 * @id: As in the subscriber's entry. If it is unused or dead, no id matches.
 * @offset: The cell.
 * @ticket: Its ticket.
 * @size: Its size.
 * @lossy: It may be replaced while it waits.
 * @shared: Somebody has asked to hold the cell, so it may be a shared one by now.
 */
struct kpool_delivery {
	union {
		struct list_head siblings;
		struct kpool_delivery *next;
	};
	u64 id;
	u64 offset;
	u64 ticket;
	u32 size;
	bool lossy;
	bool shared;
};

/**
 * struct kpool_queue - A subscriber's messages.
 * @header: The memory that the subscriber maps.
 * @entries: Its first ring.
 * @releases: Its second.
 * @mask: The size of each ring, less 1.
 * @places: The number of @deliveries.
 * @deliveries: The kernel's copy of each message, by place.
 * @order: A ring like @entries, of the place that each entry was given.
 * @unused: A stack of deliveries.
 * @dead: A stack of those whose cell has yet to be freed, where that may sleep.
 * @count: Messages that are waiting or unreleased.
 * @bytes: Their sizes, summed.
 * @tail: Entries written.
 * @taken: Releases taken.
 * @offered: Messages sent to the subscriber, missed ones included.
 * @replaced: Entries that were taken back before the subscriber had received them.
 * @hangup: As the header was told.
 * @wanted: Likewise.
 * @refs: Its end, and its mappings' files.
 * @shared: The heap that pays for it, with a reference.
 */
struct kpool_queue {
	struct kpool_queue_header *header;
	struct kpool_queue_entry *entries;
	u64 *releases;
	u32 mask;
	u32 places;
	struct kpool_delivery *deliveries;
	u16 *order;
	struct kpool_delivery *unused;
	struct kpool_delivery *dead;
	u32 count;
	u64 bytes;
	u64 tail;
	u64 taken;
	u64 offered;
	u64 replaced;
	u64 hangup;
	bool wanted;
	struct kref refs;
	struct kpool_shared_heap *shared;
};

static inline u64 kpool_delivery_id(u64 sequence, u32 place)
{
	return (sequence + 1) << 16 | place;
}

/* Writes the entry for a new delivery, of which there must be an unused one. */
static inline struct kpool_delivery *kpool_queue_push(struct kpool_queue *queue, u64 offset,
						      u64 ticket, u32 size, u32 length)
{
	struct kpool_delivery *delivery = queue->unused;
	u64 tail = queue->tail, number = queue->offered, at = tail & queue->mask;
	u32 place = KPOOL_ID_PLACE(~delivery->id);
	u64 id = kpool_delivery_id(tail, place);
	struct kpool_queue_entry *entry = &queue->entries[at];

	queue->unused = delivery->next;
	queue->order[at] = place;
	queue->count++;
	queue->bytes += size;
	delivery->id = id;
	delivery->offset = offset;
	delivery->ticket = ticket;
	delivery->size = size;

	WRITE_ONCE(entry->id, id);
	WRITE_ONCE(entry->number, number);
	WRITE_ONCE(entry->offset, offset);
	WRITE_ONCE(entry->ticket, ticket);
	WRITE_ONCE(entry->bytes, size);
	WRITE_ONCE(entry->length, length);
	queue->tail = tail + 1;
	/* Pairs with the subscriber's acquire, before it reads the entry and the cell. */
	smp_store_release(&queue->header->tail, tail + 1);
	return delivery;
}

/* Takes a delivery out of the figures, and off its siblings' ring, and puts it on @stack. */
static inline void kpool_queue_remove(struct kpool_queue *queue, struct kpool_delivery *delivery,
				      struct kpool_delivery **stack)
{
	queue->count--;
	queue->bytes -= delivery->size;
	/* The place stays in the id, inverted, where no id that leads here can have it. */
	delivery->id = ~delivery->id;
	__list_del(delivery->siblings.prev, delivery->siblings.next);
	delivery->next = *stack;
	*stack = delivery;
}

static inline bool kpool_queue_has(const struct kpool_queue *queue, u32 place)
{
	return KPOOL_ID_PLACE(queue->deliveries[place].id) == place;
}

/* Returns the delivery that has @id, which may be any number, or NULL. */
static inline struct kpool_delivery *kpool_queue_find(struct kpool_queue *queue, u64 id)
{
	struct kpool_delivery *delivery;

	if (KPOOL_ID_PLACE(id) >= queue->places)
		return NULL;
	delivery = &queue->deliveries[array_index_nospec(KPOOL_ID_PLACE(id), queue->places)];
	if (delivery->id != id)
		return NULL;
	/* This lets the compiler drop the caller's test. */
	if (!delivery)
		__builtin_unreachable();
	return delivery;
}

/* Returns the delivery that the subscriber has released next, or NULL. */
static inline struct kpool_delivery *kpool_queue_take_release(struct kpool_queue *queue)
{
	/* Pairs with the subscriber's store, after it has finished with the cell. */
	u64 id = smp_load_acquire(&queue->releases[queue->taken & queue->mask]);
	struct kpool_delivery *delivery = kpool_queue_find(queue, id);

	if (delivery)
		queue->taken++;
	return delivery;
}

/* Returns the delivery of entry @sequence, or NULL if the subscriber has it no longer. */
static inline struct kpool_delivery *kpool_queue_entry(struct kpool_queue *queue, u64 sequence)
{
	u32 place = queue->order[sequence & queue->mask];
	struct kpool_delivery *delivery = &queue->deliveries[place];

	return delivery->id == kpool_delivery_id(sequence, place) ? delivery : NULL;
}

static inline bool kpool_queue_readable(const struct kpool_queue *queue)
{
	return READ_ONCE(queue->header->head) != queue->tail ||
	       (queue->hangup && READ_ONCE(queue->header->hangup_seen) != queue->hangup);
}

static inline void kpool_queue_set_wanted(struct kpool_queue *queue, bool wanted)
{
	queue->wanted = wanted;
	WRITE_ONCE(queue->header->wanted, wanted);
}

static inline void kpool_queue_set_hangup(struct kpool_queue *queue, u64 hangup)
{
	queue->hangup = hangup;
	/* A subscriber that sees the hangup must see the last message. */
	smp_store_release(&queue->header->hangup, hangup);
}

/* Channels and their ends */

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
/* Maps the queue of an open subscriber. */
int kpool_end_mmap(struct kpool_end *end, struct vm_area_struct *vma);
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

#endif /* KPOOL_DEVICE_CHANNEL_H */
