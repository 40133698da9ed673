// SPDX-License-Identifier: GPL-2.0
/*
 * What only a throw-away machine can show: poisoned pages, core files, a stalled disk,
 * and memory that runs out.  These run only when the group "machine" is asked for.
 */
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "support/test.h"

#define SLOW_DISK "/sys/module/slow_disk/parameters/"

static void assert_usable(char *memory, uint64_t bytes)
{
	for (uint64_t at = 0; at < bytes; at += PAGE)
		assert_zero(write_signal(memory + at));
	assert_zero(write_signal(memory + bytes - 1));
}

TEST(a_poisoned_page_is_not_handed_out_again, .only_in = "machine")
{
	const uint64_t sizes[] = { 48, 5000, 128 * KIB, 4 * MIB };

	for_each_kind(kind) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			int fd = new_heap(kind, TEST_LIMIT);
			char *window = map_window(fd);
			uint64_t baseline = info_of(fd).usage, cell = alloc(fd, sizes[i]);
			int next;

			note("kind %u, %" PRIu64 " bytes", kind, sizes[i]);
			assert_ok(try_poison(window + cell));
			assert_int_equal(read_signal(window + cell), SIGBUS);
			assert_int_equal(read_signal(map_window(fd) + cell), SIGBUS);
			free_or_reset(fd, cell);
			next = new_writer(fd);
			assert_usable(window + alloc(next, sizes[i]), sizes[i]);
			assert_usable(window + alloc_many(next, 2, sizes[i])[1], sizes[i]);
			close(next);
			if (kind == KPOOL_KIND_POOL)
				assert_eventually(trimmed_usage(fd) == baseline);
			release_heaps();
		}
	}
}

TEST(a_poisoned_page_stays_lost_to_the_other_cells_on_it, .only_in = "machine")
{
	int pool = new_pool();
	uint64_t *cells = alloc_many(pool, 2, 64);
	char *window = map_window(pool);
	const volatile struct kpool_status *status = mmap(
		NULL, PAGE, PROT_READ, MAP_SHARED, pool, KPOOL_STATUS_OFFSET(info_of(pool).window));

	assert_zero(status->damaged);
	assert_int_equal(cells[0] / PAGE, cells[1] / PAGE);
	assert_ok(try_poison(window + cells[0]));
	assert_int_equal(status->damaged, UINT64_MAX);
	assert_sys(munmap((void *)status, PAGE));
	assert_ok(try_free(pool, cells[0]));
	for (int i = 0; i < 100; i++)
		assert_usable(window + alloc(pool, 64), 64);
	trim(pool);
	assert_int_equal(read_signal(window + cells[1]), SIGBUS);
}

TEST(core_files_treat_the_window_as_a_memfd, .only_in = "machine")
{
	int pool = new_heap(KPOOL_KIND_POOL, 2 * MIB);
	size_t size = info_of(pool).window;
	char *window = map_window(pool);

	assert_true(crash_child("0x2", 77).length < size / 4);
	fill(window + assert_ok(try_alloc_aligned(pool, PAGE, PAGE)), PAGE, 77);
	assert_true(crash_child("0x2", 77).has_page);
	assert_false(crash_child("0x8", 77).has_page);
	assert_sys(madvise(window, size, MADV_DONTDUMP));
	assert_false(crash_child("0x2", 77).has_page);
	assert_sys(madvise(window, size, MADV_DODUMP));
	assert_true(crash_child("0x2", 77).has_page);
}

/* Starts one read, which outlives the process.  An exit would wait for Linux's older AIO. */
static void start_direct_read(void *buffer, uint32_t bytes)
{
	struct io_uring_params params = { 0 };
	int disk = assert_sys(open("/dev/slow_disk", O_RDONLY | O_DIRECT));
	int ring = assert_sys(syscall(SYS_io_uring_setup, 1, &params));
	char *queue =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_READ, .fd = disk, .addr = address_of(buffer), .len = bytes
	};
	*(_Atomic uint32_t *)(queue + params.sq_off.tail) = 1;
	assert_int_equal(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0), 1);
}

TEST(a_killed_process_read_lands_in_nobody_elses_cell, .only_in = "machine")
{
	const uint64_t sizes[] = { 512, 128 * KIB };
	int pool = new_pool();
	char *window = map_window(pool);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint64_t *cells;
		pid_t victim;

		change_setting(SLOW_DISK "stalled", "1");
		victim = spawn();
		if (!victim) {
			int own = new_writer(pool);

			start_direct_read(window + assert_ok(try_alloc_aligned(own, sizes[i], 512)),
					  sizes[i]);
			pause();
		}
		assert_eventually(strtol(read_text(SLOW_DISK "waiting"), NULL, 10));
		kill_and_reap(victim);
		assert_eventually(info_of(pool).handles == 1);
		assert_true(info_of(pool).pinned >= sizes[i]);

		cells = alloc_many(pool, 8, sizes[i]);
		for (int k = 0; k < 8; k++)
			fill(window + cells[k], sizes[i], k);
		restore_machine();
		for (int k = 0; k < 8; k++)
			assert_true(is_filled(window + cells[k], sizes[i], k));
		assert_eventually((trim(pool), !info_of(pool).pinned));
	}
}

static uint64_t oom_kills(void)
{
	return keyed_value("/proc/vmstat", "oom_kill");
}

/* Returns how much it got.  Cells of a megabyte have no huge mappings, so they need page tables. */
static uint64_t take_all_and_touch_it(unsigned int mappings, uint32_t cause)
{
	int pool = new_heap(KPOOL_KIND_POOL, 0);
	uint64_t *cells = scratch(PAGE * 4), count = 0;
	int64_t cell;

	while ((cell = try_alloc(pool, MIB)) > 0)
		cells[count++] = cell;
	assert_errno(cell, ENOMEM);
	assert_int_equal(refusal_of(pool).cause, cause);
	while (mappings--) {
		char *window = map_window(pool);

		for (uint64_t i = 0; i < count; i++)
			window[cells[i]] = window[cells[i] + MIB - 1] = 1;
	}
	fill(scratch(256 * KIB), 256 * KIB, 1);
	new_writer(pool);
	return count * MIB;
}

static void lift_caps(void)
{
	require_idle_device();
	set_parameter("heap_limit", 2048 * MIB);
	set_parameter("user_limit", 2048 * MIB);
	set_parameter("total_limit", 2048 * MIB);
}

TEST(what_a_cgroup_grants_can_be_touched, .only_in = "machine")
{
	lift_caps();
	create_cgroup(200 * MIB);
	if (in_child()) {
		enter_cgroup();
		assert_true(take_all_and_touch_it(4, KPOOL_REFUSED_CGROUP) >= 190 * MIB);
		_exit(0);
	}
	assert_zero(cgroup_oom_events());
}

static void assert_refused_before_any_is_taken(uint64_t cgroup_max, uint64_t bytes, uint32_t cause)
{
	lift_caps();
	create_cgroup(cgroup_max);
	if (in_child()) {
		int pool;

		enter_cgroup();
		pool = new_heap(KPOOL_KIND_POOL, 0);
		assert_errno(try_alloc(pool, bytes), ENOMEM);
		assert_int_equal(refusal_of(pool).cause, cause);
		_exit(0);
	}
	assert_true(cgroup_peak() < 16 * MIB);
}

TEST(more_than_a_cgroups_limit_is_refused_at_once, .only_in = "machine")
{
	assert_refused_before_any_is_taken(64 * MIB, 96 * MIB, KPOOL_REFUSED_CGROUP);
}

/* The group "movable" is for a machine that was booted with movablecore=85%. */
TEST(more_than_the_machine_can_spare_is_refused_at_once, .only_in = "movable")
{
	assert_refused_before_any_is_taken(2048 * MIB, 1024 * MIB, KPOOL_REFUSED_MACHINE);
}

TEST(what_the_machine_grants_can_be_touched, .only_in = "movable")
{
	uint64_t kills = oom_kills();

	lift_caps();
	assert_true(take_all_and_touch_it(4, KPOOL_REFUSED_MACHINE) >= 32 * MIB);
	/* Pipes are kernel memory, which cannot be movable either. */
	for (int i = 0; i < 128; i++) {
		static char data[64 * KIB];
		int ends[2];

		assert_sys(pipe(ends));
		assert_int_equal(write(ends[1], data, sizeof(data)), sizeof(data));
	}
	assert_int_equal(oom_kills(), kills);
}

TEST(the_default_caps_leave_out_movable_memory, .only_in = "movable")
{
	struct sysinfo machine;

	assert_sys(sysinfo(&machine));
	assert_true(parameter("total_limit") < (uint64_t)machine.totalram * machine.mem_unit / 8);
}
