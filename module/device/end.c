// SPDX-License-Identifier: GPL-2.0
/*
 * An end is a sender or a subscriber. The first end to ask for a name creates that
 * channel in its pool, and the last to be closed takes the name away again.
 *
 * An end belongs to a handle. It is closed when its owner says so, when its file goes
 * or when the handle departs, whichever is first. A closed end is a husk that waits
 * for its file to go: it still has its channel's lock and wait queue, but no way to
 * the heap, which may be gone.
 *
 * Ends come and go under the mutex of the pool's channels, and take the channel's
 * spinlock too, so either is enough to walk a channel's lists.
 */
#include <linux/poll.h>
#include <linux/slab.h>

#include "handle.h"

/* With an allowance for its file and dentry. */
#define END_COST	(roundup_pow_of_two(sizeof(struct kpool_end)) + 512)
#define CHANNEL_COST	roundup_pow_of_two(sizeof(struct kpool_shared_channel))

static struct kpool_shared_channel *find_or_create_channel(struct kpool_shared_heap *shared,
							   const char *name)
{
	struct kpool_channels *channels = &shared->channels;
	struct kpool_shared_channel *channel;

	lockdep_assert_held(&channels->lock);
	list_for_each_entry(channel, &channels->all, link) {
		if (!strcmp(channel->name, name)) {
			refcount_inc(&channel->refs);
			return channel;
		}
	}
	if (channels->count == KPOOL_CHANNELS_MAX)
		return ERR_PTR(-EUSERS);
	if (!kpool_payer_charge(&shared->payer, CHANNEL_COST, KPOOL_FOR_MEMORY))
		return ERR_PTR(-ENOMEM);
	channel = kzalloc(sizeof(*channel), KPOOL_GFP);
	if (!channel) {
		kpool_payer_uncharge(&shared->payer, CHANNEL_COST);
		return ERR_PTR(-ENOMEM);
	}
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->subscribers);
	INIT_LIST_HEAD(&channel->senders);
	channel->most_subscribers = KPOOL_SUBSCRIBERS_MAX;
	init_waitqueue_head(&channel->room);
	channel->shared = shared;
	channel->number = ++channels->last_number;
	channel->heap = kpool_identity_of(shared)->id;
	refcount_set(&channel->refs, 1);
	strscpy(channel->name, name, sizeof(channel->name));
	list_add_tail(&channel->link, &channels->all);
	channels->count++;
	return channel;
}

/* A sender has come or gone. */
static void review_senders(struct kpool_shared_channel *channel)
{
	bool gone = list_empty(&channel->senders);
	struct kpool_end *end;

	lockdep_assert_held(&channel->lock);
	if (gone)
		channel->hangups++;
	else
		channel->most_subscribers = KPOOL_SUBSCRIBERS_MAX;
	list_for_each_entry(end, &channel->senders, link)
		channel->most_subscribers = min(channel->most_subscribers, end->subscribers);
	kpool_for_each_subscriber(end, channel) {
		kpool_queue_set_hangup(end->queue, gone ? channel->hangups : 0);
		if (gone)
			wake_up_interruptible_poll(&end->arrival, EPOLLIN | EPOLLRDNORM);
	}
}

static bool channel_admits(const struct kpool_shared_channel *channel, const struct kpool_end *end)
{
	if (!end->sender)
		return channel->nr_subscribers < channel->most_subscribers;
	return channel->nr_senders < KPOOL_SENDERS_MAX &&
	       channel->nr_subscribers <= end->subscribers;
}

/* A new channel refuses no end, so a refusal leaves none empty. */
static int join_channel(struct kpool_end *end, struct kpool_handle *handle, const char *name)
{
	struct kpool_shared_channel *channel = find_or_create_channel(handle->shared, name);

	if (IS_ERR(channel))
		return PTR_ERR(channel);
	if (!channel_admits(channel, end)) {
		refcount_dec(&channel->refs);
		return -EUSERS;
	}
	end->channel = channel;
	end->handle = handle;
	end->number = ++handle->shared->channels.last_number;
	list_add_tail(&end->of_handle, &handle->ends);

	spin_lock_irq(&channel->lock);
	channel->credit = 0;
	if (end->sender) {
		list_add_tail(&end->link, &channel->senders);
		channel->nr_senders++;
		review_senders(channel);
	} else {
		list_add_tail(&end->link, &channel->subscribers);
		channel->nr_subscribers++;
		kpool_queue_set_wanted(end->queue, atomic_read(&handle->shared->channels.hungry));
	}
	spin_unlock_irq(&channel->lock);
	return 0;
}

static struct kpool_end *try_to_open_end(struct kpool_handle *handle,
					 const struct kpool_end_config *config)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_end *end;
	int err = -ENOMEM;

	if (!kpool_payer_charge(&shared->payer, END_COST, KPOOL_FOR_MEMORY))
		return ERR_PTR(err);
	end = kzalloc(sizeof(*end), KPOOL_GFP);
	if (!end)
		goto uncharge;
	end->sender = config->sender;
	end->lossy = config->lossy;
	end->depth = config->depth ?: (config->sender ? KPOOL_DEPTH_MAX : KPOOL_DEPTH_DEFAULT);
	end->bytes = config->bytes ?: U64_MAX;
	end->subscribers = config->subscribers ?: KPOOL_SUBSCRIBERS_MAX;
	init_waitqueue_head(&end->arrival);
	refcount_set(&end->refs, 2);
	if (!end->sender) {
		end->cap = handle->holder.cap;
		end->queue = kpool_queue_create(shared, end->depth);
		if (!end->queue)
			goto free;
	}

	mutex_lock(&shared->channels.lock);
	err = join_channel(end, handle, config->name);
	mutex_unlock(&shared->channels.lock);
	if (!err)
		return end;
	if (end->queue)
		kpool_queue_put(end->queue);
free:
	kfree(end);
uncharge:
	kpool_payer_uncharge(&shared->payer, END_COST);
	return ERR_PTR(err);
}

struct kpool_end *kpool_end_open(struct kpool_handle *handle, const struct kpool_end_config *config)
{
	unsigned int round = 0;
	struct kpool_end *end;

	if (!kpool_name_valid(config->name) || config->depth > KPOOL_DEPTH_MAX ||
	    config->subscribers > (config->sender ? KPOOL_SUBSCRIBERS_MAX : 0))
		return ERR_PTR(-EINVAL);
	do
		end = try_to_open_end(handle, config);
	while (end == ERR_PTR(-ENOMEM) &&
	       kpool_seek_room_in(handle->shared, KPOOL_QUEUE_SIZE(config->depth), &round));
	return end;
}

static void put_end(struct kpool_end *end)
{
	if (!refcount_dec_and_test(&end->refs))
		return;
	if (refcount_dec_and_test(&end->channel->refs))
		kfree(end->channel);
	kfree(end);
}

/* The caller has a reference to the heap. */
static void close_end(struct kpool_end *end)
{
	struct kpool_shared_channel *channel = end->channel;
	struct kpool_shared_heap *shared = channel->shared;
	struct kpool_queue *queue = end->queue;

	lockdep_assert_held(&shared->channels.lock);
	if (!end->handle)
		return;
	spin_lock_irq(&channel->lock);
	WRITE_ONCE(end->handle, NULL);
	list_del(&end->link);
	if (end->sender) {
		channel->nr_senders--;
		review_senders(channel);
	} else {
		channel->nr_subscribers--;
	}
	spin_unlock_irq(&channel->lock);
	list_del(&end->of_handle);

	if (queue) {
		WRITE_ONCE(queue->header->closed, 1);
		/* A subscriber looks at that only when no message waits. */
		smp_store_release(&queue->header->head, queue->tail);
		kpool_end_empty_queue(end);
		end->queue = NULL;
		kpool_queue_put(queue);
	}
	wake_up_interruptible_all(&end->arrival);
	wake_up_interruptible_all(&channel->room);
	kpool_payer_uncharge(&shared->payer, END_COST);
	if (list_empty(&channel->senders) && list_empty(&channel->subscribers)) {
		list_del(&channel->link);
		shared->channels.count--;
		kpool_payer_uncharge(&shared->payer, CHANNEL_COST);
	}
	put_end(end);
}

void kpool_end_close(struct kpool_end *end)
{
	struct kpool_channels *channels = &end->channel->shared->channels;

	mutex_lock(&channels->lock);
	close_end(end);
	mutex_unlock(&channels->lock);
}

/* Whoever has departed may have had I/O under way on any message. */
static void suspect_all_messages(const struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;

	lockdep_assert_held(&shared->channels.lock);
	if (kpool_handle_leaves_suspects(handle))
		WRITE_ONCE(shared->channels.suspect, kpool_shares_ticket(&shared->shares));
}

void kpool_end_destroy(struct kpool_end *end)
{
	struct kpool_shared_channel *channel = end->channel;
	struct kpool_shared_heap *shared = NULL;

	spin_lock_irq(&channel->lock);
	if (end->handle) {
		shared = channel->shared;
		refcount_inc(&shared->users);
	}
	spin_unlock_irq(&channel->lock);
	if (shared) {
		mutex_lock(&shared->channels.lock);
		if (end->handle)
			suspect_all_messages(end->handle);
		close_end(end);
		mutex_unlock(&shared->channels.lock);
		kpool_shared_heap_put(shared);
	}
	put_end(end);
}

void kpool_channels_leave(struct kpool_handle *handle)
{
	struct kpool_channels *channels = &handle->shared->channels;
	struct kpool_end *end, *next;

	mutex_lock(&channels->lock);
	suspect_all_messages(handle);
	list_for_each_entry_safe(end, next, &handle->ends, of_handle) {
		close_end(end);
		cond_resched();
	}
	mutex_unlock(&channels->lock);
}

struct kpool_queue *kpool_end_get_queue(struct kpool_end *end)
{
	struct kpool_queue *queue;
	unsigned long flags;

	spin_lock_irqsave(&end->channel->lock, flags);
	queue = end->handle ? end->queue : NULL;
	if (queue)
		kref_get(&queue->refs);
	spin_unlock_irqrestore(&end->channel->lock, flags);
	return queue;
}
