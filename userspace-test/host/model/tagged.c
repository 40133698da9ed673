// SPDX-License-Identifier: GPL-2.0
/* A pool over a source, against a set of tagged cells. */
#include "machine.h"
#include "model.h"
#include "source.h"

#define TAGS 4
#define BATCH_MAX 64

struct model {
	struct script *script;
	struct fake_source fake;
	struct kpool *pool;
	size_t unit, limit;
	struct ledger live;
	unsigned long failures;
	u8 *stale;
};

static u16 pick_tag(struct model *model)
{
	return U16_MAX - pick(model->script, TAGS);
}

static void admit(struct model *model, const struct kpool_owned_cell *cell, size_t size,
		  size_t align, u16 tag)
{
	const struct piece *grant = ledger_overlap(&model->fake.given, (void *)cell->start, 1);

	expect(size && cell->size >= size && *cell->tag == tag);
	expect(IS_ALIGNED(cell->start, max(align, model->unit)));
	expect(grant && cell->start + cell->size <= (size_t)grant->start + grant->size);
	ledger_add(&model->live, (void *)cell->start, cell->size)->tag = tag;
}

static void step_alloc(struct model *model)
{
	size_t size = pick_size(model->script), align = pick_align(model->script);
	unsigned long injected = shim_faults.injected;
	gfp_t gfp = pick_gfp(model->script) & ~__GFP_ZERO;
	u16 tag = pick_tag(model);
	struct kpool_owned_cell cell;
	int err;

	/* Nothing is touched, so any size is cheap. */
	if (size < SZ_4K && one_in(model->script, 64))
		size = KPOOL_SIZE_MAX - (size << pick(model->script, 18));
	err = IN_CONTEXT(gfp, kpool_owned_alloc(model->pool, &(struct kpool_owner){ tag }, size,
						align, tag, gfp, &cell));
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
	u16 tag = pick_tag(model);
	struct kpool_owned_cell cell;

	if (ATOMICALLY(kpool_owned_take(model->pool, &(struct kpool_owner){ tag }, size, align, tag,
					&cell)))
		admit(model, &cell, size, align, tag);
}

static void step_take_many(struct model *model)
{
	const struct piece *like = ledger_pick(&model->live, model->script);
	unsigned int count = pick(model->script, BATCH_MAX), taken;
	struct kpool_owned_cell cells[BATCH_MAX];
	u16 tag = pick_tag(model);
	u64 sizes[BATCH_MAX];

	for (unsigned int i = 0; i < BATCH_MAX; i++)
		sizes[i] = like ? like->size - i % 4 : 1;
	sizes[pick(model->script, BATCH_MAX)] /= 2;
	taken = ATOMICALLY(kpool_owned_take_many(model->pool, &(struct kpool_owner){ tag }, sizes,
						 1, tag, cells, count));
	expect(taken <= count);
	for (unsigned int i = 0; i < taken; i++)
		admit(model, &cells[i], sizes[i], 1, tag);
}

/* A caller's claim to a cell, which may be false. */
struct claim {
	unsigned long start;
	u16 tag;
	struct piece *piece;
	int err;
};

static struct claim judge(struct model *model, unsigned long start, u16 tag)
{
	struct piece *piece = ledger_at(&model->live, (void *)start);

	return (struct claim){ start, tag, piece,
			       !piece		 ? -EINVAL :
			       piece->tag == tag ? 0 :
						   -EPERM };
}

static struct claim pick_claim(struct model *model)
{
	u8 *address = ledger_pick_address(&model->live, model->script, model->stale);
	const struct piece *piece = ledger_at(&model->live, address);

	return judge(model, (size_t)address,
		     piece && !one_in(model->script, 8) ? piece->tag : pick_tag(model));
}

/* Returns the cell's size. */
static size_t dismiss(struct model *model, struct piece *piece)
{
	size_t size = piece->size;

	model->stale = piece->start;
	ledger_remove(&model->live, piece);
	return size;
}

static void step_free(struct model *model)
{
	struct claim claim = pick_claim(model);
	ssize_t result = ATOMICALLY(kpool_owned_free(model->pool, claim.start, claim.tag));

	expect(result == (claim.err ?: (ssize_t)dismiss(model, claim.piece)));
}

static void step_free_many(struct model *model)
{
	unsigned int count = min(pick(model->script, BATCH_MAX), model->live.count);
	size_t first = pick(model->script, model->live.count - count + 1);
	u16 tag = count ? model->live.pieces[first]->tag : 0;
	struct kpool_freed freed, foreseen = {};
	unsigned long base = pick(model->script, SZ_64K);
	u64 offsets[BATCH_MAX];
	struct claim claim = {};
	int err;

	for (unsigned int i = 0; i < count; i++)
		offsets[i] = (size_t)model->live.pieces[first + i]->start - base;
	if (count)
		offsets[count - 1] = pick_claim(model).start - base;
	err = ATOMICALLY(kpool_owned_free_many(model->pool, base, offsets, count, tag, &freed));
	for (; foreseen.cells < count; foreseen.cells++) {
		claim = judge(model, base + offsets[foreseen.cells], tag);
		if (claim.err)
			break;
		foreseen.bytes += dismiss(model, claim.piece);
	}
	expect(err == claim.err && freed.cells == foreseen.cells && freed.bytes == foreseen.bytes);
}

static void step_find(struct model *model)
{
	struct claim claim = pick_claim(model);
	size_t size;
	u16 tag;
	int err = ATOMICALLY(kpool_owned_find(model->pool, claim.start, &tag, &size));

	expect(err == (claim.piece ? 0 : -EINVAL));
	expect(err || (tag == claim.piece->tag && size == claim.piece->size));
}

static void step_retag(struct model *model)
{
	struct claim claim = pick_claim(model);
	u16 tag = pick_tag(model);
	struct kpool_owned_cell cell;

	expect(ATOMICALLY(kpool_owned_retag(model->pool, claim.start, claim.tag, tag, &cell)) ==
	       claim.err);
	if (claim.err)
		return;
	expect(cell.start == claim.start && cell.size == claim.piece->size && *cell.tag == tag);
	claim.piece->tag = tag;
}

static void step_free_all(struct model *model)
{
	size_t owned = 0, freed;
	u16 tag = pick_tag(model), found_tag;

	for (size_t i = 0; i < model->live.count; i++)
		owned += model->live.pieces[i]->tag == tag;
	kpool_owner_leave(model->pool, &(struct kpool_owner){ tag }, owned, NULL, NULL);
	freed = owned;
	/* Which of them go is the pool's choice. */
	for (size_t i = model->live.count, size; i--;) {
		struct piece *piece = model->live.pieces[i];

		if (kpool_owned_find(model->pool, (size_t)piece->start, &found_tag, &size)) {
			expect(piece->tag == tag && freed--);
			dismiss(model, piece);
		}
	}
	expect(!freed);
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
		shim_advance(pick(model->script, HZ));
		break;
	case 3:
		if (!kpool_set_limit(model->pool, limit))
			model->limit = limit;
		break;
	case 4:
		model->fake.cap = limit;
		break;
	case 5:
		fake_source_unpin(&model->fake);
		model->fake.pinning = one_in(model->script, 2);
		break;
	case 6:
		/* Reclaim must not call into a source. */
		expect(!shim_shrink(SZ_1M));
		break;
	default:
		step_free_all(model);
	}
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_alloc, step_alloc, step_alloc,	step_alloc, step_take,	step_take_many,
		step_free,  step_free,	step_free_many, step_find,  step_retag, step_upkeep,
	};
	struct kpool_stats stats;

	while (!script_over(model->script)) {
		pick_weather(model->script);
		PICK_FROM(model->script, steps)(model);
		kpool_stats(model->pool, &stats);
		expect(stats.cells == model->live.count && stats.in_use == model->live.bytes);
		expect(stats.failures == model->failures && !stats.bad_frees);
		expect(stats.limit == model->limit && (!stats.limit || stats.usage <= stats.limit));
		fake_source_compare(&model->fake, stats.usage);
	}
	ledger_compare(&model->live, NULL, 0, model->pool);
	fake_source_unpin(&model->fake);
}

void model_tagged(struct script *script)
{
	unsigned long injected = shim_faults.injected;
	struct model model = { .script = script };
	struct kpool_config config;

	if (!machine_boot_for(script))
		return;
	config = pick_config(script);
	model.unit = config.cell_unit ?: KPOOL_MIN_ALIGN;
	model.limit = config.limit;
	fake_source_init(&model.fake);
	model.pool = kpool_create_on(&model.fake.source, "", &config, GFP_KERNEL);
	if (IS_ERR(model.pool))
		expect(PTR_ERR(model.pool) == -ENOMEM &&
		       (config.limit || shim_faults.injected > injected));
	else
		run(&model);
	kpool_destroy(model.pool);
	fake_source_exit(&model.fake);
	ledger_clear(&model.live);
	machine_halt();
}
