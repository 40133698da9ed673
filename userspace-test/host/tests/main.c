// SPDX-License-Identifier: GPL-2.0
/* The fixture of the host tests, and the helpers that they share. */
#include "test.h"

struct kpool *new_pool(const struct kpool_config *config)
{
	struct kpool *pool = kpool_create("test", config);

	assert_false(IS_ERR(pool));
	return pool;
}

struct kpool *new_pool_on(struct fake_backing *fake, const struct kpool_config *config)
{
	struct kpool *pool;

	fake_backing_init(fake);
	pool = kpool_create_on(&fake->origin, "", config, GFP_KERNEL);
	assert_false(IS_ERR(pool));
	return pool;
}

struct kpool_arena *new_arena(const struct kpool_config *config)
{
	struct kpool_arena *arena = kpool_arena_create("test", config);

	assert_false(IS_ERR(arena));
	return arena;
}

u8 *new_cell(struct kpool *pool, size_t size)
{
	u8 *cell = kpool_alloc(pool, size, GFP_KERNEL);

	expect(cell);
	return cell;
}

u8 *new_bytes(struct kpool_arena *arena, size_t size)
{
	u8 *bytes = kpool_arena_alloc_bytes(arena, size, GFP_KERNEL);

	expect(bytes);
	return bytes;
}

struct kpool_stats pool_stats(struct kpool *pool)
{
	struct kpool_stats stats;

	kpool_stats(pool, &stats);
	return stats;
}

struct kpool_stats arena_stats(const struct kpool_arena *arena)
{
	struct kpool_stats stats;

	kpool_arena_stats(arena, &stats);
	return stats;
}

void let_seconds_pass(unsigned int seconds)
{
	while (seconds--)
		shim_advance(HZ);
}

void end_pool(struct kpool *pool)
{
	assert_int_equal(kpool_check(pool), 0);
	kpool_destroy(pool);
}

void run_seeded(void (*model)(struct script *script), unsigned int seed, size_t length, bool steady)
{
	unsigned short state[3] = { seed, seed >> 16, 1 };
	u8 *bytes = malloc(length);

	expect(bytes);
	for (size_t i = 0; i < length; i++)
		bytes[i] = nrand48(state) >> 16;
	note("seed %u", seed);
	model(&(struct script){ .at = bytes, .end = bytes + length, .steady = steady });
	free(bytes);
}

static void boot(void)
{
	assert_true(machine_boot(false, false));
}

int main(int argc, char **argv)
{
	/* A failed test leaves the allocators unfit for the next. */
	const struct fixture fixture = { .set_up = boot,
					 .tear_down = machine_halt,
					 .stop_at_failure = true };

	return test_main(argc, argv, &fixture);
}
