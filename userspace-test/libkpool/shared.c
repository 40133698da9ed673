// SPDX-License-Identifier: MIT
/* Shared cells, the root, and mark and sweep. */
#include "support/library.h"

static bool can_be_held(struct kpool *pool, struct kpool_ref ref)
{
	return kpool_hold(pool, &ref) && !kpool_drop(pool, &ref);
}

static struct kpool_ref keep_new(struct kpool *pool, size_t size)
{
	struct kpool_ref ref = share_new(pool, size, KPOOL_SHARE_KEEP);

	assert_zero(kpool_drop(pool, &ref));
	return ref;
}

TEST(a_shared_cell_leaves_the_books)
{
	struct kpool *pool = open_pool(64 * MIB);
	struct kpool_ref ref = share_new(pool, 100, 0), again;
	void *cell = kpool_pointer(pool, ref.offset);

	assert_true(ref.size >= 100);
	assert_int_equal(kpool_free(pool, cell), -EINVAL);
	assert_int_equal(kpool_share(pool, cell, 0, &again), -EINVAL);
	assert_null_errno(kpool_realloc(pool, cell, 200), EINVAL);
	assert_zero(kpool_drop(pool, &ref));
	assert_int_equal(live_cells(pool), 0);
}

TEST(only_a_live_cell_can_be_shared)
{
	struct kpool *pool = open_pool(64 * MIB);
	char *cell = kpool_alloc(pool, 100);
	struct kpool_ref ref;

	assert_int_equal(kpool_share(pool, NULL, 0, &ref), -EINVAL);
	assert_int_equal(kpool_share(pool, cell + 16, 0, &ref), -EINVAL);
	assert_zero(kpool_free(pool, cell));
	/* The kernel would agree to this one: it is in the cache. */
	assert_int_equal(kpool_share(pool, cell, 0, &ref), -EINVAL);
}

TEST(a_failed_share_leaves_the_cell_private)
{
	struct kpool *pool = open_pool_with(OPTIONS(.hold_cap = 64));
	void *cell = kpool_alloc(pool, 100);
	struct kpool_ref ref;

	assert_int_equal(kpool_share(pool, cell, 0, &ref), -EDQUOT);
	assert_int_equal(kpool_share(pool, cell, 1U << 31, &ref), -EOPNOTSUPP);
	assert_zero(kpool_free(pool, cell));
	assert_int_equal(live_cells(pool), 0);
}

TEST(a_cell_lives_while_it_is_held)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	struct kpool_ref ref = share_new(pool, 100, 0), sent = { ref.offset, ref.ticket, MIB };

	assert_int_equal(kpool_drop(other, &ref), -ENOLCK);
	assert_ptr_equal(kpool_hold(other, &sent), kpool_pointer(other, ref.offset));
	assert_int_equal(sent.size, ref.size);
	assert_zero(kpool_drop(pool, &ref));
	assert_true(can_be_held(pool, ref));
	assert_zero(kpool_drop(other, &ref));
	assert_null_errno(kpool_hold(other, &ref), ESTALE);
}

TEST(bulk_calls_say_how_far_they_got)
{
	struct kpool *pool = open_pool(MIB), *other = open_handle(pool, 0, 0);
	struct kpool_ref refs[10];
	size_t done;

	for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
		refs[i] = share_new(pool, 32, 0);
	assert_zero(kpool_drop(pool, &refs[7]));
	assert_int_equal(kpool_hold_bulk(other, 10, refs, &done), -ESTALE);
	assert_int_equal(done, 7);
	assert_int_equal(heap_info(other).held_cells, 7);
	assert_int_equal(kpool_drop_bulk(other, 10, refs, &done), -ESTALE);
	assert_int_equal(done, 7);
	assert_zero(kpool_hold_bulk(other, 0, NULL, &done));
	assert_int_equal(done, 0);
	assert_int_equal(heap_info(other).held_cells, 0);
}

TEST(a_kept_cell_outlives_its_holders)
{
	struct kpool *pool = open_pool(MIB);
	struct kpool_ref ref = share_new(pool, 100, 0), found;
	void *cell = kpool_pointer(pool, ref.offset);

	assert_int_equal(kpool_lookup(pool, cell, 0, &found), -ESTALE);
	assert_zero(kpool_keep(pool, &ref));
	assert_zero(kpool_drop(pool, &ref));
	assert_int_equal(kpool_lookup(pool, &ref, 0, &found), -ESTALE);
	assert_zero(kpool_lookup(pool, cell, KPOOL_LOOKUP_HOLD, &found));
	assert_memory_equal(&found, &ref, sizeof(ref));
	assert_zero(kpool_unkeep(pool, &ref));
	assert_zero(kpool_drop(pool, &ref));
	assert_false(can_be_held(pool, ref));
}

TEST(the_root_is_compared_and_swapped)
{
	struct kpool *pool = open_pool(MIB);
	struct kpool_ref first = share_new(pool, 32, 0), second = share_new(pool, 32, 0), root;

	assert_zero(kpool_get_root(pool, &root));
	assert_int_equal(root.offset, 0);
	assert_zero(kpool_set_root(pool, &root, &first));
	assert_int_equal(kpool_set_root(pool, &root, &second), -EAGAIN);
	assert_memory_equal(&root, &first, sizeof(root));
	assert_zero(kpool_set_root(pool, &root, &second));
	assert_zero(kpool_get_root(pool, &root));
	assert_memory_equal(&root, &second, sizeof(root));
	assert_int_equal(kpool_unkeep(pool, &root), -EBUSY);
}

TEST(sweep_frees_unmarked_kept_cells)
{
	struct kpool *pool = open_pool(MIB);
	struct kpool_ref marked = keep_new(pool, 32), leaked = keep_new(pool, 64);
	uint64_t offsets[] = { 0, marked.offset + 16, marked.offset }, bytes;

	assert_int_equal(kpool_gc_sweep(pool, NULL), -ESRCH);
	assert_int_equal(kpool_gc_mark(pool, 3, offsets), -ESRCH);
	assert_zero(kpool_gc_begin(pool));
	assert_int_equal(kpool_gc_begin(pool), -EBUSY);
	assert_zero(kpool_gc_abort(pool));

	assert_zero(kpool_gc_begin(pool));
	assert_int_equal(kpool_gc_mark(pool, 3, offsets), 1);
	assert_int_equal(kpool_gc_sweep(pool, &bytes), 1);
	assert_int_equal(bytes, 64);
	assert_true(can_be_held(pool, marked));
	assert_false(can_be_held(pool, leaked));
}

TEST(an_array_may_be_longer_than_the_kernel_takes)
{
	struct kpool *pool = open_pool(MIB);
	size_t count = KPOOL_ARRAY_MAX + 2;
	uint64_t *offsets = calloc(count, sizeof(*offsets));

	require(offsets);
	offsets[count - 1] = keep_new(pool, 32).offset;
	offsets[0] = offsets[count - 2] = offsets[count - 1] + 16;
	assert_zero(kpool_gc_begin(pool));
	assert_int_equal(kpool_gc_mark(pool, count, offsets), 2);
	assert_int_equal(kpool_gc_sweep(pool, NULL), 0);
	free(offsets);
}

/* With more than 262,144 nodes, the kernel's tables use all of their levels. */
TEST(the_tables_of_very_many_shared_cells_come_and_go, .only_in = "crowd")
{
	static struct kpool_ref refs[270000];
	const size_t count = sizeof(refs) / sizeof(*refs);
	struct kpool *pool = open_pool(64 * MIB);
	uint64_t bare = heap_info(pool).usage;

	for (size_t i = 0; i < count; i++)
		require(!kpool_share(pool, kpool_alloc(pool, 16), 0, &refs[i]));
	assert_zero(kpool_check(pool));
	assert_zero(kpool_drop_bulk(pool, count, refs, NULL));
	assert_zero(kpool_trim(pool));
	assert_int_equal(heap_info(pool).usage, bare);
}
