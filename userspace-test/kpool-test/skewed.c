// SPDX-License-Identifier: GPL-2.0
/*
 * 100,000 allocations, most of them tiny. Each is filled at once, and all are verified at the
 * end.
 */
#include "support/test.h"

#define COUNT 100000
/* So many take about 512 KiB, after which rounding a block to whole pages counts for little. */
#define WARM_UP 30000
#define BATCH 100
#define ALIGNED_PER_BATCH 10

struct run {
	uint64_t offsets[COUNT];
	uint64_t sizes[COUNT];
	uint64_t wanted;
	char *window;
	int fd;
};

static uint64_t skewed_size(unsigned int index)
{
	if (index && index % (COUNT / 10) == 0)
		return index;
	return 1 + random_below(one_in(4000) ? 6000 : one_in(10) ? 100 : 20);
}

static struct run *start(int fd)
{
	struct run *run = scratch(sizeof(*run));

	run->fd = fd;
	run->window = map_window(fd);
	return run;
}

static void allocate(struct run *run, unsigned int first, unsigned int count, uint64_t align)
{
	for (unsigned int i = first; i < first + count; i++)
		run->wanted += run->sizes[i] = skewed_size(i);
	assert_ok(
		call(run->fd, KPOOL_IOC_ALLOC_ARRAY,
		     &ARG(alloc_array, .count = count, .offsets = address_of(run->offsets + first),
			  .sizes = address_of(run->sizes + first), .align = align)));
	for (unsigned int i = first; i < first + count; i++)
		fill(run->window + run->offsets[i], run->sizes[i], i);
}

static void verify(const struct run *run)
{
	for (unsigned int i = 0; i < COUNT; i++)
		assert_true(is_filled(run->window + run->offsets[i], run->sizes[i], i));
}

/* Overhead is padding, slack and books. */
TEST(an_arena_keeps_them_within_ten_percent)
{
	struct run *run = start(new_arena());
	double worst = 0;

	for (unsigned int i = 0; i < COUNT; i += BATCH) {
		uint64_t usage;

		allocate(run, i, BATCH - ALIGNED_PER_BATCH, 1);
		allocate(run, i + BATCH - ALIGNED_PER_BATCH, ALIGNED_PER_BATCH, 0);
		usage = info_of(run->fd).usage;
		assert_true(usage >= run->wanted);
		if (i >= WARM_UP)
			worst = MAX(worst, (double)usage / run->wanted - 1);
	}
	verify(run);
	print_message("# The arena's overhead after warm-up was at most %.1f%%.\n", 100 * worst);
	assert_true(worst <= 0.10);
}

TEST(a_pool_keeps_them_and_gives_all_back)
{
	struct run *run = start(new_pool());
	uint64_t baseline = info_of(run->fd).usage;

	for (unsigned int i = 0; i < COUNT; i += BATCH)
		allocate(run, i, BATCH, 0);
	verify(run);
	assert_int_equal(info_of(run->fd).cells, COUNT);
	assert_ok(call_array(run->fd, KPOOL_IOC_FREE_ARRAY, run->offsets, COUNT, NULL));
	assert_int_equal(trimmed_usage(run->fd), baseline);
}
