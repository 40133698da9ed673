// SPDX-License-Identifier: GPL-2.0
/* The ABI in plain numbers.  A change here breaks programs that are already compiled. */
#include "support/test.h"

/* A struct's fields are pinned in order.  Each begins where the last ended, so none is padding. */
#define FIELD_OF(type, field, offset, bytes)                      \
	pin_field(#type "." #field, offsetof(struct type, field), \
		  sizeof(((struct type *)0)->field), offset, bytes)
#define END_OF(type, bytes) pin_end(#type, sizeof(struct type), bytes)
#define FIELD(type, field, offset, bytes) FIELD_OF(kpool_ioc_##type, field, offset, bytes)
#define END(type, bytes) END_OF(kpool_ioc_##type, bytes)

static size_t next_offset;

static void pin_field(const char *name, size_t offset, size_t bytes, size_t pinned_offset,
		      size_t pinned_bytes)
{
	note("%s", name);
	assert_int_equal(offset, pinned_offset);
	assert_int_equal(bytes, pinned_bytes);
	assert_true(!offset || offset == next_offset);
	next_offset = offset + bytes;
}

static void pin_end(const char *name, size_t bytes, size_t pinned_bytes)
{
	note("the size of %s", name);
	assert_int_equal(bytes, pinned_bytes);
	assert_int_equal(bytes, next_offset);
}

TEST(handle_structs_keep_their_layout)
{
	FIELD(plain, size, 0, 4);
	FIELD(plain, flags, 4, 4);
	END(plain, 8);

	FIELD(open, size, 0, 4);
	FIELD(open, flags, 4, 4);
	FIELD(open, name, 8, 32);
	FIELD(open, kind, 40, 4);
	FIELD(open, owner, 44, 4);
	FIELD(open, group, 48, 4);
	FIELD(open, mode, 52, 4);
	FIELD(open, limit, 56, 8);
	FIELD(open, reserve, 64, 8);
	FIELD(open, chunk_size, 72, 8);
	FIELD(open, hold_cap, 80, 8);
	FIELD(open, id, 88, 8);
	FIELD(open, window, 96, 8);
	FIELD(open, created, 104, 4);
	FIELD(open, reserved, 108, 4);
	END(open, 112);

	FIELD(new_handle, size, 0, 4);
	FIELD(new_handle, flags, 4, 4);
	FIELD(new_handle, hold_cap, 8, 8);
	FIELD(new_handle, fd, 16, 4);
	FIELD(new_handle, reserved, 20, 4);
	END(new_handle, 24);

	FIELD(check, size, 0, 4);
	FIELD(check, flags, 4, 4);
	FIELD(check, id, 8, 8);
	END(check, 16);
}

TEST(journal_and_administration_structs_keep_their_layout)
{
	FIELD(journal, size, 0, 4);
	FIELD(journal, flags, 4, 4);
	FIELD(journal, position, 8, 8);
	END(journal, 16);

	FIELD(unlink, size, 0, 4);
	FIELD(unlink, flags, 4, 4);
	FIELD(unlink, name, 8, 32);
	FIELD(unlink, owner, 40, 4);
	FIELD(unlink, reserved, 44, 4);
	FIELD(unlink, id, 48, 8);
	END(unlink, 56);

	FIELD(limit, size, 0, 4);
	FIELD(limit, flags, 4, 4);
	FIELD(limit, limit, 8, 8);
	FIELD(limit, id, 16, 8);
	END(limit, 24);

	FIELD(trim_heap, size, 0, 4);
	FIELD(trim_heap, flags, 4, 4);
	FIELD(trim_heap, id, 8, 8);
	END(trim_heap, 16);
}

TEST(info_structs_keep_their_layout)
{
	FIELD(info, size, 0, 4);
	FIELD(info, flags, 4, 4);
	FIELD(info, name, 8, 32);
	FIELD(info, kind, 40, 4);
	FIELD(info, owner, 44, 4);
	FIELD(info, group, 48, 4);
	FIELD(info, mode, 52, 4);
	FIELD(info, handle_flags, 56, 4);
	FIELD(info, handles, 60, 4);
	FIELD(info, id, 64, 8);
	FIELD(info, window, 72, 8);
	FIELD(info, limit, 80, 8);
	FIELD(info, usage, 88, 8);
	FIELD(info, in_use, 96, 8);
	FIELD(info, peak, 104, 8);
	FIELD(info, pinned, 112, 8);
	FIELD(info, chunks, 120, 8);
	FIELD(info, cells, 128, 8);
	FIELD(info, failures, 136, 8);
	FIELD(info, shared_cells, 144, 8);
	FIELD(info, shared_bytes, 152, 8);
	FIELD(info, kept_cells, 160, 8);
	FIELD(info, kept_bytes, 168, 8);
	FIELD(info, generation, 176, 8);
	FIELD(info, private_cells, 184, 8);
	FIELD(info, private_bytes, 192, 8);
	FIELD(info, held_cells, 200, 8);
	FIELD(info, held_bytes, 208, 8);
	FIELD(info, hold_cap, 216, 8);
	FIELD(info, room, 224, 8);
	END(info, 232);

	FIELD(refusal, size, 0, 4);
	FIELD(refusal, flags, 4, 4);
	FIELD(refusal, cause, 8, 4);
	FIELD(refusal, reserved, 12, 4);
	FIELD(refusal, bytes, 16, 8);
	FIELD(refusal, limit, 24, 8);
	FIELD(refusal, usage, 32, 8);
	FIELD(refusal, cgroup, 40, 192);
	END(refusal, 232);
}

TEST(allocation_structs_keep_their_layout)
{
	FIELD(alloc, size, 0, 4);
	FIELD(alloc, flags, 4, 4);
	FIELD(alloc, align, 8, 8);
	FIELD(alloc, bytes, 16, 8);
	FIELD(alloc, offset, 24, 8);
	END(alloc, 32);

	FIELD(free, size, 0, 4);
	FIELD(free, flags, 4, 4);
	FIELD(free, offset, 8, 8);
	END(free, 16);

	FIELD(alloc_array, size, 0, 4);
	FIELD(alloc_array, flags, 4, 4);
	FIELD(alloc_array, count, 8, 4);
	FIELD(alloc_array, done, 12, 4);
	FIELD(alloc_array, offsets, 16, 8);
	FIELD(alloc_array, sizes, 24, 8);
	FIELD(alloc_array, bytes, 32, 8);
	FIELD(alloc_array, align, 40, 8);
	END(alloc_array, 48);

	FIELD(array, size, 0, 4);
	FIELD(array, flags, 4, 4);
	FIELD(array, count, 8, 4);
	FIELD(array, done, 12, 4);
	FIELD(array, entries, 16, 8);
	END(array, 24);

	FIELD(mark, size, 0, 4);
	FIELD(mark, flags, 4, 4);
	FIELD(mark, mark, 8, 8);
	END(mark, 16);
}

TEST(sharing_structs_keep_their_layout)
{
	FIELD(ref, offset, 0, 8);
	FIELD(ref, ticket, 8, 8);
	FIELD(ref, bytes, 16, 8);
	END(ref, 24);

	FIELD(cell, size, 0, 4);
	FIELD(cell, flags, 4, 4);
	FIELD(cell, ref, 8, 24);
	END(cell, 32);

	FIELD(root, size, 0, 4);
	FIELD(root, flags, 4, 4);
	FIELD(root, root, 8, 24);
	FIELD(root, new_root, 32, 24);
	END(root, 56);

	FIELD(gc_mark, size, 0, 4);
	FIELD(gc_mark, flags, 4, 4);
	FIELD(gc_mark, count, 8, 4);
	FIELD(gc_mark, done, 12, 4);
	FIELD(gc_mark, offsets, 16, 8);
	FIELD(gc_mark, stale, 24, 8);
	END(gc_mark, 32);

	FIELD(gc_sweep, size, 0, 4);
	FIELD(gc_sweep, flags, 4, 4);
	FIELD(gc_sweep, cells, 8, 8);
	FIELD(gc_sweep, bytes, 16, 8);
	END(gc_sweep, 24);

	FIELD(export, size, 0, 4);
	FIELD(export, flags, 4, 4);
	FIELD(export, ref, 8, 24);
	FIELD(export, fd, 32, 4);
	FIELD(export, reserved, 36, 4);
	END(export, 40);
}

TEST(ioctls_keep_their_numbers)
{
	assert_int_equal(KPOOL_IOC_OPEN, 0xbb00);
	assert_int_equal(KPOOL_IOC_NEW_HANDLE, 0xbb01);
	assert_int_equal(KPOOL_IOC_INFO, 0xbb02);
	assert_int_equal(KPOOL_IOC_CHECK, 0xbb03);
	assert_int_equal(KPOOL_IOC_TRIM, 0xbb04);
	assert_int_equal(KPOOL_IOC_ALLOC, 0xbb05);
	assert_int_equal(KPOOL_IOC_FREE, 0xbb06);
	assert_int_equal(KPOOL_IOC_ALLOC_ARRAY, 0xbb07);
	assert_int_equal(KPOOL_IOC_FREE_ARRAY, 0xbb08);
	assert_int_equal(KPOOL_IOC_CELL_SIZE, 0xbb09);
	assert_int_equal(KPOOL_IOC_SHARE, 0xbb0a);
	assert_int_equal(KPOOL_IOC_HOLD, 0xbb0b);
	assert_int_equal(KPOOL_IOC_DROP, 0xbb0c);
	assert_int_equal(KPOOL_IOC_KEEP, 0xbb0d);
	assert_int_equal(KPOOL_IOC_UNKEEP, 0xbb0e);
	assert_int_equal(KPOOL_IOC_LOOKUP, 0xbb0f);
	assert_int_equal(KPOOL_IOC_GET_ROOT, 0xbb10);
	assert_int_equal(KPOOL_IOC_SET_ROOT, 0xbb11);
	assert_int_equal(KPOOL_IOC_GC_BEGIN, 0xbb12);
	assert_int_equal(KPOOL_IOC_GC_ABORT, 0xbb13);
	assert_int_equal(KPOOL_IOC_GC_MARK, 0xbb14);
	assert_int_equal(KPOOL_IOC_GC_SWEEP, 0xbb15);
	assert_int_equal(KPOOL_IOC_SAVE, 0xbb16);
	assert_int_equal(KPOOL_IOC_REWIND, 0xbb17);
	assert_int_equal(KPOOL_IOC_RESET, 0xbb18);
	assert_int_equal(KPOOL_IOC_GROW, 0xbb19);
	assert_int_equal(KPOOL_IOC_JOURNAL, 0xbb20);
	assert_int_equal(KPOOL_IOC_KEEP_PRIVATE, 0xbb21);
	assert_int_equal(KPOOL_IOC_FREE_KEPT, 0xbb22);
	assert_int_equal(KPOOL_IOC_UNLINK, 0xbb23);
	assert_int_equal(KPOOL_IOC_SET_LIMIT, 0xbb24);
	assert_int_equal(KPOOL_IOC_REFUSAL, 0xbb25);
	assert_int_equal(KPOOL_IOC_TRIM_HEAP, 0xbb26);
	assert_int_equal(KPOOL_IOC_EXPORT, 0xbb2f);
	assert_int_equal(KPOOL_JOURNAL_OFFSET(0x80000000U), 0x100010000);
	assert_int_equal(KPOOL_JOURNAL_EMPTY(1025), 0x4010);
	assert_int_equal(KPOOL_JOURNAL_LAP(1025) + KPOOL_JOURNAL_FREE, 0x2000000000002);
	assert_int_equal(KPOOL_STATUS_OFFSET(0x80000000U), 0x100000000);
}

TEST(channels_keep_their_layout_and_numbers)
{
	FIELD(end, size, 0, 4);
	FIELD(end, flags, 4, 4);
	FIELD(end, name, 8, 32);
	FIELD(end, depth, 40, 4);
	FIELD(end, subscribers, 44, 4);
	FIELD(end, bytes, 48, 8);
	FIELD(end, fd, 56, 4);
	FIELD(end, ring, 60, 4);
	END(end, 64);
	FIELD(parcel, offset, 0, 8);
	FIELD(parcel, length, 8, 8);
	END(parcel, 16);
	FIELD(send, size, 0, 4);
	FIELD(send, flags, 4, 4);
	FIELD(send, count, 8, 4);
	FIELD(send, done, 12, 4);
	FIELD(send, entries, 16, 8);
	FIELD(send, timeout_ns, 24, 8);
	FIELD(send, end, 32, 4);
	FIELD(send, reached, 36, 4);
	END(send, 40);
	FIELD(on_end, size, 0, 4);
	FIELD(on_end, flags, 4, 4);
	FIELD(on_end, end, 8, 4);
	FIELD(on_end, reserved, 12, 4);
	FIELD(on_end, timeout_ns, 16, 8);
	END(on_end, 24);
	FIELD(alloc_wait, size, 0, 4);
	FIELD(alloc_wait, flags, 4, 4);
	FIELD(alloc_wait, align, 8, 8);
	FIELD(alloc_wait, bytes, 16, 8);
	FIELD(alloc_wait, offset, 24, 8);
	FIELD(alloc_wait, timeout_ns, 32, 8);
	END(alloc_wait, 40);
	assert_int_equal(KPOOL_IOC_OPEN_SENDER, 0xbb30);
	assert_int_equal(KPOOL_IOC_SUBSCRIBE, 0xbb31);
	assert_int_equal(KPOOL_IOC_SEND, 0xbb32);
	assert_int_equal(KPOOL_IOC_AWAIT, 0xbb33);
	assert_int_equal(KPOOL_IOC_NUDGE, 0xbb34);
	assert_int_equal(KPOOL_IOC_CLOSE_END, 0xbb35);
	assert_int_equal(KPOOL_IOC_ALLOC_WAIT, 0xbb36);
	assert_int_equal(KPOOL_QUEUE_SIZE(1), 128 + 40 + 8);
	assert_int_equal(KPOOL_ID_PLACE(0x12345), 0x2345);
	assert_int_equal(KPOOL_SPARE_PLACES, 32);
	assert_int_equal(KPOOL_CHANNEL_LOSSY, 1);
}

TEST(mapped_structs_keep_their_layout)
{
	FIELD_OF(kpool_status, damaged, 0, 8);
	END_OF(kpool_status, 8);

	FIELD_OF(kpool_queue_header, tail, 0, 8);
	FIELD_OF(kpool_queue_header, hangup, 8, 8);
	FIELD_OF(kpool_queue_header, wanted, 16, 4);
	FIELD_OF(kpool_queue_header, closed, 20, 4);
	FIELD_OF(kpool_queue_header, reserved, 24, 40);
	FIELD_OF(kpool_queue_header, head, 64, 8);
	FIELD_OF(kpool_queue_header, hangup_seen, 72, 8);
	FIELD_OF(kpool_queue_header, reserved2, 80, 48);
	END_OF(kpool_queue_header, 128);

	FIELD_OF(kpool_queue_entry, id, 0, 8);
	FIELD_OF(kpool_queue_entry, number, 8, 8);
	FIELD_OF(kpool_queue_entry, offset, 16, 8);
	FIELD_OF(kpool_queue_entry, ticket, 24, 8);
	FIELD_OF(kpool_queue_entry, bytes, 32, 4);
	FIELD_OF(kpool_queue_entry, length, 36, 4);
	END_OF(kpool_queue_entry, 40);
}

TEST(constants_keep_their_values)
{
	assert_string_equal(KPOOL_DEVICE, "/dev/kpool");
	assert_int_equal(KPOOL_NAME_MAX, 31);
	assert_int_equal(KPOOL_ALLOC_MAX, 1073741824);
	assert_int_equal(KPOOL_ARRAY_MAX, 1048576);
	assert_int_equal(KPOOL_CELL_ALIGN, 16);
	assert_int_equal(KPOOL_ARENA_ALIGN, 8);
	assert_int_equal(KPOOL_KIND_ANY, 0);
	assert_int_equal(KPOOL_KIND_POOL, 1);
	assert_int_equal(KPOOL_KIND_ARENA, 2);
	assert_int_equal(KPOOL_OPEN_CREATE, 1);
	assert_int_equal(KPOOL_OPEN_ATTACH, 2);
	assert_int_equal(KPOOL_OPEN_READ_ONLY, 4);
	assert_int_equal(KPOOL_OPEN_OWNER, 8);
	assert_int_equal(KPOOL_OPEN_GROUP, 16);
	assert_int_equal(KPOOL_OPEN_PERSIST, 32);
	assert_int_equal(KPOOL_JOURNAL_KEEP, 1);
	assert_int_equal(KPOOL_HANDLE_READ_ONLY, 1);
	assert_int_equal(KPOOL_SHARE_KEEP, 1);
	assert_int_equal(KPOOL_LOOKUP_HOLD, 1);
	assert_int_equal(KPOOL_EXPORT_READ_ONLY, 1);
	assert_int_equal(KPOOL_ALLOC_TENTATIVE, 0x100);
	assert_int_equal(KPOOL_JOURNAL_BYTES, 4096);
	assert_int_equal(KPOOL_REFUSED_NEVER, 0);
	assert_int_equal(KPOOL_REFUSED_HEAP, 1);
	assert_int_equal(KPOOL_REFUSED_USER, 2);
	assert_int_equal(KPOOL_REFUSED_TOTAL, 3);
	assert_int_equal(KPOOL_REFUSED_CGROUP, 4);
	assert_int_equal(KPOOL_REFUSED_MACHINE, 5);
	assert_int_equal(KPOOL_REFUSED_SIZE, 6);
	assert_int_equal(KPOOL_REFUSED_GAP, 7);
	assert_int_equal(KPOOL_REFUSED_RESERVE, 8);
}
