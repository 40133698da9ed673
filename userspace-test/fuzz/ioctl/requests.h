/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPOOL_DRIVER_REQUESTS_H
#define KPOOL_DRIVER_REQUESTS_H

/* Makes one ioctl, mostly a sensible one, from the memory at @room, and checks the answer. */
void random_request(int fd, unsigned long number, char *room);

#endif
