// SPDX-License-Identifier: GPL-2.0
/*
 * The runner.  Constructors put each TEST() on a list, in the order of the files
 * on the linker's command line.  The options choose among them, and cmocka runs
 * the chosen ones in this process, each between the fixture's set-up and tear-down.
 */
#include "runner.h"

#include <ctype.h>
#include <err.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The exit status when no test could be run. */
#define EXIT_NOT_RUN 2
/* A deadlock ends the run after this long.  No test comes near it. */
#define WATCHDOG_SECONDS 900
/* Each pause is a millisecond longer than the last, which makes a minute in all. */
#define MAX_POLLS 350

static struct test *tests, **tests_end = &tests;
static size_t test_count;
static const struct fixture *program_fixture;
static char current_note[256];

struct run_options run_options = { .seed = 1, .percent = 100 };

static const struct argp_option options[] = {
	{ "list", 'l', NULL, 0, "Name the chosen tests, and run none", 0 },
	{ "percent", 'p', "NUMBER", 0, "Run this much of each long test (default 100)", 0 },
	{ "quick", 'q', NULL, 0, "The same as --percent 10", 0 },
	{ "seed", 's', "NUMBER", 0, "Seed the random tests (default 1)", 0 },
	{ 0 },
};

uint64_t number_option(const char *text, const struct argp_state *state)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (errno || *end || !isdigit((unsigned char)*text))
		argp_error(state, "'%s' is not a whole number from 0 to 2^64 - 1", text);
	return number;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case 'l':
		run_options.list = true;
		return 0;
	case 'p':
		if (number_option(text, state) - 1 >= 100)
			argp_error(state, "the percentage must be from 1 to 100");
		run_options.percent = number_option(text, state);
		return 0;
	case 'q':
		run_options.percent = 10;
		return 0;
	case 's':
		run_options.seed = number_option(text, state);
		return 0;
	case ARGP_KEY_ARGS:
		run_options.patterns = state->argv + state->next;
		run_options.pattern_count = state->argc - state->next;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp run_parser = { .options = options,
				 .parser = parse_option,
				 .args_doc = "[GROUP|PATTERN...]" };

void add_test(struct test *test)
{
	*tests_end = test;
	tests_end = &test->next;
	test_count++;
}

unsigned int scaled(unsigned int full)
{
	return ((uint64_t)full * run_options.percent + 99) / 100;
}

bool is_full_run(void)
{
	return run_options.percent == 100;
}

void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_note, sizeof(current_note), format, args);
	va_end(args);
}

/* Signal handlers cannot use stdio. */
static void write_line(const char *start, const char *end)
{
	if (write(STDOUT_FILENO, start, strlen(start)) < 0 ||
	    write(STDOUT_FILENO, end, strlen(end)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0)
		_exit(EXIT_FAILURE);
}

static void show_note(void)
{
	if (current_note[0])
		write_line("# The case was: ", current_note);
	current_note[0] = '\0';
}

void skip_unless(bool condition, const char *need)
{
	if (condition)
		return;
	print_message("# The next test needs %s.\n", need);
	skip();
}

static const char *outcome(int64_t result)
{
	return result >= 0 ? "success" : strerrorname_np(-result);
}

int64_t check_result(int64_t result, int error, const char *call, const char *file, int line)
{
	char message[512];

	if (error ? result == -error : result >= 0)
		return result;
	snprintf(message, sizeof(message), "%s: %s, expected %s", call, outcome(result),
		 outcome(-error));
	_assert_true(false, message, file, line);
	abort();
}

int64_t sys_result(int64_t result)
{
	return result == -1 ? -errno : result;
}

void unmet(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
	_exit(EXIT_FAILURE);
}

bool keep_waiting(unsigned int polls)
{
	usleep(1000 * (polls + 1));
	return polls < MAX_POLLS;
}

static void run_body(void **state)
{
	const struct test *test = *state;

	alarm(WATCHDOG_SECONDS);
	if (program_fixture->set_up && !test->no_fixture)
		program_fixture->set_up();
	test->body();
	current_note[0] = '\0';
}

static int after_body(void **state)
{
	const struct test *test = *state;

	show_note();
	if (program_fixture->tear_down && !test->no_fixture)
		program_fixture->tear_down();
	return 0;
}

static void bail_out(int number)
{
	if (program_fixture->interrupted)
		program_fixture->interrupted();
	if (number == SIGALRM)
		write_line("Bail out! ", "A test is stuck.");
	if (number == SIGALRM || number == SIGABRT)
		show_note();
	signal(number, SIG_DFL);
	raise(number);
}

/* Returns "GROUP/TEST", which the caller frees. */
static char *full_name_of(const struct test *test)
{
	const char *group = test->only_in ?: test->file;
	char *name;

	if (asprintf(&name, "%.*s/%s", (int)strcspn(group, "."), group, test->name) < 0)
		err(EXIT_NOT_RUN, "cannot name %s", test->name);
	return name;
}

static bool matches(const struct test *test, const char *pattern)
{
	char *name = full_name_of(test);
	size_t group_length = strcspn(name, "/");
	bool names_group = !strncmp(pattern, name, group_length);
	bool match = (names_group && !pattern[group_length]) || !fnmatch(pattern, name, 0) ||
		     !fnmatch(pattern, test->name, 0);

	free(name);
	return match && (names_group || !test->only_in);
}

static bool is_chosen(const struct test *test)
{
	for (int i = 0; i < run_options.pattern_count; i++)
		if (matches(test, run_options.patterns[i]))
			return true;
	return !run_options.pattern_count && !test->only_in;
}

static void refuse_unmatched_patterns(void)
{
	for (int i = 0; i < run_options.pattern_count; i++) {
		const struct test *test = tests;

		while (test && !matches(test, run_options.patterns[i]))
			test = test->next;
		if (!test)
			errx(EXIT_NOT_RUN, "no group or test matches '%s'",
			     run_options.patterns[i]);
	}
}

static int run_in_cmocka(const struct CMUnitTest *chosen, size_t count)
{
	static const int endings[] = {
		SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM
	};

	if (program_fixture->prepare)
		program_fixture->prepare();
	if (program_fixture->stop_at_failure)
		setenv("CMOCKA_TEST_ABORT", "1", true);
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++)
		sigaction(endings[i], &(struct sigaction){ .sa_handler = bail_out }, NULL);
	cmocka_set_message_output(CM_OUTPUT_TAP);
	return _cmocka_run_group_tests(program_invocation_short_name, chosen, count, NULL, NULL);
}

int run_chosen_tests(const struct fixture *fixture)
{
	struct CMUnitTest chosen[test_count + 1];
	size_t count = 0;
	int failures = 0;

	/* A child that calls exit() would repeat whatever was still buffered. */
	setlinebuf(stdout);
	program_fixture = fixture;
	refuse_unmatched_patterns();
	for (struct test *test = tests; test; test = test->next)
		if (is_chosen(test))
			chosen[count++] = (struct CMUnitTest){ .name = full_name_of(test),
							       .test_func = run_body,
							       .teardown_func = after_body,
							       .initial_state = test };
	if (!run_options.list)
		failures = run_in_cmocka(chosen, count);
	for (size_t i = 0; i < count; i++) {
		if (run_options.list)
			puts(chosen[i].name);
		free((char *)chosen[i].name);
	}
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

int test_main(int argc, char **argv, const struct fixture *fixture)
{
	argp_err_exit_status = EXIT_NOT_RUN;
	argp_parse(&run_parser, argc, argv, 0, NULL, NULL);
	return run_chosen_tests(fixture);
}
