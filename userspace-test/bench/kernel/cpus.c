// SPDX-License-Identifier: GPL-2.0
/*
 * The workloads that involve other CPUs or the kernel's workers. A job is a load
 * and a work item, and job N runs on CPU N. Only the task that loads the module
 * draws random numbers while jobs run side by side.
 */
#include <linux/sched/signal.h>
#include <linux/workqueue.h>

#include "kernel.h"

#define BATCH		256
#define RING_BATCHES	8
#define BATCHES		2048
#define SPREAD_CPUS	16

struct job {
	struct work_struct work;
	void (*run)(struct job *job);
	struct load load;
} ____cacheline_aligned;

static struct job jobs[SPREAD_CPUS];
static void *ring[RING_BATCHES][BATCH];
static unsigned long produced ____cacheline_aligned;
static unsigned long consumed ____cacheline_aligned;

static void run_job(struct work_struct *work)
{
	struct job *job = container_of(work, struct job, work);

	job->run(job);
}

/* Runs jobs @first to @last side by side, and returns the wall time for each of @operations. */
static s64 run_jobs(void (*run)(struct job *job), int first, int last, u64 operations)
{
	u64 start = bench_now();
	int cpu;

	if (last >= num_online_cpus())
		bench_fail("this workload needs %d CPUs", last + 1);
	/* Otherwise the job on this CPU could preempt us before the others are queued. */
	get_cpu();
	for (cpu = first; cpu <= last; cpu++) {
		jobs[cpu].run = run;
		INIT_WORK(&jobs[cpu].work, run_job);
		schedule_work_on(cpu, &jobs[cpu].work);
	}
	put_cpu();
	for (cpu = first; cpu <= last; cpu++)
		flush_work(&jobs[cpu].work);
	return bench_since(start, operations);
}

static __always_inline void produce(void *heap, void *(*alloc)(void *heap, size_t size))
{
	unsigned long batch, i;
	size_t size = HOT_SIZE;

	for (batch = 0; batch < BATCHES; batch++) {
		/* Pairs with the release in consume(). */
		while (batch - smp_load_acquire(&consumed) == RING_BATCHES)
			cond_resched();
		for (i = 0; i < BATCH; i++) {
			HIDE(size);
			ring[batch % RING_BATCHES][i] = bench_use(alloc(heap, size), size);
		}
		/* Pairs with the acquire in consume(). */
		smp_store_release(&produced, batch + 1);
	}
}

static __always_inline void consume(void *heap, void (*release)(void *heap, void *cell))
{
	unsigned long batch, i;

	for (batch = 0; batch < BATCHES; batch++) {
		/* Pairs with the release in produce(). */
		while (batch == smp_load_acquire(&produced))
			cond_resched();
		for (i = 0; i < BATCH; i++)
			release(heap, ring[batch % RING_BATCHES][i]);
		/* Pairs with the acquire in produce(). */
		smp_store_release(&consumed, batch + 1);
	}
}

#define DEFINE_RELAY(name, alloc, release)			\
	static void name(struct job *job)			\
	{							\
		if (job == jobs)				\
			produce(jobs->load.heap, alloc);	\
		else						\
			consume(jobs->load.heap, release);	\
	}

DEFINE_RELAY(relay_idle, idle_alloc, idle_free)
DEFINE_RELAY(relay_pool, pool_alloc, pool_free)
DEFINE_RELAY(relay_kmalloc, kmalloc_alloc, kmalloc_free)

static s64 time_relay(void (*relay)(struct job *job), void *heap)
{
	jobs->load.heap = heap;
	produced = 0;
	consumed = 0;
	return run_jobs(relay, 0, 1, BATCHES * BATCH);
}

/* One CPU allocates, and the other frees. */
void bench_remote(void)
{
	void *pool = heap_open(&with_pool, 0), *nothing = heap_open(&idle_allocator, 0);
	s64 loop = 0, ours = 0, theirs = 0;
	unsigned int turn;

	for (turn = 0; turn < bench_turns; turn++) {
		bench_keep_best(&loop, time_relay(relay_idle, nothing));
		bench_keep_best(&ours, time_relay(relay_pool, pool));
		bench_keep_best(&theirs, time_relay(relay_kmalloc, NULL));
	}
	bench_cost("kpool", ours - loop);
	bench_cost("kmalloc", theirs - loop);
	kpool_destroy(pool);
}

static void fill_job(struct job *job)
{
	load_fill(&job->load);
}

static void churn_job(struct job *job)
{
	load_time(&job->load);
}

static void empty_job(struct job *job)
{
	load_empty(&job->load);
}

/* It runs on one CPU if there is no @second. */
static s64 churn_side_by_side(void *first, void *second)
{
	int cpu, last = second ? 1 : 0;
	s64 cost;

	jobs[0].load.heap = first;
	jobs[1].load.heap = second;
	for (cpu = 0; cpu <= last; cpu++)
		run_jobs(fill_job, cpu, cpu, 1);
	cost = run_jobs(churn_job, 0, last, (last + 1) * jobs->load.shape.steps);
	run_jobs(empty_job, 0, last, 1);
	return cost;
}

/* Two pools share nothing, and so show what the machine allows. The loop is included. */
void bench_parallel(void)
{
	void *pool = heap_open(&with_pool, 0), *other = heap_open(&with_pool, 0);
	s64 alone = 0, together = 0, apart = 0;
	struct shape shape = churn_shape;
	unsigned int turn;

	shape.steps = 500000;
	load_init(&jobs[0].load, &shape, &with_pool, NULL);
	load_init(&jobs[1].load, &shape, &with_pool, NULL);
	/* Both of the host's cores must be free at once, which takes more turns. */
	for (turn = 0; turn < 3 * bench_turns; turn++) {
		load_draw(&jobs[0].load);
		load_draw(&jobs[1].load);
		bench_keep_best(&alone, churn_side_by_side(pool, NULL));
		bench_keep_best(&together, churn_side_by_side(pool, pool));
		bench_keep_best(&apart, churn_side_by_side(pool, other));
	}
	bench_cost("kpool-1cpu", alone);
	bench_cost("kpool-2cpus", together);
	bench_cost("kpool-2pools", apart);
	load_exit(&jobs[0].load);
	load_exit(&jobs[1].load);
	kpool_destroy(other);
	kpool_destroy(pool);
}

/* Every CPU churns through its share of about 1 MiB, and the pool is not trimmed. */
static void spread_over_cpus(u32 largest)
{
	size_t live = bench_sizes_in(SZ_1M / SPREAD_CPUS, 8, largest);
	struct shape shape = { LOOP_CHURN, 8, largest, live, 8192 };
	struct kpool *pool = heap_open(&with_pool, 0);
	int cpu;

	for (cpu = 0; cpu < SPREAD_CPUS; cpu++) {
		load_init(&jobs[cpu].load, &shape, &with_pool, pool);
		load_draw(&jobs[cpu].load);
		run_jobs(fill_job, cpu, cpu, 1);
	}
	run_jobs(churn_job, 0, SPREAD_CPUS - 1, 1);
	bench_row("spread-8..%u", largest);
	bench_figure("kpool", kpool_usage(pool), KIB, "KiB");
	kpool_destroy(pool);
	for (cpu = 0; cpu < SPREAD_CPUS; cpu++)
		load_exit(&jobs[cpu].load);
}

void bench_spread(void)
{
	spread_over_cpus(200);
	spread_over_cpus(1000);
	spread_over_cpus(4096);
}

static int count_workers(void)
{
	struct task_struct *task;
	int count = 0;

	rcu_read_lock();
	for_each_process(task)
		count += !!(task->flags & PF_WQ_WORKER);
	rcu_read_unlock();
	return count;
}

/* Uses each pool once, @rounds times over, and returns the cost of one use. */
static s64 use_pools(void **pools, size_t count, unsigned int rounds, unsigned int ms_between)
{
	u64 start = bench_now();
	unsigned int round;
	size_t i;

	for (round = 0; round < rounds; round++) {
		for (i = 0; i < count; i++)
			pool_free(pools[i], bench_use(pool_alloc(pools[i], HOT_SIZE), HOT_SIZE));
		bench_pause();
		if (ms_between)
			msleep(ms_between);
		bench_resume();
	}
	return bench_since(start, count * rounds);
}

/*
 * A thousand pools are each used ten times a second. That costs more than steady use if their
 * caches are torn down in between. The kernel retires an idle worker only after five minutes, so
 * the workers that it has at the end are the most that it needed.
 */
void bench_many_pools(void)
{
	size_t i, count = 1000;
	void **pools = bench_array(count, sizeof(*pools));
	int workers = count_workers();

	for (i = 0; i < count; i++)
		pools[i] = heap_open(&with_pool, 0);
	use_pools(pools, count, 100, 0);
	bench_cost("kpool-steady", use_pools(pools, count, 100, 0));
	bench_cost("kpool-light", use_pools(pools, count, 100, 100));
	ssleep(30);
	bench_row("many-pools-workers");
	bench_figure("kpool", max(count_workers() - workers, 0), 1, "workers");
	for (i = 0; i < count; i++)
		kpool_destroy(pools[i]);
	bench_array_free(pools);
}
