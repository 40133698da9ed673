/* SPDX-License-Identifier: GPL-2.0 */
/* The system's memory. */
#ifndef SHIM_LINUX_SLAB_H
#define SHIM_LINUX_SLAB_H

#include <linux/preempt.h>
#include <linux/sizes.h>

typedef unsigned int gfp_t;

#define __GFP_ZERO 0x001U
#define __GFP_DIRECT_RECLAIM 0x002U
#define __GFP_KSWAPD_RECLAIM 0x004U
#define __GFP_IO 0x008U
#define __GFP_FS 0x010U
#define __GFP_HIGH 0x020U
#define __GFP_NOWARN 0x040U
#define __GFP_NORETRY 0x080U
#define __GFP_RETRY_MAYFAIL 0x100U
#define __GFP_NOFAIL 0x200U
#define __GFP_ACCOUNT 0x400U
#define __GFP_HARDWALL 0x800U
#define __GFP_NOLOCKDEP 0x1000U
#define __GFP_MEMALLOC 0x2000U
#define __GFP_NOMEMALLOC 0x4000U
#define GFP_NOWAIT __GFP_KSWAPD_RECLAIM
#define GFP_ATOMIC (GFP_NOWAIT | __GFP_HIGH)
#define GFP_KERNEL (GFP_NOWAIT | __GFP_DIRECT_RECLAIM | __GFP_IO | __GFP_FS)
#define GFP_USER (GFP_KERNEL | __GFP_HARDWALL)

#define gfpflags_allow_blocking(gfp) (!!((gfp)&__GFP_DIRECT_RECLAIM))
#define might_alloc(gfp) (gfpflags_allow_blocking(gfp) ? might_sleep() : (void)0)

/* Static keys in the kernel, so for timing they are off and cost nothing. */
extern bool shim_init_on_alloc, shim_init_on_free;

#define want_init_on_alloc(gfp) ((SHIM_CHECKED && shim_init_on_alloc) || ((gfp)&__GFP_ZERO))
#define want_init_on_free() (SHIM_CHECKED && shim_init_on_free)

#define NUMA_NO_NODE (-1)
#define nr_node_ids 2
#define node_online(node) ((node) == 0)
#define totalram_pages() (4UL * SZ_1G / PAGE_SIZE)

#define KMALLOC_MAX_SIZE ((size_t)SZ_4M)
#define ZERO_SIZE_PTR ((void *)16)
#define ZERO_OR_NULL_PTR(pointer) ((unsigned long)(pointer) <= 16)

size_t kmalloc_size_roundup(size_t size);
void *kmalloc_node(size_t size, gfp_t gfp, int node);
void *__vmalloc(size_t size, gfp_t gfp);
void kvfree(const void *memory);
void shim_free_rcu(void *object, struct rcu_head *head);

#define kmalloc(size, gfp) kmalloc_node(size, gfp, NUMA_NO_NODE)
#define kzalloc(size, gfp) kmalloc(size, (gfp) | __GFP_ZERO)
#define kvzalloc kzalloc
#define vmalloc_node(size, node) __vmalloc(size, GFP_KERNEL)
#define is_vmalloc_addr(pointer) false
#define kfree kvfree
#define kvfree_rcu(object, member) shim_free_rcu(object, &(object)->member)
#define kfree_rcu kvfree_rcu

#define SHRINK_STOP (~0UL)
#define SHRINK_EMPTY (~1UL)

struct shrink_control {
	unsigned long nr_to_scan, nr_scanned;
};

struct shrinker {
	unsigned long (*count_objects)(struct shrinker *shrinker, struct shrink_control *control);
	unsigned long (*scan_objects)(struct shrinker *shrinker, struct shrink_control *control);
	int seeks;
};

#endif /* SHIM_LINUX_SLAB_H */
