// SPDX-License-Identifier: MIT
/*
 * The command line, and the two commands that print a row for each heap: list, and
 * check, which has the kernel verify each heap's books.
 */
#include <argp.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kpoolctl.h"

#define DELAY_MIN 0.01
#define DELAY_MAX 86400

struct command {
	const char *name;
	enum status (*run)(const struct heaps *heaps, const struct options *options);
	size_t min_heaps;
	size_t max_heaps;
	const char *takes; /* for when the number is wrong */
};

struct invocation {
	const struct command *command;
	char **heaps;
	size_t heap_count;
	struct options options;
	/* The last option given that only this command takes. */
	const char *show_option;
	const char *top_option;
};

static enum status run_list(const struct heaps *heaps, const struct options *options)
{
	heaps_print(heaps, options->json);
	return STATUS_OK;
}

static const struct column check_columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "RESULT" },
	{},
};

static const char *describe_check(int error)
{
	switch (error) {
	case 0:
		return "ok";
	case -EUCLEAN:
		return "inconsistent";
	case -ENOENT:
		return "gone";
	default:
		fail_with_error(error);
	}
}

static enum status run_check(const struct heaps *heaps, const struct options *options)
{
	enum status status = STATUS_OK;
	struct table table;

	table_init(&table, "checks", options->json);
	table_add_columns(&table, check_columns);
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];
		int error = kpool_check_id(heap->id);

		table_number(&table, heap->id);
		table_text(&table, heap->name);
		table_text(&table, describe_check(error));
		if (error == -EUCLEAN)
			status = STATUS_INCONSISTENT;
	}
	table_finish(&table, stdout);
	return status;
}

static const struct command commands[] = {
	{ "list", run_list, 0, SIZE_MAX, NULL },
	{ "owners", run_owners, 0, SIZE_MAX, NULL },
	{ "show", run_show, 1, 1, "one heap's name or id" },
	{ "top", run_top, 0, 0, "no heap" },
	{ "check", run_check, 0, SIZE_MAX, NULL },
	{ "rm", run_rm, 1, SIZE_MAX, "the names or ids of heaps" },
	{ "limit", run_limit, 1, 1, "one heap's name or id, and a size" },
};

const char *argp_program_version = "kpoolctl " VERSION;

static const char synopsis[] = "list [HEAP...]\n"
			       "owners [HEAP...]\n"
			       "show HEAP\n"
			       "top\n"
			       "check [HEAP...]\n"
			       "rm HEAP...\n"
			       "limit HEAP SIZE";

static const char description[] =
	"Inspect kpool's heaps. A HEAP is an id or a name. Root sees every heap,\n"
	"and other users their own.\n"
	"\n"
	"  list     heaps and their sizes (the default)\n"
	"  owners   who holds the memory, the largest first\n"
	"  show     a picture of each chunk's used and free space\n"
	"  top      the largest heaps and owners, live; q quits\n"
	"  check    have the kernel verify the books\n"
	"  rm       free a heap's name, and end its persistence\n"
	"  limit    change a heap's limit; SIZE is bytes, or has K, M, G or T\n"
	"\v"
	"Examples:\n"
	"  kpoolctl owners | head       Who holds 3 GiB?\n"
	"  kpoolctl show frames         How fragmented is the heap named frames?\n"
	"  kpoolctl top -d 10 -n 6      What grows in the next minute?\n"
	"  kpoolctl list --json | jq '[.heaps[].usage] | add'\n"
	"\n"
	"Exit status: 0 success, 1 other error, 2 bad usage, 3 module not loaded,\n"
	"4 no permission, 5 no such heap, 6 ambiguous name, 7 inconsistent heap.";

static const struct argp_option option_list[] = {
	{ "json", 'j', NULL, 0, "Print JSON, with sizes in bytes", 0 },
	{ "width", 'w', "N", 0, "show: characters in a picture (default 32)", 1 },
	{ "delay", 'd', "SECONDS", 0, "top: time between refreshes (default 1)", 2 },
	{ "count", 'n', "N", 0, "top: print N refreshes one after another, and end", 2 },
	{ NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0 },
	{},
};

static uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
			    uint64_t max)
{
	uint64_t count;

	if (!parse_number(text, &count) || !count || count > max)
		argp_error(state, "%s takes a whole number from 1 to %" PRIu64 ", not '%s'", option,
			   max, text);
	return count;
}

static int parse_delay_ms(const struct argp_state *state, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if ((*end && strcmp(end, "s") != 0) || !(seconds >= DELAY_MIN && seconds <= DELAY_MAX))
		argp_error(state, "--delay takes seconds from %g to %d, not '%s'", DELAY_MIN,
			   DELAY_MAX, text);
	return (int)(seconds * 1000);
}

static uint64_t parse_size(const struct argp_state *state, const char *text)
{
	static const char units[] = "KMGT";
	size_t digits = strspn(text, "0123456789");
	const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
	unsigned int shift = unit ? 10 * (unit - units + 1) : 0;
	uint64_t number = strtoull(text, NULL, 10);

	if (!digits || text[digits + !!unit] || !number || number >= UINT64_MAX >> shift)
		argp_error(state, "'%s' is not a size such as 1048576, 512M or 2G", text);
	return number << shift;
}

static void parse_words(const struct argp_state *state, struct invocation *call)
{
	const struct command *end = commands + sizeof(commands) / sizeof(*commands);
	const char *name = state->argv[state->next];

	while (call->command < end && strcmp(call->command->name, name) != 0)
		call->command++;
	if (call->command == end)
		argp_error(state,
			   "Unknown command '%s': try list, owners, show, top, check, rm or limit",
			   name);
	call->heaps = &state->argv[state->next + 1];
	call->heap_count = state->argc - state->next - 1;
	if (call->command->run == run_limit && call->heap_count) {
		if (--call->heap_count == 1)
			call->options.limit = parse_size(state, call->heaps[1]);
	}
}

static void check_invocation(const struct argp_state *state, const struct invocation *call)
{
	const struct command *command = call->command;

	if (call->heap_count < command->min_heaps || call->heap_count > command->max_heaps)
		argp_error(state, "%s takes %s", command->name, command->takes);
	if (call->show_option && command->run != run_show)
		argp_error(state, "%s goes only with show", call->show_option);
	if (call->top_option && command->run != run_top)
		argp_error(state, "%s goes only with top", call->top_option);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct invocation *call = state->input;

	switch (key) {
	case 'j':
		call->options.json = true;
		break;
	case 'w':
		call->show_option = "--width";
		call->options.map_width = parse_count(state, "--width", text, MAP_WIDTH_MAX);
		break;
	case 'd':
		call->top_option = "--delay";
		call->options.delay_ms = parse_delay_ms(state, text);
		break;
	case 'n':
		call->top_option = "--count";
		call->options.refreshes = parse_count(state, "--count", text, UINT32_MAX);
		break;
	case 'h':
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
		break;
	case ARGP_KEY_ARGS:
		parse_words(state, call);
		break;
	case ARGP_KEY_SUCCESS:
		check_invocation(state, call);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

int main(int argc, char **argv)
{
	static const struct argp parser = {
		.options = option_list,
		.parser = parse_option,
		.args_doc = synopsis,
		.doc = description,
	};
	struct invocation call = {
		.command = commands,
		.options = { .map_width = 32, .delay_ms = 1000 },
	};
	struct heaps heaps;
	enum status status;

	argp_err_exit_status = STATUS_USAGE;
	if (argp_parse(&parser, argc, argv, 0, NULL, &call))
		fail(STATUS_ERROR, "Cannot parse the command line");
	heaps = heaps_read(call.heaps, call.heap_count);
	status = call.command->run(&heaps, &call.options);
	free(heaps.rows);
	flush_output();
	return status;
}
