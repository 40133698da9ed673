// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer's ioctls. A request is composed from the hints, so that it is likely to succeed,
 * and now and then one of its words is corrupted. Its errno must be one that the uapi header
 * lists, and a reply that succeeds gives new hints.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fuzzer.h"
#include "support/mock.h"

#define MAX_ENTRIES 80

/* All the memory of one call. */
struct request {
	union any_arg arg;
	uint64_t offsets[MAX_ENTRIES];
	union {
		uint64_t sizes[MAX_ENTRIES];
		struct kpool_ioc_ref refs[MAX_ENTRIES];
		struct kpool_ioc_parcel parcels[MAX_ENTRIES];
	};
};

#define PICK(array) (&(array)[random_below(ARRAY_SIZE(array))])
/* Where a field will be once the request has been copied to @place. */
#define PLACED(place, field) (address_of(place) + offsetof(struct request, field))

static struct kpool_ioc_ref recall(const struct hint *hint)
{
	return (struct kpool_ioc_ref){ .offset = hint->offset, .ticket = hint->ticket };
}

static void remember(struct hint *hint, uint64_t offset, uint64_t ticket)
{
	hint->offset = offset;
	hint->ticket = ticket;
}

static struct kpool_ioc_ref some_ref(struct handle_hints *hints, unsigned long request)
{
	return recall(request == KPOOL_IOC_DROP ? PICK(hints->held) :
						  random_shared_hint(hints->heap));
}

uint64_t some_kept_offset(struct handle_hints *hints)
{
	return one_in(2) ? random_shared_hint(hints->heap)->offset :
			   PICK(hints_of(random_fd())->cells)->offset;
}

static uint64_t some_size(void)
{
	return random_size(one_in(16) ? 20 : 11);
}

static uint64_t some_align(void)
{
	return one_in(4) ? 1 << random_below(13) : 0;
}

static void compose_open(struct kpool_ioc_open *arg)
{
	arg->flags = one_in(8) ? KPOOL_OPEN_ATTACH | KPOOL_OPEN_READ_ONLY :
				 KPOOL_OPEN_CREATE | KPOOL_OPEN_ATTACH;
	arg->kind = one_in(4) ? KPOOL_KIND_ARENA : KPOOL_KIND_POOL;
	if (one_in(8))
		arg->flags |= KPOOL_OPEN_PERSIST;
	if (one_in(6))
		arg->flags = KPOOL_OPEN_CREATE;
	else
		snprintf(arg->name, sizeof(arg->name), "fuzzer-%u-%d", arg->kind, one_in(3));
	arg->limit = one_in(4) ? random_size(21) : HEAP_LIMIT;
	arg->reserve = one_in(4) ? random_size(18) : 0;
	arg->chunk_size = one_in(4) ? PAGE + random_size(18) : 0;
	arg->hold_cap = one_in(6) ? random_size(16) : 0;
}

static void compose_entries(struct request *request, struct handle_hints *hints,
			    unsigned long number)
{
	/* The array structs all have their count in the same place. */
	request->arg.array.count = one_in(8) ? random_below(MAX_ENTRIES + 1) : random_size(2);
	for (uint32_t i = 0; i < request->arg.array.count; i++) {
		request->refs[i] = some_ref(hints, number);
		request->offsets[i] = number == KPOOL_IOC_GC_MARK ? request->refs[i].offset :
								    PICK(hints->cells)->offset;
	}
}

static void compose_alloc_array(struct request *request, const char *place)
{
	struct kpool_ioc_alloc_array *arg = &request->arg.alloc_array;

	arg->count = random_below(one_in(8) ? MAX_ENTRIES + 1 : 8);
	arg->offsets = PLACED(place, offsets);
	arg->align = some_align();
	if (one_in(2)) {
		arg->bytes = some_size();
		return;
	}
	arg->sizes = PLACED(place, sizes);
	for (uint32_t i = 0; i < arg->count; i++)
		request->sizes[i] = some_size();
}

static void compose_end(struct kpool_ioc_end *arg, bool sender)
{
	/* On a driver's pool, the driver is at the other end of each. */
	snprintf(arg->name, sizeof(arg->name), "%s", one_in(sender ? 4 : 2) ? MOCK_OUT : MOCK_IN);
	arg->depth = one_in(4) ? 0 : random_size(3);
	arg->subscribers = sender && one_in(4) ? random_size(2) : 0;
	arg->bytes = one_in(4) ? random_size(16) : 0;
}

static void compose_send(struct request *request, struct handle_hints *hints, const char *place)
{
	struct kpool_ioc_send *arg = &request->arg.send;

	arg->count = one_in(8) ? random_below(MAX_ENTRIES + 1) : 1;
	arg->entries = PLACED(place, parcels);
	arg->end = hints->ends[one_in(16)];
	for (uint32_t i = 0; i < arg->count; i++)
		request->parcels[i] =
			(struct kpool_ioc_parcel){ PICK(hints->cells)->offset, random_size(5) };
}

static void compose(struct request *request, struct handle_hints *hints, unsigned long number,
		    const char *place)
{
	union any_arg *arg = &request->arg;

	switch (number) {
	case KPOOL_IOC_OPEN:
		compose_open(&arg->open);
		break;
	case KPOOL_IOC_NEW_HANDLE:
		arg->new_handle.hold_cap = one_in(4) ? random_size(16) : 0;
		break;
	case KPOOL_IOC_CHECK:
		arg->check.id = one_in(2) ? hints_of(random_fd())->heap : 0;
		break;
	case KPOOL_IOC_ALLOC:
		arg->alloc.bytes = some_size();
		arg->alloc.align = some_align();
		break;
	case KPOOL_IOC_FREE:
	case KPOOL_IOC_KEEP_PRIVATE:
		arg->free.offset = PICK(hints->cells)->offset;
		break;
	case KPOOL_IOC_FREE_KEPT:
		arg->free.offset = some_kept_offset(hints);
		break;
	case KPOOL_IOC_UNLINK:
		if (one_in(2))
			arg->unlink.id = hints_of(random_fd())->heap;
		else
			strcpy(arg->unlink.name, "fuzzer-1-0");
		break;
	case KPOOL_IOC_TRIM_HEAP:
		arg->trim_heap.id = hints_of(random_fd())->heap;
		break;
	case KPOOL_IOC_SET_LIMIT:
		arg->limit.id = one_in(4) ? hints_of(random_fd())->heap : 0;
		arg->limit.limit = one_in(4) ? random_size(23) : HEAP_LIMIT;
		break;
	case KPOOL_IOC_ALLOC_ARRAY:
		compose_alloc_array(request, place);
		break;
	case KPOOL_IOC_FREE_ARRAY:
		compose_entries(request, hints, number);
		arg->array.entries = PLACED(place, offsets);
		break;
	case KPOOL_IOC_HOLD:
	case KPOOL_IOC_DROP:
		compose_entries(request, hints, number);
		arg->array.entries = PLACED(place, refs);
		break;
	case KPOOL_IOC_GC_MARK:
		compose_entries(request, hints, number);
		arg->gc_mark.offsets = PLACED(place, offsets);
		break;
	case KPOOL_IOC_CELL_SIZE:
	case KPOOL_IOC_SHARE:
		arg->cell.ref = recall(PICK(hints->cells));
		break;
	case KPOOL_IOC_GROW:
		arg->cell.ref.offset = PICK(hints->cells)->offset;
		arg->cell.ref.bytes = random_size(one_in(2) ? 20 : 14);
		break;
	case KPOOL_IOC_KEEP:
	case KPOOL_IOC_UNKEEP:
	case KPOOL_IOC_LOOKUP:
		arg->cell.ref = some_ref(hints, number);
		if (number == KPOOL_IOC_LOOKUP)
			arg->cell.ref.offset = some_kept_offset(hints);
		break;
	case KPOOL_IOC_EXPORT:
		arg->export.ref = recall(&hints->pages);
		if (one_in(2))
			arg->export.ref = some_ref(hints, number);
		break;
	case KPOOL_IOC_SET_ROOT:
		if (one_in(2))
			arg->root.root = some_ref(hints, number);
		arg->root.new_root = hints->kind == KPOOL_KIND_POOL ? some_ref(hints, number) :
								      recall(PICK(hints->cells));
		break;
	case KPOOL_IOC_REWIND:
		arg->mark.mark = hints->mark;
		break;
	case KPOOL_IOC_OPEN_SENDER:
	case KPOOL_IOC_SUBSCRIBE:
		compose_end(&arg->end, number == KPOOL_IOC_OPEN_SENDER);
		break;
	case KPOOL_IOC_SEND:
		compose_send(request, hints, place);
		break;
	case KPOOL_IOC_AWAIT:
	case KPOOL_IOC_NUDGE:
	case KPOOL_IOC_CLOSE_END:
		arg->on_end.end = hints->ends[!one_in(4)];
		break;
	case KPOOL_IOC_ALLOC_WAIT:
		arg->alloc_wait.bytes = some_size();
		break;
	}
}

static uint64_t odd_value(uint64_t sensible)
{
	switch (random_below(5)) {
	case 0:
		return sensible ^ 1ULL << random_below(32);
	case 1:
		return (1ULL << random_below(64)) - random_below(2);
	case 2:
		return -random_size(13);
	case 3:
		return address_of(random_bad_address());
	default:
		return random_word();
	}
}

static void corrupt(struct request *request, uint32_t struct_size)
{
	char *field = one_in(4) ? (char *)request->refs + 8 * random_below(6) :
				  (char *)request + 8 * random_below(struct_size / 8);
	uint64_t word;

	memcpy(&word, field, sizeof(word));
	word = odd_value(word);
	memcpy(field, &word, sizeof(word));
}

/* Gives a call that can wait a short timeout, if any. Returns whether it is such a call. */
static bool limit_wait(union any_arg *arg, unsigned long number)
{
	__s64 timeout = one_in(4) ? (__s64)random_size(20) : one_in(16) ? -2 : 0;

	if (number == KPOOL_IOC_SEND)
		arg->send.timeout_ns = timeout;
	else if (number == KPOOL_IOC_AWAIT)
		arg->on_end.timeout_ns = timeout;
	else if (number == KPOOL_IOC_ALLOC_WAIT)
		arg->alloc_wait.timeout_ns = timeout;
	else
		return false;
	return true;
}

static void learn_of_handle(int fd, uint64_t heap, uint32_t kind)
{
	hints_of(fd)->heap = heap;
	hints_of(fd)->kind = kind;
}

static void learn_of_hold(struct handle_hints *hints, struct kpool_ioc_ref ref)
{
	remember(PICK(hints->held), ref.offset, ref.ticket);
	remember(random_shared_hint(hints->heap), ref.offset, ref.ticket);
}

static void learn(const struct request *reply, int fd, unsigned long number)
{
	struct handle_hints *hints = hints_of(fd);
	const union any_arg *arg = &reply->arg;

	switch (number) {
	case KPOOL_IOC_OPEN:
		learn_of_handle(fd, arg->open.id, arg->open.kind);
		break;
	case KPOOL_IOC_NEW_HANDLE:
		learn_of_handle(arg->new_handle.fd, hints->heap, hints->kind);
		break;
	case KPOOL_IOC_INFO:
		learn_of_handle(fd, arg->info.id, arg->info.kind);
		break;
	case KPOOL_IOC_OPEN_SENDER:
	case KPOOL_IOC_SUBSCRIBE:
		hints->ends[number == KPOOL_IOC_SUBSCRIBE] = arg->end.fd;
		break;
	case KPOOL_IOC_EXPORT:
		hints->buffer = arg->export.fd;
		break;
	case KPOOL_IOC_ALLOC:
	case KPOOL_IOC_ALLOC_WAIT:
		remember(PICK(hints->cells), arg->alloc.offset, 0);
		break;
	case KPOOL_IOC_ALLOC_ARRAY:
		for (uint32_t i = 0; i < arg->alloc_array.done && i < MAX_ENTRIES; i++)
			remember(PICK(hints->cells), reply->offsets[i], 0);
		break;
	case KPOOL_IOC_SHARE:
	case KPOOL_IOC_LOOKUP:
		learn_of_hold(hints, arg->cell.ref);
		break;
	case KPOOL_IOC_HOLD:
		learn_of_hold(hints, reply->refs[0]);
		break;
	case KPOOL_IOC_GET_ROOT:
		learn_of_hold(hints, arg->root.root);
		break;
	case KPOOL_IOC_SAVE:
		hints->mark = arg->mark.mark;
		break;
	}
}

/* The reply must lie where no other thread can have written over it. */
static void check_reply(const union any_arg *asked, const union any_arg *reply,
			unsigned long number)
{
	if (number == KPOOL_IOC_ALLOC) {
		expect(reply->alloc.offset && reply->alloc.bytes >= asked->alloc.bytes);
		expect(!(reply->alloc.offset % (asked->alloc.align ?: KPOOL_ARENA_ALIGN)));
	} else if (number == KPOOL_IOC_INFO) {
		/* A limit may have been lowered since the peak, but was never above the window. */
		expect(reply->info.usage <= reply->info.limit &&
		       reply->info.peak <= reply->info.window);
		expect(reply->info.kept_bytes <= reply->info.shared_bytes);
		expect(reply->info.private_bytes <= reply->info.limit);
		expect(!reply->info.hold_cap || reply->info.held_bytes <= reply->info.hold_cap);
	} else if (number == KPOOL_IOC_GROW) {
		expect(reply->cell.ref.bytes >= asked->cell.ref.bytes);
	} else if (number == KPOOL_IOC_SHARE) {
		expect(reply->cell.ref.offset == asked->cell.ref.offset && reply->cell.ref.ticket);
	}
}

static void check_errno(const struct ioctl_spec *spec, int result)
{
	/* The header's list, less what cannot happen here, and EBADF for a closed descriptor. */
	static const int possible[] = { 0,	    EBADF,  ENOTTY, EFAULT,	 E2BIG,
					EOPNOTSUPP, EINVAL, EBADFD, EMEDIUMTYPE, EROFS,
					ENOMEM,	    EMFILE, ENOENT, EEXIST,	 EPERM,
					ESTALE,	    ENOLCK, EDQUOT, EBUSY,	 ESRCH,
					EAGAIN,	    EINTR,  ENOSPC, EUSERS,	 ETIMEDOUT };

	for (size_t i = 0; i < ARRAY_SIZE(possible); i++)
		if (result == -possible[i])
			return;
	fail_run("%s returned %d", spec->name, result);
}

void random_request(int fd, unsigned long number, char *room)
{
	const struct ioctl_spec *spec = spec_of(number);
	struct handle_hints *hints = hints_of(fd);
	struct request request = { .arg.plain.size = spec->size }, reply;
	bool in_window = one_in(8);
	/* At the end of the room, so that a count that is too large meets the fence. */
	char *own_place = room + ROOM_SIZE - sizeof(request);
	char *place = in_window ?
			      window_of(hints->heap) + PICK(hints->cells)->offset % WINDOW_SIZE :
			      own_place;
	bool waits = limit_wait(&request.arg, number);
	int result;

	/* In the window, another thread could make the timeout a long one. */
	if (waits)
		place = own_place;
	memset(&request.arg.plain + 1, 0, sizeof(request) - sizeof(request.arg.plain));
	request.arg.plain.flags = one_in(3) ? spec->flags : 0;
	compose(&request, hints, number, place);
	if (one_in(8))
		corrupt(&request, spec->size);
	limit_wait(&request.arg, number);
	guarded_copy(place, &request, sizeof(request));

	result = call(fd, number, !waits && one_in(50) ? random_bad_address() : place);
	check_errno(spec, result);
	if (result) {
		tallies[spec - ioctl_specs].failed++;
		return;
	}
	tallies[spec - ioctl_specs].succeeded++;
	if (guarded_copy(&reply, place, sizeof(reply)))
		return;
	if (!in_window)
		check_reply(&request.arg, &reply.arg, number);
	learn(&reply, fd, number);
}
