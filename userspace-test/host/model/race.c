// SPDX-License-Identifier: GPL-2.0
/*
 * Several actors on one pool. No order of events can be foreseen, so each cell
 * describes itself, and the books must balance at the end.
 *
 * The roots are the actors' hands and the shared trays. An actor holds its lock
 * for each step; the collector marks the trays, and then each hand under that
 * lock. Whoever moves a cell marks it afterwards, as kpool_gc_mark() asks.
 */
#include <unistd.h>

#include "model.h"

#define ACTORS 3
#define HAND 48
#define TRAYS 8
#define BULK 16
#define CELL_MAX SZ_128K

struct cell {
	u32 size;
	u8 colour;
	bool leaked;
	u8 bytes[];
};

struct actor {
	struct race *race;
	struct script script;
	unsigned short seed[3]; /* for its interrupts */
	pthread_mutex_t lock;
	struct cell *hand[HAND];
	long leaked;
};

struct race {
	struct kpool *pool;
	struct actor actors[ACTORS];
	struct cell *trays[TRAYS];
	struct cell *published[TRAYS]; /* to RCU readers */
	long interrupt_odds;
	pthread_barrier_t start;
	pthread_mutex_t collector;
	long swept;
};

static __thread struct actor *self;

static struct cell *paint(void *memory, size_t size)
{
	struct cell *cell = memory;

	if (cell) {
		*cell = (struct cell){ .size = size, .colour = (size_t)cell / 8 + size };
		memset(cell->bytes, cell->colour, size - sizeof(*cell));
	}
	return cell;
}

static struct cell *verify(struct cell *cell)
{
	expect(!cell || (cell->size >= sizeof(*cell) &&
			 all_bytes_are(cell->bytes, cell->size - sizeof(*cell), cell->colour)));
	return cell;
}

static size_t pick_cell_size(struct actor *actor)
{
	/* Mostly a few classes, so that the actors meet in the same runs. */
	if (!one_in(&actor->script, 4))
		return 16 << 2 * pick(&actor->script, 4);
	return sizeof(struct cell) + pick_size(&actor->script) % CELL_MAX;
}

static struct cell *make(struct kpool *pool, size_t size, gfp_t gfp)
{
	void *memory = IN_CONTEXT(gfp, kpool_alloc(pool, size, gfp));

	expect(!memory || !want_init_on_alloc(gfp) || all_bytes_are(memory, size, 0));
	return paint(memory, size);
}

static void discard(struct kpool *pool, struct cell *cell)
{
	expect(!kpool_free(pool, verify(cell)));
}

/* By the time that @cell is marked, somebody may have freed it. That is harmless. */
static struct cell *swap(struct kpool *pool, struct cell **place, struct cell *cell)
{
	struct cell *old = xchg(place, cell);

	kpool_gc_mark(pool, cell);
	return old;
}

static void interrupt(void)
{
	struct race *race = self->race;
	long dice = nrand48(self->seed);
	struct cell *cell;

	if (dice % race->interrupt_odds)
		return;
	dice /= race->interrupt_odds;
	/* The others must get to run while this CPU is in the middle of something. */
	if (dice % 7 == 0)
		usleep(1);
	cell = make(race->pool, 16 << 2 * (dice % 5), GFP_ATOMIC);
	discard(race->pool, swap(race->pool, &race->trays[dice / 5 % TRAYS], cell));
}

static void step_replace(struct actor *actor, struct kpool *pool, struct cell **held)
{
	size_t size = pick_cell_size(actor);

	discard(pool, *held);
	*held = make(pool, size, pick_gfp(&actor->script));
}

static void step_trade(struct actor *actor, struct kpool *pool, struct cell **held)
{
	*held = swap(pool, &actor->race->trays[pick(&actor->script, TRAYS)], *held);
	expect(!*held || kpool_gc_mark(pool, *held) >= 0);
}

static void step_bulk(struct actor *actor, struct kpool *pool, struct cell **held)
{
	size_t size = 16 << 2 * pick(&actor->script, 4);

	held = min(held - actor->hand, HAND - BULK) + actor->hand;
	for (int i = 0; i < BULK; i++)
		verify(held[i]);
	expect(!kpool_free_bulk(pool, BULK, (void **)held));
	memset(held, 0, BULK * sizeof(void *));
	if (kpool_alloc_bulk(pool, size, pick_gfp(&actor->script), BULK, (void **)held))
		return;
	for (int i = 0; i < BULK; i++)
		paint(held[i], size);
}

static void step_realloc(struct actor *actor, struct kpool *pool, struct cell **held)
{
	size_t size = pick_cell_size(actor);
	struct cell *cell = kpool_realloc(pool, verify(*held), size, GFP_KERNEL);

	if (cell && *held) {
		cell->size = min(cell->size, size);
		verify(cell);
	}
	if (cell)
		*held = paint(cell, size);
}

static void step_publish(struct actor *actor, struct kpool *pool, struct cell **held)
{
	struct cell **place = &actor->race->published[pick(&actor->script, TRAYS)];

	expect(!kpool_free_rcu(pool, swap(pool, place, *held)));
	*held = NULL;
}

static void step_read(struct actor *actor, struct kpool *pool, struct cell **held)
{
	rcu_read_lock();
	for (int i = 0; i < TRAYS; i++)
		verify(rcu_dereference(actor->race->published[i]));
	rcu_read_unlock();
}

static void step_leak(struct actor *actor, struct kpool *pool, struct cell **held)
{
	if (!*held)
		return;
	(*held)->leaked = true;
	*held = NULL;
	actor->leaked++;
}

static void observe(struct kpool *pool)
{
	struct kpool_chunk_info chunk = {};
	struct kpool_cell_info cell = {};
	struct kpool_stats stats;
	size_t end = 0;

	kpool_stats(pool, &stats);
	expect(!stats.bad_frees && stats.usage <= stats.peak && stats.in_use <= stats.peak);
	while (kpool_next_chunk(pool, &chunk))
		expect(chunk.used <= chunk.size);
	for (; kpool_next_cell(pool, &cell); end = (size_t)cell.start + cell.size)
		expect(cell.size && (size_t)cell.start >= end);
}

static void step_upkeep(struct actor *actor, struct kpool *pool, struct cell **held)
{
	size_t amount = pick(&actor->script, 16);
	int err;

	switch (pick(&actor->script, 8)) {
	case 0:
		observe(pool);
		break;
	case 1:
		expect(!kpool_check(pool));
		break;
	case 2:
		kpool_trim(pool);
		break;
	case 3:
		shim_shrink(1 + amount);
		break;
	case 4:
		err = kpool_set_limit(pool, amount * SZ_64K);
		expect(!err || (err == -EBUSY && amount));
		break;
	case 5:
		err = kpool_add_chunk(pool, 1 + amount * SZ_1K, GFP_KERNEL);
		expect(!err || err == -ENOMEM);
		break;
	default:
		shim_advance(amount * HZ / 8);
	}
}

static void finalize(void *cell, void *arg)
{
	expect(verify(cell)->leaked);
}

static void collect(struct race *race)
{
	long swept;

	kpool_gc_begin(race->pool);
	for (int i = 0; i < TRAYS; i++) {
		kpool_gc_mark(race->pool, smp_load_acquire(&race->trays[i]));
		kpool_gc_mark(race->pool, smp_load_acquire(&race->published[i]));
	}
	for (struct actor *actor = race->actors; actor < race->actors + ACTORS; actor++) {
		pthread_mutex_lock(&actor->lock);
		for (int i = 0; i < HAND; i++)
			expect(!actor->hand[i] || kpool_gc_mark(race->pool, actor->hand[i]) >= 0);
		pthread_mutex_unlock(&actor->lock);
	}
	swept = kpool_gc_sweep(race->pool, finalize, NULL);
	expect(swept >= 0);
	race->swept += swept;
}

static void step(struct actor *actor)
{
	static void (*const steps[])(struct actor *, struct kpool *, struct cell **) = {
		step_replace, step_replace, step_replace, step_replace, step_replace, step_replace,
		step_replace, step_trade,   step_trade,	  step_trade,	step_bulk,    step_realloc,
		step_publish, step_read,    step_leak,	  step_upkeep,
	};
	struct race *race = actor->race;
	struct cell **held = &actor->hand[pick(&actor->script, HAND)];

	pick_faults(&actor->script);
	if (one_in(&actor->script, 64) && !pthread_mutex_trylock(&race->collector)) {
		collect(race);
		pthread_mutex_unlock(&race->collector);
		return;
	}
	pthread_mutex_lock(&actor->lock);
	PICK_FROM(&actor->script, steps)(actor, race->pool, held);
	pthread_mutex_unlock(&actor->lock);
}

static void *act(void *arg)
{
	self = arg;
	shim_run_on((int)(self - self->race->actors));
	shim_faults.interrupt = self->race->interrupt_odds ? interrupt : NULL;
	pthread_barrier_wait(&self->race->start);
	while (!script_over(&self->script))
		step(self);
	return NULL;
}

static void run(struct race *race, struct script *script)
{
	size_t share = (script->end - script->at) / ACTORS;
	pthread_t threads[ACTORS];

	pthread_barrier_init(&race->start, NULL, ACTORS);
	for (int i = 0; i < ACTORS; i++, script->at += share)
		race->actors[i] = (struct actor){
			.race = race,
			.script = { script->at, script->at + share },
			.seed = { i, share },
		};
	for (int i = 0; i < ACTORS; i++)
		expect(!pthread_create(&threads[i], NULL, act, &race->actors[i]));
	for (int i = 0; i < ACTORS; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&race->start);
}

static void settle(struct race *race)
{
	struct kpool_stats stats;
	long leaked = 0;

	expect(!kpool_check(race->pool));
	for (int i = 0; i < TRAYS; i++) {
		discard(race->pool, xchg(&race->trays[i], NULL));
		discard(race->pool, xchg(&race->published[i], NULL));
	}
	for (struct actor *actor = race->actors; actor < race->actors + ACTORS; actor++) {
		for (int i = 0; i < HAND; i++)
			discard(race->pool, xchg(&actor->hand[i], NULL));
		leaked += actor->leaked;
	}
	collect(race);
	kpool_trim(race->pool);
	kpool_stats(race->pool, &stats);
	expect(race->swept == leaked && !stats.cells && !stats.in_use);
	expect(stats.usage == machine_heap_bytes() && !kpool_check(race->pool));
}

void model_race(struct script *script)
{
	static const long odds[] = { 0, 100, 400 };
	struct race race = { .interrupt_odds = PICK_FROM(script, odds) };
	struct kpool_config config;

	expect(machine_boot_for(script));
	config = pick_config(script);
	race.pool = kpool_create("race", &config);
	if (!IS_ERR(race.pool)) {
		run(&race, script);
		settle(&race);
	}
	kpool_destroy(race.pool);
	machine_halt();
}
