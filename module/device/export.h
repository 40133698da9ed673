/* SPDX-License-Identifier: GPL-2.0 */
/* A shared pool's cells, as devices and other drivers get them. See export.c. */
#ifndef KPOOL_DEVICE_EXPORT_H
#define KPOOL_DEVICE_EXPORT_H

#include "handle.h"

/* As kpool_sg_table(), for a cell of @size bytes in a fixed window. */
int kpool_describe_for_dma(const void *cell, size_t size, struct device *dev,
			   struct sg_table *table, gfp_t gfp);

/* These two sleep, and give the errnos of KPOOL_IOC_EXPORT. */

/* The dma-buf holds a shared cell or a message, under @handle's hold cap. */
struct dma_buf *kpool_export_shared(struct kpool_handle *handle, const struct kpool_ioc_ref *ref,
				    bool writable);
/* The dma-buf becomes the one holder of a pending cell, which is left so on failure. */
struct dma_buf *kpool_export_pending(struct kpool_shared_heap *shared,
				     const struct kpool_owned_cell *cell, bool writable);

#endif /* KPOOL_DEVICE_EXPORT_H */
