// SPDX-License-Identifier: MIT
/* The header from C++, and the shared library, whose thread-local data the inline calls read. */
#include <kpool.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <thread>

struct point {
	int x, y;
};

using handle = std::unique_ptr<kpool, decltype(&kpool_close)>;

static handle open_with(decltype(&kpool_open) open)
{
	kpool_options options{};
	kpool *heap;

	options.limit = 1 << 20;
	if (open(&heap, nullptr, &options))
		std::exit(EXIT_FAILURE);
	return handle(heap, kpool_close);
}

static bool pool_works()
{
	handle pool = open_with(kpool_open);
	point *cell = new (kpool_alloc(pool.get(), sizeof(point))) point{ 1, 2 };
	uint64_t offset = kpool_offset(pool.get(), cell);

	return static_cast<point *>(kpool_pointer(pool.get(), offset))->y == 2 &&
	       kpool_free(pool.get(), cell) == 0 && kpool_free(pool.get(), cell) < 0;
}

static bool arena_works()
{
	handle arena = open_with(kpool_arena_open);
	auto allocate = [&] { return static_cast<char *>(kpool_arena_alloc(arena.get(), 8)); };
	char *first = allocate(), *other = nullptr;

	std::thread([&] { other = allocate(); }).join();
	return first && other && other != first + 8 && allocate() == first + 8;
}

int main()
{
	return pool_works() && arena_works() ? EXIT_SUCCESS : EXIT_FAILURE;
}
