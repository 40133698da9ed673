/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Scenes let one test try every ioctl.  A scene is a heap and an argument with which
 * a given ioctl will succeed.  The test spoils one thing about it, plays it, and
 * asserts that the call was refused and changed nothing.
 */
#ifndef SUPPORT_SCENES_H
#define SUPPORT_SCENES_H

#include "calls.h"

#define SCENE_ENTRIES 3

/* All the memory that a call reads or writes. */
struct payload {
	uint64_t offsets[SCENE_ENTRIES];
	uint64_t sizes[SCENE_ENTRIES];
	struct kpool_ioc_ref refs[SCENE_ENTRIES];
	struct kpool_ioc_parcel parcels[SCENE_ENTRIES];
	union any_arg arg;
};

struct scene {
	const struct ioctl_spec *spec;
	uint32_t kind;
	int heap;
	int fd; /* to call on: @heap, or a fresh handle for OPEN */
	struct payload *payload;
	struct kpool_ioc_info before;
	struct kpool_ioc_ref root_before;
};

/*
 * Calls @test for each ioctl on each kind of heap that it takes, with only @heap set up.
 * It leaves out KPOOL_IOC_EXPORT on a kernel that lacks dma-buf.
 */
void for_each_scene(void (*test)(struct scene *scene));
/* Releases all that the test has made, and gives @scene a new heap. */
void clear_stage(struct scene *scene);
/* Prepares the heap and the argument.  A NULL @payload means scratch memory. */
void stage(struct scene *scene, struct payload *payload);
int play(const struct scene *scene);
void assert_scene_unchanged(const struct scene *scene);

#endif
