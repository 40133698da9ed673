// SPDX-License-Identifier: GPL-2.0
/*
 * Heaps under several threads at once, each of which plays a CPU. These tests also run under
 * ThreadSanitizer. The scheduler picks their order of events; interleavings.c tries each in
 * turn.
 */
#include "arena/arena.h"
#include "pool/pool.h"
#include "test.h"

#define THREADS 3
#define ROUNDS 300
#define CONTESTED 256
#define SHARED_TAG 100

struct crew {
	void (*work)(void *arg, int cpu);
	void *arg;
	pthread_barrier_t barrier;
	atomic_t started;
};

static void *join_crew(void *arg)
{
	struct crew *crew = arg;
	int cpu = atomic_inc_return(&crew->started) - 1;

	shim_run_on(cpu);
	pthread_barrier_wait(&crew->barrier);
	crew->work(crew->arg, cpu);
	return NULL;
}

static void on_each_cpu(void (*work)(void *arg, int cpu), void *arg)
{
	struct crew crew = { work, arg };
	pthread_t threads[THREADS];

	pthread_barrier_init(&crew.barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, join_crew, &crew), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&crew.barrier);
}

UNBOOTED_TEST(threads_and_interrupts_share_a_pool)
{
	for (unsigned int seed = 0; seed < 24; seed++)
		run_seeded(model_race, seed, SZ_16K, false);
}

static void watch(struct kpool_arena *arena)
{
	struct kpool_block_cursor cursor = {};
	struct kpool_stats stats = arena_stats(arena);

	expect(stats.in_use <= stats.usage && kpool_arena_usage(arena) <= stats.limit);
	kpool_arena_watch(arena);
	while (kpool_arena_next_block(arena, &cursor))
		expect(cursor.info.used <= cursor.info.size);
	kpool_arena_unwatch(arena);
}

static void write_or_watch(void *arena, int cpu)
{
	for (int round = 0; round < ROUNDS; round++) {
		if (cpu) {
			watch(arena);
			continue;
		}
		for (size_t size = 1 + round; size < SZ_8K; size += size / 4 + 1)
			memset(new_bytes(arena, size), 1, size);
		if (round % 3 == 2)
			kpool_arena_reset(arena);
	}
}

TEST(an_arena_is_watched_beside_its_writer)
{
	struct kpool_arena *arena =
		new_arena(CONFIG(.limit = SZ_1M, .reserve = SZ_4K, .keep = SZ_32K));

	on_each_cpu(write_or_watch, arena);
	kpool_arena_destroy(arena);
}

static void serve_requests(void *unused, int cpu)
{
	for (int round = 0; round < ROUNDS; round++) {
		KPOOL_ARENA_SCOPED(arena, NULL, 0, NULL);
		u8 *bytes = memset(new_bytes(&arena, 1000), cpu, 1000);
		unsigned long arenas;
		size_t usage;

		shim_run_on((cpu + round) % NR_CPUS);
		kpool_unlisted_totals(&arenas, &usage);
		expect(all_bytes_are(bytes, 1000, cpu));
	}
}

TEST(short_lived_arenas_pass_blocks_between_cpus)
{
	unsigned long arenas;
	size_t usage;

	on_each_cpu(serve_requests, NULL);
	kpool_unlisted_totals(&arenas, &usage);
	assert_int_equal(arenas, 0);
	assert_int_equal(usage, 0);
}

static void create_and_destroy(void *unused, int cpu)
{
	for (int round = 0; round < ROUNDS / 4; round++) {
		struct kpool *pool = kpool_create("brief", NULL);
		u8 *cell = new_cell(pool, 100 << round % 12);

		expect(kpool_free(pool, cell + 8) == -EINVAL && !kpool_free_rcu(pool, cell));
		expect(!kpool_free(pool, new_cell(pool, 24)));
		shim_advance(HZ);
		shim_shrink(16);
		kpool_destroy(pool);
	}
}

TEST(pools_come_and_go_beside_the_worker_and_the_shrinker)
{
	on_each_cpu(create_and_destroy, NULL);
	assert_false(shim_work_pending());
}

#define HELD 4

static void use_share_of_reserve(void *pool, int cpu)
{
	for (int round = 0; round < 10 * ROUNDS; round++) {
		int count = 1 + (round / 16 + cpu) % HELD;
		u8 *cells[HELD];

		for (int i = 0; i < count; i++) {
			cells[i] = ATOMICALLY(kpool_alloc(pool, SZ_4K, GFP_ATOMIC));
			expect(cells[i]);
			memset(cells[i], cpu * HELD + i, 64);
		}
		shim_run_on((cpu + round / 64) % NR_CPUS);
		for (int i = 0; i < count; i++)
			expect(all_bytes_are(cells[i], 64, cpu * HELD + i) &&
			       !ATOMICALLY(kpool_free(pool, cells[i])));
	}
}

TEST(no_cpus_cache_keeps_a_drivers_reserve_from_another)
{
	struct kpool *pool = driven_pool_create(CONFIG(.reserve = THREADS * HELD * SZ_4K));

	on_each_cpu(use_share_of_reserve, pool);
	assert_true(pool->drained_cells);
	assert_int_equal(kpool_agent_bytes(pool), 0);
	driven_pool_destroy();
}

static void drive_beside_a_process(void *pool, int cpu)
{
	for (int round = 0; round < 4 * ROUNDS; round++) {
		size_t size = 16 << round / 8 % 12;
		u8 *own = memset(new_cell(pool, size), cpu, size);
		u8 *foreign = memset(process_alloc(size), cpu + THREADS, size);

		expect(kpool_free(pool, foreign) == -EINVAL && process_free(own) == -EPERM);
		if (round % 64 == cpu)
			kpool_trim(pool);
		expect(all_bytes_are(own, size, cpu) && !kpool_free(pool, own));
		expect(all_bytes_are(foreign, size, cpu + THREADS) && process_free(foreign) > 0);
	}
}

TEST(a_drivers_caches_take_no_cell_of_a_process)
{
	on_each_cpu(drive_beside_a_process, driven_pool_create(NULL));
	driven_pool_destroy();
}

struct contest {
	struct kpool *pool;
	unsigned long cells[CONTESTED];
	atomic_t wins;
};

static void mark_all(void *arg, int cpu)
{
	struct contest *contest = arg;

	for (int i = 0; i < CONTESTED; i++)
		atomic_add(kpool_gc_mark(contest->pool, (void *)contest->cells[i]), &contest->wins);
}

TEST(one_thread_marks_a_cell_first)
{
	struct contest contest = { .pool = new_pool(NULL) };

	for (int i = 0; i < CONTESTED; i++)
		contest.cells[i] = (size_t)new_cell(contest.pool, i % 8 ? 8 : 500 * i + 1);
	kpool_gc_begin(contest.pool);
	on_each_cpu(mark_all, &contest);
	assert_int_equal(atomic_read(&contest.wins), CONTESTED);
	assert_int_equal(kpool_gc_sweep(contest.pool, NULL, NULL), 0);
	end_pool(contest.pool);
}

static void free_all_and_allocate(void *arg, int cpu)
{
	struct contest *contest = arg;
	struct kpool_owned_cell own;
	struct kpool_owner owner;

	kpool_owner_join(contest->pool, &owner, 1 + cpu);
	for (int i = 0; i < CONTESTED; i++) {
		atomic_add(kpool_owned_free(contest->pool, contest->cells[i], SHARED_TAG) > 0,
			   &contest->wins);
		expect(!kpool_owned_alloc(contest->pool, &owner, 16 << i % 14, 16, owner.tag,
					  GFP_KERNEL, &own));
		if (i % 32 == 31) {
			kpool_owner_leave(contest->pool, &owner, NULL, NULL);
			expect(!kpool_check(contest->pool));
			shim_advance(HZ);
			kpool_owner_join(contest->pool, &owner, 1 + cpu);
		}
	}
	kpool_owner_leave(contest->pool, &owner, NULL, NULL);
}

TEST(one_thread_frees_an_owned_cell)
{
	struct contest contest = {};
	struct kpool_owned_cell cell;
	struct fake_backing fake;
	struct kpool_owner owner;

	contest.pool = new_pool_on(&fake, NULL);
	kpool_owner_join(contest.pool, &owner, SHARED_TAG + 1);
	for (int i = 0; i < CONTESTED; i++) {
		assert_zero(kpool_owned_alloc(contest.pool, &owner, 16 << i % 14, 16, SHARED_TAG,
					      GFP_KERNEL, &cell));
		contest.cells[i] = cell.start;
	}
	on_each_cpu(free_all_and_allocate, &contest);
	assert_int_equal(atomic_read(&contest.wins), CONTESTED);
	assert_int_equal(pool_stats(contest.pool).cells, 0);
	kpool_owner_leave(contest.pool, &owner, NULL, NULL);
	end_pool(contest.pool);
	fake_backing_exit(&fake);
}
