// SPDX-License-Identifier: GPL-2.0
/*
 * The models, on scripts from fixed seeds. Each runs with the faults that its script picks, and
 * then with each of the system's allocations failing in turn.
 */
#include "test.h"

static void run_seeds(void (*model)(struct script *script), unsigned int seeds)
{
	for (unsigned int seed = 0; seed < seeds; seed++)
		run_seeded(model, seed, seed % 16 ? SZ_2K : SZ_16K, false);
}

UNBOOTED_TEST(arena_follows_its_model)
{
	run_seeds(model_arena, 200);
}

UNBOOTED_TEST(pool_follows_its_model)
{
	run_seeds(model_pool, 100);
}

UNBOOTED_TEST(owned_pool_follows_its_model)
{
	run_seeds(model_owned, 100);
}

UNBOOTED_TEST(shared_pool_follows_its_model)
{
	run_seeds(model_agent, 40);
}

UNBOOTED_TEST(dma_pool_follows_its_model)
{
	run_seeds(model_dma, 40);
}

UNBOOTED_TEST(range_follows_its_model)
{
	run_seeds(model_range, 200);
}

/* Fails each allocation, from the first at load to the script's last. Returns their number. */
static unsigned long fail_each(void (*model)(struct script *script), unsigned int seed, bool rest)
{
	for (unsigned long nth = 1;; nth++) {
		shim_faults = (struct shim_faults){ .fail_nth = nth, .fail_rest = rest };
		run_seeded(model, seed, model == model_range ? 512 : 160, true);
		if (!shim_faults.injected)
			return nth - 1;
	}
}

static void fail_each_for_seeds(void (*model)(struct script *script), unsigned int seeds)
{
	unsigned long points = 0;

	for (unsigned int seed = 0; seed < seeds; seed++)
		points += fail_each(model, seed, seed % 2);
	/* Loading the allocators makes only four. */
	assert_true(points > 8 * seeds);
}

UNBOOTED_TEST(arena_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_arena, 12);
}

UNBOOTED_TEST(pool_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_pool, 6);
}

UNBOOTED_TEST(owned_pool_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_owned, 6);
}

UNBOOTED_TEST(shared_pool_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_agent, 4);
}

UNBOOTED_TEST(dma_pool_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_dma, 4);
}

UNBOOTED_TEST(range_survives_each_failed_allocation)
{
	fail_each_for_seeds(model_range, 12);
}
