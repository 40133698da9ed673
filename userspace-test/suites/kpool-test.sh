#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The device, /proc and a driver's pool, with the long tests shortened.  The suite
# kpool-test-full covers 6.12, and stress-debug the debug kernel.
# Debian's init_on_alloc would hide pages that kpool failed to zero.
# kernels: 6.1 6.12-rt newest i386 arm64
# modules: tests/kpool_mock
# programs: kpool-test driver-test
# append: init_on_alloc=0
# timeout: 900

. /usr/share/tap.sh

check "kpool loads" insmod /modules/kpool.ko
relay kpool-test kpool-test --quick
check "the mock driver loads" insmod /modules/kpool_mock.ko
relay driver driver-test
check "both unload" rmmod kpool_mock kpool
finish
