#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The device under all the checkers, kmemleak among them: injected faults, random calls,
# and the tests of isolation, in which processes pin pages.  stress-debug has the other tests.
# 'make soak-ioctls' sets SOAK_SECONDS and SEED, and gets every test here, at full length.
# kernels: debug
# modules: tests/kpool_mock
# programs: driver-test kpool-test kpool-fail-nth kpool-ioctl-fuzzer
# memory: 512
# append: init_on_alloc=0 initcall_blacklist=acpi_init
# timeout: 900
# expect: kmemleak: Cannot allocate a scan area

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

set -- --seed "${SEED:-1}"
[ -n "${SOAK_SECONDS-}" ] || set -- "$@" --percent 3

check "faults can be injected" test -e /sys/kernel/debug/failslab -a -e /sys/kernel/debug/fail_page_alloc
allow_fault_injection
check "kpool loads" insmod /modules/kpool.ko
if [ "${SOAK_SECONDS-}" ]; then
	relay kpool-test kpool-test "$@"
else
	relay kpool-test kpool-test "$@" isolation
fi
check "the mock driver loads" insmod /modules/kpool_mock.ko
[ -z "${SOAK_SECONDS-}" ] || relay driver driver-test
relay fail-nth kpool-fail-nth "$@"
check "the mock driver loads again" insmod /modules/kpool_mock.ko
# This limit is low enough for the fuzzer to meet it.
echo 8M >/sys/module/kpool/parameters/user_limit
check "random calls" kpool-ioctl-fuzzer --seed "${SEED:-1}" --seconds "${SOAK_SECONDS:-0}"
check "both unload" rmmod kpool_mock kpool
# kmemleak's closing scan then also covers what a loaded module holds.
check "kpool loads again" insmod /modules/kpool.ko
finish
