/* SPDX-License-Identifier: GPL-2.0 */
/* A backing of addresses with nothing behind them, so that any touch faults. */
#ifndef MODEL_BACKING_H
#define MODEL_BACKING_H

#include "ledger.h"
#include "pool/owned.h"

/* The lowest address. It is not canonical. */
#define FAKE_BASE ((1UL << 60) + 3 * PAGE_SIZE)

struct fake_backing {
	struct kpool_origin origin;
	struct kpool_backing backing; /* a test may change its properties before it makes a heap */
	size_t cap; /* on @charged; 0 for none */
	size_t charged;
	bool pinning; /* a page of all that is put stays charged */
	size_t pinned;

	pthread_mutex_t lock;
	struct ledger given;
};

void fake_backing_init(struct fake_backing *fake);
/* Whether all of these bytes are backed. */
bool fake_backing_covers(const struct fake_backing *fake, unsigned long start, size_t size);
/* Uncharges what is pinned, as must be done before the heap goes. */
void fake_backing_unpin(struct fake_backing *fake);
/* Expects that a heap's @usage is what the backing and the system have given it. */
void fake_backing_compare(const struct fake_backing *fake, size_t usage, size_t unpaid);
/* Expects that everything has come back. */
void fake_backing_exit(struct fake_backing *fake);

#endif /* MODEL_BACKING_H */
