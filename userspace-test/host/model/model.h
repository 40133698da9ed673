/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference models, and the parts that they and the host tests are made of.
 *
 * A model loads the allocators, makes the calls that a script of bytes spells out, and aborts
 * at the first result that it did not foresee. The seeded tests and the fuzzers differ only in
 * where the bytes come from.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include <linux/kpool.h>

#include "shim.h"
#include "pool/owned.h"

/* A script turns bytes into choices. One that has run out chooses 0. */

struct script {
	const u8 *at, *end;
	size_t bytes_drawn; /* past a budget, sizes stay small */
	bool steady; /* the caller injects the faults */
};

#define expect(condition) ((condition) ? (void)0 : shim_broken(#condition, __FILE__, __LINE__))

static inline bool script_over(const struct script *script)
{
	return script->at == script->end;
}

/* Returns a number from 0 to @count - 1. */
size_t pick(struct script *script, size_t count);

/* This is false once the script is over. */
static inline bool one_in(struct script *script, size_t count)
{
	return pick(script, count) == count - 1;
}

#define PICK_FROM(script, array) ((array)[pick(script, ARRAY_SIZE(array))])

/* These favour the edges, and now and then are out of range. */
size_t pick_size(struct script *script);
size_t pick_align(struct script *script);
gfp_t pick_gfp(struct script *script);

static inline bool align_is_valid(size_t align)
{
	return is_power_of_2(align) && align <= PAGE_SIZE;
}

/* The config is always valid, though the limit may be too low to create a heap. */
struct kpool_config pick_config(struct script *script);

/* A model calls this before each step. It may change CPU, fragment RAM or doom an allocation. */
void pick_faults(struct script *script);

/* The allocators' life on the shim, from load to unload */

/* Loads the allocators. It fails only by an injected fault. */
bool machine_boot(bool init_on_alloc, bool init_on_free);
/* The same, with those two switches as the script says. */
bool machine_boot_for(struct script *script);
/* Unloads them, and expects that no byte is left. */
void machine_halt(void);

/* What the system has given to heaps: all but the allocators' own tables and spare blocks. */
size_t machine_heap_bytes(void);

/* Gives a call the context that its @gfp claims, so that sleeping there is noticed. */
#define IN_CONTEXT(gfp, call)                               \
	({                                                  \
		int atomic = !gfpflags_allow_blocking(gfp); \
		__typeof__(call) outcome;                   \
                                                            \
		shim_task.cannot_sleep += atomic;           \
		outcome = (call);                           \
		shim_task.cannot_sleep -= atomic;           \
		outcome;                                    \
	})
#define ATOMICALLY(call) IN_CONTEXT(GFP_ATOMIC, call)

bool all_bytes_are(const void *start, size_t size, u8 value);

/* A ledger is a model's own record of what is allocated: address ranges that never overlap. */

struct span {
	u8 *start;
	size_t size;
	size_t index; /* in the ledger */
	u8 colour; /* of each of its bytes, once painted */

	/* The model that owns the ledger may use these as it likes. */
	size_t used_after;
	u32 tag;
	bool white, marked;
};

/* Zero it to start. Spans stay in order for as long as only the last is removed. */
struct ledger {
	struct span **spans;
	size_t count, room, bytes;
	void *tree;
};

/* Expects that no span overlaps the new one. */
struct span *ledger_add(struct ledger *ledger, void *start, size_t size);
void ledger_remove(struct ledger *ledger, struct span *span);
void ledger_clear(struct ledger *ledger);

/* These return a span that overlaps the range, the one at @start, and any one; or else NULL. */
struct span *ledger_overlap(const struct ledger *ledger, const void *start, size_t size);
struct span *ledger_at(const struct ledger *ledger, const void *start);
struct span *ledger_pick(const struct ledger *ledger, struct script *script);

/* Returns a live, stale, interior or wild address, as a caller with a bug might give. */
u8 *ledger_pick_address(const struct ledger *ledger, struct script *script, u8 *stale);

void span_paint(struct span *span);
void span_verify(const struct span *span);

/* Expects that a pool's walks and figures show these used cells, each @extra bytes longer. */
void ledger_compare(const struct ledger *ledger, const struct ledger *deferred, size_t extra,
		    struct kpool *pool);

/* The fake backing gives addresses with nothing behind them, so that any touch faults. */

/* The backing's lowest address, which is not canonical. */
#define FAKE_BASE ((1UL << 60) + 3 * PAGE_SIZE)

struct fake_backing {
	struct kpool_origin origin;
	struct kpool_backing backing; /* a test may change its properties before it makes a heap */
	size_t cap; /* on @charged; 0 for none */
	size_t charged;
	bool pinning; /* a page of all that is put stays charged */
	size_t pinned;

	pthread_mutex_t lock;
	struct ledger given;
};

void fake_backing_init(struct fake_backing *fake);
/* Whether all of these bytes are backed. */
bool fake_backing_covers(const struct fake_backing *fake, unsigned long start, size_t size);
/* Uncharges what is pinned, as must be done before the heap goes. */
void fake_backing_unpin(struct fake_backing *fake);
/* Expects that a heap's @usage is what the backing and the system have given it. */
void fake_backing_compare(const struct fake_backing *fake, size_t usage, size_t unpaid);
/* Expects that everything has come back. */
void fake_backing_exit(struct fake_backing *fake);

/* The models */

void model_arena(struct script *script);
void model_pool(struct script *script);
void model_owned(struct script *script);
void model_agent(struct script *script);
/* That model's pool, of which there is one at a time, and the calls of its one process. */
struct kpool *driven_pool_create(const struct kpool_config *config);
void driven_pool_destroy(void);
void *process_alloc(size_t size);
ssize_t process_free(const void *cell);
void model_dma(struct script *script);
void model_range(struct script *script);
/* This one has one pool under several threads, and under interrupts on each. */
void model_race(struct script *script);

#endif /* MODEL_MODEL_H */
