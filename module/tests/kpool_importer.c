// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that knows nothing of kpool, for the first edu device that it finds. A process
 * gives it a dma-buf, and the device copies between that and a buffer of coherent memory.
 * It serves one test program, which calls it from one thread and never unbinds it.
 */
#include <linux/delay.h>
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "compat.h"
#include "kpool_importer.h"
#include "samples/kpool_edu.h"

static unsigned int dma_bits = 28;
module_param(dma_bits, uint, 0444);
MODULE_PARM_DESC(dma_bits, "Address bits that the device has, as its dma_mask property says (28)");

static struct device *importer;
static void __iomem *registers;
static struct importer_request *request;
static dma_addr_t request_address;

static void transfer(u64 from, u64 to, u32 direction)
{
	writeq(from, registers + EDU_DMA_FROM);
	writeq(to, registers + EDU_DMA_TO);
	writeq(IMPORTER_BYTES, registers + EDU_DMA_LENGTH);
	writel(EDU_DMA_RUN | direction, registers + EDU_DMA_COMMAND);
	while (readl(registers + EDU_DMA_COMMAND) & EDU_DMA_RUN)
		msleep(20);
}

static int copy_by_device(struct dma_buf *buffer, enum dma_data_direction direction)
{
	u64 own = request_address + offsetof(struct importer_request, bytes), imported;
	struct dma_buf_attachment *attachment = dma_buf_attach(buffer, importer);
	struct sg_table *table;

	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	table = dma_buf_map_attachment_unlocked(attachment, direction);
	if (!IS_ERR(table)) {
		imported = sg_dma_address(table->sgl);
		transfer(direction == DMA_TO_DEVICE ? imported : own, EDU_BUFFER, 0);
		transfer(EDU_BUFFER, direction == DMA_TO_DEVICE ? own : imported, EDU_DMA_TO_RAM);
		dma_buf_unmap_attachment_unlocked(attachment, table, direction);
	}
	dma_buf_detach(buffer, attachment);
	return PTR_ERR_OR_ZERO(table);
}

static int copy_by_cpu(struct dma_buf *buffer)
{
	struct iosys_map map;
	int err = dma_buf_vmap_unlocked(buffer, &map);

	if (err)
		return err;
	iosys_map_memcpy_from(request->bytes, &map, 0, IMPORTER_BYTES);
	dma_buf_vunmap_unlocked(buffer, &map);
	return 0;
}

static long importer_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *user = (void __user *)argument;
	struct dma_buf *buffer;
	int err;

	if (command != IMPORTER_IOCTL)
		return -ENOTTY;
	if (copy_from_user(request, user, sizeof(*request)))
		return -EFAULT;
	buffer = dma_buf_get(request->fd);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	if (request->action == IMPORTER_CPU_READS)
		err = copy_by_cpu(buffer);
	else
		err = copy_by_device(buffer, request->action == IMPORTER_DEVICE_READS ?
					     DMA_TO_DEVICE : DMA_FROM_DEVICE);
	dma_buf_put(buffer);
	return err ?: copy_to_user(user, request, sizeof(*request)) ? -EFAULT : 0;
}

static const struct file_operations importer_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = importer_ioctl,
};

static struct miscdevice importer_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &importer_fops,
	.mode = 0666,
};

static int importer_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	int err;

	if (importer)
		return -ENODEV;
	importer = &pci->dev;
	err = pcim_enable_device(pci) ?:
	      dma_set_mask_and_coherent(importer, DMA_BIT_MASK(clamp(dma_bits, 1U, 64U)));
	if (err)
		return err;
	pci_set_master(pci);
	registers = pcim_iomap(pci, 0, 0);
	request = dmam_alloc_coherent(importer, sizeof(*request), &request_address, GFP_KERNEL);
	return registers && request ? misc_register(&importer_device) : -ENOMEM;
}

static void importer_remove(struct pci_dev *pci)
{
	misc_deregister(&importer_device);
}

static const struct pci_device_id importer_ids[] = {
	{ PCI_DEVICE(EDU_VENDOR, EDU_DEVICE) },
	{}
};

static struct pci_driver importer_driver = {
	.name = KBUILD_MODNAME,
	.id_table = importer_ids,
	.probe = importer_probe,
	.remove = importer_remove,
	.driver.suppress_bind_attrs = true,
};
module_pci_driver(importer_driver);

MODULE_INFO(import_ns, "DMA_BUF");
MODULE_DESCRIPTION("kpool test: a driver that imports dma-bufs");
MODULE_LICENSE("GPL");
