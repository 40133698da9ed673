/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_POOL_DEFERRED_H
#define KPOOL_POOL_DEFERRED_H

#include "pool.h"

void kpool_deferred_init(struct kpool *pool);
/* Completes every kpool_free_rcu() so far. Needs the maintenance mutex. */
void kpool_deferred_flush(struct kpool *pool, bool hurry);

#endif /* KPOOL_POOL_DEFERRED_H */
