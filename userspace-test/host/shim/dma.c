// SPDX-License-Identifier: GPL-2.0
/* Coherent memory, for one thread. The first of it has the address 0. */
#include <linux/dma-mapping.h>

#include "shim.h"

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
