/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kpool: a bump arena and a chunk pool.
 *
 * Both follow kmalloc(): NULL on failure, ZERO_SIZE_PTR for size 0, and @gfp
 * says whether the call may sleep. __GFP_NOFAIL and the zone modifiers are
 * ignored. No call is NMI-safe.
 *
 * An arena hands out memory by bumping a pointer, and frees all of it at once.
 * A pool hands out cells of any size, which are freed one by one or by a sweep.
 * Drivers also have DMA pools, pools that they share with processes, and ranges.
 */
#ifndef _LINUX_KPOOL_H
#define _LINUX_KPOOL_H

#include <linux/err.h>
#include <linux/kpool_inline.h>
#include <linux/overflow.h>
#include <linux/stdarg.h>
#include <linux/uidgid.h>
#include <uapi/linux/kpool.h>

struct device;
struct dma_buf;
struct kpool_channel;
struct kpool_range;
struct sg_table;
struct work_struct;

/* The largest request, block or chunk. */
#define KPOOL_SIZE_MAX		((size_t)SZ_1G)

/**
 * struct kpool_config - How a heap is set up. Zero is every field's default.
 * @limit: The most bytes the heap may hold from the system, metadata included.
 *	Default: no limit, or for a shared pool the module's heap_limit.
 * @reserve: Bytes taken at creation and kept until destroy; less, if they and
 *	their metadata would pass @limit. At most 1 GiB for an arena. A pool at
 *	its limit trades free pages of it for what it needs, and takes them again.
 * @block_size: Arenas: a fixed block size, header included, from 256 bytes to
 *	1 GiB. Default: 4096 bytes at first, growing with the arena to 256 KiB.
 * @keep: Arenas: how many bytes of blocks reset and rewind keep warm.
 *	Default: 1 MiB. Give 1 to keep none.
 * @chunk_size: Pools: the size that a pool grows by, from a page to 1 GiB, as
 *	far as the page allocator has such blocks. Default: a page at first,
 *	growing with the pool to 2 MiB.
 * @cell_unit: Pools: cells are sized and aligned in multiples of this power of
 *	two, from 8 to 4096. Default: 8.
 * @node: The NUMA node to prefer, if @on_node is set.
 * @on_node: Use @node. Default: the node of the CPU that makes the heap grow.
 * @account: Charge growth to the caller's memory cgroup, as __GFP_ACCOUNT does.
 * @report_leaks: Pools: have kpool_destroy() log the cells that are still live.
 * @boundary: DMA pools: no cell crosses a multiple of this power of two in the
 *	device's addresses, and so none is larger. At least @cell_unit. Default: none.
 * @mode: Shared pools: who may attach by name and who may write, as in 0644. Root
 *	always may. Default: nobody else.
 * @group: Shared pools: the group that @mode speaks of. Default: root's.
 * @hold_cap: Shared pools: the most bytes of messages and shared cells that a process
 *	may have through each handle that it attaches or is given. Default: no cap.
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
	bool report_leaks;
	u64 boundary;
	umode_t mode;
	kgid_t group;
	size_t hold_cap;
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

__kpool_returns_bytes(3)
void *__must_check kpool_arena_memdup(struct kpool_arena *arena, const void *src, size_t len,
				      gfp_t gfp);
char *__must_check kpool_arena_strdup(struct kpool_arena *arena, const char *str, gfp_t gfp);
__printf(3, 0)
char *__must_check kpool_arena_vasprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt,
					 va_list args);
__printf(3, 4)
char *__must_check kpool_arena_asprintf(struct kpool_arena *arena, gfp_t gfp, const char *fmt, ...);
__kpool_returns_bytes(3)
void *__must_check kpool_arena_memdup_user(struct kpool_arena *arena, const void __user *src,
					   size_t len);
char *__must_check kpool_arena_strndup_user(struct kpool_arena *arena, const char __user *src,
					    size_t max);
int __must_check kpool_arena_add_action(struct kpool_arena *arena, void (*action)(void *data),
					void *data, gfp_t gfp);
int __must_check kpool_arena_add_action_or_run(struct kpool_arena *arena,
					       void (*action)(void *data), void *data, gfp_t gfp);

/* The next three are inlined into every caller. kpool.ko also exports a copy of each. */
#ifdef KPOOL_DEFINES_ARENA_EXPORTS
__kpool_returns_bytes(2)
void *__must_check kpool_arena_alloc(struct kpool_arena *arena, size_t size, gfp_t gfp);
__kpool_returns_bytes(2)
void *__must_check kpool_arena_alloc_bytes(struct kpool_arena *arena, size_t size, gfp_t gfp);
__kpool_returns_bytes(2)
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
static __always_inline __must_check
void *kpool_arena_zalloc(struct kpool_arena *arena, size_t size, gfp_t gfp)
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
static __always_inline __must_check
void *kpool_arena_alloc_array(struct kpool_arena *arena, size_t count, size_t size, gfp_t gfp)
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
	struct kpool_arena name __attribute__((__cleanup__(kpool_arena_release))) = \
		__kpool_arena_scoped(buf, len, config)

/**
 * struct kpool_chunk_info - One chunk, and the place of a walk. Zero it to start.
 * @id: The chunk's number, never used again in this heap.
 * @start: Its first byte.
 * @size: Its length.
 * @used: The bytes of it that are given to large cells and to runs of small ones.
 * @reserved: It stays even when empty.
 * @place: Private.
 */
struct kpool_chunk_info {
	u64 id;
	void *start;
	size_t size;
	size_t used;
	bool reserved;
	void *place;
};

/**
 * struct kpool_cell_info - One cell, and the place of a walk. Zero it to start.
 * @chunk: The id of the chunk it lies in.
 * @offset: Its distance from that chunk's start.
 * @start: Its first byte.
 * @size: Its length.
 * @used: It is allocated. If not, this is a stretch of free space.
 * @place: Private.
 */
struct kpool_cell_info {
	u64 chunk;
	size_t offset;
	void *start;
	size_t size;
	bool used;
	void *place;
};

/* Pools may be used from any number of CPUs and contexts at once. */

struct kpool *__must_check kpool_create(const char *name, const struct kpool_config *config);
struct kpool *__must_check devm_kpool_create(struct device *dev, const char *name,
					     const struct kpool_config *config);
void kpool_destroy(struct kpool *pool);

__kpool_returns_bytes(2)
void *__must_check kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp);
__kpool_returns_bytes(2)
void *__must_check kpool_alloc_aligned(struct kpool *pool, size_t size, size_t align, gfp_t gfp);
int __must_check kpool_alloc_bulk(struct kpool *pool, size_t size, gfp_t gfp, size_t count,
				  void **cells);
__kpool_returns_bytes(3)
void *__must_check kpool_realloc(struct kpool *pool, const void *cell, size_t size, gfp_t gfp);
ssize_t kpool_cell_size(struct kpool *pool, const void *cell);
int kpool_free(struct kpool *pool, const void *cell);
int kpool_free_bulk(struct kpool *pool, size_t count, void *const *cells);
int kpool_free_rcu(struct kpool *pool, const void *cell);
int kpool_free_sensitive(struct kpool *pool, const void *cell);
void kpool_free_all(struct kpool *pool);

__kpool_returns_bytes(3)
void *__must_check kpool_memdup(struct kpool *pool, const void *src, size_t len, gfp_t gfp);
char *__must_check kpool_strdup(struct kpool *pool, const char *str, gfp_t gfp);
char *__must_check kpool_strndup(struct kpool *pool, const char *str, size_t max, gfp_t gfp);
__printf(3, 0)
char *__must_check kpool_vasprintf(struct kpool *pool, gfp_t gfp, const char *fmt, va_list args);
__printf(3, 4)
char *__must_check kpool_asprintf(struct kpool *pool, gfp_t gfp, const char *fmt, ...);
__kpool_returns_bytes(3)
void *__must_check kpool_memdup_user(struct kpool *pool, const void __user *src, size_t len);
char *__must_check kpool_strndup_user(struct kpool *pool, const char __user *src, size_t max);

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

/* As with kmalloc(), only a constant size is worth the caller's code space. */
static __always_inline void *__must_check __kpool_alloc(struct kpool *pool, size_t size, gfp_t gfp)
{
	void *cell;

	if (__builtin_constant_p(size) && size - 1 < KPOOL_SMALL_MAX &&
	    !IS_ENABLED(CONFIG_KASAN_GENERIC) &&
	    likely(__kpool_take_cached(pool, size, gfp, __kpool_class_of(pool, size), &cell)))
		return __kpool_sized(cell, size);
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
static __always_inline __must_check
void *kpool_alloc_array(struct kpool *pool, size_t count, size_t size, gfp_t gfp)
{
	return kpool_alloc(pool, size_mul(count, size), gfp);
}

/**
 * kpool_calloc() - kpool_alloc_array(), zeroed.
 * @pool: The pool.
 * @count: Elements wanted.
 * @size: Bytes in each.
 * @gfp: As for kmalloc().
 *
 * Return: As kpool_alloc_array().
 */
static __always_inline void *__must_check kpool_calloc(struct kpool *pool, size_t count,
						       size_t size, gfp_t gfp)
{
	return kpool_zalloc(pool, size_mul(count, size), gfp);
}

struct __kpool_cell_scope {
	struct kpool *pool;
	const void *variable;
};

static inline void __kpool_cell_scope_end(const struct __kpool_cell_scope *scope)
{
	const void *cell = *(const void *const *)scope->variable;

	if (!IS_ERR_OR_NULL(cell))
		kpool_free(scope->pool, cell);
}

/**
 * KPOOL_CELL_SCOPED() - Free the cell that a variable holds when this scope ends.
 * @pool: The cell's pool.
 * @name: A pointer variable that has a value already. It may change later.
 *
 * This is a declaration, and takes the place of __free(kfree). NULL and error
 * pointers are not freed, so kpool_no_free() or no_free_ptr() lets the cell live.
 */
#define KPOOL_CELL_SCOPED(pool, name)							\
	const struct __kpool_cell_scope __kpool_scope_of_##name __maybe_unused		\
		__attribute__((__cleanup__(__kpool_cell_scope_end))) = { (pool), &(name) }

/**
 * kpool_no_free() - Take a cell out of the care of KPOOL_CELL_SCOPED().
 * @name: The variable, which becomes NULL.
 *
 * Return: The value that it had.
 */
#define kpool_no_free(name) ({			\
	__auto_type variable_ = &(name);	\
	__auto_type cell_ = *variable_;		\
						\
	*variable_ = NULL;			\
	cell_;					\
})

/* A DMA pool is a pool of coherent memory. All of the calls above work on it. */

struct kpool *__must_check kpool_dma_create(struct device *dev, const char *name,
					    const struct kpool_config *config);
struct kpool *__must_check devm_kpool_dma_create(struct device *dev, const char *name,
						 const struct kpool_config *config);
__kpool_returns_bytes(2)
void *__must_check kpool_dma_alloc(struct kpool *pool, size_t size, gfp_t gfp, dma_addr_t *address);
int __must_check kpool_dma_address(struct kpool *pool, const void *cell, dma_addr_t *address);

/*
 * A shared pool is one that processes can map. The calls above work on the driver's
 * own cells, but for mark and sweep. Processes can read every cell, and those that
 * may write can change any cell at any time.
 */

struct kpool *__must_check kpool_create_shared(const char *name, const struct kpool_config *config);
struct kpool *__must_check devm_kpool_create_shared(struct device *dev, const char *name,
						    const struct kpool_config *config);
int __must_check kpool_get_fd(struct kpool *pool, unsigned int flags);
u64 kpool_offset(struct kpool *pool, const void *cell);
int __must_check kpool_sg_table(struct kpool *pool, const void *cell, struct device *dev,
				struct sg_table *table, gfp_t gfp);
struct dma_buf *__must_check kpool_export(struct kpool *pool, void *cell, unsigned int flags);

/**
 * struct kpool_channel_config - A driver's end of a channel. Zero is every field's default.
 * @depth: The most waiting and unreleased messages that a subscriber may have, up to
 *	4096. A subscriber sets its own bound, by default 256. A sender may set one
 *	on all of its subscribers.
 * @subscribers: Senders: the most subscribers, up to 1024, which is the default.
 * @bytes: As @depth, for the sum of the cells' sizes. Default: no bound.
 * @lossless: Senders: refuse a message while a subscriber is full. By default it
 *	replaces that subscriber's oldest waiting one, or else skips the subscriber.
 * @work: Is scheduled when a subscriber may have something to receive, or a sender
 *	that was refused may have room. Closing the channel or destroying the pool
 *	waits for it, so do neither under a lock that it takes.
 */
struct kpool_channel_config {
	unsigned int depth;
	unsigned int subscribers;
	size_t bytes;
	bool lossless;
	struct work_struct *work;
};

/**
 * struct kpool_message - A cell that a driver has received. It stays put until it is released.
 * @data: Its first byte. A process that may write can still change it, so read it once.
 * @length: What the sender gave, which is never more than the cell holds.
 * @missed: Messages that lossy senders replaced or skipped just before this one.
 * @id: Private.
 * @ticket: Private.
 */
struct kpool_message {
	const void *data;
	size_t length;
	u64 missed;
	u64 id;
	u64 ticket;
};

struct kpool_channel *__must_check kpool_channel_open(struct kpool *pool, const char *name,
						      const struct kpool_channel_config *config);
struct kpool_channel *__must_check
kpool_channel_subscribe(struct kpool *pool, const char *name,
			const struct kpool_channel_config *config);
struct kpool_channel *__must_check
devm_kpool_channel_open(struct device *dev, struct kpool *pool, const char *name,
			const struct kpool_channel_config *config);
struct kpool_channel *__must_check
devm_kpool_channel_subscribe(struct device *dev, struct kpool *pool, const char *name,
			     const struct kpool_channel_config *config);
void kpool_channel_close(struct kpool_channel *channel);

int kpool_channel_send(struct kpool_channel *channel, void *cell, size_t length);
int __must_check kpool_channel_receive(struct kpool_channel *channel, struct kpool_message *message,
				       int timeout_ms);
int kpool_channel_release(struct kpool_channel *channel, const struct kpool_message *message);
int __must_check kpool_message_sg_table(struct kpool_channel *channel,
					const struct kpool_message *message, struct device *dev,
					struct sg_table *table, gfp_t gfp);
struct dma_buf *__must_check kpool_message_export(struct kpool_channel *channel,
						  const struct kpool_message *message,
						  unsigned int flags);

/*
 * A range hands out pieces of any numbers that its caller owns, and never touches
 * what they stand for. It may be used from any number of CPUs and contexts at once.
 */

struct kpool_range *__must_check kpool_range_create(const char *name, u64 unit);
struct kpool_range *__must_check devm_kpool_range_create(struct device *dev, const char *name,
							 u64 unit);
void kpool_range_destroy(struct kpool_range *range);
int kpool_range_add(struct kpool_range *range, u64 start, u64 size);

int __must_check kpool_range_alloc(struct kpool_range *range, u64 size, u64 align, gfp_t gfp,
				   u64 *start);
int __must_check kpool_range_alloc_within(struct kpool_range *range, u64 size, u64 align, u64 first,
					  u64 last, gfp_t gfp, u64 *start);
int __must_check kpool_range_alloc_at(struct kpool_range *range, u64 start, u64 size, gfp_t gfp);
int kpool_range_free(struct kpool_range *range, u64 start);

void kpool_range_stats(struct kpool_range *range, struct kpool_stats *stats);
int __must_check kpool_range_set_limit(struct kpool_range *range, size_t limit);
int __must_check kpool_range_check(struct kpool_range *range);

#endif /* _LINUX_KPOOL_H */
