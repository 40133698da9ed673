// SPDX-License-Identifier: GPL-2.0
/* libFuzzer's bytes as a script for one of the models that run on one thread. */
#include "model/model.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const models[])(struct script *) = { model_pool,	model_pool,  model_arena,
							   model_owned, model_agent, model_dma,
							   model_range };
	struct script script = { data, data + size };

	PICK_FROM(&script, models)(&script);
	return 0;
}
