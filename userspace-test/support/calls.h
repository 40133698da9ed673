/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bare ioctls.  Each call returns a negative errno on failure and asserts
 * nothing, so any thread may use it, and so may a test that expects a refusal.
 */
#ifndef SUPPORT_CALLS_H
#define SUPPORT_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <linux/kpool.h>

#include "memory.h"

/* ARG(alloc, .bytes = 8) is a struct kpool_ioc_alloc with its size filled in. */
#define ARG(type, ...) \
	((struct kpool_ioc_##type){ .size = sizeof(struct kpool_ioc_##type), __VA_ARGS__ })

union any_arg {
	struct kpool_ioc_plain plain;
	struct kpool_ioc_open open;
	struct kpool_ioc_new_handle new_handle;
	struct kpool_ioc_info info;
	struct kpool_ioc_check check;
	struct kpool_ioc_alloc alloc;
	struct kpool_ioc_free free;
	struct kpool_ioc_alloc_array alloc_array;
	struct kpool_ioc_array array;
	struct kpool_ioc_cell cell;
	struct kpool_ioc_root root;
	struct kpool_ioc_gc_mark gc_mark;
	struct kpool_ioc_gc_sweep gc_sweep;
	struct kpool_ioc_mark mark;
	struct kpool_ioc_journal journal;
	struct kpool_ioc_unlink unlink;
	struct kpool_ioc_limit limit;
	struct kpool_ioc_refusal refusal;
	struct kpool_ioc_trim_heap trim_heap;
	struct kpool_ioc_export export;
	struct kpool_ioc_end end;
	struct kpool_ioc_send send;
	struct kpool_ioc_on_end on_end;
	struct kpool_ioc_alloc_wait alloc_wait;
};

/* What the uapi header says of one ioctl. */
struct ioctl_spec {
	const char *name;
	unsigned long request;
	uint32_t size;
	uint32_t kind; /* of heap that it works on */
	uint32_t flags; /* all that it knows */
	bool writers_only;
	bool fresh_only;
	bool replies; /* a successful call writes to its struct */
};

#define IOCTL_COUNT 41

extern const struct ioctl_spec ioctl_specs[IOCTL_COUNT];
/* Returns NULL if there is no such ioctl. */
const struct ioctl_spec *spec_of(unsigned long request);

static inline uint64_t address_of(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* From now on this process opens the node "kpool" in @directory. */
void use_device_in(int directory);
int try_open_device(int access);

int call(int fd, unsigned long request, void *arg);
int call_plain(int fd, unsigned long request);
int call_on_ref(int fd, unsigned long request, struct kpool_ioc_ref ref);
int call_array(int fd, unsigned long request, void *entries, uint32_t count, uint32_t *done);

/* These two return a descriptor. */
int try_open(struct kpool_ioc_open *arg);
int try_new_handle(int fd, uint32_t flags, uint64_t hold_cap);

/* Returns an end's descriptor.  @request is KPOOL_IOC_OPEN_SENDER or KPOOL_IOC_SUBSCRIBE. */
int try_open_end(int fd, unsigned long request);
int try_send(int fd, int end, uint64_t offset);

/* These two return an offset. */
int64_t try_alloc(int fd, uint64_t bytes);
int64_t try_alloc_aligned(int fd, uint64_t bytes, uint64_t align);

int try_free(int fd, uint64_t offset);
int64_t try_cell_size(int fd, uint64_t offset);
/* Returns the size granted. */
int64_t try_grow(int fd, uint64_t offset, uint64_t bytes);
int try_share(int fd, uint64_t offset, uint32_t flags, struct kpool_ioc_ref *ref);
int try_lookup(int fd, uint64_t offset, uint32_t flags, struct kpool_ioc_ref *ref);
int try_hold(int fd, struct kpool_ioc_ref ref);
int try_drop(int fd, struct kpool_ioc_ref ref);
/* Returns a descriptor. */
int try_export(int fd, struct kpool_ioc_ref ref, uint32_t flags);
int try_set_root(int fd, struct kpool_ioc_ref expected, struct kpool_ioc_ref root);
int try_mark(int fd, uint64_t offset);
/* Returns the number of cells freed. */
int64_t try_sweep(int fd);
int try_rewind(int fd, uint64_t mark);
int try_check(int fd, uint64_t id);

#endif
