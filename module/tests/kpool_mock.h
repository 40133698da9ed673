/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The ioctls of /dev/kpool_mock. Each returns what its kpool call did, unless it says otherwise. */
#ifndef KPOOL_MOCK_H
#define KPOOL_MOCK_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define MOCK_DEVICE	"/dev/kpool_mock"
/* The channels that the mock sends on and subscribes to. */
#define MOCK_OUT	"a"
#define MOCK_IN		"b"

/* The fields of the pool's config, and the sender's depth. */
struct mock_config {
	char name[32];
	__aligned_u64 limit;
	__aligned_u64 reserve;
	__aligned_u64 hold_cap;
	__u32 mode;
	__u32 group;
	__aligned_u64 depth;
};

struct mock_call {
	__aligned_u64 offset;
	__aligned_u64 size;
	__u32 count;
	__u32 flags;
};

/* Comes first, and once. The pool is destroyed when the file goes. */
#define MOCK_CREATE	_IOW('k', 0x10, struct mock_config)
#define MOCK_CALL(n)	_IOWR('k', 0x20 + (n), struct mock_call)

/* These work on the cell at @offset, or set that. */
#define MOCK_GET_FD	MOCK_CALL(0)
#define MOCK_ALLOC	MOCK_CALL(1)	/* fills the cell with 'd' */
#define MOCK_FREE	MOCK_CALL(2)
#define MOCK_SEND	MOCK_CALL(3)
#define MOCK_EXPORT	MOCK_CALL(4)	/* returns a descriptor */
#define MOCK_RECEIVE	MOCK_CALL(5)	/* returns the message's first byte */
#define MOCK_RELEASE	MOCK_CALL(6)	/* the message last received */
#define MOCK_LOCATE	MOCK_CALL(7)	/* sets @size to the page's frame number */

/*
 * An interrupt allocates up to @count cells of @size, and returns how many it got. The first
 * call sends each, with its number in its first word. The second frees them all in the end.
 */
#define MOCK_FRAMES	MOCK_CALL(8)
#define MOCK_BURST	MOCK_CALL(9)

/*
 * From now on a timer's interrupt allocates, frees, sends, receives and releases at random,
 * seeded by @size. It warns of any result that a process should not be able to cause.
 */
#define MOCK_START	MOCK_CALL(10)
/* Sets @size and @count to the messages that the timer has had delivered, and has received. */
#define MOCK_TALLY	MOCK_CALL(11)

#endif /* KPOOL_MOCK_H */
