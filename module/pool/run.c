// SPDX-License-Identifier: GPL-2.0
/*
 * Size classes, and the life of a run. books.h describes runs and shelves.
 *
 * Classes step by 8 bytes to 128, and then by an eighth of each power of two.
 * So a size that is a multiple of a power of two falls in a class that is one
 * too, and an aligned request needs only to have its size rounded up.
 */
#include "books.h"

#define CLASS_STEPS	8
/* A run leaves this much of its frame unused rather than let a cell spill over. */
#define SLACK_MAX	(KPOOL_FRAME / 32)
/* A CPU grows the pool rather than share a run, until this fraction of a class is free. */
#define CPU_SPARES	16
/* The same for an owner, whose leaving costs more once it shares runs. */
#define OWNER_SPARES	2
/* Beyond that fraction, so many runs' worth may be free, divided by the number of shelves. */
#define SPARE_RUNS	4
/* The height of a stack of resting runs, all of which one hold of the lock may pop. */
#define RESTING_MAX	128

u16 kpool_class_sizes[KPOOL_CLASSES] __ro_after_init;
unsigned long kpool_dma_masks[KPOOL_CLASSES] __ro_after_init;
/* What follows the states in a descriptor. */
enum layout {
	PLAIN,		/* nothing */
	OWNED,		/* a claim with its tags */
	MAPPED,		/* that, and the chunk's shift */
	DMA,		/* the distance to the device's address */
	NR_LAYOUTS
};

static struct kpool_shape shapes[NR_LAYOUTS][KPOOL_CLASSES + 1] __ro_after_init;

static struct kpool_shape shape_for(size_t cells, enum layout layout)
{
	size_t bytes = sizeof(struct kpool_extent) + ALIGN(cells, KPOOL_LANES);
	bool owned = layout == OWNED || layout == MAPPED;

	if (owned)
		bytes += offsetof(struct kpool_claim, tags) + cells * sizeof(u16);
	/* For the link of a run that rests. */
	if (owned && cells == 1)
		bytes = ALIGN(bytes, sizeof(void *)) + sizeof(void *);
	if (layout == MAPPED)
		bytes += sizeof(unsigned long);
	if (layout == DMA)
		bytes = roundup_pow_of_two(bytes + sizeof(dma_addr_t));
	/* Whole cache lines, so that two CPUs' runs do not share one. */
	bytes = kmalloc_size_roundup(ALIGN(bytes, 64));
	return (struct kpool_shape){ cells, bytes, ALIGN(cells, KPOOL_LANES) };
}

/* Leaving out a few cells can halve the descriptor, as kmalloc() rounds it up. */
static struct kpool_shape cheapest_shape(size_t size, enum layout layout)
{
	size_t cells = DIV_ROUND_UP(KPOOL_FRAME, size);
	struct kpool_shape best = shape_for(cells, layout), fewer;

	if (cells * size > KPOOL_FRAME + SLACK_MAX && cells < 16)
		return best;
	while (--cells) {
		fewer = shape_for(cells, layout);
		if ((KPOOL_FRAME + fewer.descriptor_size) * best.most_cells <
		    (KPOOL_FRAME + best.descriptor_size) * fewer.most_cells)
			best = fewer;
	}
	return best;
}

void kpool_classes_init(void)
{
	size_t size = 0, step = KPOOL_MIN_ALIGN;
	unsigned int class, layout;

	for (class = 0; class < KPOOL_CLASSES; class++) {
		if (size == 2 * CLASS_STEPS * step)
			step *= 2;
		size += step;
		kpool_class_sizes[class] = size;
		for (layout = 0; layout < NR_LAYOUTS; layout++)
			shapes[layout][class] = cheapest_shape(size, layout);
		kpool_dma_masks[class] = shapes[DMA][class].descriptor_size - 1;
	}
	for (layout = 0; layout < NR_LAYOUTS; layout++)
		shapes[layout][KPOOL_CLASS_LARGE] = shape_for(1, layout);
}

static void map_sizes(u8 *class_of, size_t count, size_t step, size_t unit, bool natural)
{
	unsigned int i, class = 0;

	for (i = 0; i < count; i++) {
		while (kpool_class_sizes[class] < ALIGN((i + 1) * step, unit) ||
		       (natural && !is_power_of_2(kpool_class_sizes[class])))
			class++;
		class_of[i] = class;
	}
}

void kpool_classes_map(struct kpool_front *front, size_t unit, bool natural)
{
	map_sizes(front->small_class, sizeof(front->small_class), KPOOL_MIN_ALIGN, unit, natural);
	map_sizes(front->medium_class, sizeof(front->medium_class), KPOOL_MEDIUM_STEP, unit,
		  natural);
}

void kpool_runs_init(struct kpool_runs *runs, struct kpool_space *space, struct kpool_map *map,
		     const struct kpool_backing *backing)
{
	runs->space = space;
	runs->map = map;
	runs->owned = backing->owned;
	runs->dma = backing->get_dma;
	if (runs->owned)
		runs->shapes = shapes[backing->map ? MAPPED : OWNED];
	else
		runs->shapes = shapes[runs->dma ? DMA : PLAIN];
	INIT_LIST_HEAD(&runs->shelves);
	INIT_LIST_HEAD(&runs->mixed);
}

void kpool_descriptor_init(const struct kpool_runs *runs, struct kpool_extent *extent,
			   unsigned int class)
{
	size_t cells = runs->shapes[class].most_cells;

	extent->next_deferred = NULL;
	extent->class = class;
	extent->solo = false;
	extent->mixed = false;
	extent->resting = false;
	extent->first_word = 0;
	extent->cells = cells;
	extent->free = 0;
	extent->reach = 1;
	extent->reciprocal = class < KPOOL_CLASSES ? U32_MAX / kpool_class_size(class) + 1 : 1;
	extent->words[(cells - 1) / KPOOL_LANES] = 0;
	memset(kpool_extent_states(extent), KPOOL_FREE, cells);
	if (runs->owned) {
		struct kpool_claim *claim = kpool_claim_of(runs, extent);

		claim->home = NULL;
		claim->extent = extent;
		claim->stamp = 0;
		INIT_LIST_HEAD(&claim->link);
	}
}

static struct kpool_shelf *home_of(struct kpool_runs *runs, struct kpool_extent *run)
{
	struct kpool_shelf *home = runs->owned ? kpool_claim_of(runs, run)->home : NULL;

	if (!home && runs->cpu_shelves)
		home = *per_cpu_ptr(runs->cpu_shelves, run->cpu);
	return home ?: &runs->common;
}

/* @run is on no list. If it may hold another owner's cells, it is mixed from now on. */
static struct kpool_extent *shelve(struct kpool_runs *runs, struct kpool_extent *run,
				   struct kpool_shelf *shelf)
{
	struct kpool_claim *claim;

	run->cpu = smp_processor_id();
	hlist_add_head(&run->shelf_link, kpool_shelf_list(shelf, run->class));
	if (!runs->owned)
		return run;

	claim = kpool_claim_of(runs, run);
	/* A run that is mixed already keeps its place: a leaving owner may be yet to see it. */
	if (claim->home && !run->mixed) {
		claim->home->shares_runs = true;
		run->mixed = true;
		list_move(&claim->link, &runs->mixed);
	}
	claim->home = shelf->of_owner ? shelf : NULL;
	if (run->mixed)
		shelf->shares_runs = true;
	else if (claim->home)
		list_add(&claim->link, &shelf->extents);
	return run;
}

void kpool_run_start(struct kpool_runs *runs, struct kpool_extent *run, struct kpool_extent *next,
		     size_t align, struct kpool_shelf *shelf)
{
	unsigned long start = kpool_gap_start(next, align);
	unsigned int size = kpool_class_size(run->class), in_frame = kpool_frame_end(start) - start;
	struct kpool_depot *depot = &runs->depot[run->class];
	unsigned int cells = in_frame / size;

	if (!cells || (in_frame % size > SLACK_MAX && start + (cells + 1) * size <= next->start))
		cells++;
	if (cells < run->cells) {
		memset(kpool_extent_states(run) + cells, 0, run->cells - cells);
		run->cells = cells;
	}
	run->free = run->cells;
	run->reach = (run->cells - 1) * size + 1;
	depot->cells += run->cells;
	depot->free += run->cells;
	kpool_extent_cut(runs->space, run, next, start, max(run->cells * size, in_frame));
	shelve(runs, run, shelf);
	kpool_map_add(runs->map, &run->key);
}

/* An empty run is nobody's. */
static void unshelve_empty(struct kpool_runs *runs, struct kpool_extent *run)
{
	hlist_del(&run->shelf_link);
	if (runs->owned) {
		kpool_claim_of(runs, run)->home = NULL;
		list_del_init(&kpool_claim_of(runs, run)->link);
		run->mixed = false;
	}
}

/* Returns the idle run if it is still empty: it may have been used again. */
static struct kpool_extent *replace_idle(struct kpool_depot *depot, struct kpool_extent *run)
{
	struct kpool_extent *idle = depot->idle;

	depot->idle = run;
	return idle && idle != run && idle->free == idle->cells ? idle : NULL;
}

/* In a medium run's descriptor, the link of the stack follows the one tag. */
static struct kpool_extent **next_resting(struct kpool_runs *runs, struct kpool_extent *run)
{
	unsigned long end = (unsigned long)(kpool_claim_of(runs, run)->tags + 1);

	return (void *)ALIGN(end, sizeof(void *));
}

static bool class_rests(const struct kpool_runs *runs, unsigned int class)
{
	return runs->owned && class >= KPOOL_FIRST_MEDIUM;
}

/* Puts the empty @run on its class's stack, or else returns it. */
static struct kpool_extent *let_rest(struct kpool_runs *runs, struct kpool_extent *run)
{
	u8 *height = &runs->nr_resting[run->class - KPOOL_FIRST_MEDIUM];
	struct kpool_depot *depot = runs->depot + run->class;

	if (*height == RESTING_MAX)
		return run;
	*next_resting(runs, run) = depot->idle;
	depot->idle = run;
	++*height;
	run->resting = true;
	return NULL;
}

/* Takes the run that @link leads to off its stack. */
static struct kpool_extent *end_rest(struct kpool_runs *runs, struct kpool_extent **link)
{
	struct kpool_extent *run = *link;

	*link = *next_resting(runs, run);
	runs->nr_resting[run->class - KPOOL_FIRST_MEDIUM]--;
	run->resting = false;
	return run;
}

/* Takes an empty run that is still on a shelf, as the idle one or at rest, off that shelf. */
static struct kpool_extent *take_shelved(struct kpool_runs *runs, unsigned int class)
{
	struct kpool_depot *depot = runs->depot + class;
	struct kpool_extent *run = class_rests(runs, class) ? NULL : replace_idle(depot, NULL);

	while (!run && depot->idle) {
		run = end_rest(runs, &depot->idle);
		if (!run->free)
			run = NULL;
	}
	if (run)
		unshelve_empty(runs, run);
	return run;
}

void kpool_run_dissolve(struct kpool_runs *runs, struct kpool_extent *run)
{
	struct kpool_depot *depot = &runs->depot[run->class];
	struct kpool_extent **link = &depot->idle;

	lockdep_assert_held(runs->map->lock);
	if (depot->idle == run && !run->resting)
		depot->idle = NULL;
	depot->cells--;
	if (runs->owned)
		kpool_claim_of(runs, run)->home = NULL;
	if (!run->resting)
		return;
	while (*link != run)
		link = next_resting(runs, *link);
	end_rest(runs, link);
}

static noinline void note_empty_run(struct kpool_runs *runs, struct kpool_extent *run)
{
	struct kpool_depot *depot = runs->depot + run->class;

	__set_bit(run->class, runs->with_empty);
	/* It keeps its place, so that allocating and freeing one cell moves nothing. */
	run = class_rests(runs, run->class) ? let_rest(runs, run) : replace_idle(depot, run);
	if (run) {
		unshelve_empty(runs, run);
		hlist_add_head(&run->shelf_link, &depot->warm);
		depot->nr_warm++;
	}
}

void kpool_run_reshelve(struct kpool_runs *runs, struct kpool_extent *run)
{
	if (hlist_unhashed(&run->shelf_link))
		hlist_add_head(&run->shelf_link, kpool_shelf_list(home_of(runs, run), run->class));
	if (!run->resting && run->free == run->cells)
		note_empty_run(runs, run);
}

static struct kpool_extent *take_warm(struct kpool_depot *depot)
{
	struct kpool_extent *run = kpool_run_first(&depot->warm);

	if (run) {
		hlist_del(&run->shelf_link);
		depot->nr_warm--;
		depot->unneeded = min(depot->unneeded, depot->nr_warm);
	}
	return run;
}

struct kpool_extent *kpool_run_adopt(struct kpool_runs *runs, unsigned int class,
				     struct kpool_shelf *shelf)
{
	struct kpool_extent *run = kpool_run_first(kpool_shelf_list(&runs->common, class));
	struct kpool_depot *depot = runs->depot + class;

	lockdep_assert_held(runs->map->lock);
	if (run)
		hlist_del(&run->shelf_link);
	else
		run = take_warm(depot) ?: take_shelved(runs, class);
	return run ? shelve(runs, run, shelf) : NULL;
}

struct kpool_extent *kpool_run_steal(struct kpool_runs *runs, unsigned int class,
				     struct kpool_shelf *shelf, bool short_of_room)
{
	unsigned int probes = min_t(unsigned int, runs->nr_shelves, KPOOL_STEAL_PROBES);
	const struct kpool_depot *depot = runs->depot + class;
	unsigned long spared = depot->cells / (runs->owned ? OWNER_SPARES : CPU_SPARES) +
			       SPARE_RUNS * runs->shapes[class].most_cells /
			       (runs->nr_shelves ?: 1);

	lockdep_assert_held(runs->map->lock);
	if (depot->free <= (short_of_room ? 0 : spared))
		return NULL;
	while (probes--) {
		struct kpool_shelf *other = list_first_entry(&runs->shelves, struct kpool_shelf,
							     link);
		struct kpool_extent *run = kpool_run_first(kpool_shelf_list(other, class));

		if (run) {
			hlist_del(&run->shelf_link);
			return shelve(runs, run, shelf);
		}
		list_move_tail(&other->link, &runs->shelves);
	}
	return NULL;
}

struct kpool_slot *kpool_run_fill(struct kpool_runs *runs, struct kpool_extent *run,
				  struct kpool_slot *slot, struct kpool_slot *end)
{
	unsigned int cells = min_t(size_t, run->free, end - slot);
	size_t size = kpool_class_size(run->class);
	unsigned long word = run->first_word;

	lockdep_assert_held(runs->map->lock);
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
				kpool_run_lost(runs, run, cells);
				return slot;
			}
		}
	}
}

void kpool_run_shorten(struct kpool_runs *runs, struct kpool_extent *run)
{
	size_t in_frame = kpool_frame_end(run->start) - run->start;
	u8 *last = kpool_extent_states(run) + run->cells - 1;

	if (run->size == in_frame || run->free == run->cells || READ_ONCE(*last) != KPOOL_FREE)
		return;
	WRITE_ONCE(*last, 0);
	run->cells--;
	runs->depot[run->class].cells--;
	kpool_run_lost(runs, run, 1);
	kpool_extent_resize(runs->space, run, in_frame);
}

static struct kpool_extent *take_empty(struct kpool_runs *runs, unsigned int class, bool only_old)
{
	struct kpool_depot *depot = &runs->depot[class];

	if (only_old ? depot->unneeded : depot->nr_warm) {
		depot->unneeded -= !!depot->unneeded;
		return take_warm(depot);
	}
	return take_shelved(runs, class);
}

unsigned int kpool_runs_release(struct kpool_runs *runs, unsigned int most, bool only_old,
				struct hlist_head *released)
{
	unsigned int class, count = 0;

	lockdep_assert_held(runs->map->lock);
	for_each_set_bit(class, runs->with_empty, KPOOL_CLASSES) {
		struct kpool_depot *depot = &runs->depot[class];
		struct kpool_extent *run;

		while ((run = take_empty(runs, class, only_old))) {
			depot->cells -= run->cells;
			depot->free -= run->cells;
			kpool_map_remove(runs->map, &run->key);
			kpool_extent_remove(runs->space, run);
			hlist_add_head(&run->shelf_link, released);
			if (++count == most)
				return count;
		}
		if (!depot->nr_warm)
			__clear_bit(class, runs->with_empty);
	}
	return count;
}

void kpool_runs_new_epoch(struct kpool_runs *runs)
{
	unsigned int class;

	lockdep_assert_held(runs->map->lock);
	for (class = 0; class < KPOOL_CLASSES; class++)
		runs->depot[class].unneeded = runs->depot[class].nr_warm;
}

void kpool_runs_measure(const struct kpool_runs *runs, size_t *free, size_t *all)
{
	unsigned int class;

	lockdep_assert_held(runs->map->lock);
	*free = 0;
	*all = 0;
	for (class = 0; class < KPOOL_CLASSES; class++) {
		*free += runs->depot[class].free * kpool_class_sizes[class];
		*all += runs->depot[class].cells * kpool_class_sizes[class];
	}
}

void kpool_shelf_add(struct kpool_runs *runs, struct kpool_shelf *shelf, bool of_owner)
{
	lockdep_assert_held(runs->map->lock);
	shelf->of_owner = of_owner;
	INIT_LIST_HEAD(&shelf->extents);
	list_add_tail(&shelf->link, &runs->shelves);
	runs->nr_shelves++;
}

void kpool_shelf_remove(struct kpool_runs *runs, struct kpool_shelf *shelf)
{
	lockdep_assert_held(runs->map->lock);
	list_del(&shelf->link);
	runs->nr_shelves--;
}

void kpool_extent_disown(struct kpool_runs *runs, struct kpool_extent *extent)
{
	lockdep_assert_held(runs->map->lock);
	if (runs->owned) {
		kpool_claim_of(runs, extent)->home = NULL;
		if (!extent->mixed)
			list_del_init(&kpool_claim_of(runs, extent)->link);
	}
	if (extent->free) {
		hlist_del(&extent->shelf_link);
		hlist_add_head(&extent->shelf_link, kpool_shelf_list(&runs->common, extent->class));
	}
}
