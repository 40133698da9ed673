// SPDX-License-Identifier: MIT
/* The headers from C++, and the shared library, whose thread-local data the inline calls read. */
#include <kpool.hpp>

#include <algorithm>
#include <boost/container/deque.hpp>
#include <boost/container/list.hpp>
#include <boost/container/map.hpp>
#include <boost/container/vector.hpp>
#include <boost/unordered_map.hpp>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <thread>
#include <vector>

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

template <class T> using in_pool = kpool_cxx::allocator<T>;
using pairs = in_pool<std::pair<const int, int>>;

struct containers {
	explicit containers(const in_pool<int> &from)
		: standard(from), vector(from), deque(from), list(from), map(from), hashed(from)
	{
	}

	void add(int n)
	{
		standard.push_back(n);
		vector.push_back(n);
		deque.push_front(n);
		list.push_back(n);
		map[n] = hashed[n] = n;
	}

	bool have(int count)
	{
		std::sort(deque.begin(), deque.end());
		return standard.size() == size_t(count) &&
		       std::equal(standard.begin(), standard.end(), vector.begin(), vector.end()) &&
		       std::equal(deque.begin(), deque.end(), list.begin(), list.end()) &&
		       std::all_of(list.begin(), list.end(),
				   [&](int n) { return map.at(n) == n && hashed.at(n) == n; });
	}

	std::vector<int, in_pool<int>> standard;
	boost::container::vector<int, in_pool<int>> vector;
	boost::container::deque<int, in_pool<int>> deque;
	boost::container::list<int, in_pool<int>> list;
	boost::container::map<int, int, std::less<int>, pairs> map;
	boost::unordered_map<int, int, boost::hash<int>, std::equal_to<int>, pairs> hashed;
};

static kpool_ioc_info info_of(kpool *pool)
{
	kpool_ioc_info info;

	kpool_cxx::check(kpool_info(pool, &info));
	return info;
}

/* The second handle has the window at another address, and the first is gone by then. */
static bool containers_work_through_any_handle()
{
	std::optional<kpool_cxx::handle> first(std::in_place, "containers");
	kpool_cxx::handle second("containers");

	for (int n = 0; n < 1000; n++)
		first->root<containers>(*first).add(n);
	first.reset();

	containers &found = second.root<containers>(second);

	for (int n = 1000; n < 2000; n++)
		found.add(n);
	if (!found.have(2000))
		return false;
	found.~containers();
	return info_of(second).kept_cells == 1;
}

template <class Exception, class Action> static bool throws(Action action)
{
	try {
		action();
	} catch (const Exception &) {
		return true;
	}
	return false;
}

static bool holds_end_and_failures_throw()
{
	handle pool = open_with(kpool_open);
	std::optional<kpool_cxx::hold> first(std::in_place, pool.get(), kpool_alloc(pool.get(), 8));
	std::optional<kpool_cxx::hold> second(kpool_cxx::hold(pool.get(), first->ref()));
	kpool_ref ref = first->ref();

	first.reset();
	if (info_of(pool.get()).held_cells != 1)
		return false;
	second.reset();
	return throws<std::system_error>([&] { kpool_cxx::hold(pool.get(), ref); }) &&
	       throws<std::system_error>([] { kpool_cxx::handle("no good"); }) &&
	       throws<std::bad_alloc>([&] { in_pool<int>(pool.get()).allocate(1 << 20); }) &&
	       throws<std::bad_alloc>([&] { in_pool<int>(pool.get()).allocate(SIZE_MAX / 4 + 2); });
}

static bool messages_are_released()
{
	kpool_cxx::handle pool("");
	auto subscriber = kpool_cxx::channel::subscribe(pool, "news");
	void *cell = kpool_alloc(pool, 8);

	if (kpool_cxx::channel::open(pool, "news").send(cell, 5) != 1)
		return false;

	std::optional<kpool_cxx::message> message = subscriber.receive(0);

	if (!message || message->data() != cell || message->size() != 5)
		return false;
	message.reset();
	return throws<std::system_error>([&] { subscriber.receive(0); }) &&
	       !subscriber.receive(0) && !kpool_trim(pool) && !info_of(pool).cells;
}

#define PASSES(test) (test() || (std::puts(#test " failed"), false))

int main()
{
	bool passed = PASSES(pool_works) && PASSES(arena_works) &&
		      PASSES(containers_work_through_any_handle) &&
		      PASSES(holds_end_and_failures_throw) && PASSES(messages_are_released);

	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
