/* SPDX-License-Identifier: GPL-2.0 */
/* What init_on_alloc, init_on_free and KASAN ask of memory that we recycle. */
#ifndef KPOOL_HEAP_SANITIZE_H
#define KPOOL_HEAP_SANITIZE_H

#include <linux/align.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "compat.h"

#define KPOOL_KASAN		IS_ENABLED(CONFIG_KASAN_GENERIC)
#define KPOOL_SHADOW_GRANULE	8UL
#define KPOOL_REDZONE		(KPOOL_KASAN ? KPOOL_SHADOW_GRANULE : 0)

/* A shadow byte of 1 to 7 opens that many leading bytes of its granule. */
static inline void kpool_open_up_to(unsigned long end)
{
	if (end % KPOOL_SHADOW_GRANULE)
		kasan_poison((void *)ALIGN_DOWN(end, KPOOL_SHADOW_GRANULE), KPOOL_SHADOW_GRANULE,
			     end % KPOOL_SHADOW_GRANULE, false);
}

static inline void kpool_unpoison(unsigned long start, size_t size)
{
	unsigned long first = ALIGN_DOWN(start, KPOOL_SHADOW_GRANULE);

	kasan_poison((void *)first, ALIGN_DOWN(start + size, KPOOL_SHADOW_GRANULE) - first, 0,
		     false);
	kpool_open_up_to(start + size);
}

/* Poisons on to the end of the last granule. */
static inline void kpool_poison(unsigned long start, size_t size, u8 shadow)
{
	unsigned long first = ALIGN(start, KPOOL_SHADOW_GRANULE);

	kasan_poison((void *)first, ALIGN(start + size, KPOOL_SHADOW_GRANULE) - first, shadow,
		     false);
	kpool_open_up_to(start);
}

/* For up to a gigabyte: offers the CPU between pieces, if @gfp allows. */
static inline void kpool_zero(unsigned long start, size_t size, gfp_t gfp)
{
	for (; size > SZ_1M && gfpflags_allow_blocking(gfp); start += SZ_1M, size -= SZ_1M) {
		memset((void *)start, 0, SZ_1M);
		cond_resched();
	}
	memset((void *)start, 0, size);
}

/* Zeroes red zones too, and leaves them open. */
static inline void kpool_wipe(unsigned long start, size_t size)
{
	kpool_unpoison(start, size);
	memset((void *)start, 0, size);
}

static __always_inline bool kpool_scrub_on_free(void)
{
	return KPOOL_KASAN || want_init_on_free();
}

static inline void kpool_scrub_cell(unsigned long start, size_t size)
{
	if (want_init_on_free())
		kpool_wipe(start, size);
	kpool_poison(start, size, KPOOL_SHADOW_FREE);
}

/* Of a cell of @size bytes, the caller may touch the first @wanted. */
static inline void kpool_fence_cell(unsigned long start, size_t size, size_t wanted)
{
	kpool_unpoison(start, wanted);
	kpool_poison(start + wanted, size - wanted, KPOOL_SHADOW_REDZONE);
}

#endif /* KPOOL_HEAP_SANITIZE_H */
