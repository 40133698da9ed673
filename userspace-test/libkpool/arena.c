// SPDX-License-Identifier: MIT
/* Arenas and their leases. */
#include <stdatomic.h>

#include "support/library.h"

#define PIECES 5000
#define WORKERS 3

static pthread_barrier_t barrier;

/* Fills many pieces of mixed sizes, waits for the others, and verifies. Returns their total. */
static void *fill_and_verify(void *arena)
{
	static atomic_uint seeds;
	unsigned int seed = ++seeds;
	struct {
		void *start;
		size_t size;
	} *pieces = calloc(PIECES, sizeof(*pieces));
	size_t total = 0;

	require(pieces);
	for (int i = 0; i < PIECES; i++) {
		size_t size = 1 + rand_r(&seed) % (i % 1000 ? 400 : 40000);
		void *start = i % 3 ? kpool_arena_alloc(arena, size) :
				      kpool_arena_alloc_bytes(arena, size);

		require(i % 3 == 0 || (uintptr_t)start % 8 == 0);
		pieces[i].start = filled(start, size, i + (int)size);
		pieces[i].size = size;
		total += size;
	}
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < PIECES; i++)
		require(all_bytes_are(pieces[i].start, pieces[i].size, i + (int)pieces[i].size));
	free(pieces);
	return (void *)total;
}

TEST(the_overhead_is_under_a_tenth)
{
	struct kpool *arena = open_arena(64 * MIB);
	size_t total = 0;

	pthread_barrier_init(&barrier, NULL, 1);
	for (int round = 0; round < 4; round++)
		total += (size_t)fill_and_verify(arena);
	assert_in_range(kpool_usage(arena), total, total + total / 10);
}

TEST(threads_get_disjoint_memory)
{
	struct kpool *arena = open_arena(64 * MIB);
	pthread_t threads[WORKERS];

	pthread_barrier_init(&barrier, NULL, WORKERS);
	for (int i = 0; i < WORKERS; i++)
		threads[i] = start_thread(fill_and_verify, arena);
	for (int i = 0; i < WORKERS; i++)
		join_thread(threads[i]);
}

TEST(small_pieces_are_bumped_from_a_lease)
{
	struct kpool *arena = open_arena(MIB);
	char *first = kpool_arena_alloc_bytes(arena, 3);
	uint64_t in_use = heap_info(arena).in_use;

	assert_ptr_equal(kpool_arena_alloc_bytes(arena, 2), first + 3);
	assert_ptr_equal(kpool_arena_alloc(arena, 1), first + 8);
	assert_int_equal(heap_info(arena).in_use, in_use);
	assert_non_null(kpool_arena_alloc(arena, 10000));
	assert_ptr_equal(kpool_arena_alloc(arena, 1), first + 16);
}

TEST(bad_requests_are_refused)
{
	struct kpool *arena = open_arena(MIB);
	char *first = kpool_arena_alloc(arena, 8);

	assert_null_errno(kpool_arena_alloc(arena, 0), EINVAL);
	assert_null_errno(kpool_arena_alloc_bytes(arena, 0), EINVAL);
	for (size_t less = 0; less < 16; less++)
		assert_null_errno(kpool_arena_alloc(arena, SIZE_MAX - less), ENOMEM);
	assert_null_errno(kpool_arena_alloc(arena, MIB + 1), ENOMEM);
	assert_null_errno(kpool_arena_alloc_aligned(arena, 8, 0), EINVAL);
	assert_null_errno(kpool_arena_alloc_aligned(arena, 8, 24), EINVAL);
	assert_null_errno(kpool_arena_alloc_aligned(arena, 8, 2 * getpagesize()), EINVAL);
	assert_ptr_equal(kpool_arena_alloc(arena, 8), first + 8);
}

TEST(alignment_is_honoured)
{
	struct kpool *arena = open_arena(4 * MIB);

	for (size_t size = 1; size < 5000; size *= 3) {
		for (size_t align = 1; align <= (size_t)getpagesize(); align *= 2) {
			void *piece =
				filled(kpool_arena_alloc_aligned(arena, size, align), size, 1);

			assert_int_equal((uintptr_t)piece % align, 0);
			assert_true(all_bytes_are(kpool_arena_alloc_bytes(arena, 1), 1, 0));
		}
	}
}

TEST(an_arena_fills_to_its_limit)
{
	struct kpool *arena = open_arena(2 * MIB);
	size_t total = 0;
	void *piece;

	for (; (piece = kpool_arena_alloc(arena, 256)); total += 256)
		filled(piece, 256, 1);
	assert_int_equal(errno, ENOMEM);
	assert_int_equal(heap_info(arena).failures, 1);
	assert_in_range(total, 2 * MIB - 128 * KIB, 2 * MIB);
	assert_zero(kpool_arena_reset(arena));
	assert_true(all_bytes_are(kpool_arena_zalloc(arena, 256), 256, 0));
}

TEST(leases_can_be_turned_off)
{
	struct kpool *arena;

	assert_zero(kpool_arena_open(&arena, NULL, OPTIONS(.cache_size = 1)));
	assert_non_null(kpool_arena_alloc(track(arena), 24));
	assert_int_equal(heap_info(arena).in_use, 24);
}

TEST(rewind_frees_only_what_came_after_the_mark)
{
	struct kpool *arena = open_arena(4 * MIB);
	void *before = filled(kpool_arena_alloc(arena, 100), 100, 'b'), *after = NULL;
	uint64_t mark, later;

	assert_zero(kpool_arena_save(arena, &mark));
	for (int round = 0; round < 3; round++) {
		void *piece = filled(kpool_arena_alloc(arena, 100), 100, 'a');

		assert_ptr_equal(piece, after ?: piece);
		after = piece;
		assert_zero(kpool_arena_save(arena, &later));
		assert_zero(kpool_arena_rewind(arena, mark));
	}
	assert_int_equal(kpool_arena_rewind(arena, later), -ESTALE);
	assert_true(all_bytes_are(before, 100, 'b'));
}

static void *allocate_around_reset(void *arena)
{
	require(kpool_arena_alloc(arena, 8));
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return filled(kpool_arena_alloc(arena, 8), 8, 't');
}

TEST(reset_ends_every_threads_lease)
{
	struct kpool *arena = open_arena(4 * MIB);
	pthread_t thread;
	void *all;

	pthread_barrier_init(&barrier, NULL, 2);
	thread = start_thread(allocate_around_reset, arena);
	pthread_barrier_wait(&barrier);
	require(!kpool_arena_reset(arena));
	all = filled(kpool_arena_alloc(arena, 1000), 1000, 'm');
	pthread_barrier_wait(&barrier);
	join_thread(thread);
	assert_true(all_bytes_are(all, 1000, 'm'));
}

TEST(a_refused_reset_changes_nothing)
{
	struct kpool *arena = open_arena(MIB), *other = open_handle(arena, 0, 0);
	char *piece = kpool_arena_alloc(arena, 8);
	struct kpool_ref root = { 0 }, new_root = { .offset = kpool_offset(arena, piece) };

	assert_zero(kpool_set_root(arena, &root, &new_root));
	assert_int_equal(kpool_arena_reset(arena), -EBUSY);
	assert_ptr_equal(kpool_arena_alloc(arena, 8), piece + 8);
	assert_zero(kpool_get_root(other, &root));
	assert_int_equal(root.offset, new_root.offset);
	close_now(other);
	assert_zero(kpool_arena_reset(arena));
}
