// SPDX-License-Identifier: MIT
/*
 * Filling and draining the threads' caches, and deciding how much they may hold.
 * cache.h explains how a cache is shared; its lock covers all that is done to it here.
 *
 * A process can go idle at any moment, and nobody else can drain its caches. One cached
 * cell can pin a whole page, so stacks are bounded by pages and not only by bytes. A
 * stack starts with no places, and tries to double its depth at each miss. Its places
 * come from two funds:
 *
 * - A stack is lent one place for every two live cells of its class. Its thread cannot free
 *   those cells without overflowing the stack, and each overflow takes back part of the
 *   loan. If other threads free them instead, those threads end the loan by a drain.
 * - A stack buys its other places from the handle's budget. Each class is charged for the
 *   pages that cells in its bought places could pin, but never for more pages than all of
 *   its cells lie in. So a process that has freed everything pins about its budget. The
 *   budget falls as the heap gains handles.
 *
 * Beside that, the bytes in a handle's caches stay within its share of the heap's free
 * room, so caches shrink as the heap fills, and do not vanish at some threshold.
 */
#include <linux/membarrier.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cache.h"

#define STACK_BYTES_MAX (1 << 20)
#define BUDGET_MAX (4 << 20)
/* A lone handle's budget is the first fraction of the limit, and one in a crowd has the second. */
#define BUDGET_DIVISOR_ALONE 16
#define BUDGET_DIVISOR_CROWDED 1024
/* Smaller loans are not worth a recall. */
#define RECALL_MIN (1 << 20)
/* A stack starves if it cannot grow to this depth. So many misses of such stacks cause a drain. */
#define STARVED_DEPTH 16
#define STARVED_MISSES 512
/* After so many refills in a row, a stack is filled to its depth and not just half way. */
#define ONE_WAY_REFILLS 8
/* The heap is looked at each time this fraction of the limit has moved, or after so many calls. */
#define CREDIT_DIVISOR 64
#define CALLS_PER_LOOK 64

/* Stands in for a cache that does not exist, so that the fast paths need no test. */
static struct cache no_cache = { .floor = { [0 ... CLASSES - 1] = UINTPTR_MAX } };

static size_t stack_capacity(unsigned int cls)
{
	return min_size(STACK_BYTES_MAX / class_size(cls), STACK_MAX);
}

static size_t cache_mapping_size(void)
{
	size_t size = sizeof(struct cache);

	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++)
		size += stack_capacity(cls) * PLACE;
	return size;
}

/* A pop that is failing has the top below the bottom for a moment. */
static size_t stack_height(const struct cache *cache, unsigned int cls)
{
	long height = load_acquire(cache->top[cls]) - cache->stacks[cls].bottom;

	return height > 0 ? height / PLACE : 0;
}

/* Gives the @count oldest cells of a stack to the kernel. The caller adjusts the stack. */
static void return_oldest(struct kpool *pool, struct cache *cache, unsigned int cls, size_t count)
{
	struct stack *stack = &cache->stacks[cls];
	const struct cached_cell *oldest = cell_at(stack->bottom);
	uint64_t offsets[STACK_MAX];

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		offsets[i] = offset_of(pool, oldest[i].cell);
	libkpool_books_remove(&pool->books, cls, offsets, count);
	return_cells(pool, offsets, count);
	stack->taken = excess(stack->taken, count);
}

/* The cache is closed, and its owner has either closed it or been fenced since. */
static void empty_cache(struct kpool *pool, struct cache *cache)
{
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++) {
		size_t height = stack_height(cache, cls);

		return_oldest(pool, cache, cls, height);
		cache->stacks[cls].bottom += height * PLACE;
	}
}

static void open_cache(struct kpool *pool, struct cache *cache)
{
	uintptr_t first = (uintptr_t)cache->places;

	empty_cache(pool, cache);
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++) {
		cache->stacks[cls].bottom = first;
		WRITE_ONCE(cache->top[cls], first);
		WRITE_ONCE(cache->floor[cls], first);
		first += stack_capacity(cls) * PLACE;
	}
	cache->open = true;
	pool->allowance.open_caches++;
}

/*
 * Estimates the frames that the cells of a class will lie in, once a stack has taken @more
 * from the kernel. It counts one new frame for each cell_reach() of their bytes.
 */
static size_t frames_with(const struct kpool *pool, unsigned int cls, size_t more)
{
	return READ_ONCE(pool->books.frames[cls]) + 1 +
	       more * pool->size_by_class[cls] / cell_reach(&pool->books, cls);
}

/* Gives a stack its new depth, as the sum of the places that it bought and borrowed. */
static void fund_stack(struct kpool *pool, struct cache *cache, unsigned int cls, size_t bought,
		       size_t borrowed)
{
	struct allowance *allowance = &pool->allowance;
	struct stack *stack = &cache->stacks[cls];
	size_t reach = cell_reach(&pool->books, cls), depth = bought + borrowed;
	size_t more_bytes = (depth - stack->depth) * pool->size_by_class[cls];
	size_t more_lent = (borrowed - (stack->depth - stack->bought)) * reach;
	size_t charge;

	/* Threads share these, and most misses change none of them. */
	if (more_bytes)
		allowance->bytes += more_bytes;
	if (more_lent)
		allowance->lent += more_lent;
	if (bought != stack->bought)
		allowance->bought[cls] += bought - stack->bought;
	charge = min_size(allowance->bought[cls], frames_with(pool, cls, bought)) * reach;
	if (charge != allowance->charges[cls])
		allowance->charged += charge - atomic_exchange(&allowance->charges[cls], charge);

	cache->bytes += more_bytes;
	cache->lent += more_lent;
	stack->depth = depth;
	stack->bought = bought;
	WRITE_ONCE(cache->ceiling[cls], depth ? stack->bottom + depth * PLACE : 0);
}

static void close_cache(struct kpool *pool, struct cache *cache)
{
	if (!cache->open)
		return;
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++) {
		WRITE_ONCE(cache->floor[cls], UINTPTR_MAX);
		if (cache->stacks[cls].depth)
			fund_stack(pool, cache, cls, 0, 0);
	}
	cache->open = false;
	pool->allowance.open_caches--;
}

/* A cache stays with its slot until the handle is closed, so a drainer can always look at it. */
static noinline struct cache *create_cache(struct kpool *pool, size_t slot)
{
	size_t size = cache_mapping_size();
	struct cache *cache =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (cache == MAP_FAILED)
		return NULL;
	if (madvise(cache, size, MADV_WIPEONFORK)) {
		munmap(cache, size);
		return NULL;
	}
	/* Many threads' caches lie side by side, and are sparse. */
	madvise(cache, size, MADV_NOHUGEPAGE);
	store_release(pool->caches[slot], cache);
	return cache;
}

/* The caller's cache, locked and open; or NULL if cells of @cls are not to be cached now. */
static struct cache *lock_own_cache(struct kpool *pool, unsigned int cls)
{
	struct cache *cache = own_cache(pool);

	if (READ_ONCE(*pool->damaged)) {
		libkpool_cache_drain(pool, libkpool_slot);
		return NULL;
	}
	if (cls == CLASS_LARGE ||
	    2 * class_size(cls) > min_size(pool->cache_size, pool->allowance.room))
		return NULL;
	if (cache == &no_cache) {
		size_t slot = libkpool_claim_slot();

		if (!slot)
			return NULL;
		cache = own_cache(pool);
		if (cache == &no_cache && !(cache = create_cache(pool, slot)))
			return NULL;
	}
	pthread_mutex_lock(&cache->lock);
	if (!cache->open)
		open_cache(pool, cache);
	return cache;
}

/* The live cells that a stack may borrow against: those its thread took, or an even share. */
static size_t security_for_loan(struct kpool *pool, struct cache *cache, unsigned int cls)
{
	size_t cells = READ_ONCE(pool->books.cells[cls]);
	size_t share = max_size(cache->stacks[cls].taken, cells / pool->allowance.open_caches);

	return excess(min_size(share, cells), stack_height(cache, cls));
}

/* How many of @wanted places a stack can buy. It keeps what it has, unless the budget is blown. */
static size_t affordable_places(struct kpool *pool, const struct stack *stack, unsigned int cls,
				size_t wanted)
{
	struct allowance *allowance = &pool->allowance;
	size_t budget = allowance->budget, charged = allowance->charged;
	size_t frames = excess(budget, excess(charged, allowance->charges[cls])) /
			cell_reach(&pool->books, cls);
	size_t places = excess(frames, allowance->bought[cls] - stack->bought);

	if (frames_with(pool, cls, wanted) <= frames)
		return wanted;
	if (charged <= budget + budget / 8)
		places = max_size(places, stack->bought);
	return min_size(places, wanted);
}

/* After a miss, a stack gets twice its depth if it can. It may also get less than it had. */
static size_t resize_stack(struct kpool *pool, struct cache *cache, unsigned int cls)
{
	struct allowance *allowance = &pool->allowance;
	const struct stack *stack = &cache->stacks[cls];
	size_t size = pool->size_by_class[cls];
	size_t bytes = min_size(pool->cache_size, allowance->room / allowance->open_caches);
	size_t wanted = min_size(max_size(2 * stack->depth, 1), stack_capacity(cls));
	size_t depth, borrowed;

	bytes = min_size(bytes / 2, excess(bytes, cache->bytes - stack->depth * size));
	depth = min_size(wanted, bytes / size);
	borrowed = min_size(depth, security_for_loan(pool, cache, cls) / 2);
	fund_stack(pool, cache, cls, affordable_places(pool, stack, cls, depth - borrowed),
		   borrowed);
	if (stack->depth < min_size(wanted, STARVED_DEPTH))
		allowance->starved++;
	return stack->depth;
}

/* Cuts a stack down to @height. The oldest cells go, being the coldest. */
static void lower_stack(struct kpool *pool, struct cache *cache, unsigned int cls, size_t height)
{
	struct cached_cell *oldest = cell_at(cache->stacks[cls].bottom);
	size_t going = excess(stack_height(cache, cls), height);

	if (!going)
		return;
	return_oldest(pool, cache, cls, going);
	memmove(oldest, oldest + going, height * PLACE);
	WRITE_ONCE(cache->top[cls], cache->top[cls] - going * PLACE);
}

/* The stack is empty. Returns how many cells it got, which near the limit may be none. */
static size_t fill_stack(struct kpool *pool, struct cache *cache, unsigned int cls, size_t count)
{
	struct stack *stack = &cache->stacks[cls];
	struct cached_cell *places = cell_at(stack->bottom);
	union record *records[STACK_MAX];
	uint64_t offsets[STACK_MAX];
	size_t granted = take_cells(pool, cls, max_size(stack->align, STEP), offsets, count);

	if (!granted)
		return 0;
	count = libkpool_books_add(&pool->books, cls, offsets, granted, records);
	return_cells(pool, offsets + count, granted - count);
	for (size_t i = 0; i < count; i++)
		places[i] = (struct cached_cell){ pool->head.base + offsets[i], records[i] };
	WRITE_ONCE(cache->top[cls], stack->bottom + count * PLACE);
	stack->taken += count;
	return count;
}

/* Whether the program has freed much of what other threads' stacks borrowed against. */
static bool loans_are_due(struct kpool *pool, size_t own_loans)
{
	struct allowance *allowance = &pool->allowance;
	size_t reach = READ_ONCE(pool->books.reach), peak = allowance->peak_reach;
	size_t loans = excess(allowance->lent, own_loans);

	if (reach > peak)
		atomic_store_explicit(&allowance->peak_reach, reach, memory_order_relaxed);
	return loans > RECALL_MIN && loans > reach / 4 && reach < peak - peak / 4 &&
	       READ_ONCE(pool->books.footprint) > allowance->budget;
}

/* A drain follows if the funds need it. It frees all places for the stacks that are busy now. */
static void unlock_own_cache(struct kpool *pool, struct cache *cache)
{
	struct allowance *allowance = &pool->allowance;
	/* A class's charge rises with its frames, and an idle thread's stacks never shrink. */
	bool drain = loans_are_due(pool, cache->lent) ||
		     allowance->charged > allowance->budget * 3 / 2 ||
		     allowance->starved > STARVED_MISSES * allowance->open_caches;

	pthread_mutex_unlock(&cache->lock);
	if (drain)
		libkpool_caches_drain(pool);
}

void *libkpool_cache_refill(struct kpool *pool, unsigned int cls, size_t align)
{
	struct cache *cache = lock_own_cache(pool, cls);
	void *cell = NULL;
	size_t depth, filled;

	if (!cache)
		return NULL;
	cache->stacks[cls].align = max_size(cache->stacks[cls].align, align);
	/* Any cells that are here were not aligned well enough. */
	lower_stack(pool, cache, cls, 0);
	depth = resize_stack(pool, cache, cls);
	if (++cache->stacks[cls].refills <= ONE_WAY_REFILLS)
		depth = (depth + 1) / 2;
	filled = fill_stack(pool, cache, cls, depth);
	cache_pop(cache, cls, 0, 0, &cell);
	unlock_own_cache(pool, cache);
	if (filled)
		libkpool_caches_note_traffic(pool, filled * class_size(cls));
	return cell;
}

bool libkpool_cache_flush(struct kpool *pool, unsigned int cls, void *cell, union record *record)
{
	struct cache *cache = lock_own_cache(pool, cls);
	size_t depth;
	bool pushed;

	if (!cache)
		return false;
	depth = resize_stack(pool, cache, cls);
	cache->stacks[cls].refills = 0;
	lower_stack(pool, cache, cls, depth / 2);
	pushed = cache_push(cache, cls, cell, record);
	unlock_own_cache(pool, cache);
	if (pushed)
		libkpool_caches_note_traffic(pool, 0);
	return pushed;
}

static bool fence_other_threads(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) &&
	       !syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static bool looks_empty(const struct cache *cache)
{
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++) {
		if (stack_height(cache, cls))
			return false;
	}
	return true;
}

bool libkpool_caches_have(struct kpool *pool, const void *cell, size_t size)
{
	unsigned int cls = class_of(pool, size);
	bool found = false;

	for (size_t slot = 1; !found && slot < libkpool_slot_end(); slot++) {
		struct cache *cache = load_acquire(pool->caches[slot]);

		if (cache == &no_cache)
			continue;
		pthread_mutex_lock(&cache->lock);
		for (size_t i = stack_height(cache, cls); !found && i--;)
			found = READ_ONCE(cell_at(cache->stacks[cls].bottom)[i].cell) == cell;
		pthread_mutex_unlock(&cache->lock);
	}
	return found;
}

void libkpool_cache_drain(struct kpool *pool, size_t slot)
{
	struct cache *cache = load_acquire(pool->caches[slot]);

	if (cache == &no_cache)
		return;
	pthread_mutex_lock(&cache->lock);
	close_cache(pool, cache);
	/* Where a sandbox forbids the fence, the owner empties the cache when it reopens it. */
	if (!looks_empty(cache) && (slot == libkpool_slot || fence_other_threads()))
		empty_cache(pool, cache);
	pthread_mutex_unlock(&cache->lock);
}

void libkpool_caches_drain(struct kpool *pool)
{
	pool->allowance.starved = 0;
	pool->allowance.peak_reach = 0;
	for (size_t slot = 1; slot < libkpool_slot_end(); slot++)
		libkpool_cache_drain(pool, slot);
	libkpool_stocks_drain(pool);
}

void libkpool_caches_reclaim(struct kpool *pool)
{
	pool->allowance.credit = pool->limit / CREDIT_DIVISOR;
	pool->allowance.room = 0;
	libkpool_caches_drain(pool);
}

/* Between them, the caches of all handles may take half of what is free. */
static void set_allowance(struct kpool *pool, const struct kpool_ioc_info *info)
{
	size_t handles = info->handles ?: 1;
	/* The kernel's room alone would leave out the reserve, and the free space in chunks. */
	uint64_t unused = excess(info->usage, info->in_use);
	/* But that space may be of no use, so it does not count while others are being refused. */
	bool refusing = atomic_exchange(&pool->allowance.failures, info->failures) !=
			(size_t)info->failures;
	size_t room = (size_t)(info->room + (refusing ? 0 : unused)) / 2 / handles;
	size_t budget = max_size(pool->limit / BUDGET_DIVISOR_ALONE / (2 * handles - 1),
				 pool->limit / BUDGET_DIVISOR_CROWDED);

	pool->allowance.usage = (size_t)info->usage;
	pool->allowance.room = room;
	pool->allowance.budget = min_size(min_size(budget, BUDGET_MAX), room);
}

noinline void libkpool_look_at_heap(struct kpool *pool)
{
	struct allowance *allowance = &pool->allowance;
	struct kpool_ioc_info info;

	allowance->credit = pool->limit / CREDIT_DIVISOR;
	if (kpool_info(pool, &info))
		return;
	pool->limit = info.limit;
	set_allowance(pool, &info);
	if (allowance->charged > 2 * allowance->budget || allowance->bytes > 2 * allowance->room ||
	    libkpool_stocks_reach(pool) > 4 * allowance->budget)
		libkpool_caches_drain(pool);
}

void libkpool_caches_note_traffic(struct kpool *pool, size_t bytes)
{
	long cost = pool->limit / CREDIT_DIVISOR / CALLS_PER_LOOK;

	/* Even CALLS_PER_LOOK calls of a smaller size cannot use up the room. */
	if (bytes > pool->allowance.room / CALLS_PER_LOOK)
		cost += bytes;
	if (atomic_fetch_sub_explicit(&pool->allowance.credit, cost, memory_order_relaxed) > cost)
		return;
	/* A handle that caches nothing can put the look off until it has a smaller cell. */
	if (bytes > CLASS_SIZE_MAX && !pool->allowance.bytes && !libkpool_stocks_reach(pool))
		atomic_store_explicit(&pool->allowance.credit, 0, memory_order_relaxed);
	else
		libkpool_look_at_heap(pool);
}

void libkpool_caches_init(struct kpool *pool, const struct kpool_ioc_info *info)
{
	for (size_t slot = 0; slot < KPOOL__THREADS; slot++)
		pool->caches[slot] = &no_cache;
	for (unsigned int cls = CLASS_FIRST; cls <= CLASS_LAST; cls++) {
		size_t below = class_size(cls - 1), size = class_size(cls);

		pool->size_by_class[cls] = size;
		if (size <= FINE_SIZE_MAX)
			memset(&pool->class_by_size[below + 1], cls, size - below);
		else
			memset(&pool->class_by_stride[below / STRIDE], cls,
			       (size - below) / STRIDE);
	}
	pool->allowance.credit = pool->limit / CREDIT_DIVISOR;
	pool->allowance.failures = info->failures;
	set_allowance(pool, info);
}

void libkpool_caches_restart(struct kpool *pool)
{
	pool->allowance = (struct allowance){
		.budget = pool->allowance.budget,
		.room = pool->allowance.room,
		.failures = pool->allowance.failures,
		.usage = pool->allowance.usage,
	};
}

void libkpool_caches_destroy(struct kpool *pool)
{
	for (size_t slot = 1; slot < libkpool_slot_end(); slot++) {
		if (pool->caches[slot] != &no_cache)
			munmap(pool->caches[slot], cache_mapping_size());
	}
}
