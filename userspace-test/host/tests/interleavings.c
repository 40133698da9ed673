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
} race;

/* A bare futex, so that ThreadSanitizer takes this for no synchronization. */
static void yield(void)
{
	__atomic_store_n(&race.yielded, 1, __ATOMIC_RELAXED);
	syscall(SYS_futex, &race.yielded, FUTEX_WAKE_PRIVATE, 1);
}

static void *run_rival(void *unused)
{
	shim_run_on(1);
	shim_faults.blocking = yield;
	race.change = race.rival(1);
	yield();
	return NULL;
}

static void count_window(void)
{
	if (--race.windows_left)
		return;
	shim_faults.window = NULL;
	expect(!pthread_create(&race.thread, NULL, run_rival, NULL));
	while (!__atomic_load_n(&race.yielded, __ATOMIC_RELAXED))
		syscall(SYS_futex, &race.yielded, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void explore(void (*begin)(void), move_t *stopped, move_t *rival, void (*end)(long change))
{
	unsigned long nth = 0;

	do {
		long change;

		begin();
		race = (__typeof__(race)){ .rival = rival, .windows_left = ++nth };
		shim_faults.window = count_window;
		change = stopped(0);
		shim_faults.window = NULL;
		if (!race.windows_left)
			pthread_join(race.thread, NULL);
		end(change + race.change);
	} while (!race.windows_left);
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
		large[side] = new_cell(pool, 50000);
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

static void end_pool_race(long change)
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
	let_seconds_pass(30);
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
			explore(begin_pool, *stopped, *rival, end_pool_race);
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
	explore(begin_full_pool, shrink, alloc_most, end_pool_race);
}

/* The reserve has made way for a cell that is now free, so the worker will take it again. */
static void begin_traded_reserve(void)
{
	pool = new_pool(CONFIG(.limit = SZ_1M, .reserve = SZ_512K));
	expect(!kpool_free(pool, new_cell(pool, SZ_512K + SZ_256K)));
	cells_before = 0;
}

TEST(a_reserve_on_its_way_back_does_not_get_an_allocation_refused)
{
	explore(begin_traded_reserve, let_time_pass, alloc_most, end_pool_race);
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

/* One owner leaves while another takes the free cells of its run, as the limit leaves no more. */
static struct fake_backing fake;
static struct kpool_owner owners[2];

static long take_a_cell(int side)
{
	struct kpool_owned_cell cell;

	expect(!kpool_owned_alloc(pool, &owners[side], 64, 1, owners[side].tag, GFP_KERNEL, &cell));
	return 1;
}

static void begin_owners(void)
{
	pool = new_pool_on(&fake, NULL);
	for (int side = 0; side < 2; side++)
		kpool_owner_join(pool, &owners[side], 1 + side);
	take_a_cell(0);
	expect(!kpool_set_limit(pool, kpool_usage(pool)));
}

static u16 free_them(void *arg, unsigned long start, size_t size, size_t bytes)
{
	return 0;
}

static long first_leaves(int side)
{
	kpool_owner_leave(pool, &owners[0], free_them, NULL);
	kpool_owner_join(pool, &owners[0], 1);
	return -1;
}

static long second_allocates(int side)
{
	return take_a_cell(1);
}

static void end_owners(long change)
{
	assert_int_equal(pool_stats(pool).cells, 1 + change);
	for (int side = 0; side < 2; side++)
		kpool_owner_leave(pool, &owners[side], NULL, NULL);
	assert_int_equal(pool_stats(pool).cells, 0);
	end_pool(pool);
	fake_backing_exit(&fake);
}

TEST(an_owner_leaves_while_another_takes_its_run)
{
	explore(begin_owners, first_leaves, second_allocates, end_owners);
	explore(begin_owners, second_allocates, first_leaves, end_owners);
}
