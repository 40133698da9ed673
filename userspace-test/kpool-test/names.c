// SPDX-License-Identifier: GPL-2.0
/*
 * Creating and attaching. A name belongs to a user and an IPC namespace, and lasts as long as
 * its heap. The heap's group and mode say who else may attach.
 */
#include <sched.h>

#include "support/test.h"

#define EITHER (KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH)

static int open_and_close(struct kpool_ioc_open arg)
{
	int fd = try_open(&arg);

	return fd < 0 ? fd : close(fd);
}

static int try_named(uint32_t flags, uint32_t kind)
{
	return open_and_close(open_arg(flags, kind, "name"));
}

static int try_attach_to(uid_t owner, uint32_t flags)
{
	struct kpool_ioc_open arg =
		open_arg(KPOOL_OPEN_ATTACH | KPOOL_OPEN_OWNER | flags, KPOOL_KIND_ANY, "name");

	arg.owner = owner;
	return open_and_close(arg);
}

TEST(attach_finds_what_create_made)
{
	for_each_kind(kind) {
		struct kpool_ioc_open made = open_arg(EITHER, kind, "name"), again = made;
		struct kpool_ioc_open found = open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY, "name");
		int creator, newcomer;
		uint64_t offset;

		assert_errno(try_named(KPOOL_OPEN_ATTACH, kind), ENOENT);
		creator = assert_ok(try_open(&made));
		assert_int_equal(made.created, 1);
		again.limit = MIB;
		close(assert_ok(try_open(&again)));
		assert_int_equal(again.created, 0);
		assert_int_equal(again.window, made.window);

		newcomer = assert_ok(try_open(&found));
		assert_int_equal(found.kind, kind);
		assert_int_equal(found.id, made.id);
		assert_string_equal(info_of(newcomer).name, made.name);
		offset = alloc(creator, 100);
		fill(map_window(creator) + offset, 100, 1);
		assert_true(is_filled(map_window(newcomer) + offset, 100, 1));
		release_heaps();
	}
}

TEST(a_name_has_one_heap_of_one_kind)
{
	open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "name"));
	for_each_kind(kind)
		assert_errno(try_named(KPOOL_OPEN_CREATE, kind), EEXIST);
	assert_errno(try_named(KPOOL_OPEN_ATTACH, KPOOL_KIND_ARENA), EMEDIUMTYPE);
	assert_errno(try_named(EITHER, KPOOL_KIND_ARENA), EMEDIUMTYPE);
	assert_errno(open_and_close(open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY, "nam")), ENOENT);
	assert_errno(open_and_close(open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY, "Name")), ENOENT);
}

TEST(a_name_lasts_until_the_last_handle_and_mapping_go)
{
	struct kpool_ioc_open arg = open_arg(EITHER, KPOOL_KIND_POOL, "name");
	int pool = open_heap(arg);
	struct kpool_ioc_ref kept = new_kept(pool, 100);
	uint64_t id = info_of(pool).id;
	char *window = map_window(pool);

	close(pool);
	pool = open_heap(arg);
	assert_true(is_alive(pool, kept));
	close(pool);
	unmap(window);
	assert_errno(try_named(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY), ENOENT);
	assert_true(info_of(open_heap(arg)).id > id);
}

TEST(names_are_short_and_plain)
{
	const char *allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL, "");
	size_t length = strlen(arg.name);
	int fresh = fresh_handle();

	for (int byte = 1; byte < 256; byte++) {
		note("byte %d", byte);
		arg.name[length] = byte;
		assert_errno(call(fresh, KPOOL_IOC_OPEN, &arg),
			     strchr(allowed, byte) ? ENOENT : EINVAL);
	}
	arg.flags = KPOOL_OPEN_CREATE;
	assert_errno(open_and_close(arg), EINVAL);
	memset(arg.name + length, 'x', sizeof(arg.name) - length);
	assert_errno(open_and_close(arg), EINVAL);
	arg.name[KPOOL_NAME_MAX] = '\0';
	assert_string_equal(info_of(open_heap(arg)).name, arg.name);
}

TEST(bytes_after_a_name_mean_nothing)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "name");

	arg.name[KPOOL_NAME_MAX - 1] = '\n';
	assert_int_equal(info_of(open_heap(arg)).name[KPOOL_NAME_MAX - 1], '\0');
	assert_ok(try_named(KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL));
}

TEST(anonymous_heaps_cannot_be_found)
{
	assert_int_not_equal(info_of(new_pool()).id, info_of(new_pool()).id);
	assert_errno(open_and_close(open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL, NULL)), EINVAL);
	assert_errno(open_and_close(open_arg(EITHER, KPOOL_KIND_POOL, NULL)), EINVAL);
}

TEST(bad_options_leave_the_handle_fresh)
{
#define CREATE(...) ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL, __VA_ARGS__)
	struct kpool_ioc_open bad[] = {
		open_arg(0, KPOOL_KIND_POOL, "name"),
		open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ANY, "name"),
		open_arg(EITHER, KPOOL_KIND_ANY, "name"),
		open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ARENA + 1, "name"),
		open_arg(KPOOL_OPEN_ATTACH, UINT32_MAX, "name"),
		CREATE(.mode = 0700),
		CREATE(.mode = 04600),
		CREATE(.mode = 1U << 16),
		CREATE(.limit = MIB, .reserve = MIB + 1),
		CREATE(.reserve = UINT64_MAX),
		CREATE(.chunk_size = PAGE - 1),
		CREATE(.chunk_size = KPOOL_ALLOC_MAX + 1),
		CREATE(.chunk_size = (1ULL << 32) + PAGE),
	};
	int fresh = fresh_handle();

	assert_errno(try_named(KPOOL_OPEN_CREATE | KPOOL_OPEN_READ_ONLY, KPOOL_KIND_POOL), EROFS);
	assert_errno(call(fresh, KPOOL_IOC_OPEN, &CREATE(.limit = 1)), ENOMEM);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		note("option set %zu", i);
		assert_errno(call(fresh, KPOOL_IOC_OPEN, &bad[i]), EINVAL);
	}
	assert_ok(call(fresh, KPOOL_IOC_OPEN, &CREATE(.limit = MIB)));
#undef CREATE
}

TEST(a_creation_whose_reply_faults_leaves_no_heap)
{
	struct kpool_ioc_open *arg = scratch(PAGE);

	*arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "name");
	assert_sys(mprotect(arg, PAGE, PROT_READ));
	assert_errno(call(fresh_handle(), KPOOL_IOC_OPEN, arg), EFAULT);
	assert_errno(try_named(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY), ENOENT);
}

TEST(each_user_has_names_of_their_own)
{
	open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "name"));
	if (as_user(ALICE)) {
		struct kpool_ioc_open arg =
			open_arg(KPOOL_OPEN_CREATE | KPOOL_OPEN_OWNER, KPOOL_KIND_ARENA, "name");
		struct kpool_ioc_info info;

		assert_errno(try_named(KPOOL_OPEN_ATTACH, KPOOL_KIND_ANY), ENOENT);
		arg.owner = BOB;
		assert_errno(open_and_close(arg), EPERM);
		arg.owner = ALICE;
		info = info_of(open_heap(arg));
		assert_int_equal(info.owner, ALICE);
		assert_int_equal(info.group, ALICE);
		assert_int_equal(info.mode, 0600);
		_exit(0);
	}
}

TEST(a_heap_goes_only_to_a_group_of_its_creator)
{
	struct kpool_ioc_open arg =
		open_arg(KPOOL_OPEN_CREATE | KPOOL_OPEN_GROUP, KPOOL_KIND_POOL, NULL);

	arg.group = TEAM;
	if (as_user(CAROL)) {
		assert_errno(open_and_close(arg), EPERM);
		_exit(0);
	}
	assert_int_equal(info_of(open_heap(arg)).group, TEAM);
	arg.group = UINT32_MAX;
	assert_errno(open_and_close(arg), EINVAL);
}

static void assert_access(uid_t user, const char *access)
{
	if (as_user(user)) {
		assert_errno(try_attach_to(ALICE, KPOOL_OPEN_READ_ONLY),
			     access[0] == 'r' ? 0 : EACCES);
		assert_errno(try_attach_to(ALICE, 0), access[1] == 'w' ? 0 : EACCES);
		_exit(0);
	}
}

TEST(the_mode_decides_who_attaches)
{
	static const struct {
		uint32_t mode;
		const char *member, *stranger;
	} cases[] = {
		{ 0, "--", "--" },    { 0640, "r-", "--" }, { 0660, "rw", "--" },
		{ 0622, "--", "--" }, { 0664, "rw", "r-" }, { 0606, "--", "rw" },
	};

	require_root();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kpool_ioc_open arg =
			open_arg(KPOOL_OPEN_CREATE | KPOOL_OPEN_GROUP, KPOOL_KIND_POOL, "name");
		int fd = fresh_handle();

		note("mode %#o", cases[i].mode);
		arg.group = TEAM;
		arg.mode = cases[i].mode;
		if (as_user(ALICE)) {
			assert_ok(call(fd, KPOOL_IOC_OPEN, &arg));
			assert_ok(try_attach_to(ALICE, 0));
			_exit(0);
		}
		assert_int_equal(info_of(fd).mode, cases[i].mode | 0600);
		assert_access(BOB, cases[i].member);
		assert_access(CAROL, cases[i].stranger);
		assert_ok(try_attach_to(ALICE, 0));
		close(fd);
	}
}

TEST(each_ipc_namespace_has_names_of_its_own)
{
	struct kpool_ioc_open create = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "contained");
	struct kpool_ioc_open attach = open_arg(KPOOL_OPEN_ATTACH, KPOOL_KIND_POOL, "contained");
	uint64_t outer;

	require_root();
	skip_unless(!access("/proc/self/ns/ipc", F_OK), "IPC namespaces");
	outer = info_of(open_heap(create)).id;
	if (in_child()) {
		uint64_t inner;

		assert_sys(unshare(CLONE_NEWIPC));
		assert_errno(try_open(&attach), ENOENT);
		inner = info_of(open_heap(create)).id;
		assert_int_equal(info_of(open_heap(attach)).id, inner);
		/* The heap outlives its namespace, and no later namespace finds it. */
		for (int i = 0; i < 3; i++) {
			assert_sys(unshare(CLONE_NEWIPC));
			assert_errno(try_open(&attach), ENOENT);
		}
		_exit(0);
	}
	assert_int_equal(info_of(open_heap(attach)).id, outer);
}
