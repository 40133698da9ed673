// SPDX-License-Identifier: MIT
/* Mistakes that share an errno each get a message of their own, and a refusal names its limit. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "channel.h"

#define assert_cause(call, number, words) check_cause(call, number, words, #call)
#define assert_null_cause(call, number, words) \
	check_cause((call) ? 0 : -errno, number, words, #call)

static void check_cause(int64_t result, int number, const char *words, const char *call)
{
	const char *message = kpool_strerror(number);

	note("%s says \"%s\"", call, message);
	assert_int_equal(result, -number);
	assert_non_null(strstr(message, words));
}

static int try_open(const char *name, const struct kpool_options *options)
{
	struct kpool *pool;

	return kpool_open(&pool, name, options);
}

TEST(a_bad_open_names_its_cause)
{
	struct kpool *heap;

	assert_cause(try_open("a/b", NULL), EINVAL, "only letters");
	assert_cause(try_open("01234567890123456789012345678901", NULL), EINVAL, "longer than 31");
	assert_cause(kpool_attach(&heap, NULL, NULL), EINVAL, "name is missing");
	assert_cause(kpool_attach(&heap, "a", OPTIONS(.flags = KPOOL_OPEN_CREATE)), EINVAL,
		     "cannot create");
	assert_cause(try_open(NULL, OPTIONS(.flags = KPOOL_OPEN_PERSIST)), EINVAL, "PERSIST");
	assert_cause(try_open("a", OPTIONS(.flags = KPOOL_OPEN_PERSIST | KPOOL_OPEN_ATTACH)),
		     EINVAL, "PERSIST");
	assert_cause(try_open("a", OPTIONS(.mode = 0700)), EINVAL, "mode");
	assert_cause(try_open("a", OPTIONS(.reserve = KPOOL_ALLOC_MAX + 1)), EINVAL, "over 1 GiB");
	assert_cause(try_open("a", OPTIONS(.limit = MIB, .reserve = 2 * MIB)), EINVAL,
		     "than the limit");
	assert_cause(try_open("a", OPTIONS(.chunk_size = 100)), EINVAL, "chunk size");
	assert_cause(try_open("a", OPTIONS(.group = -1)), EINVAL, "user namespace");
	assert_cause(try_open("a", OPTIONS(.flags = 1U << 31)), EOPNOTSUPP, "flag");
	assert_cause(try_open("a", OPTIONS(.flags = KPOOL_OPEN_CREATE | KPOOL_OPEN_READ_ONLY)),
		     EROFS, "create");
	assert_cause(try_open("a", OPTIONS(.flags = KPOOL_OPEN_CREATE, .owner = CAROL)), EPERM,
		     "another user");
	if (geteuid())
		assert_cause(try_open("a", OPTIONS(.group = TEAM)), EPERM, "not in the group");
	assert_cause(kpool_unlink("a b"), EINVAL, "only letters");
	assert_cause(kpool_unlink(NULL), EINVAL, "name is missing");
	assert_cause(kpool_adopt(&heap, STDIN_FILENO), ENOTTY, "not a kpool handle");
}

TEST(a_bad_allocation_names_its_cause)
{
	struct kpool *pool = open_pool(4 * MIB), *arena = open_arena(MIB);

	assert_null_cause(kpool_alloc(pool, 0), EINVAL, "size is 0");
	assert_null_cause(kpool_alloc_aligned(pool, 8, 24), EINVAL, "alignment is");
	assert_null_cause(kpool_alloc_kept(pool, 0), EINVAL, "size is 0");
	assert_null_cause(kpool_alloc_wait(pool, 8, -2), EINVAL, "timeout");
	assert_null_cause(kpool_realloc(pool, kpool_alloc(pool, 8), 0), EINVAL, "size is 0");
	assert_null_cause(kpool_arena_alloc_aligned(arena, 8, 0), EINVAL, "alignment is");
	assert_null_cause(kpool_arena_alloc(arena, 0), EINVAL, "size is 0");
	assert_null_cause(kpool_handle_of(&pool), EINVAL, "no window");
	assert_null_cause(kpool_alloc(arena, 8), EMEDIUMTYPE, "is an arena, where");
	assert_null_cause(kpool_arena_alloc(pool, 8), EMEDIUMTYPE, "is a pool, where");
}

TEST(a_bad_cell_names_its_cause)
{
	struct kpool *pool = open_pool(16 * MIB), *other = open_handle(pool, 0, 0);
	char *small = kpool_alloc(pool, 100), *large = kpool_alloc(pool, MIB);
	void *shared = kpool_pointer(pool, share_new(pool, 100, 0).offset);
	void *foreign = kpool_pointer(pool, kpool_offset(other, kpool_alloc(other, 100)));
	struct kpool_ref ref;

	assert_cause(kpool_free(pool, shared), EINVAL, "shared or kept");
	assert_cause(kpool_free(pool, foreign), EINVAL, "another handle's");
	assert_cause(kpool_free(pool, kpool_alloc_kept(pool, 100)), EINVAL, "shared or kept");
	assert_cause(kpool_free(other, small), EINVAL, "outside");
	assert_cause(kpool_free(pool, small + 1), EINVAL, "inside a cell");
	assert_cause(kpool_free_kept(pool, small), EINVAL, "is private");
	assert_cause(kpool_free(pool, small + 32), EINVAL, "inside a cell");
	assert_cause(kpool_share(pool, NULL, 0, &ref), EINVAL, "NULL");
	assert_cause(kpool_cell_size(pool, large + 64), EINVAL, "inside a cell");
	assert_null_cause(kpool_realloc(pool, shared, 200), EINVAL, "shared or kept");
	assert_zero(kpool_free(pool, small));
	assert_zero(kpool_free(pool, large));
	assert_cause(kpool_free(pool, small), EINVAL, "freed already");
	assert_cause(kpool_free(pool, large), EINVAL, "freed already");
}

TEST(a_bad_end_names_its_cause)
{
	const struct kpool_channel_options unsized = { .depth = 1 };
	struct kpool *pool = open_pool(4 * MIB);
	struct kpool_channel *end;

	assert_cause(kpool_channel_open(&end, pool, "a/b", NULL), EINVAL, "only letters");
	assert_cause(kpool_channel_open(&end, pool, NULL, NULL), EINVAL, "name is missing");
	assert_cause(kpool_channel_open(&end, pool, "a", &unsized), EINVAL, "options' size");
	assert_cause(kpool_channel_open(&end, pool, "a", END_OPTIONS(.depth = 4097)), EINVAL,
		     "depth");
	assert_cause(kpool_channel_open(&end, pool, "a", END_OPTIONS(.subscribers = 1025)), EINVAL,
		     "at most 1024");
	assert_cause(kpool_channel_subscribe(&end, pool, "a", END_OPTIONS(.subscribers = 1)),
		     EINVAL, "Only a sender");
}

TEST(a_bad_message_names_its_cause)
{
	struct kpool *pool = open_pool(4 * MIB);
	struct kpool_channel *sender = sender_on(pool, NULL);
	struct kpool_channel *subscriber =
		subscriber_on(pool, END_OPTIONS(.depth = 1, .bytes = KIB));
	struct kpool_message message;
	void *cell = kpool_alloc(pool, 64);

	assert_cause(kpool_channel_send(sender, cell, 65, 0), EINVAL, "length");
	assert_cause(kpool_channel_send(sender, cell, 64, -2), EINVAL, "timeout");
	assert_cause(kpool_channel_send(subscriber, cell, 64, 0), EBADF, "cannot send");
	assert_cause(kpool_channel_receive(sender, &message, 0), EBADF, "cannot receive");
	assert_cause(kpool_channel_receive(subscriber, &message, 0), EAGAIN, "No message");
	assert_cause(send_number(sender, pool, 1, 2 * KIB, 0), EDQUOT, "cell alone");
	assert_int_equal(kpool_channel_send(sender, cell, 64, 0), 1);
	assert_cause(kpool_channel_send(sender, cell, 64, 0), EINVAL, "has been sent");
	assert_cause(send_number(sender, pool, 1, 64, 0), EAGAIN, "subscriber is full");
	assert_zero(kpool_channel_receive(subscriber, &message, 0));
	assert_zero(kpool_channel_release(subscriber, &message));
	assert_cause(kpool_channel_release(subscriber, &message), EINVAL, "released already");
	close_end(sender);
	assert_cause(kpool_channel_receive(subscriber, &message, 0), EPIPE, "last sender");
	close_now(pool);
	assert_cause(kpool_channel_fd(subscriber), EBADF, "went with its handle");
}

TEST(what_is_in_the_way_is_named)
{
	struct kpool *pool = open_pool(4 * MIB), *arena = open_arena(MIB);
	struct kpool_ref none = { 0 }, root = share_new(pool, MIB, 0);

	assert_zero(kpool_set_root(pool, &none, &root));
	assert_cause(kpool_unkeep(pool, &root), EBUSY, "root cannot");
	assert_zero(kpool_gc_begin(pool));
	assert_cause(kpool_gc_begin(pool), EBUSY, "running already");
	assert_cause(kpool_set_limit(pool, MIB / 2), EBUSY, "holds too much");
	assert_cause(kpool_set_limit(pool, 0), EINVAL, "limit is 0");
	assert_cause(kpool_set_limit(pool, 17 * MIB), EINVAL, "window");
	assert_cause(kpool_set_root(arena, &none, &root), EINVAL, "ticket 0");
	assert_cause(kpool_arena_rewind(arena, 12345), ESTALE, "rewound");
	open_handle(arena, 0, 0);
	assert_cause(kpool_arena_reset(arena), EBUSY, "writable handle");
	assert_cause(kpool_send(pool, -1, 0, 0), EBADF, "socket");
}

TEST(the_handles_own_limits_are_named)
{
	struct kpool *pool = open_pool(4 * MIB), *capped = open_handle(pool, 0, 8 * KIB);
	struct kpool_ref ref = share_new(pool, 16 * KIB, 0);

	assert_null_cause(kpool_alloc(pool, 5 * MIB), ENOMEM, "heap's limit of 4 MiB");
	assert_null_cause(kpool_alloc(pool, KPOOL_ALLOC_MAX + 1), ENOMEM, "allocation of 1 GiB");
	assert_null_cause(kpool_alloc_kept(pool, 5 * MIB), ENOMEM, "heap's limit of 4 MiB");
	assert_null_cause(kpool_arena_alloc(open_arena(MIB), MIB), ENOMEM, "limit of 1 MiB");
	assert_non_null(kpool_alloc(pool, 3 * MIB));
	assert_null_cause(kpool_alloc_wait(pool, 2 * MIB, 0), EAGAIN, "heap's limit of 4 MiB");
	assert_null_cause(kpool_alloc_wait(pool, 2 * MIB, 1), ETIMEDOUT, "heap's limit of 4 MiB");
	assert_null_cause(kpool_hold(capped, &ref), EDQUOT, "hold cap of 8 KiB");
	assert_cause(kpool_new_handle(capped, 0, KIB), EPERM, "another cap");
	if (in_child()) {
		assert_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
		while (dup(STDIN_FILENO) >= 0)
			continue;
		assert_cause(kpool_new_handle(pool, 0, 0), EMFILE, "ulimit -n");
		assert_cause(try_open(NULL, NULL), EMFILE, "ulimit -n");
		_exit(0);
	}
}

TEST(the_machines_limits_are_named, .only_in = "users")
{
	struct kpool *pool;

	set_parameter("heap_limit", 64 * MIB);
	set_parameter("user_limit", 8 * MIB);
	assert_cause(try_open(NULL, OPTIONS(.reserve = 9 * MIB)), ENOMEM, "user_limit of 8 MiB");
	pool = open_pool(32 * MIB);
	assert_null_cause(kpool_alloc(pool, 9 * MIB), ENOMEM, "user_limit of 8 MiB");
	set_parameter("total_limit", 4 * MIB);
	assert_null_cause(kpool_alloc(pool, 5 * MIB), ENOMEM, "total_limit of 4 MiB");
	assert_cause(kpool_set_limit(pool, 65 * MIB), EPERM, "heap_limit of 64 MiB");
	if (as_user(BOB)) {
		assert_cause(kpool_set_limit(pool, MIB), EPERM, "creator");
		_exit(0);
	}
	set_parameter("user_handles", 1);
	assert_cause(try_open(NULL, NULL), EMFILE, "user_handles of 1 ");
}

/* With a limit as large as the window, the offsets run out before the memory does. */
TEST(a_window_with_no_gap_is_named)
{
	struct kpool *pool = open_pool(2 * MIB);
	void *cells[32];
	size_t count = 0;

	assert_zero(kpool_set_limit(pool, 8 * MIB));
	while (count < ARRAY_SIZE(cells) && (cells[count] = kpool_alloc(pool, 256 * KIB)))
		count++;
	for (size_t i = 0; i < count; i += 2)
		assert_zero(kpool_free(pool, cells[i]));
	assert_zero(kpool_trim(pool));
	assert_null_cause(kpool_alloc(pool, 3 * MIB), ENOMEM,
			  "No gap is large enough in the heap's window of 8 MiB");
}

/*
 * Heaps leave alone what lies below the kernel's high watermark. These settings raise that to
 * nine tenths of RAM, which is much quicker than filling it. Others can still take most of it.
 */
TEST(a_real_shortage_is_named, .only_in = "users")
{
	uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE;
	struct kpool *pool = open_pool(ram / 4);
	char kilobytes[24];

	snprintf(kilobytes, sizeof(kilobytes), "%llu", ram / KIB / 10 * 3);
	change_setting("/proc/sys/vm/min_free_kbytes", kilobytes);
	change_setting("/proc/sys/vm/watermark_scale_factor", "3000");
	assert_null_cause(kpool_alloc(pool, ram / 8), ENOMEM, "real shortage");
	restore_machine();
}

TEST(a_missing_or_forbidden_device_is_told_from_the_module_and_the_heap, .only_in = "users")
{
	struct kpool *heap;
	struct stat device;

	assert_zero(kpool_open(&heap, "secret", NULL));
	track(heap);
	assert_sys(stat(KPOOL_DEVICE, &device));
	if (in_child()) {
		assert_sys(unshare(CLONE_NEWNS));
		assert_sys(mount(NULL, "/dev", NULL, MS_PRIVATE, NULL));
		assert_sys(mount("none", "/dev", "tmpfs", 0, NULL));
		assert_cause(try_open(NULL, NULL), ENODEV, "is loaded, but /dev/kpool is missing");
		assert_sys(mknod(KPOOL_DEVICE, S_IFCHR | 0644, device.st_rdev));
		log_in(GUEST_CAROL);
		assert_cause(try_open(NULL, NULL), EACCES, "join group kpool");
		assert_cause(try_open("secret",
				      OPTIONS(.flags = KPOOL_OPEN_READ_ONLY | KPOOL_OPEN_OWNER)),
			     EACCES, "heap's mode does not");
		_exit(0);
	}
}

TEST(finding_a_cause_leaves_the_programs_record_locks_alone, .only_in = "users")
{
	struct flock lock = { .l_type = F_WRLCK };
	const int highest = 63;

	open_pool(MIB);
	set_parameter("user_handles", 1);
	if (in_child()) {
		assert_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ highest + 1, highest + 1 }));
		assert_sys(dup2(memfd_create("locked", 0), highest));
		assert_sys(fcntl(highest, F_SETLK, &lock));
		assert_cause(try_open(NULL, NULL), EMFILE, "user_handles of 1 ");
		/* A lock of the process stands in the way of an open file's. */
		assert_sys(fcntl(highest, F_OFD_GETLK, &lock));
		assert_int_equal(lock.l_type, F_WRLCK);
		_exit(0);
	}
}

TEST(the_cgroup_that_refuses_is_named, .only_in = "users")
{
	create_cgroup(16 * MIB);
	if (in_child()) {
		enter_cgroup();
		assert_null_cause(kpool_alloc(open_pool(64 * MIB), 32 * MIB), ENOMEM,
				  "memory.max of 16 MiB in cgroup /kpool");
		_exit(0);
	}
}

TEST(a_limit_that_is_not_as_asked_is_noticed)
{
	uint64_t most = parameter("heap_limit");
	struct kpool *pool;

	assert_zero(kpool_open(&pool, "noticed", OPTIONS(.limit = 4 * MIB)));
	assert_null(kpool_limit_notice(track(pool)));
	assert_zero(kpool_open(&pool, "noticed", NULL));
	assert_null(kpool_limit_notice(track(pool)));
	assert_zero(kpool_open(&pool, "noticed", OPTIONS(.limit = 5000000)));
	assert_non_null(strstr(kpool_limit_notice(track(pool)),
			       "4 MiB was kept in place of 5000000 bytes"));
	assert_null(kpool_limit_notice(open_pool(5000000)));
	assert_true(most < UINT64_C(1) << 40);
	assert_non_null(
		strstr(kpool_limit_notice(open_pool(UINT64_C(1) << 40)), "lowered from 1 TiB"));
}

static void *fail_in_another_way(void *pool)
{
	require(!kpool_alloc(pool, 0));
	require(!kpool_alloc(pool, 2 * MIB));
	return (void *)kpool_strerror(errno);
}

TEST(a_cause_is_its_threads_and_its_message_lasts)
{
	struct kpool *pool = open_pool(MIB);
	const char *theirs;

	assert_errno(try_open("a/b", NULL), EINVAL);
	theirs = join_thread(start_thread(fail_in_another_way, pool));
	assert_non_null(strstr(kpool_strerror(EINVAL), "only letters"));
	assert_null_cause(kpool_alloc(open_pool(2 * MIB), 3 * MIB), ENOMEM, "2 MiB");
	assert_non_null(strstr(kpool_strerror(EINVAL), "Invalid name, size"));
	assert_string_equal(theirs, "Past the heap's limit of 1 MiB");
}
