// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that passes frames to one process, on a channel or through a kfifo. Either way
 * a device is taken to have filled the frame, so the handler writes none of its bytes. The
 * kfifo has its best case: one reader and one writer, which need no lock.
 */
#include <linux/irq_work.h>
#include <linux/kfifo.h>
#include <linux/kpool.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "jobs.h"

#define BUFFER_BYTES SZ_16M

static struct kpool *pool;
static struct kpool_channel *sender;
static struct kfifo fifo;
static void *fifo_buffer;
static DECLARE_WAIT_QUEUE_HEAD(fifo_readers);

static unsigned int job;
static size_t job_size;
static bool job_done;

static bool send_frame(size_t size)
{
	void *frame = kpool_alloc(pool, size, GFP_ATOMIC);

	return frame && kpool_channel_send(sender, frame, size) == 1;
}

static bool fill_fifo(size_t size)
{
	if (kfifo_avail(&fifo) < size)
		return false;
	kfifo_dma_in_finish(&fifo, size);
	if (wq_has_sleeper(&fifo_readers))
		wake_up_interruptible(&fifo_readers);
	return true;
}

static void do_job(struct irq_work *unused)
{
	void *cell;

	switch (job) {
	case JOB_SEND_FRAME:
		job_done = send_frame(job_size);
		break;
	case JOB_FILL_FIFO:
		job_done = fill_fifo(job_size);
		break;
	case JOB_SHARED_CELL:
		cell = kpool_alloc(pool, job_size, GFP_ATOMIC);
		job_done = cell;
		kpool_free(pool, cell);
		break;
	case JOB_KMALLOC:
		cell = kmalloc(job_size, GFP_ATOMIC | __GFP_NOWARN);
		job_done = cell;
		kfree(cell);
		break;
	default:
		job_done = job == JOB_NOTHING;
	}
}

static DEFINE_IRQ_WORK(interrupt, do_job);

static long raise_interrupt(struct file *file, unsigned int command, unsigned long size)
{
	if (command == JOB_GET_HANDLE)
		return kpool_get_fd(pool, KPOOL_HANDLE_READ_ONLY);
	job = command;
	job_size = size;
	irq_work_queue(&interrupt);
	irq_work_sync(&interrupt);
	return job_done ? 0 : -ENOMEM;
}

static ssize_t read_fifo(struct file *file, char __user *user, size_t size, loff_t *unused)
{
	unsigned int copied;
	int err = kfifo_to_user(&fifo, user, size, &copied);

	return err ? err : (ssize_t)copied;
}

static const struct file_operations driver_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = raise_interrupt,
	.read = read_fifo,
};

static struct miscdevice driver_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &driver_fops,
};

static void free_buffers(void)
{
	kpool_channel_close(sender);
	kpool_destroy(pool);
	vfree(fifo_buffer);
}

static int __init load_driver(void)
{
	int err = -ENOMEM;

	fifo_buffer = vzalloc(BUFFER_BYTES);
	pool = kpool_create_shared("", &(struct kpool_config){ .reserve = BUFFER_BYTES });
	sender = kpool_channel_open(pool, BENCH_CHANNEL, NULL);
	if (fifo_buffer && !IS_ERR(sender))
		err = kfifo_init(&fifo, fifo_buffer, BUFFER_BYTES);
	err = err ?: misc_register(&driver_device);
	if (err)
		free_buffers();
	return err;
}

static void __exit unload_driver(void)
{
	misc_deregister(&driver_device);
	free_buffers();
}

module_init(load_driver);
module_exit(unload_driver);
MODULE_DESCRIPTION("The driver of kpool's benchmark of frames from an interrupt");
MODULE_LICENSE("GPL");
