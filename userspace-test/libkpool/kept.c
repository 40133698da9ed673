// SPDX-License-Identifier: MIT
/* Cells that belong to the heap: the library's calls, and the journal behind them. */
#include <sys/mman.h>

#include "support/library.h"
#include "support/test.h"

#define SLOTS (KPOOL_JOURNAL_BYTES / sizeof(uint64_t))
/* Enough to go round a journal several times. */
#define MANY 3000

static uint64_t *offsets;

static void *keep_new(struct kpool *pool, size_t size)
{
	void *cell = kpool_alloc_kept(pool, size);

	require(cell);
	return memset(cell, 'k', size);
}

static void free_at(struct kpool *pool, uint64_t offset)
{
	require(!kpool_free_kept(pool, kpool_pointer(pool, offset)));
}

static uint64_t kept_cells(struct kpool *pool)
{
	return heap_info(pool).kept_cells;
}

static void keep_many(struct kpool *pool)
{
	for (size_t i = 0; i < MANY; i++)
		offsets[i] = kpool_offset(pool, keep_new(pool, i % 500 ? 1 + i % 300 : 100 * KIB));
}

static void free_many(struct kpool *pool)
{
	for (size_t i = 0; i < MANY; i++)
		free_at(pool, offsets[i]);
}

TEST(a_kill_undoes_neither_call)
{
	struct kpool *pool = open_pool(16 * MIB);
	uint64_t base = kpool_usage(pool), bad = total("bad_frees");

	offsets = scratch(MANY * sizeof(*offsets));
	kill_and_reap(start_stopped_child(keep_many, pool));
	assert_int_equal(kept_cells(pool), MANY);
	assert_int_equal(live_cells(pool), MANY);
	assert_zero(kpool_check(pool));
	kill_and_reap(start_stopped_child(free_many, pool));
	assert_int_equal(live_cells(pool), 0);
	assert_int_equal(kpool_usage(pool), base);
	assert_int_equal(total("bad_frees"), bad);
}

TEST(a_new_cell_is_an_ordinary_kept_one)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	struct kpool *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	uint64_t offset = kpool_offset(pool, keep_new(pool, 100));
	struct kpool_ref ref, again, none = {};

	assert_zero(kpool_lookup(reader, kpool_pointer(reader, offset), KPOOL_LOOKUP_HOLD, &ref));
	assert_zero(kpool_lookup(other, kpool_pointer(other, offset), 0, &again));
	assert_memory_equal(&ref, &again, sizeof(ref));
	assert_int_equal(ref.size, 112);

	assert_zero(kpool_set_root(pool, &none, &ref));
	free_at(other, offset);
	assert_zero(kpool_set_root(pool, &ref, &none));
	assert_int_equal(kept_cells(pool), 1);

	free_at(other, offset);
	assert_zero(kpool_keep(pool, &ref));
	assert_int_equal(kept_cells(pool), 1);

	free_at(other, offset);
	assert_int_equal(kept_cells(pool), 0);
	assert_int_equal(live_cells(pool), 1);
	assert_zero(kpool_drop(reader, &ref));
	assert_null_errno(kpool_hold(reader, &ref), ESTALE);
	assert_int_equal(live_cells(pool), 0);
}

TEST(mistakes_change_nothing)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	struct kpool *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	char *kept = keep_new(pool, 100), *own = kpool_alloc(pool, 100), outside;
	uint64_t foreign = kpool_offset(other, kpool_alloc(other, 100)), bad = total("bad_frees");

	assert_null_errno(kpool_alloc_kept(pool, 0), EINVAL);
	assert_null_errno(kpool_alloc_kept(pool, SIZE_MAX), ENOMEM);
	assert_null_errno(kpool_alloc_kept(reader, 8), EROFS);
	assert_null_errno(kpool_alloc_kept(open_arena(MIB), 8), EMEDIUMTYPE);
	assert_errno(kpool_free_kept(reader, kpool_pointer(reader, foreign)), EROFS);
	assert_zero(kpool_free_kept(pool, NULL));
	assert_errno(kpool_free_kept(pool, &outside), EINVAL);
	assert_errno(kpool_free_kept(pool, kept + 1), EINVAL);
	assert_errno(kpool_free_kept(pool, own), EINVAL);
	assert_errno(kpool_free(pool, kept), EINVAL);

	assert_zero(kpool_free_kept(pool, kept + 16));
	free_at(pool, foreign);
	free_at(pool, share_new(pool, 100, 0).offset);
	assert_int_equal(total("bad_frees"), bad + 3);
	assert_zero(kpool_trim(other));
	assert_int_equal(live_cells(pool), 4);
	assert_int_equal(kept_cells(pool), 1);
}

/* Each journal has frees of cells that only a replay of the next makes kept. */
TEST(handles_free_each_others_newest_cells)
{
	struct kpool *ring[3] = { open_pool(4 * MIB) };
	uint64_t bad = total("bad_frees");

	ring[1] = open_handle(ring[0], 0, 0);
	ring[2] = open_handle(ring[0], 0, 0);
	for (size_t i = 0; i < MANY; i++) {
		struct kpool *maker = ring[random_below(3)];

		free_at(ring[random_below(3)], kpool_offset(maker, keep_new(maker, 48)));
	}
	assert_int_equal(kept_cells(ring[0]), 0);
	assert_int_equal(total("bad_frees"), bad);
}

static void *churn_in_thread(void *pool)
{
	uint64_t *cells[8] = {};

	for (size_t i = 0; i < 4 * MANY; i++) {
		uint64_t **place = &cells[i % ARRAY_SIZE(cells)];

		require(!*place || **place == (uintptr_t)place);
		require(!kpool_free_kept(pool, *place));
		*place = keep_new(pool, 16 + i % 3 * 16);
		**place = (uintptr_t)place;
		if (i % 2000 == 0)
			require(!kpool_trim(pool));
	}
	return NULL;
}

TEST(threads_share_the_journal_and_the_stocks)
{
	struct kpool *pool = open_pool(16 * MIB);
	uint64_t bad = total("bad_frees");
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(churn_in_thread, pool);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		join_thread(threads[i]);
	assert_int_equal(kept_cells(pool), 8 * ARRAY_SIZE(threads));
	assert_int_equal(live_cells(pool), 8 * ARRAY_SIZE(threads));
	assert_int_equal(total("bad_frees"), bad);
}

TEST(a_sweep_sees_every_call_that_has_returned)
{
	struct kpool *pool = open_pool(MIB), *collector = open_handle(pool, 0, 0);
	uint64_t marked = kpool_offset(pool, keep_new(pool, 16)), late, bytes;
	void *looked_up = keep_new(pool, 32), *freed = keep_new(pool, 48);
	uint64_t bad = total("bad_frees");
	struct kpool_ref ref;

	keep_new(pool, 64);
	assert_zero(kpool_gc_begin(collector));
	late = kpool_offset(pool, keep_new(pool, 80));
	assert_zero(kpool_gc_mark(collector, 2, (uint64_t[]){ marked, late }));
	keep_new(pool, 96);
	assert_zero(kpool_lookup(pool, looked_up, 0, &ref));
	assert_zero(kpool_free_kept(pool, freed));
	assert_int_equal(kpool_gc_sweep(collector, &bytes), 2);
	assert_int_equal(bytes, 32 + 64);
	assert_int_equal(heap_info(pool).kept_bytes, 16 + 80 + 96);
	assert_int_equal(total("bad_frees"), bad);
}

TEST(no_mark_outlasts_its_cycle)
{
	struct kpool *pool = open_pool(MIB);
	const int cycles = 600;

	for (int i = 0; i < cycles; i++) {
		assert_zero(kpool_gc_begin(pool));
		keep_new(pool, 16);
		assert_zero(kpool_gc_abort(pool));
	}
	assert_zero(kpool_gc_begin(pool));
	assert_int_equal(kpool_gc_sweep(pool, NULL), cycles);
}

TEST(what_another_has_freed_serves_before_a_refusal)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	size_t count = 0;

	offsets = scratch(SLOTS * sizeof(*offsets));
	assert_zero(kpool_free_kept(other, keep_new(other, 16)));
	while ((offsets[count] = kpool_offset(pool, kpool_alloc_kept(pool, 4 * KIB))))
		count++;
	assert_in_range(count, 180, 256);
	for (size_t i = 0; i < count; i++)
		free_at(other, offsets[i]);
	for (size_t i = 0; i < count - 8; i++)
		keep_new(pool, 4 * KIB);
}

/* Records take the room that a journal would need. */
TEST(a_newcomer_can_free_in_a_full_pool)
{
	struct kpool *pool = open_pool(MIB), *newcomer;
	size_t count = 0, recorded = 0;
	struct kpool_ref ref;
	uint64_t usage;

	offsets = scratch(MIB / 64 * sizeof(*offsets));
	while ((offsets[count] = kpool_offset(pool, kpool_alloc_kept(pool, 64))))
		count++;
	while (!kpool_lookup(pool, kpool_pointer(pool, offsets[recorded]), 0, &ref))
		recorded++;
	assert_in_range(recorded, 1, count - 1);
	newcomer = open_handle(pool, 0, 0);
	usage = kpool_usage(pool);
	free_at(newcomer, offsets[count - 1]);
	assert_errno(kpool_free_kept(newcomer, kpool_pointer(newcomer, offsets[count - 1])),
		     EINVAL);
	assert_int_equal(kept_cells(pool), count - 1);
	assert_true(kpool_usage(pool) <= usage);
}

static int pipe_ends[2];

static void pin_a_kept_cell(struct kpool *pool)
{
	struct iovec cell = { keep_new(pool, 64), 64 };

	offsets[0] = kpool_offset(pool, cell.iov_base);
	require(vmsplice(pipe_ends[1], &cell, 1, 0) == 64);
}

TEST(a_cell_that_a_dead_process_pinned_waits)
{
	struct kpool *pool = open_pool(MIB);
	char bytes[64];

	offsets = scratch(sizeof(*offsets));
	assert_sys(pipe(pipe_ends));
	run_child(pin_a_kept_cell, pool);
	free_at(pool, offsets[0]);
	assert_int_equal(heap_info(pool).pinned, 64);
	assert_int_equal(read(pipe_ends[0], bytes, sizeof(bytes)), sizeof(bytes));
	assert_int_equal(live_cells(pool), 0);
}

static uint64_t replay(int fd)
{
	struct kpool_ioc_journal request = ARG(journal);

	assert_ok(call(fd, KPOOL_IOC_JOURNAL, &request));
	return request.position;
}

static uint64_t *map_journal(int fd)
{
	uint64_t *slots;

	replay(fd);
	slots = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		     KPOOL_JOURNAL_OFFSET(info_of(fd).window));
	assert_ptr_not_equal(slots, MAP_FAILED);
	return slots;
}

TEST(a_journal_is_its_handles_alone_and_is_paid_for)
{
	int pool = new_pool(), writer = new_writer(pool), reader = new_reader(pool);
	uint64_t at = KPOOL_JOURNAL_OFFSET(info_of(pool).window), usage = info_of(pool).usage;
	uint64_t *slots = map_journal(writer);

	assert_true(info_of(pool).usage >= usage + PAGE);
	assert_errno(try_map(pool, PAGE, PROT_READ, MAP_SHARED, at), EINVAL);
	assert_errno(try_map(reader, PAGE, PROT_READ, MAP_SHARED, at), EINVAL);
	assert_errno(try_map(writer, 2 * PAGE, PROT_READ, MAP_SHARED, at), EINVAL);
	assert_errno(try_map(writer, PAGE, PROT_READ, MAP_PRIVATE, at), EINVAL);
	/* Some kernels refuse this themselves, with another errno. */
	assert_true(try_map(writer, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, at) < 0);
	assert_sys_errno(mprotect(slots, PAGE, PROT_READ | PROT_EXEC), EACCES);
	if (in_child()) {
		assert_sys_errno(msync(slots, PAGE, MS_ASYNC), ENOMEM);
		_exit(0);
	}
	close(writer);
	usage = info_of(pool).usage;
	assert_sys(munmap(slots, PAGE));
	assert_true(info_of(pool).usage <= usage - PAGE);
}

TEST(an_idle_journal_is_replayed)
{
	int pool = new_pool();
	uint64_t *slots = map_journal(pool);

	slots[0] = alloc(pool, 16) | KPOOL_JOURNAL_KEEP;
	assert_eventually(__atomic_load_n(slots, __ATOMIC_RELAXED) == KPOOL_JOURNAL_EMPTY(SLOTS));
	assert_int_equal(info_of(pool).kept_cells, 1);
	munmap(slots, PAGE);
}

TEST(scribbles_do_only_what_the_handle_may)
{
	int pool = new_pool(), other = new_writer(pool);
	uint64_t *slots = map_journal(pool), kept = new_kept(other, 16).offset;
	const uint64_t targets[] = { alloc(other, 16), new_shared(other, 16).offset, kept + 16 };

	for (int round = 0; round < 20; round++) {
		uint64_t first = replay(pool);

		for (uint64_t at = first; at < first + SLOTS; at++) {
			uint64_t word = KPOOL_JOURNAL_LAP(at) | targets[random_below(3)];

			if (one_in(4))
				word = KPOOL_JOURNAL_LAP(at + 5 * SLOTS) | kept;
			slots[at % SLOTS] =
				one_in(4) ? random_word() : word | (1 + random_below(3));
		}
	}
	assert_int_equal(info_of(other).private_cells, 1);
	assert_int_equal(info_of(other).kept_cells, 1);
	assert_int_equal(info_of(other).cells, 3);
	munmap(slots, PAGE);
}
