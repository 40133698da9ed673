// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/kpool: that its figures agree with the ioctls, that a slow reader holds up nobody, and
 * that each user sees only what is theirs. kpoolctl's tests read the other tables.
 */
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "support/test.h"

static void assert_heading(const char *path, const char *heading)
{
	assert_memory_equal(read_text(path), heading, strlen(heading));
}

static void find_row(struct table *table, const char *path, uint64_t id)
{
	open_table(table, path);
	assert_true(next_row_of(table, id));
	fclose(table->file);
}

TEST(tables_name_their_columns)
{
	uint64_t id = info_of(new_pool()).id;

	assert_heading(PROC_POOLS, "id name kind creator usage in_use peak limit failures\n");
	assert_heading(PROC_OWNERS, "heap role pid command private held queued handle name\n");
	assert_heading(heap_path(id, "chunks"), "chunk offset size used reserved\n");
	assert_heading(heap_path(id, "cells"), "chunk offset size state\n");
}

TEST(pools_agrees_with_the_ioctl)
{
	for_each_kind(kind) {
		bool pool = kind == KPOOL_KIND_POOL;
		int fd = open_heap(open_arg(KPOOL_OPEN_CREATE, kind, pool ? "listed" : NULL));
		struct kpool_ioc_info info;
		struct table pools;

		assert_errno(try_alloc(fd, TEST_LIMIT), ENOMEM);
		alloc(fd, 1000);
		info = info_of(fd);
		find_row(&pools, PROC_POOLS, info.id);
		assert_string_equal(text_in(&pools, "name"), pool ? info.name : "(anonymous)");
		assert_string_equal(text_in(&pools, "kind"), pool ? "pool" : "arena");
		assert_int_equal(number_in(&pools, "creator"), geteuid());
		assert_int_equal(number_in(&pools, "usage"), info.usage);
		assert_int_equal(number_in(&pools, "in_use"), info.in_use);
		assert_int_equal(number_in(&pools, "peak"), info.peak);
		assert_int_equal(number_in(&pools, "limit"), TEST_LIMIT);
		assert_int_equal(number_in(&pools, "failures"), 1);
	}
}

TEST(stats_sums_the_readers_heaps)
{
	alloc(new_pool(), MIB);
	if (as_user(BOB)) {
		int pool = new_pool(), arena = new_arena();
		uint64_t usage;

		new_reader(pool);
		alloc(pool, 64);
		alloc(arena, 8);
		assert_errno(try_alloc(pool, 2 * TEST_LIMIT), ENOMEM);
		usage = info_of(pool).usage + info_of(arena).usage;
		assert_int_equal(total("handles"), 3);
		assert_int_equal(total("usage"), usage);

		map_window(arena);
		close(arena);
		assert_int_equal(total("pools"), 1);
		assert_int_equal(total("arenas"), 1);
		assert_int_equal(total("handles"), 2);
		assert_int_equal(total("in_use"), 72);
		assert_int_equal(total("failures"), 1);
		assert_int_equal(total("unlisted_arenas") + total("pinned") + total("bad_frees"),
				 0);
		_exit(0);
	}
}

TEST(owners_says_who_holds_what)
{
	int pool = new_pool(), reader = new_reader(pool);
	uint64_t id = info_of(pool).id;
	unsigned int seen = 0;
	struct table owners;

	alloc(pool, 32);
	new_kept(pool, 64);
	new_shared(pool, 16);
	assert_ok(try_hold(reader, new_shared(pool, 128)));
	for (open_table(&owners, PROC_OWNERS); next_row_of(&owners, id); seen++) {
		const char *role = text_in(&owners, "role");
		bool writer = !strcmp(role, "writer");

		assert_string_equal(role, !seen ? "kept" : writer ? "writer" : "reader");
		assert_int_equal(number_in(&owners, "private"), writer ? 32 : 0);
		assert_int_equal(number_in(&owners, "held"), !seen ? 64 : writer ? 144 : 128);
		if (seen)
			assert_int_equal(number_in(&owners, "pid"), getpid());
	}
	assert_int_equal(seen, 3);
}

TEST(owners_names_the_last_user_and_escapes_its_command)
{
	static const char *const names[][2] = {
		{ "plain-1.0", "plain-1.0" },
		{ "a b\n9 kept\\", "a\\040b\\0129\\040kept\\134" },
		{ "\033[2J\t\177\303\251", "\\033[2J\\011\\177\\303\\251" },
		{ "", "-" },
	};
	int arena = new_arena();
	uint64_t id = info_of(arena).id;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (in_child()) {
			struct table owners;

			assert_sys(prctl(PR_SET_NAME, names[i][0]));
			alloc(arena, 8);
			find_row(&owners, PROC_OWNERS, id);
			assert_int_equal(number_in(&owners, "pid"), getpid());
			assert_string_equal(text_in(&owners, "command"), names[i][1]);
			_exit(0);
		}
	}
}

static uint64_t named_user(uint64_t arena)
{
	struct table owners;

	find_row(&owners, PROC_OWNERS, arena);
	return number_in(&owners, "pid");
}

TEST(owners_names_a_live_process_or_none)
{
	int arena = new_arena(), sockets[2];
	uint64_t id = info_of(arena).id;

	if (in_child()) {
		alloc(arena, 8);
		_exit(0);
	}
	assert_int_equal(named_user(id), getpid());

	assert_sys(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	send_descriptor(sockets[0], arena);
	close(arena);
	assert_zero(named_user(id));
	receive_descriptor(sockets[1]);
	assert_int_equal(named_user(id), getpid());
}

TEST(long_tables_lose_no_row_between_reads)
{
	int pool = new_pool();
	uint64_t id = info_of(pool).id, last = 0;
	unsigned int heaps = 0;
	struct table pools;

	for (int i = 0; i < 300; i++)
		new_reader(pool);
	assert_int_equal(count_rows_of(PROC_OWNERS, id), 302);
	for (int i = 0; i < 100; i++)
		open_heap(ARG(open, .flags = KPOOL_OPEN_CREATE, .kind = KPOOL_KIND_ARENA,
			      .limit = MIB + getpid()));
	for (open_table(&pools, PROC_POOLS); next_row(&pools); last = number_in(&pools, "id")) {
		assert_true(number_in(&pools, "id") > last);
		heaps += number_in(&pools, "limit") == MIB + getpid();
	}
	assert_int_equal(heaps, 100);
}

/* Reads the rows that tile the chunk in @chunks.  Returns whether @cells has more. */
static bool read_cells_of(const struct table *chunks, struct table *cells, int pool, uint64_t *used)
{
	uint64_t end = 0;
	bool more;

	do {
		uint64_t offset = number_in(cells, "offset"), size = number_in(cells, "size");

		assert_int_equal(number_in(cells, "chunk"), number_in(chunks, "chunk"));
		assert_int_equal(offset, end);
		end += size;
		if (strcmp(text_in(cells, "state"), "free") != 0) {
			assert_string_equal(text_in(cells, "state"), "used");
			assert_int_equal(try_cell_size(pool, number_in(chunks, "offset") + offset),
					 size);
			*used += size;
		}
		more = next_row(cells);
	} while (more && end < number_in(chunks, "size"));
	assert_int_equal(end, number_in(chunks, "size"));
	return more;
}

TEST(a_pools_cells_tile_its_chunks)
{
	int pool = new_pool();
	struct table chunks, cells;
	struct kpool_ioc_info info;
	uint64_t used = 0, count = 0;
	bool more;

	for (int i = 0; i < 1000; i++) {
		uint64_t cell = alloc(pool, random_size(15)), next = alloc(pool, random_size(8));

		assert_ok(try_free(pool, one_in(2) ? cell : next));
	}
	trim(pool);
	info = info_of(pool);
	open_table(&cells, heap_path(info.id, "cells"));
	more = next_row(&cells);
	for (open_table(&chunks, heap_path(info.id, "chunks")); next_row(&chunks); count++) {
		assert_true(more);
		more = read_cells_of(&chunks, &cells, pool, &used);
	}
	assert_false(more);
	assert_int_equal(count, info.chunks);
	assert_int_equal(used, info.in_use);
}

TEST(an_arenas_tables_account_for_its_bytes)
{
	uint64_t in_blocks = 0, in_cells = 0, count = 0;
	int arena = new_arena();
	struct kpool_ioc_info info;
	struct table table;

	for (int i = 0; i < 300; i++)
		alloc(arena, random_size(15));
	info = info_of(arena);
	for (open_table(&table, heap_path(info.id, "chunks")); next_row(&table); count++)
		in_blocks += number_in(&table, "used");
	for (open_table(&table, heap_path(info.id, "cells")); next_row(&table);)
		if (!strcmp(text_in(&table, "state"), "used"))
			in_cells += number_in(&table, "size");
	assert_int_equal(count, info.chunks);
	assert_int_equal(in_blocks, info.in_use);
	assert_int_equal(in_cells, info.in_use);
}

TEST(a_stalled_reader_holds_up_nobody)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t id = info_of(fd).id;
		int cells = assert_sys(open(heap_path(id, "cells"), O_RDONLY));
		char text[64];

		alloc_many(fd, 2000, 48);
		assert_int_equal(read(cells, text, sizeof(text)), sizeof(text));
		alloc(fd, MIB);
		trim(fd);
		close(fd);
		assert_eventually(!heap_exists(id));
		assert_sys_errno(read(cells, text, sizeof(text)), EIO);
	}
}

/* Reads into a page whose fault nobody will ever serve. */
static void read_for_ever(int file, _Atomic int *stage, bool *unavailable)
{
	size_t size = getpagesize();
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { .range = { (uintptr_t)page, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { .api = UFFD_API };
	int faults = (int)syscall(SYS_userfaultfd, 0);

	*unavailable = faults < 0 || ioctl(faults, UFFDIO_API, &api) ||
		       ioctl(faults, UFFDIO_REGISTER, &range);
	*stage = 1;
	_exit(!*unavailable && read(file, page, size));
}

TEST(a_read_that_is_stuck_in_its_copy_holds_up_nobody)
{
	for_each_kind(kind) {
		bool *unavailable = scratch(sizeof(*unavailable));
		_Atomic int *stage = scratch(sizeof(*stage));
		int fd = new_heap(kind, TEST_LIMIT);
		uint64_t id = info_of(fd).id;
		int cells = assert_sys(open(heap_path(id, "cells"), O_RDONLY));
		pid_t reader = spawn();

		if (!reader) {
			close(fd);
			read_for_ever(cells, stage, unavailable);
		}
		await(stage, 1);
		skip_unless(!*unavailable, "userfaultfd");
		await_sleep(reader);
		close(fd);
		assert_int_equal(count_rows_of(PROC_POOLS, id), 0);
		assert_errno(try_read_all(heap_path(id, "chunks")), EIO);
		kill_and_reap(reader);
		assert_eventually(access(heap_path(id, "cells"), F_OK));
	}
}

static void assert_hidden(uint64_t id)
{
	assert_int_equal(count_rows_of(PROC_POOLS, id), 0);
	assert_int_equal(count_rows_of(PROC_OWNERS, id), 0);
	assert_errno(try_read_all(heap_path(id, "chunks")), EACCES);
	assert_errno(try_read_all(heap_path(id, "cells")), EACCES);
	assert_errno(try_check(fresh_handle(), id), ENOENT);
}

static void assert_visible(uint64_t id)
{
	assert_int_equal(count_rows_of(PROC_POOLS, id), 1);
	assert_int_equal(count_rows_of(PROC_OWNERS, id), 2);
	assert_ok(try_read_all(heap_path(id, "chunks")));
	assert_ok(try_read_all(heap_path(id, "cells")));
	assert_ok(try_check(fresh_handle(), id));
}

TEST(users_see_their_own_heaps_and_root_sees_all)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "seen");
	uint64_t roots = info_of(new_pool()).id, alices;
	int fd = fresh_handle();

	arg.mode = 0666;
	if (as_user(ALICE)) {
		assert_ok(call(fd, KPOOL_IOC_OPEN, &arg));
		assert_visible(arg.id);
		assert_hidden(roots);
		_exit(0);
	}
	alices = info_of(fd).id;
	if (as_user(BOB)) {
		assert_hidden(alices);
		_exit(0);
	}
	assert_visible(alices);
	assert_errno(try_check(fd, UINT64_MAX), ENOENT);
}

TEST(whoever_opened_the_file_decides)
{
	uint64_t id = info_of(new_pool()).id;

	require_root();
	if (in_child()) {
		struct table pools = { 0 };

		assert_sys(seteuid(ALICE));
		pools.file = fopen(PROC_POOLS, "r");
		assert_sys(seteuid(0));
		read_heading(&pools);
		assert_false(next_row_of(&pools, id));
		_exit(0);
	}
}

TEST(a_user_namespace_gives_no_more_access)
{
	struct kpool_ioc_open attach =
		open_arg(KPOOL_OPEN_ATTACH | KPOOL_OPEN_OWNER, KPOOL_KIND_ANY, "roots");
	uint64_t id = info_of(open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "roots"))).id;
	bool *unavailable = scratch(sizeof(*unavailable));

	if (as_user(ALICE)) {
		char map[32];

		snprintf(map, sizeof(map), "0 %d 1", ALICE);
		assert_sys(prctl(PR_SET_DUMPABLE, 1));
		*unavailable = unshare(CLONE_NEWUSER) || try_write_text("/proc/self/uid_map", map);
		if (!*unavailable) {
			assert_int_equal(geteuid(), 0);
			assert_hidden(id);
			assert_errno(try_open(&attach), ENOENT);
		}
		_exit(0);
	}
	skip_unless(!*unavailable, "user namespaces");
}
