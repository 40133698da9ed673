// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/wait.h>

#include "test.h"

#define HEAPS 16

static struct kpool *heaps[HEAPS];

void unmet(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
	_exit(EXIT_FAILURE);
}

static struct kpool **place_of(const struct kpool *heap)
{
	size_t i = 0;

	while (heaps[i] != heap)
		require(++i < HEAPS);
	return &heaps[i];
}

struct kpool *track(struct kpool *heap)
{
	return *place_of(NULL) = heap;
}

void close_now(struct kpool *heap)
{
	*place_of(heap) = NULL;
	kpool_close(heap);
}

int close_heaps(void **state __attribute__((unused)))
{
	int error = 0;

	for (size_t i = 0; i < HEAPS; i++) {
		if (heaps[i]) {
			error |= kpool_check(heaps[i]);
			close_now(heaps[i]);
		}
	}
	return error;
}

struct kpool *new_pool_with(const struct kpool_options *options)
{
	struct kpool *pool;

	assert_ok(kpool_open(&pool, NULL, options));
	return track(pool);
}

struct kpool *new_pool(uint64_t limit)
{
	return new_pool_with(OPTIONS(.limit = limit));
}

struct kpool *new_arena(uint64_t limit)
{
	struct kpool *arena;

	assert_ok(kpool_arena_open(&arena, NULL, OPTIONS(.limit = limit)));
	return track(arena);
}

struct kpool *new_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap)
{
	struct kpool *other;

	assert_ok(kpool_adopt(&other, kpool_new_handle(heap, flags, hold_cap)));
	return track(other);
}

struct kpool_ioc_info info_of(struct kpool *heap)
{
	struct kpool_ioc_info info;

	require(!kpool_info(heap, &info));
	return info;
}

uint64_t live_cells(struct kpool *pool)
{
	require(!kpool_trim(pool));
	return info_of(pool).cells;
}

void *filled(void *memory, size_t size, int byte)
{
	require(memory);
	return memset(memory, byte, size);
}

bool is_filled(const void *memory, size_t size, int byte)
{
	const unsigned char *bytes = memory;

	require(bytes);
	return bytes[0] == (unsigned char)byte && memcmp(bytes, bytes + 1, size - 1) == 0;
}

struct kpool_ref share_new(struct kpool *pool, size_t size, unsigned int flags)
{
	struct kpool_ref ref;

	require(!kpool_share(pool, filled(kpool_alloc(pool, size), size, 's'), flags, &ref));
	return ref;
}

size_t exhaust(struct kpool *pool, size_t size, void **cells, size_t room)
{
	size_t count = 0;

	while ((cells[count] = kpool_alloc(pool, size))) {
		filled(cells[count], size, (int)count);
		require(++count < room);
	}
	require(errno == ENOMEM);
	return count;
}

static pid_t spawn(void (*body)(struct kpool *heap), struct kpool *heap, bool stop)
{
	pid_t child = fork();

	assert_int_not_equal(child, -1);
	if (child)
		return child;
	/* cmocka's handlers would carry on with the tests in the child. */
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	body(heap);
	if (stop)
		raise(SIGSTOP);
	_exit(EXIT_SUCCESS);
}

int status_of(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	return status;
}

pid_t start_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	return spawn(body, heap, false);
}

void run_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	assert_int_equal(status_of(start_child(body, heap)), 0);
}

pid_t start_stopped_child(void (*body)(struct kpool *heap), struct kpool *heap)
{
	pid_t child = spawn(body, heap, true);

	assert_int_equal(status_of(child), W_STOPCODE(SIGSTOP));
	return child;
}

void kill_child(pid_t child)
{
	assert_ok(kill(child, SIGKILL));
	assert_int_equal(status_of(child), W_EXITCODE(0, SIGKILL));
}

pthread_t start_thread(void *(*body)(void *arg), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	require(!pthread_attr_setstacksize(&attributes, 256 * KIB));
	require(!pthread_create(&thread, &attributes, body, arg));
	pthread_attr_destroy(&attributes);
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	require(!pthread_join(thread, &result));
	return result;
}
