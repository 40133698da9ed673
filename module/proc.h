/* SPDX-License-Identifier: GPL-2.0 */
/* /proc/kpool. docs/proc.md gives the formats. */
#ifndef KPOOL_PROC_H
#define KPOOL_PROC_H

#include <linux/compiler.h>

#ifdef CONFIG_PROC_FS
int __must_check kpool_proc_init(void);
void kpool_proc_exit(void);
#else
static inline int kpool_proc_init(void)
{
	return 0;
}

static inline void kpool_proc_exit(void) {}
#endif

#endif /* KPOOL_PROC_H */
