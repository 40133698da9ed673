// SPDX-License-Identifier: GPL-2.0
/*
 * A DMA pool is a pool whose chunks come from dma_alloc_coherent(), which sees to
 * the device's mask. Each chunk records the device's address for it. Each run
 * records it too, which spares small and medium cells the search for their
 * chunk; see kpool_dma_distance().
 *
 * Coherent memory can be taken in any context, but goes back only whole and from
 * a context that may sleep. So a free never returns it: the pool's worker does.
 *
 * The DMA API aligns a chunk to its size. So a pool respects a boundary of a page
 * or more by taking no longer chunk. It respects a smaller one by using only the
 * size classes that are powers of two, whose cells are aligned to their size.
 */
#include <linux/dma-mapping.h>
#include <linux/export.h>

#include "pool.h"

/* The page allocator rounds up like this unseen, and the pool may as well use what it pays for. */
static size_t coherent_round(const struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	size = PAGE_ALIGN(size);
	return size <= MAX_ORDER_NR_PAGES * PAGE_SIZE ? roundup_pow_of_two(size) : size;
}

static unsigned long coherent_get(struct kpool_heap *heap, size_t size, gfp_t gfp, dma_addr_t *dma)
{
	size_t boundary = container_of(heap, struct kpool, heap)->boundary;
	struct device *dev = heap->backing_data;
	void *memory;

	if (boundary < PAGE_SIZE)
		boundary = 0;
	if (!dev->coherent_dma_mask || (boundary && size > boundary))
		return 0;
	gfp &= KPOOL_PASSED_GFP | KPOOL_RESERVES_GFP;
	memory = dma_alloc_coherent(dev, size, dma, gfp | __GFP_NOWARN);
	if (!memory || !boundary || (*dma ^ (*dma + size - 1)) < boundary)
		return (unsigned long)memory;
	/*
	 * Two sources align less than the API promises. CMA serves only callers that
	 * may sleep, and a device's own reserved memory goes back from any context.
	 */
	dma_free_coherent(dev, size, memory, *dma);
	return 0;
}

static void coherent_put(struct kpool_heap *heap, unsigned long start, size_t size, dma_addr_t dma)
{
	might_sleep();
	kpool_unpoison(start, size);
	dma_free_coherent(heap->backing_data, size, (void *)start, dma);
}

static const struct kpool_backing coherent_backing = {
	.touchable = true,
	.cached = true,
	.largest = KPOOL_SIZE_MAX,
	.round = coherent_round,
	.get_dma = coherent_get,
	.put_dma = coherent_put,
};

/**
 * kpool_dma_create() - Create a pool of coherent DMA memory.
 * @dev: The device, with its coherent DMA mask set.
 * @name: As for kpool_create().
 * @config: NULL for the defaults. Its cell unit aligns both of a cell's addresses.
 *
 * Destroy the pool before the driver is unbound, and after the device has
 * stopped using its cells.
 *
 * Context: May sleep.
 * Return: The pool; ERR_PTR(-EINVAL) for a device with no coherent DMA mask, or
 * for a bad name or config; ERR_PTR(-ENOMEM).
 */
struct kpool *kpool_dma_create(struct device *dev, const char *name,
			       const struct kpool_config *config)
{
	struct kpool_origin origin = { .backing = &coherent_backing, .data = dev };

	if (!dev || !dev->coherent_dma_mask)
		return ERR_PTR(-EINVAL);
	return kpool_create_on(&origin, name, config, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(kpool_dma_create);

/**
 * devm_kpool_dma_create() - kpool_dma_create(), destroyed when @dev is unbound.
 * @dev: The device.
 * @name: The pool's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_dma_create().
 */
struct kpool *devm_kpool_dma_create(struct device *dev, const char *name,
				    const struct kpool_config *config)
{
	return kpool_manage(dev, kpool_dma_create(dev, name, config));
}
EXPORT_SYMBOL_GPL(devm_kpool_dma_create);

static __always_inline dma_addr_t dma_in_run(unsigned long class, const void *cell, const u8 *state)
{
	return (unsigned long)cell + *kpool_dma_distance(class, state);
}

/**
 * kpool_dma_address() - Find the address under which the device sees a cell.
 * @pool: A DMA pool.
 * @cell: A cell of @pool, from any of the calls that allocate.
 * @address: Where the address goes.
 *
 * Context: Any.
 * Return: 0; or -EINVAL if @pool is no DMA pool, or @cell is no live cell of it.
 */
int kpool_dma_address(struct kpool *pool, const void *cell, dma_addr_t *address)
{
	struct kpool_cell found;
	int err = 0;

	if (!pool->runs.dma)
		return -EINVAL;
	kpool_lock(pool);
	if (!kpool_cell_find(pool, (unsigned long)cell, &found))
		err = -EINVAL;
	else if (kpool_extent_is_run(found.extent))
		*address = dma_in_run(found.extent->class, cell, kpool_cell_state(found));
	else
		*address = kpool_dma_of(pool, (unsigned long)cell);
	kpool_unlock(pool);
	return err;
}
EXPORT_SYMBOL_GPL(kpool_dma_address);

static noinline void *alloc_and_look_up(struct kpool *pool, size_t size, gfp_t gfp,
					dma_addr_t *address)
{
	void *cell = pool->runs.dma ? kpool_alloc(pool, size, gfp) : NULL;

	return ZERO_OR_NULL_PTR(cell) || !kpool_dma_address(pool, cell, address) ? cell : NULL;
}

/**
 * kpool_dma_alloc() - Allocate a cell of coherent memory, with its DMA address.
 * @pool: A DMA pool.
 * @size: Bytes wanted, up to the pool's boundary. The device sees them in one piece.
 * @gfp: As for dma_pool_alloc().
 * @address: Gets the address under which the device sees the cell, if there is one.
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_alloc(); NULL also if @pool is no DMA pool.
 */
void *kpool_dma_alloc(struct kpool *pool, size_t size, gfp_t gfp, dma_addr_t *address)
{
	unsigned long class;
	void *cell;
	u8 *state;

	if (KPOOL_KASAN)
		return alloc_and_look_up(pool, size, gfp, address);
	if (likely(size - 1 < pool->dma_small_max))
		class = __kpool_class_of(pool, size);
	else if (size - 1 < KPOOL_MEDIUM_MAX && pool->runs.dma)
		class = kpool_class_nospec(pool, size);
	else
		return alloc_and_look_up(pool, size, gfp, address);
	if (unlikely(!__kpool_take_slot(pool, gfp, class, &cell, &state)))
		return alloc_and_look_up(pool, size, gfp, address);
	*address = dma_in_run(class, cell, state);
	return __kpool_needs_preparing(gfp) ? __kpool_prepare(cell, size, gfp, class) : cell;
}
EXPORT_SYMBOL_GPL(kpool_dma_alloc);
