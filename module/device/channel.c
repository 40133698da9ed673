// SPDX-License-Identifier: GPL-2.0
/*
 * A channel gives cells away, from its senders to its subscribers. end.c opens and
 * closes those. This file has the messages: how they go, come, are waited for and
 * are held.
 *
 * A message is a cell with KPOOL_TAG_MESSAGE. It has no record of its own. Each
 * subscriber's queue has a delivery of it, and those are linked in a ring; whoever
 * takes the last one off frees the cell. Subscribers write their releases into
 * their queues, and the kernel takes them when it has a reason to look: every few
 * sends, when memory or room is short, when figures are asked for, and from a worker.
 * Whoever waits for a release sets the queue's flag, looks again, and is then told.
 *
 * Two kinds of cell cannot be freed under a spinlock. One was there when somebody
 * departed, whose I/O may still pin it, and goes by way of the quarantine. The other
 * has been held by its reference, and so has become a shared cell that the kernel
 * holds. Their last delivery is dead: it stays in its queue, which has spare places
 * for that, until a caller that may sleep buries it.
 *
 * A channel's spinlock covers its ends and their queues, and is all that a send
 * takes besides the pool's. The mutex of the pool's channels comes before it, and
 * before the shared heap's lock. That mutex is held to open or close an end, and to
 * bury, so a holder may walk a channel's ends and drop the spinlock on the way.
 */
#include <linux/poll.h>
#include <linux/slab.h>

#include "shared_heap.h"

#define WATCH_INTERVAL	(HZ / 5)
/* Releases that are taken from one queue at a time, unless a send needs more. */
#define RELEASE_BATCH	64
/* A sender that finds room looks for releases after about so many bytes, or messages. */
#define LOOK_BYTES	SZ_1M
#define LOOK_MESSAGES	64

/* Messages that go */

static void flush_freed_messages(struct kpool_shared_channel *channel)
{
	struct kpool_shared_heap *shared = channel->shared;
	struct kpool_freed freed;

	lockdep_assert_held(&channel->lock);
	WARN_ON_ONCE(kpool_owned_free_many(shared->pool, shared->window.base, channel->freeing,
					   channel->nr_freeing, KPOOL_TAG_MESSAGE, &freed));
	channel->nr_freeing = 0;
	kpool_channels_note_free(&shared->channels);
}

static __always_inline void free_message(struct kpool_shared_channel *channel, u64 offset)
{
	channel->freeing[channel->nr_freeing++] = offset;
	if (channel->nr_freeing == ARRAY_SIZE(channel->freeing))
		flush_freed_messages(channel);
}

static __always_inline void unlock_channel(struct kpool_shared_channel *channel,
					   unsigned long flags)
	__releases(&channel->lock)
{
	if (channel->nr_freeing)
		flush_freed_messages(channel);
	spin_unlock_irqrestore(&channel->lock, flags);
}

static noinline void note_dead_delivery(struct kpool_shared_channel *channel)
{
	if (!channel->has_dead)
		mod_delayed_work(system_long_wq, &channel->shared->channels.watch, 0);
	WRITE_ONCE(channel->has_dead, true);
}

static __always_inline void end_delivery(struct kpool_shared_channel *channel,
					 struct kpool_end *subscriber, struct kpool_queue *queue,
					 struct kpool_delivery *delivery)
{
	struct kpool_delivery **stack = &queue->unused;

	lockdep_assert_held(&channel->lock);
	if (unlikely(subscriber->cap))
		kpool_cap_uncharge(subscriber->cap, delivery->size);
	if (list_empty(&delivery->siblings)) {
		if (unlikely(delivery->shared ||
			     delivery->ticket <= READ_ONCE(channel->shared->channels.suspect))) {
			stack = &queue->dead;
			note_dead_delivery(channel);
		} else {
			free_message(channel, delivery->offset);
		}
	}
	kpool_queue_remove(queue, delivery, stack);
}

static bool anybody_hungry(const struct kpool_shared_channel *channel)
{
	return atomic_read(&channel->shared->channels.hungry);
}

/* A sender that is still short of room sets the flag again. */
static noinline void report_room(struct kpool_shared_channel *channel, struct kpool_queue *queue)
{
	kpool_queue_set_wanted(queue, anybody_hungry(channel));
	wake_up_interruptible_poll(&channel->room, EPOLLOUT | EPOLLWRNORM);
}

static noinline unsigned int take_releases_from(struct kpool_shared_channel *channel,
						struct kpool_end *subscriber,
						struct kpool_delivery *delivery)
{
	struct kpool_queue *queue = subscriber->queue;
	unsigned int taken = 0;

	do {
		end_delivery(channel, subscriber, queue, delivery);
	} while (++taken < RELEASE_BATCH && (delivery = kpool_queue_take_release(queue)));
	if (unlikely(queue->wanted))
		report_room(channel, queue);
	return taken;
}

/* Returns how many it took. If that is RELEASE_BATCH there may be more. */
static __always_inline unsigned int take_releases(struct kpool_shared_channel *channel,
						  struct kpool_end *subscriber)
{
	struct kpool_delivery *first = kpool_queue_take_release(subscriber->queue);

	return first ? take_releases_from(channel, subscriber, first) : 0;
}

/*
 * Takes the releases, which are cheaper by the batch, and works out how much can be sent
 * with no look at each queue. In a small heap, releases must not lie about for long.
 */
static noinline void survey_queues(struct kpool_shared_channel *channel)
{
	long count = LONG_MAX, bytes = LONG_MAX;
	u64 most_bytes = LONG_MAX;
	u32 depth = U32_MAX;
	struct kpool_end *end;

	channel->credit = min_t(size_t, LOOK_BYTES, channel->shared->window.size / 64);
	list_for_each_entry(end, &channel->senders, link) {
		depth = min(depth, end->depth);
		most_bytes = min(most_bytes, end->bytes);
	}
	kpool_for_each_subscriber(end, channel) {
		take_releases(channel, end);
		count = min(count, (long)min(depth, end->depth) - end->queue->count);
		bytes = min(bytes, (long)(min(most_bytes, end->bytes) - end->queue->bytes));
		if (end->cap || end->queue->dead)
			count = 0;
		/* What lies in this queue may be keeping another one full. */
		if (end->cap)
			channel->credit = 0;
	}
	channel->sure_count = count;
	channel->sure_bytes = bytes;
}

static void bury_cell(struct kpool_shared_heap *shared, u64 offset)
{
	unsigned long start = shared->window.base + offset;
	size_t size;
	u16 tag;

	lockdep_assert_held(&shared->channels.lock);
	if (WARN_ON_ONCE(kpool_owned_find(shared->pool, start, &tag, &size)))
		return;
	if (tag == KPOOL_TAG_MESSAGE) {
		kpool_quarantine_cell(&shared->quarantine, start, size, tag);
	} else {
		mutex_lock(&shared->lock);
		/* A killed subscriber's end may have gone before its handle. */
		shared->shares.suspect = max(shared->shares.suspect, shared->channels.suspect);
		kpool_share_let_go(&shared->shares, offset);
		mutex_unlock(&shared->lock);
	}
	kpool_channels_note_free(&shared->channels);
}

/* Does no more than a queueful, as senders may be adding to them. */
static void bury_dead_of(struct kpool_shared_channel *channel, struct kpool_queue *queue)
{
	u32 left = queue->places;

	spin_lock_irq(&channel->lock);
	while (queue->dead && left--) {
		struct kpool_delivery *delivery = queue->dead;
		u64 offset = delivery->offset;

		queue->dead = delivery->next;
		delivery->next = queue->unused;
		queue->unused = delivery;
		spin_unlock_irq(&channel->lock);
		bury_cell(channel->shared, offset);
		cond_resched();
		spin_lock_irq(&channel->lock);
	}
	if (queue->dead)
		note_dead_delivery(channel);
	spin_unlock_irq(&channel->lock);
}

static void bury_dead(struct kpool_shared_channel *channel)
{
	struct kpool_end *subscriber;

	lockdep_assert_held(&channel->shared->channels.lock);
	if (!READ_ONCE(channel->has_dead))
		return;
	spin_lock_irq(&channel->lock);
	WRITE_ONCE(channel->has_dead, false);
	spin_unlock_irq(&channel->lock);
	kpool_for_each_subscriber(subscriber, channel)
		bury_dead_of(channel, subscriber->queue);
	wake_up_interruptible_poll(&channel->room, EPOLLOUT | EPOLLWRNORM);
}

/* Takes all of the releases that @subscriber has made by now, if it is open. */
static void settle_subscriber(struct kpool_shared_channel *channel, struct kpool_end *subscriber)
{
	unsigned int taken, total = 0;
	unsigned long flags;

	do {
		spin_lock_irqsave(&channel->lock, flags);
		taken = subscriber->handle ? take_releases(channel, subscriber) : 0;
		unlock_channel(channel, flags);
		total += taken;
	} while (taken == RELEASE_BATCH && total < subscriber->depth);
}

/* Returns whether the channel still has messages. */
static bool settle_channel(struct kpool_shared_channel *channel)
{
	struct kpool_end *subscriber;
	unsigned int steps = 0;
	unsigned long flags;
	bool busy = false;

	lockdep_assert_held(&channel->shared->channels.lock);
	spin_lock_irqsave(&channel->lock, flags);
	kpool_for_each_subscriber(subscriber, channel) {
		if (take_releases(channel, subscriber) == RELEASE_BATCH || ++steps % 16 == 0) {
			unlock_channel(channel, flags);
			settle_subscriber(channel, subscriber);
			cond_resched();
			spin_lock_irqsave(&channel->lock, flags);
		}
		busy |= subscriber->queue->count > 0;
	}
	unlock_channel(channel, flags);
	bury_dead(channel);
	return busy;
}

void kpool_channels_settle(struct kpool_channels *channels)
{
	struct kpool_shared_channel *channel;

	if (list_empty(&channels->all))
		return;
	mutex_lock(&channels->lock);
	list_for_each_entry(channel, &channels->all, link)
		settle_channel(channel);
	mutex_unlock(&channels->lock);
}

void kpool_channels_settle_own(struct kpool_handle *handle)
{
	struct kpool_channels *channels = &handle->shared->channels;
	struct kpool_end *end;

	if (list_empty(&handle->ends))
		return;
	mutex_lock(&channels->lock);
	list_for_each_entry(end, &handle->ends, of_handle) {
		settle_channel(end->channel);
		cond_resched();
	}
	mutex_unlock(&channels->lock);
}

/* Returns whether the worker was to come. A send from here on sets the flag again. */
static bool unwatch_channel(struct kpool_shared_channel *channel)
{
	bool watched;

	spin_lock_irq(&channel->lock);
	watched = channel->watched || channel->has_dead;
	channel->watched = false;
	spin_unlock_irq(&channel->lock);
	return watched;
}

static __always_inline void watch_channel(struct kpool_shared_channel *channel)
{
	lockdep_assert_held(&channel->lock);
	if (likely(channel->watched))
		return;
	channel->watched = true;
	queue_delayed_work(system_long_wq, &channel->shared->channels.watch, WATCH_INTERVAL);
}

static void watch_channels(struct work_struct *work)
{
	struct kpool_channels *channels = container_of(work, struct kpool_channels, watch.work);
	struct kpool_shared_channel *channel;

	mutex_lock(&channels->lock);
	list_for_each_entry(channel, &channels->all, link) {
		if (unwatch_channel(channel) && settle_channel(channel)) {
			spin_lock_irq(&channel->lock);
			watch_channel(channel);
			spin_unlock_irq(&channel->lock);
		}
	}
	/* Room under a hold cap can come from a drop or another channel, which tell no sender. */
	list_for_each_entry(channel, &channels->all, link)
		wake_up_interruptible_poll(&channel->room, EPOLLOUT | EPOLLWRNORM);
	mutex_unlock(&channels->lock);
}

void kpool_end_bury(struct kpool_end *end)
{
	struct kpool_shared_channel *channel = end->channel;

	if (likely(!READ_ONCE(channel->has_dead)))
		return;
	mutex_lock(&channel->shared->channels.lock);
	bury_dead(channel);
	mutex_unlock(&channel->shared->channels.lock);
}

void kpool_end_settle(struct kpool_end *end)
{
	settle_subscriber(end->channel, end);
	kpool_end_bury(end);
}

bool kpool_end_take_releases(struct kpool_end *sender)
{
	struct kpool_shared_channel *channel = sender->channel;
	struct kpool_end *subscriber;
	unsigned long flags;
	bool more = false;

	spin_lock_irqsave(&channel->lock, flags);
	kpool_for_each_subscriber(subscriber, channel)
		more |= take_releases(channel, subscriber) == RELEASE_BATCH;
	unlock_channel(channel, flags);
	return more;
}

bool kpool_end_release(struct kpool_end *subscriber, u64 id, u64 ticket)
{
	struct kpool_shared_channel *channel = subscriber->channel;
	struct kpool_delivery *delivery;
	unsigned long flags;
	bool found;

	spin_lock_irqsave(&channel->lock, flags);
	delivery = kpool_queue_find(subscriber->queue, id);
	found = delivery && delivery->ticket == ticket;
	if (found)
		end_delivery(channel, subscriber, subscriber->queue, delivery);
	if (found && subscriber->queue->wanted)
		report_room(channel, subscriber->queue);
	unlock_channel(channel, flags);
	return found;
}

void kpool_end_empty_queue(struct kpool_end *subscriber)
{
	struct kpool_shared_channel *channel = subscriber->channel;
	struct kpool_queue *queue = subscriber->queue;
	unsigned long flags;
	u32 place = 0;

	while (queue->count) {
		u32 end = min(place + RELEASE_BATCH, queue->places);

		spin_lock_irqsave(&channel->lock, flags);
		for (; place < end; place++) {
			if (kpool_queue_has(queue, place))
				end_delivery(channel, subscriber, queue, &queue->deliveries[place]);
		}
		unlock_channel(channel, flags);
		cond_resched();
	}
	bury_dead_of(channel, queue);
}

/* Messages that come */

/* Would a cell of @size fit, if @count messages of @bytes in all were gone? */
static __always_inline bool fits_queue(const struct kpool_end *sender,
				       const struct kpool_end *subscriber, u32 size, u32 count,
				       u64 bytes)
{
	const struct kpool_queue *queue = subscriber->queue;
	const struct kpool_cap *cap = subscriber->cap;

	return queue->count - count < min(sender->depth, subscriber->depth) &&
	       queue->bytes - bytes + size <= min(sender->bytes, subscriber->bytes) &&
	       (!cap || atomic64_read(&cap->held) - bytes + size <= cap->limit);
}

static __always_inline bool has_room(const struct kpool_end *sender,
				     const struct kpool_end *subscriber, u32 size)
{
	return fits_queue(sender, subscriber, size, 0, 0) && subscriber->queue->unused;
}

/* Each round takes a full batch of releases, so the rounds are bounded by the depth. */
static noinline bool find_room(const struct kpool_end *sender, struct kpool_end *subscriber,
			       u32 size)
{
	unsigned int taken;

	do {
		taken = take_releases(sender->channel, subscriber);
		if (has_room(sender, subscriber, size))
			return true;
	} while (taken == RELEASE_BATCH);
	return false;
}

/* On success the cell is charged to the subscriber's hold cap, and must be delivered. */
static __always_inline bool claim_room(const struct kpool_end *sender, struct kpool_end *subscriber,
				       u32 size)
{
	if (unlikely(!has_room(sender, subscriber, size)) && !find_room(sender, subscriber, size))
		return false;
	return !subscriber->cap || kpool_cap_charge(subscriber->cap, size);
}

/*
 * Takes back the oldest waiting messages, if that makes room. The subscriber takes a
 * message by moving the head too, so one exchange decides who has it. If the subscriber
 * wins, or has written nonsense, it misses the new message instead.
 */
static noinline bool replace_oldest(const struct kpool_end *sender, struct kpool_end *subscriber,
				    u32 size)
{
	struct kpool_queue *queue = subscriber->queue;
	u64 head = READ_ONCE(queue->header->head), bytes = 0;
	u32 i, count = 0;

	if (!queue->unused || queue->tail - head > queue->count)
		return false;
	while (!fits_queue(sender, subscriber, size, count, bytes)) {
		struct kpool_delivery *delivery = kpool_queue_entry(queue, head + count);

		if (head + count == queue->tail || !delivery || !delivery->lossy)
			return false;
		bytes += delivery->size;
		count++;
	}
	if (cmpxchg(&queue->header->head, head, head + count) != head)
		return false;
	queue->replaced += count;
	for (i = 0; i < count; i++)
		end_delivery(sender->channel, subscriber, queue,
			     kpool_queue_entry(queue, head + i));
	return !subscriber->cap || kpool_cap_charge(subscriber->cap, size);
}

/* @full had no room for a cell that the subscribers before it have claimed room for. */
static noinline int refuse_message(struct kpool_end *sender, const struct kpool_end *full, u32 size)
{
	struct kpool_end *subscriber;
	bool claimed = true;
	int err = -EAGAIN;

	kpool_for_each_subscriber(subscriber, sender->channel) {
		struct kpool_cap *cap = subscriber->cap;

		claimed = claimed && subscriber != full;
		if (claimed && cap)
			kpool_cap_uncharge(cap, size);
		if (size > min(sender->bytes, subscriber->bytes) || (cap && size > cap->limit))
			err = -EDQUOT;
	}
	sender->refused = err == -EAGAIN ? size : 0;
	return err;
}

static noinline int claim_all_room(struct kpool_end *sender, u32 size)
{
	struct kpool_end *subscriber;

	kpool_for_each_subscriber(subscriber, sender->channel) {
		if (unlikely(!claim_room(sender, subscriber, size)))
			return refuse_message(sender, subscriber, size);
	}
	return 0;
}

/* Returns the number of subscribers that it reached. */
static __always_inline int deliver_message(struct kpool_shared_channel *channel,
					   struct kpool_end *sender, u64 offset, u32 size,
					   u32 length, bool lossy)
{
	u64 ticket = kpool_shares_ticket(&channel->shared->shares);
	struct list_head *first = NULL, *last = NULL;
	struct kpool_end *subscriber;
	int reached = channel->nr_subscribers;

	kpool_for_each_subscriber(subscriber, channel) {
		struct kpool_queue *queue = subscriber->queue;
		struct kpool_delivery *delivery;

		queue->offered++;
		if (lossy && !claim_room(sender, subscriber, size) &&
		    !replace_oldest(sender, subscriber, size)) {
			reached--;
			continue;
		}
		delivery = kpool_queue_push(queue, offset, ticket, size, length);
		delivery->lossy = lossy;
		delivery->shared = false;
		delivery->siblings.prev = last;
		if (last)
			last->next = &delivery->siblings;
		else
			first = &delivery->siblings;
		last = &delivery->siblings;
	}
	if (last) {
		last->next = first;
		first->prev = last;
	} else {
		free_message(channel, offset);
	}
	return reached;
}

static noinline int deliver_lossy_message(struct kpool_end *sender, u64 offset, u32 size,
					  u32 length)
{
	return deliver_message(sender->channel, sender, offset, size, length, true);
}

/* The cell has a message's tag already, and its size is @size. */
static __always_inline int send_parcel(struct kpool_shared_channel *channel,
				       struct kpool_end *sender,
				       const struct kpool_ioc_parcel *parcel, long size)
{
	if (unlikely(parcel->length > size))
		return -EINVAL;
	if (likely(channel->sure_count > 0 && channel->sure_bytes >= size)) {
		channel->sure_count--;
		channel->sure_bytes -= size;
	} else {
		int err = sender->lossy ? 0 : claim_all_room(sender, size);

		channel->sure_count = 0;
		if (err)
			return err;
	}
	if (sender->lossy)
		return deliver_lossy_message(sender, parcel->offset, size, parcel->length);
	return deliver_message(channel, sender, parcel->offset, size, parcel->length, false);
}

/* Takes the cells from the handle, and gives back those that are not sent. */
static __always_inline int send_parcels(struct kpool_shared_channel *channel,
					struct kpool_end *sender,
					const struct kpool_ioc_parcel *parcels, unsigned int count,
					struct kpool_owned_cell *cells, struct kpool_sent *sent)
{
	struct kpool *pool = channel->shared->pool;
	unsigned long base = channel->shared->window.base, bytes = 0;
	u16 tag = sender->handle->tag;
	unsigned int done;
	int err;

	if (__builtin_constant_p(count) && count == 1) {
		err = kpool_owned_retag(pool, base + parcels->offset, tag, KPOOL_TAG_MESSAGE,
					cells);
		if (unlikely(err))
			return err;
	} else {
		unsigned int taken = count;

		err = kpool_owned_retag_many(pool, base, (const u64 *)parcels, KPOOL_PARCEL_WORDS,
					     &taken, tag, KPOOL_TAG_MESSAGE, cells);
		count = taken;
	}
	for (done = 0; done < count; done++) {
		int reached = send_parcel(channel, sender, &parcels[done], cells[done].size);

		if (unlikely(reached < 0)) {
			err = reached;
			while (count > done)
				kpool_publish(&cells[--count], tag);
			break;
		}
		sent->reached = reached;
		bytes += cells[done].size;
	}
	sent->count = done;
	channel->credit -= bytes + done * (LOOK_BYTES / LOOK_MESSAGES);
	kpool_handle_count_private(sender->handle, -(long)done, -bytes);
	return err;
}

/* This stands apart so that a single send has no loop, and no array on its stack. */
static noinline int send_several_parcels(struct kpool_end *sender,
					 const struct kpool_ioc_parcel *parcels, unsigned int count,
					 struct kpool_sent *sent)
{
	struct kpool_owned_cell cells[KPOOL_SEND_BATCH] __uninitialized;

	return send_parcels(sender->channel, sender, parcels, min_t(u32, count, KPOOL_SEND_BATCH),
			    cells, sent);
}

int kpool_end_send(struct kpool_end *end, const struct kpool_ioc_parcel *parcels,
		   unsigned int count, struct kpool_sent *sent)
{
	struct kpool_shared_channel *channel = end->channel;
	struct kpool_end *subscriber;
	unsigned long flags;
	int err;

	sent->count = 0;
	sent->reached = 0;
	sent->to_bury = false;
	spin_lock_irqsave(&channel->lock, flags);
	if (unlikely(!end->handle)) {
		spin_unlock_irqrestore(&channel->lock, flags);
		return -EBADF;
	}
	end->refused = 0;
	if (channel->credit <= 0)
		survey_queues(channel);
	if (count == 1)
		err = send_parcels(channel, end, parcels, 1, &sent->cell, sent);
	else
		err = send_several_parcels(end, parcels, count, sent);
	if (likely(sent->count)) {
		watch_channel(channel);
		kpool_for_each_subscriber(subscriber, channel) {
			/* A waiter joins its queue before it takes the lock to look. */
			if (unlikely(waitqueue_active(&subscriber->arrival)))
				wake_up_interruptible_poll(&subscriber->arrival,
							   EPOLLIN | EPOLLRDNORM);
		}
	}
	sent->to_bury = channel->has_dead;
	unlock_channel(channel, flags);
	return err;
}

/* Waiting */

/* Sets the flag of a subscriber that is too full, if there is one. */
static bool sender_has_room(struct kpool_end *sender)
{
	u32 size = sender->refused ?: KPOOL_CELL_ALIGN;
	struct kpool_end *subscriber;

	lockdep_assert_held(&sender->channel->lock);
	kpool_for_each_subscriber(subscriber, sender->channel) {
		while (!has_room(sender, subscriber, size)) {
			kpool_queue_set_wanted(subscriber->queue, true);
			/* Pairs with the barrier between a subscriber's release and its look. */
			smp_mb();
			if (!take_releases(sender->channel, subscriber)) {
				watch_channel(sender->channel);
				return false;
			}
		}
	}
	return true;
}

__poll_t kpool_end_poll(struct kpool_end *end)
{
	unsigned long flags;
	__poll_t events;

	spin_lock_irqsave(&end->channel->lock, flags);
	if (!end->handle)
		events = EPOLLHUP | EPOLLERR;
	else if (end->sender)
		events = end->lossy || sender_has_room(end) ? EPOLLOUT | EPOLLWRNORM : 0;
	else
		events = kpool_queue_readable(end->queue) ? EPOLLIN | EPOLLRDNORM : 0;
	unlock_channel(end->channel, flags);
	return events;
}

wait_queue_head_t *kpool_end_waitqueue(struct kpool_end *end)
{
	return end->sender ? &end->channel->room : &end->arrival;
}

bool kpool_end_seek_room(struct kpool_end *end)
{
	struct kpool_shared_channel *channel = end->channel;
	struct kpool_end *subscriber;
	bool elsewhere;

	/* The send has taken the full queue's releases, but a hold cap covers other queues too. */
	spin_lock_irq(&channel->lock);
	elsewhere = channel->has_dead;
	kpool_for_each_subscriber(subscriber, channel)
		elsewhere |= subscriber->cap &&
			     atomic64_read(&subscriber->cap->held) > subscriber->queue->bytes;
	spin_unlock_irq(&channel->lock);
	if (elsewhere)
		kpool_channels_settle(&channel->shared->channels);
	return elsewhere;
}

/* Sets every flag if somebody waits for memory, and clears them if nobody waits at all. */
static void review_flags(struct kpool_shared_channel *channel)
{
	struct kpool_end *subscriber;
	unsigned long flags;

	spin_lock_irqsave(&channel->lock, flags);
	kpool_for_each_subscriber(subscriber, channel) {
		bool hungry = anybody_hungry(channel);

		/* A sender joins the wait queue before it takes the lock to set a flag. */
		if (hungry || !waitqueue_active(&channel->room))
			kpool_queue_set_wanted(subscriber->queue, hungry);
	}
	spin_unlock_irqrestore(&channel->lock, flags);
}

void kpool_end_stop_waiting(struct kpool_end *end)
{
	review_flags(end->channel);
}

static void change_hunger(struct kpool_channels *channels, int change)
{
	struct kpool_shared_channel *channel;

	mutex_lock(&channels->lock);
	atomic_add(change, &channels->hungry);
	list_for_each_entry(channel, &channels->all, link)
		review_flags(channel);
	mutex_unlock(&channels->lock);
}

void kpool_channels_begin_hunger(struct kpool_channels *channels)
{
	change_hunger(channels, 1);
	/* Pairs with the barrier between a subscriber's release and its look at the flag. */
	smp_mb();
}

void kpool_channels_end_hunger(struct kpool_channels *channels)
{
	change_hunger(channels, -1);
}

/* Messages that are held */

/* If the queue has this message, sees to it that the message will be buried and not just freed. */
static bool flag_message(struct kpool_shared_channel *channel, struct kpool_queue *queue,
			 const struct kpool_ioc_ref *ref)
{
	struct kpool_delivery *delivery = NULL, *sibling;
	u32 place;

	spin_lock_irq(&channel->lock);
	for (place = 0; queue->count && place < queue->places && !delivery; place++) {
		if (queue->deliveries[place].ticket == ref->ticket &&
		    queue->deliveries[place].offset == ref->offset && kpool_queue_has(queue, place))
			delivery = &queue->deliveries[place];
	}
	if (delivery) {
		delivery->shared = true;
		list_for_each_entry(sibling, &delivery->siblings, siblings)
			sibling->shared = true;
	}
	spin_unlock_irq(&channel->lock);
	return delivery;
}

static bool find_and_flag_message(struct kpool_channels *channels,
				  const struct kpool_ioc_ref *ref)
{
	struct kpool_shared_channel *channel;
	struct kpool_end *subscriber;

	lockdep_assert_held(&channels->lock);
	list_for_each_entry(channel, &channels->all, link) {
		settle_channel(channel);
		kpool_for_each_subscriber(subscriber, channel) {
			if (flag_message(channel, subscriber->queue, ref))
				return true;
			cond_resched();
		}
	}
	return false;
}

/* Makes the message a shared cell, if it is a message. Another caller may have done so. */
static int share_message(struct kpool_shared_heap *shared, const struct kpool_ioc_ref *ref)
{
	unsigned long start = shared->window.base + ref->offset;
	struct kpool_owned_cell cell;
	int err = 0;

	mutex_lock(&shared->channels.lock);
	if (find_and_flag_message(&shared->channels, ref) &&
	    !kpool_owned_retag(shared->pool, start, KPOOL_TAG_MESSAGE, KPOOL_TAG_PENDING, &cell)) {
		mutex_lock(&shared->lock);
		if (!kpool_share_for_kernel(&shared->shares, &cell, ref->ticket)) {
			kpool_publish(&cell, KPOOL_TAG_MESSAGE);
			err = -ENOMEM;
		}
		mutex_unlock(&shared->lock);
	}
	mutex_unlock(&shared->channels.lock);
	return err;
}

int kpool_channels_allow_hold(struct kpool_shared_heap *shared, const struct kpool_ioc_ref *ref,
			      int err)
{
	unsigned int round = 0;
	size_t size;
	u16 tag;

	if (list_empty(&shared->channels.all))
		return err;
	if (err == -EDQUOT) {
		kpool_channels_settle(&shared->channels);
		return 0;
	}
	if (err != -ESTALE ||
	    kpool_owned_find(shared->pool, shared->window.base + ref->offset, &tag, &size))
		return err;
	/* With one of the other two tags, another caller may be making it shared just now. */
	if (tag != KPOOL_TAG_MESSAGE && tag != KPOOL_TAG_PENDING)
		return tag == KPOOL_TAG_SHARED ? 0 : err;
	do
		err = share_message(shared, ref);
	while (err && kpool_seek_room_in(shared, 0, &round));
	return err;
}

void kpool_channels_init(struct kpool_channels *channels)
{
	mutex_init(&channels->lock);
	INIT_LIST_HEAD(&channels->all);
	init_waitqueue_head(&channels->freed);
	INIT_DELAYED_WORK(&channels->watch, watch_channels);
}

void kpool_channels_exit(struct kpool_channels *channels)
{
	cancel_delayed_work_sync(&channels->watch);
}
