#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The device on a machine that may be damaged and filled: poisoned pages, core
# files, a stalled disk, and a ZONE_MOVABLE that leaves kpool about 250 MiB.
# kernels: 6.1 6.12 newest
# programs: kpool-test libkpool-test driver-test
# modules: tests/kpool_mock userspace-test/vm/disk/slow_disk
# append: init_on_alloc=0 movablecore=85%
# memory: 2304

. /usr/share/tap.sh

check "kpool loads" insmod /modules/kpool.ko
check "the slow disk loads" insmod /modules/slow_disk.ko
relay kpool-test kpool-test machine movable
relay libkpool libkpool-test machine
check "the mock driver loads" insmod /modules/kpool_mock.ko
relay driver driver-test driver machine
check "both unload" rmmod kpool_mock kpool
finish
