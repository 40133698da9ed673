/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the supported kernels, and every unstable interface. */
#ifndef KPOOL_COMPAT_H
#define KPOOL_COMPAT_H

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/types.h>
#include <linux/version.h>
/* The header of struct folio_batch has been renamed, but this one includes it by either name. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 9, 0)
#include <linux/writeback.h>
#else
#include <linux/pagevec.h>
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "kpool needs Linux 6.1 or later: boot a newer kernel, or point KDIR at its headers"
#endif
#ifndef CONFIG_64BIT
#error "kpool needs a 64-bit kernel; 32-bit programs work on one"
#endif

/* Exported, but declared only in mm/kasan/kasan.h, as are the shadow values. */
#ifdef CONFIG_KASAN_GENERIC
void kasan_poison(const void *addr, size_t size, u8 value, bool init);
#else
static inline void kasan_poison(const void *addr, size_t size, u8 value, bool init) {}
#endif
#define KPOOL_SHADOW_FREE	0xff
#define KPOOL_SHADOW_REDZONE	0xfe

/* shrinker_alloc() came with this flag, in 6.7. */
#ifdef SHRINKER_ALLOCATED
#define kpool_shrinker_alloc()		shrinker_alloc(0, "kpool")
#define kpool_shrinker_free		shrinker_free

static inline int kpool_shrinker_register(struct shrinker *shrinker)
{
	shrinker_register(shrinker);
	return 0;
}
#else
static inline struct shrinker *kpool_shrinker_alloc(void)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (shrinker)
		shrinker->seeks = DEFAULT_SEEKS;
	return shrinker;
}

static inline int kpool_shrinker_register(struct shrinker *shrinker)
{
	return register_shrinker(shrinker, "kpool");
}

static inline void kpool_shrinker_free(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}
#endif

/* vm_flags_mod() came in 6.3, in the series that brought this macro. */
#ifdef VM_LOCKED_MASK
#define kpool_vm_flags_mod vm_flags_mod
#else
static inline void kpool_vm_flags_mod(struct vm_area_struct *vma, unsigned long set,
				      unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

/* Early 6.x kernels lack this, and zero a stack array that is about to be filled. */
#ifndef __uninitialized
#define __uninitialized
#endif

/* It came in 6.12. */
#ifndef fd_file
#define fd_file(descriptor) ((descriptor).file)
#endif

/* The first argument of the setattr operation. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
#define kpool_idmap_t struct mnt_idmap
#else
#define kpool_idmap_t struct user_namespace
#endif

/* The address space operation that takes out a poisoned page. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0)
#define kpool_poisoned_t	struct folio
#define kpool_error_remove	error_remove_folio
#define kpool_remove_poisoned	generic_error_remove_folio
#else
#define kpool_poisoned_t	struct page
#define kpool_error_remove	error_remove_page
#define kpool_remove_poisoned	generic_error_remove_page
#endif

/* Empties this CPU's batches of folios. Only the release of a batch is exported to do that. */
static inline void kpool_lru_drain(void)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 5, 0)
	struct folio_batch empty;

	folio_batch_init(&empty);
	__folio_batch_release(&empty);
#else
	struct pagevec empty;

	pagevec_init(&empty);
	__pagevec_release(&empty);
#endif
}

/* For a folio of a file. Before 6.10 folio_mapcount() calls a function that is not exported. */
static inline long kpool_folio_mapcount(struct folio *folio)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0)
	return folio_mapcount(folio);
#else
	long i, entire, count = 0;

	for (i = 0; i < folio_nr_pages(folio); i++)
		count += atomic_read(&folio_page(folio, i)->_mapcount) + 1;
	entire = folio_test_large(folio) ? folio_entire_mapcount(folio) : 0;
	/* In 6.1 a mapping of the whole folio is counted in each of its pages too. */
	if (LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0))
		count -= entire * folio_nr_pages(folio);
	return count + entire;
#endif
}

/* For the test modules. Before 6.2 these had no suffix, and no form that needs a lock. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define dma_buf_map_attachment_unlocked		dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked	dma_buf_unmap_attachment
#define dma_buf_vmap_unlocked			dma_buf_vmap
#define dma_buf_vunmap_unlocked			dma_buf_vunmap
#endif

/* For the torture module, which includes <linux/hrtimer.h>. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define kpool_hrtimer_setup(timer, callback, clock, mode) ({	\
	struct hrtimer *timer_ = (timer);			\
								\
	hrtimer_init(timer_, clock, mode);			\
	timer_->function = (callback);				\
})
#else
#define kpool_hrtimer_setup hrtimer_setup
#endif

#endif /* KPOOL_COMPAT_H */
