/* SPDX-License-Identifier: GPL-2.0 */
/* The sizes of small cells, and the shapes of the runs that hold them. */
#ifndef KPOOL_POOL_CLASS_H
#define KPOOL_POOL_CLASS_H

#include <linux/kpool.h>

/* A page on most machines. Runs are whole frames, and large cells are longer than one. */
#define KPOOL_FRAME		KPOOL_SMALL_MAX
#define KPOOL_SMALL_SIZES	(KPOOL_SMALL_MAX / KPOOL_MIN_ALIGN)
#define KPOOL_RUN_CELLS		512

struct kpool_class {
	u16 size;
	u8 short_frames;	/* for a class with few cells, which a long run would waste */
	u8 long_frames;		/* the least overhead per cell */
	u8 depth;		/* of a CPU's magazine */
};

extern struct kpool_class kpool_classes[KPOOL_CLASSES];

/*
 * The size that picks the class of an aligned request, less one so that it cannot
 * wrap. A class that is a multiple of the alignment has all its cells aligned.
 */
static __always_inline u64 kpool_last_aligned_byte(u64 size, size_t align)
{
	return (size - 1) | (align - 1);
}

void kpool_classes_init(void);
/* Fills in, for each multiple of 8 bytes, the smallest class that holds it in whole units. */
void kpool_classes_map(u8 class_of[KPOOL_SMALL_SIZES], size_t unit);

#endif /* KPOOL_POOL_CLASS_H */
