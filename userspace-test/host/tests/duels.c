// SPDX-License-Identifier: GPL-2.0
/*
 * Races, one interleaving at a time. A call is stopped at each of its marked
 * accesses in turn, while a rival runs on another CPU until it ends or has to wait.
 */
#include <asm/types.h> /* for futex.h, whose own linux/types.h is now the shim */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arena/arena.h"
#include "model/source.h"
#include "test.h"

#define FEW 3

/* @side is 0 for the stopped call and 1 for its rival. Returns the change in the live cells. */
typedef long move_t(int side);

static struct {
	move_t *rival;
	unsigned long windows_left;
	pthread_t thread;
	int yielded;
	long change;
} duel;

/* A bare futex, so that ThreadSanitizer takes this for no synchronization. */
static void yield(void)
{
	__atomic_store_n(&duel.yielded, 1, __ATOMIC_RELAXED);
	syscall(SYS_futex, &duel.yielded, FUTEX_WAKE_PRIVATE, 1);
}

static void *run_rival(void *unused)
{
	shim_run_on(1);
	shim_faults.blocking = yield;
	duel.change = duel.rival(1);
	yield();
	return NULL;
}

static void count_window(void)
{
	if (--duel.windows_left)
		return;
	shim_faults.window = NULL;
	expect(!pthread_create(&duel.thread, NULL, run_rival, NULL));
	while (!__atomic_load_n(&duel.yielded, __ATOMIC_RELAXED))
		syscall(SYS_futex, &duel.yielded, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void explore(void (*begin)(void), move_t *stopped, move_t *rival, void (*end)(long change))
{
	unsigned long nth = 0;

	do {
		long change;

		begin();
		duel = (__typeof__(duel)){ .rival = rival, .windows_left = ++nth };
		shim_faults.window = count_window;
		change = stopped(0);
		shim_faults.window = NULL;
		if (!duel.windows_left)
			pthread_join(duel.thread, NULL);
		end(change + duel.change);
	} while (!duel.windows_left);
	assert_true(nth > 1);
}

static struct kpool *pool;
static void *small[2][FEW], *large[2], *published;
/* Freed, as is the rest of its run. */
static void *stale;
static long cells_before;

static void begin_pool(void)
{
	pool = new_pool(CONFIG(.chunk_size = SZ_16K));
	for (int side = 2; side--;) {
		shim_run_on(side);
		large[side] = new_cell(pool, 5000);
		for (int i = 0; i < FEW; i++)
			small[side][i] = new_cell(pool, 1000);
	}
	published = memset(new_cell(pool, SZ_32K), 1, SZ_32K);
	cells_before = (long)pool_stats(pool).cells;
	/* The second round finds this CPU with a magazine. */
	for (int i = 0; i < 2; i++) {
		stale = new_cell(pool, 3000);
		expect(!kpool_free(pool, stale));
	}
}

static void end_pool_duel(long change)
{
	assert_int_equal(kpool_check(pool), 0);
	kpool_trim(pool);
	assert_int_equal(pool_stats(pool).cells, cells_before + change);
	assert_int_equal(kpool_usage(pool), machine_heap_bytes());
	end_pool(pool);
}

static long alloc_cached(int side)
{
	return !!kpool_alloc(pool, 3000, GFP_KERNEL);
}

static long alloc_new_class(int side)
{
	return !!kpool_alloc(pool, 2000, GFP_KERNEL);
}

static long alloc_new_chunk(int side)
{
	return !!kpool_alloc(pool, 15000, GFP_KERNEL);
}

/* A sweep may have come first: exactly one of the two must free the cell. */
static long free_small(int side)
{
	return -!kpool_free(pool, small[side][0]);
}

static long free_large(int side)
{
	return -!kpool_free(pool, large[side]);
}

static long free_in_bulk(int side)
{
	unsigned long refused = shim_log_lines;

	kpool_free_bulk(pool, FEW, small[side]);
	return (long)(shim_log_lines - refused) - FEW;
}

static long free_later(int side)
{
	return -!kpool_free_rcu(pool, small[side][0]);
}

static long use_stale(int side)
{
	expect(kpool_free(pool, stale) == -EINVAL && kpool_gc_mark(pool, stale) == -EINVAL);
	return 0;
}

static long mark_small(int side)
{
	kpool_gc_mark(pool, small[side][1]);
	return 0;
}

static long read_published(int side)
{
	const void *cell;

	rcu_read_lock();
	cell = rcu_dereference(published);
	expect(!cell || all_bytes_are(cell, SZ_32K, 1));
	rcu_read_unlock();
	return 0;
}

static long trim(int side)
{
	kpool_trim(pool);
	return 0;
}

static long retire_published(int side)
{
	expect(!kpool_free_rcu(pool, xchg(&published, NULL)));
	return trim(side) - 1;
}

static long let_time_pass(int side)
{
	shim_advance(HZ);
	shim_advance(HZ);
	return 0;
}

static long collect_everything(int side)
{
	long swept;

	kpool_gc_begin(pool);
	swept = kpool_gc_sweep(pool, NULL, NULL);
	return trim(side) - max(swept, 0L);
}

static long begin_cycle(int side)
{
	kpool_gc_begin(pool);
	return 0;
}

static void explore_pool(move_t *const *stopped, move_t *const *rivals)
{
	for (; *stopped; stopped++) {
		for (move_t *const *rival = rivals; *rival; rival++)
			explore(begin_pool, *stopped, *rival, end_pool_duel);
	}
}

#define MOVES(...) ((move_t *const[]){ __VA_ARGS__, NULL })

TEST(an_allocation_is_overtaken_at_each_step)
{
	explore_pool(MOVES(alloc_cached, alloc_new_class, alloc_new_chunk),
		     MOVES(alloc_new_class, trim));
}

TEST(a_free_is_overtaken_at_each_step)
{
	explore_pool(MOVES(free_small, free_large, free_in_bulk, free_later, mark_small),
		     MOVES(free_in_bulk, collect_everything));
}

TEST(a_stale_pointer_is_refused_while_its_books_go)
{
	explore_pool(MOVES(use_stale), MOVES(collect_everything, let_time_pass));
}

TEST(a_reader_outlasts_a_deferred_free)
{
	explore_pool(MOVES(read_published), MOVES(retire_published));
}

TEST(upkeep_is_overtaken_at_each_step)
{
	explore_pool(MOVES(retire_published), MOVES(free_later));
	explore_pool(MOVES(begin_cycle), MOVES(collect_everything));
}

/* The limit has room for the empty chunk or for the rival's cell, but not for both. */
static void begin_full_pool(void)
{
	pool = new_pool(CONFIG(.limit = SZ_1M));
	expect(!kpool_free(pool, new_cell(pool, SZ_512K)));
	cells_before = 0;
}

static long shrink(int side)
{
	shim_shrink(1);
	return 0;
}

static long alloc_most(int side)
{
	expect(kpool_alloc(pool, SZ_512K + SZ_256K, GFP_KERNEL));
	return 1;
}

TEST(a_chunk_on_its_way_out_does_not_get_an_allocation_refused)
{
	explore(begin_full_pool, shrink, alloc_most, end_pool_duel);
}

static struct kpool_arena *arena;

static void begin_arena(void)
{
	arena = new_arena(CONFIG(.keep = SZ_4K));
	new_bytes(arena, 100);
	new_bytes(arena, SZ_8K);
}

static void end_arena(long change)
{
	kpool_arena_destroy(arena);
}

static long grow_and_reset(int side)
{
	new_bytes(arena, SZ_8K);
	kpool_arena_reset(arena);
	return 0;
}

static long list_blocks(int side)
{
	struct kpool_block_cursor cursor = {};

	kpool_arena_watch(arena);
	while (kpool_arena_next_block(arena, &cursor))
		expect(cursor.info.used <= cursor.info.size);
	kpool_arena_unwatch(arena);
	return 0;
}

TEST(an_arenas_writer_and_watcher_overtake_each_other)
{
	explore(begin_arena, grow_and_reset, list_blocks, end_arena);
	explore(begin_arena, list_blocks, grow_and_reset, end_arena);
}

/* Two sources with the same addresses share their buckets of the address map. */
static struct fake_source sources[2];
static struct kpool *twins[2];

static void begin_twins(void)
{
	for (int side = 0; side < 2; side++) {
		fake_source_init(&sources[side]);
		twins[side] = kpool_create_on(&sources[side].source, "", NULL, GFP_KERNEL);
	}
}

static void end_twins(long change)
{
	for (int side = 0; side < 2; side++) {
		end_pool(twins[side]);
		fake_source_exit(&sources[side]);
	}
}

static long map_and_unmap(int side)
{
	struct kpool_owned_cell cell;

	expect(!kpool_owned_alloc(twins[side], &(struct kpool_owner){}, SZ_8K, 1, 0, GFP_KERNEL,
				  &cell));
	expect(kpool_owned_free(twins[side], cell.start, 0) == SZ_8K);
	expect(kpool_trim(twins[side]));
	return 0;
}

TEST(two_pools_change_one_bucket_of_the_address_map)
{
	explore(begin_twins, map_and_unmap, map_and_unmap, end_twins);
}
