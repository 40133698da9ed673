// SPDX-License-Identifier: GPL-2.0
/*
 * A table finds records by a 64-bit key: shared cells and holds by offset, and
 * savepoints by ticket. Each record embeds its node. The table grows and shrinks
 * in the call that needs it, at the heap's expense. An rhashtable resizes from a
 * worker, where no heap or cgroup could be charged, or could refuse.
 *
 * It does so by linear hashing, so that no call pays for the whole table. An
 * insertion adds at most one bucket, which takes half the nodes of the bucket
 * whose index lacks its top bit. A removal undoes a few such steps. The buckets
 * come and go in segments of 4 KiB, of which only the first starts smaller.
 *
 * A table has no lock. Each is covered by its shared heap's.
 */
#include <linux/random.h>

#include "table.h"

#define MIN_BUCKETS	BIT(KPOOL_TABLE_MIN_BITS)
#define SEGMENT_BYTES	(KPOOL_SEGMENT_BUCKETS * sizeof(struct kpool_node *))
#define SHRINK_FACTOR	4

void kpool_table_init(struct kpool_table *table, struct kpool_payer *payer)
{
	*table = (struct kpool_table){
		.segments = &table->first_segment,
		.first_segment = table->first_buckets,
		.payer = payer,
		.size = MIN_BUCKETS,
		.mask = MIN_BUCKETS - 1,
		.multiplier = get_random_u64() | 1,
		.first_room = MIN_BUCKETS,
		.segments_room = 1,
	};
}

/* Offsets come in arithmetic runs, which one random multiplication now and then maps badly. */
static struct kpool_node **bucket_of(const struct kpool_table *table, u64 key)
{
	u64 hash = key * table->multiplier;
	unsigned long index;

	hash = (hash ^ (hash >> 32)) * table->multiplier;
	index = (hash >> 32) & table->mask;
	return kpool_table_bucket(table, index < table->size ? index : index & table->mask / 2);
}

static void link_node(struct kpool_table *table, struct kpool_node *node)
{
	struct kpool_node **bucket = bucket_of(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

/* Links a chain's nodes again, after the table's size has changed. */
static void relink_chain(struct kpool_table *table, struct kpool_node *node)
{
	while (node) {
		struct kpool_node *next = node->next;

		link_node(table, node);
		node = next;
	}
}

/* Doubles an array of *@room pointers, which is not freed if it is @built_in. */
static void *double_array(struct kpool_table *table, void *array, const void *built_in,
			  unsigned int *room, enum kpool_need need)
{
	size_t bytes = *room * sizeof(void *);
	void *larger = kpool_record_alloc(table->payer, 2 * bytes, need);

	if (!larger)
		return NULL;
	memcpy(larger, array, bytes);
	if (array != built_in)
		kpool_record_free(table->payer, array, bytes);
	*room *= 2;
	return larger;
}

static bool add_segment(struct kpool_table *table, enum kpool_need need)
{
	struct kpool_node **segment = kpool_record_alloc(table->payer, SEGMENT_BYTES, need);
	unsigned long index = table->size / KPOOL_SEGMENT_BUCKETS;
	struct kpool_node ***segments = table->segments;

	if (!segment)
		return false;
	if (index == table->segments_room)
		segments = double_array(table, segments, &table->first_segment,
					&table->segments_room, need);
	if (!segments) {
		kpool_record_free(table->payer, segment, SEGMENT_BYTES);
		return false;
	}
	table->segments = segments;
	segments[index] = segment;
	return true;
}

static bool make_room_for_bucket(struct kpool_table *table, enum kpool_need need)
{
	struct kpool_node **segment;

	if (table->size % KPOOL_SEGMENT_BUCKETS == 0)
		return add_segment(table, need);
	if (table->size != table->first_room)
		return true;
	segment = double_array(table, table->first_segment, table->first_buckets,
			       &table->first_room, need);
	if (segment)
		table->first_segment = segment;
	return segment;
}

static bool add_bucket(struct kpool_table *table, enum kpool_need need)
{
	unsigned long index = table->size;
	struct kpool_node **twin, *chain;

	if (!make_room_for_bucket(table, need))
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

	if (index % KPOOL_SEGMENT_BUCKETS == 0)
		kpool_record_free(table->payer, last, SEGMENT_BYTES);
	if (index == KPOOL_SEGMENT_BUCKETS) {
		kpool_record_free(table->payer, table->segments,
				  table->segments_room * sizeof(*table->segments));
		table->segments = &table->first_segment;
		table->segments_room = 1;
	} else if (index == MIN_BUCKETS) {
		memcpy(table->first_buckets, table->first_segment, sizeof(table->first_buckets));
		kpool_record_free(table->payer, table->first_segment,
				  table->first_room * sizeof(*table->first_segment));
		table->first_segment = table->first_buckets;
		table->first_room = MIN_BUCKETS;
	}
}

struct kpool_node *kpool_table_find(const struct kpool_table *table, u64 key)
{
	struct kpool_node *node = *bucket_of(table, key);

	while (node && node->key != key)
		node = node->next;
	return node;
}

int kpool_table_insert(struct kpool_table *table, struct kpool_node *node, enum kpool_need need)
{
	if (unlikely(table->count >= table->size) && !add_bucket(table, need))
		return -ENOMEM;
	link_node(table, node);
	table->count++;
	return 0;
}

void kpool_table_remove(struct kpool_table *table, struct kpool_node *node)
{
	struct kpool_node **link = bucket_of(table, node->key);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	table->count--;
	while (table->size > max(MIN_BUCKETS, SHRINK_FACTOR * table->count))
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
