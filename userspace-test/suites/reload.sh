#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# 80 times: load kpool, fill some heaps, unload it.  This finds what kmemleak does not
# track, such as pages; the debug kernel's suites find the leaks too small to show here.
# kernels: 6.1
# modules: tests/kpool_kmemleak_test
# cpus: 1
# memory: 256
# timeout: 900
# append: init_on_alloc=0

. /usr/share/tap.sh

CYCLES=80
# A page lost in each cycle adds 320 KiB.  A sound module shows from 40 to 150 KiB, after any number.
TOLERANCE_KIB=280

cycle() {
	for _ in $(seq "$1"); do
		insmod /modules/kpool.ko && insmod /modules/kpool_kmemleak_test.ko &&
			rmmod kpool_kmemleak_test kpool || return
	done
}

# The free memory, with the pages on the CPU's own lists.  Deferred frees get a second to finish first.
free_kib() {
	sleep 1
	echo 3 >/proc/sys/vm/drop_caches
	echo 1 | tee /sys/kernel/slab/*/shrink /proc/sys/vm/stat_refresh >/dev/null 2>&1
	awk '/pages free/ { pages += $3 } /count:/ { pages += $2 } END { print pages * 4 }' /proc/zoneinfo
}

memory_comes_back() {
	for _ in $(seq 30); do
		lost=$((before - $(free_kib)))
		echo "$lost KiB fewer are free"
		[ "$lost" -ge $TOLERANCE_KIB ] || return 0
	done
	return 1
}

check "the kernel's caches warm up" cycle 5
before=$(free_kib)
check "kpool loads, works and unloads $CYCLES times" cycle $CYCLES
check "no memory is lost" memory_comes_back
finish
