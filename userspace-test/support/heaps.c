// SPDX-License-Identifier: GPL-2.0
/*
 * The heaps and mappings of the running test are recorded in two arrays, which only the main
 * thread touches.  Descriptors need no record, as the fixture closes all above standard error.
 */
#include <err.h>

#include "test.h"

#define MAX_TRACKED 1024

static struct mapping {
	void *start;
	size_t bytes;
} mappings[MAX_TRACKED];
static size_t mapping_count;

static uint64_t heap_ids[MAX_TRACKED];
static size_t heap_count;

/* Heap names contain this, so that two runs do not meet and a run's children agree. */
static pid_t run_pid;

__attribute__((constructor)) static void remember_run_pid(void)
{
	run_pid = getpid();
}

void require_device(void)
{
	int fd = try_open_device(O_RDWR);

	if (fd == -ENOENT || fd == -ENODEV)
		errx(2, "there is no %s: load the module with 'modprobe kpool' or insmod",
		     KPOOL_DEVICE);
	if (fd == -EACCES)
		errx(2, "%s is not open to this user: run as root, or join group kpool",
		     KPOOL_DEVICE);
	if (fd < 0)
		errx(2, "cannot open %s: %s", KPOOL_DEVICE, strerror(-fd));
	close(fd);
}

void track_heap(uint64_t id)
{
	assert_true(heap_count < MAX_TRACKED);
	heap_ids[heap_count++] = id;
}

static bool books_are_sound(const uint64_t *ids, size_t count)
{
	int fd = try_open_device(O_RDONLY);
	bool sound = fd >= 0;

	for (size_t i = 0; i < count; i++) {
		int err = try_check(fd, ids[i]);

		sound &= !err || err == -ENOENT;
	}
	close(fd);
	return sound;
}

void release_heaps(void)
{
	size_t count = heap_count;
	bool sound = !count || books_are_sound(heap_ids, count);

	heap_count = 0;
	while (mapping_count)
		unmap(mappings[0].start);
	closefrom(STDERR_FILENO + 1);
	assert_true(sound);
	for (size_t i = 0; i < count; i++)
		assert_eventually(!heap_exists(heap_ids[i]));
}

static void seed_test(void)
{
	seed_random(run_options.seed);
}

static void undo_outside_changes(void)
{
	kill_children();
	restore_machine();
}

static void clean_up_test(void)
{
	undo_outside_changes();
	release_heaps();
}

const struct fixture device_fixture = {
	.prepare = require_device,
	.set_up = seed_test,
	.tear_down = clean_up_test,
	.interrupted = undo_outside_changes,
};

struct kpool_ioc_open open_arg(uint32_t flags, uint32_t kind, const char *label)
{
	struct kpool_ioc_open arg = ARG(open, .flags = flags, .kind = kind, .limit = TEST_LIMIT);

	if (label)
		snprintf(arg.name, sizeof(arg.name), "test-%d-%s", run_pid, label);
	return arg;
}

int fresh_handle(void)
{
	return assert_ok(try_open_device(O_RDWR));
}

int open_heap(struct kpool_ioc_open arg)
{
	int fd = assert_ok(try_open(&arg));

	track_heap(arg.id);
	return fd;
}

int new_heap(uint32_t kind, uint64_t limit)
{
	return open_heap(ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = kind, .limit = limit));
}

int new_heap_of_chunks(uint32_t kind, uint64_t chunk_size)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, kind, NULL);

	arg.chunk_size = chunk_size;
	return open_heap(arg);
}

int new_pool(void)
{
	return new_heap(KPOOL_KIND_POOL, TEST_LIMIT);
}

int new_arena(void)
{
	return new_heap(KPOOL_KIND_ARENA, TEST_LIMIT);
}

int new_writer(int fd)
{
	return assert_ok(try_new_handle(fd, 0, 0));
}

int new_reader(int fd)
{
	return assert_ok(try_new_handle(fd, KPOOL_HANDLE_READ_ONLY, 0));
}

struct kpool_ioc_info info_of(int fd)
{
	struct kpool_ioc_info info = ARG(info);

	assert_ok(call(fd, KPOOL_IOC_INFO, &info));
	assert_in_range(info.usage, 1, info.limit);
	return info;
}

struct kpool_ioc_refusal refusal_of(int fd)
{
	struct kpool_ioc_refusal refusal = ARG(refusal);

	assert_ok(call(fd, KPOOL_IOC_REFUSAL, &refusal));
	return refusal;
}

bool heap_exists(uint64_t id)
{
	return !access(heap_path(id, ""), F_OK);
}

void trim(int fd)
{
	assert_ok(call_plain(fd, KPOOL_IOC_TRIM));
}

uint64_t trimmed_usage(int fd)
{
	trim(fd);
	return info_of(fd).usage;
}

void assert_unchanged(int fd, const struct kpool_ioc_info *before)
{
	struct kpool_ioc_info now = info_of(fd);

	assert_int_equal(now.handles, before->handles);
	assert_int_equal(now.in_use, before->in_use);
	assert_int_equal(now.cells, before->cells);
	assert_int_equal(now.shared_cells, before->shared_cells);
	assert_int_equal(now.shared_bytes, before->shared_bytes);
	assert_int_equal(now.kept_cells, before->kept_cells);
	assert_int_equal(now.kept_bytes, before->kept_bytes);
	assert_int_equal(now.private_cells, before->private_cells);
	assert_int_equal(now.private_bytes, before->private_bytes);
	assert_int_equal(now.held_cells, before->held_cells);
	assert_int_equal(now.held_bytes, before->held_bytes);
	assert_int_equal(now.generation, before->generation);
	assert_ok(try_check(fd, 0));
}

uint64_t alloc(int fd, uint64_t bytes)
{
	uint64_t offset = assert_ok(try_alloc(fd, bytes));

	assert_int_not_equal(offset, 0);
	return offset;
}

uint64_t *alloc_many(int fd, uint32_t count, uint64_t bytes)
{
	uint64_t *offsets = scratch(count * sizeof(*offsets));
	struct kpool_ioc_alloc_array arg =
		ARG(alloc_array, .count = count, .offsets = address_of(offsets), .bytes = bytes);

	assert_ok(call(fd, KPOOL_IOC_ALLOC_ARRAY, &arg));
	assert_int_equal(arg.done, count);
	return offsets;
}

void free_or_reset(int fd, uint64_t offset)
{
	if (info_of(fd).kind == KPOOL_KIND_POOL)
		assert_ok(try_free(fd, offset));
	else
		assert_ok(call_plain(fd, KPOOL_IOC_RESET));
}

struct kpool_ioc_ref new_shared(int fd, uint64_t bytes)
{
	struct kpool_ioc_ref ref;

	assert_ok(try_share(fd, alloc(fd, bytes), 0, &ref));
	return ref;
}

struct kpool_ioc_ref new_kept(int fd, uint64_t bytes)
{
	struct kpool_ioc_ref ref;

	assert_ok(try_share(fd, alloc(fd, bytes), KPOOL_SHARE_KEEP, &ref));
	assert_ok(try_drop(fd, ref));
	return ref;
}

bool kernel_has_dma_buf(void)
{
	int pool = new_pool(), buffer = try_export(pool, new_shared(pool, PAGE), 0);

	if (buffer >= 0)
		close(buffer);
	close(pool);
	return buffer != -EOPNOTSUPP;
}

/* It holds the cell for a moment, which spares it from a running cycle. */
bool is_alive(int fd, struct kpool_ioc_ref ref)
{
	int err = try_hold(fd, ref);

	if (err == -ESTALE)
		return false;
	assert_ok(err);
	assert_ok(try_drop(fd, ref));
	return true;
}

struct kpool_ioc_ref root_of(int fd)
{
	struct kpool_ioc_root arg = ARG(root);

	assert_ok(call(fd, KPOOL_IOC_GET_ROOT, &arg));
	return arg.root;
}

uint64_t save(int fd)
{
	struct kpool_ioc_mark arg = ARG(mark);

	assert_ok(call(fd, KPOOL_IOC_SAVE, &arg));
	assert_int_not_equal(arg.mark, 0);
	return arg.mark;
}

static void *map(size_t bytes, int protection, int flags, int fd)
{
	void *start = mmap(NULL, bytes, protection, flags, fd, 0);

	assert_ok(start == MAP_FAILED ? -errno : 0);
	assert_true(mapping_count < MAX_TRACKED);
	mappings[mapping_count++] = (struct mapping){ start, bytes };
	return start;
}

char *map_window(int fd)
{
	struct kpool_ioc_info info = info_of(fd);
	bool read_only = info.handle_flags & KPOOL_HANDLE_READ_ONLY;

	return map(info.window, read_only ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

int try_map(int fd, size_t bytes, int protection, int flags, uint64_t offset)
{
	void *start = mmap(NULL, bytes, protection, flags, fd, offset);

	return start == MAP_FAILED ? -errno : munmap(start, bytes);
}

void unmap(void *mapping)
{
	for (size_t i = 0; i < mapping_count; i++) {
		if (mappings[i].start == mapping) {
			munmap(mapping, mappings[i].bytes);
			mappings[i] = mappings[--mapping_count];
			return;
		}
	}
	fail_msg("%p is not a mapping of this test", mapping);
}

void *scratch(size_t bytes)
{
	size_t usable = roundup(bytes, PAGE);
	char *start = map(usable + PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);

	assert_sys(mprotect(start + usable, PAGE, PROT_NONE));
	return start;
}
