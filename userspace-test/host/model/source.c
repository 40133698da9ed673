// SPDX-License-Identifier: GPL-2.0
#include "heap/heap.h"
#include "machine.h"
#include "source.h"

/* Not canonical, and not at the start of a tile. */
#define BASE ((1UL << 60) + 3 * PAGE_SIZE)

static struct fake_source *fake_of(struct kpool_heap *heap)
{
	return heap->backing_data;
}

/* The lowest fit: chunks come to be neighbours, and addresses are used again. */
static unsigned long get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	struct fake_source *fake = fake_of(heap);
	unsigned long start = BASE;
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

static size_t put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct fake_source *fake = fake_of(heap);
	size_t pinned = fake->pinning ? PAGE_SIZE : 0;
	struct piece *piece;

	might_sleep();
	pthread_mutex_lock(&fake->lock);
	piece = ledger_at(&fake->given, (void *)start);
	expect(piece && piece->size == size);
	ledger_remove(&fake->given, piece);
	fake->pinned += pinned;
	pthread_mutex_unlock(&fake->lock);
	return pinned;
}

/* The core's lock covers @charged. */
static bool charge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_source *fake = fake_of(heap);

	if (shim_should_fail() || (fake->cap && fake->charged + bytes > fake->cap))
		return false;
	fake->charged += bytes;
	return true;
}

static void uncharge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_source *fake = fake_of(heap);

	expect(bytes <= fake->charged);
	fake->charged -= bytes;
}

void fake_source_init(struct fake_source *fake)
{
	static const struct kpool_backing backing = {
		.owned = true, .get = get, .put = put, .charge = charge, .uncharge = uncharge
	};

	*fake = (struct fake_source){ .source = { &backing, fake },
				      .lock = PTHREAD_MUTEX_INITIALIZER };
}

void fake_source_unpin(struct fake_source *fake)
{
	kpool_heap_uncharge(fake->source.heap, fake->pinned);
	fake->pinned = 0;
	fake->pinning = false;
}

void fake_source_compare(const struct fake_source *fake, size_t usage)
{
	expect(usage == fake->charged);
	expect(usage == machine_heap_bytes() + fake->given.bytes + fake->pinned);
}

void fake_source_exit(struct fake_source *fake)
{
	expect(!fake->charged && !fake->given.count);
	ledger_clear(&fake->given);
}
