// SPDX-License-Identifier: MIT
/* The threads' caches. To the kernel a cached cell is live, which is how these tests see it. */
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "../../libkpool/src/handle.h"
#include "support/library.h"

#define WORKERS 3
#define STALLS 256
#define TRADES 200000
#define TRADES_PER_DRAIN 4000
#define RACED_CELLS 10000
#define CROWD (KPOOL__THREADS + 8)

static void *cells[RACED_CELLS];
static pthread_barrier_t barrier;

static void *fill_cache(void *pool)
{
	void *batch[64];

	for (size_t size = 16; size <= 1024; size *= 2) {
		require(!kpool_alloc_bulk(pool, size, ARRAY_SIZE(batch), batch));
		require(!kpool_free_bulk(pool, ARRAY_SIZE(batch), batch, NULL));
	}
	require(heap_info(pool).cells > 0);
	return NULL;
}

static void *fill_cache_and_idle(void *pool)
{
	fill_cache(pool);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static pthread_t start_idler(struct kpool *pool)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	thread = start_thread(fill_cache_and_idle, pool);
	pthread_barrier_wait(&barrier);
	return thread;
}

static void end_idler(pthread_t thread)
{
	pthread_barrier_wait(&barrier);
	join_thread(thread);
}

TEST(a_freed_cell_is_cached_and_reused)
{
	struct kpool *pool = open_pool(64 * MIB);
	void *cell = kpool_alloc(pool, 100);

	assert_zero(kpool_free(pool, cell));
	assert_int_equal(heap_info(pool).private_cells, 1);
	assert_ptr_equal(kpool_alloc(pool, 100), cell);
	assert_int_equal(heap_info(pool).private_cells, 1);
}

TEST(a_cache_is_bounded)
{
	static const struct kpool_options options[] = {
		{ .limit = 64 * MIB, .cache_size = 100 * KIB },
		{ .limit = 16 * 100 * KIB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		struct kpool *pool = open_pool_with(&options[i]);

		fill_cache(pool);
		assert_in_range(heap_info(pool).private_bytes, 1, 100 * KIB);
	}
}

TEST(caches_can_be_turned_off)
{
	struct kpool *pool = open_pool_with(OPTIONS(.cache_size = 1));
	void *cell = kpool_alloc(pool, 16);

	assert_zero(kpool_free(pool, cell));
	assert_int_equal(kpool_free(pool, cell), -EINVAL);
	assert_int_equal(heap_info(pool).cells, 0);
}

TEST(an_ending_thread_drains_its_cache)
{
	struct kpool *pool = open_pool(64 * MIB);

	for (int round = 0; round < 2; round++) {
		join_thread(start_thread(fill_cache, pool));
		assert_int_equal(heap_info(pool).cells, 0);
	}
}

static pthread_key_t late_key;

static void allocate_late(void *pool)
{
	require(!kpool_free(pool, filled(kpool_alloc(pool, 64), 64, 0)));
	pthread_setspecific(late_key, pool);
}

static void *fill_cache_and_arm(void *pool)
{
	pthread_setspecific(late_key, pool);
	return fill_cache(pool);
}

TEST(other_destructors_may_still_use_the_pool)
{
	struct kpool *pool = open_pool(64 * MIB);

	assert_zero(pthread_key_create(&late_key, allocate_late));
	join_thread(start_thread(fill_cache_and_arm, pool));
	assert_int_equal(heap_info(pool).cells, 0);
	pthread_key_delete(late_key);
}

TEST(a_thread_may_outlive_the_handle)
{
	struct kpool *pool = open_pool(64 * MIB), *other = open_handle(pool, 0, 0);
	pthread_t idler = start_idler(other);

	close_now(other);
	assert_non_null(kpool_alloc(open_handle(pool, 0, 0), 16));
	end_idler(idler);
	assert_int_equal(heap_info(pool).cells, 1);
}

TEST(trim_drains_an_idle_thread)
{
	struct kpool *pool = open_pool(64 * MIB);
	pthread_t idler = start_idler(pool);
	uint64_t live = live_cells(pool);

	end_idler(idler);
	assert_int_equal(live, 0);
}

static bool fence_forbidden;

/* Linked in place of syscall(), which the library uses for membarrier(2) alone. */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, int command, int flags, int cpu)
{
	errno = EPERM;
	return fence_forbidden ? -1 : __real_syscall(number, command, flags, cpu);
}

TEST(without_the_fence_a_cache_is_left_to_its_owner)
{
	struct kpool *pool = open_pool(64 * MIB);
	pthread_t idler = start_idler(pool);
	uint64_t live;

	fence_forbidden = true;
	live = live_cells(pool);
	end_idler(idler);
	fence_forbidden = false;
	assert_true(live > 0);
	assert_int_equal(heap_info(pool).cells, 0);
}

TEST(an_idle_cache_is_drained_before_a_refusal)
{
	struct kpool *pool = open_pool(4 * MIB);
	pthread_t idler = start_idler(pool);
	void *cell = kpool_alloc(pool, 4 * MIB - 128 * KIB);

	end_idler(idler);
	assert_non_null(cell);
	assert_int_equal(heap_info(pool).failures, 0);
}

TEST(caches_give_way_as_the_heap_fills)
{
	struct kpool *pool = open_pool(8 * MIB);
	pthread_t idler = start_idler(pool);
	void *ballast = kpool_alloc(pool, 8 * MIB - heap_info(pool).usage - 32 * KIB);
	uint64_t cached = heap_info(pool).private_bytes - kpool_cell_size(pool, ballast);
	struct kpool_ioc_info info;

	end_idler(idler);
	assert_non_null(ballast);
	info = heap_info(pool);
	assert_int_equal(info.failures, 0);
	assert_in_range(cached, 0, info.limit - info.in_use);
	for (size_t size = 16; size <= 4 * KIB; size += size / 4) {
		assert_zero(kpool_alloc_bulk(pool, size, 4, cells));
		assert_zero(kpool_free_bulk(pool, 4, cells, NULL));
		assert_in_range(heap_info(pool).in_use - info.in_use, size == 16,
				(info.limit - info.in_use) / 2);
	}
}

/* A cell that came from the cache, or went there, leaves the kernel's count as it was. */
static void assert_rounds_are_cached(struct kpool *pool, size_t size, size_t align, size_t count)
{
	uint64_t before = 0;

	note("%zu cells of %zu bytes, aligned to %zu", count, size, align);
	for (int round = 0; round < 6; round++) {
		before = heap_info(pool).cells;
		for (size_t i = 0; i < count; i++) {
			cells[i] = filled(kpool_alloc_aligned(pool, size, align), 1, 0);
			assert_int_equal((uintptr_t)cells[i] % align, 0);
		}
		if (round == 5)
			assert_int_equal(heap_info(pool).cells, before);
		assert_zero(kpool_free_bulk(pool, count, cells, NULL));
	}
	assert_int_equal(heap_info(pool).cells, before);
}

TEST(aligned_cells_are_cached)
{
	static const size_t sizes[] = { 1, 100, 1100, 4100, 5000, 9000, 21000 };
	struct kpool *pool = open_pool(128 * MIB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (size_t align = 16; align <= PAGE; align *= 2)
			assert_rounds_are_cached(pool, sizes[i], align, 3);
		assert_zero(kpool_trim(pool));
	}
}

TEST(eight_big_cells_at_a_time_are_cached)
{
	struct kpool *pool = open_pool(128 * MIB);

	for (size_t size = 4 * KIB; size <= 64 * KIB; size *= 2)
		assert_rounds_are_cached(pool, size, 16, 8);
}

TEST(a_nearly_full_heap_still_caches)
{
	struct kpool *pool = open_pool(32 * MIB);

	assert_non_null(kpool_alloc(pool, 32 * MIB / 100 * 95));
	assert_rounds_are_cached(pool, 64, 16, 32);
	assert_rounds_are_cached(pool, 16 * KIB, 16, 8);
}

TEST(a_busy_class_takes_over_from_idle_ones)
{
	struct kpool *pool = open_pool(8 * MIB);

	for (size_t size = 20 * KIB; size <= 64 * KIB; size += 2 * KIB)
		assert_zero(kpool_free(pool, kpool_alloc(pool, size)));
	for (int round = 0; round < 300; round++) {
		assert_zero(kpool_alloc_bulk(pool, 16 * KIB, 8, cells));
		assert_zero(kpool_free_bulk(pool, 8, cells, NULL));
	}
	assert_rounds_are_cached(pool, 16 * KIB, 16, 8);
}

static void *free_all_raced(void *pool)
{
	uintptr_t freed = 0;

	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < RACED_CELLS; i++)
		freed += !kpool_free(pool, cells[i]);
	return (void *)freed;
}

TEST(of_threads_that_free_one_cell_one_succeeds)
{
	struct kpool *pool = open_pool(64 * MIB);
	pthread_t threads[2];

	assert_zero(kpool_alloc_bulk(pool, 16, RACED_CELLS, cells));
	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < 2; i++)
		threads[i] = start_thread(free_all_raced, pool);
	assert_int_equal((uintptr_t)join_thread(threads[0]) + (uintptr_t)join_thread(threads[1]),
			 RACED_CELLS);
	assert_int_equal(live_cells(pool), 0);
}

static struct kpool *interrupted_pool;
static volatile int rival_result = 1;

static void protect_books(int protection)
{
	require(!mprotect(interrupted_pool->books.pages, PAGE, protection));
}

static void free_as_rival(int signal __attribute__((unused)))
{
	protect_books(PROT_READ | PROT_WRITE);
	rival_result = kpool_free(interrupted_pool, cells[0]);
}

/* Frees cells[0], and has @rival run at the fault on the write to the books. */
static int free_interrupted_by(void (*rival)(int signal))
{
	struct sigaction action = { .sa_handler = rival }, before;
	pthread_t idler = start_idler(open_pool(64 * MIB));
	int result;

	interrupted_pool = open_pool(64 * MIB);
	cells[0] = kpool_alloc(interrupted_pool, 4 * KIB);
	rival_result = 1;
	sigaction(SIGSEGV, &action, &before);
	protect_books(PROT_READ);
	result = kpool_free(interrupted_pool, cells[0]);
	sigaction(SIGSEGV, &before, NULL);
	end_idler(idler);
	assert_int_equal(rival_result, 0);
	return result;
}

/* This makes the race of the last test happen for certain. */
TEST(a_free_reads_and_writes_the_books_in_one_step)
{
	assert_errno(free_interrupted_by(free_as_rival), EINVAL);
}

/* The cell's leaf passes to a like cell in another frame. */
static void replace_as_rival(int signal __attribute__((unused)))
{
	struct kpool_ref ref;

	protect_books(PROT_READ | PROT_WRITE);
	rival_result = kpool_share(interrupted_pool, cells[0], 0, &ref);
	cells[1] = kpool_alloc(interrupted_pool, 4 * KIB);
}

TEST(a_late_free_spares_the_cell_that_has_its_record_now)
{
	assert_errno(free_interrupted_by(replace_as_rival), EINVAL);
	assert_non_null(cells[1]);
	assert_zero(kpool_free(interrupted_pool, cells[1]));
}

static _Atomic(uint64_t *) stalls[STALLS];
static atomic_ulong stamps;

/* A cell holds a stamp twice over, so one that two threads were given at once shows. */
static void retire(struct kpool *pool, uint64_t *cell)
{
	require(!cell || cell[0] == cell[1]);
	require(!kpool_free(pool, cell));
}

static void *trade_cells(void *pool)
{
	unsigned int seed = ++stamps;

	pthread_barrier_wait(&barrier);
	for (int step = 1; step <= TRADES; step++) {
		uint64_t *cell = kpool_alloc(pool, 16 + rand_r(&seed) % 32);

		require(cell);
		cell[0] = cell[1] = ++stamps;
		retire(pool, atomic_exchange(&stalls[rand_r(&seed) % STALLS], cell));
		if (step % TRADES_PER_DRAIN == 0)
			require(!kpool_trim(pool));
	}
	return NULL;
}

TEST(draining_busy_threads_loses_and_doubles_nothing)
{
	struct kpool *pool = open_pool(64 * MIB);
	pthread_t threads[WORKERS];

	pthread_barrier_init(&barrier, NULL, WORKERS);
	for (int i = 0; i < WORKERS; i++)
		threads[i] = start_thread(trade_cells, pool);
	for (int i = 0; i < WORKERS; i++)
		join_thread(threads[i]);
	for (int i = 0; i < STALLS; i++)
		retire(pool, stalls[i]);
	assert_int_equal(live_cells(pool), 0);
}

static struct kpool *crowd_arena;

static void *join_crowd(void *pool)
{
	int byte = (int)++stamps;
	void *cell = filled(kpool_alloc(pool, 16), 16, byte);
	void *piece = filled(kpool_arena_alloc(crowd_arena, 16), 16, byte);

	pthread_barrier_wait(&barrier);
	require(all_bytes_are(cell, 16, byte) && all_bytes_are(piece, 16, byte));
	require(!kpool_free(pool, cell) && kpool_free(pool, cell) == -EINVAL);
	return NULL;
}

TEST(threads_beyond_the_slots_do_without, .only_in = "crowd")
{
	static pthread_t threads[CROWD];
	/* One mapping for all the stacks: an emulator is slow to make a thousand. */
	size_t stack = sysconf(_SC_THREAD_STACK_MIN) + 16 * KIB;
	char *stacks = malloc(CROWD * stack);
	struct kpool *pool = open_pool(MIB);
	pthread_attr_t attributes;

	require(stacks && mallopt(M_ARENA_MAX, 1));
	crowd_arena = open_arena(16 * MIB);
	pthread_barrier_init(&barrier, NULL, CROWD);
	pthread_attr_init(&attributes);
	for (int i = 0; i < CROWD; i++) {
		require(!pthread_attr_setstack(&attributes, stacks + i * stack, stack));
		require(!pthread_create(&threads[i], &attributes, join_crowd, pool));
	}
	for (int i = 0; i < CROWD; i++)
		join_thread(threads[i]);
	free(stacks);
	assert_int_equal(heap_info(pool).cells, 0);
	/* The slots are free again. */
	join_thread(start_thread(fill_cache, pool));
}
