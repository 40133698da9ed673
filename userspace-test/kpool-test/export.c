// SPDX-License-Identifier: GPL-2.0
/* KPOOL_IOC_EXPORT, as far as it shows without a device that imports the dma-buf. */
#include "support/test.h"

static struct kpool_ioc_ref new_shared_pages(int pool, uint64_t bytes)
{
	struct kpool_ioc_ref ref;

	assert_ok(try_share(pool, assert_ok(try_alloc_aligned(pool, bytes, PAGE)), 0, &ref));
	return ref;
}

TEST(a_dma_buf_keeps_its_cell_and_its_heap)
{
	for (uint64_t bytes = PAGE; bytes <= 4 * MIB; bytes *= 32) {
		int pool = new_pool(), buffer;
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
	int pool = new_pool();
	int buffer = assert_ok(try_export(new_reader(pool), new_shared_pages(pool, PAGE), 0));
	char *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, buffer, 0);

	assert_zero(read_signal(page));
	assert_sys_errno(mprotect(page, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_sys(munmap(page, PAGE));
	assert_errno(try_map(buffer, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0), EACCES);
}

TEST(each_dma_buf_counts_against_the_hold_cap_until_it_goes)
{
	int pool = new_pool();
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
	int pool = new_pool();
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
