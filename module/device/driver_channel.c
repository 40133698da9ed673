// SPDX-License-Identifier: GPL-2.0
/*
 * A driver's channels are ends of its handle, like a process's but with no file.
 * Sending, receiving and releasing take only spinlocks, so they work in interrupts.
 * No process can map the queue of a driver's subscriber, so all of it can be trusted.
 *
 * The driver lists its ends, for two reasons. An allocation that cannot sleep needs
 * to find the messages that subscribers have released. And destroying the pool ends
 * them all, which leaves each struct as a husk with no end, until it is closed.
 *
 * An end's work uses the end, and any process can have it scheduled. So the driver
 * cannot cancel it ahead of time, and closing the end or the pool waits for it.
 */
#include <linux/device.h>
#include <linux/export.h>
#include <linux/poll.h>

#include "device.h"

/**
 * struct kpool_channel - A driver's sender or subscriber.
 * @end: The end, or NULL once the pool has been destroyed.
 * @driver: Whose it is, for as long as it has an end.
 * @link: Its place among the driver's, under the driver's lock.
 * @work: The driver's; or NULL if it has none, or that is not to be scheduled any more.
 * @waiter: Schedules @work, whenever a process would be woken.
 * @number: Of the last message that it received, under the lock of the end's channel.
 */
struct kpool_channel {
	struct kpool_end *end;
	struct kpool_driver *driver;
	struct list_head link;
	struct work_struct *work;
	wait_queue_entry_t waiter;
	u64 number;
};

static int schedule_drivers_work(wait_queue_entry_t *waiter, unsigned int mode, int sync, void *key)
{
	schedule_work(container_of(waiter, struct kpool_channel, waiter)->work);
	return 0;
}

static struct kpool_channel *open_drivers_end(struct kpool *pool, const char *name,
					      const struct kpool_channel_config *config,
					      bool sender)
{
	static const struct kpool_channel_config defaults;
	struct kpool_driver *driver = kpool_driver_of(pool);
	struct kpool_channel *channel;
	struct kpool_end *end;

	config = config ?: &defaults;
	if (!driver || (config->lossless && !sender))
		return ERR_PTR(-EINVAL);
	channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	if (!channel)
		return ERR_PTR(-ENOMEM);
	end = kpool_end_open(driver->handle, &(struct kpool_end_config){
		.name = name,
		.sender = sender,
		.lossy = sender && !config->lossless,
		.depth = config->depth,
		.subscribers = config->subscribers,
		.bytes = config->bytes,
	});
	if (IS_ERR(end)) {
		kfree(channel);
		return ERR_CAST(end);
	}
	channel->end = end;
	channel->driver = driver;
	/* A lossy sender is never refused. */
	channel->work = end->lossy ? NULL : config->work;
	init_waitqueue_func_entry(&channel->waiter, schedule_drivers_work);

	spin_lock_irq(&driver->lock);
	list_add_tail(&channel->link, &driver->channels);
	if (channel->work) {
		add_wait_queue(kpool_end_waitqueue(end), &channel->waiter);
		if (!sender && kpool_end_poll(end))
			schedule_work(channel->work);
	}
	spin_unlock_irq(&driver->lock);
	return channel;
}

/**
 * kpool_channel_open() - Become a sender on a channel of a shared pool.
 * @pool: The pool.
 * @name: The channel's, in the characters of a pool's name.
 * @config: NULL for the defaults, under which a subscriber that lags misses messages.
 *
 * Context: May sleep.
 * Return: The sender; or ERR_PTR() of -EINVAL for a bad name or config or a pool that
 * is not shared, -EUSERS for too many channels or ends, or -ENOMEM.
 */
struct kpool_channel *kpool_channel_open(struct kpool *pool, const char *name,
					 const struct kpool_channel_config *config)
{
	return open_drivers_end(pool, name, config, true);
}
EXPORT_SYMBOL_GPL(kpool_channel_open);

/**
 * kpool_channel_subscribe() - Become a subscriber on a channel of a shared pool.
 * @pool: The pool.
 * @name: The channel's. Any process that may write to the pool can send on it.
 * @config: NULL for the defaults. Its work may run before this call has returned.
 *
 * Context: May sleep.
 * Return: As kpool_channel_open().
 */
struct kpool_channel *kpool_channel_subscribe(struct kpool *pool, const char *name,
					      const struct kpool_channel_config *config)
{
	return open_drivers_end(pool, name, config, false);
}
EXPORT_SYMBOL_GPL(kpool_channel_subscribe);

/* It does not cancel the work, which may serve other ends too. */
static void finish_drivers_work(struct work_struct *work)
{
	if (!work || current_work() == work)
		return;
	flush_work(work);
	/* That run may have scheduled another, by a send that was refused. */
	flush_work(work);
}

/* Returns the work that it had. */
static struct work_struct *detach_drivers_work(struct kpool_channel *channel)
{
	struct work_struct *work = channel->work;

	lockdep_assert_held(&channel->driver->lock);
	if (work) {
		remove_wait_queue(kpool_end_waitqueue(channel->end), &channel->waiter);
		WRITE_ONCE(channel->work, NULL);
	}
	return work;
}

/* The work may open and close ends, so the list is walked afresh after each wait. */
void kpool_driver_stop_work(struct kpool_driver *driver)
{
	struct kpool_channel *channel;
	struct work_struct *work;

	do {
		work = NULL;
		spin_lock_irq(&driver->lock);
		list_for_each_entry(channel, &driver->channels, link)
			work = work ?: detach_drivers_work(channel);
		spin_unlock_irq(&driver->lock);
		finish_drivers_work(work);
	} while (work);
}

static void end_drivers_channel(struct kpool_channel *channel)
{
	struct kpool_driver *driver = channel->driver;
	struct kpool_end *end = channel->end;
	struct work_struct *work;

	spin_lock_irq(&driver->lock);
	work = detach_drivers_work(channel);
	spin_unlock_irq(&driver->lock);
	finish_drivers_work(work);

	spin_lock_irq(&driver->lock);
	list_del(&channel->link);
	spin_unlock_irq(&driver->lock);
	channel->end = NULL;
	kpool_end_close(end);
	kpool_end_destroy(end);
}

void kpool_driver_end_channels(struct kpool_driver *driver)
{
	struct kpool_channel *channel, *next;

	/* The driver makes no other call while it destroys the pool, so the list needs no lock. */
	list_for_each_entry_safe(channel, next, &driver->channels, link)
		end_drivers_channel(channel);
}

/**
 * kpool_channel_close() - Close a sender or a subscriber.
 * @channel: It may outlive its pool. NULL and error pointers are ignored.
 *
 * A subscriber's messages are released, so no device may still be using one. The
 * config's work is scheduled no more, and this waits for it, unless that is the caller.
 *
 * Context: May sleep.
 */
void kpool_channel_close(struct kpool_channel *channel)
{
	might_sleep();
	if (IS_ERR_OR_NULL(channel))
		return;
	if (channel->end)
		end_drivers_channel(channel);
	kfree(channel);
}
EXPORT_SYMBOL_GPL(kpool_channel_close);

static void close_managed_channel(void *channel)
{
	kpool_channel_close(channel);
}

/**
 * devm_kpool_channel_open() - kpool_channel_open(), closed when @dev is unbound.
 * @dev: The device.
 * @pool: The pool.
 * @name: The channel's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_channel_open().
 */
struct kpool_channel *devm_kpool_channel_open(struct device *dev, struct kpool *pool,
					      const char *name,
					      const struct kpool_channel_config *config)
{
	return kpool_heap_manage(dev, kpool_channel_open(pool, name, config),
				 close_managed_channel);
}
EXPORT_SYMBOL_GPL(devm_kpool_channel_open);

/**
 * devm_kpool_channel_subscribe() - kpool_channel_subscribe(), closed when @dev is unbound.
 * @dev: The device.
 * @pool: The pool.
 * @name: The channel's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_channel_open().
 */
struct kpool_channel *devm_kpool_channel_subscribe(struct device *dev, struct kpool *pool,
						   const char *name,
						   const struct kpool_channel_config *config)
{
	return kpool_heap_manage(dev, kpool_channel_subscribe(pool, name, config),
				 close_managed_channel);
}
EXPORT_SYMBOL_GPL(devm_kpool_channel_subscribe);

bool kpool_driver_take_releases(struct kpool_driver *driver)
{
	struct kpool_channel *channel;
	unsigned long flags;
	bool more = false;

	spin_lock_irqsave(&driver->lock, flags);
	list_for_each_entry(channel, &driver->channels, link) {
		if (channel->end->sender)
			more |= kpool_end_take_releases(channel->end);
	}
	spin_unlock_irqrestore(&driver->lock, flags);
	return more;
}

static bool is_open_as(const struct kpool_channel *channel, bool sender)
{
	return !IS_ERR_OR_NULL(channel) && channel->end && channel->end->sender == sender;
}

/**
 * kpool_channel_send() - Give one of the driver's cells to all who are subscribed.
 * @channel: A sender.
 * @cell: The cell. It is freed when they have all released it, or at once if there are none.
 * @length: The bytes of it that matter.
 *
 * Context: Any; never waits.
 * Return: The number of subscribers that it reached. Or, with the cell still the
 * driver's: -EINVAL if it is no cell of the driver's in this pool, or is shorter than
 * @length; -EBADF if @channel is no open sender; and for a lossless sender, -EAGAIN
 * while a subscriber is full, or -EDQUOT if one could never take a cell so large.
 */
int kpool_channel_send(struct kpool_channel *channel, void *cell, size_t length)
{
	struct kpool_ioc_parcel parcel = { .length = length };
	struct kpool_shared_heap *shared;
	struct work_struct *work;
	struct kpool_sent sent;
	int err;

	if (unlikely(!is_open_as(channel, true)))
		return -EBADF;
	shared = channel->driver->shared;
	parcel.offset = kpool_agent_address(shared->pool, cell) - shared->window.base;
	err = kpool_end_send(channel->end, &parcel, 1, &sent);
	if (likely(!err))
		return sent.reached;
	work = READ_ONCE(channel->work);
	/* Polling asks the full subscriber to report its next release, or finds that it has. */
	if (err == -EAGAIN && work && kpool_end_poll(channel->end))
		schedule_work(work);
	return err == -EPERM ? -EINVAL : err;
}
EXPORT_SYMBOL_GPL(kpool_channel_send);

static void *message_at(const struct kpool_channel *channel, u64 offset)
{
	struct kpool_shared_heap *shared = channel->driver->shared;

	return kpool_owned_pointer(shared->pool, shared->window.base + offset);
}

static int receive_if_waiting(struct kpool_channel *channel, struct kpool_message *message)
{
	struct kpool_queue *queue = channel->end->queue;
	struct kpool_queue_header *header = queue->header;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&channel->end->channel->lock, flags);
	if (header->head != queue->tail) {
		const struct kpool_queue_entry *entry = &queue->entries[header->head & queue->mask];

		*message = (struct kpool_message){
			.data = message_at(channel, entry->offset),
			.length = entry->length,
			.missed = entry->number - channel->number - 1,
			.id = entry->id,
			.ticket = entry->ticket,
		};
		channel->number = entry->number;
		header->head++;
	} else {
		err = kpool_queue_readable(queue) ? -EPIPE : -EAGAIN;
		header->hangup_seen = queue->hangup;
	}
	spin_unlock_irqrestore(&channel->end->channel->lock, flags);
	return err;
}

/**
 * kpool_channel_receive() - Take the oldest waiting message.
 * @channel: A subscriber.
 * @message: Gets the message, which the driver must release.
 * @timeout_ms: How long to wait: 0 not at all, and -1 for ever.
 *
 * Context: Any if @timeout_ms is 0; otherwise may sleep.
 * Return: 0; -EAGAIN or -ETIMEDOUT if none came; -EPIPE, once, when the last sender
 * has gone; -ERESTARTSYS on a signal; -EBADF if @channel is no open subscriber; or
 * -EINVAL for a timeout below -1.
 */
int kpool_channel_receive(struct kpool_channel *channel, struct kpool_message *message,
			  int timeout_ms)
{
	long left = timeout_ms < 0 ? MAX_SCHEDULE_TIMEOUT : msecs_to_jiffies(timeout_ms) + 1;
	int err;

	if (!is_open_as(channel, false))
		return -EBADF;
	if (timeout_ms < -1)
		return -EINVAL;
	if (!timeout_ms)
		return receive_if_waiting(channel, message);
	left = wait_event_interruptible_timeout(*kpool_end_waitqueue(channel->end),
						(err = receive_if_waiting(channel, message)) !=
						-EAGAIN, left);
	if (err != -EAGAIN)
		return err;
	return left ?: -ETIMEDOUT;
}
EXPORT_SYMBOL_GPL(kpool_channel_receive);

/**
 * kpool_channel_release() - Let go of a message.
 * @channel: The subscriber that received it.
 * @message: The message. No device may still be using it.
 *
 * Context: Any; never sleeps.
 * Return: 0; -EINVAL, with nothing changed, if @channel does not have the message;
 * or -EBADF if @channel is no open subscriber.
 */
int kpool_channel_release(struct kpool_channel *channel, const struct kpool_message *message)
{
	if (!is_open_as(channel, false))
		return -EBADF;
	return kpool_end_release(channel->end, message->id, message->ticket) ? 0 : -EINVAL;
}
EXPORT_SYMBOL_GPL(kpool_channel_release);

/* Gives the errors of kpool_channel_release(). */
static int find_message(struct kpool_channel *channel, const struct kpool_message *message,
			struct kpool_ioc_ref *ref)
{
	struct kpool_delivery *delivery;
	unsigned long flags;

	if (!is_open_as(channel, false))
		return -EBADF;
	spin_lock_irqsave(&channel->end->channel->lock, flags);
	delivery = kpool_queue_find(channel->end->queue, message->id);
	if (delivery)
		*ref = (struct kpool_ioc_ref){ delivery->offset, delivery->ticket, delivery->size };
	spin_unlock_irqrestore(&channel->end->channel->lock, flags);
	return delivery && ref->ticket == message->ticket ? 0 : -EINVAL;
}

/**
 * kpool_message_sg_table() - Describe a message for the streaming DMA API.
 * @channel: The subscriber that has it.
 * @message: The message. Its sender chose its size and alignment, so expect -EINVAL.
 * @dev: As for kpool_sg_table().
 * @table: Gets all of the message's cell, which may be longer than the message.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_sg_table(); or -EBADF if @channel is no open subscriber.
 */
int kpool_message_sg_table(struct kpool_channel *channel, const struct kpool_message *message,
			   struct device *dev, struct sg_table *table, gfp_t gfp)
{
	struct kpool_ioc_ref ref;

	return find_message(channel, message, &ref) ?:
	       kpool_describe_for_dma(message_at(channel, ref.offset), ref.bytes, dev, table, gfp);
}
EXPORT_SYMBOL_GPL(kpool_message_sg_table);

/**
 * kpool_message_export() - Make a dma-buf that holds a message.
 * @channel: The subscriber that has it, and must still release it.
 * @message: The message, whose cell must be whole pages.
 * @flags: 0, or KPOOL_EXPORT_READ_ONLY.
 *
 * Context: May sleep.
 * Return: As kpool_export(); or ERR_PTR(-EBADF) if @channel is no open subscriber.
 */
struct dma_buf *kpool_message_export(struct kpool_channel *channel,
				     const struct kpool_message *message, unsigned int flags)
{
	struct kpool_ioc_ref ref;
	int err = flags & ~KPOOL_EXPORT_READ_ONLY ? -EINVAL : find_message(channel, message, &ref);

	if (err)
		return ERR_PTR(err);
	return kpool_export_shared(channel->driver->handle, &ref,
				   !(flags & KPOOL_EXPORT_READ_ONLY));
}
EXPORT_SYMBOL_GPL(kpool_message_export);
