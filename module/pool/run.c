// SPDX-License-Identifier: GPL-2.0
#include "extent.h"
#include "reclaim.h"
#include "run.h"

/* Long runs begin once one of them is no more than this fraction of its class. */
#define LONG_DIVISOR	32
/* A CPU grows the pool rather than share a run, until this fraction of a class is free. */
#define STEAL_DIVISOR	16
/* Also bounds the work of releasing them all. */
#define WARM_MAX	SZ_1M

static unsigned int choose_frames(const struct kpool *pool, unsigned int class)
{
	const struct kpool_class *shape = &kpool_classes[class];
	size_t held = READ_ONCE(pool->stock[class].cells) * shape->size;
	size_t frames = shape->long_frames;

	if (held < LONG_DIVISOR * frames * KPOOL_FRAME)
		frames = shape->short_frames;
	return pool->chunk_size ? min(frames, pool->chunk_size / KPOOL_FRAME) : frames;
}

struct kpool_run *kpool_run_create(struct kpool *pool, unsigned int class, bool shortest, gfp_t gfp)
{
	unsigned int frames = shortest ? 1 : choose_frames(pool, class);
	unsigned int size = kpool_classes[class].size, cells = frames * KPOOL_FRAME / size;
	size_t meta_size = kpool_run_meta_size(cells, pool->heap.backing->owned);
	struct kpool_run *run = kpool_books_get(&pool->heap, meta_size, gfp);

	if (!run)
		return NULL;
	*run = (struct kpool_run){
		.reciprocal = U32_MAX / size + 1,
		.length = cells * size,
		.cells = cells,
		.meta_size = meta_size,
		.class = class,
		.frames = frames,
		.free = cells,
	};
	run->words[kpool_run_words(run) - 1] = 0;
	memset(kpool_run_states(run), KPOOL_FREE, cells);
	return run;
}

void kpool_run_destroy(struct kpool *pool, struct kpool_run *run)
{
	kpool_heap_uncharge(&pool->heap, run->meta_size);
	/*
	 * Over a source only lock holders look at runs, and a process must not
	 * be able to pile up uncounted memory behind a grace period.
	 */
	if (!pool->heap.backing->cached)
		kfree(run);
	else
		kfree_rcu(run, rcu);
}

void kpool_unlock_and_free_runs(struct kpool *pool) __releases(&pool->lock)
{
	struct hlist_node *next;
	struct kpool_run *run;
	HLIST_HEAD(dead);

	hlist_move_list(&pool->dead_runs, &dead);
	raw_spin_unlock_irqrestore(&pool->lock, pool->irq_flags);
	hlist_for_each_entry_safe(run, next, &dead, link)
		kpool_run_destroy(pool, run);
}

static void map_frames(const struct kpool_run *run, struct kpool_run *entry)
{
	struct kpool_chunk *chunk = kpool_extent_chunk(run->extent);
	unsigned int frame;

	for (frame = 0; frame < run->frames; frame++)
		rcu_assign_pointer(*kpool_chunk_run_slot(chunk, run->start + frame * KPOOL_FRAME),
				   entry);
}

/* The caller takes a cell from it before it drops the lock. */
void kpool_run_start(struct kpool *pool, struct kpool_run *run, struct kpool_extent *extent)
{
	struct kpool_stock *stock = &pool->stock[run->class];

	extent->state = KPOOL_EXTENT_RUN;
	run->extent = extent;
	run->start = kpool_extent_address(extent);
	run->home = kpool_run_home(pool, run->class);
	hlist_add_head(&run->link, run->home);
	WRITE_ONCE(stock->cells, stock->cells + run->cells);
	stock->free += run->cells;
	map_frames(run, run);
}

static void move(struct kpool_run *run, struct hlist_head *home)
{
	hlist_del(&run->link);
	hlist_add_head(&run->link, home);
	run->home = home;
}

static void release(struct kpool *pool, struct kpool_run *run)
{
	struct kpool_stock *stock = &pool->stock[run->class];

	WRITE_ONCE(stock->cells, stock->cells - run->cells);
	stock->free -= run->cells;
	map_frames(run, NULL);
	kpool_extent_free(pool, run->extent);
	move(run, &pool->dead_runs);
}

/* The idle run may have been used again since it was emptied. */
static struct kpool_run *replace_idle(struct kpool_stock *stock, struct kpool_run *run)
{
	struct kpool_run *idle = stock->idle;

	stock->idle = run;
	return idle && idle != run && idle->free == idle->cells ? idle : NULL;
}

static struct kpool_run *first_warm(struct kpool *pool, struct kpool_stock *stock)
{
	struct kpool_run *run = kpool_run_first(&stock->warm);

	if (run)
		pool->warm_bytes -= run->length;
	return run;
}

/* Making and breaking a run is dear, so some stay until the tick or until room is short. */
void kpool_run_emptied(struct kpool *pool, struct kpool_run *run)
{
	struct kpool_stock *stock = &pool->stock[run->class];

	run = replace_idle(stock, run);
	if (run && pool->warm_bytes + run->length <= WARM_MAX) {
		pool->warm_bytes += run->length;
		move(run, &stock->warm);
	} else if (run) {
		release(pool, run);
	}
	kpool_want_tick(pool);
}

bool kpool_runs_release_idle(struct kpool *pool)
{
	struct kpool_stock *stock;
	struct kpool_run *run;
	bool released = false;

	for (stock = pool->stock; stock < pool->stock + KPOOL_CLASSES; stock++) {
		while ((run = replace_idle(stock, NULL) ?: first_warm(pool, stock))) {
			release(pool, run);
			released = true;
		}
	}
	return released;
}

static struct kpool_run *steal(struct kpool *pool, unsigned int class, bool thorough)
{
	const struct kpool_stock *stock = &pool->stock[class];
	unsigned long spared = stock->cells / STEAL_DIVISOR +
			       2 * KPOOL_FRAME / kpool_classes[class].size;
	int cpu;

	if (!pool->cpus || stock->free <= (thorough ? 0 : spared))
		return NULL;
	for_each_possible_cpu(cpu) {
		struct hlist_head *partial = &per_cpu_ptr(pool->cpus, cpu)->shelf.partial[class];

		if (!hlist_empty(partial))
			return kpool_run_first(partial);
	}
	return NULL;
}

/* The caller takes a cell from it before it drops the lock. */
struct kpool_run *kpool_run_adopt(struct kpool *pool, unsigned int class, bool thorough)
{
	struct kpool_run *run;

	run = first_warm(pool, &pool->stock[class]) ?: steal(pool, class, thorough);
	if (run)
		move(run, kpool_run_home(pool, class));
	return run;
}

struct kpool_slot *kpool_run_fill(struct kpool *pool, struct kpool_run *run,
				  struct kpool_slot *slot, struct kpool_slot *end)
{
	unsigned int cells = min_t(size_t, run->free, end - slot);
	size_t size = kpool_run_cell_size(run);
	unsigned long word = run->first_word;

	for (end = slot + cells;; word++) {
		unsigned long lanes = kpool_lanes_in(READ_ONCE(run->words[word]), KPOOL_FREE);
		unsigned long first = run->start + word * KPOOL_LANES * size;
		u8 *states = (u8 *)&run->words[word];

		while (lanes) {
			unsigned long lane = kpool_lanes_pop(&lanes);

			slot->cell = (void *)(first + lane * size);
			slot->state = states + lane;
			WRITE_ONCE(states[lane], KPOOL_CACHED);
			if (++slot == end) {
				run->first_word = word;
				kpool_run_lost(pool, run, cells);
				return slot;
			}
		}
	}
}

unsigned int kpool_run_count(const struct kpool_run *run, u8 states)
{
	unsigned int word, count = 0;

	for (word = 0; word < kpool_run_words(run); word++)
		count += kpool_lanes_count(kpool_lanes_in(READ_ONCE(run->words[word]), states));
	return count;
}
