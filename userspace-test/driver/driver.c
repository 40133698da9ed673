// SPDX-License-Identifier: GPL-2.0
/*
 * A driver's shared pool, as processes meet it.  It runs as root, with kpool_mock loaded.
 * The group "machine" poisons pages, and so is for a throw-away machine.
 */
#include <asm/mman.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "support/library.h"
#include "support/mock.h"
#include "support/test.h"

#define MOCK_FILE "/modules/kpool_mock.ko"
#define FRAME (64 * KIB)
#define FRAMES 8
#define RESERVE (FRAMES * FRAME)

static int new_mock(struct mock_config *config)
{
	config->limit = config->limit ?: TEST_LIMIT;
	return assert_ok(try_open_mock(config));
}

static int bare_handle(int mock, unsigned int flags)
{
	return assert_ok(tell_mock(mock, MOCK_GET_FD, .flags = flags));
}

static struct kpool *adopt_handle(int mock, unsigned int flags)
{
	struct kpool *pool;

	assert_zero(kpool_adopt(&pool, bare_handle(mock, flags)));
	return track(pool);
}

static uint64_t drivers_cell(int mock, uint64_t size)
{
	return assert_ok(try_mock_alloc(mock, size));
}

static struct kpool_channel *subscribe(struct kpool *pool)
{
	struct kpool_channel *frames;

	assert_zero(kpool_channel_subscribe(&frames, pool, MOCK_OUT, NULL));
	return track_end(frames);
}

static struct kpool_message next_frame(struct kpool_channel *frames)
{
	struct kpool_message message;

	assert_zero(kpool_channel_receive(frames, &message, 0));
	return message;
}

static void send_frames(int mock, uint32_t count, uint64_t size)
{
	assert_int_equal(tell_mock(mock, MOCK_FRAMES, .count = count, .size = size), count);
}

static void assert_reserve_serves(int mock, uint64_t bytes, uint64_t size)
{
	note("cells of %" PRIu64 " bytes", size);
	assert_int_equal(tell_mock(mock, MOCK_BURST, .count = bytes / size, .size = size),
			 bytes / size);
}

static uint64_t frame_number_of(int mock, uint64_t offset)
{
	struct mock_call request = { .offset = offset };

	assert_ok(call(mock, MOCK_LOCATE, &request));
	return request.size;
}

/* Handles and names */

TEST(a_read_only_handle_cannot_come_to_write)
{
	int mock = new_mock(MOCK()), reader = bare_handle(mock, KPOOL_HANDLE_READ_ONLY);
	uint64_t cell = drivers_cell(mock, 100);
	char *window = map_window(reader);

	assert_int_equal(fcntl(reader, F_GETFD), FD_CLOEXEC);
	assert_true(all_bytes_are(window + cell, 100, 'd'));
	assert_int_equal(write_signal(window + cell), SIGSEGV);
	assert_sys_errno(mprotect(window, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_errno(try_map(reader, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0), EACCES);
	assert_errno(try_alloc(reader, 8), EROFS);
	assert_errno(try_new_handle(reader, 0, 0), EROFS);
	assert_errno(try_open_end(reader, KPOOL_IOC_OPEN_SENDER), EROFS);
	assert_errno(tell_mock(mock, MOCK_GET_FD, .flags = 2), EINVAL);
}

static int try_attach(const char *name, unsigned int flags, uint64_t hold_cap)
{
	struct kpool_ioc_open arg = ARG(open, .flags = KPOOL_OPEN_ATTACH | KPOOL_OPEN_OWNER | flags,
					.hold_cap = hold_cap);

	snprintf(arg.name, sizeof(arg.name), "%s", name);
	return try_open(&arg);
}

TEST(the_drivers_hold_cap_binds_every_handle)
{
	int mock = new_mock(MOCK(.name = "capped", .reserve = RESERVE, .hold_cap = 2 * FRAME));
	struct kpool *pool = adopt_handle(mock, KPOOL_HANDLE_READ_ONLY);
	struct kpool_channel *frames = subscribe(pool);
	struct kpool_message message;

	assert_int_equal(info_of(try_attach("capped", 0, 0)).hold_cap, 2 * FRAME);
	assert_int_equal(info_of(try_attach("capped", 0, MIB)).hold_cap, 2 * FRAME);
	assert_int_equal(info_of(try_attach("capped", 0, PAGE)).hold_cap, PAGE);
	assert_errno(kpool_new_handle(pool, KPOOL_HANDLE_READ_ONLY, MIB), EPERM);

	send_frames(mock, 100, FRAME);
	message = next_frame(frames);
	assert_int_equal(message.missed, 98);
	assert_errno(kpool_export(pool, &message.ref, 0), EDQUOT);
	assert_int_equal(heap_info(pool).cells, 2);
}

TEST(the_mode_and_the_group_say_who_may_attach)
{
	static const struct {
		uint32_t mode;
		uid_t user;
		int reading, writing;
	} cases[] = {
		{ 0, ALICE, EACCES, EACCES },	 { 0640, ALICE, 0, EACCES }, { 0660, ALICE, 0, 0 },
		{ 0660, CAROL, EACCES, EACCES }, { 0664, CAROL, 0, EACCES }, { 0666, CAROL, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int mock = new_mock(MOCK(.name = "guarded", .mode = cases[i].mode, .group = TEAM));

		note("case %zu", i);
		close(assert_ok(try_attach("guarded", 0, 0)));
		if (as_user(cases[i].user)) {
			assert_errno(try_attach("guarded", KPOOL_OPEN_READ_ONLY, 0),
				     cases[i].reading);
			assert_errno(try_attach("guarded", 0, 0), cases[i].writing);
			assert_errno(
				call(fresh_handle(), KPOOL_IOC_UNLINK,
				     &ARG(unlink, .flags = KPOOL_OPEN_OWNER, .name = "guarded")),
				EPERM);
			_exit(0);
		}
		close(mock);
	}
}

TEST(the_name_is_roots_in_the_first_namespace_whoever_loads_the_driver)
{
	struct kpool_ioc_open own =
		ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL, .name = "first");
	int mock = assert_sys(open(MOCK_DEVICE, O_RDWR));

	if (in_child()) {
		assert_sys(unshare(CLONE_NEWIPC));
		become(ALICE);
		assert_ok(call(mock, MOCK_CREATE, MOCK(.name = "first", .mode = 0666)));
		assert_errno(try_attach("first", 0, 0), ENOENT);
		_exit(0);
	}
	assert_int_equal(info_of(assert_ok(try_attach("first", 0, 0))).owner, ROOT);
	assert_errno(try_open(&own), EEXIST);
	if (as_user(ALICE)) {
		assert_ok(try_open(&own));
		_exit(0);
	}
	close(mock);
	assert_errno(try_attach("first", 0, 0), ENOENT);
	open_heap(own);
	assert_errno(try_open_mock(MOCK(.name = "first")), EEXIST);
}

/* Cells */

TEST(neither_side_can_take_the_others_cells)
{
	int mock = new_mock(MOCK()), writer = bare_handle(mock, 0);
	int sender = assert_ok(try_open_end(writer, KPOOL_IOC_OPEN_SENDER));

	for (uint64_t size = 16; size <= MIB; size *= 16) {
		uint64_t theirs = drivers_cell(mock, size), ours = alloc(writer, size);
		struct kpool_ioc_ref kept = new_kept(writer, size);
		struct kpool_ioc_info before = info_of(writer);

		note("%" PRIu64 " bytes", size);
		assert_errno(try_free(writer, theirs), EPERM);
		assert_errno(try_share(writer, theirs, 0, NULL), EPERM);
		assert_errno(try_grow(writer, theirs, 2 * size), EPERM);
		assert_errno(try_send(writer, sender, theirs), EPERM);
		assert_errno(try_lookup(writer, theirs, 0, NULL), ESTALE);
		assert_errno(call(writer, KPOOL_IOC_FREE_KEPT, &ARG(free, .offset = theirs)),
			     EINVAL);
		assert_errno(tell_mock(mock, MOCK_FREE, .offset = ours), EINVAL);
		assert_errno(tell_mock(mock, MOCK_FREE, .offset = kept.offset), EINVAL);
		assert_errno(tell_mock(mock, MOCK_SEND, .offset = ours), EINVAL);
		assert_errno(tell_mock(mock, MOCK_EXPORT, .offset = ours), EINVAL);
		assert_unchanged(writer, &before);

		assert_ok(call_plain(writer, KPOOL_IOC_GC_BEGIN));
		assert_int_equal(try_sweep(writer), 1);
		assert_ok(tell_mock(mock, MOCK_FREE, .offset = theirs));
		assert_ok(try_free(writer, ours));
	}
}

/* Leaves the page allocator's most recent pages dirty. */
static void dirty_free_memory(size_t bytes)
{
	unmap(filled(scratch(bytes), bytes, 'x'));
}

TEST(a_process_sees_only_zeroes_in_new_pages)
{
	int mock, writer;
	char *window;

	dirty_free_memory(8 * MIB);
	mock = new_mock(MOCK(.reserve = 2 * MIB + PAGE));
	writer = bare_handle(mock, 0);
	window = map_window(writer);
	assert_true(is_zero(window + alloc(writer, 2 * MIB + PAGE), 2 * MIB + PAGE));
	for (uint64_t size = 300; size < 4 * MIB; size *= 10)
		assert_true(is_zero(window + alloc(writer, size), size));
}

TEST(the_driver_has_a_message_until_it_lets_go)
{
	int mock = new_mock(MOCK());
	struct kpool *pool = adopt_handle(mock, 0);

	for (size_t size = 3; size < 4 * MIB; size *= 100) {
		struct mock_call message = { 0 };

		if (in_child()) {
			struct kpool_channel *requests;

			assert_zero(kpool_channel_open(&requests, pool, MOCK_IN, NULL));
			assert_int_equal(
				kpool_channel_send(requests,
						   filled(kpool_alloc(pool, size), size, 'p'), size,
						   0),
				1);
			_exit(0);
		}
		assert_int_equal(call(mock, MOCK_RECEIVE, &message), 'p');
		assert_int_equal(message.size, size);
		assert_errno(tell_mock(mock, MOCK_RECEIVE), EPIPE);
		assert_int_equal(live_cells(pool), 1);
		assert_true(all_bytes_are(kpool_pointer(pool, message.offset), size, 'p'));
		assert_ok(tell_mock(mock, MOCK_RELEASE));
		assert_zero(live_cells(pool));
	}
}

TEST(a_dma_buf_maps_the_drivers_cell_as_its_flags_allow)
{
	int mock = new_mock(MOCK()), reader = bare_handle(mock, KPOOL_HANDLE_READ_ONLY);
	uint64_t cell = drivers_cell(mock, 3 * MIB);
	int buffer = assert_ok(tell_mock(mock, MOCK_EXPORT, .offset = cell));
	char *last = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, buffer, 3 * MIB - PAGE);

	assert_ptr_not_equal(last, MAP_FAILED);
	*last = 'p';
	assert_int_equal(map_window(reader)[cell + 3 * MIB - PAGE], 'p');
	assert_errno(try_map(buffer, 2 * PAGE, PROT_READ, MAP_SHARED, 3 * MIB - PAGE), EINVAL);
	assert_errno(try_map(buffer, PAGE, PROT_READ, MAP_PRIVATE, 0), EINVAL);
	close(buffer);
	assert_int_equal(info_of(reader).cells, 1);
	assert_sys(munmap(last, PAGE));
	assert_zero(info_of(reader).cells);

	buffer = assert_ok(tell_mock(mock, MOCK_EXPORT, .offset = drivers_cell(mock, PAGE),
				     .flags = KPOOL_EXPORT_READ_ONLY));
	assert_errno(try_map(buffer, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0), EACCES);
	assert_ok(try_map(buffer, PAGE, PROT_READ, MAP_SHARED, 0));
}

/* The reserve, whatever a reader does */

TEST(an_interrupt_reuses_the_frames_that_have_been_released)
{
	int mock = new_mock(MOCK(.reserve = RESERVE));
	struct kpool *pool = adopt_handle(mock, KPOOL_HANDLE_READ_ONLY);
	struct kpool_channel *frames = subscribe(pool);
	struct table refusals;

	for (uint64_t size = RESERVE; size >= RESERVE / 256; size /= 4) {
		send_frames(mock, RESERVE / size, size);
		assert_zero(tell_mock(mock, MOCK_FRAMES, .count = 1, .size = size));
		for (uint64_t i = 0; i < RESERVE / size; i++) {
			struct kpool_message message = next_frame(frames);

			assert_int_equal(*(const uint64_t *)message.data, i);
			assert_zero(kpool_channel_release(frames, &message));
		}
	}
	open_table(&refusals, "/proc/kpool/refusals");
	assert_true(next_row_of(&refusals, heap_info(pool).id));
	assert_string_equal(text_in(&refusals, "cause"), "reserve");
	assert_int_equal(number_in(&refusals, "limit"), RESERVE);
	fclose(refusals.file);
}

TEST(a_reader_that_hangs_costs_only_the_senders_depth)
{
	int mock = new_mock(MOCK(.reserve = RESERVE, .depth = 3));
	struct kpool *pool = adopt_handle(mock, KPOOL_HANDLE_READ_ONLY);
	struct kpool_channel *hung = subscribe(pool), *idle = subscribe(pool);

	send_frames(mock, 3, FRAME);
	for (int i = 0; i < 3; i++)
		next_frame(hung);
	send_frames(mock, 200, FRAME);
	assert_int_equal(next_frame(idle).missed, 200);
	assert_reserve_serves(mock, RESERVE - 6 * FRAME, FRAME);
}

TEST(a_reader_that_fills_the_heap_leaves_the_reserve_usable)
{
	int mock = new_mock(MOCK(.limit = 2 * RESERVE, .reserve = RESERVE));
	int reader = bare_handle(mock, KPOOL_HANDLE_READ_ONLY), result;

	for (uint32_t depth = KPOOL_DEPTH_MAX; depth; depth /= 2) {
		do
			result = call(reader, KPOOL_IOC_SUBSCRIBE,
				      &ARG(end, .name = "filler", .depth = depth));
		while (!result);
		assert_errno(result, ENOMEM);
	}
	do
		result = try_new_handle(reader, KPOOL_HANDLE_READ_ONLY, 0);
	while (result >= 0);
	assert_errno(result, ENOMEM);

	for (uint64_t size = 64; size <= RESERVE; size *= 8)
		assert_reserve_serves(mock, RESERVE, size);
	assert_reserve_serves(mock, RESERVE, RESERVE);
}

/* Returns the end of a pipe that pins the page of @byte until it is closed. */
static int pin(const void *byte)
{
	int ends[2];

	assert_sys(pipe(ends));
	assert_int_equal(vmsplice(ends[1], &(struct iovec){ (void *)byte, 1 }, 1, 0), 1);
	close(ends[1]);
	return ends[0];
}

TEST(a_reader_that_pins_frames_keeps_none_from_the_driver)
{
	int mock = new_mock(MOCK(.reserve = RESERVE));
	struct kpool *pool = adopt_handle(mock, KPOOL_HANDLE_READ_ONLY);
	struct kpool *departing = adopt_handle(mock, KPOOL_HANDLE_READ_ONLY);
	struct kpool_channel *frames = subscribe(departing);

	send_frames(mock, FRAMES, FRAME);
	for (int i = 0; i < FRAMES; i++) {
		struct kpool_message message = next_frame(frames);

		pin(message.data);
		if (i % 2)
			assert_non_null(kpool_hold(departing, &message.ref));
	}
	close_now(departing);
	assert_zero(heap_info(pool).cells);
	assert_reserve_serves(mock, RESERVE, FRAME);
}

TEST(a_page_that_a_dead_writer_pins_waits_where_it_is)
{
	int mock = new_mock(MOCK(.reserve = FRAME));
	int writer = bare_handle(mock, 0), reader = new_reader(writer), pipe_end;
	uint64_t cell = alloc(writer, FRAME), frame_number = frame_number_of(mock, cell);

	pipe_end = pin(map_window(writer) + cell);
	close(writer);
	assert_int_equal(info_of(reader).pinned, FRAME);
	assert_zero(tell_mock(mock, MOCK_BURST, .count = 1, .size = FRAME));
	close(pipe_end);
	assert_eventually(!info_of(reader).pinned);
	assert_int_equal(drivers_cell(mock, FRAME), cell);
	assert_int_equal(frame_number_of(mock, cell), frame_number);
	assert_int_equal(map_window(reader)[cell], 'd');
}

/* The kernel reports that it could not take the page out of its file. */
static void poison(char *byte)
{
	assert_errno(try_poison(byte), EBUSY);
}

TEST(a_poisoned_page_stays_put_and_is_not_handed_out, .only_in = "machine")
{
	static const uint64_t reserves[] = { 0, RESERVE, 4 * MIB };

	for (size_t i = 0; i < ARRAY_SIZE(reserves); i++) {
		int mock = new_mock(MOCK(.reserve = reserves[i])), writer = bare_handle(mock, 0);
		uint64_t cell = drivers_cell(mock, FRAME), page = roundup(cell, PAGE) + PAGE;
		uint64_t frame_number = frame_number_of(mock, page), next;
		char *window = map_window(writer);

		note("a reserve of %" PRIu64, reserves[i]);
		track_heap(info_of(writer).id);
		poison(window + page);
		assert_int_equal(read_signal(window + page), SIGBUS);
		assert_int_equal(frame_number_of(mock, page), frame_number);
		assert_int_equal(window[cell], 'd');
		assert_ok(tell_mock(mock, MOCK_FREE, .offset = cell));
		next = drivers_cell(mock, FRAME);
		assert_true(page - next >= FRAME && all_bytes_are(window + next, FRAME, 'd'));
		assert_true(page - alloc(writer, FRAME) >= FRAME);

		cell = drivers_cell(mock, PAGE);
		poison(window + cell);
		assert_errno(tell_mock(mock, MOCK_EXPORT, .offset = cell), EHWPOISON);
		assert_ok(tell_mock(mock, MOCK_FREE, .offset = cell));
		release_heaps();
	}
}

TEST(the_kernel_cannot_migrate_a_drivers_page, .only_in = "machine")
{
	int mock = new_mock(MOCK());
	char *window = map_window(bare_handle(mock, 0));
	uint64_t cell = drivers_cell(mock, PAGE), frame_number = frame_number_of(mock, cell);

	assert_sys_errno(madvise(window + cell, PAGE, MADV_SOFT_OFFLINE), EBUSY);
	assert_sys(madvise(window + cell, PAGE, MADV_PAGEOUT));
	assert_int_equal(frame_number_of(mock, cell), frame_number);
	window[cell] = 'p';
	assert_true(all_bytes_are(window + cell + 1, PAGE - 1, 'd'));
}

/* The end */

TEST(processes_keep_what_they_have_when_the_driver_unloads)
{
	int mock = new_mock(MOCK(.reserve = RESERVE)), module;
	struct kpool *pool = adopt_handle(mock, 0);
	struct kpool_channel *frames = subscribe(pool);
	char *own = filled(kpool_alloc(pool, FRAME), FRAME, 'p');
	struct kpool_message first, second;

	drivers_cell(mock, MIB);
	for (int i = 0; i < 2; i++)
		assert_int_equal(tell_mock(mock, MOCK_SEND, .offset = drivers_cell(mock, FRAME)),
				 1);
	first = next_frame(frames);
	close(mock);
	assert_sys(syscall(SYS_delete_module, "kpool_mock", O_NONBLOCK));
	module = assert_sys(open(MOCK_FILE, O_RDONLY));
	assert_sys(syscall(SYS_finit_module, module, "", 0));

	assert_int_equal(live_cells(pool), 3);
	second = next_frame(frames);
	assert_errno(kpool_channel_receive(frames, &(struct kpool_message){ 0 }, -1), EPIPE);
	assert_true(all_bytes_are(first.data, FRAME, 'd') && all_bytes_are(own, FRAME, 'p'));
	assert_true(all_bytes_are(second.data, FRAME, 'd'));
	assert_zero(kpool_free(pool, filled(kpool_alloc(pool, 3 * MIB), 3 * MIB, 'p')));
	assert_zero(kpool_free(pool, own));
	close_end(frames);
	assert_zero(live_cells(pool));
	/* The reserve has gone with the driver. */
	assert_in_range(heap_info(pool).usage, 1, RESERVE / 4);
}

int main(int argc, char **argv)
{
	return test_main(argc, argv, &library_fixture);
}
