// SPDX-License-Identifier: MIT
/*
 * The words for errors. One errno can stand for several mistakes, so each failure also
 * leaves its cause in a variable of the thread. kpool_strerror() gives that cause if it is
 * asked about the same errno, and otherwise the errno's general meaning.
 *
 * Where the library refuses a call, it names the cause with refuse(). Where the kernel
 * does, the cause is worked out here, from the request. That happens only after a failure,
 * so the kernel stays the only judge, and a call that succeeds pays nothing.
 *
 * A program may hold on to a message for ever. Those with figures in them are therefore
 * stored once each, in a list that only grows. It needs no lock.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cache.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
#define PARAMETERS "/sys/module/kpool/parameters/"
#define STORED_MAX 1024

struct stored_message {
	struct stored_message *next;
	char text[];
};

struct size_text {
	char text[32];
};

thread_variable struct failure libkpool_last_failure;

static struct stored_message *stored_messages;

static const char *const meanings[] = {
	[ENODEV] = "The kpool module is not loaded (try 'modprobe kpool' as root)",
	[ENOTTY] = "Not a kpool descriptor, or the module is too old for this call",
	[EBADF] = "Bad descriptor: the program closed it, or fork() could get the child no handle",
	[EBADFD] = "The descriptor is not bound to a heap",
	[EINVAL] = "Invalid name, size, alignment, option or cell",
	[EOPNOTSUPP] = "A flag is unknown, or is not meant for this call",
	[EMEDIUMTYPE] = "The heap is an arena where a pool is needed, or the reverse",
	[EROFS] = "The handle is read-only",
	[ENOMEM] = "Out of memory, or past the limit of the heap, the user or the cgroup",
	[EMFILE] = "Too many handles or open files",
	[ENOENT] = "No such heap",
	[EEXIST] = "A heap of that name exists",
	[EACCES] = "The heap's mode, or the device's, does not admit this user",
	[ESTALE] = "The reference or mark is stale",
	[ENOLCK] = "The handle has no hold on the cell",
	[EDQUOT] = "Past the handle's hold cap, or too large for a subscriber",
	[EOVERFLOW] = "The cell is held too many times",
	[EBUSY] = "A collection cycle, another writer, the root or memory in use is in the way",
	[ESRCH] = "No such collection cycle is running",
	[EUSERS] = "Too many channels in the pool, or senders or subscribers on the channel",
	[EHWPOISON] = "The cell lies on a page with a memory error",
	[EUCLEAN] = "The heap's books are inconsistent",
};

/* Returns a message that lasts for ever, or @plain if there is no room to store it. */
__attribute__((format(printf, 2, 3))) static const char *compose(const char *plain,
								 const char *format, ...)
{
	struct stored_message *stored = load_acquire(stored_messages);
	size_t count = 0, size;
	va_list arguments;
	char text[320];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (; stored; stored = stored->next, count++) {
		if (!strcmp(stored->text, text))
			return stored->text;
	}
	size = strlen(text) + 1;
	stored = count < STORED_MAX ? malloc(sizeof(*stored) + size) : NULL;
	if (!stored)
		return plain;
	memcpy(stored->text, text, size);
	do
		stored->next = load_acquire(stored_messages);
	while (!__sync_bool_compare_and_swap(&stored_messages, stored->next, stored));
	return stored->text;
}

/* Writes a size exactly, in the largest unit that divides it. */
static struct size_text size_text(uint64_t amount)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	struct size_text result;
	size_t unit = 0;

	for (; amount && amount % 1024 == 0 && unit + 1 < sizeof(units) / sizeof(*units); unit++)
		amount /= 1024;
	snprintf(result.text, sizeof(result.text), "%" PRIu64 " %s", amount, units[unit]);
	return result;
}

static const char *with_size(const char *text, uint64_t bytes)
{
	return compose(text, "%s of %s", text, size_text(bytes).text);
}

int libkpool_copy_name(char field[KPOOL_NAME_MAX + 1], const char *name)
{
	if (!memccpy(field, name ?: "", '\0', KPOOL_NAME_MAX + 1))
		return refuse(EINVAL, "The name is longer than 31 characters");
	return 0;
}

/* Returns NULL for a good name. */
static const char *fault_in_name(const char *name)
{
	if (!*name)
		return "The name is missing";
	if (name[strspn(name, NAME_CHARACTERS)])
		return "A name may have only letters, digits, '.', '_' and '-'";
	return NULL;
}

static const char *fault_in_open(const struct kpool_ioc_open *open)
{
	bool attach = open->flags & KPOOL_OPEN_ATTACH, create = open->flags & KPOOL_OPEN_CREATE;

	if ((*open->name || attach) && fault_in_name(open->name))
		return fault_in_name(open->name);
	if (open->flags & KPOOL_OPEN_PERSIST && !(*open->name && create))
		return "KPOOL_OPEN_PERSIST is only for creating a heap that has a name";
	if (create && open->kind == KPOOL_KIND_ANY)
		return "kpool_attach() cannot create a heap";
	if (create && open->mode & ~0666)
		return "The mode has bits outside 0666";
	if (create && open->reserve > KPOOL_ALLOC_MAX)
		return "The reserve is over 1 GiB";
	if (create && open->limit && open->reserve > open->limit)
		return "The reserve is larger than the limit";
	if (create && open->chunk_size &&
	    (open->chunk_size < (size_t)getpagesize() || open->chunk_size > KPOOL_ALLOC_MAX))
		return "The chunk size is not between a page and 1 GiB";
	return "The owner or group is not an id in this user namespace";
}

static const char *cause_of_open(int number, const struct kpool_ioc_open *open)
{
	if (number == EINVAL)
		return fault_in_open(open);
	if (number == EACCES)
		return "The heap's mode does not admit this user";
	if (number == EMEDIUMTYPE)
		return open->kind == KPOOL_KIND_POOL ? NOT_A_POOL : NOT_AN_ARENA;
	if (number == EROFS)
		return "A read-only handle cannot create a heap";
	if (number != EPERM)
		return NULL;
	if (open->flags & KPOOL_OPEN_OWNER && open->owner != geteuid())
		return "A heap cannot be created for another user";
	return "The caller is not in the group that the heap is to have";
}

/* A parameter of the module, or 0 if it cannot be read. */
static uint64_t read_parameter(const char *path)
{
	/* The 'c' keeps a thread from being cancelled here. */
	FILE *file = fopen(path, "rce");
	char text[32];
	uint64_t value = file && fgets(text, sizeof(text), file) ? strtoull(text, NULL, 10) : 0;

	if (file)
		fclose(file);
	return value;
}

static const char *cause_of_set_limit(int number, const struct kpool_ioc_limit *request)
{
	uint64_t most;

	if (number == EINVAL && !request->limit)
		return "The limit is 0";
	if (number == EINVAL)
		return "The limit is past the heap's window, which is four times its first limit";
	if (number == EBUSY)
		return "The heap holds too much for that limit";
	if (number != EPERM)
		return NULL;
	most = read_parameter(PARAMETERS "heap_limit");
	if (most && request->limit > most)
		return with_size("The limit is past the module's heap_limit", most);
	return "Only the heap's creator, or root, may change its limit";
}

static const char *cause_of_new_end(int number, const struct kpool_ioc_end *end, bool sender)
{
	if (number == EUSERS && sender && !end->subscribers)
		return "The pool has 1024 channels already, or the channel 1024 senders";
	if (number != EINVAL)
		return NULL;
	if (fault_in_name(end->name))
		return fault_in_name(end->name);
	return sender ? "A channel may have at most 1024 subscribers" :
			"Only a sender may bound the subscribers";
}

static const char *cause_of_send(int number, const struct kpool_ioc_send *send)
{
	if (number == EINVAL)
		return send->timeout_ns < -1 ? BAD_TIMEOUT : "The length is past the cell's end";
	if (number == EAGAIN || number == ETIMEDOUT)
		return "A subscriber is full";
	if (number == EDQUOT)
		return "The cell alone is past a subscriber's bytes or hold cap";
	return NULL;
}

/* These causes follow from the request's number and the errno. */
static const struct {
	uint16_t request;
	uint16_t number;
	const char *cause;
} fixed_causes[] = {
#define OTHER_WRITER "Another writable handle on the arena exists"
#define ROOT_STAYS "The root cannot be freed until it has been replaced"
#define NOT_KEPT "No kept cell starts at this address"
#define CELL_GONE "The reference is stale: its cell has been freed"

	{ KPOOL_IOC_INFO, ENOTTY, "The descriptor is not a kpool handle" },
	{ KPOOL_IOC_NEW_HANDLE, EPERM, "A handle under a hold cap cannot give another cap" },
	{ KPOOL_IOC_UNLINK, EPERM, "Only the heap's creator, or root, may remove it" },
	{ KPOOL_IOC_TRIM_HEAP, EPERM, "Only the heap's creator, or root, may trim it" },
	{ KPOOL_IOC_AWAIT, ETIMEDOUT, "No message came in time" },
	{ KPOOL_IOC_HOLD, ESTALE, CELL_GONE },
	{ KPOOL_IOC_DROP, ESTALE, CELL_GONE },
	{ KPOOL_IOC_KEEP, ESTALE, CELL_GONE },
	{ KPOOL_IOC_UNKEEP, ESTALE, CELL_GONE },
	{ KPOOL_IOC_SET_ROOT, ESTALE, CELL_GONE },
	{ KPOOL_IOC_EXPORT, ESTALE, CELL_GONE },
	{ KPOOL_IOC_EXPORT, EINVAL, "Only a cell of whole pages can be exported" },
	{ KPOOL_IOC_LOOKUP, ESTALE, NOT_KEPT },
	{ KPOOL_IOC_FREE_KEPT, EINVAL, NOT_KEPT },
	{ KPOOL_IOC_UNKEEP, EBUSY, ROOT_STAYS },
	{ KPOOL_IOC_FREE_KEPT, EBUSY, ROOT_STAYS },
	{ KPOOL_IOC_SET_ROOT, EAGAIN, "The root is not the one expected" },
	{ KPOOL_IOC_SET_ROOT, EINVAL, "An arena's root is an offset in its window, with ticket 0" },
	{ KPOOL_IOC_GC_BEGIN, EBUSY, "A collection cycle is running already" },
	{ KPOOL_IOC_REWIND, ESTALE, "The mark is stale: the arena was reset, or rewound past it" },
	{ KPOOL_IOC_REWIND, EBUSY, OTHER_WRITER },
	{ KPOOL_IOC_RESET, EBUSY, OTHER_WRITER },
};

/* Every request begins as struct kpool_ioc_plain does. */
static uint32_t flags_of(const void *argument)
{
	uint32_t flags;

	memcpy(&flags, (const char *)argument + offsetof(struct kpool_ioc_plain, flags),
	       sizeof(flags));
	return flags;
}

static const char *cause_of_request(int number, unsigned long request, const void *argument)
{
	for (size_t i = 0; i < sizeof(fixed_causes) / sizeof(*fixed_causes); i++) {
		if (fixed_causes[i].request == request && fixed_causes[i].number == number)
			return fixed_causes[i].cause;
	}
	switch (request) {
	case KPOOL_IOC_OPEN:
		return cause_of_open(number, argument);
	case KPOOL_IOC_SET_LIMIT:
		return cause_of_set_limit(number, argument);
	case KPOOL_IOC_UNLINK:
		if (number == EINVAL)
			return fault_in_name(((const struct kpool_ioc_unlink *)argument)->name);
		return NULL;
	case KPOOL_IOC_OPEN_SENDER:
	case KPOOL_IOC_SUBSCRIBE:
		return cause_of_new_end(number, argument, request == KPOOL_IOC_OPEN_SENDER);
	case KPOOL_IOC_EXPORT:
		if (number == EOPNOTSUPP && !(flags_of(argument) & ~KPOOL_EXPORT_READ_ONLY))
			return "This kernel has no dma-buf";
		return NULL;
	case KPOOL_IOC_SEND:
		return cause_of_send(number, argument);
	default:
		return NULL;
	}
}

/* The probe is a new file, as closing a copy of the program's would drop its record locks. */
static bool a_descriptor_is_free(void)
{
	int probe = eventfd(0, EFD_CLOEXEC), high = probe;

	if (probe < 0)
		return errno != EMFILE;
	if (probe <= STDERR_FILENO) {
		high = fcntl(probe, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(probe);
	}
	if (high >= 0)
		close(high);
	return high >= 0;
}

static const char *cause_of_emfile(void)
{
	static const char plain[] = "Past the module's user_handles";
	uint64_t most;

	if (!a_descriptor_is_free())
		return NO_DESCRIPTOR;
	most = read_parameter(PARAMETERS "user_handles");
	return most ? compose(plain, "%s of %" PRIu64 " for each user", plain, most) : plain;
}

static const char *name_hold_cap(int fd)
{
	struct kpool_ioc_info info = { .size = sizeof(info) };

	if (ioctl(fd, KPOOL_IOC_INFO, &info))
		return NULL;
	return with_size("Past the handle's hold cap", info.hold_cap);
}

/* Another user may have named the cgroup, so bytes that could steer a terminal are replaced. */
static const char *name_cgroup(struct kpool_ioc_refusal *report)
{
	for (char *letter = report->cgroup; *letter; letter++) {
		if (*letter < ' ' || *letter > '~')
			*letter = '?';
	}
	return compose("Past memory.max of the cgroup that pays for the heap",
		       "Past memory.max of %s in cgroup %s, which pays for the heap",
		       size_text(report->limit).text, report->cgroup);
}

/* The kernel remembers which limit last refused the handle memory. */
static const char *name_memory_limit(int fd)
{
	struct kpool_ioc_refusal report = { .size = sizeof(report) };

	if (ioctl(fd, KPOOL_IOC_REFUSAL, &report))
		return NULL;
	switch (report.cause) {
	case KPOOL_REFUSED_HEAP:
		return with_size("Past the heap's limit", report.limit);
	case KPOOL_REFUSED_USER:
		return with_size("The heaps of this heap's creator are at the module's user_limit",
				 report.limit);
	case KPOOL_REFUSED_TOTAL:
		return with_size("The machine's heaps are at the module's total_limit",
				 report.limit);
	case KPOOL_REFUSED_CGROUP:
		return name_cgroup(&report);
	case KPOOL_REFUSED_MACHINE:
		return with_size("A real shortage: too little is free in the machine's memory",
				 report.limit);
	case KPOOL_REFUSED_SIZE:
		return with_size("Past the largest allocation", report.limit);
	case KPOOL_REFUSED_GAP:
		return with_size("No gap is large enough in the heap's window", report.limit);
	default:
		return NULL;
	}
}

/* A tentative request is followed by another, so no program sees it fail. */
static bool was_refused_memory(int number, unsigned long request, const void *argument)
{
	if (request == KPOOL_IOC_ALLOC_WAIT && (number == EAGAIN || number == ETIMEDOUT))
		return true;
	return number == ENOMEM && !(flags_of(argument) & KPOOL_ALLOC_TENTATIVE);
}

/* Finding the cause may have changed errno. */
static int refuse_with_errno(int number, const char *cause)
{
	errno = number;
	return refuse(number, cause);
}

int libkpool_system_error(void)
{
	int number = errno;

	return refuse_with_errno(number, number == EMFILE ? cause_of_emfile() : NULL);
}

/* A container or a chroot may lack the device, or forbid it, although the module is loaded. */
int libkpool_device_error(void)
{
	switch (errno) {
	case ENOENT:
	case ENXIO:
	case ENODEV:
		if (access(PARAMETERS, F_OK) && access("/proc/kpool", F_OK))
			return refuse_with_errno(ENODEV, NULL);
		return refuse_with_errno(
			ENODEV,
			"The kpool module is loaded, but " KPOOL_DEVICE
			" is missing or out of date here (a container must be given the device)");
	case EACCES:
		return refuse(EACCES, "No permission to open " KPOOL_DEVICE
				      " (be root, or join group kpool)");
	case EPERM:
		return refuse_with_errno(
			EACCES, "No permission to open " KPOOL_DEVICE
				": a sandbox, such as a container's device cgroup, forbids it");
	default:
		return libkpool_system_error();
	}
}

int libkpool_ioctl_error(int fd, unsigned long request, const void *argument)
{
	int number = errno;

	if (number == EMFILE)
		return libkpool_system_error();
	if (was_refused_memory(number, request, argument))
		return refuse_with_errno(number, name_memory_limit(fd));
	if (number == EDQUOT && request != KPOOL_IOC_SEND)
		return refuse_with_errno(number, name_hold_cap(fd));
	return refuse_with_errno(number, cause_of_request(number, request, argument));
}

/* mmap() fails with EAGAIN past RLIMIT_MEMLOCK, and with ENOMEM past RLIMIT_AS. */
int libkpool_mapping_error(void)
{
	struct rlimit space;

	if (errno == EAGAIN)
		return refuse(
			EAGAIN,
			"The mapping is past RLIMIT_MEMLOCK (raise 'ulimit -l', or shrink the heap)");
	if (errno != ENOMEM)
		return libkpool_system_error();
	if (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur != RLIM_INFINITY)
		return refuse(
			ENOMEM,
			"The mapping is past RLIMIT_AS (raise 'ulimit -v', or shrink the heap)");
	return refuse(ENOMEM, "The process has no room for the mapping");
}

/* Looking back over just one frame finds the usual mistakes, and bounds the cost. */
static bool is_inside_own_cell(struct kpool *pool, size_t offset)
{
	size_t start = offset & -STEP;

	for (size_t steps = 0; start && steps < FRAME_STEPS; steps++, start -= STEP) {
		unsigned int cls = books_class(&pool->books, start);

		if (cls != CLASS_NONE)
			return cls == CLASS_LARGE || offset - start < class_size(cls);
	}
	return false;
}

/* Only the kernel knows whose a cell is. To it, one that the library caches is private. */
static const char *fault_in_cell(struct kpool *pool, const void *cell)
{
	size_t offset = offset_of(pool, cell);
	struct kpool_ioc_cell request = { .size = sizeof(request), .ref.offset = offset };

	if (!cell)
		return "The cell is NULL";
	if (offset >= pool->head.window)
		return "The address is outside this handle's window";
	if (offset % STEP || is_inside_own_cell(pool, offset))
		return "The address is inside a cell, and not at its start";
	if (!ioctl(pool->fd, KPOOL_IOC_CELL_SIZE, &request)) {
		if (libkpool_caches_have(pool, cell, request.ref.bytes))
			return "The cell has been freed already";
		return "The cell is shared or kept: kpool_drop() or kpool_free_kept() lets it go";
	}
	if (errno == EPERM)
		return "The cell is another handle's, or has been sent";
	return "The cell has been freed already, or none starts at this address";
}

int libkpool_not_in_books(struct kpool *pool, const void *cell)
{
	int saved = errno;
	int error =
		check_writer(pool, KPOOL_KIND_POOL) ?: refuse(EINVAL, fault_in_cell(pool, cell));

	errno = saved;
	return error;
}

const char *kpool_limit_notice(const struct kpool *heap)
{
	struct size_text asked, given;

	if (!heap->asked_limit || heap->asked_limit == heap->first_limit)
		return NULL;
	asked = size_text(heap->asked_limit);
	given = size_text(heap->first_limit);
	if (heap->created)
		return compose("The limit was lowered to the module's heap_limit",
			       "The limit was lowered from %s to %s, the module's heap_limit",
			       asked.text, given.text);
	return compose("The heap existed already, and its limit was kept",
		       "The heap existed already, and its limit of %s was kept in place of %s",
		       given.text, asked.text);
}

const char *kpool_strerror(int error)
{
	unsigned int number = error < 0 ? -(unsigned int)error : (unsigned int)error;

	if (number == (unsigned int)libkpool_last_failure.number && libkpool_last_failure.cause)
		return libkpool_last_failure.cause;
	if (number < sizeof(meanings) / sizeof(*meanings) && meanings[number])
		return meanings[number];
#ifdef __GLIBC__
	/* Its strerror() may return a buffer that the next call overwrites. */
	return strerrordesc_np(number) ?: "Unknown error";
#else
	return strerror(number);
#endif
}
