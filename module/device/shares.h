/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the users of a shared heap have in common: a pool's shared cells, or an arena's
 * savepoints. Each part of this header builds on those before it, and the file that it
 * names has its model.
 */
#ifndef KPOOL_DEVICE_SHARES_H
#define KPOOL_DEVICE_SHARES_H

#include <linux/sched/signal.h>
#include <linux/xarray.h>
#include <uapi/linux/kpool.h>

#include "pool/owned.h"
#include "window.h"

/* table.c: a hash table whose memory is charged to a shared heap */

#define KPOOL_TABLE_MIN_BITS 3
/* A table shrinks once it has more than this many buckets for each node. */
#define KPOOL_TABLE_SPARSE 4

struct kpool_node {
	struct kpool_node *next;
	u64 key;
};

#define KPOOL_TABLE_LEVELS 3
/* The pointers in a full slice of a level. */
#define KPOOL_SLICE 512UL

struct kpool_table {
	struct kpool_node ****top;
	struct kpool_payer *payer;
	unsigned long count;
	unsigned long size;		/* the buckets in use */
	unsigned long mask;		/* @size rounded up to a power of two, less one */
	u64 multiplier;			/* odd and secret: users choose the keys */
	unsigned int room[KPOOL_TABLE_LEVELS];	/* for pointers in each level's first slice */
	/* A small table needs no allocation: these are its first slices. */
	struct kpool_node ***first_top;
	struct kpool_node **first_middle;
	struct kpool_node *first_buckets[1 << KPOOL_TABLE_MIN_BITS];
};

static inline unsigned long kpool_table_size(const struct kpool_table *table)
{
	return table->size;
}

static inline struct kpool_node **kpool_table_bucket(const struct kpool_table *table,
						     unsigned long index)
{
	unsigned long slice = index / KPOOL_SLICE;

	return &table->top[slice / KPOOL_SLICE][slice % KPOOL_SLICE][index % KPOOL_SLICE];
}

/* What one more hold or savepoint in @table is needed for. */
static inline enum kpool_need kpool_need_for_record(const struct kpool_table *table)
{
	return table->count < KPOOL_CLEANUP_RECORDS ? KPOOL_FOR_CLEANUP : KPOOL_FOR_HOLDS;
}

#define KPOOL_PAUSE_STEPS 256

/*
 * For each @step of a long walk under @lock: now and then lets the other users,
 * and the scheduler, in. Returns false if the caller is being killed.
 */
static inline bool kpool_pause(struct mutex *lock, unsigned long step)
{
	lockdep_assert_held(lock);
	if (step % KPOOL_PAUSE_STEPS != KPOOL_PAUSE_STEPS - 1)
		return true;
	mutex_unlock(lock);
	cond_resched();
	mutex_lock(lock);
	return !fatal_signal_pending(current);
}

void kpool_table_init(struct kpool_table *table, struct kpool_payer *payer);
/* Removes any node; NULL when none is left. */
struct kpool_node *kpool_table_pop(struct kpool_table *table);

/* The rest is compiled into its callers, but for these two steps of it. */
bool kpool_table_grow(struct kpool_table *table, enum kpool_need need);
void kpool_table_shrink(struct kpool_table *table);

/* Offsets come in arithmetic runs, which one random multiplication now and then maps badly. */
static __always_inline struct kpool_node **kpool_table_chain(const struct kpool_table *table,
							     u64 key)
{
	u64 hash = key * table->multiplier;
	unsigned long index;

	hash = (hash ^ (hash >> 32)) * table->multiplier;
	index = (hash >> 32) & table->mask;
	return kpool_table_bucket(table, index < table->size ? index : index & table->mask / 2);
}

/* The link that leads to the node with @key, or else to NULL. */
static __always_inline struct kpool_node **kpool_table_seek_node(const struct kpool_table *table,
								 u64 key)
{
	struct kpool_node **link = kpool_table_chain(table, key);

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static __always_inline struct kpool_node *kpool_table_find(const struct kpool_table *table, u64 key)
{
	return *kpool_table_seek_node(table, key);
}

static __always_inline void kpool_table_link_node(struct kpool_table *table,
						  struct kpool_node *node)
{
	struct kpool_node **bucket = kpool_table_chain(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

/* No node of the table has @node's key. */
static __always_inline int __must_check kpool_table_insert(struct kpool_table *table,
							   struct kpool_node *node,
							   enum kpool_need need)
{
	if (unlikely(table->count >= table->size) && !kpool_table_grow(table, need))
		return -ENOMEM;
	kpool_table_link_node(table, node);
	table->count++;
	return 0;
}

static __always_inline bool kpool_table_is_sparse(const struct kpool_table *table)
{
	return table->size > max(BIT(KPOOL_TABLE_MIN_BITS), KPOOL_TABLE_SPARSE * table->count);
}

/* Removes the node that @link leads to. An empty table holds no memory. */
static __always_inline void kpool_table_remove_at(struct kpool_table *table,
						  struct kpool_node **link)
{
	*link = (*link)->next;
	table->count--;
	if (unlikely(kpool_table_is_sparse(table)))
		kpool_table_shrink(table);
}

static __always_inline void kpool_table_remove(struct kpool_table *table, struct kpool_node *node)
{
	kpool_table_remove_at(table, kpool_table_seek_node(table, node->key));
}

/* quarantine.c: dead cells that must not be reused yet */

/* The tag of each cell in a shared pool. A private cell has its handle's number. */
enum kpool_tag {
	KPOOL_TAG_PENDING = 1,		/* a call has yet to reply, and no other can touch it */
	KPOOL_TAG_SHARED,
	KPOOL_TAG_MESSAGE,
	KPOOL_TAG_PINNED_STRETCH,	/* in quarantine with the rest of its stretch */
	KPOOL_TAG_PINNED_CELL,		/* in quarantine by itself */
	KPOOL_TAG_POISONED,
	KPOOL_TAG_FIRST_HANDLE,
	KPOOL_TAG_FIRST_BARE = 0xff00,	/* from here on, kept with no record: see kept.c */
};

/* Hands a pending cell to its owner. From here on another thread may free it. */
static inline void kpool_publish(const struct kpool_owned_cell *cell, u16 tag)
{
	/* Whoever sees the tag, under the pool's lock, must see the owner's counts too. */
	smp_store_release(cell->tag, tag);
}

struct kpool_quarantine {
	struct kpool *pool;
	struct kpool_window *window;
	struct mutex lock;		/* covers all below */
	struct rb_root waiting;
	size_t bytes;			/* of the cells; it may be read unlocked */
	unsigned long interval;		/* until the next look, in jiffies */
	struct delayed_work retry;
};

void kpool_quarantine_init(struct kpool_quarantine *quarantine, struct kpool_window *window);
/* Leaves the waiting cells to be destroyed with their pool. */
void kpool_quarantine_exit(struct kpool_quarantine *quarantine);

/* Each of these frees cells, now or later. They cannot fail. */
void kpool_quarantine_owner(struct kpool_quarantine *quarantine, struct kpool_owner *owner);
void kpool_quarantine_cell(struct kpool_quarantine *quarantine, unsigned long start, size_t size,
			   u16 tag);
/* Looks for pins only if the cell's stretch lacks @stamp, and stamps it if there are none. */
void kpool_quarantine_bare(struct kpool_quarantine *quarantine, unsigned long cell, u16 tag,
			   size_t bytes, u32 stamp);
void kpool_quarantine_poisoned(struct kpool_quarantine *quarantine,
			       const struct kpool_owned_cell *pending);

/* Frees the cells that need not wait any longer. */
void kpool_quarantine_release(struct kpool_quarantine *quarantine);

/* kept.c: kept cells that have no record */

/**
 * struct kpool_bare - The bare cells of one pool.
 * @quarantine: Where dead cells may have to wait. It leads to the pool.
 * @lock: The shared heap's lock, which covers all below and the bare cells' tags.
 * @tag: The tag of those that were kept or marked since the last cycle began.
 * @unswept: The cycles that have begun since all of them last had one tag.
 * @departures: Counts the handles that have left the heap.
 * @cells: The number of bare cells.
 * @bytes: Their sizes, summed. It may be read unlocked.
 * @changes: Counts changes to those two, to tell a check if it was alone.
 */
struct kpool_bare {
	struct kpool_quarantine *quarantine;
	struct mutex *lock;		/* the shared heap's */
	u16 tag;
	u16 unswept;
	u32 departures;
	unsigned long cells;
	size_t bytes;
	u64 changes;
};

static inline bool kpool_tag_is_bare(u16 tag)
{
	return tag >= KPOOL_TAG_FIRST_BARE;
}

void kpool_bare_init(struct kpool_bare *bare, struct mutex *lock,
		     struct kpool_quarantine *quarantine);

/* The rest need the lock. */

/* As kpool_owned_obey(), for the handle with @owner. @kept receives the cells that it gave up. */
unsigned int kpool_bare_obey(struct kpool_bare *bare, const u64 *orders, unsigned int count,
			     u16 owner, struct kpool_freed *kept);
bool kpool_bare_find(struct kpool_bare *bare, unsigned long start, u16 *tag, size_t *size);
/* The next two are given the tag and the size that were found. */
void kpool_bare_free(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size);
/* Makes the cell one that has a record. */
void kpool_bare_hand_over(struct kpool_bare *bare, unsigned long start, u16 tag, size_t size);
/* Returns false if no bare cell starts there. */
bool kpool_bare_mark(struct kpool_bare *bare, unsigned long start);
/* The cells are about to be destroyed with their pool. */
void kpool_bare_forget(struct kpool_bare *bare);

static inline bool kpool_bare_out_of_tags(const struct kpool_bare *bare)
{
	return bare->unswept == U16_MAX - KPOOL_TAG_FIRST_BARE;
}

/* Leaves every bare cell unmarked. There must be a tag left. */
void kpool_bare_condemn(struct kpool_bare *bare);

/*
 * These walk the pool, and drop the lock meanwhile. They give -EINTR if the caller
 * is being killed. The first two stop early, and give 0, once *@cycle has changed.
 */
int kpool_bare_recover_tags(struct kpool_bare *bare, const u64 *cycle);
int kpool_bare_sweep(struct kpool_bare *bare, const u64 *cycle, u64 *cells, u64 *bytes);
int kpool_bare_check(struct kpool_bare *bare);

/* shares.c: a pool's shared cells, and what keeps each alive */

/* Records of one size that were freed, and are still charged. Each starts with a node. */
struct kpool_spares {
	struct kpool_node *first;
	unsigned int count;
};

/**
 * struct kpool_shares - The shared cells of one pool.
 * @quarantine: Where dead cells may have to wait. It leads to the pool.
 * @window: The pool's pages.
 * @last_ticket: The last one given out. It needs no lock.
 * @lock: The shared heap's lock. It covers the holders too.
 * @bare: The kept cells that have no record. The fields below leave them out.
 * @cells: By offset.
 * @bytes: Their sizes, summed.
 * @kept: The kept cells that the next sweep will spare.
 * @condemned: The other kept cells. It is empty unless a cycle is running.
 * @kept_cells: The cells on those two lists.
 * @kept_bytes: Their sizes, summed. It may be read unlocked.
 * @root: A kept cell, or NULL.
 * @collector: Whose cycle is running.
 * @cycle: Changes when a cycle begins or ends.
 * @changes: Counts changes to the tables and totals, to tell a check if it was alone.
 * @suspect: A cell with a ticket up to this one was there when a handle departed.
 * @kernel_holds: The cells that the kernel holds.
 * @spare_shares: Spare records of cells, so that those passing through need no allocation.
 * @spare_holds: The same for holds.
 */
struct kpool_shares {
	struct kpool_quarantine *quarantine;
	struct kpool_window *window;
	atomic64_t last_ticket;
	struct mutex *lock;		/* covers all below */
	struct kpool_bare bare;
	struct kpool_table cells;
	size_t bytes;
	struct list_head kept;
	struct list_head condemned;
	unsigned long kept_cells;
	size_t kept_bytes;
	struct kpool_share *root;
	struct kpool_holder *collector;
	u64 cycle;
	u64 changes;
	u64 suspect;
	unsigned long kernel_holds;
	struct kpool_spares spare_shares;
	struct kpool_spares spare_holds;
};

/* A hold cap. Handles made from a capped one share it, or making them would raise it. */
struct kpool_cap {
	unsigned int holders;
	u64 limit;
	atomic64_t held;		/* by holds, and by messages under their channels' locks */
};

static inline bool kpool_cap_charge(struct kpool_cap *cap, u64 bytes)
{
	s64 held = atomic64_read(&cap->held);

	do {
		if (bytes > cap->limit - held)
			return false;
	} while (!atomic64_try_cmpxchg(&cap->held, &held, held + bytes));
	return true;
}

static inline void kpool_cap_uncharge(struct kpool_cap *cap, u64 bytes)
{
	atomic64_sub(bytes, &cap->held);
}

/* The part of a handle that holds cells. */
struct kpool_holder {
	struct kpool_shares *shares;
	struct kpool_table holds;	/* by offset */
	size_t bytes;			/* of the cells; it may be read unlocked */
	struct kpool_cap *cap;
};

void kpool_shares_init(struct kpool_shares *shares, struct mutex *lock,
		       struct kpool_quarantine *quarantine);

static inline u64 kpool_shares_ticket(struct kpool_shares *shares)
{
	return atomic64_inc_return(&shares->last_ticket);
}

/*
 * The rest need the lock, and give the errnos of the ioctls. Those that are said
 * to pause drop the lock and take it again as they go.
 */

/* Give at most one of @inherited and @hold_cap. */
int __must_check kpool_holder_join(struct kpool_holder *holder, struct kpool_shares *shares,
				   struct kpool_cap *inherited, u64 hold_cap);
/* Ends the holder's cycle and holds. With @suspect, its I/O may still pin cells. Pauses. */
void kpool_holder_leave(struct kpool_holder *holder, bool suspect);

/* @cell is pending, and is left so on failure. */
int kpool_share_create(struct kpool_holder *holder, const struct kpool_owned_cell *cell, u64 ticket,
		       bool keep);
/* Likewise, but the kernel holds it, until it lets go. Gives false if there is no memory. */
bool kpool_share_for_kernel(struct kpool_shares *shares, const struct kpool_owned_cell *cell,
			    u64 ticket);
/*
 * The kernel holds a shared cell, and fills in its size. That is charged to @holder's cap,
 * if it has one, which then lasts until the caller has uncharged it and left it.
 */
int kpool_share_hold_for_kernel(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
void kpool_cap_leave(struct kpool_shares *shares, struct kpool_cap *cap);
void kpool_share_let_go(struct kpool_shares *shares, u64 offset);
/* Unkeeps the kept cell at @offset, whether it has a record or not. */
int kpool_share_free_kept(struct kpool_shares *shares, u64 offset);
/* Fills in the size. */
int kpool_share_hold(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_drop(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_keep(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_unkeep(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
int kpool_share_lookup(struct kpool_holder *holder, struct kpool_ioc_ref *ref);
void kpool_shares_get_root(struct kpool_shares *shares, struct kpool_ioc_ref *ref);
int kpool_shares_set_root(struct kpool_shares *shares, const struct kpool_ioc_ref *ref);

/* Pauses, but seldom. */
int kpool_cycle_begin(struct kpool_holder *holder);
int kpool_cycle_abort(struct kpool_holder *holder);
/* Returns how many were stale. */
int kpool_cycle_mark(struct kpool_shares *shares, const u64 *offsets, unsigned int count);
/* Pauses. */
int kpool_cycle_sweep(struct kpool_holder *holder, u64 *cells, u64 *bytes);

void kpool_shares_free_spares(struct kpool_shares *shares);
/* Frees the records of a pool that has no holder left, but not their cells. */
void kpool_shares_clear(struct kpool_shares *shares);
/* Pauses, and compares the totals only if nothing changed meanwhile. */
int kpool_shares_check(struct kpool_shares *shares, struct xarray *holders);

/* shared_arena.c: an arena's savepoints and its root */

/**
 * struct kpool_shared_arena - What the device adds to an arena.
 * @arena: The arena.
 * @window: Its pages.
 * @lock: The shared heap's lock. It covers the arena too.
 * @savepoints: By ticket.
 * @newest: The last savepoint, which leads to the older ones.
 * @last_ticket: The last savepoint's name.
 * @root: An offset, or 0.
 * @generation: Counts resets and rewinds.
 * @changes: Counts those, saves and allocations.
 * @writers: Writable handles.
 * @suspect: The first so many bytes in use may be pinned by a departed handle.
 */
struct kpool_shared_arena {
	struct kpool_arena *arena;
	struct kpool_window *window;
	struct mutex *lock;		/* covers all below */
	struct kpool_table savepoints;
	struct kpool_savepoint *newest;
	u64 last_ticket;
	u64 root;
	u64 generation;
	u64 changes;
	unsigned int writers;
	size_t suspect;
};

/* Lets an allocation be taken back, if nothing else has happened since. */
struct kpool_undo {
	struct kpool_arena_mark before;
	u64 changes;
};

void kpool_shared_arena_init(struct kpool_shared_arena *shared, struct mutex *lock,
			     struct kpool_window *window);

/* The rest need the lock, and give the errnos of the ioctls. */

/* Allocates @sizes in order, up to the first that fails. Returns how many it served. */
unsigned int kpool_shared_arena_alloc(struct kpool_shared_arena *shared, const u64 *sizes,
				      size_t align, struct kpool_owned_cell *cells,
				      unsigned int count, struct kpool_undo *undo);
/* After a refusal: gives up the unused reserve if that may make room for @size bytes. */
bool kpool_shared_arena_trade_reserve(struct kpool_shared_arena *shared, u64 size);
void kpool_shared_arena_undo(struct kpool_shared_arena *shared, const struct kpool_undo *undo);

int kpool_shared_arena_save(struct kpool_shared_arena *shared, u64 *ticket);
int kpool_shared_arena_rewind(struct kpool_shared_arena *shared, u64 ticket);
int kpool_shared_arena_reset(struct kpool_shared_arena *shared);

void kpool_shared_arena_join(struct kpool_shared_arena *shared, bool writer);
void kpool_shared_arena_leave(struct kpool_shared_arena *shared, bool writer);
/* Frees the savepoints. */
void kpool_shared_arena_clear(struct kpool_shared_arena *shared);
/* Drops the lock and takes it again as it goes. Stops early if the arena changes meanwhile. */
int kpool_shared_arena_check(struct kpool_shared_arena *shared);

#endif /* KPOOL_DEVICE_SHARES_H */
