// SPDX-License-Identifier: GPL-2.0
/* SELinux's policy loader as it is. */
#include "selinux.h"
#include "selinux_loader.h"

DEFINE_SELINUX_LOADER(selinux_on_slab);
