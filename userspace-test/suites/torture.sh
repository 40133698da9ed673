#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The torture module on 4 CPUs and 2 nodes, beside a reader of /proc/kpool.
# kernels: 6.12-rt newest arm64
# modules: tests/kpool_torture
# cpus: 4
# nodes: 2
# memory: 384
# timeout: 900
# append: init_on_alloc=0

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

check "kpool loads" insmod /modules/kpool.ko
run_torture 2
check "kpool unloads" rmmod kpool
finish
