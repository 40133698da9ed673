// SPDX-License-Identifier: GPL-2.0
/*
 * A torture test. Threads, softirqs and hard interrupts work on one pool, while other threads
 * sweep it, trim it, move its limit, and take CPUs and memory away. The run happens while the
 * module loads, and the load fails if the run does.
 *
 * Cells pass through shared slots, so most are freed on another CPU and in another context.
 * Whoever exchanges a cell out of a slot owns it, and checks its contents. No lock is taken, as
 * one would hide races in the pool.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/jiffies.h>
#include <linux/kpool.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>
#include <linux/srcu.h>

#include "pattern.h"
#include "hoard.h"
#include "compat.h"

static unsigned int seconds = 10;
module_param(seconds, uint, 0444);
MODULE_PARM_DESC(seconds, "The least time to run for; a slow machine may need more (10)");

static unsigned int seed = 1;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seeds every choice but the scheduler's (1)");

/* The pool that everything works on. */
static struct kpool *torture_pool;
static bool failed;
static bool stopping;	/* the run is over, so no chore begins another step */

static void torture_fail(const char *function, const char *condition)
{
	WRITE_ONCE(failed, true);
	pr_err_ratelimited("%s: not true: %s\n", function, condition);
}

/* Fails the run unless @condition holds, and lets it wind down. */
#define verify(condition) ({					\
	bool holds_ = (condition);				\
								\
	if (unlikely(!holds_))					\
		torture_fail(__func__, #condition);		\
	holds_;							\
})

/* Traffic: allocations and frees. A step is safe in any context that its @gfp allows. */

#define SLOTS		2048
#define RCU_SLOTS	64
#define BULK_MAX	24
/* Only this much at each end of a cell is filled, so that the time goes to the pool. */
#define EDGE		256UL

struct cell {
	u32 size;
	u16 tag;
	u16 abandoned;
	u8 body[];
};

/* The last RCU_SLOTS have readers, and their cells are freed after a grace period. */
static struct cell *slots[SLOTS + RCU_SLOTS];
/* Every step is a read-side section: outside one, all live cells are in slots. */
DEFINE_STATIC_SRCU(steps);
static atomic_long_t abandoned;

static size_t pick_size(struct rnd_state *random)
{
	return sizeof(struct cell) - 1 + random_size(random, random_below(random, 16) ? 11 : 18);
}

static void stamp(struct cell *cell, size_t size, struct rnd_state *random)
{
	size_t body = size - sizeof(*cell), edge = min(body, EDGE);

	*cell = (struct cell){ .size = size, .tag = prandom_u32_state(random) };
	pattern_fill(cell->body, edge, cell->tag);
	pattern_fill(cell->body + body - edge, edge, cell->tag);
}

static bool is_intact(const struct cell *cell)
{
	size_t body = cell->size - sizeof(*cell), edge = min(body, EDGE);

	return body <= SZ_256K && pattern_intact(cell->body, edge, cell->tag) &&
	       pattern_intact(cell->body + body - edge, edge, cell->tag);
}

static struct cell *swap_slot(struct rnd_state *random, struct cell *cell)
{
	cell = xchg(&slots[random_below(random, SLOTS)], cell);
	verify(!cell || (is_intact(cell) && !cell->abandoned));
	return cell;
}

static void store(struct rnd_state *random, struct cell *cell)
{
	verify(!kpool_free(torture_pool, swap_slot(random, cell)));
}

static struct cell *new_cell(struct rnd_state *random, gfp_t gfp)
{
	size_t size = pick_size(random), align = KPOOL_MIN_ALIGN;
	struct cell *cell;

	if (!random_below(random, 8))
		gfp |= __GFP_ZERO;
	if (random_below(random, 16)) {
		cell = kpool_alloc(torture_pool, size, gfp);
	} else {
		align <<= random_below(random, 10);
		cell = kpool_alloc_aligned(torture_pool, size, align, gfp);
	}
	if (!cell)
		return NULL;
	verify(IS_ALIGNED((unsigned long)cell, align));
	verify(!want_init_on_alloc(gfp) || !memchr_inv(cell, 0, min(size, EDGE)));
	stamp(cell, size, random);
	return cell;
}

/* Takes the same few cells over and over, so that interrupts hit the caches' fast paths. */
static void spin_on_the_cache(struct rnd_state *random, gfp_t gfp)
{
	unsigned long owner = prandom_u32_state(random), i;

	for (i = 0; i < 32; i++) {
		unsigned long *word = kpool_alloc(torture_pool, 72, gfp);

		if (!word)
			return;
		WRITE_ONCE(*word, owner);
		verify(kpool_cell_size(torture_pool, word) >= 72 && READ_ONCE(*word) == owner);
		verify(!kpool_free(torture_pool, word));
	}
}

static void replace_in_bulk(struct rnd_state *random, gfp_t gfp)
{
	size_t size = sizeof(struct cell) + random_size(random, 12);
	unsigned int count = 1 + random_below(random, BULK_MAX), i;
	void *cells[BULK_MAX];

	if (kpool_alloc_bulk(torture_pool, size, gfp, count, cells))
		return;
	for (i = 0; i < count; i++) {
		stamp(cells[i], size, random);
		cells[i] = swap_slot(random, cells[i]);
	}
	verify(!kpool_free_bulk(torture_pool, count, cells));
}

static void resize(struct rnd_state *random, gfp_t gfp)
{
	struct cell *cell = swap_slot(random, NULL), *moved, was;
	size_t size = pick_size(random);

	if (!cell)
		return;
	was = *cell;
	moved = kpool_realloc(torture_pool, cell, size, gfp);
	if (moved) {
		verify(moved->tag == was.tag && (size < was.size || is_intact(moved)));
		stamp(moved, size, random);
		cell = moved;
	}
	/* It moves to a slot that the collector may have passed. */
	kpool_gc_mark(torture_pool, cell);
	store(random, cell);
}

static void abandon(struct rnd_state *random, gfp_t gfp)
{
	struct cell *cell = swap_slot(random, NULL);

	if (cell) {
		cell->abandoned = true;
		atomic_long_inc(&abandoned);
	}
}

/* The reader frees the cell that it reads, and tempts the pool to hand it out again. */
static void replace_under_rcu(struct rnd_state *random, gfp_t gfp)
{
	struct cell **slot = &slots[SLOTS + random_below(random, RCU_SLOTS)];
	struct cell *cell = new_cell(random, gfp), *seen, was;

	rcu_read_lock();
	seen = READ_ONCE(*slot);
	if (seen)
		was = *seen;
	verify(!kpool_free_rcu(torture_pool, xchg(slot, cell)));
	if (seen) {
		cell = kpool_zalloc(torture_pool, min(was.size, 2048U), GFP_NOWAIT);
		verify(!kpool_free(torture_pool, cell));
		verify(seen->tag == was.tag && seen->size == was.size && is_intact(seen));
	}
	rcu_read_unlock();
}

/* Short-lived arenas share each CPU's spare block. */
static void use_an_arena(struct rnd_state *random, gfp_t gfp)
{
	struct kpool_arena arena;
	struct cell *cells[4];
	unsigned int i;

	kpool_arena_init(&arena, NULL, 0, NULL);
	for (i = 0; i < ARRAY_SIZE(cells); i++) {
		size_t size = sizeof(struct cell) + random_size(random, 12);

		cells[i] = kpool_arena_alloc(&arena, size, gfp);
		if (!cells[i])
			break;
		verify(!want_init_on_alloc(gfp) || !memchr_inv(cells[i], 0, size));
		stamp(cells[i], size, random);
	}
	while (i--)
		verify(is_intact(cells[i]));
	kpool_arena_release(&arena);
}

static void traffic_step(struct rnd_state *random, gfp_t gfp)
{
	static void (*const special[])(struct rnd_state *random, gfp_t gfp) = {
		spin_on_the_cache, replace_in_bulk, resize, abandon, replace_under_rcu,
		use_an_arena,
	};
	unsigned int choice = random_below(random, 4 * ARRAY_SIZE(special));
	int section = srcu_read_lock(&steps);

	if (choice < ARRAY_SIZE(special))
		special[choice](random, gfp);
	else
		store(random, new_cell(random, gfp));
	srcu_read_unlock(&steps, section);
}

static void finalize(void *memory, void *count)
{
	struct cell *cell = memory;

	verify(is_intact(cell) && cell->abandoned);
	cell->abandoned = false;
	++*(long *)count;
}

static void collect_garbage(struct rnd_state *random)
{
	long finalized = 0;
	unsigned int i;

	kpool_gc_begin(torture_pool);
	/* Cells from before the cycle reach their slots. */
	synchronize_srcu(&steps);
	/* A cell may be freed under us; then the mark is refused, or merely spares another. */
	for (i = 0; i < ARRAY_SIZE(slots); i++)
		kpool_gc_mark(torture_pool, READ_ONCE(slots[i]));
	/* Cells that left a slot before we came are freed, marked or abandoned. */
	synchronize_srcu(&steps);
	verify(kpool_gc_sweep(torture_pool, finalize, &finalized) == finalized);
	atomic_long_sub(finalized, &abandoned);
}

static void traffic_finish(void)
{
	unsigned int i;

	collect_garbage(NULL);
	verify(!atomic_long_read(&abandoned));
	for (i = 0; i < ARRAY_SIZE(slots); i++) {
		verify(!slots[i] || is_intact(slots[i]));
		verify(!kpool_free(torture_pool, slots[i]));
	}
}

/* Chores: the pool's slow calls, made while the traffic runs */

#define LIMIT_MAX SZ_32M

static void trim_pool(struct rnd_state *random)
{
	kpool_trim(torture_pool);
}

/* Only this thread sets the limit, so it knows which one is in force. */
static void change_limit(struct rnd_state *random)
{
	static size_t in_force = SIZE_MAX;
	size_t usage = kpool_usage(torture_pool), limit = LIMIT_MAX;
	int err;

	verify(usage <= in_force);
	/* A pool at its limit stops caching, so the limit bites only a quarter of the time. */
	if (jiffies / (HZ / 2) % 4 == 0)
		limit = min_t(size_t, limit, usage - usage / 8 + random_below(random, usage / 4));
	err = kpool_set_limit(torture_pool, limit);
	verify(!err || err == -EBUSY);
	if (!err)
		in_force = limit;
	verify(kpool_usage(torture_pool) <= in_force);
}

static void inspect_pool(struct rnd_state *random)
{
	struct kpool_cell_info cell = {}, last = {};
	struct kpool_chunk_info chunk = {};
	struct kpool_stats stats;

	verify(!kpool_check(torture_pool));
	kpool_stats(torture_pool, &stats);
	verify(stats.usage <= stats.peak && !stats.bad_frees);
	while (kpool_next_chunk(torture_pool, &chunk))
		verify(chunk.used <= chunk.size);
	for (; kpool_next_cell(torture_pool, &cell); last = cell) {
		verify(cell.size && cell.start >= last.start + last.size);
		cond_resched();
	}
}

static void live_a_pools_life(struct rnd_state *random, const struct kpool_config *config)
{
	struct kpool *pool = kpool_create("brief", config);
	unsigned int i;

	if (IS_ERR(pool))
		return;
	verify(kpool_add_chunk(pool, random_size(random, 18), GFP_KERNEL) != -EINVAL);
	for (i = 0; i < 150; i++) {
		gfp_t gfp = i % 2 ? GFP_KERNEL : GFP_NOWAIT;
		void *cell = kpool_alloc(pool, random_size(random, 14), gfp);

		if (i % 3 == 1)
			verify(!kpool_free(pool, cell));
		else if (i % 3 == 2)
			verify(!kpool_free_rcu(pool, cell));
		if (!random_below(random, 1000))
			kpool_free_all(pool);
	}
	kpool_destroy(pool);
}

static void live_an_arenas_life(struct rnd_state *random, const struct kpool_config *config)
{
	struct kpool_arena *arena = kpool_arena_create("brief", config);
	unsigned int i;

	if (IS_ERR(arena))
		return;
	for (i = 1; i <= 400; i++) {
		void *memory = kpool_arena_alloc(arena, random_size(random, 14), GFP_KERNEL);

		if (!memory || i % 100 == 0) {
			kpool_arena_reset(arena);
			/* Gives the readers of /proc time to get into its files. */
			schedule_timeout_uninterruptible(1);
		}
	}
	kpool_arena_destroy(arena);
}

/* Heaps come and go under the shrinker, their own workers, and readers of /proc/kpool. */
static void cycle_heaps(struct rnd_state *random)
{
	const struct kpool_config config = {
		.limit = random_below(random, 2) ? SZ_256K : 0,
		.reserve = random_below(random, 2) ? SZ_32K : 0,
		.keep = random_size(random, 18),
		.cell_unit = KPOOL_MIN_ALIGN << random_below(random, 4),
		.node = random_below(random, nr_node_ids),
		.on_node = true,
	};

	live_a_pools_life(random, &config);
	live_an_arenas_life(random, &config);
}

/* A chore that takes CPUs and memory away from under the pool */

#define HOLD_MS 100

static void unplug_a_cpu(struct rnd_state *random)
{
	unsigned int cpus = num_online_cpus(), cpu;

	if (cpus < 2)
		return;
	/* The boot CPU may not be able to go. */
	cpu = cpumask_nth(1 + random_below(random, cpus - 1), cpu_online_mask);
	if (!verify(!remove_cpu(cpu)))
		return;
	kpool_trim(torture_pool);
	msleep(HOLD_MS);
	verify(!add_cpu(cpu));
}

/* On the way, reclaim calls the shrinker. */
static void exhaust(unsigned int order)
{
	struct hoard hoard;

	hoard_begin(&hoard, order);
	msleep(HOLD_MS);
	hoard_end(&hoard);
}

/* The disturbances take turns, because bringing a CPU up needs memory. */
static void disturb_machine(struct rnd_state *random)
{
	static unsigned int turn;

	switch (turn++ % 3) {
	case 0:
		unplug_a_cpu(random);
		break;
	case 1:
		/* Fragmentation: most of RAM is free, but only in small pieces. */
		exhaust(2);
		break;
	default:
		exhaust(0);
	}
}

/* The threads and interrupts that do all this */

#define STEPS_AN_INTERRUPT	4
#define INTERRUPT_DELAY_NS	(300 * NSEC_PER_USEC)

/* The run lasts until each kind of work has been done @quota times. */
struct duty {
	const char *name;
	long quota;
	void (*step)(struct rnd_state *random);		/* NULL for traffic */
	unsigned int pause_ms;
	atomic_long_t done;
};

enum { IN_THREAD, IN_SOFTIRQ, IN_HARDIRQ, FIRST_CHORE };

static struct duty duties[] = {
	[IN_THREAD] = { "steps in threads", 5000 },
	[IN_SOFTIRQ] = { "softirqs", 50 },
	[IN_HARDIRQ] = { "hard interrupts", 50 },
	{ "sweeps", 2, collect_garbage, 50 },
	{ "trims", 2, trim_pool, 200 },
	{ "limit changes", 5, change_limit, 50 },
	{ "inspections", 2, inspect_pool, 300 },
	{ "heap lifetimes", 2, cycle_heaps, 1 },
	{ "disturbances", 3, disturb_machine, 200 },
};

struct interrupt {
	struct hrtimer timer;
	enum hrtimer_mode mode;
	struct duty *duty;
	struct rnd_state random;
};

struct actor {
	struct task_struct *task;
	struct duty *duty;
	struct rnd_state random;
	struct interrupt soft, hard;
};

static enum hrtimer_restart handle_interrupt(struct hrtimer *timer)
{
	struct interrupt *interrupt = container_of(timer, struct interrupt, timer);
	unsigned int i;

	for (i = 0; i < STEPS_AN_INTERRUPT; i++)
		traffic_step(&interrupt->random, GFP_ATOMIC);
	atomic_long_inc(&interrupt->duty->done);
	return HRTIMER_NORESTART;
}

static void set_up_interrupt(struct actor *actor, struct interrupt *interrupt,
			     enum hrtimer_mode mode, struct duty *duty)
{
	kpool_hrtimer_setup(&interrupt->timer, handle_interrupt, CLOCK_MONOTONIC, mode);
	interrupt->mode = mode;
	interrupt->duty = duty;
	prandom_seed_state(&interrupt->random, prandom_u32_state(&actor->random));
}

/* The thread arms its own interrupts, so they land in its calls and cannot starve it. */
static void arm(struct actor *actor, struct interrupt *interrupt)
{
	if (!hrtimer_active(&interrupt->timer))
		hrtimer_start(&interrupt->timer, random_below(&actor->random, INTERRUPT_DELAY_NS),
			      interrupt->mode);
}

static int make_traffic(void *data)
{
	struct actor *actor = data;
	unsigned int i;

	/* PREEMPT_RT runs both as softirqs; it allows no allocation in a hard interrupt. */
	set_up_interrupt(actor, &actor->soft, HRTIMER_MODE_REL_PINNED_SOFT, &duties[IN_SOFTIRQ]);
	set_up_interrupt(actor, &actor->hard, HRTIMER_MODE_REL_PINNED, &duties[IN_HARDIRQ]);
	/* The chores come first, or a slow machine would never get them done. */
	set_user_nice(current, 10);
	while (!kthread_should_stop()) {
		arm(actor, &actor->soft);
		arm(actor, &actor->hard);
		for (i = 0; i < 16; i++)
			traffic_step(&actor->random, i % 4 ? GFP_KERNEL : GFP_NOWAIT);
		atomic_long_add(i, &actor->duty->done);
		cond_resched();
	}
	hrtimer_cancel(&actor->soft.timer);
	hrtimer_cancel(&actor->hard.timer);
	return 0;
}

static bool quota_met(const struct duty *duty)
{
	return atomic_long_read(&duty->done) >= duty->quota;
}

static int do_chore(void *data)
{
	struct actor *actor = data;
	struct duty *duty = actor->duty;

	while (!kthread_should_stop()) {
		unsigned long start = jiffies, pause = msecs_to_jiffies(duty->pause_ms);

		if (!READ_ONCE(stopping)) {
			duty->step(&actor->random);
			atomic_long_inc(&duty->done);
		}
		/* On a slow machine, the chores would leave the traffic almost no time. */
		if (quota_met(duty) && !quota_met(&duties[IN_THREAD]))
			pause += 8 * (jiffies - start);
		schedule_timeout_interruptible(pause);
	}
	return 0;
}

static void start_actor(struct actor *actor, unsigned int index)
{
	unsigned int duty = FIRST_CHORE + index;

	actor->duty = &duties[duty < ARRAY_SIZE(duties) ? duty : IN_THREAD];
	prandom_seed_state(&actor->random, (u64)seed << 16 | index);
	actor->task = kthread_run(actor->duty->step ? do_chore : make_traffic, actor,
				  "kpool_torture/%u", index);
	verify(!IS_ERR(actor->task));
}

static bool quotas_met(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(duties); i++) {
		if (!quota_met(&duties[i]))
			return false;
	}
	return true;
}

static void run(struct actor *actors, unsigned int count)
{
	unsigned long end = jiffies + (unsigned long)seconds * HZ;
	unsigned int i;

	for (i = 0; i < count; i++)
		start_actor(&actors[i], i);
	while (!READ_ONCE(failed) && (time_before(jiffies, end) || !quotas_met())) {
		if (!verify(!msleep_interruptible(100)))
			break;
	}
	WRITE_ONCE(stopping, true);
	/* The traffic stops first, as it slows the chores down. */
	while (count--) {
		if (!IS_ERR(actors[count].task))
			kthread_stop(actors[count].task);
	}
}

static void check_and_report(size_t empty_usage)
{
	struct kpool_stats stats;
	unsigned int i;

	verify(!kpool_check(torture_pool));
	traffic_finish();
	kpool_trim(torture_pool);
	kpool_stats(torture_pool, &stats);
	verify(!stats.cells && !stats.in_use && !stats.bad_frees);
	verify(!stats.chunks && stats.usage == empty_usage);
	verify(!kpool_check(torture_pool));

	for (i = 0; i < ARRAY_SIZE(duties); i++)
		pr_info("%ld %s\n", atomic_long_read(&duties[i].done), duties[i].name);
	pr_info("%lu refusals, a peak of %zu KiB, seed %u\n", stats.failures, stats.peak / SZ_1K,
		seed);
}

static int __init torture_init(void)
{
	/* There is one thread more than CPUs, so that some are preempted and migrate. */
	unsigned int count = ARRAY_SIZE(duties) - FIRST_CHORE + num_online_cpus() + 1;
	struct actor *actors = kcalloc(count, sizeof(*actors), GFP_KERNEL);
	size_t empty_usage;

	if (!actors)
		return -ENOMEM;
	torture_pool = kpool_create("torture", NULL);
	if (verify(!IS_ERR(torture_pool))) {
		empty_usage = kpool_usage(torture_pool);
		run(actors, count);
		check_and_report(empty_usage);
		kpool_destroy(torture_pool);
	}
	kfree(actors);
	return failed ? -EUCLEAN : 0;
}

static void __exit torture_exit(void)
{
}

module_init(torture_init);
module_exit(torture_exit);

MODULE_DESCRIPTION("A torture test for kpool");
MODULE_LICENSE("GPL");
