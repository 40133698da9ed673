/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc sees of a range, beside the calls of <linux/kpool.h>. books.h has the model. */
#ifndef KPOOL_RANGE_RANGE_H
#define KPOOL_RANGE_RANGE_H

#include <linux/kpool.h>

/* As kpool_next_chunk() and kpool_next_cell(). A start is only a number. These may sleep. */
bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info);
bool kpool_range_next_piece(struct kpool_range *range, struct kpool_cell_info *info);

#endif /* KPOOL_RANGE_RANGE_H */
