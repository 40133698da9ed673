// SPDX-License-Identifier: MIT
/* Users' rights and caps. The suite prepares the machine for each of these groups. */
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "test.h"

#define USER_LIMIT "/sys/module/kpool/parameters/user_limit"

enum {
	KPOOL_GID = 900,
	ALICE = 1000,
	BOB = 1001
};

static void assert_device_error(int error, const char *words)
{
	struct kpool *heap;

	assert_int_equal(kpool_open(&heap, "any", NULL), error);
	assert_null(heap);
	assert_int_equal(kpool_arena_open(&heap, NULL, NULL), error);
	assert_int_equal(kpool_attach(&heap, "any", OPTIONS(.flags = KPOOL_OPEN_READ_ONLY)), error);
	assert_int_equal(kpool_check_id(1), error);
	assert_non_null(strstr(kpool_strerror(error), words));
	assert_non_null(strstr(kpool_strerror(-error), words));
}

TEST(the_error_says_that_the_module_is_not_loaded)
{
	assert_device_error(-ENODEV, "module is not loaded");
}

TEST(the_error_says_that_the_device_is_not_permitted)
{
	assert_device_error(-EACCES, "permission to open /dev/kpool");
}

GROUP(absent, CASE(the_error_says_that_the_module_is_not_loaded))
GROUP(forbidden, CASE(the_error_says_that_the_device_is_not_permitted))

static void become(uid_t user)
{
	require(!setgroups(1, (gid_t[]){ KPOOL_GID }) && !setgid(user) && !setuid(user));
}

static void create_as_alice(struct kpool *heap)
{
	become(ALICE);
	/* If the test fails, nothing else ends this process. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	require(!kpool_open(&heap, "secret", NULL));
	require(!kpool_open(&heap, "news", OPTIONS(.group = KPOOL_GID, .mode = 0640)));
	require(kpool_open(&heap, "wheel", OPTIONS(.flags = KPOOL_OPEN_GROUP)) == -EPERM);
}

static void attach_as_bob(struct kpool *heap)
{
	const struct kpool_options write = { .owner = ALICE };
	struct kpool_options read = write;

	read.flags |= KPOOL_OPEN_READ_ONLY;
	become(BOB);
	require(kpool_attach(&heap, "news", NULL) == -ENOENT);
	require(kpool_open(&heap, "absent", &write) == -ENOENT);
	require(kpool_open(&heap, "absent", OPTIONS(.flags = KPOOL_OPEN_OWNER)) == -ENOENT);
	require(kpool_open(&heap, "secret", &read) == -EACCES);
	require(strstr(kpool_strerror(EACCES), "heap's mode"));
	require(kpool_open(&heap, "news", &write) == -EACCES);
	require(!kpool_open(&heap, "news", &read));
	require(info_of(heap).owner == ALICE && info_of(heap).group == KPOOL_GID);
}

TEST(group_and_mode_decide_who_attaches)
{
	pid_t alice = start_stopped_child(create_as_alice, NULL);

	run_child(attach_as_bob, NULL);
	kill_child(alice);
}

static void set_user_limit(const char *value)
{
	FILE *file = fopen(USER_LIMIT, "w");

	require(file && fputs(value, file) >= 0 && !fclose(file));
}

TEST(caches_drain_near_the_users_cap)
{
	struct kpool *pool = new_pool(64 * MIB);
	FILE *file = fopen(USER_LIMIT, "r");
	char before[32];
	void *ballast;

	require(file && fgets(before, sizeof(before), file) && !fclose(file));
	assert_ok(kpool_free(pool, kpool_alloc(pool, 16)));
	set_user_limit("8M");
	ballast = kpool_alloc(pool, 7 * MIB + 256 * KIB);
	set_user_limit(before);
	assert_non_null(ballast);
	assert_int_equal(info_of(pool).cells, 1);
}

GROUP(users, CASE(group_and_mode_decide_who_attaches), CASE(caches_drain_near_the_users_cap))
