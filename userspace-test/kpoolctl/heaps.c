// SPDX-License-Identifier: GPL-2.0
/*
 * The commands on whole heaps: list, check, create, rm, limit and trim.  The tests of list
 * also cover what all commands share: finding a heap, sizes and output.  kpoolctl-unlucky
 * stands in for the inconsistent heaps that cannot be made to order.
 */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "test.h"

static const struct kpool_options defaults;

TEST(no_heaps_give_empty_arrays)
{
	rows_of(run(GUEST_CAROL, "kpoolctl list --json"), "heaps", 0);
	rows_of(run(GUEST_CAROL, "kpoolctl owners --json"), "owners", 0);
	rows_of(run(GUEST_CAROL, "kpoolctl top --json -n 1"), "heaps", 0);
	rows_of(run(GUEST_ALICE, "kpoolctl check --json"), "checks", 0);
	assert_matches(text_of(run(GUEST_CAROL, "kpoolctl list")), "^No heaps[^\n]*\n$");
	assert_matches(text_of(run(GUEST_ALICE, "kpoolctl check")), "^No heaps[^\n]*\n$");
}

TEST(list_gives_the_kernels_figures)
{
	struct kpool *pool =
		pool_of(GUEST_ALICE, "frames", (struct kpool_options){ .limit = 64 * MIB });
	struct kpool_ioc_info info;
	json_t *rows;

	assert_int_equal(kpool_free(pool, allocate(pool, 20 * MIB)), 0);
	assert_int_equal(kpool_trim(pool), 0);
	allocate(pool, 3 * MIB);
	assert_null(kpool_alloc(pool, 63 * MIB));
	info = heap_info(pool);
	assert_true(info.failures && info.peak > info.usage);
	arena_of(GUEST_ALICE, NULL);

	rows = rows_of(run(GUEST_ALICE, "kpoolctl list --json"), "heaps", 2);
	assert_row(rows, 0,
		   "{'id': %llu, 'name': 'frames', 'kind': 'pool', 'creator': 'alice', 'uid': 1000,"
		   " 'usage': %llu, 'in_use': 3145728, 'peak': %llu, 'limit': 67108864,"
		   " 'failures': %llu}",
		   info.id, info.usage, info.peak, info.failures);
	assert_row(rows, 1, "{'name': '(anonymous)', 'kind': 'arena'}");
	assert_matches(text_of(run(GUEST_ALICE, "kpoolctl")),
		       "^ *ID +NAME +KIND +CREATOR +USAGE +IN_USE +PEAK +LIMIT +FAILURES\n"
		       " *[0-9]+ frames +pool +alice +[0-9.]+M +3.0M +[0-9.]+M +64.0M +[1-9]\n");
}

TEST(sizes_round_to_the_right_unit)
{
	pool_of(GUEST_BOB, "a", (struct kpool_options){ .limit = 1023 * KIB });
	pool_of(GUEST_BOB, "b", (struct kpool_options){ .limit = MIB - 16 });
	allocate(pool_of(GUEST_BOB, "c", (struct kpool_options){ .limit = 1536 * KIB }), 48);
	assert_matches(text_of(run(GUEST_BOB, "kpoolctl list")),
		       " 0B .* 1023\\.0K +0\n.* 1\\.0M +0\n.* 48B .* 1\\.5M +0\n$");
}

TEST(users_see_only_their_own)
{
	unsigned long long id = heap_info(pool_of(GUEST_ALICE, "hers", defaults)).id;

	pool_of(GUEST_BOB, "his", defaults);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl list -j"), "heaps", 1), 0, "{'name': 'his'}");
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl owners -j"), "owners", 1), 0,
		   "{'name': 'his'}");
	assert_refused(run(GUEST_BOB, "kpoolctl show hers"), 5,
		       "No heap .* 'hers' .only root sees");
	assert_refused(run(GUEST_BOB, "kpoolctl show %llu", id), 4, "Only its creator and root");
	rows_of(run(ROOT, "kpoolctl list -j his hers his"), "heaps", 2);
}

TEST(a_shared_name_is_ambiguous)
{
	unsigned long long hers = heap_info(pool_of(GUEST_ALICE, "same", defaults)).id;
	unsigned long long his = heap_info(pool_of(GUEST_BOB, "same", defaults)).id;
	char message[64];

	snprintf(message, sizeof(message), "'same'.*\n +%llu .alice.*\n +%llu .bob", hers, his);
	assert_refused(run(ROOT, "kpoolctl show same --json"), 6, message);
	assert_row(rows_of(run(ROOT, "kpoolctl list -j %llu", his), "heaps", 1), 0,
		   "{'uid': 1001}");
	assert_row(rows_of(run(GUEST_ALICE, "kpoolctl list -j same"), "heaps", 1), 0,
		   "{'id': %llu}", hers);
}

TEST(odd_names_are_found_and_hide_no_id)
{
	unsigned long long id = heap_info(pool_of(ROOT, "-dash", defaults)).id;
	char name[32];

	snprintf(name, sizeof(name), "%llu", id);
	pool_of(GUEST_BOB, name, defaults);
	assert_row(rows_of(run(ROOT, "kpoolctl list -j %s", name), "heaps", 1), 0, "{'id': %llu}",
		   id);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl list -j %s", name), "heaps", 1), 0,
		   "{'name': '%s'}", name);
	rows_of(run(ROOT, "kpoolctl list -j -- -dash"), "heaps", 1);
	/* 2^64 + 1 must not wrap to the kernel's heap. */
	assert_refused(run(ROOT, "kpoolctl list 18446744073709551617"), 5, "No heap");
	assert_refused(run(ROOT, "kpoolctl list ''"), 5, "No heap");
}

TEST(a_failed_write_is_an_error)
{
	assert_refused(run(ROOT, "kpoolctl list -j >/dev/full"), 1, "No space left");
	assert_refused(run(ROOT, "kpoolctl top >/dev/full"), 1, "No space left");
}

TEST(sound_heaps_pass)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "pool", defaults);
	json_t *rows;

	allocate(pool, 100);
	arena_of(GUEST_ALICE, "arena");
	rows = rows_of(run(GUEST_ALICE, "kpoolctl check --json"), "checks", 2);
	assert_row(rows, 0, "{'id': %llu, 'name': 'pool', 'result': 'ok'}", heap_info(pool).id);
	assert_row(rows, 1, "{'name': 'arena', 'result': 'ok'}");
	assert_matches(text_of(run(ROOT, "kpoolctl check pool 1")),
		       "^ *ID NAME +RESULT\n +1 [^ ]+ +ok\n *[0-9]+ pool +ok\n$");
}

TEST(check_needs_the_device_and_show_does_not)
{
	pool_of(GUEST_CAROL, "given", defaults);
	rows_of(run(GUEST_CAROL, "kpoolctl show given -j"), "chunks", 0);
	assert_refused(run(GUEST_CAROL, "kpoolctl check -j"), 4, "join group kpool");
}

TEST(an_inconsistent_heap_fails_and_the_rest_are_checked)
{
	struct result result;

	pool_of(GUEST_BOB, "a", defaults);
	pool_of(GUEST_BOB, "b", defaults);
	pool_of(GUEST_BOB, "c", defaults);
	result = run(GUEST_BOB, "kpoolctl-unlucky check");
	assert_matches(result.out, " a +inconsistent\n.* b +gone\n.* c +ok\n$");
	assert_int_equal(result.status, 7);
}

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
