// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying heaps of both kinds. */
#include "heap/heap.h"
#include "test.h"

static void assert_both_refuse(const char *name, const struct kpool_config *config, int err)
{
	assert_ptr_equal(kpool_create(name, config), ERR_PTR(err));
	assert_ptr_equal(kpool_arena_create(name, config), ERR_PTR(err));
	assert_int_equal(machine_heap_bytes(), 0);
}

TEST(bad_names_are_refused)
{
	static const char *const names[] = {
		NULL, "", "a b", "a/b", "a\n", "caf\303\251", "thirty-two-characters-is-too-big",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_both_refuse(names[i], NULL, -EINVAL);
	assert_true(kpool_name_valid("Thirty-1_characters.are.allowed"));
}

TEST(bad_configs_are_refused)
{
	static const struct kpool_config configs[] = {
		{ .limit = SZ_1M, .reserve = SZ_1M + 1 },
		{ .block_size = 255 },
		{ .block_size = SZ_1G + 1 },
		{ .chunk_size = PAGE_SIZE - 1 },
		{ .chunk_size = SIZE_MAX },
		{ .cell_unit = 4 },
		{ .cell_unit = 24 },
		{ .cell_unit = SZ_8K },
		{ .on_node = true, .node = -1 },
		{ .on_node = true, .node = 1 },
		{ .on_node = true, .node = INT_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(configs); i++)
		assert_both_refuse("test", &configs[i], -EINVAL);
	assert_both_refuse("test", CONFIG(.limit = 1), -ENOMEM);
	assert_ptr_equal(kpool_arena_create("test", CONFIG(.reserve = SZ_1G + 1)),
			 ERR_PTR(-EINVAL));
	assert_ptr_equal(kpool_create("test", CONFIG(.reserve = SIZE_MAX)), ERR_PTR(-ENOMEM));
}

TEST(managed_heaps_go_with_their_device)
{
	struct device first, second;

	new_cell(devm_kpool_create(&first, "test", NULL), 100);
	new_bytes(devm_kpool_arena_create(&second, "test", NULL), 100);
	first.release(first.data);
	second.release(second.data);
	assert_int_equal(machine_heap_bytes(), 0);
}

TEST(a_managed_heap_that_fails_leaves_nothing)
{
	struct device device = {};

	for (unsigned long nth = 1; !device.release; nth++) {
		struct kpool *pool;

		assert_int_equal(machine_heap_bytes(), 0);
		shim_faults.fail_nth = nth;
		pool = devm_kpool_create(&device, "test", NULL);
		assert_ptr_equal(pool, device.release ? device.data : ERR_PTR(-ENOMEM));
	}
	device.release(device.data);
}

static struct kpool_identity *observed;
static int verdict;

static int add(struct kpool_identity *identity, gfp_t gfp)
{
	observed = verdict ? NULL : identity;
	return verdict;
}

static void forget(struct kpool_identity *identity)
{
	assert_ptr_equal(identity, observed);
	observed = NULL;
}

static void assert_observed(size_t usage, u64 *last_id)
{
	struct kpool_stats stats;

	expect(observed);
	assert_string_equal(observed->name, "test");
	assert_true(observed->id > *last_id);
	*last_id = observed->id;
	assert_ptr_equal(kpool_registry_visit(1, observed->id), observed);
	assert_null(kpool_registry_visit(observed->id + 1, -1));
	kpool_identity_stats(observed, &stats);
	kpool_registry_leave(observed);
	assert_int_equal(stats.usage, usage);
}

TEST(an_observer_sees_each_heap_and_may_refuse_it)
{
	static const struct kpool_observer observer = { add, forget };
	struct kpool_arena *arena;
	struct kpool *pool;
	u64 id = 0;

	kpool_set_observer(&observer);
	pool = new_pool(NULL);
	assert_observed(kpool_usage(pool), &id);
	kpool_destroy(pool);
	arena = new_arena(NULL);
	assert_observed(kpool_arena_usage(arena), &id);
	kpool_arena_destroy(arena);
	assert_null(observed);

	verdict = -EEXIST;
	assert_both_refuse("test", CONFIG(.reserve = SZ_64K), -EEXIST);
	kpool_set_observer(NULL);
}
