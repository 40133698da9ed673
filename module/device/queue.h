/* SPDX-License-Identifier: GPL-2.0 */
/* What one subscriber has been sent. See queue.c. */
#ifndef KPOOL_DEVICE_QUEUE_H
#define KPOOL_DEVICE_QUEUE_H

#include <linux/kref.h>
#include <linux/nospec.h>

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

/* Returns NULL if the heap cannot pay for it. */
struct kpool_queue *kpool_queue_create(struct kpool_shared_heap *shared, u32 depth);
/* May destroy the heap, unless the caller has a reference to that. */
void kpool_queue_put(struct kpool_queue *queue);
/* @get returns a reference to the queue that is to be mapped, or NULL. @heap is an id. */
int kpool_queue_mmap(struct vm_area_struct *vma, u64 heap, struct kpool_queue *(*get)(void *arg),
		     void *arg);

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

#endif /* KPOOL_DEVICE_QUEUE_H */
