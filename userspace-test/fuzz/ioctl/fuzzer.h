/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ioctl fuzzer. In each round, several threads make random moves on /dev/kpool while the
 * mock driver uses one of the pools from a timer. A move is one system call or a few, and a
 * request is one ioctl. The kernel's own checkers are the main judge.
 *
 * The threads fight over descriptors, windows and hints, which remember what earlier calls
 * returned. They share all that without any lock, so none of it can be trusted: it only makes
 * valid calls likely.
 */
#ifndef FUZZER_H
#define FUZZER_H

#include <stdatomic.h>

#include "support/calls.h"
#include "support/memory.h"

/* The ends of a pipe, to pin pages with. */
#define PIPE_OUT 3
#define PIPE_IN 4
/* The mock driver, whose pool has one of the names that the threads open. */
#define MOCK_FD 5
/* RLIMIT_NOFILE keeps every descriptor that the threads make in this range. */
#define FIRST_FD 6
#define FD_COUNT 12

#define MAX_THREADS 64
#define HEAP_LIMIT (2 * MIB)
#define WINDOW_SIZE (4 * HEAP_LIMIT)
#define ROOM_SIZE (64 * KIB)

struct hint {
	_Atomic uint64_t offset, ticket;
};

/* What is known of the handle that a descriptor may be. */
struct handle_hints {
	_Atomic uint64_t heap;
	_Atomic uint32_t kind;
	_Atomic uint64_t mark;
	/* The descriptors of a sender and a subscriber. */
	_Atomic int ends[2];
	/* A shared cell of whole pages, and the descriptor of a dma-buf. */
	struct hint pages;
	_Atomic int buffer;
	struct hint cells[8];
	struct hint held[4];
};

struct tally {
	_Atomic unsigned long succeeded, failed;
};

extern struct tally tallies[IOCTL_COUNT];

int random_fd(void);
struct handle_hints *hints_of(int fd);
struct hint *random_shared_hint(uint64_t heap);

/* These places are fenced, so that a wild address can do no harm to the fuzzer itself. */
char *window_of(uint64_t heap);
char *room_of(unsigned int thread);
void *random_bad_address(void);

/* Fails the run if @word came from the heap that no thread has a handle on. */
void expect_not_foreign(uint64_t word);
#define expect(condition) \
	((condition) ? (void)0 : fail_run("%s:%d: %s", __FILE_NAME__, __LINE__, #condition))
__attribute__((noreturn, format(printf, 1, 2))) void fail_run(const char *format, ...);

/* Makes one ioctl, mostly a sensible one, from the memory at @room, and checks the answer. */
void random_request(int fd, unsigned long number, char *room);

/* Returns the offset of a cell that this handle or another may have kept. */
uint64_t some_kept_offset(struct handle_hints *hints);

/* Makes a move, on any thread's descriptors and windows.  @room is this thread's. */
void random_move(char *room);

#endif /* FUZZER_H */
