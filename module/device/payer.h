/* SPDX-License-Identifier: GPL-2.0 */
/* Who pays for a shared heap's memory. See payer.c. */
#ifndef KPOOL_DEVICE_PAYER_H
#define KPOOL_DEVICE_PAYER_H

#include "account.h"
#include "heap/backing.h"

/* What a heap's limit keeps for cleanup. */
#define KPOOL_CLEANUP_SLACK SZ_32K

/**
 * struct kpool_payer - The limits on one shared heap.
 * @origin: Leads to the heap, once the allocator has made it.
 * @account: The creator's.
 * @memcg: The creator's memory cgroup.
 * @spared: What only the allocator's books may have of the heap's limit. So processes
 *	cannot take the room that a driver needs to use its reserve.
 * @asked: The limit that the creator asked for, if it was lowered, or else 0.
 * @ignored: The last limit that a would-be creator asked for, if this heap's was kept.
 * @probed: The cgroup that the next three are about. It is only compared.
 * @credit: The bytes that the last probe vouched for.
 * @refused_at: When a probe last failed, in jiffies.
 * @refused_pages: The room which that probe did not find.
 *
 * The last six are hints, and no lock covers them.
 */
struct kpool_payer {
	struct kpool_origin origin;
	struct kpool_account *account;
	struct mem_cgroup *memcg;
	size_t spared;
	u64 asked;
	u64 ignored;
	const struct mem_cgroup *probed;
	atomic_long_t credit;
	unsigned long refused_at;
	unsigned long refused_pages;
};

/* While a bill is open, its cgroup pays for what the task allocates with KPOOL_GFP. */
struct kpool_bill {
	struct kpool_payer *payer;
	struct mem_cgroup *memcg;
	struct mem_cgroup *outer;
	bool borrowed;			/* @memcg is the caller's, and has a reference */
	bool unpayable;			/* no cgroup has a claim to the memory */
};

/* The size of the zones that heaps can use. */
size_t kpool_usable_memory(void);
/* The part of those that the caller may use, and how much of it cannot be had. */
struct kpool_gauge kpool_machine_gauge(void);
bool kpool_machine_can_spare(size_t bytes, enum kpool_need need);

/* These five take NULL for no cgroup. */

/* The cgroup from @memcg upwards whose memory.max leaves the least room, if any has one. */
struct mem_cgroup *kpool_tightest_cgroup(struct mem_cgroup *memcg, struct kpool_gauge *gauge);
/* Takes another reference, and returns @memcg. */
struct mem_cgroup *kpool_cgroup_get(struct mem_cgroup *memcg);
bool kpool_cgroup_removed(struct mem_cgroup *memcg);
u64 kpool_cgroup_id(struct mem_cgroup *memcg);
/* As the caller's namespace has it. One that is too long is "..." and its end. May sleep. */
void kpool_cgroup_path(struct mem_cgroup *memcg, char *path, size_t size);

/* Takes a reference to @account, and to the caller's cgroup. */
void kpool_payer_init(struct kpool_payer *payer, struct kpool_account *account);
/* Has the root cgroup pay instead. */
void kpool_payer_leave_cgroup(struct kpool_payer *payer);
void kpool_payer_exit(struct kpool_payer *payer);

/* Chooses the cgroup that pays for about @bytes. Bills may be nested. */
void kpool_bill_open(struct kpool_bill *bill, struct kpool_payer *payer, size_t bytes);
void kpool_bill_close(struct kpool_bill *bill);
/* Can the bill's cgroup, and the machine, spare @bytes? May sleep. */
bool kpool_bill_affordable(const struct kpool_bill *bill, size_t bytes, enum kpool_need need);
/* Has the bill's cgroup just failed to make room? */
bool kpool_bill_probe_failed(const struct kpool_bill *bill);

/* For the backing's charge operation, which runs under the heap's charge lock. */
bool __must_check kpool_payer_admit(struct kpool_payer *payer, size_t bytes, enum kpool_need need);
/* What is left for memory under the heap's limit alone, and under the caps too. Hints. */
size_t kpool_payer_heap_room(const struct kpool_payer *payer);
size_t kpool_payer_room(const struct kpool_payer *payer);
/* For an opener who has asked for @limit, and has @created the heap or would have. */
void kpool_payer_note_wish(struct kpool_payer *payer, u64 limit, bool created);
/* Refuses to lower the limit so far that no room for cleanup is left. */
bool __must_check kpool_payer_set_limit(struct kpool_payer *payer, size_t limit);

/* Counts memory that is allocated elsewhere, if there is room for it. May sleep. */
bool __must_check kpool_payer_charge(struct kpool_payer *payer, size_t bytes, enum kpool_need need);
void kpool_payer_uncharge(struct kpool_payer *payer, size_t bytes);
/* The device's own records. They are not zeroed. */
void *kpool_record_alloc(struct kpool_payer *payer, size_t size, enum kpool_need need);
void kpool_record_free(struct kpool_payer *payer, const void *record, size_t size);

#endif /* KPOOL_DEVICE_PAYER_H */
