/* SPDX-License-Identifier: GPL-2.0 */
/* A device heap's pages: the core's source of memory, and what processes map. */
#ifndef KPOOL_DEVICE_WINDOW_H
#define KPOOL_DEVICE_WINDOW_H

#include <linux/mm_types.h>
#include <linux/rwsem.h>

#include "payer.h"
#include "ranges.h"

struct kpool_window {
	struct kpool_payer payer;
	unsigned long base;		/* the core's address for offset 0; never dereferenced */
	size_t size;
	struct address_space *mapping;
	struct kpool_pins *pins;
	struct rw_semaphore lock;	/* @spans, and mapping or unmapping their pages */
	struct kpool_ranges spans;
};

extern const struct kpool_backing kpool_window_backing;

/* @mapping is the heap's own, and outlives the window. */
int __must_check kpool_window_init(struct kpool_window *window, struct kpool_user *user,
				   struct address_space *mapping, size_t limit);
/* After the core's heap is destroyed. */
void kpool_window_exit(struct kpool_window *window);
/* The most that a heap with @limit can reserve. */
size_t kpool_window_max_reserve(size_t limit);
vm_fault_t kpool_window_fault(struct kpool_window *window, struct vm_fault *vmf);

#endif /* KPOOL_DEVICE_WINDOW_H */
