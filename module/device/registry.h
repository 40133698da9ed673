/* SPDX-License-Identifier: GPL-2.0 */
/* The listed heaps, the kernel's too, by id; and who may see each. */
#ifndef KPOOL_DEVICE_REGISTRY_H
#define KPOOL_DEVICE_REGISTRY_H

#include <linux/completion.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

#include "heap/listing.h"

struct cred;

struct kpool_entry {
	struct kpool_listing *listing;
	kuid_t owner;			/* invalid for a kernel heap */
	bool removed;
	refcount_t refs;
	struct completion unused;
};

void kpool_entry_init(struct kpool_entry *entry, struct kpool_listing *listing);
int __must_check kpool_registry_add(struct kpool_entry *entry, gfp_t gfp);
/* Waits for the entry's references. */
void kpool_registry_remove(struct kpool_entry *entry);
void kpool_registry_exit(void);

bool kpool_sees_all(const struct cred *viewer);
bool kpool_entry_visible(const struct kpool_entry *entry, const struct cred *viewer);

/*
 * The first entry that @viewer may see with an id from @first to @last. Its heap
 * cannot be destroyed until the put, so touch no user memory in between.
 */
struct kpool_entry *kpool_registry_get(const struct cred *viewer, u64 first, u64 last);
/* The same for an entry whose memory the caller keeps; false once its heap has gone. */
bool __must_check kpool_entry_tryget(struct kpool_entry *entry);
void kpool_entry_put(struct kpool_entry *entry);

#endif /* KPOOL_DEVICE_REGISTRY_H */
