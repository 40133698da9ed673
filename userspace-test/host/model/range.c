// SPDX-License-Identifier: GPL-2.0
/*
 * A range, against a table with a row for each of a few hundred units. The table lies at the
 * bottom of the 64-bit space, at its top or in between, and its units may be of any size.
 */
#include "model.h"
#include "range/range.h"

#define UNITS 256

struct unit {
	size_t chunk; /* 0 until it is added */
	size_t length; /* of the piece that starts here */
	bool taken;
};

struct model {
	struct script *script;
	struct kpool_range *range;
	u64 base, unit;
	struct unit units[UNITS];
	struct kpool_stats figures; /* but for the usage and the peak */
	unsigned long injected; /* before this step */
};

static u64 number_of(const struct model *model, size_t index)
{
	return model->base + index * model->unit;
}

/* Returns a number in the table, which is mostly the start of a unit. */
static u64 pick_number(struct model *model, size_t *index)
{
	*index = pick(model->script, UNITS);
	return number_of(model, *index) + (one_in(model->script, 8) ? model->unit / 2 : 0);
}

static void expect_cause_for_enomem(const struct model *model)
{
	size_t limit = model->figures.limit;

	expect(shim_faults.injected > model->injected ||
	       (limit && limit - machine_heap_bytes() < 192));
}

static void step_add(struct model *model)
{
	size_t index, count = pick(model->script, UNITS / 2);
	u64 start = pick_number(model, &index);
	bool valid;
	int err;

	/* Past the end of a table at the top, the chunk wraps. */
	if (number_of(model, UNITS))
		count = min(count, UNITS - index);
	valid = count && start == number_of(model, index) && index + count <= UNITS;
	for (size_t i = 0; valid && i < count; i++)
		valid = !model->units[index + i].chunk;
	err = kpool_range_add(model->range, start, count * model->unit);
	expect((err == -EINVAL) == !valid);
	if (err == -ENOMEM)
		expect_cause_for_enomem(model);
	model->figures.chunks += !err;
	for (size_t i = 0; !err && i < count; i++)
		model->units[index + i].chunk = model->figures.chunks;
}

struct wish {
	size_t count;
	u64 align, first, last;
};

static bool fits_at(const struct model *model, const struct wish *wish, size_t index)
{
	if (index + wish->count > UNITS || number_of(model, index) < wish->first ||
	    number_of(model, index + wish->count) - 1 > wish->last ||
	    !IS_ALIGNED(number_of(model, index), wish->align ?: 1))
		return false;
	for (const struct unit *at = &model->units[index], *end = at + wish->count; at < end;
	     at++) {
		if (!at->chunk || at->taken || at->chunk != model->units[index].chunk)
			return false;
	}
	return true;
}

static void judge_alloc(struct model *model, const struct wish *wish, int err, u64 start)
{
	size_t lowest = 0, index = (start - model->base) / model->unit;

	if (!wish->count || wish->first > wish->last || (wish->align & (wish->align - 1))) {
		expect(err == -EINVAL);
		return;
	}
	while (lowest < UNITS && !fits_at(model, wish, lowest))
		lowest++;
	expect((err == -ENOSPC) == (lowest == UNITS));
	if (err) {
		if (err != -ENOSPC) {
			expect(err == -ENOMEM);
			expect_cause_for_enomem(model);
		}
		model->figures.failures++;
		return;
	}
	expect(start == number_of(model, index) && fits_at(model, wish, index));
	expect(!index || !fits_at(model, wish, index - 1) ||
	       model->units[index - 1].chunk != model->units[index].chunk);
	model->units[index].length = wish->count;
	for (size_t i = 0; i < wish->count; i++)
		model->units[index + i].taken = true;
	model->figures.cells++;
	model->figures.in_use += wish->count * model->unit;
}

/* Returns a size that rounds up to the wish's count. */
static u64 pick_wish(struct model *model, struct wish *wish)
{
	size_t count = pick(model->script, one_in(model->script, 8) ? UNITS / 2 : 4);

	*wish = (struct wish){ .count = count, .last = U64_MAX };
	return count * model->unit - (count && one_in(model->script, 2) ? model->unit - 1 : 0);
}

static void step_alloc(struct model *model)
{
	gfp_t gfp = pick_gfp(model->script);
	struct wish wish;
	u64 size = pick_wish(model, &wish), start = 0;
	size_t index;
	int err;

	if (one_in(model->script, 2))
		wish.align = model->unit << pick(model->script, 5);
	else if (one_in(model->script, 8))
		wish.align = BIT(pick(model->script, 64)) + one_in(model->script, 4);
	if (one_in(model->script, 3)) {
		wish.first = pick_number(model, &index);
		wish.last = pick_number(model, &index) + model->unit - 1;
		err = IN_CONTEXT(gfp, kpool_range_alloc_within(model->range, size, wish.align,
							       wish.first, wish.last, gfp, &start));
	} else {
		err = IN_CONTEXT(gfp,
				 kpool_range_alloc(model->range, size, wish.align, gfp, &start));
	}
	expect(!err || !start);
	judge_alloc(model, &wish, err, start);
}

static void step_alloc_at(struct model *model)
{
	gfp_t gfp = pick_gfp(model->script);
	struct wish wish;
	size_t index;
	u64 size = pick_wish(model, &wish), start = pick_number(model, &index);
	int err = IN_CONTEXT(gfp, kpool_range_alloc_at(model->range, start, size, gfp));

	wish.first = start;
	wish.last = start + wish.count * model->unit - 1;
	if (start == number_of(model, index))
		judge_alloc(model, &wish, err, start);
	else
		expect(err == -EINVAL);
}

static void step_free(struct model *model)
{
	size_t index, length;
	u64 start = pick_number(model, &index);

	if (one_in(model->script, 16))
		start = number_of(model, UNITS);
	length = start == number_of(model, index) ? model->units[index].length : 0;
	expect(ATOMICALLY(kpool_range_free(model->range, start)) == (length ? 0 : -EINVAL));
	model->figures.bad_frees += !length;
	model->figures.cells -= !!length;
	model->figures.in_use -= length * model->unit;
	for (size_t i = 0; i < length; i++)
		model->units[index + i] = (struct unit){ .chunk = model->units[index].chunk };
}

static void step_set_limit(struct model *model)
{
	size_t limit = machine_heap_bytes() * pick(model->script, 16) / 8;
	int err = kpool_range_set_limit(model->range, limit);

	expect(!err || (err == -EBUSY && limit && machine_heap_bytes() > limit));
	if (!err)
		model->figures.limit = limit;
}

/* The walks must describe each unit that was added, once. */
static void step_audit(struct model *model)
{
	size_t added = 0, walked = 0, in_chunks = 0, used = 0;
	struct kpool_chunk_info chunk = {};
	struct kpool_cell_info cell = {};

	while (kpool_range_next_piece(model->range, &cell)) {
		const struct unit *unit =
			&model->units[((u64)cell.start - model->base) / model->unit];

		expect(cell.chunk == unit->chunk && cell.used == unit->taken);
		expect(!cell.used || cell.size == unit->length * model->unit);
		walked += cell.size / model->unit;
	}
	while (kpool_range_next_chunk(model->range, &chunk)) {
		in_chunks += chunk.size / model->unit;
		used += chunk.used;
	}
	for (size_t i = 0; i < UNITS; i++)
		added += !!model->units[i].chunk;
	expect(walked == added && in_chunks == added && used == model->figures.in_use);
	expect(!kpool_range_check(model->range));
	shim_advance(1);
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_add,   step_alloc,	   step_alloc,	  step_alloc, step_alloc,
		step_alloc, step_alloc_at, step_alloc_at, step_free,  step_free,
		step_free,  step_free,	   step_free,	  step_audit,
	};
	unsigned long lines = shim_log_lines;
	struct kpool_stats stats;

	while (!script_over(model->script)) {
		pick_faults(model->script);
		model->injected = shim_faults.injected;
		if (one_in(model->script, 64))
			step_set_limit(model);
		PICK_FROM(model->script, steps)(model);
		kpool_range_stats(model->range, &stats);
		expect(!stats.limit || stats.usage <= stats.limit);
		model->figures.usage = machine_heap_bytes();
		model->figures.peak = stats.peak;
		expect(!memcmp(&stats, &model->figures, sizeof(stats)));
	}
	step_audit(model);
	expect(shim_log_lines == lines);
}

void model_range(struct script *script)
{
	struct model model = { .script = script, .injected = shim_faults.injected };

	if (!machine_boot_for(script))
		return;
	model.unit = one_in(script, 2) ? BIT(pick(script, 55)) : 1;
	if (one_in(script, 2))
		model.base =
			one_in(script, 2) ? -UNITS * model.unit : pick(script, 256) * model.unit;
	model.range = kpool_range_create("model", model.unit);
	if (IS_ERR(model.range))
		expect(PTR_ERR(model.range) == -ENOMEM && shim_faults.injected > model.injected);
	else
		run(&model);
	kpool_range_destroy(model.range);
	machine_halt();
}
