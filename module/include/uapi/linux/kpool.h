/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/kpool: heaps that processes share, with the books kept in the kernel.
 * This header is the specification of the ABI.
 */
#ifndef _UAPI_LINUX_KPOOL_H
#define _UAPI_LINUX_KPOOL_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * DOC: Handles and heaps
 *
 * A heap is a pool or an arena. A handle is one open file. open(2) gives a
 * fresh handle, which KPOOL_IOC_OPEN binds to a heap for good. A handle goes
 * with its last descriptor, and takes its private cells, its holds and its
 * collection cycle with it. A heap, and its name, go with its last handle and
 * mapping, unless it is persistent. A mapping does not keep a handle alive.
 *
 * Memory that a departed handle could use is not handed out again while I/O or
 * a pipe still pins it. Its pinned pages are replaced, or else the dead cells on
 * them wait, and count as pinned. So pin only memory that stays allocated. A
 * driver's pool differs: it replaces no page, and no cell waits for the pins of
 * a read-only handle.
 *
 * A driver can create a pool too. Its name is root's, in the first IPC namespace, and
 * the driver may also hand out bound handles itself. The driver is one more owner of
 * private cells and ends, and may set a hold cap that no attaching handle exceeds.
 *
 * dup(2), fork(2) and SCM_RIGHTS share one handle. A child that wants its own
 * calls KPOOL_IOC_NEW_HANDLE on the inherited descriptor and closes that; the
 * mappings it inherited stay good.
 *
 * A handle is read-only if it was asked to be, or if the device was opened
 * O_RDONLY. It can map for reading, hold, drop, look up, subscribe, export for
 * reading, read the root and the figures, check, and make further read-only handles.
 * Its holds, ends and handles are charged to the heap. A hold cap bounds the cells
 * that it keeps alive, so give one to a reader that is not trusted.
 */

/**
 * DOC: The window
 *
 * Memory is named by its offset in the heap's window, whose size is fixed at
 * creation. Offset 0 is null. mmap(2) any part of the window, with MAP_SHARED,
 * any number of times. Allocated memory can always be touched; an offset with
 * no page behind it gives SIGBUS. Pages arrive zeroed, but memory that is
 * allocated a second time may hold what this heap's users left in it.
 *
 * mmap(2) fails with EINVAL for MAP_PRIVATE or a range past the window, EBADFD
 * on a fresh handle, and EACCES for PROT_EXEC, or PROT_WRITE on a read-only
 * handle. mprotect(2) can add neither. Under the READ_IMPLIES_EXEC personality
 * PROT_EXEC is ignored instead. A mapping is dumped, locked and inherited as a
 * memfd's is, except that a core dump leaves out one with no page behind it.
 * /proc/PID/maps calls it "/kpool:ID:NAME (deleted)".
 *
 * A page with a memory error gives SIGBUS to those who have memory on it, and is
 * not handed out again.
 */

/**
 * struct kpool_status - A page that any bound handle can map, for reading only.
 * @damaged: 0, until the heap loses a page to a memory error; then all ones, for
 *	good. From then on a library must not hand out freed cells that it caches.
 *
 * It is one page at KPOOL_STATUS_OFFSET() of the window's size, and keeps the
 * heap alive as any mapping does.
 */
struct kpool_status {
	__aligned_u64 damaged;
};

#define KPOOL_STATUS_OFFSET(window) (2 * (__u64)(window))

/**
 * DOC: Calls and errors
 *
 * Every ioctl takes a pointer to a struct whose first field, size, is the
 * struct's size as the caller knows it. A longer struct is accepted if the
 * bytes this kernel does not know are zero. The layout is the same for 32-bit
 * and 64-bit programs. Arguments may lie in the window. An ioctl returns 0, or
 * fails with nothing changed and its outputs undefined, except as noted.
 *
 * Array calls work through their entries in order and stop at the first that
 * fails. The call then fails with that entry's errno; the entries before it
 * have taken effect, and the field done counts them. done is not written if the
 * struct itself or the handle is refused, so set it to 0 first.
 *
 * Free, drop, sweep and grow cannot be undone. If the struct becomes unwritable
 * while one is running, the call gives EFAULT and has still taken effect.
 *
 * Each errno has one meaning:
 *
 * - ENOTTY: no such ioctl.
 * - EBADF: the descriptor is not an open end of this handle, of the kind needed.
 * - EFAULT: an argument cannot be read, or a reply cannot be written.
 * - E2BIG: the struct is longer than a page, or has unknown bytes that are not 0.
 * - EOPNOTSUPP: an unknown flag, or a reserved field that is not 0.
 * - EINVAL: a value that cannot be right: a short struct, size 0, a bad name,
 *   alignment or count, an offset that is not the start of a live cell.
 * - EBADFD: the handle is fresh and must be bound, or the reverse.
 * - EMEDIUMTYPE: the heap is a pool and must be an arena, or the reverse.
 * - EROFS: the handle is read-only.
 * - ENOMEM: past KPOOL_ALLOC_MAX, the heap's limit, the user's or the machine's
 *   cap or the creator's memory cgroup; or no memory, or no gap in the window.
 *   KPOOL_IOC_REFUSAL says which.
 * - EMFILE: too many handles for this user (open(2) too), or descriptors.
 * - ENOENT: no such heap.
 * - EEXIST: the name is taken.
 * - EACCES: the heap's mode does not admit the caller.
 * - EPERM: the cell, group, owner or cap is not the caller's to use or change.
 * - ESTALE: the reference or mark names something that is gone, or never was.
 * - ENOLCK: the handle has no hold on the cell.
 * - EDQUOT: past the handle's hold cap, or more than a subscriber may ever have.
 * - EOVERFLOW: the handle holds the cell 2^32 - 1 times already.
 * - ENOSPC: the cell cannot grow where it lies.
 * - EBUSY: something is in the way: a cycle, another writer, the root, or
 *   memory that is in use.
 * - ESRCH: no such collection cycle is running.
 * - EAGAIN: not as things stand: the root is another, or the call would wait.
 * - ETIMEDOUT: the call has waited for as long as it might.
 * - EUSERS: too many channels in the heap, or senders or subscribers on the channel.
 * - EHWPOISON: the cell lies on a page with a memory error.
 * - EUCLEAN: the heap's books are inconsistent.
 * - EINTR: the caller is being killed, or a signal's handler has ended a wait.
 *
 * The ioctl number is checked first, then the handle's state, its heap's kind
 * and its right to write, and then the struct.
 */

#define KPOOL_DEVICE		"/dev/kpool"
/* The longest name, without its NUL. */
#define KPOOL_NAME_MAX		31
/* The largest allocation, reserve, chunk or block: 1 GiB. */
#define KPOOL_ALLOC_MAX		0x40000000ULL
/* The most entries in one array call. 0 entries succeed. */
#define KPOOL_ARRAY_MAX		0x100000U
/* A pool's cells are aligned to this, and their sizes are multiples of it. */
#define KPOOL_CELL_ALIGN	16
/* The default alignment in an arena. */
#define KPOOL_ARENA_ALIGN	8

#define KPOOL_KIND_ANY		0
#define KPOOL_KIND_POOL		1
#define KPOOL_KIND_ARENA	2

#define KPOOL_IOC_TYPE		0xBB

/**
 * struct kpool_ioc_plain - The argument of ioctls that need none.
 * @size: sizeof(struct kpool_ioc_plain)
 * @flags: Must be 0.
 */
struct kpool_ioc_plain {
	__u32 size;
	__u32 flags;
};

#define KPOOL_OPEN_CREATE	0x01U
#define KPOOL_OPEN_ATTACH	0x02U
#define KPOOL_OPEN_READ_ONLY	0x04U
#define KPOOL_OPEN_OWNER	0x08U
#define KPOOL_OPEN_GROUP	0x10U
#define KPOOL_OPEN_PERSIST	0x20U

/**
 * struct kpool_ioc_open - KPOOL_IOC_OPEN: bind a fresh handle to a heap.
 * @size: sizeof(struct kpool_ioc_open)
 * @flags: KPOOL_OPEN_CREATE (EEXIST if the name is taken), KPOOL_OPEN_ATTACH
 *	(ENOENT if it is not), or both, for whichever applies, atomically.
 *	KPOOL_OPEN_READ_ONLY, which does not go with CREATE (EROFS).
 *	KPOOL_OPEN_OWNER and KPOOL_OPEN_GROUP say that those fields are set.
 *	KPOOL_OPEN_PERSIST, which needs CREATE and a name (EINVAL): if this call
 *	creates the heap, it stays, and keeps the module loaded, until it is unlinked.
 * @name: Up to 31 characters of [A-Za-z0-9._-], and a NUL. Each user has names
 *	of their own in each IPC namespace. The empty name, with CREATE alone,
 *	makes an anonymous heap.
 * @kind: In: KPOOL_KIND_POOL or KPOOL_KIND_ARENA; with ATTACH alone,
 *	KPOOL_KIND_ANY too. Out: the heap's.
 * @owner: The user whose name it is. Default: the caller's effective user, who
 *	is the only one allowed with CREATE (EPERM).
 * @group: Creation: the group that @mode speaks of; one of the caller's, unless
 *	it has CAP_CHOWN (EPERM). Default: the caller's effective group.
 * @mode: Creation: bits of 0666, as for a file. A read-only handle needs the
 *	read bit and a writable one both. The owner and CAP_IPC_OWNER can always
 *	attach, so 0 is the same as 0600. The umask does not apply.
 * @limit: Creation: the most bytes the heap may use, metadata included. The
 *	module's heap_limit is the default, and a larger value is lowered to it.
 *	For a 32-bit caller the default is at most 128 MiB.
 * @reserve: Creation: bytes backed at once and kept to the end; at most the
 *	limit and KPOOL_ALLOC_MAX. It is lowered to leave room for metadata, and
 *	its unused pages are traded for a request that would otherwise be refused.
 * @chunk_size: Creation: the size that the heap grows by, from a page to
 *	KPOOL_ALLOC_MAX. Default: it rises as the heap grows.
 * @hold_cap: As in &struct kpool_ioc_new_handle.
 * @id: Out: the heap's number in /proc/kpool.
 * @window: Out: the window's size: four times the limit, rounded up to 2 MiB.
 * @created: Out: 1 if this call created the heap, else 0.
 * @reserved: Must be 0.
 *
 * All of a heap's memory and metadata, whoever causes it, is charged to its
 * creator's user and memory cgroup. But if that cgroup has been removed, or an
 * outsider would take it past its memory.high, the caller's own cgroup pays.
 */
struct kpool_ioc_open {
	__u32 size;
	__u32 flags;
	char name[KPOOL_NAME_MAX + 1];
	__u32 kind;
	__u32 owner;
	__u32 group;
	__u32 mode;
	__aligned_u64 limit;
	__aligned_u64 reserve;
	__aligned_u64 chunk_size;
	__aligned_u64 hold_cap;
	__aligned_u64 id;
	__aligned_u64 window;
	__u32 created;
	__u32 reserved;
};

#define KPOOL_IOC_OPEN		_IO(KPOOL_IOC_TYPE, 0x00)

#define KPOOL_HANDLE_READ_ONLY	0x01U

/**
 * struct kpool_ioc_new_handle - KPOOL_IOC_NEW_HANDLE: another handle on this heap.
 * @size: sizeof(struct kpool_ioc_new_handle)
 * @flags: KPOOL_HANDLE_READ_ONLY. A read-only handle must give it (EROFS).
 * @hold_cap: The most bytes that the new handle, and all handles made from it,
 *	may hold between them; 0 for no cap. A handle under a cap must give 0
 *	(EPERM), and the new handle shares that cap.
 * @fd: Out: the new handle's descriptor, close-on-exec.
 * @reserved: Must be 0.
 */
struct kpool_ioc_new_handle {
	__u32 size;
	__u32 flags;
	__aligned_u64 hold_cap;
	__s32 fd;
	__u32 reserved;
};

#define KPOOL_IOC_NEW_HANDLE	_IO(KPOOL_IOC_TYPE, 0x01)

/**
 * struct kpool_ioc_info - KPOOL_IOC_INFO: the heap's and the handle's figures.
 * @size: sizeof(struct kpool_ioc_info)
 * @flags: Must be 0. All other fields are outputs, exact while the heap is at rest.
 * @name: The heap's name; empty if it is anonymous.
 * @kind: KPOOL_KIND_POOL or KPOOL_KIND_ARENA.
 * @owner: The creator's user.
 * @group: The heap's group.
 * @mode: The heap's mode, which includes 0600.
 * @handle_flags: KPOOL_HANDLE_READ_ONLY, if this handle is.
 * @handles: Handles on the heap.
 * @id: The heap's number in /proc/kpool.
 * @window: The window's size.
 * @limit: The bound on @usage.
 * @usage: Bytes held from the system, metadata and @pinned included.
 * @in_use: Bytes allocated, with their rounding and padding.
 * @peak: The highest @usage so far.
 * @pinned: Bytes that nobody has any more, but that something such as I/O still
 *	pins. Dead cells that wait for this count in @in_use and @cells too.
 * @chunks: Chunks of a pool, or blocks of an arena.
 * @cells: Live cells, private and shared. 0 in an arena.
 * @failures: Allocations refused for want of memory.
 * @shared_cells: Shared cells, kept ones included.
 * @shared_bytes: Their sizes, summed.
 * @kept_cells: Kept cells.
 * @kept_bytes: Their sizes, summed.
 * @generation: Resets and rewinds of an arena so far. Memory leased under an
 *	earlier generation may have been taken back.
 * @private_cells: This handle's private cells.
 * @private_bytes: Their sizes, summed.
 * @held_cells: Cells this handle holds, each counted once.
 * @held_bytes: Their sizes, summed.
 * @hold_cap: The cap this handle is under, or 0.
 * @room: About how many more bytes the heap may take from the system, under its
 *	limit and its creator's cap. Caches can drain when it is low.
 */
struct kpool_ioc_info {
	__u32 size;
	__u32 flags;
	char name[KPOOL_NAME_MAX + 1];
	__u32 kind;
	__u32 owner;
	__u32 group;
	__u32 mode;
	__u32 handle_flags;
	__u32 handles;
	__aligned_u64 id;
	__aligned_u64 window;
	__aligned_u64 limit;
	__aligned_u64 usage;
	__aligned_u64 in_use;
	__aligned_u64 peak;
	__aligned_u64 pinned;
	__aligned_u64 chunks;
	__aligned_u64 cells;
	__aligned_u64 failures;
	__aligned_u64 shared_cells;
	__aligned_u64 shared_bytes;
	__aligned_u64 kept_cells;
	__aligned_u64 kept_bytes;
	__aligned_u64 generation;
	__aligned_u64 private_cells;
	__aligned_u64 private_bytes;
	__aligned_u64 held_cells;
	__aligned_u64 held_bytes;
	__aligned_u64 hold_cap;
	__aligned_u64 room;
};

#define KPOOL_IOC_INFO		_IO(KPOOL_IOC_TYPE, 0x02)

/**
 * struct kpool_ioc_check - KPOOL_IOC_CHECK: verify a heap's books (EUCLEAN).
 * @size: sizeof(struct kpool_ioc_check)
 * @flags: Must be 0.
 * @id: 0 for the handle's own heap. Otherwise a heap that the caller can see in
 *	/proc/kpool/pools (ENOENT), and then the handle may be fresh.
 *
 * Others may go on using the heap, but only a heap at rest is checked in full.
 */
struct kpool_ioc_check {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
};

#define KPOOL_IOC_CHECK		_IO(KPOOL_IOC_TYPE, 0x03)

/*
 * Writers; &struct kpool_ioc_plain. Returns a pool's empty pages, and released
 * pages that are no longer pinned, to the system.
 */
#define KPOOL_IOC_TRIM		_IO(KPOOL_IOC_TYPE, 0x04)

#define KPOOL_ALLOC_TENTATIVE	0x0100U

/**
 * struct kpool_ioc_alloc - KPOOL_IOC_ALLOC: allocate once. Writers.
 * @size: sizeof(struct kpool_ioc_alloc)
 * @flags: KPOOL_ALLOC_TENTATIVE if the caller has another way to try, so that a
 *	refusal does not count among the heap's failures.
 * @align: A power of two up to the page size, or 0 for the default. In an
 *	arena, 1 packs.
 * @bytes: In: the size wanted, not 0. Out: the size granted, which in a pool
 *	may be more.
 * @offset: Out: the memory.
 *
 * In a pool the cell is private to the handle. Arena memory has no owner, and
 * lasts until a rewind or reset. A reply that faults leaves nothing allocated,
 * unless, in an arena, another thread has allocated or saved meanwhile.
 */
struct kpool_ioc_alloc {
	__u32 size;
	__u32 flags;
	__aligned_u64 align;
	__aligned_u64 bytes;
	__aligned_u64 offset;
};

#define KPOOL_IOC_ALLOC		_IO(KPOOL_IOC_TYPE, 0x05)

/**
 * struct kpool_ioc_free - KPOOL_IOC_FREE: free one private cell. Pools, writers.
 * @size: sizeof(struct kpool_ioc_free)
 * @flags: Must be 0.
 * @offset: The cell. 0 is ignored. EINVAL if no live cell starts there; EPERM if
 *	it is shared or another handle's.
 */
struct kpool_ioc_free {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
};

#define KPOOL_IOC_FREE		_IO(KPOOL_IOC_TYPE, 0x06)

/**
 * struct kpool_ioc_alloc_array - KPOOL_IOC_ALLOC_ARRAY: KPOOL_IOC_ALLOC, many times.
 * @size: sizeof(struct kpool_ioc_alloc_array)
 * @flags: As in &struct kpool_ioc_alloc.
 * @count: Entries.
 * @done: Out: entries allocated. After a fault too, no others are.
 * @offsets: The address of @count __u64, which receive the offsets.
 * @sizes: 0, or the address of @count __u64: in, the sizes wanted; out, granted.
 * @bytes: Without @sizes: in, the size wanted of every entry; out, if any was
 *	allocated, the size granted to each. With @sizes it must be 0.
 * @align: For every entry.
 */
struct kpool_ioc_alloc_array {
	__u32 size;
	__u32 flags;
	__u32 count;
	__u32 done;
	__aligned_u64 offsets;
	__aligned_u64 sizes;
	__aligned_u64 bytes;
	__aligned_u64 align;
};

#define KPOOL_IOC_ALLOC_ARRAY	_IO(KPOOL_IOC_TYPE, 0x07)

/**
 * struct kpool_ioc_array - The argument of the free, hold and drop arrays.
 * @size: sizeof(struct kpool_ioc_array)
 * @flags: Must be 0.
 * @count: Entries.
 * @done: Out: entries that took effect.
 * @entries: The address of the first.
 */
struct kpool_ioc_array {
	__u32 size;
	__u32 flags;
	__u32 count;
	__u32 done;
	__aligned_u64 entries;
};

/* KPOOL_IOC_FREE for each entry, a __u64 offset. */
#define KPOOL_IOC_FREE_ARRAY	_IO(KPOOL_IOC_TYPE, 0x08)

/**
 * struct kpool_ioc_ref - A reference to a shared cell.
 * @offset: The cell.
 * @ticket: Not 0, and never used again in this heap.
 * @bytes: The cell's size. Always an output; its value on entry is ignored.
 *
 * A shared cell lives while a handle holds it or the pool keeps it. From then
 * on its references give ESTALE, whatever lies at the offset.
 */
struct kpool_ioc_ref {
	__aligned_u64 offset;
	__aligned_u64 ticket;
	__aligned_u64 bytes;
};

/**
 * struct kpool_ioc_cell - The argument of the calls on one cell. Pools.
 * @size: sizeof(struct kpool_ioc_cell)
 * @flags: 0, or those the ioctl names.
 * @ref: The cell.
 */
struct kpool_ioc_cell {
	__u32 size;
	__u32 flags;
	struct kpool_ioc_ref ref;
};

/*
 * &struct kpool_ioc_cell: from ref.offset to ref.bytes, for a cell that is
 * shared, or private to this handle (EPERM). EINVAL if there is none.
 */
#define KPOOL_IOC_CELL_SIZE	_IO(KPOOL_IOC_TYPE, 0x09)

/*
 * Writers; &struct kpool_ioc_cell. Turns the private cell at ref.offset into a
 * shared one, gives this handle the first hold, and fills in ref. EINVAL and
 * EPERM as for KPOOL_IOC_FREE, but offset 0 is EINVAL; EDQUOT; ENOMEM.
 */
#define KPOOL_IOC_SHARE		_IO(KPOOL_IOC_TYPE, 0x0a)
#define KPOOL_SHARE_KEEP	0x01U	/* and keep it */

/*
 * Pools; &struct kpool_ioc_array of &struct kpool_ioc_ref. Holds are counted: a
 * handle drops a cell as often as it held it. Hold writes each entry's bytes.
 * Hold: ESTALE, EDQUOT, EOVERFLOW, ENOMEM. Drop: ESTALE, ENOLCK.
 */
#define KPOOL_IOC_HOLD		_IO(KPOOL_IOC_TYPE, 0x0b)
#define KPOOL_IOC_DROP		_IO(KPOOL_IOC_TYPE, 0x0c)

/*
 * Writers; &struct kpool_ioc_cell, by reference (ESTALE); no output. Keeping is
 * not counted, and either call may be repeated. Unkeep frees a cell that nobody
 * holds, and refuses the root (EBUSY).
 */
#define KPOOL_IOC_KEEP		_IO(KPOOL_IOC_TYPE, 0x0d)
#define KPOOL_IOC_UNKEEP	_IO(KPOOL_IOC_TYPE, 0x0e)

/*
 * &struct kpool_ioc_cell: fills in ref for the kept cell at ref.offset, so that
 * a shared structure can store plain offsets. ESTALE if none is kept there.
 * ENOMEM if the cell has no ticket yet, and there is no room for its record.
 */
#define KPOOL_IOC_LOOKUP	_IO(KPOOL_IOC_TYPE, 0x0f)
#define KPOOL_LOOKUP_HOLD	0x01U	/* and hold it, in the same step */

/**
 * struct kpool_ioc_root - KPOOL_IOC_GET_ROOT, and for writers KPOOL_IOC_SET_ROOT.
 * @size: sizeof(struct kpool_ioc_root)
 * @flags: Must be 0.
 * @root: Get: out, the root. Set: in, the root expected; if its offset or ticket
 *	differs, the call fails with EAGAIN and writes the present root here.
 * @new_root: Set: the new root. Get: ignored.
 *
 * No root is offset 0 with ticket 0. In a pool the root is a reference (ESTALE).
 * It becomes kept, and survives sweeps; the former root stays an ordinary kept
 * cell. In an arena it is any offset in the window, with ticket 0 (EINVAL).
 */
struct kpool_ioc_root {
	__u32 size;
	__u32 flags;
	struct kpool_ioc_ref root;
	struct kpool_ioc_ref new_root;
};

#define KPOOL_IOC_GET_ROOT	_IO(KPOOL_IOC_TYPE, 0x10)
#define KPOOL_IOC_SET_ROOT	_IO(KPOOL_IOC_TYPE, 0x11)

/*
 * Pools, writers; &struct kpool_ioc_plain. Begin starts a collection cycle that
 * belongs to this handle; EBUSY if one is running, whoever's it is. Abort ends
 * this handle's cycle (ESRCH) and frees nothing.
 */
#define KPOOL_IOC_GC_BEGIN	_IO(KPOOL_IOC_TYPE, 0x12)
#define KPOOL_IOC_GC_ABORT	_IO(KPOOL_IOC_TYPE, 0x13)

/**
 * struct kpool_ioc_gc_mark - KPOOL_IOC_GC_MARK: spare cells from the sweep.
 * @size: sizeof(struct kpool_ioc_gc_mark)
 * @flags: Must be 0.
 * @count: Entries.
 * @done: Out: entries dealt with, stale ones included.
 * @offsets: The address of @count __u64.
 * @stale: Out: entries skipped because no shared cell starts there. Entries
 *	that are 0 are skipped and not counted.
 *
 * Any writer of the pool may mark while a cycle is running (ESRCH).
 */
struct kpool_ioc_gc_mark {
	__u32 size;
	__u32 flags;
	__u32 count;
	__u32 done;
	__aligned_u64 offsets;
	__aligned_u64 stale;
};

#define KPOOL_IOC_GC_MARK	_IO(KPOOL_IOC_TYPE, 0x14)

/**
 * struct kpool_ioc_gc_sweep - KPOOL_IOC_GC_SWEEP: end this handle's cycle (ESRCH).
 * @size: sizeof(struct kpool_ioc_gc_sweep)
 * @flags: Must be 0.
 * @cells: Out: cells freed.
 * @bytes: Out: their sizes, summed.
 *
 * Frees each cell that has been kept since before the cycle began, and at no
 * moment of the cycle was marked, held, kept anew or the root.
 */
struct kpool_ioc_gc_sweep {
	__u32 size;
	__u32 flags;
	__aligned_u64 cells;
	__aligned_u64 bytes;
};

#define KPOOL_IOC_GC_SWEEP	_IO(KPOOL_IOC_TYPE, 0x15)

/**
 * struct kpool_ioc_mark - KPOOL_IOC_SAVE and KPOOL_IOC_REWIND. Arenas, writers.
 * @size: sizeof(struct kpool_ioc_mark)
 * @flags: Must be 0.
 * @mark: Save: out, never 0. Rewind: in.
 *
 * Rewind frees what was allocated since the save, and puts the root back as it
 * was then. A mark can be used again and again, until a reset or a rewind to an
 * earlier mark (ESTALE). Until then it takes a few bytes of the limit. Two saves
 * with no change between them give the same mark.
 *
 * Rewind and reset give EBUSY while another writable handle exists. So the only
 * leased blocks they can take back are the caller's own: a library that bumps
 * through leases drops them whenever it saves, rewinds or resets.
 */
struct kpool_ioc_mark {
	__u32 size;
	__u32 flags;
	__aligned_u64 mark;
};

#define KPOOL_IOC_SAVE		_IO(KPOOL_IOC_TYPE, 0x16)
#define KPOOL_IOC_REWIND	_IO(KPOOL_IOC_TYPE, 0x17)

/*
 * Arenas, writers; &struct kpool_ioc_plain. Frees everything and clears the root
 * and the marks. Up to 1 MiB of blocks, and the reserve, stay backed.
 */
#define KPOOL_IOC_RESET		_IO(KPOOL_IOC_TYPE, 0x18)

/*
 * Pools, writers; &struct kpool_ioc_cell. Makes the private cell at ref.offset
 * at least ref.bytes long where it lies, and writes its new size to ref.bytes.
 * A cell never shrinks. ENOSPC if the cell would have to move, for whatever
 * reason; that does not count among the heap's failures. EINVAL for size 0, and
 * EINVAL and EPERM as for KPOOL_IOC_SHARE.
 */
#define KPOOL_IOC_GROW		_IO(KPOOL_IOC_TYPE, 0x19)

/**
 * DOC: The journal
 *
 * A pool's writer can do KPOOL_IOC_KEEP_PRIVATE and KPOOL_IOC_FREE_KEPT with no
 * system call, by writing them in its journal. That is one page, which the handle
 * maps at KPOOL_JOURNAL_OFFSET() of the window's size once it has called
 * KPOOL_IOC_JOURNAL. It counts against the heap's limit until the handle and those
 * mappings have gone. fork(2) leaves it out of the child.
 *
 * The first KPOOL_JOURNAL_BYTES are a ring of __u64 slots. Positions count up from
 * 0, and each lies in the slot of its remainder. A slot that awaits a position holds
 * KPOOL_JOURNAL_EMPTY() of it. To append, swap that value atomically, at the first
 * position that is not filled, for the sum of KPOOL_JOURNAL_LAP() of the position,
 * the cell's offset, and KPOOL_JOURNAL_KEEP or KPOOL_JOURNAL_FREE. If the slot still
 * has a word of the lap before, the journal is full.
 *
 * The kernel replays the words in order, up to the first empty slot, and makes each
 * slot await its next lap. A word with the wrong lap, or whose ioctl would fail,
 * changes nothing, and counts among the bad frees in /proc/kpool/stats. A journal
 * is replayed:
 *
 * - at KPOOL_IOC_JOURNAL, when its handle goes, and about once a second;
 * - before its handle's own calls on shared and kept cells;
 * - when another handle's call or journal meets a cell that it may have kept;
 * - before anyone's info, check, trim, keep, change of root, and begin or sweep of a
 *   cycle, before /proc is read, and before an allocation is refused.
 *
 * So another handle may still look up and hold a cell that has just been freed.
 */

#define KPOOL_JOURNAL_OFFSET(window)	(2 * (__u64)(window) + 0x10000)
#define KPOOL_JOURNAL_BYTES		4096
#define KPOOL_JOURNAL_EMPTY(position)	((__u64)(position) << 4)
#define KPOOL_JOURNAL_LAP(position)	((__u64)(position) / (KPOOL_JOURNAL_BYTES / 8) << 48)
#define KPOOL_JOURNAL_KEEP		1
#define KPOOL_JOURNAL_FREE		2

/**
 * struct kpool_ioc_journal - KPOOL_IOC_JOURNAL: replay the journal. Pools, writers.
 * @size: sizeof(struct kpool_ioc_journal)
 * @flags: Must be 0.
 * @position: Out: the first position that has not been replayed.
 *
 * The first call creates the journal (ENOMEM). A replay cannot be undone.
 */
struct kpool_ioc_journal {
	__u32 size;
	__u32 flags;
	__aligned_u64 position;
};

#define KPOOL_IOC_JOURNAL	_IO(KPOOL_IOC_TYPE, 0x20)

/*
 * Pools, writers; &struct kpool_ioc_free. Neither needs memory. The first turns a
 * private cell into a kept one that nobody holds; EINVAL and EPERM as for
 * KPOOL_IOC_SHARE. The second is KPOOL_IOC_UNKEEP by offset, and ignores 0; EINVAL
 * if no kept cell starts there, and EBUSY for the root.
 */
#define KPOOL_IOC_KEEP_PRIVATE	_IO(KPOOL_IOC_TYPE, 0x21)
#define KPOOL_IOC_FREE_KEPT	_IO(KPOOL_IOC_TYPE, 0x22)

/**
 * struct kpool_ioc_unlink - KPOOL_IOC_UNLINK: take a heap's name away. Fresh writers.
 * @size: sizeof(struct kpool_ioc_unlink)
 * @flags: KPOOL_OPEN_OWNER if @owner is set.
 * @name: A name in the caller's IPC namespace, or empty if @id is given.
 * @owner: The user whose name it is. Default: the caller's effective user.
 * @reserved: Must be 0.
 * @id: 0; or, with no name and no flag, a heap that the caller can see in
 *	/proc/kpool/pools, whatever its IPC namespace.
 *
 * The name is free at once, and the heap goes with its last handle and mapping,
 * persistent or not. Only its creator and CAP_IPC_OWNER may do this (EPERM).
 * ENOENT if there is no such heap, or it has no name.
 */
struct kpool_ioc_unlink {
	__u32 size;
	__u32 flags;
	char name[KPOOL_NAME_MAX + 1];
	__u32 owner;
	__u32 reserved;
	__aligned_u64 id;
};

#define KPOOL_IOC_UNLINK	_IO(KPOOL_IOC_TYPE, 0x23)

/**
 * struct kpool_ioc_limit - KPOOL_IOC_SET_LIMIT: change a heap's limit. Writers.
 * @size: sizeof(struct kpool_ioc_limit)
 * @flags: Must be 0.
 * @limit: From 1 to the window's size (EINVAL). It cannot be raised past the
 *	module's heap_limit (EPERM). The window stays as it is, so the closer the
 *	limit is to it, the sooner large cells may find no gap.
 * @id: 0 on a bound handle, for its own heap. On a fresh handle, a shared heap
 *	that the caller can see in /proc/kpool/pools (ENOENT).
 *
 * Only the heap's creator and CAP_IPC_OWNER may do this (EPERM). EBUSY if even the
 * trimmed heap would leave a lower limit no room for processes to attach.
 */
struct kpool_ioc_limit {
	__u32 size;
	__u32 flags;
	__aligned_u64 limit;
	__aligned_u64 id;
};

#define KPOOL_IOC_SET_LIMIT	_IO(KPOOL_IOC_TYPE, 0x24)

#define KPOOL_REFUSED_NEVER	0
#define KPOOL_REFUSED_HEAP	1	/* the heap's limit */
#define KPOOL_REFUSED_USER	2	/* user_limit, on the heaps of this heap's creator */
#define KPOOL_REFUSED_TOTAL	3	/* total_limit, on all heaps */
#define KPOOL_REFUSED_CGROUP	4	/* memory.max of the paying cgroup, or one above it */
#define KPOOL_REFUSED_MACHINE	5	/* a real shortage; the limit is the usable RAM */
#define KPOOL_REFUSED_SIZE	6	/* KPOOL_ALLOC_MAX */
#define KPOOL_REFUSED_GAP	7	/* no gap in the window, whose size is the limit */
#define KPOOL_REFUSED_RESERVE	8	/* only a driver: it could not wait for new pages */

/**
 * struct kpool_ioc_refusal - KPOOL_IOC_REFUSAL: why this handle was last refused memory.
 * @size: sizeof(struct kpool_ioc_refusal)
 * @flags: Must be 0. All other fields are outputs.
 * @cause: One of KPOOL_REFUSED_*. With NEVER the other outputs are 0.
 * @reserved: 0.
 * @bytes: The size that was wanted, or 0 if the call needed only metadata. For a
 *	new heap it is about what the heap needs at first.
 * @limit: The value of the limit that refused, at that moment.
 * @usage: What counted against that limit then. Growth stops a little short of
 *	each limit, so @usage and @bytes may add up to less than @limit.
 * @cgroup: With KPOOL_REFUSED_CGROUP, its path in the caller's cgroup namespace,
 *	and a NUL. A longer path is "..." and its end. It may have any bytes.
 *
 * This describes the last ioctl on this handle that gave ENOMEM, or the last
 * KPOOL_IOC_ALLOC_WAIT that ran out of time. KPOOL_ALLOC_TENTATIVE leaves it as it
 * was. Any handle may ask, so a fresh one can learn why KPOOL_IOC_OPEN failed.
 */
struct kpool_ioc_refusal {
	__u32 size;
	__u32 flags;
	__u32 cause;
	__u32 reserved;
	__aligned_u64 bytes;
	__aligned_u64 limit;
	__aligned_u64 usage;
	char cgroup[192];
};

#define KPOOL_IOC_REFUSAL	_IO(KPOOL_IOC_TYPE, 0x25)

/**
 * struct kpool_ioc_trim_heap - KPOOL_IOC_TRIM_HEAP: trim a heap from outside. Fresh writers.
 * @size: sizeof(struct kpool_ioc_trim_heap)
 * @flags: Must be 0.
 * @id: A shared heap that the caller can see in /proc/kpool/pools (ENOENT).
 *
 * As KPOOL_IOC_TRIM, and an arena also gives up the blocks that stayed after a reset.
 * Only the heap's creator and CAP_IPC_OWNER may do this (EPERM).
 */
struct kpool_ioc_trim_heap {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
};

#define KPOOL_IOC_TRIM_HEAP	_IO(KPOOL_IOC_TYPE, 0x26)

#define KPOOL_EXPORT_READ_ONLY	0x01U

/**
 * struct kpool_ioc_export - KPOOL_IOC_EXPORT: make a dma-buf of a cell. Pools.
 * @size: sizeof(struct kpool_ioc_export)
 * @flags: KPOOL_EXPORT_READ_ONLY, which a read-only handle gets in any case. Then
 *	neither a mapping nor a device can write through the dma-buf.
 * @ref: A shared cell or a message, as for KPOOL_IOC_HOLD (ESTALE). It must start
 *	and end on a page boundary (EINVAL). Its bytes are ignored.
 * @fd: Out: the dma-buf's descriptor, close-on-exec.
 * @reserved: Must be 0.
 *
 * The dma-buf holds the cell and keeps the heap, even after this handle has gone.
 * Until it goes, the cell counts once more against this handle's hold cap (EDQUOT).
 * EHWPOISON if a page has a memory error, and EOPNOTSUPP if the kernel has no dma-buf.
 */
struct kpool_ioc_export {
	__u32 size;
	__u32 flags;
	struct kpool_ioc_ref ref;
	__s32 fd;
	__u32 reserved;
};

#define KPOOL_IOC_EXPORT	_IO(KPOOL_IOC_TYPE, 0x2f)

/**
 * DOC: Channels
 *
 * A channel gives cells of a pool away. It has a name within its pool, and lasts
 * while it has an end. An end is a sender or a subscriber, and belongs to the
 * handle that opened it. It is closed by KPOOL_IOC_CLOSE_END, or when its handle
 * or its last descriptor goes. Its memory is charged to the heap.
 *
 * A send gives a private cell, as a message, to all who are subscribed at that
 * moment. They all see a channel's messages in one order. A message outlives its
 * sender, and no sweep frees it. It is freed when each subscriber has released it
 * or been closed. Until then its reference can be given to KPOOL_IOC_HOLD, which
 * makes it a shared cell as well.
 *
 * A subscriber is full if one more message would take its waiting and unreleased
 * ones past its depth or bytes, or the sender's, or its handle past its hold cap.
 *
 * An end's descriptor can be polled. A subscriber's gives POLLIN while a message
 * or a hangup waits. A sender's gives POLLOUT if it is lossy, or else while no
 * subscriber is too full for the last message that it was refused, or for a small
 * one. A closed end gives POLLHUP and POLLERR.
 *
 * A timeout_ns of 0 never waits (EAGAIN), -1 waits for ever, and one below that
 * is EINVAL. A signal's handler ends a wait (EINTR), whatever its SA_RESTART. A
 * call that is merely stopped goes on, and to that end writes the time that is
 * left to timeout_ns.
 */

/* The most channels in a pool, and senders and subscribers on a channel (EUSERS). */
#define KPOOL_CHANNELS_MAX	1024
#define KPOOL_SENDERS_MAX	1024
#define KPOOL_SUBSCRIBERS_MAX	1024
/* A subscriber's depth: the default, and the most (EINVAL). */
#define KPOOL_DEPTH_DEFAULT	256
#define KPOOL_DEPTH_MAX		4096

#define KPOOL_CHANNEL_LOSSY	0x01U

/**
 * struct kpool_ioc_end - KPOOL_IOC_OPEN_SENDER and KPOOL_IOC_SUBSCRIBE. Pools.
 * @size: sizeof(struct kpool_ioc_end)
 * @flags: For a sender, which needs a writable handle, KPOOL_CHANNEL_LOSSY: it
 *	never waits. It replaces as few of a full subscriber's oldest waiting
 *	messages as will make room, or else skips that subscriber. Only the
 *	messages of lossy senders are ever replaced.
 * @name: The channel's: 1 to 31 characters of [A-Za-z0-9._-], and a NUL.
 * @depth: The most waiting and unreleased messages: of this subscriber, or of any
 *	that this sender is to send to. The default is KPOOL_DEPTH_DEFAULT for a
 *	subscriber, and no bound for a sender.
 * @subscribers: A sender's bound on their number, or 0. A subscriber must give 0
 *	(EINVAL). The channel has the lowest bound of its senders, and keeps it
 *	while it has none. EUSERS if there are more already.
 * @bytes: As @depth, for the sum of the cells' sizes. Default: no bound.
 * @fd: Out: the end's descriptor, close-on-exec.
 * @ring: Out: the entries in each ring of a subscriber's queue, a power of two.
 */
struct kpool_ioc_end {
	__u32 size;
	__u32 flags;
	char name[KPOOL_NAME_MAX + 1];
	__u32 depth;
	__u32 subscribers;
	__aligned_u64 bytes;
	__s32 fd;
	__u32 ring;
};

#define KPOOL_IOC_OPEN_SENDER	_IO(KPOOL_IOC_TYPE, 0x30)
#define KPOOL_IOC_SUBSCRIBE	_IO(KPOOL_IOC_TYPE, 0x31)

/**
 * struct kpool_queue_entry - A message, as one subscriber sees it.
 * @id: Names it in a release. It is not 0, and is made of a sequence number and
 *	KPOOL_ID_PLACE(), which no other message that the subscriber has shares.
 * @number: Counts from 1 the messages sent since it subscribed, missed ones too.
 * @offset: The cell.
 * @ticket: With @offset, its reference.
 * @bytes: The cell's size.
 * @length: What the sender gave, which is at most @bytes.
 */
struct kpool_queue_entry {
	__aligned_u64 id;
	__aligned_u64 number;
	__aligned_u64 offset;
	__aligned_u64 ticket;
	__u32 bytes;
	__u32 length;
};

/* A place is below the ring's size plus KPOOL_SPARE_PLACES. */
#define KPOOL_ID_PLACE(id)	((id) & 0xffff)
#define KPOOL_SPARE_PLACES	32

/**
 * struct kpool_queue_header - How a subscriber's queue begins.
 * @tail: The kernel's count of the entries that it has written.
 * @hangup: The kernel sets it to a new value when the last sender goes, and to 0
 *	when another comes.
 * @wanted: The kernel sets it while somebody waits for a release.
 * @closed: The kernel sets it when the end is closed, and moves @head to @tail.
 * @reserved: Unused.
 * @head: The count of the entries that have been received or replaced.
 * @hangup_seen: The last @hangup that the subscriber has dealt with.
 * @reserved2: Unused.
 *
 * The header is followed by a ring of &struct kpool_queue_entry, and that by a
 * ring of __u64 for releases. mmap(2) the subscriber's descriptor at offset 0,
 * with MAP_SHARED, for KPOOL_QUEUE_SIZE() bytes (EINVAL; EACCES for PROT_EXEC;
 * EBADF for a sender or a closed end). A child does not inherit the mapping.
 *
 * To receive, load @hangup, @head and @tail, each with acquire. If @head is below
 * @tail, copy entry @head modulo the ring, and compare-and-swap @head one up. If
 * that fails the message has been replaced: start again. If no message waits, and
 * @hangup is neither 0 nor @hangup_seen, the senders have gone.
 *
 * To release, store the id in the next word of the second ring, and after a full
 * barrier load @wanted. If it is set, call KPOOL_IOC_NUDGE. The kernel takes words
 * in order for as long as they name messages that the subscriber has. It looks every
 * few sends, before it refuses room or memory, for info, trim, check and /proc, and
 * several times a second.
 *
 * The kernel has its own copy of the queue. It reads only @head, @hangup_seen and
 * the releases, so whatever is written here can cost only this subscriber its
 * own messages.
 */
struct kpool_queue_header {
	__aligned_u64 tail;
	__aligned_u64 hangup;
	__u32 wanted;
	__u32 closed;
	__aligned_u64 reserved[5];
	__aligned_u64 head;
	__aligned_u64 hangup_seen;
	__aligned_u64 reserved2[6];
};

#define KPOOL_QUEUE_SIZE(ring) \
	(sizeof(struct kpool_queue_header) + (ring) * (sizeof(struct kpool_queue_entry) + 8))

/**
 * struct kpool_ioc_parcel - A cell to send.
 * @offset: A private cell. EINVAL and EPERM as for KPOOL_IOC_SHARE.
 * @length: The bytes of it that matter: from 0 to its size (EINVAL).
 */
struct kpool_ioc_parcel {
	__aligned_u64 offset;
	__aligned_u64 length;
};

/**
 * struct kpool_ioc_send - KPOOL_IOC_SEND: send messages. Pools, writers.
 * @size: sizeof(struct kpool_ioc_send)
 * @flags: Must be 0.
 * @count: Entries.
 * @done: In: the entry to start at, usually 0. Out: the first that was not sent.
 * @entries: The address of @count &struct kpool_ioc_parcel.
 * @timeout_ns: How long the whole call may wait for full subscribers.
 * @end: A sender's descriptor.
 * @reached: Out: the subscribers that got the last message to be sent.
 *
 * A cell that was not sent is still private. One that reached nobody is freed.
 * Unless the sender is lossy, a cell that would not fit in some subscriber's bytes
 * or hold cap even by itself gives EDQUOT. Like a free, a send cannot be undone.
 */
struct kpool_ioc_send {
	__u32 size;
	__u32 flags;
	__u32 count;
	__u32 done;
	__aligned_u64 entries;
	__s64 timeout_ns;
	__s32 end;
	__u32 reached;
};

#define KPOOL_IOC_SEND		_IO(KPOOL_IOC_TYPE, 0x32)

/**
 * struct kpool_ioc_on_end - The argument of the other calls on an end. Pools.
 * @size: sizeof(struct kpool_ioc_on_end)
 * @flags: Must be 0.
 * @end: The end's descriptor.
 * @reserved: Must be 0.
 * @timeout_ns: For KPOOL_IOC_AWAIT. The others ignore it.
 */
struct kpool_ioc_on_end {
	__u32 size;
	__u32 flags;
	__s32 end;
	__u32 reserved;
	__s64 timeout_ns;
};

/* Waits until a subscriber's descriptor would give POLLIN. */
#define KPOOL_IOC_AWAIT		_IO(KPOOL_IOC_TYPE, 0x33)
/* Has the kernel take a subscriber's releases now, and wake those who wait for them. */
#define KPOOL_IOC_NUDGE		_IO(KPOOL_IOC_TYPE, 0x34)
/* Closes an end, whoever else has its descriptor, and releases its messages. */
#define KPOOL_IOC_CLOSE_END	_IO(KPOOL_IOC_TYPE, 0x35)

/**
 * struct kpool_ioc_alloc_wait - KPOOL_IOC_ALLOC_WAIT: wait for a cell. Pools, writers.
 * @size: sizeof(struct kpool_ioc_alloc_wait)
 * @flags: Must be 0.
 * @align: As in &struct kpool_ioc_alloc.
 * @bytes: Likewise. Past the heap's limit or KPOOL_ALLOC_MAX it is ENOMEM at once.
 * @offset: Likewise.
 * @timeout_ns: How long to wait for others to free, as for a channel.
 */
struct kpool_ioc_alloc_wait {
	__u32 size;
	__u32 flags;
	__aligned_u64 align;
	__aligned_u64 bytes;
	__aligned_u64 offset;
	__s64 timeout_ns;
};

#define KPOOL_IOC_ALLOC_WAIT	_IO(KPOOL_IOC_TYPE, 0x36)

#endif /* _UAPI_LINUX_KPOOL_H */
