// SPDX-License-Identifier: MIT
/* The library among a program's own fork handlers, descriptors and plugins. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support/library.h"

enum {
	PREPARE,
	PARENT,
	CHILD,
	STAGES
};

/* What the program's handlers do: those registered before the library's, and those after. */
static void (*actions[2][STAGES])(void);
static struct kpool *pool, *arena, *late_heap;
static pthread_barrier_t barrier;
static void *parents_cell;
static int ends[2];

#define HANDLER(name, order, stage)              \
	static void name(void)                   \
	{                                        \
		if (actions[order][stage])       \
			actions[order][stage](); \
	}

HANDLER(early_prepare, 0, PREPARE)
HANDLER(early_parent, 0, PARENT)
HANDLER(early_child, 0, CHILD)
HANDLER(late_prepare, 1, PREPARE)
HANDLER(late_parent, 1, PARENT)
HANDLER(late_child, 1, CHILD)

/* The priority puts it before the library's constructor. */
__attribute__((constructor(101))) static void register_early_handlers(void)
{
	require(!pthread_atfork(early_prepare, early_parent, early_child));
}

/* Forks with @action in one handler. The child checks @verify, and ends. */
static void fork_with(int order, int stage, void (*action)(void), void (*verify)(void))
{
	static bool registered;
	pid_t child;

	if (!registered)
		require(!pthread_atfork(late_prepare, late_parent, late_child));
	registered = true;
	note("order %d, stage %d", order, stage);
	actions[order][stage] = action;
	alarm(60);
	child = spawn();
	actions[order][stage] = NULL;
	if (!child) {
		verify();
		_exit(0);
	}
	join(child);
	alarm(0);
}

static void *use_everything(void *unused)
{
	struct kpool *other;

	require(!kpool_free(pool, filled(kpool_alloc(pool, 64), 64, 'x')));
	filled(kpool_arena_alloc(arena, 64), 64, 'x');
	require(!kpool_open(&other, NULL, OPTIONS(.limit = MIB)));
	require(kpool_alloc(other, 100) && !kpool_trim(pool));
	kpool_close(other);
	return unused;
}

static void use_here_and_in_a_thread(void)
{
	join_thread(start_thread(use_everything, NULL));
	use_everything(NULL);
}

static void verify_own_handles(void)
{
	require(kpool_free(pool, parents_cell) == -EINVAL);
	use_here_and_in_a_thread();
	require(!heap_info(pool).private_cells);
}

TEST(fork_handlers_may_use_the_library_and_join_threads)
{
	pool = open_pool(8 * MIB);
	arena = open_arena(8 * MIB);
	parents_cell = filled(kpool_alloc(pool, 64), 64, 'p');
	for (int i = 0; i < 2 * STAGES; i++) {
		use_everything(NULL);
		fork_with(i / STAGES, i % STAGES, use_here_and_in_a_thread, verify_own_handles);
		/* A child that used the parent's lease or handle would show here. */
		assert_true(is_zero(kpool_arena_alloc(arena, 64), 64));
		assert_int_equal(live_cells(pool), 1);
		assert_int_equal(heap_info(pool).handles, 1);
	}
	assert_true(all_bytes_are(parents_cell, 64, 'p'));
}

static void open_late_heap(void)
{
	require(!kpool_open(&late_heap, NULL, OPTIONS(.limit = MIB)));
	require(kpool_alloc(late_heap, 64));
}

static void verify_late_heap(void)
{
	require(!heap_info(late_heap).private_cells && kpool_alloc(late_heap, 64));
}

TEST(a_child_gets_a_handle_on_a_heap_that_a_fork_handler_opened)
{
	for (int order = 0; order < 2; order++) {
		fork_with(order, PREPARE, open_late_heap, verify_late_heap);
		assert_int_equal(live_cells(track(late_heap)), 1);
	}
}

static void reset_succeeds(void)
{
	require(!kpool_arena_reset(arena));
}

static void reset_is_refused_and_wake_child(void)
{
	require(kpool_arena_reset(arena) == -EBUSY);
	require(write(ends[0], "", 1) == 1);
}

static void await_parent(void)
{
	require(read(ends[1], &(char){ 0 }, 1) == 1);
}

static void do_nothing(void)
{
}

static void open_socket_pair(void)
{
	assert_sys(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
}

TEST(an_arena_is_busy_from_the_fork_and_not_before)
{
	arena = open_arena(MIB);
	open_socket_pair();
	for (int order = 0; order < 2; order++) {
		fork_with(order, PREPARE, reset_succeeds, do_nothing);
		/* The child waits before the library's handler has run. */
		actions[0][CHILD] = await_parent;
		fork_with(order, PARENT, reset_is_refused_and_wake_child, do_nothing);
		actions[0][CHILD] = NULL;
	}
}

TEST(reset_and_rewind_straight_after_fork_are_refused)
{
	uint64_t mark;
	pid_t child;

	arena = open_arena(MIB);
	open_socket_pair();
	assert_zero(kpool_arena_save(arena, &mark));
	actions[0][CHILD] = await_parent;
	child = spawn();
	actions[0][CHILD] = NULL;
	if (!child)
		_exit(0);
	assert_errno(kpool_arena_rewind(arena, mark), EBUSY);
	reset_is_refused_and_wake_child();
	join(child);
	assert_zero(kpool_arena_reset(arena));
}

TEST(a_fork_that_runs_no_handlers_still_separates_the_child)
{
	pid_t child;
	int status;

	pool = open_pool(8 * MIB);
	arena = open_arena(MIB);
	parents_cell = kpool_alloc(pool, 64);
	assert_zero(kpool_free(pool, kpool_alloc(pool, 64)));
	assert_non_null(kpool_arena_alloc(arena, 64));
	child = _Fork();
	if (!child) {
		filled(kpool_arena_alloc(arena, 64), 64, 'c');
		filled(kpool_alloc(pool, 64), 64, 'c');
		_exit(kpool_free(pool, parents_cell) != -EINVAL);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_zero(status);
	assert_true(is_zero(kpool_arena_alloc(arena, 64), 64));
	assert_true(is_zero(kpool_alloc(pool, 64), 64));
	assert_int_equal(live_cells(pool), 2);
}

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void low_descriptors_are_free(void)
{
	require(!is_open(0) && !is_open(1) && !is_open(2));
}

TEST(the_library_leaves_descriptors_0_to_2_alone)
{
	struct kpool *heap;
	int fd;

	open_socket_pair();
	if (!in_child())
		return;
	require(!close_range(0, 2, 0) && !kpool_open(&pool, NULL, NULL));
	require(!kpool_send(pool, ends[0], 0, 0) && !kpool_receive(&heap, ends[1]));
	fd = kpool_new_handle(pool, 0, 0);
	low_descriptors_are_free();
	require(dup2(fd, 0) == 0 && !close(fd) && !kpool_adopt(&heap, 0) && kpool_alloc(heap, 8));
	fork_with(0, PREPARE, low_descriptors_are_free, low_descriptors_are_free);
	require(heap_info(pool).handles == 3);
	_exit(0);
}

static int reused_fd;

static void verify_reused_descriptor(void)
{
	require(kpool_fd(pool) == -EBADF && !kpool_alloc(pool, 64) && errno == EBADF);
	kpool_close(pool);
	require(fcntl(reused_fd, F_GETFD) == 0);
}

/* The number goes to a file, to the program's own handle on the heap, or to the library's. */
TEST(a_descriptor_that_the_program_reused_is_left_alone)
{
	for (int variant = 0; variant < 6; variant++) {
		struct kpool *other;
		int fd;

		if (!in_child())
			continue;
		assert_zero(kpool_open(&pool, NULL, NULL));
		assert_zero(kpool_free(pool, kpool_alloc(pool, 64)));
		fd = variant % 3 ? kpool_new_handle(pool, 0, 0) : open("/dev/null", O_WRONLY);
		reused_fd = assert_sys(dup2(fd, kpool_fd(pool)));
		if (variant % 3 == 2) {
			assert_zero(kpool_adopt(&other, reused_fd));
			assert_sys(fcntl(reused_fd, F_SETFD, 0));
		}
		if (variant < 2)
			fork_with(0, CHILD, do_nothing, verify_reused_descriptor);
		if (variant < 3)
			assert_null_errno(kpool_alloc(pool, 64), EBADF);
		kpool_close(pool);
		assert_int_equal(fcntl(reused_fd, F_GETFD), 0);
		_exit(0);
	}
}

static void close_all_and_open_a_log(void)
{
	closefrom(3);
	require(dup2(open("/dev/null", O_WRONLY), reused_fd) == reused_fd);
}

TEST(a_childs_fork_handler_may_close_every_descriptor)
{
	pool = open_pool(MIB);
	reused_fd = kpool_fd(pool);
	for (int order = 0; order < 2; order++)
		fork_with(order, CHILD, close_all_and_open_a_log,
			  order ? do_nothing : verify_reused_descriptor);
}

static void *send_one(void *unused)
{
	require(!kpool_send(pool, ends[0], 0, 0));
	return unused;
}

/* Leaves a thread in kpool_send(), with its new handle made. */
static pthread_t start_blocked_sender(void)
{
	pthread_t thread;

	pool = open_pool(MIB);
	open_socket_pair();
	while (send(ends[0], "", 1, MSG_DONTWAIT) == 1)
		continue;
	thread = start_thread(send_one, NULL);
	assert_eventually(heap_info(pool).handles == 2);
	return thread;
}

static void close_own_handle(struct kpool *heap)
{
	kpool_close(heap);
}

TEST(a_fork_during_a_send_leaks_no_handle)
{
	pthread_t sender = start_blocked_sender();
	pid_t child = start_stopped_child(close_own_handle, pool);

	assert_zero(pthread_cancel(sender));
	assert_ptr_equal(join_thread(sender), PTHREAD_CANCELED);
	assert_int_equal(heap_info(pool).handles, 1);
	kill_and_reap(child);
}

static atomic_bool stopping;

static void *pass_handles(void *unused)
{
	while (!stopping) {
		struct kpool *heap;

		require(!kpool_send(pool, ends[0], 0, 0) && !kpool_receive(&heap, ends[1]));
		require(kpool_alloc(heap, 64));
		kpool_close(heap);
		require(!kpool_open(&heap, "passed", NULL) && kpool_alloc(heap, 64));
		kpool_close(heap);
	}
	return unused;
}

static void leave_the_socket(struct kpool *heap __attribute__((unused)))
{
	require(!close(ends[0]) && !close(ends[1]));
}

/* A child may get a handle of its own on what is open, but must keep none of the parent's. */
TEST(forks_beside_opening_and_passing_keep_no_cell_alive)
{
	pthread_t thread;

	assert_zero(kpool_open(&pool, "passed", OPTIONS(.limit = MIB)));
	track(pool);
	open_socket_pair();
	stopping = false;
	thread = start_thread(pass_handles, NULL);
	for (int i = 0; i < 24; i++)
		start_stopped_child(leave_the_socket, NULL);
	stopping = true;
	join_thread(thread);
	assert_int_equal(heap_info(pool).cells, 0);
}

TEST(receiving_with_no_free_descriptor_says_so)
{
	struct kpool *heap;

	pool = open_pool(MIB);
	open_socket_pair();
	assert_zero(kpool_send(pool, ends[0], 0, 0));
	if (in_child()) {
		assert_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 }));
		assert_errno(kpool_receive(&heap, ends[1]), EMFILE);
		_exit(0);
	}
	assert_int_equal(heap_info(pool).handles, 1);
}

static void *call_plugin_and_idle(void *plugin)
{
	bool (*use_a_pool)(void) = (bool (*)(void))dlsym(plugin, "use_a_pool");

	require(use_a_pool && use_a_pool());
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void outlive_plugin(const char *name)
{
	char path[PATH_MAX] = "";
	pthread_t thread;
	void *plugin;
	char *file;

	assert_sys(readlink("/proc/self/exe", path, sizeof(path) - NAME_MAX));
	file = strrchr(path, '/') + 1;
	snprintf(file, NAME_MAX, "%s", name);
	plugin = dlopen(path, RTLD_NOW);
	require(plugin);
	pthread_barrier_init(&barrier, NULL, 2);
	thread = start_thread(call_plugin_and_idle, plugin);
	pthread_barrier_wait(&barrier);
	assert_zero(dlclose(plugin));
	assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
	pthread_barrier_wait(&barrier);
	join_thread(thread);
	fork_with(0, CHILD, do_nothing, do_nothing);
}

static void outlive_plugin_twice(const char *name)
{
	if (in_child()) {
		outlive_plugin(name);
		outlive_plugin(name);
		_exit(0);
	}
}

TEST(threads_and_forks_outlive_a_plugin_that_contains_the_library)
{
	outlive_plugin_twice("libkpool-plugin-static");
}

/* Only a native guest has the shared library. */
TEST(threads_and_forks_outlive_a_plugin_that_links_the_library, .only_in = "native")
{
	outlive_plugin_twice("libkpool-plugin-shared");
}
