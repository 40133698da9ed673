/* SPDX-License-Identifier: GPL-2.0 */
/* The ioctls of /dev/lender, a test's driver. Each open file has a shared pool called "lent". */
#ifndef LENDER_H
#define LENDER_H

#include <linux/ioctl.h>

/* Returns a handle. The argument is the flags of kpool_get_fd(). */
#define LENDER_LEND	_IO('L', 0xf0)
/* Sends a page that is filled with the argument on channel "test". Returns how many it reached. */
#define LENDER_SEND	_IO('L', 0xf1)

#endif /* LENDER_H */
