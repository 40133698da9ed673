// SPDX-License-Identifier: GPL-2.0
/*
 * A driver can create a pool that processes map. It is a shared heap like any other,
 * on which the driver has a handle with no file. So the driver's cells are that
 * handle's private cells, which no process can free, and they go when it departs.
 *
 * The driver calls <linux/kpool.h> as it would for any pool. This file has the pool's
 * agent, which does the parts that need the rest of the shared heap: it takes the
 * subscribers' releases, seeks room, and keeps poisoned pages from the driver.
 *
 * Allocating and freeing take only spinlocks. New pages need a caller that may sleep
 * and do I/O, as processes hold the heap's mutexes while they wait for memory. Any
 * other caller is served from the memory that the pool has, such as its reserve.
 */
#include <linux/export.h>
#include <linux/file.h>
#include <linux/sched/mm.h>

#include "device.h"

/* Each round takes a batch of every subscriber's releases. This many empty the deepest queue. */
#define RELEASE_ROUNDS 64

static struct kpool_driver *driver_of_agent(struct kpool_agent *agent)
{
	return container_of(agent, struct kpool_driver, agent);
}

static gfp_t usable_flags(gfp_t gfp)
{
	if ((current_gfp_context(gfp) & GFP_KERNEL) == GFP_KERNEL)
		return gfp;
	return gfp & ~__GFP_DIRECT_RECLAIM;
}

/*
 * The place of a frame that has just been released is warm, and spares growth. But small
 * messages are much cheaper to take by the batch, as sends do, while the pool has room.
 */
static bool releases_can_wait(struct kpool_driver *driver, size_t size)
{
	size_t all, used;

	kpool_owned_space(driver->shared->pool, &all, &used);
	return size <= KPOOL_MEDIUM_MAX && used + size < all / 4;
}

static bool take_cell_for_driver(struct kpool_driver *driver, size_t size, size_t align,
				 gfp_t gfp, struct kpool_owned_cell *cell)
{
	struct kpool_handle *handle = driver->handle;
	unsigned int round = 0, releases = 0;
	bool more, waiting = releases_can_wait(driver, size);

	gfp = usable_flags(gfp);
	do {
		more = waiting ||
		       (kpool_driver_take_releases(driver) && releases++ < RELEASE_ROUNDS);
		waiting = false;
		if (!kpool_owned_alloc(driver->shared->pool, &handle->owner, size, align,
				       handle->tag, gfp, cell))
			return true;
	} while (more || (gfpflags_allow_blocking(gfp) &&
			  kpool_seek_room_in(driver->shared, size, &round)));
	if (gfpflags_allow_blocking(gfp))
		kpool_note_refusal(handle, driver->shared, size);
	else
		kpool_note_spent_reserve(handle, size);
	return false;
}

static void *driver_alloc(struct kpool_agent *agent, size_t *size, size_t align, gfp_t gfp)
{
	struct kpool_driver *driver = driver_of_agent(agent);
	struct kpool_shared_heap *shared = driver->shared;
	struct kpool_owned_cell cell;

	while (take_cell_for_driver(driver, *size, align, gfp, &cell)) {
		void *memory = kpool_owned_pointer(shared->pool, cell.start);

		if (!kpool_window_damaged(&shared->window) ||
		    !kpool_fixed_poisoned(memory, cell.size)) {
			*size = cell.size;
			return memory;
		}
		/* The quarantine may sleep, so this cell stays out of the way for good. */
		kpool_publish(&cell, KPOOL_TAG_POISONED);
	}
	return NULL;
}

static unsigned long driver_guess_address(struct kpool_agent *agent, const void *pointer)
{
	return kpool_fixed_address(&driver_of_agent(agent)->shared->window, pointer);
}

static void driver_note_free(struct kpool_agent *agent)
{
	kpool_channels_note_free(&driver_of_agent(agent)->shared->channels);
}

static void driver_trim(struct kpool_agent *agent)
{
	kpool_shared_heap_trim(driver_of_agent(agent)->shared);
}

static int driver_set_limit(struct kpool_agent *agent, size_t limit)
{
	struct kpool_shared_heap *shared = driver_of_agent(agent)->shared;

	return kpool_shared_heap_set_limit(shared, limit ?: shared->window.size);
}

static void driver_quiesce(struct kpool_agent *agent)
{
	kpool_driver_stop_work(driver_of_agent(agent));
}

static void driver_leave(struct kpool_agent *agent)
{
	struct kpool_driver *driver = driver_of_agent(agent);

	/* A process that is told of the end, and attaches again, must not find this heap. */
	kpool_shared_heap_disown(driver->shared);
	kpool_driver_end_channels(driver);
	kpool_handle_destroy(driver->handle);
	kfree(driver);
}

static const struct kpool_agent_calls driver_calls = {
	.alloc = driver_alloc,
	.guess_address = driver_guess_address,
	.note_free = driver_note_free,
	.trim = driver_trim,
	.set_limit = driver_set_limit,
	.quiesce = driver_quiesce,
	.leave = driver_leave,
};

static int configure_for_driver(struct kpool_shared_config *shared, const char *name,
				const struct kpool_config *config)
{
	if (!name || kpool_config_check(config) || (config->mode & ~0666) ||
	    !gid_valid(config->group) || max(config->limit, config->reserve) > KPOOL_LIMIT_MAX)
		return -EINVAL;
	*shared = (struct kpool_shared_config){
		.name = name,
		.of_driver = true,
		.group = config->group,
		.mode = config->mode | 0600,
		.hold_cap = config->hold_cap,
		.heap = *config,
	};
	shared->heap.limit = config->limit ?: max(kpool_heap_limit(), 2 * config->reserve);
	/* Processes count on this unit, so the driver's own is an alignment that it asks for. */
	shared->heap.cell_unit = KPOOL_CELL_ALIGN;
	return 0;
}

/**
 * kpool_create_shared() - Create a pool that processes can map.
 * @name: As for kpool_create(), but it must be free among root's names in the first
 *	IPC namespace. With "", only kpool_get_fd() leads to the pool.
 * @config: NULL for the defaults. Its mode and group say who else may attach.
 *
 * A call that may not sleep, or may not do I/O, is served only from the memory that
 * the pool has already. So give the pool a reserve, which serves cells of any size.
 * A cell need not lie in the linear map, and is zeroed only with __GFP_ZERO.
 *
 * Context: May sleep.
 * Return: The pool; or ERR_PTR() of -EINVAL for a bad name or config, -EEXIST, or -ENOMEM.
 */
struct kpool *kpool_create_shared(const char *name, const struct kpool_config *config)
{
	static const struct kpool_config defaults;
	struct kpool_shared_config shared_config;
	struct kpool_shared_heap *shared;
	struct kpool_driver *driver;
	int err;

	config = config ?: &defaults;
	err = configure_for_driver(&shared_config, name, config);
	if (err)
		return ERR_PTR(err);
	driver = kzalloc(sizeof(*driver), GFP_KERNEL);
	if (!driver)
		return ERR_PTR(-ENOMEM);
	shared = kpool_shared_heap_create_for_driver(&shared_config);
	err = PTR_ERR_OR_ZERO(shared);
	if (err)
		goto free;
	driver->handle = kpool_handle_create_for_driver(shared);
	err = PTR_ERR_OR_ZERO(driver->handle);
	if (err)
		kpool_shared_heap_disown(shared);
	kpool_shared_heap_put(shared);
	if (err)
		goto free;

	driver->agent = (struct kpool_agent){
		.calls = &driver_calls,
		.owner = &driver->handle->owner,
		.unit = max_t(size_t, config->cell_unit, KPOOL_CELL_ALIGN),
		.damaged = &shared->window.damaged,
	};
	driver->shared = shared;
	spin_lock_init(&driver->lock);
	INIT_LIST_HEAD(&driver->channels);
	kpool_set_agent(shared->pool, &driver->agent);
	return shared->pool;

free:
	kfree(driver);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(kpool_create_shared);

/**
 * devm_kpool_create_shared() - kpool_create_shared(), destroyed when @dev is unbound.
 * @dev: The device.
 * @name: The pool's name.
 * @config: NULL for the defaults.
 *
 * Context: May sleep.
 * Return: As kpool_create_shared().
 */
struct kpool *devm_kpool_create_shared(struct device *dev, const char *name,
				       const struct kpool_config *config)
{
	return kpool_manage(dev, kpool_create_shared(name, config));
}
EXPORT_SYMBOL_GPL(devm_kpool_create_shared);

/**
 * kpool_get_fd() - Give the calling process a handle on a shared pool.
 * @pool: The pool.
 * @flags: 0, or KPOOL_HANDLE_READ_ONLY.
 *
 * The driver decides who gets one: neither the pool's mode nor that of /dev/kpool
 * is looked at. The descriptor is close-on-exec, and cannot be taken back, so do
 * this last and return it from the ioctl. The process gives it to kpool_adopt().
 *
 * Context: Process context; may sleep.
 * Return: The descriptor; -EINVAL for an unknown flag or a pool that is not shared;
 * -EMFILE; or -ENOMEM.
 */
int kpool_get_fd(struct kpool *pool, unsigned int flags)
{
	struct kpool_driver *driver = kpool_driver_of(pool);
	struct file *file;
	int fd;

	if (!driver || (flags & ~KPOOL_HANDLE_READ_ONLY))
		return -EINVAL;
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = kpool_handle_file(driver->shared, !(flags & KPOOL_HANDLE_READ_ONLY), NULL,
				 driver->shared->hold_cap);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return fd;
}
EXPORT_SYMBOL_GPL(kpool_get_fd);

/**
 * kpool_offset() - Find where processes see an address of a shared pool.
 * @pool: The pool.
 * @memory: Any byte of a cell that the driver has, or of a message.
 *
 * Context: Any.
 * Return: Its offset in the window; or 0 if it is no memory of this shared pool.
 */
u64 kpool_offset(struct kpool *pool, const void *memory)
{
	struct kpool_driver *driver = kpool_driver_of(pool);

	if (!driver)
		return 0;
	return kpool_fixed_address(&driver->shared->window, memory) - driver->shared->window.base;
}
EXPORT_SYMBOL_GPL(kpool_offset);

/**
 * kpool_sg_table() - Describe one of the driver's cells for the streaming DMA API.
 * @pool: A shared pool.
 * @cell: The cell. It must start and end on a cache line, as it does if it was
 *	allocated with that alignment, or the pool's cell unit is at least that.
 * @dev: The device that is to map it. No segment is longer than it can take.
 * @table: Gets all of the cell. Give it to dma_map_sgtable(), and in the end to sg_free_table().
 * @gfp: As for kmalloc().
 *
 * Unmap the table before the cell is freed or sent.
 *
 * Context: Any that @gfp allows.
 * Return: 0; -EINVAL for anything but such a cell, or a device with no DMA mask; or -ENOMEM.
 */
int kpool_sg_table(struct kpool *pool, const void *cell, struct device *dev, struct sg_table *table,
		   gfp_t gfp)
{
	ssize_t size = kpool_driver_of(pool) ? kpool_cell_size(pool, cell) : 0;

	return size > 0 ? kpool_describe_for_dma(cell, size, dev, table, gfp) : -EINVAL;
}
EXPORT_SYMBOL_GPL(kpool_sg_table);

/**
 * kpool_export() - Turn one of the driver's cells into a dma-buf.
 * @pool: A shared pool.
 * @cell: A cell of whole pages, as from kpool_alloc_aligned() with PAGE_SIZE.
 * @flags: 0, or KPOOL_EXPORT_READ_ONLY.
 *
 * The cell is then the dma-buf's, and can be neither freed nor sent. It stays where
 * it is until the last dma_buf_put(), even if the pool is destroyed first.
 *
 * Context: May sleep.
 * Return: The dma-buf; or, with the cell still the driver's, ERR_PTR() of -EINVAL for
 * an unknown flag or anything but such a cell, -EHWPOISON, -ENOMEM, or -EOPNOTSUPP
 * if the kernel has no dma-buf.
 */
struct dma_buf *kpool_export(struct kpool *pool, void *cell, unsigned int flags)
{
	struct kpool_driver *driver = kpool_driver_of(pool);
	struct kpool_owned_cell pending;
	struct dma_buf *buffer;

	might_sleep();
	if (!driver || (flags & ~KPOOL_EXPORT_READ_ONLY) ||
	    kpool_owned_retag(pool, kpool_agent_address(pool, cell), driver->handle->tag,
			      KPOOL_TAG_PENDING, &pending))
		return ERR_PTR(-EINVAL);
	buffer = kpool_export_pending(driver->shared, &pending, !(flags & KPOOL_EXPORT_READ_ONLY));
	if (IS_ERR(buffer))
		kpool_publish(&pending, driver->handle->tag);
	else
		kpool_handle_count_private(driver->handle, -1, -pending.size);
	return buffer;
}
EXPORT_SYMBOL_GPL(kpool_export);
