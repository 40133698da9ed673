/* SPDX-License-Identifier: GPL-2.0 */
/* A source of addresses with nothing behind them, so that any touch faults. */
#ifndef MODEL_SOURCE_H
#define MODEL_SOURCE_H

#include "pool/owned.h"
#include "ledger.h"

struct fake_source {
	struct kpool_origin source;
	size_t cap; /* on @charged; 0 for none */
	size_t charged;
	bool pinning; /* a page of all that is put stays charged */
	size_t pinned;

	pthread_mutex_t lock;
	struct ledger given;
};

void fake_source_init(struct fake_source *fake);
/* Uncharges what is pinned, as must be done before the heap goes. */
void fake_source_unpin(struct fake_source *fake);
/* Expects that a heap's @usage is what the source and the system have given it. */
void fake_source_compare(const struct fake_source *fake, size_t usage);
/* Expects that everything has come back. */
void fake_source_exit(struct fake_source *fake);

#endif /* MODEL_SOURCE_H */
