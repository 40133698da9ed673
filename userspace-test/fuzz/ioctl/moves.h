/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_DRIVER_MOVES_H
#define KPOOL_DRIVER_MOVES_H

/* One system call or a few, on any thread's descriptors and windows.  @room is this thread's. */
void random_move(char *room);

#endif
