/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Declaring tests, running them, and asserting in them.
 *
 * Every test program is a set of files with TEST() functions and a main() that
 * hands its fixture to the runner.  The runner gives them all one command line,
 * runs the chosen tests through cmocka, and prints TAP.  It knows nothing about
 * kpool, so the host build, which has no device, links it too.
 */
#ifndef SUPPORT_RUNNER_H
#define SUPPORT_RUNNER_H

#include <argp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

struct test {
	const char *file;
	const char *name;
	void (*body)(void);
	/*
	 * A test's group is the name of its file.  A test that needs a specially
	 * prepared machine names another group here, and runs only when the
	 * command line asks for that group.
	 */
	const char *only_in;
	bool no_fixture;
	struct test *next;
};

/* TEST(name) { ... } defines a test.  Fields of struct test may follow the name. */
#define TEST(function, ...)                                                                     \
	static void function(void);                                                             \
	__attribute__((constructor)) static void add_##function(void)                           \
	{                                                                                       \
		static struct test test = {                                                     \
			.file = __FILE_NAME__, .name = #function, .body = function, __VA_ARGS__ \
		};                                                                              \
                                                                                                \
		add_test(&test);                                                                \
	}                                                                                       \
	static void function(void)

void add_test(struct test *test);

/* What a program does around its tests.  Any of the functions may be missing. */
struct fixture {
	/* Runs once, before the first test. */
	void (*prepare)(void);
	void (*set_up)(void);
	/* Runs after each test, however that ended, and may assert. */
	void (*tear_down)(void);
	/* Runs in the handler of a signal that ends the program. */
	void (*interrupted)(void);
	/* A failure aborts the program, for when it leaves nothing fit to test. */
	bool stop_at_failure;
};

struct run_options {
	uint64_t seed;
	unsigned int percent; /* of their rounds that the long tests run */
	bool list;
	/* Groups, or patterns for TEST or GROUP/TEST.  None means all. */
	char **patterns;
	int pattern_count;
};

extern struct run_options run_options;

/* Parses the command line, runs the tests that it chooses, and returns the exit status. */
int test_main(int argc, char **argv, const struct fixture *fixture);

/* The two halves of test_main(), for a program with options of its own. */
extern const struct argp run_parser;
int run_chosen_tests(const struct fixture *fixture);

/* Parses an option's argument, and ends the program if @text is no number. */
uint64_t number_option(const char *text, const struct argp_state *state);

/* Scales a number of rounds by --percent.  The result is at least 1. */
unsigned int scaled(unsigned int full);
bool is_full_run(void);

/* Says which case of a loop is running.  The note is shown only if the test fails. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

void skip_unless(bool condition, const char *need);

/* For calls that return a negative errno.  assert_ok() passes their result on. */
#define assert_ok(call) check_result(call, 0, #call, __FILE__, __LINE__)
#define assert_errno(call, error) check_result(call, error, #call, __FILE__, __LINE__)
#define assert_zero(call) assert_int_equal(call, 0)
/* For libc's calls, which return -1 and set errno. */
#define assert_sys(call) assert_ok(sys_result(call))
#define assert_sys_errno(call, error) assert_errno(sys_result(call), error)
/* For calls that return NULL and set errno. */
#define assert_null_errno(call, error)          \
	do {                                    \
		errno = 0;                      \
		assert_null(call);              \
		assert_int_equal(errno, error); \
	} while (0)

int64_t check_result(int64_t result, int error, const char *call, const char *file, int line);
int64_t sys_result(int64_t result);

/* cmocka's assertions work only in a process's main thread.  This one ends the process from any. */
#define require(condition) ((condition) ? (void)0 : unmet(#condition, __FILE__, __LINE__))
_Noreturn void unmet(const char *condition, const char *file, int line);

/* Waits for something that the kernel does in its own time.  Only a failure takes long. */
#define assert_eventually(condition)                                    \
	do {                                                            \
		for (unsigned int polls = 0; !(condition); polls++)     \
			assert_true(keep_waiting(polls) && #condition); \
	} while (0)

bool keep_waiting(unsigned int polls);

#endif
