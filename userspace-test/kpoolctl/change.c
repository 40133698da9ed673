// SPDX-License-Identifier: GPL-2.0
/* kpoolctl create, rm, limit and trim. */
#include <sched.h>
#include <unistd.h>

#include "test.h"

/* Its process has gone, and so has every process of its IPC namespace. */
static void leave_a_heap_in_a_container(void)
{
	struct kpool *pool;

	if (in_child()) {
		assert_sys(unshare(CLONE_NEWIPC));
		log_in(GUEST_ALICE);
		assert_zero(kpool_open(&pool, "orphan", OPTIONS(.flags = KPOOL_OPEN_PERSIST)));
		_exit(0);
	}
}

TEST(rm_reaches_the_heap_of_a_dead_container)
{
	leave_a_heap_in_a_container();
	assert_refused(run(GUEST_BOB, "kpoolctl rm orphan"), 5, "orphan");
	assert_string_equal(text_of(run(ROOT, "kpoolctl rm orphan")), "");
	assert_refused(run(ROOT, "kpoolctl list orphan"), 5, "orphan");
	assert_refused(run(ROOT, "kpoolctl rm 1"), 1, "kernel");
}

TEST(limit_changes_a_live_heap)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "live", (struct kpool_options){ .limit = MIB });

	assert_string_equal(text_of(run(GUEST_ALICE, "kpoolctl limit live 3M")), "");
	assert_int_equal(heap_info(pool).limit, 3 * MIB);
	allocate(pool, 2 * MIB);
	assert_refused(run(ROOT, "kpoolctl limit live 1048576"), 1, "holds too much");
	assert_refused(run(ROOT, "kpoolctl limit live 1G"), 1, "window");
}

TEST(limit_reads_sizes_as_the_module_does)
{
	static const char *const sizes[] = { "64M", "64MiB", "64m", "'64 MB'", "0.125G",
					     ".1g", "1.7M",  "10%", "12.5%",   "3000000" };
	struct kpool *pool = pool_of(ROOT, "live", (struct kpool_options){});

	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		note("%s", sizes[i]);
		set_parameter("total_limit", MIB);
		text_of(run(ROOT, "echo %s >/sys/module/kpool/parameters/total_limit", sizes[i]));
		text_of(run(ROOT, "kpoolctl limit live %s", sizes[i]));
		assert_int_equal(heap_info(pool).limit, parameter("total_limit"));
		restore_machine();
	}
	assert_refused(run(ROOT, "kpoolctl limit live 50%%"), 4, "heap_limit, which is [0-9.]+M");
}

TEST(create_makes_a_services_heap_again_and_again)
{
	const char *create = "kpoolctl create frames -o alice -g kpool -m 640 --limit";
	struct kpool_options attach = { .flags = KPOOL_OPEN_READ_ONLY, .owner = GUEST_ALICE };
	struct kpool_ioc_info info;
	struct result result;

	assert_string_equal(text_of(run(ROOT, "%s 1.5M", create)), "");
	assert_string_equal(text_of(run(ROOT, "%s 1.5M", create)), "");
	result = run(ROOT, "%s 8M -m 666", create);
	assert_zero(result.status);
	assert_matches(result.err, "mode of 0640 was kept\n.*limit of 1536 KiB was kept");
	assert_refused(run(GUEST_ALICE, "kpoolctl create frames --arena"), 1, "pool");
	assert_refused(run(GUEST_BOB, "%s 1M", create), 4, "Only root");

	info = heap_info(pool_of(GUEST_BOB, "frames", attach));
	assert_int_equal(info.limit, 3 * MIB / 2);
	assert_int_equal(info.group, GUEST_KPOOL_GROUP);
	assert_matches(run(GUEST_ALICE, "kpoolctl rm frames").err, "memory stays");
	/* The name now means the new heap, though the old one is still in use. */
	text_of(run(GUEST_ALICE, "kpoolctl create frames 1M && kpoolctl rm frames"));
	assert_refused(run(ROOT, "kpoolctl rm %llu", info.id), 5, "no name to remove");
}

TEST(create_says_what_it_could_not_do)
{
	struct result result = run(GUEST_BOB, "kpoolctl create big 100%% && kpoolctl rm big");

	assert_zero(result.status);
	assert_matches(result.err, "lowered from");
	assert_refused(run(GUEST_BOB, "kpoolctl create tiny 4K"), 1, "'tiny'.*limit");
	assert_refused(run(GUEST_BOB, "kpoolctl create p -g carol"), 4, "group");
	assert_refused(run(GUEST_CAROL, "kpoolctl create p"), 4, "join group kpool");
	pool_of(GUEST_BOB, "p", (struct kpool_options){});
	assert_refused(run(GUEST_BOB, "kpoolctl create p"), 1, "not persistent");
}

TEST(trim_gives_back_what_an_arena_keeps_warm)
{
	struct kpool *arena = arena_of(GUEST_ALICE, NULL);
	struct kpool_ioc_info before;
	const json_t *rows;

	assert_non_null(kpool_arena_alloc(arena, 512 * KIB));
	assert_zero(kpool_arena_reset(arena));
	before = heap_info(arena);
	assert_refused(run(GUEST_BOB, "kpoolctl trim %llu", before.id), 4, "Only its creator");
	if (in_child()) {
		log_in(GUEST_BOB);
		assert_errno(kpool_trim_id(before.id), ENOENT);
		_exit(0);
	}
	rows = rows_of(run(ROOT, "kpoolctl trim -j"), "trims", 1);
	assert_row(rows, 0, "{'usage': %llu}", heap_info(arena).usage);
	assert_true(heap_info(arena).usage + 512 * KIB <= before.usage);
	assert_refused(run(ROOT, "kpoolctl trim 1"), 1, "kernel");
}
