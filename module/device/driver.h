/* SPDX-License-Identifier: GPL-2.0 */
/* A driver as one of a shared pool's owners. See driver.c and driver_channel.c. */
#ifndef KPOOL_DEVICE_DRIVER_H
#define KPOOL_DEVICE_DRIVER_H

#include "handle.h"

/**
 * struct kpool_driver - The driver's part of a pool from kpool_create_shared().
 * @agent: What the pool hands the driver's calls to.
 * @shared: The heap.
 * @handle: The driver's, which has no file. It keeps the heap.
 * @unit: The driver's cells are sized and aligned in multiples of this.
 * @shift: The distance from an address to its pointer, in the chunk last used. It is a hint.
 * @lock: Covers @channels. It is taken with interrupts off, before a channel's own.
 * @channels: The driver's ends.
 */
struct kpool_driver {
	struct kpool_agent agent;
	struct kpool_shared_heap *shared;
	struct kpool_handle *handle;
	size_t unit;
	unsigned long shift;
	spinlock_t lock;		/* covers @channels */
	struct list_head channels;
};

/* Gives NULL for anything but a pool from kpool_create_shared(). */
static inline struct kpool_driver *kpool_driver_of(const struct kpool *pool)
{
	struct kpool_agent *agent = kpool_agent_of(pool);

	return agent ? container_of(agent, struct kpool_driver, agent) : NULL;
}

/* The pool's address for a driver's pointer. For any other, that of offset 0. Any context. */
unsigned long kpool_driver_address(struct kpool_driver *driver, const void *memory);

/* Frees the driver's messages that have been released. Returns whether more may be. Any context. */
bool kpool_driver_take_releases(struct kpool_driver *driver);
/* Schedules the work of the driver's ends no more, and waits for it. */
void kpool_driver_stop_work(struct kpool_driver *driver);
/* Closes the driver's ends, and leaves each as a husk for kpool_channel_close(). */
void kpool_driver_end_channels(struct kpool_driver *driver);

#endif /* KPOOL_DEVICE_DRIVER_H */
