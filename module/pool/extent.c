// SPDX-License-Identifier: GPL-2.0
/*
 * Cutting chunks into extents by a segregated fit, and carving free pages out of
 * them. books.h describes the objects. An extent is cut from the low end of a
 * gap, so the gap stays with its owner, and often in its bin.
 */
#include "books.h"

/* An empty solo chunk serves a cell that leaves at most this fraction of it unused. */
#define SOLO_WASTE_DIVISOR	6
#define SOLO_PROBES		64
/* A gap counts as used only if this fraction of it is, or a small cell would keep a vast one. */
#define TOUCH_DIVISOR		64

void kpool_space_init(struct kpool_space *space, raw_spinlock_t *lock)
{
	space->lock = lock;
	space->epoch = 1;
	INIT_LIST_HEAD(&space->idle);
	INIT_LIST_HEAD(&space->staying);
}

void kpool_space_new_epoch(struct kpool_space *space)
{
	lockdep_assert_held(space->lock);
	space->epoch += 2;
	space->busiest = max(space->extent_bytes, space->busiest - space->busiest / 4);
}

static __always_inline void bin_gap(struct kpool_space *space, struct kpool_extent *next)
{
	unsigned long bin;

	if (!kpool_gap_is_usable(next))
		return;
	if (unlikely(next->solo)) {
		if (list_empty(&next->neighbours))
			hlist_add_head(&next->bin_link, &space->empty_solos);
		return;
	}
	bin = kpool_bin_of(next->gap);
	hlist_add_head(&next->bin_link, space->bins + bin);
	*(space->filled_bins + BIT_WORD(bin)) |= BIT_MASK(bin);
}

static __always_inline void unbin_gap(struct kpool_space *space, struct kpool_extent *next)
{
	/* The first of a list points back at its bin. */
	unsigned long bin = ((unsigned long)next->bin_link.pprev - (unsigned long)space->bins) /
			    sizeof(*space->bins);

	if (hlist_unhashed(&next->bin_link))
		return;
	if (!next->bin_link.next && bin < KPOOL_BINS)
		*(space->filled_bins + BIT_WORD(bin)) &= ~BIT_MASK(bin);
	__hlist_del(&next->bin_link);
	next->bin_link.pprev = NULL;
}

static __always_inline void set_gap(struct kpool_space *space, struct kpool_extent *next,
				    size_t gap)
{
	unbin_gap(space, next);
	next->gap = gap;
	bin_gap(space, next);
}

void kpool_gap_touch(struct kpool_space *space, struct kpool_extent *next)
{
	lockdep_assert_held(space->lock);
	next->epoch = space->epoch;
	list_move_tail(&next->idle_link, &space->idle);
}

void kpool_gap_set_aside(struct kpool_space *space, struct kpool_extent *next, bool staying)
{
	lockdep_assert_held(space->lock);
	next->epoch = 0;
	if (staying)
		list_move_tail(&next->idle_link, &space->staying);
	else
		list_del_init(&next->idle_link);
}

/* The gap has just gained or lost @bytes. It moves in the idle list once in an epoch at most. */
static __always_inline void note_use(struct kpool_space *space, struct kpool_extent *next,
				     size_t bytes)
{
	if (unlikely(next->epoch != space->epoch) && next->gap >= PAGE_SIZE &&
	    (!next->epoch || bytes >= next->gap / TOUCH_DIVISOR))
		kpool_gap_touch(space, next);
}

static __always_inline void add_extent_bytes(struct kpool_space *space, long bytes)
{
	space->extent_bytes += bytes;
	if (unlikely(space->extent_bytes > space->busiest))
		space->busiest = space->extent_bytes;
}

static __always_inline void init_gap(struct kpool_extent *extent, size_t gap)
{
	extent->gap = gap;
	extent->epoch = 0;
	extent->bin_link.pprev = NULL;
	INIT_LIST_HEAD(&extent->idle_link);
}

static bool chunk_starts_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct kpool_chunk, node)->start <
	       rb_entry(b, struct kpool_chunk, node)->start;
}

static void enter_chunk(struct kpool_space *space, struct kpool_chunk *chunk, unsigned long end,
			size_t last_gap, bool solo)
{
	chunk->id = ++space->last_chunk_id;
	chunk->edge.start = end;
	chunk->edge.size = 0;
	chunk->edge.class = KPOOL_CLASS_EDGE;
	chunk->edge.solo = solo;
	INIT_LIST_HEAD(&chunk->edge.neighbours);
	init_gap(&chunk->edge, last_gap);
	bin_gap(space, &chunk->edge);
	note_use(space, &chunk->edge, last_gap);
	rb_add(&chunk->node, &space->chunks, chunk_starts_before);
	space->nr_chunks++;
}

void kpool_chunk_install(struct kpool_space *space, struct kpool_chunk *chunk, size_t size,
			 bool solo)
{
	lockdep_assert_held(space->lock);
	enter_chunk(space, chunk, chunk->start + size, size, solo);
	space->chunk_bytes += size;
}

struct kpool_chunk *kpool_chunk_from(struct kpool_space *space, unsigned long address)
{
	struct rb_node *node = space->chunks.rb_node;
	struct kpool_chunk *next = NULL;

	lockdep_assert_held(space->lock);
	while (node) {
		struct kpool_chunk *chunk = rb_entry(node, struct kpool_chunk, node);

		if (address < chunk->start) {
			next = chunk;
			node = node->rb_left;
		} else if (address >= chunk->edge.start) {
			node = node->rb_right;
		} else {
			return chunk;
		}
	}
	return next;
}

void kpool_chunk_extend(struct kpool_space *space, struct kpool_chunk *chunk, unsigned long start,
			size_t more)
{
	lockdep_assert_held(space->lock);
	chunk->edge.start = start + kpool_chunk_size(chunk) + more;
	if (start != chunk->start) {
		rb_erase(&chunk->node, &space->chunks);
		chunk->start = start;
		WRITE_ONCE(kpool_extent_next(&chunk->edge)->start, start);
		rb_add(&chunk->node, &space->chunks, chunk_starts_before);
	}
	set_gap(space, &chunk->edge, chunk->edge.gap + more);
	note_use(space, &chunk->edge, more);
	space->chunk_bytes += more;
}

static __always_inline bool gap_takes(const struct kpool_extent *next, size_t size, size_t align)
{
	unsigned long start = kpool_gap_start(next, align);

	return max(start + size, kpool_frame_end(start)) <= next->start;
}

/*
 * The request's own bin comes first, though its gaps may be too short: that is
 * the best fit, and at the limit the only one. Once the bins are past
 * @size + @align + a frame, the first gap tried will do.
 */
struct kpool_extent *kpool_gap_find(struct kpool_space *space, size_t size, size_t align,
				    unsigned int probes)
{
	unsigned long bin = kpool_bin_of(max(size, KPOOL_GAP_MIN)), word = BIT_WORD(bin);
	unsigned long filled = *(space->filled_bins + word) & BITMAP_FIRST_WORD_MASK(bin);

	lockdep_assert_held(space->lock);
	for (;; filled &= filled - 1) {
		struct kpool_extent *next;
		unsigned int left = probes;

		while (!filled) {
			if (++word == ARRAY_SIZE(space->filled_bins))
				return NULL;
			filled = *(space->filled_bins + word);
		}
		bin = word * BITS_PER_LONG + __ffs(filled);
		hlist_for_each_entry(next, space->bins + bin, bin_link) {
			if (gap_takes(next, size, align))
				return next;
			if (!--left)
				break;
		}
	}
}

struct kpool_extent *kpool_gap_find_solo(struct kpool_space *space, size_t size)
{
	struct kpool_extent *edge, *best = NULL;
	unsigned int probes = SOLO_PROBES;

	lockdep_assert_held(space->lock);
	size = PAGE_ALIGN(size);
	hlist_for_each_entry(edge, &space->empty_solos, bin_link) {
		if (edge->gap >= size && edge->gap - size <= edge->gap / SOLO_WASTE_DIVISOR &&
		    (!best || edge->gap < best->gap))
			best = edge;
		if (!--probes)
			break;
	}
	return best;
}

/* What lies below @hole becomes the chunk @lower. @next is the first extent above the hole. */
static void split_chunk(struct kpool_space *space, struct kpool_chunk *chunk,
			struct kpool_chunk *lower, struct kpool_extent *next,
			struct kpool_hole hole)
{
	unsigned long gap_start = next->start - next->gap;

	lower->backing = chunk->backing;
	lower->tenure = chunk->tenure;
	lower->start = chunk->start;
	lower->shift = chunk->shift;
	chunk->start = hole.start + hole.size;
	enter_chunk(space, lower, hole.start, hole.start - gap_start, false);
	list_cut_before(&lower->edge.neighbours, &chunk->edge.neighbours, &next->neighbours);
	/* What is left of the gap is as old as it was. */
	if (lower->edge.epoch) {
		lower->edge.epoch = next->epoch;
		list_move(&lower->edge.idle_link, &next->idle_link);
	}
}

struct kpool_hole kpool_gap_carve(struct kpool_space *space, struct kpool_chunk *chunk,
				  struct kpool_extent *next, size_t most,
				  struct kpool_chunk **spare)
{
	unsigned long gap_start = next->start - next->gap;
	struct kpool_hole hole = { .size = min(kpool_gap_pages(next), most) };

	lockdep_assert_held(space->lock);
	if (next == &chunk->edge) {
		hole.start = next->start - hole.size;
		next->start = hole.start;
		set_gap(space, next, hole.start - gap_start);
	} else if (gap_start == chunk->start) {
		hole.start = chunk->start;
		chunk->start += hole.size;
		set_gap(space, next, next->start - chunk->start);
	} else if (*spare) {
		hole.start = ALIGN_DOWN(next->start, PAGE_SIZE) - hole.size;
		split_chunk(space, chunk, *spare, next, hole);
		*spare = NULL;
		set_gap(space, next, next->start - chunk->start);
	} else {
		return (struct kpool_hole){};
	}

	space->chunk_bytes -= hole.size;
	if (!kpool_gap_pages(next))
		kpool_gap_set_aside(space, next, false);
	if (!kpool_chunk_size(chunk)) {
		rb_erase(&chunk->node, &space->chunks);
		space->nr_chunks--;
	}
	return hole;
}

void kpool_extent_cut(struct kpool_space *space, struct kpool_extent *extent,
		      struct kpool_extent *next, unsigned long start, size_t size)
{
	size_t padding = start - (next->start - next->gap);

	lockdep_assert_held(space->lock);
	WRITE_ONCE(extent->start, start);
	extent->size = size;
	init_gap(extent, padding);
	list_add_tail(&extent->neighbours, &next->neighbours);
	if (unlikely(padding))
		bin_gap(space, extent);
	set_gap(space, next, next->gap - padding - size);
	note_use(space, next, size);
	add_extent_bytes(space, size);
}

void kpool_extent_resize(struct kpool_space *space, struct kpool_extent *extent, size_t size)
{
	struct kpool_extent *next = kpool_extent_next(extent);
	long change = size - extent->size;

	lockdep_assert_held(space->lock);
	extent->size = size;
	set_gap(space, next, next->gap - change);
	note_use(space, next, max(change, 0L));
	add_extent_bytes(space, change);
}

void kpool_extent_remove(struct kpool_space *space, struct kpool_extent *extent)
{
	struct kpool_extent *next = kpool_extent_next(extent);
	size_t freed = (size_t)extent->gap + extent->size;

	lockdep_assert_held(space->lock);
	unbin_gap(space, extent);
	if (!list_empty(&extent->idle_link))
		list_del(&extent->idle_link);
	list_del(&extent->neighbours);
	set_gap(space, next, next->gap + freed);
	note_use(space, next, freed);
	space->extent_bytes -= extent->size;
}

unsigned int kpool_extent_count(const struct kpool_extent *extent, u8 states)
{
	unsigned int word, count = 0;

	for (word = 0; word < kpool_extent_words(extent); word++)
		count += kpool_lanes_count(kpool_lanes_in(READ_ONCE(extent->words[word]), states));
	return count;
}
