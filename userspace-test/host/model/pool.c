// SPDX-License-Identifier: GPL-2.0
/*
 * The model of a pool of kernel memory. One ledger has the live cells and another those that
 * await a grace period. Each cell is painted, so that an overlap or an early reuse shows. A
 * call may be refused only for a cause that the model knows of, and after each step the pool's
 * figures must equal the model's.
 */
#include "heap/sanitize.h"
#include "model.h"
#include "pool/pool.h"

#define BULK_MAX 150
#define CELLS_MAX 3000

struct model {
	struct script *script;
	struct kpool *pool;
	struct kpool_config config;
	size_t unit;
	size_t bare_usage; /* as it was created */
	struct ledger live;
	struct ledger deferred; /* used_after counts the grace periods before each was freed */
	unsigned long injected; /* before this step */
	unsigned long failures, bad_frees;
	bool cycle_open, grown_by_hand;
	u8 *stale;
};

/* Returns room enough for a cell and its books, and for the run and chunk that it may need. */
static size_t most_needed_for(size_t size)
{
	return size + size / 32 + SZ_16K;
}

static void expect_cause_to_refuse(struct model *model, size_t size, gfp_t gfp)
{
	size_t limit = model->config.limit;

	model->failures++;
	if (size > KPOOL_SIZE_MAX || shim_faults.injected > model->injected)
		return;
	if (gfpflags_allow_blocking(gfp))
		expect(limit && limit - kpool_usage(model->pool) <
					most_needed_for(size) + kpool_caches_margin(model->pool));
	else
		expect(limit ||
		       size + SZ_4K > (shim_faults.longest_contiguous ?: KMALLOC_MAX_SIZE));
}

/* Checks a new cell, whose first @kept bytes came from an old one. */
static struct span *admit(struct model *model, u8 *cell, size_t size, size_t kept, gfp_t gfp)
{
	struct span *span;
	ssize_t room;

	expect(IS_ALIGNED((size_t)cell, model->unit) && !shim_poisoned(cell, size));
	expect(shim_poisoned(cell + size, 1) == KPOOL_KASAN);
	room = ATOMICALLY(kpool_cell_size(model->pool, cell));
	expect(room >= (ssize_t)size && IS_ALIGNED(room + KPOOL_REDZONE, model->unit));
	if (want_init_on_alloc(gfp))
		expect(all_bytes_are(cell + kept, room - kept, 0));
	span = ledger_overlap(&model->deferred, cell, room);
	expect(!span || shim_grace_periods > span->used_after);
	span = ledger_add(&model->live, cell, room);
	span_paint(span);
	return span;
}

static void judge_alloc(struct model *model, u8 *cell, size_t size, size_t align, gfp_t gfp)
{
	const struct span *span;

	if (!cell) {
		expect(size);
		expect_cause_to_refuse(model, size, gfp);
	} else if (!size) {
		expect(cell == ZERO_SIZE_PTR);
	} else {
		expect(size <= KPOOL_SIZE_MAX && IS_ALIGNED((size_t)cell, align));
		span = admit(model, cell, size, 0, gfp);
		if (size <= PAGE_SIZE && is_power_of_2(size))
			align = max(align, size);
		expect(IS_ALIGNED((size_t)cell, align));
		expect(span->size < size + size / 8 + 2 * max(align, model->unit) + 64);
	}
}

static void step_alloc(struct model *model)
{
	size_t size = pick_size(model->script);
	gfp_t gfp = pick_gfp(model->script);

	judge_alloc(model, IN_CONTEXT(gfp, kpool_alloc(model->pool, size, gfp)), size, 1, gfp);
}

/* A constant size takes the header's inline path. */
static void step_alloc_constant(struct model *model)
{
	gfp_t gfp = pick_gfp(model->script);

	judge_alloc(model, IN_CONTEXT(gfp, kpool_alloc(model->pool, 72, gfp)), 72, 1, gfp);
}

static void step_alloc_aligned(struct model *model)
{
	size_t size = pick_size(model->script), align = pick_align(model->script);
	gfp_t gfp = pick_gfp(model->script);
	u8 *cell = IN_CONTEXT(gfp, kpool_alloc_aligned(model->pool, size, align, gfp));

	if (align_is_valid(align)) {
		judge_alloc(model, cell, size, align, gfp);
	} else {
		expect(!cell);
		model->failures++;
	}
}

static void step_alloc_bulk(struct model *model)
{
	size_t size = pick_size(model->script);
	size_t count = pick(model->script, size > SZ_8K ? 3 : BULK_MAX);
	gfp_t gfp = pick_gfp(model->script);
	void *cells[BULK_MAX] = {};
	int err;

	if (model->live.count > CELLS_MAX)
		return;
	err = IN_CONTEXT(gfp, kpool_alloc_bulk(model->pool, size, gfp, count, cells));
	if (err) {
		expect(err == -ENOMEM && all_bytes_are(cells, sizeof(cells), 0));
		expect_cause_to_refuse(model, size, gfp);
	}
	for (size_t i = 0; !err && i < count; i++) {
		expect(cells[i]);
		judge_alloc(model, cells[i], size, 1, gfp);
	}
}

static bool is_still_held(struct kpool *pool, const struct span *span)
{
	struct kpool_chunk_info chunk = { .start = span->start };

	return kpool_next_chunk(pool, &chunk) && (u8 *)chunk.start <= span->start &&
	       span->start + span->size <= (u8 *)chunk.start + chunk.size;
}

static void dismiss(struct model *model, struct span *span)
{
	if (!is_still_held(model->pool, span)) {
		/* A free gives pages back only to make room for a cache. */
		expect(model->config.limit);
	} else if (KPOOL_KASAN) {
		expect(shim_poisoned(span->start, 1));
		expect(shim_poisoned(span->start + span->size - 1, 1));
	} else {
		expect(!want_init_on_free() || all_bytes_are(span->start, span->size, 0));
		/* No book may lie in a free cell. */
		memset(span->start, 0xdd, min(span->size, 256UL));
	}
	model->stale = span->start;
	ledger_remove(&model->live, span);
}

/* Returns the errno that freeing @address must give. */
static int foresee_free(struct model *model, const u8 *address, const struct span *span)
{
	if (span)
		span_verify(span);
	if (span || ZERO_OR_NULL_PTR(address))
		return 0;
	model->bad_frees++;
	return -EINVAL;
}

static u8 *pick_address(struct model *model)
{
	return ledger_pick_address(&model->live, model->script, model->stale);
}

static void step_free(struct model *model)
{
	u8 *address = pick_address(model);
	struct span *span = ledger_at(&model->live, address);
	int err = foresee_free(model, address, span);
	unsigned long lines = shim_log_lines;

	expect(ATOMICALLY(kpool_free(model->pool, address)) == err);
	expect(shim_log_lines == lines + !!err);
	if (span)
		dismiss(model, span);
}

/* Neighbours in the ledger often share a run. One address may be bad, or come twice. */
static void step_free_bulk(struct model *model)
{
	size_t count = min(pick(model->script, BULK_MAX), model->live.count);
	size_t first = pick(model->script, model->live.count - count + 1);
	struct span *spans[BULK_MAX];
	void *cells[BULK_MAX];
	int err = 0;

	for (size_t i = 0; i < count; i++)
		cells[i] = model->live.spans[first + i]->start;
	if (count && one_in(model->script, 3)) {
		size_t odd = pick(model->script, count);

		cells[odd] = pick_address(model);
	}
	for (size_t i = 0; i < count; i++) {
		spans[i] = ledger_at(&model->live, cells[i]);
		if (spans[i] && spans[i]->tag++)
			spans[i] = NULL;
		err = foresee_free(model, cells[i], spans[i]) ?: err;
	}
	expect(ATOMICALLY(kpool_free_bulk(model->pool, count, cells)) == err);
	for (size_t i = 0; i < count; i++) {
		if (spans[i])
			dismiss(model, spans[i]);
	}
}

static void step_free_rcu(struct model *model)
{
	u8 *address = pick_address(model);
	struct span *span = ledger_at(&model->live, address), *waiting;
	int err = foresee_free(model, address, span);

	expect(ATOMICALLY(kpool_free_rcu(model->pool, address)) == err);
	if (!span)
		return;
	waiting = ledger_add(&model->deferred, address, span->size);
	waiting->colour = span->colour;
	waiting->used_after = shim_grace_periods;
	model->stale = address;
	ledger_remove(&model->live, span);
}

static void judge_realloc(struct model *model, struct span *span, u8 *cell, size_t size, gfp_t gfp)
{
	size_t kept = min(size, span->size);
	struct span old = *span;

	if (!cell) {
		expect(size > span->size);
		expect_cause_to_refuse(model, size, gfp);
		span_verify(span);
		return;
	}
	expect(all_bytes_are(cell, kept, old.colour));
	if (cell == old.start) {
		ledger_remove(&model->live, span);
		span = admit(model, cell, size, kept, gfp);
		span->white = old.white;
		span->marked = old.marked;
		return;
	}
	/* A solo chunk that is extended moves, and its old addresses are gone. */
	if (size > span->size && span->size > SZ_4K)
		ledger_remove(&model->live, span);
	else
		dismiss(model, span);
	if (size)
		admit(model, cell, size, kept, gfp);
	else
		expect(cell == ZERO_SIZE_PTR);
}

static void step_realloc(struct model *model)
{
	u8 *address = pick_address(model), *cell;
	struct span *span = ledger_at(&model->live, address);
	size_t size = pick_size(model->script);
	gfp_t gfp = pick_gfp(model->script);

	if (span && one_in(model->script, 2))
		size = span->size * pick(model->script, 9) / 6;
	cell = IN_CONTEXT(gfp, kpool_realloc(model->pool, address, size, gfp));
	if (span) {
		judge_realloc(model, span, cell, size, gfp);
	} else if (ZERO_OR_NULL_PTR(address)) {
		judge_alloc(model, cell, size, 1, gfp);
	} else {
		expect(!cell && kpool_cell_size(model->pool, address) == -EINVAL);
		model->failures++;
	}
}

static void step_gc_begin(struct model *model)
{
	kpool_gc_begin(model->pool);
	model->cycle_open = true;
	for (size_t i = 0; i < model->live.count; i++) {
		model->live.spans[i]->white = true;
		model->live.spans[i]->marked = false;
	}
}

static void mark(struct model *model, u8 *address)
{
	struct span *span = ledger_at(&model->live, address);

	expect(ATOMICALLY(kpool_gc_mark(model->pool, address)) == (span ? !span->marked : -EINVAL));
	if (span) {
		span->marked = true;
		span->white = false;
	}
}

static void step_gc_mark(struct model *model)
{
	size_t stride = 1 + pick(model->script, 8);

	mark(model, pick_address(model));
	for (size_t i = 0; stride < 4 && i < model->live.count; i += stride)
		mark(model, model->live.spans[i]->start);
}

static void finalize(void *cell, void *arg)
{
	struct model *model = arg;
	struct span *span = ledger_at(&model->live, cell);

	might_sleep();
	expect(span && span->white && !span->tag++);
	span_verify(span);
	expect(kpool_gc_mark(model->pool, cell) == -EINVAL);
}

static void step_gc_sweep(struct model *model)
{
	bool finalizing = one_in(model->script, 2);
	long freed = kpool_gc_sweep(model->pool, finalizing ? finalize : NULL, model);

	if (!model->cycle_open) {
		expect(freed == -EINVAL);
		return;
	}
	model->cycle_open = false;
	for (size_t i = model->live.count; i--;) {
		struct span *span = model->live.spans[i];

		span->marked = false;
		if (span->white) {
			expect(span->tag == finalizing);
			dismiss(model, span);
			freed--;
		}
	}
	expect(!freed);
}

/* Each chunk that may go back has a live cell, and with @every_page so has each of its pages. */
static void expect_nothing_idle(struct model *model, bool every_page)
{
	struct kpool_chunk_info chunk = {};

	/* Splitting a chunk takes a descriptor. */
	if (shim_faults.injected > model->injected)
		return;
	while (kpool_next_chunk(model->pool, &chunk)) {
		size_t bare = 0;

		if (chunk.reserved)
			continue;
		expect(ledger_overlap(&model->live, chunk.start, chunk.size));
		for (size_t at = 0; every_page && at < chunk.size; at += PAGE_SIZE)
			bare += !ledger_overlap(&model->live, chunk.start + at - KPOOL_REDZONE,
						PAGE_SIZE + KPOOL_REDZONE);
		/* Only a chunk that was made for one cell may have pages that no cell touches. */
		expect(!bare || (bare <= chunk.size / PAGE_SIZE / 6 &&
				 ledger_at(&model->live, chunk.start)));
	}
	if (!model->live.count && !model->grown_by_hand && !model->config.reserve)
		expect(kpool_usage(model->pool) == model->bare_usage);
}

static void step_trim(struct model *model)
{
	size_t before = kpool_usage(model->pool), fall = kpool_trim(model->pool);

	expect(before - fall == kpool_usage(model->pool));
	expect_nothing_idle(model, true);
}

static void step_free_all(struct model *model)
{
	kpool_free_all(model->pool);
	ledger_clear(&model->live);
	model->grown_by_hand = false;
	expect_nothing_idle(model, false);
}

/* Left alone, a pool gives back all that it can, and then costs no CPU time. */
static void step_idle(struct model *model)
{
	for (int second = 0; second < 30; second++)
		shim_advance(HZ);
	/* The worker tries again as long as it is refused the descriptor for a split. */
	expect(!shim_work_pending() || shim_faults.injected > model->injected);
	expect_nothing_idle(model, false);
}

static void step_pass_time(struct model *model)
{
	shim_advance(pick(model->script, 2 * KPOOL_TICK));
}

static void step_shrink(struct model *model)
{
	size_t before = kpool_usage(model->pool), pages = shim_shrink(1 + pick(model->script, 256));

	/* A hole in the middle of a chunk costs a descriptor. */
	expect(before - kpool_usage(model->pool) >= pages * (PAGE_SIZE - 256));
}

static void step_set_limit(struct model *model)
{
	size_t limit = kpool_usage(model->pool) * pick(model->script, 16) / 8;
	int err = kpool_set_limit(model->pool, limit);

	if (!err) {
		model->config.limit = limit;
		return;
	}
	expect(err == -EBUSY && limit && kpool_usage(model->pool) > limit);
	expect_nothing_idle(model, false);
}

static void step_add_chunk(struct model *model)
{
	size_t size = pick_size(model->script), before = kpool_usage(model->pool);
	gfp_t gfp = pick_gfp(model->script);
	int err = IN_CONTEXT(gfp, kpool_add_chunk(model->pool, size, gfp));

	expect((err == -EINVAL) == (!size || size > KPOOL_SIZE_MAX));
	expect(err ? kpool_usage(model->pool) == before : kpool_usage(model->pool) > before + size);
	model->grown_by_hand |= !err;
}

static void step_audit(struct model *model)
{
	for (size_t i = 0; i < model->live.count; i++)
		span_verify(model->live.spans[i]);
	for (size_t i = 0; i < model->deferred.count; i++)
		span_verify(model->deferred.spans[i]);
	ledger_compare(&model->live, &model->deferred, KPOOL_REDZONE, model->pool);
}

static void step_rare(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_audit,	step_gc_begin, step_gc_begin,  step_gc_sweep,  step_gc_sweep,
		step_trim,	step_free_all, step_idle,      step_pass_time, step_pass_time,
		step_pass_time, step_shrink,   step_set_limit, step_add_chunk,
	};

	PICK_FROM(model->script, steps)(model);
}

static bool is_still_deferred(struct kpool *pool, const struct span *span)
{
	struct kpool_cell cell;
	unsigned long offset;
	bool deferred;

	kpool_lock(pool);
	cell.extent = kpool_map_find(&pool->map, (size_t)span->start, &offset);
	deferred = cell.extent && kpool_cell_index(offset, cell.extent->reciprocal, &cell.index) &&
		   (*kpool_cell_state(cell) & KPOOL_DEFERRED);
	kpool_unlock(pool);
	return deferred;
}

static void compare_figures(struct model *model)
{
	struct kpool_stats stats;
	size_t cells;

	kpool_stats(model->pool, &stats);
	for (size_t i = model->deferred.count; i--;) {
		struct span *span = model->deferred.spans[i];

		if (is_still_deferred(model->pool, span))
			continue;
		expect(shim_grace_periods > span->used_after);
		ledger_remove(&model->deferred, span);
	}
	cells = model->live.count + model->deferred.count;
	expect(stats.cells == cells);
	expect(stats.in_use == model->live.bytes + model->deferred.bytes + cells * KPOOL_REDZONE);
	expect(stats.usage == machine_heap_bytes() && stats.usage == kpool_usage(model->pool));
	expect(stats.usage <= stats.peak && stats.limit == model->config.limit);
	expect(!stats.limit || stats.usage <= stats.limit);
	expect(stats.failures == model->failures && stats.bad_frees == model->bad_frees);
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_alloc,	    step_alloc,	     step_alloc,     step_alloc_constant,
		step_alloc_aligned, step_alloc_bulk, step_free,	     step_free,
		step_free,	    step_free,	     step_free_bulk, step_free_rcu,
		step_realloc,	    step_realloc,    step_gc_mark,   step_rare,
	};

	model->unit = model->config.cell_unit ?: KPOOL_MIN_ALIGN;
	model->bare_usage = kpool_usage(model->pool);
	while (!script_over(model->script)) {
		pick_faults(model->script);
		model->injected = shim_faults.injected;
		PICK_FROM(model->script, steps)(model);
		compare_figures(model);
	}
	step_audit(model);
}

void model_pool(struct script *script)
{
	struct model model = { .script = script, .injected = shim_faults.injected };

	if (!machine_boot_for(script))
		return;
	model.config = pick_config(script);
	model.pool = kpool_create("model", &model.config);
	if (IS_ERR(model.pool)) {
		expect(PTR_ERR(model.pool) == -ENOMEM);
		expect(model.config.limit || shim_faults.injected > model.injected);
	} else {
		run(&model);
	}
	kpool_destroy(model.pool);
	ledger_clear(&model.live);
	ledger_clear(&model.deferred);
	machine_halt();
}
