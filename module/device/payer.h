/* SPDX-License-Identifier: GPL-2.0 */
/* Who pays for a device heap's memory: the heap's limit, and its creator's user and cgroup. */
#ifndef KPOOL_DEVICE_PAYER_H
#define KPOOL_DEVICE_PAYER_H

#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "pool/owned.h"

/* __GFP_RETRY_MAYFAIL reclaims, but wakes neither the cgroup's nor the machine's OOM killer. */
#define KPOOL_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* What is left in the cgroup for its processes. Pages stop first, so that records still fit. */
#define KPOOL_HEADROOM_PAGES	SZ_1M
#define KPOOL_HEADROOM_RECORDS	SZ_512K

struct kpool_payer {
	struct kpool_origin origin;	/* the core passes its heap's charges on to @user */
	struct kpool_user *user;
	struct mem_cgroup *memcg;
	atomic_long_t credit;		/* bytes that the last probe of @memcg vouched for */
	unsigned long refused_at;	/* when one last failed, in jiffies */
};

/* Takes its own reference on @user, and the caller's cgroup. */
void kpool_payer_init(struct kpool_payer *payer, const struct kpool_backing *backing,
		      struct kpool_user *user);
void kpool_payer_exit(struct kpool_payer *payer);
bool kpool_payer_backing_charge(struct kpool_heap *heap, size_t bytes);
void kpool_payer_backing_uncharge(struct kpool_heap *heap, size_t bytes);

/* Between these two, the creator's cgroup pays for what is allocated with KPOOL_GFP. */
static inline struct mem_cgroup *kpool_payer_enter(const struct kpool_payer *payer)
{
	return set_active_memcg(payer->memcg);
}

static inline void kpool_payer_leave(struct mem_cgroup *outer)
{
	set_active_memcg(outer);
}

size_t kpool_payer_room(const struct kpool_payer *payer);
/* Can the cgroup take @bytes more, and still have @headroom? May sleep. */
bool kpool_payer_has_headroom(struct kpool_payer *payer, size_t bytes, size_t headroom);

/* The device's own records. These may trim the pool, so are not for the source's ops. */
bool __must_check kpool_payer_charge(struct kpool_payer *payer, size_t bytes);
void kpool_payer_uncharge(struct kpool_payer *payer, size_t bytes);
void *kpool_payer_alloc(struct kpool_payer *payer, size_t size);
void kpool_payer_free(struct kpool_payer *payer, const void *record, size_t size);

#endif /* KPOOL_DEVICE_PAYER_H */
