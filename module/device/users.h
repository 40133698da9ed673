/* SPDX-License-Identifier: GPL-2.0 */
/* Who uses a shared heap's handles and ends. See users.c. */
#ifndef KPOOL_DEVICE_USERS_H
#define KPOOL_DEVICE_USERS_H

#include "handle.h"

struct seq_file;

/**
 * struct kpool_handle_report - A copy of what is known about a handle.
 * @tag: Its number in its heap.
 * @writer: It is writable.
 * @driver: It is a driver's, so it has no process, and @command is "[kernel]".
 * @pid: Its user, in the caller's pid namespace, or 0.
 * @command: That user's name. It is empty for an orphan.
 * @private_bytes: The sizes of its private cells, summed.
 * @held_bytes: Likewise, for the cells that it holds.
 * @queued_bytes: Likewise, for its subscribers' waiting and unreleased messages.
 */
struct kpool_handle_report {
	unsigned long tag;
	bool writer;
	bool driver;
	pid_t pid;
	char command[TASK_COMM_LEN];
	size_t private_bytes;
	size_t held_bytes;
	size_t queued_bytes;
};

/**
 * struct kpool_end_report - A copy of what is known about an end.
 * @channel_number: With @number, its place in the order of reports.
 * @number: As in the end.
 * @channel: Its channel's name.
 * @senders: The channel's.
 * @subscribers: Likewise.
 * @handle: Whose it is. Its queued_bytes are this end's alone.
 * @sender: Which kind it is. The rest is only for a subscriber.
 * @waiting: Messages that it has not received.
 * @backlog: Those, and the ones that it has not released.
 * @depth: The backlog at which it is full for some sender.
 * @missed: Messages that lossy senders have skipped or replaced.
 */
struct kpool_end_report {
	u64 channel_number;
	u64 number;
	char channel[KPOOL_NAME_SIZE];
	u32 senders;
	u32 subscribers;
	struct kpool_handle_report handle;
	bool sender;
	u32 waiting;
	u32 backlog;
	u32 depth;
	u64 missed;
};

/**
 * struct kpool_inquiry - One reading of the reports.
 * @user: Only this user's handles are wanted, or with INVALID_UID all.
 * @searched: The processes have been searched for heirs, which is done only once.
 */
struct kpool_inquiry {
	kuid_t user;
	bool searched;
};

/* Notes the calling process as the user of a handle that has joined. */
void kpool_handle_adopt(struct kpool_handle *handle);
/* The calling process is closing a descriptor of a bound handle. */
void kpool_handle_disown(struct kpool_handle *handle);
void kpool_handle_show_fdinfo(struct seq_file *file, struct kpool_handle *handle);

/* These describe the first handle or end after @report's, which starts zeroed. They may sleep. */
bool kpool_report_next_handle(struct kpool_shared_heap *shared, struct kpool_inquiry *inquiry,
			      struct kpool_handle_report *report);
bool kpool_report_next_end(struct kpool_shared_heap *shared, struct kpool_inquiry *inquiry,
			   struct kpool_end_report *report);

static inline const char *kpool_handle_role(const struct kpool_handle_report *report)
{
	return report->driver ? "driver" : report->writer ? "writer" : "reader";
}

#endif /* KPOOL_DEVICE_USERS_H */
