#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage, in a guest: guest.sh SETTLE_SECONDS TURNS WORKLOAD...
# Run the workloads in the benchmark module if the guest has it, and otherwise in the program.

set -e
settle=$1 turns=$2
shift 2
dmesg -n 5
insmod /modules/kpool.ko heap_limit=2G user_limit=2G total_limit=2G
# Boot-time kernel threads would be counted against whoever reschedules.
sleep "$settle"
if [ -e /modules/kpool_bench.ko ]; then
	insmod /modules/kpool_bench.ko turns="$turns" run="$(echo "$@" | tr ' ' ,)"
	dmesg | sed -n 's/.*bench://p'
	rmmod kpool_bench
else
	[ ! -e /modules/kpool_bench_driver.ko ] || insmod /modules/kpool_bench_driver.ko
	"$(echo /bin/bench-*)" "$turns" "$@"
	[ ! -e /modules/kpool_bench_driver.ko ] || rmmod kpool_bench_driver
fi
rmmod kpool
