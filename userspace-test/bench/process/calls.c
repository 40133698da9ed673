// SPDX-License-Identifier: GPL-2.0
/*
 * Every other call of libkpool, beside the obvious way of doing the same without it. A function
 * that allocates also releases, so that it can be repeated. A call that only the kernel can answer
 * has no such peer, and stands beside an ioctl that does nothing.
 */
#include <fcntl.h>
#include <malloc.h>
#include <obstack.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "process.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

/* Bulk calls take this many cells, and an arena's calls are made as often before a reset. */
#define GROUP 64
#define NAME "bench-calls"

static struct kpool *pool, *arena;
static struct obstack obstack;
static void *cells[GROUP], *standing[2], *peer_standing[2];
static struct kpool_ref refs[GROUP];
static uint64_t offsets[GROUP];
static int sockets[2];

#define POOL_CALL(name, allocation)                                          \
	static void name(size_t size)                                        \
	{                                                                    \
		must(kpool_free(pool, bench_use(allocation, size)), "free"); \
	}

#define PEER_CALL(name, allocation)                \
	static void name(size_t size)              \
	{                                          \
		free(bench_use(allocation, size)); \
	}

POOL_CALL(pool_alloc, kpool_alloc(pool, size))
PEER_CALL(peer_alloc, malloc(size))
POOL_CALL(pool_zalloc, kpool_zalloc(pool, size))
POOL_CALL(pool_calloc, kpool_calloc(pool, size / 8, 8))
PEER_CALL(peer_calloc, calloc(size / 8, 8))
POOL_CALL(pool_align_line, kpool_alloc_aligned(pool, size, 64))
PEER_CALL(peer_align_line, memalign(64, size))
POOL_CALL(pool_align_page, kpool_alloc_aligned(pool, size, PAGE_BYTES))
PEER_CALL(peer_align_page, memalign(PAGE_BYTES, size))
POOL_CALL(pool_double, kpool_realloc(pool, bench_use(kpool_alloc(pool, size), size), 2 * size))
PEER_CALL(peer_double, realloc(bench_use(malloc(size), size), 2 * size))
POOL_CALL(pool_halve, kpool_realloc(pool, bench_use(kpool_alloc(pool, size), size), size / 2))
PEER_CALL(peer_halve, realloc(bench_use(malloc(size), size), size / 2))

static void pool_cell_size(size_t size)
{
	must(kpool_cell_size(pool, standing[size != HOT_SIZE]), "cell_size");
}

static void peer_cell_size(size_t size)
{
	must((long)malloc_usable_size(peer_standing[size != HOT_SIZE]), "malloc_usable_size");
}

static void pool_bulk(size_t size)
{
	must(kpool_alloc_bulk(pool, size, GROUP, cells), "alloc_bulk");
	for (int i = 0; i < GROUP; i++)
		bench_use(cells[i], size);
	must(kpool_free_bulk(pool, GROUP, cells, NULL), "free_bulk");
}

static void peer_bulk(size_t size)
{
	for (int i = 0; i < GROUP; i++)
		cells[i] = bench_use(malloc(size), size);
	for (int i = 0; i < GROUP; i++)
		free(cells[i]);
}

static void pool_trim(size_t size)
{
	pool_alloc(size);
	must(kpool_trim(pool), "trim");
}

static void peer_trim(size_t size)
{
	peer_alloc(size);
	malloc_trim(0);
}

static void pool_open(size_t size)
{
	struct kpool *fresh = new_pool();

	bench_use(kpool_alloc(fresh, size), size);
	kpool_close(fresh);
}

static void arena_open(size_t size)
{
	struct kpool *fresh;

	must(kpool_arena_open(&fresh, NULL, NULL), "open");
	bench_use(kpool_arena_alloc(fresh, size), size);
	kpool_close(fresh);
}

static void peer_open(size_t size)
{
	munmap(bench_use(map_memfd(MIB, 0), size), MIB);
}

static void pool_attach(size_t unused)
{
	struct kpool *other;

	must(kpool_attach(&other, NAME, NULL), "attach");
	kpool_close(other);
}

static void pool_new_handle(size_t unused)
{
	kpool_close(another_handle(pool));
}

static void pool_send(size_t unused)
{
	struct kpool *other;

	must(kpool_send(pool, sockets[0], 0, 0), "send");
	must(kpool_receive(&other, sockets[1]), "receive");
	kpool_close(other);
}

static void peer_attach(size_t unused)
{
	int fd = (int)must_call(shm_open(NAME, O_RDWR | O_CREAT, 0600), "shm_open");
	void *memory = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	must_call((long)memory, "mmap");
	munmap(memory, MIB);
	close(fd);
}

static void empty_ioctl(size_t unused)
{
	ioctl(kpool_fd(pool), NO_SUCH_IOCTL, NULL);
}

static void empty_ioctls(size_t unused)
{
	empty_ioctl(0);
	empty_ioctl(0);
}

static void pool_info(size_t unused)
{
	struct kpool_ioc_info info;

	must(kpool_info(pool, &info), "info");
}

static void pool_usage(size_t unused)
{
	must((long)kpool_usage(pool) - 1, "usage");
}

static void pool_check(size_t unused)
{
	must(kpool_check(pool), "check");
}

static void pool_share(size_t size)
{
	struct kpool_ref ref;

	must(kpool_share(pool, bench_use(kpool_alloc(pool, size), size), 0, &ref), "share");
	must(kpool_drop(pool, &ref), "drop");
}

static void pool_hold(size_t unused)
{
	bench_use(kpool_hold(pool, refs), 0);
	must(kpool_drop(pool, refs), "drop");
}

static void pool_hold_bulk(size_t unused)
{
	must(kpool_hold_bulk(pool, GROUP, refs, NULL), "hold");
	must(kpool_drop_bulk(pool, GROUP, refs, NULL), "drop");
}

static void pool_keep(size_t unused)
{
	must(kpool_unkeep(pool, refs), "unkeep");
	must(kpool_keep(pool, refs), "keep");
}

static void pool_lookup(size_t unused)
{
	struct kpool_ref ref;

	must(kpool_lookup(pool, kpool_pointer(pool, offsets[0]), 0, &ref), "lookup");
}

static void pool_root(size_t unused)
{
	struct kpool_ref root;

	must(kpool_get_root(pool, &root), "get_root");
	must(kpool_set_root(pool, &root, &refs[1]), "set_root");
}

static void pool_gc_mark(size_t unused)
{
	must(kpool_gc_begin(pool), "begin");
	must(kpool_gc_mark(pool, GROUP, offsets), "mark");
	must(kpool_gc_abort(pool), "abort");
}

#define ARENA_CALL(name, allocation)                     \
	static void name(size_t size)                    \
	{                                                \
		for (int i = 0; i < GROUP; i++)          \
			bench_use(allocation, size);     \
		must(kpool_arena_reset(arena), "reset"); \
	}

#define OBSTACK_CALL(name, allocation)                    \
	static void name(size_t size)                     \
	{                                                 \
		void *start = obstack_alloc(&obstack, 0); \
                                                          \
		for (int i = 0; i < GROUP; i++)           \
			bench_use(allocation, size);      \
		obstack_free(&obstack, start);            \
	}

static void *align_to_line(char *memory)
{
	return memory + (-(uintptr_t)memory & 63);
}

ARENA_CALL(arena_alloc, kpool_arena_alloc(arena, size))
OBSTACK_CALL(obstack_plain, obstack_alloc(&obstack, size))
ARENA_CALL(arena_zalloc, kpool_arena_zalloc(arena, size))
OBSTACK_CALL(obstack_zeroed, memset(bench_use(obstack_alloc(&obstack, size), 0), 0, size))
ARENA_CALL(arena_aligned, kpool_arena_alloc_aligned(arena, size, 64))
OBSTACK_CALL(obstack_aligned, align_to_line(obstack_alloc(&obstack, size + 48)))

static void arena_rewind(size_t size)
{
	uint64_t savepoint;

	must(kpool_arena_save(arena, &savepoint), "save");
	bench_use(kpool_arena_alloc(arena, size), size);
	must(kpool_arena_rewind(arena, savepoint), "rewind");
}

static void arena_reset(size_t size)
{
	bench_use(kpool_arena_alloc(arena, size), size);
	must(kpool_arena_reset(arena), "reset");
}

static void obstack_rewind(size_t size)
{
	obstack_free(&obstack, bench_use(obstack_alloc(&obstack, size), size));
}

static const struct call calls[] = {
	{ "alloc", 20000, 1000, 1, pool_alloc, "malloc", peer_alloc },
	{ "alloc", 100000, 1000, 1, pool_alloc, "malloc", peer_alloc },
	{ "alloc", 3000000, 100, 1, pool_alloc, "malloc", peer_alloc },
	{ "zalloc", 200, 1000, 1, pool_zalloc, "calloc", peer_calloc },
	{ "zalloc", 3000000, 4, 1, pool_zalloc, "calloc", peer_calloc },
	{ "calloc", 200, 1000, 1, pool_calloc, "calloc", peer_calloc },
	{ "aligned-to-64", 200, 1000, 1, pool_align_line, "memalign", peer_align_line },
	{ "aligned-to-page", 200, 1000, 1, pool_align_page, "memalign", peer_align_page },
	{ "aligned-to-page", 100000, 1000, 1, pool_align_page, "memalign", peer_align_page },
	{ "realloc-double", 100, 1000, 1, pool_double, "realloc", peer_double },
	{ "realloc-double", 100000, 100, 1, pool_double, "realloc", peer_double },
	{ "realloc-halve", 200, 1000, 1, pool_halve, "realloc", peer_halve },
	{ "realloc-halve", 100000, 100, 1, pool_halve, "realloc", peer_halve },
	{ "cell_size", HOT_SIZE, 1000, 1, pool_cell_size, "malloc_usable_size", peer_cell_size },
	{ "cell_size", 100000, 1000, 1, pool_cell_size, "malloc_usable_size", peer_cell_size },
	{ "bulk", HOT_SIZE, 100, GROUP, pool_bulk, "malloc", peer_bulk },
	{ "bulk", 100000, 10, GROUP, pool_bulk, "malloc", peer_bulk },
	{ "trim", HOT_SIZE, 10, 1, pool_trim, "malloc_trim", peer_trim },
	{ "open", HOT_SIZE, 10, 1, pool_open, "memfd", peer_open },
	{ "attach", 0, 10, 1, pool_attach, "shm_open", peer_attach },
	{ "new_handle+adopt", 0, 10, 1, pool_new_handle, "shm_open", peer_attach },
	{ "send+receive", 0, 10, 1, pool_send, "shm_open", peer_attach },
	{ "info", 0, 100, 1, pool_info, "an ioctl", empty_ioctl },
	{ "usage", 0, 100, 1, pool_usage, "an ioctl", empty_ioctl },
	{ "check", 0, 10, 1, pool_check },
	{ "share+drop", HOT_SIZE, 1000, 1, pool_share, "two ioctls", empty_ioctls },
	{ "share+drop", 100000, 1000, 1, pool_share, "two ioctls", empty_ioctls },
	{ "hold+drop", 0, 1000, 1, pool_hold, "two ioctls", empty_ioctls },
	{ "hold_bulk+drop_bulk", 0, 100, GROUP, pool_hold_bulk },
	{ "unkeep+keep", 0, 1000, 1, pool_keep, "two ioctls", empty_ioctls },
	{ "lookup", 0, 1000, 1, pool_lookup, "an ioctl", empty_ioctl },
	{ "get_root+set_root", 0, 1000, 1, pool_root, "two ioctls", empty_ioctls },
	{ "gc_mark", 0, 100, GROUP, pool_gc_mark },
	{ "arena_open", HOT_SIZE, 10, 1, arena_open, "memfd", peer_open },
	{ "arena_alloc", 200, 100, GROUP, arena_alloc, "obstack", obstack_plain },
	{ "arena_alloc", 100000, 4, GROUP, arena_alloc, "obstack", obstack_plain },
	{ "arena_zalloc", 200, 100, GROUP, arena_zalloc, "obstack", obstack_zeroed },
	{ "arena_zalloc", 10000, 4, GROUP, arena_zalloc, "obstack", obstack_zeroed },
	{ "arena_aligned-to-64", 200, 100, GROUP, arena_aligned, "obstack", obstack_aligned },
	{ "arena_reset", 200, 100, 1, arena_reset, "obstack", obstack_rewind },
	{ "arena_rewind", 200, 100, 1, arena_rewind, "obstack", obstack_rewind },
	{ "arena_rewind", 100000, 100, 1, arena_rewind, "obstack", obstack_rewind },
};

void bench_library_calls(void)
{
	must(kpool_open(&pool, NAME, NULL), "open");
	must(kpool_arena_open(&arena, NULL, NULL), "open");
	must_call(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), "socketpair");
	obstack_begin(&obstack, 256 * KIB);
	for (int i = 0; i < 2; i++) {
		size_t size = i ? 100000 : HOT_SIZE;

		standing[i] = bench_use(kpool_alloc(pool, size), size);
		peer_standing[i] = bench_use(malloc(size), size);
	}
	for (int i = 0; i < GROUP; i++) {
		must(kpool_share(pool, kpool_alloc(pool, HOT_SIZE), KPOOL_SHARE_KEEP, &refs[i]),
		     "share");
		offsets[i] = refs[i].offset;
	}
	bench_calls(calls, COUNT_OF(calls));
	shm_unlink(NAME);
}
