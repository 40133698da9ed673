// SPDX-License-Identifier: GPL-2.0
/* Symbols for the arena's inline calls, for callers that cannot use a C header. */
#define KPOOL_DEFINES_ARENA_EXPORTS

#include <linux/export.h>
#include <linux/kpool.h>

void *kpool_arena_alloc(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, KPOOL_MIN_ALIGN, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc);

void *kpool_arena_alloc_bytes(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, 1, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc_bytes);

void *kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	return __kpool_arena_alloc_aligned(arena, size, align, gfp);
}
EXPORT_SYMBOL_GPL(kpool_arena_alloc_aligned);
