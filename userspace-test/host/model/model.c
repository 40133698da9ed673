// SPDX-License-Identifier: GPL-2.0
/*
 * The parts that the models share. model.h describes them. Only the fake backing may be used by
 * several threads, and its lock covers what it has given out and what is pinned.
 */
#include <search.h>

#include "arena/arena.h"
#include "model.h"

/* Scripts */

#define BYTES_BUDGET SZ_8M

size_t pick(struct script *script, size_t count)
{
	size_t value = 0;

	for (size_t span = count - 1; span && !script_over(script); span >>= 8)
		value = value << 8 | *script->at++;
	return value % count;
}

/* Returns a size within 9 bytes of where a class or a bin ends. */
static size_t pick_boundary(struct script *script, size_t orders)
{
	size_t boundary = 8 + pick(script, 8);

	boundary <<= 1 + pick(script, orders);
	return boundary + pick(script, 19) - 9;
}

static size_t pick_valid_size(struct script *script, size_t kind)
{
	if (kind < 20)
		return pick(script, 17);
	if (kind < 90)
		return 1 + pick(script, 256);
	if (kind < 130)
		return 1 + pick(script, SZ_4K);
	if (kind < 190 || script->bytes_drawn > BYTES_BUDGET)
		return pick_boundary(script, 10);
	if (kind < 235)
		return SZ_4K + pick(script, SZ_64K);
	if (kind < 250)
		return pick_boundary(script, 17);
	return pick(script, kind < 252 ? SZ_2M : 5 * SZ_1M);
}

size_t pick_size(struct script *script)
{
	size_t kind = pick(script, 256), size;

	if (kind == 255)
		return SIZE_MAX - pick(script, SZ_8K);
	if (kind == 254)
		return KPOOL_SIZE_MAX + 1 + pick(script, 256);
	size = pick_valid_size(script, kind);
	script->bytes_drawn += size;
	return size;
}

size_t pick_align(struct script *script)
{
	static const size_t invalid[] = { 0, 3, 24, 2 * PAGE_SIZE, 1UL << 63, SIZE_MAX };

	return one_in(script, 16) ? PICK_FROM(script, invalid) : BIT(pick(script, PAGE_SHIFT + 1));
}

gfp_t pick_gfp(struct script *script)
{
	static const gfp_t contexts[] = {
		GFP_KERNEL, GFP_KERNEL, GFP_KERNEL | __GFP_NOFAIL, GFP_KERNEL | __GFP_ACCOUNT,
		GFP_ATOMIC, GFP_NOWAIT,
	};
	gfp_t gfp = PICK_FROM(script, contexts);

	return one_in(script, 4) ? gfp | __GFP_ZERO : gfp;
}

/* Returns a value from @low to @low << @orders, or 0 for the default. */
static size_t pick_setting(struct script *script, size_t low, size_t orders)
{
	if (!one_in(script, 3))
		return 0;
	low <<= pick(script, orders);
	return one_in(script, 2) ? low + pick(script, low) : low;
}

struct kpool_config pick_config(struct script *script)
{
	struct kpool_config config = {};

	config.limit = pick_setting(script, SZ_8K, 10);
	config.reserve = pick_setting(script, 64, 16);
	if (config.limit)
		config.reserve = min(config.reserve, config.limit);
	config.block_size = pick_setting(script, 256, 10);
	config.keep = pick_setting(script, 1, 20);
	config.chunk_size = pick_setting(script, PAGE_SIZE, 11);
	config.cell_unit = one_in(script, 3) ? KPOOL_MIN_ALIGN << pick(script, 10) : 0;
	config.on_node = one_in(script, 4);
	config.account = one_in(script, 4);
	return config;
}

void pick_faults(struct script *script)
{
	size_t fault = pick(script, 64);

	if (fault >= 56)
		shim_run_on((int)(fault % NR_CPUS));
	else if (fault >= 54)
		shim_faults.longest_contiguous = fault == 55 ? SZ_16K : 0;
	if (script->steady)
		return;
	shim_faults.fail_nth = fault >= 50 && fault < 54 ? 1 + pick(script, 4) : 0;
	shim_faults.fail_rest = fault % 2;
}

/* Loading and unloading */

static size_t core_bytes;

bool machine_boot(bool init_on_alloc, bool init_on_free)
{
	unsigned long injected = shim_faults.injected;

	shim_init_on_alloc = init_on_alloc;
	shim_init_on_free = init_on_free;
	shim_run_on(0);
	if (kpool_pools_init()) {
		expect(shim_faults.injected > injected && !shim_system_bytes());
		return false;
	}
	core_bytes = shim_system_bytes();
	return true;
}

bool machine_boot_for(struct script *script)
{
	size_t switches = pick(script, 8);

	return machine_boot(switches & 4, switches % 4 == 3);
}

void machine_halt(void)
{
	int cpu;

	kpool_pools_exit();
	kpool_arenas_exit();
	synchronize_rcu();
	expect(!shim_system_bytes());
	expect(!shim_task.preempt_count && !shim_task.irqs_off && !shim_task.cannot_sleep);
	shim_faults = (struct shim_faults){ .injected = shim_faults.injected };

	/* A module is loaded with fresh variables. */
	for_each_possible_cpu(cpu) per_cpu(kpool_spare_block, cpu) = NULL;
}

size_t machine_heap_bytes(void)
{
	size_t bytes;
	int cpu;

	/* A map's old table is uncharged at once, but freed only after a grace period. */
	if (shim_callbacks_pending)
		shim_free_retired(shim_take_retired());
	bytes = shim_system_bytes() - core_bytes;
	for_each_possible_cpu(cpu) bytes -= per_cpu(kpool_spare_block, cpu) ? KPOOL_BLOCK_FIRST : 0;
	return bytes;
}

bool all_bytes_are(const void *start, size_t size, u8 value)
{
	const u8 *bytes = start;

	return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}

/* Ledgers */

/* Ranges that overlap compare equal. */
static int by_range(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	if ((size_t)left->start < (size_t)right->start)
		return (size_t)right->start - (size_t)left->start < left->size ? 0 : -1;
	return (size_t)left->start - (size_t)right->start < right->size ? 0 : 1;
}

struct span *ledger_add(struct ledger *ledger, void *start, size_t size)
{
	struct span *span = malloc(sizeof(*span)), **node;

	if (ledger->count == ledger->room) {
		ledger->room = 2 * ledger->room + 64;
		ledger->spans = reallocarray(ledger->spans, ledger->room, sizeof(struct span *));
	}
	expect(span && ledger->spans && size);
	*span = (struct span){ .start = start, .size = size, .index = ledger->count };
	node = tsearch(span, &ledger->tree, by_range);
	expect(node && *node == span);
	ledger->spans[ledger->count++] = span;
	ledger->bytes += size;
	return span;
}

void ledger_remove(struct ledger *ledger, struct span *span)
{
	struct span *last = ledger->spans[--ledger->count];

	ledger->spans[span->index] = last;
	last->index = span->index;
	ledger->bytes -= span->size;
	tdelete(span, &ledger->tree, by_range);
	free(span);
}

void ledger_clear(struct ledger *ledger)
{
	tdestroy(ledger->tree, free);
	free(ledger->spans);
	*ledger = (struct ledger){};
}

struct span *ledger_overlap(const struct ledger *ledger, const void *start, size_t size)
{
	struct span key = { .start = (u8 *)start, .size = size };
	struct span **node = tfind(&key, &ledger->tree, by_range);

	return node ? *node : NULL;
}

struct span *ledger_at(const struct ledger *ledger, const void *start)
{
	struct span *span = ledger_overlap(ledger, start, 1);

	return span && span->start == start ? span : NULL;
}

struct span *ledger_pick(const struct ledger *ledger, struct script *script)
{
	return ledger->count ? ledger->spans[pick(script, ledger->count)] : NULL;
}

u8 *ledger_pick_address(const struct ledger *ledger, struct script *script, u8 *stale)
{
	static const long shifts[] = { 1, 4, 8, 64, SZ_4K, -8, -SZ_4K, SZ_64K, 4L * SZ_1G };
	static const size_t wild[] = { 0, 16, 17, SZ_4K, 1UL << 63, -SZ_4K, SIZE_MAX };
	const struct span *span = ledger_pick(ledger, script);
	size_t kind = pick(script, 16);

	if (kind == 15 || !span)
		return (u8 *)PICK_FROM(script, wild);
	if (kind == 14)
		return stale;
	if (kind == 13)
		return (u8 *)((size_t)span->start + PICK_FROM(script, shifts));
	return kind == 12 ? (u8 *)((size_t)span->start + span->size) : span->start;
}

void span_paint(struct span *span)
{
	static u8 last;

	last = last % 255 + 1;
	span->colour = last;
	memset(span->start, last, span->size);
}

void span_verify(const struct span *span)
{
	expect(all_bytes_are(span->start, span->size, span->colour));
}

/* Returns how many cells of the chunk are used. */
static size_t compare_chunk(const struct ledger *ledger, const struct ledger *deferred,
			    size_t extra, struct kpool *pool, const struct kpool_chunk_info *chunk,
			    struct kpool_cell_info *cell)
{
	size_t used = 0, used_bytes = 0, offset;

	for (offset = 0; offset < chunk->size; offset += cell->size) {
		const struct span *span;

		expect(ATOMICALLY(kpool_next_cell(pool, cell)));
		expect(cell->chunk == chunk->id && cell->offset == offset && cell->size);
		expect((size_t)cell->start == (size_t)chunk->start + offset);
		span = ledger_overlap(ledger, cell->start, cell->size);
		if (!span && deferred)
			span = ledger_overlap(deferred, cell->start, cell->size);
		expect(cell->used == !!span);
		if (!span)
			continue;
		expect(span->start == cell->start && span->size + extra == cell->size);
		used++;
		used_bytes += cell->size;
	}
	expect(offset == chunk->size && used_bytes <= chunk->used && chunk->used <= chunk->size);
	return used;
}

void ledger_compare(const struct ledger *ledger, const struct ledger *deferred, size_t extra,
		    struct kpool *pool)
{
	size_t chunks = 0, chunk_bytes = 0, used = 0;
	struct kpool_chunk_info chunk = {};
	struct kpool_cell_info cell = {};
	struct kpool_stats stats;

	while (ATOMICALLY(kpool_next_chunk(pool, &chunk))) {
		used += compare_chunk(ledger, deferred, extra, pool, &chunk, &cell);
		chunk_bytes += chunk.size;
		chunks++;
	}
	expect(!kpool_next_cell(pool, &cell));
	expect(used == ledger->count + (deferred ? deferred->count : 0));
	kpool_stats(pool, &stats);
	expect(stats.chunks == chunks && stats.usage > chunk_bytes);
	expect(!kpool_check(pool));
}

/* The fake backing */

static struct fake_backing *fake_of(struct kpool_heap *heap)
{
	return heap->backing_data;
}

/* Takes the lowest place that fits, so that chunks become neighbours and addresses are reused. */
static unsigned long fake_get(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	struct fake_backing *fake = fake_of(heap);
	unsigned long start = FAKE_BASE;
	const struct span *other;

	might_sleep();
	expect(size && IS_ALIGNED(size, PAGE_SIZE));
	if (shim_should_fail())
		return 0;
	pthread_mutex_lock(&fake->lock);
	while ((other = ledger_overlap(&fake->given, (void *)start, size)))
		start = (size_t)other->start + other->size;
	ledger_add(&fake->given, (void *)start, size);
	pthread_mutex_unlock(&fake->lock);
	return start;
}

static unsigned long fake_extend(struct kpool_heap *heap, unsigned long start, size_t size,
				 size_t more, gfp_t gfp)
{
	struct fake_backing *fake = fake_of(heap);
	bool free_behind;

	might_sleep();
	pthread_mutex_lock(&fake->lock);
	expect(IS_ALIGNED(start | size | more, PAGE_SIZE) &&
	       fake_backing_covers(fake, start, size));
	free_behind =
		!ledger_overlap(&fake->given, (void *)(start + size), more) && !shim_should_fail();
	if (free_behind)
		ledger_add(&fake->given, (void *)(start + size), more);
	pthread_mutex_unlock(&fake->lock);
	return free_behind ? start : 0;
}

static size_t fake_put(struct kpool_heap *heap, unsigned long start, size_t size)
{
	struct fake_backing *fake = fake_of(heap);
	size_t pinned = fake->pinning ? PAGE_SIZE : 0;
	struct span *span;

	might_sleep();
	pthread_mutex_lock(&fake->lock);
	expect(IS_ALIGNED(start | size, PAGE_SIZE) && fake_backing_covers(fake, start, size));
	while ((span = ledger_overlap(&fake->given, (void *)start, size))) {
		size_t low = (size_t)span->start, high = low + span->size;

		expect(fake->backing.divisible || (low == start && high == start + size));
		ledger_remove(&fake->given, span);
		if (low < start)
			ledger_add(&fake->given, (void *)low, start - low);
		if (high > start + size)
			ledger_add(&fake->given, (void *)(start + size), high - start - size);
	}
	fake->pinned += pinned;
	pthread_mutex_unlock(&fake->lock);
	return pinned;
}

/* The heap's lock covers @charged. */
static bool fake_charge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_backing *fake = fake_of(heap);

	if (shim_should_fail() || (fake->cap && fake->charged + bytes > fake->cap))
		return false;
	fake->charged += bytes;
	return true;
}

static void fake_uncharge(struct kpool_heap *heap, size_t bytes)
{
	struct fake_backing *fake = fake_of(heap);

	expect(bytes <= fake->charged);
	fake->charged -= bytes;
}

void fake_backing_init(struct fake_backing *fake)
{
	*fake = (struct fake_backing){
		.origin = { &fake->backing, fake },
		.backing = { .owned = true,
			     .divisible = true,
			     .largest = KPOOL_SIZE_MAX,
			     .get = fake_get,
			     .put = fake_put,
			     .extend = fake_extend,
			     .charge = fake_charge,
			     .uncharge = fake_uncharge },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

bool fake_backing_covers(const struct fake_backing *fake, unsigned long start, size_t size)
{
	for (unsigned long end = start + size; start < end;) {
		const struct span *span = ledger_overlap(&fake->given, (void *)start, 1);

		if (!span)
			return false;
		start = (size_t)span->start + span->size;
	}
	return true;
}

void fake_backing_unpin(struct fake_backing *fake)
{
	kpool_heap_uncharge(fake->origin.heap, fake->pinned);
	fake->pinned = 0;
	fake->pinning = false;
}

void fake_backing_compare(const struct fake_backing *fake, size_t usage, size_t unpaid)
{
	expect(usage == fake->charged);
	expect(usage + unpaid == machine_heap_bytes() + fake->given.bytes + fake->pinned);
}

void fake_backing_exit(struct fake_backing *fake)
{
	expect(!fake->charged && !fake->given.count);
	ledger_clear(&fake->given);
}
