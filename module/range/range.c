// SPDX-License-Identifier: GPL-2.0
/*
 * Creating a range, and allocating and freeing its pieces. range.h has the model.
 *
 * Each piece needs a record, which cannot be allocated under the lock. So a range
 * keeps the records of some freed pieces as spares. Most allocations have no
 * alignment or bounds, and find a spare and a close gap in one hold of the lock.
 * The others become a search, which drops the lock to fetch a record or to pause.
 */
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/printk.h>

#include "heap/trace.h"
#include "pool/pool.h"
#include "range.h"

/* Records of freed pieces that stay warm. */
#define SPARES_MAX	64
/* The holds that a caller who cannot sleep spends on misaligned gaps. */
#define ATOMIC_ROUNDS	8
/* The map shrinks once it has this many buckets for each piece. */
#define SPARSE_MAP	(16 * KPOOL_BUCKETS_PER_EXTENT)

#define RANGE_SIZE	kmalloc_size_roundup(sizeof(struct kpool_range))
#define CHUNK_SIZE	kmalloc_size_roundup(sizeof(struct kpool_range_chunk))
#define PIECE_SIZE	kmalloc_size_roundup(sizeof(struct kpool_piece))

/* The numbers come from the caller, and nothing may touch them. */
static const struct kpool_backing callers_numbers;

/* The chunk that holds @number, or else the next one. */
static struct kpool_range_chunk *range_chunk_from(struct kpool_range *range, u64 number)
{
	struct rb_node *node = range->chunks.rb_node;
	struct kpool_range_chunk *found = NULL;

	lockdep_assert_held(&range->lock);
	while (node) {
		struct kpool_range_chunk *chunk = rb_entry(node, struct kpool_range_chunk, node);

		if (number > chunk->edge.start - 1) {
			node = node->rb_right;
		} else {
			found = chunk;
			node = node->rb_left;
		}
	}
	return found;
}

/* Makes @piece the @size numbers at @start, which lie in the gap before @next. */
static __always_inline void cut_piece(struct kpool_range *range, struct kpool_piece *piece,
				      struct kpool_piece *next, u64 start, u64 size)
{
	u64 padding = start - kpool_gap_first(next);

	piece->start = start;
	piece->size = size;
	piece->gap = 0;
	piece->widest = 0;
	piece->chunk = next->chunk;
	piece->chunk->used += size;
	range->in_use += size;
	piece->key.start = kpool_key_of(start);
	kpool_map_add(&range->map, &piece->key);
	kpool_gap_set(&range->gaps, next, next->start - start - size);
	if (padding)
		kpool_gap_set(&range->gaps, piece, padding);
	list_add_tail(&piece->neighbours, &next->neighbours);
}

/* @link leads to the piece in the map. */
static __always_inline struct kpool_piece *remove_piece(struct kpool_range *range,
							struct kpool_key __rcu **link)
{
	struct kpool_piece *piece = kpool_linked_piece(link), *next = kpool_piece_after(piece);
	u64 freed = piece->gap + piece->size;

	kpool_map_remove_at(&range->map, link);
	piece->chunk->used -= piece->size;
	range->in_use -= piece->size;
	if (piece->gap)
		kpool_gap_set(&range->gaps, piece, 0);
	kpool_gap_set(&range->gaps, next, next->gap + freed);
	list_del(&piece->neighbours);
	return piece;
}

static void settle_map_in_worker(struct work_struct *work)
{
	struct kpool_range *range = container_of(work, struct kpool_range, map_work);

	kpool_map_settle(&range->map, &range->heap, GFP_KERNEL);
}

static __always_inline struct kpool_piece *take_spare(struct kpool_range *range)
{
	struct kpool_piece *spare = range->spares;

	lockdep_assert_held(&range->lock);
	range->spares = spare->next_spare;
	range->nr_spares--;
	return spare;
}

/* Returns @piece if there are enough spares, and the caller is to free it. */
static __always_inline struct kpool_piece *offer_spare(struct kpool_range *range,
						       struct kpool_piece *piece)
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
	struct kpool_piece *spare, *next;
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

/* Ends the hold of the lock in which a piece was cut. */
static __always_inline void unlock_and_tend(struct kpool_range *range, unsigned long flags,
					    gfp_t gfp) __releases(&range->lock)
{
	bool strained = kpool_map_is_strained(&range->map);

	raw_spin_unlock_irqrestore(&range->lock, flags);
	if (unlikely(strained) && !kpool_map_tend(&range->map, &range->heap, gfp))
		queue_work(kpool_workqueue, &range->map_work);
}

/*
 * Uses up @record, or else a spare, if it succeeds. Gives -ENOMEM if there is a
 * gap, but neither of those.
 */
static int try_search(struct kpool_range *range, struct kpool_search *search,
		      struct kpool_piece *record, gfp_t gfp)
{
	struct kpool_piece *next;
	unsigned long flags;

	raw_spin_lock_irqsave(&range->lock, flags);
	next = kpool_gaps_search(&range->gaps, search);
	if (IS_ERR(next) || unlikely(!record && !range->spares)) {
		raw_spin_unlock_irqrestore(&range->lock, flags);
		return PTR_ERR_OR_ZERO(next) ?: -ENOMEM;
	}
	cut_piece(range, record ?: take_spare(range), next, search->start, search->size);
	unlock_and_tend(range, flags, gfp);
	return 0;
}

/* Goes on after a first try has given @err. */
static noinline int retry_search(struct kpool_range *range, struct kpool_search *search, gfp_t gfp,
				 int err)
{
	struct kpool_piece *record = NULL;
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
		err = try_search(range, search, record, gfp);
		if (!err)
			return 0;
	}

	if (record)
		kpool_books_put(&range->heap, record, PIECE_SIZE);
	raw_spin_lock_irqsave(&range->lock, flags);
	range->failures++;
	raw_spin_unlock_irqrestore(&range->lock, flags);
	kpool_heap_note_refusal(&range->heap, search->size, err != -ENOMEM);
	return err == -EAGAIN ? -ENOSPC : err;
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
	struct kpool_search search = {
		.size = ALIGN(size, range->gaps.unit), .align = max(align, range->gaps.unit),
		.first = first, .last = last,
	};
	int err;

	__kpool_might_alloc(gfp);
	if (!size || (align & (align - 1)) || first > last)
		return -EINVAL;
	/* A size that has wrapped to 0 fits nowhere. */
	err = search.size ? try_search(range, &search, NULL, gfp) : -ENOSPC;
	if (unlikely(err))
		err = retry_search(range, &search, gfp, err);
	if (likely(!err))
		*start = search.start;
	return err;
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
	u64 rounded = ALIGN(size, range->gaps.unit), place;
	struct kpool_piece *next;
	unsigned long flags;

	__kpool_might_alloc(gfp);
	if (unlikely(!rounded || align > range->gaps.unit || (align & (align - 1))))
		return kpool_range_alloc_within(range, size, align, 0, U64_MAX, gfp, start);

	raw_spin_lock_irqsave(&range->lock, flags);
	next = kpool_gaps_closest(&range->gaps, rounded);
	if (unlikely(!next || !range->spares)) {
		raw_spin_unlock_irqrestore(&range->lock, flags);
		return kpool_range_alloc_within(range, rounded, 0, 0, U64_MAX, gfp, start);
	}
	place = kpool_gap_first(next);
	cut_piece(range, take_spare(range), next, place, rounded);
	unlock_and_tend(range, flags, gfp);
	*start = place;
	return 0;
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
	if (!IS_ALIGNED(start, range->gaps.unit))
		return -EINVAL;
	/* If the place wraps, its last number is below its first. */
	return kpool_range_alloc_within(range, size, 0, start,
					start + ((size - 1) | (range->gaps.unit - 1)), gfp, &start);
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
	struct kpool_key __rcu **link;
	struct kpool_piece *piece;
	unsigned long flags;
	bool sparse;

	raw_spin_lock_irqsave(&range->lock, flags);
	link = kpool_link_to_piece(range, start);
	if (unlikely(!link)) {
		range->bad_frees++;
		raw_spin_unlock_irqrestore(&range->lock, flags);
		trace_kpool_bad_free(&range->identity);
		return -EINVAL;
	}
	piece = offer_spare(range, remove_piece(range, link));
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
	return rb_entry(a, struct kpool_range_chunk, node)->start <
	       rb_entry(b, struct kpool_range_chunk, node)->start;
}

/* Enters @chunk in the books unless it overlaps another. With NULL, only looks. */
static bool enter_chunk(struct kpool_range *range, struct kpool_range_chunk *chunk, u64 start,
			u64 last)
{
	unsigned long flags;
	struct kpool_range_chunk *next;
	bool clear;

	raw_spin_lock_irqsave(&range->lock, flags);
	next = range_chunk_from(range, start);
	clear = !next || next->start > last;
	if (clear && chunk) {
		*chunk = (struct kpool_range_chunk){
			.edge = { .start = last + 1, .chunk = chunk },
			.id = ++range->nr_chunks,
			.start = start,
		};
		INIT_LIST_HEAD(&chunk->edge.neighbours);
		rb_add(&chunk->node, &range->chunks, chunk_starts_before);
		kpool_gap_set(&range->gaps, &chunk->edge, last - start + 1);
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
	struct kpool_range_chunk *chunk;

	might_sleep();
	if (!size || last < start || !IS_ALIGNED(start | size, range->gaps.unit) ||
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
	range->gaps.lock = &range->lock;
	range->gaps.unit = unit;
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
static void destroy_chunk(struct kpool_range *range, struct kpool_range_chunk *chunk)
{
	struct kpool_piece *piece, *next;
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
		destroy_chunk(range,
			      rb_entry(range->chunks.rb_node, struct kpool_range_chunk, node));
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

/*
 * The calls that only look at a range: its figures, the walks that /proc makes, and
 * the check of its books.
 *
 * Others go on using the range meanwhile. So a walk takes the lock for one step at a
 * time, and its place is only a number, from which it finds the next piece or gap.
 */

static struct kpool_piece *piece_at(struct kpool_range *range, u64 start)
{
	struct kpool_key __rcu **link = kpool_link_to_piece(range, start);

	return link ? kpool_linked_piece(link) : NULL;
}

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
static struct kpool_range_chunk *chunk_after(struct kpool_range *range, const void *start,
					     size_t size, u64 *at)
{
	struct kpool_range_chunk *chunk;

	*at = (unsigned long)start + size;
	chunk = size && !*at ? NULL : range_chunk_from(range, *at);
	if (chunk)
		*at = max(*at, chunk->start);
	return chunk;
}

bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info)
{
	struct kpool_range_chunk *chunk;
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

/*
 * Moves @info on to the next piece or gap, and returns its record. If a new piece
 * has covered the walk's place, the walk goes on from the next gap. Gives -EBUSY if
 * there is more to sort first.
 */
static struct kpool_piece *step_walk(struct kpool_range *range, struct kpool_cell_info *info)
{
	struct kpool_piece *piece;
	bool used;
	u64 at;

	/* The walk may have begun a sort that it no longer needs. */
	range->gaps.sorting = false;
	if (!chunk_after(range, info->start, info->size, &at))
		return NULL;
	piece = piece_at(range, at);
	used = piece;
	if (!used)
		piece = kpool_gaps_from(&range->gaps, at);
	if (IS_ERR_OR_NULL(piece))
		return piece;
	at = max(at, kpool_gap_first(piece));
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
	struct kpool_piece *piece;
	unsigned long flags;

	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, info);
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (IS_ERR(piece));
	return piece;
}

/* The piece is in the map, and its gap is in its bin and fills the space before it. */
static bool piece_is_sound(struct kpool_range *range, const struct kpool_piece *piece)
{
	const struct kpool_piece *before = list_entry(piece->neighbours.prev, struct kpool_piece,
						      neighbours);
	u64 end_before = before->size ? before->start + before->size : piece->chunk->start;

	return kpool_piece_after(before) == piece && before->chunk == piece->chunk &&
	       kpool_gap_first(piece) == end_before &&
	       IS_ALIGNED(piece->start | piece->size, range->gaps.unit) &&
	       piece == (piece->size ? piece_at(range, piece->start) : &piece->chunk->edge) &&
	       kpool_gap_is_sound(&range->gaps, piece);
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
	struct kpool_piece *piece;
	unsigned long flags;
	bool sound;

	might_sleep();
	do {
		raw_spin_lock_irqsave(&range->lock, flags);
		piece = step_walk(range, &place);
		sound = IS_ERR_OR_NULL(piece) ||
			(piece_is_sound(range, piece) &&
			 piece_is_sound(range, kpool_piece_after(piece)));
		raw_spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	} while (piece && sound);
	if (sound)
		return 0;
	pr_err_ratelimited("kpool: %s: the books are damaged\n", range->identity.name);
	return -EUCLEAN;
}
EXPORT_SYMBOL_GPL(kpool_range_check);
