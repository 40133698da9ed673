// SPDX-License-Identifier: GPL-2.0
/* The cells of a pool over a source. source.h describes these calls. */
#include <linux/log2.h>

#include "owned.h"
#include "supply.h"
#include "walk.h"

struct purge {
	u16 tag;
	unsigned long left;
	kpool_verdict_fn *verdict;
	void *arg;
};

static __always_inline void describe(struct kpool_cell cell, struct kpool_owned_cell *tagged)
{
	*tagged = (struct kpool_owned_cell){
		.start = kpool_cell_address(cell),
		.size = kpool_cell_bytes(cell),
		.tag = kpool_cell_tag(cell),
	};
}

int kpool_owned_alloc(struct kpool *pool, struct kpool_owner *owner, size_t size, size_t align,
		      u16 tag, gfp_t gfp, struct kpool_owned_cell *cell)
{
	struct kpool_request request = { .size = size, .align = align, .gfp = gfp, .tag = tag };

	if (!size || !is_power_of_2(align) || align > PAGE_SIZE)
		return -EINVAL;
	if (size > KPOOL_SIZE_MAX || !kpool_supply(pool, &request))
		return -ENOMEM;
	describe(request.cell, cell);
	return 0;
}

static __always_inline bool take_one(struct kpool *pool, u64 size, size_t align, u16 tag,
				     struct kpool_owned_cell *tagged)
{
	u64 last = kpool_last_aligned_byte(size, align);
	struct kpool_cell cell;

	if (last >= KPOOL_SMALL_MAX)
		return false;
	cell.run = kpool_run_first(&pool->shelf.partial[kpool_class_nospec(pool, last + 1)]);
	if (!cell.run)
		return false;
	cell.index = kpool_run_take(pool, cell.run);
	describe(cell, tagged);
	*tagged->tag = tag;
	return true;
}

bool kpool_owned_take(struct kpool *pool, struct kpool_owner *owner, u64 size, size_t align,
		      u16 tag, struct kpool_owned_cell *cell)
{
	bool taken;

	kpool_lock(pool);
	taken = take_one(pool, size, align, tag, cell);
	kpool_unlock(pool);
	return taken;
}

unsigned int kpool_owned_take_many(struct kpool *pool, struct kpool_owner *owner, const u64 *sizes,
				   size_t align, u16 tag, struct kpool_owned_cell *cells,
				   unsigned int count)
{
	unsigned int taken = 0;

	kpool_lock(pool);
	while (taken < count && take_one(pool, sizes[taken], align, tag, &cells[taken]))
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
	return smp_load_acquire(kpool_cell_tag(*cell)) == tag ? 0 : -EPERM;
}

static __always_inline ssize_t free_one(struct kpool *pool, unsigned long start, u16 tag)
{
	struct kpool_cell cell;
	ssize_t result = find_with_tag(pool, start, tag, &cell);

	if (!result) {
		result = kpool_cell_bytes(cell);
		kpool_cell_put(pool, cell);
	}
	return result;
}

ssize_t kpool_owned_free(struct kpool *pool, unsigned long start, u16 tag)
{
	ssize_t result;

	kpool_lock(pool);
	result = free_one(pool, start, tag);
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
		result = free_one(pool, base + offsets[i], tag);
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
		*tag = READ_ONCE(*kpool_cell_tag(cell));
		*size = kpool_cell_bytes(cell);
	}
	kpool_unlock(pool);
	return found ? 0 : -EINVAL;
}

int kpool_owned_retag(struct kpool *pool, unsigned long start, u16 old, u16 new,
		       struct kpool_owned_cell *tagged)
{
	struct kpool_cell cell;
	int err;

	kpool_lock(pool);
	err = find_with_tag(pool, start, old, &cell);
	if (!err) {
		describe(cell, tagged);
		WRITE_ONCE(*tagged->tag, new);
	}
	kpool_unlock(pool);
	return err;
}

/* Counts the cells with @tag in @extent. If @change is set, frees them or gives them @new. */
static struct kpool_freed visit(struct kpool *pool, struct kpool_extent *extent, u16 tag,
				bool change, u16 new)
{
	struct kpool_run *run = kpool_extent_run(pool, extent);
	struct kpool_freed found = {};
	unsigned int i;

	for (i = 0; i < (run ? run->cells : 1); i++) {
		struct kpool_cell cell = { .run = run, .extent = extent };

		if (run)
			cell.index = i;
		if (*kpool_cell_state(cell) != KPOOL_LIVE || *kpool_cell_tag(cell) != tag)
			continue;
		found.cells++;
		found.bytes += kpool_cell_bytes(cell);
		if (change && new)
			*kpool_cell_tag(cell) = new;
		else if (change)
			kpool_cell_put(pool, cell);
	}
	return found;
}

static bool purge_extent(struct kpool *pool, struct kpool_extent *extent, void *arg)
	__must_hold(&pool->lock)
{
	struct purge *purge = arg;
	struct kpool_freed found = visit(pool, extent, purge->tag, false, 0);
	u16 new = 0;

	if (!found.cells)
		return true;
	if (purge->verdict) {
		kpool_unlock(pool);
		new = purge->verdict(purge->arg, kpool_extent_address(extent), extent->size,
				     found.bytes);
		kpool_lock(pool);
	}
	purge->left -= visit(pool, extent, purge->tag, true, new).cells;
	return purge->left;
}

void kpool_owner_join(struct kpool *pool, struct kpool_owner *owner, u16 tag)
{
	owner->tag = tag;
}

void kpool_owner_leave(struct kpool *pool, struct kpool_owner *owner, unsigned long count,
		       kpool_verdict_fn *verdict, void *arg)
{
	struct purge purge = { owner->tag, count, verdict, arg };

	if (count)
		kpool_walk(pool, purge_extent, &purge);
}

void kpool_owned_free_stretch(struct kpool *pool, unsigned long start, u16 tag,
			      struct kpool_freed *freed)
{
	struct kpool_chunk *chunk;

	kpool_lock(pool);
	chunk = kpool_map_chunk(pool, start);
	*freed = visit(pool, kpool_chunk_extent(chunk, start - chunk->start), tag, true, 0);
	kpool_unlock(pool);
}
