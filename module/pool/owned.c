// SPDX-License-Identifier: GPL-2.0
/*
 * The cells of a pool with owners. owned.h describes the calls.
 *
 * Each owner lists the runs that it allocates from, and its large cells. A run
 * that one owner takes from another is mixed, and moves to a list of the pool.
 * So an owner's cells lie on its own list or, if it has ever shared a run, on
 * that one, and a leaving owner need look nowhere else.
 */
#include <linux/log2.h>

#include "pool.h"

/* A cell of more than this fraction of the reserve is worth placing with care. */
#define LARGE_PART 16

static __always_inline void describe_cell(struct kpool *pool, struct kpool_cell cell,
					  struct kpool_owned_cell *owned)
{
	size_t size = kpool_extent_cell_size(cell.extent);

	*owned = (struct kpool_owned_cell){
		.start = cell.extent->start + cell.index * size,
		.size = size,
		.tag = kpool_cell_tag(pool, cell),
	};
}

int kpool_owned_alloc(struct kpool *pool, struct kpool_owner *owner, size_t size, size_t align,
		      u16 tag, gfp_t gfp, struct kpool_owned_cell *cell)
{
	struct kpool_request request = {
		.size = size, .align = align, .gfp = gfp, .owner = owner, .tag = tag,
	};

	if (!size || !is_power_of_2(align) || align > PAGE_SIZE)
		return -EINVAL;
	/* If it lay behind empty runs, a good part of the reserve would be cut in two. */
	if (!gfpflags_allow_blocking(gfp) && size > KPOOL_MEDIUM_MAX &&
	    size > kpool_hint(pool->reserve) / LARGE_PART)
		kpool_release_runs_for(pool, &request);
	if (size > KPOOL_SIZE_MAX || !kpool_serve(pool, &request))
		return -ENOMEM;
	describe_cell(pool, request.cell, cell);
	return 0;
}

/* What does not change from one cell of a request to the next. */
struct taking {
	unsigned long class;
	size_t size;
	size_t tags;			/* their distance from a descriptor's states */
};

static __always_inline bool plan_taking(struct kpool *pool, u64 size, size_t align,
					struct taking *taking)
{
	if (!kpool_run_class(pool, size, align, &taking->class))
		return false;
	taking->size = kpool_class_size(taking->class);
	taking->tags = pool->runs.shapes[taking->class].states_size +
		       offsetof(struct kpool_claim, tags);
	return true;
}

static __always_inline bool take_owned(struct kpool *pool, struct kpool_owner *owner,
				       const struct taking *taking, u16 tag,
				       struct kpool_owned_cell *owned)
{
	struct kpool_extent *run = kpool_run_at_hand(&pool->runs, taking->class, &owner->shelf);
	unsigned long index;

	if (unlikely(!run))
		return false;
	index = kpool_run_pick(run);
	*owned = (struct kpool_owned_cell){
		.start = run->start + index * taking->size,
		.size = taking->size,
		.tag = (u16 *)((void *)run->words + taking->tags) + index,
	};
	WRITE_ONCE(*owned->tag, tag);
	kpool_run_take(&pool->runs, run, index);
	return true;
}

bool kpool_owned_take(struct kpool *pool, struct kpool_owner *owner, u64 size, size_t align,
		      u16 tag, struct kpool_owned_cell *cell)
{
	struct taking taking;
	bool taken;

	kpool_lock(pool);
	taken = plan_taking(pool, size, align, &taking) &&
		take_owned(pool, owner, &taking, tag, cell);
	kpool_unlock(pool);
	return taken;
}

unsigned int kpool_owned_take_many(struct kpool *pool, struct kpool_owner *owner, const u64 *sizes,
				   size_t align, u16 tag, struct kpool_owned_cell *cells,
				   unsigned int count)
{
	const u64 *wanted = sizes, *end = sizes + count;
	struct taking taking;

	kpool_lock(pool);
	while (wanted < end && plan_taking(pool, *wanted, align, &taking)) {
		u64 size = *wanted;

		do {
			if (!take_owned(pool, owner, &taking, tag, cells++))
				goto out;
		} while (++wanted < end && *wanted == size);
	}
out:
	kpool_unlock(pool);
	return wanted - sizes;
}

static __always_inline int find_with_tag(struct kpool *pool, unsigned long start, u16 tag,
					 struct kpool_cell *cell, struct kpool_owned_cell *found)
{
	if (!kpool_cell_find(pool, start, cell))
		return -EINVAL;
	*found = (struct kpool_owned_cell){
		start, kpool_extent_cell_size(cell->extent), kpool_cell_tag(pool, *cell),
	};
	/* The tag's owner may have set it without the lock, with a release. */
	return smp_load_acquire(found->tag) == tag ? 0 : -EPERM;
}

/* Adds the cell's size to *@bytes. */
static __always_inline int free_owned(struct kpool *pool, unsigned long start, u16 tag,
				      size_t *bytes)
{
	struct kpool_owned_cell found;
	struct kpool_cell cell;
	int err = find_with_tag(pool, start, tag, &cell, &found);

	if (unlikely(err))
		return err;
	*bytes += found.size;
	kpool_cell_put(pool, cell);
	return 0;
}

ssize_t kpool_owned_free(struct kpool *pool, unsigned long start, u16 tag)
{
	size_t size = 0;
	int err;

	kpool_lock(pool);
	err = free_owned(pool, start, tag, &size);
	kpool_unlock(pool);
	return err ?: size;
}

int kpool_owned_free_many(struct kpool *pool, unsigned long base, const u64 *offsets,
			  unsigned int count, u16 tag, struct kpool_freed *freed)
{
	const u64 *offset = offsets, *end = offsets + count;
	size_t bytes = 0;
	int err = 0;

	kpool_lock(pool);
	for (; offset < end; offset++) {
		err = free_owned(pool, base + *offset, tag, &bytes);
		if (unlikely(err))
			break;
	}
	kpool_unlock(pool);
	*freed = (struct kpool_freed){ .cells = offset - offsets, .bytes = bytes };
	return err;
}

int kpool_owned_find(struct kpool *pool, unsigned long start, u16 *tag, size_t *size)
{
	struct kpool_cell cell;
	bool found;

	kpool_lock(pool);
	found = kpool_cell_find(pool, start, &cell);
	if (found) {
		*tag = READ_ONCE(*kpool_cell_tag(pool, cell));
		*size = kpool_extent_cell_size(cell.extent);
	}
	kpool_unlock(pool);
	return found ? 0 : -EINVAL;
}

static __always_inline int retag_owned(struct kpool *pool, unsigned long start, u16 old, u16 new,
				       struct kpool_owned_cell *owned)
{
	struct kpool_owned_cell found;
	struct kpool_cell cell;
	int err = find_with_tag(pool, start, old, &cell, &found);

	if (unlikely(err))
		return err;
	WRITE_ONCE(*found.tag, new);
	*owned = found;
	return 0;
}

int kpool_owned_retag(struct kpool *pool, unsigned long start, u16 old, u16 new,
		      struct kpool_owned_cell *owned)
{
	int err;

	kpool_lock(pool);
	err = retag_owned(pool, start, old, new, owned);
	kpool_unlock(pool);
	return err;
}

int kpool_owned_retag_many(struct kpool *pool, unsigned long base, const u64 *offsets,
			   unsigned int stride, unsigned int *count, u16 old, u16 new,
			   struct kpool_owned_cell *cells)
{
	unsigned int left = *count;
	int err = 0;

	kpool_lock(pool);
	for (; left; left--, offsets += stride) {
		err = retag_owned(pool, base + *offsets, old, new, cells++);
		if (unlikely(err))
			break;
	}
	kpool_unlock(pool);
	*count -= left;
	return err;
}

ssize_t kpool_owned_grow(struct kpool *pool, unsigned long start, u16 tag, size_t size, gfp_t gfp)
{
	struct kpool_owned_cell found;
	struct kpool_cell cell;
	ssize_t result;

	might_alloc(gfp);
	kpool_lock(pool);
	result = find_with_tag(pool, start, tag, &cell, &found);
	if (!result && size > KPOOL_SIZE_MAX)
		result = -ENOMEM;
	if (!result && size > found.size)
		result = kpool_grow_cell(pool, cell, ALIGN(size, pool->granule),
					 gfpflags_allow_blocking(gfp), gfp);
	if (!result)
		result = kpool_extent_cell_size(cell.extent);
	kpool_unlock(pool);
	return result;
}

bool kpool_owned_stretch(struct kpool *pool, unsigned long cell, unsigned long *start,
			 size_t *size, u32 *stamp)
{
	struct kpool_cell found;
	bool live;

	kpool_lock(pool);
	live = kpool_cell_find(pool, cell, &found);
	if (live) {
		*start = found.extent->start;
		*size = found.extent->size;
		*stamp = kpool_claim_of(&pool->runs, found.extent)->stamp;
	}
	kpool_unlock(pool);
	return live;
}

void kpool_owned_stamp(struct kpool *pool, unsigned long cell, u32 stamp)
{
	struct kpool_cell found;

	kpool_lock(pool);
	if (kpool_cell_find(pool, cell, &found))
		kpool_claim_of(&pool->runs, found.extent)->stamp = stamp;
	kpool_unlock(pool);
}

unsigned int kpool_owned_obey(struct kpool *pool, const u64 *orders, unsigned int count,
			      struct kpool_orders *rules)
{
	const u64 *order = orders, *end = orders + count;

	kpool_lock(pool);
	for (; order < end; order++) {
		u64 what = *order & KPOOL_ORDER_MASK;
		struct kpool_claim *claim;
		struct kpool_cell cell;
		size_t size;
		u16 tag;

		if (!kpool_cell_find(pool, rules->base + (*order ^ what), &cell))
			break;
		claim = kpool_claim_of(&pool->runs, cell.extent);
		size = kpool_extent_cell_size(cell.extent);
		/* As in find_with_tag(). */
		tag = smp_load_acquire(&claim->tags[cell.index]);
		if (what == KPOOL_ORDER_FREE) {
			if (tag < rules->first_freeable || claim->stamp != rules->stamp)
				break;
			rules->freed.cells++;
			rules->freed.bytes += size;
			kpool_cell_put(pool, cell);
		} else {
			if (what != KPOOL_ORDER_RETAG || tag != rules->owner)
				break;
			WRITE_ONCE(claim->tags[cell.index], rules->given);
			rules->retagged.cells++;
			rules->retagged.bytes += size;
		}
	}
	kpool_unlock(pool);
	return order - orders;
}

void kpool_owned_space(const struct kpool *pool, size_t *all, size_t *used)
{
	*all = kpool_hint(pool->space.chunk_bytes);
	*used = kpool_hint(pool->space.extent_bytes);
}

void *kpool_owned_pointer(struct kpool *pool, unsigned long address)
{
	void *pointer;

	kpool_lock(pool);
	pointer = kpool_pointer_to(pool, address);
	kpool_unlock(pool);
	return pointer;
}

struct tag_walk {
	u16 first, except;
	kpool_visit_fn *visit;
	void *arg;
};

static bool visit_cells_by_tag(struct kpool *pool, struct kpool_extent *extent, void *arg)
	__must_hold(&pool->lock)
{
	const u16 *tags = kpool_claim_of(&pool->runs, extent)->tags;
	DECLARE_BITMAP(chosen, KPOOL_RUN_CELLS) = {};
	size_t size = kpool_extent_cell_size(extent);
	unsigned int i, cells = extent->cells;
	unsigned long start = extent->start;
	const struct tag_walk *walk = arg;
	bool more = true;

	for (i = 0; i < cells; i++) {
		u16 tag = READ_ONCE(tags[i]);

		if (READ_ONCE(kpool_extent_states(extent)[i]) == KPOOL_LIVE && tag >= walk->first &&
		    tag != walk->except)
			__set_bit(i, chosen);
	}
	kpool_unlock(pool);
	for_each_set_bit(i, chosen, cells) {
		more = walk->visit(walk->arg, start + i * size, size);
		if (!more)
			break;
	}
	kpool_lock(pool);
	return more;
}

void kpool_owned_walk(struct kpool *pool, u16 first, u16 except, kpool_visit_fn *visit, void *arg)
{
	struct tag_walk walk = { first, except, visit, arg };

	might_sleep();
	kpool_walk(pool, visit_cells_by_tag, &walk);
}

enum tag_action { COUNT_CELLS, RETAG_CELLS, FREE_CELLS };

/* Acts on the cells of @extent that have @tag, and returns their bytes. */
static __always_inline size_t act_on_tag(struct kpool *pool, struct kpool_extent *extent, u16 tag,
					 enum tag_action action, u16 new)
{
	u16 *tags = kpool_claim_of(&pool->runs, extent)->tags;
	size_t size = kpool_extent_cell_size(extent);
	u8 *states = kpool_extent_states(extent);
	unsigned int i, cells = extent->cells, count = 0;

	lockdep_assert_held(&pool->lock);
	for (i = 0; i < cells; i++) {
		if (READ_ONCE(states[i]) != KPOOL_LIVE || READ_ONCE(tags[i]) != tag)
			continue;
		count++;
		if (action == RETAG_CELLS)
			WRITE_ONCE(tags[i], new);
		else if (action == FREE_CELLS)
			WRITE_ONCE(states[i], KPOOL_FREE);
	}
	if (count && action == FREE_CELLS)
		kpool_cells_freed(pool, extent, count, 0);
	return count * size;
}

size_t kpool_owned_free_stretch(struct kpool *pool, unsigned long start, u16 tag)
{
	struct kpool_extent *extent;
	size_t bytes = 0;

	kpool_lock(pool);
	extent = kpool_map_frame(&pool->map, start);
	if (extent && extent->start == start)
		bytes = act_on_tag(pool, extent, tag, FREE_CELLS, 0);
	kpool_unlock(pool);
	return bytes;
}

void kpool_owner_join(struct kpool *pool, struct kpool_owner *owner, u16 tag)
{
	*owner = (struct kpool_owner){ .tag = tag };
	kpool_lock(pool);
	kpool_shelf_add(&pool->runs, &owner->shelf, true);
	kpool_unlock(pool);
}

/* Drops the lock at least once. The owner's own cells keep @extent alive meanwhile. */
static void dispose_of_cells(struct kpool *pool, struct kpool_extent *extent, u16 tag,
			     kpool_verdict_fn *verdict, void *arg) __must_hold(&pool->lock)
{
	size_t bytes = verdict ? act_on_tag(pool, extent, tag, COUNT_CELLS, 0) : 0;
	size_t size = extent->size;
	u16 new = 0;

	if (bytes) {
		kpool_unlock(pool);
		new = verdict(arg, extent->start, size, bytes);
		kpool_lock(pool);
	}
	if (new)
		act_on_tag(pool, extent, tag, RETAG_CELLS, new);
	else if (bytes || !verdict)
		act_on_tag(pool, extent, tag, FREE_CELLS, 0);
	kpool_unlock(pool);
	cond_resched();
	kpool_lock(pool);
}

static void leave_mixed_runs(struct kpool *pool, struct kpool_owner *owner,
			     kpool_verdict_fn *verdict, void *arg)
{
	struct kpool_claim *claim;
	LIST_HEAD(unseen);

	mutex_lock(&pool->leaving);
	kpool_lock(pool);
	list_splice_init(&pool->runs.mixed, &unseen);
	while ((claim = list_first_entry_or_null(&unseen, struct kpool_claim, link))) {
		list_move(&claim->link, &pool->runs.mixed);
		if (claim->home == &owner->shelf)
			kpool_extent_disown(&pool->runs, claim->extent);
		dispose_of_cells(pool, claim->extent, owner->tag, verdict, arg);
	}
	kpool_unlock(pool);
	mutex_unlock(&pool->leaving);
}

void kpool_owner_leave(struct kpool *pool, struct kpool_owner *owner, kpool_verdict_fn *verdict,
		       void *arg)
{
	struct kpool_shelf *shelf = &owner->shelf;
	struct kpool_claim *claim;

	might_sleep();
	kpool_lock(pool);
	kpool_shelf_remove(&pool->runs, shelf);
	while ((claim = list_first_entry_or_null(&shelf->extents, struct kpool_claim, link))) {
		kpool_extent_disown(&pool->runs, claim->extent);
		dispose_of_cells(pool, claim->extent, owner->tag, verdict, arg);
	}
	kpool_unlock(pool);
	if (shelf->shares_runs)
		leave_mixed_runs(pool, owner, verdict, arg);
}
