/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the suites share.
 *
 * Each case has a fixture: a stack of things to undo, and seeded numbers. Whatever a case gets
 * from a new_*() call is checked and freed when it ends, last first, even if an assertion has
 * ended it early. Only the case's own thread uses its fixture.
 */
#ifndef KPOOL_TESTS_FIXTURE_H
#define KPOOL_TESTS_FIXTURE_H

#include <linux/delay.h>
#include <linux/dma-direction.h>
#include <linux/irq_work.h>
#include <linux/kpool.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#if IS_ENABLED(CONFIG_KUNIT)
#include <kunit/test.h>
#else
#include "stand_in.h"
#endif

#include "pattern.h"

#define CONFIG(...) (&(const struct kpool_config){ __VA_ARGS__ })
#define CHANNEL(...) (&(const struct kpool_channel_config){ __VA_ARGS__ })
/* What KASAN adds to a cell. */
#define REDZONE (IS_ENABLED(CONFIG_KASAN_GENERIC) ? 8 : 0)

/* Waits for what a worker does. No deadline suits every machine, so the guest's own serves. */
#define wait_until(condition) do {	\
	while (!(condition))		\
		msleep(20);		\
} while (0)

/* An arena or a pool, for the rules that bind both. One of the two is set. */
struct heap {
	struct kpool_arena *arena;
	struct kpool *pool;
};

extern struct kunit_suite arena_rules_suite, pool_rules_suite, arena_kernel_suite,
	pool_kernel_suite, arena_kasan_suite, pool_kasan_suite, arena_suite, pool_suite,
	pool_chunks_suite, pool_gc_suite, helpers_suite, dma_suite, range_suite, shared_suite,
	channels_suite, export_suite, arena_fail_nth_suite, pool_fail_nth_suite,
	shared_fail_nth_suite;

/* The module's parameters. */
extern bool provoke_reports, slow_tests;

int note_loader(struct kunit_suite *suite);
int set_up(struct kunit *test);
int set_up_for_pools(struct kunit *test);
void tear_down(struct kunit *test);

#define SUITE(title, init_case, ...) {					\
	.name = "kpool_" title,						\
	.suite_init = note_loader,					\
	.init = init_case,						\
	.exit = tear_down,						\
	.test_cases = (struct kunit_case[]){ __VA_ARGS__, {} },		\
}

#define DEFINE_SUITE(name, ...) struct kunit_suite name##_suite = SUITE(#name, set_up, __VA_ARGS__)

/* Runs the cases twice: new_heap() gives first arenas, then pools. */
#define DEFINE_SUITES_FOR_BOTH(name, ...)						\
	struct kunit_suite arena_##name##_suite = SUITE("arena_" #name, set_up, __VA_ARGS__), \
		pool_##name##_suite = SUITE("pool_" #name, set_up_for_pools, __VA_ARGS__)

void defer(struct kunit *test, void (*undo)(struct kunit *test, void *data), void *data);
/* Undoes now what was deferred for @data. */
void undo_now(struct kunit *test, void *data);
void *scratch(struct kunit *test, size_t count, size_t size);
struct rnd_state *randomness(struct kunit *test);
struct kpool_arena *new_arena(struct kunit *test, const struct kpool_config *config);
struct kpool_arena *new_unlisted_arena(struct kunit *test, void *buf, size_t len,
				       const struct kpool_config *config);
/* Asserts that @pool was made, and has it checked and destroyed when the case ends. */
struct kpool *track_pool(struct kunit *test, struct kpool *pool);
struct kpool *new_pool(struct kunit *test, const struct kpool_config *config);
/* The pool's name is empty. */
struct kpool *new_shared_pool(struct kunit *test, const struct kpool_config *config);
struct heap new_heap(struct kunit *test, const struct kpool_config *config);
/* Creates and destroys a heap of the kind under test. Returns 0 or an errno. */
int try_heap(struct kunit *test, const char *name, const struct kpool_config *config);
struct device *new_device(struct kunit *test);
/* Skips the test if no memory lies within a mask of so many @bits. */
struct device *new_dma_device(struct kunit *test, unsigned int bits);
/* Both ends are on the channel "test". */
struct kpool_channel *new_sender(struct kunit *test, struct kpool *pool,
				 const struct kpool_channel_config *config);
struct kpool_channel *new_subscriber(struct kunit *test, struct kpool *pool,
				     const struct kpool_channel_config *config);
bool testing_pools(struct kunit *test);
struct kpool_stats arena_stats(struct kpool_arena *arena);
struct kpool_stats pool_stats(struct kpool *pool);

/* These assert that they succeed, and dirty the memory. */
void *arena_get(struct kunit *test, struct kpool_arena *arena, size_t size);
void *pool_get(struct kunit *test, struct kpool *pool, size_t size);
void *heap_get(struct kunit *test, struct heap heap, size_t size);
void **pool_get_many(struct kunit *test, struct kpool *pool, size_t count, size_t size);
void pool_put(struct kunit *test, struct kpool *pool, void *cell);
void pool_put_many(struct kunit *test, struct kpool *pool, size_t count, void **cells);

void *heap_alloc(struct heap heap, size_t size, gfp_t gfp);
void *heap_alloc_aligned(struct heap heap, size_t size, size_t align, gfp_t gfp);
struct kpool_stats heap_stats(struct heap heap);
/* Frees @memory, which must be all that the heap has handed out. */
void heap_recycle(struct kunit *test, struct heap heap, void *memory);
/* Frees everything, and returns all that is not reserved. */
void heap_empty(struct heap heap);

/* Pins the test to the @nth online CPU; skips it if there is none. */
void move_to_cpu(struct kunit *test, unsigned int nth);

/* Runs @body in an interrupt, which on PREEMPT_RT is a thread, as a driver's handler would be. */
void in_an_interrupt(struct kunit *test, void (*body)(void *arg), void *arg);

/* Waits until @work has run, and its memory may be reused. */
void finish_irq_work(struct irq_work *work);

/* Maps @buffer for @dev and unmaps it. Returns the first address that @dev got, or an errno. */
s64 map_for_device(struct dma_buf *buffer, struct device *dev, enum dma_data_direction direction);

/* Returns the first page of a file's text. */
char *read_proc(struct kunit *test, const char *path);

/* Unregisters @dev, and asserts that /proc/kpool lists the heap @name until then and no longer. */
void assert_heap_goes_with(struct kunit *test, struct device *dev, const char *name);

/* Returns the page of an address in the linear map or in vmalloc space. */
struct page *page_of(const void *memory);

/* The process that is loading the module. Open files from its root: a kthread's may be empty. */
extern struct task_struct *loader;

/*
 * Runs @body with @size bytes of the loader's address space, zeroed and followed
 * by a hole.
 */
void with_user_memory(struct kunit *test, size_t size,
		      void (*body)(struct kunit *test, char __user *user));

/* From now on, counts the kernel's log messages that contain @text. */
const atomic_t *count_in_log(struct kunit *test, const char *text);

#endif /* KPOOL_TESTS_FIXTURE_H */
