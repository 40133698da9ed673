/* SPDX-License-Identifier: MIT */
/*
 * A struct kpool is the private memory of one handle, and its way into the kernel.
 *
 * It lies in a mapping of its own, between the pages of its books' leaves and their
 * table. It is placed so that its second lease starts a page, and fork() wipes it from
 * there up to @books. So a child starts with no leases, ends, stocks or journal. The
 * child also finds @settled false, which says that the descriptor is still the parent's.
 *
 * The process's lock covers @fd, @spare and @next, which change only at a fork or when
 * the program has closed the descriptor. The books and the caches have their own locks.
 */
#ifndef LIBKPOOL_HANDLE_H
#define LIBKPOOL_HANDLE_H

#include <stdatomic.h>
#include <sys/ioctl.h>

#include "books.h"
#include "errors.h"

/* Sizes up to this are looked up by the byte. All larger classes are whole strides. */
#define FINE_SIZE_MAX 1024
#define STRIDE 128

struct cache;
struct stocks;

/* What a handle's caches may hold between them. cache.c explains the terms. */
struct allowance {
	/* The bytes of pages that they may pin, and the bytes of cells that they may hold. */
	atomic_size_t budget;
	atomic_size_t room;
	/* Sums over all their stacks. */
	atomic_size_t bytes;
	atomic_size_t charged;
	atomic_size_t lent;
	atomic_uint open_caches;
	/* By class: the places that were bought, and the class's part of @charged. */
	atomic_size_t bought[CLASSES];
	atomic_size_t charges[CLASSES];
	/* Since they were last drained: the books' highest reach, and starving stacks' misses. */
	atomic_size_t peak_reach;
	atomic_uint starved;
	/* Bytes that may pass through the kernel before @budget and @room are judged again. */
	atomic_long credit;
	/* The heap's count of failures, and its usage, when they were last judged. */
	atomic_size_t failures;
	atomic_size_t usage;
};

struct kpool {
	struct kpool__head head;
	/* False in a child, until libkpool_settle() has given it handles of its own. */
	bool settled;
	/* Its open ends, under the books' lock. */
	struct kpool_channel *channels;
	/* NULL until kept.c needs them. Every position in the journal before the hint is filled. */
	struct stocks *stocks;
	uint64_t *journal;
	_Alignas(sizeof(uint64_t)) uint64_t journal_hint;

	struct books books __attribute__((aligned(KPOOL__LINE)));
	/* By thread slot. Never NULL; written by the slot's thread alone. */
	struct cache *caches[KPOOL__THREADS];
	/* All handles have the same tables, but here they cost the fast paths nothing to find. */
	uint8_t class_by_size[FINE_SIZE_MAX + 1];
	uint8_t class_by_stride[CLASS_SIZE_MAX / STRIDE];
	uint32_t size_by_class[CLASSES];
	/* All ones once the pool has a poisoned page, which only the kernel can then avoid. */
	const uintptr_t *damaged;

	/* -1 if the handle has been lost. */
	int fd;
	/* During a fork, its fd is the handle that the child will take, and else -1. */
	struct kpool_ioc_new_handle spare;
	struct kpool *next;

	uint64_t id;
	unsigned int kind;
	bool read_only;
	bool created;
	/* The heap's limit, when the library last looked. */
	atomic_size_t limit;
	/* The limit that the program asked for, or 0, and the one that it then found. */
	uint64_t asked_limit;
	uint64_t first_limit;
	size_t cache_size;
	void *mapping;
	size_t mapping_size;

	struct allowance allowance __attribute__((aligned(KPOOL__LINE)));
};

void libkpool_settle(void);

/* The handle's descriptor, or -1. */
static inline int descriptor_of(const struct kpool *heap)
{
	if (unlikely(!load_acquire(heap->settled)))
		libkpool_settle();
	return READ_ONCE(heap->fd);
}

/* These make an ioctl, and return 0 or -errno. */
static inline int call_descriptor(int fd, unsigned long request, void *argument)
{
	return unlikely(ioctl(fd, request, argument)) ?
		       libkpool_ioctl_error(fd, request, argument) :
		       0;
}

static inline int call(const struct kpool *heap, unsigned long request, void *argument)
{
	return call_descriptor(descriptor_of(heap), request, argument);
}

static inline int call_plain(const struct kpool *heap, unsigned long request)
{
	struct kpool_ioc_plain plain = { .size = sizeof(plain) };

	return call(heap, request, &plain);
}

static inline int read_info(int fd, struct kpool_ioc_info *info)
{
	*info = (struct kpool_ioc_info){ .size = sizeof(*info) };
	return call_descriptor(fd, KPOOL_IOC_INFO, info);
}

/* @size becomes the size that was granted. */
static inline int call_alloc(const struct kpool *heap, size_t *size, size_t align,
			     unsigned int flags, uint64_t *offset)
{
	struct kpool_ioc_alloc alloc = {
		.size = sizeof(alloc),
		.flags = flags,
		.align = align,
		.bytes = *size,
	};
	int error = call(heap, KPOOL_IOC_ALLOC, &alloc);

	if (!error)
		*size = alloc.bytes;
	*offset = alloc.offset;
	return error;
}

/* 0 and -1 keep their meanings, and the kernel refuses what is below -1. */
static inline int64_t timeout_in_ns(int timeout_ms)
{
	return timeout_ms > 0 ? timeout_ms * (int64_t)1000000 : timeout_ms;
}

/* Leaves the ends of a handle that is being closed fit only for kpool_channel_close(). */
void libkpool_channels_abandon(struct kpool *pool);

/* These three are in kept.c. The first gives the stocks' cells back to the kernel. */
void libkpool_stocks_drain(struct kpool *pool);
/* The bytes of pages that the stocks may pin when they are full. */
size_t libkpool_stocks_reach(const struct kpool *pool);
/* Unmaps the stocks and the journal. No thread may be using them. */
void libkpool_kept_destroy(struct kpool *pool);

/* Makes the free, hold or drop ioctl on an array of any length. @done may be NULL. */
int libkpool_call_array(const struct kpool *pool, unsigned long request, const void *entries,
			size_t entry_size, size_t count, size_t *done);

/*
 * Asks tentatively for @count cells of @cls, and returns how many it got. @align may be 0.
 * The caches and the stocks fill themselves by this call, and empty themselves by the next.
 */
static inline size_t take_cells(const struct kpool *pool, unsigned int cls, size_t align,
				uint64_t *offsets, size_t count)
{
	struct kpool_ioc_alloc_array array = {
		.size = sizeof(array),
		.flags = KPOOL_ALLOC_TENTATIVE,
		.count = count,
		.offsets = (uintptr_t)offsets,
		.bytes = pool->size_by_class[cls],
		.align = align,
	};

	if (count)
		call(pool, KPOOL_IOC_ALLOC_ARRAY, &array);
	return array.done;
}

/* The kernel refuses this only if the program has gone behind the library's back. */
static inline void return_cells(const struct kpool *pool, const uint64_t *offsets, size_t count)
{
	if (count)
		libkpool_call_array(pool, KPOOL_IOC_FREE_ARRAY, offsets, sizeof(*offsets), count,
				    NULL);
}

/* Returns 0 if this is a writable handle on a heap of @kind, and else the error for the call. */
static inline int check_writer(const struct kpool *heap, unsigned int kind)
{
	if (descriptor_of(heap) < 0)
		return refuse(EBADF, NULL);
	if (heap->kind != kind)
		return refuse(EMEDIUMTYPE, kind == KPOOL_KIND_POOL ? NOT_A_POOL : NOT_AN_ARENA);
	return heap->read_only ? refuse(EROFS, NULL) : 0;
}

static always_inline size_t class_of(const struct kpool *pool, size_t size)
{
	if (likely(size <= FINE_SIZE_MAX))
		return pool->class_by_size[size];
	return size <= CLASS_SIZE_MAX ? pool->class_by_stride[(size - 1) / STRIDE] : CLASS_LARGE;
}

static inline bool could_fit(const struct kpool *pool, size_t size)
{
	return size <= min_size(pool->limit, KPOOL_ALLOC_MAX);
}

/* An alignment is a power of two up to the page size. */
static inline bool is_alignment(const struct kpool *heap, size_t align)
{
	return align - 1 < heap->books.page_size && !(align & (align - 1));
}

/* For an address outside the window this gives an offset past its end, and not 0. */
static inline size_t offset_of(const struct kpool *pool, const void *cell)
{
	return (uintptr_t)cell - (uintptr_t)pool->head.base;
}

#endif /* LIBKPOOL_HANDLE_H */
