// SPDX-License-Identifier: MIT
/* Opening, closing and passing handles; heaps that outlive them, and limits that change. */
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>

#include "support/library.h"
#include "support/test.h"

static int lowest_free_descriptor(void)
{
	int fd = dup(STDOUT_FILENO);

	assert_zero(close(fd));
	return fd;
}

static size_t mapped_pages(void)
{
	char text[64] = "";
	int fd = open("/proc/self/statm", O_RDONLY);

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoul(text, NULL, 10);
}

TEST(open_creates_or_attaches)
{
	struct kpool *first, *second;
	char *cell;

	assert_zero(kpool_open(&first, "lib.test-1", NULL));
	assert_zero(kpool_open(&second, "lib.test-1", NULL));
	assert_true(kpool_created(track(first)));
	assert_false(kpool_created(track(second)));
	assert_string_equal(heap_info(second).name, "lib.test-1");
	cell = filled(kpool_alloc(first, 100), 100, 'x');
	assert_true(all_bytes_are(kpool_pointer(second, kpool_offset(first, cell)), 100, 'x'));
}

TEST(open_obeys_flags_and_kind)
{
	const struct kpool_options create = { .flags = KPOOL_OPEN_CREATE };
	struct kpool *heap;

	assert_int_equal(kpool_attach(&heap, "kinds", NULL), -ENOENT);
	assert_int_equal(kpool_open(&heap, "kinds", OPTIONS(.flags = KPOOL_OPEN_ATTACH)), -ENOENT);
	assert_zero(kpool_arena_open(&heap, "kinds", &create));
	track(heap);
	assert_int_equal(kpool_arena_open(&heap, "kinds", &create), -EEXIST);
	assert_null(heap);
	assert_int_equal(kpool_open(&heap, "kinds", NULL), -EMEDIUMTYPE);
	assert_int_equal(kpool_open(&heap, "other", OPTIONS(.flags = 1U << 31)), -EOPNOTSUPP);
	assert_zero(kpool_attach(&heap, "kinds", NULL));
	assert_int_equal(heap_info(track(heap)).kind, KPOOL_KIND_ARENA);
}

TEST(bad_names_are_refused_and_leak_nothing)
{
	int fd = lowest_free_descriptor();
	struct kpool *pool;

	assert_int_equal(kpool_open(&pool, "a/b", NULL), -EINVAL);
	assert_int_equal(kpool_open(&pool, "01234567890123456789012345678901", NULL), -EINVAL);
	assert_int_equal(lowest_free_descriptor(), fd);
	assert_zero(kpool_open(&pool, "0123456789012345678901234567890", NULL));
	track(pool);
}

TEST(options_reach_the_kernel)
{
	struct kpool *pool = open_pool_with(OPTIONS(.limit = 8 * MIB, .reserve = MIB, .mode = 0660,
						    .hold_cap = 5000, .chunk_size = 2 * MIB));
	struct kpool_ioc_info info = heap_info(pool);

	assert_int_equal(info.limit, 8 * MIB);
	assert_int_equal(info.mode, 0660);
	assert_int_equal(info.hold_cap, 5000);
	assert_in_range(kpool_usage(pool), MIB, 3 * MIB);
	assert_non_null(kpool_alloc(pool, MIB));
	assert_non_null(kpool_alloc(pool, 100 * KIB));
	assert_true(kpool_usage(pool) >= 2 * MIB);
	assert_zero(kpool_check_id(info.id));
	assert_int_equal(kpool_check_id(UINT64_MAX), -ENOENT);
	assert_int_equal(kpool_check_id(0), -ENOENT);
}

TEST(close_gives_back_everything)
{
	struct kpool *pool = open_pool(4 * MIB), *other;
	int fd = lowest_free_descriptor();
	size_t pages = 0;

	/* The first round lets malloc set itself up. */
	for (int round = 0; round < 10; round++) {
		other = open_handle(pool, 0, 0);
		assert_non_null(kpool_alloc(other, 100));
		share_new(other, 100, 0);
		close_now(other);
		pages = pages ?: mapped_pages();
	}
	kpool_close(NULL);
	assert_int_equal(heap_info(pool).cells, 0);
	assert_int_equal(lowest_free_descriptor(), fd);
	assert_int_equal(mapped_pages(), pages);
}

TEST(offsets_and_pointers_convert)
{
	struct kpool *pool = open_pool(MIB);
	uint64_t window = heap_info(pool).window;
	char *cell = kpool_alloc(pool, 32), *last = kpool_pointer(pool, window - 1);

	assert_ptr_equal(kpool_pointer(pool, kpool_offset(pool, cell)), cell);
	assert_int_equal(kpool_offset(pool, last), window - 1);
	assert_int_equal(kpool_offset(pool, last + 1), 0);
	assert_int_equal(kpool_offset(pool, NULL), 0);
	assert_int_equal(kpool_offset(pool, &window), 0);
	assert_null(kpool_pointer(pool, 0));
	assert_null(kpool_pointer(pool, window));
	assert_null(kpool_pointer(pool, (UINT64_C(1) << 32) + 16));
}

TEST(calls_of_the_other_kind_are_refused)
{
	struct kpool *pool = open_pool(MIB), *arena = open_arena(MIB);

	assert_null_errno(kpool_arena_alloc(pool, 8), EMEDIUMTYPE);
	assert_int_equal(kpool_arena_reset(pool), -EMEDIUMTYPE);
	assert_null_errno(kpool_alloc(arena, 8), EMEDIUMTYPE);
	assert_int_equal(kpool_free(arena, kpool_arena_alloc(arena, 16)), -EMEDIUMTYPE);
	assert_int_equal(heap_info(pool).cells, 0);
}

TEST(a_read_only_handle_reads_and_holds)
{
	struct kpool *pool = open_pool(MIB), *reader = open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0);
	struct kpool_ref ref = share_new(pool, 100, 0);
	void *cell = kpool_hold(reader, &ref);

	assert_true(all_bytes_are(cell, 100, 's'));
	assert_null_errno(kpool_alloc(reader, 8), EROFS);
	assert_int_equal(kpool_free(reader, cell), -EROFS);
	assert_int_equal(kpool_new_handle(reader, 0, 0), -EROFS);
	reader = open_handle(open_arena(MIB), KPOOL_HANDLE_READ_ONLY, 0);
	assert_null_errno(kpool_arena_alloc(reader, 8), EROFS);
}

TEST(descriptors_are_close_on_exec)
{
	struct kpool *pool = open_pool(MIB), *adopted;
	int fd = kpool_new_handle(pool, 0, 0);

	assert_int_equal(fcntl(kpool_fd(pool), F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_zero(fcntl(fd, F_SETFD, 0));
	assert_zero(kpool_adopt(&adopted, fd));
	assert_int_equal(fcntl(kpool_fd(track(adopted)), F_GETFD), FD_CLOEXEC);
}

TEST(adopt_refuses_other_descriptors)
{
	int null = open("/dev/null", O_RDWR), fresh = open(KPOOL_DEVICE, O_RDWR);
	struct kpool *heap;

	assert_int_equal(kpool_adopt(&heap, null), -ENOTTY);
	assert_int_equal(kpool_adopt(&heap, fresh), -EBADFD);
	assert_int_equal(kpool_adopt(&heap, -1), -EBADF);
	assert_zero(close(null));
	assert_zero(close(fresh));
}

TEST(a_handle_crosses_a_socket)
{
	struct kpool *pool = open_pool(MIB), *received;
	int ends[2];

	assert_zero(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	assert_zero(setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	assert_zero(kpool_send(pool, ends[0], KPOOL_HANDLE_READ_ONLY, 4096));
	assert_zero(kpool_receive(&received, ends[1]));
	assert_int_equal(heap_info(track(received)).id, heap_info(pool).id);
	assert_int_equal(heap_info(received).handle_flags, KPOOL_HANDLE_READ_ONLY);
	assert_int_equal(heap_info(received).hold_cap, 4096);

	assert_int_equal(write(ends[0], "unread", 6), 6);
	close(ends[1]);
	assert_int_equal(kpool_send(pool, ends[0], 0, 0), -EPIPE);
	assert_int_equal(kpool_receive(&received, ends[0]), -EPIPE);
	assert_int_equal(kpool_receive(&received, ends[0]), -EPIPE);
	assert_int_equal(heap_info(pool).handles, 2);
	close(ends[0]);
}

static void send_stdout(int socket, size_t copies)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = "";
	struct cmsghdr *rights = (struct cmsghdr *)control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "", 1 },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_SPACE(copies * sizeof(int)),
	};

	rights->cmsg_len = CMSG_LEN(copies * sizeof(int));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), (int[]){ STDOUT_FILENO, STDOUT_FILENO }, 2 * sizeof(int));
	assert_int_equal(sendmsg(socket, &message, 0), 1);
}

TEST(a_wrong_message_leaks_no_descriptor)
{
	static const int errors[] = { -EBADMSG, -ENOTTY, -EBADMSG };
	struct kpool *heap;
	int ends[2], fd;

	assert_zero(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	fd = lowest_free_descriptor();
	for (size_t copies = 0; copies < ARRAY_SIZE(errors); copies++) {
		send_stdout(ends[0], copies);
		assert_int_equal(kpool_receive(&heap, ends[1]), errors[copies]);
		assert_int_equal(lowest_free_descriptor(), fd);
		assert_int_equal(fcntl(fd + 1, F_GETFD), -1);
	}
	close(ends[0]);
	close(ends[1]);
}

TEST(every_errno_has_a_message)
{
	assert_string_equal(kpool_strerror(-EPIPE), strerror(EPIPE));
	assert_string_equal(kpool_strerror(-ENOENT), "No such heap");
	assert_string_equal(kpool_strerror(INT_MIN), "Unknown error");
}

#define PERSISTENT OPTIONS(.flags = KPOOL_OPEN_PERSIST, .limit = MIB)

static const char *lasting_name(void)
{
	static char name[KPOOL_NAME_MAX + 1];

	snprintf(name, sizeof(name), "lasting-%d", getpid());
	return name;
}

TEST(a_persistent_heap_stays_until_it_is_unlinked)
{
	const char *name = lasting_name();
	struct kpool *pool, *successor;
	uint64_t id, offset;

	assert_zero(kpool_open(&pool, name, PERSISTENT));
	id = heap_info(pool).id;
	offset = kpool_offset(pool, memset(kpool_alloc_kept(pool, 8), 'p', 8));
	kpool_close(pool);

	assert_zero(kpool_attach(&pool, name, NULL));
	assert_true(all_bytes_are(kpool_pointer(track(pool), offset), 8, 'p'));
	assert_zero(kpool_unlink(name));
	assert_errno(kpool_unlink(name), ENOENT);
	assert_errno(kpool_unlink_id(id), ENOENT);
	assert_zero(kpool_open(&successor, name, NULL));
	assert_true(kpool_created(track(successor)));
	assert_int_equal(live_cells(pool), 1);
	close_now(pool);
	assert_eventually(!heap_exists(id));
}

TEST(only_a_named_heaps_creator_makes_it_persistent)
{
	struct kpool *pool, *second;
	uint64_t id;

	assert_errno(kpool_open(&pool, NULL, PERSISTENT), EINVAL);
	assert_errno(kpool_attach(&pool, lasting_name(), PERSISTENT), EINVAL);
	assert_errno(kpool_unlink(""), EINVAL);
	assert_errno(kpool_unlink(NULL), EINVAL);
	assert_zero(kpool_open(&pool, lasting_name(), NULL));
	assert_zero(kpool_open(&second, lasting_name(), PERSISTENT));
	id = heap_info(pool).id;
	kpool_close(pool);
	kpool_close(second);
	assert_eventually(!heap_exists(id));
}

TEST(a_limit_can_rise_to_the_window_and_fall_to_the_usage)
{
	struct kpool *pool = open_pool(2 * MIB), *arena = open_arena(2 * MIB);
	void *cell;

	assert_null_errno(kpool_alloc(pool, 5 * MIB), ENOMEM);
	assert_errno(kpool_set_limit(pool, 0), EINVAL);
	assert_errno(kpool_set_limit(pool, 8 * MIB + 1), EINVAL);
	assert_errno(kpool_set_limit(open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0), MIB), EROFS);
	assert_zero(kpool_set_limit(pool, 8 * MIB));
	cell = kpool_alloc(pool, 5 * MIB);
	assert_non_null(cell);
	assert_errno(kpool_set_limit(pool, MIB), EBUSY);
	assert_int_equal(heap_info(pool).limit, 8 * MIB);
	assert_zero(kpool_free(pool, cell));
	assert_zero(kpool_set_limit_id(heap_info(pool).id, MIB));
	assert_null_errno(kpool_alloc(pool, MIB), ENOMEM);

	assert_zero(kpool_set_limit(arena, 4 * MIB));
	assert_non_null(kpool_arena_alloc(arena, 3 * MIB));
	assert_errno(kpool_set_limit(arena, 2 * MIB), EBUSY);
}

TEST(others_can_neither_remove_nor_resize_a_heap, .only_in = "users")
{
	struct kpool *pool;
	uint64_t id;

	assert_zero(kpool_open(&pool, "roots", OPTIONS(.limit = MIB, .mode = 0666)));
	id = heap_info(track(pool)).id;
	if (in_child()) {
		log_in(GUEST_ALICE);
		assert_errno(kpool_unlink("roots"), ENOENT);
		assert_errno(kpool_unlink_id(id), ENOENT);
		assert_errno(call(fresh_handle(), KPOOL_IOC_UNLINK,
				  &ARG(unlink, .flags = KPOOL_OPEN_OWNER, .name = "roots")),
			     EPERM);
		assert_errno(kpool_set_limit(pool, 2 * MIB), EPERM);
		assert_errno(kpool_set_limit_id(id, 2 * MIB), ENOENT);
		_exit(0);
	}
}
