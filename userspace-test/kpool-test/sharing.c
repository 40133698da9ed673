// SPDX-License-Identifier: GPL-2.0
/*
 * Shared cells: what keeps one alive and what lets it go. A cell lives while a handle or a
 * dma-buf holds it, or the heap keeps it. A reference reaches only the cell that it was made
 * for, and a hold cap bounds what a handle can keep alive.
 */
#include "support/test.h"

static int keep(int pool, struct kpool_ioc_ref ref)
{
	return call_on_ref(pool, KPOOL_IOC_KEEP, ref);
}

static int unkeep(int pool, struct kpool_ioc_ref ref)
{
	return call_on_ref(pool, KPOOL_IOC_UNKEEP, ref);
}

static void assert_stale(int pool, struct kpool_ioc_ref ref)
{
	struct kpool_ioc_info before = info_of(pool);

	assert_errno(try_hold(pool, ref), ESTALE);
	assert_errno(try_drop(pool, ref), ESTALE);
	assert_errno(keep(pool, ref), ESTALE);
	assert_errno(unkeep(pool, ref), ESTALE);
	assert_errno(try_set_root(pool, NO_ROOT, ref), ESTALE);
	assert_unchanged(pool, &before);
}

TEST(sharing_turns_a_private_cell_into_a_hold)
{
	int pool = new_pool();
	uint64_t cell = alloc(pool, 96);
	struct kpool_ioc_info info;
	struct kpool_ioc_ref ref;

	assert_ok(try_share(pool, cell, 0, &ref));
	assert_int_equal(ref.offset, cell);
	assert_int_not_equal(ref.ticket, 0);
	assert_int_equal(try_cell_size(new_writer(pool), cell), ref.bytes);
	info = info_of(pool);
	assert_int_equal(info.private_cells + info.private_bytes + info.kept_cells, 0);
	assert_int_equal(info.shared_cells, 1);
	assert_int_equal(info.shared_bytes, ref.bytes);
	assert_int_equal(info.held_cells, 1);
	assert_int_equal(info.held_bytes, ref.bytes);
	assert_errno(try_free(pool, cell), EPERM);
	assert_errno(try_share(pool, cell, 0, NULL), EPERM);
}

TEST(a_frame_lives_until_its_last_holder_lets_go)
{
	int pool = new_pool(), producer = new_writer(pool);
	int first = new_reader(pool), second = new_reader(pool);
	struct kpool_ioc_ref frame = new_shared(producer, MIB);
	char *memory = map_window(pool) + frame.offset;

	fill(memory, MIB, 1);
	assert_ok(try_hold(first, frame));
	assert_ok(try_hold(second, frame));
	close(producer);
	assert_ok(try_drop(first, frame));
	trim(pool);
	assert_true(is_filled(memory, MIB, 1));
	close(second);
	assert_int_equal(info_of(pool).in_use, 0);
	assert_stale(pool, frame);
}

TEST(holds_are_counted_per_handle)
{
	int pool = new_pool(), reader = new_reader(pool);
	struct kpool_ioc_ref ref = new_shared(pool, 64), asked = ref;

	assert_errno(try_drop(reader, ref), ENOLCK);
	asked.bytes = UINT64_MAX;
	assert_ok(call_array(reader, KPOOL_IOC_HOLD, &asked, 1, NULL));
	assert_int_equal(asked.bytes, ref.bytes);
	assert_ok(try_hold(reader, ref));
	assert_int_equal(info_of(reader).held_cells, 1);
	assert_int_equal(info_of(reader).held_bytes, ref.bytes);
	assert_ok(try_drop(reader, ref));
	assert_ok(try_drop(reader, ref));
	assert_errno(try_drop(reader, ref), ENOLCK);

	assert_ok(try_hold(reader, ref));
	assert_ok(try_hold(reader, ref));
	assert_ok(try_drop(pool, ref));
	close(reader);
	assert_stale(pool, ref);
}

TEST(a_stale_reference_never_reaches_the_next_tenant)
{
	struct kpool_ioc_ref refs[100];
	unsigned int reused = 0;
	int pool = new_pool();

	for (size_t i = 0; i < ARRAY_SIZE(refs); i++) {
		refs[i] = new_shared(pool, 64);
		for (size_t old = 0; old < i; old++)
			assert_int_not_equal(refs[old].ticket, refs[i].ticket);
		if (i) {
			reused += refs[i].offset == refs[i - 1].offset;
			assert_stale(pool, refs[i - 1]);
		}
		assert_ok(try_drop(pool, refs[i]));
		if (i % 10 == 0)
			trim(pool);
	}
	assert_true(reused);
}

TEST(a_reference_must_match_in_full)
{
	int pool = new_pool();
	struct kpool_ioc_ref ref = new_shared(pool, 64), other = new_shared(pool, 64);
	const uint64_t wrong[][2] = {
		{ ref.offset, 0 },
		{ ref.offset, other.ticket },
		{ ref.offset, ref.ticket ^ 1ULL << 32 },
		{ ref.offset, ref.ticket ^ 1ULL << 63 },
		{ ref.offset + 16, ref.ticket },
		{ ref.offset + (1ULL << 32), ref.ticket },
		{ 0, ref.ticket },
		{ alloc(pool, 64), ref.ticket },
		{ alloc(pool, 64), 0 },
		{ UINT64_MAX, UINT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		note("reference %zu", i);
		assert_stale(pool, (struct kpool_ioc_ref){ .offset = wrong[i][0],
							   .ticket = wrong[i][1] });
	}
}

TEST(a_cap_bounds_the_bytes_held)
{
	int pool = new_pool(), capped = assert_ok(try_new_handle(pool, 0, 128));
	struct kpool_ioc_ref a = new_kept(pool, 64), b = new_kept(pool, 64), c = new_kept(pool, 16);
	uint64_t own = alloc(capped, 16);

	assert_int_equal(info_of(capped).hold_cap, 128);
	assert_ok(try_hold(capped, a));
	assert_ok(try_hold(capped, b));
	assert_ok(try_hold(capped, b));
	assert_errno(try_hold(capped, c), EDQUOT);
	assert_errno(try_lookup(capped, c.offset, KPOOL_LOOKUP_HOLD, NULL), EDQUOT);
	assert_errno(try_share(capped, own, KPOOL_SHARE_KEEP, NULL), EDQUOT);
	assert_ok(try_free(capped, own));
	assert_ok(try_drop(capped, a));
	assert_ok(try_hold(capped, c));
}

TEST(a_cap_covers_the_handles_made_under_it)
{
	int pool = open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "cap"));
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL, "cap");
	struct kpool_ioc_ref a = new_kept(pool, 64), b = new_kept(pool, 64);
	int capped, offspring;

	arg.hold_cap = 64;
	capped = open_heap(arg);
	assert_errno(try_new_handle(capped, 0, MIB), EPERM);
	offspring = new_reader(new_writer(capped));
	assert_ok(try_hold(capped, a));
	assert_errno(try_hold(offspring, b), EDQUOT);
	close(capped);
	assert_ok(try_hold(offspring, b));
	assert_errno(try_hold(offspring, a), EDQUOT);
}

TEST(a_kept_cell_outlives_all_who_knew_it)
{
	int pool = new_pool(), author = new_writer(pool);
	struct kpool_ioc_ref ref = new_shared(author, 64), found;

	assert_errno(try_lookup(pool, ref.offset, 0, NULL), ESTALE);
	assert_ok(keep(author, ref));
	assert_ok(keep(author, ref));
	close(author);
	assert_int_equal(info_of(pool).kept_cells, 1);
	assert_int_equal(info_of(pool).kept_bytes, ref.bytes);
	assert_errno(try_lookup(pool, ref.offset + 16, 0, NULL), ESTALE);
	assert_ok(try_lookup(pool, ref.offset, 0, &found));
	assert_memory_equal(&found, &ref, sizeof(ref));
	assert_ok(unkeep(pool, ref));
	assert_int_equal(info_of(pool).cells, 0);
	assert_errno(try_lookup(pool, ref.offset, 0, NULL), ESTALE);
}

TEST(unkeep_leaves_a_held_cell_to_its_holder)
{
	int pool = new_pool(), reader = new_reader(pool);
	struct kpool_ioc_ref ref = new_kept(pool, 64);

	assert_ok(try_lookup(reader, ref.offset, KPOOL_LOOKUP_HOLD, NULL));
	assert_ok(unkeep(pool, ref));
	assert_ok(unkeep(pool, ref));
	assert_int_equal(info_of(pool).kept_bytes, 0);
	assert_ok(try_drop(reader, ref));
	assert_stale(pool, ref);
}

TEST(the_root_is_set_by_compare_and_swap)
{
	int pool = new_pool();
	struct kpool_ioc_ref first = new_shared(pool, 64), second = new_shared(pool, 32);
	struct kpool_ioc_root late = ARG(root, .new_root = second);

	assert_int_equal(root_of(pool).offset | root_of(pool).ticket, 0);
	assert_ok(try_set_root(pool, NO_ROOT, first));
	assert_errno(call(pool, KPOOL_IOC_SET_ROOT, &late), EAGAIN);
	assert_memory_equal(&late.root, &first, sizeof(first));
	assert_int_equal(info_of(pool).kept_cells, 1);
	late.root.ticket = second.ticket;
	assert_errno(call(pool, KPOOL_IOC_SET_ROOT, &late), EAGAIN);
	assert_ok(call(pool, KPOOL_IOC_SET_ROOT, &late));
	assert_int_equal(root_of(pool).ticket, second.ticket);
}

TEST(the_root_is_kept_until_it_is_replaced)
{
	int pool = new_pool();
	struct kpool_ioc_ref root = new_shared(pool, 64);

	assert_ok(try_set_root(pool, NO_ROOT, root));
	assert_ok(try_drop(pool, root));
	assert_errno(unkeep(pool, root), EBUSY);
	assert_ok(try_set_root(pool, root, NO_ROOT));
	assert_true(is_alive(pool, root));
	assert_ok(unkeep(pool, root));
	assert_stale(pool, root);
}

TEST(the_books_of_many_shared_cells_are_given_back)
{
	unsigned int count = scaled(20000);
	struct kpool_ioc_ref *refs = scratch(count * sizeof(*refs));
	int pool = new_pool();
	uint64_t baseline = info_of(pool).usage;
	int producer = new_writer(pool), consumer = new_reader(pool);
	uint64_t *cells = alloc_many(producer, count, 16);

	for (unsigned int i = 0; i < count; i++)
		assert_ok(try_share(producer, cells[i], 0, &refs[i]));
	assert_ok(call_array(consumer, KPOOL_IOC_HOLD, refs, count, NULL));
	close(producer);
	assert_int_equal(info_of(pool).shared_cells, count);
	assert_ok(try_check(pool, 0));
	close(consumer);
	assert_int_equal(info_of(pool).cells, 0);
	assert_int_equal(trimmed_usage(pool), baseline);
}

/* KPOOL_IOC_EXPORT, as far as it shows without a device that imports the dma-buf */

static int new_pool_for_export(void)
{
	skip_unless(kernel_has_dma_buf(), "a kernel with dma-buf");
	return new_pool();
}

static struct kpool_ioc_ref new_shared_pages(int pool, uint64_t bytes)
{
	struct kpool_ioc_ref ref;

	assert_ok(try_share(pool, assert_ok(try_alloc_aligned(pool, bytes, PAGE)), 0, &ref));
	return ref;
}

TEST(a_dma_buf_keeps_its_cell_and_its_heap)
{
	for (uint64_t bytes = PAGE; bytes <= 4 * MIB; bytes *= 32) {
		int pool = new_pool_for_export(), buffer;
		struct kpool_ioc_ref ref = new_shared_pages(pool, bytes);
		uint64_t id = info_of(pool).id;
		char *window = map_window(pool), *pages;

		fill(window + ref.offset, bytes, 1);
		buffer = assert_ok(try_export(pool, ref, 0));
		assert_int_equal(fcntl(buffer, F_GETFD), FD_CLOEXEC);
		assert_ok(try_drop(pool, ref));
		assert_true(is_alive(pool, ref));
		assert_ok(try_check(pool, 0));
		unmap(window);
		close(pool);

		pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, buffer, 0);
		assert_ptr_not_equal(pages, MAP_FAILED);
		close(buffer);
		assert_true(heap_exists(id) && is_filled(pages, bytes, 1));
		assert_sys(munmap(pages, bytes));
		assert_eventually(!heap_exists(id));
	}
}

TEST(a_readers_dma_buf_cannot_be_written)
{
	int pool = new_pool_for_export();
	int buffer = assert_ok(try_export(new_reader(pool), new_shared_pages(pool, PAGE), 0));
	char *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, buffer, 0);

	assert_zero(read_signal(page));
	assert_sys_errno(mprotect(page, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_sys(munmap(page, PAGE));
	assert_errno(try_map(buffer, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0), EACCES);
}

TEST(each_dma_buf_counts_against_the_hold_cap_until_it_goes)
{
	int pool = new_pool_for_export();
	int capped = assert_ok(try_new_handle(pool, KPOOL_HANDLE_READ_ONLY, 2 * PAGE));
	int sibling = new_reader(capped);
	struct kpool_ioc_ref ref = new_shared_pages(pool, PAGE);
	int first = assert_ok(try_export(capped, ref, 0));

	assert_ok(try_export(capped, ref, 0));
	close(capped);
	assert_errno(try_export(sibling, ref, 0), EDQUOT);
	assert_errno(try_hold(sibling, ref), EDQUOT);
	close(first);
	assert_ok(try_hold(sibling, ref));
}

TEST(only_a_shared_cell_of_whole_pages_is_exported)
{
	int pool = new_pool_for_export();
	struct kpool_ioc_ref odd = new_shared(pool, 100), page = new_shared_pages(pool, PAGE);
	struct kpool_ioc_ref private = { alloc(pool, PAGE), page.ticket, 0 };
	struct kpool_ioc_info before = info_of(pool);

	assert_errno(try_export(pool, odd, 0), EINVAL);
	assert_errno(try_export(pool, private, 0), ESTALE);
	assert_errno(try_export(pool, NO_ROOT, 0), ESTALE);
	page.ticket++;
	assert_errno(try_export(pool, page, 0), ESTALE);
	assert_unchanged(pool, &before);
}
