// SPDX-License-Identifier: GPL-2.0
/*
 * The model of a pool with owners, as the device uses it. The pool is on the fake backing, so
 * the ledger has only each cell's place and tag. Callers claim cells rightly and wrongly, and
 * owners leave and join again.
 */
#include "model.h"
#include "pool/pool.h"

#define OWNERS 3
/* Tags that belong to no owner. */
#define SHARED 1
#define WAITING 2
#define BATCH_MAX 64

struct model {
	struct script *script;
	struct fake_backing fake;
	struct kpool *pool;
	size_t unit, limit;
	struct kpool_owner owners[OWNERS];
	struct ledger live;
	u8 *stale;
};

static u16 pick_tag(struct model *model)
{
	size_t choice = pick(model->script, OWNERS + 1);

	return choice < OWNERS ? model->owners[choice].tag : SHARED;
}

static struct kpool_owner *pick_owner(struct model *model)
{
	return &model->owners[pick(model->script, OWNERS)];
}

static void admit(struct model *model, const struct kpool_owned_cell *cell, size_t size,
		  size_t align, u16 tag)
{
	expect(size && cell->size >= size && *cell->tag == tag);
	expect(IS_ALIGNED(cell->start, max(align, model->unit)));
	expect(fake_backing_covers(&model->fake, cell->start, cell->size));
	ledger_add(&model->live, (void *)cell->start, cell->size)->tag = tag;
}

static void step_alloc(struct model *model)
{
	size_t size = pick_size(model->script), align = pick_align(model->script);
	unsigned long injected = shim_faults.injected;
	gfp_t gfp = pick_gfp(model->script) & ~__GFP_ZERO;
	struct kpool_owner *owner = pick_owner(model);
	u16 tag = owner->tag;
	struct kpool_owned_cell cell;
	int err;

	/* Nothing is touched, so any size is cheap. */
	if (size < SZ_4K && one_in(model->script, 64))
		size = KPOOL_SIZE_MAX - (size << pick(model->script, 18));
	err = IN_CONTEXT(gfp, kpool_owned_alloc(model->pool, owner, size, align, tag, gfp, &cell));
	expect((err == -EINVAL) == (!size || !align_is_valid(align)));
	if (!err)
		admit(model, &cell, size, align, tag);
	if (err != -ENOMEM)
		return;
	expect(size > KPOOL_SIZE_MAX || model->limit || model->fake.cap ||
	       shim_faults.injected > injected || !gfpflags_allow_blocking(gfp));
}

static void step_take(struct model *model)
{
	size_t size = pick_size(model->script), align = BIT(pick(model->script, PAGE_SHIFT + 1));
	struct kpool_owner *owner = pick_owner(model);
	u16 tag = owner->tag;
	struct kpool_owned_cell cell;

	if (ATOMICALLY(kpool_owned_take(model->pool, owner, size, align, tag, &cell)))
		admit(model, &cell, size, align, tag);
}

static void step_take_many(struct model *model)
{
	const struct span *like = ledger_pick(&model->live, model->script);
	unsigned int count = pick(model->script, BATCH_MAX), taken;
	struct kpool_owned_cell cells[BATCH_MAX];
	struct kpool_owner *owner = pick_owner(model);
	u16 tag = owner->tag;
	u64 sizes[BATCH_MAX];

	for (unsigned int i = 0; i < BATCH_MAX; i++)
		sizes[i] = like ? like->size - i % 4 : 1;
	sizes[pick(model->script, BATCH_MAX)] /= 2;
	taken = ATOMICALLY(kpool_owned_take_many(model->pool, owner, sizes, 1, tag, cells, count));
	expect(taken <= count);
	for (unsigned int i = 0; i < taken; i++)
		admit(model, &cells[i], sizes[i], 1, tag);
}

/* A caller's claim to a cell, which may be false. */
struct claim {
	unsigned long start;
	u16 tag;
	struct span *span;
	int err;
};

static struct claim judge(struct model *model, unsigned long start, u16 tag)
{
	struct span *span = ledger_at(&model->live, (void *)start);

	return (struct claim){ start, tag, span, !span ? -EINVAL : span->tag == tag ? 0 : -EPERM };
}

static struct claim pick_claim(struct model *model)
{
	u8 *address = ledger_pick_address(&model->live, model->script, model->stale);
	const struct span *span = ledger_at(&model->live, address);

	return judge(model, (size_t)address,
		     span && !one_in(model->script, 8) ? span->tag : pick_tag(model));
}

/* Returns the cell's size. */
static size_t dismiss(struct model *model, struct span *span)
{
	size_t size = span->size;

	model->stale = span->start;
	ledger_remove(&model->live, span);
	return size;
}

static void step_free(struct model *model)
{
	struct claim claim = pick_claim(model);
	ssize_t result = ATOMICALLY(kpool_owned_free(model->pool, claim.start, claim.tag));

	expect(result == (claim.err ?: (ssize_t)dismiss(model, claim.span)));
}

static void step_free_many(struct model *model)
{
	unsigned int count = min(pick(model->script, BATCH_MAX), model->live.count);
	size_t first = pick(model->script, model->live.count - count + 1);
	u16 tag = count ? model->live.spans[first]->tag : 0;
	struct kpool_freed freed, foreseen = {};
	unsigned long base = pick(model->script, SZ_64K);
	u64 offsets[BATCH_MAX];
	struct claim claim = {};
	int err;

	for (unsigned int i = 0; i < count; i++)
		offsets[i] = (size_t)model->live.spans[first + i]->start - base;
	if (count)
		offsets[count - 1] = pick_claim(model).start - base;
	err = ATOMICALLY(kpool_owned_free_many(model->pool, base, offsets, count, tag, &freed));
	for (; foreseen.cells < count; foreseen.cells++) {
		claim = judge(model, base + offsets[foreseen.cells], tag);
		if (claim.err)
			break;
		foreseen.bytes += dismiss(model, claim.span);
	}
	expect(err == claim.err && freed.cells == foreseen.cells && freed.bytes == foreseen.bytes);
}

static void step_find(struct model *model)
{
	struct claim claim = pick_claim(model);
	size_t size;
	u16 tag;
	int err = ATOMICALLY(kpool_owned_find(model->pool, claim.start, &tag, &size));

	expect(err == (claim.span ? 0 : -EINVAL));
	expect(err || (tag == claim.span->tag && size == claim.span->size));
}

static void step_retag(struct model *model)
{
	struct claim claim = pick_claim(model);
	u16 tag = SHARED;
	struct kpool_owned_cell cell;

	expect(ATOMICALLY(kpool_owned_retag(model->pool, claim.start, claim.tag, tag, &cell)) ==
	       claim.err);
	if (claim.err)
		return;
	expect(cell.start == claim.start && cell.size == claim.span->size && *cell.tag == tag);
	claim.span->tag = tag;
}

static void step_grow(struct model *model)
{
	struct claim claim = pick_claim(model);
	size_t size = (claim.span ? claim.span->size : 0) + pick(model->script, SZ_64K);
	ssize_t result = kpool_owned_grow(model->pool, claim.start, claim.tag, size, GFP_KERNEL);

	if (claim.err || result < 0) {
		expect(claim.err ? result == claim.err : result == -ENOSPC || result == -ENOMEM);
		return;
	}
	expect(result >= (ssize_t)size && fake_backing_covers(&model->fake, claim.start, result));
	ledger_remove(&model->live, claim.span);
	ledger_add(&model->live, (void *)claim.start, result)->tag = claim.tag;
}

/* Dismisses the cells with @tag in a stretch, or gives them @new. Returns their bytes. */
static size_t settle_stretch(struct model *model, unsigned long start, size_t size, u16 tag,
			     u16 new)
{
	size_t bytes = 0;

	for (size_t i = model->live.count; i--;) {
		struct span *span = model->live.spans[i];

		if (span->tag != tag || (size_t)span->start - start >= size)
			continue;
		bytes += span->size;
		if (new)
			span->tag = new;
		else
			dismiss(model, span);
	}
	return bytes;
}

struct departure {
	struct model *model;
	u16 tag;
	unsigned long waiting_start;
	size_t waiting_size;
};

static u16 have_one_stretch_wait(void *arg, unsigned long start, size_t size, size_t bytes)
{
	struct departure *departure = arg;
	u16 new = !departure->waiting_size &&one_in(departure->model->script, 2) ? WAITING : 0;

	might_sleep();
	expect(bytes &&
	       bytes == settle_stretch(departure->model, start, size, departure->tag, new));
	if (new) {
		departure->waiting_start = start;
		departure->waiting_size = size;
	}
	return new;
}

static void step_leave(struct model *model)
{
	struct kpool_owner *owner = pick_owner(model);
	struct departure departure = { model, owner->tag };
	bool judged = one_in(model->script, 2);

	kpool_owner_leave(model->pool, owner, judged ? have_one_stretch_wait : NULL, &departure);
	expect(!settle_stretch(model, 0, SIZE_MAX, departure.tag, 0) || !judged);
	kpool_owner_join(model->pool, owner, departure.tag);
	expect(kpool_owned_free_stretch(model->pool, departure.waiting_start, WAITING) ==
	       settle_stretch(model, departure.waiting_start, departure.waiting_size, WAITING, 0));
}

static void step_upkeep(struct model *model)
{
	size_t limit = kpool_usage(model->pool) * pick(model->script, 16) / 8;

	switch (pick(model->script, 8)) {
	case 0:
		ledger_compare(&model->live, NULL, 0, model->pool);
		break;
	case 1:
		kpool_trim(model->pool);
		break;
	case 2:
		shim_advance(pick(model->script, 2 * KPOOL_TICK));
		break;
	case 3:
		if (!kpool_set_limit(model->pool, limit))
			model->limit = limit;
		break;
	case 4:
		model->fake.cap = limit;
		break;
	case 5:
		fake_backing_unpin(&model->fake);
		model->fake.pinning = one_in(model->script, 2);
		break;
	case 6:
		/* Reclaim must not call into a backing that sleeps. */
		expect(!shim_shrink(SZ_1M));
		break;
	default:
		step_leave(model);
	}
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_alloc,	step_alloc, step_alloc,	 step_alloc,	 step_take,
		step_take_many, step_free,  step_free,	 step_free_many, step_find,
		step_retag,	step_grow,  step_upkeep,
	};
	struct kpool_stats stats;

	for (int i = 0; i < OWNERS; i++)
		kpool_owner_join(model->pool, &model->owners[i], U16_MAX - i);
	while (!script_over(model->script)) {
		pick_faults(model->script);
		PICK_FROM(model->script, steps)(model);
		kpool_stats(model->pool, &stats);
		expect(stats.cells == model->live.count && stats.in_use == model->live.bytes);
		expect(!stats.failures && !stats.bad_frees);
		expect(stats.limit == model->limit && (!stats.limit || stats.usage <= stats.limit));
		fake_backing_compare(&model->fake, stats.usage,
				     atomic_long_read(&model->pool->unpaid));
	}
	ledger_compare(&model->live, NULL, 0, model->pool);
	for (int i = 0; i < OWNERS; i++)
		kpool_owner_leave(model->pool, &model->owners[i], NULL, NULL);
	fake_backing_unpin(&model->fake);
}

void model_owned(struct script *script)
{
	unsigned long injected = shim_faults.injected;
	struct model model = { .script = script };
	struct kpool_config config;

	if (!machine_boot_for(script))
		return;
	config = pick_config(script);
	model.unit = config.cell_unit ?: KPOOL_MIN_ALIGN;
	model.limit = config.limit;
	fake_backing_init(&model.fake);
	/* The properties are independent, so any mix of them must work. */
	model.fake.backing.cached = one_in(script, 4);
	if (one_in(script, 4)) {
		model.fake.backing.divisible = false;
		model.fake.backing.extend = NULL;
	}
	model.pool = kpool_create_on(&model.fake.origin, "", &config, GFP_KERNEL);
	if (IS_ERR(model.pool))
		expect(PTR_ERR(model.pool) == -ENOMEM &&
		       (config.limit || shim_faults.injected > injected));
	else
		run(&model);
	kpool_destroy(model.pool);
	fake_backing_exit(&model.fake);
	ledger_clear(&model.live);
	machine_halt();
}
