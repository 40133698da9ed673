// SPDX-License-Identifier: MIT
/*
 * The process's handles, descriptors and threads, and what becomes of them when a thread
 * ends, the process forks or the library is unloaded.
 *
 * A program's fork handlers may run before or after the library's, and may use the
 * library or wait for threads that do. So no lock that a call needs is held across a
 * fork, and the child does not rely on its handler being first. Instead fork() wipes the
 * locks, leases, caches and books, and the first call that needs more settles the child.
 * The lists here are changed by single stores, so they are whole at every instant.
 *
 * The prepare handler makes a spare handle on each heap. The child thus has its own from
 * the start, and settling puts it in the place of the parent's. Settling also closes the
 * other descriptors that threads had at the fork, which would keep the parent's handles
 * alive: those in transit, and those closed meanwhile, as fork() copies descriptors some
 * time before memory.
 *
 * The program may have closed a descriptor and reused its number. So the library labels
 * its descriptors, and checks the label, and a handle's heap, before it closes or replaces
 * one. When the library itself gets a number again, the earlier user of it forgets it.
 *
 * The process's lock covers all of this. The fork lock only makes forks take turns.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cache.h"

/* A label is the open file's signal for F_SETSIG. Neither kind of file ever sends one. */
#define HANDLE_LABEL SIGURG
#define END_LABEL SIGWINCH
#define OPEN_TRIES 8

struct closed_descriptor {
	struct closed_descriptor *next;
	int fd;
};

/* fork() wipes this page, and a mutex of zeroes is unlocked. */
static union {
	struct {
		pthread_mutex_t lock;
		pthread_mutex_t fork_lock;
		bool settled;
	};
	char page[PAGE_SIZE_MAX];
} process __attribute__((aligned(PAGE_SIZE_MAX)));

static int holder_cancel_state;
static struct kpool *handles;
static struct transit *transits;
static struct end_descriptor *ends;

/* What kpool_handle_of() last found for this thread. It is good until a handle is closed. */
static atomic_ulong closings;
static thread_variable struct {
	struct kpool *heap;
	uintptr_t base;
	size_t window;
	unsigned long closings;
} last_found;

/* True from the prepare handler to the parent's. The list has what was closed since. */
static bool forking;
static struct closed_descriptor *closed_descriptors;
/* The forks that this thread is in: more than one only if a handler forks. */
static thread_variable unsigned int fork_depth;

thread_variable size_t libkpool_slot;
thread_variable size_t kpool__lease_offset;
/* A thread asks once: one that found no slot, or is ending, does without. */
static thread_variable bool asked_for_slot;

/* A child's generation is later than its parent's. A slot has its claimant's, or 0 if free. */
static unsigned int generation;
static unsigned int slot_generation[KPOOL__THREADS];
static atomic_size_t slot_end = 1;

static pthread_once_t hooks_once = PTHREAD_ONCE_INIT;
static bool hooks_work;
static pthread_key_t exit_key;
static atomic_bool exit_key_exists;

static void install_hooks(void);
static void settle_child(void);

/* The holder cannot be cancelled, as it otherwise could be in close(). */
static void lock_process(void)
{
	pthread_once(&hooks_once, install_hooks);
	pthread_mutex_lock(&process.lock);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
	if (!process.settled)
		settle_child();
}

static void unlock_process(void)
{
	int cancel_state = holder_cancel_state;

	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void libkpool_settle(void)
{
	lock_process();
	unlock_process();
}

/* Where a sandbox forbids F_GETSIG, any open descriptor counts as labelled. */
static bool has_handle_label(int fd)
{
	int label = fcntl(fd, F_GETSIG);

	return label == HANDLE_LABEL || (label < 0 && errno != EBADF);
}

static bool is_on_heap(int fd, const struct kpool *heap)
{
	struct kpool_ioc_info info;

	return fd >= 0 && !read_info(fd, &info) && info.id == heap->id;
}

static bool has_own_descriptor(const struct kpool *heap)
{
	return heap->fd >= 0 && has_handle_label(heap->fd) && is_on_heap(heap->fd, heap);
}

/* The handle's cells went with its descriptor, so the caches must not hand them out. */
static void lose_handle(struct kpool *heap)
{
	WRITE_ONCE(heap->fd, -1);
	libkpool_caches_reclaim(heap);
}

static void note_closing(int fd)
{
	struct closed_descriptor *closed = closed_descriptors;

	if (!forking)
		return;
	while (closed && closed->fd != fd)
		closed = closed->next;
	if (!closed && (closed = malloc(sizeof(*closed)))) {
		*closed = (struct closed_descriptor){ closed_descriptors, fd };
		store_release(closed_descriptors, closed);
	}
}

/* Closes a labelled descriptor. A child that is forked meanwhile finds its number somewhere. */
static void close_descriptor(int *place)
{
	int fd = *place;

	note_closing(fd);
	store_release(*place, -1);
	close(fd);
}

/* Moves a descriptor that is 0, 1 or 2 above those. On failure it stays as it was. */
static int raise_descriptor(int *fd)
{
	int low = *fd, high;

	if (low > STDERR_FILENO)
		return 0;
	high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	/* EINVAL says that the limit on descriptors allows none so high. */
	if (high < 0)
		return errno == EINVAL ? refuse(EMFILE, NO_DESCRIPTOR) : libkpool_system_error();
	store_release(*fd, high);
	close(low);
	return 0;
}

int libkpool_give_descriptor(int fd)
{
	int error = raise_descriptor(&fd);

	if (error)
		close(fd);
	return error ?: fd;
}

/* Labels a new descriptor, and raises it. Any handle or end that had its number has lost it. */
static int claim_descriptor(int *fd, int label)
{
	int first = *fd, error;

	if (fcntl(first, F_SETSIG, label) && errno == ENOMEM)
		return refuse(ENOMEM, NULL);
	if (first <= STDERR_FILENO)
		note_closing(first);
	error = raise_descriptor(fd);
	for (struct kpool *heap = handles; heap; heap = heap->next) {
		if (heap->fd == *fd)
			lose_handle(heap);
	}
	for (struct end_descriptor *end = ends; end; end = end->next) {
		if (end->fd == *fd)
			WRITE_ONCE(end->fd, -1);
	}
	return error;
}

int libkpool_take_end_descriptor(struct end_descriptor *end, int fd)
{
	int error;

	lock_process();
	error = claim_descriptor(&fd, END_LABEL);
	*end = (struct end_descriptor){ ends, fd };
	store_release(ends, end);
	unlock_process();
	return error;
}

void libkpool_close_end_descriptor(struct end_descriptor *end, bool known)
{
	struct end_descriptor **link = &ends;

	lock_process();
	while (*link != end)
		link = &(*link)->next;
	store_release(*link, end->next);
	if (known || fcntl(end->fd, F_GETSIG) == END_LABEL)
		close(end->fd);
	unlock_process();
}

struct transit *libkpool_transit_begin(void)
{
	struct transit *transit = malloc(sizeof(*transit));

	if (!transit)
		return NULL;
	memset(transit, 0xff, sizeof(*transit));
	lock_process();
	transit->next = transits;
	store_release(transits, transit);
	unlock_process();
	return transit;
}

void libkpool_transit_end(void *ending)
{
	struct transit *transit = ending, **link = &transits;
	int fd = transit->fd;

	lock_process();
	if (fd >= 0)
		note_closing(fd);
	while (*link && *link != transit)
		link = &(*link)->next;
	if (*link)
		store_release(*link, transit->next);
	if (fd >= 0)
		close(fd);
	unlock_process();
	free(transit);
}

int libkpool_transit_take(struct transit *transit, int fd)
{
	int error;

	lock_process();
	transit->fd = fd;
	error = claim_descriptor(&transit->fd, HANDLE_LABEL);
	unlock_process();
	return error;
}

static long page_faults(void)
{
	struct rusage usage;

	return forking && !getrusage(RUSAGE_THREAD, &usage) ? usage.ru_minflt : 0;
}

/*
 * open() returns the number in a register, so another thread's fork() can give a child the
 * descriptor before the transit has its number. That fork() has also write-protected the
 * transit, so storing the number then takes a page fault. After a fault this closes the
 * descriptor and opens another. The child's copy is bound to no heap, and is harmless.
 */
int libkpool_transit_open(struct transit *transit, int access)
{
	int tries = OPEN_TRIES, error;

	lock_process();
	for (;;) {
		long faults;

		WRITE_ONCE(transit->fd, -1);
		faults = page_faults();
		WRITE_ONCE(transit->fd, open(KPOOL_DEVICE, access | O_CLOEXEC));
		if (transit->fd < 0)
			error = libkpool_device_error();
		else
			error = claim_descriptor(&transit->fd, HANDLE_LABEL);
		if (error || page_faults() == faults || !--tries)
			break;
		close_descriptor(&transit->fd);
	}
	unlock_process();
	return error;
}

/* This may fail. A child that finds no spare asks the kernel for one itself. */
static void make_spare(struct kpool *heap)
{
	struct kpool_ioc_new_handle *spare = &heap->spare;

	*spare = (struct kpool_ioc_new_handle){
		.size = sizeof(*spare),
		.flags = heap->read_only ? KPOOL_HANDLE_READ_ONLY : 0,
		.fd = -1,
	};
	if (call_descriptor(heap->fd, KPOOL_IOC_NEW_HANDLE, spare))
		spare->fd = -1;
	else if (claim_descriptor(&spare->fd, HANDLE_LABEL))
		close_descriptor(&spare->fd);
}

static void close_spare(struct kpool *heap)
{
	if (is_on_heap(heap->spare.fd, heap))
		close_descriptor(&heap->spare.fd);
	heap->spare.fd = -1;
}

int libkpool_enlist(struct kpool *heap, struct transit *transit)
{
	int error;

	lock_process();
	if (!hooks_work)
		error = refuse(ENOMEM,
			       "The library could not set up its handlers for threads and fork()");
	else
		error = transit ? 0 : claim_descriptor(&heap->fd, HANDLE_LABEL);
	if (!error) {
		heap->spare.fd = -1;
		heap->settled = true;
		heap->next = handles;
		store_release(handles, heap);
		if (transit)
			store_release(transit->fd, -1);
		if (forking)
			make_spare(heap);
	}
	unlock_process();
	return error;
}

void libkpool_delist(struct kpool *heap)
{
	struct kpool **link = &handles;

	lock_process();
	close_spare(heap);
	if (has_own_descriptor(heap))
		close_descriptor(&heap->fd);
	while (*link != heap)
		link = &(*link)->next;
	store_release(*link, heap->next);
	closings++;
	unlock_process();
}

static noinline struct kpool *search_handles(const void *address)
{
	struct kpool *heap;

	lock_process();
	for (heap = handles; heap && offset_of(heap, address) >= heap->head.window;)
		heap = heap->next;
	if (heap)
		last_found = (__typeof__(last_found)){ heap, (uintptr_t)heap->head.base,
						       heap->head.window, closings };
	unlock_process();
	return heap ?: fail(refuse(EINVAL, "The address is in no window of this process"));
}

struct kpool *kpool_handle_of(const void *address)
{
	if (likely((uintptr_t)address - last_found.base < last_found.window &&
		   last_found.closings == closings))
		return last_found.heap;
	return search_handles(address);
}

/*
 * A fork handler may make this call before there is a child, and then the spare must not
 * count as another writer. So the spare is closed for a second try. If there is a child
 * already, its copy of the descriptor keeps the spare alive, and the call rightly fails.
 */
int libkpool_call_as_sole_writer(struct kpool *heap, unsigned long request, void *argument)
{
	int error = call(heap, request, argument);

	if (error != -EBUSY)
		return error;
	lock_process();
	if (heap->spare.fd >= 0) {
		close_spare(heap);
		error = call(heap, request, argument);
		make_spare(heap);
	}
	unlock_process();
	return error;
}

/* Whatever happens, the child lets go of the parent's handle. */
static void replace_descriptor(struct kpool *heap)
{
	if (!has_own_descriptor(heap)) {
		heap->fd = -1;
		return;
	}
	/* Only the forking thread knows that the spare was made for this very child. */
	if (fork_depth != 1 || !is_on_heap(heap->spare.fd, heap)) {
		close_spare(heap);
		make_spare(heap);
	}
	if (heap->spare.fd < 0 || dup3(heap->spare.fd, heap->fd, O_CLOEXEC) < 0) {
		close(heap->fd);
		heap->fd = heap->spare.fd;
		heap->spare.fd = -1;
	}
}

/* The kernel writes the descriptors of a message before the header that announces them. */
static int descriptor_in_control(const struct transit *transit)
{
	size_t at = 0;

	while (at + CMSG_SPACE(sizeof(int)) <= sizeof(transit->control)) {
		const struct cmsghdr *part = (const struct cmsghdr *)(transit->control + at);

		if (part->cmsg_type == SCM_RIGHTS || part->cmsg_len > sizeof(transit->control))
			return *(const int *)CMSG_DATA(part);
		at += CMSG_ALIGN(part->cmsg_len);
	}
	return -1;
}

/* The number may be a handle's by now, or one that an earlier fork handler has opened. */
static void close_stray(int fd)
{
	struct kpool_ioc_info info;
	int error;

	for (const struct kpool *heap = handles; heap; heap = heap->next) {
		if (heap->fd == fd)
			return;
	}
	error = read_info(fd, &info);
	if (!error || error == -EBADFD)
		close(fd);
}

static void forget_closed_descriptors(void)
{
	while (closed_descriptors) {
		struct closed_descriptor *closed = closed_descriptors;

		store_release(closed_descriptors, closed->next);
		free(closed);
	}
}

static void close_strays(void)
{
	for (const struct transit *transit = transits; transit; transit = transit->next) {
		if (transit->fd >= 0)
			close_stray(transit->fd);
		else if (transit->request.fd >= 0)
			close_stray(transit->request.fd);
		else
			close_stray(descriptor_in_control(transit));
	}
	/* They are not freed: a signal handler may have forked from inside one of those calls. */
	transits = NULL;
	for (const struct closed_descriptor *old = closed_descriptors; old; old = old->next) {
		if (has_handle_label(old->fd))
			close_stray(old->fd);
	}
	forget_closed_descriptors();
}

/* This also runs once in a process that was never forked, and finds nothing to do there. */
static void settle_child(void)
{
	int saved = errno;

	generation++;
	forking = false;
	for (struct kpool *heap = handles; heap; heap = heap->next) {
		libkpool_books_restart(&heap->books);
		libkpool_caches_restart(heap);
	}
	for (struct kpool *heap = handles; heap; heap = heap->next) {
		replace_descriptor(heap);
		close_spare(heap);
		store_release(heap->settled, true);
	}
	close_strays();
	process.settled = true;
	errno = saved;
}

static void prepare_fork(void)
{
	int saved = errno;

	/* A child that forks again from an early handler is settled first, at the old depth. */
	libkpool_settle();
	if (fork_depth++)
		return;
	pthread_mutex_lock(&process.fork_lock);
	lock_process();
	forking = true;
	for (struct kpool *heap = handles; heap; heap = heap->next) {
		if (has_own_descriptor(heap))
			make_spare(heap);
		else
			lose_handle(heap);
	}
	unlock_process();
	errno = saved;
}

static void resume_parent(void)
{
	int saved = errno;

	if (--fork_depth)
		return;
	lock_process();
	forking = false;
	for (struct kpool *heap = handles; heap; heap = heap->next)
		close_spare(heap);
	forget_closed_descriptors();
	unlock_process();
	pthread_mutex_unlock(&process.fork_lock);
	errno = saved;
}

/* Of the parent's threads only this one is left, but earlier handlers may have started others. */
static void start_child(void)
{
	lock_process();
	for (size_t slot = 1; slot < slot_end; slot++) {
		if (slot != libkpool_slot && slot_generation[slot] != generation)
			slot_generation[slot] = 0;
	}
	unlock_process();
	fork_depth--;
}

static void set_slot(size_t slot)
{
	libkpool_slot = slot;
	kpool__lease_offset = slot * sizeof(struct kpool__lease);
}

/* The thread's leases stay, for the next thread that claims its slot. */
static void end_thread(void *unused __attribute__((unused)))
{
	lock_process();
	for (struct kpool *heap = handles; heap; heap = heap->next)
		libkpool_cache_drain(heap, libkpool_slot);
	slot_generation[libkpool_slot] = 0;
	set_slot(0);
	unlock_process();
}

static noinline void find_slot(void)
{
	size_t slot = 1;

	asked_for_slot = true;
	lock_process();
	while (slot < KPOOL__THREADS && slot_generation[slot])
		slot++;
	if (slot < KPOOL__THREADS && exit_key_exists && !pthread_setspecific(exit_key, &exit_key)) {
		slot_generation[slot] = generation;
		if (slot >= slot_end)
			slot_end = slot + 1;
		set_slot(slot);
	}
	unlock_process();
}

size_t libkpool_claim_slot(void)
{
	if (!asked_for_slot)
		find_slot();
	return libkpool_slot;
}

size_t libkpool_slot_end(void)
{
	return slot_end;
}

static void install_hooks(void)
{
	exit_key_exists = !pthread_key_create(&exit_key, end_thread);
	hooks_work = exit_key_exists && !madvise(&process, sizeof(process), MADV_WIPEONFORK) &&
		     !pthread_atfork(prepare_fork, resume_parent, start_child);
}

/* If the hooks waited for a first call that a fork handler made, they would miss that fork. */
__attribute__((constructor)) static void load_library(void)
{
	int saved = errno;

	pthread_once(&hooks_once, install_hooks);
	errno = saved;
}

/* A thread that ends after dlclose() must not call end_thread(). glibc drops the fork handlers. */
__attribute__((destructor)) static void unload_library(void)
{
	if (atomic_exchange(&exit_key_exists, false))
		pthread_key_delete(exit_key);
}
