// SPDX-License-Identifier: MIT
/*
 * libkpool-test's main(), and the tests that need a machine in a special state: with no
 * module, with a device that is forbidden, with other users, or fit to be damaged. A suite
 * prepares that state, and then asks for the test's group.
 */
#include "support/library.h"
#include "support/test.h"

static void assert_device_error(int error, const char *words)
{
	struct kpool *heap;

	assert_int_equal(kpool_open(&heap, "any", NULL), error);
	assert_null(heap);
	assert_int_equal(kpool_arena_open(&heap, NULL, NULL), error);
	assert_int_equal(kpool_attach(&heap, "any", OPTIONS(.flags = KPOOL_OPEN_READ_ONLY)), error);
	assert_int_equal(kpool_check_id(1), error);
	assert_non_null(strstr(kpool_strerror(error), words));
	assert_non_null(strstr(kpool_strerror(-error), words));
}

TEST(the_error_says_that_the_module_is_not_loaded, .only_in = "absent")
{
	assert_device_error(-ENODEV, "module is not loaded");
}

TEST(the_error_says_that_the_device_is_not_permitted, .only_in = "forbidden")
{
	assert_device_error(-EACCES, "permission to open /dev/kpool");
}

static void create_as_alice(struct kpool *heap)
{
	log_in(GUEST_ALICE);
	require(!kpool_open(&heap, "secret", NULL));
	require(!kpool_open(&heap, "news", OPTIONS(.group = GUEST_KPOOL_GROUP, .mode = 0640)));
	require(kpool_open(&heap, "wheel", OPTIONS(.flags = KPOOL_OPEN_GROUP)) == -EPERM);
}

static void attach_as_bob(struct kpool *heap)
{
	const struct kpool_options write = { .owner = GUEST_ALICE };
	struct kpool_options read = write;

	read.flags |= KPOOL_OPEN_READ_ONLY;
	log_in(GUEST_BOB);
	require(kpool_attach(&heap, "news", NULL) == -ENOENT);
	require(kpool_open(&heap, "absent", &write) == -ENOENT);
	require(kpool_open(&heap, "absent", OPTIONS(.flags = KPOOL_OPEN_OWNER)) == -ENOENT);
	require(kpool_open(&heap, "secret", &read) == -EACCES);
	require(strstr(kpool_strerror(EACCES), "heap's mode"));
	require(kpool_open(&heap, "news", &write) == -EACCES);
	require(!kpool_open(&heap, "news", &read));
	require(heap_info(heap).owner == GUEST_ALICE && heap_info(heap).group == GUEST_KPOOL_GROUP);
}

TEST(group_and_mode_decide_who_attaches, .only_in = "users")
{
	pid_t alice = start_stopped_child(create_as_alice, NULL);

	run_child(attach_as_bob, NULL);
	kill_and_reap(alice);
}

TEST(caches_drain_near_the_users_cap, .only_in = "users")
{
	struct kpool *pool = open_pool(64 * MIB);
	void *ballast, *cells[16];

	assert_zero(kpool_alloc_bulk(pool, 32 * KIB, ARRAY_SIZE(cells), cells));
	assert_zero(kpool_free_bulk(pool, ARRAY_SIZE(cells), cells, NULL));
	assert_true(heap_info(pool).private_bytes >= 256 * KIB);
	set_parameter("user_limit", 8 * MIB);
	ballast = kpool_alloc(pool, 8 * MIB - heap_info(pool).private_bytes - 256 * KIB);
	restore_machine();
	assert_non_null(ballast);
	assert_int_equal(heap_info(pool).cells, 1);
}

TEST(a_cache_hands_out_no_poisoned_cell, .only_in = "machine")
{
	for (int freed_first = 0; freed_first < 2; freed_first++) {
		struct kpool *pool = open_pool(0);
		char *cell;

		for (int i = 0; i < 8; i++)
			assert_zero(kpool_free(pool, kpool_alloc(pool, 64)));
		cell = kpool_alloc(pool, 64);
		if (freed_first)
			assert_zero(kpool_free(pool, cell));
		assert_ok(try_poison(cell));
		assert_zero(write_signal(kpool_alloc(pool, 64)));
		if (!freed_first)
			assert_zero(kpool_free(pool, cell));
		for (int i = 0; i < 100; i++)
			assert_zero(write_signal(kpool_alloc(pool, 64)));
	}
}

TEST(a_core_file_has_the_cells_but_not_the_empty_window, .only_in = "machine")
{
	struct kpool *pool = open_pool(0);
	/* Another handle makes the heap grow, and this one never hears of it. */
	struct kpool *other = open_handle(pool, 0, 0);
	char *cell = kpool_alloc_aligned(other, 9 * MIB, PAGE);
	struct core core;

	fill(cell + 9 * MIB - PAGE, PAGE, 77);
	assert_sys(
		madvise(cell - kpool_offset(other, cell), heap_info(other).window, MADV_DONTDUMP));
	core = crash_child("0x2", 77);
	assert_true(core.has_page);
	assert_in_range(core.length, 9 * MIB, 20 * MIB);
}

int main(int argc, char **argv)
{
	return test_main(argc, argv, &library_fixture);
}
