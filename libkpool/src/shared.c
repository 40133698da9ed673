// SPDX-License-Identifier: MIT
/*
 * Shared cells, their dma-bufs, the root, and mark and sweep. The kernel keeps all of these
 * books, so each call is an ioctl and takes no lock. Only kpool_share() meets the handle's
 * own books, as it takes a private cell out of them.
 */
#include "cache.h"

#define SAME_FIELD(ours, theirs) \
	(offsetof(struct kpool_ref, ours) == offsetof(struct kpool_ioc_ref, theirs))

_Static_assert(sizeof(struct kpool_ref) == sizeof(struct kpool_ioc_ref) &&
		       SAME_FIELD(offset, offset) && SAME_FIELD(ticket, ticket) &&
		       SAME_FIELD(size, bytes),
	       "arrays of references go to the kernel as they are");

static struct kpool_ioc_ref to_kernel(const struct kpool_ref *ref)
{
	return (struct kpool_ioc_ref){ .offset = ref->offset, .ticket = ref->ticket };
}

static struct kpool_ref from_kernel(const struct kpool_ioc_ref *ref)
{
	return (struct kpool_ref){ ref->offset, ref->ticket, ref->bytes };
}

/* A share or a hold needs memory for its record, which the caches may be sitting on. */
static bool worth_retrying(struct kpool *pool, int error)
{
	if (error == -ENOMEM)
		libkpool_caches_reclaim(pool);
	return error == -ENOMEM;
}

static always_inline int reference_offset(struct kpool *pool, unsigned long request,
					  uint64_t offset, unsigned int flags,
					  struct kpool_ref *ref)
{
	const struct kpool_ioc_cell asked = {
		.size = sizeof(asked),
		.flags = flags,
		.ref.offset = offset,
	};
	struct kpool_ioc_cell cell = asked;
	int error = call(pool, request, &cell);

	if (worth_retrying(pool, error)) {
		cell = asked;
		error = call(pool, request, &cell);
	}
	if (!error)
		*ref = from_kernel(&cell.ref);
	return error;
}

int kpool_share(struct kpool *pool, void *cell, unsigned int flags, struct kpool_ref *ref)
{
	uint64_t offset = offset_of(pool, cell);
	union record *record;
	size_t cls;
	int error;

	if (!books_strike(&pool->books, offset, true, &cls, &record) || cls == CLASS_NONE)
		return libkpool_not_in_books(pool, cell);
	error = reference_offset(pool, KPOOL_IOC_SHARE, offset, flags, ref);
	/* The new hold stops the kernel from granting the address again meanwhile. */
	if (error)
		books_enter(record, cls);
	else
		libkpool_books_remove_one(&pool->books, cls, offset);
	return error;
}

int kpool_lookup(struct kpool *pool, const void *cell, unsigned int flags, struct kpool_ref *ref)
{
	return reference_offset(pool, KPOOL_IOC_LOOKUP, kpool_offset(pool, cell), flags, ref);
}

int kpool_hold_bulk(struct kpool *pool, size_t count, struct kpool_ref *refs, size_t *done)
{
	size_t held, more = 0;
	int error = libkpool_call_array(pool, KPOOL_IOC_HOLD, refs, sizeof(*refs), count, &held);

	if (worth_retrying(pool, error))
		error = libkpool_call_array(pool, KPOOL_IOC_HOLD, refs + held, sizeof(*refs),
					    count - held, &more);
	if (done)
		*done = held + more;
	return error;
}

int kpool_drop_bulk(struct kpool *pool, size_t count, const struct kpool_ref *refs, size_t *done)
{
	return libkpool_call_array(pool, KPOOL_IOC_DROP, refs, sizeof(*refs), count, done);
}

static always_inline int call_for_one(struct kpool *pool, unsigned long request,
				      const struct kpool_ref *ref)
{
	struct kpool_ioc_array array = {
		.size = sizeof(array),
		.count = 1,
		.entries = (uintptr_t)ref,
	};

	return call(pool, request, &array);
}

void *kpool_hold(struct kpool *pool, struct kpool_ref *ref)
{
	/* @ref may lie in the window: the pointer must be to the cell that was held. */
	struct kpool_ref copy = *ref;
	int error = call_for_one(pool, KPOOL_IOC_HOLD, &copy);

	if (worth_retrying(pool, error))
		error = call_for_one(pool, KPOOL_IOC_HOLD, &copy);
	if (error)
		return fail(error);
	ref->size = copy.size;
	return kpool_pointer(pool, copy.offset);
}

int kpool_drop(struct kpool *pool, const struct kpool_ref *ref)
{
	return call_for_one(pool, KPOOL_IOC_DROP, ref);
}

static int call_by_ref(struct kpool *pool, unsigned long request, const struct kpool_ref *ref)
{
	struct kpool_ioc_cell cell = { .size = sizeof(cell), .ref = to_kernel(ref) };

	return call(pool, request, &cell);
}

int kpool_keep(struct kpool *pool, const struct kpool_ref *ref)
{
	return call_by_ref(pool, KPOOL_IOC_KEEP, ref);
}

int kpool_unkeep(struct kpool *pool, const struct kpool_ref *ref)
{
	return call_by_ref(pool, KPOOL_IOC_UNKEEP, ref);
}

int kpool_export(struct kpool *pool, const struct kpool_ref *ref, unsigned int flags)
{
	struct kpool_ioc_export request = {
		.size = sizeof(request),
		.flags = flags,
		.ref = to_kernel(ref),
	};
	int error = call(pool, KPOOL_IOC_EXPORT, &request);

	if (worth_retrying(pool, error))
		error = call(pool, KPOOL_IOC_EXPORT, &request);
	return error ?: libkpool_give_descriptor(request.fd);
}

int kpool_get_root(struct kpool *heap, struct kpool_ref *root)
{
	struct kpool_ioc_root request = { .size = sizeof(request) };
	int error = call(heap, KPOOL_IOC_GET_ROOT, &request);

	if (!error)
		*root = from_kernel(&request.root);
	return error;
}

int kpool_set_root(struct kpool *heap, struct kpool_ref *expected, const struct kpool_ref *root)
{
	struct kpool_ioc_root request = {
		.size = sizeof(request),
		.root = to_kernel(expected),
		.new_root = to_kernel(root),
	};
	int error = call(heap, KPOOL_IOC_SET_ROOT, &request);

	if (error == -EAGAIN)
		*expected = from_kernel(&request.root);
	return error;
}

int kpool_gc_begin(struct kpool *pool)
{
	return call_plain(pool, KPOOL_IOC_GC_BEGIN);
}

ssize_t kpool_gc_mark(struct kpool *pool, size_t count, const uint64_t *offsets)
{
	size_t passed = 0, stale = 0;

	do {
		struct kpool_ioc_gc_mark mark = {
			.size = sizeof(mark),
			.count = min_size(count - passed, KPOOL_ARRAY_MAX),
			.offsets = (uintptr_t)offsets + passed * sizeof(*offsets),
		};
		int error = call(pool, KPOOL_IOC_GC_MARK, &mark);

		if (error)
			return error;
		passed += mark.done;
		stale += mark.stale;
	} while (passed < count);
	return stale;
}

ssize_t kpool_gc_sweep(struct kpool *pool, uint64_t *bytes)
{
	struct kpool_ioc_gc_sweep sweep = { .size = sizeof(sweep) };
	int error = call(pool, KPOOL_IOC_GC_SWEEP, &sweep);

	if (error)
		return error;
	if (bytes)
		*bytes = sweep.bytes;
	return (ssize_t)sweep.cells;
}

int kpool_gc_abort(struct kpool *pool)
{
	return call_plain(pool, KPOOL_IOC_GC_ABORT);
}
