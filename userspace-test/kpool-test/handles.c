// SPDX-License-Identifier: GPL-2.0
/*
 * What a handle owns, and when it departs; how it travels by dup(), fork() and sockets; and
 * that a read-only one never comes to write.
 */
#include <sys/socket.h>

#include "support/test.h"

TEST(a_private_cell_is_its_handles_alone)
{
	int pool = new_pool(), other = new_writer(pool);
	uint64_t cells[] = { alloc(pool, 16), alloc(pool, MIB) };
	struct kpool_ioc_info before = info_of(pool);

	for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
		assert_errno(try_free(other, cells[i]), EPERM);
		assert_errno(call_array(other, KPOOL_IOC_FREE_ARRAY, &cells[i], 1, NULL), EPERM);
		assert_errno(try_share(other, cells[i], 0, NULL), EPERM);
		assert_errno(try_cell_size(other, cells[i]), EPERM);
		assert_errno(try_lookup(other, cells[i], KPOOL_LOOKUP_HOLD, NULL), ESTALE);
	}
	assert_unchanged(pool, &before);
}

TEST(a_handle_takes_only_its_own_cells_with_it)
{
	int pool = new_pool(), other = new_writer(pool);
	uint64_t mine[200];

	for (size_t i = 0; i < ARRAY_SIZE(mine); i++) {
		uint64_t bytes = random_size(16);

		mine[i] = alloc(pool, bytes);
		alloc(other, bytes);
	}
	close(other);
	assert_int_equal(info_of(pool).cells, ARRAY_SIZE(mine));
	assert_errno(try_free(new_writer(pool), mine[0]), EPERM);
	assert_ok(call_array(pool, KPOOL_IOC_FREE_ARRAY, mine, ARRAY_SIZE(mine), NULL));
}

TEST(a_handle_goes_with_its_last_descriptor_despite_mappings)
{
	int pool = new_pool(), other = new_writer(pool);
	int copy = assert_sys(dup(other));

	*(map_window(other) + alloc(other, 100)) = 1;
	close(other);
	assert_int_equal(info_of(copy).private_cells, 1);
	close(copy);
	assert_int_equal(info_of(pool).handles, 1);
	assert_int_equal(info_of(pool).cells, 0);
}

TEST(a_mapping_does_not_keep_the_first_handle_either)
{
	int pool = new_pool(), reader = new_reader(pool);

	*(map_window(pool) + alloc(pool, 100)) = 1;
	close(pool);
	assert_int_equal(info_of(reader).handles, 1);
	assert_int_equal(info_of(reader).cells, 0);
}

TEST(a_child_shares_a_handle_until_it_makes_its_own)
{
	int pool = new_pool();
	char *window = map_window(pool);
	uint64_t *left_behind = scratch(sizeof(*left_behind));

	if (in_child()) {
		int own = new_writer(pool);

		*left_behind = alloc(pool, 100);
		close(pool);
		fill(window + *left_behind, 100, 1);
		fill(window + alloc(own, MIB), MIB, 2);
		_exit(0);
	}
	assert_int_equal(info_of(pool).cells, 1);
	assert_true(is_filled(window + *left_behind, 100, 1));
	assert_ok(try_free(pool, *left_behind));
}

TEST(new_handles_are_close_on_exec)
{
	assert_int_equal(fcntl(new_writer(new_pool()), F_GETFD), FD_CLOEXEC);
}

TEST(a_passed_handle_admits_a_stranger)
{
	int pool = new_pool(), sockets[2], reader = new_reader(pool);
	struct kpool_ioc_ref frame = new_shared(pool, 5000);

	fill(map_window(pool) + frame.offset, 5000, 1);
	assert_sys(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	send_descriptor(sockets[0], reader);
	close(reader);
	if (as_user(CAROL)) {
		reader = receive_descriptor(sockets[1]);
		assert_ok(try_hold(reader, frame));
		assert_true(is_filled(map_window(reader) + frame.offset, 5000, 1));
		_exit(0);
	}
	assert_int_equal(info_of(pool).handles, 1);
}

static void assert_can_only_read(int reader, struct kpool_ioc_ref root)
{
	char *window = map_window(reader), *page = window + root.offset / PAGE * PAGE;

	assert_int_equal(info_of(reader).handle_flags, KPOOL_HANDLE_READ_ONLY);
	assert_int_equal(root_of(reader).ticket, root.ticket);
	assert_int_equal(try_cell_size(reader, root.offset), root.bytes);
	assert_ok(try_lookup(reader, root.offset, KPOOL_LOOKUP_HOLD, NULL));
	assert_ok(try_drop(reader, root));
	assert_ok(try_check(reader, 0));

	assert_errno(try_alloc(reader, 16), EROFS);
	assert_errno(try_new_handle(reader, 0, 0), EROFS);
	assert_errno(try_map(reader, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0), EACCES);
	assert_errno(try_map(reader, PAGE, PROT_WRITE, MAP_SHARED, 0), EACCES);
	assert_errno(try_map(reader, PAGE, PROT_READ, MAP_PRIVATE, 0), EINVAL);
	assert_sys_errno(mprotect(page, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_int_equal(write_signal(window + root.offset), SIGSEGV);
	assert_true(is_filled(window + root.offset, root.bytes, 1));
}

TEST(no_read_only_handle_can_come_to_write)
{
	int pool = open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "read"));
	int opened_to_read = assert_ok(try_open_device(O_RDONLY));
	struct kpool_ioc_open attach = open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY, "read");
	struct kpool_ioc_ref root = new_kept(pool, 64);

	fill(map_window(pool) + root.offset, root.bytes, 1);
	assert_ok(try_set_root(pool, NO_ROOT, root));

	note("made read-only");
	assert_can_only_read(new_reader(pool), root);
	note("made from a read-only handle");
	assert_can_only_read(new_reader(new_reader(pool)), root);
	note("opened O_RDONLY");
	assert_errno(call(opened_to_read, KPOOL_IOC_OPEN,
			  &ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL)),
		     EROFS);
	assert_ok(call(opened_to_read, KPOOL_IOC_OPEN, &attach));
	assert_can_only_read(opened_to_read, root);
	note("attached read-only");
	attach.flags |= KPOOL_OPEN_READ_ONLY;
	assert_can_only_read(open_heap(attach), root);
}

/* For a memfd, this is how a read-only descriptor becomes a writable one. */
TEST(reopening_through_proc_gives_no_access)
{
	int pool = new_pool();
	const int handles[] = { pool, new_reader(pool) };
	char path[32];

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		int again;

		snprintf(path, sizeof(path), "/proc/self/fd/%d", handles[i]);
		again = open(path, O_RDWR);
		assert_errno(try_map(again, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0),
			     again < 0 ? EBADF : EBADFD);
	}
}
