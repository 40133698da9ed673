// SPDX-License-Identifier: MIT
/* Heaps that outlive their users, and limits that change. */
#include "support/library.h"
#include "support/test.h"

#define PERSISTENT OPTIONS(.flags = KPOOL_OPEN_PERSIST, .limit = MIB)

static const char *lasting_name(void)
{
	static char name[KPOOL_NAME_MAX + 1];

	snprintf(name, sizeof(name), "lasting-%d", getpid());
	return name;
}

TEST(a_persistent_heap_stays_until_it_is_unlinked)
{
	const char *name = lasting_name();
	struct kpool *pool, *successor;
	uint64_t id, offset;

	assert_zero(kpool_open(&pool, name, PERSISTENT));
	id = heap_info(pool).id;
	offset = kpool_offset(pool, memset(kpool_alloc_kept(pool, 8), 'p', 8));
	kpool_close(pool);

	assert_zero(kpool_attach(&pool, name, NULL));
	assert_true(all_bytes_are(kpool_pointer(track(pool), offset), 8, 'p'));
	assert_zero(kpool_unlink(name));
	assert_errno(kpool_unlink(name), ENOENT);
	assert_errno(kpool_unlink_id(id), ENOENT);
	assert_zero(kpool_open(&successor, name, NULL));
	assert_true(kpool_created(track(successor)));
	assert_int_equal(live_cells(pool), 1);
	close_now(pool);
	assert_eventually(!heap_exists(id));
}

TEST(only_a_named_heaps_creator_makes_it_persistent)
{
	struct kpool *pool, *second;
	uint64_t id;

	assert_errno(kpool_open(&pool, NULL, PERSISTENT), EINVAL);
	assert_errno(kpool_attach(&pool, lasting_name(), PERSISTENT), EINVAL);
	assert_errno(kpool_unlink(""), EINVAL);
	assert_errno(kpool_unlink(NULL), EINVAL);
	assert_zero(kpool_open(&pool, lasting_name(), NULL));
	assert_zero(kpool_open(&second, lasting_name(), PERSISTENT));
	id = heap_info(pool).id;
	kpool_close(pool);
	kpool_close(second);
	assert_eventually(!heap_exists(id));
}

TEST(a_limit_can_rise_to_the_window_and_fall_to_the_usage)
{
	struct kpool *pool = open_pool(2 * MIB), *arena = open_arena(2 * MIB);
	void *cell;

	assert_null_errno(kpool_alloc(pool, 5 * MIB), ENOMEM);
	assert_errno(kpool_set_limit(pool, 0), EINVAL);
	assert_errno(kpool_set_limit(pool, 8 * MIB + 1), EINVAL);
	assert_errno(kpool_set_limit(open_handle(pool, KPOOL_HANDLE_READ_ONLY, 0), MIB), EROFS);
	assert_zero(kpool_set_limit(pool, 8 * MIB));
	cell = kpool_alloc(pool, 5 * MIB);
	assert_non_null(cell);
	assert_errno(kpool_set_limit(pool, MIB), EBUSY);
	assert_int_equal(heap_info(pool).limit, 8 * MIB);
	assert_zero(kpool_free(pool, cell));
	assert_zero(kpool_set_limit_id(heap_info(pool).id, MIB));
	assert_null_errno(kpool_alloc(pool, MIB), ENOMEM);

	assert_zero(kpool_set_limit(arena, 4 * MIB));
	assert_non_null(kpool_arena_alloc(arena, 3 * MIB));
	assert_errno(kpool_set_limit(arena, 2 * MIB), EBUSY);
}

TEST(others_can_neither_remove_nor_resize_a_heap, .only_in = "users")
{
	struct kpool *pool;
	uint64_t id;

	assert_zero(kpool_open(&pool, "roots", OPTIONS(.limit = MIB, .mode = 0666)));
	id = heap_info(track(pool)).id;
	if (in_child()) {
		log_in(GUEST_ALICE);
		assert_errno(kpool_unlink("roots"), ENOENT);
		assert_errno(kpool_unlink_id(id), ENOENT);
		assert_errno(call(fresh_handle(), KPOOL_IOC_UNLINK,
				  &ARG(unlink, .flags = KPOOL_OPEN_OWNER, .name = "roots")),
			     EPERM);
		assert_errno(kpool_set_limit(pool, 2 * MIB), EPERM);
		assert_errno(kpool_set_limit_id(id, 2 * MIB), ENOENT);
		_exit(0);
	}
}
