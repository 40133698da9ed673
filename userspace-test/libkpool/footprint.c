// SPDX-License-Identifier: MIT
/* What a process costs: the pages that its caches pin, and the library's private memory. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "support/library.h"

#define CELLS_MAX 60000
#define FREERS 8

/* glibc has it, and declares it nowhere. */
int capset(cap_user_header_t header, cap_user_data_t data);

static void *cells[CELLS_MAX];
static size_t cell_count;
static pthread_barrier_t barrier;

/* A line of a file such as /proc/self/status, in bytes. */
static uint64_t figure(const char *file, const char *label)
{
	char text[4096] = "";
	int fd = open(file, O_RDONLY);
	const char *line;

	require(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	line = strstr(text, label);
	require(line);
	return strtoull(line + strlen(label), NULL, 10) * KIB;
}

/* Unlike the figures in /proc/self/status, this one is exact. */
static uint64_t private_memory(void)
{
	return figure("/proc/self/smaps_rollup", "Anonymous:");
}

/* What strict overcommit charges. */
static uint64_t writable_memory(void)
{
	return figure("/proc/self/status", "VmData:");
}

/* Allocates @count cells of up to 2^@bits bytes, and shuffles them. */
static void scatter(struct kpool *pool, size_t count, unsigned int bits)
{
	for (cell_count = 0; cell_count < count; cell_count++) {
		size_t other = random_below(cell_count + 1);

		cells[cell_count] = cells[other];
		cells[other] = kpool_alloc(pool, random_size(bits));
		require(cells[other]);
	}
}

/* The most that a handle's cells can pin, on average: each is taken to have pages to itself. */
static uint64_t most_pinned(struct kpool *pool)
{
	struct kpool_ioc_info info = heap_info(pool);

	return info.private_bytes + info.private_cells * PAGE;
}

TEST(freeing_everything_leaves_few_pages_pinned)
{
	struct kpool *pool = open_pool(128 * MIB);

	for (unsigned int bits = 10; bits <= 16; bits += 3) {
		scatter(pool, bits == 16 ? 8000 : 40000, bits);
		assert_zero(kpool_free_bulk(pool, cell_count, cells, NULL));
		assert_in_range(most_pinned(pool), 1, 6 * MIB);
	}
}

static void *free_a_share_and_idle(void *pool)
{
	static _Atomic size_t turn;
	size_t share = cell_count / FREERS;

	require(!kpool_free_bulk(pool, share, cells + turn++ % FREERS * share, NULL));
	pthread_barrier_wait(&barrier);
	pause();
	return NULL;
}

/* Each thread stops while most cells are live, and so with deep stacks. */
static void free_by_turns(struct kpool *pool)
{
	scatter(pool, 40000, 12);
	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < FREERS; i++) {
		start_thread(free_a_share_and_idle, pool);
		pthread_barrier_wait(&barrier);
	}
	assert_in_range(most_pinned(pool), 0, 7 * MIB);
}

TEST(idle_threads_pin_few_pages_between_them)
{
	run_child(free_by_turns, open_pool(128 * MIB));
}

TEST(many_idle_handles_leave_half_of_the_heap)
{
	struct kpool *pool = open_pool(128 * MIB), *idler;

	for (int i = 0; i < 200; i++) {
		assert_zero(kpool_adopt(&idler, kpool_new_handle(pool, 0, 0)));
		scatter(idler, 300, 14);
		assert_zero(kpool_free_bulk(idler, cell_count, cells, NULL));
		/* The copy keeps the handle and its cached cells, without a window each. */
		assert_sys(dup(kpool_fd(idler)));
		kpool_close(idler);
	}
	assert_true(live_cells(pool) > 200);
	assert_in_range(kpool_usage(pool), 1, 64 * MIB);
}

TEST(the_books_follow_the_handles_own_cells)
{
	struct kpool *pool = open_pool(128 * MIB), *other = open_handle(pool, 0, 0);
	uint64_t before = private_memory();

	/* Each small cell lies far from the last. */
	for (int i = 0; i < 1000; i++) {
		assert_non_null(kpool_alloc(pool, 4 * KIB));
		assert_non_null(kpool_alloc(other, 66 * KIB));
	}
	assert_in_range(private_memory() - before, 1, 512 * KIB);
}

TEST(the_books_shrink_after_a_spike)
{
	struct kpool *pool = open_pool(128 * MIB);
	uint64_t before, peak;

	memset(cells, 0, sizeof(cells));
	before = private_memory();
	for (int round = 0; round < 2; round++) {
		assert_zero(kpool_alloc_bulk(pool, 112, CELLS_MAX, cells));
		peak = private_memory() - before;
		assert_zero(kpool_free_bulk(pool, CELLS_MAX, cells, NULL));
		assert_in_range(private_memory() - before, 0, peak / 2);
		for (size_t i = 0; i < CELLS_MAX; i += 7)
			assert_errno(kpool_free(pool, cells[i]), EINVAL);
	}
}

/* Leaves of every size come and go, in pages that had other sizes before. */
TEST(the_books_stay_right_as_addresses_change_size)
{
	struct kpool *pool = open_pool(32 * MIB);

	for (int round = 0; round < 30; round++) {
		size_t size = random_size(17), count = 1 + random_below(4 * MIB / (size + 4000));
		void **stale = cells + 2000;

		assert_zero(kpool_alloc_bulk(pool, size, count, cells));
		for (size_t i = 0; i < cell_count && round; i += 5) {
			bool live = false;

			for (size_t j = 0; j < count; j++)
				live |= cells[j] == stale[i];
			if (!live)
				assert_errno(kpool_free(pool, stale[i]), EINVAL);
		}
		for (size_t i = 0; i < count; i++) {
			assert_in_range(kpool_cell_size(pool, cells[i]), size,
					size + size / 8 + 15);
			if (size > 16)
				assert_errno(kpool_free(pool, (char *)cells[i] + 16), EINVAL);
		}
		assert_zero(kpool_free_bulk(pool, count, cells, NULL));
		assert_int_equal(live_cells(pool), 0);
		memcpy(stale, cells, count * sizeof(*cells));
		cell_count = count;
	}
}

static struct kpool *open_and_use(const struct kpool_options *options)
{
	struct kpool *pool;

	assert_zero(kpool_open(&pool, NULL, options));
	filled(kpool_alloc(pool, 100), 100, 1);
	return pool;
}

TEST(an_almost_empty_pool_commits_little)
{
	uint64_t before = writable_memory();

	track(open_and_use(NULL));
	assert_in_range(writable_memory() - before, 1, 512 * KIB);
}

/* The sum of the private, writable or touched mappings that a core file would hold. */
static uint64_t dumped_memory(void)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	uint64_t total = 0, size = 0;
	char line[256];

	require(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (!strncmp(line, "Size:", 5))
			size = strtoull(line + 5, NULL, 10) * KIB;
		if (!strncmp(line, "VmFlags:", 8) && !strstr(line, " dd") && !strstr(line, " ms"))
			total += size;
	}
	fclose(maps);
	return total;
}

TEST(an_almost_empty_pool_adds_little_to_a_core_file)
{
	uint64_t before = dumped_memory();

	track(open_and_use(NULL));
	assert_in_range(dumped_memory() - before, 1, 512 * KIB);
}

static long page_faults(void)
{
	struct rusage usage;

	assert_sys(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt + usage.ru_majflt;
}

TEST(mlockall_locks_little_for_an_almost_empty_pool, .only_in = "locking")
{
	if (in_child()) {
		uint64_t before;

		assert_sys(mlockall(MCL_CURRENT));
		before = private_memory();
		open_and_use(NULL);
		assert_sys(mlockall(MCL_CURRENT | MCL_FUTURE));
		open_and_use(NULL);
		assert_in_range(private_memory() - before, 1, MIB);
		_exit(0);
	}
}

static void touch_the_reserve(struct kpool *heap, size_t bytes)
{
	bool is_pool = heap_info(heap).kind == KPOOL_KIND_POOL;
	size_t count = bytes / (20 * KIB);
	long faults;

	for (size_t i = 0; i < count; i++) {
		cells[i] =
			is_pool ? kpool_alloc(heap, 20 * KIB) : kpool_arena_alloc(heap, 20 * KIB);
		assert_non_null(cells[i]);
	}
	faults = page_faults();
	for (size_t i = 0; i < count; i++)
		memset(cells[i], 1, 20 * KIB);
	assert_int_equal(page_faults(), faults);
}

TEST(after_mlockall_the_reserve_takes_no_fault, .only_in = "locking")
{
	for (int variant = 0; variant < 8; variant++) {
		const struct kpool_options options = {
			.limit = 32 * MIB,
			.reserve = variant & 1 ? MIB : 12 * MIB,
		};
		bool lock_first = variant & 2;
		struct kpool *heap;

		note("variant %d", variant);
		if (!in_child())
			continue;
		if (lock_first)
			assert_sys(mlockall(MCL_CURRENT | MCL_FUTURE));
		assert_zero((variant & 4 ? kpool_arena_open : kpool_open)(&heap, NULL, &options));
		if (!lock_first)
			assert_sys(mlockall(MCL_CURRENT));
		touch_the_reserve(heap, options.reserve / 2);
		_exit(0);
	}
}

static void assert_limit_is_named(int resource, rlim_t bytes, int error, const char *name)
{
	struct kpool *pool;

	assert_sys(setrlimit(resource, &(struct rlimit){ bytes, bytes }));
	assert_errno(kpool_open(&pool, NULL, OPTIONS(.limit = 64 * MIB)), error);
	assert_non_null(strstr(kpool_strerror(error), name));
	assert_errno(kpool_arena_open(&pool, NULL, OPTIONS(.limit = 64 * MIB)), error);
	assert_non_null(strstr(kpool_strerror(error), name));

	assert_zero(kpool_open(&pool, NULL, OPTIONS(.limit = 256 * KIB)));
	assert_null_errno(kpool_alloc(pool, MIB), ENOMEM);
	assert_null(strstr(kpool_strerror(error), name));
}

TEST(a_refused_window_names_the_limit)
{
	if (in_child()) {
		assert_limit_is_named(RLIMIT_AS, figure("/proc/self/status", "VmSize:") + 100 * MIB,
				      ENOMEM, "RLIMIT_AS");
		_exit(0);
	}
	if (in_child()) {
		struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };

		/* With CAP_IPC_LOCK the limit would not apply. */
		assert_sys(capset(&self, (struct __user_cap_data_struct[2]){ 0 }));
		assert_sys(mlockall(MCL_FUTURE));
		assert_limit_is_named(RLIMIT_MEMLOCK, 4 * MIB, EAGAIN, "RLIMIT_MEMLOCK");
		_exit(0);
	}
}
