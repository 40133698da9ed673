// SPDX-License-Identifier: GPL-2.0
/*
 * A range is a heap of numbers that its caller owns. Each stretch that the caller
 * adds is a chunk, and each allocation is a piece of one chunk. As in a pool, what
 * lies between pieces is a gap, a gap belongs to the piece that follows it, and
 * a chunk ends in an edge, a piece of no length that owns the last gap.
 *
 * The pool's map leads from a piece's start to its record, and gaps lie in bins by
 * size. A new gap goes loose, on its bin's list. Most allocations look at the first
 * few of a list and take the lowest, so they and frees take constant time.
 *
 * When that finds nothing, as with a fixed place, the search sorts a bin's loose
 * gaps into the bin's tree. That is ordered by number, and each gap in it knows the
 * widest below it. A gap stays there for as long as it stays in its bin, so no
 * search repeats the work of another.
 *
 * A chunk may end at the top of the 64-bit space, where an end cannot be written
 * down. So every comparison is between first and last numbers, never ends.
 *
 * One spinlock covers all of the books. It is raw because the map's is. Records
 * are allocated and freed outside it.
 */
#include <linux/export.h>
#include <linux/hash.h>
#include <linux/log2.h>
#include <linux/printk.h>
#include <linux/rbtree_augmented.h>

#include "heap/trace.h"
#include "pool/pool.h"
#include "range.h"

/* Each power of two has four bins. */
#define BIN_BITS	2
#define BINS		(64 << BIN_BITS)
/* Records of freed pieces that stay warm. */
#define SPARES_MAX	64
/* How many loose gaps of a bin a quick search tries, and how many sorted ones. */
#define CLOSE_PROBES	4
/* A thorough search sorts or tries this many in one hold of the lock. */
#define LOCKED_PROBES	128
/* The holds that a caller who cannot sleep spends on misaligned gaps. */
#define ATOMIC_ROUNDS	8
/* The map shrinks once it has this many buckets for each piece. */
#define SPARSE_MAP	(16 * KPOOL_BUCKETS_PER_EXTENT)

struct piece {
	union {
		struct rb_node node;	/* its gap is sorted */
		struct hlist_node loose;
		struct piece *next_spare;
	};
	u64 gap;			/* the free numbers just before @start */
	u64 widest;			/* the widest gap in this subtree; 0 if it is loose */
	u64 start;			/* in an edge, the chunk's end, perhaps wrapped to 0 */
	u64 size;			/* 0 in an edge */
	struct list_head neighbours;	/* by number; the chunk's edge is the head */
	struct kpool_key key;		/* an edge is not in the map */
	struct chunk *chunk;
};

struct chunk {
	struct piece edge;
	struct rb_node node;
	u64 id;
	u64 start;
	u64 used;
};

struct bin {
	struct hlist_head loose;
	struct rb_root sorted;
};

struct kpool_range {
	raw_spinlock_t lock;		/* covers everything down to @bins */
	bool sorting;			/* no gap goes loose, so that a sort comes to an end */
	unsigned int nr_spares;
	struct piece *spares;
	struct rb_root chunks;		/* by number */
	unsigned long nr_chunks;
	u64 in_use;
	unsigned long failures;
	unsigned long bad_frees;
	struct kpool_map map;
	DECLARE_BITMAP(filled_bins, BINS);
	struct bin bins[BINS];

	u64 unit;
	struct work_struct map_work;
	struct kpool_heap heap;
	struct kpool_identity identity;
};

/* An allocation on its way. The piece must lie from @first to @last. */
struct request {
	u64 size;
	u64 align;
	u64 first;
	u64 last;
	u64 start;			/* the result */

	/* A thorough search goes on from the gap at @from in @bin. */
	bool thorough;
	unsigned int bin;
	u64 from;
};

#define RANGE_SIZE	kmalloc_size_roundup(sizeof(struct kpool_range))
#define CHUNK_SIZE	kmalloc_size_roundup(sizeof(struct chunk))
#define PIECE_SIZE	kmalloc_size_roundup(sizeof(struct piece))

/* The numbers come from the caller, and nothing may touch them. */
static const struct kpool_backing callers_numbers;

static __always_inline u64 gap_of(const struct piece *piece)
{
	return piece->gap;
}

RB_DECLARE_CALLBACKS_MAX(static, widest_gap, struct piece, node, u64, widest, gap_of)

static __always_inline struct piece *piece_of(const struct rb_node *node)
{
	return rb_entry(node, struct piece, node);
}

static u64 gap_start(const struct piece *piece)
{
	return piece->start - piece->gap;
}

static __always_inline unsigned long bin_of(u64 gap)
{
	unsigned long order = __fls(gap);

	return (order << BIN_BITS) + (gap << (63 - order) << 1 >> (64 - BIN_BITS));
}

/* Spreads any pattern of numbers over the map. Each step can be undone, so no two share a key. */
static __always_inline unsigned long key_of(u64 number)
{
	number *= GOLDEN_RATIO_64;
	number = (number ^ number >> 32) * GOLDEN_RATIO_64;
	return number ^ number >> 32;
}

static __always_inline struct piece *find_in_table(struct kpool_table *table, unsigned long wanted)
{
	struct kpool_key *key = rcu_dereference_protected(*kpool_bucket_of(table, wanted), true);

	while (key != &kpool_chain_end.key) {
		if (key->start == wanted)
			return container_of(key, struct piece, key);
		key = rcu_dereference_protected(key->next_in_map, true);
	}
	return NULL;
}

static __always_inline struct piece *piece_at(struct kpool_range *range, u64 start)
{
	struct piece *piece = find_in_table(kpool_map_table(&range->map), key_of(start));

	if (likely(piece) || !range->map.former)
		return piece;
	return find_in_table(range->map.former, key_of(start));
}

/* The chunk that holds @number, or else the next one. */
static struct chunk *chunk_from(struct kpool_range *range, u64 number)
{
	struct rb_node *node = range->chunks.rb_node;
	struct chunk *found = NULL;

	lockdep_assert_held(&range->lock);
	while (node) {
		struct chunk *chunk = rb_entry(node, struct chunk, node);

		if (number > chunk->edge.start - 1) {
			node = node->rb_right;
		} else {
			found = chunk;
			node = node->rb_left;
		}
	}
	return found;
}

/* The sorted gap of @bin that holds @number, or else the next one. A gap is named by its piece. */
static struct piece *gap_from(const struct bin *bin, u64 number)
{
	struct rb_node *node = bin->sorted.rb_node;
	struct piece *found = NULL;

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
static __always_inline struct piece *lowest_gap(struct rb_node *node, u64 size)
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
static struct piece *next_gap(struct piece *piece, u64 size)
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

/* Sets the request's start, if the gap before @next takes it. */
static __always_inline bool gap_takes(const struct piece *next, struct request *request)
{
	u64 low = max(gap_start(next), request->first), high = min(next->start - 1, request->last);
	u64 padding = -low & (request->align - 1);

	if (low > high || high - low < padding ||
	    high - low - padding < request->size - 1)
		return false;
	request->start = low + padding;
	return true;
}

static void sort_gap(struct bin *bin, struct piece *piece)
{
	struct rb_node **link = &bin->sorted.rb_node, *parent = NULL;

	while (*link) {
		struct piece *above = piece_of(*link);

		parent = *link;
		above->widest = max(above->widest, piece->gap);
		link = gap_start(piece) < gap_start(above) ? &parent->rb_left : &parent->rb_right;
	}
	piece->widest = piece->gap;
	rb_link_node(&piece->node, parent, link);
	rb_insert_augmented(&piece->node, &bin->sorted, &widest_gap);
}

/* Sorts fewer than *@probes loose gaps. If that leaves any, the caller must come back. */
static bool sort_bin(struct kpool_range *range, struct bin *bin, unsigned int *probes)
{
	lockdep_assert_held(&range->lock);
	for (; !hlist_empty(&bin->loose) && *probes > 1; --*probes) {
		struct piece *piece = hlist_entry(bin->loose.first, struct piece, loose);

		__hlist_del(&piece->loose);
		sort_gap(bin, piece);
	}
	range->sorting = !hlist_empty(&bin->loose);
	return !range->sorting;
}

/* Tries the first few loose gaps of @bin. */
static struct piece *search_loose(struct request *request, struct bin *bin)
{
	unsigned int probes = CLOSE_PROBES;
	struct piece *next;

	hlist_for_each_entry(next, &bin->loose, loose) {
		if (gap_takes(next, request))
			return next;
		if (!--probes)
			return ERR_PTR(-EAGAIN);
	}
	return NULL;
}

/*
 * Tries up to *@probes sorted gaps of @bin, from the request's place on. If there are more,
 * it tries the first that is wide enough at any alignment, and else gives -EAGAIN.
 */
static struct piece *search_sorted(struct kpool_range *range, struct request *request,
				   const struct bin *bin, unsigned int *probes)
{
	struct piece *next = gap_from(bin, request->from);
	u64 ample;

	for (; next && gap_start(next) <= request->last; next = next_gap(next, request->size)) {
		if (gap_takes(next, request))
			return next;
		/* With no alignment to miss, only the gaps at the two bounds can fail. */
		if (request->align == range->unit || --*probes)
			continue;
		request->from = max(request->from, gap_start(next));
		if (check_add_overflow(request->size, request->align - range->unit, &ample))
			return ERR_PTR(-EAGAIN);
		next = next_gap(next, ample);
		return next && gap_takes(next, request) ? next : ERR_PTR(-EAGAIN);
	}
	return NULL;
}

/* Tries a few gaps of each bin. Gives -EAGAIN if it has passed over others. */
static struct piece *search_quickly(struct kpool_range *range, struct request *request)
{
	unsigned int bin = bin_of(request->size);
	int err = -ENOSPC;

	for (; (bin = find_next_bit(range->filled_bins, BINS, bin)) < BINS; bin++) {
		struct piece *loose = search_loose(request, &range->bins[bin]), *sorted;
		unsigned int probes = CLOSE_PROBES;

		if (!IS_ERR_OR_NULL(loose))
			return loose;
		request->from = request->first;
		sorted = search_sorted(range, request, &range->bins[bin], &probes);
		if (!IS_ERR_OR_NULL(sorted))
			return sorted;
		if (loose || sorted)
			err = -EAGAIN;
	}
	request->thorough = true;
	request->bin = bin_of(request->size);
	request->from = request->first;
	return ERR_PTR(err);
}

/* Gives -EBUSY if it has more to sort, or -EAGAIN if it has more to try. */
static struct piece *search_thoroughly(struct kpool_range *range, struct request *request)
{
	unsigned int probes = LOCKED_PROBES;

	for (; request->bin < BINS; request->bin++, request->from = request->first) {
		struct bin *bin = &range->bins[request->bin];
		struct piece *next;

		if (!sort_bin(range, bin, &probes))
			return ERR_PTR(-EBUSY);
		next = search_sorted(range, request, bin, &probes);
		if (next)
			return next;
	}
	return ERR_PTR(-ENOSPC);
}

/* The lowest of the first few loose gaps that have @size, or else the lowest sorted one. */
static __always_inline struct piece *lowest_in_bin(struct bin *bin, u64 size)
{
	unsigned int probes = CLOSE_PROBES;
	struct piece *next, *lowest = NULL;

	hlist_for_each_entry(next, &bin->loose, loose) {
		if (next->gap >= size && (!lowest || next->start - 1 < lowest->start - 1))
			lowest = next;
		if (!--probes)
			break;
	}
	if (lowest || !subtree_has_gap(bin->sorted.rb_node, size))
		return lowest;
	return lowest_gap(bin->sorted.rb_node, size);
}

/* A gap of the request's own bin, or else of the next, where all are wide enough. */
static __always_inline struct piece *closest_gap(struct kpool_range *range, u64 size)
{
	unsigned long bin = bin_of(size), word = BIT_WORD(bin), filled;
	struct piece *next = lowest_in_bin(range->bins + bin, size);

	if (next)
		return next;
	filled = __kpool_at(range->filled_bins, word) & BITMAP_FIRST_WORD_MASK(bin) << 1;
	while (!filled) {
		if (++word == ARRAY_SIZE(range->filled_bins))
			return NULL;
		filled = __kpool_at(range->filled_bins, word);
	}
	return lowest_in_bin(range->bins + word * BITS_PER_LONG + __ffs(filled), size);
}

static noinline struct piece *search_bins(struct kpool_range *range, struct request *request)
{
	return request->thorough ? search_thoroughly(range, request) :
				   search_quickly(range, request);
}

/* Returns the piece after the gap, or the error of a search. */
static __always_inline struct piece *find_gap(struct kpool_range *range, struct request *request)
{
	struct piece *next = request->thorough ? NULL : closest_gap(range, request->size);

	lockdep_assert_held(&range->lock);
	return likely(next && gap_takes(next, request)) ? next : search_bins(range, request);
}

static noinline void unsort_gap(struct bin *bin, struct piece *piece)
{
	rb_erase_augmented(&piece->node, &bin->sorted, &widest_gap);
}

static __always_inline void unbin_gap(struct kpool_range *range, struct piece *piece,
				      unsigned long index)
{
	struct bin *bin = range->bins + index;

	if (unlikely(piece->widest))
		unsort_gap(bin, piece);
	else
		__hlist_del(&piece->loose);
	if (hlist_empty(&bin->loose) && !bin->sorted.rb_node)
		__kpool_at(range->filled_bins, BIT_WORD(index)) &= ~BIT_MASK(index);
}

static __always_inline void bin_gap(struct kpool_range *range, struct piece *piece,
				    unsigned long index)
{
	struct bin *bin = range->bins + index;

	__kpool_at(range->filled_bins, BIT_WORD(index)) |= BIT_MASK(index);
	piece->widest = 0;
	if (unlikely(range->sorting))
		sort_gap(bin, piece);
	else
		hlist_add_head(&piece->loose, &bin->loose);
}

static __always_inline void set_gap(struct kpool_range *range, struct piece *piece, u64 gap)
{
	u64 old = piece->gap;

	lockdep_assert_held(&range->lock);
	piece->gap = gap;
	if (old && gap && bin_of(old) == bin_of(gap)) {
		if (unlikely(piece->widest))
			widest_gap_propagate(&piece->node, NULL);
		return;
	}
	if (old)
		unbin_gap(range, piece, bin_of(old));
	if (gap)
		bin_gap(range, piece, bin_of(gap));
}

static __always_inline void cut_piece(struct kpool_range *range, struct piece *piece,
				      struct piece *next, u64 start, u64 size)
{
	u64 padding = start - gap_start(next);

	piece->start = start;
	piece->size = size;
	piece->gap = 0;
	piece->chunk = next->chunk;
	piece->key.start = key_of(start);
	kpool_map_add(&range->map, &piece->key);
	list_add_tail(&piece->neighbours, &next->neighbours);
	piece->chunk->used += size;
	range->in_use += size;
	set_gap(range, next, next->gap - padding - size);
	if (padding)
		set_gap(range, piece, padding);
}

static __always_inline struct piece *piece_after(const struct piece *piece)
{
	return list_entry(piece->neighbours.next, struct piece, neighbours);
}

static __always_inline void remove_piece(struct kpool_range *range, struct piece *piece)
{
	struct piece *next = piece_after(piece);
	u64 freed = piece->gap + piece->size;

	kpool_map_remove(&range->map, &piece->key);
	list_del(&piece->neighbours);
	piece->chunk->used -= piece->size;
	range->in_use -= piece->size;
	if (piece->gap)
		set_gap(range, piece, 0);
	set_gap(range, next, next->gap + freed);
}

static void settle_map_in_worker(struct work_struct *work)
{
	struct kpool_range *range = container_of(work, struct kpool_range, map_work);

	kpool_map_settle(&range->map, &range->heap, GFP_KERNEL);
}

static __always_inline struct piece *take_spare(struct kpool_range *range)
{
	struct piece *spare = range->spares;

	lockdep_assert_held(&range->lock);
	range->spares = spare->next_spare;
	range->nr_spares--;
	return spare;
}

/* Returns @piece if there are enough spares, and the caller is to free it. */
static __always_inline struct piece *offer_spare(struct kpool_range *range, struct piece *piece)
{
	lockdep_assert_held(&range->lock);
	if (range->nr_spares == SPARES_MAX)
		return piece;
	piece->next_spare = range->spares;
	range->spares = piece;
	range->nr_spares++;
	return NULL;
}

/* Returns whether there were any. */
static bool free_spares(struct kpool_range *range)
{
	struct piece *spare, *next;
	unsigned long flags;
	bool any;

	raw_spin_lock_irqsave(&range->lock, flags);
	spare = range->spares;
	range->spares = NULL;
	range->nr_spares = 0;
	raw_spin_unlock_irqrestore(&range->lock, flags);
	for (any = spare; spare; spare = next) {
		next = spare->next_spare;
		kpool_books_put(&range->heap, spare, PIECE_SIZE);
	}
	return any;
}

/*
 * Uses up @record, or else a spare, if it succeeds. Gives -ENOMEM if there is a
 * gap, but neither of those.
 */
static __always_inline int try_request(struct kpool_range *range, struct request *request,
				       struct piece *record, gfp_t gfp)
{
	struct piece *next;
	unsigned long flags;
	bool strained;

	raw_spin_lock_irqsave(&range->lock, flags);
	next = find_gap(range, request);
	if (IS_ERR(next) || unlikely(!record && !range->spares)) {
		raw_spin_unlock_irqrestore(&range->lock, flags);
		return PTR_ERR_OR_ZERO(next) ?: -ENOMEM;
	}
	cut_piece(range, record ?: take_spare(range), next, request->start, request->size);
	strained = kpool_map_is_strained(&range->map);
	raw_spin_unlock_irqrestore(&range->lock, flags);
	if (unlikely(strained) && !kpool_map_tend(&range->map, &range->heap, gfp))
		queue_work(kpool_workqueue, &range->map_work);
	return 0;
}

/* Goes on after a first try has given @err. */
static noinline int retry_request(struct kpool_range *range, struct request *request, gfp_t gfp,
				  int err)
{
	struct piece *record = NULL;
	unsigned int rounds = 0;
	unsigned long flags;

	while (err != -ENOSPC) {
		if (err == -ENOMEM)
			record = kpool_books_get(&range->heap, PIECE_SIZE, gfp);
		else if (gfpflags_allow_blocking(gfp))
			cond_resched();
		else if (err == -EAGAIN && rounds++ == ATOMIC_ROUNDS)
			break;
		if (err == -ENOMEM && !record)
			break;
		err = try_request(range, request, record, gfp);
		if (!err)
			return 0;
	}

	if (record)
		kpool_books_put(&range->heap, record, PIECE_SIZE);
	raw_spin_lock_irqsave(&range->lock, flags);
	range->failures++;
	raw_spin_unlock_irqrestore(&range->lock, flags);
	kpool_heap_note_refusal(&range->heap, request->size, err != -ENOMEM);
	return err == -EAGAIN ? -ENOSPC : err;
}

static __always_inline int alloc_piece(struct kpool_range *range, u64 size, u64 align, u64 first,
				       u64 last, gfp_t gfp, u64 *start)
{
	struct request request = {
		.size = ALIGN(size, range->unit), .align = max(align, range->unit),
		.first = first, .last = last,
	};
	int err;

	__kpool_might_alloc(gfp);
	if (!size || (align & (align - 1)) || first > last)
		return -EINVAL;
	/* A size that has wrapped to 0 fits nowhere. */
	err = request.size ? try_request(range, &request, NULL, gfp) : -ENOSPC;
	if (unlikely(err))
		err = retry_request(range, &request, gfp, err);
	if (likely(!err))
		*start = request.start;
	return err;
}

/**
 * kpool_range_alloc_within() - kpool_range_alloc(), between two bounds.
 * @range: The range.
 * @size: As for kpool_range_alloc().
 * @align: As for kpool_range_alloc().
 * @first: The lowest number that the piece may have.
 * @last: The highest. Neither need be aligned, or lie in a chunk.
 * @gfp: As for kpool_range_alloc().
 * @start: Gets the piece's first number.
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_range_alloc(); -EINVAL also if @first is above @last.
 */
int kpool_range_alloc_within(struct kpool_range *range, u64 size, u64 align, u64 first, u64 last,
			     gfp_t gfp, u64 *start)
{
	return alloc_piece(range, size, align, first, last, gfp, start);
}
EXPORT_SYMBOL_GPL(kpool_range_alloc_within);

/**
 * kpool_range_alloc() - Allocate a piece of a range.
 * @range: The range.
 * @size: How many numbers. It is rounded up to the range's unit.
 * @align: A power of two that divides the piece's start, or 0 for the unit.
 * @gfp: For the piece's record, as for kmalloc().
 * @start: Gets the piece's first number.
 *
 * This takes a low gap that fits closely. It takes constant time while there is a
 * gap a quarter wider than the size and the alignment together. Without one, or with
 * bounds, it may have to sort the gaps that have come since the last such call,
 * and then takes logarithmic time. Last come the gaps that are wide enough but
 * may be misaligned: it tries all of them if it may sleep, and otherwise 1,024.
 *
 * Context: Any that @gfp allows.
 * Return: 0; -ENOSPC if no gap takes the piece; -ENOMEM if there is no memory for
 * its record, or none within the limit; -EINVAL for size 0 or a bad alignment.
 */
int kpool_range_alloc(struct kpool_range *range, u64 size, u64 align, gfp_t gfp, u64 *start)
{
	return alloc_piece(range, size, align, 0, U64_MAX, gfp, start);
}
EXPORT_SYMBOL_GPL(kpool_range_alloc);

/**
 * kpool_range_alloc_at() - Allocate a piece at a fixed place.
 * @range: The range.
 * @start: The piece's first number, a multiple of the unit.
 * @size: As for kpool_range_alloc().
 * @gfp: As for kpool_range_alloc().
 *
 * Context: Any that @gfp allows.
 * Return: 0; -ENOSPC if part of the place is taken, or it does not lie in one chunk;
 * -ENOMEM; -EINVAL for size 0, a misaligned start or a place that wraps.
 */
int kpool_range_alloc_at(struct kpool_range *range, u64 start, u64 size, gfp_t gfp)
{
	if (!IS_ALIGNED(start, range->unit))
		return -EINVAL;
	/* If the place wraps, its last number is below its first. */
	return kpool_range_alloc_within(range, size, 0, start,
					start + ((size - 1) | (range->unit - 1)), gfp, &start);
}
EXPORT_SYMBOL_GPL(kpool_range_alloc_at);

/**
 * kpool_range_free() - Free a piece.
 * @range: The range.
 * @start: The piece's first number.
 *
 * Context: Any; never sleeps.
 * Return: 0; or -EINVAL, counted and with nothing changed, if no piece starts there.
 */
int kpool_range_free(struct kpool_range *range, u64 start)
{
	struct piece *piece;
	unsigned long flags;
	bool sparse;

	raw_spin_lock_irqsave(&range->lock, flags);
	piece = piece_at(range, start);
	if (unlikely(!piece)) {
		range->bad_frees++;
		raw_spin_unlock_irqrestore(&range->lock, flags);
		trace_kpool_bad_free(&range->identity);
		return -EINVAL;
	}
	remove_piece(range, piece);
	piece = offer_spare(range, piece);
	sparse = (range->map.extents + 1) * SPARSE_MAP < kpool_map_table(&range->map)->mask;
	raw_spin_unlock_irqrestore(&range->lock, flags);
	if (unlikely(sparse))
		queue_work(kpool_workqueue, &range->map_work);
	if (piece)
		kpool_books_put(&range->heap, piece, PIECE_SIZE);
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_range_free);

static bool chunk_starts_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct chunk, node)->start < rb_entry(b, struct chunk, node)->start;
}

/* Enters @chunk in the books unless it overlaps another. With NULL, only looks. */
static bool enter_chunk(struct kpool_range *range, struct chunk *chunk, u64 start, u64 last)
{
	unsigned long flags;
	struct chunk *next;
	bool clear;

	raw_spin_lock_irqsave(&range->lock, flags);
	next = chunk_from(range, start);
	clear = !next || next->start > last;
	if (clear && chunk) {
		*chunk = (struct chunk){
			.edge = { .start = last + 1, .chunk = chunk },
			.id = ++range->nr_chunks,
			.start = start,
		};
		INIT_LIST_HEAD(&chunk->edge.neighbours);
		rb_add(&chunk->node, &range->chunks, chunk_starts_before);
		set_gap(range, &chunk->edge, last - start + 1);
	}
	raw_spin_unlock_irqrestore(&range->lock, flags);
	return clear;
}

/**
 * kpool_range_add() - Give a range more numbers to hand out.
 * @range: The range.
 * @start: The first of them, a multiple of the unit. It may be 0.
 * @size: How many, a multiple of the unit. The last may be U64_MAX.
 *
 * They become a chunk, which stays until the range is destroyed. No piece lies
 * in two chunks, even if they are adjacent.
 *
 * Context: May sleep.
 * Return: 0; -EINVAL if they are none, are misaligned, wrap or overlap a chunk; -ENOMEM.
 */
int kpool_range_add(struct kpool_range *range, u64 start, u64 size)
{
	u64 last = start + size - 1;
	struct chunk *chunk;

	might_sleep();
	if (!size || last < start || !IS_ALIGNED(start | size, range->unit) ||
	    !enter_chunk(range, NULL, start, last))
		return -EINVAL;
	do
		chunk = kpool_books_get(&range->heap, CHUNK_SIZE, GFP_KERNEL);
	while (!chunk && free_spares(range));
	if (!chunk)
		return -ENOMEM;
	if (!enter_chunk(range, chunk, start, last)) {
		kpool_books_put(&range->heap, chunk, CHUNK_SIZE);
		return -EINVAL;
	}
	trace_kpool_chunk_alloc(&range->heap, size);
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_range_add);

/**
 * kpool_range_create() - Create a range, which has no numbers yet.
 * @name: As for kpool_create().
 * @unit: Pieces are sized and aligned in multiples of this power of two.
 *
 * Context: May sleep.
 * Return: The range; ERR_PTR(-EINVAL) for a bad name or unit; ERR_PTR(-ENOMEM).
 */
struct kpool_range *kpool_range_create(const char *name, u64 unit)
{
	struct kpool_range *range;
	int err;

	if (!is_power_of_2(unit))
		return ERR_PTR(-EINVAL);
	range = kzalloc(sizeof(*range), GFP_KERNEL);
	if (!range)
		return ERR_PTR(-ENOMEM);
	raw_spin_lock_init(&range->lock);
	kpool_map_init(&range->map, &range->lock);
	INIT_WORK(&range->map_work, settle_map_in_worker);
	range->unit = unit;
	range->identity.range = range;
	kpool_heap_init(&range->heap, &callers_numbers, NULL);
	err = kpool_identity_init(&range->identity, &range->heap, name);
	if (!err && !kpool_heap_charge(&range->heap, RANGE_SIZE))
		err = -ENOMEM;
	if (!err)
		err = kpool_registry_add(&range->identity, GFP_KERNEL);
	if (!err)
		return range;
	kfree(range);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(kpool_range_create);

/* The range has no users left. The bins are not kept up, as nothing reads them again. */
static void destroy_chunk(struct kpool_range *range, struct chunk *chunk)
{
	struct piece *piece, *next;
	unsigned long flags;

	list_for_each_entry_safe(piece, next, &chunk->edge.neighbours, neighbours) {
		raw_spin_lock_irqsave(&range->lock, flags);
		kpool_map_remove(&range->map, &piece->key);
		raw_spin_unlock_irqrestore(&range->lock, flags);
		kpool_books_put(&range->heap, piece, PIECE_SIZE);
		cond_resched();
	}
	trace_kpool_chunk_free(&range->heap, chunk->edge.start - chunk->start);
	rb_erase(&chunk->node, &range->chunks);
	kpool_books_put(&range->heap, chunk, CHUNK_SIZE);
	cond_resched();
}

/**
 * kpool_range_destroy() - Free a range, with every piece that is still allocated.
 * @range: The range. NULL and error pointers are ignored.
 *
 * Context: May sleep.
 */
void kpool_range_destroy(struct kpool_range *range)
{
	might_sleep();
	if (IS_ERR_OR_NULL(range))
		return;
	kpool_registry_remove(&range->identity);
	cancel_work_sync(&range->map_work);
	free_spares(range);
	while (range->chunks.rb_node)
		destroy_chunk(range, rb_entry(range->chunks.rb_node, struct chunk, node));
	/* An empty map goes back to the table that is part of it. */
	kpool_map_settle(&range->map, &range->heap, GFP_KERNEL);
	kfree(range);
}
EXPORT_SYMBOL_GPL(kpool_range_destroy);

static void destroy_managed_range(void *range)
{
	kpool_range_destroy(range);
}

/**
 * devm_kpool_range_create() - kpool_range_create(), destroyed when @dev is unbound.
 * @dev: The device.
 * @name: The range's name.
 * @unit: Its unit.
 *
 * Context: May sleep.
 * Return: As kpool_range_create().
 */
struct kpool_range *devm_kpool_range_create(struct device *dev, const char *name, u64 unit)
{
	return kpool_heap_manage(dev, kpool_range_create(name, unit), destroy_managed_range);
}
EXPORT_SYMBOL_GPL(devm_kpool_range_create);

/**
 * kpool_range_set_limit() - Bound the kernel memory that a range's books may take.
 * @range: The range.
 * @limit: The new bound on its usage, or 0 for none. A piece takes 120 to 170 bytes.
 *
 * Context: May sleep.
 * Return: 0; or -EBUSY, with the limit unchanged, if the range needs more already.
 */
int kpool_range_set_limit(struct kpool_range *range, size_t limit)
{
	might_sleep();
	if (kpool_heap_set_limit(&range->heap, limit))
		return 0;
	free_spares(range);
	kpool_map_settle(&range->map, &range->heap, GFP_KERNEL);
	return kpool_heap_set_limit(&range->heap, limit) ? 0 : -EBUSY;
}
EXPORT_SYMBOL_GPL(kpool_range_set_limit);

/**
 * kpool_range_stats() - Read a range's figures.
 * @range: The range.
 * @stats: Where they go. The usage is that of the books. The cells are the
 *	pieces, and what is in use is their numbers.
 *
 * Context: Any.
 */
void kpool_range_stats(struct kpool_range *range, struct kpool_stats *stats)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&range->lock, flags);
	kpool_heap_stats(&range->heap, stats);
	/* All 2^64 numbers may be in use. */
	stats->in_use = range->map.extents && !range->in_use ? SIZE_MAX : range->in_use;
	stats->chunks = range->nr_chunks;
	stats->cells = range->map.extents;
	stats->failures = range->failures;
	stats->bad_frees = range->bad_frees;
	raw_spin_unlock_irqrestore(&range->lock, flags);
}
EXPORT_SYMBOL_GPL(kpool_range_stats);

/* The chunk in which a walk goes on after the @size numbers at @start, and the number there. */
static struct chunk *chunk_after(struct kpool_range *range, const void *start, size_t size, u64 *at)
{
	struct chunk *chunk;

	*at = (unsigned long)start + size;
	chunk = size && !*at ? NULL : chunk_from(range, *at);
	if (chunk)
		*at = max(*at, chunk->start);
	return chunk;
}

bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info)
{
	struct chunk *chunk;
	unsigned long flags;
	u64 at;

	raw_spin_lock_irqsave(&range->lock, flags);
	chunk = chunk_after(range, info->start, info->size, &at);
	if (chunk) {
		*info = (struct kpool_chunk_info){
			.id = chunk->id,
			.start = (void *)(unsigned long)chunk->start,
			.size = chunk->edge.start - chunk->start,
			.used = chunk->used,
			.reserved = true,
		};
	}
	raw_spin_unlock_irqrestore(&range->lock, flags);
	return chunk;
}

/* The gap of any bin that holds @number, or else the next one. */
static struct piece *any_gap_from(struct kpool_range *range, u64 number)
{
	unsigned int bin, probes = LOCKED_PROBES;
	struct piece *lowest = NULL, *next;

	for_each_set_bit(bin, range->filled_bins, BINS) {
		if (!sort_bin(range, &range->bins[bin], &probes))
			return ERR_PTR(-EBUSY);
		next = gap_from(&range->bins[bin], number);
		if (next && (!lowest || gap_start(next) < gap_start(lowest)))
			lowest = next;
	}
	return lowest;
}

/*
 * Moves @info on to the next piece or gap, and returns its record. If a new piece
 * has covered the walk's place, the walk goes on from the next gap. Gives -EBUSY if
 * there is more to sort first.
 */
static struct piece *step_walk(struct kpool_range *range, struct kpool_cell_info *info)
{
	struct piece *piece;
	bool used;
	u64 at;

	/* The walk may have begun a sort that it no longer needs. */
	range->sorting = false;
	if (!chunk_after(range, info->start, info->size, &at))
		return NULL;
	piece = piece_at(range, at);
	used = piece;
	if (!used)
		piece = any_gap_from(range, at);
	if (IS_ERR_OR_NULL(piece))
		return piece;
	at = max(at, gap_start(piece));
	*info = (struct kpool_cell_info){
		.chunk = piece->chunk->id,
		.offset = at - piece->chunk->start,
		.start = (void *)(unsigned long)at,
		.size = used ? piece->size : piece->start - at,
		.used = used,
	};
	return piece;
}

bool kpool_range_next_piece(struct kpool_range *range, struct kpool_cell_info *info)
{
	struct piece *piece;
	unsigned long flags;

	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, info);
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (IS_ERR(piece));
	return piece;
}

static u64 widest_in(const struct rb_node *node)
{
	return node ? piece_of(node)->widest : 0;
}

/* The piece is in the map, and its gap is in its bin and fills the space before it. */
static bool piece_is_sound(struct kpool_range *range, const struct piece *piece)
{
	const struct piece *before = list_entry(piece->neighbours.prev, struct piece, neighbours);
	u64 end_before = before->size ? before->start + before->size : piece->chunk->start;

	if (piece_after(before) != piece || before->chunk != piece->chunk ||
	    gap_start(piece) != end_before ||
	    !IS_ALIGNED(piece->start | piece->size, range->unit) ||
	    piece != (piece->size ? piece_at(range, piece->start) : &piece->chunk->edge))
		return false;
	if (!piece->gap)
		return true;
	if (!test_bit(bin_of(piece->gap), range->filled_bins))
		return false;
	if (!piece->widest)
		return *piece->loose.pprev == &piece->loose;
	return gap_from(&range->bins[bin_of(piece->gap)], end_before) == piece &&
	       piece->widest == max(piece->gap, max(widest_in(piece->node.rb_left),
						    widest_in(piece->node.rb_right)));
}

/**
 * kpool_range_check() - Check a range's books against each other.
 * @range: The range. Others may go on using it.
 *
 * Takes time in proportion to the number of pieces.
 *
 * Context: May sleep.
 * Return: 0; or -EUCLEAN, which is logged.
 */
int kpool_range_check(struct kpool_range *range)
{
	struct kpool_cell_info place = {};
	struct piece *piece;
	unsigned long flags;
	bool sound;

	might_sleep();
	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, &place);
		sound = IS_ERR_OR_NULL(piece) ||
			(piece_is_sound(range, piece) && piece_is_sound(range, piece_after(piece)));
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (piece && sound);
	if (sound)
		return 0;
	pr_err_ratelimited("kpool: %s: the books are damaged\n", range->identity.name);
	return -EUCLEAN;
}
EXPORT_SYMBOL_GPL(kpool_range_check);
