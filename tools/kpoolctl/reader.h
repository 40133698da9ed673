/* SPDX-License-Identifier: MIT */
/* Reads the files of /proc/kpool, a row and then a field at a time. Any error is fatal. */
#ifndef KPOOLCTL_READER_H
#define KPOOLCTL_READER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PROC_ROOT "/proc/kpool"

/* What a "-" in place of a number is read as. */
#define NO_NUMBER UINT64_MAX

struct reader {
	FILE *file;
	uint64_t heap;
	char path[64];
	char line[512];
	char *rest;
};

/* @heap is 0 for a file at the top. @heading, unless NULL, is how the first line must begin. */
void reader_open(struct reader *reader, uint64_t heap, const char *name, const char *heading);

/* Moves to the next row. After the last it closes the file, and returns false. */
bool reader_next(struct reader *reader);

/* The row's next field. A word lasts until the next row. */
const char *reader_word(struct reader *reader);
uint64_t reader_number(struct reader *reader);

/* Accepts decimal digits and nothing else. */
bool parse_number(const char *text, uint64_t *number);

#endif
