/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The shim is as much of a kernel as module/heap, arena, pool and range need to run unchanged
 * in a process. rules.mk forwards each kernel header that they include to this one, which
 * declares the kernel's services and includes the rest. shim.h has the controls for tests.
 *
 * The checked builds assert the kernel's rules, run threads and inject faults. The timing build
 * leaves all that out, so that a call costs what it would in the kernel.
 */
#ifndef SHIM_LINUX_KERNEL_H
#define SHIM_LINUX_KERNEL_H

#include "containers.h"

/* Memory */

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
#define GFP_NOIO (GFP_NOWAIT | __GFP_DIRECT_RECLAIM)
#define GFP_USER (GFP_KERNEL | __GFP_HARDWALL)

#define gfpflags_allow_blocking(gfp) (!!((gfp)&__GFP_DIRECT_RECLAIM))
#define might_alloc(gfp) (gfpflags_allow_blocking(gfp) ? might_sleep() : (void)0)

/* These are static keys in the kernel, so in the timing build they are off and cost nothing. */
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
void *shim_alloc_percpu(size_t size, gfp_t gfp);
void free_percpu(void *first);

#define alloc_percpu_gfp(type, gfp) ((type *)shim_alloc_percpu(sizeof(type), gfp))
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

/* Time stands still, and work waits, until some thread calls shim_advance(). */

#define HZ 250

extern unsigned long shim_jiffies;

#define jiffies READ_ONCE(shim_jiffies)
#define time_before(a, b) ((long)((a) - (b)) < 0)
#define time_after_eq(a, b) (!time_before(a, b))

#define WQ_UNBOUND 1
#define WQ_MEM_RECLAIM 2

struct workqueue_struct;

/* Both are as long as the kernel's. */
struct work_struct {
	struct list_head link; /* empty unless it is pending */
	void (*run)(struct work_struct *work);
	unsigned long due;
};

struct delayed_work {
	struct work_struct work;
	long timer[7];
};

#define INIT_WORK(work, function) (INIT_LIST_HEAD(&(work)->link), (void)((work)->run = (function)))
#define INIT_DELAYED_WORK(delayed, function) INIT_WORK(&(delayed)->work, function)
#define to_delayed_work(pointer) container_of(pointer, struct delayed_work, work)

struct workqueue_struct *alloc_workqueue(const char *name, unsigned int flags, int most_active);
void destroy_workqueue(struct workqueue_struct *queue);
void shim_queue(struct workqueue_struct *queue, struct work_struct *work, unsigned long delay);
void cancel_work_sync(struct work_struct *work);

#define queue_work(queue, work) shim_queue(queue, work, 0)
#define queue_delayed_work(queue, delayed, delay) shim_queue(queue, &(delayed)->work, delay)
#define cancel_delayed_work_sync(delayed) cancel_work_sync(&(delayed)->work)

/* Errors, the log, user memory, devices and tracepoints */

#define ERR_PTR(error) ((void *)(long)(error))
#define PTR_ERR(pointer) ((long)(pointer))
#define IS_ERR(pointer) ((unsigned long)(pointer) > -PAGE_SIZE)
#define IS_ERR_OR_NULL(pointer) (!(pointer) || IS_ERR(pointer))
#define PTR_ERR_OR_ZERO(pointer) (IS_ERR(pointer) ? (int)PTR_ERR(pointer) : 0)

#define strscpy(to, from, size) ((void)snprintf(to, size, "%s", from))
#define memzero_explicit explicit_bzero

__printf(1, 2) void shim_log(const char *format, ...);

#define pr_warn_ratelimited shim_log
#define pr_err_ratelimited shim_log
#define pr_err shim_log

/* User memory is any memory, up to the address that shim_faults.user_end names. */
unsigned long copy_from_user(void *to, const void *from, unsigned long size);
long strncpy_from_user(char *to, const char *from, long size);

typedef unsigned short umode_t;
typedef unsigned int kgid_t;

/* A device has room for one managed resource. */
struct device {
	void (*release)(void *data);
	void *data;
	u64 coherent_dma_mask;
};

int devm_add_action_or_reset(struct device *device, void (*release)(void *data), void *data);

/* Tracepoints are off. */
#define TP_PROTO(...) (__VA_ARGS__)
#define DECLARE_EVENT_CLASS(name, ...) struct shim_event_##name
#define TRACE_EVENT(name, prototype, ...)         \
	static inline void trace_##name prototype \
	{                                         \
	}                                         \
	DECLARE_EVENT_CLASS(name)
#define DEFINE_EVENT(class, name, prototype, ...) TRACE_EVENT(name, prototype)

/*
 * A device sees each allocation of coherent memory at an address of its own, as through an
 * IOMMU.
 */

#define MAX_ORDER_NR_PAGES (KMALLOC_MAX_SIZE / PAGE_SIZE)

void *dma_alloc_coherent(struct device *device, size_t size, dma_addr_t *address, gfp_t gfp);
void dma_free_coherent(struct device *device, size_t size, void *memory, dma_addr_t address);

/* What a device would reach with @size bytes at @address, or NULL if no one allocation has them. */
void *shim_dma_target(dma_addr_t address, size_t size);

#endif /* SHIM_LINUX_KERNEL_H */
