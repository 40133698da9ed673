// SPDX-License-Identifier: MIT
/*
 * A handle's life: opening it, mapping its window and its private memory, passing it over
 * a Unix socket, and closing it. The calls that suit either kind of heap are here too.
 * handle.h describes the struct.
 *
 * A new descriptor is in a transit until it is a handle's or closed, so that a child that
 * is forked meanwhile can close its copy. process.c has the lock for that; none is held
 * here, where calls may wait for as long as the kernel or a peer likes.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache.h"

/* Linux 5.14 and 6.5 have these, but the C library's headers may be older. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif

#define PEER_GONE "The peer has closed the socket"

#define HUGE_PAGE (2 << 20)
#define FIRST_PIECE (4 << 20)
#define CACHE_SIZE_MAX (4 << 20)
#define CACHE_SHARE_OF_LIMIT 16

/* The part of a struct kpool that fork() wipes. */
#define WIPED_START offsetof(struct kpool, head.leases[1])
#define WIPED_SIZE (offsetof(struct kpool, books) - WIPED_START)

_Static_assert(WIPED_SIZE % PAGE_SIZE_MAX == 0, "whole pages are wiped, and the books start one");
_Static_assert(sizeof(struct kpool) - offsetof(struct kpool, books) <= BOOKS_TABLE_DISTANCE,
	       "the struct ends before the books' table");

static const uintptr_t never_damaged;

int libkpool_call_array(const struct kpool *pool, unsigned long request, const void *entries,
			size_t entry_size, size_t count, size_t *done)
{
	size_t passed = 0;
	int error;

	do {
		struct kpool_ioc_array array = {
			.size = sizeof(array),
			.count = min_size(count - passed, KPOOL_ARRAY_MAX),
			.entries = (uintptr_t)entries + passed * entry_size,
		};

		error = call(pool, request, &array);
		passed += array.done;
	} while (!error && passed < count);
	if (done)
		*done = passed;
	return error;
}

/* Only the struct is writable at first. The books open the space around it as they grow. */
static int map_handle(struct kpool **result, const struct kpool_ioc_info *info, bool has_books)
{
	size_t page = getpagesize();
	size_t before = has_books ? libkpool_books_before(info->window) : 0;
	size_t writable = page + round_up(sizeof(struct kpool) - WIPED_START, page);
	size_t size = has_books ? before + page + WIPED_SIZE + libkpool_books_behind(info->window) :
				  writable;
	char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kpool *heap;

	if (start == MAP_FAILED)
		return libkpool_mapping_error();
	if (mprotect(start + before, writable, PROT_READ | PROT_WRITE) ||
	    madvise(start + before + page, WIPED_SIZE, MADV_WIPEONFORK)) {
		munmap(start, size);
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	}
	heap = (struct kpool *)(start + before + page - WIPED_START);
	heap->mapping = start;
	heap->mapping_size = size;
	libkpool_books_init(&heap->books, start, before / page, info->window);
	*result = heap;
	return 0;
}

/*
 * mlockall() maps the pages of each mapping only up to its first hole. A window starts with
 * a hole, of one page or one huge page, and the reserve follows that. So the hole is split
 * off as a mapping of its own, by giving it advice that has no other effect.
 */
static void expose_reserve(struct kpool *heap, bool unused)
{
	int advice = heap->read_only ? MADV_POPULATE_READ : MADV_POPULATE_WRITE;
	size_t page = heap->books.page_size, hole = page;
	bool locked;

	if (madvise(heap->head.base + hole, page, advice))
		hole = HUGE_PAGE;
	if (hole >= heap->head.window || madvise(heap->head.base, hole, MADV_RANDOM))
		return;
	/* This fails on locked memory, which tells that mlockall() came too early for the split. */
	locked = madvise(&heap->head.leases[1], page, MADV_COLD);
	/* A later mlockall() would map the pages clean, and some CPUs fault to make one dirty. */
	if (locked || (unused && !CPU_DIRTIES_PAGES))
		madvise(heap->head.base + hole, heap->head.window - hole, advice);
}

/*
 * A core file leaves out a mapping that has no page, and a heap fills its window from the
 * start. So the window is cut into mappings that double in size, by giving every second one
 * the same harmless advice.
 */
static void cut_window_for_dumps(struct kpool *heap)
{
	for (uint64_t start = FIRST_PIECE; start < heap->head.window; start *= 4)
		madvise(heap->head.base + start, min_size(start, heap->head.window - start),
			MADV_RANDOM);
}

/* A handle without caches has no use for the status page. */
static int map_status(struct kpool *heap)
{
	void *status;

	heap->damaged = &never_damaged;
	if (heap->kind != KPOOL_KIND_POOL || heap->read_only)
		return 0;
	status = mmap(NULL, sizeof(struct kpool_status), PROT_READ, MAP_SHARED | MAP_POPULATE,
		      heap->fd, KPOOL_STATUS_OFFSET(heap->head.window));
	if (status == MAP_FAILED)
		return libkpool_mapping_error();
	heap->damaged = status;
	return 0;
}

static void unmap_window(struct kpool *heap)
{
	munmap(heap->head.base, heap->head.window);
	if (heap->damaged != &never_damaged)
		munmap((void *)heap->damaged, sizeof(struct kpool_status));
}

static int map_window(struct kpool *heap, struct transit *transit)
{
	int protection = heap->read_only ? PROT_READ : PROT_READ | PROT_WRITE;
	int error;

	heap->head.base = mmap(NULL, heap->head.window, protection, MAP_SHARED, heap->fd, 0);
	if (heap->head.base == MAP_FAILED)
		return libkpool_mapping_error();
	cut_window_for_dumps(heap);
	error = map_status(heap) ?: libkpool_enlist(heap, transit);
	if (error)
		unmap_window(heap);
	return error;
}

/* @fd is that of @transit, or else the program's. */
static int wrap_descriptor(struct kpool **result, int fd, struct transit *transit,
			   uint64_t cache_size)
{
	struct kpool_ioc_info info;
	int error = read_info(fd, &info);
	bool read_only = info.handle_flags & KPOOL_HANDLE_READ_ONLY;
	struct kpool *heap = NULL;

	if (error)
		return error;
	if (info.window != (size_t)info.window)
		return refuse(ENOMEM, "The heap's window is too large for a 32-bit program");
	error = map_handle(&heap, &info, info.kind == KPOOL_KIND_POOL && !read_only);
	if (!heap)
		return error;

	heap->head.window = info.window;
	heap->fd = fd;
	heap->id = info.id;
	heap->kind = info.kind;
	heap->read_only = read_only;
	heap->limit = info.limit;
	heap->first_limit = info.limit;
	heap->cache_size = min_size(heap->limit / CACHE_SHARE_OF_LIMIT, CACHE_SIZE_MAX);
	if (cache_size && cache_size < heap->cache_size)
		heap->cache_size = cache_size;
	libkpool_caches_init(heap, &info);

	error = map_window(heap, transit);
	if (error) {
		munmap(heap->mapping, heap->mapping_size);
		return error;
	}
	if (info.chunks)
		expose_reserve(heap, !info.in_use);
	*result = heap;
	return 0;
}

static unsigned int open_flags(const struct kpool_options *options, unsigned int kind,
			       const char *name)
{
	unsigned int flags = options->flags;

	/* Without its flag the kernel would ignore an id, and use the caller's. */
	if (options->owner)
		flags |= KPOOL_OPEN_OWNER;
	if (options->group)
		flags |= KPOOL_OPEN_GROUP;
	if (kind == KPOOL_KIND_ANY)
		flags |= KPOOL_OPEN_ATTACH;
	if (flags & (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH))
		return flags;
	if (flags & (KPOOL_OPEN_READ_ONLY | KPOOL_OPEN_OWNER))
		return flags | KPOOL_OPEN_ATTACH;
	return flags | KPOOL_OPEN_CREATE | (*name ? KPOOL_OPEN_ATTACH : 0);
}

static int bind_and_wrap(struct kpool **heap, struct kpool_ioc_open *request, uint64_t cache_size)
{
	struct transit *transit = libkpool_transit_begin();
	int error;

	if (!transit)
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	error = libkpool_transit_open(transit,
				      request->flags & KPOOL_OPEN_READ_ONLY ? O_RDONLY : O_RDWR);
	if (!error)
		error = call_descriptor(transit->fd, KPOOL_IOC_OPEN, request);
	if (!error)
		error = wrap_descriptor(heap, transit->fd, transit, cache_size);
	if (*heap) {
		(*heap)->created = request->created;
		(*heap)->asked_limit = request->limit;
	}
	libkpool_transit_end(transit);
	return error;
}

static int open_heap(struct kpool **heap, const char *name, const struct kpool_options *options,
		     unsigned int kind)
{
	static const struct kpool_options defaults;
	const struct kpool_options *given = options ?: &defaults;
	struct kpool_ioc_open request = {
		.size = sizeof(request),
		.kind = kind,
		.owner = given->owner,
		.group = given->group,
		.mode = given->mode,
		.limit = given->limit,
		.reserve = given->reserve,
		.chunk_size = given->chunk_size,
		.hold_cap = given->hold_cap,
	};

	*heap = NULL;
	if (libkpool_copy_name(request.name, name))
		return -EINVAL;
	request.flags = open_flags(given, kind, request.name);
	return bind_and_wrap(heap, &request, given->cache_size);
}

int kpool_open(struct kpool **pool, const char *name, const struct kpool_options *options)
{
	return open_heap(pool, name, options, KPOOL_KIND_POOL);
}

int kpool_arena_open(struct kpool **arena, const char *name, const struct kpool_options *options)
{
	return open_heap(arena, name, options, KPOOL_KIND_ARENA);
}

int kpool_attach(struct kpool **heap, const char *name, const struct kpool_options *options)
{
	return open_heap(heap, name, options, KPOOL_KIND_ANY);
}

int kpool_adopt(struct kpool **heap, int fd)
{
	int error;

	*heap = NULL;
	error = wrap_descriptor(heap, fd, NULL, 0);
	if (*heap)
		fcntl((*heap)->fd, F_SETFD, FD_CLOEXEC);
	return error;
}

void kpool_close(struct kpool *heap)
{
	if (!heap)
		return;
	libkpool_delist(heap);
	libkpool_channels_abandon(heap);
	unmap_window(heap);
	libkpool_kept_destroy(heap);
	libkpool_caches_destroy(heap);
	libkpool_books_destroy(&heap->books);
	munmap(heap->mapping, heap->mapping_size);
}

bool kpool_created(const struct kpool *heap)
{
	return heap->created;
}

int kpool_fd(const struct kpool *heap)
{
	int fd = descriptor_of(heap);

	return fd < 0 ? refuse(EBADF, NULL) : fd;
}

static int call_new_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap,
			   struct kpool_ioc_new_handle *request)
{
	request->size = sizeof(*request);
	request->flags = flags;
	request->hold_cap = hold_cap;
	request->reserved = 0;
	return call(heap, KPOOL_IOC_NEW_HANDLE, request);
}

int kpool_new_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap)
{
	struct kpool_ioc_new_handle request = { .fd = -1 };
	int error = call_new_handle(heap, flags, hold_cap, &request);

	return error ?: libkpool_give_descriptor(request.fd);
}

static int socket_error(void)
{
	return errno == EBADF ? refuse(EBADF, "The socket is not open") : libkpool_system_error();
}

static int send_descriptor(int socket, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = "";
	struct cmsghdr *rights = (struct cmsghdr *)control;
	const struct msghdr message = {
		.msg_iov = &(struct iovec){ "", 1 },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? socket_error() : 0;
}

int kpool_send(struct kpool *heap, int socket, unsigned int flags, uint64_t hold_cap)
{
	struct transit *transit = libkpool_transit_begin();
	int error;

	if (!transit)
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	pthread_cleanup_push(libkpool_transit_end, transit);
	error = call_new_handle(heap, flags, hold_cap, &transit->request);
	if (!error)
		error = libkpool_transit_take(transit, transit->request.fd);
	if (!error)
		error = send_descriptor(socket, transit->fd);
	pthread_cleanup_pop(true);
	return error;
}

/* Returns the one descriptor that a message brought, or an error. It closes all others. */
static int pick_descriptor(struct msghdr *message)
{
	bool cut_short = message->msg_flags & MSG_CTRUNC;
	int picked = cut_short ? -EMFILE : -EBADMSG;

	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part;
	     part = CMSG_NXTHDR(message, part)) {
		const int *fds = (const int *)CMSG_DATA(part);
		size_t count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(*fds);

		if (part->cmsg_level != SOL_SOCKET ||
		    (part->cmsg_type != SCM_RIGHTS && part->cmsg_type != SCM_PIDFD))
			continue;
		/* Linux brings all of a sender's descriptors under one header. */
		if (part->cmsg_type == SCM_RIGHTS)
			picked = count == 1 && !cut_short ? fds[--count] : -EBADMSG;
		while (count--)
			close(fds[count]);
	}
	return picked;
}

static int receive_descriptor(struct transit *transit, int socket)
{
	char byte;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = transit->control,
		.msg_controllen = sizeof(transit->control),
	};
	ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	int fd;

	/* A peer that died with messages unread gives ECONNRESET. */
	if (length < 0)
		return errno == ECONNRESET ? refuse(EPIPE, PEER_GONE) : socket_error();
	fd = pick_descriptor(&message);
	if (fd < 0 && !length)
		return refuse(EPIPE, PEER_GONE);
	if (fd == -EMFILE)
		return refuse(EMFILE, NO_DESCRIPTOR);
	if (fd < 0)
		return refuse(EBADMSG, "The message did not bring exactly one descriptor");
	return libkpool_transit_take(transit, fd);
}

int kpool_receive(struct kpool **heap, int socket)
{
	struct transit *transit = libkpool_transit_begin();
	int error;

	*heap = NULL;
	if (!transit)
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	pthread_cleanup_push(libkpool_transit_end, transit);
	error = receive_descriptor(transit, socket);
	if (!error)
		error = wrap_descriptor(heap, transit->fd, transit, 0);
	pthread_cleanup_pop(true);
	return error;
}

int kpool_info(struct kpool *heap, struct kpool_ioc_info *info)
{
	return read_info(descriptor_of(heap), info);
}

uint64_t kpool_usage(struct kpool *heap)
{
	struct kpool_ioc_info info;

	return kpool_info(heap, &info) ? 0 : info.usage;
}

int kpool_trim(struct kpool *heap)
{
	if (descriptor_of(heap) >= 0)
		libkpool_caches_drain(heap);
	return call_plain(heap, KPOOL_IOC_TRIM);
}

int kpool_check(struct kpool *heap)
{
	struct kpool_ioc_check request = { .size = sizeof(request) };

	return call(heap, KPOOL_IOC_CHECK, &request);
}

/* Makes one call on a fresh handle. */
static int call_device(int access, unsigned long request, void *argument)
{
	struct transit *transit = libkpool_transit_begin();
	int error;

	if (!transit)
		return refuse(ENOMEM, NO_PRIVATE_MEMORY);
	error = libkpool_transit_open(transit, access) ?:
			call_descriptor(transit->fd, request, argument);
	libkpool_transit_end(transit);
	return error;
}

/* No heap has the id 0, which the kernel would take to mean that no id was given. */
static int call_by_id(uint64_t id, int access, unsigned long request, void *argument)
{
	return id ? call_device(access, request, argument) : refuse(ENOENT, NULL);
}

int kpool_check_id(uint64_t id)
{
	struct kpool_ioc_check request = { .size = sizeof(request), .id = id };

	return call_by_id(id, O_RDONLY, KPOOL_IOC_CHECK, &request);
}

int kpool_unlink(const char *name)
{
	struct kpool_ioc_unlink request = { .size = sizeof(request) };

	if (libkpool_copy_name(request.name, name))
		return -EINVAL;
	return call_device(O_RDWR, KPOOL_IOC_UNLINK, &request);
}

int kpool_unlink_id(uint64_t id)
{
	struct kpool_ioc_unlink request = { .size = sizeof(request), .id = id };

	return call_by_id(id, O_RDWR, KPOOL_IOC_UNLINK, &request);
}

int kpool_trim_id(uint64_t id)
{
	struct kpool_ioc_trim_heap request = { .size = sizeof(request), .id = id };

	return call_by_id(id, O_RDWR, KPOOL_IOC_TRIM_HEAP, &request);
}

int kpool_set_limit(struct kpool *heap, uint64_t limit)
{
	struct kpool_ioc_limit request = { .size = sizeof(request), .limit = limit };
	int error = call(heap, KPOOL_IOC_SET_LIMIT, &request);

	if (error == -EBUSY)
		error = kpool_trim(heap) ?: call(heap, KPOOL_IOC_SET_LIMIT, &request);
	if (!error)
		heap->limit = limit;
	return error;
}

int kpool_set_limit_id(uint64_t id, uint64_t limit)
{
	struct kpool_ioc_limit request = { .size = sizeof(request), .limit = limit, .id = id };

	return call_by_id(id, O_RDWR, KPOOL_IOC_SET_LIMIT, &request);
}
