/* SPDX-License-Identifier: MIT */
/* The process's handles, descriptors and threads. process.c explains them. */
#ifndef LIBKPOOL_PROCESS_H
#define LIBKPOOL_PROCESS_H

#include <sys/socket.h>

#include "handle.h"

/* This thread's place in every handle's caches[] and leases[]; 0 while it has none. */
extern thread_variable size_t libkpool_slot;

/* Returns libkpool_slot, after trying to get one. */
size_t libkpool_claim_slot(void);

/* One more than the highest slot ever claimed. */
size_t libkpool_slot_end(void);

/*
 * A descriptor that the library has, or is about to get, and that is not yet a handle's.
 * The kernel writes its number to @request or @control before the descriptor exists, so
 * a child finds it whenever it was forked. What has not been written is all ones.
 */
struct transit {
	struct transit *next;
	int fd;
	struct kpool_ioc_new_handle request;
	/* It has room to spare, as a socket's options may put credentials before the descriptor. */
	_Alignas(struct cmsghdr) char control[512];
};

/* NULL if there is no memory. */
struct transit *libkpool_transit_begin(void);
/* Closes the transit's descriptor, if it has one. The type suits pthread_cleanup_push(). */
void libkpool_transit_end(void *ending);

/* Each gives a transit its descriptor, and returns 0 or -errno. */
int libkpool_transit_open(struct transit *transit, int access);
int libkpool_transit_take(struct transit *transit, int fd);

/* Returns a new descriptor for the program to own, moved above 2; or closes it and fails. */
int libkpool_give_descriptor(int fd);

/* The descriptor of a channel's end. @fd becomes -1 if the library gets that number anew. */
struct end_descriptor {
	struct end_descriptor *next;
	int fd;
};

/* Even if this fails, @end has the descriptor, until libkpool_close_end_descriptor(). */
int libkpool_take_end_descriptor(struct end_descriptor *end, int fd);
/* Closes the descriptor if it is @known to be the end's, or still has an end's label. */
void libkpool_close_end_descriptor(struct end_descriptor *end, bool known);

/* Makes a handle, and its descriptor, the process's. @transit had that descriptor, or is NULL. */
int libkpool_enlist(struct kpool *heap, struct transit *transit);
/* Undoes that, and closes the descriptor. */
void libkpool_delist(struct kpool *heap);

/* call(), for a request that another writable handle refuses with EBUSY. */
int libkpool_call_as_sole_writer(struct kpool *heap, unsigned long request, void *argument);

#endif /* LIBKPOOL_PROCESS_H */
