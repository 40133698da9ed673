#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel API under all the checkers, and the proof that KASAN and kmemleak see into heaps.
# Some tests provoke reports of sleeping and of leaks.  The header lets those reports through,
# and the script counts them.
# kernels: debug
# modules: tests/kpool_api_test tests/kpool_kmemleak_test
# programs: kpool-test
# memory: 384
# nodes: 2
# timeout: 900
# append: log_buf_len=1M initcall_blacklist=acpi_init
# expect: kpool: test: refused to free
# expect: kpool: leaky: (destroyed with|leaked)
# expect: kpool_bad_free: [0-9]+ callbacks suppressed
# expect: BUG: KASAN: .* in provoke_kasan
# expect: Disabling lock debugging
# expect: BUG: sleeping function called
# expect: kmemleak: Cannot allocate a scan area
# expect: kmemleak: [0-9]+ new suspected memory leaks

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

KMEMLEAK=/sys/kernel/debug/kmemleak

# An object is reported once it is five seconds old and has not changed between two scans.
only_controls_leak() {
	echo scan >$KMEMLEAK
	sleep 5
	echo scan >$KMEMLEAK
	cat $KMEMLEAK >/tmp/leaks
	controls=$(grep -c ' hide_controls+' /tmp/leaks)
	reported=$(grep -c '^unreferenced' /tmp/leaks)
	echo "$reported objects reported, $controls of them controls"
	[ "$controls" != 0 ] && [ "$controls" = "$reported" ] && return
	cat /tmp/leaks
	return 1
}

# KASAN's first report turns lockdep off for good, so these tests come after the others.
provoke_kasan() {
	printf '*_kasan.*_is_reported' >/sys/module/kunit/parameters/filter_glob
	dmesg -c >/dev/null
	check "KASAN's tests load" insmod /modules/kpool_api_test.ko provoke_reports=1
	relay kasan api_test_results
	check "KASAN's tests ran" logged ' ok [0-9]* an_overrun_is_reported$'
	check "KASAN's tests unload" rmmod kpool_api_test
}

check "kpool loads" insmod /modules/kpool.ko
check "lockdep sees the device at work" kpool-test --percent 3 window
run_api_tests
check "faults were injected" logged ' ok [0-9]* alloc_fails_cleanly$'
check "lockdep has watched all that" lockdep_is_on
provoke_kasan
check "kpool unloads, and loads again" sh -c 'rmmod kpool && insmod /modules/kpool.ko'
check "objects are hidden in heaps" insmod /modules/kpool_kmemleak_test.ko
check "kmemleak finds them there, and nothing else has leaked" only_controls_leak
check "all unload" rmmod kpool_kmemleak_test kpool
# Those scans came after an unload, so the guest's closing scans would only repeat them.
umount /sys/kernel/debug
finish
