// SPDX-License-Identifier: GPL-2.0
#include "heap/heap.h"
#include "machine.h"
#include "backing.h"

static struct fake_backing *fake_of(struct kpool_heap *heap)
{
	return heap->backing_data;
}

/* The lowest fit: chunks come to be neighbours, and addresses are used again. */
static unsigned long get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	struct fake_backing *fake = fake_of(heap);
	unsigned long start = FAKE_BASE;
	const struct piece *other;

	might_sleep();
	expect(size && IS_ALIGNED(size, PAGE_SIZE));
	if (shim_should_fail())
		return 0;
	pthread_mutex_lock(&fake->lock);
	while ((other = ledger_overlap(&fake->given, (void *)start, size)))
		start = (size_t)other->start + other->size;
	ledger_add(&fake->given, (void *)start, size);
	pthread_mutex_unlock(&fake->lock);
	return start;
}

static unsigned long extend(struct kpool_heap *heap, unsigned long start, size_t size, size_t more,
			    gfp_t gfp)
{
	struct fake_backing *fake = fake_of(heap);
	bool free_behind;

	might_sleep();
	pthread_mutex_lock(&fake->lock);
	expect(IS_ALIGNED(start | size | more, PAGE_SIZE) &&
	       fake_backing_covers(fake, start, size));
	free_behind =
		!ledger_overlap(&fake->given, (void *)(start + size), more) && !shim_should_fail();
	if (free_behind)
		ledger_add(&fake->given, (void *)(start + size), more);
	pthread_mutex_unlock(&fake->lock);
	return free_behind ? start : 0;
}

static size_t put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct fake_backing *fake = fake_of(heap);
	size_t pinned = fake->pinning ? PAGE_SIZE : 0;
	struct piece *piece;

	might_sleep();
	pthread_mutex_lock(&fake->lock);
	expect(IS_ALIGNED(start | size, PAGE_SIZE) && fake_backing_covers(fake, start, size));
	while ((piece = ledger_overlap(&fake->given, (void *)start, size))) {
		size_t low = (size_t)piece->start, high = low + piece->size;

		expect(fake->backing.divisible || (low == start && high == start + size));
		ledger_remove(&fake->given, piece);
		if (low < start)
			ledger_add(&fake->given, (void *)low, start - low);
		if (high > start + size)
			ledger_add(&fake->given, (void *)(start + size), high - start - size);
	}
	fake->pinned += pinned;
	pthread_mutex_unlock(&fake->lock);
	return pinned;
}

/* The heap's lock covers @charged. */
static bool charge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_backing *fake = fake_of(heap);

	if (shim_should_fail() || (fake->cap && fake->charged + bytes > fake->cap))
		return false;
	fake->charged += bytes;
	return true;
}

static void uncharge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_backing *fake = fake_of(heap);

	expect(bytes <= fake->charged);
	fake->charged -= bytes;
}

void fake_backing_init(struct fake_backing *fake)
{
	*fake = (struct fake_backing){
		.origin = { &fake->backing, fake },
		.backing = { .owned = true,
			     .divisible = true,
			     .largest = KPOOL_SIZE_MAX,
			     .get = get,
			     .put = put,
			     .extend = extend,
			     .charge = charge,
			     .uncharge = uncharge },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

bool fake_backing_covers(const struct fake_backing *fake, unsigned long start, size_t size)
{
	for (unsigned long end = start + size; start < end;) {
		const struct piece *piece = ledger_overlap(&fake->given, (void *)start, 1);

		if (!piece)
			return false;
		start = (size_t)piece->start + piece->size;
	}
	return true;
}

void fake_backing_unpin(struct fake_backing *fake)
{
	kpool_heap_uncharge(fake->origin.heap, fake->pinned);
	fake->pinned = 0;
	fake->pinning = false;
}

void fake_backing_compare(const struct fake_backing *fake, size_t usage, size_t unpaid)
{
	expect(usage == fake->charged);
	expect(usage + unpaid == machine_heap_bytes() + fake->given.bytes + fake->pinned);
}

void fake_backing_exit(struct fake_backing *fake)
{
	expect(!fake->charged && !fake->given.count);
	ledger_clear(&fake->given);
}
