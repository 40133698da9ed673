/* SPDX-License-Identifier: GPL-2.0 */
/* Which limit refused a call for memory. See refusal.c. */
#ifndef KPOOL_DEVICE_REFUSAL_H
#define KPOOL_DEVICE_REFUSAL_H

#include "heap/heap.h"

struct kpool_account;
struct kpool_handle;
struct kpool_shared_heap;

/**
 * struct kpool_last_refusal - What a handle or a shared heap remembers. It starts zeroed.
 * @what: The request, and the limit that refused it.
 * @memcg: With KPOOL_REFUSED_CGROUP, a reference to that cgroup.
 * @when: The time, in jiffies.
 */
struct kpool_last_refusal {
	struct kpool_refusal what;
	struct mem_cgroup *memcg;
	u64 when;
};

/*
 * @handle has been refused @bytes of @shared for good, or a record if that is 0.
 * This names the limit, traces it, and has both remember it. It works in any context.
 */
void kpool_note_refusal(struct kpool_handle *handle, struct kpool_shared_heap *shared, u64 bytes);
/* The same for a driver's call that could take no new pages. */
void kpool_note_spent_reserve(struct kpool_handle *handle, u64 bytes);
/* The same for a heap with @limit that could not be created, and needed @bytes. */
void kpool_note_refused_heap(struct kpool_handle *handle, struct kpool_account *account,
			     size_t limit, size_t bytes);

/* The copy has a reference of its own, and the second call puts that. */
struct kpool_last_refusal kpool_refusal_copy(const struct kpool_last_refusal *last);
void kpool_refusal_put(struct kpool_last_refusal *last);

#endif /* KPOOL_DEVICE_REFUSAL_H */
