// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls on channels, an end's file, and every call that waits.
 *
 * An end has a file so that it can be polled and its queue mapped. The ioctls go to
 * the handle, and name the end by its descriptor. So the handle cannot depart while
 * one runs, and a child, which has a handle of its own, can do nothing with an end
 * that it has inherited.
 *
 * No lock is held while a call waits. One that waits for room or memory depends on
 * a process to tell the kernel, which may be stopped first, so it also looks again
 * every so often.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "device.h"

#define LOOK_INTERVAL	DIV_ROUND_UP(HZ, 20)

static_assert(offsetof(struct kpool_ioc_alloc_wait, offset) ==
	      offsetof(struct kpool_ioc_alloc, offset));

/* An ioctl that may have to be tried more than once. */
struct call {
	struct kpool_handle *handle;
	struct kpool_end *end;
	union kpool_args *args;
	union kpool_args __user *user;
};

static __poll_t end_poll(struct file *file, poll_table *table)
{
	poll_wait(file, kpool_end_waitqueue(file->private_data), table);
	return kpool_end_poll(file->private_data);
}

static int end_mmap(struct file *file, struct vm_area_struct *vma)
{
	return kpool_end_mmap(file->private_data, vma);
}

static int end_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		kpool_end_destroy(file->private_data);
	return 0;
}

static const struct file_operations end_fops = {
	.owner = THIS_MODULE,
	.poll = end_poll,
	.mmap = end_mmap,
	.release = end_release,
};

/* The end comes last, as others see it at once: a sender that failed must cause no hangup. */
static int open_end_file(struct kpool_handle *handle, const struct kpool_ioc_end *request,
			 struct kpool_ioc_end __user *user, bool sender)
{
	const struct kpool_end_config config = {
		.name = request->name,
		.sender = sender,
		.lossy = request->flags & KPOOL_CHANNEL_LOSSY,
		.depth = request->depth,
		.subscribers = request->subscribers,
		.bytes = request->bytes,
	};
	u32 ring = sender ? 0 : roundup_pow_of_two(request->depth ?: KPOOL_DEPTH_DEFAULT);
	struct kpool_end *end;
	struct file *file;
	int fd, err;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	err = put_user(fd, &user->fd) ?: put_user(ring, &user->ring);
	if (err)
		goto put_fd;
	file = anon_inode_getfile("[kpool-channel]", &end_fops, NULL, O_RDWR);
	err = PTR_ERR_OR_ZERO(file);
	if (err)
		goto put_fd;
	end = kpool_end_open(handle, &config);
	err = PTR_ERR_OR_ZERO(end);
	if (err)
		goto put_file;
	file->private_data = end;
	fd_install(fd, file);
	return 0;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return err;
}

int kpool_ioctl_open_sender(struct kpool_handle *handle, union kpool_args *args,
			    union kpool_args __user *user)
{
	return open_end_file(handle, &args->end, &user->end, true);
}

int kpool_ioctl_subscribe(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	return open_end_file(handle, &args->end, &user->end, false);
}

/* Runs @action on the end that @fd names, which may yet be closed meanwhile. */
static __always_inline int call_on_end(struct call *call, int fd, int (*action)(struct call *call))
{
	struct fd descriptor = fdget(fd);
	struct file *file = fd_file(descriptor);
	int err = -EBADF;

	if (!file)
		return err;
	call->end = file->private_data;
	if (file->f_op == &end_fops && READ_ONCE(call->end->handle) == call->handle)
		err = action(call);
	fdput(descriptor);
	return err;
}

/*
 * Repeats @attempt while it gives -EAGAIN, whenever @queue is woken and at least every
 * @interval. The timeout is not 0. A stop restarts the call, with the time that is left.
 */
static __always_inline int keep_trying(struct call *call, int (*attempt)(struct call *call),
				       wait_queue_head_t *queue, long interval, s64 timeout_ns,
				       s64 __user *time_left)
{
	ktime_t deadline = timeout_ns > 0 ? ktime_add_safe(ktime_get(), timeout_ns) : 0;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	int err;

	add_wait_queue(queue, &wait);
	while ((err = attempt(call)) == -EAGAIN) {
		long slice = interval;

		if (deadline) {
			timeout_ns = ktime_sub(deadline, ktime_get());
			if (timeout_ns <= 0) {
				err = -ETIMEDOUT;
				break;
			}
			/* A timer may be late by an eighth, so a second finishes the wait. */
			slice = min_t(u64, slice, nsecs_to_jiffies(timeout_ns / 8 * 7) + 1);
		}
		if (signal_pending(current)) {
			err = put_user(timeout_ns, time_left) ?: -ERESTARTNOHAND;
			break;
		}
		if (wait.flags & WQ_FLAG_WOKEN)
			cond_resched();
		wait_woken(&wait, TASK_INTERRUPTIBLE, slice);
	}
	remove_wait_queue(queue, &wait);
	return err;
}

static __always_inline int send_some(struct kpool_end *end, struct kpool_ioc_send *request,
				     struct kpool_ioc_parcel *parcels, unsigned int count)
{
	u32 words = KPOOL_PARCEL_WORDS;
	const u64 __user *first = kpool_word_at(request->entries, request->done * words);
	struct kpool_sent sent __uninitialized;
	int err;

	count = kpool_read_words((u64 *)parcels, first, count * words) / words;
	if (!count)
		return -EFAULT;
	err = kpool_end_send(end, parcels, count, &sent);
	if (unlikely(sent.to_bury))
		kpool_end_bury(end);
	request->done += sent.count;
	if (sent.count)
		request->reached = sent.reached;
	return err;
}

static noinline int send_batch(struct kpool_end *end, struct kpool_ioc_send *request)
{
	struct kpool_ioc_parcel parcels[KPOOL_SEND_BATCH] __uninitialized;

	return send_some(end, request, parcels,
			 min_t(u32, KPOOL_SEND_BATCH, request->count - request->done));
}

/* Sends until the array is finished or a subscriber is full, whatever has been released. */
static int send_without_waiting(struct call *call)
{
	struct kpool_ioc_send *request = &call->args->send;
	u32 sought = U32_MAX;
	int err = 0;

	while (request->done < request->count) {
		err = send_batch(call->end, request);
		if (unlikely(err == -EAGAIN) && sought != request->done &&
		    kpool_end_seek_room(call->end)) {
			sought = request->done;
			continue;
		}
		if (err || request->done == request->count)
			break;
		err = kpool_breathe();
		if (err)
			break;
	}
	return err;
}

/* Polling asks a full subscriber to report its next release, and may itself find the room. */
static int send_or_ask_for_room(struct call *call)
{
	u32 done = U32_MAX;
	int err;

	while ((err = send_without_waiting(call)) == -EAGAIN && kpool_end_poll(call->end)) {
		/* Subscribers under one hold cap may each have room, though not all at once. */
		if (done == call->args->send.done)
			break;
		done = call->args->send.done;
	}
	return err;
}

/* It takes a copy, so that the call can stay in registers until it gets here. */
static noinline int send_the_rest(struct call copy)
{
	struct call *call = &copy;
	wait_queue_head_t *room = kpool_end_waitqueue(call->end);
	s64 timeout_ns = call->args->send.timeout_ns;
	int err = send_without_waiting(call);

	if (err != -EAGAIN)
		return err;
	/* An edge-triggered poller does not look again until it is woken. */
	if (!timeout_ns)
		return wq_has_sleeper(room) ? send_or_ask_for_room(call) : -EAGAIN;
	err = keep_trying(call, send_or_ask_for_room, room, LOOK_INTERVAL, timeout_ns,
			  &call->user->send.timeout_ns);
	kpool_end_stop_waiting(call->end);
	return err;
}

static __always_inline int reply_to_send(const struct kpool_ioc_send *request,
					 struct kpool_ioc_send __user *user)
{
	if (!user_write_access_begin(user, sizeof(*user)))
		return -EFAULT;
	unsafe_put_user(request->reached, &user->reached, fault);
	unsafe_put_user(request->done, &user->done, fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

static __always_inline int send_messages(struct call *call)
{
	struct kpool_ioc_send *request = &call->args->send;
	struct kpool_ioc_parcel parcel __uninitialized;
	int err;

	if (!call->end->sender)
		return -EBADF;
	err = reply_to_send(request, &call->user->send);
	if (unlikely(err || request->done == request->count))
		return err;
	err = request->count == 1 ? send_some(call->end, request, &parcel, 1) :
				    send_batch(call->end, request);
	if (unlikely(err ? err == -EAGAIN : request->done < request->count))
		err = send_the_rest(*call);
	return reply_to_send(request, &call->user->send) ?: err;
}

int kpool_ioctl_send(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct call call = { .handle = handle, .args = args, .user = user };
	const struct kpool_ioc_send *request = &args->send;

	if (request->count > KPOOL_ARRAY_MAX || request->done > request->count ||
	    request->timeout_ns < -1)
		return -EINVAL;
	return call_on_end(&call, request->end, send_messages);
}

static __always_inline int run_on_end(struct kpool_handle *handle, union kpool_args *args,
				      union kpool_args __user *user,
				      int (*action)(struct call *call))
{
	struct call call = { .handle = handle, .args = args, .user = user };

	return args->on_end.reserved ? -EOPNOTSUPP : call_on_end(&call, args->on_end.end, action);
}

static int look_for_message(struct call *call)
{
	__poll_t events = kpool_end_poll(call->end);

	if (events & EPOLLERR)
		return -EBADF;
	return events ? 0 : -EAGAIN;
}

static int await_message(struct call *call)
{
	s64 timeout_ns = call->args->on_end.timeout_ns;

	if (call->end->sender)
		return -EBADF;
	if (timeout_ns < -1)
		return -EINVAL;
	if (!timeout_ns)
		return look_for_message(call);
	return keep_trying(call, look_for_message, &call->end->arrival, MAX_SCHEDULE_TIMEOUT,
			   timeout_ns, &call->user->on_end.timeout_ns);
}

int kpool_ioctl_await(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	return run_on_end(handle, args, user, await_message);
}

static int nudge_subscriber(struct call *call)
{
	if (call->end->sender)
		return -EBADF;
	kpool_end_settle(call->end);
	return 0;
}

int kpool_ioctl_nudge(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	return run_on_end(handle, args, user, nudge_subscriber);
}

static int close_own_end(struct call *call)
{
	kpool_end_close(call->end);
	return 0;
}

int kpool_ioctl_close_end(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	return run_on_end(handle, args, user, close_own_end);
}

static int try_to_allocate(struct call *call)
{
	int err = kpool_ioctl_alloc(call->handle, call->args, call->user);

	return err == -ENOMEM ? -EAGAIN : err;
}

int kpool_ioctl_alloc_wait(struct kpool_handle *handle, union kpool_args *args,
			   union kpool_args __user *user)
{
	struct call call = { .handle = handle, .args = args, .user = user };
	struct kpool_ioc_alloc_wait *request = &args->alloc_wait;
	struct kpool_shared_heap *shared = handle->shared;
	int err;

	if (request->timeout_ns < -1)
		return -EINVAL;
	if (request->bytes > KPOOL_ALLOC_MAX ||
	    request->bytes > READ_ONCE(shared->payer.origin.heap->limit))
		return kpool_ioctl_alloc(handle, args, user);
	request->flags = KPOOL_ALLOC_TENTATIVE;
	err = try_to_allocate(&call);
	if (err == -EAGAIN && request->timeout_ns) {
		kpool_channels_begin_hunger(&shared->channels);
		err = keep_trying(&call, try_to_allocate, &shared->channels.freed, LOOK_INTERVAL,
				  request->timeout_ns, &user->alloc_wait.timeout_ns);
		kpool_channels_end_hunger(&shared->channels);
	}
	if (err == -EAGAIN || err == -ETIMEDOUT) {
		kpool_refuse(shared->pool, request->bytes);
		kpool_note_refusal(handle, shared, request->bytes);
	}
	return err;
}
