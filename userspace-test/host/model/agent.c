// SPDX-License-Identifier: GPL-2.0
/*
 * A pool that a driver shares with one process, against the driver's painted cells.
 *
 * The backings are made as a fixed window's are. Ordinary chunks are mapped in one long
 * stretch of memory, and go back by the page. The others are each a malloc() of their own,
 * so a pointer that outlives its chunk is noticed. The agent does no more than the pool needs.
 */
#include <sys/mman.h>

#include "model.h"
#include "pool/pool.h"

#define DRIVER 1
#define PROCESS 2
#define LARGEST_ROW SZ_64K
#define LARGEST_CELL SZ_256K
#define ROWS_SIZE ((size_t)SZ_1G * 16)

static struct model {
	struct script *script;
	struct fake_backing fake;
	struct kpool_backing scattered;
	u8 *rows;
	struct ledger mapped; /* scattered chunks, each with its address in used_after */

	struct kpool *pool;
	struct kpool_agent agent;
	struct kpool_owner driver, process;
	bool damaged; /* no page is, but saying so turns the caches off */
	bool quiesced;
	bool deferred; /* a cell may be waiting for its grace period */
	struct ledger live, foreign; /* by the driver's pointers */
	u8 *stale;
} model;

/* The backings */

static void *map_row(struct kpool_heap *heap, unsigned long start, size_t size)
{
	might_sleep();
	expect(size <= LARGEST_ROW && start - FAKE_BASE + size <= ROWS_SIZE);
	return shim_should_fail() ? NULL : model.rows + (start - FAKE_BASE);
}

static void *map_scattered(struct kpool_heap *heap, unsigned long start, size_t size)
{
	void *memory;

	might_sleep();
	if (shim_should_fail())
		return NULL;
	memory = aligned_alloc(PAGE_SIZE, size);
	ledger_add(&model.mapped, memory, size)->used_after = start;
	return memory;
}

static void unmap_scattered(const void *memory)
{
	struct span *span = ledger_at(&model.mapped, memory);

	might_sleep();
	expect(span && fake_backing_covers(&model.fake, span->used_after, span->size));
	free(span->start);
	ledger_remove(&model.mapped, span);
}

static void set_up_backings(void)
{
	struct kpool_backing *rows = &model.fake.backing;

	fake_backing_init(&model.fake);
	model.scattered = (struct kpool_backing){ .largest = KPOOL_SIZE_MAX,
						  .get = rows->get,
						  .put = rows->put,
						  .map = map_scattered,
						  .unmap = unmap_scattered };
	rows->largest = LARGEST_ROW;
	rows->fallback = rows->for_staying = &model.scattered;
	rows->extend = NULL;
	rows->map = map_row;
	rows->cached = true;
	model.rows = mmap(NULL, ROWS_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	expect(model.rows != MAP_FAILED);
}

/* The agent */

static unsigned long address_of(const void *memory)
{
	const struct span *chunk = ledger_overlap(&model.mapped, memory, 1);
	unsigned long in_a_row = FAKE_BASE + ((size_t)memory - (size_t)model.rows);

	if (chunk)
		return chunk->used_after + ((size_t)memory - (size_t)chunk->start);
	return in_a_row;
}

static void *alloc_for(struct kpool_owner *owner, size_t size, size_t align, gfp_t gfp)
{
	struct kpool_owned_cell cell;
	void *memory;

	if (kpool_owned_alloc(model.pool, owner, size, align, owner->tag, gfp, &cell))
		return NULL;
	memory = kpool_owned_pointer(model.pool, cell.start);
	expect(address_of(memory) == cell.start);
	expect(address_of(memory + cell.size - 1) == cell.start + cell.size - 1);
	return memory;
}

static size_t size_if_owned_by(const void *cell, u16 wanted)
{
	size_t size;
	u16 tag;

	return !kpool_owned_find(model.pool, address_of(cell), &tag, &size) && tag == wanted ?
		       size :
		       0;
}

static void *agent_alloc(struct kpool_agent *agent, size_t *size, size_t align, gfp_t gfp)
{
	void *cell = alloc_for(&model.driver, *size, align, gfp);

	if (cell)
		*size = size_if_owned_by(cell, DRIVER);
	return cell;
}

static unsigned long agent_guess_address(struct kpool_agent *agent, const void *pointer)
{
	return address_of(pointer);
}

static void agent_note_free(struct kpool_agent *agent)
{
}

static void agent_trim(struct kpool_agent *agent)
{
	kpool_trim_some(model.pool, SIZE_MAX);
}

static int agent_set_limit(struct kpool_agent *agent, size_t limit)
{
	return kpool_heap_set_limit(&model.pool->heap, limit) ? 0 : -EBUSY;
}

static void agent_quiesce(struct kpool_agent *agent)
{
	expect(kpool_agent_of(model.pool) == agent);
	model.quiesced = true;
}

static void agent_leave(struct kpool_agent *agent)
{
	expect(model.quiesced && !kpool_agent_of(model.pool));
	kpool_owner_leave(model.pool, &model.driver, NULL, NULL);
}

static const struct kpool_agent_calls agent_calls = {
	.alloc = agent_alloc,
	.guess_address = agent_guess_address,
	.note_free = agent_note_free,
	.trim = agent_trim,
	.set_limit = agent_set_limit,
	.quiesce = agent_quiesce,
	.leave = agent_leave,
};

/* The steps */

static size_t pick_cell_size(void)
{
	return 1 + (pick_size(model.script) - 1) % LARGEST_CELL;
}

static void admit(void *cell, size_t size)
{
	ssize_t capacity = ATOMICALLY(kpool_cell_size(model.pool, cell));

	expect(capacity >= (ssize_t)size && !ledger_overlap(&model.foreign, cell, capacity));
	span_paint(ledger_add(&model.live, cell, capacity));
}

static void step_alloc(void)
{
	size_t size = pick_cell_size(), align = BIT(pick(model.script, PAGE_SHIFT + 1));
	size_t chunk_bytes = model.fake.given.bytes;
	unsigned long injected = shim_faults.injected;
	gfp_t gfp = pick_gfp(model.script);
	void *cell = IN_CONTEXT(gfp, kpool_alloc_aligned(model.pool, size, align, gfp));

	expect(gfpflags_allow_blocking(gfp) || model.fake.given.bytes == chunk_bytes);
	expect(IS_ALIGNED((size_t)cell, align));
	if (cell)
		admit(cell, size);
	else
		expect(model.pool->heap.limit != SIZE_MAX || shim_faults.injected > injected ||
		       !gfpflags_allow_blocking(gfp));
}

static void step_realloc(void)
{
	struct span *span = ledger_pick(&model.live, model.script);
	gfp_t gfp = pick_gfp(model.script) & ~__GFP_ZERO;
	size_t size = pick_cell_size();
	void *cell;

	if (!span)
		return;
	cell = IN_CONTEXT(gfp, kpool_realloc(model.pool, span->start, size, gfp));
	if (!cell) {
		span_verify(span);
		return;
	}
	expect(all_bytes_are(cell, min(size, span->size), span->colour));
	ledger_remove(&model.live, span);
	admit(cell, size);
}

static void step_free(void)
{
	struct ledger *from = one_in(model.script, 8) ? &model.foreign : &model.live;
	u8 *cell = ledger_pick_address(from, model.script, model.stale);
	struct span *span = ledger_at(&model.live, cell);
	int refusal = span || ZERO_OR_NULL_PTR(cell) ? 0 : -EINVAL;

	expect(ATOMICALLY(kpool_gc_mark(model.pool, cell)) == -EINVAL);
	expect(ATOMICALLY(kpool_cell_size(model.pool, cell)) ==
	       (span ? (ssize_t)span->size : refusal));
	if (span)
		span_verify(span);
	if (one_in(model.script, 8)) {
		expect(ATOMICALLY(kpool_free_rcu(model.pool, cell)) == refusal);
		model.deferred = true;
	} else {
		expect(ATOMICALLY(kpool_free(model.pool, cell)) == refusal);
	}
	if (span) {
		model.stale = cell;
		ledger_remove(&model.live, span);
	}
}

void *process_alloc(size_t size)
{
	return alloc_for(&model.process, size, 1, GFP_KERNEL);
}

ssize_t process_free(const void *cell)
{
	return kpool_owned_free(model.pool, address_of(cell), PROCESS);
}

static void step_process(void)
{
	struct span *span = ledger_pick(&model.foreign, model.script);
	void *cell;

	if (span && one_in(model.script, 2)) {
		span_verify(span);
		expect(process_free(span->start) == (ssize_t)span->size);
		ledger_remove(&model.foreign, span);
		return;
	}
	cell = process_alloc(pick_cell_size());
	if (cell)
		span_paint(ledger_add(&model.foreign, cell, size_if_owned_by(cell, PROCESS)));
}

static void step_upkeep(void)
{
	size_t size = pick_cell_size();
	gfp_t gfp = pick_gfp(model.script);

	switch (pick(model.script, 8)) {
	case 0:
		kpool_free_all(model.pool);
		ledger_clear(&model.live);
		break;
	case 1:
		expect(IN_CONTEXT(gfp, kpool_add_chunk(model.pool, size, gfp)) ||
		       gfpflags_allow_blocking(gfp));
		break;
	case 2:
		expect(kpool_set_limit(model.pool, size * pick(model.script, 16)) != -EINVAL);
		break;
	case 3:
	case 4:
		shim_advance(pick(model.script, 4 * KPOOL_TICK));
		break;
	case 5:
		model.damaged |= one_in(model.script, 32);
		break;
	default:
		if (model.deferred || one_in(model.script, 2))
			kpool_trim(model.pool);
		model.deferred = false;
		ledger_compare(&model.live, &model.foreign, 0, model.pool);
	}
}

static void run(void)
{
	static void (*const steps[])(void) = { step_alloc, step_alloc, step_alloc,   step_realloc,
					       step_free,  step_free,  step_process, step_upkeep };

	while (!script_over(model.script)) {
		pick_faults(model.script);
		PICK_FROM(model.script, steps)();
		expect(kpool_agent_bytes(model.pool) == (long)model.live.bytes);
		fake_backing_compare(&model.fake, kpool_usage(model.pool),
				     atomic_long_read(&model.pool->unpaid));
	}
}

struct kpool *driven_pool_create(const struct kpool_config *config)
{
	model = (struct model){ .agent = { &agent_calls, &model.driver, 1, &model.damaged } };
	set_up_backings();
	model.pool = kpool_create_on(&model.fake.origin, "", config, GFP_KERNEL);
	if (!IS_ERR(model.pool)) {
		kpool_owner_join(model.pool, &model.driver, DRIVER);
		kpool_owner_join(model.pool, &model.process, PROCESS);
		kpool_set_agent(model.pool, &model.agent);
	}
	return model.pool;
}

/* The driver goes with its cells, deferred ones too, and the pool stays for the process. */
static void dismiss_driver_and_process(void)
{
	struct kpool_stats stats;

	kpool_destroy(model.pool);
	kpool_stats(model.pool, &stats);
	expect(stats.cells == model.foreign.count && !kpool_check(model.pool));
	kpool_trim(model.pool);
	for (size_t i = 0; i < model.foreign.count; i++)
		span_verify(model.foreign.spans[i]);
	kpool_owner_leave(model.pool, &model.process, NULL, NULL);
}

void driven_pool_destroy(void)
{
	if (!IS_ERR(model.pool))
		dismiss_driver_and_process();
	kpool_destroy(model.pool);
	expect(!model.mapped.count && !munmap(model.rows, ROWS_SIZE));
	fake_backing_exit(&model.fake);
	ledger_clear(&model.mapped);
	ledger_clear(&model.live);
	ledger_clear(&model.foreign);
}

void model_agent(struct script *script)
{
	struct kpool_config config;

	if (!machine_boot_for(script))
		return;
	config = pick_config(script);
	if (!IS_ERR(driven_pool_create(&config))) {
		model.script = script;
		run();
	}
	driven_pool_destroy();
	machine_halt();
}
