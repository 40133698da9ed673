// SPDX-License-Identifier: GPL-2.0
/*
 * A handle is a file, and a file does not know which processes have it. So that an
 * operator can be told whom to kill, a handle notes its user: the last process that
 * worked on the heap through it. This file keeps that note, and makes the reports on
 * handles and ends that /proc and fdinfo show.
 *
 * A handle becomes an orphan when its user closes a descriptor of it, or ends. It may
 * live on in a child, or in a process that was sent the descriptor, which need never
 * make a call. So a report that meets an orphan first searches all processes for heirs.
 * A driver's handle has no user, and is never an orphan.
 *
 * The lock of the heap's xarray of holders covers the note, and keeps a handle from
 * being freed. The mutex of the pool's channels comes before it, and keeps a handle
 * that has ends from departing.
 */
#include <linux/cred.h>
#include <linux/fdtable.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <linux/seq_file.h>

#include "device.h"

/* Anybody can start a search, so it looks at only so many of a task's descriptors at a time. */
#define DESCRIPTOR_BATCH 64

/* The caller has a reference to the pid. */
static struct kpool_user user_of_task(struct task_struct *task)
{
	struct kpool_user user = {};

	rcu_read_lock();
	/* A task that has been reaped has no leader or pid left to follow. */
	if (pid_alive(task)) {
		user.pid = get_pid(task_tgid(task));
		user.uid = __task_cred(task)->euid;
		get_task_comm(user.command, task->group_leader);
	}
	rcu_read_unlock();
	return user;
}

static void replace_user(struct kpool_handle *handle, const struct kpool_user *user)
{
	struct pid *former = handle->user.pid;

	lockdep_assert_held(&handle->shared->holders.xa_lock);
	WRITE_ONCE(handle->user.pid, get_pid(user->pid));
	handle->user.uid = user->uid;
	memcpy(handle->user.command, user->command, sizeof(user->command));
	handle->disowned = !user->pid;
	put_pid(former);
}

void kpool_handle_adopt(struct kpool_handle *handle)
{
	struct kpool_user user = user_of_task(current);

	xa_lock(&handle->shared->holders);
	replace_user(handle, &user);
	xa_unlock(&handle->shared->holders);
	put_pid(user.pid);
}

void kpool_handle_disown(struct kpool_handle *handle)
{
	xa_lock(&handle->shared->holders);
	if (handle->user.pid == task_tgid(current))
		replace_user(handle, &(struct kpool_user){ .uid = INVALID_UID });
	xa_unlock(&handle->shared->holders);
}

/* A process that shares its table of descriptors with another can end without closing any. */
static bool is_orphan(const struct kpool_handle *handle)
{
	lockdep_assert_held(&handle->shared->holders.xa_lock);
	return handle->disowned ||
	       (handle->user.pid && !pid_has_task(handle->user.pid, PIDTYPE_TGID));
}

/* The descriptor cannot be closed meanwhile, so the handle stays. */
static void inherit_if_orphan(const struct kpool_user *heir, struct file *file)
{
	struct kpool_handle *handle = kpool_handle_in_file(file);

	if (!handle || !(kpool_handle_state(handle) & KPOOL_BOUND))
		return;
	xa_lock(&handle->shared->holders);
	if (is_orphan(handle))
		replace_user(handle, heir);
	xa_unlock(&handle->shared->holders);
}

struct descriptor_batch {
	struct kpool_user heir;
	unsigned int first;
};

/* Past the end of the batch, it returns the descriptor at which the next one starts. */
static int visit_descriptor(const void *data, struct file *file, unsigned int fd)
{
	const struct descriptor_batch *batch = data;

	if (fd - batch->first >= DESCRIPTOR_BATCH)
		return fd;
	inherit_if_orphan(&batch->heir, file);
	return 0;
}

static void give_orphans_to(struct task_struct *task)
{
	struct descriptor_batch batch = { .heir = user_of_task(task) };

	if (!batch.heir.pid)
		return;
	do {
		task_lock(task);
		batch.first = iterate_fd(task->files, batch.first, visit_descriptor, &batch);
		task_unlock(task);
		cond_resched();
	} while (batch.first);
	put_pid(batch.heir.pid);
}

/* Returns a reference to the first task from *@number on that has descriptors of its own. */
static struct task_struct *next_task_with_files(int *number)
{
	struct pid_namespace *namespace = task_active_pid_ns(current);
	struct task_struct *task = NULL;
	struct pid *pid;

	rcu_read_lock();
	while (!task && (pid = find_ge_pid(*number, namespace))) {
		*number = pid_nr_ns(pid, namespace) + 1;
		task = pid_task(pid, PIDTYPE_PID);
		/* The tables are only compared, and a stale answer costs one name at most. */
		if (task && !thread_group_leader(task) &&
		    READ_ONCE(task->files) == READ_ONCE(task->group_leader->files))
			task = NULL;
		/* Between two batches of threads, the caller can give way. */
		if (!task && *number % 256 == 0) {
			rcu_read_unlock();
			cond_resched();
			rcu_read_lock();
		}
	}
	if (task)
		get_task_struct(task);
	rcu_read_unlock();
	return task;
}

/* Gives each orphan to the first process that has it, among those that the caller can name. */
static void search_for_heirs(void)
{
	struct task_struct *task;
	int number = 1;

	while (!fatal_signal_pending(current) && (task = next_task_with_files(&number))) {
		give_orphans_to(task);
		put_task_struct(task);
	}
}

/* A handle is a user's own if that user made it, or is using it. */
static bool is_wanted(const struct kpool_handle *handle, const struct kpool_inquiry *inquiry)
{
	lockdep_assert_held(&handle->shared->holders.xa_lock);
	if (!uid_valid(inquiry->user))
		return true;
	if (handle->user.pid && uid_eq(handle->user.uid, inquiry->user))
		return true;
	/* A driver's handle is no user's. */
	return (handle->user.pid || handle->disowned) &&
	       uid_eq(handle->account->uid, inquiry->user);
}

/* A driver's pool counts what the driver allocates and frees, and its handle what it gives away. */
static size_t private_bytes_of(const struct kpool_handle *handle)
{
	long bytes = atomic_long_read(&handle->private_bytes);

	if (handle->account->of_drivers)
		bytes += kpool_agent_bytes(handle->shared->pool);
	return max(bytes, 0L);
}

static void copy_handle(const struct kpool_handle *handle, struct kpool_handle_report *report)
{
	bool orphan = is_orphan(handle);

	*report = (struct kpool_handle_report){
		.tag = report->tag,
		.writer = READ_ONCE(handle->state) & KPOOL_WRITER,
		.driver = !handle->user.pid && !orphan,
		.private_bytes = private_bytes_of(handle),
		.held_bytes = READ_ONCE(handle->holder.bytes),
	};
	if (orphan)
		return;
	report->pid = pid_vnr(handle->user.pid);
	memcpy(report->command, handle->user.command, sizeof(report->command));
}

/* Fills in all but the queued bytes. */
static bool find_next_handle(struct kpool_shared_heap *shared, struct kpool_inquiry *inquiry,
			     struct kpool_handle_report *report)
{
	for (;; cond_resched()) {
		unsigned long tag = report->tag;
		struct kpool_handle *handle;
		bool search, found;

		xa_lock(&shared->holders);
		handle = kpool_holder_handle(xa_find_after(&shared->holders, &tag, ULONG_MAX,
							   XA_PRESENT));
		search = handle && !inquiry->searched && is_orphan(handle);
		found = handle && !search && is_wanted(handle, inquiry);
		if (found)
			copy_handle(handle, report);
		xa_unlock(&shared->holders);

		if (search) {
			search_for_heirs();
			inquiry->searched = true;
			continue;
		}
		report->tag = tag;
		if (found || !handle)
			return found;
	}
}

static size_t bytes_queued_for(struct kpool_shared_heap *shared, unsigned long tag)
{
	struct kpool_handle *handle;
	struct kpool_end *end;
	size_t bytes = 0;

	if (list_empty(&shared->channels.all))
		return 0;
	mutex_lock(&shared->channels.lock);
	xa_lock(&shared->holders);
	handle = kpool_holder_handle(xa_load(&shared->holders, tag));
	if (handle && list_empty(&handle->ends))
		handle = NULL;
	xa_unlock(&shared->holders);
	if (handle) {
		list_for_each_entry(end, &handle->ends, of_handle) {
			bytes += end->queue ? READ_ONCE(end->queue->bytes) : 0;
			cond_resched();
		}
	}
	mutex_unlock(&shared->channels.lock);
	return bytes;
}

bool kpool_report_next_handle(struct kpool_shared_heap *shared, struct kpool_inquiry *inquiry,
			      struct kpool_handle_report *report)
{
	if (!find_next_handle(shared, inquiry, report))
		return false;
	report->queued_bytes = bytes_queued_for(shared, report->tag);
	return true;
}

void kpool_handle_show_fdinfo(struct seq_file *file, struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;
	const struct kpool_identity *identity = kpool_identity_of(shared);
	struct kpool_handle_report report = { .tag = handle->tag };

	kpool_shared_heap_catch_up(shared);
	xa_lock(&shared->holders);
	copy_handle(handle, &report);
	xa_unlock(&shared->holders);
	seq_printf(file, "kpool_heap:\t%llu\nkpool_name:\t%s\nkpool_handle:\t%lu\n", identity->id,
		   kpool_shown_name(identity->name), report.tag);
	seq_printf(file, "kpool_role:\t%s\nkpool_private:\t%zu\nkpool_held:\t%zu\n",
		   kpool_handle_role(&report), report.private_bytes, report.held_bytes);
	seq_printf(file, "kpool_queued:\t%zu\n", bytes_queued_for(shared, report.tag));
}

/* Each list of ends is in the order of their numbers. */
static struct kpool_end *first_end_after(struct list_head *ends, u64 number,
					 const struct kpool_inquiry *inquiry)
{
	struct kpool_end *end;

	list_for_each_entry(end, ends, link) {
		struct xarray *holders = &end->handle->shared->holders;
		bool wanted;

		if (end->number <= number)
			continue;
		xa_lock(holders);
		wanted = is_wanted(end->handle, inquiry);
		xa_unlock(holders);
		if (wanted)
			return end;
		cond_resched();
	}
	return NULL;
}

static void copy_end(const struct kpool_end *end, struct kpool_end_report *report)
{
	struct kpool_shared_channel *channel = end->channel;
	const struct kpool_queue *queue = end->queue;
	struct kpool_end *sender;

	lockdep_assert_held(&channel->shared->channels.lock);
	*report = (struct kpool_end_report){
		.channel_number = channel->number,
		.number = end->number,
		.senders = channel->nr_senders,
		.subscribers = channel->nr_subscribers,
		.handle.tag = end->handle->tag,
		.sender = end->sender,
		.depth = end->depth,
	};
	strscpy(report->channel, channel->name, sizeof(report->channel));
	list_for_each_entry(sender, &channel->senders, link)
		report->depth = min(report->depth, sender->depth);
	xa_lock(&channel->shared->holders);
	copy_handle(end->handle, &report->handle);
	xa_unlock(&channel->shared->holders);
	if (!queue)
		return;

	spin_lock_irq(&channel->lock);
	/* The subscriber writes the head, and may have written nonsense. */
	report->waiting = min_t(u64, queue->tail - READ_ONCE(queue->header->head), queue->count);
	report->backlog = queue->count;
	report->missed = queue->offered - queue->tail + queue->replaced;
	report->handle.queued_bytes = queue->bytes;
	spin_unlock_irq(&channel->lock);
}

static struct kpool_end *find_next_end(struct kpool_channels *channels,
				       const struct kpool_inquiry *inquiry,
				       const struct kpool_end_report *last)
{
	struct kpool_shared_channel *channel;

	lockdep_assert_held(&channels->lock);
	list_for_each_entry(channel, &channels->all, link) {
		u64 after = channel->number == last->channel_number ? last->number : 0;
		struct kpool_end *sender, *subscriber;

		if (channel->number < last->channel_number)
			continue;
		sender = first_end_after(&channel->senders, after, inquiry);
		subscriber = first_end_after(&channel->subscribers, after, inquiry);
		if (sender && subscriber)
			return sender->number < subscriber->number ? sender : subscriber;
		if (sender || subscriber)
			return sender ?: subscriber;
	}
	return NULL;
}

bool kpool_report_next_end(struct kpool_shared_heap *shared, struct kpool_inquiry *inquiry,
			   struct kpool_end_report *report)
{
	struct kpool_end *end;

	if (list_empty(&shared->channels.all))
		return false;
	if (!report->number) {
		struct kpool_handle_report handle = {};
		bool concerned = false;

		/* This also finds any heirs, which cannot be done under the mutex. */
		while (find_next_handle(shared, inquiry, &handle))
			concerned = true;
		/* A stranger must not be able to keep the heap's users waiting for it. */
		if (!concerned)
			return false;
		kpool_channels_settle(&shared->channels);
	}
	mutex_lock(&shared->channels.lock);
	end = find_next_end(&shared->channels, inquiry, report);
	if (end)
		copy_end(end, report);
	mutex_unlock(&shared->channels.lock);
	return end;
}
