// SPDX-License-Identifier: GPL-2.0
/* Ranges, on the kernel's own tree and in its contexts. The host's model tries far more cases. */
#include "fixture.h"

#define TOP(size) (U64_MAX - (size) + 1)

static void destroy_range(struct kunit *test, void *range)
{
	KUNIT_EXPECT_EQ(test, kpool_range_check(range), 0);
	kpool_range_destroy(range);
}

static struct kpool_range *new_range(struct kunit *test, u64 unit, u64 start, u64 size)
{
	struct kpool_range *range = kpool_range_create("numbers", unit);

	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(range), 0);
	defer(test, destroy_range, range);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, start, size), 0);
	return range;
}

static u64 range_get(struct kunit *test, struct kpool_range *range, u64 size, u64 align)
{
	u64 start;

	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, size, align, GFP_KERNEL, &start), 0);
	return start;
}

static struct kpool_stats range_stats(struct kpool_range *range)
{
	struct kpool_stats stats;

	kpool_range_stats(range, &stats);
	return stats;
}

static void ids_are_handed_out_lowest_first(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, 100);
	u64 id;

	for (id = 0; id < 100; id++)
		KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 0), id);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 0, GFP_KERNEL, &id), -ENOSPC);
	KUNIT_ASSERT_EQ(test, id, 100);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 70), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 0), 0);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 0), 0);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 0), 70);
	KUNIT_ASSERT_EQ(test, range_stats(range).failures, 1);
}

static void the_closest_gap_is_taken(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, 1000);

	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 2000, 100), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 3000, 101), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 4000, 10), 0);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 101, 0), 3000);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 11, 0), 2000);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 0), 4000);
}

static void all_64_bits_can_be_used(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 1, U64_MAX);
	u64 start;

	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 0), -EINVAL);
	KUNIT_ASSERT_EQ(test, range_get(test, range, BIT_ULL(63), BIT_ULL(63)), BIT_ULL(63));
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, BIT_ULL(63), GFP_KERNEL, &start),
			-ENOSPC);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, BIT_ULL(63)), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, U64_MAX, 2, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, U64_MAX, 1, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, U64_MAX), 0);
	KUNIT_ASSERT_EQ(test, range_get(test, range, U64_MAX, 0), 1);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 0, 1), 0);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 0), 0);
	KUNIT_ASSERT_EQ(test, range_stats(range).in_use, SIZE_MAX);
	KUNIT_ASSERT_LT(test, range_stats(range).usage, SZ_16K);
}

static void a_place_or_bounds_can_be_named(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 16, 0x1000, 0x1000);
	u64 start;

	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 0x2000, 0x1000), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0x1800, 0xf1, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0x18f0, 16, GFP_KERNEL), -ENOSPC);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0x1ff0, 32, GFP_KERNEL), -ENOSPC);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0xff0, 16, GFP_KERNEL), -ENOSPC);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_within(range, 0x100, 0, 0x1701, 0x19fe, GFP_KERNEL,
						       &start), -ENOSPC);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_within(range, 0x100, 0, 0x1701, 0x19ff, GFP_KERNEL,
						       &start), 0);
	KUNIT_ASSERT_EQ(test, start, 0x1900);
}

static void bad_input_changes_nothing_and_logs_nothing(struct kunit *test)
{
	static const u64 chunks[][2] = {
		{ 0, 0 }, { 8, 64 }, { 0, 72 }, { TOP(64), 128 }, { 0, 1088 }, { 1984, 128 },
		{ 1088, 64 }, { 0, 4096 }, { 1024, 1024 },
	};
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool_range *range = new_range(test, 64, 1024, 1024);
	u64 piece = range_get(test, range, 100, 0), start = 1;
	struct kpool_stats before = range_stats(range), after;
	unsigned int i;

	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_range_create("numbers", 0)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_range_create("numbers", 24)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_range_create("", 1)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_range_create(NULL, 1)), -EINVAL);
	kpool_range_destroy(NULL);
	kpool_range_destroy(ERR_PTR(-EINVAL));
	for (i = 0; i < ARRAY_SIZE(chunks); i++)
		KUNIT_ASSERT_EQ_MSG(test, kpool_range_add(range, chunks[i][0], chunks[i][1]),
				    -EINVAL, "chunk %u", i);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 0, 0, GFP_KERNEL, &start), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 96, GFP_KERNEL, &start), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_within(range, 1, 0, 2, 1, GFP_KERNEL, &start),
			-EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 1544, 1, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0, 0, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, U64_MAX, 0, GFP_KERNEL, &start), -ENOSPC);
	for (i = 0; i < 4096; i += 32)
		KUNIT_ASSERT_TRUE(test, i == piece || kpool_range_free(range, i) == -EINVAL);

	after = range_stats(range);
	before.failures = 1;
	before.bad_frees = 4096 / 32 - 1;
	KUNIT_ASSERT_EQ(test, memcmp(&before, &after, sizeof(after)), 0);
	KUNIT_ASSERT_EQ(test, start, 1);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, piece), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, piece), -EINVAL);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

static void churn_never_overlaps_and_the_books_shrink_again(struct kunit *test)
{
	enum { NUMBERS = SZ_1M, LIVE = 2000 };
	struct kpool_range *range = new_range(test, 1, TOP(NUMBERS), NUMBERS);
	unsigned long *taken = scratch(test, BITS_TO_LONGS(NUMBERS), sizeof(long));
	struct { u32 at, size; } *pieces = scratch(test, LIVE, sizeof(*pieces)), *piece;
	unsigned int i;

	for (i = 0; i < 5 * LIVE; i++) {
		u32 dice = prandom_u32_state(randomness(test)), align = BIT(dice % 7);

		piece = &pieces[i < 4 * LIVE ? (dice >> 8) % LIVE : i % LIVE];
		if (piece->size)
			KUNIT_ASSERT_EQ(test, kpool_range_free(range, TOP(NUMBERS) + piece->at), 0);
		bitmap_clear(taken, piece->at, piece->size);
		if (i >= 4 * LIVE)
			continue;
		piece->size = 1 + (dice >> 24);
		piece->at = range_get(test, range, piece->size, align) - TOP(NUMBERS);
		KUNIT_ASSERT_EQ(test, piece->at % align, 0);
		KUNIT_ASSERT_GE(test, find_next_bit(taken, NUMBERS, piece->at),
				piece->at + piece->size);
		bitmap_set(taken, piece->at, piece->size);
		if (i % 1000 == 0)
			KUNIT_ASSERT_EQ(test, kpool_range_check(range), 0);
	}
	wait_until(range_stats(range).usage < SZ_32K);
	KUNIT_ASSERT_EQ(test, range_get(test, range, NUMBERS, 0), TOP(NUMBERS));
}

static void only_a_caller_that_cannot_sleep_gives_up_on_misaligned_gaps(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, 4100);
	u64 number;

	/* The one even gap is neither among the lowest nor among the newest. */
	for (number = 0; number < 4100; number++)
		range_get(test, range, 1, 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 4000), 0);
	for (number = 1; number < 3999; number += 2)
		KUNIT_ASSERT_EQ(test, kpool_range_free(range, number), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 2, GFP_ATOMIC, &number), -ENOSPC);
	KUNIT_ASSERT_EQ(test, range_get(test, range, 1, 2), 4000);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 2, GFP_KERNEL, &number), -ENOSPC);

	/* A gap that is wide enough at any alignment is found at once. */
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 5001, 2), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 2, GFP_ATOMIC, &number), 0);
	KUNIT_ASSERT_EQ(test, number, 5002);
}

static void the_one_gap_that_fits_is_found_among_many(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, 65 + 2000 * 65);
	u64 number, i;

	range_get(test, range, 65, 0);
	for (i = 0; i < 4000; i++)
		range_get(test, range, i % 2 ? 64 : 1, 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 0), 0);
	for (i = 1; i <= 2000; i++)
		KUNIT_ASSERT_EQ(test, kpool_range_free(range, i * 65 + 1), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 65, 0, GFP_ATOMIC, &number), 0);
	KUNIT_ASSERT_EQ(test, number, 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 1000 * 65 + 9, 3, GFP_ATOMIC), 0);
}

static void the_limit_bounds_the_books(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, U64_MAX);
	size_t limit = range_stats(range).usage + 10 * 96;
	u64 number;

	KUNIT_ASSERT_EQ(test, kpool_range_set_limit(range, limit), 0);
	for (number = 0; number < 10; number++)
		range_get(test, range, 1, 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, 1, 0, GFP_KERNEL, &number), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_range_set_limit(range, limit - 1), -EBUSY);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 3), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_free(range, 4), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, U64_MAX, 1), 0);
	KUNIT_ASSERT_EQ(test, range_stats(range).peak, limit);
}

struct interrupter {
	struct irq_work work;
	struct kpool_range *range;
	unsigned int rounds, errors;
};

static bool alloc_and_free(struct kpool_range *range)
{
	u64 start;

	return !kpool_range_alloc(range, 3, 0, GFP_ATOMIC, &start) &&
	       !kpool_range_free(range, start);
}

static void use_in_interrupt(struct irq_work *work)
{
	struct interrupter *interrupter = container_of(work, struct interrupter, work);

	interrupter->errors += !alloc_and_free(interrupter->range);
	WRITE_ONCE(interrupter->rounds, interrupter->rounds + 1);
}

static void interrupts_may_use_it_too(struct kunit *test)
{
	struct interrupter interrupter = { .range = new_range(test, 1, 0, 9) };
	unsigned int errors = 0, i;

	init_irq_work(&interrupter.work, use_in_interrupt);
	for (i = 0; i < 100; i++) {
		irq_work_queue(&interrupter.work);
		errors += !alloc_and_free(interrupter.range);
		irq_work_sync(&interrupter.work);
	}
	finish_irq_work(&interrupter.work);
	KUNIT_ASSERT_EQ(test, errors + interrupter.errors, 0);
	KUNIT_ASSERT_EQ(test, interrupter.rounds, 100);
}

static void proc_shows_its_chunks_and_pieces(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 8, TOP(64), 64);
	char *row, path[64];

	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 0, 32), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, 0, 8, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc_at(range, TOP(16), 16, GFP_KERNEL), 0);
	KUNIT_ASSERT_NOT_NULL(test, strstr(read_proc(test, "/proc/kpool/stats"), "\nranges 1\n"));
	row = strstr(read_proc(test, "/proc/kpool/pools"), " numbers range kernel ");
	KUNIT_ASSERT_NOT_NULL(test, row);
	for (*row = '\0'; row[-1] != '\n';)
		row--;
	snprintf(path, sizeof(path), "/proc/kpool/%.20s/chunks", row);
	KUNIT_ASSERT_STREQ(test, strchrnul(read_proc(test, path), '\n'),
			   "\n2 - 32 8 1\n1 - 64 16 1\n");
	snprintf(path, sizeof(path), "/proc/kpool/%.20s/cells", row);
	KUNIT_ASSERT_STREQ(test, strchrnul(read_proc(test, path), '\n'),
			   "\n2 0 8 used\n2 8 24 free\n1 0 48 free\n1 48 16 used\n");
}

static void proc_names_what_refused_it(struct kunit *test)
{
	struct kpool_range *range = new_range(test, 1, 0, SZ_4G);
	u64 number;

	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, SZ_8G, 0, GFP_KERNEL, &number), -ENOSPC);
	KUNIT_ASSERT_NOT_NULL(test, strstr(read_proc(test, "/proc/kpool/refusals"), " gap "));
	KUNIT_ASSERT_EQ(test, kpool_range_set_limit(range, range_stats(range).usage), 0);
	KUNIT_ASSERT_EQ(test, kpool_range_alloc(range, SZ_2G, 0, GFP_KERNEL, &number), -ENOMEM);
	KUNIT_ASSERT_NOT_NULL(test, strstr(read_proc(test, "/proc/kpool/refusals"), " heap -"));
}

static void a_managed_range_goes_with_its_device(struct kunit *test)
{
	struct device *dev = new_device(test);
	struct kpool_range *range = devm_kpool_range_create(dev, "managed", 1);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, range);
	KUNIT_ASSERT_EQ(test, kpool_range_add(range, 0, 10), 0);
	range_get(test, range, 5, 0);
	assert_heap_goes_with(test, dev, "managed");
}

DEFINE_SUITE(range,
	     KUNIT_CASE(ids_are_handed_out_lowest_first),
	     KUNIT_CASE(the_closest_gap_is_taken),
	     KUNIT_CASE(all_64_bits_can_be_used),
	     KUNIT_CASE(a_place_or_bounds_can_be_named),
	     KUNIT_CASE(bad_input_changes_nothing_and_logs_nothing),
	     KUNIT_CASE(churn_never_overlaps_and_the_books_shrink_again),
	     KUNIT_CASE(only_a_caller_that_cannot_sleep_gives_up_on_misaligned_gaps),
	     KUNIT_CASE(the_one_gap_that_fits_is_found_among_many),
	     KUNIT_CASE(the_limit_bounds_the_books),
	     KUNIT_CASE(interrupts_may_use_it_too),
	     KUNIT_CASE(proc_shows_its_chunks_and_pieces),
	     KUNIT_CASE(proc_names_what_refused_it),
	     KUNIT_CASE(a_managed_range_goes_with_its_device));
