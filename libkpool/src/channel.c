// SPDX-License-Identifier: MIT
/*
 * The ends of channels. <linux/kpool.h> gives the protocol of a subscriber's queue, by
 * which a receive and a release need no system call. A send is one ioctl.
 *
 * An end is for one thread at a time, so it has no lock. It lies in a mapping of its own,
 * which fork() wipes, and an end of zeroes is a dead one: all calls on it give EBADF.
 * kpool_close() leaves its handle's ends dead too. The page before the end is not wiped,
 * and has what kpool_channel_close() needs to clear away even a dead one.
 *
 * The books' lock covers a handle's list of ends, which fork() also wipes.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache.h"

/* A longer bulk send needs malloc(). */
#define SHORT_BULK 64
/* This id's place is out of range, so no release matches it. */
#define NO_ID UINT64_MAX

/* What lies just before an end, on the page that fork() does not wipe. */
struct remains {
	size_t mapping_size;
	struct end_descriptor descriptor;
};

/* Two ends can give one id to different messages, so a release must match the ticket too. */
struct receipt {
	uint64_t id;
	uint64_t ticket;
};

struct kpool_channel {
	struct kpool *pool;
	int fd;
	bool sender;
	struct kpool_channel *next;

	/* The rest is a subscriber's. */
	const char *base;
	struct kpool_queue_header *queue;
	const struct kpool_queue_entry *entries;
	__u64 *releases;
	size_t mask;
	size_t released;
	uint64_t last_number;
	size_t places;
	/* By place: the messages that the program has. The others have NO_ID. */
	struct receipt unreleased[];
};

/* The cells of one send, with what it takes to put them back in the books if it fails. */
struct batch {
	struct kpool_ioc_parcel *parcels;
	uint64_t *offsets;
	/* A large cell has its size here, and any other its class. */
	uint32_t *sizes;
};

static struct remains *remains_of(const struct kpool_channel *channel)
{
	return (struct remains *)channel - 1;
}

/* The error for an end that is dead, or of the wrong kind for the call. */
static noinline int refuse_end(const struct kpool_channel *channel)
{
	if (!channel->pool)
		return refuse(EBADF,
			      "The end went with its handle, or stayed with the parent at fork()");
	return refuse(EBADF, channel->sender ? "The end is a sender, and cannot receive" :
					       "The end is a subscriber, and cannot send");
}

static int call_on_end(const struct kpool *pool, unsigned long request, int fd)
{
	struct kpool_ioc_on_end on_end = { .size = sizeof(on_end), .end = fd };

	return call(pool, request, &on_end);
}

static int read_options(struct kpool_ioc_end *request, const struct kpool_channel_options *options)
{
	if (!options)
		return 0;
	if (options->size < sizeof(*options))
		return refuse(
			EINVAL,
			"The options' size is not set to sizeof(struct kpool_channel_options)");
	if (options->size > (size_t)getpagesize())
		return refuse(E2BIG, "The options' size is over a page");
	for (size_t i = sizeof(*options); i < options->size; i++) {
		if (((const char *)options)[i])
			return refuse(E2BIG,
				      "The options set a field that this library does not know");
	}
	request->flags = options->flags;
	request->depth = options->depth;
	request->subscribers = options->subscribers;
	request->bytes = options->bytes;
	return 0;
}

static struct kpool_channel *map_end(size_t places)
{
	size_t page = getpagesize();
	size_t size = page + sizeof(struct kpool_channel) + places * sizeof(struct receipt);
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kpool_channel *channel;

	if (start == MAP_FAILED)
		return NULL;
	channel = (struct kpool_channel *)(start + page);
	if (madvise(channel, size - page, MADV_WIPEONFORK)) {
		munmap(start, size);
		return NULL;
	}
	remains_of(channel)->mapping_size = size;
	channel->places = places;
	while (places--)
		channel->unreleased[places].id = NO_ID;
	return channel;
}

static void unmap_end(struct kpool_channel *channel)
{
	munmap((char *)channel - getpagesize(), remains_of(channel)->mapping_size);
}

static int map_queue(struct kpool_channel *channel, size_t ring)
{
	void *queue = mmap(NULL, KPOOL_QUEUE_SIZE(ring), PROT_READ | PROT_WRITE, MAP_SHARED,
			   channel->fd, 0);

	if (queue == MAP_FAILED)
		return libkpool_mapping_error();
	channel->queue = queue;
	channel->entries = (struct kpool_queue_entry *)(channel->queue + 1);
	channel->releases = (__u64 *)(channel->entries + ring);
	channel->mask = ring - 1;
	return 0;
}

/* The ioctl closes the end even if a child has inherited its descriptor. @pool may be NULL. */
static void close_in_kernel(struct kpool_channel *channel, struct kpool *pool)
{
	struct end_descriptor *descriptor = &remains_of(channel)->descriptor;
	bool closed = pool && !call_on_end(pool, KPOOL_IOC_CLOSE_END, READ_ONCE(descriptor->fd));

	libkpool_close_end_descriptor(descriptor, closed);
}

static int open_in_kernel(struct kpool_channel *channel, struct kpool *pool,
			  struct kpool_ioc_end *request)
{
	int error =
		call(pool, channel->sender ? KPOOL_IOC_OPEN_SENDER : KPOOL_IOC_SUBSCRIBE, request);

	if (error)
		return error;
	error = libkpool_take_end_descriptor(&remains_of(channel)->descriptor, request->fd);
	channel->fd = remains_of(channel)->descriptor.fd;
	if (!error && !channel->sender)
		error = map_queue(channel, request->ring);
	if (error)
		close_in_kernel(channel, pool);
	return error;
}

static int open_end(struct kpool_channel **result, struct kpool *pool, const char *name,
		    const struct kpool_channel_options *options, bool sender)
{
	struct kpool_ioc_end request = { .size = sizeof(request) };
	struct kpool_channel *channel;
	int error = read_options(&request, options);
	size_t depth = request.depth ?: KPOOL_DEPTH_DEFAULT;

	*result = NULL;
	if (error)
		return error;
	if (libkpool_copy_name(request.name, name))
		return -EINVAL;
	if (depth > KPOOL_DEPTH_MAX)
		return refuse(EINVAL, "The depth is over 4096");
	channel = map_end(sender ? 0 : depth + KPOOL_SPARE_PLACES);
	if (!channel)
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	channel->sender = sender;
	error = open_in_kernel(channel, pool, &request);
	if (error == -ENOMEM) {
		libkpool_caches_reclaim(pool);
		error = open_in_kernel(channel, pool, &request);
	}
	if (error) {
		unmap_end(channel);
		return error;
	}

	channel->pool = pool;
	channel->base = pool->head.base;
	pthread_mutex_lock(&pool->books.lock);
	channel->next = pool->channels;
	pool->channels = channel;
	pthread_mutex_unlock(&pool->books.lock);
	*result = channel;
	return 0;
}

int kpool_channel_open(struct kpool_channel **channel, struct kpool *pool, const char *name,
		       const struct kpool_channel_options *options)
{
	return open_end(channel, pool, name, options, true);
}

int kpool_channel_subscribe(struct kpool_channel **channel, struct kpool *pool, const char *name,
			    const struct kpool_channel_options *options)
{
	return open_end(channel, pool, name, options, false);
}

static void kill_end(struct kpool_channel *channel)
{
	if (channel->queue)
		munmap(channel->queue, KPOOL_QUEUE_SIZE(channel->mask + 1));
	*channel = (struct kpool_channel){ 0 };
}

void libkpool_channels_abandon(struct kpool *pool)
{
	while (pool->channels) {
		struct kpool_channel *channel = pool->channels;

		pool->channels = channel->next;
		kill_end(channel);
	}
}

static void delist_end(struct kpool *pool, const struct kpool_channel *channel)
{
	struct kpool_channel **link = &pool->channels;

	pthread_mutex_lock(&pool->books.lock);
	while (*link != channel)
		link = &(*link)->next;
	*link = channel->next;
	pthread_mutex_unlock(&pool->books.lock);
}

void kpool_channel_close(struct kpool_channel *channel)
{
	int saved = errno;

	if (!channel)
		return;
	close_in_kernel(channel, channel->pool);
	if (channel->pool) {
		delist_end(channel->pool, channel);
		kill_end(channel);
	}
	unmap_end(channel);
	errno = saved;
}

int kpool_channel_fd(const struct kpool_channel *channel)
{
	return channel->pool ? channel->fd : refuse_end(channel);
}

/* Takes a cell from the program. It is still in the books. */
static always_inline bool strike_cell(struct kpool *pool, uint64_t offset, uint32_t *size)
{
	union record *record;
	size_t cls;

	if (!books_strike(&pool->books, offset, !single_threaded(), &cls, &record) ||
	    cls == CLASS_NONE)
		return false;
	*size = cls == CLASS_LARGE ? libkpool_books_large_size(&pool->books, offset) : cls;
	return true;
}

static unsigned int class_by_saved_size(uint32_t size)
{
	return min_size(size, CLASS_LARGE);
}

/* The books have just had room for it, so only another thread's growth can make this fail. */
static noinline void take_cell_back(struct kpool *pool, uint64_t offset, uint32_t size)
{
	unsigned int cls = class_by_saved_size(size);
	union record *record;

	if (!libkpool_books_add(&pool->books, cls, &offset, 1, &record))
		return;
	if (cls == CLASS_LARGE)
		libkpool_books_set_large_size(&pool->books, offset, size);
	books_enter(record, cls);
}

/*
 * A cell that has been sent may be freed and granted to another thread before the call
 * returns. So the cells leave the books first, and those that were not sent come back.
 */
static always_inline int send_batch(struct kpool_channel *channel, const struct batch *batch,
				    size_t count, int timeout_ms, struct kpool_ioc_send *request)
{
	struct kpool *pool = channel->pool;
	int error;

	if (count == 1)
		libkpool_books_remove_one(&pool->books, class_by_saved_size(*batch->sizes),
					  *batch->offsets);
	for (size_t first = 0, next = 1; count > 1 && first < count; first = next++) {
		while (next < count && batch->sizes[next] == batch->sizes[first])
			next++;
		libkpool_books_remove(&pool->books, class_by_saved_size(batch->sizes[first]),
				      batch->offsets + first, next - first);
	}
	*request = (struct kpool_ioc_send){
		.size = sizeof(*request),
		.count = count,
		.entries = (uintptr_t)batch->parcels,
		.timeout_ns = timeout_in_ns(timeout_ms),
		.end = channel->fd,
	};
	error = call(pool, KPOOL_IOC_SEND, request);
	for (size_t i = request->done; unlikely(error) && i < count; i++)
		take_cell_back(pool, batch->offsets[i], batch->sizes[i]);
	return error;
}

int kpool_channel_send(struct kpool_channel *channel, void *cell, size_t length, int timeout_ms)
{
	struct kpool_ioc_parcel parcel;
	struct kpool_ioc_send request;
	uint64_t offset;
	uint32_t size;
	const struct batch one = { &parcel, &offset, &size };

	if (unlikely(!channel->sender))
		return refuse_end(channel);
	offset = offset_of(channel->pool, cell);
	if (unlikely(!strike_cell(channel->pool, offset, &size)))
		return libkpool_not_in_books(channel->pool, cell);
	parcel = (struct kpool_ioc_parcel){ offset, length };
	return send_batch(channel, &one, 1, timeout_ms, &request) ?: (int)request.reached;
}

static int strike_and_send(struct kpool_channel *channel, const struct batch *batch, size_t count,
			   void *const *cells, const size_t *lengths, int timeout_ms, size_t *done)
{
	struct kpool *pool = channel->pool;
	struct kpool_ioc_send request;
	size_t good;
	int error;

	for (good = 0; good < count; good++) {
		uint64_t offset = offset_of(pool, cells[good]);

		if (!strike_cell(pool, offset, &batch->sizes[good]))
			break;
		batch->offsets[good] = offset;
		batch->parcels[good] = (struct kpool_ioc_parcel){ offset, lengths[good] };
	}
	error = send_batch(channel, batch, good, timeout_ms, &request);
	if (done)
		*done = request.done;
	return error ?: (good < count ? libkpool_not_in_books(pool, cells[good]) : 0);
}

int kpool_channel_send_bulk(struct kpool_channel *channel, size_t count, void *const *cells,
			    const size_t *lengths, int timeout_ms, size_t *done)
{
	struct kpool_ioc_parcel parcels[SHORT_BULK];
	uint64_t offsets[SHORT_BULK];
	uint32_t sizes[SHORT_BULK];
	struct batch batch = { parcels, offsets, sizes };
	int error;

	if (done)
		*done = 0;
	if (!channel->sender)
		return refuse_end(channel);
	if (count > KPOOL_ARRAY_MAX)
		return refuse(EINVAL, "One call can send at most 2^20 cells");
	if (count > SHORT_BULK) {
		batch.parcels =
			malloc(count * (sizeof(*parcels) + sizeof(*offsets) + sizeof(*sizes)));
		if (!batch.parcels)
			return refuse(ENOMEM, NO_PRIVATE_MEMORY);
		batch.offsets = (uint64_t *)(batch.parcels + count);
		batch.sizes = (uint32_t *)(batch.offsets + count);
	}
	error = strike_and_send(channel, &batch, count, cells, lengths, timeout_ms, done);
	if (count > SHORT_BULK)
		free(batch.parcels);
	return error;
}

/* Returns false if no message waits, or if the oldest was replaced just now. */
static always_inline bool take_message(struct kpool_channel *channel, struct kpool_message *message)
{
	struct kpool_queue_header *queue = channel->queue;
	__u64 head = load_acquire(queue->head);
	const struct kpool_queue_entry *entry = &channel->entries[head & channel->mask];
	struct kpool_queue_entry copy;

	if (head == load_acquire(queue->tail))
		return false;
	copy = *entry;
	if (unlikely(!__sync_bool_compare_and_swap(&queue->head, head, head + 1)))
		return false;
	/* Only a stray write to the queue gives a place that is out of range. */
	if (likely(KPOOL_ID_PLACE(copy.id) < channel->places))
		channel->unreleased[KPOOL_ID_PLACE(copy.id)] =
			(struct receipt){ copy.id, copy.ticket };
	*message = (struct kpool_message){
		.data = channel->base + copy.offset,
		.length = copy.length,
		.ref = { copy.offset, copy.ticket, copy.bytes },
		.missed = copy.number - channel->last_number - 1,
		.id = copy.id,
	};
	channel->last_number = copy.number;
	return true;
}

/* The hangup is read before the queue, so that a sender's last message comes before it. */
static int take_message_or_hangup(struct kpool_channel *channel, struct kpool_message *message)
{
	struct kpool_queue_header *queue = channel->queue;
	uint64_t hangup = load_acquire(queue->hangup);

	while (load_acquire(queue->head) != load_acquire(queue->tail)) {
		if (take_message(channel, message))
			return 0;
	}
	if (READ_ONCE(queue->closed))
		return refuse(EBADF, "The end has been closed");
	if (!hangup || hangup == queue->hangup_seen)
		return refuse(EAGAIN, "No message is waiting");
	store_release(queue->hangup_seen, hangup);
	return refuse(EPIPE, "The channel's last sender has gone");
}

/* The kernel may wake the caller for a message or a hangup that has gone by the time it looks. */
static noinline int await_message(struct kpool_channel *channel, struct kpool_message *message,
				  int timeout_ms)
{
	struct kpool_ioc_on_end request = {
		.size = sizeof(request),
		.end = channel->fd,
		.timeout_ns = timeout_in_ns(timeout_ms),
	};
	int error;

	while ((error = take_message_or_hangup(channel, message)) == -EAGAIN && timeout_ms) {
		error = call(channel->pool, KPOOL_IOC_AWAIT, &request);
		if (error)
			break;
	}
	return error;
}

int kpool_channel_receive(struct kpool_channel *channel, struct kpool_message *message,
			  int timeout_ms)
{
	if (unlikely(!channel->queue))
		return refuse_end(channel);
	if (unlikely(timeout_ms < -1))
		return refuse(EINVAL, BAD_TIMEOUT);
	return likely(take_message(channel, message)) ? 0 :
							await_message(channel, message, timeout_ms);
}

/* If this fails the message is released all the same, and the waiter will look again. */
static noinline int nudge_waiters(const struct kpool_channel *channel)
{
	call_on_end(channel->pool, KPOOL_IOC_NUDGE, channel->fd);
	return 0;
}

static noinline int refuse_release(const struct kpool_channel *channel)
{
	if (!channel->queue)
		return refuse_end(channel);
	return refuse(EINVAL, "The message has been released already, or is another end's");
}

int kpool_channel_release(struct kpool_channel *channel, const struct kpool_message *message)
{
	uint64_t id = message->id;
	size_t place = KPOOL_ID_PLACE(id);

	if (unlikely(place >= channel->places || channel->unreleased[place].id != id ||
		     channel->unreleased[place].ticket != message->ref.ticket))
		return refuse_release(channel);
	channel->unreleased[place].id = NO_ID;
	__atomic_store_n(&channel->releases[channel->released++ & channel->mask], id,
			 __ATOMIC_SEQ_CST);
	if (unlikely(__atomic_load_n(&channel->queue->wanted, __ATOMIC_SEQ_CST)))
		return nudge_waiters(channel);
	return 0;
}
