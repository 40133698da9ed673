/* SPDX-License-Identifier: GPL-2.0 */
/* Coherent memory. A device sees each allocation at an address of its own, as through an IOMMU. */
#ifndef SHIM_LINUX_DMA_MAPPING_H
#define SHIM_LINUX_DMA_MAPPING_H

#include <linux/kernel.h>

#define MAX_ORDER_NR_PAGES (KMALLOC_MAX_SIZE / PAGE_SIZE)

void *dma_alloc_coherent(struct device *device, size_t size, dma_addr_t *address, gfp_t gfp);
void dma_free_coherent(struct device *device, size_t size, void *memory, dma_addr_t address);

/* What a device would reach with @size bytes at @address, or NULL if no one allocation has them. */
void *shim_dma_target(dma_addr_t address, size_t size);

#endif /* SHIM_LINUX_DMA_MAPPING_H */
