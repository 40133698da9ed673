// SPDX-License-Identifier: MIT
/* A plugin for ../process.c's tests, which is built once with each kind of libkpool. */
#include <kpool.h>

bool use_a_pool(void);

bool use_a_pool(void)
{
	struct kpool *pool;
	bool worked;
	void *cell;

	if (kpool_open(&pool, NULL, NULL))
		return false;
	cell = kpool_alloc(pool, 64);
	worked = cell && !kpool_free(pool, cell);
	kpool_close(pool);
	return worked;
}
