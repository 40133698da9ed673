/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The system sanitizes memory as it comes and goes: init_on_alloc and init_on_free
 * zero it, and generic KASAN poisons what may not be touched. A heap recycles
 * memory that the system never sees, so it does the same with these helpers. They
 * cost nothing where those features are off, and are for touchable backings only.
 */
#ifndef KPOOL_HEAP_SANITIZE_H
#define KPOOL_HEAP_SANITIZE_H

#include <linux/align.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "compat.h"

#define KPOOL_KASAN		IS_ENABLED(CONFIG_KASAN_GENERIC)
#define KPOOL_SHADOW_UNIT	8UL
#define KPOOL_REDZONE		(KPOOL_KASAN ? KPOOL_SHADOW_UNIT : 0)

/* Without KASAN_VMALLOC, all of vmalloc space shares one read-only page of shadow. */
static inline void kpool_set_shadow(unsigned long start, size_t size, u8 shadow)
{
	if (KPOOL_KASAN && (IS_ENABLED(CONFIG_KASAN_VMALLOC) || !is_vmalloc_addr((void *)start)))
		kasan_poison((void *)start, size, shadow, false);
}

/* A shadow byte of 1 to 7 opens that many leading bytes of the 8 that it stands for. */
static inline void kpool_open_up_to(unsigned long end)
{
	if (end % KPOOL_SHADOW_UNIT)
		kpool_set_shadow(ALIGN_DOWN(end, KPOOL_SHADOW_UNIT), KPOOL_SHADOW_UNIT,
				 end % KPOOL_SHADOW_UNIT);
}

static inline void kpool_unpoison(unsigned long start, size_t size)
{
	unsigned long first = ALIGN_DOWN(start, KPOOL_SHADOW_UNIT);

	kpool_set_shadow(first, ALIGN_DOWN(start + size, KPOOL_SHADOW_UNIT) - first, 0);
	kpool_open_up_to(start + size);
}

/* Poisons on to the end of the last shadow unit. */
static inline void kpool_poison(unsigned long start, size_t size, u8 shadow)
{
	unsigned long first = ALIGN(start, KPOOL_SHADOW_UNIT);

	kpool_set_shadow(first, ALIGN(start + size, KPOOL_SHADOW_UNIT) - first, shadow);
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

static __always_inline bool kpool_must_sanitize_on_free(void)
{
	return KPOOL_KASAN || want_init_on_free();
}

static inline void kpool_sanitize_freed(unsigned long start, size_t size)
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
