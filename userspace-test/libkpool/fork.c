// SPDX-License-Identifier: MIT
/* What a child inherits, and what it does not. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "support/library.h"

static void *parents_cell, *cached_cell;
static struct kpool_ref parents_ref;

static void use_own_handle(struct kpool *pool)
{
	require(heap_info(pool).handles == 2 && !heap_info(pool).private_cells);
	require(fcntl(kpool_fd(pool), F_GETFD) == FD_CLOEXEC);
	require(all_bytes_are(parents_cell, 64, 'p'));
	require(kpool_free(pool, parents_cell) == -EINVAL);
	require(kpool_drop(pool, &parents_ref) == -ENOLCK);
	for (int i = 0; i < 200; i++)
		require(filled(kpool_alloc(pool, 64), 64, 'c') != cached_cell);
	filled(parents_cell, 64, 'c');
}

TEST(a_child_has_its_own_handle_and_empty_caches)
{
	struct kpool *pool = open_pool(64 * MIB);

	parents_ref = share_new(pool, 64, 0);
	parents_cell = filled(kpool_alloc(pool, 64), 64, 'p');
	cached_cell = kpool_alloc(pool, 64);
	assert_zero(kpool_free(pool, cached_cell));
	run_child(use_own_handle, pool);
	assert_true(all_bytes_are(parents_cell, 64, 'c'));
	assert_ptr_equal(kpool_alloc(pool, 64), cached_cell);
	assert_int_equal(live_cells(pool), 3);
	assert_zero(kpool_free(pool, parents_cell));
}

static void do_nothing(struct kpool *heap __attribute__((unused)))
{
}

TEST(a_child_does_not_keep_the_parents_cells_alive)
{
	struct kpool *pool = open_pool(MIB), *parent = open_handle(pool, 0, 0);
	pid_t child;

	assert_non_null(kpool_alloc(parent, 64));
	child = start_stopped_child(do_nothing, NULL);
	close_now(parent);
	assert_int_equal(heap_info(pool).cells, 0);
	kill_and_reap(child);
}

static void write_to_arena(struct kpool *arena)
{
	filled(kpool_arena_alloc(arena, 64), 64, 'c');
}

TEST(a_child_does_not_share_the_parents_lease)
{
	struct kpool *arena = open_arena(MIB);

	assert_non_null(kpool_arena_alloc(arena, 64));
	run_child(write_to_arena, arena);
	assert_true(all_bytes_are(kpool_arena_alloc(arena, 64), 64, 0));
}

static void stay_restricted(struct kpool *reader)
{
	require(heap_info(reader).handle_flags == KPOOL_HANDLE_READ_ONLY);
	require(heap_info(reader).hold_cap == 4096);
}

TEST(a_child_stays_read_only_and_capped)
{
	run_child(stay_restricted, open_handle(open_pool(MIB), KPOOL_HANDLE_READ_ONLY, 4096));
}

static void fork_without_descriptors(struct kpool *pool)
{
	int status;

	require(!kpool_free(pool, kpool_alloc(pool, 64)));
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 }));
	if (fork()) {
		require(wait(&status) > 0 && !status);
		return;
	}
	require(kpool_fd(pool) == -EBADF && kpool_trim(pool) == -EBADF);
	require(!kpool_alloc(pool, 64) && errno == EBADF);
	require(strstr(kpool_strerror(EBADF), "fork()"));
	kpool_close(pool);
}

TEST(a_child_that_gets_no_handle_fails_cleanly)
{
	run_child(fork_without_descriptors, open_pool(64 * MIB));
}

static atomic_bool stopping;

static void *churn_and_reopen(void *pool)
{
	for (int round = 0; round < 20 && !stopping; round++) {
		struct kpool *other;

		require(!kpool_open(&other, NULL, OPTIONS(.limit = MIB)));
		for (size_t size = 16; size < 1000; size += 100)
			require(!kpool_free(pool, filled(kpool_alloc(pool, size), size, 1)));
		require(!kpool_trim(pool));
		kpool_close(other);
	}
	return NULL;
}

static void *allocate_one(void *pool)
{
	return kpool_alloc(pool, 64);
}

static void use_from_two_threads(struct kpool *pool)
{
	require(!kpool_free(pool, filled(join_thread(start_thread(allocate_one, pool)), 64, 1)));
	require(!kpool_trim(pool) && !heap_info(pool).private_cells);
	kpool_close(pool);
}

TEST(fork_is_safe_beside_busy_threads)
{
	struct kpool *pool = open_pool(64 * MIB);
	pthread_t thread = start_thread(churn_and_reopen, pool);

	for (int i = 0; i < 5; i++)
		run_child(use_from_two_threads, pool);
	stopping = true;
	join_thread(thread);
	assert_int_equal(live_cells(pool), 0);
}
