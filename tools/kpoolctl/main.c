// SPDX-License-Identifier: MIT
/*
 * The command line: its options, the sizes and modes in them, and the words that name heaps.
 * argp parses it, and a table says what each command takes.  A usage error ends the program
 * before any heap is read.  Then main() reads the heaps, and passes them to the command.
 */
#include <argp.h>
#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kpoolctl.h"

#define DELAY_MIN 0.01
#define DELAY_MAX 86400
#define SIZE_MOST (1ULL << 44)
#define DIGITS "0123456789"

struct command {
	const char *name;
	command_fn *run;
	size_t min_heaps;
	size_t max_heaps;
	const char *takes; /* for when the number is wrong */
	bool selects; /* it gets all the heaps, and calls heaps_select() itself if need be */
};

/* The last option given that only one command takes. */
struct private_option {
	const char *name;
	const char *command;
};

struct invocation {
	const struct command *command;
	struct options options;
	struct private_option of_show, of_top, of_create;
};

static const struct command commands[] = {
	{ "list", run_list, 0, SIZE_MAX, NULL, false },
	{ "owners", run_owners, 0, SIZE_MAX, NULL, true },
	{ "channels", run_channels, 0, SIZE_MAX, NULL, true },
	{ "caps", run_caps, 0, SIZE_MAX, NULL, false },
	{ "show", run_show, 1, 1, "one heap's name or id", false },
	{ "top", run_top, 0, 0, "no heap", false },
	{ "metrics", run_metrics, 0, 0, "no heap", false },
	{ "check", run_check, 0, SIZE_MAX, NULL, false },
	{ "create", run_create, 1, 1, "one name, and perhaps a size", true },
	{ "rm", run_rm, 1, SIZE_MAX, "the names or ids of heaps", false },
	{ "limit", run_limit, 1, 1, "one heap's name or id, and a size", false },
	{ "trim", run_trim, 0, SIZE_MAX, NULL, false },
};

const char *argp_program_version = "kpoolctl " VERSION;

static const char synopsis[] = "list|owners|channels|caps|check|trim [HEAP...]\n"
			       "show HEAP\n"
			       "top|metrics\n"
			       "create NAME [SIZE]\n"
			       "rm HEAP...\n"
			       "limit HEAP SIZE";

static const char description[] =
	"Inspect and manage kpool's heaps. Root sees every heap, and other users their\n"
	"own. A HEAP is an id or a name. A SIZE is as in 64M, 1.5G or 50% (of RAM).\n"
	"\n"
	"  list      heaps and their sizes (the default)\n"
	"  owners    who holds the memory, the largest first\n"
	"  channels  senders and subscribers, the slowest subscriber first\n"
	"  caps      the usage against each limit\n"
	"  show      one heap's chunks, channels and limits, and what last refused it\n"
	"  top       the largest heaps and owners, live; q quits\n"
	"  metrics   the figures in Prometheus's text format\n"
	"  check     have the kernel verify the books\n"
	"  create    make a persistent heap, unless it is there\n"
	"  rm        free a heap's name, and end its persistence\n"
	"  limit     change a heap's limit\n"
	"  trim      give idle memory back to the system\n"
	"\v"
	"Examples:\n"
	"  kpoolctl owners | head       Who holds 3 GiB?\n"
	"  kpoolctl show frames         Why was the heap named frames refused memory?\n"
	"  kpoolctl top -d 10 -n 6      What grows in the next minute?\n"
	"  kpoolctl create frames --limit 1.5G --group video --mode 660\n"
	"  kpoolctl list --json | jq '[.heaps[].usage] | add'\n"
	"\n"
	"Exit status: 0 success, 1 other error, 2 bad usage, 3 module not loaded,\n"
	"4 no permission, 5 no such heap, 6 ambiguous name, 7 inconsistent heap.";

static const struct argp_option option_list[] = {
	{ "json", 'j', NULL, 0, "Print JSON, with sizes in bytes", 0 },
	{ "width", 'w', "N", 0, "show: characters in a picture (default 32)", 1 },
	{ "delay", 'd', "SECONDS", 0, "top: time between refreshes (default 1)", 2 },
	{ "count", 'n', "N", 0, "top: print N refreshes one after another, and end", 2 },
	{ "limit", 'l', "SIZE", 0, "create: the heap's limit (default heap_limit)", 3 },
	{ "reserve", 'r', "SIZE", 0, "create: memory to take at once, and keep", 3 },
	{ "owner", 'o', "USER", 0, "create: for root, whose heap it is", 3 },
	{ "group", 'g', "GROUP", 0, "create: the group that the mode speaks of", 3 },
	{ "mode", 'm', "OCTAL", 0, "create: who may attach (default 600)", 3 },
	{ "arena", 'a', NULL, 0, "create: an arena, and not a pool", 3 },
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

/* Returns the bytes that a 1 before @unit stands for, or 0 if it is no unit. */
static uint64_t parse_unit(const char *unit)
{
	static const char prefixes[] = "KMGT";
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (prefix)
		unit += strncasecmp(unit + 1, "i", 1) ? 1 : 2;
	if (*unit && strcasecmp(unit, "B") != 0)
		return 0;
	return prefix ? 1ULL << 10 * (prefix - prefixes + 1) : 1;
}

/* The module's parameters take the same forms. */
static uint64_t parse_size(const struct argp_state *state, const char *text)
{
	const char *point = text + strspn(text, DIGITS);
	size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
	const char *end = decimals ? point + 1 + decimals : point, *unit = end + (*end == ' ');
	long double number = end > text ? strtold(text, NULL) : 0, bytes = 0;

	if (!strcmp(unit, "%") && number > 0 && number <= 100)
		bytes = (uint64_t)(number * cap_limit("machine") / 100) & -(uint64_t)getpagesize();
	else if (!decimals || parse_unit(unit) > 1)
		bytes = number * parse_unit(unit);
	if (!(bytes >= 1 && bytes <= SIZE_MOST))
		argp_error(state,
			   "'%s' is not a size such as 64M, 1.5G or 50%%, up to 16T or 100%%",
			   printable(text));
	return bytes;
}

static mode_t parse_mode(const struct argp_state *state, const char *text)
{
	unsigned long mode = strtoul(text, NULL, 8);

	if (strlen(text) < 3 || text[strspn(text, "0246")] || mode & ~0666UL)
		argp_error(state,
			   "--mode takes octal bits for reading and writing, such as 660, not '%s'",
			   printable(text));
	return mode | 0600;
}

/* @known is the id of the user or group that has @text as its name, or NULL. */
static uint32_t parse_id(const struct argp_state *state, const char *what, const char *text,
			 const uint32_t *known)
{
	uint64_t id;

	if (known)
		return *known;
	if (!parse_number(text, &id) || id >= UINT32_MAX)
		argp_error(state, "There is no %s '%s'", what, printable(text));
	return id;
}

static error_t parse_create_option(int key, const char *text, const struct argp_state *state)
{
	struct invocation *call = state->input;
	struct options *options = &call->options;
	const struct passwd *user;
	const struct group *group;

	switch (key) {
	case 'l':
		call->of_create.name = "--limit";
		options->limit = parse_size(state, text);
		break;
	case 'r':
		call->of_create.name = "--reserve";
		options->create.reserve = parse_size(state, text);
		break;
	case 'o':
		call->of_create.name = "--owner";
		user = getpwnam(text);
		options->owner = parse_id(state, "user", text, user ? &user->pw_uid : NULL);
		break;
	case 'g':
		call->of_create.name = "--group";
		group = getgrnam(text);
		options->create.group =
			parse_id(state, "group", text, group ? &group->gr_gid : NULL);
		options->create.flags |= KPOOL_OPEN_GROUP;
		break;
	case 'm':
		call->of_create.name = "--mode";
		options->create.mode = parse_mode(state, text);
		break;
	case 'a':
		call->of_create.name = "--arena";
		options->arena = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void parse_words(const struct argp_state *state, struct invocation *call)
{
	const struct command *end = commands + ARRAY_SIZE(commands);
	const char *name = state->argv[state->next];
	struct options *options = &call->options;

	if (!strcmp(name, "help"))
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	while (call->command < end && strcmp(call->command->name, name) != 0)
		call->command++;
	if (call->command == end)
		argp_error(state,
			   "Unknown command '%s': try list, owners, channels, caps, show, top, "
			   "metrics, check, create, rm, limit or trim",
			   printable(name));
	options->heaps = &state->argv[state->next + 1];
	options->heap_count = state->argc - state->next - 1;
	if (call->command->run != run_limit && call->command->run != run_create)
		return;
	if (options->heap_count == 2 && !options->limit)
		options->limit = parse_size(state, options->heaps[--options->heap_count]);
	else if (call->command->run == run_limit)
		argp_error(state, "limit takes %s", call->command->takes);
}

bool is_heap_name(const char *text)
{
	size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
				     "0123456789._-");

	return length && length <= KPOOL_NAME_MAX && !text[length];
}

static void check_invocation(const struct argp_state *state, const struct invocation *call)
{
	const struct private_option given[] = { call->of_show, call->of_top, call->of_create };
	const struct command *command = call->command;
	const struct options *options = &call->options;

	if (options->heap_count < command->min_heaps || options->heap_count > command->max_heaps)
		argp_error(state, "%s takes %s", command->name, command->takes);
	for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
		if (given[i].name && strcmp(given[i].command, command->name) != 0)
			argp_error(state, "%s goes only with %s", given[i].name, given[i].command);
	}
	if (options->json && command->run == run_metrics)
		argp_error(state, "metrics has a format of its own, and takes no --json");
	if (command->run == run_create && !is_heap_name(options->heaps[0]))
		argp_error(state, "'%s' is not a name: 1 to %d letters, digits, '.', '_' or '-'",
			   printable(options->heaps[0]), KPOOL_NAME_MAX);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct invocation *call = state->input;

	switch (key) {
	case 'j':
		call->options.json = true;
		break;
	case 'w':
		call->of_show.name = "--width";
		call->options.map_width = parse_count(state, "--width", text, MAP_WIDTH_MAX);
		break;
	case 'd':
		call->of_top.name = "--delay";
		call->options.delay_ms = parse_delay_ms(state, text);
		break;
	case 'n':
		call->of_top.name = "--count";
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
		return parse_create_option(key, text, state);
	}
	return 0;
}

static _Noreturn void fail_as_ambiguous(const struct heaps *heaps, const char *name)
{
	char *choices = NULL;
	size_t length;
	FILE *stream = need(open_memstream(&choices, &length));

	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (strcmp(heap->name, name) != 0)
			continue;
		if (heap->foreign)
			fprintf(stream, "\n  %" PRIu64 " (another user's)", heap->id);
		else
			fprintf(stream, "\n  %" PRIu64 " (%s, %s%s)", heap->id,
				user_name(heap->uid), human_size(heap->usage).text,
				heap->life == LIFE_NAMELESS ? ", name given up" : "");
	}
	fclose(stream);
	fail(STATUS_AMBIGUOUS, "Several heaps are named '%s'. Give one of these ids:%s", name,
	     (char *)need(choices));
}

static _Noreturn void fail_as_unknown(const char *word)
{
	uint64_t id;

	if (parse_number(word, &id) && heap_exists(id))
		fail(STATUS_FORBIDDEN, "Only its creator and root may see heap %" PRIu64, id);
	fail(STATUS_NO_HEAP, "No heap has the name or id '%s' (%s)", printable(word),
	     geteuid() ? "only root sees the heaps of others" : "try 'kpoolctl list'");
}

static const struct heap *find_by_name(const struct heaps *heaps, const char *name, bool nameless)
{
	const struct heap *found = NULL;

	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];

		if (strcmp(heap->name, name) != 0 || (heap->life == LIFE_NAMELESS) != nameless)
			continue;
		if (found)
			fail_as_ambiguous(heaps, name);
		found = heap;
	}
	return found;
}

/*
 * A word is tried as an id first, or anyone could hide a heap by giving another its id as a
 * name.  A removed heap answers to its old name only until another heap takes that name.
 */
static const struct heap *resolve(const struct heaps *heaps, const char *word)
{
	uint64_t id;
	const struct heap *found = parse_number(word, &id) ? heaps_find(heaps, id) : NULL;

	if (!found)
		found = find_by_name(heaps, word, false) ?: find_by_name(heaps, word, true);
	if (!found)
		fail_as_unknown(word);
	return found;
}

void heaps_select(struct heaps *heaps, const struct options *options)
{
	size_t selected = 0;
	bool *wanted;

	if (!options->heap_count)
		return;
	wanted = need(calloc(heaps->count + 1, sizeof(*wanted)));
	for (size_t i = 0; i < options->heap_count; i++)
		wanted[resolve(heaps, options->heaps[i]) - heaps->rows] = true;
	for (size_t i = 0; i < heaps->count; i++) {
		if (wanted[i])
			heaps->rows[selected++] = heaps->rows[i];
	}
	heaps->count = selected;
	free(wanted);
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
		.options = { .map_width = 32, .delay_ms = 1000, .owner = NO_NUMBER },
		.of_show.command = "show",
		.of_top.command = "top",
		.of_create.command = "create",
	};
	struct heaps heaps;
	enum status status;

	argp_err_exit_status = STATUS_USAGE;
	if (argp_parse(&parser, argc, argv, 0, NULL, &call))
		fail(STATUS_ERROR, "Cannot parse the command line");
	heaps = heaps_read();
	if (!call.command->selects)
		heaps_select(&heaps, &call.options);
	status = call.command->run(&heaps, &call.options);
	free(heaps.rows);
	flush_output();
	return status;
}
