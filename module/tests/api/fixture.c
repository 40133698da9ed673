// SPDX-License-Identifier: GPL-2.0
/* The fixture of a case, and the steps that several suites take. fixture.h describes them. */
#include <linux/device.h>
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/kthread.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "fixture.h"

struct deferred {
	struct deferred *next;
	void (*undo)(struct kunit *test, void *data);
	void *data;
};

struct fixture {
	struct deferred *deferred;
	struct rnd_state random;
	bool pools;
};

struct task_struct *loader;

int note_loader(struct kunit_suite *suite)
{
	loader = current;
	return 0;
}

static int create_fixture(struct kunit *test, bool pools)
{
	struct fixture *fixture = kzalloc(sizeof(*fixture), GFP_KERNEL);

	if (!fixture)
		return -ENOMEM;
	prandom_seed_state(&fixture->random, 1);
	fixture->pools = pools;
	test->priv = fixture;
	return 0;
}

int set_up(struct kunit *test)
{
	return create_fixture(test, false);
}

int set_up_for_pools(struct kunit *test)
{
	return create_fixture(test, true);
}

void tear_down(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	while (fixture && fixture->deferred) {
		struct deferred *last = fixture->deferred;

		fixture->deferred = last->next;
		last->undo(test, last->data);
		kfree(last);
	}
	kfree(fixture);
}

bool testing_pools(struct kunit *test)
{
	return ((struct fixture *)test->priv)->pools;
}

struct rnd_state *randomness(struct kunit *test)
{
	return &((struct fixture *)test->priv)->random;
}

void defer(struct kunit *test, void (*undo)(struct kunit *test, void *data), void *data)
{
	struct deferred *deferred = kmalloc(sizeof(*deferred), GFP_KERNEL | __GFP_NOFAIL);
	struct fixture *fixture = test->priv;

	*deferred = (struct deferred){ fixture->deferred, undo, data };
	fixture->deferred = deferred;
}

void undo_now(struct kunit *test, void *data)
{
	struct deferred *found, **link = &((struct fixture *)test->priv)->deferred;

	while ((found = *link) && found->data != data)
		link = &found->next;
	KUNIT_ASSERT_NOT_NULL(test, found);
	*link = found->next;
	found->undo(test, data);
	kfree(found);
}

static void free_scratch(struct kunit *test, void *memory)
{
	kvfree(memory);
}

void *scratch(struct kunit *test, size_t count, size_t size)
{
	void *memory = kvcalloc(count, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	defer(test, free_scratch, memory);
	return memory;
}

static void destroy_arena(struct kunit *test, void *arena)
{
	kpool_arena_destroy(arena);
}

struct kpool_arena *new_arena(struct kunit *test, const struct kpool_config *config)
{
	struct kpool_arena *arena = kpool_arena_create("test", config);

	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(arena), 0);
	defer(test, destroy_arena, arena);
	return arena;
}

static void release_arena(struct kunit *test, void *arena)
{
	kpool_arena_release(arena);
	KUNIT_EXPECT_EQ(test, kpool_arena_usage(arena), 0);
}

struct kpool_arena *new_unlisted_arena(struct kunit *test, void *buf, size_t len,
				       const struct kpool_config *config)
{
	struct kpool_arena *arena = scratch(test, 1, sizeof(*arena));

	/* kpool_arena_init() must not count on zeroes. */
	pattern_fill(arena, sizeof(*arena), 0);
	kpool_arena_init(arena, buf, len, config);
	defer(test, release_arena, arena);
	return arena;
}

static void destroy_pool(struct kunit *test, void *pool)
{
	KUNIT_EXPECT_EQ(test, kpool_check(pool), 0);
	kpool_destroy(pool);
}

struct kpool *track_pool(struct kunit *test, struct kpool *pool)
{
	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(pool), 0);
	defer(test, destroy_pool, pool);
	return pool;
}

struct kpool *new_pool(struct kunit *test, const struct kpool_config *config)
{
	return track_pool(test, kpool_create("test", config));
}

struct kpool *new_shared_pool(struct kunit *test, const struct kpool_config *config)
{
	return track_pool(test, kpool_create_shared("", config));
}

static void close_channel(struct kunit *test, void *channel)
{
	kpool_channel_close(channel);
}

static struct kpool_channel *track_channel(struct kunit *test, struct kpool_channel *channel)
{
	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(channel), 0);
	defer(test, close_channel, channel);
	return channel;
}

struct kpool_channel *new_sender(struct kunit *test, struct kpool *pool,
				 const struct kpool_channel_config *config)
{
	return track_channel(test, kpool_channel_open(pool, "test", config));
}

struct kpool_channel *new_subscriber(struct kunit *test, struct kpool *pool,
				     const struct kpool_channel_config *config)
{
	return track_channel(test, kpool_channel_subscribe(pool, "test", config));
}

struct heap new_heap(struct kunit *test, const struct kpool_config *config)
{
	if (testing_pools(test))
		return (struct heap){ .pool = new_pool(test, config) };
	return (struct heap){ .arena = new_arena(test, config) };
}

/* The call that destroys is handed the error pointers too. */
int try_heap(struct kunit *test, const char *name, const struct kpool_config *config)
{
	void *heap;

	if (testing_pools(test)) {
		heap = kpool_create(name, config);
		kpool_destroy(heap);
	} else {
		heap = kpool_arena_create(name, config);
		kpool_arena_destroy(heap);
	}
	return PTR_ERR_OR_ZERO(heap);
}

static void unregister_device(struct kunit *test, void *dev)
{
	root_device_unregister(dev);
}

struct device *new_device(struct kunit *test)
{
	struct device *dev = root_device_register("kpool_api_test");

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	defer(test, unregister_device, dev);
	return dev;
}

struct device *new_dma_device(struct kunit *test, unsigned int bits)
{
	struct device *dev = new_device(test);

	if (dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(bits)))
		kunit_skip(test, "no memory lies within the mask");
	return dev;
}

s64 map_for_device(struct dma_buf *buffer, struct device *dev, enum dma_data_direction direction)
{
	struct dma_buf_attachment *attachment = dma_buf_attach(buffer, dev);
	struct sg_table *table;
	s64 result;

	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	table = dma_buf_map_attachment_unlocked(attachment, direction);
	result = IS_ERR(table) ? PTR_ERR(table) : sg_dma_address(table->sgl);
	if (!IS_ERR(table))
		dma_buf_unmap_attachment_unlocked(attachment, table, direction);
	dma_buf_detach(buffer, attachment);
	return result;
}

struct kpool_stats heap_stats(struct heap heap)
{
	struct kpool_stats stats;

	if (heap.pool)
		kpool_stats(heap.pool, &stats);
	else
		kpool_arena_stats(heap.arena, &stats);
	return stats;
}

struct kpool_stats arena_stats(struct kpool_arena *arena)
{
	return heap_stats((struct heap){ .arena = arena });
}

struct kpool_stats pool_stats(struct kpool *pool)
{
	return heap_stats((struct heap){ .pool = pool });
}

void *heap_alloc(struct heap heap, size_t size, gfp_t gfp)
{
	if (heap.pool)
		return kpool_alloc(heap.pool, size, gfp);
	return kpool_arena_alloc(heap.arena, size, gfp);
}

void *heap_alloc_aligned(struct heap heap, size_t size, size_t align, gfp_t gfp)
{
	if (heap.pool)
		return kpool_alloc_aligned(heap.pool, size, align, gfp);
	return kpool_arena_alloc_aligned(heap.arena, size, align, gfp);
}

void heap_recycle(struct kunit *test, struct heap heap, void *memory)
{
	if (heap.pool)
		pool_put(test, heap.pool, memory);
	else
		kpool_arena_reset(heap.arena);
}

void heap_empty(struct heap heap)
{
	if (heap.pool) {
		kpool_free_all(heap.pool);
		kpool_trim(heap.pool);
	} else {
		kpool_arena_release(heap.arena);
	}
}

void *heap_get(struct kunit *test, struct heap heap, size_t size)
{
	void *memory = heap_alloc(heap, size, GFP_KERNEL);

	KUNIT_ASSERT_TRUE_MSG(test, memory, "size %zu", size);
	KUNIT_ASSERT_EQ(test, (unsigned long)memory % KPOOL_MIN_ALIGN, 0);
	pattern_fill(memory, size, size);
	return memory;
}

void *arena_get(struct kunit *test, struct kpool_arena *arena, size_t size)
{
	return heap_get(test, (struct heap){ .arena = arena }, size);
}

void *pool_get(struct kunit *test, struct kpool *pool, size_t size)
{
	return heap_get(test, (struct heap){ .pool = pool }, size);
}

void **pool_get_many(struct kunit *test, struct kpool *pool, size_t count, size_t size)
{
	void **cells = scratch(test, count, sizeof(*cells));
	size_t i;

	for (i = 0; i < count; i++)
		cells[i] = pool_get(test, pool, size);
	return cells;
}

void pool_put(struct kunit *test, struct kpool *pool, void *cell)
{
	KUNIT_ASSERT_EQ(test, kpool_free(pool, cell), 0);
}

void pool_put_many(struct kunit *test, struct kpool *pool, size_t count, void **cells)
{
	while (count--)
		pool_put(test, pool, *cells++);
}

void move_to_cpu(struct kunit *test, unsigned int nth)
{
	unsigned int cpu = cpumask_nth(nth, cpu_online_mask);

	if (cpu >= nr_cpu_ids)
		kunit_skip(test, "too few CPUs");
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

struct interrupt {
	struct irq_work work;
	void (*body)(void *arg);
	void *arg;
	bool hard;
};

static void handle_interrupt(struct irq_work *work)
{
	struct interrupt *interrupt = container_of(work, struct interrupt, work);

	interrupt->hard = in_hardirq();
	interrupt->body(interrupt->arg);
}

void finish_irq_work(struct irq_work *work)
{
	irq_work_sync(work);
	/* On PREEMPT_RT the thread still touches the work for a moment, in a read section. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		synchronize_rcu_expedited();
}

void in_an_interrupt(struct kunit *test, void (*body)(void *arg), void *arg)
{
	struct interrupt interrupt = { IRQ_WORK_INIT(handle_interrupt), body, arg };

	irq_work_queue(&interrupt.work);
	finish_irq_work(&interrupt.work);
	KUNIT_ASSERT_EQ(test, interrupt.hard, !IS_ENABLED(CONFIG_PREEMPT_RT));
}

struct page *page_of(const void *memory)
{
	return is_vmalloc_addr(memory) ? vmalloc_to_page(memory) : virt_to_page(memory);
}

/* A failed assertion in @body leaks a reference to the mm; the run has failed anyway. */
void with_user_memory(struct kunit *test, size_t size,
		      void (*body)(struct kunit *test, char __user *user))
{
	struct mm_struct *mm = get_task_mm(loader);
	unsigned long start;

	KUNIT_ASSERT_NOT_NULL(test, mm);
	kthread_use_mm(mm);
	start = vm_mmap(NULL, 0, size + PAGE_SIZE, PROT_READ | PROT_WRITE,
			MAP_ANONYMOUS | MAP_PRIVATE, 0);
	KUNIT_ASSERT_FALSE(test, IS_ERR_VALUE(start));
	KUNIT_ASSERT_EQ(test, vm_munmap(start + size, PAGE_SIZE), 0);
	body(test, (char __user *)start);
	vm_munmap(start, size);
	kthread_unuse_mm(mm);
	mmput(mm);
}

char *read_proc(struct kunit *test, const char *path)
{
	struct file *file = file_open_root(&loader->fs->root, path, O_RDONLY, 0);
	char *text = scratch(test, 1, PAGE_SIZE);
	loff_t position = 0;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, file);
	while (kernel_read(file, text + position, PAGE_SIZE - 1 - position, &position) > 0)
		;
	filp_close(file, NULL);
	return text;
}

static bool is_listed(struct kunit *test, const char *name)
{
	return strstr(read_proc(test, "/proc/kpool/pools"), name);
}

void assert_heap_goes_with(struct kunit *test, struct device *dev, const char *name)
{
	KUNIT_ASSERT_TRUE(test, is_listed(test, name));
	undo_now(test, dev);
	KUNIT_ASSERT_FALSE(test, is_listed(test, name));
}

struct log_watch {
	struct tracepoint *console;
	const char *text;
	atomic_t count;
};

static void on_log_message(void *data, const char *message, size_t len)
{
	struct log_watch *watch = data;

	if (strnstr(message, watch->text, len))
		atomic_inc(&watch->count);
}

/* Not every supported kernel exports this tracepoint. */
static void find_console(struct tracepoint *tracepoint, void *data)
{
	if (!strcmp(tracepoint->name, "console"))
		((struct log_watch *)data)->console = tracepoint;
}

static void stop_counting(struct kunit *test, void *data)
{
	struct log_watch *watch = data;

	tracepoint_probe_unregister(watch->console, on_log_message, watch);
	tracepoint_synchronize_unregister();
}

const atomic_t *count_in_log(struct kunit *test, const char *text)
{
	struct log_watch *watch = scratch(test, 1, sizeof(*watch));

	watch->text = text;
	for_each_kernel_tracepoint(find_console, watch);
	KUNIT_ASSERT_NOT_NULL(test, watch->console);
	KUNIT_ASSERT_EQ(test, tracepoint_probe_register(watch->console, on_log_message, watch), 0);
	defer(test, stop_counting, watch);
	return &watch->count;
}
