// SPDX-License-Identifier: GPL-2.0
/*
 * What a process maps: any part of a window, or its status page.
 *
 * A window's pages are there before they are touched, so a fault only maps them, a
 * section at a time. It takes the window's lock for reading, so that its passing
 * references do not look like pins while pages leave.
 *
 * The status page says whether the window has lost a page to a memory error. There
 * are only two, a sound one and a damaged one, which all windows share. A window
 * that is damaged unmaps the first, and the next fault finds the second.
 */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/personality.h>
#include <linux/userfaultfd_k.h>

#include "window.h"

static struct page *sound_status, *damaged_status;

static pgoff_t status_index(const struct kpool_window *window)
{
	return KPOOL_STATUS_OFFSET(window->size) >> PAGE_SHIFT;
}

void kpool_window_note_damage(struct kpool_window *window)
{
	/* A fault that has chosen this page keeps it locked until it is mapped. */
	lock_page(sound_status);
	WRITE_ONCE(window->damaged, true);
	unlock_page(sound_status);
	unmap_mapping_pages(window->inode->i_mapping, status_index(window), 1, true);
}

/* Maps the page that faulted, and the others that share its page table. */
static vm_fault_t map_neighbours(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long address = vmf->address & PAGE_MASK;
	unsigned long low = max(ALIGN_DOWN(address, KPOOL_SECTION_BYTES), vma->vm_start);
	unsigned long high = min(ALIGN(address + 1, KPOOL_SECTION_BYTES), vma->vm_end);

	if (userfaultfd_armed(vma))
		return 0;
	return filemap_map_pages(vmf, vmf->pgoff - ((address - low) >> PAGE_SHIFT),
				 vmf->pgoff + ((high - address) >> PAGE_SHIFT) - 1);
}

/* Waits for a page that was locked, and has the caller map it. */
static vm_fault_t map_one_page(struct kpool_window *window, struct vm_fault *vmf)
{
	struct folio *folio = filemap_lock_folio(window->inode->i_mapping, vmf->pgoff);

	if (IS_ERR_OR_NULL(folio))
		return VM_FAULT_SIGBUS;
	if (!folio_test_uptodate(folio)) {
		folio_unlock(folio);
		folio_put(folio);
		return VM_FAULT_SIGBUS;
	}
	if (kpool_folio_poisoned(folio) && !kpool_window_damaged(window))
		kpool_window_note_damage(window);
	vmf->page = folio_file_page(folio, vmf->pgoff);
	return VM_FAULT_LOCKED;
}

/* This does the work of a map_pages operation too, which would serve reads alone and unlocked. */
static vm_fault_t window_fault(struct vm_fault *vmf)
{
	struct kpool_window *window = vmf->vma->vm_private_data;
	vm_fault_t result;

	/* A core dump asks for every page of every hole. */
	if (!xa_load(&window->inode->i_mapping->i_pages, vmf->pgoff))
		return VM_FAULT_SIGBUS;
	down_read(&window->lock);
	result = map_neighbours(vmf) ?: map_one_page(window, vmf);
	up_read(&window->lock);
	return result;
}

static bool fits_window(const struct kpool_window *window, struct vm_area_struct *vma)
{
	unsigned long pages = window->size >> PAGE_SHIFT;

	return vma->vm_pgoff <= pages && vma_pages(vma) <= pages - vma->vm_pgoff;
}

/* VM_DONTEXPAND would say this better, but mlock() and MADV_DODUMP refuse such a mapping. */
static int window_mremap(struct vm_area_struct *vma)
{
	return fits_window(vma->vm_private_data, vma) ? 0 : -EINVAL;
}

/*
 * A core dump takes a mapping whole or not at all, and visits every page of its
 * holes. A window is as large as the machine's memory, and mostly one hole. So a
 * mapping with no page behind it is left out. Asking for its name is the only call
 * that a dump makes before it decides, and it holds mmap_lock for writing then.
 */
static const char *window_skip_dump_if_empty(struct vm_area_struct *vma)
{
	unsigned long index = vma->vm_pgoff;

	if ((current->flags & PF_DUMPCORE) && vma->vm_mm == current->mm &&
	    !xa_find(&vma->vm_file->f_mapping->i_pages, &index, index + vma_pages(vma) - 1,
		     XA_PRESENT))
		kpool_vm_flags_mod(vma, VM_DONTDUMP, 0);
	return NULL;
}

static const struct vm_operations_struct window_vm_ops = {
	.name = window_skip_dump_if_empty,
	.fault = window_fault,
	.mremap = window_mremap,
};

static vm_fault_t status_fault(struct vm_fault *vmf)
{
	struct kpool_window *window = vmf->vma->vm_private_data;

	lock_page(sound_status);
	vmf->page = window->damaged ? damaged_status : sound_status;
	get_page(vmf->page);
	if (vmf->page == sound_status)
		return VM_FAULT_LOCKED;
	unlock_page(sound_status);
	return 0;
}

static const struct vm_operations_struct status_vm_ops = {
	.fault = status_fault,
};

int kpool_mapping_restrict(struct vm_area_struct *vma, bool writable)
{
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* Under this personality the kernel adds PROT_EXEC to whatever is readable. */
	if ((vma->vm_flags & VM_EXEC) && !(current->personality & READ_IMPLIES_EXEC))
		return -EACCES;
	if (!writable && (vma->vm_flags & VM_WRITE))
		return -EACCES;
	kpool_vm_flags_mod(vma, 0, VM_EXEC | VM_MAYEXEC | (writable ? 0 : VM_MAYWRITE));
	return 0;
}

int kpool_window_mmap(struct kpool_window *window, struct vm_area_struct *vma, bool writable)
{
	bool is_status = vma->vm_pgoff == status_index(window) && vma_pages(vma) == 1;
	int err = -EINVAL;

	if (is_status || fits_window(window, vma))
		err = kpool_mapping_restrict(vma, writable && !is_status);
	if (err)
		return err;
	if (is_status)
		kpool_vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, 0);
	vma->vm_ops = is_status ? &status_vm_ops : &window_vm_ops;
	vma->vm_private_data = window;
	return 0;
}

int __init kpool_windows_init(void)
{
	sound_status = alloc_pages(GFP_KERNEL | __GFP_ZERO, 1);
	if (!sound_status)
		return -ENOMEM;
	split_page(sound_status, 1);
	damaged_status = sound_status + 1;
	((struct kpool_status *)page_address(damaged_status))->damaged = U64_MAX;
	return 0;
}

void kpool_windows_exit(void)
{
	put_page(sound_status);
	put_page(damaged_status);
}
