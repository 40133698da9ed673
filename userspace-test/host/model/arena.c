// SPDX-License-Identifier: GPL-2.0
/*
 * The model of an arena: one that is created, one that is embedded in its user's struct, or one
 * on a backing that cannot be touched. The ledger is a stack of painted allocations, and each
 * records how much of the arena was used after it, so that a rewind knows which to forget.
 */
#include "arena/arena.h"
#include "heap/sanitize.h"
#include "model.h"

#define SAVEPOINTS_MAX 16
#define ACTIONS_MAX 64
#define TEXT_MAX 400

enum kind {
	CREATED,
	EMBEDDED,
	UNTOUCHABLE,
	KINDS
};

struct action {
	struct model *model;
	size_t used_after;
};

struct model {
	struct script *script;
	enum kind kind;
	struct kpool_arena *arena, embedded;
	struct kpool_config config;
	struct fake_backing fake;
	u8 *buffer;
	size_t bare_usage; /* as it was created */
	struct ledger live;
	struct kpool_arena_mark savepoints[SAVEPOINTS_MAX];
	struct action actions[ACTIONS_MAX];
	size_t nr_savepoints, nr_actions;
	size_t used; /* before this call */
	unsigned long injected; /* before this step */
	unsigned long failures;
};

static bool has_memory(const struct model *model)
{
	return model->kind != UNTOUCHABLE;
}

static gfp_t pick_flags(struct model *model)
{
	return pick_gfp(model->script) & (has_memory(model) ? ~0U : ~__GFP_ZERO);
}

static void expect_cause_to_refuse(struct model *model, size_t size, gfp_t gfp)
{
	size_t limit = model->config.limit;

	model->failures++;
	expect(kpool_arena_used(model->arena) == model->used);
	if (size > KPOOL_SIZE_MAX || shim_faults.injected > model->injected)
		return;
	if (gfpflags_allow_blocking(gfp))
		expect(limit && limit - kpool_arena_usage(model->arena) < size + 3 * PAGE_SIZE);
	else
		expect(limit || !has_memory(model) ||
		       size + 2 * PAGE_SIZE > (shim_faults.longest_contiguous ?: KMALLOC_MAX_SIZE));
}

static void admit(struct model *model, void *start, size_t size, size_t align)
{
	size_t used = kpool_arena_used(model->arena), growth = used - model->used;
	struct span *span = ledger_add(&model->live, start, size);

	expect(IS_ALIGNED((size_t)start, align));
	expect(growth >= size && growth < size + align + (align > 1 ? 2 * KPOOL_REDZONE : 0));
	span->used_after = used;
	model->used = used;
	if (has_memory(model))
		span_paint(span);
}

static void judge_alloc(struct model *model, void *start, size_t size, size_t align, gfp_t gfp)
{
	if (!align_is_valid(align)) {
		expect(!start);
		model->failures++;
	} else if (!size) {
		expect(start == ZERO_SIZE_PTR);
	} else if (!start) {
		expect_cause_to_refuse(model, size, gfp);
	} else {
		expect(size <= KPOOL_SIZE_MAX);
		if (has_memory(model) && want_init_on_alloc(gfp))
			expect(all_bytes_are(start, size, 0));
		admit(model, start, size, align);
	}
}

static void step_alloc(struct model *model)
{
	size_t size = pick_size(model->script);
	gfp_t gfp = pick_flags(model);

	judge_alloc(model, IN_CONTEXT(gfp, kpool_arena_alloc(model->arena, size, gfp)), size,
		    KPOOL_MIN_ALIGN, gfp);
}

static void step_alloc_bytes(struct model *model)
{
	size_t size = pick_size(model->script);
	gfp_t gfp = pick_flags(model);

	judge_alloc(model, IN_CONTEXT(gfp, kpool_arena_alloc_bytes(model->arena, size, gfp)), size,
		    1, gfp);
}

static void step_alloc_aligned(struct model *model)
{
	size_t size = pick_size(model->script), align = pick_align(model->script);
	gfp_t gfp = pick_flags(model);

	judge_alloc(model,
		    IN_CONTEXT(gfp, kpool_arena_alloc_aligned(model->arena, size, align, gfp)),
		    size, align, gfp);
}

static void step_fit_exactly(struct model *model)
{
	size_t size = model->arena->end - model->arena->cursor;
	size_t usage = kpool_arena_usage(model->arena);
	void *start = kpool_arena_alloc_bytes(model->arena, size, GFP_KERNEL);

	expect(start && kpool_arena_usage(model->arena) == usage);
	judge_alloc(model, start, size, 1, GFP_KERNEL);
}

static void step_reserve(struct model *model)
{
	size_t left = pick_size(model->script), usage;
	gfp_t gfp = pick_flags(model);
	int err = IN_CONTEXT(gfp, kpool_arena_reserve(model->arena, left, gfp));

	if (err) {
		expect(err == -ENOMEM);
		expect_cause_to_refuse(model, left, gfp);
		return;
	}
	expect(kpool_arena_used(model->arena) == model->used);
	usage = kpool_arena_usage(model->arena);
	for (size_t parts = pick(model->script, 4); parts && left >= 8 * parts; parts--) {
		size_t rounded = ALIGN_DOWN(left / parts, 8),
		       size = rounded - pick(model->script, 8);
		void *start = ATOMICALLY(kpool_arena_alloc(model->arena, size, GFP_NOWAIT));

		expect(start && kpool_arena_usage(model->arena) == usage);
		judge_alloc(model, start, size, KPOOL_MIN_ALIGN, GFP_NOWAIT);
		left -= rounded;
	}
}

static void step_copy(struct model *model)
{
	size_t length = pick(model->script, TEXT_MAX), helper = pick(model->script, 5);
	struct kpool_arena *arena = model->arena;
	char text[TEXT_MAX], *copy;

	if (!has_memory(model))
		return;
	for (size_t i = 0; i < length; i++)
		text[i] = (char)('a' + i % 26);
	text[length] = '\0';
	copy = helper == 0 ? kpool_arena_memdup(arena, text, length + 1, GFP_KERNEL) :
	       helper == 1 ? kpool_arena_memdup_user(arena, text, length + 1) :
	       helper == 2 ? kpool_arena_strdup(arena, text, GFP_KERNEL) :
	       helper == 3 ? kpool_arena_strndup_user(arena, text, length + 1) :
			     kpool_arena_asprintf(arena, GFP_KERNEL, "%s", text);
	if (copy == (helper % 2 ? ERR_PTR(-ENOMEM) : NULL)) {
		expect_cause_to_refuse(model, length + 1, GFP_KERNEL);
		return;
	}
	expect(!strcmp(copy, text));
	admit(model, copy, length + 1, helper < 2 ? KPOOL_MIN_ALIGN : 1);
}

/* Actions must run last first, and while the newest memory is still there. */
static void run_action(void *data)
{
	struct action *action = data;
	struct model *model = action->model;

	expect(model->nr_actions && action == &model->actions[--model->nr_actions]);
	if (model->live.count)
		span_verify(model->live.spans[model->live.count - 1]);
}

static void step_add_action(struct model *model)
{
	size_t before = model->nr_actions;
	struct action *action = &model->actions[before];

	if (!has_memory(model) || before == ACTIONS_MAX)
		return;
	action->model = model;
	model->nr_actions++;
	if (kpool_arena_add_action_or_run(model->arena, run_action, action, GFP_KERNEL)) {
		expect(model->nr_actions == before);
		expect_cause_to_refuse(model, 64, GFP_KERNEL);
	}
	action->used_after = kpool_arena_used(model->arena);
}

static void step_save(struct model *model)
{
	if (model->nr_savepoints < SAVEPOINTS_MAX)
		model->savepoints[model->nr_savepoints++] = kpool_arena_save(model->arena);
}

static void verify_all(const struct model *model)
{
	for (size_t i = 0; has_memory(model) && i < model->live.count; i++)
		span_verify(model->live.spans[i]);
}

/* Returns how many actions must be left once the arena has gone back to @used. */
static size_t actions_within(const struct model *model, size_t used)
{
	size_t count = model->nr_actions;

	while (count && model->actions[count - 1].used_after > used)
		count--;
	return count;
}

static void forget_after(struct model *model, size_t used)
{
	struct ledger *live = &model->live;

	while (live->count && live->spans[live->count - 1]->used_after > used)
		ledger_remove(live, live->spans[live->count - 1]);
	while (model->nr_savepoints && model->savepoints[model->nr_savepoints - 1].used > used)
		model->nr_savepoints--;
}

/* A made-up savepoint must do no damage either. */
static void step_rewind(struct model *model)
{
	bool saved = model->nr_savepoints && !one_in(model->script, 4);
	struct kpool_arena_mark mark;
	size_t actions;

	if (saved)
		mark = model->savepoints[pick(model->script, model->nr_savepoints)];
	else
		mark.used = model->used - pick(model->script, min(model->used, 9000UL) + 1) + 1;
	if (mark.used > model->used) {
		expect(kpool_arena_rewind(model->arena, mark) == -EINVAL);
		expect(kpool_arena_used(model->arena) == model->used);
		return;
	}
	actions = actions_within(model, mark.used);
	expect(!kpool_arena_rewind(model->arena, mark) && model->nr_actions == actions);
	expect(saved ? kpool_arena_used(model->arena) == mark.used :
		       kpool_arena_used(model->arena) >= mark.used);
	forget_after(model, mark.used);
}

static void step_empty(struct model *model)
{
	bool release = one_in(model->script, 3);
	size_t keep = release ? 0 : model->config.keep ?: SZ_1M;

	verify_all(model);
	if (release)
		kpool_arena_release(model->arena);
	else
		kpool_arena_reset(model->arena);
	forget_after(model, 0);
	expect(!kpool_arena_used(model->arena) && !model->nr_actions);
	/* An untouchable backing's blocks have their headers apart. */
	if (!has_memory(model))
		keep += keep / 32;
	expect(kpool_arena_usage(model->arena) <= model->bare_usage + keep);
}

static void compare_blocks(struct model *model)
{
	struct kpool_block_cursor cursor = {};
	struct ledger filled = {};
	struct kpool_stats stats;
	size_t blocks = 0;

	kpool_arena_watch(model->arena);
	for (; kpool_arena_next_block(model->arena, &cursor); blocks++) {
		expect(cursor.info.used <= cursor.info.size);
		if (cursor.info.used)
			ledger_add(&filled, cursor.info.start, cursor.info.used);
	}
	kpool_arena_unwatch(model->arena);
	kpool_arena_stats(model->arena, &stats);
	expect(blocks == stats.chunks && filled.bytes >= stats.in_use);
	for (size_t i = 0; i < model->live.count; i++) {
		const struct span *span = model->live.spans[i];
		const struct span *block = ledger_overlap(&filled, span->start, 1);

		expect(block &&
		       (size_t)span->start + span->size <= (size_t)block->start + block->size);
	}
	ledger_clear(&filled);
}

static void step_rare(struct model *model)
{
	if (one_in(model->script, 3))
		step_empty(model);
	else if (model->kind != EMBEDDED)
		compare_blocks(model);
}

static void compare_figures(struct model *model)
{
	struct kpool_stats stats;
	unsigned long arenas;
	size_t unlisted;

	kpool_arena_stats(model->arena, &stats);
	kpool_unlisted_totals(&arenas, &unlisted);
	expect(stats.usage == kpool_arena_usage(model->arena) && stats.usage <= stats.peak);
	expect(stats.in_use == kpool_arena_used(model->arena) && stats.in_use >= model->live.bytes);
	expect(stats.limit == model->config.limit && (!stats.limit || stats.peak <= stats.limit));
	expect(stats.failures == model->failures);
	expect(unlisted == (model->kind == EMBEDDED ? stats.usage : 0) && arenas == !!unlisted);
	if (has_memory(model))
		expect(stats.usage == machine_heap_bytes());
	else
		fake_backing_compare(&model->fake, stats.usage, 0);
}

static void run(struct model *model)
{
	static void (*const steps[])(struct model *) = {
		step_alloc,	  step_alloc,	    step_alloc,		step_alloc,
		step_alloc_bytes, step_alloc_bytes, step_alloc_aligned, step_alloc_aligned,
		step_fit_exactly, step_reserve,	    step_copy,		step_add_action,
		step_save,	  step_save,	    step_rewind,	step_rare,
	};

	model->bare_usage = kpool_arena_usage(model->arena);
	while (!script_over(model->script)) {
		pick_faults(model->script);
		model->injected = shim_faults.injected;
		model->used = kpool_arena_used(model->arena);
		PICK_FROM(model->script, steps)(model);
		compare_figures(model);
	}
	verify_all(model);
}

/* The buffer starts anywhere, and ends where its allocation does. */
static struct kpool_arena *embed(struct model *model)
{
	size_t skew = pick(model->script, 8), length = pick(model->script, SZ_1K);

	if (one_in(model->script, 2)) {
		model->buffer = malloc(skew + length + 1);
		expect(model->buffer);
		memset(model->buffer, 0xee, skew + length + 1);
	}
	kpool_arena_init(&model->embedded, model->buffer ? model->buffer + skew + 1 : NULL, length,
			 &model->config);
	return &model->embedded;
}

static struct kpool_arena *create(struct model *model)
{
	if (model->kind == EMBEDDED)
		return embed(model);
	if (model->kind == CREATED)
		return kpool_arena_create("model", &model->config);
	return kpool_arena_create_on(&model->fake.origin, "", &model->config, GFP_KERNEL);
}

void model_arena(struct script *script)
{
	struct model model = { .script = script, .injected = shim_faults.injected };

	if (!machine_boot_for(script))
		return;
	model.kind = pick(script, KINDS);
	model.config = pick_config(script);
	fake_backing_init(&model.fake);
	model.arena = create(&model);
	if (IS_ERR(model.arena))
		expect(PTR_ERR(model.arena) == -ENOMEM && shim_faults.injected > model.injected);
	else
		run(&model);
	kpool_arena_destroy(model.arena);
	expect(!model.nr_actions);
	fake_backing_exit(&model.fake);
	ledger_clear(&model.live);
	free(model.buffer);
	machine_halt();
}
