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

static __always_inline u16 *tag_of(struct kpool *pool, struct kpool_cell cell)
{
	return &kpool_claim_of(&pool->runs, cell.extent)->tags[cell.index];
}

static __always_inline void describe_cell(struct kpool *pool, struct kpool_cell cell,
					  struct kpool_owned_cell *owned)
{
	size_t size = kpool_extent_cell_size(cell.extent);

	*owned = (struct kpool_owned_cell){
		.start = cell.extent->start + cell.index * size,
		.size = size,
		.tag = tag_of(pool, cell),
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
	if (size > KPOOL_SIZE_MAX || !kpool_serve(pool, &request))
		return -ENOMEM;
	describe_cell(pool, request.cell, cell);
	return 0;
}

static __always_inline bool take_owned(struct kpool *pool, struct kpool_owner *owner, u64 size,
				       size_t align, u16 tag, struct kpool_owned_cell *owned)
{
	u64 last = kpool_last_aligned_byte(size, align);
	struct kpool_cell cell;
	unsigned long class;

	if (unlikely(last >= KPOOL_SMALL_MAX) &&
	    (last >= KPOOL_MEDIUM_MAX || align > KPOOL_GRANULE))
		return false;
	class = kpool_class_nospec(pool, last + 1);
	cell.extent = kpool_run_first(kpool_shelf_list(&owner->shelf, class));
	if (unlikely(!cell.extent)) {
		cell.extent = kpool_run_adopt(&pool->runs, class, &owner->shelf);
		if (!cell.extent)
			return false;
	}
	cell.index = kpool_run_take(&pool->runs, cell.extent);
	*owned = (struct kpool_owned_cell){
		.start = cell.extent->start + cell.index * kpool_class_size(class),
		.size = kpool_class_size(class),
		.tag = tag_of(pool, cell),
	};
	*owned->tag = tag;
	return true;
}

bool kpool_owned_take(struct kpool *pool, struct kpool_owner *owner, u64 size, size_t align,
		      u16 tag, struct kpool_owned_cell *cell)
{
	bool taken;

	kpool_lock(pool);
	taken = take_owned(pool, owner, size, align, tag, cell);
	kpool_unlock(pool);
	return taken;
}

unsigned int kpool_owned_take_many(struct kpool *pool, struct kpool_owner *owner, const u64 *sizes,
				   size_t align, u16 tag, struct kpool_owned_cell *cells,
				   unsigned int count)
{
	unsigned int taken = 0;

	kpool_lock(pool);
	while (taken < count && take_owned(pool, owner, sizes[taken], align, tag, &cells[taken]))
		taken++;
	kpool_unlock(pool);
	return taken;
}

static __always_inline int find_with_tag(struct kpool *pool, unsigned long start, u16 tag,
					 struct kpool_cell *cell)
{
	if (!kpool_cell_find(pool, start, cell))
		return -EINVAL;
	/* The tag's owner may have set it without the lock, with a release. */
	return smp_load_acquire(tag_of(pool, *cell)) == tag ? 0 : -EPERM;
}

static __always_inline ssize_t free_owned(struct kpool *pool, unsigned long start, u16 tag)
{
	struct kpool_cell cell;
	ssize_t result = find_with_tag(pool, start, tag, &cell);

	if (!result) {
		result = kpool_extent_cell_size(cell.extent);
		kpool_cell_put(pool, cell);
	}
	return result;
}

ssize_t kpool_owned_free(struct kpool *pool, unsigned long start, u16 tag)
{
	ssize_t result;

	kpool_lock(pool);
	result = free_owned(pool, start, tag);
	kpool_unlock(pool);
	return result;
}

int kpool_owned_free_many(struct kpool *pool, unsigned long base, const u64 *offsets,
			  unsigned int count, u16 tag, struct kpool_freed *freed)
{
	ssize_t result = 0;
	size_t bytes = 0;
	unsigned int i;

	kpool_lock(pool);
	for (i = 0; i < count; i++) {
		result = free_owned(pool, base + offsets[i], tag);
		if (result < 0)
			break;
		bytes += result;
	}
	kpool_unlock(pool);
	*freed = (struct kpool_freed){ .cells = i, .bytes = bytes };
	return min_t(ssize_t, result, 0);
}

int kpool_owned_find(struct kpool *pool, unsigned long start, u16 *tag, size_t *size)
{
	struct kpool_cell cell;
	bool found;

	kpool_lock(pool);
	found = kpool_cell_find(pool, start, &cell);
	if (found) {
		*tag = READ_ONCE(*tag_of(pool, cell));
		*size = kpool_extent_cell_size(cell.extent);
	}
	kpool_unlock(pool);
	return found ? 0 : -EINVAL;
}

int kpool_owned_retag(struct kpool *pool, unsigned long start, u16 old, u16 new,
		      struct kpool_owned_cell *owned)
{
	struct kpool_cell cell;
	int err;

	kpool_lock(pool);
	err = find_with_tag(pool, start, old, &cell);
	if (!err) {
		describe_cell(pool, cell, owned);
		WRITE_ONCE(*owned->tag, new);
	}
	kpool_unlock(pool);
	return err;
}

ssize_t kpool_owned_grow(struct kpool *pool, unsigned long start, u16 tag, size_t size, gfp_t gfp)
{
	struct kpool_cell cell;
	ssize_t result;

	might_sleep();
	kpool_lock(pool);
	result = find_with_tag(pool, start, tag, &cell);
	if (!result && size > KPOOL_SIZE_MAX)
		result = -ENOMEM;
	if (!result && size > kpool_extent_cell_size(cell.extent))
		result = kpool_grow_cell(pool, cell, ALIGN(size, pool->granule), true, gfp);
	if (!result)
		result = kpool_extent_cell_size(cell.extent);
	kpool_unlock(pool);
	return result;
}

enum tag_action { COUNT_CELLS, RETAG_CELLS, FREE_CELLS };

/* Acts on the cells of @extent that have @tag, and returns how many there were. */
static __always_inline struct kpool_freed act_on_tag(struct kpool *pool,
						     struct kpool_extent *extent, u16 tag,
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
	return (struct kpool_freed){ .cells = count, .bytes = count * size };
}

void kpool_owned_free_stretch(struct kpool *pool, unsigned long start, u16 tag,
			      struct kpool_freed *freed)
{
	struct kpool_extent *extent;

	*freed = (struct kpool_freed){};
	kpool_lock(pool);
	extent = kpool_map_frame(&pool->map, start);
	if (extent && extent->start == start)
		*freed = act_on_tag(pool, extent, tag, FREE_CELLS, 0);
	kpool_unlock(pool);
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
	size_t bytes = verdict ? act_on_tag(pool, extent, tag, COUNT_CELLS, 0).bytes : 0;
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
