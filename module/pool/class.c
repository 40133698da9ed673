// SPDX-License-Identifier: GPL-2.0
/*
 * Classes step by 8 bytes to 128, and then by an eighth of each power of two.
 * So a size that is a multiple of a power of two falls in a class that is one
 * too, and as runs start on a frame, its cells are aligned to it.
 */
#include "class.h"
#include "run.h"

#define STEPS		8
#define RUN_FRAMES	8
#define MAGAZINE_BYTES	SZ_32K
#define DEPTH_MIN	4UL
#define DEPTH_MAX	128UL

struct kpool_class kpool_classes[KPOOL_CLASSES] __ro_after_init;

static unsigned int short_frames(size_t size)
{
	unsigned int frames = 1;

	while (frames * KPOOL_FRAME % size > frames * KPOOL_FRAME / 8)
		frames++;
	return frames;
}

static size_t run_overhead(size_t size, unsigned int frames)
{
	size_t bytes = frames * KPOOL_FRAME;

	return bytes % size + kpool_run_meta_size(bytes / size, false);
}

static unsigned int long_frames(size_t size)
{
	unsigned int frames, best = 1;

	for (frames = 2; frames <= RUN_FRAMES; frames++) {
		if (frames * KPOOL_FRAME / size <= KPOOL_RUN_CELLS &&
		    run_overhead(size, frames) * best < run_overhead(size, best) * frames)
			best = frames;
	}
	return best;
}

void kpool_classes_init(void)
{
	size_t size = 0, step = KPOOL_MIN_ALIGN;
	unsigned int class;

	for (class = 0; class < KPOOL_CLASSES; class++) {
		if (size == 2 * STEPS * step)
			step *= 2;
		size += step;
		kpool_classes[class] = (struct kpool_class){
			.size = size,
			.short_frames = short_frames(size),
			.long_frames = long_frames(size),
			.depth = clamp(MAGAZINE_BYTES / size, DEPTH_MIN, DEPTH_MAX),
		};
	}
}

void kpool_classes_map(u8 class_of[KPOOL_SMALL_SIZES], size_t unit)
{
	unsigned int i, class = 0;

	for (i = 0; i < KPOOL_SMALL_SIZES; i++) {
		while (kpool_classes[class].size < ALIGN((i + 1) * KPOOL_MIN_ALIGN, unit))
			class++;
		class_of[i] = class;
	}
}
