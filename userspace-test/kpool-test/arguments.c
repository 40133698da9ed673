// SPDX-License-Identifier: GPL-2.0
/*
 * The rules that all ioctls share: a struct's size, unknown flags, bad pointers, and which
 * handles and heaps a call suits. Most tests spoil one thing about each ioctl's scene.
 */
#include "support/scenes.h"
#include "support/test.h"

static void assert_refused(const struct scene *scene, int error)
{
	assert_errno(play(scene), error);
	assert_scene_unchanged(scene);
}

/* Returns a copy of the argument, of which only the first @bytes can be reached. */
static union any_arg *copy_at_edge(const struct scene *scene, size_t bytes)
{
	return memcpy((char *)scratch(PAGE) + PAGE - bytes, &scene->payload->arg, bytes);
}

static void try_sizes(struct scene *scene)
{
	const uint32_t size = scene->spec->size;
	const struct {
		uint32_t size;
		int error;
	} cases[] = { { 0, EINVAL },	   { 4, EINVAL },	{ size - 1, EINVAL },
		      { PAGE + 1, E2BIG }, { 1U << 31, E2BIG }, { UINT32_MAX, E2BIG } };
	union any_arg *arg;

	stage(scene, scratch(2 * PAGE));
	arg = &scene->payload->arg;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		arg->plain.size = cases[i].size;
		assert_refused(scene, cases[i].error);
	}
	arg->plain.size = PAGE;
	for (size_t unknown = size; unknown < PAGE; unknown += PAGE - size - 1) {
		((char *)arg)[unknown] = 1;
		assert_refused(scene, E2BIG);
		((char *)arg)[unknown] = 0;
	}
	assert_ok(play(scene));
	assert_true(is_zero((char *)arg + size, PAGE - size));
}

TEST(a_struct_may_be_longer_only_by_zeroes)
{
	for_each_scene(try_sizes);
}

static void try_flags(struct scene *scene)
{
	uint32_t *flags;

	stage(scene, NULL);
	flags = &scene->payload->arg.plain.flags;
	for (uint32_t bit = 1; bit; bit <<= 1) {
		if (bit & scene->spec->flags)
			continue;
		*flags ^= bit;
		assert_errno(play(scene), EOPNOTSUPP);
		*flags ^= bit;
	}
	assert_scene_unchanged(scene);
	assert_ok(play(scene));
}

TEST(unknown_flags_are_refused)
{
	for_each_scene(try_flags);
}

TEST(reserved_fields_must_be_zero)
{
	struct kpool_ioc_open arg = open_arg(KPOOL_OPEN_CREATE, KPOOL_KIND_POOL, NULL);

	arg.reserved = 1;
	assert_errno(try_open(&arg), EOPNOTSUPP);
	assert_errno(call(new_pool(), KPOOL_IOC_NEW_HANDLE, &ARG(new_handle, .reserved = 1)),
		     EOPNOTSUPP);
	assert_errno(call(new_pool(), KPOOL_IOC_EXPORT, &ARG(export, .reserved = 1)), EOPNOTSUPP);
	assert_errno(call(new_pool(), KPOOL_IOC_NUDGE, &ARG(on_end, .reserved = 1)), EOPNOTSUPP);
}

static void try_pointers(struct scene *scene)
{
	const struct ioctl_spec *spec = scene->spec;

	stage(scene, NULL);
	assert_errno(call(scene->fd, spec->request, NULL), EFAULT);
	assert_errno(call(scene->fd, spec->request, MAP_FAILED), EFAULT);
	assert_errno(call(scene->fd, spec->request, copy_at_edge(scene, spec->size - 1)), EFAULT);
	assert_scene_unchanged(scene);
	assert_ok(call(scene->fd, spec->request, copy_at_edge(scene, spec->size)));
}

TEST(exactly_the_struct_must_be_readable)
{
	for_each_scene(try_pointers);
}

static void try_read_only_struct(struct scene *scene)
{
	union any_arg *arg = scratch(PAGE);
	int next_fd;

	stage(scene, NULL);
	*arg = scene->payload->arg;
	assert_sys(mprotect(arg, PAGE, PROT_READ));
	if (!scene->spec->replies) {
		assert_ok(call(scene->fd, scene->spec->request, arg));
		return;
	}
	next_fd = fresh_handle();
	close(next_fd);
	assert_errno(call(scene->fd, scene->spec->request, arg), EFAULT);
	assert_scene_unchanged(scene);
	assert_int_equal(fresh_handle(), next_fd);
	assert_ok(play(scene));
}

TEST(a_reply_that_faults_changes_nothing)
{
	for_each_scene(try_read_only_struct);
}

static void try_wrong_handles(struct scene *scene)
{
	const struct ioctl_spec *spec = scene->spec;
	int reader =
		spec->fresh_only ? assert_ok(try_open_device(O_RDONLY)) : new_reader(scene->heap);
	union any_arg *arg;

	stage(scene, NULL);
	arg = &scene->payload->arg;
	assert_errno(call(spec->fresh_only ? scene->heap : fresh_handle(), spec->request, arg),
		     spec->request == KPOOL_IOC_REFUSAL ? 0 : EBADFD);
	if (spec->writers_only)
		assert_errno(call(reader, spec->request, arg), EROFS);
	else
		assert_errno(call(reader, spec->request, NULL), EFAULT);
	assert_scene_unchanged(scene);
}

TEST(the_handle_must_suit_the_call)
{
	for_each_scene(try_wrong_handles);
}

TEST(the_heap_must_suit_the_call_before_the_struct_is_read)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);

		for (const struct ioctl_spec *spec = ioctl_specs; spec < ioctl_specs + IOCTL_COUNT;
		     spec++) {
			note("%s", spec->name);
			if (spec->kind != KPOOL_KIND_ANY && spec->kind != kind)
				assert_errno(call(fd, spec->request, NULL), EMEDIUMTYPE);
		}
	}
}

static void try_inside_window(struct scene *scene)
{
	uint64_t offset = assert_ok(try_alloc_aligned(scene->heap, PAGE, PAGE));
	char *window = map_window(scene->heap), *page = window + offset;

	stage(scene, (struct payload *)page);
	/* Map it anew, so that the ioctl itself takes the page fault. */
	assert_ptr_equal(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			      scene->heap, offset),
			 page);
	assert_ok(play(scene));
	/* A 32-bit program has no room for a window for each ioctl. */
	unmap(window);
}

TEST(arguments_may_lie_in_the_window)
{
	for_each_scene(try_inside_window);
}

TEST(an_argument_in_an_unbacked_page_is_a_fault)
{
	for_each_kind(kind) {
		int fd = new_heap(kind, TEST_LIMIT);
		char *nowhere = map_window(fd) + info_of(fd).window / 2;

		assert_errno(call(fd, KPOOL_IOC_ALLOC, nowhere), EFAULT);
		assert_errno(call(fd, KPOOL_IOC_ALLOC_ARRAY,
				  &ARG(alloc_array, .count = 1, .offsets = address_of(nowhere),
				       .bytes = 8)),
			     EFAULT);
		assert_int_equal(info_of(fd).in_use, 0);
	}
}

TEST(a_call_may_free_the_cell_that_holds_its_argument)
{
	int pool = new_pool();
	uint64_t cell = alloc(pool, 4 * MIB);
	struct kpool_ioc_free *arg = (void *)(map_window(pool) + cell);

	*arg = ARG(free, .offset = cell);
	assert_ok(call(pool, KPOOL_IOC_FREE, arg));
	assert_int_equal(info_of(pool).cells, 0);
}

TEST(unknown_ioctls_are_refused)
{
	const unsigned long requests[] = {
		KPOOL_IOC_GROW + 1,
		KPOOL_IOC_TRIM_HEAP + 1,
		_IO(KPOOL_IOC_TYPE, 0xff),
		_IO(KPOOL_IOC_TYPE + 1, _IOC_NR(KPOOL_IOC_INFO)),
		_IO(KPOOL_IOC_TYPE - 1, 0xff),
		_IOWR(KPOOL_IOC_TYPE, _IOC_NR(KPOOL_IOC_INFO), struct kpool_ioc_info),
		0,
		UINT32_MAX,
	};
	int fresh = fresh_handle(), pool = new_pool();

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		note("request %#lx", requests[i]);
		assert_errno(call(fresh, requests[i], &ARG(info)), ENOTTY);
		assert_errno(call(pool, requests[i], &ARG(info)), ENOTTY);
	}
}

TEST(a_handle_cannot_be_read_or_written)
{
	int pool = new_pool();
	char byte = 0;

	assert_sys_errno(read(pool, &byte, 1), EINVAL);
	assert_sys_errno(write(pool, &byte, 1), EINVAL);
}
