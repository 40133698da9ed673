/* SPDX-License-Identifier: GPL-2.0 */
/* All of the shim's kernel. rules.mk forwards every header that it lacks to this one. */
#ifndef SHIM_LINUX_KERNEL_H
#define SHIM_LINUX_KERNEL_H

#include <linux/bitops.h>
#include <linux/percpu.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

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

/* Holds one managed resource. */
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

#endif /* SHIM_LINUX_KERNEL_H */
