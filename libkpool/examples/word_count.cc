// SPDX-License-Identifier: MIT
/*
 * Usage: word-count HEAP [WORD...]
 *
 * Counts its words, and prints each one's total. The map lives in a persistent pool, so the
 * next run finds it as this one left it, until 'kpoolctl rm HEAP'. Run one at a time.
 */
#include <boost/container/string.hpp>
#include <boost/unordered_map.hpp>
#include <iostream>

#include <kpool.hpp>

template <class T> using in_pool = kpool_cxx::allocator<T>;
using word = boost::container::basic_string<char, std::char_traits<char>, in_pool<char>>;
using counts = boost::unordered_map<word, long, boost::hash<word>, std::equal_to<word>,
				    in_pool<std::pair<const word, long>>>;

int main(int argc, char **argv)
try {
	if (argc < 2) {
		std::cerr << "usage: word-count HEAP [WORD...]\n";
		return 2;
	}

	kpool_options options{};
	options.flags = KPOOL_OPEN_PERSIST;
	kpool_cxx::handle pool(argv[1], options);
	counts &totals = pool.root<counts>(counts::allocator_type(pool));

	for (int i = 2; i < argc; i++)
		std::cout << argv[i] << ' ' << ++totals[word(argv[i], pool)] << '\n';
	return 0;
} catch (const std::exception &error) {
	std::cerr << "word-count: " << error.what() << '\n';
	return 1;
}
