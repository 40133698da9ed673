// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls that allocate, and those on private cells. An allocation takes
 * three steps: take, reply, publish. Until the reply is written the cells are
 * pending, and nobody's. So if it faults they can be taken back, and no other
 * thread can have freed them meanwhile.
 *
 * A pool's cells need only the pool's spinlock, and an arena's bytes the shared
 * heap's lock. A refusal is final only when kpool_seek_room() can do no more.
 */
#include "arena/arena.h"
#include "device.h"

/* Before a cell of this size is made, the frees in all journals are worth a look. */
#define REPLAY_ALL_SIZE SZ_128K

/* The outcome of taking several cells, or stretches of an arena, at once. */
struct batch {
	unsigned int count;
	u64 refused;			/* the size that stopped it */
	struct kpool_undo undo;
};

static __always_inline bool align_is_valid(u64 align)
{
	return align <= PAGE_SIZE && !(align & (align - 1));
}

/* After -ENOMEM: makes room and returns true, or else counts and explains the failure. */
static noinline bool retry_allocation(struct kpool_handle *handle, u64 size, u32 flags,
				      unsigned int *round)
{
	struct kpool_shared_heap *shared = handle->shared;
	bool again = kpool_seek_room_in(shared, size, round);
	bool tentative = flags & KPOOL_ALLOC_TENTATIVE;

	if (shared->pool) {
		if (!again && !tentative)
			kpool_refuse(shared->pool, size);
	} else {
		mutex_lock(&shared->lock);
		again = again || kpool_shared_arena_trade_reserve(&shared->arena, size);
		if (again || tentative)
			kpool_arena_forget_refusal(shared->arena.arena);
		mutex_unlock(&shared->lock);
	}
	if (!again && !tentative)
		kpool_note_refusal(handle, shared, size);
	return again;
}

static noinline int take_cell_slowly(struct kpool_handle *handle, u64 size, size_t align,
				     struct kpool_owned_cell *cell)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_bill bill;
	int err;

	/* A sender's last large message may have been released, and its place is warm. */
	if (size > SZ_64K)
		kpool_channels_settle_own(handle);
	/* Memory that has been freed serves before the heap grows. */
	if (size >= REPLAY_ALL_SIZE) {
		kpool_journals_replay(shared);
	} else if (kpool_journal_pending(handle)) {
		mutex_lock(&shared->lock);
		kpool_journal_replay(handle);
		mutex_unlock(&shared->lock);
	}
	kpool_bill_open(&bill, &shared->payer, 0);
	for (;;) {
		/* A small cell that gets here needs a new run, whose books the pool allocates. */
		if (size - 1 < PAGE_SIZE &&
		    !kpool_bill_affordable(&bill, PAGE_SIZE, KPOOL_FOR_SHARES))
			err = -ENOMEM;
		else
			err = kpool_owned_alloc(shared->pool, &handle->owner, size, align,
						KPOOL_TAG_PENDING, KPOOL_GFP, cell);
		if (err || kpool_window_fit_for_use(&shared->window, cell->start, cell->size))
			break;
		kpool_quarantine_poisoned(&shared->quarantine, cell);
	}
	kpool_bill_close(&bill);
	return err;
}

static int take_cells(struct kpool_handle *handle, const u64 *sizes, size_t align,
		      struct kpool_owned_cell *cells, unsigned int count, struct batch *batch)
{
	struct kpool_shared_heap *shared = handle->shared;
	unsigned int got = 0;
	int err = 0;

	while (got < count && !err) {
		if (!kpool_window_damaged(&shared->window))
			got += kpool_owned_take_many(shared->pool, &handle->owner, sizes + got,
						     align, KPOOL_TAG_PENDING, cells + got,
						     count - got);
		if (got < count) {
			err = take_cell_slowly(handle, sizes[got], align, &cells[got]);
			got += !err;
		}
	}
	batch->count = got;
	return err;
}

static int take_arena_bytes(struct kpool_shared_heap *shared, const u64 *sizes, size_t align,
			    struct kpool_owned_cell *cells, unsigned int count, struct batch *batch)
{
	mutex_lock(&shared->lock);
	batch->count = kpool_shared_arena_alloc(&shared->arena, sizes, align, cells, count,
						&batch->undo);
	mutex_unlock(&shared->lock);
	if (batch->count == count)
		return 0;
	return sizes[batch->count] ? -ENOMEM : -EINVAL;
}

static void cancel_batch(struct kpool_shared_heap *shared, const struct kpool_owned_cell *cells,
			 const struct batch *batch)
{
	unsigned int i;

	if (shared->pool) {
		for (i = 0; i < batch->count; i++)
			kpool_owned_free(shared->pool, cells[i].start, KPOOL_TAG_PENDING);
		return;
	}
	mutex_lock(&shared->lock);
	kpool_shared_arena_undo(&shared->arena, &batch->undo);
	mutex_unlock(&shared->lock);
}

static __always_inline void publish_cells(struct kpool_handle *handle,
					  const struct kpool_owned_cell *cells, unsigned int count)
{
	u16 tag = handle->tag;
	size_t bytes = 0;
	unsigned int i;

#pragma GCC unroll 4
	for (i = 0; i < count; i++)
		bytes += cells[i].size;
	kpool_handle_count_private(handle, count, bytes);
#pragma GCC unroll 4
	for (i = 0; i < count; i++)
		kpool_publish(&cells[i], tag);
}

static __always_inline int reply_one(const struct kpool_shared_heap *shared,
				     const struct kpool_owned_cell *cell,
				     struct kpool_ioc_alloc __user *user)
{
	if (!user_write_access_begin(user, sizeof(*user)))
		return -EFAULT;
	unsafe_put_user(cell->start - shared->window.base, &user->offset, fault);
	unsafe_put_user(cell->size, &user->bytes, fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

static noinline int alloc_arena_bytes(struct kpool_handle *handle,
				      const struct kpool_ioc_alloc *request,
				      struct kpool_ioc_alloc __user *user)
{
	size_t align = request->align ?: KPOOL_ARENA_ALIGN;
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_owned_cell bytes;
	unsigned int round = 0;
	struct batch batch;
	int err;

	do
		err = take_arena_bytes(shared, &request->bytes, align, &bytes, 1, &batch);
	while (err == -ENOMEM && retry_allocation(handle, request->bytes, request->flags, &round));
	if (err || !reply_one(shared, &bytes, user))
		return err;
	cancel_batch(shared, &bytes, &batch);
	return -EFAULT;
}

static noinline int insist_on_cell(struct kpool_handle *handle,
				   const struct kpool_ioc_alloc *request,
				   struct kpool_owned_cell *cell)
{
	size_t align = request->align ?: KPOOL_CELL_ALIGN;
	unsigned int round = 0;
	int err;

	do
		err = take_cell_slowly(handle, request->bytes, align, cell);
	while (err == -ENOMEM && retry_allocation(handle, request->bytes, request->flags, &round));
	return err;
}

int kpool_ioctl_alloc(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_ioc_alloc *request = &args->alloc;
	struct kpool_owned_cell *cell = &args->taken.cell;
	int err;

	if (!align_is_valid(request->align))
		return -EINVAL;
	if (!shared->pool)
		return alloc_arena_bytes(handle, request, &user->alloc);

	if (kpool_window_damaged(&shared->window) ||
	    !kpool_owned_take(shared->pool, &handle->owner, request->bytes,
			      request->align ?: KPOOL_CELL_ALIGN, KPOOL_TAG_PENDING, cell)) {
		err = insist_on_cell(handle, request, cell);
		if (err)
			return err;
	}
	if (reply_one(shared, cell, &user->alloc)) {
		kpool_owned_free(shared->pool, cell->start, KPOOL_TAG_PENDING);
		return -EFAULT;
	}
	publish_cells(handle, cell, 1);
	return 0;
}

/* Writes one field of each cell, less @base. */
static __always_inline int write_column(u64 __user *to, const struct kpool_owned_cell *cells,
					unsigned int count, bool sizes, unsigned long base)
{
	unsigned long i;

	if (!user_write_access_begin(to, count * sizeof(*to)))
		return -EFAULT;
#pragma GCC unroll 4
	for (i = 0; i < count; i++)
		unsafe_put_user((sizes ? cells[i].size : cells[i].start) - base, &to[i], fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

/* The count comes last: the caller believes no entry beyond it. */
static int reply_batch(struct kpool_shared_heap *shared,
		       const struct kpool_ioc_alloc_array *request,
		       struct kpool_ioc_alloc_array __user *user,
		       const struct kpool_owned_cell *cells, unsigned int count)
{
	u32 done = request->done;
	int err;

	if (!count)
		return 0;
	err = write_column(kpool_word_at(request->offsets, done), cells, count, false,
			   shared->window.base);
	if (!err && request->sizes)
		err = write_column(kpool_word_at(request->sizes, done), cells, count, true, 0);
	else if (!err)
		err = put_user(cells->size, &user->bytes);
	return err ?: put_user(done + count, &user->done);
}

/* Not inlined, as its array and its caller's would make too large a stack frame. */
static noinline int take_batch(struct kpool_handle *handle,
			       const struct kpool_ioc_alloc_array *request,
			       struct kpool_owned_cell *cells, unsigned int count,
			       struct batch *batch)
{
	const u64 __user *wanted = kpool_word_at(request->sizes, request->done);
	u64 sizes[KPOOL_BATCH] __uninitialized;
	int err;

	if (!request->sizes)
		memset64(sizes, request->bytes, count);
	else if (kpool_read_words(sizes, wanted, count) != count)
		return -EFAULT;

	if (handle->shared->pool)
		err = take_cells(handle, sizes, request->align, cells, count, batch);
	else
		err = take_arena_bytes(handle->shared, sizes, request->align, cells, count, batch);
	if (err)
		batch->refused = sizes[batch->count];
	return err;
}

static int alloc_batch(struct kpool_handle *handle, struct kpool_ioc_alloc_array *request,
		       struct kpool_ioc_alloc_array __user *user, unsigned int count,
		       struct batch *batch)
{
	struct kpool_owned_cell cells[KPOOL_BATCH] __uninitialized;
	struct kpool_shared_heap *shared = handle->shared;
	int err = take_batch(handle, request, cells, count, batch);

	if (err == -EFAULT)
		return err;
	if (reply_batch(shared, request, user, cells, batch->count)) {
		cancel_batch(shared, cells, batch);
		return -EFAULT;
	}
	if (shared->pool)
		publish_cells(handle, cells, batch->count);
	request->done += batch->count;
	return err;
}

int kpool_ioctl_alloc_array(struct kpool_handle *handle, union kpool_args *args,
			    union kpool_args __user *user)
{
	struct kpool_ioc_alloc_array *request = &args->alloc_array;
	unsigned int most = KPOOL_BATCH, round = 0;
	struct batch batch;
	int err;

	if (request->count > KPOOL_ARRAY_MAX || (request->sizes && request->bytes) ||
	    !align_is_valid(request->align))
		return -EINVAL;
	if (!request->align)
		request->align = handle->shared->pool ? KPOOL_CELL_ALIGN : KPOOL_ARENA_ALIGN;
	request->done = 0;
	err = put_user(0, &user->alloc_array.done);

	while (!err && request->done < request->count) {
		err = alloc_batch(handle, request, &user->alloc_array,
				  min(most, request->count - request->done), &batch);
		if (err == -ENOMEM &&
		    retry_allocation(handle, batch.refused, request->flags, &round))
			err = 0;
		err = err ?: kpool_breathe();
		/* Go over it again singly, to stop at the very entry that faults. */
		if (err == -EFAULT && most > 1) {
			most = 1;
			err = 0;
		}
	}
	return err;
}

int kpool_ioctl_free(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	unsigned long start = shared->window.base + args->free.offset;
	ssize_t size = kpool_owned_free(shared->pool, start, handle->tag);

	if (size < 0)
		return args->free.offset ? size : 0;
	kpool_handle_count_private(handle, -1, -size);
	kpool_channels_note_free(&shared->channels);
	return 0;
}

/* Frees up to the next null entry, which it skips, or the next bad one. */
static int free_batch(struct kpool_handle *handle, struct kpool_ioc_array *request)
{
	unsigned int count = min(KPOOL_BATCH, request->count - request->done);
	struct kpool_shared_heap *shared = handle->shared;
	u64 offsets[KPOOL_BATCH] __uninitialized;
	struct kpool_freed freed;
	int err;

	count = kpool_read_words(offsets, kpool_word_at(request->entries, request->done), count);
	if (!count)
		return -EFAULT;
	err = kpool_owned_free_many(shared->pool, shared->window.base, offsets, count,
				    handle->tag, &freed);
	kpool_handle_count_private(handle, -(long)freed.cells, -freed.bytes);
	kpool_channels_note_free(&shared->channels);
	request->done += freed.cells;
	if (!err || offsets[freed.cells])
		return err;
	request->done++;
	return 0;
}

int kpool_ioctl_free_array(struct kpool_handle *handle, union kpool_args *args,
			   union kpool_args __user *user)
{
	return kpool_run_array(handle, &args->array, user, free_batch);
}

int kpool_ioctl_cell_size(struct kpool_handle *handle, union kpool_args *args,
			  union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	unsigned long start = shared->window.base + args->cell.ref.offset;
	size_t size;
	u16 tag;

	if (READ_ONCE(shared->nr_journals)) {
		mutex_lock(&shared->lock);
		kpool_journal_replay(handle);
		kpool_journal_meet(shared, args->cell.ref.offset);
		mutex_unlock(&shared->lock);
	}
	if (kpool_owned_find(shared->pool, start, &tag, &size))
		return -EINVAL;
	if (tag != handle->tag && tag != KPOOL_TAG_SHARED && !kpool_tag_is_bare(tag))
		return -EPERM;
	return put_user(size, &user->cell.ref.bytes);
}

/* Returns the size of a pending cell, which is at least @size if it could be grown. */
static size_t grow_pending_cell(struct kpool_shared_heap *shared,
				const struct kpool_owned_cell *cell, u64 size)
{
	unsigned int round = 0;
	struct kpool_bill bill;
	ssize_t result;

	/* The space behind the cell might hold a poisoned page. */
	if (size <= cell->size || size > KPOOL_SIZE_MAX || kpool_window_damaged(&shared->window))
		return cell->size;
	do {
		kpool_bill_open(&bill, &shared->payer, 0);
		result = kpool_owned_grow(shared->pool, cell->start, KPOOL_TAG_PENDING, size,
					  KPOOL_GFP);
		kpool_bill_close(&bill);
		/* The pool does not know about the caps, so its errno does not tell. */
	} while (result < 0 && kpool_payer_room(&shared->payer) < PAGE_ALIGN(size - cell->size) &&
		 kpool_seek_room_in(shared, size - cell->size, &round));
	return result < 0 ? cell->size : result;
}

int kpool_ioctl_grow(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_ioc_ref *ref = &args->cell.ref;
	struct kpool_owned_cell cell;
	size_t size;
	int err;

	if (!ref->bytes)
		return -EINVAL;
	/* While it is pending, no other thread can free the cell or change its size. */
	err = put_user(ref->bytes, &user->cell.ref.bytes) ?:
	      kpool_owned_retag(shared->pool, shared->window.base + ref->offset, handle->tag,
				KPOOL_TAG_PENDING, &cell);
	if (err)
		return err;
	size = grow_pending_cell(shared, &cell, ref->bytes);
	kpool_handle_count_private(handle, 0, size - cell.size);
	kpool_publish(&cell, handle->tag);
	return size < ref->bytes ? -ENOSPC : put_user(size, &user->cell.ref.bytes);
}
