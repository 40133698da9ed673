// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls on private cells and on arena memory. Allocation is reserve, reply,
 * publish: until the reply is written the cells are nobody's, so if it faults
 * they can be taken back, and no other thread can have freed them meanwhile.
 * A pool's cells need only the pool's spinlock, not the segment's lock.
 */
#include "arena/arena.h"
#include "ioctl.h"

struct reservation {
	unsigned int count;
	int err;			/* why there are fewer than were asked for */
	struct kpool_arena_mark before;
	u64 changes;			/* the arena's, just after */
};

static __always_inline int choose_align(const struct kpool_segment *segment, u64 *align)
{
	if (*align > PAGE_SIZE || (*align & (*align - 1)))
		return -EINVAL;
	if (!*align)
		*align = segment->pool ? KPOOL_CELL_ALIGN : KPOOL_ARENA_ALIGN;
	return 0;
}

static noinline int reserve_growing(struct kpool_handle *handle, u64 size, size_t align, u32 flags,
				    struct kpool_owned_cell *cell)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_payer *payer = &segment->window.payer;
	int err = -ENOMEM;

	/* A small cell that gets here needs a new run, whose books the core allocates. */
	if (size - 1 >= KPOOL_SMALL_MAX ||
	    kpool_payer_has_headroom(payer, PAGE_SIZE, KPOOL_HEADROOM_RECORDS)) {
		struct mem_cgroup *outer = kpool_payer_enter(payer);

		err = kpool_owned_alloc(segment->pool, &handle->owner, size, align,
					KPOOL_TAG_RESERVED, KPOOL_GFP, cell);
		kpool_payer_leave(outer);
	}
	if (err == -ENOMEM && !(flags & KPOOL_ALLOC_TENTATIVE))
		kpool_refuse(segment->pool, size);
	return err;
}

static void reserve_cells(struct kpool_handle *handle, const u64 *sizes, size_t align, u32 flags,
			  struct kpool_owned_cell *cells, unsigned int count,
			  struct reservation *reservation)
{
	unsigned int got = 0;
	int err = 0;

	while (got < count && !err) {
		got += kpool_owned_take_many(handle->segment->pool, &handle->owner, sizes + got,
					     align, KPOOL_TAG_RESERVED, cells + got, count - got);
		if (got < count) {
			err = reserve_growing(handle, sizes[got], align, flags, &cells[got]);
			got += !err;
		}
	}
	reservation->count = got;
	reservation->err = err;
}

static void reserve_bytes(struct kpool_segment *segment, const u64 *sizes, size_t align, u32 flags,
			  struct kpool_owned_cell *cells, unsigned int count,
			  struct reservation *reservation)
{
	struct mem_cgroup *outer = kpool_payer_enter(&segment->window.payer);
	unsigned int got;

	mutex_lock(&segment->lock);
	reservation->before = kpool_arena_save(segment->arena);
	for (got = 0; got < count && sizes[got]; got++) {
		void *at = kpool_arena_alloc_aligned(segment->arena, sizes[got], align, KPOOL_GFP);

		if (!at) {
			if (flags & KPOOL_ALLOC_TENTATIVE)
				kpool_arena_forget_refusal(segment->arena);
			break;
		}
		cells[got].start = (unsigned long)at;
		cells[got].size = sizes[got];
	}
	reservation->changes = ++segment->marks.changes;
	mutex_unlock(&segment->lock);
	kpool_payer_leave(outer);

	reservation->count = got;
	reservation->err = got == count ? 0 : sizes[got] ? -ENOMEM : -EINVAL;
}

static void cancel(struct kpool_segment *segment, const struct kpool_owned_cell *cells,
		   const struct reservation *reservation)
{
	unsigned int i;

	if (segment->pool) {
		for (i = 0; i < reservation->count; i++)
			kpool_owned_free(segment->pool, cells[i].start, KPOOL_TAG_RESERVED);
		return;
	}
	mutex_lock(&segment->lock);
	if (segment->marks.changes == reservation->changes)
		kpool_arena_rewind(segment->arena, reservation->before);
	mutex_unlock(&segment->lock);
}

static __always_inline void publish(struct kpool_handle *handle, const struct kpool_owned_cell *cells,
				    unsigned int count)
{
	u16 tag = handle->tag;
	size_t bytes = 0;
	unsigned int i;

	for (i = 0; i < count; i++)
		bytes += cells[i].size;
	kpool_handle_count_private(handle, count, bytes);
	for (i = 0; i < count; i++)
		kpool_publish(&cells[i], tag);
}

static __always_inline int reply_one(const struct kpool_segment *segment,
				     const struct kpool_owned_cell *cell,
				     struct kpool_ioc_alloc __user *user)
{
	if (!user_write_access_begin(user, sizeof(*user)))
		return -EFAULT;
	unsafe_put_user(cell->start - segment->window.base, &user->offset, fault);
	unsafe_put_user(cell->size, &user->bytes, fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

static noinline int alloc_bytes(struct kpool_segment *segment, u64 size, size_t align, u32 flags,
				struct kpool_ioc_alloc __user *user)
{
	struct reservation reservation;
	struct kpool_owned_cell bytes;

	reserve_bytes(segment, &size, align, flags, &bytes, 1, &reservation);
	if (reservation.err || !reply_one(segment, &bytes, user))
		return reservation.err;
	cancel(segment, &bytes, &reservation);
	return -EFAULT;
}

int kpool_ioctl_alloc(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	struct kpool_segment *segment = handle->segment;
	struct kpool_ioc_alloc *request = &args->alloc;
	struct kpool_owned_cell cell __uninitialized;
	int err;

	if (choose_align(segment, &request->align))
		return -EINVAL;
	if (!segment->pool)
		return alloc_bytes(segment, request->bytes, request->align, request->flags,
				   &user->alloc);

	if (!kpool_owned_take(segment->pool, &handle->owner, request->bytes, request->align,
			      KPOOL_TAG_RESERVED, &cell)) {
		err = reserve_growing(handle, request->bytes, request->align, request->flags,
				      &cell);
		if (err)
			return err;
	}
	if (reply_one(segment, &cell, &user->alloc)) {
		kpool_owned_free(segment->pool, cell.start, KPOOL_TAG_RESERVED);
		return -EFAULT;
	}
	publish(handle, &cell, 1);
	return 0;
}

/* Writes one field of each cell, less @base. */
static __always_inline int write_column(u64 __user *to, const struct kpool_owned_cell *cells,
					unsigned int count, bool sizes, unsigned long base)
{
	unsigned long i;

	if (!user_write_access_begin(to, count * sizeof(*to)))
		return -EFAULT;
	for (i = 0; i < count; i++)
		unsafe_put_user((sizes ? cells[i].size : cells[i].start) - base, &to[i], fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

/* The count comes last: the caller believes no entry beyond it. */
static int reply_batch(struct kpool_segment *segment, const struct kpool_ioc_alloc_array *request,
		       struct kpool_ioc_alloc_array __user *user, const struct kpool_owned_cell *cells,
		       unsigned int count)
{
	u32 done = request->done;
	int err;

	if (!count)
		return 0;
	err = write_column(kpool_word_at(request->offsets, done), cells, count, false,
			   segment->window.base);
	if (!err && request->sizes)
		err = write_column(kpool_word_at(request->sizes, done), cells, count, true, 0);
	else if (!err)
		err = put_user(cells->size, &user->bytes);
	return err ?: put_user(done + count, &user->done);
}

static int alloc_batch(struct kpool_handle *handle, struct kpool_ioc_alloc_array *request,
		       struct kpool_ioc_alloc_array __user *user, unsigned int count)
{
	struct kpool_owned_cell cells[KPOOL_BATCH] __uninitialized;
	struct kpool_segment *segment = handle->segment;
	u64 sizes[KPOOL_BATCH] __uninitialized;
	const u64 __user *wanted = kpool_word_at(request->sizes, request->done);
	struct reservation reservation;

	if (!request->sizes)
		memset64(sizes, request->bytes, count);
	else if (kpool_read_words(sizes, wanted, count) != count)
		return -EFAULT;

	if (segment->pool)
		reserve_cells(handle, sizes, request->align, request->flags, cells, count,
			      &reservation);
	else
		reserve_bytes(segment, sizes, request->align, request->flags, cells, count,
			      &reservation);
	if (reply_batch(segment, request, user, cells, reservation.count)) {
		cancel(segment, cells, &reservation);
		return -EFAULT;
	}
	if (segment->pool)
		publish(handle, cells, reservation.count);
	request->done += reservation.count;
	return reservation.err;
}

int kpool_ioctl_alloc_array(struct kpool_handle *handle, union kpool_args *args,
			    union kpool_args __user *user)
{
	struct kpool_ioc_alloc_array *request = &args->alloc_array;
	unsigned int batch = KPOOL_BATCH;
	int err;

	if (request->count > KPOOL_ARRAY_MAX || (request->sizes && request->bytes) ||
	    choose_align(handle->segment, &request->align))
		return -EINVAL;
	request->done = 0;
	err = put_user(0, &user->alloc_array.done);

	while (!err && request->done < request->count) {
		err = alloc_batch(handle, request, &user->alloc_array,
				  min(batch, request->count - request->done)) ?: kpool_breathe();
		/* Go over it again singly, to stop at the very entry that faults. */
		if (err == -EFAULT && batch > 1) {
			batch = 1;
			err = 0;
		}
	}
	return err;
}

int kpool_ioctl_free(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct kpool_segment *segment = handle->segment;
	unsigned long start = segment->window.base + args->free.offset;
	ssize_t size = kpool_owned_free(segment->pool, start, handle->tag);

	if (size < 0)
		return args->free.offset ? size : 0;
	kpool_handle_count_private(handle, -1, -size);
	return 0;
}

/* Frees up to the next null entry, which it skips, or the next bad one. */
static int free_batch(struct kpool_handle *handle, struct kpool_ioc_array *request)
{
	unsigned int count = min(KPOOL_BATCH, request->count - request->done);
	struct kpool_segment *segment = handle->segment;
	u64 offsets[KPOOL_BATCH] __uninitialized;
	struct kpool_freed freed;
	int err;

	count = kpool_read_words(offsets, kpool_word_at(request->entries, request->done), count);
	if (!count)
		return -EFAULT;
	err = kpool_owned_free_many(segment->pool, segment->window.base, offsets, count,
				     handle->tag, &freed);
	kpool_handle_count_private(handle, -(long)freed.cells, -freed.bytes);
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
	struct kpool_segment *segment = handle->segment;
	unsigned long start = segment->window.base + args->cell.ref.offset;
	size_t size;
	u16 tag;

	if (kpool_owned_find(segment->pool, start, &tag, &size))
		return -EINVAL;
	if (tag != handle->tag && tag != KPOOL_TAG_SHARED)
		return -EPERM;
	return put_user(size, &user->cell.ref.bytes);
}

int kpool_ioctl_save(struct kpool_handle *handle, union kpool_args *args,
		     union kpool_args __user *user)
{
	struct kpool_segment *segment = handle->segment;
	int err = kpool_reply(user->mark.mark, args->mark.mark);

	if (err)
		return err;
	mutex_lock(&segment->lock);
	err = kpool_marks_save(segment, &args->mark.mark);
	mutex_unlock(&segment->lock);
	return err ?: kpool_reply(user->mark.mark, args->mark.mark);
}

int kpool_ioctl_rewind(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = kpool_marks_rewind(handle->segment, args->mark.mark);
	mutex_unlock(&handle->segment->lock);
	return err;
}

int kpool_ioctl_reset(struct kpool_handle *handle, union kpool_args *args,
		      union kpool_args __user *user)
{
	int err;

	mutex_lock(&handle->segment->lock);
	err = kpool_marks_reset(handle->segment);
	mutex_unlock(&handle->segment->lock);
	return err;
}
