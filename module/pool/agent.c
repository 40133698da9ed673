// SPDX-License-Identifier: GPL-2.0
/*
 * The calls of <linux/kpool.h> on a pool that a driver shares. The driver is one of
 * the pool's owners, and may use only the cells that have its tag. What the pool cannot
 * do by itself, such as finding room among the device's heaps, goes to its agent.
 *
 * The books have the window's addresses, and the driver has pointers. The distance
 * between the two, the shift, is the same throughout a chunk. Going from a pointer to
 * an address takes a guess at the shift, which is then checked against the books. The
 * first guess is the last shift that this CPU saw, and the second is the agent's. No
 * cell is ever read, so nothing that a process writes can mislead these calls.
 *
 * Only the driver uses the CPUs' caches, so every cached cell has its tag. The fast
 * paths here work on a cache under that CPU's own lock; cache.c says why. They turn
 * interrupts off before they choose the CPU, so a holder of the pool's lock can work
 * on its own CPU's cache without that lock.
 */
#include "pool.h"

/* The driver's bytes are counted on each CPU, so that CPUs share no cache line for it. */
static __always_inline void count_drivers_bytes(struct kpool *pool, long bytes)
{
	this_cpu_add(pool->cpus->drivers_bytes, bytes);
}

long kpool_agent_bytes(struct kpool *pool)
{
	long bytes = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		bytes += READ_ONCE(per_cpu_ptr(pool->cpus, cpu)->drivers_bytes);
	return bytes;
}

/* From pointers to addresses */

/* With preemption off. It finds no large cell, and may miss others, but always sets the extent. */
static __always_inline bool peek_at_cell(struct kpool *pool, const void *pointer,
					 unsigned long shift, struct kpool_cell *cell,
					 unsigned long *class)
{
	const struct kpool_shape *shape;
	const struct kpool_claim *claim;
	unsigned long offset;
	const u8 *state;

	cell->extent = kpool_map_peek(&pool->map, (unsigned long)pointer - shift, &offset);
	if (unlikely(!cell->extent))
		return false;
	*class = kpool_peek_class(cell->extent);
	if (unlikely(*class >= KPOOL_CLASSES) ||
	    !kpool_cell_index(offset, cell->extent->reciprocal, &cell->index))
		return false;
	shape = pool->runs.shapes + *class;
	claim = (void *)cell->extent->words + shape->states_size;
	state = kpool_cell_state(*cell);
	/* Pairs with kpool_run_take(). The tag of a cell that is not live means nothing. */
	if (unlikely(smp_load_acquire(state) != KPOOL_LIVE))
		return false;
	/* Pairs with claim_slots(): another's cell may have been freed and cached just now. */
	return likely(smp_load_acquire(&claim->tags[cell->index]) == pool->agent->owner->tag &&
		      READ_ONCE(*state) == KPOOL_LIVE &&
		      *kpool_run_shift(shape, cell->extent) == shift);
}

static unsigned long guess_shift(struct kpool *pool, const void *pointer)
{
	unsigned long shift = (unsigned long)pointer -
			      pool->agent->calls->guess_address(pool->agent, pointer);

	this_cpu_write(pool->cpus->shift, shift);
	return shift;
}

/* A page can have several kernel addresses, but only from its chunk's does a cell run on. */
static __always_inline bool find_by_shift(struct kpool *pool, const void *pointer,
					  unsigned long shift, struct kpool_cell *cell)
{
	unsigned long address = (unsigned long)pointer - shift;

	return kpool_cell_find(pool, address, cell) &&
	       READ_ONCE(*kpool_cell_tag(pool, *cell)) == pool->agent->owner->tag &&
	       kpool_pointer_to(pool, address) == pointer;
}

static bool find_drivers_cell(struct kpool *pool, const void *pointer, struct kpool_cell *cell)
{
	lockdep_assert_held(&pool->lock);
	return likely(find_by_shift(pool, pointer, this_cpu_read(pool->cpus->shift), cell)) ||
	       find_by_shift(pool, pointer, guess_shift(pool, pointer), cell);
}

/* Returns the size of the driver's cell at @pointer, and sets its address; or returns 0. */
static __always_inline size_t look_up_drivers_cell(struct kpool *pool, const void *pointer,
						   unsigned long *address)
{
	unsigned long class, shift = this_cpu_read(pool->cpus->shift);
	struct kpool_cell cell;
	size_t size;

	preempt_disable();
	size = peek_at_cell(pool, pointer, shift, &cell, &class) ? kpool_class_size(class) : 0;
	preempt_enable();
	*address = (unsigned long)pointer - shift;
	if (likely(size))
		return size;

	kpool_lock(pool);
	if (find_drivers_cell(pool, pointer, &cell)) {
		size = kpool_extent_cell_size(cell.extent);
		*address = kpool_cell_address(cell);
	}
	kpool_unlock(pool);
	return size;
}

unsigned long kpool_agent_address(struct kpool *pool, const void *cell)
{
	unsigned long address;

	return look_up_drivers_cell(pool, cell, &address) ? address : 0;
}

static size_t shared_cell_size(struct kpool *pool, const void *cell)
{
	unsigned long address;

	return look_up_drivers_cell(pool, cell, &address);
}

/* Allocating */

static __always_inline void *take_from_cache(struct kpool *pool, unsigned long class)
{
	struct kpool_magazine *magazine;
	struct kpool_cpu *cpu;
	unsigned long flags;
	void *cell = NULL;

	local_irq_save(flags);
	cpu = this_cpu_ptr(pool->cpus);
	raw_spin_lock(&cpu->lock);
	magazine = cpu->hook->magazines + class;
	if (likely(magazine->top != magazine->bottom)) {
		const struct kpool_slot *slot = --magazine->top;
		size_t index = slot->state - kpool_extent_states(slot->run);

		cell = (void *)(slot->run->start + index * kpool_class_size(class) +
				*kpool_run_shift(pool->runs.shapes + class, slot->run));
		WRITE_ONCE(*slot->state, KPOOL_LIVE);
		WRITE_ONCE(cpu->hook->idle, false);
	}
	raw_spin_unlock_irqrestore(&cpu->lock, flags);
	return cell;
}

/* Takes a cell from the runs at hand, and fills this CPU's cache from them too. */
static void *take_from_runs(struct kpool *pool, unsigned long class)
{
	struct kpool_owner *owner = pool->agent->owner;
	struct kpool_cell taken;
	bool equip = false;
	void *cell = NULL;

	kpool_lock(pool);
	taken.extent = kpool_run_at_hand(&pool->runs, class, &owner->shelf);
	if (taken.extent) {
		taken.index = kpool_run_pick(taken.extent);
		WRITE_ONCE(*kpool_cell_tag(pool, taken), owner->tag);
		kpool_run_take(&pool->runs, taken.extent, taken.index);
		cell = (void *)(kpool_cell_address(taken) +
				*kpool_run_shift(pool->runs.shapes + class, taken.extent));
		equip = kpool_cache_refill(pool, class, &owner->shelf);
	}
	kpool_unlock(pool);
	if (equip)
		kpool_cache_equip(pool, class);
	return cell;
}

/* Returns false if the request is for the agent alone, which looks for memory errors. */
static __always_inline bool class_for_driver(struct kpool *pool, size_t size, size_t align,
					     unsigned long *class)
{
	return kpool_run_class(pool, size, max(align, pool->agent->unit), class) &&
	       !READ_ONCE(*pool->agent->damaged);
}

static __always_inline void *hand_to_driver(struct kpool *pool, void *cell, size_t size, gfp_t gfp)
{
	count_drivers_bytes(pool, size);
	if (gfp & __GFP_ZERO)
		kpool_zero((unsigned long)cell, size, gfp);
	return cell;
}

/* @size is valid. The caller counts a refusal. */
static void *take_for_driver(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	struct kpool_agent *agent = pool->agent;
	unsigned long class;
	void *cell;

	cell = class_for_driver(pool, size, align, &class) ? take_from_runs(pool, class) : NULL;
	if (cell)
		return hand_to_driver(pool, cell, kpool_class_size(class), gfp);
	/* No allocation takes from the caches any more, so nothing should lie in them. */
	if (READ_ONCE(*agent->damaged) && !xchg(&agent->uncached, 1))
		kpool_caches_suspend(pool);
	size = ALIGN(size, agent->unit);
	cell = agent->calls->alloc(agent, &size, max(align, agent->unit), gfp);
	return cell ? hand_to_driver(pool, cell, size, gfp) : NULL;
}

static noinline void *take_or_refuse(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	void *cell;

	if (!size)
		return ZERO_SIZE_PTR;
	cell = size <= KPOOL_SIZE_MAX ? take_for_driver(pool, size, gfp, align) : NULL;
	if (!cell)
		kpool_refuse(pool, size);
	return cell;
}

static void *shared_alloc(struct kpool *pool, size_t size, gfp_t gfp, size_t align)
{
	unsigned long class;
	void *cell;

	__kpool_might_alloc(gfp);
	cell = class_for_driver(pool, size, align, &class) ? take_from_cache(pool, class) : NULL;
	if (unlikely(!cell))
		return take_or_refuse(pool, size, gfp, align);
	return hand_to_driver(pool, cell, kpool_class_size(class), gfp);
}

/* Freeing */

enum outcome { CACHED, UNCACHED, WRONG_SHIFT };

static __always_inline enum outcome put_in_cache(struct kpool *pool, const void *pointer)
{
	enum outcome outcome = UNCACHED;
	unsigned long flags, class;
	struct kpool_cell cell;
	struct kpool_cpu *cpu;

	local_irq_save(flags);
	cpu = this_cpu_ptr(pool->cpus);
	if (peek_at_cell(pool, pointer, cpu->shift, &cell, &class)) {
		struct kpool_magazine *magazine;

		raw_spin_lock(&cpu->lock);
		magazine = cpu->hook->magazines + class;
		if (likely(magazine->top != magazine->end && !READ_ONCE(pool->suspensions))) {
			kpool_slot_fill_owned(cpu, magazine->top++, cell);
			WRITE_ONCE(cpu->hook->idle, false);
			count_drivers_bytes(pool, -kpool_class_size(class));
			outcome = CACHED;
		}
		raw_spin_unlock(&cpu->lock);
	} else if (!cell.extent) {
		outcome = WRONG_SHIFT;
	}
	local_irq_restore(flags);
	return outcome;
}

static noinline int free_drivers_cell(struct kpool *pool, const void *pointer, bool after_rcu)
{
	struct kpool_cell cell;

	kpool_lock(pool);
	if (!find_drivers_cell(pool, pointer, &cell)) {
		kpool_unlock(pool);
		if (ZERO_OR_NULL_PTR(pointer))
			return 0;
		kpool_note_bad_free(pool);
		return -EINVAL;
	}
	count_drivers_bytes(pool, -kpool_extent_cell_size(cell.extent));
	if (after_rcu)
		kpool_defer_and_unlock(pool, cell);
	else
		kpool_free_and_unlock(pool, cell);
	pool->agent->calls->note_free(pool->agent);
	return 0;
}

static noinline int guess_and_free(struct kpool *pool, const void *cell)
{
	if (ZERO_OR_NULL_PTR(cell))
		return 0;
	guess_shift(pool, cell);
	return put_in_cache(pool, cell) == CACHED ? 0 : free_drivers_cell(pool, cell, false);
}

/* A process that waits for memory has turned the caches off, so caching need not wake it. */
static int shared_free(struct kpool *pool, const void *cell)
{
	enum outcome outcome = put_in_cache(pool, cell);

	if (likely(outcome == CACHED))
		return 0;
	return outcome == UNCACHED ? free_drivers_cell(pool, cell, false) :
				     guess_and_free(pool, cell);
}

static int shared_free_rcu(struct kpool *pool, const void *cell)
{
	return free_drivers_cell(pool, cell, true);
}

static bool free_if_drivers(void *arg, unsigned long start, size_t size)
{
	struct kpool *pool = arg;

	if (kpool_owned_free(pool, start, pool->agent->owner->tag) > 0)
		count_drivers_bytes(pool, -size);
	return true;
}

static void shared_free_all(struct kpool *pool)
{
	kpool_owned_walk(pool, pool->agent->owner->tag, 0, free_if_drivers, pool);
	pool->agent->calls->note_free(pool->agent);
}

/* Resizing */

static bool grow_drivers_cell(struct kpool *pool, const void *cell, size_t old, size_t size,
			      gfp_t gfp)
{
	struct kpool_agent *agent = pool->agent;
	ssize_t grown;

	/* The space behind the cell might hold a poisoned page. */
	if (old <= KPOOL_FRAME || READ_ONCE(*agent->damaged))
		return false;
	/* A chunk that is mapped cannot be extended, so there is nothing to sleep for. */
	grown = kpool_owned_grow(pool, kpool_agent_address(pool, cell), agent->owner->tag,
				 ALIGN(size, agent->unit), GFP_NOWAIT);
	if (grown < 0)
		return false;
	hand_to_driver(pool, (void *)cell + old, grown - old, gfp);
	return true;
}

static void *shared_resize(struct kpool *pool, const void *cell, size_t old, size_t size, gfp_t gfp)
{
	size_t ample = size > old ? kpool_with_headroom(pool, old, size, size) : size;
	void *moved = NULL;

	if (size > old && grow_drivers_cell(pool, cell, old, size, gfp))
		return (void *)cell;
	if (size > old || size <= old / 2)
		moved = take_for_driver(pool, ample, gfp, kpool_natural_align(ample, 1));
	if (!moved && ample > size)
		moved = take_for_driver(pool, size, gfp, kpool_natural_align(size, 1));
	if (moved) {
		memcpy(moved, cell, min(old, size));
		kpool_free(pool, cell);
	}
	if (moved || size > old)
		return moved;
	if (gfp & __GFP_ZERO)
		kpool_zero((unsigned long)cell + size, old - size, gfp);
	return (void *)cell;
}

/* The whole pool */

static void shared_trim(struct kpool *pool)
{
	pool->agent->calls->trim(pool->agent);
}

static int shared_set_limit(struct kpool *pool, size_t limit)
{
	return pool->agent->calls->set_limit(pool->agent, limit);
}

/* The pool may live on for processes, which have no use for what the driver set aside. */
static void shared_destroy(struct kpool *pool)
{
	struct kpool_agent *agent = pool->agent;

	agent->calls->quiesce(agent);
	kpool_report_leaks(pool);
	kpool_reserve_give_up(pool);
	kpool_chunks_dismiss(pool, KPOOL_ADDED);
	mutex_lock(&pool->maintenance);
	kpool_deferred_flush(pool, true);
	kpool_caches_drain(pool, true);
	mutex_unlock(&pool->maintenance);
	pool->report_leaks = false;
	pool->calls = &kpool_direct_calls;
	pool->agent = NULL;
	agent->calls->leave(agent);
}

static const struct kpool_calls shared_calls = {
	.alloc = shared_alloc,
	.resize = shared_resize,
	.cell_size = shared_cell_size,
	.free = shared_free,
	.free_rcu = shared_free_rcu,
	.free_all = shared_free_all,
	.trim = shared_trim,
	.set_limit = shared_set_limit,
	.destroy = shared_destroy,
};

void kpool_set_agent(struct kpool *pool, struct kpool_agent *agent)
{
	pool->agent = agent;
	pool->calls = &shared_calls;
}

struct kpool_agent *kpool_agent_of(const struct kpool *pool)
{
	return IS_ERR_OR_NULL(pool) ? NULL : pool->agent;
}
