/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_DRIVER_REQUESTS_H
#define KPOOL_DRIVER_REQUESTS_H

#include "world.h"

/* Makes one ioctl, mostly a sensible one, from the memory at @room, and checks the answer. */
void random_request(int fd, unsigned long number, char *room);

/* Of a cell that this handle or another may have kept. */
uint64_t some_kept_offset(struct handle_hints *hints);

#endif
