/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The one ioctl of /dev/kpool_importer. */
#ifndef KPOOL_IMPORTER_H
#define KPOOL_IMPORTER_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define IMPORTER_BYTES 1024

enum importer_action {
	IMPORTER_DEVICE_READS,
	IMPORTER_DEVICE_WRITES,
	IMPORTER_CPU_READS,
};

/* @bytes are the first of the dma-buf @fd: what was read from it, or is to be written. */
struct importer_request {
	__s32 fd;
	__u32 action;
	__u8 bytes[IMPORTER_BYTES];
};

#define IMPORTER_IOCTL _IOWR('k', 1, struct importer_request)

#endif /* KPOOL_IMPORTER_H */
