// SPDX-License-Identifier: GPL-2.0
/*
 * A queue is what one subscriber has been sent, twice over. One copy lies in pages
 * that the subscriber maps, so that it can receive and release with no system call;
 * <uapi/linux/kpool.h> gives that protocol. The subscriber may write anything there.
 * The other copy is the kernel's own, an array of deliveries, and only it decides
 * what is freed. All of both is allocated at the start, so a send allocates nothing.
 *
 * The kernel reads three things from the pages, each once for each decision. A
 * release counts only if it is the id of a delivery that this queue has. The head
 * only chooses which of this queue's deliveries a lossy sender replaces. And the
 * head and the hangup that was seen decide whether this subscriber is woken.
 *
 * The lock of the subscriber's channel covers a queue, and queue.h has the steps
 * that are taken under it. This file has the memory. The pages are mapped by frame
 * number, so that nothing can pin them, and they stay charged to the heap until
 * their last mapping has gone.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/personality.h>
#include <linux/vmalloc.h>

#include "queue.h"
#include "shared_heap.h"

#define QUEUE_VM_FLAGS (VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP)

/* An inverted place must be no place. */
static_assert(KPOOL_DEPTH_MAX + KPOOL_SPARE_PLACES <= KPOOL_ID_PLACE(~0U) / 2);

static size_t mapped_size(u32 ring)
{
	return PAGE_ALIGN(KPOOL_QUEUE_SIZE(ring));
}

/* The struct, its deliveries and its order lie in one record. */
static size_t record_size(u32 ring, u32 places)
{
	return sizeof(struct kpool_queue) + places * sizeof(struct kpool_delivery) +
	       ring * sizeof(u16);
}

static void *alloc_queue_pages(struct kpool_payer *payer, size_t size)
{
	struct kpool_bill bill;
	void *pages;

	if (!kpool_payer_charge(payer, size, KPOOL_FOR_MEMORY))
		return NULL;
	kpool_bill_open(&bill, payer, size);
	pages = __vmalloc(size, KPOOL_GFP | __GFP_ZERO);
	kpool_bill_close(&bill);
	if (!pages)
		kpool_payer_uncharge(payer, size);
	return pages;
}

struct kpool_queue *kpool_queue_create(struct kpool_shared_heap *shared, u32 depth)
{
	u32 ring = roundup_pow_of_two(depth), places = depth + KPOOL_SPARE_PLACES;
	size_t size = record_size(ring, places);
	struct kpool_queue *queue = kpool_record_alloc(&shared->payer, size, KPOOL_FOR_MEMORY);

	if (!queue)
		return NULL;
	memset(queue, 0, size);
	queue->header = alloc_queue_pages(&shared->payer, mapped_size(ring));
	if (!queue->header) {
		kpool_record_free(&shared->payer, queue, size);
		return NULL;
	}
	queue->entries = (struct kpool_queue_entry *)(queue->header + 1);
	queue->releases = (u64 *)(queue->entries + ring);
	queue->mask = ring - 1;
	queue->places = places;
	queue->deliveries = (struct kpool_delivery *)(queue + 1);
	queue->order = (u16 *)(queue->deliveries + places);
	while (places--) {
		queue->deliveries[places].id = ~(u64)places;
		queue->deliveries[places].next = queue->unused;
		queue->unused = &queue->deliveries[places];
	}
	kref_init(&queue->refs);
	refcount_inc(&shared->users);
	queue->shared = shared;
	return queue;
}

static void destroy_queue(struct kref *refs)
{
	struct kpool_queue *queue = container_of(refs, struct kpool_queue, refs);
	struct kpool_shared_heap *shared = queue->shared;
	u32 ring = queue->mask + 1;

	vfree(queue->header);
	kpool_payer_uncharge(&shared->payer, mapped_size(ring));
	kpool_record_free(&shared->payer, queue, record_size(ring, queue->places));
	kpool_shared_heap_put(shared);
}

void kpool_queue_put(struct kpool_queue *queue)
{
	kref_put(&queue->refs, destroy_queue);
}

static vm_fault_t queue_fault(struct vm_fault *vmf)
{
	struct kpool_queue *queue = vmf->vma->vm_private_data;

	if (vmf->pgoff >= mapped_size(queue->mask + 1) >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(vmf->vma, vmf->address,
			      vmalloc_to_pfn((void *)queue->header + (vmf->pgoff << PAGE_SHIFT)));
}

static const struct vm_operations_struct queue_vm_ops = {
	.fault = queue_fault,
};

static int release_queue_file(struct inode *inode, struct file *file)
{
	if (file->private_data)
		kpool_queue_put(file->private_data);
	return 0;
}

/* With a file of its own, a mapping neither keeps its end nor puts the heap under mmap_lock. */
static const struct file_operations queue_fops = {
	.owner = THIS_MODULE,
	.release = release_queue_file,
};

int kpool_queue_mmap(struct vm_area_struct *vma, u64 heap, struct kpool_queue *(*get)(void *arg),
		     void *arg)
{
	char name[sizeof("[kpool-queue:18446744073709551615]")];
	struct kpool_queue *queue;
	struct file *file;
	int err = 0;

	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff)
		return -EINVAL;
	if ((vma->vm_flags & VM_EXEC) && !(current->personality & READ_IMPLIES_EXEC))
		return -EACCES;
	snprintf(name, sizeof(name), "[kpool-queue:%llu]", heap);
	file = anon_inode_getfile(name, &queue_fops, NULL, O_RDWR);
	if (IS_ERR(file))
		return PTR_ERR(file);
	queue = get(arg);
	file->private_data = queue;
	if (!queue) {
		err = -EBADF;
	} else if (vma->vm_end - vma->vm_start != mapped_size(queue->mask + 1)) {
		err = -EINVAL;
	} else {
		kpool_vm_flags_mod(vma, QUEUE_VM_FLAGS, VM_EXEC | VM_MAYEXEC);
		vma->vm_ops = &queue_vm_ops;
		vma->vm_private_data = queue;
		vma_set_file(vma, file);
	}
	fput(file);
	return err;
}
