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
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "shared_heap.h"

/*
 * A queue is what one subscriber has been sent, twice over. One copy lies in pages
 * that the subscriber maps, so that it can receive and release with no system call;
 * <uapi/linux/kpool.h> gives that protocol. The subscriber may write anything there.
 * The other copy is the kernel's own, an array of deliveries, and only it decides
 * what is freed. All of both is allocated at the start, so a send allocates nothing.
 *
 * The kernel reads three things from the pages, each once for each decision. A
 * release counts only if it is the id of a delivery that this queue has. The head
 * only chooses which of this queue's deliveries a lossy sender replaces. And the
 * head and the hangup that was seen decide whether this subscriber is woken.
 *
 * The lock of the subscriber's channel covers a queue, and channel.h has the steps
 * that are taken under it. The pages are mapped by frame number, so that nothing can
 * pin them, and they stay charged to the heap until their last mapping has gone.
 */

#define QUEUE_VM_FLAGS (VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP)

/* An inverted place must be no place. */
static_assert(KPOOL_DEPTH_MAX + KPOOL_SPARE_PLACES <= KPOOL_ID_PLACE(~0U) / 2);

static size_t mapped_size(u32 ring)
{
	return PAGE_ALIGN(KPOOL_QUEUE_SIZE(ring));
}

/* The struct, its deliveries and its order lie in one record. */
static size_t record_size(u32 ring, u32 places)
{
	return sizeof(struct kpool_queue) + places * sizeof(struct kpool_delivery) +
	       ring * sizeof(u16);
}

static void *alloc_queue_pages(struct kpool_payer *payer, size_t size)
{
	struct kpool_bill bill;
	void *pages;

	if (!kpool_payer_charge(payer, size, KPOOL_FOR_MEMORY))
		return NULL;
	kpool_bill_open(&bill, payer, size);
	pages = __vmalloc(size, KPOOL_GFP | __GFP_ZERO);
	kpool_bill_close(&bill);
	if (!pages)
		kpool_payer_uncharge(payer, size);
	return pages;
}

/* Returns NULL if the heap cannot pay for it. */
static struct kpool_queue *create_queue(struct kpool_shared_heap *shared, u32 depth)
{
	u32 ring = roundup_pow_of_two(depth), places = depth + KPOOL_SPARE_PLACES;
	size_t size = record_size(ring, places);
	struct kpool_queue *queue = kpool_record_alloc(&shared->payer, size, KPOOL_FOR_MEMORY);

	if (!queue)
		return NULL;
	memset(queue, 0, size);
	queue->header = alloc_queue_pages(&shared->payer, mapped_size(ring));
	if (!queue->header) {
		kpool_record_free(&shared->payer, queue, size);
		return NULL;
	}
	queue->entries = (struct kpool_queue_entry *)(queue->header + 1);
	queue->releases = (u64 *)(queue->entries + ring);
	queue->mask = ring - 1;
	queue->places = places;
	queue->deliveries = (struct kpool_delivery *)(queue + 1);
	queue->order = (u16 *)(queue->deliveries + places);
	while (places--) {
		queue->deliveries[places].id = ~(u64)places;
		queue->deliveries[places].next = queue->unused;
		queue->unused = &queue->deliveries[places];
	}
	kref_init(&queue->refs);
	refcount_inc(&shared->users);
	queue->shared = shared;
	return queue;
}

static void destroy_queue(struct kref *refs)
{
	struct kpool_queue *queue = container_of(refs, struct kpool_queue, refs);
	struct kpool_shared_heap *shared = queue->shared;
	u32 ring = queue->mask + 1;

	vfree(queue->header);
	kpool_payer_uncharge(&shared->payer, mapped_size(ring));
	kpool_record_free(&shared->payer, queue, record_size(ring, queue->places));
	kpool_shared_heap_put(shared);
}

/* May destroy the heap, unless the caller has a reference to that. */
static void put_queue(struct kpool_queue *queue)
{
	kref_put(&queue->refs, destroy_queue);
}

static vm_fault_t queue_fault(struct vm_fault *vmf)
{
	struct kpool_queue *queue = vmf->vma->vm_private_data;

	if (vmf->pgoff >= mapped_size(queue->mask + 1) >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(vmf->vma, vmf->address,
			      vmalloc_to_pfn((void *)queue->header + (vmf->pgoff << PAGE_SHIFT)));
}

static const struct vm_operations_struct queue_vm_ops = {
	.fault = queue_fault,
};

static int release_queue_file(struct inode *inode, struct file *file)
{
	if (file->private_data)
		put_queue(file->private_data);
	return 0;
}

/* With a file of its own, a mapping neither keeps its end nor puts the heap under mmap_lock. */
static const struct file_operations queue_fops = {
	.owner = THIS_MODULE,
	.release = release_queue_file,
};

/* Returns a reference, or NULL for a sender or a closed end. */
static struct kpool_queue *get_queue(struct kpool_end *end)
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

int kpool_end_mmap(struct kpool_end *end, struct vm_area_struct *vma)
{
	char name[sizeof("[kpool-queue:18446744073709551615]")];
	struct kpool_queue *queue;
	struct file *file;
	int err;

	err = vma->vm_pgoff ? -EINVAL : kpool_mapping_restrict(vma, true);
	if (err)
		return err;
	snprintf(name, sizeof(name), "[kpool-queue:%llu]", end->channel->heap);
	file = anon_inode_getfile(name, &queue_fops, NULL, O_RDWR);
	if (IS_ERR(file))
		return PTR_ERR(file);
	queue = get_queue(end);
	file->private_data = queue;
	if (!queue) {
		err = -EBADF;
	} else if (vma->vm_end - vma->vm_start != mapped_size(queue->mask + 1)) {
		err = -EINVAL;
	} else {
		kpool_vm_flags_mod(vma, QUEUE_VM_FLAGS, 0);
		vma->vm_ops = &queue_vm_ops;
		vma->vm_private_data = queue;
		vma_set_file(vma, file);
	}
	fput(file);
	return err;
}

/* Opening and closing */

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
		end->queue = create_queue(shared, end->depth);
		if (!end->queue)
			goto free;
	}

	mutex_lock(&shared->channels.lock);
	err = join_channel(end, handle, config->name);
	mutex_unlock(&shared->channels.lock);
	if (!err)
		return end;
	if (end->queue)
		put_queue(end->queue);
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
		put_queue(queue);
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
