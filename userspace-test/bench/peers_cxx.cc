// SPDX-License-Identifier: GPL-2.0
/*
 * The peers that are written in C++: LevelDB's Arena and Boost.Interprocess. Boost has its
 * assertions off, throws no exceptions, and is compiled into the loops.
 */
#define NDEBUG

#include <boost/interprocess/managed_shared_memory.hpp>
#include <new>
#include <string>

#include "peers.h"

namespace leveldb
{
/* Debian has the class in libleveldb.a, without its header. */
class Arena
{
public:
	Arena();
	~Arena();
	char *AllocateAligned(size_t bytes);

private:
	alignas(16) char room_for_its_members[256];
};
} // namespace leveldb

using leveldb::Arena;

static void *leveldb_open(size_t)
{
	return new Arena;
}

static void leveldb_close(void *heap)
{
	delete static_cast<Arena *>(heap);
}

static void *leveldb_alloc(void *heap, size_t size)
{
	return static_cast<Arena *>(heap)->AllocateAligned(size);
}

/* It has no reset. */
static void leveldb_renew(void *heap)
{
	static_cast<Arena *>(heap)->~Arena();
	new (heap) Arena;
}

DEFINE_ARENA_LOOPS(leveldb_loops, leveldb_alloc, leveldb_renew);

const allocator with_leveldb = { "leveldb", &leveldb_loops, leveldb_open, leveldb_close };

namespace ipc = boost::interprocess;
using shared_memory = ipc::managed_shared_memory;

static void *boost_open(size_t)
{
	std::string name = "kpool-bench-" + std::to_string(getpid());
	void *heap = new shared_memory(ipc::create_only, name.c_str(), 64 * MIB);

	ipc::shared_memory_object::remove(name.c_str());
	return heap;
}

static void boost_close(void *heap)
{
	delete static_cast<shared_memory *>(heap);
}

static void *boost_alloc(void *heap, size_t size)
{
	return static_cast<shared_memory *>(heap)->allocate(size, std::nothrow);
}

static void boost_free(void *heap, void *cell)
{
	static_cast<shared_memory *>(heap)->deallocate(cell);
}

DEFINE_LOOPS(boost_loops, boost_alloc, boost_free);

const allocator with_boost = {
	"boost", &boost_loops, boost_open, boost_close, nullptr, nullptr, nullptr, 2,
};

static void alloc_singly(void *heap, uint64_t *sizes, uint64_t *cells)
{
	for (int i = 0; i < ARRAY_CELLS; i++) {
		cells[i] = reinterpret_cast<uintptr_t>(boost_alloc(heap, sizes[i]));
		if (!cells[i])
			bench_fail("Boost's heap is full");
	}
}

static void release_singly(void *heap, const uint64_t *cells)
{
	for (int i = 0; i < ARRAY_CELLS; i++)
		boost_free(heap, reinterpret_cast<void *>(cells[i]));
}

static void alloc_many(void *heap, uint64_t *sizes, uint64_t *cells)
{
	shared_memory::multiallocation_chain chain;

	static_cast<shared_memory *>(heap)->allocate_many(std::nothrow, sizes, ARRAY_CELLS, 1,
							  chain);
	if (chain.empty())
		bench_fail("Boost's heap is full");
	for (int i = 0; i < ARRAY_CELLS; i++)
		cells[i] = reinterpret_cast<uintptr_t>(chain.pop_front());
}

static void release_many(void *heap, const uint64_t *cells)
{
	shared_memory::multiallocation_chain chain;

	for (int i = 0; i < ARRAY_CELLS; i++)
		chain.push_back(reinterpret_cast<void *>(cells[i]));
	static_cast<shared_memory *>(heap)->deallocate_many(chain);
}

const array_calls boost_singly = { alloc_singly, release_singly };
const array_calls boost_many = { alloc_many, release_many };
