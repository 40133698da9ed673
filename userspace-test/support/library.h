/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Heaps through libkpool, where a handle is a struct kpool and a cell is a pointer.
 * The open_*() helpers and track() record a handle, and after the test the fixture
 * checks and closes it.  A file that also wants the bare ioctls or /proc
 * includes test.h as well.
 */
#ifndef SUPPORT_LIBRARY_H
#define SUPPORT_LIBRARY_H

#include <errno.h>
#include <kpool.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "children.h"
#include "machine.h"
#include "memory.h"
#include "runner.h"

#define OPTIONS(...) (&(const struct kpool_options){ __VA_ARGS__ })

/* As device_fixture, and it closes the library's handles.  It does not need the device to exist. */
extern const struct fixture library_fixture;

struct kpool *open_pool(uint64_t limit);
struct kpool *open_pool_with(const struct kpool_options *options);
struct kpool *open_arena(uint64_t limit);
/* Opens another handle on the heap, in this process. */
struct kpool *open_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap);
struct kpool *track(struct kpool *heap);
void close_now(struct kpool *heap);
/* The same two, for the ends of channels. */
struct kpool_channel *track_end(struct kpool_channel *end);
void close_end(struct kpool_channel *end);

/* A failure of the next four ends the process, so any thread may call them. */
struct kpool_ioc_info heap_info(struct kpool *heap);
/* Drains the caches, and counts the cells that are still live. */
uint64_t live_cells(struct kpool *pool);
/* Shares a new cell that is filled with 's'. */
struct kpool_ref share_new(struct kpool *pool, size_t size, unsigned int flags);
/* Allocates cells of @size, and writes to them, until the pool refuses.  Returns how many. */
size_t exhaust(struct kpool *pool, size_t size, void **cells, size_t room);

/* The child exits with 0 when @body returns.  run_child() also joins it. */
pid_t start_child(void (*body)(struct kpool *heap), struct kpool *heap);
void run_child(void (*body)(struct kpool *heap), struct kpool *heap);
/* Starts a child that stops itself after @body, and waits until it has. */
pid_t start_stopped_child(void (*body)(struct kpool *heap), struct kpool *heap);

#endif
