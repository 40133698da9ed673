// SPDX-License-Identifier: MIT
/* libkpool-test [GROUP]: one group, or all that are quick and need only a loaded module. */
#include "test.h"

static const struct group {
	const char *name;
	int (*run)(void);
	bool only_by_name;
} groups[] = {
	{ "absent", absent_tests, true },      { "forbidden", forbidden_tests, true },
	{ "users", users_tests, true },	       { "crowd", crowd_tests, true },
	{ "handle", handle_tests, false },     { "pool", pool_tests, false },
	{ "cache", cache_tests, false },       { "shared", shared_tests, false },
	{ "arena", arena_tests, false },       { "fork", fork_tests, false },
	{ "classic", classic_tests, false },   { "guide", guide_tests, false },
	{ "examples", examples_tests, false },
};

int main(int argc, char **argv)
{
	int ran = 0, failed = 0;

	setlinebuf(stdout);
	for (const struct group *group = groups; group < groups + ARRAY_SIZE(groups); group++) {
		if (argc > 1 ? strcmp(argv[1], group->name) == 0 : !group->only_by_name) {
			failed += group->run();
			ran++;
		}
	}
	return ran && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
