/* SPDX-License-Identifier: MIT */
/* With this, -Ilibkpool/include is all that a program needs in a checkout. It is not installed. */
#include "../../../module/include/uapi/linux/kpool.h"
