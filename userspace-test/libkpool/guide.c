// SPDX-License-Identifier: MIT
/*
 * The examples of docs/sharing.md, which rules.mk extracts, and a corner of
 * libkpool/examples that the examples suite does not reach.
 */
#include <linux/futex.h>
#include <sys/mman.h>

#include "../../libkpool/examples/table.h"
#include "support/library.h"

/* libkpool/examples/table.c is in this program too. */
#define table_collect guide_table_collect
#include <sharing.h>

static size_t shown;

static void show(const void *pixels, size_t size)
{
	assert_true(all_bytes_are(pixels, 5000, 7));
	shown = size;
}

TEST(a_frame_outlives_its_producer)
{
	struct kpool *producer = track(open_frames()), *consumer = track(open_frames());
	struct kpool_channel *sender, *subscriber;

	assert_zero(kpool_channel_open(&sender, producer, "video", NULL));
	assert_zero(kpool_channel_subscribe(&subscriber, consumer, "video", NULL));
	assert_int_equal(produce(producer, track_end(sender), 5000, 7), 1);
	close_now(producer);
	assert_zero(consume(track_end(subscriber), show));
	assert_int_equal(shown, 5000);
	assert_int_equal(consume(subscriber, show), -EPIPE);
	assert_int_equal(live_cells(consumer), 0);
}

static void stop_amid_an_insertion(struct kpool *pool)
{
	struct table *table = table_find(pool);

	require(table && !table_insert(pool, table, 1) && !table_insert(pool, table, 2));
	share_new(pool, sizeof(struct entry), KPOOL_SHARE_KEEP);
	table_lock(table);
}

TEST(the_table_survives_a_crash)
{
	struct kpool *pool = open_pool(MIB);
	struct table *table;

	kill_and_reap(start_stopped_child(stop_amid_an_insertion, pool));
	table = table_find(pool);
	require(table);
	assert_int_equal(table_collect(pool, table), 1);
	assert_int_equal(live_cells(pool), 3);
	assert_zero(table_remove(pool, table, 1));
	assert_int_equal(table_remove(pool, table, 1), -ENOENT);
	assert_zero(table_remove(pool, table, 2));
	assert_int_equal(live_cells(pool), 1);
}

static void wait_for_the_lock(struct kpool *pool)
{
	alarm(20);
	table_lock(table_find(pool));
}

TEST(a_waiter_survives_a_lost_wake_up)
{
	struct kpool *pool = open_pool(MIB);
	struct table *table = table_find(pool);
	int *word;
	pid_t waiter;

	require(table);
	word = &table->lock.__data.__lock;
	table_lock(table);
	waiter = start_child(wait_for_the_lock, pool);
	do
		usleep(100 * 1000);
	while (!(__atomic_load_n(word, __ATOMIC_RELAXED) & FUTEX_WAITERS));
	/* Without this bit, unlocking wakes nobody. */
	__atomic_fetch_and(word, ~FUTEX_WAITERS, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&table->lock);
	assert_int_equal(status_of(waiter), 0);
}

TEST(a_drawing_lasts_as_long_as_its_dma_buf)
{
	struct kpool *pool = open_pool(4 * MIB);
	int fd = assert_ok(draw_for_device(pool, 3, 'd'));
	char *view = mmap(NULL, 3 * getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	assert_true(view != MAP_FAILED && all_bytes_are(view, 3 * getpagesize(), 'd'));
	assert_sys(munmap(view, 3 * getpagesize()));
	assert_int_equal(live_cells(pool), 1);
	assert_sys(close(fd));
	assert_eventually(!live_cells(pool));
}

TEST(readers_find_what_is_published)
{
	struct kpool *arena = open_arena(MIB),
		     *reader = open_handle(arena, KPOOL_HANDLE_READ_ONLY, 0);
	struct kpool_ref root;

	assert_zero(publish(arena, "first"));
	assert_int_equal(publish(arena, "second"), -EAGAIN);
	assert_zero(kpool_get_root(reader, &root));
	assert_string_equal(kpool_pointer(reader, root.offset), "first");
}

static void find_the_table(struct kpool *heap __attribute__((unused)))
{
	table_open("full");
}

TEST(a_newcomer_finds_the_table_in_a_full_pool)
{
	struct kpool *heap;

	assert_zero(kpool_open(&heap, "full", OPTIONS(.limit = MIB, .cache_size = 1)));
	run_child(find_the_table, track(heap));
	for (size_t size = 64 * KIB; size >= 16; size -= size > KIB ? size / 2 : 16) {
		while (kpool_alloc(heap, size))
			continue;
	}
	run_child(find_the_table, heap);
}
