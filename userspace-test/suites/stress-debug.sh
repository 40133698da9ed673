#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The tests that make the most calls, under KASAN and lockdep.  kmemleak would more than
# double their time, so it is off: device-debug and kernel-debug look for leaks, and
# 'make soak' runs these tests under it too.
# kernels: debug
# modules: tests/kpool_mock tests/kpool_torture samples/*
# programs: driver-test kpool-test
# memory: 384
# nodes: 2
# append: init_on_alloc=0 kmemleak=off initcall_blacklist=acpi_init
# timeout: 900

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

check "kpool loads" insmod /modules/kpool.ko
run_samples
run_torture 2
relay kpool-test kpool-test --percent 1
check "the mock driver loads" insmod /modules/kpool_mock.ko
relay driver driver-test
check "both unload" rmmod kpool_mock kpool
check "lockdep has watched all that" lockdep_is_on
finish
