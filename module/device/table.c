// SPDX-License-Identifier: GPL-2.0
/*
 * A table finds records by a 64-bit key: shared cells and holds by offset, and
 * savepoints by ticket. Each record embeds its node. The table grows and shrinks
 * in the call that needs it, at the heap's expense. An rhashtable resizes from a
 * worker, where no heap or cgroup could be charged, or could refuse.
 *
 * It does so by linear hashing, so that no call pays for the whole table. An
 * insertion adds at most one bucket, which takes half the nodes of the bucket
 * whose index lacks its top bit. A removal undoes a few such steps.
 *
 * The buckets are the lowest of three levels of a tree, whose other levels lead to
 * them. Each level comes and goes in slices of 4 KiB, and only its first slice
 * starts smaller. The top has no other, and needs one pointer for 262,144 buckets.
 *
 * A table has no lock. Each is covered by its shared heap's.
 */
#include <linux/random.h>

#include "shares.h"

#define MIN_BUCKETS	BIT(KPOOL_TABLE_MIN_BITS)
#define SLICE_BYTES	(KPOOL_SLICE * sizeof(void *))
#define TOP		(KPOOL_TABLE_LEVELS - 1)

void kpool_table_init(struct kpool_table *table, struct kpool_payer *payer)
{
	*table = (struct kpool_table){
		.top = &table->first_top,
		.first_top = &table->first_middle,
		.first_middle = table->first_buckets,
		.payer = payer,
		.size = MIN_BUCKETS,
		.mask = MIN_BUCKETS - 1,
		.multiplier = get_random_u64() | 1,
		.room = { MIN_BUCKETS, 1, 1 },
	};
}

/* Links a chain's nodes again, after the table's size has changed. */
static void relink_chain(struct kpool_table *table, struct kpool_node *node)
{
	while (node) {
		struct kpool_node *next = node->next;

		kpool_table_link_node(table, node);
		node = next;
	}
}

/* The pointer that leads to slice number @slice of @level. */
static void **link_to_slice(struct kpool_table *table, unsigned int level, unsigned long slice)
{
	if (level == TOP)
		return (void **)&table->top;
	if (level == TOP - 1)
		return (void **)&table->top[slice];
	return (void **)&table->top[slice / KPOOL_SLICE][slice % KPOOL_SLICE];
}

static unsigned int built_in_room(unsigned int level)
{
	return level ? 1 : MIN_BUCKETS;
}

/* Moves the first slice of @level to @slice, which has @room. */
static void move_first_slice(struct kpool_table *table, unsigned int level, void *slice,
			     unsigned int room)
{
	void **link = link_to_slice(table, level, 0);
	unsigned int had = table->room[level];

	memcpy(slice, *link, min(had, room) * sizeof(void *));
	if (had != built_in_room(level))
		kpool_record_free(table->payer, *link, had * sizeof(void *));
	*link = slice;
	table->room[level] = room;
}

/* Gives @level a place for one more pointer, at @index. A failure changes nothing. */
static bool lengthen_level(struct kpool_table *table, unsigned int level, unsigned long index,
			   enum kpool_need need)
{
	void *slice;

	if (level < TOP && index % KPOOL_SLICE == 0) {
		slice = kpool_record_alloc(table->payer, SLICE_BYTES, need);
		if (!slice)
			return false;
		if (!lengthen_level(table, level + 1, index / KPOOL_SLICE, need)) {
			kpool_record_free(table->payer, slice, SLICE_BYTES);
			return false;
		}
		*link_to_slice(table, level, index / KPOOL_SLICE) = slice;
	} else if (index == table->room[level]) {
		slice = kpool_record_alloc(table->payer, 2 * index * sizeof(void *), need);
		if (!slice)
			return false;
		move_first_slice(table, level, slice, 2 * index);
	}
	return true;
}

/* Gives up the place of the last bucket, at @index, and what led only to it. */
static void shorten_levels(struct kpool_table *table, unsigned long index)
{
	void *built_in[] = { table->first_buckets, &table->first_middle, &table->first_top };
	unsigned int level;

	for (level = 0; level < TOP && index % KPOOL_SLICE == 0; level++) {
		index /= KPOOL_SLICE;
		kpool_record_free(table->payer, *link_to_slice(table, level, index), SLICE_BYTES);
	}
	if (index == built_in_room(level))
		move_first_slice(table, level, built_in[level], index);
}

bool kpool_table_grow(struct kpool_table *table, enum kpool_need need)
{
	unsigned long index = table->size;
	struct kpool_node **twin, *chain;

	if (!lengthen_level(table, 0, index, need))
		return false;
	table->size++;
	table->mask |= index;
	*kpool_table_bucket(table, index) = NULL;
	twin = kpool_table_bucket(table, index & table->mask / 2);
	chain = *twin;
	*twin = NULL;
	relink_chain(table, chain);
	return true;
}

static void remove_bucket(struct kpool_table *table)
{
	unsigned long index = --table->size;
	struct kpool_node **last = kpool_table_bucket(table, index);

	if (index == table->mask / 2 + 1)
		table->mask /= 2;
	relink_chain(table, *last);
	shorten_levels(table, index);
}

void kpool_table_shrink(struct kpool_table *table)
{
	while (kpool_table_is_sparse(table))
		remove_bucket(table);
}

/* It works from the last bucket down, so that no call meets a long stretch of empty ones. */
struct kpool_node *kpool_table_pop(struct kpool_table *table)
{
	unsigned long index = table->size;
	struct kpool_node *node;

	if (!table->count)
		return NULL;
	while (!(node = *kpool_table_bucket(table, --index))) {
		if (index >= MIN_BUCKETS)
			remove_bucket(table);
	}
	kpool_table_remove(table, node);
	return node;
}
