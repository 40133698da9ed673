// SPDX-License-Identifier: GPL-2.0
/*
 * Devices reach a shared pool's cells through scatter-gather tables. The pool's own
 * driver asks for a cell's table directly. Any other driver imports a dma-buf.
 *
 * An export is a dma-buf over one cell of whole pages. The kernel holds the cell for
 * it, so it depends on no handle, and it keeps the heap. It stays charged to the hold
 * cap of the handle that made it. It has a reference to each page, as a memory error
 * can take a page out of the window.
 *
 * A read-only export has a file that cannot be written, is mapped read-only in the
 * kernel, and can be mapped for a device only in the direction that reads it.
 *
 * An export's lock covers its list of mappings, and nothing is taken under it.
 */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/vmalloc.h>

#include "device.h"

/* The dma-buf, and its file, dentry and inode. */
#define DMA_BUF_COST SZ_2K

/* MODULE_IMPORT_NS() takes a string on some kernels and a bare word on others. */
MODULE_INFO(import_ns, "DMA_BUF");

struct export {
	struct kpool_shared_heap *shared;
	u64 offset;
	struct kpool_cap *cap;		/* with a share in it, or NULL */
	bool holds;			/* false only for one that is being given up unused */
	bool writable;
	struct mutex lock;		/* covers @mappings */
	struct list_head mappings;
	unsigned long count;
	struct page *pages[];
};

/* One importer's view of an export. */
struct device_mapping {
	struct sg_table table;
	struct device *dev;
	enum dma_data_direction direction;
	struct list_head link;
};

static int describe_pages(struct page **pages, unsigned int offset, size_t size, struct device *dev,
			  struct sg_table *table, gfp_t gfp)
{
	size_t longest;

	if (!dev || !dev->dma_mask || !*dev->dma_mask)
		return -EINVAL;
	longest = min_t(size_t, dma_get_max_seg_size(dev), dma_max_mapping_size(dev));
	return sg_alloc_table_from_pages_segment(table, pages, PFN_UP(offset + size), offset, size,
						 max(longest, PAGE_SIZE), gfp | __GFP_NOWARN);
}

int kpool_describe_for_dma(const void *cell, size_t size, struct device *dev,
			   struct sg_table *table, gfp_t gfp)
{
	size_t line = max(L1_CACHE_BYTES, dma_get_cache_alignment());
	unsigned long i, count = PFN_UP(offset_in_page(cell) + size);
	struct page **pages;
	int err;

	/* Syncing a line that two cells share would lose the writes to one of them. */
	if (!IS_ALIGNED((unsigned long)cell | size, line))
		return -EINVAL;
	gfp &= ~GFP_ZONEMASK;
	if (gfpflags_allow_blocking(gfp))
		pages = kvmalloc_array(count, sizeof(*pages), gfp | __GFP_NOWARN);
	else
		pages = kmalloc_array(count, sizeof(*pages), gfp | __GFP_NOWARN);
	if (!pages)
		return -ENOMEM;
	for (i = 0; i < count; i++)
		pages[i] = kpool_fixed_page(cell + i * PAGE_SIZE);
	err = describe_pages(pages, offset_in_page(cell), size, dev, table, gfp);
	kvfree(pages);
	return err;
}

static struct sg_table *export_map(struct dma_buf_attachment *attachment,
				   enum dma_data_direction direction)
{
	struct export *export = attachment->dmabuf->priv;
	struct device_mapping *mapping;
	int err;

	if (!export->writable && direction != DMA_TO_DEVICE)
		return ERR_PTR(-EACCES);
	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);
	if (!mapping)
		return ERR_PTR(-ENOMEM);
	mapping->dev = attachment->dev;
	mapping->direction = direction;
	err = describe_pages(export->pages, 0, attachment->dmabuf->size, mapping->dev,
			     &mapping->table, GFP_KERNEL);
	if (err)
		goto free;
	err = dma_map_sgtable(mapping->dev, &mapping->table, direction, 0);
	if (err)
		goto free_table;
	mutex_lock(&export->lock);
	list_add(&mapping->link, &export->mappings);
	mutex_unlock(&export->lock);
	return &mapping->table;

free_table:
	sg_free_table(&mapping->table);
free:
	kfree(mapping);
	return ERR_PTR(err);
}

static void export_unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
			 enum dma_data_direction direction)
{
	struct device_mapping *mapping = container_of(table, struct device_mapping, table);
	struct export *export = attachment->dmabuf->priv;

	mutex_lock(&export->lock);
	list_del(&mapping->link);
	mutex_unlock(&export->lock);
	dma_unmap_sgtable(mapping->dev, table, mapping->direction, 0);
	sg_free_table(table);
	kfree(mapping);
}

static int sync_mappings(struct export *export, bool for_cpu)
{
	struct device_mapping *mapping;

	mutex_lock(&export->lock);
	list_for_each_entry(mapping, &export->mappings, link) {
		if (for_cpu)
			dma_sync_sgtable_for_cpu(mapping->dev, &mapping->table, mapping->direction);
		else
			dma_sync_sgtable_for_device(mapping->dev, &mapping->table,
						    mapping->direction);
	}
	mutex_unlock(&export->lock);
	return 0;
}

static int export_begin_cpu_access(struct dma_buf *buffer, enum dma_data_direction direction)
{
	return sync_mappings(buffer->priv, true);
}

static int export_end_cpu_access(struct dma_buf *buffer, enum dma_data_direction direction)
{
	return sync_mappings(buffer->priv, false);
}

/* The pages are mapped by frame number, so nothing can pin them past the export's end. */
static int export_mmap(struct dma_buf *buffer, struct vm_area_struct *vma)
{
	struct export *export = buffer->priv;
	struct page **pages = export->pages + vma->vm_pgoff;
	unsigned long first, end, count = vma_pages(vma);
	int err = kpool_mapping_restrict(vma, export->writable);

	for (first = 0; !err && first < count; first = end) {
		unsigned long pfn = page_to_pfn(pages[first]);

		for (end = first + 1; end < count && page_to_pfn(pages[end]) == pfn + end - first;)
			end++;
		err = remap_pfn_range(vma, vma->vm_start + PFN_PHYS(first), pfn,
				      PFN_PHYS(end - first), vm_get_page_prot(vma->vm_flags));
	}
	return err;
}

static int export_vmap(struct dma_buf *buffer, struct iosys_map *map)
{
	struct export *export = buffer->priv;
	void *memory = vmap(export->pages, export->count, VM_MAP,
			    export->writable ? PAGE_KERNEL : PAGE_KERNEL_RO);

	if (!memory)
		return -ENOMEM;
	iosys_map_set_vaddr(map, memory);
	return 0;
}

static void export_vunmap(struct dma_buf *buffer, struct iosys_map *map)
{
	vunmap(map->vaddr);
}

static size_t export_cost(unsigned long count)
{
	return DMA_BUF_COST + 2 * count * sizeof(struct page *);
}

static void free_export(struct export *export)
{
	kpool_payer_uncharge(&export->shared->payer, export_cost(export->count));
	mutex_destroy(&export->lock);
	kvfree(export);
}

static void let_go_of_cell(struct kpool_shared_heap *shared, u64 offset, size_t size,
			   struct kpool_cap *cap)
{
	mutex_lock(&shared->lock);
	kpool_share_let_go(&shared->shares, offset);
	if (cap)
		kpool_cap_uncharge(cap, size);
	kpool_cap_leave(&shared->shares, cap);
	mutex_unlock(&shared->lock);
	kpool_channels_note_free(&shared->channels);
}

/* The last reference to a dma-buf goes with its file, where no lock is held. */
static void export_release(struct dma_buf *buffer)
{
	struct export *export = buffer->priv;
	struct kpool_shared_heap *shared = export->shared;

	/* These go first, or they would look like pins on the dying cell. */
	kpool_window_put_pages(export->pages, export->count);
	if (export->holds)
		let_go_of_cell(shared, export->offset, buffer->size, export->cap);
	free_export(export);
	kpool_shared_heap_put(shared);
}

static const struct dma_buf_ops export_ops = {
	.map_dma_buf = export_map,
	.unmap_dma_buf = export_unmap,
	.begin_cpu_access = export_begin_cpu_access,
	.end_cpu_access = export_end_cpu_access,
	.mmap = export_mmap,
	.vmap = export_vmap,
	.vunmap = export_vunmap,
	.release = export_release,
};

static bool is_whole_pages(u64 offset, u64 size)
{
	return PAGE_ALIGNED(offset | size);
}

static struct export *alloc_export(struct kpool_shared_heap *shared, unsigned long count)
{
	unsigned int round = 0;
	struct export *export;

	while (!kpool_payer_charge(&shared->payer, export_cost(count), KPOOL_FOR_HOLDS)) {
		if (!kpool_seek_room_in(shared, export_cost(count), &round))
			return NULL;
	}
	export = kvzalloc(struct_size(export, pages, count), KPOOL_GFP);
	if (!export) {
		kpool_payer_uncharge(&shared->payer, export_cost(count));
		return NULL;
	}
	export->shared = shared;
	export->count = count;
	mutex_init(&export->lock);
	INIT_LIST_HEAD(&export->mappings);
	return export;
}

/* By this name, which is only a help, kpoolctl finds the processes that have the buffer. */
static void name_dma_buf(struct dma_buf *buffer, const struct kpool_shared_heap *shared)
{
	char *name = kasprintf(KPOOL_GFP, "kpool:%llu", kpool_identity_of(shared)->id);

	/* Only the ioctl can set a name, and nobody has a descriptor for that yet. */
	spin_lock(&buffer->name_lock);
	buffer->name = name;
	spin_unlock(&buffer->name_lock);
}

/* The caller keeps the cell allocated, and then hands the export a hold on it. */
static struct dma_buf *create_dma_buf(struct kpool_shared_heap *shared, u64 offset, size_t size,
				      bool writable)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *buffer = ERR_PTR(-EHWPOISON);
	struct export *export;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return ERR_PTR(-EOPNOTSUPP);
	if (!is_whole_pages(offset, size))
		return ERR_PTR(-EINVAL);
	export = alloc_export(shared, size >> PAGE_SHIFT);
	if (!export)
		return ERR_PTR(-ENOMEM);
	export->offset = offset;
	export->writable = writable;
	if (!kpool_window_get_pages(&shared->window, shared->window.base + offset, export->pages,
				    export->count))
		goto free;

	info.ops = &export_ops;
	info.size = size;
	info.flags = writable ? O_RDWR : O_RDONLY;
	info.priv = export;
	buffer = dma_buf_export(&info);
	if (!IS_ERR(buffer)) {
		name_dma_buf(buffer, shared);
		refcount_inc(&shared->users);
		return buffer;
	}
	kpool_window_put_pages(export->pages, export->count);
free:
	free_export(export);
	return buffer;
}

static int hold_for_export(struct kpool_handle *handle, struct kpool_ioc_ref *ref)
{
	int err;

	mutex_lock(&handle->shared->lock);
	err = kpool_share_hold_for_kernel(&handle->holder, ref);
	mutex_unlock(&handle->shared->lock);
	return err;
}

struct dma_buf *kpool_export_shared(struct kpool_handle *handle, const struct kpool_ioc_ref *wanted,
				    bool writable)
{
	struct kpool_shared_heap *shared = handle->shared;
	struct kpool_ioc_ref ref = *wanted;
	struct dma_buf *buffer;
	struct export *export;
	size_t size;
	int err;
	u16 tag;

	/* Holding a cell has effects that cannot be undone, so refuse early what is sure to be. */
	if (!kpool_owned_find(shared->pool, shared->window.base + ref.offset, &tag, &size) &&
	    !is_whole_pages(ref.offset, size))
		return ERR_PTR(-EINVAL);
	err = hold_for_export(handle, &ref);
	if (err)
		err = kpool_channels_allow_hold(shared, &ref, err) ?: hold_for_export(handle, &ref);
	if (err)
		return ERR_PTR(err);

	buffer = create_dma_buf(shared, ref.offset, ref.bytes, writable);
	if (IS_ERR(buffer)) {
		let_go_of_cell(shared, ref.offset, ref.bytes, handle->holder.cap);
		return buffer;
	}
	export = buffer->priv;
	export->cap = handle->holder.cap;
	export->holds = true;
	return buffer;
}

struct dma_buf *kpool_export_pending(struct kpool_shared_heap *shared,
				     const struct kpool_owned_cell *cell, bool writable)
{
	struct dma_buf *buffer;
	struct export *export;
	unsigned int round = 0;

	buffer = create_dma_buf(shared, cell->start - shared->window.base, cell->size, writable);
	if (IS_ERR(buffer))
		return buffer;
	export = buffer->priv;
	do {
		mutex_lock(&shared->lock);
		export->holds = kpool_share_for_kernel(&shared->shares, cell,
						       kpool_shares_ticket(&shared->shares));
		mutex_unlock(&shared->lock);
	} while (!export->holds && kpool_seek_room_in(shared, 0, &round));
	if (export->holds)
		return buffer;
	fput(buffer->file);
	return ERR_PTR(-ENOMEM);
}

int kpool_ioctl_export(struct kpool_handle *handle, union kpool_args *args,
		       union kpool_args __user *user)
{
	const struct kpool_ioc_export *request = &args->export;
	bool writable = (kpool_handle_state(handle) & KPOOL_WRITER) &&
			!(request->flags & KPOOL_EXPORT_READ_ONLY);
	struct dma_buf *buffer = ERR_PTR(-EFAULT);
	int fd;

	if (request->reserved)
		return -EOPNOTSUPP;
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	if (!put_user(fd, &user->export.fd))
		buffer = kpool_export_shared(handle, &request->ref, writable);
	if (IS_ERR(buffer)) {
		put_unused_fd(fd);
		return PTR_ERR(buffer);
	}
	fd_install(fd, buffer->file);
	return 0;
}
