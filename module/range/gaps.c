// SPDX-License-Identifier: GPL-2.0
/*
 * The search among a range's gaps, for a piece that has an alignment or bounds, or
 * that no gap at hand takes. range.h describes the bins.
 *
 * A quick search tries a few gaps of each bin. If it has passed over others, a
 * thorough one follows, which sorts each bin's loose gaps into the bin's tree. That is
 * ordered by number, and each gap in it knows the widest below it. A gap stays there
 * for as long as it stays in its bin, so no search repeats the work of another.
 */
#include <linux/rbtree_augmented.h>

#include "range.h"

/* A thorough search sorts or tries this many in one hold of the lock. */
#define LOCKED_PROBES	128

static __always_inline u64 gap_of(const struct kpool_piece *piece)
{
	return piece->gap;
}

RB_DECLARE_CALLBACKS_MAX(static, widest_gap, struct kpool_piece, node, u64, widest, gap_of)

static __always_inline struct kpool_piece *piece_of(const struct rb_node *node)
{
	return rb_entry(node, struct kpool_piece, node);
}

/* The sorted gap of @bin that holds @number, or else the next one. A gap is named by its piece. */
static struct kpool_piece *gap_from(const struct kpool_bin *bin, u64 number)
{
	struct rb_node *node = bin->sorted.rb_node;
	struct kpool_piece *found = NULL;

	while (node) {
		if (number > piece_of(node)->start - 1) {
			node = node->rb_right;
		} else {
			found = piece_of(node);
			node = node->rb_left;
		}
	}
	return found;
}

static __always_inline bool subtree_has_gap(const struct rb_node *node, u64 size)
{
	return node && piece_of(node)->widest >= size;
}

/* The lowest gap of at least @size in a subtree that has one. */
static __always_inline struct kpool_piece *lowest_gap(struct rb_node *node, u64 size)
{
	for (;;) {
		if (subtree_has_gap(node->rb_left, size))
			node = node->rb_left;
		else if (piece_of(node)->gap < size)
			node = node->rb_right;
		else
			return piece_of(node);
	}
}

/* The lowest gap of at least @size that lies above @piece's, in the same bin. */
static struct kpool_piece *next_gap(struct kpool_piece *piece, u64 size)
{
	struct rb_node *node = &piece->node, *child;

	while (!subtree_has_gap(node->rb_right, size)) {
		do {
			child = node;
			node = rb_parent(node);
		} while (node && child == node->rb_right);
		if (!node)
			return NULL;
		if (piece_of(node)->gap >= size)
			return piece_of(node);
	}
	return lowest_gap(node->rb_right, size);
}

/* Sets the search's start, if the gap before @next takes it. */
static __always_inline bool gap_takes(const struct kpool_piece *next, struct kpool_search *search)
{
	u64 low = max(kpool_gap_first(next), search->first), high = min(next->start - 1,
									search->last);
	u64 padding = -low & (search->align - 1);

	if (low > high || high - low < padding ||
	    high - low - padding < search->size - 1)
		return false;
	search->start = low + padding;
	return true;
}

static void sort_gap(struct kpool_bin *bin, struct kpool_piece *piece)
{
	struct rb_node **link = &bin->sorted.rb_node, *parent = NULL;

	while (*link) {
		struct kpool_piece *above = piece_of(*link);

		parent = *link;
		above->widest = max(above->widest, piece->gap);
		link = kpool_gap_first(piece) < kpool_gap_first(above) ? &parent->rb_left :
									 &parent->rb_right;
	}
	piece->widest = piece->gap;
	rb_link_node(&piece->node, parent, link);
	rb_insert_augmented(&piece->node, &bin->sorted, &widest_gap);
}

/* Sorts fewer than *@probes loose gaps. If that leaves any, the caller must come back. */
static bool sort_bin(struct kpool_gaps *gaps, struct kpool_bin *bin, unsigned int *probes)
{
	lockdep_assert_held(gaps->lock);
	for (; !hlist_empty(&bin->loose) && *probes > 1; --*probes) {
		struct kpool_piece *piece = hlist_entry(bin->loose.first, struct kpool_piece,
							loose);

		__hlist_del(&piece->loose);
		sort_gap(bin, piece);
	}
	gaps->sorting = !hlist_empty(&bin->loose);
	return !gaps->sorting;
}

/* Tries the first few loose gaps of @bin. */
static struct kpool_piece *search_loose(struct kpool_search *search, struct kpool_bin *bin)
{
	unsigned int probes = KPOOL_CLOSE_PROBES;
	struct kpool_piece *next;

	hlist_for_each_entry(next, &bin->loose, loose) {
		if (gap_takes(next, search))
			return next;
		if (!--probes)
			return ERR_PTR(-EAGAIN);
	}
	return NULL;
}

/*
 * Tries up to *@probes sorted gaps of @bin, from the search's place on. If there are more,
 * it tries the first that is wide enough at any alignment, and else gives -EAGAIN.
 */
static struct kpool_piece *search_sorted(struct kpool_gaps *gaps, struct kpool_search *search,
					 const struct kpool_bin *bin, unsigned int *probes)
{
	struct kpool_piece *next = gap_from(bin, search->from);
	u64 ample;

	for (; next && kpool_gap_first(next) <= search->last; next = next_gap(next, search->size)) {
		if (gap_takes(next, search))
			return next;
		/* With no alignment to miss, only the gaps at the two bounds can fail. */
		if (search->align == gaps->unit || --*probes)
			continue;
		search->from = max(search->from, kpool_gap_first(next));
		if (check_add_overflow(search->size, search->align - gaps->unit, &ample))
			return ERR_PTR(-EAGAIN);
		next = next_gap(next, ample);
		return next && gap_takes(next, search) ? next : ERR_PTR(-EAGAIN);
	}
	return NULL;
}

/* Tries a few gaps of each bin. Gives -EAGAIN if it has passed over others. */
static struct kpool_piece *search_quickly(struct kpool_gaps *gaps, struct kpool_search *search)
{
	unsigned int bin = kpool_range_bin_of(search->size);
	int err = -ENOSPC;

	for (; (bin = find_next_bit(gaps->filled_bins, KPOOL_RANGE_BINS,
				    bin)) < KPOOL_RANGE_BINS; bin++) {
		struct kpool_piece *loose = search_loose(search, &gaps->bins[bin]), *sorted;
		unsigned int probes = KPOOL_CLOSE_PROBES;

		if (!IS_ERR_OR_NULL(loose))
			return loose;
		search->from = search->first;
		sorted = search_sorted(gaps, search, &gaps->bins[bin], &probes);
		if (!IS_ERR_OR_NULL(sorted))
			return sorted;
		if (loose || sorted)
			err = -EAGAIN;
	}
	search->thorough = true;
	search->bin = kpool_range_bin_of(search->size);
	search->from = search->first;
	return ERR_PTR(err);
}

/* Gives -EBUSY if it has more to sort, or -EAGAIN if it has more to try. */
static struct kpool_piece *search_thoroughly(struct kpool_gaps *gaps, struct kpool_search *search)
{
	unsigned int probes = LOCKED_PROBES;

	for (; search->bin < KPOOL_RANGE_BINS; search->bin++, search->from = search->first) {
		struct kpool_bin *bin = &gaps->bins[search->bin];
		struct kpool_piece *next;

		if (!sort_bin(gaps, bin, &probes))
			return ERR_PTR(-EBUSY);
		next = search_sorted(gaps, search, bin, &probes);
		if (next)
			return next;
	}
	return ERR_PTR(-ENOSPC);
}

struct kpool_piece *kpool_gaps_search(struct kpool_gaps *gaps, struct kpool_search *search)
{
	struct kpool_piece *next;

	lockdep_assert_held(gaps->lock);
	if (search->thorough)
		return search_thoroughly(gaps, search);
	next = kpool_gaps_closest(gaps, search->size);
	return next && gap_takes(next, search) ? next : search_quickly(gaps, search);
}

struct kpool_piece *kpool_bin_lowest_sorted(struct kpool_bin *bin, u64 size)
{
	struct rb_node *root = bin->sorted.rb_node;

	return subtree_has_gap(root, size) ? lowest_gap(root, size) : NULL;
}

/* The gap is sorted, or a sort is under way. */
void kpool_gap_set_slowly(struct kpool_gaps *gaps, struct kpool_piece *piece, u64 gap)
{
	unsigned long from = kpool_range_bin_of(piece->gap), to = kpool_range_bin_of(gap);

	lockdep_assert_held(gaps->lock);
	piece->gap = gap;
	/* Only a size of 0 has the bin 0. */
	if (from == to) {
		if (piece->widest)
			widest_gap_propagate(&piece->node, NULL);
		return;
	}
	if (piece->widest) {
		rb_erase_augmented(&piece->node, &gaps->bins[from].sorted, &widest_gap);
		piece->widest = 0;
		kpool_bin_note_loss(gaps, from);
	} else if (from) {
		kpool_gap_unlist(gaps, piece);
	}
	if (gap && gaps->sorting) {
		__set_bit(to, gaps->filled_bins);
		sort_gap(&gaps->bins[to], piece);
	} else if (gap) {
		kpool_gap_list(gaps, piece, to);
	}
}

struct kpool_piece *kpool_gaps_from(struct kpool_gaps *gaps, u64 number)
{
	unsigned int bin, probes = LOCKED_PROBES;
	struct kpool_piece *lowest = NULL, *next;

	for_each_set_bit(bin, gaps->filled_bins, KPOOL_RANGE_BINS) {
		if (!sort_bin(gaps, &gaps->bins[bin], &probes))
			return ERR_PTR(-EBUSY);
		next = gap_from(&gaps->bins[bin], number);
		if (next && (!lowest || kpool_gap_first(next) < kpool_gap_first(lowest)))
			lowest = next;
	}
	return lowest;
}

static u64 widest_in(const struct rb_node *node)
{
	return node ? piece_of(node)->widest : 0;
}

bool kpool_gap_is_sound(struct kpool_gaps *gaps, const struct kpool_piece *piece)
{
	unsigned long bin = kpool_range_bin_of(piece->gap);

	lockdep_assert_held(gaps->lock);
	if (!piece->gap)
		return !piece->widest;
	if (!test_bit(bin, gaps->filled_bins))
		return false;
	if (!piece->widest)
		return *piece->loose.pprev == &piece->loose && piece->bin == bin;
	return gap_from(&gaps->bins[bin], kpool_gap_first(piece)) == piece &&
	       piece->widest == max(piece->gap, max(widest_in(piece->node.rb_left),
						    widest_in(piece->node.rb_right)));
}
