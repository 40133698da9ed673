// SPDX-License-Identifier: GPL-2.0
/*
 * Mark and sweep on the device. A sweep frees the kept cells that nobody has marked, held or
 * made the root since its cycle began. One handle at a time runs a cycle.
 */
#include "support/test.h"

static void begin(int pool)
{
	assert_ok(call_plain(pool, KPOOL_IOC_GC_BEGIN));
}

static int64_t collect_unmarked(int pool)
{
	begin(pool);
	return assert_ok(try_sweep(pool));
}

TEST(sweep_frees_exactly_the_unmarked)
{
	unsigned int count = scaled(5000), marked = 0;
	struct kpool_ioc_ref *refs = scratch(count * sizeof(*refs));
	uint64_t *offsets = scratch(count * sizeof(*offsets)), garbage = 0;
	struct kpool_ioc_gc_sweep swept = ARG(gc_sweep);
	int pool = new_pool();

	for (unsigned int i = 0; i < count; i++) {
		refs[i] = new_kept(pool, random_size(13));
		if (one_in(2))
			garbage += refs[i].bytes;
		else
			offsets[i] = refs[i].offset;
		marked += !!offsets[i];
	}
	begin(pool);
	assert_ok(call(pool, KPOOL_IOC_GC_MARK,
		       &ARG(gc_mark, .count = count, .offsets = address_of(offsets))));
	assert_ok(call(pool, KPOOL_IOC_GC_SWEEP, &swept));
	assert_int_equal(swept.cells, count - marked);
	assert_int_equal(swept.bytes, garbage);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(is_alive(pool, refs[i]), !!offsets[i]);
	/* Marks last for one cycle. */
	assert_int_equal(collect_unmarked(pool), marked);
	assert_int_equal(info_of(pool).in_use, 0);
}

TEST(sweep_touches_kept_cells_only)
{
	int pool = new_pool();

	alloc(pool, 64);
	new_shared(pool, 64);
	assert_ok(try_set_root(pool, NO_ROOT, new_kept(pool, 64)));
	assert_int_equal(collect_unmarked(pool), 0);
	assert_int_equal(info_of(pool).cells, 3);
}

TEST(a_hold_at_any_moment_of_the_cycle_spares_a_cell)
{
	int pool = new_pool(), reader = new_reader(pool), dying = new_reader(pool);
	struct kpool_ioc_ref before = new_kept(pool, 64), at_start = new_kept(pool, 64);
	struct kpool_ioc_ref midway = new_kept(pool, 64), at_end = new_kept(pool, 64);
	struct kpool_ioc_ref looked_up = new_kept(pool, 64);

	assert_ok(try_hold(reader, before));
	assert_ok(try_drop(reader, before));
	assert_ok(try_hold(reader, at_start));
	assert_ok(try_hold(dying, new_kept(pool, 64)));
	begin(pool);
	assert_ok(try_drop(reader, at_start));
	close(dying);
	assert_ok(try_hold(reader, midway));
	assert_ok(try_drop(reader, midway));
	assert_ok(try_lookup(reader, looked_up.offset, KPOOL_LOOKUP_HOLD, NULL));
	assert_ok(try_drop(reader, looked_up));
	assert_ok(try_hold(reader, at_end));
	assert_int_equal(try_sweep(pool), 1);
	assert_false(is_alive(pool, before));
	assert_int_equal(collect_unmarked(pool), 4);
	assert_true(is_alive(pool, at_end));
}

TEST(cells_kept_or_rooted_during_the_cycle_survive_it)
{
	int pool = new_pool();
	struct kpool_ioc_ref old_root = new_kept(pool, 64), brief_root = new_kept(pool, 64);
	struct kpool_ioc_ref kept_anew = new_kept(pool, 64);

	assert_ok(try_set_root(pool, NO_ROOT, old_root));
	begin(pool);
	new_kept(pool, 64);
	assert_ok(call_on_ref(pool, KPOOL_IOC_KEEP, kept_anew));
	assert_ok(try_set_root(pool, old_root, brief_root));
	assert_ok(try_set_root(pool, brief_root, NO_ROOT));
	assert_int_equal(try_sweep(pool), 0);
	assert_int_equal(collect_unmarked(pool), 4);
}

TEST(mark_skips_and_counts_stale_offsets)
{
	int pool = new_pool();
	struct kpool_ioc_ref live = new_kept(pool, 64), dead = new_kept(pool, 64);
	uint64_t offsets[] = { 0,	    dead.offset + 16,		alloc(pool, 64),
			       UINT64_MAX,  dead.offset + (1ULL << 32), live.offset,
			       live.offset, new_shared(pool, 64).offset };
	struct kpool_ioc_gc_mark arg =
		ARG(gc_mark, .count = ARRAY_SIZE(offsets), .offsets = address_of(offsets));

	begin(pool);
	assert_ok(call(new_writer(pool), KPOOL_IOC_GC_MARK, &arg));
	assert_int_equal(arg.done, ARRAY_SIZE(offsets));
	assert_int_equal(arg.stale, 4);
	assert_int_equal(try_sweep(pool), 1);
	assert_true(is_alive(pool, live));
}

TEST(mark_stops_where_its_array_ends)
{
	int pool = new_pool();
	uint64_t *offsets = (uint64_t *)((char *)scratch(PAGE) + PAGE) - 3;
	struct kpool_ioc_gc_mark arg = ARG(gc_mark, .count = 10, .offsets = address_of(offsets));

	for (int i = 0; i < 3; i++)
		offsets[i] = new_kept(pool, 64).offset;
	begin(pool);
	assert_errno(call(pool, KPOOL_IOC_GC_MARK, &arg), EFAULT);
	assert_int_equal(arg.done, 3);
	assert_int_equal(try_sweep(pool), 0);
}

TEST(one_cycle_runs_at_a_time)
{
	int pool = new_pool(), other = new_writer(pool);
	struct kpool_ioc_ref ref = new_kept(pool, 64);

	assert_errno(try_sweep(pool), ESRCH);
	assert_errno(try_mark(pool, ref.offset), ESRCH);
	assert_errno(call_plain(pool, KPOOL_IOC_GC_ABORT), ESRCH);
	begin(pool);
	assert_errno(call_plain(pool, KPOOL_IOC_GC_BEGIN), EBUSY);
	assert_errno(call_plain(other, KPOOL_IOC_GC_BEGIN), EBUSY);
	assert_errno(try_sweep(other), ESRCH);
	assert_errno(call_plain(other, KPOOL_IOC_GC_ABORT), ESRCH);
	close(other);
	assert_int_equal(try_sweep(pool), 1);
	assert_errno(try_sweep(pool), ESRCH);
}

TEST(an_abandoned_cycle_frees_nothing_and_leaves_no_marks)
{
	int pool = new_pool(), collector = new_writer(pool);
	struct kpool_ioc_ref first = new_kept(pool, 64), second = new_kept(pool, 64);

	begin(collector);
	assert_ok(try_mark(collector, first.offset));
	assert_ok(call_plain(collector, KPOOL_IOC_GC_ABORT));
	begin(collector);
	assert_ok(try_mark(collector, second.offset));
	close(collector);
	assert_int_equal(collect_unmarked(pool), 2);
}
