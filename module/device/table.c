// SPDX-License-Identifier: GPL-2.0
/*
 * A table finds records by a 64-bit key: shared cells and holds by offset, and
 * savepoints by ticket. Each record embeds its node. The buckets double and
 * shrink in the call that needs it, at the heap's expense. An rhashtable resizes
 * from a worker, where no heap or cgroup could be charged, or could refuse.
 *
 * A table has no lock. Each is covered by its shared heap's.
 */
#include <linux/log2.h>
#include <linux/random.h>
#include <linux/sched.h>

#include "table.h"

#define SHRINK_FACTOR	8
#define RESCHED_BUCKETS	1024

void kpool_table_init(struct kpool_table *table, struct kpool_payer *payer)
{
	*table = (struct kpool_table){
		.buckets = table->first_buckets,
		.payer = payer,
		.multiplier = get_random_u64() | 1,
		.bits = KPOOL_TABLE_MIN_BITS,
	};
}

/* Offsets come in arithmetic runs, which one random multiplication now and then maps badly. */
static struct kpool_node **bucket_of(const struct kpool_table *table, u64 key)
{
	u64 hash = key * table->multiplier;

	hash = (hash ^ (hash >> 32)) * table->multiplier;
	return &table->buckets[hash >> (64 - table->bits)];
}

static void link_node(struct kpool_table *table, struct kpool_node *node)
{
	struct kpool_node **bucket = bucket_of(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

static void yield_between_buckets(unsigned long bucket)
{
	if (bucket % RESCHED_BUCKETS == RESCHED_BUCKETS - 1)
		cond_resched();
}

static int resize_table(struct kpool_table *table, unsigned int bits, enum kpool_need need)
{
	struct kpool_node **old = table->buckets, **new = table->first_buckets, *node;
	unsigned long i, old_size = kpool_table_size(table);

	if (bits > KPOOL_TABLE_MIN_BITS)
		new = kpool_record_alloc(table->payer, sizeof(*new) << bits, need);
	if (!new)
		return -ENOMEM;
	for (i = 0; i < BIT(bits); i++) {
		new[i] = NULL;
		yield_between_buckets(i);
	}
	table->buckets = new;
	table->bits = bits;
	for (i = 0; i < old_size; i++) {
		while ((node = old[i])) {
			old[i] = node->next;
			link_node(table, node);
		}
		yield_between_buckets(i);
	}
	if (old != table->first_buckets)
		kpool_record_free(table->payer, old, sizeof(*old) * old_size);
	return 0;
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
	if (table->count == kpool_table_size(table) && resize_table(table, table->bits + 1, need))
		return -ENOMEM;
	link_node(table, node);
	table->count++;
	return 0;
}

/* This may fail, so it is tried only each time the count has halved. The last try cannot fail. */
static void shrink_table(struct kpool_table *table)
{
	unsigned long count = table->count;

	if (table->bits == KPOOL_TABLE_MIN_BITS || (count & (count - 1)) ||
	    count > kpool_table_size(table) / SHRINK_FACTOR)
		return;
	resize_table(table, max_t(unsigned int, fls_long(count), KPOOL_TABLE_MIN_BITS),
		     KPOOL_FOR_HOLDS);
}

void kpool_table_remove(struct kpool_table *table, struct kpool_node *node)
{
	struct kpool_node **link = bucket_of(table, node->key);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	table->count--;
	shrink_table(table);
}

struct kpool_node *kpool_table_pop(struct kpool_table *table, unsigned long *cursor)
{
	struct kpool_node *node;

	if (!table->count) {
		shrink_table(table);
		return NULL;
	}
	while (!table->buckets[*cursor])
		yield_between_buckets((*cursor)++);
	node = table->buckets[*cursor];
	table->buckets[*cursor] = node->next;
	table->count--;
	return node;
}
