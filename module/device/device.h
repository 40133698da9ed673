/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/kpool. */
#ifndef KPOOL_DEVICE_DEVICE_H
#define KPOOL_DEVICE_DEVICE_H

#include <linux/compiler.h>

struct file;

int __must_check kpool_device_init(void);
void kpool_device_exit(void);

/* Returns NULL if @file is no handle. */
struct kpool_handle *kpool_handle_in_file(const struct file *file);

#endif /* KPOOL_DEVICE_DEVICE_H */
