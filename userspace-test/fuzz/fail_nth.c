// SPDX-License-Identifier: GPL-2.0
/*
 * Fails each allocation and user copy of an operation in turn, on an idle debug kernel with
 * kpool_mock loaded. Every failure must be a clean error that leaves sound books and no leak.
 */
#include <sys/syscall.h>

#include "support/mock.h"
#include "support/scenes.h"
#include "support/test.h"

#define TRACING "/sys/kernel/tracing/"
#define MODULE_FILE "/modules/kpool.ko"
/* No operation here has so many points of failure. */
#define NEVER 100000

struct sweep {
	unsigned int nth;
	unsigned int refusals;
	bool reached; /* the last attempt got as far as its fault */
	int control;
};

#define for_each_fault(sweep) \
	for ((sweep)->nth = 1, (sweep)->reached = true; (sweep)->reached; (sweep)->nth++)

static void arm(struct sweep *sweep)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%u", sweep->nth);

	assert_true(sweep->nth <= NEVER);
	sweep->control = assert_sys(open("/proc/thread-self/fail-nth", O_RDWR));
	assert_sys(pwrite(sweep->control, text, length, 0));
}

/* Returns how many more points the operation would have had to pass to meet the fault. */
static unsigned long disarm(struct sweep *sweep)
{
	char text[16] = { 0 };
	/* The fault may hit these two calls instead, which disarms it just as well. */
	unsigned long left =
		pread(sweep->control, text, sizeof(text) - 1, 0) < 0 ? 1 : strtoul(text, NULL, 10);

	if (pwrite(sweep->control, "0", 1, 0) < 0)
		assert_int_equal(errno, EFAULT);
	close(sweep->control);
	sweep->reached = !left;
	return left;
}

/* Says whether an attempt that gave @result failed, which only its fault may have caused. */
static bool judge(struct sweep *sweep, int64_t result)
{
	if (result >= 0)
		return false;
	if (!sweep->reached || result != -EFAULT)
		assert_errno(result, sweep->reached ? ENOMEM : 0);
	sweep->refusals++;
	return true;
}

static bool was_refused(struct sweep *sweep, int64_t result)
{
	disarm(sweep);
	return judge(sweep, result);
}

static void assert_nothing_left(void)
{
	release_heaps();
	assert_eventually(!total("usage"));
}

/* Returns how many entries of an array took effect, by the handle's own figures. */
static uint64_t entries_applied(const struct scene *scene)
{
	struct kpool_ioc_info now = info_of(scene->heap);

	return llabs((long long)(now.private_cells + now.held_cells - scene->before.private_cells -
				 scene->before.held_cells));
}

static void assert_clean_failure(const struct scene *scene, int error)
{
	const union any_arg *arg = &scene->payload->arg;
	uint64_t bytes = 0;

	switch (scene->spec->request) {
	case KPOOL_IOC_ALLOC_ARRAY:
		for (uint32_t i = 0; i < arg->alloc_array.done; i++)
			bytes += scene->payload->sizes[i];
		assert_int_equal(info_of(scene->heap).in_use, bytes);
		break;
	case KPOOL_IOC_HOLD:
		assert_int_equal(entries_applied(scene), arg->array.done);
		break;
	case KPOOL_IOC_FREE_ARRAY:
	case KPOOL_IOC_DROP:
		/* What is gone stays gone if the fault hits the final count. */
		assert_in_range(entries_applied(scene), arg->array.done,
				error == -EFAULT ? SCENE_ENTRIES : arg->array.done);
		break;
	case KPOOL_IOC_GC_SWEEP:
		/* Likewise; but a sweep is never left half done. */
		assert_int_equal(info_of(scene->heap).cells,
				 try_mark(scene->heap, 0) ? 0 : SCENE_ENTRIES);
		break;
	default:
		assert_scene_unchanged(scene);
		assert_ok(play(scene));
	}
}

/* Some ioctls have no point of failure: get_user() and put_user() are not among them. */
static unsigned int scene_refusals;

static void sweep_scene(struct scene *scene)
{
	struct sweep sweep = { 0 };

	for_each_fault(&sweep) {
		int result;

		note("%s, kind %u, fault %u", scene->spec->name, scene->kind, sweep.nth);
		clear_stage(scene);
		stage(scene, NULL);
		arm(&sweep);
		result = play(scene);
		if (scene->spec->request == KPOOL_IOC_ALLOC_WAIT && result == -EAGAIN)
			result = -ENOMEM;
		/* This is how a cell that cannot grow for want of memory is refused. */
		if (scene->spec->request == KPOOL_IOC_GROW && result == -ENOSPC)
			result = -ENOMEM;
		if (was_refused(&sweep, result))
			assert_clean_failure(scene, result);
	}
	scene_refusals += sweep.refusals;
}

TEST(every_ioctl)
{
	for_each_scene(sweep_scene);
	assert_nothing_left();
	print_message("# %u calls were refused.\n", scene_refusals);
	assert_true(scene_refusals);
}

TEST(open_and_create)
{
	for_each_kind(kind) {
		struct sweep sweep = { 0 };

		for_each_fault(&sweep) {
			struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, kind, "new");
			int fd;

			note("kind %u, fault %u", kind, sweep.nth);
			arg.reserve = 2 * PAGE;
			arg.hold_cap = MIB;
			arm(&sweep);
			fd = try_open(&arg);
			if (!was_refused(&sweep, fd))
				assert_ok(try_check(fd, 0));
			assert_nothing_left();
		}
		assert_true(sweep.refusals);
	}
}

/* Tables grow now and then, so sweep each of a long series of calls on one heap. */
TEST(growing_books)
{
	uint32_t count = scaled(600);
	int pool = new_pool(), reader = new_reader(pool);
	uint64_t *cells = alloc_many(pool, count, 16);
	struct sweep sweep = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		struct kpool_ioc_ref ref;

		for (sweep.nth = 1;
		     arm(&sweep), was_refused(&sweep, try_share(pool, cells[i], 0, &ref));)
			sweep.nth++;
		for (sweep.nth = 1; arm(&sweep), was_refused(&sweep, try_hold(reader, ref));)
			sweep.nth++;
	}
	assert_int_equal(info_of(reader).held_cells, count);
	close(reader);
	assert_int_equal(info_of(pool).held_cells, count);
}

/* Each cell gets its record when it is first looked up. */
TEST(records_of_kept_cells)
{
	uint32_t count = scaled(600);
	int pool = new_pool();
	uint64_t *cells = alloc_many(pool, count, 16);
	struct sweep sweep = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		struct kpool_ioc_ref ref;

		assert_ok(call(pool, KPOOL_IOC_KEEP_PRIVATE, &ARG(free, .offset = cells[i])));
		for (sweep.nth = 1;
		     arm(&sweep), was_refused(&sweep, try_lookup(pool, cells[i], 0, &ref));)
			sweep.nth++;
	}
	assert_int_equal(info_of(pool).kept_cells, count);
}

TEST(mapping_a_journal)
{
	int pool = new_pool();
	uint64_t offset = KPOOL_JOURNAL_OFFSET(info_of(pool).window);
	struct sweep sweep = { 0 };

	assert_ok(call(pool, KPOOL_IOC_JOURNAL, &ARG(journal)));
	for_each_fault(&sweep) {
		arm(&sweep);
		was_refused(&sweep,
			    try_map(pool, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, offset));
	}
	assert_true(sweep.refusals);
	assert_nothing_left();
}

TEST(mmap_and_page_faults)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t offset = alloc(fd, 8), size = info_of(fd).window;
		struct sweep mapping = { 0 }, touching = { 0 };

		for_each_fault(&mapping) {
			arm(&mapping);
			was_refused(&mapping, try_map(fd, size, PROT_READ | PROT_WRITE,
						      MAP_SHARED | MAP_POPULATE, 0));
		}
		for_each_fault(&touching) {
			char *window = map_window(fd);
			int raised;

			arm(&touching);
			raised = write_signal(window + offset);
			disarm(&touching);
			/* The kernel tries a fault again for want of memory. */
			assert_int_equal(raised, 0);
			unmap(window);
		}
		assert_true(mapping.refusals && touching.nth > 2);
		assert_nothing_left();
	}
}

static int export_and_map(int fd, struct kpool_ioc_ref ref)
{
	int buffer = try_export(fd, ref, 0), result;

	if (buffer < 0)
		return buffer;
	result = try_map(buffer, PAGE, PROT_READ, MAP_SHARED, 0);
	close(buffer);
	return result;
}

/* A queue is mapped, its message is used by its reference, and its handle departs. */
static void sweep_message(int (*use)(int fd, struct kpool_ioc_ref ref))
{
	struct sweep sweep = { 0 };

	for_each_fault(&sweep) {
		int pool = new_pool(), reader = new_reader(pool);
		int sender = assert_ok(try_open_end(pool, KPOOL_IOC_OPEN_SENDER));
		int end = assert_ok(try_open_end(reader, KPOOL_IOC_SUBSCRIBE));
		struct kpool_queue_header *queue;
		int result;

		note("fault %u", sweep.nth);
		assert_ok(try_send(pool, sender, alloc(pool, PAGE)));
		arm(&sweep);
		queue = mmap(NULL, KPOOL_QUEUE_SIZE(4), PROT_READ, MAP_SHARED, end, 0);
		result = queue == MAP_FAILED ? -errno : 0;
		if (!result) {
			const struct kpool_queue_entry *entry = (void *)(queue + 1);

			result = use(reader,
				     (struct kpool_ioc_ref){ entry->offset, entry->ticket, 0 });
			munmap(queue, KPOOL_QUEUE_SIZE(4));
		}
		close(reader);
		was_refused(&sweep, result);
		assert_zero(info_of(pool).cells);
		assert_nothing_left();
	}
	assert_true(sweep.refusals);
}

TEST(a_message_from_start_to_end)
{
	sweep_message(try_hold);
	sweep_message(export_and_map);
}

/* The heap has to grow for the cell. */
static int64_t use_drivers_handle(int mock)
{
	int fd = tell_mock(mock, MOCK_GET_FD);
	int64_t result;

	if (fd < 0)
		return fd;
	result = try_alloc(fd, 5 * PAGE);
	close(fd);
	return result;
}

TEST(a_handle_from_a_driver)
{
	struct sweep sweep = { 0 };

	for_each_fault(&sweep) {
		int mock = assert_ok(try_open_mock(MOCK(.limit = TEST_LIMIT, .hold_cap = MIB)));
		int witness = assert_ok(tell_mock(mock, MOCK_GET_FD));
		struct kpool_ioc_info before = info_of(witness);

		note("fault %u", sweep.nth);
		track_heap(before.id);
		arm(&sweep);
		was_refused(&sweep, use_drivers_handle(mock));
		assert_unchanged(witness, &before);
		assert_nothing_left();
	}
	assert_true(sweep.refusals);
}

TEST(close_and_munmap)
{
	struct sweep sweep = { 0 };

	for_each_fault(&sweep) {
		int pool = new_pool(), other = new_writer(pool);
		char *window = map_window(pool);

		window[alloc(other, 100 * KIB)] = 1;
		new_shared(other, 16);
		new_kept(other, 16);
		arm(&sweep);
		close(other);
		close(pool);
		munmap(window, PAGE);
		disarm(&sweep);
		assert_nothing_left();
	}
}

static void sweep_file(const char *path)
{
	int64_t length = assert_ok(try_read_all(path));
	struct sweep sweep = { 0 };

	for_each_fault(&sweep) {
		int64_t result;

		note("%s, fault %u", path, sweep.nth);
		arm(&sweep);
		result = try_read_all(path);
		if (!was_refused(&sweep, result))
			assert_int_equal(result, length);
	}
	assert_true(sweep.refusals);
}

TEST(reading_proc)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);

		alloc_many(fd, 10, 100);
		sweep_file(heap_path(info_of(fd).id, "chunks"));
		sweep_file(heap_path(info_of(fd).id, "cells"));
	}
	sweep_file(PROC_STATS);
	sweep_file(PROC_POOLS);
	sweep_file(PROC_OWNERS);
	assert_ok(try_open_end(new_pool(), KPOOL_IOC_SUBSCRIBE));
	sweep_file("/proc/kpool/channels");
	sweep_file("/proc/kpool/caps");
	sweep_file("/proc/kpool/settings");
	sweep_file("/proc/kpool/refusals");
	assert_nothing_left();
}

static int64_t load(int module)
{
	return sys_result(syscall(SYS_finit_module, module, "", 0));
}

static void unload(void)
{
	assert_sys(syscall(SYS_delete_module, "kpool", O_NONBLOCK));
}

/* The loader logs this event just before it calls the module's own code. */
static bool module_code_ran(int trace)
{
	char text[256];
	bool ran = false;

	while (read(trace, text, sizeof(text)) > 0)
		ran = true;
	return ran;
}

/* Loads the module under the sweep's fault.  Says whether its own code was reached. */
static bool load_with_fault(struct sweep *sweep, int module, int trace)
{
	int64_t result;
	bool ran;

	note("fault %u", sweep->nth);
	arm(sweep);
	result = load(module);
	disarm(sweep);
	ran = module_code_ran(trace);
	/* Which error the loader gives for a fault of its own is not our affair. */
	if (ran ? !judge(sweep, result) : result >= 0)
		unload();
	assert_sys_errno(access("/proc/kpool", F_OK), ENOENT);
	assert_sys_errno(access(KPOOL_DEVICE, F_OK), ENOENT);
	return ran;
}

/* Unloads the mock, and goes back from the last point until faults fall in the kernel's loader. */
TEST(loading_the_module)
{
	int module = assert_sys(open(MODULE_FILE, O_RDONLY));
	int trace = assert_sys(open(TRACING "trace_pipe", O_RDONLY | O_NONBLOCK));
	/* A load takes seconds on this kernel, so a shortened run samples the points. */
	unsigned int stride = scaled(100) < 100 ? 5 : 1;
	struct sweep sweep = { .nth = NEVER };

	assert_sys(syscall(SYS_delete_module, "kpool_mock", O_NONBLOCK));
	assert_ok(try_write_text(TRACING "events/module/module_load/enable", "1"));
	unload();
	arm(&sweep);
	assert_ok(load(module));
	sweep.nth = NEVER - disarm(&sweep);
	unload();
	assert_true(module_code_ran(trace));
	while (load_with_fault(&sweep, module, trace))
		sweep.nth -= stride;
	print_message("# %u loads were refused.\n", sweep.refusals);
	assert_true(sweep.refusals);
	assert_ok(try_write_text(TRACING "events/module/module_load/enable", "0"));
	assert_ok(load(module));
	alloc(new_pool(), 100);
}

int main(int argc, char **argv)
{
	return test_main(argc, argv, &device_fixture);
}
