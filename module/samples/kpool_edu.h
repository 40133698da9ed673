/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* QEMU's edu device, and what its sample driver and that driver's processes agree on. */
#ifndef KPOOL_EDU_H
#define KPOOL_EDU_H

#include <linux/types.h>

#define EDU_VENDOR	0x1234
#define EDU_DEVICE	0x11e8

#define EDU_IRQ_STATUS	0x24
#define EDU_IRQ_ACK	0x64
#define EDU_DMA_FROM	0x80
#define EDU_DMA_TO	0x88
#define EDU_DMA_LENGTH	0x90
#define EDU_DMA_COMMAND	0x98
#define EDU_DMA_RUN	0x01
#define EDU_DMA_TO_RAM	0x02
#define EDU_DMA_NOTIFY	0x04

#define EDU_BUFFER	0x40000
/* Some versions of QEMU refuse a transfer that reaches the last of the 4096 bytes. */
#define EDU_BUFFER_SIZE	4032

/* The pool, which is root's. Anybody may read it. */
#define EDU_POOL	"edu"
/* The driver sends on the first channel, and subscribes to the second. */
#define EDU_FRAMES	"frames"
#define EDU_REQUESTS	"requests"

#define EDU_PAYLOAD_MAX	3072
#define EDU_PATTERN(sequence, index) ((__u8)((sequence) * 31 + (index) * 7))

/* Each frame has a page to itself. Its payload is a request's bytes, or else the pattern. */
struct edu_frame {
	__u32 sequence;
	__u32 is_echo;
	__u8 payload[];
};

#endif /* KPOOL_EDU_H */
