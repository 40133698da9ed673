// SPDX-License-Identifier: GPL-2.0
/*
 * The arena's slow paths: taking blocks, and going back. arena.h describes blocks.
 *
 * The count of bytes in use only grows between rewinds, so it names a point in
 * the arena's life. Each block notes the count at which it was taken, and going
 * back undoes blocks, newest first, until that count is reached. A mark is
 * therefore a plain number, and no value of it can damage the books.
 */
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/preempt.h>

#include "arena.h"
#include "heap/sanitize.h"
#include "heap/trace.h"

#define BLOCK_CAP	SZ_256K
/* A block is at most this fraction of the bytes in use, which bounds the overhead. */
#define GROWTH_DIVISOR	32
#define KEEP_DEFAULT	SZ_1M
#define WARM_PROBES	4
/* In a smaller arena the first blocks' own overhead dwarfs what an offcut saves. */
#define OFFCUTS_FROM	SZ_32K
#define DETACHED_HEADER	kmalloc_size_roundup(sizeof(struct kpool_block))

DEFINE_PER_CPU(struct kpool_block *, kpool_spare_block);

static size_t block_header(const struct kpool_heap *heap)
{
	return heap->backing->touchable ? sizeof(struct kpool_block) : 0;
}

static bool block_would_be_plain(const struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	return size == KPOOL_BLOCK_FIRST && heap->backing == &kpool_slab_backing &&
	       heap->node == NUMA_NO_NODE && !((gfp | heap->gfp) & __GFP_ACCOUNT);
}

static __always_inline bool blocks_are_wiped(void)
{
	return want_init_on_alloc(0) || want_init_on_free();
}

/* Makes kernel memory that was handed out ready to be handed out again. */
static __always_inline void sanitize_for_reuse(unsigned long start, size_t size)
{
	if (blocks_are_wiped())
		kpool_wipe(start, size);
	kpool_poison(start, size, KPOOL_SHADOW_FREE);
}

static struct kpool_block *block_create(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	size_t header = block_header(heap);
	struct kpool_block *block;
	unsigned long memory;

	memory = kpool_memory_get(heap, heap->backing, size, gfp);
	if (!memory)
		return NULL;

	if (!heap->backing->touchable) {
		block = kpool_books_get(heap, DETACHED_HEADER, gfp);
		if (!block) {
			kpool_memory_put(heap, memory, size);
			return NULL;
		}
	} else {
		block = (struct kpool_block *)memory;
		kpool_poison(memory + header, size - header, KPOOL_SHADOW_REDZONE);
	}
	*block = (struct kpool_block){
		.start = memory + header,
		.size = size,
		.room = size - header,
		.plain = block_would_be_plain(heap, size, gfp),
	};
	trace_kpool_block_alloc(heap, size);
	return block;
}

static noinline struct kpool_block *block_from_system(struct kpool_heap *heap, size_t size,
						      size_t least, gfp_t gfp)
{
	for (;;) {
		struct kpool_block *block;

		block = block_create(heap, kpool_memory_size(heap, size, gfp), gfp);
		if (block || size <= least)
			return block;
		size = max(size / 2, least);
	}
}

static noinline void block_to_system(struct kpool_heap *heap, struct kpool_block *block)
{
	size_t size = block->size;

	kpool_memory_put(heap, block->start - block_header(heap), size);
	if (!heap->backing->touchable)
		kpool_books_put(heap, block, DETACHED_HEADER);
	trace_kpool_block_free(heap, size);
}

/* Makes a block of the last @size bytes of @parent's room, which must outlive it. */
static struct kpool_block *block_cut(struct kpool_heap *heap, struct kpool_block *parent,
				     size_t size, gfp_t gfp)
{
	unsigned long memory = parent->start + parent->room - size;
	struct kpool_block *block = (struct kpool_block *)memory;
	size_t header = block_header(heap);

	if (header)
		kpool_unpoison(memory, header);
	else
		block = kpool_books_get(heap, DETACHED_HEADER, gfp);
	if (!block)
		return NULL;
	WRITE_ONCE(parent->room, parent->room - size);
	*block = (struct kpool_block){ .start = memory + header, .room = size - header };
	return block;
}

static void block_uncut(struct kpool_heap *heap, struct kpool_block *block)
{
	if (heap->backing->touchable)
		sanitize_for_reuse((unsigned long)block, sizeof(*block) + block->filled);
	else
		kpool_books_put(heap, block, DETACHED_HEADER);
}

void kpool_arenas_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kpool_block *block = per_cpu(kpool_spare_block, cpu);

		if (block)
			kpool_unpoison(block->start, block->room);
		kvfree(block);
	}
}

/* A block of @size bytes, or failing that a smaller one, of @least bytes or more. */
static __always_inline struct kpool_block *block_alloc(struct kpool_heap *heap, size_t size,
						       size_t least, gfp_t gfp)
{
	struct kpool_block *block;

	if (block_would_be_plain(heap, size, gfp) && size <= heap->limit - heap->usage) {
		block = this_cpu_xchg(kpool_spare_block, NULL);
		if (block) {
			__kpool_heap_charge(heap, size);
			trace_kpool_block_alloc(heap, size);
			return block;
		}
	}
	return block_from_system(heap, size, least, gfp);
}

static __always_inline void block_free(struct kpool_heap *heap, struct kpool_block *block)
{
	if (block->plain && !this_cpu_read(kpool_spare_block)) {
		sanitize_for_reuse(block->start, block->filled);
		if (!this_cpu_cmpxchg(kpool_spare_block, NULL, block)) {
			__kpool_heap_uncharge(heap, KPOOL_BLOCK_FIRST);
			trace_kpool_block_free(heap, KPOOL_BLOCK_FIRST);
			return;
		}
	}
	block_to_system(heap, block);
}

static noinline void relink_watched(struct kpool_named_arena *named, struct kpool_block **link,
				    struct kpool_block *block, bool removal)
{
	unsigned long flags;

	spin_lock_irqsave(&named->watch_lock, flags);
	*link = block;
	named->generation += removal;
	spin_unlock_irqrestore(&named->watch_lock, flags);
}

static __always_inline void relink_named(struct kpool_named_arena *named,
					 struct kpool_block **link, struct kpool_block *block,
					 bool removal)
{
	/* An RCU read section: kpool_arena_watch() waits out a writer that saw no watcher. */
	preempt_disable();
	if (unlikely(atomic_read_acquire(&named->watchers))) {
		preempt_enable();
		relink_watched(named, link, block, removal);
		return;
	}
	*link = block;
	preempt_enable();
}

static __always_inline void relink_block(struct kpool_arena *arena, struct kpool_block **link,
					 struct kpool_block *block, bool removal)
{
	if (arena->heap.identity)
		relink_named(kpool_named_arena(arena), link, block, removal);
	else
		*link = block;
}

static __always_inline void push_block(struct kpool_arena *arena, struct kpool_block **list,
				       struct kpool_block *block)
{
	block->next = *list;
	relink_block(arena, list, block, false);
}

static __always_inline struct kpool_block *pop_block(struct kpool_arena *arena,
						     struct kpool_block **list)
{
	struct kpool_block *block = *list;

	relink_block(arena, list, block->next, true);
	return block;
}

static __always_inline void discard_block(struct kpool_arena *arena, struct kpool_block *block)
{
	WRITE_ONCE(arena->nr_blocks, arena->nr_blocks - 1);
	block_free(&arena->heap, block);
}

void kpool_arena_trim(struct kpool_arena *arena)
{
	while (arena->warm)
		discard_block(arena, pop_block(arena, &arena->warm));
	arena->warm_bytes = 0;
}

/* A cycle that repeats the one before finds each of its blocks at the front. */
static __always_inline struct kpool_block *take_warm(struct kpool_arena *arena, size_t least,
						     size_t most, unsigned int probes)
{
	struct kpool_block **link;

	for (link = &arena->warm; *link && probes--; link = &(*link)->next) {
		if ((*link)->size >= least && (*link)->size <= most) {
			arena->warm_bytes -= (*link)->size;
			return pop_block(arena, link);
		}
	}
	return NULL;
}

static noinline struct kpool_block *take_last_resort(struct kpool_arena *arena, size_t size,
						     size_t least, gfp_t gfp)
{
	struct kpool_block *block = take_warm(arena, least, SIZE_MAX, UINT_MAX);

	/* A warm block may be vmalloc memory, and freeing that may sleep. */
	if (block || !arena->warm || !gfpflags_allow_blocking(gfp))
		return block;
	kpool_arena_trim(arena);
	block = block_from_system(&arena->heap, size, least, gfp);
	if (block)
		WRITE_ONCE(arena->nr_blocks, arena->nr_blocks + 1);
	return block;
}

/* A block of @least to @most bytes; if it must be a new one, of @size. */
static __always_inline struct kpool_block *take_block(struct kpool_arena *arena, size_t size,
						      size_t least, size_t most, gfp_t gfp)
{
	struct kpool_block *block = take_warm(arena, least, most, WARM_PROBES);

	if (block)
		return block;
	block = block_alloc(&arena->heap, size, least, gfp);
	if (unlikely(!block))
		return take_last_resort(arena, size, least, gfp);
	WRITE_ONCE(arena->nr_blocks, arena->nr_blocks + 1);
	return block;
}

static __always_inline size_t next_block_size(const struct kpool_arena *arena)
{
	size_t share = kpool_arena_used(arena) / GROWTH_DIVISOR;

	if (arena->block_size)
		return arena->block_size;
	if (share <= KPOOL_BLOCK_FIRST)
		return KPOOL_BLOCK_FIRST;
	return rounddown_pow_of_two(min_t(size_t, share, BLOCK_CAP));
}

/* The smallest block that is sure to hold a request. One with no header in it is whole pages. */
static __always_inline size_t least_block_size(const struct kpool_arena *arena, size_t size,
					       size_t align)
{
	if (!arena->heap.backing->touchable)
		return ALIGN(size, align);
	return sizeof(struct kpool_block) + ((align - 1) & -KPOOL_MIN_ALIGN) + size;
}

static __always_inline void move_cursor(struct kpool_arena *arena, unsigned long cursor,
					unsigned long end, size_t used)
{
	WRITE_ONCE(arena->cursor, cursor);
	WRITE_ONCE(arena->origin, cursor - used);
	arena->end = end;
}

static size_t left_over(const struct kpool_block *block)
{
	size_t taken = ALIGN(block->filled, KPOOL_MIN_ALIGN) + KPOOL_REDZONE;

	return block->room > taken ? block->room - taken : 0;
}

/*
 * The system rounds an own block up, by as much as half. What is left over
 * becomes a block, an offcut; being taken later, it is undone before its parent.
 */
static noinline struct kpool_block *take_offcut(struct kpool_arena *arena, size_t least, gfp_t gfp)
{
	struct kpool_block *parent = arena->emptiest, *block;
	size_t size = left_over(parent);

	if (size < max(least, KPOOL_BLOCK_MIN) || kpool_arena_used(arena) < OFFCUTS_FROM)
		return NULL;
	block = block_cut(&arena->heap, parent, size, gfp);
	if (!block)
		return NULL;
	arena->emptiest = NULL;
	WRITE_ONCE(arena->nr_blocks, arena->nr_blocks + 1);
	return block;
}

static noinline void drop_offcut(struct kpool_arena *arena, struct kpool_block *block)
{
	WRITE_ONCE(arena->nr_blocks, arena->nr_blocks - 1);
	block_uncut(&arena->heap, block);
}

static __always_inline bool start_block(struct kpool_arena *arena, size_t size, size_t least,
					gfp_t gfp)
{
	struct kpool_block *block = unlikely(arena->emptiest) ? take_offcut(arena, least,
									    gfp) : NULL;

	if (!block)
		block = take_block(arena, max(size, least), least, SIZE_MAX, gfp);
	if (!block)
		return false;
	if (arena->bumped)
		WRITE_ONCE(arena->bumped->filled, arena->cursor - arena->bumped->start);
	block->used_before = kpool_arena_used(arena);
	block->resume = arena->cursor;
	push_block(arena, &arena->bumped, block);
	move_cursor(arena, block->start, block->start + block->room, block->used_before);
	return true;
}

static noinline unsigned long alloc_own_block(struct kpool_arena *arena, size_t size, size_t align,
					      gfp_t gfp)
{
	size_t least = least_block_size(arena, size, align);
	struct kpool_block *block;
	unsigned long start;

	block = take_block(arena, least, least, max(2 * least, PAGE_SIZE), gfp);
	if (!block)
		return 0;
	start = ALIGN(block->start, align);
	block->used_before = kpool_arena_used(arena);
	block->filled = start + size - block->start;
	push_block(arena, &arena->own, block);
	WRITE_ONCE(arena->origin, arena->origin - block->filled);
	/* With a fixed block size there are no offcuts, as they would have other sizes. */
	if (!arena->block_size &&
	    (!arena->emptiest || left_over(block) > left_over(arena->emptiest)))
		arena->emptiest = block;
	return start;
}

/* A caller's buffer is never poisoned, as the caller may use it again without a release. */
static bool cursor_is_poisoned(const struct kpool_arena *arena)
{
	return KPOOL_KASAN && arena->heap.backing->touchable &&
	       (arena->bumped || arena->heap.identity);
}

static size_t *promised_bytes(struct kpool_arena *arena)
{
#ifdef CONFIG_KASAN_GENERIC
	return &arena->promised;
#else
	return NULL;
#endif
}

/* There is no red zone after a packed request, an exact fit, or one that was reserved for. */
static __always_inline unsigned long bump_cursor(struct kpool_arena *arena, size_t size,
						 size_t align)
{
	unsigned long start = ALIGN(arena->cursor, align);

	if (start > arena->end || size > arena->end - start)
		return 0;
	if (cursor_is_poisoned(arena) && align > 1 &&
	    kpool_arena_used(arena) >= *promised_bytes(arena))
		size = min(ALIGN(size, KPOOL_REDZONE) + KPOOL_REDZONE, arena->end - start);
	WRITE_ONCE(arena->cursor, start + size);
	return start;
}

static noinline void *refuse_request(struct kpool_arena *arena, size_t size)
{
	WRITE_ONCE(arena->failures, arena->failures + 1);
	kpool_heap_note_refusal(&arena->heap, size, false);
	return NULL;
}

void *__kpool_arena_alloc_slow(struct kpool_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	bool own = false;
	unsigned long start;
	size_t block_size;

	if (unlikely(align - 1 >= PAGE_SIZE || (align & (align - 1))))
		return refuse_request(arena, size);
	if (unlikely(size - 1 >= KPOOL_SIZE_MAX))
		return size ? refuse_request(arena, size) : ZERO_SIZE_PTR;

	/* Only under KASAN has the inline path not tried the cursor already. */
	start = KPOOL_KASAN ? bump_cursor(arena, size, align) : 0;
	if (!start) {
		block_size = next_block_size(arena);
		own = size > block_size / 4;
		if (own)
			start = alloc_own_block(arena, size, align, gfp);
		else if (start_block(arena, block_size, least_block_size(arena, size, align), gfp))
			start = bump_cursor(arena, size, align);
		if (!start)
			return refuse_request(arena, size);
	}

	if (own ? arena->heap.backing->touchable : cursor_is_poisoned(arena))
		kpool_unpoison(start, size);
	if ((gfp & __GFP_ZERO) && !want_init_on_alloc(0))
		kpool_zero(start, size, gfp);
	return (void *)start;
}
EXPORT_SYMBOL_GPL(__kpool_arena_alloc_slow);

/**
 * kpool_arena_reserve() - Make sure that the next allocations cannot fail.
 * @arena: The arena.
 * @size: Their total, each rounded up to 8 bytes, plus the alignment of any
 *	that asks for more than 8.
 * @gfp: As for kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: 0 or -ENOMEM.
 */
int kpool_arena_reserve(struct kpool_arena *arena, size_t size, gfp_t gfp)
{
	__kpool_might_alloc(gfp);
	if (size > arena->end - ALIGN(arena->cursor, KPOOL_MIN_ALIGN) &&
	    (size > KPOOL_SIZE_MAX ||
	     !start_block(arena, next_block_size(arena), least_block_size(arena, size, 1), gfp))) {
		refuse_request(arena, size);
		return -ENOMEM;
	}
	if (KPOOL_KASAN)
		*promised_bytes(arena) = max(*promised_bytes(arena),
					     kpool_arena_used(arena) + size);
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_arena_reserve);

/* Without this, blocks of sizes that are no longer asked for would stay warm for good. */
static noinline bool evict_unused(struct kpool_arena *arena, struct kpool_block **unused,
				  size_t most_warm)
{
	while (*unused && arena->warm_bytes > most_warm) {
		arena->warm_bytes -= (*unused)->size;
		discard_block(arena, pop_block(arena, unused));
	}
	return arena->warm_bytes <= most_warm;
}

/*
 * Makes an emptied block warm, or gives it back. @unused is the link to the first
 * block that was warm already before this rewind, and so went unused for a whole
 * round. Those are evicted first. Returns that link, which the push may have moved.
 */
static __always_inline struct kpool_block **retire_block(struct kpool_arena *arena,
							 struct kpool_block *block, size_t keep,
							 struct kpool_block **unused)
{
	if (unlikely(!block->size)) {
		drop_offcut(arena, block);
		return unused;
	}
	if (arena->warm_bytes + block->size > keep &&
	    (!keep || block->size > keep || !evict_unused(arena, unused, keep - block->size))) {
		discard_block(arena, block);
		return unused;
	}
	if (arena->heap.backing->touchable)
		sanitize_for_reuse(block->start, block->filled);
	block->filled = 0;
	arena->warm_bytes += block->size;
	push_block(arena, &arena->warm, block);
	return unused == &arena->warm ? &block->next : unused;
}

static __always_inline struct kpool_block *undo_bumped(struct kpool_arena *arena)
{
	struct kpool_block *block = pop_block(arena, &arena->bumped), *before = block->next;

	block->filled = arena->cursor - block->start;
	move_cursor(arena, block->resume, before ? before->start + before->room : arena->buffer_end,
		    block->used_before);
	return block;
}

static __always_inline struct kpool_block *undo_own(struct kpool_arena *arena)
{
	struct kpool_block *block = pop_block(arena, &arena->own);

	WRITE_ONCE(arena->origin, arena->origin + block->filled);
	block->room = block->size - block_header(&arena->heap);
	if (arena->emptiest == block)
		arena->emptiest = NULL;
	return block;
}

static __always_inline bool own_is_newest(const struct kpool_arena *arena)
{
	return arena->own &&
	       (!arena->bumped || arena->own->used_before >= arena->bumped->used_before);
}

static void pull_cursor_back(struct kpool_arena *arena, size_t bytes)
{
	unsigned long cursor = arena->cursor - bytes;

	WRITE_ONCE(arena->cursor, cursor);
	if (cursor_is_poisoned(arena))
		sanitize_for_reuse(cursor, bytes);
	else if (arena->heap.backing->touchable && blocks_are_wiped())
		memset((void *)cursor, 0, bytes);
}

static __always_inline void run_actions(struct kpool_arena *arena, size_t used)
{
	while (unlikely(arena->actions) && arena->actions->used_after > used) {
		struct kpool_action *action = arena->actions;

		arena->actions = action->next;
		action->run(action->data);
	}
}

/* Goes back to @used bytes in use, and undoes the bumped blocks taken at @bumped_from or later. */
static __always_inline void go_back(struct kpool_arena *arena, size_t used, size_t bumped_from,
				    size_t keep)
{
	struct kpool_block **unused = &arena->warm;

	run_actions(arena, used);
	for (;;) {
		struct kpool_block *block;

		if (own_is_newest(arena) && arena->own->used_before >= used)
			block = undo_own(arena);
		else if (arena->bumped && arena->bumped->used_before >= bumped_from)
			block = undo_bumped(arena);
		else
			break;
		unused = retire_block(arena, block, keep, unused);
	}
	/* A stale mark may point into a block that cannot be split. */
	if (arena->own)
		used = max(used, arena->own->used_before + arena->own->filled);
	if (kpool_arena_used(arena) > used)
		pull_cursor_back(arena, kpool_arena_used(arena) - used);
}

/**
 * kpool_arena_rewind() - Free what was allocated since a mark.
 * @arena: The arena.
 * @mark: From kpool_arena_save().
 *
 * The actions added since run first, last first.
 *
 * Context: May sleep only if one of the arena's allocations could.
 * Return: 0, or -EINVAL with nothing changed if @mark lies in the future.
 */
int kpool_arena_rewind(struct kpool_arena *arena, struct kpool_arena_mark mark)
{
	if (mark.used > kpool_arena_used(arena))
		return -EINVAL;
	/* A block started right at the mark stays: it may hold a reservation. */
	go_back(arena, mark.used, mark.used + 1, arena->keep);
	return 0;
}
EXPORT_SYMBOL_GPL(kpool_arena_rewind);

static __always_inline void forget_promises(struct kpool_arena *arena)
{
	if (KPOOL_KASAN)
		*promised_bytes(arena) = arena->buffer_end - arena->buffer;
}

/**
 * kpool_arena_reset() - Free every allocation, and keep some blocks warm.
 * @arena: The arena.
 *
 * The actions run first, last first.
 *
 * Context: May sleep only if one of the arena's allocations could.
 */
void kpool_arena_reset(struct kpool_arena *arena)
{
	go_back(arena, 0, 0, arena->keep);
	forget_promises(arena);
}
EXPORT_SYMBOL_GPL(kpool_arena_reset);

/**
 * kpool_arena_release() - Free every allocation and every block.
 * @arena: The arena. It is left empty, and may be used again or forgotten.
 *
 * The actions run first, last first.
 *
 * Context: May sleep only if one of the arena's allocations could.
 */
void kpool_arena_release(struct kpool_arena *arena)
{
	go_back(arena, 0, 0, 0);
	if (arena->warm)
		kpool_arena_trim(arena);
	forget_promises(arena);
}
EXPORT_SYMBOL_GPL(kpool_arena_release);

void kpool_arena_set_buffer(struct kpool_arena *arena, unsigned long start, size_t size)
{
	arena->buffer = start;
	arena->buffer_end = ALIGN_DOWN(start + size, KPOOL_MIN_ALIGN);
	move_cursor(arena, start, arena->buffer_end, 0);
	forget_promises(arena);
}

/**
 * kpool_arena_init() - Set up an arena on the stack or inside a struct.
 * @arena: The arena. It has no row in /proc/kpool/pools.
 * @buf: Memory to hand out before any block is taken, or NULL. It is not
 *	counted in the usage, and KASAN does not check bounds inside it.
 * @len: The length of @buf.
 * @config: NULL for the defaults. The reserve is ignored, and a value out of
 *	range gives way to the nearest one, or for the node to the default.
 *
 * Context: Any. Cannot fail and takes no lock.
 */
void kpool_arena_init(struct kpool_arena *arena, void *buf, size_t len,
		      const struct kpool_config *config)
{
	unsigned long start = (unsigned long)buf;

	/* Field by field: a compound literal becomes a string instruction, slow to start. */
	move_cursor(arena, 0, 0, 0);
	arena->bumped = NULL;
	arena->own = NULL;
	arena->emptiest = NULL;
	arena->warm = NULL;
	arena->actions = NULL;
	arena->buffer = 0;
	arena->buffer_end = 0;
	arena->warm_bytes = 0;
	arena->keep = config && config->keep ? config->keep : KEEP_DEFAULT;
	arena->block_size = 0;
	arena->nr_blocks = 0;
	arena->failures = 0;
	forget_promises(arena);
	kpool_heap_init(&arena->heap, &kpool_slab_backing, config);

	if (config && config->block_size)
		arena->block_size = clamp(config->block_size, KPOOL_BLOCK_MIN, KPOOL_SIZE_MAX);
	if (!ZERO_OR_NULL_PTR(buf) && len >= KPOOL_MIN_ALIGN && start + len > start) {
		if (want_init_on_alloc(0))
			memset(buf, 0, len);
		kpool_arena_set_buffer(arena, start, len);
	}
}
EXPORT_SYMBOL_GPL(kpool_arena_init);

/**
 * kpool_arena_usage() - Count the bytes held from the system, metadata included.
 * @arena: The arena.
 *
 * Context: Any, beside the writer too.
 * Return: The usage, which never exceeds the limit.
 */
size_t kpool_arena_usage(const struct kpool_arena *arena)
{
	return READ_ONCE(arena->heap.usage);
}
EXPORT_SYMBOL_GPL(kpool_arena_usage);

/**
 * kpool_arena_stats() - Read an arena's figures.
 * @arena: The arena.
 * @stats: Where they go.
 *
 * Context: Any, beside the writer too.
 */
void kpool_arena_stats(const struct kpool_arena *arena, struct kpool_stats *stats)
{
	size_t used = READ_ONCE(arena->cursor) - READ_ONCE(arena->origin);
	size_t borrowed = arena->heap.identity ? 0 : arena->buffer_end - arena->buffer;

	kpool_heap_stats(&arena->heap, stats);
	/* The two words may be from either side of a change of block; that must not show. */
	stats->in_use = min(used, stats->usage + borrowed);
	stats->chunks = READ_ONCE(arena->nr_blocks);
	stats->failures = READ_ONCE(arena->failures);
}
EXPORT_SYMBOL_GPL(kpool_arena_stats);
