// SPDX-License-Identifier: GPL-2.0
/* The rest of the kernel's memory management, turned on the window and the creator's cgroup. */
#include <sys/personality.h>

#include "support/test.h"

#define CGROUP_MAX (8 * MIB)
#define PAGE_TABLE_SPAN (2 * MIB)

/* This reader's file is open for writing, so only kpool stands in the way. */
TEST(a_read_only_mapping_leads_to_no_writable_one)
{
	int pool = open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "mapped"));
	int reader = open_heap(
		open_arg(KPOOL_OPEN_ATTACH | KPOOL_OPEN_READ_ONLY, KPOOL_KIND_ANY, "mapped"));
	int memory = assert_sys(open("/proc/self/mem", O_RDWR));
	char *window = map_window(reader), *pages = window + PAGE, path[64];

	assert_int_equal(alloc(pool, 4 * PAGE), PAGE);
	assert_sys_errno(remap_file_pages(pages, PAGE, 0, 2, 0), ENODEV);
	assert_sys_errno(mprotect(pages, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_sys_errno(pwrite64(memory, "x", 1, (uintptr_t)pages), EIO);
	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (unsigned long)window,
		 (unsigned long)(window + info_of(pool).window));
	assert_sys_errno(open(path, O_RDWR), geteuid() ? EPERM : ENXIO);
	assert_sys_errno(truncate(path, 0), EPERM);
	assert_int_equal(pages[0], 0);
}

TEST(no_advice_loses_the_windows_contents)
{
	static const int advice[] = {
		MADV_WILLNEED, MADV_DONTNEED,  MADV_FREE,     MADV_REMOVE,	   MADV_COLD,
		MADV_PAGEOUT,  MADV_MERGEABLE, MADV_HUGEPAGE, MADV_POPULATE_WRITE,
	};
	int pool = new_pool();
	char *pages = map_window(pool) + PAGE;

	assert_int_equal(alloc(pool, 4 * PAGE), PAGE);
	fill(pages, 2 * PAGE, 1);
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		note("advice %d", advice[i]);
		madvise(pages, 2 * PAGE, advice[i]);
		assert_true(is_filled(pages, 2 * PAGE, 1));
	}
	assert_sys(mlock(pages, 2 * PAGE));
	assert_sys(msync(pages, 2 * PAGE, MS_SYNC));

	/* Writing through an entry that was made read-only takes the path that dirties a file. */
	assert_sys(mprotect(pages, 2 * PAGE, PROT_READ));
	assert_sys(mprotect(pages, 2 * PAGE, PROT_READ | PROT_WRITE));
	fill(pages, 2 * PAGE, 2);
	assert_true(is_filled(map_window(pool) + PAGE, 2 * PAGE, 2));
}

struct discarder {
	char *start;
	_Atomic unsigned int rounds_left;
};

static void *discard_repeatedly(void *data)
{
	struct discarder *discarder = data;

	for (; discarder->rounds_left; discarder->rounds_left--)
		madvise(discarder->start, PAGE_TABLE_SPAN, MADV_DONTNEED);
	return NULL;
}

/* Recent kernels free the page table too, which may be under a fault that is filling it. */
TEST(discarding_a_mapping_beside_a_reader_gives_no_signal)
{
	char *area = scratch(2 * PAGE_TABLE_SPAN);
	struct discarder discarder = { area + -(uintptr_t)area % PAGE_TABLE_SPAN, scaled(20000) };
	int pool = new_pool(), signals = 0;
	uint64_t cell = alloc(pool, 2 * PAGE);
	pthread_t thread;

	assert_ptr_equal(
		mmap(discarder.start, PAGE_TABLE_SPAN, PROT_READ, MAP_SHARED | MAP_FIXED, pool, 0),
		discarder.start);
	thread = start_thread(discard_repeatedly, &discarder);
	while (discarder.rounds_left)
		signals += !!read_signal(discarder.start + cell);
	join_thread(thread);
	assert_int_equal(signals, 0);
}

/* Lazily freed memory stands in for page cache: it can be reclaimed without a disk. */
TEST(a_cgroup_that_is_full_of_cache_still_has_room)
{
	create_cgroup(CGROUP_MAX);
	if (in_child()) {
		size_t size = CGROUP_MAX * 3 / 4;
		char *cache;

		enter_cgroup();
		cache = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		assert_ptr_not_equal(cache, MAP_FAILED);
		memset(cache, 1, size);
		assert_sys(madvise(cache, size, MADV_FREE));
		alloc(new_pool(), CGROUP_MAX / 2);
		_exit(0);
	}
	assert_int_equal(cgroup_oom_events(), 0);
}

/* A reserve needs no more pages, but the books of its cells do need memory. */
TEST(small_cells_in_a_reserve_stop_short_of_the_cgroups_limit)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
	static uint64_t offsets[1024];

	arg.reserve = CGROUP_MAX * 3 / 4;
	create_cgroup(CGROUP_MAX);
	if (in_child()) {
		int pool, err;

		enter_cgroup();
		pool = open_heap(arg);
		do {
			err = call(pool, KPOOL_IOC_ALLOC_ARRAY,
				   &ARG(alloc_array, .count = ARRAY_SIZE(offsets),
					.offsets = address_of(offsets), .bytes = 16));
		} while (!err);
		assert_errno(err, ENOMEM);
		assert_true(info_of(pool).in_use < arg.reserve);
		assert_int_equal(info_of(pool).failures, 1);
		fill(scratch(128 * KIB), 128 * KIB, 1);
		_exit(0);
	}
	assert_int_equal(cgroup_oom_events(), 0);
}

TEST(a_heap_outlives_its_creators_cgroup)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);
	int pool = fresh_handle();

	create_cgroup(CGROUP_MAX);
	if (in_child()) {
		enter_cgroup();
		assert_ok(call(pool, KPOOL_IOC_OPEN, &arg));
		_exit(0);
	}
	assert_errno(try_alloc(pool, CGROUP_MAX), ENOMEM);
	restore_machine();
	assert_eventually(try_alloc(pool, CGROUP_MAX) > 0);
	assert_ok(try_check(pool, 0));
}

TEST(a_program_whose_reads_imply_exec_can_map_the_window)
{
	bool *unavailable = scratch(sizeof(*unavailable));
	int pool = new_pool();

	if (in_child()) {
		char *cell;

		*unavailable = personality(READ_IMPLIES_EXEC) < 0;
		cell = map_window(pool) + assert_ok(try_alloc_aligned(pool, PAGE, PAGE));
		assert_sys(mprotect(cell, PAGE, PROT_READ | PROT_WRITE));
		fill(cell, PAGE, 1);
		assert_sys_errno(mprotect(cell, PAGE, PROT_READ | PROT_EXEC), EACCES);
		_exit(0);
	}
	skip_unless(!*unavailable, "the personality READ_IMPLIES_EXEC");
}

/* Returns a field of the calling process's mapping at @start, from /proc/self/smaps. */
static uint64_t mapping_bytes(const void *start, const char *field)
{
	FILE *file = fopen("/proc/self/smaps", "r");
	char line[256], heading[32];
	bool found = false;

	assert_non_null(file);
	snprintf(heading, sizeof(heading), "%08lx-", (unsigned long)start);
	while (fgets(line, sizeof(line), file) && !(found && !strncmp(line, field, strlen(field))))
		found |= !strncmp(line, heading, strlen(heading));
	assert_false(feof(file));
	fclose(file);
	return strtoull(line + strlen(field), NULL, 10) * KIB;
}

TEST(fork_copies_no_page_tables_of_the_window)
{
	int pool = new_pool();
	char *window = map_window(pool), *cell = window + alloc(pool, MIB);

	fill(cell, MIB, 1);
	assert_true(mapping_bytes(window, "Rss:") >= MIB);
	if (in_child()) {
		assert_zero(mapping_bytes(window, "Rss:"));
		assert_true(is_filled(cell, MIB, 1));
		_exit(0);
	}
}

TEST(a_cell_of_several_megabytes_has_huge_mappings, .only_in = "machine")
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		char *window = map_window(fd), *cell;

		alloc(fd, 100);
		cell = window + alloc(fd, 7 * MIB);
		for (size_t at = 0; at < 7 * MIB; at += MIB)
			cell[at] = 1;
		assert_int_equal(mapping_bytes(window, "FilePmdMapped:"), 6 * MIB);
	}
}

TEST(the_status_page_is_for_reading_only)
{
	int pool = new_pool();
	uint64_t offset = KPOOL_STATUS_OFFSET(info_of(pool).window);
	void *status = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, pool, offset);

	assert_ptr_not_equal(status, MAP_FAILED);
	assert_zero(read_signal(status));
	assert_sys_errno(mprotect(status, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_sys(munmap(status, PAGE));
	assert_errno(try_map(pool, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, offset), EACCES);
	assert_errno(try_map(pool, 2 * PAGE, PROT_READ, MAP_SHARED, offset), EINVAL);
}
