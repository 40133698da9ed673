/* SPDX-License-Identifier: MIT */
#ifndef KPOOLCTL_COMMANDS_H
#define KPOOLCTL_COMMANDS_H

#include "fail.h"
#include "heaps.h"

#define MAP_WIDTH_MAX 1024

struct options {
	bool json;
	unsigned int map_width;
	int delay_ms;
	uint64_t refreshes; /* 0 for no end */
};

/* @heaps are those named on the command line, or else all. */
enum status run_owners(const struct heaps *heaps, const struct options *options);
enum status run_show(const struct heaps *heaps, const struct options *options);
enum status run_top(const struct heaps *heaps, const struct options *options);
enum status run_check(const struct heaps *heaps, const struct options *options);

/* Prints the largest owners of @heaps, @max_rows at most. */
void print_owners(FILE *stream, const struct heaps *heaps, bool json, size_t max_rows);

#endif
