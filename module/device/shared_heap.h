/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap of the device, and the handles through which it is used. shared_heap.c puts a
 * heap together from its parts, and device.c binds handles to it.
 */
#ifndef KPOOL_DEVICE_SHARED_HEAP_H
#define KPOOL_DEVICE_SHARED_HEAP_H

#include "channel.h"

struct cred;
struct kpool_journal;
struct seq_file;

/**
 * struct kpool_shared_heap - A pool or an arena that processes share.
 * @pool: The pool, or NULL if it is an arena.
 * @window: Its pages.
 * @payer: The limits on it.
 * @users: Handles and mappings, and one if @persistent. It is 0 until the heap is complete.
 * @namer: The account that has its name: its creator's, or for a driver's pool root's.
 * @name_node: Its place among that account's names, under their lock.
 * @persistent: It stays for as long as it has its name. The same lock covers this.
 * @ipc: The IPC namespace of its name, or NULL.
 * @group: The group that @mode speaks of.
 * @mode: Who may attach.
 * @hold_cap: The highest hold cap of a handle that attaches, or 0.
 * @lock: Covers @holders, @nr_handles, @nr_journals, @shares and @arena.
 * @holders: The holder of each handle, by tag. Its own lock is enough to read it.
 * @nr_handles: The number of those. It may be read unlocked.
 * @nr_journals: How many of them have a journal. It may be read unlocked.
 * @replay: Replays the journals now and then.
 * @shares: A pool's shared cells.
 * @quarantine: A pool's dead cells that wait.
 * @channels: A pool's channels.
 * @arena: An arena's savepoints and root.
 * @refusal: Why any of its handles was last refused memory.
 */
struct kpool_shared_heap {
	struct kpool *pool;
	struct kpool_window window;
	struct kpool_payer payer;
	refcount_t users;
	struct kpool_account *namer;
	struct rb_node name_node;
	bool persistent;
	struct ns_common *ipc;
	kgid_t group;
	umode_t mode;
	size_t hold_cap;

	struct mutex lock;		/* the outermost of a heap's locks */
	struct xarray holders;
	unsigned int nr_handles;
	unsigned int nr_journals;
	struct delayed_work replay;
	struct kpool_shares shares;
	struct kpool_quarantine quarantine;
	struct kpool_channels channels;
	struct kpool_shared_arena arena;
	struct kpool_last_refusal refusal;
};

/* @heap.reserve is lowered to what the limit allows. */
struct kpool_shared_config {
	const char *name;
	bool arena;
	bool of_driver;
	kgid_t group;
	umode_t mode;
	size_t hold_cap;
	struct kpool_config heap;
};

static inline struct kpool_identity *kpool_identity_of(const struct kpool_shared_heap *shared)
{
	return shared->payer.origin.heap->identity;
}

/* Gives NULL for a kernel heap. */
static inline struct kpool_shared_heap *kpool_shared_heap_of(const struct kpool_identity *identity)
{
	if (!identity->heap->backing->owned)
		return NULL;
	return container_of(identity->heap->backing_data, struct kpool_shared_heap, window);
}

/* Gives INVALID_UID for a kernel heap. */
static inline kuid_t kpool_creator_of(const struct kpool_identity *identity)
{
	struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);

	return shared ? shared->payer.account->uid : INVALID_UID;
}

/* The bytes that have no user any more, but cannot be freed or reused yet. */
static inline size_t kpool_pinned_bytes(const struct kpool_shared_heap *shared)
{
	return READ_ONCE(shared->window.pinned) + READ_ONCE(shared->quarantine.bytes);
}

/*
 * Both return a reference. Names are those of the caller's IPC namespace, and
 * need @account's names_lock; the empty name does not.
 */
struct kpool_shared_heap *kpool_shared_heap_create(struct kpool_account *account,
						   const struct kpool_shared_config *config);
struct kpool_shared_heap *kpool_shared_heap_find(struct kpool_account *account, const char *name);
/* About how much the first of those needs. */
size_t kpool_shared_heap_cost(const struct kpool_shared_config *config);
/* Takes its own locks, and gives -EEXIST if root has the name in the first IPC namespace. */
struct kpool_shared_heap *
kpool_shared_heap_create_for_driver(const struct kpool_shared_config *config);
/* Frees the name of a heap that is not persistent, and the room that was spared for a driver. */
void kpool_shared_heap_disown(struct kpool_shared_heap *shared);
/* For a visitor. It fails for a heap that is being created or destroyed. */
bool __must_check kpool_shared_heap_tryget(struct kpool_shared_heap *shared);
/* May destroy the heap, so hold no lock, and be visiting none. */
void kpool_shared_heap_put(struct kpool_shared_heap *shared);

/* The caller of these two has a reference. The second gives -ENOENT if there is no name. */
void kpool_shared_heap_persist(struct kpool_shared_heap *shared);
int kpool_shared_heap_unlink(struct kpool_shared_heap *shared);

/* Gives -EINVAL for 0 or more than the window, or -EBUSY if even the trimmed heap is too large. */
int kpool_shared_heap_set_limit(struct kpool_shared_heap *shared, u64 limit);

/* @journal is that of the handle through which the mapping is made, or NULL. */
int kpool_shared_heap_mmap(struct kpool_shared_heap *shared, struct vm_area_struct *vma,
			   bool writable, struct kpool_journal *journal);
/* Has the books show every call that has returned. Hold no lock. */
void kpool_shared_heap_catch_up(struct kpool_shared_heap *shared);
/* Gives back a pool's empty pages, and what is no longer pinned. Returns 0 or -EINTR. */
int kpool_shared_heap_trim(struct kpool_shared_heap *shared);
/* The same, and an arena's warm blocks too. */
void kpool_shared_heap_release_idle(struct kpool_shared_heap *shared);

/*
 * For a caller that has been refused about @bytes, and holds no lock. Frees idle
 * memory, further afield each time, and returns whether to try again. Start
 * *@round at 0. @shared is NULL if the refusal was of a new heap.
 */
bool kpool_seek_room(struct kpool_account *account, struct kpool_shared_heap *shared, u64 bytes,
		     unsigned int *round);

static inline bool kpool_seek_room_in(struct kpool_shared_heap *shared, u64 bytes,
				      unsigned int *round)
{
	return kpool_seek_room(shared->payer.account, shared, bytes, round);
}

bool kpool_may_see(const struct cred *viewer, kuid_t creator);
/* As kpool_registry_visit(), among the heaps that @viewer may see. */
struct kpool_identity *kpool_visit_heap(const struct cred *viewer, u64 first, u64 last);

/* Handles */

/* What a handle is, and so what an ioctl may need of it. */
enum {
	KPOOL_FRESH = BIT(0),
	KPOOL_BOUND = BIT(1),		/* neither of these while it is being bound */
	KPOOL_ON_POOL = BIT(2),
	KPOOL_ON_ARENA = BIT(3),
	KPOOL_WRITER = BIT(4),
};

/* A process, as it was when it used a handle. */
struct kpool_user {
	struct pid *pid;
	kuid_t uid;
	char command[TASK_COMM_LEN];
};

/**
 * struct kpool_handle - One open file of the device.
 * @state: A release of KPOOL_BOUND publishes the other fields.
 * @tag: Its number in its heap, which its private cells carry.
 * @shared: Its heap, once it has joined one.
 * @private_cells: The cells with its tag. For a driver, only minus those it has given away.
 * @private_bytes: Their sizes, summed. For a driver, see private_bytes_of().
 * @user: Its last user. users.c looks after this, under the lock of the heap's xarray.
 * @disowned: That user has closed it, and no other is known. Likewise.
 * @account: The account in whose count of handles it is.
 * @journal: NULL until it asks for one. It changes under the heap's lock.
 * @holder: Its holds, under the heap's lock.
 * @owner: The runs that it allocates from, under the pool's lock.
 * @ends: Its open ends, under the mutex of the pool's channels.
 * @refusal: Why it was last refused memory.
 */
struct kpool_handle {
	unsigned int state;
	u32 tag;
	struct kpool_shared_heap *shared;
	atomic_long_t private_cells;
	atomic_long_t private_bytes;
	struct kpool_user user;
	bool disowned;
	struct kpool_account *account;
	struct kpool_journal *journal;
	struct kpool_holder holder;
	struct kpool_owner owner;
	struct list_head ends;
	struct kpool_last_refusal refusal;
};

static inline struct kpool_handle *kpool_holder_handle(struct kpool_holder *holder)
{
	return holder ? container_of(holder, struct kpool_handle, holder) : NULL;
}

static inline unsigned int kpool_handle_state(const struct kpool_handle *handle)
{
	/* Pairs with kpool_handle_publish(). */
	return smp_load_acquire(&handle->state);
}

/*
 * Must the cells that it may have had I/O on go by way of the quarantine? A reader's I/O
 * damages no cell. And a fixed window replaces no page, so there a reader could keep all
 * of a driver's reserve in quarantine, by pinning it.
 */
static inline bool kpool_handle_leaves_suspects(const struct kpool_handle *handle)
{
	return !handle->shared->window.fixed || (READ_ONCE(handle->state) & KPOOL_WRITER);
}

/* Up before a cell is published, and down after it is freed, so the counts never go negative. */
static inline void kpool_handle_count_private(struct kpool_handle *handle, long cells, long bytes)
{
	atomic_long_add(cells, &handle->private_cells);
	atomic_long_add(bytes, &handle->private_bytes);
}

/* A bound writer, which belongs to no process. */
struct kpool_handle *kpool_handle_create_for_driver(struct kpool_shared_heap *shared);
void kpool_handle_destroy(struct kpool_handle *handle);

bool __must_check kpool_handle_claim(struct kpool_handle *handle, unsigned int fresh_state,
				     bool writer);
/* Takes its own reference to @shared. Give at most one of @inherited and @hold_cap. */
int __must_check kpool_handle_join(struct kpool_handle *handle, struct kpool_shared_heap *shared,
				   struct kpool_cap *inherited, u64 hold_cap);
void kpool_handle_publish(struct kpool_handle *handle);
void kpool_handle_unclaim(struct kpool_handle *handle, unsigned int fresh_state);

/* The file of a new handle. The last two are as for kpool_handle_join(). */
struct file *kpool_handle_file(struct kpool_shared_heap *shared, bool writer,
			       struct kpool_cap *inherited, u64 hold_cap);

/* journal.c: the page in which a handle keeps and frees cells with no system call */

#define KPOOL_JOURNAL_SLOTS (KPOOL_JOURNAL_BYTES / sizeof(u64))

/**
 * struct kpool_journal - One handle's journal.
 * @slots: The page, which the handle's processes may change at any moment.
 * @next: The first position that has not been replayed. The shared heap's lock
 *	covers it, but it may be read unlocked.
 * @users: The handle, and each mapping.
 * @payer: Who pays for it until the last of those has gone.
 */
struct kpool_journal {
	u64 *slots;
	u64 next;
	refcount_t users;
	struct kpool_payer *payer;
};

static inline struct kpool_journal *kpool_journal_of(const struct kpool_handle *handle)
{
	/* Pairs with open_journal(). */
	return smp_load_acquire(&handle->journal);
}

/* Needs no lock, on a handle that cannot depart meanwhile. */
static inline bool kpool_journal_pending(const struct kpool_handle *handle)
{
	const struct kpool_journal *journal = kpool_journal_of(handle);
	u64 next;

	if (likely(!journal))
		return false;
	next = READ_ONCE(journal->next);
	return READ_ONCE(journal->slots[next % KPOOL_JOURNAL_SLOTS]) != KPOOL_JOURNAL_EMPTY(next);
}

/* With the shared heap's lock. */
void kpool_journal_replay(struct kpool_handle *handle);
/* Likewise. If the cell is private, replays its owner's journal, and says if there was one. */
bool kpool_journal_meet(struct kpool_shared_heap *shared, u64 offset);

/* These take the lock. Afterwards the books show every call that had returned before. */
void kpool_journals_replay(struct kpool_shared_heap *shared);
/* As the handle departs. */
void kpool_journal_close(struct kpool_handle *handle);

/* Checks a new mapping and sets it up, all but its file. */
int __must_check kpool_journal_mmap(struct kpool_journal *journal, struct vm_area_struct *vma);
/* The shared heap's worker. */
void kpool_journals_tick(struct work_struct *work);

/* users.c: who uses a heap's handles and ends */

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

#endif /* KPOOL_DEVICE_SHARED_HEAP_H */
