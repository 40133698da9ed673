// SPDX-License-Identifier: GPL-2.0
/*
 * A DMA pool, against a set of painted cells. This checks what sets it apart from the pool of
 * pool.c: the device's addresses, the boundary, and memory that goes back whole, from a task.
 */
#include "model.h"

struct model {
	struct script *script;
	struct kpool *pool;
	struct kpool_config config;
	struct ledger live;
	size_t bare_usage;
	unsigned long injected; /* before this step */
	u8 *stale;
};

static void admit(struct model *model, u8 *cell, dma_addr_t address, size_t size)
{
	ssize_t room = ATOMICALLY(kpool_cell_size(model->pool, cell));
	u64 boundary = model->config.boundary;

	expect(room >= (ssize_t)size && shim_dma_target(address, room) == cell);
	expect(IS_ALIGNED(address, model->config.cell_unit ?: KPOOL_MIN_ALIGN));
	expect(!boundary || (address ^ (address + room - 1)) < boundary);
	span_paint(ledger_add(&model->live, cell, room));
}

static void look_up_and_admit(struct model *model, u8 *cell, size_t size)
{
	dma_addr_t address;

	expect(!ATOMICALLY(kpool_dma_address(model->pool, cell, &address)));
	admit(model, cell, address, size);
}

static void expect_cause_to_refuse(const struct model *model, size_t size)
{
	expect(shim_faults.injected > model->injected || model->config.limit ||
	       size > (model->config.boundary ?: SIZE_MAX) ||
	       size > (shim_faults.longest_contiguous ?: KMALLOC_MAX_SIZE) / 2);
}

/* Allocates several cells of one size, so that some come from the cache. */
static void step_alloc(struct model *model)
{
	size_t size = pick_size(model->script);
	gfp_t gfp = pick_gfp(model->script);

	for (size_t left = 1 + pick(model->script, size > SZ_32K ? 1 : 8); left; left--) {
		dma_addr_t address = 1;
		u8 *cell = IN_CONTEXT(gfp, kpool_dma_alloc(model->pool, size, gfp, &address));

		if (!cell)
			expect_cause_to_refuse(model, size);
		if (ZERO_OR_NULL_PTR(cell)) {
			expect(address == 1 && !cell == !!size);
			return;
		}
		expect(!want_init_on_alloc(gfp) || all_bytes_are(cell, size, 0));
		admit(model, cell, address, size);
	}
}

static void step_alloc_aligned(struct model *model)
{
	size_t size = pick_size(model->script), align = pick_align(model->script);
	u8 *cell = kpool_alloc_aligned(model->pool, size, align, GFP_KERNEL);

	if (ZERO_OR_NULL_PTR(cell))
		return;
	expect(align_is_valid(align) && IS_ALIGNED((size_t)cell, align));
	look_up_and_admit(model, cell, size);
}

static void step_realloc(struct model *model)
{
	struct span *span = ledger_pick(&model->live, model->script);
	gfp_t gfp = pick_gfp(model->script);
	size_t size;
	u8 *cell;

	if (!span)
		return;
	size = 1 + span->size * pick(model->script, 12) / 6;
	cell = IN_CONTEXT(gfp, kpool_realloc(model->pool, span->start, size, gfp));
	if (!cell) {
		expect_cause_to_refuse(model, size);
		return;
	}
	expect(all_bytes_are(cell, min(size, span->size), span->colour));
	ledger_remove(&model->live, span);
	look_up_and_admit(model, cell, size);
}

static void step_free(struct model *model)
{
	for (size_t left = 1 + pick(model->script, 8); left; left--) {
		u8 *cell = ledger_pick_address(&model->live, model->script, model->stale);
		struct span *span = ledger_at(&model->live, cell);
		dma_addr_t address;

		expect(kpool_dma_address(model->pool, cell, &address) == (span ? 0 : -EINVAL));
		if (span) {
			expect(shim_dma_target(address, span->size) == cell);
			span_verify(span);
			ledger_remove(&model->live, span);
			model->stale = cell;
		}
		expect(ATOMICALLY(kpool_free(model->pool, cell)) ==
		       (span || ZERO_OR_NULL_PTR(cell) ? 0 : -EINVAL));
	}
}

/* By a trim or in time, every chunk goes back that has no live cell. */
static void step_settle(struct model *model)
{
	struct kpool_chunk_info chunk = {};

	if (one_in(model->script, 2))
		kpool_trim(model->pool);
	else
		for (int second = 0; second < 30; second++)
			shim_advance(HZ);
	while (kpool_next_chunk(model->pool, &chunk))
		expect(chunk.reserved || ledger_overlap(&model->live, chunk.start, chunk.size));
	expect(!kpool_check(model->pool));
}

static void step_rare(struct model *model)
{
	gfp_t gfp = pick_gfp(model->script);
	size_t size = pick_size(model->script), before = kpool_usage(model->pool);

	switch (pick(model->script, 4)) {
	case 0:
		expect(IN_CONTEXT(gfp, kpool_add_chunk(model->pool, size, gfp)) ?
			       kpool_usage(model->pool) == before :
			       kpool_usage(model->pool) > before + size);
		break;
	case 1:
		shim_shrink(1 + pick(model->script, 256));
		break;
	case 2:
		kpool_free_all(model->pool);
		ledger_clear(&model->live);
		expect(model->config.reserve || kpool_usage(model->pool) == model->bare_usage);
		break;
	default:
		step_settle(model);
	}
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_alloc, step_alloc, step_alloc, step_alloc_aligned, step_realloc,
		step_free,  step_free,	step_free,  step_rare,
	};
	unsigned long lines = shim_log_lines;
	struct kpool_stats stats;

	model->bare_usage = kpool_usage(model->pool);
	while (!script_over(model->script)) {
		pick_faults(model->script);
		model->injected = shim_faults.injected;
		PICK_FROM(model->script, steps)(model);
		kpool_stats(model->pool, &stats);
		expect(stats.cells == model->live.count && stats.usage == machine_heap_bytes());
		expect(!stats.limit || stats.peak <= stats.limit);
	}
	step_settle(model);
	expect(shim_log_lines == lines);
}

void model_dma(struct script *script)
{
	struct model model = { .script = script, .injected = shim_faults.injected };
	struct device device = { .coherent_dma_mask = U32_MAX };

	if (!machine_boot_for(script))
		return;
	model.config = pick_config(script);
	if (one_in(script, 2))
		model.config.boundary = (model.config.cell_unit ?: 64) << pick(script, 12);
	model.pool = kpool_dma_create(&device, "model", &model.config);
	if (IS_ERR(model.pool)) {
		expect(PTR_ERR(model.pool) == -ENOMEM);
		expect(shim_faults.injected > model.injected ||
		       (model.config.limit && model.config.limit < SZ_16K));
	} else {
		run(&model);
	}
	kpool_destroy(model.pool);
	ledger_clear(&model.live);
	machine_halt();
}
