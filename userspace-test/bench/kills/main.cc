// SPDX-License-Identifier: GPL-2.0
/*
 * Usage, in a guest: bench-kills TURNS kills
 *
 * How many kills a shared heap survives. A victim churns in the heap, and gets SIGKILL at a
 * random moment. Then a survivor, whose own cells have been in the heap all along, must churn
 * for a while and find those cells intact, and the heap must pass its own check. That repeats
 * with new victims until the survivor blocks or fails, or KILLS_MAX is reached.
 *
 * Both allocators have their default options. Boost's is not blamed for what the dead leave
 * allocated: its heap has room for all of that.
 */
#define NDEBUG

#include <algorithm>
#include <boost/interprocess/managed_shared_memory.hpp>
#include <csignal>
#include <kpool.hpp>
#include <poll.h>
#include <random>
#include <sys/socket.h>
#include <sys/wait.h>

extern "C" {
#include "measure.h"
}

namespace ipc = boost::interprocess;

constexpr unsigned int KILLS_MAX = 1000;
constexpr size_t HEAP_BYTES = 128 * MIB, LIVE_CELLS = 64, SIZE_MOST = 1024;
constexpr unsigned int SURVIVOR_STEPS = 2 * LIVE_CELLS;
constexpr unsigned int LIFE_MAX_US = 2000;
/* A survivor is blocked after this many waits of 10 ms. A stall of the machine counts once. */
constexpr unsigned int PATIENCE = 80;

struct kpool_heap {
	kpool_cxx::handle pool{ nullptr, kpool_options{ 0, 0, 0, 0, HEAP_BYTES } };

	void *allocate(size_t size)
	{
		return kpool_alloc(pool, size);
	}
	void free(void *cell)
	{
		kpool_free(pool, cell);
	}
	bool is_sound()
	{
		return !kpool_check(pool);
	}
};

struct boost_heap {
	ipc::managed_shared_memory memory{ ipc::create_only, "kpool-kills", HEAP_BYTES };

	boost_heap()
	{
		ipc::shared_memory_object::remove("kpool-kills");
	}
	void *allocate(size_t size)
	{
		return memory.allocate(size, std::nothrow);
	}
	void free(void *cell)
	{
		memory.deallocate(cell);
	}
	bool is_sound()
	{
		return memory.check_sanity();
	}
};

/* One process's cells. Each is filled when it is allocated, and verified when it is freed. */
template <class Heap> class churn
{
public:
	explicit churn(Heap &heap) : heap_(heap), random_(getpid())
	{
	}

	/* Replaces a cell. The process ends if the heap has gone wrong. */
	void step()
	{
		cell &victim = cells_[random_() % LIVE_CELLS];

		if (victim.words) {
			if (std::count(victim.words, victim.words + victim.count, victim.stamp) !=
			    victim.count)
				_exit(EXIT_FAILURE);
			heap_.free(victim.words);
		}
		victim.count = 2 + random_() % (SIZE_MOST / sizeof(uint64_t) - 1);
		victim.stamp = random_();
		victim.words =
			static_cast<uint64_t *>(heap_.allocate(victim.count * sizeof(uint64_t)));
		if (!victim.words)
			_exit(EXIT_FAILURE);
		std::fill_n(victim.words, victim.count, victim.stamp);
	}

private:
	struct cell {
		uint64_t *words;
		ptrdiff_t count;
		uint64_t stamp;
	};

	Heap &heap_;
	std::minstd_rand random_;
	cell cells_[LIVE_CELLS] = {};
};

/* A child, and a socket on which it and its parent take turns. It is killed with this object. */
class child
{
public:
	template <class Body> explicit child(Body body)
	{
		int ends[2];

		if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || (pid_ = fork()) < 0)
			err(EXIT_FAILURE, "start a child");
		socket_ = ends[!pid_];
		close(ends[!!pid_]);
		if (pid_)
			return;
		try {
			body(*this);
		} catch (const ipc::interprocess_exception &) {
			/* A Boost whose mutex is robust says so when the mutex's owner has died. */
		}
		_exit(EXIT_FAILURE);
	}
	~child()
	{
		kill(pid_, SIGKILL);
		waitpid(pid_, nullptr, 0);
		close(socket_);
	}

	void tell() const
	{
		send(socket_, "", 1, MSG_NOSIGNAL);
	}
	bool hear() const
	{
		char byte;

		return read(socket_, &byte, 1) == 1;
	}
	/* False if the other side has ended, or is blocked. */
	bool hear_in_time() const
	{
		pollfd other = { socket_, POLLIN, 0 };

		for (unsigned int waits = 0; waits < PATIENCE; waits++) {
			if (poll(&other, 1, 10) == 1)
				return hear();
		}
		return false;
	}

private:
	pid_t pid_ = 0;
	int socket_;
};

template <class Heap> static bool kill_a_victim(Heap &heap)
{
	child victim([&](const child &parent) {
		churn<Heap> load(heap);

		load.step();
		parent.tell();
		for (;;)
			load.step();
	});

	return victim.hear_in_time() && !usleep(bench_random(0, LIFE_MAX_US));
}

template <class Heap> static unsigned int kills_survived()
{
	Heap heap;
	child survivor([&](const child &parent) {
		churn<Heap> load(heap);

		do {
			for (unsigned int step = 0; step < SURVIVOR_STEPS; step++)
				load.step();
			if (!heap.is_sound())
				return;
			parent.tell();
		} while (parent.hear());
	});
	unsigned int kills = 0;

	if (!survivor.hear_in_time())
		bench_fail("the survivor failed before any kill");
	for (; kills < KILLS_MAX && kill_a_victim(heap); kills++) {
		survivor.tell();
		if (!survivor.hear_in_time())
			break;
	}
	return kills;
}

/* The mean over new heaps. A heap that survives all its kills leaves no need for another. */
template <class Heap> static void report(const char *allocator)
{
	unsigned int kills = 0, heaps = 0;

	for (; heaps < bench_turns && kills < KILLS_MAX; heaps++)
		kills += kills_survived<Heap>();
	bench_figure(allocator, kills, heaps, "kills");
}

static void count_kills()
{
	bench_row("kills-survived");
	report<kpool_heap>("kpool");
	report<boost_heap>("boost");
}

int main(int argc, char **argv)
{
	static const workload kills = { "kills", count_kills };

	bench_read_turns(argc, argv);
	for (int i = 2; i < argc; i++)
		bench_run(&kills, 1, argv[i]);
}
