/* SPDX-License-Identifier: MIT */
/* libkpool: heaps that processes share, and that survive the crash of any of them. */
#ifndef KPOOL_H
#define KPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <linux/kpool.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: Handles
 *
 * A struct kpool is a handle on a heap, with the heap's window mapped. A heap is
 * a pool, whose cells are freed one by one, or an arena, which is freed all at
 * once. A call meant for the other kind fails with EMEDIUMTYPE, and one that
 * would write through a read-only handle with EROFS.
 *
 * Each process maps the window at an address of its own. Store offsets in shared
 * memory, and convert with kpool_offset() and kpool_pointer().
 */

/**
 * DOC: Errors
 *
 * A call that returns a pointer fails with NULL and sets errno. The others return
 * a negative errno. <linux/kpool.h> gives each errno its one meaning, and the
 * library adds ENODEV: the module is not loaded, or /dev/kpool is missing. Call
 * kpool_strerror() straight after a failure, in the same thread, and it names the
 * exact cause.
 */

/**
 * DOC: Threads and fork
 *
 * Any thread may make any call, and free any of the handle's cells. Only
 * kpool_close(), kpool_arena_rewind() and kpool_arena_reset() must not overlap
 * with other threads' use of the handle. An end of a channel is for one thread at
 * a time. No call is async-signal-safe.
 *
 * Each thread caches free cells of up to 64 KiB, and bumps through a leased piece
 * of an arena, so most calls do not enter the kernel. A cache is drained when its
 * thread ends, and all shrink as the heap fills. To the kernel a cached cell is a
 * private one, so a crash loses nothing. Only 1023 threads get caches, and any
 * others make a system call each time.
 *
 * After fork(2) the child has a handle of its own and empty caches, at the same
 * addresses. That handle exists before fork(2) returns in the parent, whose
 * private cells and holds stay its own. If the kernel refuses the child a handle,
 * its calls fail with EBADF. Handlers of pthread_atfork(3) may use the library,
 * and wait for threads that do, whenever they were registered.
 *
 * Descriptors are close-on-exec, and never 0, 1 or 2. A program that closes one
 * behind the library's back has lost that handle and its cells, or that end, and
 * may only call kpool_close() or kpool_channel_close() on it. Neither those calls
 * nor fork(2) disturbs the number's next user.
 */

struct kpool;

/**
 * struct kpool_options - How a heap is opened. Zero is every field's default.
 * @flags: KPOOL_OPEN_CREATE: only create (EEXIST). KPOOL_OPEN_ATTACH: only attach
 *	(ENOENT). KPOOL_OPEN_READ_ONLY: attach for reading. KPOOL_OPEN_OWNER and
 *	KPOOL_OPEN_GROUP: @owner or @group is set even if it is 0, which is root.
 *	Any other value implies its flag. KPOOL_OPEN_PERSIST: if the call creates
 *	the heap, which must have a name, it stays until kpool_unlink().
 * @owner: Attach to this user's heap; none is created unless @flags asks.
 *	Default: the name is the caller's.
 * @group: Creation: the group that @mode speaks of. Default: the caller's.
 * @mode: Creation: who may attach, as for a file. Default: 0600.
 * @limit: Creation: the most bytes the heap may use, metadata included. The
 *	module's heap_limit is the default and the maximum. The window takes four
 *	times as much address space.
 * @reserve: Creation: bytes backed at once and kept to the end.
 * @chunk_size: Creation: the size that the heap grows by. Default: it rises as the
 *	heap grows.
 * @hold_cap: The most bytes this handle may hold (EDQUOT). Default: no cap.
 * @cache_size: The most bytes that one thread caches or leases. The default and
 *	the maximum is 4 MiB, or a sixteenth of the limit if that is less. Give 1
 *	for no caches.
 */
struct kpool_options {
	unsigned int flags;
	uid_t owner;
	gid_t group;
	mode_t mode;
	uint64_t limit;
	uint64_t reserve;
	uint64_t chunk_size;
	uint64_t hold_cap;
	uint64_t cache_size;
};

/**
 * struct kpool_ref - A reference to a shared cell, good in every process.
 * @offset: The cell's place in the window.
 * @ticket: Never used again in this heap, so a reference to a freed cell gives
 *	ESTALE whatever lies at @offset now.
 * @size: The cell's size, which may be more than was asked for. The calls write
 *	it and never read it.
 */
struct kpool_ref {
	uint64_t offset;
	uint64_t ticket;
	uint64_t size;
};

/**
 * kpool_open() - Create a pool, or attach to it if it exists.
 * @pool: Receives the handle, or NULL on failure.
 * @name: Up to 31 characters of [A-Za-z0-9._-]. Each user has names of their own
 *	in each IPC namespace. NULL or "" creates an anonymous heap, to share by
 *	fork(2) or kpool_send().
 * @options: NULL for the defaults.
 *
 * Return: 0; -ENODEV if the module is not loaded; -EACCES if the device or the
 * heap does not admit the caller; -EINVAL, -EEXIST, -ENOENT, -EMEDIUMTYPE, -EPERM,
 * -EMFILE or -ENOMEM. If the window is past RLIMIT_AS the error is -ENOMEM, and
 * past RLIMIT_MEMLOCK, after mlockall(2), it is -EAGAIN.
 */
int kpool_open(struct kpool **pool, const char *name, const struct kpool_options *options);

/**
 * kpool_arena_open() - Create an arena, or attach to it if it exists.
 * @arena: Receives the handle, or NULL on failure.
 * @name: As for kpool_open().
 * @options: NULL for the defaults.
 *
 * Return: As kpool_open().
 */
int kpool_arena_open(struct kpool **arena, const char *name, const struct kpool_options *options);

/**
 * kpool_attach() - Attach to an existing heap of either kind.
 * @heap: Receives the handle, or NULL on failure.
 * @name: The heap's name.
 * @options: NULL for the defaults.
 *
 * Return: As kpool_open().
 */
int kpool_attach(struct kpool **heap, const char *name, const struct kpool_options *options);

/**
 * kpool_close() - Close a handle and unmap its window.
 * @heap: The handle, or NULL.
 *
 * Frees its private cells and drops its holds, just as the end of the process
 * would. The heap goes with its last handle and mapping, unless it is persistent.
 */
void kpool_close(struct kpool *heap);

/**
 * kpool_unlink() - Take a heap's name away, and end its persistence.
 * @name: One of the caller's names.
 *
 * The name is free at once. The heap goes with its last handle and mapping.
 *
 * Return: 0, -ENOENT, -EINVAL, -ENODEV or -EACCES.
 */
int kpool_unlink(const char *name);

/**
 * kpool_unlink_id() - kpool_unlink() for any user's heap, in any IPC namespace.
 * @id: A heap that the caller can see in /proc/kpool/pools.
 *
 * Return: 0; -ENOENT, also if it has no name; -EPERM, -ENODEV or -EACCES.
 */
int kpool_unlink_id(uint64_t id);

/**
 * kpool_trim_id() - Give a heap's idle memory back to the system, from outside.
 * @id: A heap that the caller can see in /proc/kpool/pools.
 *
 * The cells in its users' caches stay, as only they can drain those.
 *
 * Return: 0, -ENOENT, -EPERM, -ENODEV or -EACCES.
 */
int kpool_trim_id(uint64_t id);

/**
 * kpool_handle_of() - Find the handle whose window an address lies in.
 * @address: Any address.
 *
 * With this, an object in a heap can allocate in whichever process uses it.
 *
 * Return: One of this process's handles; or NULL with EINVAL.
 */
struct kpool *kpool_handle_of(const void *address);

/**
 * kpool_created() - Tell whether opening this handle created the heap.
 * @heap: The handle.
 *
 * Return: True in the process that created it, and in that one's children. Of
 * processes that race to open a name, exactly one creates the heap.
 */
bool kpool_created(const struct kpool *heap);

/**
 * kpool_limit_notice() - Tell whether opening gave another limit than was asked for.
 * @heap: The handle.
 *
 * A new heap's limit is lowered to the module's heap_limit, and an existing heap
 * keeps its own. Neither is an error, but a program may want to log it.
 *
 * Return: A message with both limits, as from kpool_strerror(); or NULL if the
 * limit was as asked, or none was asked for.
 */
const char *kpool_limit_notice(const struct kpool *heap);

/**
 * kpool_fd() - Get the handle's descriptor.
 * @heap: The handle.
 *
 * The library still owns it, and knows it by its F_SETSIG setting. Do not change
 * that, or free the library's cells through it.
 *
 * Return: The descriptor, or -EBADF in a child that has no handle.
 */
int kpool_fd(const struct kpool *heap);

/**
 * kpool_new_handle() - Make another handle on the heap, as a bare descriptor.
 * @heap: The handle.
 * @flags: 0 or KPOOL_HANDLE_READ_ONLY.
 * @hold_cap: The most bytes that the new handle, and all made from it, may hold
 *	between them; 0 for no cap, or to share the one that @heap is under.
 *
 * Return: A close-on-exec descriptor for kpool_adopt(); -EROFS, -EPERM, -EMFILE or
 * -ENOMEM.
 */
int kpool_new_handle(struct kpool *heap, unsigned int flags, uint64_t hold_cap);

/**
 * kpool_adopt() - Take over a descriptor that is bound to a heap, and map it.
 * @heap: Receives the handle, or NULL on failure.
 * @fd: From kpool_new_handle(), or from a driver. On success it is the library's,
 *	and close-on-exec; if it is 0, 1 or 2, it moves to another number. On
 *	failure it stays open.
 *
 * Return: 0; -ENOTTY if @fd is not kpool's; -EBADF, -EBADFD or -EMFILE; or -ENOMEM
 * or -EAGAIN, as from kpool_open().
 */
int kpool_adopt(struct kpool **heap, int fd);

/**
 * kpool_send() - Send a new handle on the heap over a Unix socket.
 * @heap: The handle.
 * @socket: A connected socket. The message is one byte long.
 * @flags: As for kpool_new_handle().
 * @hold_cap: As for kpool_new_handle().
 *
 * The receiver needs no access to the device. No SIGPIPE is raised.
 *
 * Return: 0, or an error of kpool_new_handle() or sendmsg(2).
 */
int kpool_send(struct kpool *heap, int socket, unsigned int flags, uint64_t hold_cap);

/**
 * kpool_receive() - Receive and adopt a handle that kpool_send() sent.
 * @heap: Receives the handle, or NULL on failure.
 * @socket: A connected Unix socket.
 *
 * Return: 0; -EPIPE if the peer has gone; -EBADMSG if the message did not bring
 * exactly one descriptor; -EMFILE if no descriptor was free for it, and then the
 * message is gone; or an error of recvmsg(2) or kpool_adopt().
 */
int kpool_receive(struct kpool **heap, int socket);

/**
 * kpool_info() - Read the figures of the heap and of this handle.
 * @heap: The handle.
 * @info: Receives them. Cached cells count as private, and leases as in use.
 *
 * Return: 0 or a negative errno.
 */
int kpool_info(struct kpool *heap, struct kpool_ioc_info *info);

/**
 * kpool_usage() - Count the bytes that the heap holds from the system.
 * @heap: The handle.
 *
 * Return: The bytes, metadata included; or 0, with errno set.
 */
uint64_t kpool_usage(struct kpool *heap);

/**
 * kpool_set_limit() - Change the heap's limit.
 * @heap: A writable handle. The caller is the heap's creator, or has CAP_IPC_OWNER.
 * @limit: At most the window's size, which is four times the first limit, and the
 *	module's heap_limit.
 *
 * Return: 0; -EBUSY if even the trimmed heap holds too much; -EINVAL for 0 or past
 * the window; -EPERM past heap_limit, or for another user's heap.
 */
int kpool_set_limit(struct kpool *heap, uint64_t limit);

/**
 * kpool_set_limit_id() - kpool_set_limit() without attaching.
 * @id: A shared heap that the caller can see in /proc/kpool/pools.
 * @limit: As for kpool_set_limit().
 *
 * Return: As kpool_set_limit(); or -ENOENT, -ENODEV or -EACCES.
 */
int kpool_set_limit_id(uint64_t id, uint64_t limit);

/**
 * kpool_trim() - Drain this handle's caches, and return the pool's free pages.
 * @heap: The handle. The caches of all its threads are drained.
 *
 * Return: 0 or a negative errno.
 */
int kpool_trim(struct kpool *heap);

/**
 * kpool_check() - Have the kernel verify the heap's books.
 * @heap: The handle.
 *
 * Return: 0, or -EUCLEAN if they are inconsistent.
 */
int kpool_check(struct kpool *heap);

/**
 * kpool_check_id() - kpool_check() without attaching.
 * @id: A heap that the caller can see in /proc/kpool/pools.
 *
 * Return: 0, -EUCLEAN, -ENOENT, -ENODEV or -EACCES.
 */
int kpool_check_id(uint64_t id);

/**
 * kpool_strerror() - Explain an error of this library.
 * @error: An errno, of either sign.
 *
 * If this thread's last failure had that errno, the message names its cause, such
 * as the bad argument or the limit that refused. Otherwise it is a general one.
 *
 * Return: A message that lasts for ever, and must not be changed or freed.
 */
const char *kpool_strerror(int error);

/**
 * kpool_version() - Tell the version of the library that is running.
 *
 * Return: Three numbers with dots between them, as "pkg-config --modversion" prints.
 */
const char *kpool_version(void);

/**
 * kpool_alloc() - Allocate a private cell from a pool.
 * @pool: The pool.
 * @size: From 1 byte to 1 GiB.
 *
 * The cell is 16-byte aligned, and may hold what the pool's users left in it.
 * Only this handle can free it, and it goes when the handle does.
 *
 * Return: The cell; or NULL with EINVAL for size 0, or ENOMEM.
 */
void *kpool_alloc(struct kpool *pool, size_t size);

/**
 * kpool_alloc_wait() - kpool_alloc(), waiting for others to free if the pool is full.
 * @pool: The pool.
 * @size: Bytes wanted.
 * @timeout_ms: 0 never waits, and -1 waits for ever.
 *
 * Return: As kpool_alloc(), but a full pool gives EAGAIN for a timeout of 0, or
 * ETIMEDOUT, or EINTR after a signal's handler. A size past the limit is ENOMEM.
 */
void *kpool_alloc_wait(struct kpool *pool, size_t size, int timeout_ms);

/**
 * kpool_zalloc() - kpool_alloc(), zeroed.
 * @pool: The pool.
 * @size: Bytes wanted.
 *
 * Return: As kpool_alloc().
 */
void *kpool_zalloc(struct kpool *pool, size_t size);

/**
 * kpool_calloc() - kpool_zalloc() for an array.
 * @pool: The pool.
 * @count: Elements wanted.
 * @size: Bytes in each.
 *
 * Return: As kpool_alloc(); ENOMEM if the product overflows.
 */
void *kpool_calloc(struct kpool *pool, size_t count, size_t size);

/**
 * kpool_alloc_aligned() - kpool_alloc() at a given alignment.
 * @pool: The pool.
 * @size: Bytes wanted.
 * @align: A power of two up to the page size. A @size of up to 64 KiB is rounded
 *	up to a multiple of it.
 *
 * Return: As kpool_alloc(); EINVAL for a bad alignment.
 */
void *kpool_alloc_aligned(struct kpool *pool, size_t size, size_t align);

/**
 * kpool_alloc_bulk() - Allocate many cells of one size, or none.
 * @pool: The pool.
 * @size: Bytes in each.
 * @count: Cells wanted.
 * @cells: Receives them.
 *
 * Return: 0, -EINVAL or -ENOMEM.
 */
int kpool_alloc_bulk(struct kpool *pool, size_t size, size_t count, void **cells);

/**
 * kpool_realloc() - Resize a private cell, keeping its contents.
 * @pool: The pool.
 * @cell: The cell, or NULL to allocate one.
 * @size: Bytes wanted. 0 is EINVAL.
 *
 * A large cell grows in place if it can. A cell that grows gets headroom, up to
 * its old size, unless the pool has no room for that.
 *
 * Return: The cell, which if it moved is 16-byte aligned; or NULL with EINVAL or
 * ENOMEM, and then @cell is as it was.
 */
void *kpool_realloc(struct kpool *pool, void *cell, size_t size);

/**
 * kpool_free() - Free a private cell.
 * @pool: The pool.
 * @cell: The cell, or NULL.
 *
 * Of two threads that free one cell at once, one succeeds.
 *
 * Return: 0; or -EINVAL, with nothing changed, for a cell that is free, shared or
 * another handle's, or any address that does not start a cell.
 */
int kpool_free(struct kpool *pool, void *cell);

/**
 * kpool_free_bulk() - kpool_free() for each entry, stopping at the first bad one.
 * @pool: The pool.
 * @count: Entries.
 * @cells: The cells.
 * @done: Receives the number of entries before the bad one, or @count. May be NULL.
 *
 * Return: As kpool_free().
 */
int kpool_free_bulk(struct kpool *pool, size_t count, void *const *cells, size_t *done);

/**
 * kpool_cell_size() - Tell how many bytes of a cell may be used.
 * @pool: The pool.
 * @cell: A private cell of this handle. A shared cell's size is in its reference.
 *
 * Return: At least the size asked for; or -EINVAL.
 */
ssize_t kpool_cell_size(struct kpool *pool, const void *cell);

/**
 * kpool_alloc_kept() - Allocate a cell that belongs to the pool, and outlives the caller.
 * @pool: The pool.
 * @size: As for kpool_alloc().
 *
 * It is an ordinary kept cell that nobody holds: it can be looked up, held, made
 * the root and swept. Once this has returned, no kill frees it. Most calls do not
 * enter the kernel. If @size is a multiple of 32 or 64, so is the address.
 *
 * Return: As kpool_alloc().
 */
void *kpool_alloc_kept(struct kpool *pool, size_t size);

/**
 * kpool_free_kept() - Stop keeping a cell. It is freed once nobody holds it.
 * @pool: The pool. Any writer may free any kept cell.
 * @cell: The cell, or NULL.
 *
 * Once this has returned, no kill undoes it. Most calls do not enter the kernel,
 * which checks them a moment later: a free of the root, or of anything that is not
 * a kept cell by then, changes nothing, and counts among the bad_frees of
 * /proc/kpool/stats. Freeing a cell twice is a use after free.
 *
 * Return: 0; or -EINVAL, or -EBUSY for the root, if the mistake shows at once.
 */
int kpool_free_kept(struct kpool *pool, void *cell);

/**
 * kpool_share() - Turn a private cell into a shared one, held once by this handle.
 * @pool: The pool.
 * @cell: The cell. From now on it is dropped, and never freed.
 * @flags: 0, or KPOOL_SHARE_KEEP to kpool_keep() it in the same step.
 * @ref: Receives the reference.
 *
 * A shared cell lives while any handle holds it or the pool keeps it.
 *
 * Return: 0; or -EINVAL, -EDQUOT or -ENOMEM, and then the cell is as it was.
 */
int kpool_share(struct kpool *pool, void *cell, unsigned int flags, struct kpool_ref *ref);

/**
 * kpool_hold() - Keep a shared cell alive until it is dropped or the handle goes.
 * @pool: The pool. A read-only handle will do.
 * @ref: The cell. Its size is written here, and can be trusted whoever sent @ref.
 *
 * Holds are counted: drop a cell as often as it was held.
 *
 * Return: The cell; or NULL with ESTALE if it has been freed, EDQUOT, EOVERFLOW or
 * ENOMEM.
 */
void *kpool_hold(struct kpool *pool, struct kpool_ref *ref);

/**
 * kpool_drop() - Give up one hold. The last frees a cell that is not kept.
 * @pool: The pool.
 * @ref: The cell.
 *
 * Return: 0, -ESTALE, or -ENOLCK if this handle has no hold on the cell.
 */
int kpool_drop(struct kpool *pool, const struct kpool_ref *ref);

/**
 * kpool_hold_bulk() - kpool_hold() for each entry, stopping at the first bad one.
 * @pool: The pool.
 * @count: Entries.
 * @refs: The cells.
 * @done: Receives the number of entries that are now held. May be NULL.
 *
 * Return: 0, or the bad entry's negative errno.
 */
int kpool_hold_bulk(struct kpool *pool, size_t count, struct kpool_ref *refs, size_t *done);

/**
 * kpool_drop_bulk() - kpool_drop() for each entry, stopping at the first bad one.
 * @pool: The pool.
 * @count: Entries.
 * @refs: The cells.
 * @done: Receives the number of entries dropped. May be NULL.
 *
 * Return: 0, or the bad entry's negative errno.
 */
int kpool_drop_bulk(struct kpool *pool, size_t count, const struct kpool_ref *refs, size_t *done);

/**
 * kpool_keep() - Let a shared cell outlive its holders.
 * @pool: The pool.
 * @ref: The cell. It stays until kpool_unkeep(), or a sweep finds it unmarked.
 *
 * Return: 0, also if it was kept already; or -ESTALE.
 */
int kpool_keep(struct kpool *pool, const struct kpool_ref *ref);

/**
 * kpool_unkeep() - Stop keeping a cell. It is freed once nobody holds it.
 * @pool: The pool.
 * @ref: The cell.
 *
 * Return: 0, -ESTALE, or -EBUSY for the root.
 */
int kpool_unkeep(struct kpool *pool, const struct kpool_ref *ref);

/**
 * kpool_lookup() - Get the reference of a kept cell from its address.
 * @pool: The pool.
 * @cell: The cell.
 * @flags: 0, or KPOOL_LOOKUP_HOLD to hold it in the same step.
 * @ref: Receives the reference.
 *
 * Return: 0; -ESTALE if no kept cell starts there; -ENOMEM if there is no room for
 * its first ticket; or an error of kpool_hold().
 */
int kpool_lookup(struct kpool *pool, const void *cell, unsigned int flags, struct kpool_ref *ref);

/**
 * kpool_export() - Make a dma-buf of a cell, for a device's driver to import.
 * @pool: The pool. A read-only handle will do, and gets a read-only dma-buf.
 * @ref: A shared cell, or a message that has not been released. It must be whole
 *	pages, as kpool_alloc_aligned() gives for a multiple of the page size.
 * @flags: 0 or KPOOL_EXPORT_READ_ONLY.
 *
 * The dma-buf holds the cell and keeps the heap, even after this process has gone.
 * Until then the cell counts once more against the handle's hold cap.
 *
 * Return: A close-on-exec descriptor, which the caller closes; -EINVAL, -ESTALE,
 * -EDQUOT, -EHWPOISON, -EMFILE or -ENOMEM; or -EOPNOTSUPP if the kernel has no dma-buf.
 */
int kpool_export(struct kpool *pool, const struct kpool_ref *ref, unsigned int flags);

/**
 * kpool_get_root() - Read the root, where newcomers find the shared structure.
 * @heap: The handle.
 * @root: Receives it. Its offset is 0 if there is none.
 *
 * Return: 0 or a negative errno.
 */
int kpool_get_root(struct kpool *heap, struct kpool_ref *root);

/**
 * kpool_set_root() - Compare and swap the root.
 * @heap: The handle.
 * @expected: The root to replace, zeroed for none. If the root is another, that
 *	one is written here.
 * @root: The new root, zeroed for none. In a pool it becomes kept and survives
 *	sweeps. In an arena it is any offset, with ticket 0.
 *
 * Return: 0, -EAGAIN if the root was not the one expected, -ESTALE or -EINVAL.
 */
int kpool_set_root(struct kpool *heap, struct kpool_ref *expected, const struct kpool_ref *root);

/**
 * kpool_gc_begin() - Start a collection cycle, which goes with this handle.
 * @pool: The pool.
 *
 * Return: 0, or -EBUSY if a cycle is running.
 */
int kpool_gc_begin(struct kpool *pool);

/**
 * kpool_gc_mark() - Spare cells from the sweep. Any writer may mark.
 * @pool: The pool.
 * @count: Entries.
 * @offsets: The cells' offsets, as a shared structure stores them. 0 is ignored.
 *
 * Return: The number of entries skipped because no shared cell starts there; or
 * -ESRCH if no cycle is running.
 */
ssize_t kpool_gc_mark(struct kpool *pool, size_t count, const uint64_t *offsets);

/**
 * kpool_gc_sweep() - End this handle's cycle, and free what it found unreachable.
 * @pool: The pool.
 * @bytes: Receives the size of the cells freed. May be NULL.
 *
 * Frees each cell that has been kept since before the cycle began, and at no
 * moment of it was marked, held, kept anew or the root.
 *
 * Return: The number of cells freed, or -ESRCH.
 */
ssize_t kpool_gc_sweep(struct kpool *pool, uint64_t *bytes);

/**
 * kpool_gc_abort() - End this handle's cycle, and free nothing.
 * @pool: The pool.
 *
 * Return: 0 or -ESRCH.
 */
int kpool_gc_abort(struct kpool *pool);

/**
 * DOC: Channels
 *
 * A channel gives cells away. It has a name within its pool, and lasts while it
 * has an end: a sender or a subscriber. Each message goes to all who are subscribed
 * when it is sent, and all see the messages in the same order. A message outlives its
 * sender, and no sweep frees it. It is freed when each subscriber has released it or gone.
 *
 * A subscriber is full when its waiting and unreleased messages reach its depth,
 * its bytes or its handle's hold cap. A sender then waits, unless it is lossy.
 *
 * A timeout of 0 never waits (-EAGAIN), -1 waits for ever, and expiry is
 * -ETIMEDOUT. A signal's handler ends a wait (-EINTR), even with SA_RESTART.
 *
 * An end is for one thread at a time. Once its handle is closed, and in the child of
 * a fork(2), calls on it give -EBADF, but kpool_channel_close() still frees it. A call
 * that is meant for the other kind of end gives -EBADF too.
 */

struct kpool_channel;

/**
 * struct kpool_channel_options - How an end is opened. Zero is the default, but for @size.
 * @size: sizeof(struct kpool_channel_options).
 * @flags: For a sender, KPOOL_CHANNEL_LOSSY: it never waits. It replaces a full
 *	subscriber's oldest waiting messages, or skips it if that would not make room.
 *	The messages of a sender that is not lossy are never replaced.
 * @depth: The most waiting and unreleased messages that a subscriber may have, up
 *	to 4096. A subscriber sets its own bound, by default 256. A sender may set
 *	one on all of its subscribers.
 * @subscribers: For a sender: the most that the channel may have, up to 1024.
 * @bytes: As @depth, for the sum of the cells' sizes. Default: no bound.
 */
struct kpool_channel_options {
	uint32_t size;
	uint32_t flags;
	uint32_t depth;
	uint32_t subscribers;
	uint64_t bytes;
};

/**
 * struct kpool_message - A message that has been received, and is to be released.
 * @data: The cell.
 * @length: What the sender gave. The kernel has checked that the cell holds that much.
 * @ref: To use the cell after the release, give this to kpool_hold() before it.
 * @missed: Messages that lossy senders replaced or skipped just before this one.
 * @id: For kpool_channel_release().
 */
struct kpool_message {
	const void *data;
	size_t length;
	struct kpool_ref ref;
	uint64_t missed;
	uint64_t id;
};

/**
 * kpool_channel_open() - Open a sender's end, creating the channel if need be.
 * @channel: Receives the end, or NULL on failure.
 * @pool: The pool.
 * @name: 1 to 31 characters of [A-Za-z0-9._-].
 * @options: NULL for the defaults.
 *
 * Return: 0; -EUSERS if the pool has 1024 other channels, or this one has 1024
 * senders, or more subscribers than @options allows; -EINVAL, -EOPNOTSUPP or -E2BIG
 * for a bad name or options; -EMFILE or -ENOMEM.
 */
int kpool_channel_open(struct kpool_channel **channel, struct kpool *pool, const char *name,
		       const struct kpool_channel_options *options);

/**
 * kpool_channel_subscribe() - Open a receiver's end, creating the channel if need be.
 * @channel: Receives the end, or NULL on failure.
 * @pool: The pool. A read-only handle will do.
 * @name: As for kpool_channel_open().
 * @options: NULL for the defaults.
 *
 * Return: As kpool_channel_open(); -EUSERS if the channel has all that it may.
 */
int kpool_channel_subscribe(struct kpool_channel **channel, struct kpool *pool, const char *name,
			    const struct kpool_channel_options *options);

/**
 * kpool_channel_send() - Give a private cell to the channel's subscribers.
 * @channel: A sender's end.
 * @cell: A cell of its handle. Once it is sent, neither touch nor free it.
 * @length: The bytes of it that matter.
 * @timeout_ms: How long to wait for a full subscriber.
 *
 * Return: The number of subscribers reached; with none, the cell has been freed.
 * On failure nobody has it but the caller: -EAGAIN, -ETIMEDOUT or -EINTR; -EINVAL
 * for a bad cell or length; -EDQUOT if a sender that is not lossy would wait for
 * ever, as the cell alone is past a subscriber's bytes or hold cap.
 */
int kpool_channel_send(struct kpool_channel *channel, void *cell, size_t length, int timeout_ms);

/**
 * kpool_channel_send_bulk() - Send many cells in one system call, up to the first that fails.
 * @channel: A sender's end.
 * @count: Entries, at most 2^20.
 * @cells: The cells.
 * @lengths: Their lengths.
 * @timeout_ms: How long the whole call may wait.
 * @done: Receives the number sent. The others are still the caller's. May be NULL.
 *
 * Return: 0, or an error of kpool_channel_send().
 */
int kpool_channel_send_bulk(struct kpool_channel *channel, size_t count, void *const *cells,
			    const size_t *lengths, int timeout_ms, size_t *done);

/**
 * kpool_channel_receive() - Take the next message. If one waits, this makes no system call.
 * @channel: A subscriber's end.
 * @message: Receives it.
 * @timeout_ms: How long to wait for one.
 *
 * Return: 0, -EAGAIN, -ETIMEDOUT or -EINTR. When the last sender has gone and no
 * message waits, -EPIPE, once; the next call waits for a new sender.
 */
int kpool_channel_receive(struct kpool_channel *channel, struct kpool_message *message,
			  int timeout_ms);

/**
 * kpool_channel_release() - Finish with a message. Messages may be released in any order.
 * @channel: The end that received it.
 * @message: The message.
 *
 * It makes no system call, unless somebody is waiting for the room.
 *
 * Return: 0, or -EINVAL if this end does not have the message.
 */
int kpool_channel_release(struct kpool_channel *channel, const struct kpool_message *message);

/**
 * kpool_channel_fd() - Get an end's descriptor, for poll(2) and epoll(7).
 * @channel: The end, which still owns it, and knows it by its F_SETSIG setting.
 *
 * A subscriber's gives POLLIN while a receive would not wait, and a sender's
 * POLLOUT while no subscriber is full.
 *
 * Return: The descriptor, or -EBADF.
 */
int kpool_channel_fd(const struct kpool_channel *channel);

/**
 * kpool_channel_close() - Close an end, and release all of its messages.
 * @channel: The end, or NULL.
 */
void kpool_channel_close(struct kpool_channel *channel);

/**
 * kpool_arena_alloc_aligned() - kpool_arena_alloc() at a given alignment.
 * @arena: The arena.
 * @size: Bytes wanted.
 * @align: A power of two up to the page size.
 *
 * Return: As kpool_arena_alloc(); EINVAL for a bad alignment.
 */
void *kpool_arena_alloc_aligned(struct kpool *arena, size_t size, size_t align);

/**
 * kpool_arena_zalloc() - kpool_arena_alloc(), zeroed.
 * @arena: The arena.
 * @size: Bytes wanted.
 *
 * Return: As kpool_arena_alloc().
 */
void *kpool_arena_zalloc(struct kpool *arena, size_t size);

/**
 * kpool_arena_save() - Note the present point, for kpool_arena_rewind().
 * @arena: The arena.
 * @mark: Receives a mark, good until a reset or a rewind to an earlier one.
 *
 * The caller's lease ends here, which can waste the rest of it.
 *
 * Return: 0 or -ENOMEM.
 */
int kpool_arena_save(struct kpool *arena, uint64_t *mark);

/**
 * kpool_arena_rewind() - Free what was allocated since a save, and restore the root.
 * @arena: The arena. No other thread may be using this handle.
 * @mark: From kpool_arena_save().
 *
 * Return: 0, -ESTALE, or -EBUSY while another writable handle exists.
 */
int kpool_arena_rewind(struct kpool *arena, uint64_t mark);

/**
 * kpool_arena_reset() - Free everything, and clear the root.
 * @arena: The arena. No other thread may be using this handle.
 *
 * Return: 0, or -EBUSY while another writable handle exists.
 */
int kpool_arena_reset(struct kpool *arena);

/* Private from here to the next kernel-doc: what the inline calls read. */

/* The library also exports a copy of each such call, for other languages. */
#ifndef KPOOL__INLINE
#define KPOOL__INLINE static inline
#endif

#define KPOOL__LINE 64
#define KPOOL__THREADS 1024

/* The last @left bytes before @end are one thread's to hand out. @end starts a line. */
struct kpool__lease {
	size_t left;
	char *end;
	size_t taken;
} __attribute__((aligned(KPOOL__LINE)));

/* How a struct kpool begins. */
struct kpool__head {
	char *base;
	size_t window;
	struct kpool__lease leases[KPOOL__THREADS];
};

/* The distance of this thread's lease from the first, which is always empty. */
extern __thread size_t kpool__lease_offset __attribute__((tls_model("initial-exec")));

static inline struct kpool__lease *kpool__own_lease(struct kpool *arena)
{
	char *leases = (char *)((struct kpool__head *)(void *)arena)->leases;

	return (struct kpool__lease *)(void *)(leases + kpool__lease_offset);
}

static inline void *kpool__bump(struct kpool *arena, size_t size, size_t align)
{
	struct kpool__lease *lease = kpool__own_lease(arena);
	size_t left = lease->left & ~(align - 1);
	char *start;

	if (__builtin_expect(size - 1 >= left, 0))
		return kpool_arena_alloc_aligned(arena, size, align);
	start = lease->end - left;
	lease->left = left - size;
	/* There was room, so this is not NULL: the caller's test can go. */
	if (!start)
		__builtin_unreachable();
	return start;
}

/**
 * kpool_arena_alloc() - Allocate from an arena, 8-byte aligned.
 * @arena: The arena.
 * @size: From 1 byte to 1 GiB.
 *
 * The memory has no owner, and lasts until a rewind or reset.
 *
 * Return: The memory; or NULL with EINVAL for size 0, or ENOMEM.
 */
KPOOL__INLINE void *kpool_arena_alloc(struct kpool *arena, size_t size)
{
	return kpool__bump(arena, size, KPOOL_ARENA_ALIGN);
}

/**
 * kpool_arena_alloc_bytes() - kpool_arena_alloc() with no padding.
 * @arena: The arena.
 * @size: Bytes wanted.
 *
 * Return: As kpool_arena_alloc(), but at any address.
 */
KPOOL__INLINE void *kpool_arena_alloc_bytes(struct kpool *arena, size_t size)
{
	return kpool__bump(arena, size, 1);
}

/**
 * kpool_offset() - Convert a pointer to an offset, which every process understands.
 * @heap: The handle.
 * @pointer: Any address.
 *
 * Return: The offset; 0 for NULL, or an address outside the window.
 */
KPOOL__INLINE uint64_t kpool_offset(const struct kpool *heap, const void *pointer)
{
	const struct kpool__head *head = (const struct kpool__head *)(const void *)heap;
	uintptr_t offset = (uintptr_t)pointer - (uintptr_t)head->base;

	return offset < head->window ? offset : 0;
}

/**
 * kpool_pointer() - Convert an offset to a pointer in this process.
 * @heap: The handle.
 * @offset: Any offset. Touching one that is not allocated may raise SIGBUS.
 *
 * Return: The address; NULL for 0, or an offset outside the window.
 */
KPOOL__INLINE void *kpool_pointer(const struct kpool *heap, uint64_t offset)
{
	const struct kpool__head *head = (const struct kpool__head *)(const void *)heap;

	return offset && offset < head->window ? head->base + offset : NULL;
}

#ifdef __cplusplus
}
#endif

#endif /* KPOOL_H */
