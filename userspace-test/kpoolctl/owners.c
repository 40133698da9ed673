// SPDX-License-Identifier: GPL-2.0
/* kpoolctl owners: its order, its roles, the processes that it finds, and commands with hostile names. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/calls.h"
#include "test.h"

static const struct kpool_options defaults;

static struct kpool_ref share(struct kpool *pool, size_t size, unsigned int flags)
{
	struct kpool_ref ref;

	assert_int_equal(kpool_share(pool, allocate(pool, size), flags, &ref), 0);
	return ref;
}

TEST(the_largest_owner_comes_first)
{
	struct kpool *writer = pool_of(GUEST_ALICE, "p", defaults);
	struct kpool *reader =
		pool_of(GUEST_ALICE, "p", (struct kpool_options){ .flags = KPOOL_OPEN_READ_ONLY });
	struct kpool_ref frame = share(writer, 10 * MIB, 0);
	struct kpool_ref kept = share(writer, 900 * KIB, KPOOL_SHARE_KEEP);
	json_t *rows;

	assert_non_null(kpool_hold(reader, &frame));
	assert_int_equal(kpool_drop(writer, &frame), 0);
	assert_int_equal(kpool_drop(writer, &kept), 0);
	allocate(writer, 2 * MIB);
	share(writer, 2 * MIB, 0);
	assert_non_null(kpool_arena_alloc(arena_of(GUEST_ALICE, "a"), 3 * MIB));

	rows = rows_of(run(GUEST_ALICE, "kpoolctl owners --json"), "owners", 5);
	assert_row(rows, 0,
		   "{'total': %llu, 'private': 0, 'held': %llu, 'id': %llu, 'name': 'p',"
		   " 'role': 'reader', 'pid': %d, 'command': 'kpoolctl-test'}",
		   10 * MIB, 10 * MIB, heap_info(reader).id, getpid());
	assert_row(rows, 1, "{'total': %llu, 'private': %llu, 'held': %llu, 'role': 'writer'}",
		   4 * MIB, 2 * MIB, 2 * MIB);
	assert_row(rows, 2, "{'total': %llu, 'name': 'a', 'role': 'arena', 'held': null}", 3 * MIB);
	assert_row(rows, 3, "{'total': %ju, 'role': 'kept', 'pid': null, 'command': null}",
		   (uintmax_t)kept.size);
	assert_row(rows, 4, "{'total': 0, 'name': 'a', 'role': 'writer'}");
	assert_matches(text_of(run(ROOT, "kpoolctl owners p")),
		       "^ *TOTAL +PRIVATE +HELD +ID +NAME +ROLE +PID +COMMAND\n"
		       " *10\\.0M +0B +10\\.0M +[0-9]+ p +reader +[0-9]+ kpoolctl-test\n"
		       " *4\\.0M [^\n]*\n[^\n]* kept +- -\n$");
}

/* The suite has loaded a sample module. */
TEST(kernel_heaps_have_an_owner_too)
{
	assert_row(rows_of(run(ROOT, "kpoolctl list -j 1"), "heaps", 1), 0,
		   "{'creator': 'kernel', 'uid': null}");
	assert_row(rows_of(run(ROOT, "kpoolctl owners -j 1"), "owners", 1), 0,
		   "{'role': 'kernel', 'pid': null}");
	assert_matches(text_of(run(ROOT, "kpoolctl show -j 1")), "\"offset\": null");
}

TEST(hostile_commands_stay_text)
{
	static const char *const names[][2] = {
		{ "a b\tc\n1 2", "a b\\011c\\0121 2" },
		{ "\033[2J\033]0;x\a\177", "\\033[2J\\033]0;x\\007\\177" },
		{ "\",\"pid\":1}\\", "\",\"pid\":1}\\134" },
		{ "\\040\\x41%n%s", "\\134040\\134x41%n%s" },
		{ "\xe2\x80\xa8\x9b\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe",
		  "\\342\\200\\250\\233\\377\\377\\377\\377\\377\\377\\377\\377\\377\\377\\376" },
		{ "", "-" },
	};
	const size_t count = sizeof(names) / sizeof(*names);
	const json_t *rows;

	for (size_t i = 0; i < count; i++) {
		assert_int_equal(prctl(PR_SET_NAME, names[i][0]), 0);
		pool_of(GUEST_BOB, NULL, defaults);
	}
	assert_int_equal(prctl(PR_SET_NAME, "kpoolctl-test"), 0);

	rows = rows_of(run(GUEST_BOB, "kpoolctl owners --json"), "owners", count);
	for (size_t i = 0; i < count; i++) {
		const json_t *command = json_object_get(json_array_get(rows, i), "command");

		assert_true(json_is_string(command));
		assert_string_equal(json_string_value(command), names[i][1]);
	}
	assert_matches(text_of(run(GUEST_BOB, "kpoolctl owners")), "^([ -~]+\n){7}$");
	assert_matches(text_of(run(GUEST_BOB, "kpoolctl top -n 1")), "^([ -~]*\n){18}$");
}

/* Starts a child of @user's that keeps what it inherits, and never calls the module. */
static pid_t start_heir(uid_t user, const char *command)
{
	pid_t child = spawn();

	if (!child) {
		log_in(user);
		assert_zero(prctl(PR_SET_NAME, command));
		assert_zero(prctl(PR_SET_DUMPABLE, 1));
		raise(SIGSTOP);
		_exit(0);
	}
	assert_true(WIFSTOPPED(status_of(child)));
	return child;
}

/* The library would give each child a handle of its own. */
static int bare_pool(struct kpool_ioc_open *arg, const char *name)
{
	*arg = ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_POOL, .limit = 8 * MIB);
	snprintf(arg->name, sizeof(arg->name), "%s", name);
	return assert_ok(try_open(arg));
}

TEST(each_process_that_inherited_a_descriptor_is_named)
{
	struct kpool_ioc_open arg;
	int fd = bare_pool(&arg, "left");
	pid_t first = start_heir(GUEST_ALICE, "first"), second = start_heir(GUEST_BOB, "2nd \n\\");
	const json_t *rows;
	char fdinfo[64];

	assert_ok(try_alloc(fd, MIB));
	snprintf(fdinfo, sizeof(fdinfo), "\nkpool_heap:\t%llu\nkpool_name:\tleft\n", arg.id);
	assert_matches(text_of(run(ROOT, "cat /proc/%d/fdinfo/%d", first, fd)), fdinfo);
	close(fd);
	rows = rows_of(run(ROOT, "kpoolctl owners -j left"), "owners", 2);
	assert_row(rows, 0, "{'pid': %d, 'command': 'first', 'private': %llu}", first, MIB);
	assert_row(rows, 1, "{'pid': %d, 'command': '2nd \\\\012\\\\134'}", second);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl owners -j left"), "owners", 1), 0,
		   "{'pid': %d, 'private': %llu}", second, MIB);
	rows_of(run(GUEST_CAROL, "kpoolctl owners -j"), "owners", 0);

	kill_and_reap(first);
	assert_row(rows_of(run(ROOT, "kpoolctl owners -j left"), "owners", 1), 0, "{'pid': %d}",
		   second);
}

TEST(an_heir_is_found_whichever_descriptor_it_has)
{
	static const int numbers[] = { 63, 64, 65, 500 };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		struct kpool_ioc_open arg;
		int fd = bare_pool(&arg, "");
		char row[64];

		assert_sys(dup2(fd, numbers[i]));
		close(fd);
		snprintf(row, sizeof(row), "\n%llu writer %d heir ", arg.id,
			 start_heir(GUEST_BOB, "heir"));
		close(numbers[i]);
		assert_matches(text_of(run(ROOT, "cat /proc/kpool/owners")), row);
	}
}

TEST(a_heap_that_only_a_mapping_keeps_names_its_process)
{
	struct kpool_ioc_open arg;
	int fd = bare_pool(&arg, "mapped");
	void *window = mmap(NULL, MIB, PROT_READ, MAP_SHARED, fd, 0);
	char line[64];
	pid_t child;

	close(fd);
	child = start_heir(GUEST_BOB, "viewer");
	assert_sys(munmap(window, MIB));
	snprintf(line, sizeof(line), " /kpool:%llu:mapped .deleted.\n", arg.id);
	assert_matches(text_of(run(ROOT, "cat /proc/%d/maps", child)), line);
	assert_row(rows_of(run(ROOT, "kpoolctl owners -j mapped"), "owners", 1), 0,
		   "{'role': 'mapping', 'pid': %d, 'command': 'viewer'}", child);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl owners -j"), "owners", 1), 0,
		   "{'name': 'mapped', 'pid': %d}", child);
}

TEST(a_heap_that_only_a_dma_buf_keeps_names_its_process)
{
	struct kpool_ioc_export export = ARG(export);
	struct kpool_ioc_open arg;
	int fd = bare_pool(&arg, "exported");

	assert_ok(try_share(fd, assert_ok(try_alloc_aligned(fd, MIB, 4 * KIB)), 0, &export.ref));
	assert_ok(call(fd, KPOOL_IOC_EXPORT, &export));
	close(fd);
	assert_row(rows_of(run(ROOT, "kpoolctl owners -j exported"), "owners", 1), 0,
		   "{'role': 'dma-buf', 'pid': %d}", getpid());
	close(export.fd);
}

TEST(a_user_sees_only_their_own_handles_on_anothers_heap)
{
	struct kpool *hers = pool_of(GUEST_ALICE, "p", (struct kpool_options){ .mode = 0666 });

	share(hers, 2 * MIB, KPOOL_SHARE_KEEP);
	allocate(pool_of(GUEST_BOB, "p", (struct kpool_options){ .owner = GUEST_ALICE }), MIB);
	assert_row(rows_of(run(GUEST_BOB, "kpoolctl owners -j p"), "owners", 1), 0,
		   "{'name': 'p', 'private': %llu, 'held': 0}", MIB);
	rows_of(run(GUEST_BOB, "kpoolctl list -j"), "heaps", 0);
	assert_refused(run(GUEST_BOB, "kpoolctl show p"), 5, "only root sees");
}
