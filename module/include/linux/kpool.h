/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kpool: a bump arena and a chunk pool.
 *
 * Both follow kmalloc(): NULL on failure, ZERO_SIZE_PTR for size 0, and @gfp
 * says whether the call may sleep. __GFP_NOFAIL and the zone modifiers are
 * ignored, and the memory is not promised to be DMA-safe. No call is NMI-safe.
 */
#ifndef _LINUX_KPOOL_H
#define _LINUX_KPOOL_H

#include <linux/compiler.h>
#include <linux/err.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/overflow.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/stdarg.h>
#include <linux/string.h>
#include <linux/types.h>

struct device;
struct kpool;

/* The largest request, block or chunk. */
#define KPOOL_SIZE_MAX		((size_t)SZ_1G)
/* What every allocation but a packed one is aligned to, at least. */
#define KPOOL_MIN_ALIGN		8UL

/**
 * struct kpool_config - How a heap is set up. Zero is every field's default.
 * @limit: The most bytes the heap may hold from the system, metadata included.
 *	Default: no limit.
 * @reserve: Bytes taken at creation and kept until destroy; less, if they and
 *	their metadata would pass @limit. At most 1 GiB for an arena.
 * @block_size: Arenas: a fixed block size, header included, from 256 bytes to
 *	1 GiB. Default: 4096 bytes at first, growing with the arena to 256 KiB.
 * @keep: Arenas: how many bytes of blocks reset and rewind keep warm.
 *	Default: 1 MiB. Give 1 to keep none.
 * @chunk_size: Pools: a fixed chunk size, from a page to 1 GiB.
 *	Default: 64 KiB at first, growing with the pool to 2 MiB.
 * @cell_unit: Pools: cells are sized and aligned in multiples of this power of
 *	two, from 8 to 4096. Default: 8.
 * @node: The NUMA node to prefer, if @on_node is set.
 * @on_node: Use @node. Default: the node of the CPU that makes the heap grow.
 * @account: Charge growth to the caller's memory cgroup, as __GFP_ACCOUNT does.
 */
struct kpool_config {
	size_t limit;
	size_t reserve;
	size_t block_size;
	size_t keep;
	size_t chunk_size;
	size_t cell_unit;
	int node;
	bool on_node;
	bool account;
};

/**
 * struct kpool_stats - A heap's figures. Exact while the heap is at rest.
 * @usage: Bytes held from the system, metadata included.
 * @in_use: Bytes handed out, with their rounding and padding.
 * @peak: The highest @usage so far.
 * @limit: The bound on @usage, or 0 for none.
 * @chunks: Chunks of a pool, or blocks of an arena.
 * @cells: Cells handed out. An arena does not count its allocations.
 * @failures: Allocations refused.
 * @bad_frees: Frees refused.
 */
struct kpool_stats {
	size_t usage;
	size_t in_use;
	size_t peak;
	size_t limit;
	unsigned long chunks;
	unsigned long cells;
	unsigned long failures;
	unsigned long bad_frees;
};

/* What arenas and pools have in common. Private. */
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

/* Private; declared here so that it can live on the stack or in a struct. */
struct kpool_arena {
	unsigned long cursor;
	unsigned long end;		/* a multiple of KPOOL_MIN_ALIGN */
	unsigned long origin;		/* bytes in use = cursor - origin */
	struct kpool_block *bumped;	/* newest first; it, or else the buffer, has the cursor */
	struct kpool_block *own;	/* one allocation each, newest first */
	struct kpool_block *roomy;	/* the one of those with the most left over */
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

/**
 * struct kpool_arena_mark - A point in an arena's life to rewind to.
 * @used: The bytes that were in use.
 */
struct kpool_arena_mark {
	size_t used;
};

/* Arenas have one writer at a time; the caller sees to that. */

struct kpool_arena *__must_check kpool_arena_create(const char *name,
						    const struct kpool_config *config);
struct kpool_arena *__must_check devm_kpool_arena_create(struct device *dev, const char *name,
							 const struct kpool_config *config);
void kpool_arena_destroy(struct kpool_arena *arena);
void kpool_arena_init(struct kpool_arena *arena, void *buf, size_t len,
		      const struct kpool_config *config);
void kpool_arena_release(struct kpool_arena *arena);
void kpool_arena_reset(struct kpool_arena *arena);
int kpool_arena_rewind(struct kpool_arena *arena, struct kpool_arena_mark mark);
int __must_check kpool_arena_reserve(struct kpool_arena *arena, size_t size, gfp_t gfp);
size_t kpool_arena_usage(const struct kpool_arena *arena);
void kpool_arena_stats(const struct kpool_arena *arena, struct kpool_stats *stats);

void *__must_check kpool_arena_memdup(struct kpool_arena *arena, const void *src, size_t len,
				      gfp_t gfp);
char *__must_check kpool_arena_strdup(struct kpool_arena *arena, const char *str, gfp_t gfp);
__printf(3, 0)
char *__must_check kpool_arena_vasprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt,
					 va_list args);
__printf(3, 4)
char *__must_check kpool_arena_asprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt, ...);
void *__must_check kpool_arena_memdup_user(struct kpool_arena *arena, const void __user *src,
					   size_t len);
char *__must_check kpool_arena_strndup_user(struct kpool_arena *arena, const char __user *src,
					    size_t max);
int __must_check kpool_arena_add_action(struct kpool_arena *arena, void (*action)(void *data),
					void *data, gfp_t gfp);
int __must_check kpool_arena_add_action_or_run(struct kpool_arena *arena,
					       void (*action)(void *data), void *data, gfp_t gfp);

void *__kpool_arena_alloc_slow(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp);

/* might_alloc() is also a preemption point on production kernels, which costs. */
static __always_inline void __kpool_might_alloc(gfp_t gfp)
{
	if (IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP) || IS_ENABLED(CONFIG_LOCKDEP))
		might_alloc(gfp);
}

/* init_on_alloc needs no test here: under it, a block's free space is kept zeroed. */
static __always_inline void *__kpool_arena_alloc(struct kpool_arena *arena, size_t size,
						 size_t align, gfp_t gfp)
{
	unsigned long start = (arena->cursor + align - 1) & -align;

	__kpool_might_alloc(gfp);
	if (IS_ENABLED(CONFIG_KASAN_GENERIC) ||
	    unlikely(align > KPOOL_MIN_ALIGN && start > arena->end) ||
	    unlikely(size - 1 >= arena->end - start))
		return __kpool_arena_alloc_slow(arena, size, align, gfp);

	/* There was room, so this is not NULL: the caller's test can go. */
	if (!start)
		__builtin_unreachable();
	WRITE_ONCE(arena->cursor, start + size);
	if (gfp & __GFP_ZERO)
		memset((void *)start, 0, size);
	return (void *)start;
}

static __always_inline void *__kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size,
							 size_t align, gfp_t gfp)
{
	if (unlikely(align - 1 >= PAGE_SIZE || (align & (align - 1))))
		return __kpool_arena_alloc_slow(arena, size, align, gfp);
	return __kpool_arena_alloc(arena, size, align, gfp);
}

/* The next three are inlined into every caller. kpool.ko also exports a copy of each. */
#ifdef KPOOL_DEFINES_ARENA_EXPORTS
void *__must_check kpool_arena_alloc(struct kpool_arena *arena, size_t size, gfp_t gfp);
void *__must_check kpool_arena_alloc_bytes(struct kpool_arena *arena, size_t size, gfp_t gfp);
void *__must_check kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size, size_t align,
					     gfp_t gfp);
#else
/**
 * kpool_arena_alloc() - Allocate from an arena, 8-byte aligned.
 * @arena: The arena.
 * @size: Bytes wanted, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: Memory that stays in place until rewind, reset or release; or NULL.
 */
static __always_inline __must_check
void *kpool_arena_alloc(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, KPOOL_MIN_ALIGN, gfp);
}

/**
 * kpool_arena_alloc_bytes() - Allocate from an arena, with no padding.
 * @arena: The arena.
 * @size: Bytes wanted, up to 1 GiB.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_arena_alloc(), but at any address.
 */
static __always_inline __must_check
void *kpool_arena_alloc_bytes(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	return __kpool_arena_alloc(arena, size, 1, gfp);
}

/**
 * kpool_arena_alloc_aligned() - Allocate from an arena, at a given alignment.
 * @arena: The arena.
 * @size: Bytes wanted, up to 1 GiB.
 * @align: A power of two up to PAGE_SIZE; anything else fails.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: As kpool_arena_alloc().
 */
static __always_inline __must_check
void *kpool_arena_alloc_aligned(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	return __kpool_arena_alloc_aligned(arena, size, align, gfp);
}
#endif

/**
 * kpool_arena_zalloc() - kpool_arena_alloc(), zeroed.
 * @arena: The arena.
 * @size: Bytes wanted.
 * @gfp: As for kmalloc().
 *
 * Return: As kpool_arena_alloc().
 */
static inline void *__must_check kpool_arena_zalloc(struct kpool_arena *arena, size_t size,
						    gfp_t gfp)
{
	return kpool_arena_alloc(arena, size, gfp | __GFP_ZERO);
}

/**
 * kpool_arena_alloc_array() - kpool_arena_alloc() for an array.
 * @arena: The arena.
 * @count: Elements wanted.
 * @size: Bytes in each.
 * @gfp: As for kmalloc().
 *
 * Return: As kpool_arena_alloc(); NULL if the product overflows.
 */
static inline void *__must_check kpool_arena_alloc_array(struct kpool_arena *arena, size_t count,
							 size_t size, gfp_t gfp)
{
	return kpool_arena_alloc(arena, size_mul(count, size), gfp);
}

/**
 * kpool_arena_used() - Count the bytes in use.
 * @arena: The arena.
 *
 * Context: The arena's writer. Others call kpool_arena_stats().
 * Return: The bytes handed out, with the padding between them.
 */
static inline size_t kpool_arena_used(const struct kpool_arena *arena)
{
	return arena->cursor - arena->origin;
}

/**
 * kpool_arena_save() - Note the present point, for kpool_arena_rewind().
 * @arena: The arena.
 *
 * Return: A mark, good until the arena is reset or rewound to an earlier one.
 */
static inline struct kpool_arena_mark kpool_arena_save(const struct kpool_arena *arena)
{
	return (struct kpool_arena_mark){ kpool_arena_used(arena) };
}

static inline struct kpool_arena __kpool_arena_scoped(void *buf, size_t len,
						      const struct kpool_config *config)
{
	struct kpool_arena arena;

	/* An arena holds no pointer to itself, so it may be copied. */
	kpool_arena_init(&arena, buf, len, config);
	return arena;
}

/**
 * KPOOL_ARENA_SCOPED() - Define an arena that is released when it goes out of scope.
 * @name: The variable, a &struct kpool_arena.
 * @buf: As for kpool_arena_init().
 * @len: As for kpool_arena_init().
 * @config: As for kpool_arena_init().
 */
#define KPOOL_ARENA_SCOPED(name, buf, len, config) \
	struct kpool_arena name __cleanup(kpool_arena_release) = \
		__kpool_arena_scoped(buf, len, config)

/**
 * struct kpool_chunk_info - One chunk, and the place of a listing. Zero it to start.
 * @id: The chunk's number, never used again in this heap.
 * @start: Its first byte.
 * @size: Its length.
 * @used: The bytes of it that are given to large cells and to runs of small ones.
 * @reserved: It stays even when empty.
 */
struct kpool_chunk_info {
	u64 id;
	void *start;
	size_t size;
	size_t used;
	bool reserved;
};

/**
 * struct kpool_cell_info - One cell, and the place of a walk. Zero it to start.
 * @chunk: The id of the chunk it lies in.
 * @offset: Its distance from that chunk's start.
 * @start: Its first byte.
 * @size: Its length.
 * @used: It is allocated. If not, this is a stretch of free space.
 */
struct kpool_cell_info {
	u64 chunk;
	size_t offset;
	void *start;
	size_t size;
	bool used;
};

/* Pools may be used from any number of CPUs and contexts at once. */

struct kpool *__must_check kpool_create(const char *name, const struct kpool_config *config);
struct kpool *__must_check devm_kpool_create(struct device *dev, const char *name,
					     const struct kpool_config *config);
void kpool_destroy(struct kpool *pool);

void *__must_check kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp);
void *__must_check kpool_alloc_aligned(struct kpool *pool, size_t size, size_t align, gfp_t gfp);
int __must_check kpool_alloc_bulk(struct kpool *pool, size_t size, gfp_t gfp, size_t count,
				  void **cells);
void *__must_check kpool_realloc(struct kpool *pool, const void *cell, size_t size, gfp_t gfp);
ssize_t kpool_cell_size(struct kpool *pool, const void *cell);
int kpool_free(struct kpool *pool, const void *cell);
int kpool_free_bulk(struct kpool *pool, size_t count, void *const *cells);
int kpool_free_rcu(struct kpool *pool, const void *cell);
void kpool_free_all(struct kpool *pool);

void kpool_gc_begin(struct kpool *pool);
int kpool_gc_mark(struct kpool *pool, const void *cell);
long kpool_gc_sweep(struct kpool *pool, void (*finalize)(void *cell, void *arg), void *arg);

size_t kpool_usage(const struct kpool *pool);
void kpool_stats(struct kpool *pool, struct kpool_stats *stats);
int __must_check kpool_set_limit(struct kpool *pool, size_t limit);
int __must_check kpool_add_chunk(struct kpool *pool, size_t size, gfp_t gfp);
size_t kpool_trim(struct kpool *pool);
bool kpool_next_chunk(struct kpool *pool, struct kpool_chunk_info *info);
bool kpool_next_cell(struct kpool *pool, struct kpool_cell_info *info);
int __must_check kpool_check(struct kpool *pool);

/* Private, down to the kpool_alloc() macro. module/pool/cache.h has the rules. */

#define KPOOL_SMALL_MAX		((size_t)SZ_4K)
#define KPOOL_CLASSES		56

/* Where a free cell waits in a CPU's cache. */
struct kpool_slot {
	void *cell;
	u8 *state;
};

#define KPOOL_STATE_LIVE	0x04

/* A stack of slots for each class, its magazine: all NULL, so empty and full, until used. */
struct kpool_cache {
	struct kpool_slot *top[KPOOL_CLASSES];
	struct kpool_slot *bottom[KPOOL_CLASSES];
	struct kpool_slot *end[KPOOL_CLASSES];
	bool busy;
	int cpu;
	struct list_head link;
};

/* How a pool begins. Constant, and all that the fast paths read of it. */
struct kpool_front {
	struct kpool_cache *__percpu *cache;
	u8 class_of[KPOOL_SMALL_MAX / KPOOL_MIN_ALIGN];
};

/* For an index known to be in range: UBSAN's second check would cost a stack frame. */
#define __kpool_at(array, index) (*((array) + (index)))

static __always_inline unsigned long __kpool_class_of(const struct kpool *pool, size_t size)
{
	const struct kpool_front *front = (const void *)pool;

	return __kpool_at(front->class_of, (size - 1) / KPOOL_MIN_ALIGN);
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
	WRITE_ONCE(cache->busy, false);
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

static __always_inline bool __kpool_take_cached(struct kpool *pool, size_t size, gfp_t gfp,
						unsigned long class, void **cell)
{
	struct kpool_cache *cache;
	struct kpool_slot *top;

	__kpool_might_alloc(gfp);
	if (unlikely(!__kpool_cache_enter(pool, &cache)))
		return false;
	top = __kpool_at(cache->top, class);
	if (unlikely(top == __kpool_at(cache->bottom, class))) {
		__kpool_cache_leave(cache);
		return false;
	}
	__kpool_at(cache->top, class) = --top;
	*cell = __kpool_slot_take(top);
	__kpool_cache_leave(cache);
	if (__kpool_needs_preparing(gfp))
		*cell = __kpool_prepare(*cell, size, gfp, class);
	return true;
}

/* As with kmalloc(), only a constant size is worth the caller's code space. */
static __always_inline void *__must_check __kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp)
{
	void *cell;

	if (__builtin_constant_p(size) && size - 1 < KPOOL_SMALL_MAX &&
	    !IS_ENABLED(CONFIG_KASAN_GENERIC) &&
	    likely(__kpool_take_cached(pool, size, gfp, __kpool_class_of(pool, size), &cell)))
		return cell;
	return kpool_alloc(pool, size, gfp);
}

#define kpool_alloc(...) __kpool_alloc(__VA_ARGS__)

/**
 * kpool_zalloc() - kpool_alloc(), zeroed.
 * @pool: The pool.
 * @size: Bytes wanted.
 * @gfp: As for kmalloc().
 *
 * Return: As kpool_alloc().
 */
static __always_inline void *__must_check kpool_zalloc(struct kpool *pool, size_t size, gfp_t gfp)
{
	return kpool_alloc(pool, size, gfp | __GFP_ZERO);
}

/**
 * kpool_alloc_array() - kpool_alloc() for an array.
 * @pool: The pool.
 * @count: Elements wanted.
 * @size: Bytes in each.
 * @gfp: As for kmalloc().
 *
 * Return: As kpool_alloc(); NULL if the product overflows.
 */
static inline void *__must_check kpool_alloc_array(struct kpool *pool, size_t count, size_t size,
						   gfp_t gfp)
{
	return kpool_alloc(pool, size_mul(count, size), gfp);
}

#endif /* _LINUX_KPOOL_H */
