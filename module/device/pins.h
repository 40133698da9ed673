/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A page is pinned while direct I/O, a pipe or the like has a reference to it.
 * A pin can outlast the process that made it, and nothing tells us when it
 * goes. So we count references, and look again now and then.
 *
 * A page that a heap gives back while it is pinned stays charged until the pin
 * goes, even if the heap goes first. Otherwise pinning and freeing in a loop
 * would take memory past every cap. Such pages wait on a list, which belongs
 * first to the heap's window and then to its creator's account. The list's
 * owner provides the lock.
 */
#ifndef KPOOL_DEVICE_PINS_H
#define KPOOL_DEVICE_PINS_H

#include <linux/mm.h>
#include <linux/sched.h>

#include "compat.h"

#define KPOOL_PINS_INTERVAL HZ

/*
 * These folios have left their file, so their index is free to link them. Their
 * lru field is not: a folio stays on the kernel's list until it is freed.
 */
struct kpool_pins {
	struct folio *first;
	size_t bytes;			/* may be read without the lock */
};

/*
 * Does @folio have a reference beyond its mappings and the @known ones? The
 * caller keeps faults away from it. A passing reference counts as a pin, but no
 * pin is missed.
 */
static inline bool kpool_folio_pinned(struct folio *folio, long known)
{
	/* A folio that is off the LRU lists has a reference from whoever will put it there. */
	bool off_lru = !folio_test_lru(folio);
	long references, mappings;

	/* A mapping takes its reference before it is counted, and drops it afterwards. */
	smp_rmb();
	references = folio_ref_count(folio);
	smp_rmb(); /* Read the references before the mappings, for one that is going. */
	mappings = kpool_folio_mapcount(folio);
	smp_rmb(); /* And after them, for one that fork() is making. */
	references = max_t(long, references, folio_ref_count(folio));
	smp_rmb(); /* The folio must have been off the lists throughout. */
	off_lru = off_lru && !folio_test_lru(folio);
	return references - mappings - off_lru > known;
}

/* A poisoned folio stays in its window if that is fixed, or if it was huge and pinned. */
static inline bool kpool_folio_poisoned(struct folio *folio)
{
	return folio_test_large(folio) ? folio_test_has_hwpoisoned(folio) :
					 PageHWPoison(&folio->page);
}

/* Takes over the caller's reference to a folio that has left its file. Frees it unless pinned. */
static inline void kpool_pins_add(struct kpool_pins *pins, struct folio *folio)
{
	if (!kpool_folio_pinned(folio, 1)) {
		folio_put(folio);
		return;
	}
	folio->index = (unsigned long)pins->first;
	pins->first = folio;
	WRITE_ONCE(pins->bytes, pins->bytes + folio_size(folio));
}

/*
 * Frees the folios of @from that are no longer pinned, and returns their size.
 * The others move to @to, which may be the same list. With NULL they are left
 * for their last pin to free.
 */
static inline size_t kpool_pins_sift(struct kpool_pins *to, struct kpool_pins *from)
{
	struct kpool_pins left = to && to != from ? *to : (struct kpool_pins){};
	size_t before = left.bytes + from->bytes;

	while (from->first) {
		struct folio *folio = from->first;

		from->first = (struct folio *)folio->index;
		if (to)
			kpool_pins_add(&left, folio);
		else
			folio_put(folio);
		cond_resched();
	}
	if (to != from)
		WRITE_ONCE(from->bytes, 0);
	if (to) {
		to->first = left.first;
		WRITE_ONCE(to->bytes, left.bytes);
	}
	return before - left.bytes;
}

#endif /* KPOOL_DEVICE_PINS_H */
