/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* What the sample driver for QEMU's edu device and its processes agree on. */
#ifndef KPOOL_EDU_H
#define KPOOL_EDU_H

#include <linux/types.h>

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
