/* SPDX-License-Identifier: GPL-2.0 */
/* A heap of the device. See shared_heap.c. */
#ifndef KPOOL_DEVICE_SHARED_HEAP_H
#define KPOOL_DEVICE_SHARED_HEAP_H

#include "channel.h"
#include "heap/registry.h"
#include "refusal.h"
#include "shared_arena.h"
#include "shares.h"

struct cred;
struct kpool_journal;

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

#endif /* KPOOL_DEVICE_SHARED_HEAP_H */
