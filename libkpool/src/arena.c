// SPDX-License-Identifier: MIT
/*
 * An arena's leases. A lease is a piece of the arena that the kernel has allocated, and
 * that one thread hands out from its start to its end, by the inline calls in <kpool.h>.
 * They come here when it runs out. Each thread slot has a lease in every handle, which
 * needs no lock: only a rewind or a reset touches another thread's, and no thread may be
 * allocating then. fork() wipes a child's.
 */
#include <string.h>

#include "process.h"

#define LEASE_MIN 4096
/* This is over a quarter of the kernel's largest block, so such a lease is a block by itself. */
#define LEASE_MAX 131072
/* A lease is at most this fraction of the thread's earlier ones, which bounds the waste. */
#define GROWTH_DIVISOR 16

static void *bump(struct kpool__lease *lease, size_t size, size_t align)
{
	size_t padding = (lease->left - (uintptr_t)lease->end) & (align - 1);
	char *start;

	if (padding > lease->left || size > lease->left - padding)
		return NULL;
	start = lease->end - (lease->left - padding);
	lease->left -= padding + size;
	return start;
}

/* Returns 0 if the handle is to have no leases. */
static size_t next_lease_size(const struct kpool *arena, const struct kpool__lease *lease)
{
	size_t most = min_size(lease->taken / GROWTH_DIVISOR, arena->cache_size);
	size_t size = LEASE_MIN;

	while (2 * size <= most)
		size *= 2;
	return size <= arena->cache_size ? size : 0;
}

/* A request of over a quarter of a lease goes to the kernel, and the present lease stays. */
static void *bump_new_lease(struct kpool *arena, struct kpool__lease *lease, size_t size,
			    size_t align)
{
	size_t length = next_lease_size(arena, lease);
	uint64_t offset;

	if (size > length / 4 || call_alloc(arena, &length, max_size(align, KPOOL__LINE),
					    KPOOL_ALLOC_TENTATIVE, &offset))
		return NULL;
	lease->end = arena->head.base + offset + length;
	lease->left = length;
	lease->taken = min_size(lease->taken + length, LEASE_MAX * GROWTH_DIVISOR);
	return bump(lease, size, align);
}

static noinline void *alloc_past_lease(struct kpool *arena, size_t size, size_t align)
{
	int error = check_writer(arena, KPOOL_KIND_ARENA);
	uint64_t offset;

	if (error || !size || !is_alignment(arena, align))
		return fail(error ?: refuse(EINVAL, size ? BAD_ALIGNMENT : ZERO_SIZE));
	if (libkpool_slot || libkpool_claim_slot()) {
		/* A thread that has just got its slot may find a lease there. */
		struct kpool__lease *lease = kpool__own_lease(arena);
		void *start = bump(lease, size, align) ?: bump_new_lease(arena, lease, size, align);

		if (start)
			return start;
	}
	error = call_alloc(arena, &size, align, 0, &offset);
	return error ? fail(error) : arena->head.base + offset;
}

/* A handle that may not allocate has no lease. */
void *kpool_arena_alloc_aligned(struct kpool *arena, size_t size, size_t align)
{
	void *start = size && is_alignment(arena, align) ?
			      bump(kpool__own_lease(arena), size, align) :
			      NULL;

	return likely(start) ? start : alloc_past_lease(arena, size, align);
}

void *kpool_arena_zalloc(struct kpool *arena, size_t size)
{
	void *start = kpool_arena_alloc(arena, size);

	return start ? memset(start, 0, size) : NULL;
}

/* Other threads keep their leases. Those are older than the savepoint, so a rewind spares them. */
int kpool_arena_save(struct kpool *arena, uint64_t *mark)
{
	struct kpool_ioc_mark request = { .size = sizeof(request) };
	int error = call(arena, KPOOL_IOC_SAVE, &request);

	if (error)
		return error;
	if (libkpool_claim_slot())
		*kpool__own_lease(arena) = (struct kpool__lease){ 0 };
	*mark = request.mark;
	return 0;
}

/* Makes the ioctl of a rewind or a reset, and ends the leases, which it may have freed. */
static int go_back(struct kpool *arena, unsigned long request, void *argument)
{
	int error = libkpool_call_as_sole_writer(arena, request, argument);

	for (size_t slot = 1, end = libkpool_slot_end(); !error && slot < end; slot++) {
		/* Most leases have never been touched, and a write would cost them a page. */
		if (arena->head.leases[slot].left)
			arena->head.leases[slot].left = 0;
	}
	return error;
}

int kpool_arena_rewind(struct kpool *arena, uint64_t mark)
{
	struct kpool_ioc_mark request = { .size = sizeof(request), .mark = mark };

	return go_back(arena, KPOOL_IOC_REWIND, &request);
}

int kpool_arena_reset(struct kpool *arena)
{
	struct kpool_ioc_plain request = { .size = sizeof(request) };

	return go_back(arena, KPOOL_IOC_RESET, &request);
}
