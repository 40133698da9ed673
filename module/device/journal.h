/* SPDX-License-Identifier: GPL-2.0 */
/* The page in which a handle keeps and frees cells with no system call. See journal.c. */
#ifndef KPOOL_DEVICE_JOURNAL_H
#define KPOOL_DEVICE_JOURNAL_H

#include "handle.h"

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

#endif /* KPOOL_DEVICE_JOURNAL_H */
