/* SPDX-License-Identifier: GPL-2.0 */
/* Allocation behind the caches: from the runs, the gaps, or the system. */
#ifndef KPOOL_POOL_SUPPLY_H
#define KPOOL_POOL_SUPPLY_H

#include "cell.h"
#include "owned.h"

struct kpool_request {
	size_t size;			/* up to KPOOL_SIZE_MAX and a red zone; rounded on return */
	size_t align;			/* a power of two up to PAGE_SIZE */
	gfp_t gfp;
	u32 tag;			/* over a source */
	bool optional;			/* worth no reclaim, and a refusal is no failure */

	struct kpool_cell cell;		/* the result */
	bool untouched;			/* its memory is straight from the system */

	/* private: */
	bool thorough;
	bool reclaimed;
	bool uncached;
	struct kpool_run *spare_run;
	struct kpool_chunk *spare_chunk;
};

/* Any context that the request's flags allow. */
bool __must_check kpool_supply(struct kpool *pool, struct kpool_request *request);

#endif /* KPOOL_POOL_SUPPLY_H */
