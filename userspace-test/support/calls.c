// SPDX-License-Identifier: GPL-2.0
/*
 * Each helper fills in one ioctl's struct.  ioctl_specs repeats what the uapi header says
 * of each ioctl, so that the tests hold the module to the header and not to its own table.
 */
#include "calls.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#define SPEC(ioctl, type, heap, ...)                                                            \
	{                                                                                       \
		.name = #ioctl, .request = KPOOL_IOC_##ioctl,                                   \
		.size = sizeof(struct kpool_ioc_##type), .kind = KPOOL_KIND_##heap, __VA_ARGS__ \
	}
#define WRITERS .writers_only = true
#define REPLIES .replies = true

const struct ioctl_spec ioctl_specs[IOCTL_COUNT] = {
	SPEC(OPEN, open, ANY, REPLIES, .fresh_only = true,
	     .flags = KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH | KPOOL_OPEN_READ_ONLY |
		      KPOOL_OPEN_OWNER | KPOOL_OPEN_GROUP | KPOOL_OPEN_PERSIST),
	SPEC(NEW_HANDLE, new_handle, ANY, REPLIES, .flags = KPOOL_HANDLE_READ_ONLY),
	SPEC(INFO, info, ANY, REPLIES),
	SPEC(CHECK, check, ANY),
	SPEC(TRIM, plain, ANY, WRITERS),
	SPEC(ALLOC, alloc, ANY, WRITERS, REPLIES, .flags = KPOOL_ALLOC_TENTATIVE),
	SPEC(FREE, free, POOL, WRITERS),
	SPEC(ALLOC_ARRAY, alloc_array, ANY, WRITERS, REPLIES, .flags = KPOOL_ALLOC_TENTATIVE),
	SPEC(FREE_ARRAY, array, POOL, WRITERS, REPLIES),
	SPEC(CELL_SIZE, cell, POOL, REPLIES),
	SPEC(SHARE, cell, POOL, WRITERS, REPLIES, .flags = KPOOL_SHARE_KEEP),
	SPEC(HOLD, array, POOL, REPLIES),
	SPEC(DROP, array, POOL, REPLIES),
	SPEC(KEEP, cell, POOL, WRITERS),
	SPEC(UNKEEP, cell, POOL, WRITERS),
	SPEC(LOOKUP, cell, POOL, REPLIES, .flags = KPOOL_LOOKUP_HOLD),
	SPEC(GET_ROOT, root, ANY, REPLIES),
	SPEC(SET_ROOT, root, ANY, WRITERS),
	SPEC(GC_BEGIN, plain, POOL, WRITERS),
	SPEC(GC_ABORT, plain, POOL, WRITERS),
	SPEC(GC_MARK, gc_mark, POOL, WRITERS, REPLIES),
	SPEC(GC_SWEEP, gc_sweep, POOL, WRITERS, REPLIES),
	SPEC(SAVE, mark, ARENA, WRITERS, REPLIES),
	SPEC(REWIND, mark, ARENA, WRITERS),
	SPEC(RESET, plain, ARENA, WRITERS),
	SPEC(GROW, cell, POOL, WRITERS, REPLIES),
	SPEC(JOURNAL, journal, POOL, WRITERS, REPLIES),
	SPEC(KEEP_PRIVATE, free, POOL, WRITERS),
	SPEC(FREE_KEPT, free, POOL, WRITERS),
	SPEC(UNLINK, unlink, ANY, WRITERS, .fresh_only = true, .flags = KPOOL_OPEN_OWNER),
	SPEC(SET_LIMIT, limit, ANY, WRITERS),
	SPEC(REFUSAL, refusal, ANY, REPLIES),
	SPEC(TRIM_HEAP, trim_heap, ANY, WRITERS, .fresh_only = true),
	SPEC(EXPORT, export, POOL, REPLIES, .flags = KPOOL_EXPORT_READ_ONLY),
	SPEC(OPEN_SENDER, end, POOL, WRITERS, REPLIES, .flags = KPOOL_CHANNEL_LOSSY),
	SPEC(SUBSCRIBE, end, POOL, REPLIES),
	SPEC(SEND, send, POOL, WRITERS, REPLIES),
	SPEC(AWAIT, on_end, POOL),
	SPEC(NUDGE, on_end, POOL),
	SPEC(CLOSE_END, on_end, POOL),
	SPEC(ALLOC_WAIT, alloc_wait, POOL, WRITERS, REPLIES),
};

const struct ioctl_spec *spec_of(unsigned long request)
{
	for (size_t i = 0; i < IOCTL_COUNT; i++) {
		if (ioctl_specs[i].request == request)
			return &ioctl_specs[i];
	}
	return NULL;
}

static int device_directory = AT_FDCWD;

void use_device_in(int directory)
{
	device_directory = directory;
}

int try_open_device(int access)
{
	const char *path = device_directory == AT_FDCWD ? KPOOL_DEVICE : "kpool";
	int fd = openat(device_directory, path, access | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int call(int fd, unsigned long request, void *arg)
{
	int result = ioctl(fd, request, arg);

	return result < 0 ? -errno : result;
}

int call_plain(int fd, unsigned long request)
{
	return call(fd, request, &ARG(plain));
}

int call_on_ref(int fd, unsigned long request, struct kpool_ioc_ref ref)
{
	return call(fd, request, &ARG(cell, .ref = ref));
}

int call_array(int fd, unsigned long request, void *entries, uint32_t count, uint32_t *done)
{
	struct kpool_ioc_array arg = ARG(array, .count = count, .entries = address_of(entries));
	int err = call(fd, request, &arg);

	if (done)
		*done = arg.done;
	return err;
}

int try_open(struct kpool_ioc_open *arg)
{
	int fd = try_open_device(O_RDWR);
	int err;

	if (fd < 0)
		return fd;
	err = call(fd, KPOOL_IOC_OPEN, arg);
	if (err)
		close(fd);
	return err ?: fd;
}

int try_new_handle(int fd, uint32_t flags, uint64_t hold_cap)
{
	struct kpool_ioc_new_handle arg = ARG(new_handle, .flags = flags, .hold_cap = hold_cap);

	return call(fd, KPOOL_IOC_NEW_HANDLE, &arg) ?: arg.fd;
}

int try_open_end(int fd, unsigned long request)
{
	struct kpool_ioc_end arg = ARG(end, .name = "test", .depth = 4);

	return call(fd, request, &arg) ?: arg.fd;
}

int try_send(int fd, int end, uint64_t offset)
{
	struct kpool_ioc_parcel parcel = { .offset = offset };

	return call(fd, KPOOL_IOC_SEND,
		    &ARG(send, .count = 1, .entries = address_of(&parcel), .end = end));
}

int64_t try_alloc(int fd, uint64_t bytes)
{
	return try_alloc_aligned(fd, bytes, 0);
}

int64_t try_alloc_aligned(int fd, uint64_t bytes, uint64_t align)
{
	struct kpool_ioc_alloc arg = ARG(alloc, .bytes = bytes, .align = align);

	return call(fd, KPOOL_IOC_ALLOC, &arg) ?: (int64_t)arg.offset;
}

int try_free(int fd, uint64_t offset)
{
	return call(fd, KPOOL_IOC_FREE, &ARG(free, .offset = offset));
}

static int call_on_offset(int fd, unsigned long request, uint64_t offset, uint32_t flags,
			  struct kpool_ioc_ref *ref)
{
	struct kpool_ioc_cell arg = ARG(cell, .flags = flags, .ref.offset = offset);
	int err = call(fd, request, &arg);

	if (ref)
		*ref = arg.ref;
	return err;
}

int64_t try_cell_size(int fd, uint64_t offset)
{
	struct kpool_ioc_ref ref;

	return call_on_offset(fd, KPOOL_IOC_CELL_SIZE, offset, 0, &ref) ?: (int64_t)ref.bytes;
}

int64_t try_grow(int fd, uint64_t offset, uint64_t bytes)
{
	struct kpool_ioc_cell arg = ARG(cell, .ref = { .offset = offset, .bytes = bytes });

	return call(fd, KPOOL_IOC_GROW, &arg) ?: (int64_t)arg.ref.bytes;
}

int try_share(int fd, uint64_t offset, uint32_t flags, struct kpool_ioc_ref *ref)
{
	return call_on_offset(fd, KPOOL_IOC_SHARE, offset, flags, ref);
}

int try_lookup(int fd, uint64_t offset, uint32_t flags, struct kpool_ioc_ref *ref)
{
	return call_on_offset(fd, KPOOL_IOC_LOOKUP, offset, flags, ref);
}

int try_hold(int fd, struct kpool_ioc_ref ref)
{
	return call_array(fd, KPOOL_IOC_HOLD, &ref, 1, NULL);
}

int try_drop(int fd, struct kpool_ioc_ref ref)
{
	return call_array(fd, KPOOL_IOC_DROP, &ref, 1, NULL);
}

int try_export(int fd, struct kpool_ioc_ref ref, uint32_t flags)
{
	struct kpool_ioc_export arg = ARG(export, .flags = flags, .ref = ref);

	return call(fd, KPOOL_IOC_EXPORT, &arg) ?: arg.fd;
}

int try_set_root(int fd, struct kpool_ioc_ref expected, struct kpool_ioc_ref root)
{
	return call(fd, KPOOL_IOC_SET_ROOT, &ARG(root, .root = expected, .new_root = root));
}

int try_mark(int fd, uint64_t offset)
{
	return call(fd, KPOOL_IOC_GC_MARK,
		    &ARG(gc_mark, .count = 1, .offsets = address_of(&offset)));
}

int64_t try_sweep(int fd)
{
	struct kpool_ioc_gc_sweep arg = ARG(gc_sweep);

	return call(fd, KPOOL_IOC_GC_SWEEP, &arg) ?: (int64_t)arg.cells;
}

int try_rewind(int fd, uint64_t mark)
{
	return call(fd, KPOOL_IOC_REWIND, &ARG(mark, .mark = mark));
}

int try_check(int fd, uint64_t id)
{
	return call(fd, KPOOL_IOC_CHECK, &ARG(check, .id = id));
}
