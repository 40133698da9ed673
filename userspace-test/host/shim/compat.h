/* SPDX-License-Identifier: GPL-2.0 */
/* Stands in for module/compat.h, whose differences between kernels mean nothing on the shim. */
#ifndef SHIM_COMPAT_H
#define SHIM_COMPAT_H

#include <linux/kernel.h>

#ifdef CONFIG_KASAN_GENERIC
void kasan_poison(const void *start, size_t size, u8 shadow, bool init);
#else
static inline void kasan_poison(const void *start, size_t size, u8 shadow, bool init)
{
}
#endif
#define KPOOL_SHADOW_FREE 0xff
#define KPOOL_SHADOW_REDZONE 0xfe

#define kpool_shrinker_alloc() ((struct shrinker *)kzalloc(sizeof(struct shrinker), GFP_KERNEL))
int kpool_shrinker_register(struct shrinker *shrinker);
void kpool_shrinker_free(struct shrinker *shrinker);

#endif /* SHIM_COMPAT_H */
