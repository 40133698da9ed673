// SPDX-License-Identifier: MIT
/* kpoolctl check: has the kernel verify each heap's books. */
#include <errno.h>

#include "commands.h"

static const struct column columns[] = {
	{ .name = "ID", .type = COLUMN_NUMBER },
	{ .name = "NAME" },
	{ .name = "RESULT" },
	{},
};

static const char *describe(int error)
{
	switch (error) {
	case 0:
		return "ok";
	case -EUCLEAN:
		return "inconsistent";
	case -ENOENT:
		return "gone";
	default:
		fail_with_error(error);
	}
}

enum status run_check(const struct heaps *heaps, const struct options *options)
{
	enum status status = STATUS_OK;
	struct table table;

	table_init(&table, "checks", options->json);
	table_add_columns(&table, columns);
	for (size_t i = 0; i < heaps->count; i++) {
		const struct heap *heap = &heaps->rows[i];
		int error = kpool_check_id(heap->id);

		table_number(&table, heap->id);
		table_text(&table, heap->name);
		table_text(&table, describe(error));
		if (error == -EUCLEAN)
			status = STATUS_INCONSISTENT;
	}
	table_finish(&table, stdout);
	return status;
}
