// SPDX-License-Identifier: GPL-2.0
/* libFuzzer's bytes as the scripts of several threads. */
#include "model/model.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	model_race(&(struct script){ data, data + size });
	return 0;
}
