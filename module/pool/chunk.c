// SPDX-License-Identifier: GPL-2.0
#include <linux/export.h>
#include <linux/jiffies.h>
#include <linux/log2.h>

#include "extent.h"
#include "map.h"
#include "reclaim.h"
#include "heap/trace.h"

#define CHUNK_MIN	((size_t)SZ_64K)
/* Atomic growth needs contiguous pages, and these are likely to be there. */
#define ATOMIC_MAX	((size_t)SZ_256K)
#define SHARED_MAX	((size_t)SZ_1M)
/* A chunk is at most this fraction of the usage, which bounds the overhead. */
#define GROWTH_DIVISOR	32
#define SOLO_PROBES	8

static struct kpool_chunk *describe(struct kpool *pool, unsigned long start, size_t size,
				    enum kpool_tenure tenure, gfp_t gfp)
{
	size_t covered = tenure == KPOOL_SOLO ? KPOOL_FRAME : size;
	size_t tiles = (start + covered - 1) / KPOOL_TILE - start / KPOOL_TILE + 1;
	size_t extents = covered / KPOOL_FRAME + 2;
	struct kpool_chunk *chunk;
	size_t bytes;

	bytes = kpool_books_size(struct_size(chunk, extents, extents) +
				tiles * sizeof(struct kpool_tile), gfp);
	chunk = kpool_books_get(&pool->heap, bytes, gfp);
	if (!chunk)
		return NULL;

	kpool_zero((unsigned long)chunk, bytes, gfp);
	chunk->start = start;
	chunk->size = size;
	chunk->last_extent = extents - 1;
	chunk->nr_tiles = tiles;
	chunk->meta_size = bytes;
	chunk->tenure = tenure;
	chunk->tiles = (struct kpool_tile *)&chunk->extents[extents];
	INIT_LIST_HEAD(&chunk->empty_link);
	kpool_extents_init(chunk);
	return chunk;
}

/* @size comes from kpool_memory_size(), for whole pages. */
struct kpool_chunk *kpool_chunk_create(struct kpool *pool, size_t size, enum kpool_tenure tenure,
				       gfp_t gfp)
{
	unsigned long start = kpool_memory_get(&pool->heap, size, gfp);
	struct kpool_chunk *chunk;

	if (!start)
		return NULL;
	chunk = describe(pool, start, size, tenure, gfp);
	if (!chunk) {
		kpool_memory_put(&pool->heap, start, size);
		return NULL;
	}
	if (pool->heap.backing->touchable)
		kpool_poison(start, size, KPOOL_SHADOW_REDZONE);
	kpool_map_add(pool, chunk);
	trace_kpool_chunk_alloc(&pool->heap, size);
	return chunk;
}

void kpool_chunk_destroy(struct kpool *pool, struct kpool_chunk *chunk)
{
	size_t size = chunk->size;

	kpool_map_remove(chunk);
	kpool_memory_put(&pool->heap, chunk->start, size);
	kpool_heap_uncharge(&pool->heap, chunk->meta_size);
	kvfree_rcu(chunk, rcu);
	trace_kpool_chunk_free(&pool->heap, size);
}

static size_t preferred_size(const struct kpool *pool, size_t need, gfp_t gfp)
{
	size_t room = kpool_heap_room(&pool->heap);
	size_t size = pool->chunk_size;

	if (size && size <= room - room / 8)
		return size;
	if (!size)
		size = clamp(READ_ONCE(pool->heap.usage) / GROWTH_DIVISOR, CHUNK_MIN,
			     gfpflags_allow_blocking(gfp) ? KPOOL_CHUNK_MAX : ATOMIC_MAX);
	/* The runs to come need room for their descriptors. */
	size = rounddown_pow_of_two(max(min(size, room / 2), PAGE_SIZE));
	/* More of the same may follow, and leave the remainder unused for good. */
	if (size % need > size / 8)
		size -= size % need;
	return PAGE_ALIGN(size);
}

/* A chunk with room for an extent of @need bytes. */
struct kpool_chunk *kpool_chunk_create_for(struct kpool *pool, size_t need, gfp_t gfp)
{
	bool solo = need > (pool->chunk_size ?: SHARED_MAX);
	size_t least = PAGE_ALIGN(need);
	size_t size = solo ? least : max(preferred_size(pool, need, gfp), least);

	for (;;) {
		struct kpool_chunk *chunk;

		chunk = kpool_chunk_create(pool, kpool_memory_size(&pool->heap, size, gfp),
					   solo ? KPOOL_SOLO : KPOOL_GROWN, gfp);
		if (chunk || size == least)
			return chunk;
		size = max(ALIGN_DOWN(size / 2, PAGE_SIZE), least);
	}
}

static bool starts_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct kpool_chunk, node)->start <
	       rb_entry(b, struct kpool_chunk, node)->start;
}

/* A chunk that does not stay must be occupied before the lock is dropped. */
void kpool_chunk_install(struct kpool *pool, struct kpool_chunk *chunk)
{
	chunk->id = ++pool->last_chunk_id;
	pool->nr_chunks++;
	rb_add(&chunk->node, &pool->chunks, starts_before);
	kpool_gap_list(pool, chunk, chunk->extents);
}

void kpool_chunk_emptied(struct kpool *pool, struct kpool_chunk *chunk)
{
	if (kpool_chunk_stays(chunk))
		return;
	chunk->empty_since = jiffies;
	list_add_tail(&chunk->empty_link, &pool->empty_chunks);
	WRITE_ONCE(pool->empty_bytes, pool->empty_bytes + chunk->size);
	kpool_want_tick(pool);
}

void kpool_chunk_occupied(struct kpool *pool, struct kpool_chunk *chunk)
{
	if (list_empty(&chunk->empty_link))
		return;
	list_del_init(&chunk->empty_link);
	WRITE_ONCE(pool->empty_bytes, pool->empty_bytes - chunk->size);
}

struct kpool_chunk *kpool_chunk_empty_solo(struct kpool *pool, size_t size)
{
	unsigned int probes = SOLO_PROBES;
	struct kpool_chunk *chunk;

	list_for_each_entry_reverse(chunk, &pool->empty_chunks, empty_link) {
		if (chunk->size >= size && chunk->size - size <= chunk->size / 8 &&
		    chunk->tenure == KPOOL_SOLO)
			return chunk;
		if (!--probes)
			break;
	}
	return NULL;
}

struct kpool_chunk *kpool_chunk_from(struct kpool *pool, unsigned long address)
{
	struct rb_node *node = pool->chunks.rb_node;
	struct kpool_chunk *next = NULL;

	while (node) {
		struct kpool_chunk *chunk = rb_entry(node, struct kpool_chunk, node);

		if (address < chunk->start) {
			next = chunk;
			node = node->rb_left;
		} else if (address - chunk->start >= chunk->size) {
			node = node->rb_right;
		} else {
			return chunk;
		}
	}
	return next;
}

static struct kpool_chunk *uninstall_oldest(struct kpool *pool, unsigned long age)
{
	struct kpool_chunk *chunk;

	chunk = list_first_entry_or_null(&pool->empty_chunks, struct kpool_chunk, empty_link);
	if (!chunk || jiffies - chunk->empty_since < age)
		return NULL;
	kpool_chunk_occupied(pool, chunk);
	kpool_gap_unlist(pool, chunk->extents);
	rb_erase(&chunk->node, &pool->chunks);
	pool->nr_chunks--;
	return chunk;
}

size_t kpool_chunks_release(struct kpool *pool, unsigned long age, size_t enough)
{
	size_t released = 0;

	/* Others may empty chunks as fast as we release them. */
	enough = min(enough, READ_ONCE(pool->empty_bytes));
	while (released < enough) {
		struct kpool_chunk *chunk;

		kpool_lock(pool);
		chunk = uninstall_oldest(pool, age);
		kpool_unlock(pool);
		if (!chunk)
			break;
		released += chunk->size;
		kpool_chunk_destroy(pool, chunk);
		cond_resched();
	}
	return released;
}

void kpool_chunks_dismiss(struct kpool *pool, enum kpool_tenure tenure)
{
	struct kpool_chunk *chunk;
	unsigned long at = 0;

	do {
		kpool_lock(pool);
		chunk = kpool_chunk_from(pool, at);
		if (chunk)
			at = chunk->start + chunk->size;
		if (chunk && chunk->tenure == tenure) {
			chunk->tenure = KPOOL_GROWN;
			if (!chunk->used)
				kpool_chunk_emptied(pool, chunk);
		}
		kpool_unlock(pool);
		cond_resched();
	} while (chunk);
}

static int add_staying(struct kpool *pool, size_t size, enum kpool_tenure tenure, gfp_t gfp)
{
	struct kpool_chunk *chunk;

	chunk = kpool_chunk_create(pool, kpool_memory_size(&pool->heap, size, gfp), tenure, gfp);
	if (!chunk)
		return -ENOMEM;
	kpool_lock(pool);
	kpool_chunk_install(pool, chunk);
	kpool_unlock(pool);
	return 0;
}

int kpool_chunks_reserve(struct kpool *pool, size_t size, gfp_t gfp)
{
	size_t room = kpool_heap_room(&pool->heap);
	int err = 0;

	/* A reserve is of no use for small cells unless their descriptors fit too. */
	size = min(size, ALIGN_DOWN(room - room / 8, PAGE_SIZE));
	if (size / PAGE_SIZE > totalram_pages())
		return -ENOMEM;
	for (size = PAGE_ALIGN(size); size && !err; cond_resched()) {
		size_t piece = min(size, pool->chunk_size ?: KPOOL_SIZE_MAX);

		err = add_staying(pool, piece, KPOOL_RESERVED, gfp);
		size -= piece;
	}
	return err;
}

/**
 * kpool_add_chunk() - Grow a pool ahead of need.
 * @pool: The pool.
 * @size: The least length of the new chunk, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * The chunk stays, even when empty, until kpool_free_all() or kpool_destroy().
 *
 * Context: Any that @gfp allows.
 * Return: 0; -EINVAL for a size out of range; -ENOMEM.
 */
int kpool_add_chunk(struct kpool *pool, size_t size, gfp_t gfp)
{
	might_alloc(gfp);
	if (size - 1 >= KPOOL_SIZE_MAX)
		return -EINVAL;
	return add_staying(pool, PAGE_ALIGN(size), KPOOL_ADDED, gfp);
}
EXPORT_SYMBOL_GPL(kpool_add_chunk);
