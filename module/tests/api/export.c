// SPDX-License-Identifier: GPL-2.0
/* A shared pool's cells as scatter-gather tables and dma-bufs, for a device with no IOMMU. */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/file.h>

#include "compat.h"
#include "fixture.h"

#define FRAME ALIGN(6000000, PAGE_SIZE)

static void assert_describes(struct kunit *test, struct sg_table *table, const void *cell,
			     size_t size, size_t longest)
{
	struct scatterlist *segment;
	const void *end = cell + size;
	unsigned int i;

	for_each_sgtable_sg(table, segment, i) {
		phys_addr_t start = sg_phys(segment) - offset_in_page(cell);
		const void *page = cell - offset_in_page(cell);

		KUNIT_ASSERT_LE(test, segment->length, longest);
		for (cell += segment->length; page < cell; page += PAGE_SIZE, start += PAGE_SIZE)
			KUNIT_ASSERT_EQ(test, start, page_to_phys(page_of(page)));
	}
	KUNIT_ASSERT_PTR_EQ(test, cell, end);
}

static void map_and_free_table(struct kunit *test, struct sg_table *table, struct device *dev)
{
	int err = dma_map_sgtable(dev, table, DMA_TO_DEVICE, 0);

	if (!err)
		dma_unmap_sgtable(dev, table, DMA_TO_DEVICE, 0);
	sg_free_table(table);
	KUNIT_ASSERT_EQ(test, err, 0);
}

static void a_table_has_all_of_its_cell(struct kunit *test)
{
	static const size_t sizes[] = { 1, 3000, SZ_4K, 20000, 300000, 1, FRAME };
	struct kpool *pool = new_shared_pool(test, CONFIG(.cell_unit = 128, .reserve = SZ_16K));
	struct device *dev = new_dma_device(test, 64);
	struct sg_table table;
	unsigned int i;

	dev->dma_parms = scratch(test, 1, sizeof(*dev->dma_parms));
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *cell = kpool_alloc(pool, sizes[i], GFP_KERNEL);
		size_t longest = i % 2 ? SZ_8K : SZ_1M;

		dma_set_max_seg_size(dev, longest);
		KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, cell, dev, &table, GFP_KERNEL), 0);
		assert_describes(test, &table, cell, kpool_cell_size(pool, cell), longest);
		map_and_free_table(test, &table, dev);
	}
}

struct delivery {
	struct kpool_channel *subscriber;
	struct kpool_message message;
	struct device *dev;
	struct sg_table table;
	int err;
};

static struct delivery deliver(struct kunit *test, struct kpool *pool, void *cell)
{
	struct delivery delivery = { .subscriber = new_subscriber(test, pool, NULL) };

	KUNIT_ASSERT_GT(test, kpool_channel_send(new_sender(test, pool, NULL), cell, 1), 0);
	KUNIT_ASSERT_EQ(test, kpool_channel_receive(delivery.subscriber, &delivery.message, 0), 0);
	return delivery;
}

static void describe_message(void *arg)
{
	struct delivery *delivery = arg;

	delivery->err = kpool_message_sg_table(delivery->subscriber, &delivery->message,
					       delivery->dev, &delivery->table, GFP_ATOMIC);
}

static void an_interrupt_gets_the_table_of_a_message(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	void *cell = kpool_alloc(pool, FRAME, GFP_KERNEL);
	struct delivery delivery = deliver(test, pool, cell);

	delivery.dev = new_dma_device(test, 64);
	/* A driver that has stepped over a header must not get a table that overruns the cell. */
	delivery.message.data += PAGE_SIZE;
	in_an_interrupt(test, describe_message, &delivery);
	KUNIT_ASSERT_EQ(test, delivery.err, 0);
	assert_describes(test, &delivery.table, cell, FRAME, SZ_64K);
	map_and_free_table(test, &delivery.table, delivery.dev);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(delivery.subscriber, &delivery.message), 0);
	describe_message(&delivery);
	KUNIT_ASSERT_EQ(test, delivery.err, -EINVAL);
}

static void a_cell_that_dma_would_harm_has_no_table(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *pool = new_shared_pool(test, NULL), *plain = new_pool(test, NULL);
	void *page = pool_get(test, pool, PAGE_SIZE), *sliver = pool_get(test, pool, 48);
	struct device *dev = new_device(test);
	struct delivery delivery;
	struct sg_table table;

	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, page, NULL, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, page, dev, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, sliver, dev, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, page + 128, dev, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, NULL, dev, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(plain, pool_get(test, plain, PAGE_SIZE), dev, &table,
					     GFP_KERNEL), -EINVAL);

	delivery = deliver(test, pool, sliver);
	delivery.dev = dev;
	describe_message(&delivery);
	KUNIT_ASSERT_EQ(test, delivery.err, -EINVAL);
	deliver(test, pool, page);
	KUNIT_ASSERT_EQ(test, kpool_sg_table(pool, page, dev, &table, GFP_KERNEL), -EINVAL);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

/* A kernel thread's dma_buf_put() would leave the release to a worker. */
static void put_buffer(struct kunit *test, void *buffer)
{
	__fput_sync(((struct dma_buf *)buffer)->file);
}

static struct dma_buf *track_buffer(struct kunit *test, struct dma_buf *buffer)
{
	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(buffer), 0);
	defer(test, put_buffer, buffer);
	return buffer;
}

/* The buffer's cell came from pool_get(). */
static void assert_intact(struct kunit *test, struct dma_buf *buffer)
{
	struct iosys_map map;
	bool intact = false;

	KUNIT_ASSERT_EQ(test, dma_buf_begin_cpu_access(buffer, DMA_FROM_DEVICE), 0);
	if (!dma_buf_vmap_unlocked(buffer, &map)) {
		intact = pattern_intact(map.vaddr, buffer->size, buffer->size);
		dma_buf_vunmap_unlocked(buffer, &map);
	}
	KUNIT_ASSERT_EQ(test, dma_buf_end_cpu_access(buffer, DMA_FROM_DEVICE), 0);
	KUNIT_ASSERT_TRUE(test, intact);
}

static void a_dma_buf_takes_its_cell_over(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.cell_unit = PAGE_SIZE));
	struct device *dev = new_dma_device(test, 64);
	size_t size, bare = kpool_usage(pool);

	for (size = PAGE_SIZE; size < SZ_4M; size *= 9) {
		void *cell = pool_get(test, pool, size);
		struct dma_buf *buffer = track_buffer(test, kpool_export(pool, cell, 0));

		KUNIT_ASSERT_EQ(test, buffer->size, size);
		KUNIT_ASSERT_EQ(test, kpool_free(pool, cell), -EINVAL);
		KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(pool, cell, 0)), -EINVAL);
		kpool_free_all(pool);
		KUNIT_ASSERT_EQ(test, kpool_check(pool), 0);
		assert_intact(test, buffer);
		KUNIT_ASSERT_EQ(test, map_for_device(buffer, dev, DMA_BIDIRECTIONAL),
				page_to_phys(page_of(cell)));
		undo_now(test, buffer);
		kpool_trim(pool);
		KUNIT_ASSERT_EQ(test, kpool_usage(pool), bare);
	}
}

static void a_read_only_dma_buf_lets_devices_only_read(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct dma_buf *buffer = track_buffer(test,
					      kpool_export(pool, pool_get(test, pool, PAGE_SIZE),
							   KPOOL_EXPORT_READ_ONLY));
	struct device *dev = new_device(test);

	KUNIT_ASSERT_FALSE(test, buffer->file->f_mode & FMODE_WRITE);
	KUNIT_ASSERT_EQ(test, map_for_device(buffer, dev, DMA_TO_DEVICE), -EINVAL);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);
	KUNIT_ASSERT_GT(test, map_for_device(buffer, dev, DMA_TO_DEVICE), 0);
	KUNIT_ASSERT_EQ(test, map_for_device(buffer, dev, DMA_FROM_DEVICE), -EACCES);
	KUNIT_ASSERT_EQ(test, map_for_device(buffer, dev, DMA_BIDIRECTIONAL), -EACCES);
	assert_intact(test, buffer);
}

static void a_message_lasts_until_its_release_and_its_dma_bufs(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct delivery delivery = deliver(test, pool, pool_get(test, pool, PAGE_SIZE));
	struct kpool_message *message = &delivery.message;
	struct kpool_channel *subscriber = delivery.subscriber;
	struct dma_buf *buffer;

	undo_now(test, track_buffer(test, kpool_message_export(subscriber, message, 0)));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 1);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_message_export(subscriber, message, 2)), -EINVAL);
	buffer = track_buffer(test, kpool_message_export(subscriber, message, 0));
	KUNIT_ASSERT_EQ(test, kpool_channel_release(subscriber, message), 0);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_message_export(subscriber, message, 0)), -EINVAL);
	kpool_trim(pool);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 1);
	assert_intact(test, buffer);
	undo_now(test, buffer);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
}

static void a_dma_buf_outlives_its_pool(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_64K));
	struct dma_buf *buffer = track_buffer(test,
					      kpool_export(pool, pool_get(test, pool, PAGE_SIZE),
							   0));

	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, pool_get(test, pool, 100)), 0);
	undo_now(test, pool);
	assert_intact(test, buffer);
}

static void only_whole_pages_are_exported(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *pool = new_shared_pool(test, NULL), *plain = new_pool(test, NULL);
	void *page = pool_get(test, pool, PAGE_SIZE), *odd = pool_get(test, pool, 50000);
	struct delivery delivery;

	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(pool, page, 2)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(pool, odd, 0)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(pool, NULL, 0)), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(plain, pool_get(test, plain, PAGE_SIZE), 0)),
			-EINVAL);
	pool_put(test, pool, page);
	delivery = deliver(test, pool, odd);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_message_export(delivery.subscriber, &delivery.message,
							   0)), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_release(delivery.subscriber, &delivery.message), 0);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

DEFINE_SUITE(export,
	     KUNIT_CASE(a_table_has_all_of_its_cell),
	     KUNIT_CASE(an_interrupt_gets_the_table_of_a_message),
	     KUNIT_CASE(a_cell_that_dma_would_harm_has_no_table),
	     KUNIT_CASE(a_dma_buf_takes_its_cell_over),
	     KUNIT_CASE(a_read_only_dma_buf_lets_devices_only_read),
	     KUNIT_CASE(a_message_lasts_until_its_release_and_its_dma_bufs),
	     KUNIT_CASE(a_dma_buf_outlives_its_pool),
	     KUNIT_CASE(only_whole_pages_are_exported));
