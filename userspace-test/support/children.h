/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Child processes, threads and other users.
 *
 * A child may assert as its parent does, and ends with _exit(0).  The main thread
 * starts it and records it, and the fixture kills any that the test leaves behind.
 * A thread must use require(), as cmocka's assertions jump to the main thread's stack.
 */
#ifndef SUPPORT_CHILDREN_H
#define SUPPORT_CHILDREN_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* Ids that Debian reserves and gives to no account.  A user's own group has the same number. */
enum {
	ALICE = 65101,
	BOB,
	CAROL,
	TEAM
};

/* The accounts of a test guest.  Alice and Bob are in its group kpool. */
enum {
	ROOT = 0,
	GUEST_KPOOL_GROUP = 900,
	GUEST_ALICE = 1000,
	GUEST_BOB,
	GUEST_CAROL
};

/* Forks, and records the child. */
pid_t spawn(void);
/* Waits until the child ends or stops, and returns its status as wait() does. */
int status_of(pid_t child);
/* Waits for the child, which must succeed. */
void join(pid_t child);
void kill_and_reap(pid_t child);
void kill_children(void);
/* Returns once the child is blocked in a system call. */
void await_sleep(pid_t child);

/*
 * These return true in a new child, and false in the parent once the child has succeeded.
 * A child cannot skip the test.
 */
bool in_child(void);
bool as_user(uid_t user);

/* For a child of root: keeps no privilege but the use of the device.  All but CAROL are in TEAM. */
void become(uid_t user);
/* For a child of root in a guest: takes on one of its accounts, with that account's groups. */
void log_in(uid_t user);

/* These pass a descriptor over a Unix socket. */
void send_descriptor(int socket, int fd);
int receive_descriptor(int socket);

pthread_t start_thread(void *(*body)(void *arg), void *arg);
void *join_thread(pthread_t thread);

/* Processes take turns by a counter in scratch memory. */
void await(const _Atomic int *stage, int value);

#endif
