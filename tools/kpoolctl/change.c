// SPDX-License-Identifier: MIT
/* The two commands that change heaps: rm and limit. They print nothing unless they fail. */
#include <errno.h>
#include <inttypes.h>

#include "kpoolctl.h"

static void require_shared(const struct heap *heap)
{
	if (heap->uid == NO_NUMBER)
		fail(STATUS_ERROR, "Heap %" PRIu64 " is the kernel's", heap->id);
}

enum status run_rm(const struct heaps *heaps, const struct options *options __attribute__((unused)))
{
	for (size_t i = 0; i < heaps->count; i++)
		require_shared(&heaps->rows[i]);
	for (size_t i = 0; i < heaps->count; i++) {
		uint64_t id = heaps->rows[i].id;
		int error = kpool_unlink_id(id);

		if (error == -ENOENT)
			fail(STATUS_NO_HEAP,
			     "Heap %" PRIu64 " has no name to remove: it goes with its last user",
			     id);
		if (error)
			fail_with_error(error);
	}
	return STATUS_OK;
}

enum status run_limit(const struct heaps *heaps, const struct options *options)
{
	uint64_t id = heaps->rows->id;
	int error;

	require_shared(heaps->rows);
	error = kpool_set_limit_id(id, options->limit);
	switch (error) {
	case 0:
		return STATUS_OK;
	case -EBUSY:
		fail(STATUS_ERROR, "Heap %" PRIu64 " holds too much for that limit", id);
	case -EINVAL:
		fail(STATUS_ERROR, "That is past the heap's window, of four times its first limit");
	case -EPERM:
		fail(STATUS_FORBIDDEN,
		     "That is past the module's heap_limit, or the heap is another's");
	case -ENOENT:
		fail(STATUS_NO_HEAP, "Heap %" PRIu64 " has gone", id);
	default:
		fail_with_error(error);
	}
}
