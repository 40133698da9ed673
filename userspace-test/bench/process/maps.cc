// SPDX-License-Identifier: GPL-2.0
/* The two maps of maps.h. Boost has its assertions off, on both sides. */
#define NDEBUG

#include <boost/interprocess/allocators/allocator.hpp>
#include <boost/interprocess/managed_shared_memory.hpp>
#include <boost/unordered_map.hpp>
#include <kpool.hpp>
#include <string>

#include "maps.h"
#include "peers.h"

namespace ipc = boost::interprocess;
using pair = std::pair<const uint64_t, uint64_t>;
template <class Allocator>
using map_with = boost::unordered_map<uint64_t, uint64_t, boost::hash<uint64_t>,
				      std::equal_to<uint64_t>, Allocator>;

struct in_kpool {
	using allocator = kpool_cxx::allocator<pair>;

	kpool_cxx::handle pool{ "" };
	map_with<allocator> &map = pool.root<map_with<allocator>>(allocator(pool));

	size_t usage()
	{
		kpool_cxx::check(kpool_trim(pool));
		return kpool_usage(pool);
	}
};

struct in_boost {
	using allocator = ipc::allocator<pair, ipc::managed_shared_memory::segment_manager>;

	std::string name = "kpool-bench-map-" + std::to_string(getpid());
	ipc::managed_shared_memory memory{ ipc::create_only, name.c_str(), 128 * MIB };
	map_with<allocator> &map = *memory.construct<map_with<allocator>>("map")(
		allocator(memory.get_segment_manager()));

	in_boost()
	{
		ipc::shared_memory_object::remove(name.c_str());
	}
	size_t usage()
	{
		return memory.get_size() - memory.get_free_memory();
	}
};

static uint64_t key_of(uint64_t index)
{
	return index * 0x9e3779b97f4a7c15;
}

template <class Home> static constexpr shared_map calls_of(const char *name)
{
	return {
		name,
		[]() -> void * { return new Home; },
		[](void *home) { delete static_cast<Home *>(home); },
		[](void *home, size_t count) {
			for (size_t i = 0; i < count; i++)
				static_cast<Home *>(home)->map.emplace(key_of(i), i);
		},
		[](void *home, size_t count) {
			for (size_t i = 0; i < count; i++) {
				if (!static_cast<Home *>(home)->map.erase(key_of(i)))
					bench_fail("the map has lost a key");
			}
		},
		[](void *home) { return static_cast<Home *>(home)->usage(); },
	};
}

const shared_map map_in_kpool = calls_of<in_kpool>("kpool");
const shared_map map_in_boost = calls_of<in_boost>("boost");
