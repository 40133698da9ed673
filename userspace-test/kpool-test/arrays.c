// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls that take arrays. Each stops at the first element that is bad or cannot be
 * reached, and says how far it got. The tests move that element across the kernel's batches.
 */
#include "support/test.h"

/* These lie around the powers of two that the kernel might take as a batch. */
static const uint32_t positions[] = { 0, 1, 16, 31, 32, 63, 64, 65, 128, 139 };
#define ENTRIES 140

#define for_each_position(bad)     \
	for (uint32_t i_ = 0, bad; \
	     i_ < ARRAY_SIZE(positions) && (note("entry %u", (bad) = positions[i_]), true); i_++)

/* Returns room for @count entries, after which memory ends. */
static void *room_for(uint32_t count, size_t entry_size)
{
	size_t bytes = roundup(count * entry_size + 1, PAGE);

	return (char *)scratch(bytes) + bytes - count * entry_size;
}

static void share_all(int pool, struct kpool_ioc_ref *refs, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		refs[i] = new_shared(pool, 32);
}

TEST(each_entry_gets_its_own_size)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t wanted[ENTRIES], sizes[ENTRIES], offsets[ENTRIES], sum = 0;
		struct kpool_ioc_alloc_array arg =
			ARG(alloc_array, .count = ENTRIES, .offsets = address_of(offsets),
			    .sizes = address_of(sizes), .align = 64);
		char *window = map_window(fd);

		for (int i = 0; i < ENTRIES; i++)
			wanted[i] = sizes[i] = random_size(14);
		assert_ok(call(fd, KPOOL_IOC_ALLOC_ARRAY, &arg));
		assert_int_equal(arg.done, ENTRIES);
		for (int i = 0; i < ENTRIES; i++) {
			assert_true(sizes[i] >= wanted[i]);
			assert_int_equal(offsets[i] % 64, 0);
			fill(window + offsets[i], sizes[i], i);
			sum += sizes[i];
		}
		for (int i = 0; i < ENTRIES; i++)
			assert_true(is_filled(window + offsets[i], sizes[i], i));
		assert_in_range(info_of(fd).in_use, sum,
				sum + (kind == KPOOL_KIND_ARENA) * ENTRIES * 63);
	}
}

TEST(one_size_is_granted_to_all)
{
	int pool = new_pool();
	uint64_t offsets[ENTRIES];
	struct kpool_ioc_alloc_array arg =
		ARG(alloc_array, .count = ENTRIES, .offsets = address_of(offsets), .bytes = 100);

	assert_ok(call(pool, KPOOL_IOC_ALLOC_ARRAY, &arg));
	assert_true(arg.bytes >= 100);
	for (int i = 0; i < ENTRIES; i++)
		assert_int_equal(try_cell_size(pool, offsets[i]), arg.bytes);
	assert_int_equal(info_of(pool).private_bytes, ENTRIES * arg.bytes);
}

TEST(counts_are_bounded_and_may_be_zero)
{
	const unsigned long requests[] = { KPOOL_IOC_FREE_ARRAY, KPOOL_IOC_HOLD, KPOOL_IOC_DROP };
	const uint32_t counts[] = { 0, KPOOL_ARRAY_MAX + 1, 1U << 29, UINT32_MAX };
	uint64_t *zeroes = scratch(PAGE);
	int pool = new_pool();

	assert_ok(call_plain(pool, KPOOL_IOC_GC_BEGIN));
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		int error = counts[i] ? EINVAL : 0;

		for (size_t r = 0; r < ARRAY_SIZE(requests); r++)
			assert_errno(call_array(pool, requests[r], zeroes, counts[i], NULL), error);
		assert_errno(call(pool, KPOOL_IOC_ALLOC_ARRAY,
				  &ARG(alloc_array, .count = counts[i],
				       .offsets = address_of(zeroes), .bytes = 16)),
			     error);
		assert_errno(call(pool, KPOOL_IOC_GC_MARK,
				  &ARG(gc_mark, .count = counts[i], .offsets = address_of(zeroes))),
			     error);
	}
	assert_int_equal(info_of(pool).cells, 0);
}

TEST(the_longest_array_works)
{
	uint32_t count = scaled(KPOOL_ARRAY_MAX), done;
	int pool = new_pool();
	uint64_t *cells = alloc_many(pool, count, 16);

	assert_int_equal(info_of(pool).private_cells, count);
	assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, count, &done));
	assert_int_equal(done, count);
	assert_int_equal(info_of(pool).cells, 0);
}

TEST(sizes_and_bytes_exclude_each_other)
{
	uint64_t size = 16, offset;

	assert_errno(call(new_pool(), KPOOL_IOC_ALLOC_ARRAY,
			  &ARG(alloc_array, .count = 1, .offsets = address_of(&offset),
			       .sizes = address_of(&size), .bytes = 16)),
		     EINVAL);
}

/* @arg asks for cells of 32 bytes.  The call must fail with @error, and leave @done of them. */
static void assert_allocates(int fd, struct kpool_ioc_alloc_array arg, int error, uint32_t done)
{
	uint64_t in_use = info_of(fd).in_use;

	arg.count = ENTRIES;
	assert_errno(call(fd, KPOOL_IOC_ALLOC_ARRAY, &arg), error);
	assert_int_equal(arg.done, done);
	assert_int_equal(info_of(fd).in_use, in_use + 32 * done);
}

static uint64_t *sizes_of_32(uint32_t count)
{
	uint64_t *sizes = room_for(count, sizeof(*sizes));

	for (uint32_t i = 0; i < count; i++)
		sizes[i] = 32;
	return sizes;
}

TEST(allocation_stops_at_a_bad_size)
{
	const int heaps[] = { new_pool(), new_arena() };
	uint64_t offsets[ENTRIES];

	for_each_position(bad) {
		uint64_t *sizes = sizes_of_32(ENTRIES);
		struct kpool_ioc_alloc_array arg = ARG(alloc_array, .offsets = address_of(offsets),
						       .sizes = address_of(sizes));

		for (size_t i = 0; i < ARRAY_SIZE(heaps); i++) {
			sizes[bad] = bad % 2 ? 0 : TEST_LIMIT;
			assert_allocates(heaps[i], arg, bad % 2 ? EINVAL : ENOMEM, bad);
		}
	}
}

TEST(allocation_stops_where_an_array_ends)
{
	const int heaps[] = { new_pool(), new_arena() };
	uint64_t offsets[ENTRIES];

	for_each_position(bad) {
		for (size_t i = 0; i < ARRAY_SIZE(heaps); i++) {
			assert_allocates(
				heaps[i],
				ARG(alloc_array, .bytes = 32,
				    .offsets = address_of(room_for(bad, sizeof(uint64_t)))),
				EFAULT, bad);
			assert_allocates(heaps[i],
					 ARG(alloc_array, .offsets = address_of(offsets),
					     .sizes = address_of(sizes_of_32(bad))),
					 EFAULT, bad);
		}
	}
}

TEST(addresses_are_not_cut_to_32_bits)
{
	uint64_t offsets[ENTRIES];

	assert_allocates(new_pool(),
			 ARG(alloc_array, .bytes = 32, .offsets = address_of(offsets) | 1ULL << 55),
			 EFAULT, 0);
}

TEST(free_stops_at_a_bad_offset)
{
	int pool = new_pool();
	uint32_t done;

	for_each_position(bad) {
		uint64_t *cells = alloc_many(pool, ENTRIES, 32);

		cells[bad] += 16;
		assert_errno(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, ENTRIES, &done), EINVAL);
		assert_int_equal(done, bad);
		assert_int_equal(info_of(pool).cells, ENTRIES - bad);
		cells[bad] -= 16;
		assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells + bad, ENTRIES - bad, NULL));
	}
}

TEST(free_stops_where_its_array_ends)
{
	uint32_t done;

	for_each_position(bad) {
		int pool = new_pool();
		uint64_t *cells = room_for(bad, sizeof(*cells));

		memcpy(cells, alloc_many(pool, ENTRIES, 32), bad * sizeof(*cells));
		assert_errno(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, ENTRIES, &done), EFAULT);
		assert_int_equal(done, bad);
		assert_int_equal(info_of(pool).cells, ENTRIES - bad);
	}
}

TEST(free_skips_null_and_stops_at_a_repeat)
{
	int pool = new_pool();
	uint64_t cell = alloc(pool, 32);
	uint64_t cells[] = { 0, cell, 0, cell, alloc(pool, 32) };
	uint32_t done;

	assert_errno(call_array(pool, KPOOL_IOC_FREE_ARRAY, cells, ARRAY_SIZE(cells), &done),
		     EINVAL);
	assert_int_equal(done, 3);
	assert_int_equal(info_of(pool).cells, 1);
}

TEST(hold_and_drop_stop_at_a_stale_reference)
{
	int pool = new_pool(), reader = new_reader(pool);
	struct kpool_ioc_ref refs[ENTRIES];
	uint32_t done;

	share_all(pool, refs, ENTRIES);
	for_each_position(bad) {
		refs[bad].ticket = ~refs[bad].ticket;
		assert_errno(call_array(reader, KPOOL_IOC_HOLD, refs, ENTRIES, &done), ESTALE);
		assert_int_equal(done, bad);
		assert_int_equal(info_of(reader).held_cells, bad);
		assert_errno(call_array(reader, KPOOL_IOC_DROP, refs, ENTRIES, &done), ESTALE);
		assert_int_equal(done, bad);
		assert_int_equal(info_of(reader).held_cells, 0);
		refs[bad].ticket = ~refs[bad].ticket;
	}
}

TEST(a_hold_that_cannot_be_answered_is_not_taken)
{
	int pool = new_pool(), reader = new_reader(pool);
	char *pages = scratch(2 * PAGE);
	struct kpool_ioc_ref *refs = (struct kpool_ioc_ref *)(pages + PAGE) - 5;
	uint32_t done;

	share_all(pool, refs, 10);
	assert_sys(mprotect(pages + PAGE, PAGE, PROT_READ));
	assert_errno(call_array(reader, KPOOL_IOC_HOLD, refs, 10, &done), EFAULT);
	assert_int_equal(done, 5);
	assert_int_equal(info_of(reader).held_cells, 5);
	/* Drop has nothing to write there. */
	assert_ok(call_array(pool, KPOOL_IOC_DROP, refs, 10, NULL));
	assert_int_equal(info_of(pool).cells, 5);
}
