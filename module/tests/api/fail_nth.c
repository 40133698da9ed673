// SPDX-License-Identifier: GPL-2.0
/*
 * Fails each of the system allocations and user copies of a call in turn. The
 * call must then succeed all the same or fail cleanly, and lose nothing.
 */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fixture.h"

#define BULK_COUNT 24

struct trial {
	struct heap heap;	/* new for each attempt */
	size_t size;
	gfp_t gfp;
	void *cell;		/* the heap's one allocation so far, if the call needs one */
	void *data;
	int (*prepare)(struct trial *trial);
	int (*call)(struct trial *trial);	/* 0, -ENOMEM or -EFAULT */
};

/* Skips the test unless ignore-gfp-wait is off in /sys/kernel/debug/failslab. */
static void require_injection(struct kunit *test)
{
	void *memory;

	WRITE_ONCE(current->fail_nth, 1);
	memory = kmalloc(8, GFP_KERNEL | __GFP_NOWARN);
	WRITE_ONCE(current->fail_nth, 0);
	kfree(memory);
	if (memory)
		kunit_skip(test, "failslab ignores allocations that may sleep");
}

static void assert_sound(struct kunit *test, struct heap heap)
{
	if (heap.pool)
		KUNIT_ASSERT_EQ(test, kpool_check(heap.pool), 0);
}

/* Returns whether the call got as far as its @nth chance to fail. */
static bool attempt(struct kunit *test, struct trial *trial, unsigned int nth)
{
	size_t empty_usage = heap_stats(trial->heap).usage, in_use;
	bool injected;
	int err;

	if (trial->prepare)
		KUNIT_ASSERT_EQ(test, trial->prepare(trial), 0);
	in_use = heap_stats(trial->heap).in_use;

	WRITE_ONCE(current->fail_nth, nth);
	err = trial->call(trial);
	injected = !xchg(&current->fail_nth, 0);

	assert_sound(test, trial->heap);
	if (err) {
		KUNIT_ASSERT_TRUE_MSG(test, injected && (err == -ENOMEM || err == -EFAULT),
				      "error %d at failure %u", err, nth);
		KUNIT_ASSERT_EQ_MSG(test, heap_stats(trial->heap).in_use, in_use, "failure %u",
				    nth);
		KUNIT_ASSERT_EQ_MSG(test, trial->call(trial), 0, "after failure %u", nth);
		assert_sound(test, trial->heap);
	}
	heap_empty(trial->heap);
	KUNIT_ASSERT_EQ_MSG(test, heap_stats(trial->heap).usage, empty_usage, "failure %u", nth);
	return injected;
}

static void sweep(struct kunit *test, struct trial trial)
{
	unsigned int nth = 0;

	require_injection(test);
	/* An arena's block of the first size may come from a spare, with no allocation. */
	do
		trial.heap = new_heap(test, CONFIG(.block_size = SZ_8K));
	while (attempt(test, &trial, ++nth));
	KUNIT_ASSERT_GT(test, nth, 1);
}

static int made(const void *memory)
{
	return memory ? PTR_ERR_OR_ZERO(memory) : -ENOMEM;
}

static int call_create(struct trial *trial)
{
	return try_heap(trial->data, "fail_nth", CONFIG(.reserve = trial->size));
}

static void create_fails_cleanly(struct kunit *test)
{
	sweep(test, (struct trial){ .call = call_create, .data = test });
	sweep(test, (struct trial){ .call = call_create, .data = test, .size = 20000 });
}

static int call_devm_create(struct trial *trial)
{
	if (trial->heap.pool)
		return made(devm_kpool_create(trial->data, "fail_nth", NULL));
	return made(devm_kpool_arena_create(trial->data, "fail_nth", NULL));
}

static void devm_create_fails_cleanly(struct kunit *test)
{
	sweep(test, (struct trial){ .call = call_devm_create, .data = new_device(test) });
}

static int call_alloc(struct trial *trial)
{
	return made(heap_alloc(trial->heap, trial->size, trial->gfp));
}

static int call_alloc_aligned(struct trial *trial)
{
	return made(heap_alloc_aligned(trial->heap, trial->size, PAGE_SIZE, trial->gfp));
}

/* The sizes are small, medium, and more than a pool's first chunk. */
static void sweep_sizes(struct kunit *test, struct trial trial)
{
	static const size_t sizes[] = { 72, 20000, 70000 };
	unsigned int i;

	for (i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		trial.size = sizes[i / 2];
		trial.gfp = i % 2 ? GFP_ATOMIC : GFP_KERNEL;
		sweep(test, trial);
	}
}

static void alloc_fails_cleanly(struct kunit *test)
{
	sweep_sizes(test, (struct trial){ .call = call_alloc });
	sweep_sizes(test, (struct trial){ .call = call_alloc_aligned });
}

static int call_reserve(struct trial *trial)
{
	if (trial->heap.pool)
		return kpool_add_chunk(trial->heap.pool, trial->size, trial->gfp);
	return kpool_arena_reserve(trial->heap.arena, trial->size, trial->gfp);
}

static void growing_ahead_fails_cleanly(struct kunit *test)
{
	sweep(test, (struct trial){ .call = call_reserve, .size = 20000, .gfp = GFP_KERNEL });
}

static void do_nothing(void *data)
{
}

static int call_arena_helper(struct trial *trial)
{
	char __user *user = (char __user __force *)trial->data;
	struct kpool_arena *arena = trial->heap.arena;

	switch (trial->size) {
	case 0:
		return made(kpool_arena_memdup(arena, "text", 5, GFP_KERNEL));
	case 1:
		return made(kpool_arena_strdup(arena, "text", GFP_KERNEL));
	case 2:
		return made(kpool_arena_asprintf(arena, GFP_KERNEL, "%d", 42));
	case 3:
		return made(kpool_arena_memdup_user(arena, user, 5));
	case 4:
		return made(kpool_arena_strndup_user(arena, user, 5));
	case 5:
		return kpool_arena_add_action(arena, do_nothing, NULL, GFP_KERNEL);
	default:
		return kpool_arena_add_action_or_run(arena, do_nothing, NULL, GFP_KERNEL);
	}
}

static void sweep_arena_helpers(struct kunit *test, char __user *user)
{
	struct trial trial = { .call = call_arena_helper, .data = (void __force *)user };

	KUNIT_ASSERT_EQ(test, copy_to_user(user, "text", 5), 0);
	for (trial.size = 0; trial.size <= 6; trial.size++)
		sweep(test, trial);
}

static int call_alloc_bulk(struct trial *trial)
{
	return kpool_alloc_bulk(trial->heap.pool, trial->size, trial->gfp, BULK_COUNT, trial->data);
}

static int prepare_cell(struct trial *trial)
{
	trial->cell = kpool_alloc(trial->heap.pool, 8, GFP_KERNEL);
	/* Takes this CPU's cache away, so that even a free allocates. */
	kpool_trim(trial->heap.pool);
	return made(trial->cell);
}

static int call_free(struct trial *trial)
{
	return kpool_free(trial->heap.pool, trial->cell);
}

static int call_realloc(struct trial *trial)
{
	return made(kpool_realloc(trial->heap.pool, trial->cell, trial->size, trial->gfp));
}

static void sweep_other_pool_calls(struct kunit *test)
{
	struct trial trial = { .call = call_alloc_bulk, .size = 3000, .gfp = GFP_ATOMIC };

	trial.data = scratch(test, BULK_COUNT, sizeof(void *));
	sweep(test, trial);

	trial = (struct trial){ .prepare = prepare_cell, .size = 100000, .gfp = GFP_KERNEL };
	trial.call = call_realloc;
	sweep(test, trial);
	trial.call = call_free;
	sweep(test, trial);
}

static int call_pool_helper(struct trial *trial)
{
	char __user *user = (char __user __force *)trial->data;
	struct kpool *pool = trial->heap.pool;

	switch (trial->size) {
	case 0:
		return made(kpool_memdup(pool, "text", 5, GFP_KERNEL));
	case 1:
		return made(kpool_strdup(pool, "text", GFP_KERNEL));
	case 2:
		return made(kpool_asprintf(pool, GFP_KERNEL, "%d", 42));
	case 3:
		return made(kpool_memdup_user(pool, user, 5));
	default:
		return made(kpool_strndup_user(pool, user, 5));
	}
}

static void sweep_pool_helpers(struct kunit *test, char __user *user)
{
	struct trial trial = { .call = call_pool_helper, .data = (void __force *)user };

	KUNIT_ASSERT_EQ(test, copy_to_user(user, "text", 5), 0);
	for (trial.size = 0; trial.size <= 4; trial.size++)
		sweep(test, trial);
}

/* These two make heaps of their own, and the suite's script checks that none is left. */
static int call_dma_pool(struct trial *trial)
{
	struct kpool *pool = devm_kpool_dma_create(trial->data, "fail_nth", CONFIG(.reserve = 1));
	dma_addr_t address;

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	return made(kpool_dma_alloc(pool, 72, GFP_KERNEL, &address)) ?:
	       made(kpool_dma_alloc(pool, 40000, GFP_KERNEL, &address));
}

static int call_range(struct trial *trial)
{
	struct kpool_range *range = devm_kpool_range_create(trial->data, "fail_nth", 1);
	u64 start;

	return PTR_ERR_OR_ZERO(range) ?: kpool_range_add(range, 0, 2) ?:
	       kpool_range_alloc(range, 1, 0, GFP_KERNEL, &start) ?:
	       kpool_range_alloc_at(range, 1, 1, GFP_ATOMIC);
}

static void sweep_drivers_calls(struct kunit *test)
{
	struct device *dev = new_dma_device(test, 32);

	sweep(test, (struct trial){ .call = call_dma_pool, .data = dev });
	sweep(test, (struct trial){ .call = call_range, .data = dev });
}

static void the_other_calls_fail_cleanly(struct kunit *test)
{
	require_injection(test);
	if (testing_pools(test)) {
		sweep_other_pool_calls(test);
		sweep_drivers_calls(test);
	}
	with_user_memory(test, PAGE_SIZE,
			 testing_pools(test) ? sweep_pool_helpers : sweep_arena_helpers);
}

DEFINE_SUITES_FOR_BOTH(fail_nth,
		       KUNIT_CASE(create_fails_cleanly),
		       KUNIT_CASE(devm_create_fails_cleanly),
		       KUNIT_CASE(alloc_fails_cleanly),
		       KUNIT_CASE(growing_ahead_fails_cleanly),
		       KUNIT_CASE(the_other_calls_fail_cleanly));

/* Shared pools. The suite's script checks that no heap is left. */

/* Each attempt has a new pool, which ends with as much as it began with. */
static void sweep_shared(struct kunit *test, struct trial trial)
{
	unsigned int nth = 0;
	bool injected;

	require_injection(test);
	do {
		trial.heap.pool = new_shared_pool(test, NULL);
		injected = attempt(test, &trial, ++nth);
		undo_now(test, trial.heap.pool);
	} while (injected);
	KUNIT_ASSERT_GT(test, nth, 1);
}

static int call_create_shared(struct trial *trial)
{
	struct device *dev = trial->data;
	int err;

	if (!devres_open_group(dev, NULL, GFP_KERNEL))
		return -ENOMEM;
	err = made(devm_kpool_create_shared(dev, "fail_nth", CONFIG(.reserve = 3 * PAGE_SIZE)));
	devres_release_group(dev, NULL);
	return err;
}

static void creating_a_shared_pool_fails_cleanly(struct kunit *test)
{
	sweep_shared(test, (struct trial){ .call = call_create_shared, .data = new_device(test) });
}

static void growing_a_shared_pool_fails_cleanly(struct kunit *test)
{
	struct trial trial = { .call = call_alloc, .size = 72, .gfp = GFP_KERNEL };

	sweep_shared(test, trial);
	trial.size = 40000;
	sweep_shared(test, trial);
	trial.size = 9000;
	trial.call = call_reserve;
	sweep_shared(test, trial);
	trial.prepare = prepare_cell;
	trial.call = call_realloc;
	sweep_shared(test, trial);
	/* A chunk of its own, in vmalloc space. */
	trial = (struct trial){ .call = call_alloc, .size = SZ_2M + 1, .gfp = GFP_KERNEL };
	sweep_shared(test, trial);
}

static int prepare_chunk(struct trial *trial)
{
	return kpool_add_chunk(trial->heap.pool, SZ_128K, GFP_KERNEL);
}

static void an_atomic_shared_cell_fails_cleanly(struct kunit *test)
{
	struct trial trial = { .prepare = prepare_chunk, .call = call_alloc, .gfp = GFP_ATOMIC };

	for (trial.size = 72; trial.size < SZ_128K; trial.size *= 1000)
		sweep_shared(test, trial);
}

/* It leaves out dma_buf_vmap(), which warns of any failure. */
static int map_and_put(struct dma_buf *buffer, struct device *dev)
{
	s64 address;

	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	address = map_for_device(buffer, dev, DMA_TO_DEVICE);
	__fput_sync(buffer->file);
	return address < 0 ? address : 0;
}

static int call_export(struct trial *trial)
{
	struct kpool *pool = trial->heap.pool;
	void *cell = kpool_alloc(pool, PAGE_SIZE, GFP_KERNEL);
	struct dma_buf *buffer;
	struct sg_table table;
	int err = made(cell) ?: kpool_sg_table(pool, cell, trial->data, &table, GFP_KERNEL);

	if (!err)
		sg_free_table(&table);
	buffer = err ? ERR_PTR(err) : kpool_export(pool, cell, 0);
	if (IS_ERR(buffer))
		err = kpool_free(pool, cell);
	return map_and_put(buffer, trial->data) ?: err;
}

static int pass_message(struct kpool_channel *sender, struct kpool_channel *subscriber,
			struct trial *trial)
{
	struct kpool_message message;
	struct dma_buf *buffer;
	struct sg_table table;
	void *cell;
	int err;

	err = made(sender) ?: made(subscriber);
	cell = err ? NULL : kpool_alloc(trial->heap.pool, PAGE_SIZE, GFP_KERNEL);
	if (!cell)
		return -ENOMEM;
	if (kpool_channel_send(sender, cell, 1) != 1 ||
	    kpool_channel_receive(subscriber, &message, 0))
		return -EIO;
	err = kpool_message_sg_table(subscriber, &message, trial->data, &table, GFP_ATOMIC);
	if (err)
		return err;
	sg_free_table(&table);
	buffer = kpool_message_export(subscriber, &message, 0);
	if (!IS_ERR(buffer))
		__fput_sync(buffer->file);
	return made(buffer);
}

static int call_channel(struct trial *trial)
{
	struct kpool *pool = trial->heap.pool;
	struct device *dev = trial->data;
	int err;

	if (!devres_open_group(dev, NULL, GFP_KERNEL))
		return -ENOMEM;
	err = pass_message(devm_kpool_channel_open(dev, pool, "test", NULL),
			   devm_kpool_channel_subscribe(dev, pool, "test", CHANNEL(.depth = 1)),
			   trial);
	devres_release_group(dev, NULL);
	return err;
}

/* Other cases fail the pool's growth, so this keeps it out of the sweep. */
static int prepare_warm_page(struct trial *trial)
{
	void *cell = kpool_alloc(trial->heap.pool, PAGE_SIZE, GFP_KERNEL);

	return made(cell) ?: kpool_free(trial->heap.pool, cell);
}

static void exports_and_messages_fail_cleanly(struct kunit *test)
{
	struct trial trial = { .prepare = prepare_warm_page, .data = new_dma_device(test, 64) };

	trial.call = call_export;
	sweep_shared(test, trial);
	trial.call = call_channel;
	sweep_shared(test, trial);
}

DEFINE_SUITE(shared_fail_nth,
	     KUNIT_CASE(creating_a_shared_pool_fails_cleanly),
	     KUNIT_CASE(growing_a_shared_pool_fails_cleanly),
	     KUNIT_CASE(an_atomic_shared_cell_fails_cleanly),
	     KUNIT_CASE(exports_and_messages_fail_cleanly));
