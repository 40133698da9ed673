/* SPDX-License-Identifier: GPL-2.0 */
/* A window whose pages a driver can touch. See fixed.c. */
#ifndef KPOOL_DEVICE_FIXED_H
#define KPOOL_DEVICE_FIXED_H

#include "window.h"

extern const struct kpool_backing kpool_fixed_backing;

/* These work in any context. */

/* The page of any kernel address, or NULL if it has none. */
struct page *kpool_fixed_page(const void *memory);
/* The allocator's address for a driver's pointer. For any other pointer, that of offset 0. */
unsigned long kpool_fixed_address(const struct kpool_window *window, const void *memory);
/* Has any page of this allocated memory had a memory error? */
bool kpool_fixed_poisoned(const void *memory, size_t size);

#endif /* KPOOL_DEVICE_FIXED_H */
