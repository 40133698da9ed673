// SPDX-License-Identifier: GPL-2.0
/* drm_mm from the kernel's source, as the guests have no drm.ko. */
#include <drm/drm_print.h>
#include <linux/export.h>

#undef EXPORT_SYMBOL
#define EXPORT_SYMBOL(...)
#define drm_printf(...) ((void)0)

#include <gpu/drm/drm_mm.c>
