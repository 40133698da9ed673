/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Heaps through the bare device, where a handle is a descriptor and a cell is an
 * offset.  These steps assert that they succeed, so they are for the main thread.
 * They record each heap and mapping that they make, for the fixture to release.
 */
#ifndef SUPPORT_HEAPS_H
#define SUPPORT_HEAPS_H

#include "calls.h"
#include "runner.h"

#define TEST_LIMIT (32 * MIB)
#define NO_ROOT ((struct kpool_ioc_ref){ 0 })

#define for_each_kind(kind) \
	for (uint32_t kind = KPOOL_KIND_POOL; (kind) <= KPOOL_KIND_ARENA; (kind)++)

/*
 * The fixture of the programs that use the device.  A test starts with the random
 * numbers seeded.  However it ends, its children, descriptors, mappings and settings
 * are then cleaned up, and its heaps must pass their check and go away.
 */
extern const struct fixture device_fixture;

/* Ends the program with advice if the device cannot be opened. */
void require_device(void);
/* Adds a heap that the test made by other means to those that must be sound and go away. */
void track_heap(uint64_t id);
/* Unmaps and closes all that the test has open, and waits for its heaps to go. */
void release_heaps(void);

/* Returns the argument that opens a heap. Its name is @label made unique to this run, if given. */
struct kpool_ioc_open open_arg(uint32_t flags, uint32_t kind, const char *label);

int fresh_handle(void);
int open_heap(struct kpool_ioc_open arg);
int new_heap(uint32_t kind, uint64_t limit);
int new_heap_of_chunks(uint32_t kind, uint64_t chunk_size);
int new_pool(void);
int new_arena(void);
int new_writer(int fd);
int new_reader(int fd);

struct kpool_ioc_info info_of(int fd);
struct kpool_ioc_refusal refusal_of(int fd);
bool heap_exists(uint64_t id);
void trim(int fd);
uint64_t trimmed_usage(int fd);
/* Compares what is allocated, shared, held and kept.  Chunks may have come or gone. */
void assert_unchanged(int fd, const struct kpool_ioc_info *before);

uint64_t alloc(int fd, uint64_t bytes);
/* Returns @count offsets, in scratch memory. */
uint64_t *alloc_many(int fd, uint32_t count, uint64_t bytes);
/* Frees a pool's cell, or resets an arena. */
void free_or_reset(int fd, uint64_t offset);
/* The first makes a shared cell that @fd holds, and the second a kept cell that nobody holds. */
struct kpool_ioc_ref new_shared(int fd, uint64_t bytes);
struct kpool_ioc_ref new_kept(int fd, uint64_t bytes);
bool is_alive(int fd, struct kpool_ioc_ref ref);
struct kpool_ioc_ref root_of(int fd);
uint64_t save(int fd);

/* KPOOL_IOC_EXPORT works only on a kernel that was built with dma-buf. */
bool kernel_has_dma_buf(void);

/* Maps the whole window, writable if the handle is. */
char *map_window(int fd);
/* Returns 0 or a negative errno, and leaves nothing mapped. */
int try_map(int fd, size_t bytes, int protection, int flags, uint64_t offset);
void unmap(void *mapping);
/* Returns zeroed pages that children share.  The page after them cannot be touched. */
void *scratch(size_t bytes);

#endif
