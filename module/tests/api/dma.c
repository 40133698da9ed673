// SPDX-License-Identifier: GPL-2.0
/*
 * DMA pools, for a device with no IOMMU: it sees a cell at its physical address.
 * On arm64 such a device is not coherent, so its memory is remapped uncached.
 */
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/vmalloc.h>

#include "fixture.h"

#define CELLS 300

struct dma_cell {
	void *memory;
	dma_addr_t address;
	size_t size;
};

static struct kpool *new_dma_pool(struct kunit *test, struct device *dev,
				  const struct kpool_config *config)
{
	return track_pool(test, kpool_dma_create(dev, "dma", config));
}

static phys_addr_t physical(void *memory)
{
	if (!is_vmalloc_addr(memory))
		return virt_to_phys(memory);
	return PFN_PHYS(vmalloc_to_pfn(memory)) + offset_in_page(memory);
}

static struct dma_cell dma_get(struct kunit *test, struct kpool *pool, size_t size, gfp_t gfp)
{
	struct dma_cell cell = { .size = size };
	dma_addr_t looked_up;

	cell.memory = kpool_dma_alloc(pool, size, gfp, &cell.address);
	KUNIT_ASSERT_TRUE_MSG(test, cell.memory, "size %zu", size);
	KUNIT_ASSERT_EQ(test, cell.address, physical(cell.memory));
	KUNIT_ASSERT_EQ(test, cell.address + size - 1, physical(cell.memory + size - 1));
	KUNIT_ASSERT_EQ(test, kpool_dma_address(pool, cell.memory, &looked_up), 0);
	KUNIT_ASSERT_EQ(test, looked_up, cell.address);
	if (gfp & __GFP_ZERO)
		KUNIT_ASSERT_NULL(test, memchr_inv(cell.memory, 0, size));
	memset(cell.memory, 0xa5, size);
	return cell;
}

/* Replaces cells of up to @largest bytes at random, and checks each against the config. */
static void churn(struct kunit *test, struct device *dev, const struct kpool_config *config,
		  size_t largest)
{
	struct dma_cell *cells = scratch(test, CELLS, sizeof(*cells));
	struct kpool *pool = new_dma_pool(test, dev, config);
	size_t bare = kpool_usage(pool);
	unsigned int i;

	for (i = 0; i < 4 * CELLS; i++) {
		u32 dice = prandom_u32_state(randomness(test));
		size_t size = largest - (dice >> 8) % largest;
		struct dma_cell *cell = &cells[i % CELLS];

		pool_put(test, pool, cell->memory);
		*cell = dma_get(test, pool, i % 50 ? (size >> dice % 8) ?: 1 : largest,
				i % 3 ? GFP_KERNEL : GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_LE(test, cell->address + cell->size - 1, dev->coherent_dma_mask);
		KUNIT_ASSERT_EQ(test, cell->address % (config->cell_unit ?: 8), 0);
		if (config->boundary)
			KUNIT_ASSERT_LT(test, cell->address ^ (cell->address + cell->size - 1),
					config->boundary);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, CELLS);
	kpool_free_all(pool);
	KUNIT_ASSERT_EQ(test, kpool_usage(pool), bare);
}

static void every_size_has_its_address(struct kunit *test)
{
	struct device *dev = new_dma_device(test, 32);

	churn(test, dev, CONFIG(), 70000);
	churn(test, dev, CONFIG(.cell_unit = 256), 5000);
}

static void a_narrow_mask_is_respected(struct kunit *test)
{
	churn(test, new_dma_device(test, 24), CONFIG(), 3000);
}

static void no_cell_crosses_the_boundary(struct kunit *test)
{
	struct device *dev = new_dma_device(test, 32);
	u64 boundary;

	for (boundary = 64; boundary <= SZ_64K; boundary *= 4)
		churn(test, dev, CONFIG(.boundary = boundary), boundary);
	churn(test, dev, CONFIG(.boundary = SZ_4G), 5000);
}

static void no_call_gives_a_cell_larger_than_the_boundary(struct kunit *test)
{
	struct device *dev = new_dma_device(test, 32);
	dma_addr_t address = 1;
	size_t boundary;

	for (boundary = 256; boundary <= SZ_64K; boundary *= 16) {
		struct kpool *pool = new_dma_pool(test, dev, CONFIG(.boundary = boundary));
		void *cell = dma_get(test, pool, boundary, GFP_KERNEL).memory;

		KUNIT_ASSERT_NULL(test, kpool_dma_alloc(pool, boundary + 1, GFP_KERNEL, &address));
		KUNIT_ASSERT_NULL(test, kpool_alloc(pool, boundary + 1, GFP_KERNEL));
		KUNIT_ASSERT_NULL(test, kpool_realloc(pool, cell, boundary + 1, GFP_KERNEL));
		KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, cell), boundary);
		KUNIT_ASSERT_EQ(test, address, 1);
	}
}

static void it_grows_and_frees_with_interrupts_off(struct kunit *test)
{
	struct kpool *pool = new_dma_pool(test, new_dma_device(test, 32), NULL);
	struct dma_cell cells[8];
	unsigned long flags;
	spinlock_t lock;	/* only sets the context */
	unsigned int i;
	int err = 0;

	spin_lock_init(&lock);
	spin_lock_irqsave(&lock, flags);
	for (i = 0; i < ARRAY_SIZE(cells); i++) {
		cells[i].memory = kpool_dma_alloc(pool, 1500, GFP_ATOMIC, &cells[i].address);
		err |= !cells[i].memory || cells[i].address != physical(cells[i].memory);
	}
	for (i = 0; i < ARRAY_SIZE(cells); i++)
		err |= kpool_free(pool, cells[i].memory);
	spin_unlock_irqrestore(&lock, flags);
	KUNIT_ASSERT_EQ(test, err, 0);
	kpool_trim(pool);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 0);
}

static void what_is_free_serves_another_size_at_the_limit(struct kunit *test)
{
	struct kpool *pool = new_dma_pool(test, new_dma_device(test, 32),
					  CONFIG(.limit = SZ_1M, .reserve = 100000));
	void **cells = scratch(test, SZ_1K, sizeof(*cells));
	dma_addr_t address;
	size_t count = 0;

	while ((cells[count] = kpool_dma_alloc(pool, 2000, GFP_KERNEL, &address)))
		count++;
	KUNIT_ASSERT_GT(test, count * 2000, SZ_1M * 3 / 4);
	KUNIT_ASSERT_LE(test, pool_stats(pool).peak, SZ_1M);
	pool_put_many(test, pool, count, cells);
	dma_get(test, pool, 300000, GFP_KERNEL);
}

static void a_cell_that_is_resized_has_an_address(struct kunit *test)
{
	struct kpool *pool = new_dma_pool(test, new_dma_device(test, 32), NULL);
	dma_addr_t address;
	u8 *cell = NULL;
	size_t size;

	for (size = 10; size < SZ_256K; size += size / 3) {
		cell = kpool_realloc(pool, cell, size, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, cell);
		KUNIT_ASSERT_EQ(test, kpool_dma_address(pool, cell, &address), 0);
		KUNIT_ASSERT_EQ(test, address + size - 1, physical(cell + size - 1));
	}
}

static void bad_input_changes_nothing_and_logs_nothing(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct device *dev = new_device(test);
	struct kpool *pool, *other, *plain = new_pool(test, NULL);
	dma_addr_t address = 1;
	void *cell;

	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_dma_create(NULL, "dma", NULL)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_dma_create(dev, "dma", NULL)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(devm_kpool_dma_create(dev, "dma", NULL)), -EINVAL);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(32)), 0);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_dma_create(dev, "a b", NULL)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_dma_create(dev, "dma", CONFIG(.boundary = 3000))),
			-EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_dma_create(dev, "dma", CONFIG(.boundary = 4))),
			-EINVAL);

	/* The ordinary pool has a cell of this size at hand. */
	pool_put_many(test, plain, 20, pool_get_many(test, plain, 20, 64));
	KUNIT_ASSERT_NULL(test, kpool_dma_alloc(plain, 64, GFP_KERNEL, &address));
	KUNIT_ASSERT_EQ(test, pool_stats(plain).cells, 0);
	cell = pool_get(test, plain, 64);
	KUNIT_ASSERT_EQ(test, kpool_dma_address(plain, cell, &address), -EINVAL);

	pool = new_dma_pool(test, dev, NULL);
	other = new_dma_pool(test, dev, NULL);
	KUNIT_ASSERT_EQ(test, kpool_free(pool, cell), -EINVAL);
	cell = dma_get(test, other, 64, GFP_KERNEL).memory;
	KUNIT_ASSERT_EQ(test, kpool_free(pool, cell), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_dma_address(pool, cell, &address), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, 2);
	pool_put(test, other, cell);
	KUNIT_ASSERT_EQ(test, kpool_dma_address(other, cell, &address), -EINVAL);

	KUNIT_ASSERT_PTR_EQ(test, kpool_dma_alloc(pool, 0, GFP_KERNEL, &address), ZERO_SIZE_PTR);
	KUNIT_ASSERT_NULL(test, kpool_dma_alloc(pool, KPOOL_SIZE_MAX + 1, GFP_KERNEL, &address));
	KUNIT_ASSERT_EQ(test, address, 1);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

static void a_managed_pool_goes_with_its_device(struct kunit *test)
{
	struct device *dev = new_dma_device(test, 32);
	struct kpool *pool = devm_kpool_dma_create(dev, "managed", NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	dma_get(test, pool, 100, GFP_KERNEL);
	assert_heap_goes_with(test, dev, "managed");
}

DEFINE_SUITE(dma,
	     KUNIT_CASE(every_size_has_its_address),
	     KUNIT_CASE(a_narrow_mask_is_respected),
	     KUNIT_CASE(no_cell_crosses_the_boundary),
	     KUNIT_CASE(no_call_gives_a_cell_larger_than_the_boundary),
	     KUNIT_CASE(it_grows_and_frees_with_interrupts_off),
	     KUNIT_CASE(what_is_free_serves_another_size_at_the_limit),
	     KUNIT_CASE(a_cell_that_is_resized_has_an_address),
	     KUNIT_CASE(bad_input_changes_nothing_and_logs_nothing),
	     KUNIT_CASE(a_managed_pool_goes_with_its_device));
