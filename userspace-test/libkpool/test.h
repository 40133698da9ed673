/* SPDX-License-Identifier: MIT */
/* What libkpool's tests have in common. */
#ifndef LIBKPOOL_TEST_H
#define LIBKPOOL_TEST_H

#include <errno.h>
#include <kpool.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define TEST(name) static void name(void **state __attribute__((unused)))
/* After each test, the heaps from new_pool(), new_arena() and track() are checked and closed. */
#define CASE(name) cmocka_unit_test_teardown(name, close_heaps)
#define GROUP(name, ...)                                                      \
	int name##_tests(void)                                                \
	{                                                                     \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };            \
                                                                              \
		return cmocka_run_group_tests_name(#name, tests, NULL, NULL); \
	}

#define assert_ok(call) assert_int_equal(call, 0)
#define assert_null_errno(call, error)          \
	do {                                    \
		errno = 0;                      \
		assert_null(call);              \
		assert_int_equal(errno, error); \
	} while (0)

/* For threads and children, where cmocka's assertions must not be used. */
#define require(condition) ((condition) ? (void)0 : unmet(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void unmet(const char *condition, const char *file, int line);

#define OPTIONS(...) (&(const struct kpool_options){ __VA_ARGS__ })

struct kpool *new_pool(uint64_t limit);
struct kpool *new_pool_with(const struct kpool_options *options);
struct kpool *new_arena(uint64_t limit);
/* Another handle on the heap, in this process. */
struct kpool *new_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap);
struct kpool *track(struct kpool *heap);
void close_now(struct kpool *heap);
int close_heaps(void **state);

struct kpool_ioc_info info_of(struct kpool *heap);
/* The cells that are live once the caches are drained. */
uint64_t live_cells(struct kpool *pool);

/* A failure of these ends the program, so threads and children may call them. */
void *filled(void *memory, size_t size, int byte);
struct kpool_ref share_new(struct kpool *pool, size_t size, unsigned int flags);
bool is_filled(const void *memory, size_t size, int byte);

/* Allocates cells of @size, and writes to them, until the pool refuses. Returns how many. */
size_t exhaust(struct kpool *pool, size_t size, void **cells, size_t room);

/* The child exits with 0 when @body returns. */
pid_t start_child(void (*body)(struct kpool *heap), struct kpool *heap);
void run_child(void (*body)(struct kpool *heap), struct kpool *heap);
/* Starts a child that stops itself after @body, and waits for that. */
pid_t start_stopped_child(void (*body)(struct kpool *heap), struct kpool *heap);
void kill_child(pid_t child);
/* Waits until the child ends or stops. */
int status_of(pid_t child);

pthread_t start_thread(void *(*body)(void *arg), void *arg);
void *join_thread(pthread_t thread);

int absent_tests(void);
int arena_tests(void);
int cache_tests(void);
int classic_tests(void);
int crowd_tests(void);
int examples_tests(void);
int fork_tests(void);
int forbidden_tests(void);
int guide_tests(void);
int handle_tests(void);
int pool_tests(void);
int shared_tests(void);
int users_tests(void);

#endif /* LIBKPOOL_TEST_H */
