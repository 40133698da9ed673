// SPDX-License-Identifier: MIT
/*
 * Cells that belong to the heap. An allocation takes a private cell from a stock, and
 * writes "keep it" in the handle's journal. A free writes "free it" there. Each takes
 * effect with that one store, and <linux/kpool.h> says when the kernel catches up.
 * Without a journal, which a full heap may refuse, each is an ioctl.
 *
 * A stock has cells of one class, straight from the kernel. They never enter the books,
 * and a freed cell never enters a stock, as only the kernel knows whether it is held.
 * So a stock only shrinks between refills, and all threads can share it: each takes a
 * cell with one compare-and-swap. The stocks split the budget of the handle's caches
 * evenly between them, and are drained with those.
 *
 * The stocks' lock covers refills and drains. A child inherits neither stocks nor journal.
 */
#include <sys/mman.h>

#include "cache.h"

#define STOCK_MAX 128
/* A stock's state counts its cells below this bit, and its refills above. */
#define ONE_REFILL 256

#define JOURNAL_SLOTS (KPOOL_JOURNAL_BYTES / sizeof(uint64_t))

struct stock {
	_Alignas(sizeof(uint64_t)) uint64_t state;
	size_t depth;
	uint64_t offsets[STOCK_MAX];
};

/* CLASS_NONE and CLASS_LARGE stay empty. */
struct stocks {
	pthread_mutex_t lock;
	/* The classes that have a depth, and the sum of cell_reach() over all their places. */
	size_t active;
	size_t reach;
	struct stock by_class[CLASSES];
};

static bool map_journal(struct kpool *pool)
{
	uint64_t *none = NULL;
	uint64_t *slots = mmap(NULL, KPOOL_JOURNAL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			       descriptor_of(pool), KPOOL_JOURNAL_OFFSET(pool->head.window));

	if (slots == MAP_FAILED)
		return false;
	if (!__atomic_compare_exchange_n(&pool->journal, &none, slots, false, __ATOMIC_RELEASE,
					 __ATOMIC_ACQUIRE))
		munmap(slots, KPOOL_JOURNAL_BYTES);
	return true;
}

/* Empties the journal, or creates it, and finds where it goes on. */
static bool replay_journal(struct kpool *pool, uint64_t *position)
{
	struct kpool_ioc_journal request = { .size = sizeof(request) };

	if (call(pool, KPOOL_IOC_JOURNAL, &request))
		return false;
	*position = request.position;
	return load_acquire(pool->journal) || map_journal(pool);
}

/*
 * Writes @order at @position, or else returns false, with the slot's word in *@seen. Threads
 * that race may leave the hint too low, which is harmless, but never too high.
 */
static always_inline bool fill_slot(struct kpool *pool, uint64_t *slots, uint64_t position,
				    uint64_t order, uint64_t *seen)
{
	*seen = KPOOL_JOURNAL_EMPTY(position);
	if (!__atomic_compare_exchange_n(&slots[position % JOURNAL_SLOTS], seen,
					 KPOOL_JOURNAL_LAP(position) | order, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return false;
	store_release(pool->journal_hint, position + 1);
	return true;
}

/* Has another thread used this position? If not, the journal is full, or the position stale. */
static bool is_taken(uint64_t position, uint64_t word)
{
	if (word % STEP == 0)
		return word == KPOOL_JOURNAL_EMPTY(position + JOURNAL_SLOTS);
	return (word ^ KPOOL_JOURNAL_LAP(position)) < KPOOL_JOURNAL_LAP(JOURNAL_SLOTS);
}

static int order_by_ioctl(struct kpool *pool, uint64_t order)
{
	struct kpool_ioc_free request = { .size = sizeof(request), .offset = order & -STEP };
	bool keep = order % STEP == KPOOL_JOURNAL_KEEP;

	return call(pool, keep ? KPOOL_IOC_KEEP_PRIVATE : KPOOL_IOC_FREE_KEPT, &request);
}

static noinline int append_slowly(struct kpool *pool, uint64_t order)
{
	uint64_t position = load_acquire(pool->journal_hint), seen;

	if (!load_acquire(pool->journal) && !replay_journal(pool, &position))
		return order_by_ioctl(pool, order);
	while (!fill_slot(pool, load_acquire(pool->journal), position, order, &seen)) {
		if (is_taken(position, seen))
			position++;
		else if (!replay_journal(pool, &position))
			return order_by_ioctl(pool, order);
	}
	return 0;
}

static always_inline bool append_quickly(struct kpool *pool, uint64_t order)
{
	uint64_t *slots = load_acquire(pool->journal), seen;

	return slots && fill_slot(pool, slots, load_acquire(pool->journal_hint), order, &seen);
}

static always_inline bool take_from_stock(struct stock *stock, uint64_t *offset)
{
	uint64_t state = load_acquire(stock->state);

	do {
		if (unlikely(state % ONE_REFILL == 0))
			return false;
		/* If a refill is writing this, the state has changed, and the swap will fail. */
		*offset = READ_ONCE(stock->offsets[state % ONE_REFILL - 1]);
	} while (unlikely(!__atomic_compare_exchange_n(&stock->state, &state, state - 1, false,
						       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)));
	return true;
}

static struct stocks *create_stocks(struct kpool *pool)
{
	struct stocks *other = NULL, *stocks = mmap(NULL, sizeof(*stocks), PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (stocks == MAP_FAILED)
		return NULL;
	if (!madvise(stocks, sizeof(*stocks), MADV_DONTFORK) &&
	    __atomic_compare_exchange_n(&pool->stocks, &other, stocks, false, __ATOMIC_RELEASE,
					__ATOMIC_ACQUIRE))
		return stocks;
	munmap(stocks, sizeof(*stocks));
	return other;
}

static void set_depth(struct kpool *pool, struct stocks *stocks, unsigned int cls, size_t depth)
{
	struct stock *stock = &stocks->by_class[cls];

	stocks->active += !!depth - !!stock->depth;
	WRITE_ONCE(stocks->reach,
		   stocks->reach + (depth - stock->depth) * cell_reach(&pool->books, cls));
	stock->depth = depth;
}

/* Each refill is twice the last, if the budget allows. It is at least the caller's one cell. */
static size_t next_depth(struct kpool *pool, const struct stocks *stocks, unsigned int cls)
{
	size_t last = stocks->by_class[cls].depth, sharers = stocks->active + !last;
	size_t budget = pool->allowance.budget, size = pool->size_by_class[cls];
	/* Cells cannot pin more pages than the heap has, and those that it adds for them. */
	size_t by_pages = max_size(budget / cell_reach(&pool->books, cls),
				   excess(budget, pool->allowance.usage) / size) /
			  sharers;
	size_t by_bytes = pool->cache_size / sharers / size;

	return max_size(min_size(min_size(2 * last, STOCK_MAX), min_size(by_pages, by_bytes)), 1);
}

/* The stock is empty. Returns how many cells the kernel gave, of which one is in *@offset. */
static size_t fill_stock(struct kpool *pool, struct stocks *stocks, unsigned int cls,
			 uint64_t *offset)
{
	struct stock *stock = &stocks->by_class[cls];
	size_t granted;

	set_depth(pool, stocks, cls, next_depth(pool, stocks, cls));
	granted = take_cells(pool, cls, 0, stock->offsets, stock->depth);
	if (!granted)
		return 0;
	*offset = stock->offsets[granted - 1];
	store_release(stock->state, stock->state + ONE_REFILL + granted - 1);
	return granted;
}

static bool refill_and_take(struct kpool *pool, unsigned int cls, uint64_t *offset)
{
	struct stocks *stocks = load_acquire(pool->stocks) ?: create_stocks(pool);
	size_t filled = 0;
	bool taken;

	if (!stocks)
		return false;
	pthread_mutex_lock(&stocks->lock);
	taken = take_from_stock(&stocks->by_class[cls], offset);
	if (!taken)
		filled = fill_stock(pool, stocks, cls, offset);
	pthread_mutex_unlock(&stocks->lock);
	if (filled)
		libkpool_caches_note_traffic(pool, filled * pool->size_by_class[cls]);
	return taken || filled;
}

void libkpool_stocks_drain(struct kpool *pool)
{
	struct stocks *stocks = load_acquire(pool->stocks);

	if (!stocks)
		return;
	pthread_mutex_lock(&stocks->lock);
	for (unsigned int cls = CLASS_FIRST; stocks->active && cls <= CLASS_LAST; cls++) {
		struct stock *stock = &stocks->by_class[cls];
		size_t count;

		if (!stock->depth)
			continue;
		count = __atomic_fetch_and(&stock->state, -(uint64_t)ONE_REFILL, __ATOMIC_ACQ_REL) %
			ONE_REFILL;
		return_cells(pool, stock->offsets, count);
		set_depth(pool, stocks, cls, 0);
	}
	pthread_mutex_unlock(&stocks->lock);
}

size_t libkpool_stocks_reach(const struct kpool *pool)
{
	const struct stocks *stocks = load_acquire(pool->stocks);

	return stocks ? min_size(READ_ONCE(stocks->reach), pool->allowance.usage) : 0;
}

void libkpool_kept_destroy(struct kpool *pool)
{
	if (pool->stocks)
		munmap(pool->stocks, sizeof(*pool->stocks));
	if (pool->journal)
		munmap(pool->journal, KPOOL_JOURNAL_BYTES);
}

/* As in pool.c, only the last request that a call can make counts among the heap's failures. */
static int find_private_cell(struct kpool *pool, size_t size, uint64_t *offset)
{
	unsigned int cls = class_of(pool, size);
	int error = -ENOMEM;

	if (cls == CLASS_LARGE || READ_ONCE(*pool->damaged))
		error = call_alloc(pool, &size, 0, KPOOL_ALLOC_TENTATIVE, offset);
	else if (refill_and_take(pool, cls, offset))
		return 0;
	if (error != -ENOMEM)
		return error;
	if (could_fit(pool, size))
		libkpool_caches_reclaim(pool);
	return call_alloc(pool, &size, 0, 0, offset);
}

static noinline void *keep_slowly(struct kpool *pool, uint64_t offset)
{
	int error = append_slowly(pool, offset | KPOOL_JOURNAL_KEEP);

	return error ? fail(error) : pool->head.base + offset;
}

static always_inline void *keep_cell(struct kpool *pool, uint64_t offset)
{
	if (likely(append_quickly(pool, offset | KPOOL_JOURNAL_KEEP)))
		return pool->head.base + offset;
	return keep_slowly(pool, offset);
}

static noinline void *alloc_kept_slowly(struct kpool *pool, size_t size)
{
	int error = check_writer(pool, KPOOL_KIND_POOL);
	uint64_t offset = 0;

	if (!error)
		error = size ? find_private_cell(pool, size, &offset) : refuse(EINVAL, ZERO_SIZE);
	return error ? fail(error) : keep_cell(pool, offset);
}

void *kpool_alloc_kept(struct kpool *pool, size_t size)
{
	struct stocks *stocks = load_acquire(pool->stocks);
	uint64_t offset;

	if (likely(stocks && !READ_ONCE(*pool->damaged) &&
		   take_from_stock(&stocks->by_class[class_of(pool, size)], &offset)))
		return keep_cell(pool, offset);
	return alloc_kept_slowly(pool, size);
}

static noinline int free_kept_slowly(struct kpool *pool, uint64_t offset)
{
	int error = check_writer(pool, KPOOL_KIND_POOL);

	return error ?: append_slowly(pool, offset | KPOOL_JOURNAL_FREE);
}

static noinline int refuse_kept(struct kpool *pool, const void *cell)
{
	if (books_class(&pool->books, offset_of(pool, cell)) != CLASS_NONE)
		return refuse(EINVAL, "The cell is private: kpool_free() frees it");
	return cell ? libkpool_not_in_books(pool, cell) : 0;
}

int kpool_free_kept(struct kpool *pool, void *cell)
{
	size_t offset = offset_of(pool, cell);

	if (unlikely(step_of(offset) - 1 >= pool->head.window / STEP - 1 ||
		     books_class(&pool->books, offset) != CLASS_NONE))
		return refuse_kept(pool, cell);
	if (likely(append_quickly(pool, offset | KPOOL_JOURNAL_FREE)))
		return 0;
	return free_kept_slowly(pool, offset);
}
