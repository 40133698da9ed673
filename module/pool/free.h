/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_POOL_FREE_H
#define KPOOL_POOL_FREE_H

#include "pool.h"

/* Logs and counts a kernel caller's mistake, and returns its errno. */
int kpool_bad_free(struct kpool *pool, const void *cell);

#endif /* KPOOL_POOL_FREE_H */
