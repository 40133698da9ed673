// SPDX-License-Identifier: MIT
/*
 * What other languages need in order to bind to the library: its version, and a real
 * function for each call that <kpool.h> has inline. Those are compiled from the header's
 * own text, so the two cannot differ.
 */
#define KPOOL__INLINE
#include <kpool.h>

const char *kpool_version(void)
{
	return KPOOL_VERSION;
}
