// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer's moves: opening, closing, mapping, touching, pinning, forking and reading /proc,
 * as well as ioctls. The table at the end says how often each is made.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "fuzzer.h"
#include "support/mock.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static bool is_child;

static void any_ioctl(int fd, char *room)
{
	uint32_t kind = hints_of(fd)->kind;
	const struct ioctl_spec *spec;

	do
		spec = &ioctl_specs[random_below(IOCTL_COUNT)];
	while (spec->kind != KPOOL_KIND_ANY && spec->kind != kind && !one_in(16));
	random_request(fd, spec->request, room);
}

static void allocate_and_share(int fd, char *room)
{
	random_request(fd, KPOOL_IOC_ALLOC, room);
	random_request(fd, KPOOL_IOC_SHARE, room);
}

/* This needs a pool's writer.  Descriptors are few, so two are closed to make way for the ends. */
static void pass_messages(int fd, char *room)
{
	struct handle_hints *hints = hints_of(fd);
	struct kpool_queue_header *queue;
	uint64_t *words;

	if (call(fd, KPOOL_IOC_FREE, &ARG(free)))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hints->ends); i++) {
		int victim = random_fd();

		if (victim != fd)
			close(victim);
	}
	random_request(fd, KPOOL_IOC_OPEN_SENDER, room);
	random_request(fd, KPOOL_IOC_SUBSCRIBE, room);
	/* Another thread may have made that descriptor anything, so the words are guarded. */
	queue = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, hints->ends[1], 0);
	words = (uint64_t *)queue;
	for (int i = random_size(4); i; i--) {
		size_t count = KPOOL_QUEUE_SIZE(4) / sizeof(*words);
		struct kpool_queue_entry entry;
		uint64_t word = random_size(3);

		random_request(fd, KPOOL_IOC_ALLOC_ARRAY, room);
		random_request(fd, KPOOL_IOC_SEND, room);
		random_request(fd, one_in(2) ? KPOOL_IOC_AWAIT : KPOOL_IOC_NUDGE, room);
		poll(&(struct pollfd){ .fd = hints->ends[one_in(2)], .events = POLLOUT }, 1, 0);
		if (queue == MAP_FAILED || guarded_copy(&entry, queue + 1, sizeof(entry)))
			continue;
		*random_shared_hint(hints->heap) = (struct hint){ entry.offset, entry.ticket };
		random_request(fd, one_in(4) ? KPOOL_IOC_EXPORT : KPOOL_IOC_HOLD, room);
		guarded_copy(&queue->head, &word, sizeof(word));
		for (int j = random_size(5); j; j--) {
			word = one_in(2) ? entry.id : random_word();
			guarded_copy(&words[random_below(count)], &word, sizeof(word));
		}
	}
	if (queue != MAP_FAILED)
		munmap(queue, PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(hints->ends); i++) {
		int end = hints->ends[i];

		if (end >= FIRST_FD && !one_in(8))
			close(end);
	}
}

static void map_window(int fd, char *room __attribute__((unused)))
{
	char *window = window_of(hints_of(fd)->heap);
	size_t start = one_in(4) ? random_below(WINDOW_SIZE / PAGE) * PAGE : 0;
	int flags = MAP_FIXED | (one_in(20) ? MAP_PRIVATE : MAP_SHARED) |
		    (one_in(20) ? MAP_POPULATE : 0);

	/* Any outcome will do, here and in the moves below. */
	(void)mmap(window + start, WINDOW_SIZE - start,
		   one_in(8) ? (int)random_below(8) : READ_WRITE, flags, fd,
		   one_in(20) ? random_size(40) * PAGE : start);
}

static void open_handle(int unused_fd __attribute__((unused)), char *room)
{
	int fd = try_open_device(one_in(10) ? O_RDONLY : one_in(20) ? O_WRONLY : O_RDWR);

	expect(fd >= 0 || fd == -EMFILE);
	if (fd < 0)
		return;
	random_request(fd, KPOOL_IOC_OPEN, room);
	map_window(fd, room);
}

static void get_drivers_handle(int victim, char *room)
{
	int fd;

	close(victim);
	fd = tell_mock(MOCK_FD, MOCK_GET_FD, .flags = one_in(4) ? KPOOL_HANDLE_READ_ONLY : 0);
	expect(fd >= 0 || fd == -EMFILE || fd == -ENOMEM);
	if (fd < 0)
		return;
	random_request(fd, KPOOL_IOC_INFO, room);
	map_window(fd, room);
	pass_messages(fd, room);
}

/* The dma-buf's mapping takes the place of some window's page, for other moves to find. */
static void export_pages(int fd, char *room)
{
	struct handle_hints *hints = hints_of(fd);
	int64_t offset = try_alloc_aligned(fd, random_size(3) * PAGE, PAGE);
	struct kpool_ioc_ref ref;
	int buffer;

	if (offset < 0 || try_share(fd, offset, 0, &ref))
		return;
	hints->pages = (struct hint){ ref.offset, ref.ticket };
	close(random_fd());
	random_request(fd, KPOOL_IOC_EXPORT, room);
	buffer = hints->buffer;
	(void)mmap(window_of(hints->heap) + (offset % WINDOW_SIZE & -PAGE), PAGE,
		   one_in(2) ? PROT_READ : READ_WRITE, MAP_SHARED | MAP_FIXED, buffer,
		   random_below(2) * PAGE);
	if (one_in(2))
		try_drop(fd, ref);
	if (buffer >= FIRST_FD && !one_in(4))
		close(buffer);
}

static void close_handle(int fd, char *room __attribute__((unused)))
{
	close(fd);
}

static void duplicate(int fd, char *room)
{
	random_request(dup2(fd, random_fd()), KPOOL_IOC_INFO, room);
}

/* Returns a place near a cell, or else anywhere in the window. */
static char *some_place(int fd)
{
	struct handle_hints *hints = hints_of(fd);
	uint64_t offset = hints->cells[random_below(ARRAY_SIZE(hints->cells))].offset;

	return window_of(hints->heap) +
	       ((offset + random_size(one_in(8) ? 23 : 10)) % WINDOW_SIZE & -8);
}

static void reshape_window(int fd, char *room __attribute__((unused)))
{
	char *page = some_place(fd);
	size_t bytes = random_size(6) * PAGE;

	page -= address_of(page) % PAGE;
	switch (random_below(5)) {
	case 0:
		munmap(page, bytes);
		break;
	case 1:
		munmap(window_of(hints_of(fd)->heap), WINDOW_SIZE);
		break;
	case 2:
		mprotect(page, bytes, random_below(8));
		break;
	case 3:
		madvise(page, bytes,
			one_in(2) ? MADV_DONTNEED :
			one_in(2) ? MADV_POPULATE_WRITE :
				    MADV_REMOVE);
		break;
	default:
		(void)mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			     window_of(random_word()) + PAGE);
	}
}

static void touch(int fd, char *room __attribute__((unused)))
{
	char *place = some_place(fd);
	uint64_t word = random_word();

	if (one_in(2))
		guarded_copy(place, &word, sizeof(word));
	else if (!guarded_copy(&word, place, sizeof(word)))
		expect_not_foreign(word);
}

/* It writes past the first empty slot now and then, and races with the other threads. */
static void write_in_journal(int fd, char *room)
{
	struct handle_hints *hints = hints_of(fd);
	struct kpool_ioc_journal journal = ARG(journal);
	struct kpool_ioc_info info = ARG(info);
	uint64_t *slots = (uint64_t *)(window_of(hints->heap) + WINDOW_SIZE - PAGE);

	random_request(fd, KPOOL_IOC_ALLOC_ARRAY, room);
	if (call(fd, KPOOL_IOC_INFO, &info) || call(fd, KPOOL_IOC_JOURNAL, &journal))
		return;
	(void)mmap(slots, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd,
		   KPOOL_JOURNAL_OFFSET(info.window));
	for (uint64_t at = journal.position, left = random_size(one_in(16) ? 10 : 3); left--;
	     at++) {
		uint64_t own = hints->cells[random_below(ARRAY_SIZE(hints->cells))].offset;
		uint64_t word = one_in(2) ? own | KPOOL_JOURNAL_KEEP :
					    some_kept_offset(hints) | KPOOL_JOURNAL_FREE;

		word = one_in(16) ? random_word() : word | KPOOL_JOURNAL_LAP(at);
		at += one_in(64);
		guarded_copy(&slots[at % (KPOOL_JOURNAL_BYTES / sizeof(word))], &word,
			     sizeof(word));
	}
}

/* These calls want a fresh handle, and leave it so. */
static void administer(int unused_fd __attribute__((unused)), char *room)
{
	static const unsigned long requests[] = { KPOOL_IOC_UNLINK, KPOOL_IOC_SET_LIMIT,
						  KPOOL_IOC_TRIM_HEAP };
	int fd = try_open_device(O_RDWR);

	if (fd < 0)
		return;
	random_request(fd, requests[random_below(ARRAY_SIZE(requests))], room);
	close(fd);
}

static void pin_or_unpin(int fd, char *room)
{
	struct iovec range = { some_place(fd), random_size(14) };

	if (one_in(2))
		vmsplice(PIPE_IN, &range, 1, SPLICE_F_NONBLOCK);
	else
		expect(read(PIPE_OUT, room, ROOM_SIZE) > 0 || errno == EAGAIN);
}

/* The descriptor stays, for other threads to read on, close, or send ioctls to. */
static void open_proc(int fd, char *room)
{
	static const char *const files[] = { "../stats",    "../pools", "../owners",
					     "../channels", "../caps",	"../settings",
					     "../refusals", "chunks",	"cells" };
	char path[64];

	snprintf(path, sizeof(path), "/proc/kpool/%" PRIu64 "/%s", hints_of(fd)->heap,
		 files[random_below(ARRAY_SIZE(files))]);
	fd = open(path, O_RDONLY);
	while (pread(fd, room, random_size(13), one_in(2) ? 0 : random_size(12)) > 0 && !one_in(4))
		continue;
	if (!one_in(8))
		close(fd);
}

static void read_on(int fd, char *room)
{
	if (read(fd, one_in(2) ? room : some_place(random_fd()), random_size(12)) == 0)
		close(fd);
}

static void fork_and_maybe_kill(int fd __attribute__((unused)), char *room)
{
	uint64_t seed = random_word();
	pid_t child;
	int status;

	if (is_child)
		return;
	/* Unlike fork(), it takes none of libc's locks. */
	child = _Fork();
	expect(child >= 0);
	if (!child) {
		is_child = true;
		seed_random(seed);
		for (int i = 0; i < 30; i++)
			random_move(room);
		_exit(0);
	}
	if (one_in(2)) {
		usleep(random_size(13));
		kill(child, SIGKILL);
	}
	expect(waitpid(child, &status, 0) == child);
	expect(status == 0 || status == SIGKILL);
}

static const struct move {
	void (*make)(int fd, char *room);
	unsigned int weight;
} moves[] = {
	{ any_ioctl, 600 },	  { allocate_and_share, 120 },
	{ touch, 150 },		  { open_handle, 50 },
	{ close_handle, 20 },	  { duplicate, 2 },
	{ map_window, 15 },	  { reshape_window, 15 },
	{ pin_or_unpin, 15 },	  { open_proc, 8 },
	{ read_on, 4 },		  { fork_and_maybe_kill, 1 },
	{ write_in_journal, 40 }, { administer, 16 },
	{ pass_messages, 20 },	  { get_drivers_handle, 8 },
	{ export_pages, 16 },
};

void random_move(char *room)
{
	const struct move *move = moves;
	uint64_t choice = 0;

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		choice += moves[i].weight;
	for (choice = random_below(choice); choice >= move->weight; move++)
		choice -= move->weight;
	move->make(random_fd(), room);
}
