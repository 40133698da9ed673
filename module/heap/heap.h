/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap is what an arena and a pool have in common: a backing, a usage and a
 * limit. The usage counts every byte that the heap holds from the system, both
 * the memory that it hands out and its books. Bytes are charged before they are
 * taken, so the usage never passes the limit.
 *
 * A pool is charged from many CPUs at once, under its identity's charge_lock. So
 * is any heap whose backing keeps accounts. Other arenas have one writer, and
 * need no lock. Anybody may read the figures.
 */
#ifndef KPOOL_HEAP_HEAP_H
#define KPOOL_HEAP_HEAP_H

#include <linux/kpool.h>
#include <linux/nodemask.h>
#include <linux/percpu.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

/*
 * A backing is where a heap's memory comes from: the kernel's slab or page
 * allocator, a window that processes map, or a device's coherent memory. It is a
 * constant table of properties and operations. The allocators ask for one property
 * at a time and never for a backing's identity, so a new one needs no change in them.
 *
 * An address is only a number to an allocator, unless the backing is touchable.
 * A heap's books always live in kernel memory, whatever its backing.
 */

/**
 * struct kpool_backing - A kind of memory.
 * @touchable: The allocator may zero and poison the memory, and an arena may
 *	keep a block's header in it.
 * @cached: A pool has per-CPU caches. With @owned, only its driver uses them.
 * @owned: Each cell of a pool has a tag that names its owner; see pool/owned.h.
 * @atomic: @get sleeps only if its flags allow. For a pool, @put never sleeps,
 *	and reclaim may call it. Without this, the allocator calls both only where
 *	it may sleep.
 * @divisible: @put takes any whole pages of what @get gave. Without this, it
 *	takes exactly what one call gave.
 * @largest: The most that one @get can give.
 * @fallback: Serves a pool's large cell that this backing cannot, with a chunk
 *	for that cell alone. Optional.
 * @for_staying: Serves a pool's reserve and its added chunks in this one's place. Optional.
 * @round: Gives the size to ask @get for, when @size bytes are needed. The default
 *	is whole pages.
 * @get: Takes @size bytes, which are already charged to the heap. Returns their
 *	address, or 0. For a pool the address is page-aligned and above PAGE_SIZE.
 * @put: Gives memory back, and returns how many of the bytes cannot be freed
 *	yet. Those stay charged, and the backing uncharges them later. A pool's
 *	worker calls @put and allocations wait for that worker, so @put must not
 *	take a lock that is held around calls into the allocator.
 * @get_dma: Takes the place of @get for a pool whose memory has a second address,
 *	under which a device sees it. Sleeps only if its flags allow.
 * @put_dma: Takes the place of @put likewise, for exactly what one call gave. May sleep.
 * @extend: Lengthens the stretch of @size bytes at @start by @more bytes, which
 *	are already charged, and keeps its contents. Returns its address, or 0.
 *	Only a @fallback may change the address, and then the old stretch stays
 *	valid until it is given to @put, which changes no usage. May sleep. Optional.
 * @map: Gives what @get gave a second address, under which a driver can touch it
 *	though the allocator cannot. Returns that, or NULL. May sleep. Optional.
 * @unmap: Undoes @map just before @put, if the backing is not divisible. Optional.
 * @charge: Agrees to @bytes more of the heap's usage, for memory or for books.
 *	Must not sleep. Optional.
 * @uncharge: Notes @bytes less of usage. Must not sleep. Goes with @charge.
 * @room: About the most that @charge would agree to. Must not sleep. Optional.
 */
struct kpool_backing {
	bool touchable;
	bool cached;
	bool owned;
	bool atomic;
	bool divisible;
	size_t largest;
	const struct kpool_backing *fallback;
	const struct kpool_backing *for_staying;
	size_t (*round)(const struct kpool_heap *heap, size_t size, gfp_t gfp);
	unsigned long (*get)(struct kpool_heap *heap, size_t size, gfp_t gfp);
	size_t (*put)(struct kpool_heap *heap, unsigned long start, size_t size);
	unsigned long (*get_dma)(struct kpool_heap *heap, size_t size, gfp_t gfp, dma_addr_t *dma);
	void (*put_dma)(struct kpool_heap *heap, unsigned long start, size_t size, dma_addr_t dma);
	unsigned long (*extend)(struct kpool_heap *heap, unsigned long start, size_t size,
				size_t more, gfp_t gfp);
	void *(*map)(struct kpool_heap *heap, unsigned long start, size_t size);
	void (*unmap)(const void *memory);
	bool (*charge)(struct kpool_heap *heap, size_t bytes);
	void (*uncharge)(struct kpool_heap *heap, size_t bytes);
	size_t (*room)(const struct kpool_heap *heap);
};

/* Whether only a caller that may sleep can take memory from it. */
static inline bool kpool_backing_sleeps(const struct kpool_backing *backing)
{
	return !backing->atomic && !backing->get_dma;
}

/* Kernel memory for arenas: kmalloc() and vmalloc(). */
extern const struct kpool_backing kpool_slab_backing;
/* Kernel memory for pools: pages of the linear map, any of which can go back. */
extern const struct kpool_backing kpool_page_backing;

/**
 * struct kpool_origin - A backing, and one heap's use of it.
 * @backing: The kind of memory.
 * @data: What the operations find in the heap's backing_data.
 * @heap: Out: the heap. It is set before any operation is called.
 */
struct kpool_origin {
	const struct kpool_backing *backing;
	void *data;
	struct kpool_heap *heap;
};

/* Usage, limits and books */

#define KPOOL_BLOCK_MIN 256UL

/* What kmalloc(), vmalloc() and the page allocator all take of a caller's flags. */
#define KPOOL_PASSED_GFP (GFP_KERNEL | GFP_ATOMIC | __GFP_NORETRY | __GFP_RETRY_MAYFAIL | \
			  __GFP_ACCOUNT | __GFP_HARDWALL | __GFP_NOLOCKDEP)
/* All but vmalloc() also take these. */
#define KPOOL_RESERVES_GFP (__GFP_MEMALLOC | __GFP_NOMEMALLOC)

/* The totals of the arenas from kpool_arena_init(), which are in no registry. */
struct kpool_unlisted {
	long arenas;
	long usage;
};

DECLARE_PER_CPU(struct kpool_unlisted, kpool_unlisted);

/* A request that failed, and the limit that refused it. The fields are as in the ioctl's reply. */
struct kpool_refusal {
	unsigned int cause;
	u64 bytes;
	size_t limit;
	size_t usage;
};

/* The word for each cause, in the tracepoint and in /proc. */
extern const char *const kpool_cause_names[];

static inline bool kpool_node_usable(int node)
{
	return node >= 0 && node < nr_node_ids && node_online(node);
}

static inline void kpool_heap_init(struct kpool_heap *heap, const struct kpool_backing *backing,
				   const struct kpool_config *config)
{
	*heap = (struct kpool_heap){ .limit = SIZE_MAX, .backing = backing, .node = NUMA_NO_NODE };
	if (!config)
		return;
	if (config->limit)
		heap->limit = config->limit;
	if (config->on_node && kpool_node_usable(config->node))
		heap->node = config->node;
	if (config->account)
		heap->gfp = __GFP_ACCOUNT;
}

static inline void kpool_heap_set_origin(struct kpool_heap *heap, struct kpool_origin *origin)
{
	heap->backing = origin->backing;
	heap->backing_data = origin->data;
	origin->heap = heap;
}

int __must_check kpool_config_check(const struct kpool_config *config);
/* Has @heap, a new arena or pool or an error pointer, destroyed when @dev is unbound. */
void *kpool_heap_manage(struct device *dev, void *heap, void (*destroy)(void *heap));

/* For a heap's own struct, which is allocated before there is a heap to ask. */
static inline gfp_t kpool_config_gfp(const struct kpool_config *config, gfp_t gfp)
{
	return config && config->account ? gfp | __GFP_ACCOUNT : gfp;
}

/* For a heap with one writer. Others only read the figures. */
static __always_inline bool __kpool_heap_charge(struct kpool_heap *heap, size_t bytes)
{
	size_t usage = heap->usage;

	if (bytes > heap->limit - usage)
		return false;
	if (!heap->identity) {
		this_cpu_add(kpool_unlisted.usage, bytes);
		if (!usage)
			this_cpu_inc(kpool_unlisted.arenas);
	}
	usage += bytes;
	WRITE_ONCE(heap->usage, usage);
	if (usage > heap->peak)
		WRITE_ONCE(heap->peak, usage);
	return true;
}

static __always_inline void __kpool_heap_uncharge(struct kpool_heap *heap, size_t bytes)
{
	size_t usage = heap->usage - bytes;

	WRITE_ONCE(heap->usage, usage);
	if (!heap->identity) {
		this_cpu_sub(kpool_unlisted.usage, bytes);
		if (!usage)
			this_cpu_dec(kpool_unlisted.arenas);
	}
}

/* Any context. A backing charges its own metadata through these. */
bool __must_check kpool_heap_charge(struct kpool_heap *heap, size_t bytes);
void kpool_heap_uncharge(struct kpool_heap *heap, size_t bytes);
/* For a heap that many may charge at once. 0 is no limit; fails if usage is above @limit. */
bool __must_check kpool_heap_set_limit(struct kpool_heap *heap, size_t limit);
void kpool_heap_stats(const struct kpool_heap *heap, struct kpool_stats *stats);
/* A request has failed for good: traces it, and notes the cause. @no_gap is for a range. */
void kpool_heap_note_refusal(struct kpool_heap *heap, size_t size, bool no_gap);

/* A hint only: it may change at once. */
static inline size_t kpool_heap_room(const struct kpool_heap *heap)
{
	size_t limit = READ_ONCE(heap->limit), usage = READ_ONCE(heap->usage);

	if (heap->backing->room)
		return heap->backing->room(heap);
	return limit > usage ? limit - usage : 0;
}

/* Kernel memory for a heap's books, charged to it. @size is as the system rounds it. */
void *kpool_books_get(struct kpool_heap *heap, size_t size, gfp_t gfp);
void kpool_books_put(struct kpool_heap *heap, const void *memory, size_t size);

/* A blank is a page, not charged here, that is to be joined with others into one array. */
struct kpool_blank {
	struct kpool_blank *next;
};

struct kpool_blank *kpool_blank_get(struct kpool_heap *heap, gfp_t gfp);
void kpool_blank_put(struct kpool_blank *blank);
/* Takes the first @count off the list, unless it fails. kvfree() frees the array. Sleeps. */
void *kpool_blanks_join(struct kpool_blank **list, unsigned long count, gfp_t gfp);

/* The memory that is handed out, charged too. @backing is the heap's, or its fallback. */
size_t kpool_memory_size(const struct kpool_heap *heap, size_t size, gfp_t gfp);
unsigned long kpool_memory_get(struct kpool_heap *heap, const struct kpool_backing *backing,
			       size_t size, gfp_t gfp);
void kpool_memory_put(struct kpool_heap *heap, unsigned long start, size_t size);

/*
 * The registry is the one list of heaps: every pool and range, and every arena that
 * was created with a name. Each of them embeds an identity, which holds its number
 * and its name. /proc/kpool and the check ioctl find heaps here by number.
 *
 * Somebody who looks at a heap that is not theirs is a visitor. A heap leaves
 * the registry before any of it is torn down, and waits there for its visitors.
 * So a visitor may sleep, but must not touch user memory, where a process could
 * stall it for ever.
 */

#define KPOOL_NAME_SIZE 32

/**
 * struct kpool_identity - What makes a heap known to others.
 * @id: The heap's number. They start at 1, and none is used again.
 * @name: Empty only for an anonymous heap of the device.
 * @heap: The heap.
 * @pool: The heap as a pool. One of these three is set, before kpool_identity_init().
 * @arena: The heap as an arena.
 * @range: The heap as a range.
 * @node: Its place in the registry, under the registry's lock.
 * @visitors: Those between kpool_registry_visit() and kpool_registry_leave().
 * @observer_data: For the observer's own use.
 * @concurrent: Many may charge the heap at once, so they take @charge_lock.
 * @refused_by: The KPOOL_REFUSED_* of a kernel heap's last failure, or 0. It has no lock.
 * @charge_lock: Covers the usage, peak and limit. No lock is taken under it.
 */
struct kpool_identity {
	u64 id;
	char name[KPOOL_NAME_SIZE];
	struct kpool_heap *heap;
	struct kpool *pool;
	struct kpool_arena *arena;
	struct kpool_range *range;
	struct rb_node node;
	atomic_t visitors;
	void *observer_data;
	bool concurrent;
	u8 refused_by;
	spinlock_t charge_lock;		/* innermost */
};

static inline const char *kpool_identity_kind(const struct kpool_identity *identity)
{
	return identity->pool ? "pool" : identity->arena ? "arena" : "range";
}

static inline const char *kpool_shown_name(const char *name)
{
	return name[0] ? name : "(anonymous)";
}

/**
 * struct kpool_observer - Somebody who is told of each heap, as /proc is.
 * @add: Sees a complete heap, in its creator's context, just before it enters
 *	the registry. It may refuse the heap with an errno. May sleep.
 * @remove: Comes when the heap has left the registry. May sleep.
 */
struct kpool_observer {
	int (*add)(struct kpool_identity *identity, gfp_t gfp);
	void (*remove)(struct kpool_identity *identity);
};

/* Set before the first heap exists, and cleared after the last. */
void kpool_set_observer(const struct kpool_observer *observer);

bool kpool_name_valid(const char *name);
/* @heap has its backing already. Gives -EINVAL for a bad name, and needs no undoing. */
int __must_check kpool_identity_init(struct kpool_identity *identity, struct kpool_heap *heap,
				     const char *name);
void kpool_identity_stats(const struct kpool_identity *identity, struct kpool_stats *stats);

/* These three may sleep. */
int __must_check kpool_registry_add(struct kpool_identity *identity, gfp_t gfp);
void kpool_registry_remove(struct kpool_identity *identity);
/* Finds the heap with the lowest id from @first to @last, or gives NULL. */
struct kpool_identity *kpool_registry_visit(u64 first, u64 last);
void kpool_registry_leave(struct kpool_identity *identity);

/* Arenas from kpool_arena_init() have no identity. This counts those that hold a block. */
void kpool_unlisted_totals(unsigned long *arenas, size_t *usage);

#endif /* KPOOL_HEAP_HEAP_H */
