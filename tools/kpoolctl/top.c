// SPDX-License-Identifier: MIT
/*
 * kpoolctl top shows the totals, the largest heaps and the largest owners, again and
 * again.  Each refresh is printed as text.  On a terminal ncurses then paints that text,
 * and otherwise the refreshes follow one another on standard output.
 */
#include <curses.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "kpoolctl.h"

/* The totals, and a blank line and a heading for each table. */
#define FIXED_LINES 5

/* What one refresh shows. */
struct view {
	struct heaps before;
	struct heaps now;
	bool json;
};

static void print_totals(FILE *stream)
{
	struct reader reader;
	const char *separator = "";

	reader_open(&reader, 0, "stats", NULL);
	while (reader_next(&reader)) {
		const char *key = reader_word(&reader);
		uint64_t value = reader_number(&reader);

		if (!strcmp(key, "usage") || !strcmp(key, "in_use") || !strcmp(key, "pinned"))
			fprintf(stream, "%s%s %s", separator, key, human_size(value).text);
		else if (!strcmp(key, "pools") || !strcmp(key, "arenas") || !strcmp(key, "handles"))
			fprintf(stream, "%s%s %" PRIu64, separator, key, value);
		separator = "  ";
	}
	fputc('\n', stream);
}

static struct heaps copy_heaps(const struct heaps *heaps)
{
	struct heaps copy = { need(calloc(heaps->count + 1, sizeof(*copy.rows))), heaps->count };

	for (size_t i = 0; i < copy.count; i++)
		copy.rows[i] = heaps->rows[i];
	return copy;
}

static int largest_first(const void *left, const void *right)
{
	const struct heap *a = left, *b = right;

	return COMPARE(b->usage, a->usage) ?: COMPARE(a->id, b->id);
}

static void print_heaps(FILE *stream, const struct view *view, size_t max_rows)
{
	static const struct column change[] = { { .name = "CHANGE", .type = COLUMN_NUMBER }, {} };
	struct heap *sorted = copy_heaps(&view->now).rows;
	size_t count = view->now.count;
	struct table table;

	qsort(sorted, count, sizeof(*sorted), largest_first);
	table_init(&table, "heaps", view->json);
	table_add_columns(&table, heap_columns);
	table_add_columns(&table, change);
	for (size_t i = 0; i < MIN(count, max_rows); i++) {
		const struct heap *before = heaps_find(&view->before, sorted[i].id);

		heap_add_fields(&table, &sorted[i]);
		table_size_change(&table, before ? before->usage : 0, sorted[i].usage);
	}
	table_finish(&table, stream);
	free(sorted);
}

/* The two tables share @max_rows. */
static void print_view(FILE *stream, const struct view *view, size_t max_rows)
{
	size_t heap_rows = MIN(view->now.count, max_rows - max_rows / 2);

	print_totals(stream);
	fputc('\n', stream);
	print_heaps(stream, view, heap_rows);
	fputc('\n', stream);
	print_owners(stream, &view->now, max_rows - heap_rows);
}

static void write_view(const struct view *view)
{
	if (view->json) {
		print_heaps(stdout, view, SIZE_MAX);
	} else {
		print_view(stdout, view, SIZE_MAX);
		putchar('\n');
	}
	flush_output();
}

static void draw_view(const struct view *view)
{
	char *text = NULL, *rest;
	size_t length;
	FILE *stream = need(open_memstream(&text, &length));

	print_view(stream, view, MAX(LINES - FIXED_LINES, 1));
	fclose(stream);
	rest = need(text);
	erase();
	for (int y = 0; rest && y < LINES; y++)
		mvaddnstr(y, 0, strsep(&rest, "\n"), COLS);
	refresh();
	free(text);
}

static void leave_screen(void)
{
	endwin();
}

/* From here ncurses looks after the terminal on an interrupt, a stop or a resize. */
static void enter_screen(int delay_ms)
{
	if (!newterm(NULL, stdout, stdin))
		fail(STATUS_ERROR, "Unknown terminal type: set TERM, or try 'kpoolctl top | cat'");
	before_failing = leave_screen;
	cbreak();
	noecho();
	curs_set(0);
	timeout(delay_ms);
}

/* Any key but q refreshes at once. A terminal that has hung up would do so for ever. */
static bool user_quits(void)
{
	return getch() == 'q' || !isatty(STDIN_FILENO);
}

static void advance(struct view *view)
{
	free(view->before.rows);
	view->before = view->now;
	view->now = heaps_read();
}

static void run_on_screen(struct view *view, const struct options *options)
{
	enter_screen(options->delay_ms);
	do {
		advance(view);
		draw_view(view);
	} while (!user_quits());
	leave_screen();
}

static void run_in_batch(struct view *view, const struct options *options)
{
	for (uint64_t shown = 0; !options->refreshes || shown < options->refreshes; shown++) {
		if (shown)
			poll(NULL, 0, options->delay_ms);
		advance(view);
		write_view(view);
	}
}

enum status run_top(struct heaps *heaps, const struct options *options)
{
	struct view view = { .now = copy_heaps(heaps), .json = options->json };

	if (options->json || options->refreshes || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		run_in_batch(&view, options);
	else
		run_on_screen(&view, options);
	free(view.before.rows);
	free(view.now.rows);
	return STATUS_OK;
}
