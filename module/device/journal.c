// SPDX-License-Identifier: GPL-2.0
/*
 * A journal is a ring in which a handle's process writes "keep this private cell"
 * and "free that kept one". The page is the kernel's, so what was written survives
 * a kill. <uapi/linux/kpool.h> gives the format, and says when it is replayed.
 *
 * The process is not trusted. It shares no index with the kernel, which goes on
 * from its own position until it meets an empty slot, for one lap at most. A replay
 * reads each word once, and checks that copy as it would an ioctl's argument.
 *
 * One process may free a cell that another has only just kept. So a free that
 * finds a private cell has the owner's journal replayed first. That inner replay
 * starts no third one. It leaves such frees of its own in their slots and goes past
 * them, so it does reach every keep.
 *
 * The shared heap's lock covers the replays, and each handle's pointer to its journal.
 */
#include <linux/mm.h>

#include "device.h"

#define JOURNAL_COST	(PAGE_SIZE + kmalloc_size_roundup(sizeof(struct kpool_journal)))
/* What an idle process has freed waits no longer than this. */
#define REPLAY_INTERVAL	HZ
#define REPLAY_BATCH	64U

/* Less its lap, a word of the journal is an order to the pool. */
static_assert(KPOOL_JOURNAL_KEEP == KPOOL_ORDER_RETAG && KPOOL_JOURNAL_FREE == KPOOL_ORDER_FREE);
static_assert(KPOOL_JOURNAL_BYTES <= PAGE_SIZE && KPOOL_CELL_ALIGN > KPOOL_ORDER_MASK);

/* The handle that has a private cell at @offset, if it has a journal too. */
static struct kpool_handle *journal_owner_at(struct kpool_shared_heap *shared, u64 offset)
{
	struct kpool_holder *holder;
	size_t size;
	u16 tag;

	lockdep_assert_held(&shared->lock);
	if (!shared->nr_journals ||
	    kpool_owned_find(shared->pool, shared->window.base + offset, &tag, &size))
		return NULL;
	holder = xa_load(&shared->holders, tag);
	return holder && kpool_holder_handle(holder)->journal ? kpool_holder_handle(holder) : NULL;
}

/* Returns how many of @orders were carried out. The next one is no ordinary case. */
static unsigned int obey_orders(struct kpool_handle *handle, const u64 *orders, unsigned int count)
{
	struct kpool_freed kept;

	count = kpool_bare_obey(&handle->shared->shares.bare, orders, count, handle->tag, &kept);
	kpool_handle_count_private(handle, -(long)kept.cells, -kept.bytes);
	return count;
}

static void replay_journal(struct kpool_handle *handle, bool inner);

/* For an order that obey_orders() has stopped at. Returns false if it has to wait. */
static noinline bool settle_order(struct kpool_handle *handle, u64 order, bool inner)
{
	struct kpool_shared_heap *shared = handle->shared;
	u64 offset = order & ~KPOOL_ORDER_MASK;

	/* An inner replay has been here already. */
	if (order == offset)
		return true;
	if ((order & KPOOL_ORDER_MASK) == KPOOL_JOURNAL_FREE) {
		struct kpool_handle *owner = journal_owner_at(shared, offset);

		if (owner && owner != handle) {
			if (inner)
				return false;
			replay_journal(owner, true);
		}
		if (!kpool_share_free_kept(&shared->shares, offset))
			return true;
	}
	kpool_note_bad_free(shared->pool);
	return true;
}

/* Copies the filled slots from @position on, up to the ring's end. A wrong lap names no cell. */
static unsigned int read_orders(const struct kpool_journal *journal, u64 position, u64 *orders,
				unsigned int most)
{
	const u64 *slots = journal->slots + position % KPOOL_JOURNAL_SLOTS;
	u64 lap = KPOOL_JOURNAL_LAP(position), empty = KPOOL_JOURNAL_EMPTY(position);
	unsigned long i;

	most = min_t(unsigned int, most, KPOOL_JOURNAL_SLOTS - position % KPOOL_JOURNAL_SLOTS);
#pragma GCC unroll 4
	for (i = 0; i < most; i++, empty += KPOOL_JOURNAL_EMPTY(1)) {
		/* Pairs with the process's swap: we see all that it did or knew of before. */
		u64 word = smp_load_acquire(&slots[i]);

		if (word == empty)
			break;
		orders[i] = word ^ lap;
	}
	return i;
}

/* Makes slots, which do not wrap round, empty for @position and those after it. */
static void empty_slots(struct kpool_journal *journal, u64 position, unsigned int count)
{
	u64 *slot = journal->slots + position % KPOOL_JOURNAL_SLOTS, *end = slot + count;
	u64 empty = KPOOL_JOURNAL_EMPTY(position);

#pragma GCC unroll 4
	for (; slot < end; slot++, empty += KPOOL_JOURNAL_EMPTY(1))
		WRITE_ONCE(*slot, empty);
}

static void replay_journal(struct kpool_handle *handle, bool inner)
{
	struct kpool_journal *journal = handle->journal;
	u64 position = journal->next, end = position + KPOOL_JOURNAL_SLOTS, first_left = end;
	u64 orders[REPLAY_BATCH] __uninitialized;
	unsigned int count;

	lockdep_assert_held(&handle->shared->lock);
	while ((count = read_orders(journal, position, orders,
				    min_t(u64, REPLAY_BATCH, end - position)))) {
		const u64 *order = orders, *last = orders + count;

		while (order < last) {
			unsigned int done = obey_orders(handle, order, last - order);
			bool left = false;

			if (order + done < last) {
				left = !settle_order(handle, order[done], inner);
				done += !left;
			}
			empty_slots(journal, position + KPOOL_JOURNAL_SLOTS, done);
			if (left)
				first_left = min(first_left, position + done);
			position += done + left;
			order += done + left;
		}
	}
	WRITE_ONCE(journal->next, min(position, first_left));
	kpool_channels_note_free(&handle->shared->channels);
}

void kpool_journal_replay(struct kpool_handle *handle)
{
	if (kpool_journal_pending(handle))
		replay_journal(handle, false);
}

bool kpool_journal_meet(struct kpool_shared_heap *shared, u64 offset)
{
	struct kpool_handle *owner = journal_owner_at(shared, offset);

	if (owner)
		kpool_journal_replay(owner);
	return owner;
}

void kpool_journals_replay(struct kpool_shared_heap *shared)
{
	struct kpool_holder *holder;
	unsigned long tag, step = 0;

	if (!READ_ONCE(shared->nr_journals))
		return;
	mutex_lock(&shared->lock);
	xa_for_each(&shared->holders, tag, holder) {
		if (kpool_journal_pending(kpool_holder_handle(holder))) {
			replay_journal(kpool_holder_handle(holder), false);
			step = KPOOL_PAUSE_STEPS - 1;
		}
		kpool_pause(&shared->lock, step++);
	}
	mutex_unlock(&shared->lock);
}

static void schedule_replay(struct kpool_shared_heap *shared)
{
	queue_delayed_work(system_long_wq, &shared->replay,
			   round_jiffies_relative(REPLAY_INTERVAL));
}

void kpool_journals_tick(struct work_struct *work)
{
	struct kpool_shared_heap *shared = container_of(work, typeof(*shared), replay.work);

	kpool_journals_replay(shared);
	if (READ_ONCE(shared->nr_journals))
		schedule_replay(shared);
}

static struct kpool_journal *create_journal(struct kpool_payer *payer)
{
	struct kpool_journal *journal;
	struct kpool_bill bill;
	struct page *page;

	if (!kpool_payer_charge(payer, JOURNAL_COST, KPOOL_FOR_SHARES))
		return NULL;
	kpool_bill_open(&bill, payer, JOURNAL_COST);
	journal = kmalloc(sizeof(*journal), KPOOL_GFP);
	page = journal ? alloc_page(KPOOL_GFP | __GFP_ZERO) : NULL;
	kpool_bill_close(&bill);
	if (!page) {
		kfree(journal);
		kpool_payer_uncharge(payer, JOURNAL_COST);
		return NULL;
	}
	*journal = (struct kpool_journal){
		.slots = page_address(page),
		.users = REFCOUNT_INIT(1),
		.payer = payer,
	};
	empty_slots(journal, 0, KPOOL_JOURNAL_SLOTS);
	return journal;
}

/* The payer is still there: a mapping's file keeps the heap until after the mapping is closed. */
static void put_journal(struct kpool_journal *journal)
{
	if (!refcount_dec_and_test(&journal->users))
		return;
	put_page(virt_to_page(journal->slots));
	kpool_payer_uncharge(journal->payer, JOURNAL_COST);
	kfree(journal);
}

static int open_journal(struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_journal *journal = create_journal(&shared->payer);

	lockdep_assert_held(&shared->lock);
	if (!journal)
		return -ENOMEM;
	/* Pairs with kpool_journal_of(). */
	smp_store_release(&handle->journal, journal);
	WRITE_ONCE(shared->nr_journals, shared->nr_journals + 1);
	schedule_replay(shared);
	return 0;
}

void kpool_journal_close(struct kpool_handle *handle)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_journal *journal = handle->journal;

	if (!journal)
		return;
	mutex_lock(&shared->lock);
	kpool_journal_replay(handle);
	handle->journal = NULL;
	WRITE_ONCE(shared->nr_journals, shared->nr_journals - 1);
	mutex_unlock(&shared->lock);
	put_journal(journal);
}

static void journal_vma_open(struct vm_area_struct *vma)
{
	struct kpool_journal *journal = vma->vm_private_data;

	refcount_inc(&journal->users);
}

static void journal_vma_close(struct vm_area_struct *vma)
{
	put_journal(vma->vm_private_data);
}

static vm_fault_t journal_fault(struct vm_fault *vmf)
{
	struct kpool_journal *journal = vmf->vma->vm_private_data;

	vmf->page = virt_to_page(journal->slots);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct journal_vm_ops = {
	.open = journal_vma_open,
	.close = journal_vma_close,
	.fault = journal_fault,
};

int kpool_journal_mmap(struct kpool_journal *journal, struct vm_area_struct *vma)
{
	int err = vma_pages(vma) == 1 ? kpool_mapping_restrict(vma, true) : -EINVAL;

	if (err)
		return err;
	/* VM_IO stops madvise() from undoing VM_DONTCOPY, and I/O from pinning the page. */
	kpool_vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_IO, 0);
	vma->vm_ops = &journal_vm_ops;
	vma->vm_private_data = journal;
	journal_vma_open(vma);
	return 0;
}

int kpool_ioctl_journal(struct kpool_handle *handle, union kpool_args *args,
			union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	int err = put_user(0, &user->journal.position);
	u64 position = 0;

	if (err)
		return err;
	mutex_lock(&shared->lock);
	if (handle->journal) {
		kpool_journal_replay(handle);
		position = handle->journal->next;
	} else {
		err = open_journal(handle);
	}
	mutex_unlock(&shared->lock);
	return err ?: put_user(position, &user->journal.position);
}

int kpool_ioctl_keep_private(struct kpool_handle *handle, union kpool_args *args,
			     union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	u64 offset = args->free.offset, order = offset | KPOOL_ORDER_RETAG;
	size_t size;
	u16 tag;
	int err;

	mutex_lock(&shared->lock);
	kpool_journal_replay(handle);
	err = kpool_owned_find(shared->pool, shared->window.base + offset, &tag, &size);
	if (!err && !obey_orders(handle, &order, 1))
		err = -EPERM;
	mutex_unlock(&shared->lock);
	return err;
}

int kpool_ioctl_free_kept(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	u64 offset = args->free.offset;
	int err;

	if (!offset)
		return 0;
	mutex_lock(&shared->lock);
	kpool_journal_replay(handle);
	kpool_journal_meet(shared, offset);
	err = kpool_share_free_kept(&shared->shares, offset);
	mutex_unlock(&shared->lock);
	kpool_channels_note_free(&shared->channels);
	return err;
}
