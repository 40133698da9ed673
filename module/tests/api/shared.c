// SPDX-License-Identifier: GPL-2.0
/*
 * The calls of a pool, on one that a driver shares. No process attaches here; the
 * tests that need one are in userspace-test/driver.
 */
#include <linux/device.h>
#include <linux/sched/mm.h>

#include "fixture.h"

#define FRAME	6000000
#define CELLS	200
#define BURST	1000

static void assert_counts(struct kunit *test, struct kpool *pool, unsigned long cells,
			  unsigned long bad_frees)
{
	KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, cells);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).bad_frees, bad_frees);
}

static void assert_is_cell(struct kunit *test, struct kpool *pool, void *cell, size_t size,
			   size_t unit)
{
	ssize_t capacity = kpool_cell_size(pool, cell);
	u64 offset = kpool_offset(pool, cell);

	KUNIT_ASSERT_TRUE_MSG(test, cell && offset && capacity >= (ssize_t)size, "size %zu", size);
	KUNIT_ASSERT_EQ_MSG(test, ((unsigned long)cell | capacity) % unit, 0, "size %zu", size);
	KUNIT_ASSERT_EQ(test, offset_in_page(offset), offset_in_page(cell));
	KUNIT_ASSERT_EQ(test, kpool_offset(pool, cell + size - 1), offset + size - 1);
}

static void replace_cells(struct kunit *test, const struct kpool_config *config)
{
	struct kpool *pool = new_shared_pool(test, config);
	size_t *sizes = scratch(test, CELLS, sizeof(*sizes));
	void **cells = scratch(test, CELLS, sizeof(*cells));
	unsigned int i;

	for (i = 0; i < 3 * CELLS; i++) {
		unsigned int at = i % CELLS;

		KUNIT_ASSERT_TRUE(test, pattern_intact(cells[at], sizes[at], at));
		pool_put(test, pool, cells[at]);
		sizes[at] = random_size(randomness(test), 16);
		cells[at] = kpool_alloc(pool, sizes[at], GFP_KERNEL);
		assert_is_cell(test, pool, cells[at], sizes[at],
			       max_t(size_t, config->cell_unit, KPOOL_CELL_ALIGN));
		pattern_fill(cells[at], sizes[at], at);
	}
	assert_counts(test, pool, CELLS, 0);
	undo_now(test, pool);
}

static void cells_keep_their_contents_and_their_unit(struct kunit *test)
{
	replace_cells(test, CONFIG());
	replace_cells(test, CONFIG(.cell_unit = 64, .reserve = SZ_256K));
	replace_cells(test, CONFIG(.cell_unit = 256, .chunk_size = SZ_64K));
	replace_cells(test, CONFIG(.cell_unit = SZ_4K));
}

static void every_size_is_served_and_goes_back(struct kunit *test)
{
	static const size_t sizes[] = {
		1, SZ_4K, SZ_4K + 1, SZ_32K + 1, SZ_2M, SZ_2M + 1, FRAME, SZ_16M + SZ_8M,
	};
	struct kpool *pool = new_shared_pool(test, NULL);
	size_t bare = kpool_usage(pool);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		u8 *cell = kpool_alloc(pool, sizes[i], GFP_KERNEL);

		assert_is_cell(test, pool, cell, sizes[i], KPOOL_CELL_ALIGN);
		/* The pool is trimmed, so these pages are new, and a process could see them. */
		KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0, min_t(size_t, sizes[i], FRAME)));
		cell[0] = 1;
		cell[sizes[i] - 1] = 1;
		pool_put(test, pool, cell);
		KUNIT_ASSERT_GE(test, kpool_trim(pool), sizes[i]);
		KUNIT_ASSERT_EQ(test, kpool_usage(pool), bare);
	}
	KUNIT_ASSERT_PTR_EQ(test, kpool_alloc(pool, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, KPOOL_SIZE_MAX + 1, GFP_KERNEL));
	KUNIT_ASSERT_NULL(test, kpool_alloc_aligned(pool, 8, 24, GFP_KERNEL));
	KUNIT_ASSERT_EQ(test, pool_stats(pool).failures, 2);
}

static void alignment_and_zeroing_are_as_asked(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_256K));
	size_t size, align;

	for (size = 3; size < SZ_128K; size *= 7) {
		for (align = 1; align <= PAGE_SIZE; align *= 8) {
			void *cell = kpool_alloc_aligned(pool, size, align,
							 GFP_KERNEL | __GFP_ZERO);

			assert_is_cell(test, pool, cell, size, KPOOL_CELL_ALIGN);
			KUNIT_ASSERT_EQ(test, (unsigned long)cell % align, 0);
			KUNIT_ASSERT_NULL(test, memchr_inv(cell, 0, size));
			pattern_fill(cell, size, size);
			pool_put(test, pool, cell);
		}
	}
}

static void realloc_keeps_the_contents_and_zeroes_the_rest(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_256K));
	unsigned int stayed = 0;
	size_t size, old = 0;
	u8 *cell = NULL;

	pool_put(test, pool, pool_get(test, pool, SZ_256K));
	for (size = 1; size < 3 * SZ_1M; old = size, size += 1 + size / 2) {
		u8 *grown = kpool_realloc(pool, cell, size, GFP_KERNEL | __GFP_ZERO);

		assert_is_cell(test, pool, grown, size, KPOOL_CELL_ALIGN);
		KUNIT_ASSERT_TRUE(test, pattern_intact(grown, old, 1));
		KUNIT_ASSERT_NULL(test, memchr_inv(grown + old, 0, size - old));
		pattern_fill(grown + old, size - old, 1);
		stayed += grown == cell && old > SZ_32K;
		cell = grown;
	}
	KUNIT_ASSERT_GT(test, stayed, 0);
	for (size = old / 5; size; size /= 5) {
		cell = kpool_realloc(pool, cell, size, GFP_KERNEL);
		assert_is_cell(test, pool, cell, size, KPOOL_CELL_ALIGN);
		KUNIT_ASSERT_TRUE(test, pattern_intact(cell, size, 1));
		KUNIT_ASSERT_LE(test, pool_stats(pool).in_use, 2 * size + KPOOL_CELL_ALIGN);
	}
	KUNIT_ASSERT_PTR_EQ(test, kpool_realloc(pool, cell, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	assert_counts(test, pool, 0, 0);
}

static void bulk_calls_are_all_or_nothing(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.limit = SZ_1M));
	void **cells = scratch(test, CELLS, sizeof(*cells));

	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, SZ_8K, GFP_KERNEL, CELLS, cells), -ENOMEM);
	assert_counts(test, pool, 0, 0);
	KUNIT_ASSERT_EQ(test, kpool_alloc_bulk(pool, 100, GFP_KERNEL, CELLS, cells), 0);
	assert_counts(test, pool, CELLS, 0);
	cells[7] += 8;
	KUNIT_ASSERT_EQ(test, kpool_free_bulk(pool, CELLS, cells), -EINVAL);
	assert_counts(test, pool, 1, 1);
}

static void copies_and_wiping_work(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_64K));
	char *word = kpool_strdup(pool, "word", GFP_ATOMIC);
	char *padded = kpool_asprintf(pool, GFP_KERNEL, "%*d", 10000, 42);

	KUNIT_ASSERT_TRUE(test, word && padded);
	KUNIT_ASSERT_STREQ(test, word, "word");
	KUNIT_ASSERT_STREQ(test, padded + 9997, " 42");
	KUNIT_ASSERT_EQ(test, kpool_free_sensitive(pool, padded), 0);
	/* The reserve keeps the memory in the pool. */
	KUNIT_ASSERT_NULL(test, memchr_inv(padded, 0, 10000));
	assert_counts(test, pool, 1, 0);
}

static void free_rcu_waits_for_readers(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_256K));
	size_t size;

	for (size = 40; size < SZ_64K; size *= 30) {
		void *cell = pool_get(test, pool, size), *next;
		int first, second;

		rcu_read_lock();
		first = kpool_free_rcu(pool, cell);
		second = kpool_free_rcu(pool, cell);
		next = kpool_alloc(pool, size, GFP_ATOMIC);
		rcu_read_unlock();
		KUNIT_ASSERT_EQ(test, first, 0);
		KUNIT_ASSERT_EQ(test, second, -EINVAL);
		KUNIT_ASSERT_TRUE(test, next && next != cell);
		pool_put(test, pool, next);
		kpool_trim(pool);
		KUNIT_ASSERT_EQ(test, pool_stats(pool).cells, 0);
	}
}

static void free_all_leaves_messages_and_the_reserve(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_128K));
	struct kpool_channel *subscriber = new_subscriber(test, pool, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL);
	struct kpool_message message;
	size_t before;

	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, pool_get(test, pool, 100), 100), 1);
	before = kpool_usage(pool);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_256K, GFP_KERNEL), 0);
	pool_get_many(test, pool, CELLS, 100);
	pool_get_many(test, pool, 10, SZ_64K);
	kpool_free_all(pool);
	assert_counts(test, pool, 1, 0);
	KUNIT_ASSERT_LT(test, kpool_usage(pool) - before, PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, kpool_channel_receive(subscriber, &message, 0), 0);
	KUNIT_ASSERT_TRUE(test, pattern_intact(message.data, 100, 100));
}

static void walks_give_the_drivers_addresses(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_64K));
	size_t size, chunk_bytes = 0, cell_bytes = 0, reserved = 0;
	struct kpool_chunk_info chunk = {};
	struct kpool_cell_info cell = {};
	unsigned long used = 0;
	u64 offset = 0;

	for (size = 16; size <= SZ_4M; size *= 4)
		memset(pool_get(test, pool, size), 'w', 16);
	while (kpool_next_chunk(pool, &chunk)) {
		KUNIT_ASSERT_GT(test, kpool_offset(pool, chunk.start), offset);
		offset = kpool_offset(pool, chunk.start + chunk.size - 1);
		chunk_bytes += chunk.size;
		reserved += chunk.reserved ? chunk.size : 0;
	}
	while (kpool_next_cell(pool, &cell)) {
		cell_bytes += cell.size;
		if (!cell.used)
			continue;
		used++;
		KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, cell.start), cell.size);
		KUNIT_ASSERT_NULL(test, memchr_inv(cell.start, 'w', 16));
	}
	KUNIT_ASSERT_EQ(test, reserved, SZ_64K);
	KUNIT_ASSERT_EQ(test, cell_bytes, chunk_bytes);
	KUNIT_ASSERT_EQ(test, used, pool_stats(pool).cells);
}

static void the_limit_holds_and_can_change(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.limit = SZ_1M));
	size_t count = 0;

	while (kpool_alloc(pool, SZ_16K, GFP_KERNEL))
		count++;
	KUNIT_ASSERT_GT(test, count * SZ_16K, SZ_1M * 3 / 4);
	KUNIT_ASSERT_LE(test, pool_stats(pool).peak, SZ_1M);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).failures, 1);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, SZ_512K), -EBUSY);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, SZ_1G), -EINVAL);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).limit, SZ_1M);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, 0), 0);
	pool_get(test, pool, SZ_1M);
	kpool_free_all(pool);
	KUNIT_ASSERT_EQ(test, kpool_set_limit(pool, SZ_256K), 0);
	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, SZ_256K, GFP_KERNEL));
}

static void a_survivor_keeps_only_its_page(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, CONFIG(.chunk_size = SZ_256K));
	void **cells = pool_get_many(test, pool, CELLS, PAGE_SIZE);
	struct page *page = page_of(cells[CELLS / 2]);
	size_t full = kpool_usage(pool);

	pool_put_many(test, pool, CELLS / 2, cells);
	pool_put_many(test, pool, CELLS / 2 - 1, cells + CELLS / 2 + 1);
	kpool_trim(pool);
	KUNIT_ASSERT_GE(test, full - kpool_usage(pool), (CELLS - 1) * PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 1);
	KUNIT_ASSERT_PTR_EQ(test, page_of(cells[CELLS / 2]), page);
	KUNIT_ASSERT_TRUE(test, pattern_intact(cells[CELLS / 2], PAGE_SIZE, PAGE_SIZE));
	pool_put(test, pool, cells[CELLS / 2]);
}

struct burst {
	struct kpool *pool;
	size_t size;
	size_t count;
	void **cells;
	int err;
};

static void take_burst(void *arg)
{
	struct burst *burst = arg;

	burst->err = kpool_alloc_bulk(burst->pool, burst->size, GFP_ATOMIC, burst->count,
				      burst->cells);
}

static void free_burst(void *arg)
{
	struct burst *burst = arg;

	burst->err = kpool_free_bulk(burst->pool, burst->count, burst->cells);
}

static void an_interrupt_gets_any_size_from_the_reserve(struct kunit *test)
{
	static const size_t sizes[] = { FRAME, 64, 20000, SZ_64K, SZ_4K, 2 * FRAME, 1500, FRAME };
	struct burst burst = { .cells = scratch(test, BURST, sizeof(void *)) };
	unsigned int i;

	/* The size that the pool grows by must not cut the reserve up. */
	burst.pool = new_shared_pool(test, CONFIG(.reserve = 2 * FRAME, .chunk_size = SZ_1M));
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		burst.size = sizes[i];
		burst.count = sizes[i] < FRAME ? min_t(size_t, FRAME / sizes[i], BURST) :
						 2 * FRAME / sizes[i];
		in_an_interrupt(test, take_burst, &burst);
		KUNIT_ASSERT_EQ_MSG(test, burst.err, 0, "size %zu", sizes[i]);
		assert_is_cell(test, burst.pool, burst.cells[burst.count - 1], sizes[i], 16);
		in_an_interrupt(test, free_burst, &burst);
		KUNIT_ASSERT_EQ(test, burst.err, 0);
		if (i == 2)
			kpool_trim(burst.pool);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(burst.pool).chunks, 1);

	burst.count = 3;
	in_an_interrupt(test, take_burst, &burst);
	KUNIT_ASSERT_EQ(test, burst.err, -ENOMEM);
	KUNIT_ASSERT_EQ(test, pool_stats(burst.pool).failures, 1);
	assert_counts(test, burst.pool, 0, 0);
}

/* One CPU fills its cache, and then an interrupt on another needs all of the reserve. */
static void an_interrupt_gets_what_another_cpu_has_cached(struct kunit *test)
{
	static const size_t sizes[] = { SZ_4K, SZ_64K, SZ_256K, SZ_4K };
	struct burst burst = { .cells = scratch(test, BURST, sizeof(void *)) };
	unsigned int i, round;

	burst.pool = new_shared_pool(test, CONFIG(.reserve = SZ_256K));
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		move_to_cpu(test, 1);
		for (round = 0; round < 16; round++) {
			pool_put(test, burst.pool, pool_get(test, burst.pool, 64));
			pool_put(test, burst.pool, pool_get(test, burst.pool, SZ_4K));
		}
		move_to_cpu(test, 0);
		burst.size = sizes[i];
		burst.count = SZ_256K / sizes[i];
		in_an_interrupt(test, take_burst, &burst);
		KUNIT_ASSERT_EQ_MSG(test, burst.err, 0, "size %zu", sizes[i]);
		in_an_interrupt(test, free_burst, &burst);
		assert_counts(test, burst.pool, 0, 0);
	}
	KUNIT_ASSERT_EQ(test, pool_stats(burst.pool).chunks, 1);
}

static void a_cached_cell_is_free_to_every_call(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	struct kpool_channel *sender = new_sender(test, pool, NULL);
	size_t unused = kpool_usage(pool);
	void *cell;
	int round;

	move_to_cpu(test, 0);
	for (round = 0; round < 16; round++) {
		cell = pool_get(test, pool, 200);
		pool_put(test, pool, cell);
	}
	KUNIT_ASSERT_EQ(test, kpool_free(pool, cell), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, cell), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, cell, 1), -EINVAL);
	assert_counts(test, pool, 0, 1);
	kpool_trim(pool);
	KUNIT_ASSERT_EQ(test, kpool_usage(pool), unused);
}

static void only_a_caller_that_may_do_io_grows_the_pool(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	unsigned int flags = memalloc_noio_save();
	void *scoped = kpool_alloc(pool, 8, GFP_KERNEL);

	memalloc_noio_restore(flags);
	KUNIT_ASSERT_NULL(test, scoped);
	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, 8, GFP_ATOMIC));
	KUNIT_ASSERT_NULL(test, kpool_alloc(pool, 8, GFP_NOFS));
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_64K, GFP_ATOMIC), -ENOMEM);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, SZ_64K, GFP_NOIO), -ENOMEM);
	KUNIT_ASSERT_EQ(test, pool_stats(pool).chunks, 0);
	KUNIT_ASSERT_EQ(test, kpool_add_chunk(pool, 3 * SZ_1M, GFP_KERNEL), 0);
	kpool_trim(pool);
	KUNIT_ASSERT_NOT_NULL(test, kpool_alloc(pool, 3 * SZ_1M, GFP_NOIO));
}

static void its_pages_come_from_the_chosen_node(struct kunit *test)
{
	int node;

	if (num_node_state(N_MEMORY) < 2)
		kunit_skip(test, "needs two NUMA nodes");
	for_each_node_state(node, N_MEMORY) {
		struct kpool *pool = new_shared_pool(test, CONFIG(.on_node = true, .node = node,
								  .reserve = SZ_4K));
		size_t size;

		for (size = 72; size < SZ_8M; size *= 40) {
			void *cell = kpool_alloc(pool, size, GFP_KERNEL);

			KUNIT_ASSERT_NOT_NULL(test, cell);
			KUNIT_ASSERT_EQ(test, page_to_nid(page_of(cell)), node);
			KUNIT_ASSERT_EQ(test, page_to_nid(page_of(cell + size - 1)), node);
		}
	}
}

static void mark_and_sweep_are_refused(struct kunit *test)
{
	struct kpool *pool = new_shared_pool(test, NULL);
	void *cell = pool_get(test, pool, 100);

	kpool_gc_begin(pool);
	KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, cell), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_gc_sweep(pool, NULL, NULL), -EINVAL);
	pool_put(test, pool, cell);
}

static void assert_no_cell(struct kunit *test, struct kpool *pool, struct kpool_channel *sender,
			   void *pointer)
{
	struct kpool_stats before = pool_stats(pool);

	KUNIT_ASSERT_EQ(test, kpool_cell_size(pool, pointer), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_gc_mark(pool, pointer), -EINVAL);
	KUNIT_ASSERT_NULL(test, kpool_realloc(pool, pointer, 1, GFP_KERNEL));
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, pointer, 0), -EINVAL);
	KUNIT_ASSERT_EQ(test, PTR_ERR(kpool_export(pool, pointer, 0)), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free(pool, pointer), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free_rcu(pool, pointer), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_free_sensitive(pool, pointer), -EINVAL);
	assert_counts(test, pool, before.cells, before.bad_frees + 3);
}

static void what_is_not_the_drivers_cell_is_refused_quietly(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *pool = new_shared_pool(test, CONFIG(.reserve = SZ_64K));
	struct kpool *other = new_shared_pool(test, CONFIG(.reserve = SZ_64K));
	struct kpool_channel *sender = new_sender(test, pool, NULL);
	void *cell = pool_get(test, pool, SZ_16K), *twin = pool_get(test, other, SZ_16K);
	void *freed = pool_get(test, pool, PAGE_SIZE), *sent = pool_get(test, pool, PAGE_SIZE);
	struct kpool_cell_info info = {};

	KUNIT_ASSERT_EQ(test, kpool_offset(pool, cell), kpool_offset(other, twin));
	KUNIT_ASSERT_EQ(test, kpool_offset(pool, twin), 0);
	new_subscriber(test, pool, NULL);
	KUNIT_ASSERT_EQ(test, kpool_channel_send(sender, sent, 0), 1);
	pool_put(test, pool, freed);

	assert_no_cell(test, pool, sender, twin);
	assert_no_cell(test, pool, sender, freed);
	assert_no_cell(test, pool, sender, sent);
	assert_no_cell(test, pool, sender, cell + PAGE_SIZE);
	assert_no_cell(test, pool, sender, &info);
	assert_no_cell(test, pool, sender, ERR_PTR(-EFAULT));
	assert_no_cell(test, pool, sender, scratch(test, 1, 64));
	assert_no_cell(test, pool, sender, pool_get(test, new_pool(test, NULL), 64));
	/* This is what sg_virt() gives. Other people's pages follow it. */
	assert_no_cell(test, pool, sender, page_address(page_of(cell)));
	/* The pool's books know the cell by this number, and no call may look there unlocked. */
	KUNIT_ASSERT_TRUE(test, kpool_next_cell(pool, &info) && info.start == cell);
	assert_no_cell(test, pool, sender, info.place);

	KUNIT_ASSERT_EQ(test, kpool_free(other, cell), -EINVAL);
	KUNIT_ASSERT_TRUE(test, pattern_intact(cell, SZ_16K, SZ_16K));
	KUNIT_ASSERT_TRUE(test, pattern_intact(sent, PAGE_SIZE, PAGE_SIZE));
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

static int try_create(const char *name, const struct kpool_config *config)
{
	struct kpool *pool = kpool_create_shared(name, config);

	kpool_destroy(pool);
	return PTR_ERR_OR_ZERO(pool);
}

static void a_bad_name_or_config_is_refused_quietly(struct kunit *test)
{
	const atomic_t *lines = count_in_log(test, "kpool: ");
	struct kpool *plain = new_pool(test, NULL);

	KUNIT_ASSERT_EQ(test, try_create(NULL, NULL), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a b", NULL), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a-name-of-thirty-two-characters.", NULL), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.mode = 0755)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.group = INVALID_GID)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.cell_unit = 24)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.limit = SZ_1M, .reserve = SZ_2M)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.limit = SIZE_MAX)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.reserve = SIZE_MAX)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.on_node = true, .node = -1)), -EINVAL);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.limit = 1)), -ENOMEM);
	KUNIT_ASSERT_EQ(test, try_create("a", CONFIG(.reserve = BIT(40))), -ENOMEM);

	KUNIT_ASSERT_EQ(test, kpool_get_fd(plain, 0), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_get_fd(NULL, 0), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_get_fd(new_shared_pool(test, NULL), 2), -EINVAL);
	KUNIT_ASSERT_EQ(test, kpool_offset(plain, pool_get(test, plain, 8)), 0);
	KUNIT_ASSERT_EQ(test, atomic_read(lines), 0);
}

static void a_name_is_taken_until_its_device_goes(struct kunit *test)
{
	struct device *dev = new_device(test);
	struct kpool *pool = devm_kpool_create_shared(dev, "taken", NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	pool_get(test, pool, 100);
	KUNIT_ASSERT_EQ(test, try_create("taken", NULL), -EEXIST);
	KUNIT_ASSERT_EQ(test, PTR_ERR(devm_kpool_create_shared(dev, "taken", NULL)), -EEXIST);
	undo_now(test, dev);
	KUNIT_ASSERT_EQ(test, try_create("taken", NULL), 0);
}

static void only_the_drivers_live_cells_are_leaks(struct kunit *test)
{
	const atomic_t *totals = count_in_log(test, "leaky: destroyed with 3 live cells");
	struct kpool *pool = kpool_create_shared("leaky", CONFIG(.report_leaks = true));
	struct kpool_channel *sender;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	new_subscriber(test, pool, NULL);
	sender = new_sender(test, pool, NULL);
	KUNIT_EXPECT_EQ(test, kpool_channel_send(sender, pool_get(test, pool, 100), 1), 1);
	KUNIT_EXPECT_EQ(test, kpool_free_rcu(pool, pool_get(test, pool, 100)), 0);
	pool_get_many(test, pool, 3, 50000);
	kpool_destroy(pool);
	KUNIT_ASSERT_EQ(test, atomic_read(totals), 1);
}

DEFINE_SUITE(shared,
	     KUNIT_CASE(cells_keep_their_contents_and_their_unit),
	     KUNIT_CASE(every_size_is_served_and_goes_back),
	     KUNIT_CASE(alignment_and_zeroing_are_as_asked),
	     KUNIT_CASE(realloc_keeps_the_contents_and_zeroes_the_rest),
	     KUNIT_CASE(bulk_calls_are_all_or_nothing),
	     KUNIT_CASE(copies_and_wiping_work),
	     KUNIT_CASE(free_rcu_waits_for_readers),
	     KUNIT_CASE(free_all_leaves_messages_and_the_reserve),
	     KUNIT_CASE(walks_give_the_drivers_addresses),
	     KUNIT_CASE(the_limit_holds_and_can_change),
	     KUNIT_CASE(a_survivor_keeps_only_its_page),
	     KUNIT_CASE(an_interrupt_gets_any_size_from_the_reserve),
	     KUNIT_CASE(an_interrupt_gets_what_another_cpu_has_cached),
	     KUNIT_CASE(a_cached_cell_is_free_to_every_call),
	     KUNIT_CASE(only_a_caller_that_may_do_io_grows_the_pool),
	     KUNIT_CASE(its_pages_come_from_the_chosen_node),
	     KUNIT_CASE(mark_and_sweep_are_refused),
	     KUNIT_CASE(what_is_not_the_drivers_cell_is_refused_quietly),
	     KUNIT_CASE(a_bad_name_or_config_is_refused_quietly),
	     KUNIT_CASE(a_name_is_taken_until_its_device_goes),
	     KUNIT_CASE(only_the_drivers_live_cells_are_leaks));
