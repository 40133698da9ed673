/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fast paths that are compiled into kpool's callers, and the structs that
 * they read. All of it is private, and changes from one version to the next:
 * include <linux/kpool.h>, and rebuild whenever kpool changes.
 */
#ifndef _LINUX_KPOOL_INLINE_H
#define _LINUX_KPOOL_INLINE_H

#include <linux/compiler.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/types.h>

struct kpool;

/* What every allocation but a packed one is aligned to, at least. */
#define KPOOL_MIN_ALIGN		8UL

/* Tells the compiler, and so FORTIFY_SOURCE, which argument is the size of the result. */
#define __kpool_returns_bytes(argument) __attribute__((alloc_size(argument)))

#if defined(CONFIG_FORTIFY_SOURCE) && !defined(__CHECKER__)
#ifdef __clang__
#define __kpool_opaque __attribute__((__optnone__))
#else
#define __kpool_opaque __noclone
#endif

/* A compiler forgets the size of a function's result once it inlines the function. */
static noinline notrace __kpool_opaque __maybe_unused __kpool_returns_bytes(2)
void *__kpool_pass_sized(void *memory, size_t size)
{
	return memory;
}

/*
 * Returns @memory, as an object of @size bytes. A size that is not a constant
 * costs the call only where something asks for it. The sum below is just @memory,
 * but the compiler sees that only once it has worked out all object sizes and
 * found the last term to be 0. Then it drops the call, unless a size needs it.
 */
static __always_inline void *__kpool_sized(void *memory, size_t size)
{
	char *sized = __kpool_pass_sized(memory, size);

	if (__builtin_constant_p(size))
		return sized;
	return sized + ((unsigned long)memory -
			((unsigned long)sized | __builtin_object_size(memory, 2)));
}
#else
static __always_inline void *__kpool_sized(void *memory, size_t size)
{
	return memory;
}
#endif

/* What arenas and pools have in common. */
struct kpool_heap {
	size_t usage;
	size_t peak;
	size_t limit;
	const struct kpool_backing *backing;
	void *backing_data;
	struct kpool_identity *identity;	/* NULL: from kpool_arena_init() */
	int node;
	gfp_t gfp;
};

/* It is declared here so that it can live on the stack or in a struct. */
struct kpool_arena {
	unsigned long cursor;
	unsigned long end;		/* a multiple of KPOOL_MIN_ALIGN */
	unsigned long origin;		/* bytes in use = cursor - origin */
	struct kpool_block *bumped;	/* newest first; it, or else the buffer, has the cursor */
	struct kpool_block *own;	/* one allocation each, newest first */
	struct kpool_block *emptiest;	/* the one of those with the most left over */
	struct kpool_block *warm;	/* empty, in the order of their last use */
	struct kpool_action *actions;	/* newest first */
	unsigned long buffer;
	unsigned long buffer_end;
	size_t warm_bytes;
	size_t keep;
	unsigned int block_size;
	unsigned int nr_blocks;
	unsigned long failures;
#ifdef CONFIG_KASAN_GENERIC
	size_t promised;		/* no red zones below this many bytes in use */
#endif
	struct kpool_heap heap;
};

/* might_alloc() is also a preemption point on production kernels, which costs. */
static __always_inline void __kpool_might_alloc(gfp_t gfp)
{
	if (IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP) || IS_ENABLED(CONFIG_LOCKDEP))
		might_alloc(gfp);
}

__kpool_returns_bytes(2)
void *__kpool_arena_alloc_slow(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp);

/* init_on_alloc needs no test here: under it, a block's free space is kept zeroed. */
static __always_inline void *__kpool_arena_alloc(struct kpool_arena *arena, size_t size,
						 size_t align, gfp_t gfp)
{
	unsigned long start = (arena->cursor + align - 1) & -align;
	void *memory;

	__kpool_might_alloc(gfp);
	if (IS_ENABLED(CONFIG_KASAN_GENERIC) ||
	    unlikely(align > KPOOL_MIN_ALIGN && start > arena->end) ||
	    unlikely(size - 1 >= arena->end - start))
		return __kpool_arena_alloc_slow(arena, size, align, gfp);

	WRITE_ONCE(arena->cursor, start + size);
	if (gfp & __GFP_ZERO)
		memset((void *)start, 0, size);
	memory = __kpool_sized((void *)start, size);
	/* There was room, so this is not NULL: the caller's test can go. */
	if (!memory)
		__builtin_unreachable();
	return memory;
}

static __always_inline void *__kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size,
							 size_t align, gfp_t gfp)
{
	if (unlikely(align - 1 >= PAGE_SIZE || (align & (align - 1))))
		return __kpool_arena_alloc_slow(arena, size, align, gfp);
	return __kpool_arena_alloc(arena, size, align, gfp);
}

/* Small cells share runs. Medium ones do not, but CPUs cache both kinds by their size class. */
#define KPOOL_SMALL_MAX		((size_t)SZ_4K)
#define KPOOL_MEDIUM_MAX	((size_t)SZ_32K)
#define KPOOL_MEDIUM_STEP	512UL
#define KPOOL_CLASSES		80

#define KPOOL_STATE_LIVE	0x04

/* Where a free cell waits in a CPU's cache. */
struct kpool_slot {
	union {
		void *cell;
		struct kpool_extent *run;	/* instead, in a pool with owners */
	};
	u8 *state;
};

/* A stack of slots. All NULL, and so both empty and full, until its class is used. */
struct kpool_magazine {
	struct kpool_slot *top;
	struct kpool_slot *bottom;
	struct kpool_slot *end;
};

/* module/pool/cache.c has the rules. */
struct kpool_cache {
	union {
		struct {
			bool busy;
			bool idle;	/* set by the pool's worker, to see if it stays set */
		};
		u32 busy_or_idle;
	};
	/* The last is for large cells, and is never given slots. */
	struct kpool_magazine magazines[KPOOL_CLASSES + 1];
};

/* How a pool begins. Constant, and all that the inline path reads of it. */
struct kpool_front {
	struct kpool_cache *__percpu *cache;
	u8 small_class[KPOOL_SMALL_MAX / KPOOL_MIN_ALIGN];
	u8 medium_class[KPOOL_MEDIUM_MAX / KPOOL_MEDIUM_STEP];
};

/* For an index known to be in range: UBSAN's second check would cost a stack frame. */
#define __kpool_at(array, index) (*((array) + (index)))

static __always_inline unsigned long __kpool_class_of(const struct kpool *pool, size_t size)
{
	const struct kpool_front *front = (const void *)pool;

	return __kpool_at(front->small_class, (size - 1) / KPOOL_MIN_ALIGN);
}

/* Only this CPU hooks a cache up, so there is nothing to order. */
static __always_inline struct kpool_cache *__kpool_this_cache(const struct kpool *pool)
{
	const struct kpool_front *front = (const void *)pool;

	return this_cpu_read(*front->cache);
}

/* False if this CPU has no cache to use now. If true, call __kpool_cache_leave(). */
static __always_inline bool __kpool_cache_enter(struct kpool *pool, struct kpool_cache **cache)
{
	preempt_disable();
	*cache = __kpool_this_cache(pool);
	if (unlikely((*cache)->busy)) {
		preempt_enable();
		return false;
	}
	WRITE_ONCE((*cache)->busy, true);
	barrier();
	return true;
}

static __always_inline void __kpool_cache_leave(struct kpool_cache *cache)
{
	barrier();
	WRITE_ONCE(cache->busy_or_idle, 0);
	preempt_enable();
}

static __always_inline void *__kpool_slot_take(const struct kpool_slot *slot)
{
	void *cell = slot->cell;

	WRITE_ONCE(*slot->state, KPOOL_STATE_LIVE);
	return cell;
}

void *__kpool_prepare(void *cell, size_t size, gfp_t gfp, unsigned long class);

static __always_inline bool __kpool_needs_preparing(gfp_t gfp)
{
	return IS_ENABLED(CONFIG_KASAN_GENERIC) || want_init_on_alloc(gfp);
}

/* Makes a cell of this CPU's cache live, and says where its state is. */
static __always_inline bool __kpool_take_slot(struct kpool *pool, gfp_t gfp, unsigned long class,
					      void **cell, u8 **state)
{
	struct kpool_magazine *magazine;
	struct kpool_cache *cache;
	struct kpool_slot *top;

	__kpool_might_alloc(gfp);
	if (unlikely(!__kpool_cache_enter(pool, &cache)))
		return false;
	magazine = cache->magazines + class;
	top = magazine->top;
	if (unlikely(top == magazine->bottom)) {
		__kpool_cache_leave(cache);
		return false;
	}
	magazine->top = --top;
	*state = top->state;
	*cell = __kpool_slot_take(top);
	__kpool_cache_leave(cache);
	return true;
}

static __always_inline bool __kpool_take_cached(struct kpool *pool, size_t size, gfp_t gfp,
						unsigned long class, void **cell)
{
	u8 *state;

	if (unlikely(!__kpool_take_slot(pool, gfp, class, cell, &state)))
		return false;
	if (__kpool_needs_preparing(gfp))
		*cell = __kpool_prepare(*cell, size, gfp, class);
	return true;
}

#endif /* _LINUX_KPOOL_INLINE_H */
