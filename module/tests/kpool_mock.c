// SPDX-License-Identifier: GPL-2.0
/*
 * A driver with no device, which makes its calls on a shared pool when a test tells it
 * to. Each open file is one such driver, with a pool, a sender and a subscriber. Its
 * mutex covers the ioctls. The timer has cells of its own, which nothing else touches.
 */
#include <linux/dma-buf.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/kpool.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "kpool_mock.h"
#include "pattern.h"

#define TIMER_PERIOD	(3 * NSEC_PER_MSEC)
#define TIMER_CELLS	8

struct mock {
	struct mutex lock;		/* covers the ioctls */
	struct kpool *pool;
	struct kpool_channel *sender, *subscriber;
	struct kpool_message message;

	/* What the next interrupt is to do, and what it did. */
	struct irq_work interrupt;
	struct mock_call order;
	void **burst;			/* NULL if the cells are to be sent */
	unsigned int served;

	struct hrtimer timer;
	struct rnd_state random;
	struct timer_cell {
		u8 *memory;
		size_t size;
	} cells[TIMER_CELLS];
	struct kpool_message messages[TIMER_CELLS];
	atomic_t delivered, received;
};

static void serve_order(struct irq_work *interrupt)
{
	struct mock *mock = container_of(interrupt, struct mock, interrupt);

	for (mock->served = 0; mock->served < mock->order.count; mock->served++) {
		u64 *cell = kpool_alloc(mock->pool, mock->order.size, GFP_ATOMIC);

		if (ZERO_OR_NULL_PTR(cell))
			break;
		*cell = mock->served;
		if (mock->burst)
			mock->burst[mock->served] = cell;
		else
			WARN_ON(kpool_channel_send(mock->sender, cell, mock->order.size) < 0);
	}
	if (mock->burst)
		WARN_ON(kpool_free_bulk(mock->pool, mock->served, mock->burst));
}

static int interrupt_for(struct mock *mock, const struct mock_call *call, bool burst)
{
	mock->order = *call;
	mock->burst = burst ? kvcalloc(call->count, sizeof(*mock->burst), GFP_KERNEL) : NULL;
	if (burst && !mock->burst)
		return -ENOMEM;
	irq_work_queue(&mock->interrupt);
	irq_work_sync(&mock->interrupt);
	kvfree(mock->burst);
	return mock->served;
}

static void replace_timer_cell(struct mock *mock, struct timer_cell *cell)
{
	if (cell->memory) {
		int result;

		WARN_ON(kpool_cell_size(mock->pool, cell->memory) < (ssize_t)cell->size);
		WRITE_ONCE(cell->memory[0], 1);
		WRITE_ONCE(cell->memory[cell->size - 1], 1);
		if (random_below(&mock->random, 4))
			result = kpool_channel_send(mock->sender, cell->memory, cell->size);
		else if (random_below(&mock->random, 2))
			result = kpool_free(mock->pool, cell->memory);
		else
			result = kpool_free_rcu(mock->pool, cell->memory);
		WARN_ON(result < 0);
		atomic_add(result, &mock->delivered);
	}
	cell->size = random_below(&mock->random, 4) ? random_size(&mock->random, 16) : PAGE_SIZE;
	cell->memory = kpool_alloc(mock->pool, cell->size, GFP_ATOMIC);
}

static void touch_message(const struct kpool_message *message)
{
	const u8 *data = message->data;

	if (message->length) {
		READ_ONCE(data[0]);
		READ_ONCE(data[message->length - 1]);
	}
}

static void replace_timer_message(struct mock *mock, struct kpool_message *message)
{
	int err;

	if (message->data) {
		touch_message(message);
		WARN_ON(kpool_channel_release(mock->subscriber, message));
	}
	*message = (struct kpool_message){};
	err = kpool_channel_receive(mock->subscriber, message, 0);
	WARN_ON(err && err != -EAGAIN && err != -EPIPE);
	touch_message(message);
	atomic_add(!err, &mock->received);
}

static enum hrtimer_restart make_traffic(struct hrtimer *timer)
{
	struct mock *mock = container_of(timer, struct mock, timer);
	unsigned int slot = random_below(&mock->random, TIMER_CELLS);
	ktime_t begun = ktime_get(), now;

	replace_timer_cell(mock, &mock->cells[slot]);
	replace_timer_message(mock, &mock->messages[slot]);
	/* On a slow machine the steps are fewer, or they would starve the processes. */
	now = ktime_get();
	hrtimer_set_expires(timer, now + clamp_t(s64, 16 * (now - begun), TIMER_PERIOD,
						 16 * TIMER_PERIOD));
	return HRTIMER_RESTART;
}

static void destroy_mock_pool(struct mock *mock)
{
	hrtimer_cancel(&mock->timer);
	kpool_destroy(mock->pool);
	kpool_channel_close(mock->sender);
	kpool_channel_close(mock->subscriber);
	mock->pool = NULL;
	mock->sender = NULL;
	mock->subscriber = NULL;
}

static int create_mock_pool(struct mock *mock, const void __user *user)
{
	struct mock_config asked;
	int err;

	if (copy_from_user(&asked, user, sizeof(asked)))
		return -EFAULT;
	asked.name[sizeof(asked.name) - 1] = '\0';
	mock->pool = kpool_create_shared(asked.name, &(struct kpool_config){
		.limit = asked.limit,
		.reserve = asked.reserve,
		.hold_cap = asked.hold_cap,
		.mode = asked.mode,
		.group = make_kgid(&init_user_ns, asked.group),
	});
	mock->sender = kpool_channel_open(mock->pool, MOCK_OUT,
					  &(struct kpool_channel_config){ .depth = asked.depth });
	mock->subscriber = kpool_channel_subscribe(mock->pool, MOCK_IN, NULL);
	err = PTR_ERR_OR_ZERO(mock->pool) ?: PTR_ERR_OR_ZERO(mock->sender) ?:
	      PTR_ERR_OR_ZERO(mock->subscriber);
	if (err)
		destroy_mock_pool(mock);
	return err;
}

/* It finds a process's cells too. */
static void *memory_at(struct kpool *pool, u64 offset)
{
	struct kpool_chunk_info chunk = {};

	while (kpool_next_chunk(pool, &chunk)) {
		u64 inside = offset - kpool_offset(pool, chunk.start);

		if (inside < chunk.size)
			return chunk.start + inside;
	}
	return NULL;
}

static int export_to_process(struct mock *mock, void *cell, unsigned int flags)
{
	struct dma_buf *buffer = kpool_export(mock->pool, cell, flags);
	int fd;

	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	fd = dma_buf_fd(buffer, O_CLOEXEC);
	if (fd < 0)
		dma_buf_put(buffer);
	return fd;
}

static int obey_call(struct mock *mock, unsigned int command, struct mock_call *call)
{
	void *cell = call->offset ? memory_at(mock->pool, call->offset) : NULL;
	int err;

	switch (command) {
	case MOCK_GET_FD:
		return kpool_get_fd(mock->pool, call->flags);
	case MOCK_ALLOC:
		cell = kpool_alloc(mock->pool, call->size, GFP_KERNEL);
		if (ZERO_OR_NULL_PTR(cell))
			return -ENOMEM;
		call->offset = kpool_offset(mock->pool, memset(cell, 'd', call->size));
		return 0;
	case MOCK_FREE:
		return cell ? kpool_free(mock->pool, cell) : -ENXIO;
	case MOCK_SEND:
		return kpool_channel_send(mock->sender, cell, call->size);
	case MOCK_EXPORT:
		return export_to_process(mock, cell, call->flags);
	case MOCK_RECEIVE:
		err = kpool_channel_receive(mock->subscriber, &mock->message, 0);
		if (err)
			return err;
		call->offset = kpool_offset(mock->pool, mock->message.data);
		call->size = mock->message.length;
		return *(const u8 *)mock->message.data;
	case MOCK_RELEASE:
		return kpool_channel_release(mock->subscriber, &mock->message);
	case MOCK_LOCATE:
		if (!cell)
			return -ENXIO;
		call->size = is_vmalloc_addr(cell) ? vmalloc_to_pfn(cell) : PHYS_PFN(__pa(cell));
		return 0;
	case MOCK_FRAMES:
	case MOCK_BURST:
		return interrupt_for(mock, call, command == MOCK_BURST);
	case MOCK_START:
		hrtimer_cancel(&mock->timer);
		prandom_seed_state(&mock->random, call->size);
		hrtimer_start(&mock->timer, TIMER_PERIOD, HRTIMER_MODE_REL);
		return 0;
	case MOCK_TALLY:
		call->size = atomic_read(&mock->delivered);
		call->count = atomic_read(&mock->received);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int obey_ioctl(struct mock *mock, unsigned int command, void __user *user)
{
	struct mock_call call;
	int result;

	if (command == MOCK_CREATE)
		return mock->pool ? -EBADFD : create_mock_pool(mock, user);
	if (!mock->pool)
		return -EBADFD;
	if (copy_from_user(&call, user, sizeof(call)))
		return -EFAULT;
	result = obey_call(mock, command, &call);
	/* A descriptor cannot be taken back. */
	if (command == MOCK_GET_FD || command == MOCK_EXPORT)
		return result;
	return copy_to_user(user, &call, sizeof(call)) ? -EFAULT : result;
}

static long mock_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct mock *mock = file->private_data;
	int result;

	mutex_lock(&mock->lock);
	result = obey_ioctl(mock, command, (void __user *)argument);
	mutex_unlock(&mock->lock);
	return result;
}

static int mock_open(struct inode *inode, struct file *file)
{
	struct mock *mock = kzalloc(sizeof(*mock), GFP_KERNEL);

	if (!mock)
		return -ENOMEM;
	mutex_init(&mock->lock);
	init_irq_work(&mock->interrupt, serve_order);
	kpool_hrtimer_setup(&mock->timer, make_traffic, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	file->private_data = mock;
	return 0;
}

static int mock_release(struct inode *inode, struct file *file)
{
	struct mock *mock = file->private_data;

	destroy_mock_pool(mock);
	/* On PREEMPT_RT an irq_work's thread still touches it for a moment after the sync. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		synchronize_rcu_expedited();
	kfree(mock);
	return 0;
}

static const struct file_operations mock_fops = {
	.owner = THIS_MODULE,
	.open = mock_open,
	.release = mock_release,
	.unlocked_ioctl = mock_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice mock_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &mock_fops,
};
module_misc_device(mock_device);

MODULE_INFO(import_ns, "DMA_BUF");
MODULE_DESCRIPTION("A driver with a shared pool and no device, for kpool's tests");
MODULE_LICENSE("GPL");
