// SPDX-License-Identifier: GPL-2.0
/*
 * A driver for QEMU's edu device, which can copy between memory and a buffer of its
 * own. Here it plays a camera, whose frames reach processes with no copy by the CPU.
 *
 * For each frame, the device reads a descriptor from a DMA pool into a piece of its
 * buffer, which a range hands out. If a process has sent a request, the device reads
 * that cell too. Then it writes the piece to a cell of the shared pool, and the
 * interrupt handler sends that cell to every subscriber.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/kpool.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "kpool_edu.h"

static unsigned int dma_bits = 28;
module_param(dma_bits, uint, 0444);
MODULE_PARM_DESC(dma_bits, "Address bits that the device has, as its dma_mask property says (28)");

struct edu {
	struct device *dev;
	void __iomem *registers;
	struct kpool *descriptors;
	struct kpool_range *buffer;
	struct kpool *shared;
	struct kpool_channel *frames;
	struct kpool_channel *requests;
	struct completion transferred;
	/* The frame that the device is writing, which the interrupt handler takes over. */
	void *frame;
	size_t frame_length;
	struct sg_table frame_table;
};

static irqreturn_t edu_interrupt(int irq, void *data)
{
	struct edu *edu = data;
	u32 status = readl(edu->registers + EDU_IRQ_STATUS);

	if (!status)
		return IRQ_NONE;
	writel(status, edu->registers + EDU_IRQ_ACK);
	if (edu->frame) {
		dma_unmap_sgtable(edu->dev, &edu->frame_table, DMA_FROM_DEVICE, 0);
		if (kpool_channel_send(edu->frames, edu->frame, edu->frame_length) < 0)
			kpool_free(edu->shared, edu->frame);
		edu->frame = NULL;
	}
	complete(&edu->transferred);
	return IRQ_HANDLED;
}

static void edu_transfer(struct edu *edu, u64 from, u64 to, size_t length, u32 direction)
{
	writeq(from, edu->registers + EDU_DMA_FROM);
	writeq(to, edu->registers + EDU_DMA_TO);
	writeq(length, edu->registers + EDU_DMA_LENGTH);
	writel(EDU_DMA_RUN | EDU_DMA_NOTIFY | direction, edu->registers + EDU_DMA_COMMAND);
	wait_for_completion(&edu->transferred);
}

static int edu_read_descriptor(struct edu *edu, u64 place, u32 sequence, size_t pattern)
{
	struct edu_frame *descriptor;
	size_t i, size = struct_size(descriptor, payload, pattern);
	dma_addr_t address;

	descriptor = kpool_dma_alloc(edu->descriptors, size, GFP_KERNEL, &address);
	if (!descriptor)
		return -ENOMEM;
	descriptor->sequence = sequence;
	descriptor->is_echo = !pattern;
	for (i = 0; i < pattern; i++)
		descriptor->payload[i] = EDU_PATTERN(sequence, i);
	edu_transfer(edu, address, place, size, 0);
	return kpool_free(edu->descriptors, descriptor);
}

/* The request stays put until it is released, even if its sender is killed meanwhile. */
static int edu_read_request(struct edu *edu, u64 place, const struct kpool_message *request)
{
	size_t length, done = 0;
	struct scatterlist *segment;
	struct sg_table table;
	int i, err;

	err = kpool_message_sg_table(edu->requests, request, edu->dev, &table, GFP_KERNEL);
	if (err)
		return err;
	err = dma_map_sgtable(edu->dev, &table, DMA_TO_DEVICE, 0);
	if (!err) {
		for_each_sgtable_dma_sg(&table, segment, i) {
			length = min_t(size_t, sg_dma_len(segment), request->length - done);
			if (length)
				edu_transfer(edu, sg_dma_address(segment), place + done, length, 0);
			done += length;
		}
		dma_unmap_sgtable(edu->dev, &table, DMA_TO_DEVICE, 0);
	}
	sg_free_table(&table);
	return err;
}

static int edu_write_frame(struct edu *edu, u64 place, size_t length)
{
	/* A whole page, so that a process can export it as a dma-buf. It is one segment. */
	void *frame = kpool_alloc_aligned(edu->shared, PAGE_SIZE, PAGE_SIZE, GFP_KERNEL);
	int err;

	KPOOL_CELL_SCOPED(edu->shared, frame);

	if (!frame)
		return -ENOMEM;
	err = kpool_sg_table(edu->shared, frame, edu->dev, &edu->frame_table, GFP_KERNEL);
	if (err)
		return err;
	err = dma_map_sgtable(edu->dev, &edu->frame_table, DMA_FROM_DEVICE, 0);
	if (!err) {
		edu->frame = kpool_no_free(frame);
		edu->frame_length = length;
		edu_transfer(edu, place, sg_dma_address(edu->frame_table.sgl), length,
			     EDU_DMA_TO_RAM);
	}
	sg_free_table(&edu->frame_table);
	return err;
}

static int edu_make_frame(struct edu *edu, u32 sequence, const struct kpool_message *request)
{
	size_t payload = request ? request->length : EDU_PAYLOAD_MAX >> sequence % 4;
	size_t header = sizeof(struct edu_frame);
	u64 place;
	int err;

	if (payload > EDU_PAYLOAD_MAX)
		return -EMSGSIZE;
	err = kpool_range_alloc(edu->buffer, header + payload, 0, GFP_KERNEL, &place);
	if (err)
		return err;
	err = edu_read_descriptor(edu, place, sequence, request ? 0 : payload);
	if (!err && request)
		err = edu_read_request(edu, place + header, request);
	err = err ?: edu_write_frame(edu, place, header + payload);
	kpool_range_free(edu->buffer, place);
	return err;
}

/* A bad request is dropped, and shows as a gap in the sequence. */
static int edu_run(void *data)
{
	struct kpool_message request;
	struct edu *edu = data;
	u32 sequence;

	for (sequence = 0; !kthread_should_stop(); sequence++) {
		bool requested = !kpool_channel_receive(edu->requests, &request, 0);

		/* Writers may have filled the pool, and a request is worth a wait for room. */
		while (edu_make_frame(edu, sequence, requested ? &request : NULL) == -ENOMEM &&
		       !kthread_should_stop())
			schedule_timeout_interruptible(HZ / 10);
		if (requested)
			kpool_channel_release(edu->requests, &request);
	}
	return 0;
}

static int edu_create_heaps(struct edu *edu)
{
	/* A subscriber that hangs keeps no more than 16 frames. */
	const struct kpool_config shared = { .limit = SZ_4M, .mode = 0644 };
	const struct kpool_channel_config frames = { .depth = 16 };

	edu->descriptors = devm_kpool_dma_create(edu->dev, "edu-descriptors", NULL);
	if (IS_ERR(edu->descriptors))
		return PTR_ERR(edu->descriptors);
	edu->buffer = devm_kpool_range_create(edu->dev, "edu-buffer", 64);
	if (IS_ERR(edu->buffer))
		return PTR_ERR(edu->buffer);
	edu->shared = devm_kpool_create_shared(edu->dev, EDU_POOL, &shared);
	if (IS_ERR(edu->shared))
		return PTR_ERR(edu->shared);
	edu->frames = devm_kpool_channel_open(edu->dev, edu->shared, EDU_FRAMES, &frames);
	edu->requests = devm_kpool_channel_subscribe(edu->dev, edu->shared, EDU_REQUESTS, NULL);
	return PTR_ERR_OR_ZERO(edu->frames) ?: PTR_ERR_OR_ZERO(edu->requests) ?:
	       kpool_range_add(edu->buffer, EDU_BUFFER, EDU_BUFFER_SIZE);
}

static int edu_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct edu *edu = devm_kzalloc(&pci->dev, sizeof(*edu), GFP_KERNEL);
	struct task_struct *thread;
	int err;

	if (!edu)
		return -ENOMEM;
	if (dma_bits < 1 || dma_bits > 64)
		return -EINVAL;
	edu->dev = &pci->dev;
	init_completion(&edu->transferred);
	err = pcim_enable_device(pci) ?:
	      dma_set_mask_and_coherent(edu->dev, DMA_BIT_MASK(dma_bits)) ?: edu_create_heaps(edu);
	if (err)
		return err;
	edu->registers = pcim_iomap(pci, 0, 0);
	if (!edu->registers)
		return -ENOMEM;
	err = devm_request_irq(edu->dev, pci->irq, edu_interrupt, IRQF_SHARED, KBUILD_MODNAME, edu);
	if (err)
		return err;
	pci_set_master(pci);
	thread = kthread_run(edu_run, edu, KBUILD_MODNAME);
	pci_set_drvdata(pci, thread);
	return PTR_ERR_OR_ZERO(thread);
}

/* The thread finishes its frame, so the device is idle when the heaps go. */
static void edu_remove(struct pci_dev *pci)
{
	kthread_stop(pci_get_drvdata(pci));
}

static const struct pci_device_id edu_ids[] = {
	{ PCI_DEVICE(EDU_VENDOR, EDU_DEVICE) },
	{}
};
MODULE_DEVICE_TABLE(pci, edu_ids);

static struct pci_driver edu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
};
module_pci_driver(edu_driver);

MODULE_DESCRIPTION("kpool sample: frames from QEMU's edu device to processes");
MODULE_LICENSE("GPL");
