// SPDX-License-Identifier: GPL-2.0
/*
 * A range is a heap of numbers that its caller owns. Each stretch that the caller
 * adds is a chunk, and each allocation is a piece of one chunk. As in a pool, what
 * lies between pieces is a gap, a gap belongs to the piece that follows it, and
 * a chunk ends in an edge, a piece of no length that owns the last gap.
 *
 * A pool may put a cell anywhere, so it sorts its gaps by size. A range's caller
 * may name a place or bounds, so all pieces are in one tree by their numbers, in
 * which each knows the widest gap below it. One walk from the root finds the
 * lowest gap that is wide enough. A piece's record is all the books there are.
 *
 * A chunk may end at the top of the 64-bit space, where an end cannot be written
 * down. So every comparison is between first and last numbers, never ends.
 *
 * One spinlock covers the tree, the spare records and the figures. Records are
 * allocated and freed outside it.
 */
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/printk.h>
#include <linux/rbtree_augmented.h>

#include "heap/heap.h"
#include "heap/trace.h"
#include "range.h"

/* Records of freed pieces that stay warm. */
#define SPARES_MAX	64
/* Misaligned gaps that a search tries before it skips to one that fits at any alignment. */
#define CLOSE_PROBES	8
/* Gaps that it tries in one hold of the lock, and the holds that an atomic caller gets. */
#define LOCKED_PROBES	256
#define ATOMIC_ROUNDS	4

struct piece {
	union {
		struct rb_node node;
		struct piece *next_spare;
	};
	u64 start;			/* in an edge, @last + 1, which may have wrapped to 0 */
	u64 last;			/* the tree's key; an edge follows a piece with the same */
	u64 gap;			/* the free numbers just before @start */
	u64 widest;			/* the widest gap in this subtree */
	struct chunk *chunk;
};

struct chunk {
	struct piece edge;
	u64 id;
	u64 start;
	u64 used;
};

struct kpool_range {
	spinlock_t lock;		/* covers everything down to @bad_frees */
	struct rb_root tree;
	struct piece *spares;
	unsigned int nr_spares;
	unsigned long nr_chunks;
	unsigned long nr_pieces;
	u64 in_use;
	unsigned long failures;
	unsigned long bad_frees;

	u64 unit;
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
	return rb_entry_safe(node, struct piece, node);
}

static bool is_edge(const struct piece *piece)
{
	return piece == &piece->chunk->edge;
}

static u64 size_of(const struct piece *piece)
{
	return piece->last - piece->start + 1;
}

static u64 gap_start(const struct piece *piece)
{
	return piece->start - piece->gap;
}

/* The piece that holds @number or whose gap does, or else the first of the next chunk. */
static struct piece *seek_piece(struct kpool_range *range, u64 number)
{
	struct rb_node *node = range->tree.rb_node, *found = NULL;

	lockdep_assert_held(&range->lock);
	while (node) {
		if (number > piece_of(node)->last) {
			node = node->rb_right;
		} else {
			found = node;
			node = node->rb_left;
		}
	}
	return piece_of(found);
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

/* The lowest gap of at least @size that lies above @piece. */
static struct piece *next_gap(struct piece *piece, u64 size)
{
	struct rb_node *node = &piece->node, *child;

	while (!subtree_has_gap(node->rb_right, size)) {
		do {
			child = node;
			node = rb_parent(node);
		} while (node && child == node->rb_right);
		if (!node || piece_of(node)->gap >= size)
			return piece_of(node);
	}
	return lowest_gap(node->rb_right, size);
}

/* Sets the request's start, if the gap before @next takes it. */
static __always_inline bool gap_takes(const struct piece *next, struct request *request)
{
	u64 low = max(gap_start(next), request->first), high = min(next->start - 1, request->last);
	u64 padding = -low & (request->align - 1);

	if (!next->gap || low > high || high - low < padding ||
	    high - low - padding < request->size - 1)
		return false;
	request->start = low + padding;
	return true;
}

/*
 * Goes on from @next, whose gap does not take the request. Many gaps may be wide
 * enough and yet misaligned, so they are all tried only if there is no wider one.
 */
static noinline struct piece *search_further(struct kpool_range *range, struct request *request,
					     struct piece *next)
{
	unsigned int probes;
	struct piece *wider;
	u64 ample;

	for (probes = 1; ; probes++) {
		next = next_gap(next, request->size);
		if (!next || gap_start(next) > request->last)
			return ERR_PTR(-ENOSPC);
		if (gap_takes(next, request))
			return next;
		if (probes == CLOSE_PROBES &&
		    !check_add_overflow(request->size, request->align - range->unit, &ample)) {
			wider = next_gap(next, ample);
			if (wider && gap_takes(wider, request))
				return wider;
		}
		if (probes == LOCKED_PROBES) {
			request->first = gap_start(next);
			return ERR_PTR(-EAGAIN);
		}
	}
}

/* Returns the piece after the gap; -ENOSPC; or -EAGAIN, having noted how far it got. */
static __always_inline struct piece *find_gap(struct kpool_range *range, struct request *request)
{
	struct rb_node *root = range->tree.rb_node;
	struct piece *next;

	lockdep_assert_held(&range->lock);
	if (!subtree_has_gap(root, request->size))
		return ERR_PTR(-ENOSPC);
	next = request->first ? seek_piece(range, request->first) : lowest_gap(root, request->size);
	if (!next)
		return ERR_PTR(-ENOSPC);
	return gap_takes(next, request) ? next : search_further(range, request, next);
}

/* Tells @node and those above it that their subtrees have a gap of @size. */
static __always_inline void note_gap(struct rb_node *node, u64 size)
{
	for (; node && piece_of(node)->widest < size; node = rb_parent(node))
		piece_of(node)->widest = size;
}

/* Puts @piece just before @next, or at the end. Its neighbour is known, so no key is compared. */
static __always_inline void insert_before(struct kpool_range *range, struct piece *piece,
					  struct piece *next)
{
	struct rb_node *parent = next ? &next->node : NULL;
	struct rb_node **link = next ? &parent->rb_left : &range->tree.rb_node;

	lockdep_assert_held(&range->lock);
	for (; *link; link = &parent->rb_right)
		parent = *link;
	piece->widest = piece->gap;
	rb_link_node(&piece->node, parent, link);
	note_gap(parent, piece->gap);
	rb_insert_augmented(&piece->node, &range->tree, &widest_gap);
}

static __always_inline void cut_piece(struct kpool_range *range, struct piece *piece,
				      struct piece *next, const struct request *request)
{
	piece->start = request->start;
	piece->last = request->start + request->size - 1;
	piece->gap = request->start - gap_start(next);
	piece->chunk = next->chunk;
	next->gap -= piece->gap + request->size;
	widest_gap_propagate(&next->node, NULL);
	insert_before(range, piece, next);
	piece->chunk->used += request->size;
	range->in_use += request->size;
	range->nr_pieces++;
}

static __always_inline void remove_piece(struct kpool_range *range, struct piece *piece)
{
	struct piece *next = piece_of(rb_next(&piece->node));
	u64 size = size_of(piece);

	lockdep_assert_held(&range->lock);
	next->gap += piece->gap + size;
	note_gap(&next->node, next->gap);
	rb_erase_augmented(&piece->node, &range->tree, &widest_gap);
	piece->chunk->used -= size;
	range->in_use -= size;
	range->nr_pieces--;
}

static __always_inline struct piece *take_spare(struct kpool_range *range)
{
	struct piece *spare = range->spares;

	lockdep_assert_held(&range->lock);
	if (spare) {
		range->spares = spare->next_spare;
		range->nr_spares--;
	}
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

	spin_lock_irqsave(&range->lock, flags);
	spare = range->spares;
	range->spares = NULL;
	range->nr_spares = 0;
	spin_unlock_irqrestore(&range->lock, flags);
	for (any = spare; spare; spare = next) {
		next = spare->next_spare;
		kpool_books_put(&range->heap, spare, PIECE_SIZE);
	}
	return any;
}

/* Uses up *@record, or else a spare. Gives -ENOMEM if there is a gap, but neither of those. */
static __always_inline int try_request(struct kpool_range *range, struct request *request,
				       struct piece **record)
{
	struct piece *next, *piece = NULL;
	unsigned long flags;

	spin_lock_irqsave(&range->lock, flags);
	next = find_gap(range, request);
	if (!IS_ERR(next)) {
		piece = *record ?: take_spare(range);
		*record = NULL;
	}
	if (piece)
		cut_piece(range, piece, next, request);
	spin_unlock_irqrestore(&range->lock, flags);
	return piece ? 0 : PTR_ERR_OR_ZERO(next) ?: -ENOMEM;
}

static int serve_request(struct kpool_range *range, struct request *request, gfp_t gfp, u64 *start)
{
	u64 asked = request->size;
	struct piece *record = NULL;
	unsigned int rounds = 0;
	unsigned long flags;
	int err = -ENOSPC;

	__kpool_might_alloc(gfp);
	if (!asked || (request->align & (request->align - 1)) || request->first > request->last)
		return -EINVAL;
	request->align = max(request->align, range->unit);
	/* A size that wraps to 0 here fits nowhere. */
	request->size = ALIGN(asked, range->unit);
	while (request->size) {
		err = try_request(range, request, &record);
		if (likely(!err)) {
			*start = request->start;
			return 0;
		}
		if (err == -ENOMEM)
			record = kpool_books_get(&range->heap, PIECE_SIZE, gfp);
		if (err == -ENOSPC || (err == -ENOMEM && !record))
			break;
		if (gfpflags_allow_blocking(gfp))
			cond_resched();
		else if (err == -EAGAIN && ++rounds == ATOMIC_ROUNDS)
			break;
	}

	if (record)
		kpool_books_put(&range->heap, record, PIECE_SIZE);
	spin_lock_irqsave(&range->lock, flags);
	range->failures++;
	spin_unlock_irqrestore(&range->lock, flags);
	trace_kpool_alloc_fail(&range->heap, asked);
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
	struct request request = { .size = size, .align = align, .first = first, .last = last };

	return serve_request(range, &request, gfp, start);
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
 * This takes the lowest gap that is wide enough, in logarithmic time. If several
 * such gaps are too narrow once aligned, it takes the lowest that is wide enough
 * at any alignment. Only if there is none does it try the rest one by one: all of
 * them if it may sleep, and otherwise 1,024.
 *
 * Context: Any that @gfp allows.
 * Return: 0; -ENOSPC if no gap takes the piece; -ENOMEM if there is no memory for
 * its record, or none within the limit; -EINVAL for size 0 or a bad alignment.
 */
int kpool_range_alloc(struct kpool_range *range, u64 size, u64 align, gfp_t gfp, u64 *start)
{
	return kpool_range_alloc_within(range, size, align, 0, U64_MAX, gfp, start);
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

	spin_lock_irqsave(&range->lock, flags);
	piece = seek_piece(range, start);
	if (unlikely(!piece || piece->start != start || is_edge(piece))) {
		range->bad_frees++;
		spin_unlock_irqrestore(&range->lock, flags);
		trace_kpool_bad_free(&range->identity);
		return -EINVAL;
	}
	remove_piece(range, piece);
	piece = offer_spare(range, piece);
	spin_unlock_irqrestore(&range->lock, flags);
	if (piece)
		kpool_books_put(&range->heap, piece, PIECE_SIZE);
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_range_free);

/* Enters @chunk in the tree unless it overlaps another. With NULL, only looks. */
static bool enter_chunk(struct kpool_range *range, struct chunk *chunk, u64 start, u64 last)
{
	unsigned long flags;
	struct piece *next;
	bool clear;

	spin_lock_irqsave(&range->lock, flags);
	next = seek_piece(range, start);
	clear = !next || next->chunk->start > last;
	if (clear && chunk) {
		*chunk = (struct chunk){
			.edge = { .start = last + 1, .last = last, .gap = last - start + 1,
				  .chunk = chunk },
			.id = ++range->nr_chunks,
			.start = start,
		};
		insert_before(range, &chunk->edge, next);
	}
	spin_unlock_irqrestore(&range->lock, flags);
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
	spin_lock_init(&range->lock);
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

/**
 * kpool_range_destroy() - Free a range, with every piece that is still allocated.
 * @range: The range. NULL and error pointers are ignored.
 *
 * Context: May sleep.
 */
void kpool_range_destroy(struct kpool_range *range)
{
	struct rb_node *node, *next;

	might_sleep();
	if (IS_ERR_OR_NULL(range))
		return;
	kpool_registry_remove(&range->identity);
	free_spares(range);
	for (node = rb_first_postorder(&range->tree); node; node = next) {
		struct piece *piece = piece_of(node);

		next = rb_next_postorder(node);
		/* A piece's chunk may have gone already, so only its size tells an edge. */
		if (size_of(piece)) {
			kpool_books_put(&range->heap, piece, PIECE_SIZE);
		} else {
			trace_kpool_chunk_free(&range->heap, piece->start - piece->chunk->start);
			kpool_books_put(&range->heap, piece->chunk, CHUNK_SIZE);
		}
		cond_resched();
	}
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
 * @limit: The new bound on its usage, or 0 for none. Each piece takes 64 bytes.
 *
 * Context: Any.
 * Return: 0; or -EBUSY, with the limit unchanged, if the range needs more already.
 */
int kpool_range_set_limit(struct kpool_range *range, size_t limit)
{
	if (kpool_heap_set_limit(&range->heap, limit))
		return 0;
	free_spares(range);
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

	spin_lock_irqsave(&range->lock, flags);
	kpool_heap_stats(&range->heap, stats);
	/* All 2^64 numbers may be in use. */
	stats->in_use = range->nr_pieces && !range->in_use ? SIZE_MAX : range->in_use;
	stats->chunks = range->nr_chunks;
	stats->cells = range->nr_pieces;
	stats->failures = range->failures;
	stats->bad_frees = range->bad_frees;
	spin_unlock_irqrestore(&range->lock, flags);
}
EXPORT_SYMBOL_GPL(kpool_range_stats);

/* The piece from which a walk goes on, after the @size numbers at @start. */
static struct piece *seek_after(struct kpool_range *range, const void *start, size_t size)
{
	u64 number = (unsigned long)start + size;

	return size && !number ? NULL : seek_piece(range, number);
}

bool kpool_range_next_chunk(struct kpool_range *range, struct kpool_chunk_info *info)
{
	struct piece *piece;
	unsigned long flags;

	spin_lock_irqsave(&range->lock, flags);
	piece = seek_after(range, info->start, info->size);
	if (piece) {
		const struct chunk *chunk = piece->chunk;

		*info = (struct kpool_chunk_info){
			.id = chunk->id,
			.start = (void *)(unsigned long)chunk->start,
			.size = chunk->edge.start - chunk->start,
			.used = chunk->used,
			.reserved = true,
		};
	}
	spin_unlock_irqrestore(&range->lock, flags);
	return piece;
}

bool kpool_range_next_piece(struct kpool_range *range, struct kpool_cell_info *info)
{
	u64 at = (unsigned long)info->start + info->size;
	struct piece *piece;
	unsigned long flags;

	spin_lock_irqsave(&range->lock, flags);
	piece = seek_after(range, info->start, info->size);
	if (piece) {
		at = max(at, gap_start(piece));
		info->used = !is_edge(piece) && at >= piece->start;
		info->chunk = piece->chunk->id;
		info->offset = at - piece->chunk->start;
		info->start = (void *)(unsigned long)at;
		info->size = (info->used ? piece->last + 1 : piece->start) - at;
	}
	spin_unlock_irqrestore(&range->lock, flags);
	return piece;
}

static u64 widest_in(const struct rb_node *node)
{
	return node ? piece_of(node)->widest : 0;
}

static bool piece_is_sound(const struct kpool_range *range, const struct piece *piece)
{
	const struct piece *before = piece_of(rb_prev(&piece->node));
	u64 below = max(widest_in(piece->node.rb_left), widest_in(piece->node.rb_right));

	if (piece->widest != max(piece->gap, below) || is_edge(piece) != !size_of(piece) ||
	    !IS_ALIGNED(piece->start | size_of(piece), range->unit))
		return false;
	if (before && !is_edge(before))
		return before->chunk == piece->chunk && gap_start(piece) == before->last + 1;
	return gap_start(piece) == piece->chunk->start &&
	       (!before || before->last < piece->chunk->start);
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
	bool sound = true, more = true;
	struct piece *piece;
	unsigned long flags;
	u64 at = 0;

	might_sleep();
	while (sound && more) {
		spin_lock_irqsave(&range->lock, flags);
		piece = seek_piece(range, at);
		if (piece) {
			/* No search finds an edge that has no gap. */
			sound = piece_is_sound(range, piece) &&
				(piece->last != piece->chunk->edge.last ||
				 piece_is_sound(range, &piece->chunk->edge));
			at = piece->last + 1;
		}
		more = piece && at;
		spin_unlock_irqrestore(&range->lock, flags);
		cond_resched();
	}
	if (sound)
		return 0;
	pr_err_ratelimited("kpool: %s: the books are damaged\n", range->identity.name);
	return -EUCLEAN;
}
EXPORT_SYMBOL_GPL(kpool_range_check);
