// SPDX-License-Identifier: GPL-2.0
/* SELinux's policy loader on a pool. This is the whole port. */
#include <linux/audit.h>
#include <net/netlabel.h>

#include "selinux.h"

#undef kmalloc
#undef kzalloc
#undef kcalloc
#undef kvzalloc
#undef kvcalloc
#undef kmemdup
#undef kmem_cache_zalloc
#undef KMEM_CACHE

#define kmalloc(size, gfp)		kpool_alloc(selinux_pool, size, gfp)
#define kzalloc(size, gfp)		kpool_zalloc(selinux_pool, size, gfp)
#define kcalloc(count, size, gfp)	kpool_calloc(selinux_pool, count, size, gfp)
#define kmemdup(src, len, gfp)		kpool_memdup(selinux_pool, src, len, gfp)
#define kstrdup(str, gfp)		kpool_strdup(selinux_pool, str, gfp)
#define kfree(cell)			kpool_free(selinux_pool, cell)
#define kvzalloc			kzalloc
#define kvcalloc			kcalloc
#define kvfree				kfree

/* A cache is only its objects' size. */
#define KMEM_CACHE(type, ...)		((struct kmem_cache *)sizeof(struct type))
#define kmem_cache_zalloc(cache, gfp)	kzalloc((size_t)(cache), gfp)
#define kmem_cache_free(cache, cell)	((void)(cache), kfree(cell))
#define kmem_cache_destroy(cache)	((void)(cache))

#include "selinux_loader.h"

DEFINE_SELINUX_LOADER(selinux_on_pool);
