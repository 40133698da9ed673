/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one header that a file of tests includes, or library.h if it uses libkpool.
 *
 * The helpers come in layers.  runner.h has TEST() and the assertions.  calls.h has
 * the bare ioctls, and heaps.h the steps that must succeed.  children.h, machine.h,
 * memory.h and tables.h have what a test needs around its heaps.  Whatever a helper
 * makes or changes is undone after the test, so a test cleans nothing up.
 */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "calls.h"
#include "children.h"
#include "heaps.h"
#include "machine.h"
#include "memory.h"
#include "runner.h"
#include "tables.h"

#endif
