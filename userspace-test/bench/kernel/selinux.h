/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SELinux's policy loader is compiled twice from the kernel's source, unchanged:
 * by selinux_slab.c as it is, and by selinux_pool.c over a pool. Each is a whole
 * program to the compiler, so only its struct selinux_loader is seen from outside.
 */
#ifndef BENCH_SELINUX_H
#define BENCH_SELINUX_H

#include <linux/kpool.h>

/* It holds one policy at a time. */
struct selinux_loader {
	void (*init)(void);
	void (*exit)(void);
	int (*load)(void *policy, size_t size);
	u32 (*hash)(size_t size);
	void (*unload)(void);
};

extern const struct selinux_loader selinux_on_slab, selinux_on_pool;
extern struct kpool *selinux_pool;

#endif /* BENCH_SELINUX_H */
