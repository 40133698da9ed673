// SPDX-License-Identifier: GPL-2.0
/*
 * The shim's memory: kmalloc(), vmalloc(), pages, per-CPU data and coherent memory, with the
 * kernel's rounding and alignment.
 *
 * Every byte that is handed out is counted, so that a model can compare the count with a heap's
 * usage. Every allocation first asks shim_should_fail(). This file also stands in for
 * module/heap/page_backing.c, because the shim has no struct page.
 */
#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "compat.h"
#include "heap/heap.h"
#include "shim.h"

/* Fresh memory is dirty, but a test of a gigabyte need not touch it all. */
#define DIRT 0xa5
#define DIRTY_MAX ((size_t)SZ_4M)
/* vmalloc() memory is known by its odd length: a guard byte follows it. */
#define GUARD 1
/* Per-CPU memory keeps its size at the end of the first unit. */
#define PERCPU_MAX (SHIM_PERCPU_UNIT - sizeof(size_t))

#define CALLBACK BIT(63)

bool shim_init_on_alloc, shim_init_on_free;
unsigned long shim_callbacks_pending;

static size_t system_bytes;
static struct rcu_head *retired;

static void count(size_t bytes)
{
	__atomic_add_fetch(&system_bytes, bytes, __ATOMIC_RELAXED);
}

size_t shim_system_bytes(void)
{
	return __atomic_load_n(&system_bytes, __ATOMIC_RELAXED);
}

bool shim_should_fail(void)
{
	if (!shim_faults.fail_nth || --shim_faults.fail_nth)
		return false;
	shim_faults.fail_nth = shim_faults.fail_rest;
	shim_faults.injected++;
	return true;
}

bool shim_poisoned(const void *start, size_t size)
{
#ifdef CONFIG_KASAN_GENERIC
	return __asan_region_is_poisoned((void *)start, size);
#else
	return false;
#endif
}

#ifdef CONFIG_KASAN_GENERIC
void kasan_poison(const void *start, size_t size, u8 shadow, bool init)
{
	shim_require(IS_ALIGNED((size_t)start | size, 8), "KASAN takes whole granules");
	if (shadow)
		__asan_poison_memory_region(start, size);
	if (shadow < 8)
		__asan_unpoison_memory_region(start, shadow ?: size);
}
#endif

static void *take(size_t size, size_t align, gfp_t gfp, bool from_slab)
{
	void *memory;

	might_alloc(gfp);
	shim_might_sleep_on_rt();
	if (shim_should_fail() || posix_memalign(&memory, align, size))
		return NULL;
	/* As under slub_debug=P, small objects are dirty in spite of init_on_alloc. */
	if (size <= 2 * PAGE_SIZE && from_slab ? gfp & __GFP_ZERO : want_init_on_alloc(gfp))
		memset(memory, 0, size);
	else if (SHIM_CHECKED)
		memset(memory, DIRT, min(size, DIRTY_MAX));
	return memory;
}

static size_t length_of(const void *memory)
{
	return ALIGN_DOWN(malloc_usable_size((void *)memory), 2);
}

size_t kmalloc_size_roundup(size_t size)
{
	if (!size || size > KMALLOC_MAX_SIZE)
		return size;
	if ((size > 64 && size <= 96) || (size > 128 && size <= 192))
		return size <= 96 ? 96 : 192;
	return roundup_pow_of_two(max(size, 8UL));
}

void *kmalloc_node(size_t size, gfp_t gfp, int node)
{
	size_t rounded = kmalloc_size_roundup(size);
	char *memory;

	shim_require(size && size <= KMALLOC_MAX_SIZE, "kmalloc() takes 1 byte to 4 MiB");
	shim_require(node == NUMA_NO_NODE || node_online(node), "the node is online");
	if (shim_faults.longest_contiguous && rounded > shim_faults.longest_contiguous)
		return NULL;
	memory = take(rounded, rounded & -rounded, gfp, true);
	if (!memory)
		return NULL;
	ASAN_POISON_MEMORY_REGION(memory + size, rounded - size);
	count(length_of(memory));
	return memory;
}

void *__vmalloc(size_t size, gfp_t gfp)
{
	char *memory;

	might_sleep();
	shim_require(gfpflags_allow_blocking(gfp), "vmalloc() may sleep");
	memory = take(PAGE_ALIGN(size) + GUARD, PAGE_SIZE, gfp, false);
	if (!memory)
		return NULL;
	ASAN_POISON_MEMORY_REGION(memory + PAGE_ALIGN(size), GUARD);
	count(length_of(memory));
	return memory;
}

void kvfree(const void *memory)
{
	if (ZERO_OR_NULL_PTR(memory))
		return;
	shim_might_sleep_on_rt();
	shim_require(!shim_poisoned(memory, 1), "KASAN takes a poisoned object for a freed one");
	if (malloc_usable_size((void *)memory) & GUARD)
		might_sleep();
	count(-length_of(memory));
	free((void *)memory);
}

static void retire(struct rcu_head *head, void *object)
{
	head->object = object;
	head->next = __atomic_load_n(&retired, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&retired, &head->next, head, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		continue;
}

void shim_free_rcu(void *object, struct rcu_head *head)
{
	count(-length_of(object));
	retire(head, object);
}

void call_rcu(struct rcu_head *head, void (*callback)(struct rcu_head *head))
{
	__atomic_add_fetch(&shim_callbacks_pending, 1, __ATOMIC_RELAXED);
	retire(head, (void *)((size_t)callback | CALLBACK));
}

struct rcu_head *shim_take_retired(void)
{
	return __atomic_exchange_n(&retired, NULL, __ATOMIC_ACQUIRE);
}

void shim_free_retired(struct rcu_head *head)
{
	while (head) {
		struct rcu_head *next = head->next;
		size_t object = (size_t)head->object;

		if (object & CALLBACK) {
			((void (*)(struct rcu_head *))(object & ~CALLBACK))(head);
			__atomic_sub_fetch(&shim_callbacks_pending, 1, __ATOMIC_RELAXED);
		} else {
			free((void *)object);
		}
		head = next;
	}
}

void *shim_alloc_percpu(size_t size, gfp_t gfp)
{
	char *first;

	if (size > PERCPU_MAX)
		shim_broken("per-CPU data fits SHIM_PERCPU_UNIT", __FILE__, __LINE__);
	first = take(nr_cpu_ids * SHIM_PERCPU_UNIT, PAGE_SIZE, gfp | __GFP_ZERO, false);
	if (!first)
		return NULL;
	*(size_t *)(first + PERCPU_MAX) = size;
	count(size * nr_cpu_ids);
	return first;
}

void free_percpu(void *first)
{
	if (first)
		count(-*(size_t *)((char *)first + PERCPU_MAX) * nr_cpu_ids);
	free(first);
}

/* Pages that have gone back are unmapped, so any later touch faults. */
static unsigned long get_pages(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	void *pages;

	might_alloc(gfp);
	shim_might_sleep_on_rt();
	shim_require(size && IS_ALIGNED(size, PAGE_SIZE), "pages come whole");
	if (shim_should_fail())
		return 0;
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return 0;
	if (SHIM_CHECKED && !want_init_on_alloc(0))
		memset(pages, DIRT, min(size, DIRTY_MAX));
	count(size);
	return (unsigned long)pages;
}

static unsigned long get_linear(struct kpool_heap *heap, size_t size, gfp_t gfp)
{
	size_t longest = shim_faults.longest_contiguous ?: KMALLOC_MAX_SIZE;

	return size <= longest ? get_pages(heap, size, gfp) : 0;
}

static size_t put_linear(struct kpool_heap *heap, unsigned long start, size_t size)
{
	shim_might_sleep_on_rt();
	ASAN_UNPOISON_MEMORY_REGION((void *)start, size);
	if (munmap((void *)start, size))
		shim_broken("pages go back whole", __FILE__, __LINE__);
	count(-size);
	return 0;
}

static size_t put_mapped(struct kpool_heap *heap, unsigned long start, size_t size)
{
	might_sleep();
	return put_linear(heap, start, size);
}

static unsigned long extend_mapped(struct kpool_heap *heap, unsigned long start, size_t size,
				   size_t more, gfp_t gfp)
{
	unsigned long longer = get_pages(heap, size + more, gfp);

	might_sleep();
	if (!longer)
		return 0;
	ASAN_UNPOISON_MEMORY_REGION((void *)start, size);
	memcpy((void *)longer, (void *)start, size);
	return longer;
}

static const struct kpool_backing mapped_backing = {
	.touchable = true,
	.largest = SIZE_MAX,
	.get = get_pages,
	.put = put_mapped,
	.extend = extend_mapped,
};

const struct kpool_backing kpool_page_backing = {
	.touchable = true,
	.cached = true,
	.atomic = true,
	.divisible = true,
	.largest = KMALLOC_MAX_SIZE,
	.fallback = &mapped_backing,
	.get = get_linear,
	.put = put_linear,
};

struct kpool_blank *kpool_blank_get(struct kpool_heap *heap, gfp_t gfp)
{
	return kmalloc(PAGE_SIZE, gfp);
}

void kpool_blank_put(struct kpool_blank *blank)
{
	kfree(blank);
}

void *kpool_blanks_join(struct kpool_blank **list, unsigned long count, gfp_t gfp)
{
	char *array = __vmalloc(count * PAGE_SIZE, gfp);

	for (unsigned long i = 0; array && i < count; i++) {
		struct kpool_blank *blank = *list;

		*list = blank->next;
		memcpy(array + i * PAGE_SIZE, blank, PAGE_SIZE);
		kfree(blank);
	}
	return array;
}

/* Coherent memory, for one thread. The first of it has the address 0. */

struct mapping {
	struct list_head link;
	char *memory;
	size_t size;
	dma_addr_t address;
};

static LIST_HEAD(mappings);
static dma_addr_t next_address;

static struct mapping *mapping_at(dma_addr_t address)
{
	struct mapping *mapping;

	list_for_each_entry(mapping, &mappings, link)
	{
		if (address - mapping->address < mapping->size)
			return mapping;
	}
	return NULL;
}

void *dma_alloc_coherent(struct device *device, size_t size, dma_addr_t *address, gfp_t gfp)
{
	struct mapping *mapping;
	char *memory;

	shim_require(device->coherent_dma_mask, "the device has a mask");
	memory = size <= KMALLOC_MAX_SIZE ? kzalloc(size, gfp) : NULL;
	if (!memory)
		return NULL;
	if (list_empty(&mappings))
		next_address = 0;
	*address = ALIGN(next_address, roundup_pow_of_two(size));
	next_address = *address + size + PAGE_SIZE;
	mapping = malloc(sizeof(*mapping));
	*mapping = (struct mapping){ .memory = memory, .size = size, .address = *address };
	list_add(&mapping->link, &mappings);
	return memory;
}

void dma_free_coherent(struct device *device, size_t size, void *memory, dma_addr_t address)
{
	struct mapping *mapping = mapping_at(address);

	might_sleep();
	if (!mapping || mapping->memory != memory || mapping->address != address ||
	    mapping->size != size)
		shim_broken("coherent memory goes back as it came", __FILE__, __LINE__);
	list_del(&mapping->link);
	free(mapping);
	kfree(memory);
}

void *shim_dma_target(dma_addr_t address, size_t size)
{
	const struct mapping *mapping = mapping_at(address);

	if (!mapping || address + size > mapping->address + mapping->size)
		return NULL;
	return mapping->memory + (address - mapping->address);
}
