/* SPDX-License-Identifier: GPL-2.0 */
/* What each user, and all of them together, may take through the device. See account.c. */
#ifndef KPOOL_DEVICE_ACCOUNT_H
#define KPOOL_DEVICE_ACCOUNT_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/sizes.h>
#include <linux/uidgid.h>

#include "pins.h"

/* __GFP_RETRY_MAYFAIL reclaims, but wakes neither the cgroup's nor the machine's OOM killer. */
#define KPOOL_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/*
 * What a charge is for. Under every limit, each of these stops short of the
 * next. So the cells of a full heap can still be shared and held, and when all
 * of that has run out, a process can still attach and clean up.
 */
enum kpool_need {
	KPOOL_FOR_MEMORY,		/* pages, the allocator's books, and new heaps */
	KPOOL_FOR_SHARES,
	KPOOL_FOR_HOLDS,		/* savepoints too */
	KPOOL_FOR_CLEANUP,		/* handles, and the first few holds and savepoints */
};

/* A window is a few times its heap's limit, and has to fit in an address space. */
#define KPOOL_LIMIT_MAX BIT(44)
/* What a cap keeps for cleanup: enough for the handles of two full heaps. */
#define KPOOL_CAP_SLACK SZ_64K
/* So many holds of each handle, and savepoints of each arena, are for cleanup. */
#define KPOOL_CLEANUP_RECORDS 4

/* How much of @limit a charge for @need must leave. @cleanup is the part for that last need. */
static inline size_t kpool_slack(size_t limit, size_t cleanup, enum kpool_need need)
{
	size_t records = min_t(size_t, clamp_t(size_t, limit / 64, SZ_8K, SZ_256K), limit / 16);

	if (need == KPOOL_FOR_CLEANUP)
		return 0;
	return min(cleanup, limit / 4) + (KPOOL_FOR_HOLDS - need) * records / 2;
}

static inline size_t kpool_room_under(size_t limit, size_t used)
{
	return limit > used ? limit - used : 0;
}

/* A limit, and how much of it was in use at one moment. */
struct kpool_gauge {
	size_t limit;
	size_t usage;
};

/**
 * struct kpool_account - One user's quota.
 * @refs: Its heaps and handles, and one more while @pins is not empty.
 * @uid: The user.
 * @of_drivers: It is the one account of drivers' pools, which no cap binds or counts.
 * @usage: The usage of the heaps that the user created, and @pins.
 * @handles: The handles that the user has opened or made.
 * @names_lock: It is held while a named heap is created.
 * @names: The user's named heaps, which shared_heap.c looks after.
 * @pins_lock: It is held while those pages are looked at.
 * @pins: The pinned pages of the user's destroyed heaps.
 */
struct kpool_account {
	refcount_t refs;
	kuid_t uid;
	bool of_drivers;
	atomic_long_t usage;
	atomic_long_t handles;
	struct mutex names_lock;	/* covers @names */
	struct rb_root names;
	struct mutex pins_lock;		/* covers @pins */
	struct kpool_pins pins;
};

/* @memory is how much of the machine's memory heaps can use. It sets the default caps. */
void kpool_accounts_init(size_t memory);
void kpool_accounts_exit(void);
size_t kpool_heap_limit(void);
size_t kpool_total_usage(void);
struct kpool_gauge kpool_total_gauge(void);
struct kpool_gauge kpool_user_gauge(const struct kpool_account *account);

/* These return a reference, or NULL. Only the first never creates an account. */
struct kpool_account *kpool_account_find(kuid_t uid);
struct kpool_account *kpool_account_get(kuid_t uid);
struct kpool_account *kpool_account_of_drivers(void);
void kpool_account_put(struct kpool_account *account);

struct kpool_account_report {
	kuid_t uid;
	struct kpool_gauge memory;
	struct kpool_gauge handles;
};

void kpool_report_account(kuid_t uid, struct kpool_account_report *report);
/* The same for the lowest user from @first on who has an account, if there is one. */
bool kpool_report_next_account(unsigned long first, struct kpool_account_report *report);

/* These work in any context. A charge counts against the user's cap and the total. */
bool __must_check kpool_account_charge(struct kpool_account *account, size_t bytes,
				       enum kpool_need need);
void kpool_account_uncharge(struct kpool_account *account, size_t bytes);
bool __must_check kpool_account_add_handle(struct kpool_account *account);
void kpool_account_remove_handle(struct kpool_account *account);

/* What is left for memory: under both caps, and under the total alone. These are hints. */
size_t kpool_account_room(const struct kpool_account *account);
size_t kpool_total_room(void);

/* Takes over a destroyed heap's pinned pages, which are charged to @account. */
void kpool_account_inherit_pins(struct kpool_account *account, struct kpool_pins *pins);
/* These are about one user's inherited pages, or with INVALID_UID everyone's. */
void kpool_accounts_release_pins(kuid_t uid);
size_t kpool_accounts_pinned(kuid_t uid);

#endif /* KPOOL_DEVICE_ACCOUNT_H */
