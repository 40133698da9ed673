// SPDX-License-Identifier: GPL-2.0
/*
 * stage() brings a new heap to the state that one ioctl needs, builds the argument, and
 * records the heap's figures, so that a test can tell whether a refused call changed them.
 */
#include "scenes.h"

#include "test.h"

/* These are far enough apart that an allocation of each makes the heap grow. */
static const uint64_t entry_sizes[SCENE_ENTRIES] = { 48, 5000, 70000 };

void clear_stage(struct scene *scene)
{
	release_heaps();
	scene->heap = open_heap(open_arg(KPOOL_OPEN_CREATE, scene->kind, "scene"));
}

/* A new handle is much cheaper than a new heap, and ends the last scene's cycle and holds. */
static void change_handle(struct scene *scene)
{
	int next = new_writer(scene->heap);

	assert_sys(dup2(next, scene->heap));
	closefrom(scene->heap + 1);
}

void for_each_scene(void (*test)(struct scene *scene))
{
	bool exports = kernel_has_dma_buf();

	for_each_kind(kind) {
		struct scene scene = { .kind = kind };

		clear_stage(&scene);
		for (scene.spec = ioctl_specs; scene.spec < ioctl_specs + IOCTL_COUNT;
		     scene.spec++) {
			if (scene.spec->kind != KPOOL_KIND_ANY && scene.spec->kind != kind)
				continue;
			if (scene.spec->request == KPOOL_IOC_EXPORT && !exports)
				continue;
			note("%s on %s", scene.spec->name,
			     kind == KPOOL_KIND_POOL ? "a pool" : "an arena");
			test(&scene);
			change_handle(&scene);
		}
	}
}

static void stage_array(int fd, unsigned long request, struct payload *payload)
{
	for (size_t i = 0; i < SCENE_ENTRIES; i++) {
		if (request == KPOOL_IOC_FREE_ARRAY)
			payload->offsets[i] = alloc(fd, entry_sizes[i]);
		else if (request == KPOOL_IOC_HOLD)
			payload->refs[i] = new_kept(fd, entry_sizes[i]);
		else
			payload->refs[i] = new_shared(fd, entry_sizes[i]);
	}
	payload->arg.array.count = SCENE_ENTRIES;
	payload->arg.array.entries = request == KPOOL_IOC_FREE_ARRAY ?
					     address_of(payload->offsets) :
					     address_of(payload->refs);
}

static void stage_cycle(int fd, unsigned long request, struct payload *payload)
{
	for (size_t i = 0; i < SCENE_ENTRIES; i++)
		payload->offsets[i] = new_kept(fd, entry_sizes[i]).offset;
	assert_ok(call_plain(fd, KPOOL_IOC_GC_BEGIN));
	if (request == KPOOL_IOC_GC_MARK)
		payload->arg.gc_mark = ARG(gc_mark, .count = SCENE_ENTRIES,
					   .offsets = address_of(payload->offsets));
}

/* The subscriber has a message waiting, and room for the scene's. */
static void stage_channel(int fd, unsigned long request, struct payload *payload)
{
	int sender = assert_ok(try_open_end(fd, KPOOL_IOC_OPEN_SENDER));

	payload->arg.on_end.end = assert_ok(try_open_end(fd, KPOOL_IOC_SUBSCRIBE));
	assert_ok(try_send(fd, sender, alloc(fd, 100)));
	if (request != KPOOL_IOC_SEND)
		return;
	for (size_t i = 0; i < SCENE_ENTRIES; i++)
		payload->parcels[i].offset = alloc(fd, entry_sizes[i]);
	payload->arg.send = ARG(send, .count = SCENE_ENTRIES,
				.entries = address_of(payload->parcels), .end = sender);
}

static void stage_argument(struct scene *scene, struct payload *payload)
{
	unsigned long request = scene->spec->request;
	union any_arg *arg = &payload->arg;
	int fd = scene->heap;

	switch (request) {
	case KPOOL_IOC_OPEN:
		scene->fd = fresh_handle();
		arg->open = open_arg(KPOOL_OPEN_ATTACH, scene->kind, "scene");
		break;
	case KPOOL_IOC_NEW_HANDLE:
		arg->new_handle = ARG(new_handle, .flags = KPOOL_HANDLE_READ_ONLY, .hold_cap = MIB);
		break;
	case KPOOL_IOC_ALLOC:
		arg->alloc.bytes = 100;
		break;
	case KPOOL_IOC_FREE:
	case KPOOL_IOC_KEEP_PRIVATE:
		arg->free.offset = alloc(fd, 100);
		break;
	case KPOOL_IOC_FREE_KEPT:
		arg->free.offset = new_kept(fd, 100).offset;
		break;
	case KPOOL_IOC_UNLINK:
		arg->unlink.id =
			info_of(open_heap(open_arg(KPOOL_OPEN_CREATE, scene->kind, "unlinked"))).id;
		scene->fd = fresh_handle();
		break;
	case KPOOL_IOC_TRIM_HEAP:
		arg->trim_heap.id = info_of(fd).id;
		scene->fd = fresh_handle();
		break;
	case KPOOL_IOC_SET_LIMIT:
		arg->limit.limit = TEST_LIMIT - PAGE;
		break;
	case KPOOL_IOC_ALLOC_ARRAY:
		memcpy(payload->sizes, entry_sizes, sizeof(entry_sizes));
		arg->alloc_array = ARG(alloc_array, .count = SCENE_ENTRIES,
				       .offsets = address_of(payload->offsets),
				       .sizes = address_of(payload->sizes));
		break;
	case KPOOL_IOC_FREE_ARRAY:
	case KPOOL_IOC_HOLD:
	case KPOOL_IOC_DROP:
		stage_array(fd, request, payload);
		break;
	case KPOOL_IOC_CELL_SIZE:
	case KPOOL_IOC_SHARE:
		arg->cell = ARG(cell, .flags = scene->spec->flags, .ref.offset = alloc(fd, 100));
		break;
	case KPOOL_IOC_GROW:
		/* No gap is this large, so the cell is last in the window and has room to grow. */
		arg->cell.ref.offset = alloc(fd, MIB);
		arg->cell.ref.bytes = MIB + 2 * PAGE;
		break;
	case KPOOL_IOC_KEEP:
		arg->cell.ref = new_shared(fd, 100);
		break;
	case KPOOL_IOC_EXPORT:
		arg->export.ref = new_shared(fd, PAGE);
		break;
	case KPOOL_IOC_UNKEEP:
	case KPOOL_IOC_LOOKUP:
		arg->cell = ARG(cell, .flags = scene->spec->flags, .ref = new_kept(fd, 100));
		break;
	case KPOOL_IOC_SET_ROOT:
		if (scene->kind == KPOOL_KIND_POOL)
			arg->root.new_root = new_shared(fd, 100);
		else
			arg->root.new_root.offset = alloc(fd, 100);
		break;
	case KPOOL_IOC_GC_ABORT:
	case KPOOL_IOC_GC_MARK:
	case KPOOL_IOC_GC_SWEEP:
		stage_cycle(fd, request, payload);
		break;
	case KPOOL_IOC_OPEN_SENDER:
	case KPOOL_IOC_SUBSCRIBE:
		arg->end = ARG(end, .name = "scene");
		break;
	case KPOOL_IOC_SEND:
	case KPOOL_IOC_AWAIT:
	case KPOOL_IOC_NUDGE:
	case KPOOL_IOC_CLOSE_END:
		stage_channel(fd, request, payload);
		break;
	case KPOOL_IOC_ALLOC_WAIT:
		arg->alloc_wait.bytes = 100;
		break;
	case KPOOL_IOC_REWIND:
		arg->mark.mark = save(fd);
		/* fall through */
	case KPOOL_IOC_SAVE:
	case KPOOL_IOC_RESET:
		alloc(fd, 5000);
		break;
	}
	arg->plain.size = scene->spec->size;
}

void stage(struct scene *scene, struct payload *payload)
{
	scene->fd = scene->heap;
	scene->payload = payload ?: scratch(sizeof(*payload));
	memset(scene->payload, 0, sizeof(*payload));
	stage_argument(scene, scene->payload);
	scene->before = info_of(scene->heap);
	scene->root_before = root_of(scene->heap);
}

int play(const struct scene *scene)
{
	return call(scene->fd, scene->spec->request, &scene->payload->arg);
}

void assert_scene_unchanged(const struct scene *scene)
{
	assert_unchanged(scene->heap, &scene->before);
	assert_int_equal(root_of(scene->heap).offset, scene->root_before.offset);
}
