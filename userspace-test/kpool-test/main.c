// SPDX-License-Identifier: GPL-2.0
/*
 * kpool-test checks a loaded module through /dev/kpool and /proc/kpool. It is installed, so its
 * tests must be harmless on a machine that is in use, and must skip what that machine lacks.
 * Each file is a group of tests, which users name on the command line.
 */
#include "support/test.h"

enum {
	OPTION_HOLD = 0x100
};

static const struct argp_option options[] = {
	{ "hold", OPTION_HOLD, NULL, 0,
	  "Run no test; keep a pool and an arena alive until killed, to look at in /proc/kpool",
	  0 },
	{ 0 },
};

static const char summary[] =
	"Test a loaded kpool module through /dev/kpool and /proc/kpool, and print TAP.\v"
	"Tests that need root or a memory cgroup are skipped without them. As root, and only "
	"while nobody else uses the device, some tests lower the module's limits for a moment. "
	"The exit status is 0 if no test failed, 1 if one did, and 2 if none could be run.\n\n"
	"Examples:\n"
	"  kpool-test                     every test\n"
	"  kpool-test arena locks         two groups\n"
	"  kpool-test --seed 7 '*skewed*' the tests that match a pattern";

static error_t parse_option(int key, char *text __attribute__((unused)), struct argp_state *state)
{
	if (key != OPTION_HOLD)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static _Noreturn void hold_heaps(void)
{
	int pool = open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, "frames"));
	int arena = open_heap(open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_ARENA, "strings"));
	uint64_t *cells = alloc_many(pool, 200, 48);

	for (int i = 1; i < 200; i += 3)
		assert_ok(try_free(pool, cells[i]));
	assert_ok(try_hold(new_reader(pool), new_shared(pool, MIB)));
	assert_ok(try_set_root(pool, NO_ROOT, new_kept(pool, 4 * KIB)));
	alloc_many(arena, 1000, 24);

	printf("Holding a pool and an arena until process %d is killed; see /proc/kpool.\n",
	       getpid());
	fflush(stdout);
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	const struct argp_child children[] = { { .argp = &run_parser }, { 0 } };
	const struct argp parser = {
		.options = options, .parser = parse_option, .doc = summary, .children = children
	};
	bool hold = false;

	argp_err_exit_status = 2;
	argp_parse(&parser, argc, argv, 0, NULL, &hold);
	if (!hold)
		return run_chosen_tests(&device_fixture);
	require_device();
	/* Outside a test, cmocka otherwise exits without saying what failed. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	hold_heaps();
}
