// SPDX-License-Identifier: GPL-2.0
/*
 * How arenas and pools get on with the rest of the kernel: its contexts and locks, hardened
 * user copies, NUMA nodes, memory cgroups, devices and fragmented RAM. Each case runs for both.
 */
#include <linux/device.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/timer.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "fixture.h"
#include "hoard.h"

struct errand {
	struct heap heap;
	bool succeeded;
	struct timer_list timer;
	struct completion done;
};

/* Allocates enough to make the heap grow, and frees it all. Returns whether all went well. */
static bool use_atomically(struct heap heap)
{
	static const size_t sizes[] = { 8, 72, 1000, 1000, 1000, 1000, 5000, 100000 };
	void *memory[ARRAY_SIZE(sizes)];
	bool good = true;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		memory[i] = heap_alloc(heap, sizes[i], GFP_ATOMIC);
		if (!memory[i])
			return false;
		pattern_fill(memory[i], sizes[i], i);
	}
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		good &= pattern_intact(memory[i], sizes[i], i);
		good &= !heap.pool || !kpool_free(heap.pool, memory[i]);
	}
	if (heap.arena)
		kpool_arena_release(heap.arena);
	return good && !heap_stats(heap).in_use;
}

static void run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->succeeded = use_atomically(errand->heap);
	complete(&errand->done);
}

static void errand_in_softirq(struct timer_list *timer)
{
	run_errand(container_of(timer, struct errand, timer));
}

static struct errand *new_errand(struct kunit *test)
{
	struct errand *errand = scratch(test, 1, sizeof(*errand));

	errand->heap = new_heap(test, NULL);
	init_completion(&errand->done);
	return errand;
}

/* On PREEMPT_RT this is a thread, as kmalloc() too is barred from hard interrupts there. */
static void works_in_a_hard_interrupt(struct kunit *test)
{
	struct errand *errand = new_errand(test);

	in_an_interrupt(test, run_errand, errand);
	KUNIT_ASSERT_TRUE(test, errand->succeeded);
}

static void works_in_a_softirq(struct kunit *test)
{
	struct errand *errand = new_errand(test);

	timer_setup(&errand->timer, errand_in_softirq, 0);
	mod_timer(&errand->timer, jiffies);
	wait_for_completion(&errand->done);
	timer_delete_sync(&errand->timer);
	KUNIT_ASSERT_TRUE(test, errand->succeeded);
}

static void works_under_locks(struct kunit *test)
{
	static DEFINE_SPINLOCK(lock);
	struct heap heap = new_heap(test, NULL);
	bool good, irqs_were_off;

	spin_lock_irq(&lock);
	irqs_were_off = irqs_disabled();
	good = use_atomically(heap) && irqs_disabled() == irqs_were_off;
	spin_unlock_irq(&lock);
	KUNIT_ASSERT_TRUE(test, good);

	heap_empty(heap);
	local_bh_disable();
	rcu_read_lock();
	good = use_atomically(heap);
	rcu_read_unlock();
	local_bh_enable();
	KUNIT_ASSERT_TRUE(test, good);
}

/* Lockdep is the judge. The suite's script has shown it how the device's heaps nest locks. */
static void works_under_a_lock_that_reclaim_takes(struct kunit *test)
{
	struct heap heap = new_heap(test, CONFIG(.limit = SZ_256K));
	static DEFINE_MUTEX(writeback);
	unsigned int served = 0;

	fs_reclaim_acquire(GFP_KERNEL);
	mutex_lock(&writeback);
	mutex_unlock(&writeback);
	fs_reclaim_release(GFP_KERNEL);

	mutex_lock(&writeback);
	while (heap_alloc(heap, SZ_32K, GFP_NOIO))
		served++;
	mutex_unlock(&writeback);
	KUNIT_ASSERT_GE(test, served, 4U);
}

static void the_fast_path_asserts_its_context(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	const atomic_t *reports;
	void *memory;

	if (!IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP) || IS_ENABLED(CONFIG_PREEMPT_RT))
		kunit_skip(test, "needs CONFIG_DEBUG_ATOMIC_SLEEP");
	reports = count_in_log(test, "BUG: sleeping function called");
	move_to_cpu(test, 0);
	/* The kernel makes one such report a second. */
	schedule_timeout_uninterruptible(HZ + 1);
	heap_recycle(test, heap, heap_get(test, heap, 8));
	heap_get(test, heap, 8);

	preempt_disable();
	memory = heap_alloc(heap, 8, GFP_KERNEL);
	preempt_enable();
	KUNIT_ASSERT_NOT_NULL(test, memory);
	KUNIT_ASSERT_EQ(test, atomic_read(reports), 1);
}

static void copy_both_ways(struct kunit *test, char __user *user)
{
	struct heap heap = new_heap(test, NULL);
	unsigned int i;

	for (i = 0; i < 100; i++) {
		size_t size = i < 2 ? SZ_1M - i : random_size(randomness(test), 16);
		void *memory = heap_get(test, heap, size);

		KUNIT_ASSERT_EQ(test, copy_to_user(user, memory, size), 0);
		memset(memory, 0, size);
		KUNIT_ASSERT_EQ(test, copy_from_user(memory, user, size), 0);
		KUNIT_ASSERT_TRUE(test, pattern_intact(memory, size, size));
	}
}

/* A copy that hardened usercopy does not accept is an oops. */
static void hardened_usercopy_accepts_the_memory(struct kunit *test)
{
	if (!IS_ENABLED(CONFIG_HARDENED_USERCOPY))
		kunit_skip(test, "needs CONFIG_HARDENED_USERCOPY");
	with_user_memory(test, SZ_1M, copy_both_ways);
}

static void a_gibibyte_works(struct kunit *test)
{
	struct heap heap = new_heap(test, NULL);
	size_t usage = heap_stats(heap).usage, word;
	unsigned long *memory;

	if (totalram_pages() < (SZ_1G + SZ_256M) / PAGE_SIZE)
		kunit_skip(test, "needs 1.25 GiB of memory");
	memory = heap_alloc(heap, KPOOL_SIZE_MAX, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, memory);
	KUNIT_ASSERT_GE(test, heap_stats(heap).usage, usage + KPOOL_SIZE_MAX);

	for (word = 0; word < KPOOL_SIZE_MAX / sizeof(long); word += SZ_1M)
		memory[word + SZ_1M - 1] = word;
	for (word = 0; word < KPOOL_SIZE_MAX / sizeof(long); word += SZ_1M)
		KUNIT_ASSERT_EQ(test, READ_ONCE(memory[word + SZ_1M - 1]), word);

	heap_recycle(test, heap, memory);
	heap_empty(heap);
	KUNIT_ASSERT_EQ(test, heap_stats(heap).usage, usage);
}

static void undo_fragmentation(struct kunit *test, void *hoard)
{
	hoard_end(hoard);
}

static void fragmented_ram_is_no_reason_to_fail(struct kunit *test)
{
	struct hoard *hoard = scratch(test, 1, sizeof(*hoard));
	struct heap heap = new_heap(test, NULL);
	unsigned int i;
	void *large;

	if (totalram_pages() > SZ_512M / PAGE_SIZE || IS_ENABLED(CONFIG_KASAN))
		kunit_skip(test, "takes too long with KASAN or over 512 MiB");
	defer(test, undo_fragmentation, hoard);
	hoard_begin(hoard, 1);

	for (i = 0; i < 4000; i++)
		heap_get(test, heap, random_size(randomness(test), 14));
	heap_get(test, heap, SZ_8K);
	heap_get(test, new_heap(test, CONFIG(.reserve = SZ_1M)), SZ_512K);
	large = heap_get(test, heap, SZ_4M - SZ_4K);
	KUNIT_ASSERT_TRUE(test, is_vmalloc_addr(large) || READ_ONCE(hoard->starved));
	/* But for the hoard, that would have woken the OOM killer. */
	KUNIT_ASSERT_PTR_NE(test, READ_ONCE(hoard->starved), current);
}

static int node_of(const void *memory)
{
	return page_to_nid(page_of(memory));
}

static void memory_comes_from_the_chosen_node(struct kunit *test)
{
	int node;

	if (num_node_state(N_MEMORY) < 2)
		kunit_skip(test, "needs two NUMA nodes");
	move_to_cpu(test, 0);
	for_each_node_state(node, N_MEMORY) {
		struct heap heap = new_heap(test, CONFIG(.on_node = true, .node = node));

		KUNIT_ASSERT_EQ(test, node_of(heap_get(test, heap, 72)), node);
		KUNIT_ASSERT_EQ(test, node_of(heap_get(test, heap, SZ_256K - 64)), node);
		KUNIT_ASSERT_EQ(test, node_of(heap_get(test, heap, SZ_4M + SZ_1M)), node);
		KUNIT_ASSERT_EQ(test, node_of(heap_alloc(heap, 100000, GFP_ATOMIC)), node);
	}
}

/* Returns what 4 MiB of allocations add to @memcg, in whole MiB as charges go in batches. */
static long charge_of(struct kunit *test, struct mem_cgroup *memcg, bool account, gfp_t gfp)
{
	struct heap heap = new_heap(test, CONFIG(.account = account));
	long before = page_counter_read(&memcg->memory);
	struct mem_cgroup *old = set_active_memcg(memcg);
	bool good = heap_alloc(heap, SZ_2M + 1, gfp);
	unsigned int i;

	for (i = 0; i < SZ_2K; i++)
		good &= !!heap_alloc(heap, 1000, gfp);
	set_active_memcg(old);
	KUNIT_ASSERT_TRUE(test, good);
	return DIV_ROUND_CLOSEST((long)page_counter_read(&memcg->memory) - before,
				 (long)(SZ_1M / PAGE_SIZE));
}

static void growth_is_charged_to_the_cgroup_on_request(struct kunit *test)
{
	struct mem_cgroup *memcg;

	/* The loader waits for us, and so keeps its cgroup alive. */
	rcu_read_lock();
	memcg = mem_cgroup_from_task(loader);
	rcu_read_unlock();
	if (!memcg || !parent_mem_cgroup(memcg))
		kunit_skip(test, "needs loading from inside a memory cgroup");

	move_to_cpu(test, 0);
	KUNIT_ASSERT_LE(test, charge_of(test, memcg, false, GFP_KERNEL), 1);
	KUNIT_ASSERT_GE(test, charge_of(test, memcg, true, GFP_KERNEL), 3);
	KUNIT_ASSERT_GE(test, charge_of(test, memcg, false, GFP_KERNEL_ACCOUNT), 3);
}

static void *devm_create(struct kunit *test, struct device *dev, const char *name)
{
	if (testing_pools(test))
		return devm_kpool_create(dev, name, CONFIG(.reserve = SZ_1M + PAGE_SIZE));
	return devm_kpool_arena_create(dev, name, CONFIG(.reserve = SZ_1M + PAGE_SIZE));
}

static void a_managed_heap_goes_with_its_device(struct kunit *test)
{
	struct device *dev = new_device(test);
	struct heap heap = {};
	void *created;

	KUNIT_ASSERT_EQ(test, PTR_ERR(devm_create(test, dev, "bad name")), -EINVAL);
	created = devm_create(test, dev, "managed");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, created);
	if (testing_pools(test))
		heap.pool = created;
	else
		heap.arena = created;
	heap_get(test, heap, 100);
	assert_heap_goes_with(test, dev, "managed");
}

DEFINE_SUITES_FOR_BOTH(kernel,
		       KUNIT_CASE(works_in_a_hard_interrupt),
		       KUNIT_CASE(works_in_a_softirq),
		       KUNIT_CASE(works_under_locks),
		       KUNIT_CASE(works_under_a_lock_that_reclaim_takes),
		       KUNIT_CASE(the_fast_path_asserts_its_context),
		       KUNIT_CASE(hardened_usercopy_accepts_the_memory),
		       KUNIT_CASE(memory_comes_from_the_chosen_node),
		       KUNIT_CASE(growth_is_charged_to_the_cgroup_on_request),
		       KUNIT_CASE(a_managed_heap_goes_with_its_device),
		       KUNIT_CASE(a_gibibyte_works),
		       KUNIT_CASE(fragmented_ram_is_no_reason_to_fail));
