/* SPDX-License-Identifier: MIT */
/* What frame-producer and frame-consumer agree on. A frame is words, and the first is its number. */
#ifndef EXAMPLES_FRAME_H
#define EXAMPLES_FRAME_H

#include <stddef.h>
#include <stdint.h>

#define FRAME_CHANNEL "video"

/* Stands in for a picture. */
static inline uint64_t frame_word(uint64_t number, size_t index)
{
	return number + index * (number | 1) * 0x9e3779b97f4a7c15;
}

#endif
