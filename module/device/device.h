/* SPDX-License-Identifier: GPL-2.0 */
/* The ways into a shared heap: /dev/kpool with its ioctls, a driver's calls, and dma-bufs. */
#ifndef KPOOL_DEVICE_DEVICE_H
#define KPOOL_DEVICE_DEVICE_H

#include <linux/compiler.h>
#include <linux/uaccess.h>
#include <uapi/linux/kpool.h>

#include "shared_heap.h"

int __must_check kpool_device_init(void);
void kpool_device_exit(void);

/* Returns NULL if @file is no handle. */
struct kpool_handle *kpool_handle_in_file(const struct file *file);

/*
 * What the ioctls' handlers share. The dispatcher in device.c has checked the
 * handle's state, the struct's size and the flags before a handler runs.
 *
 * No handler touches user memory under a lock, since a process can stall a fault
 * for ever. So a reply can fail after the work is done. A handler that can undo
 * its work does so then. One that cannot also replies once before it starts, to
 * prove that the buffer is writable.
 */

/* Entries of an array that are copied, and worked on under one lock, at a time. */
#define KPOOL_BATCH 32U

union kpool_args {
	struct kpool_ioc_plain plain;
	struct kpool_ioc_open open;
	struct kpool_ioc_new_handle new_handle;
	struct kpool_ioc_info info;
	struct kpool_ioc_check check;
	struct kpool_ioc_alloc alloc;
	/* A cell on its own stack would cost KPOOL_IOC_ALLOC a second stack canary. */
	struct {
		struct kpool_ioc_alloc request;
		struct kpool_owned_cell cell;
	} taken;
	struct kpool_ioc_free free;
	struct kpool_ioc_alloc_array alloc_array;
	struct kpool_ioc_array array;
	struct kpool_ioc_cell cell;
	struct kpool_ioc_root root;
	struct kpool_ioc_gc_mark gc_mark;
	struct kpool_ioc_gc_sweep gc_sweep;
	struct kpool_ioc_mark mark;
	struct kpool_ioc_journal journal;
	struct kpool_ioc_unlink unlink;
	struct kpool_ioc_limit limit;
	struct kpool_ioc_refusal refusal;
	struct kpool_ioc_trim_heap trim_heap;
	struct kpool_ioc_export export;
	struct kpool_ioc_end end;
	struct kpool_ioc_send send;
	struct kpool_ioc_on_end on_end;
	struct kpool_ioc_alloc_wait alloc_wait;
	u64 words[sizeof(struct kpool_ioc_info) / sizeof(u64)];
};

/* @args is a copy of @user, and only the ioctl's own member of it is initialized. */
typedef int kpool_ioctl_fn(struct kpool_handle *handle, union kpool_args *args,
			   union kpool_args __user *user);

/* ioctl_alloc.c */
kpool_ioctl_fn kpool_ioctl_alloc, kpool_ioctl_alloc_array, kpool_ioctl_free,
	kpool_ioctl_free_array, kpool_ioctl_cell_size, kpool_ioctl_grow;
/* ioctl_channel.c */
kpool_ioctl_fn kpool_ioctl_open_sender, kpool_ioctl_subscribe, kpool_ioctl_send, kpool_ioctl_await,
	kpool_ioctl_nudge, kpool_ioctl_close_end, kpool_ioctl_alloc_wait;
/* export.c */
kpool_ioctl_fn kpool_ioctl_export;
/* ioctl_heap.c */
kpool_ioctl_fn kpool_ioctl_open, kpool_ioctl_new_handle, kpool_ioctl_info, kpool_ioctl_check,
	kpool_ioctl_trim, kpool_ioctl_refusal, kpool_ioctl_unlink, kpool_ioctl_set_limit,
	kpool_ioctl_trim_heap;
/* journal.c */
kpool_ioctl_fn kpool_ioctl_journal, kpool_ioctl_keep_private, kpool_ioctl_free_kept;
/* ioctl_share.c */
kpool_ioctl_fn kpool_ioctl_share, kpool_ioctl_hold, kpool_ioctl_drop, kpool_ioctl_keep,
	kpool_ioctl_unkeep, kpool_ioctl_lookup, kpool_ioctl_get_root, kpool_ioctl_set_root,
	kpool_ioctl_gc_begin, kpool_ioctl_gc_abort, kpool_ioctl_gc_mark, kpool_ioctl_gc_sweep,
	kpool_ioctl_save, kpool_ioctl_rewind, kpool_ioctl_reset;

#define kpool_reply(to, from) (copy_to_user(&(to), &(from), sizeof(from)) ? -EFAULT : 0)

static inline u64 __user *kpool_word_at(u64 array, u32 index)
{
	return (u64 __user *)u64_to_user_ptr(array) + index;
}

/* For a few words this is much cheaper than copy_from_user(). Returns how many it could read. */
static __always_inline unsigned int kpool_read_words(u64 *to, const u64 __user *from,
						     unsigned int count)
{
	unsigned long i = 0;

	if (!user_read_access_begin(from, count * sizeof(*from)))
		return 0;
#pragma GCC unroll 5
	for (; i < count; i++)
		unsafe_get_user(to[i], &from[i], out);
out:
	user_read_access_end();
	return i;
}

/* Between two batches of an array. */
static inline int kpool_breathe(void)
{
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/* Calls @step, which advances request->done or fails, until the array is finished. */
static __always_inline int kpool_run_array(struct kpool_handle *handle,
					   struct kpool_ioc_array *request,
					   union kpool_args __user *user,
					   int (*step)(struct kpool_handle *handle,
						       struct kpool_ioc_array *request))
{
	int err;

	if (request->count > KPOOL_ARRAY_MAX)
		return -EINVAL;
	request->done = 0;
	err = put_user(0, &user->array.done);
	while (!err && request->done < request->count) {
		err = step(handle, request);
		if (!err && request->done < request->count)
			err = kpool_breathe();
	}
	return put_user(request->done, &user->array.done) ?: err;
}

/* export.c: a shared pool's cells, as devices and other drivers get them */

/* As kpool_sg_table(), for a cell of @size bytes in a fixed window. */
int kpool_describe_for_dma(const void *cell, size_t size, struct device *dev,
			   struct sg_table *table, gfp_t gfp);

/* These two sleep, and give the errnos of KPOOL_IOC_EXPORT. */

/* The dma-buf holds a shared cell or a message, under @handle's hold cap. */
struct dma_buf *kpool_export_shared(struct kpool_handle *handle, const struct kpool_ioc_ref *ref,
				    bool writable);
/* The dma-buf becomes the one holder of a pending cell, which is left so on failure. */
struct dma_buf *kpool_export_pending(struct kpool_shared_heap *shared,
				     const struct kpool_owned_cell *cell, bool writable);

/* driver.c and driver_channel.c: a driver as one of a shared pool's owners */

/**
 * struct kpool_driver - The driver's part of a pool from kpool_create_shared().
 * @agent: What stands for it towards the pool.
 * @shared: The heap.
 * @handle: The driver's, which has no file. It keeps the heap.
 * @lock: Covers @channels. It is taken with interrupts off, before a channel's own.
 * @channels: The driver's ends.
 */
struct kpool_driver {
	struct kpool_agent agent;
	struct kpool_shared_heap *shared;
	struct kpool_handle *handle;
	spinlock_t lock;		/* covers @channels */
	struct list_head channels;
};

/* Gives NULL for anything but a pool from kpool_create_shared(). */
static inline struct kpool_driver *kpool_driver_of(const struct kpool *pool)
{
	struct kpool_agent *agent = kpool_agent_of(pool);

	return agent ? container_of(agent, struct kpool_driver, agent) : NULL;
}

/* Frees the driver's messages that have been released. Returns whether more may be. Any context. */
bool kpool_driver_take_releases(struct kpool_driver *driver);
/* Schedules the work of the driver's ends no more, and waits for it. */
void kpool_driver_stop_work(struct kpool_driver *driver);
/* Closes the driver's ends, and leaves each as a husk for kpool_channel_close(). */
void kpool_driver_end_channels(struct kpool_driver *driver);

#endif /* KPOOL_DEVICE_DEVICE_H */
