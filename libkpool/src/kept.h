/* SPDX-License-Identifier: MIT */
/* What the rest of the library needs of kept.c, which explains stocks and the journal. */
#ifndef LIBKPOOL_KEPT_H
#define LIBKPOOL_KEPT_H

#include "handle.h"

/* Gives the stocks' cells back to the kernel. */
void libkpool_stocks_drain(struct kpool *pool);
/* The bytes of pages that they may pin when they are full. */
size_t libkpool_stocks_reach(const struct kpool *pool);
/* Unmaps the stocks and the journal. No thread may be using them. */
void libkpool_kept_destroy(struct kpool *pool);

#endif /* LIBKPOOL_KEPT_H */
