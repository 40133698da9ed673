// SPDX-License-Identifier: GPL-2.0
/*
 * Whatever a user does in a loop meets a limit: the heap's, the user's cap, the machine's or a
 * cgroup's. The handle can then learn which, the machine carries on, and there is still room to
 * clean up.
 */
#include <sched.h>
#include <sys/resource.h>

#include "support/test.h"

#define CAP (2 * MIB)
/* Growth stops about 1 MiB short of this, and the process needs some memory itself. */
#define CGROUP_MAX (CAP + 3 * MIB / 2)
#define FEW_HANDLES 50
#define DESCRIPTORS 1000
/* Nothing that the loops make is smaller than 8 bytes. */
#define ENDLESS (2 * CAP / 8)

/* A loop returns the error that stopped it. */
typedef int loop_fn(int fd);

static int allocate_until_refused(int fd, uint64_t bytes)
{
	static uint64_t offsets[256];
	int err = 0;

	for (uint64_t sum = 0; !err && sum < 2 * CAP; sum += bytes * ARRAY_SIZE(offsets))
		err = call(fd, KPOOL_IOC_ALLOC_ARRAY,
			   &ARG(alloc_array, .count = ARRAY_SIZE(offsets),
				.offsets = address_of(offsets), .bytes = bytes));
	return err;
}

static int allocate_cells(int pool)
{
	return allocate_until_refused(pool, 100 * KIB) == -ENOMEM ?
		       allocate_until_refused(pool, 16) :
		       0;
}

static int allocate_blocks(int arena)
{
	return allocate_until_refused(arena, 200);
}

static int share_cells(int pool)
{
	int64_t result = 0;

	for (unsigned int i = 0; result >= 0 && i < ENDLESS; i++) {
		result = try_alloc(pool, 16);
		if (result >= 0)
			result = try_share(pool, result, KPOOL_SHARE_KEEP, NULL);
	}
	return result;
}

static int take_holds(int pool)
{
	static struct kpool_ioc_ref refs[200];
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
		refs[i] = new_shared(pool, 16);
	for (size_t i = 0; !err && i < DESCRIPTORS; i++) {
		int reader = try_new_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);

		err = reader < 0 ? reader :
				   call_array(reader, KPOOL_IOC_HOLD, refs, ARRAY_SIZE(refs), NULL);
	}
	return err;
}

static int make_savepoints(int arena)
{
	int64_t result = 0;

	for (unsigned int i = 0; result >= 0 && i < ENDLESS; i++) {
		result = try_alloc_aligned(arena, 1, 1);
		if (result >= 0)
			result = call(arena, KPOOL_IOC_SAVE, &ARG(mark));
	}
	return result;
}

static int create_heaps(int pool __attribute__((unused)))
{
	int fd = 0;

	for (size_t i = 0; fd >= 0 && i < DESCRIPTORS; i++)
		fd = try_open(
			&ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL + i % 2));
	return fd;
}

static const struct loop {
	const char *name;
	loop_fn *run;
	uint32_t kind;
} loops[] = {
	{ "allocating cells", allocate_cells, KPOOL_KIND_POOL },
	{ "allocating from an arena", allocate_blocks, KPOOL_KIND_ARENA },
	{ "sharing", share_cells, KPOOL_KIND_POOL },
	{ "holding", take_holds, KPOOL_KIND_POOL },
	{ "making savepoints", make_savepoints, KPOOL_KIND_ARENA },
	{ "creating heaps", create_heaps, KPOOL_KIND_POOL },
};

/* Uses up all but @left bytes, so that a loop over small records is short. */
static void take_ballast(uint64_t left)
{
	int ballast = open_heap(ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL,
				    .limit = 2 * CAP, .chunk_size = 64 * KIB));
	uint64_t spare = alloc(ballast, left);

	assert_errno(allocate_until_refused(ballast, 64 * KIB), ENOMEM);
	assert_ok(try_free(ballast, spare));
	trim(ballast);
}

static void assert_refusal(int fd, uint32_t cause, uint64_t limit)
{
	assert_int_equal(refusal_of(fd).cause, cause);
	assert_int_equal(refusal_of(fd).limit, limit);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(assert_sys(sched_getcpu()), &cpus);
	assert_sys(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void run_loop(const struct loop *loop, bool in_cgroup)
{
	uint64_t before;
	int fd;

	if (in_cgroup) {
		stay_on_this_cpu();
		enter_cgroup();
	}
	become(ALICE);
	fd = new_heap(loop->kind, 2 * CAP);
	/* Each CPU may go on showing 256 KiB as charged to a cgroup, after it is freed. */
	take_ballast(192 * KIB + (in_cgroup ? 256 * KIB : 0));
	before = total("usage");
	assert_errno(loop->run(fd), ENOMEM);
	/* The other two loops are refused on handles of their own. */
	if (loop->run != take_holds && loop->run != create_heaps)
		assert_refusal(fd, in_cgroup ? KPOOL_REFUSED_CGROUP : KPOOL_REFUSED_USER,
			       in_cgroup ? CGROUP_MAX : CAP);
	assert_in_range(total("usage"), before + 32 * KIB, in_cgroup ? CGROUP_MAX : CAP);
	assert_ok(try_check(fd, 0));
	/* There is room left to carry on. */
	fill(scratch(64 * KIB), 64 * KIB, 1);
}

static void run_loops(bool in_cgroup)
{
	for (size_t i = 0; i < ARRAY_SIZE(loops); i++) {
		note("%s", loops[i].name);
		if (in_cgroup)
			create_cgroup(CGROUP_MAX);
		if (in_child()) {
			run_loop(&loops[i], in_cgroup);
			_exit(0);
		}
		if (in_cgroup) {
			assert_int_equal(cgroup_oom_events(), 0);
			restore_machine();
		}
	}
}

TEST(every_loop_meets_the_users_limit)
{
	require_idle_device();
	set_parameter("user_limit", CAP);
	run_loops(false);
}

TEST(every_loop_meets_the_cgroups_limit_without_the_oom_killer)
{
	run_loops(true);
}

TEST(usage_stays_within_the_heaps_limit)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, CAP);
		struct kpool_ioc_info info;

		for (uint64_t bytes = CAP; bytes >= 16; bytes /= 4) {
			assert_errno(allocate_until_refused(fd, bytes), ENOMEM);
			assert_refusal(fd, KPOOL_REFUSED_HEAP, CAP);
			assert_int_equal(refusal_of(fd).bytes, bytes);
		}
		info = info_of(fd);
		assert_in_range(info.peak, info.usage, CAP);
		assert_in_range(info.in_use, CAP * 9 / 10, info.usage);
		assert_true(info.failures);
	}
}

TEST(a_handle_is_told_only_of_its_own_refusals)
{
	int pool = new_heap(KPOOL_KIND_POOL, CAP), other = new_writer(pool);
	struct kpool_ioc_alloc tentative = ARG(alloc, .flags = KPOOL_ALLOC_TENTATIVE, .bytes = CAP);

	assert_errno(try_alloc(pool, KPOOL_ALLOC_MAX + 1), ENOMEM);
	assert_errno(call(pool, KPOOL_IOC_ALLOC, &tentative), ENOMEM);
	assert_refusal(other, KPOOL_REFUSED_NEVER, 0);
	assert_errno(call(other, KPOOL_IOC_ALLOC_WAIT, &ARG(alloc_wait, .bytes = CAP)), EAGAIN);
	assert_refusal(other, KPOOL_REFUSED_HEAP, CAP);
	assert_refusal(pool, KPOOL_REFUSED_SIZE, KPOOL_ALLOC_MAX);
}

TEST(a_fresh_handle_is_told_why_it_got_no_heap)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
	int fd;

	require_idle_device();
	set_parameter("user_limit", CAP);
	fd = fresh_handle();
	arg.reserve = 2 * CAP;
	assert_errno(call(fd, KPOOL_IOC_OPEN, &arg), ENOMEM);
	assert_refusal(fd, KPOOL_REFUSED_USER, CAP);
	arg.reserve = 0;
	arg.limit = PAGE;
	assert_errno(call(fd, KPOOL_IOC_OPEN, &arg), ENOMEM);
	assert_refusal(fd, KPOOL_REFUSED_HEAP, PAGE);
}

TEST(a_window_without_a_gap_is_named)
{
	int pool = new_heap(KPOOL_KIND_POOL, CAP);
	uint64_t cells[3];

	assert_ok(call(pool, KPOOL_IOC_SET_LIMIT, &ARG(limit, .limit = 4 * CAP)));
	for (int i = 0; i < 3; i++)
		cells[i] = alloc(pool, CAP);
	assert_ok(try_free(pool, cells[1]));
	assert_errno(try_alloc(pool, CAP * 3 / 2), ENOMEM);
	assert_refusal(pool, KPOOL_REFUSED_GAP, 4 * CAP);
}

TEST(a_full_pool_gives_up_empty_chunks_before_it_refuses)
{
	int pool = new_heap(KPOOL_KIND_POOL, CAP), other = new_writer(pool);

	assert_errno(allocate_until_refused(other, 1000), ENOMEM);
	close(other);
	alloc(pool, CAP * 3 / 4);
}

TEST(the_default_limits_are_safe_without_a_cgroup)
{
	uint64_t cap = parameter("user_limit");

	skip_unless(is_full_run() && cap <= 512 * MIB,
		    "a full run, and a user_limit that is harmless to reach");
	if (as_user(ALICE)) {
		int pools[] = { new_heap(KPOOL_KIND_POOL, cap), new_heap(KPOOL_KIND_POOL, cap) };
		uint64_t count = 0;

		while (try_alloc(pools[count % 2], 4 * MIB) > 0)
			assert_true(++count * 4 * MIB <= cap);
		assert_errno(try_alloc(pools[0], 4 * MIB), ENOMEM);
		_exit(0);
	}
}

/* Has @user create a pool, on a handle of this process. */
static int pool_of(uid_t user, bool in_cgroup)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
	int fd = fresh_handle();

	if (in_child()) {
		if (in_cgroup)
			enter_cgroup();
		become(user);
		assert_ok(call(fd, KPOOL_IOC_OPEN, &arg));
		_exit(0);
	}
	return fd;
}

TEST(growth_counts_against_the_creator_and_the_machine)
{
	int first, second, third;

	require_idle_device();
	set_parameter("user_limit", 2 * CAP);
	set_parameter("total_limit", 4 * CAP);
	first = pool_of(ALICE, false);
	second = pool_of(ALICE, false);
	alloc(first, CAP * 3 / 2);
	assert_errno(try_alloc(second, CAP), ENOMEM);
	assert_refusal(second, KPOOL_REFUSED_USER, 2 * CAP);
	assert_in_range(refusal_of(second).usage, CAP * 3 / 2, 2 * CAP);
	alloc(pool_of(BOB, false), CAP * 3 / 2);
	third = pool_of(CAROL, false);
	assert_errno(try_alloc(third, CAP * 3 / 2), ENOMEM);
	assert_refusal(third, KPOOL_REFUSED_TOTAL, 4 * CAP);
	close(first);
	alloc(second, CAP);
}

TEST(growth_is_charged_to_the_creators_cgroup)
{
	uint64_t cell;
	int pool;

	create_cgroup(4 * CAP);
	pool = pool_of(ALICE, true);
	cell = alloc(pool, 3 * CAP);
	assert_true(cgroup_usage() >= 3 * CAP);
	assert_errno(try_alloc(pool, 2 * CAP), ENOMEM);
	assert_refusal(pool, KPOOL_REFUSED_CGROUP, 4 * CAP);
	assert_non_null(strstr(refusal_of(pool).cgroup, "/kpool-test-"));
	assert_ok(try_free(pool, cell));
	trim(pool);
	assert_eventually(cgroup_usage() < 2 * CAP);
	assert_int_equal(cgroup_oom_events(), 0);
}

TEST(a_user_has_only_so_many_handles)
{
	require_idle_device();
	set_parameter("user_handles", FEW_HANDLES);
	if (as_user(ALICE)) {
		int pool = new_pool(), last = -1;

		for (int count = 1; count < FEW_HANDLES; count++)
			last = count % 2 ? fresh_handle() : new_reader(pool);
		assert_errno(try_open_device(O_RDWR), EMFILE);
		assert_errno(try_new_handle(pool, 0, 0), EMFILE);
		close(last);
		new_writer(pool);
		_exit(0);
	}
}

TEST(no_handle_is_made_without_a_descriptor)
{
	if (in_child()) {
		int pool = new_pool();
		struct rlimit few = { pool + 1, pool + 1 };

		assert_sys(setrlimit(RLIMIT_NOFILE, &few));
		assert_errno(try_new_handle(pool, 0, 0), EMFILE);
		assert_int_equal(info_of(pool).handles, 1);
		_exit(0);
	}
}

TEST(limits_are_read_as_people_type_them)
{
	const char *good[] = { "67108864", "64M",    "64m",	"64MB",	  "64MiB",
			       "64mib\n",  "65536K", "0.0625G", ".0625 g" };
	const char *bad[] = {
		"\n",	"M",  "-1",	"64X", "64MM",	"1.5",		"1.G",
		"1,5G", "0%", "100.1%", "5%%", "16.5T", "99999999999T", "18446744073709551616"
	};

	require_idle_device();
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		note("%s", good[i]);
		set_parameter("heap_limit", MIB);
		assert_ok(try_set_parameter("heap_limit", good[i]));
		assert_int_equal(parameter("heap_limit"), 64 * MIB);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		note("%s", bad[i]);
		assert_true(try_set_parameter("heap_limit", bad[i]) < 0);
	}
	assert_int_equal(info_of(new_heap(KPOOL_KIND_POOL, 0)).limit, 64 * MIB);
	assert_ok(try_set_parameter("heap_limit", "100%"));
	assert_ok(try_set_parameter("user_limit", "12.5%"));
	assert_int_equal(parameter("user_limit"), parameter("heap_limit") / 8 / PAGE * PAGE);
}

TEST(info_says_how_much_room_is_left)
{
	int pool = new_heap(KPOOL_KIND_POOL, 2 * MIB);
	uint64_t cell = alloc(pool, MIB);

	assert_in_range(info_of(pool).room, MIB / 2, MIB);
	assert_ok(try_free(pool, cell));
	trim(pool);
	assert_in_range(info_of(pool).room, MIB + MIB / 2, 2 * MIB);
}

static void fill_with_kept_cells(int pool, uint64_t *last)
{
	int64_t cell;

	while ((cell = try_alloc(pool, 64)) > 0) {
		struct kpool_ioc_ref ref;

		if (try_share(pool, cell, KPOOL_SHARE_KEEP, &ref))
			break;
		assert_ok(try_drop(pool, ref));
		*last = cell;
	}
}

/* Attaches sixteen handles, each of which can hold @cell if it is given. */
static void assert_room_for_cleanup(int fd, uint64_t cell)
{
	for (int i = 0; i < 16; i++) {
		int handle = new_writer(fd);

		if (cell)
			assert_ok(try_lookup(handle, cell, KPOOL_LOOKUP_HOLD, NULL));
	}
}

TEST(a_full_heap_still_takes_a_cleanup)
{
	/* The first limit is the least for which this is promised. */
	for (uint64_t limit = 128 * KIB; limit <= 256 * KIB; limit *= 2) {
		int pool = new_heap(KPOOL_KIND_POOL, limit);
		uint64_t cell = 0;

		note("a pool of %" PRIu64, limit);
		fill_with_kept_cells(pool, &cell);
		assert_room_for_cleanup(pool, cell);
		assert_ok(call_plain(pool, KPOOL_IOC_GC_BEGIN));
		assert_true(try_sweep(pool) > 100);
	}
	for (uint64_t limit = 128 * KIB; limit <= MIB; limit *= 8) {
		int arena = new_heap(KPOOL_KIND_ARENA, limit);

		note("an arena of %" PRIu64, limit);
		assert_errno(allocate_blocks(arena), ENOMEM);
		save(arena);
		assert_room_for_cleanup(arena, 0);
	}
}

TEST(a_user_at_the_cap_can_still_attach_and_clean_up)
{
	const char *caps[] = { "user_limit", "total_limit" };

	require_idle_device();
	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		int pool = new_pool(), other = new_pool();
		uint64_t cell = 0;

		note("%s", caps[i]);
		set_parameter(caps[i], MIB / 2);
		fill_with_kept_cells(pool, &cell);
		assert_room_for_cleanup(pool, cell);
		assert_room_for_cleanup(other, 0);
		assert_true(total("usage") <= MIB / 2);
		release_heaps();
		restore_machine();
	}
}

static void leave_idle_memory(int fd)
{
	free_or_reset(fd, alloc(fd, MIB));
	assert_true(info_of(fd).usage > MIB);
}

TEST(idle_memory_in_other_heaps_makes_room_before_a_refusal)
{
	require_idle_device();
	for_each_kind(kind) {
		struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, kind, NULL);
		int idle = new_heap(kind, CAP), fd = new_heap(kind, CAP);

		set_parameter("user_limit", CAP);
		leave_idle_memory(idle);
		alloc(fd, MIB);
		assert_zero(info_of(fd).failures);
		close(fd);
		leave_idle_memory(idle);
		arg.reserve = MIB;
		close(open_heap(arg));
		restore_machine();

		set_parameter("total_limit", CAP);
		leave_idle_memory(idle);
		alloc(pool_of(BOB, false), MIB);
		release_heaps();
		restore_machine();
	}
}

static unsigned int count_frames(int fd, uint64_t bytes)
{
	unsigned int count = 0;

	while (try_alloc(fd, bytes) > 0)
		count++;
	return count;
}

TEST(a_reserve_never_lowers_capacity)
{
	const uint64_t frame = 640 * 360 * 4, limit = 4 * frame + 160 * KIB;
	const uint64_t reserves[] = { 0, frame / 2, 7 * frame / 2, 4 * frame, limit };

	for_each_kind(kind) {
		for (size_t i = 0; i < ARRAY_SIZE(reserves); i++) {
			struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, kind, NULL);
			int fd;

			note("kind %u, reserve %" PRIu64, kind, reserves[i]);
			arg.limit = limit;
			arg.reserve = reserves[i];
			fd = open_heap(arg);
			assert_int_equal(count_frames(fd, frame), 4);
			if (kind == KPOOL_KIND_ARENA) {
				assert_ok(call_plain(fd, KPOOL_IOC_RESET));
				assert_true(info_of(fd).usage >= MIN(reserves[i], 4 * frame));
				assert_int_equal(count_frames(fd, 4 * frame), 1);
			}
			close(fd);
		}
	}
}

TEST(growth_passes_from_a_removed_cgroup_to_the_grower)
{
	int pool;

	create_cgroup(4 * CAP);
	pool = pool_of(ALICE, true);
	restore_machine();
	create_cgroup(4 * CAP);
	if (in_child()) {
		enter_cgroup();
		/* The kernel takes a moment to finish with the old cgroup. */
		assert_eventually(
			(trim(pool), try_free(pool, alloc(pool, CAP)), cgroup_usage() >= CAP));
		assert_in_range(count_frames(pool, MIB), 4, 8);
		_exit(0);
	}
	assert_zero(cgroup_oom_events());
}

TEST(no_outsider_takes_the_creators_cgroup_past_its_high)
{
	int pool;

	create_cgroup(TEST_LIMIT);
	set_cgroup_high(4 * CAP);
	pool = pool_of(ALICE, true);
	alloc(pool, 8 * CAP);
	assert_in_range(cgroup_usage(), CAP, 4 * CAP);
}
