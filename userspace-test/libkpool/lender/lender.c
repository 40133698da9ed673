// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that hands out handles from an ioctl of its own, for libkpool to adopt.
 * Its pool, and so the pool's name, go when its file is closed.
 */
#include <linux/fs.h>
#include <linux/kpool.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "lender.h"

static int lender_open(struct inode *inode, struct file *file)
{
	file->private_data = kpool_create_shared("lent", &(struct kpool_config){ .limit = SZ_4M });
	return PTR_ERR_OR_ZERO(file->private_data);
}

static int lender_release(struct inode *inode, struct file *file)
{
	kpool_destroy(file->private_data);
	return 0;
}

static int lender_send(struct kpool *pool, int byte)
{
	struct kpool_channel *channel = kpool_channel_open(pool, "test", NULL);
	int reached = -ENOMEM;
	void *cell;

	if (IS_ERR(channel))
		return PTR_ERR(channel);
	cell = kpool_alloc_aligned(pool, PAGE_SIZE, PAGE_SIZE, GFP_KERNEL);
	if (cell)
		reached = kpool_channel_send(channel, memset(cell, byte, PAGE_SIZE), PAGE_SIZE);
	if (reached < 0)
		kpool_free(pool, cell);
	kpool_channel_close(channel);
	return reached;
}

static long lender_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	if (command == LENDER_LEND)
		return kpool_get_fd(file->private_data, argument);
	return command == LENDER_SEND ? lender_send(file->private_data, argument) : -ENOTTY;
}

static const struct file_operations lender_fops = {
	.owner = THIS_MODULE,
	.open = lender_open,
	.release = lender_release,
	.unlocked_ioctl = lender_ioctl,
	.compat_ioctl = lender_ioctl,
};

static struct miscdevice lender_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "lender",
	.fops = &lender_fops,
	.mode = 0666,
};
module_misc_device(lender_device);

MODULE_DESCRIPTION("A driver that hands out handles, for libkpool's tests");
MODULE_LICENSE("GPL");
