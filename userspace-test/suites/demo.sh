#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What 'make demo' shows.  It fails if a step does not go as it is told.  Other suites cover
# the same ground in 'make test', so this one asks for no kernel.
# kernels: none
# modules: samples/*
# programs: kpool-test kpoolctl viewer
# memory: 512
# device: edu,dma_mask=0xffffffffffffffff
# timeout: 600

set -e
cd /tmp

tell() {
	printf '\n# %s\n' "$*"
}

show() {
	echo "\$ $*"
	eval "$*"
}

# await COMMAND...: repeat it until it succeeds, for half a minute at most.
await() {
	for _ in $(seq 300); do
		! "$@" || return 0
		sleep 0.1
	done
	echo "The demo waited in vain for: $*"
	return 1
}

has_lines() {
	[ "$(wc -l <"$1")" -ge "$2" ]
}

# The bytes that are allocated in the driver's pool.
in_use() {
	awk '$2 == "edu" { print $6 }' /proc/kpool/pools
}

in_use_is_under() {
	[ "$(in_use)" -lt "$1" ]
}

summarise_tests() {
	status=0
	kpool-test --quick >tests 2>&1 || status=$?
	[ $status = 0 ] || grep -v '^ok' tests
	awk '/^(not )?ok .*# SKIP/ { skipped++; next } /^ok / { passed++ } /^not ok / { failed++ }
		END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' tests
	return $status
}

tell "Load the module, and test it."
show insmod /modules/kpool.ko
echo '$ kpool-test --quick'
summarise_tests
chgrp kpool /dev/kpool
chmod 660 /dev/kpool

tell "A driver has its device write frames into a shared pool, and sends each on a channel."
show insmod /modules/kpool_edu.ko dma_bits=64

tell "Two users watch.  Both read the very page that the device wrote: nothing is copied."
touch alice bob
show "su alice -c 'exec viewer' >alice &"
alice=$!
show "su bob -c 'exec viewer --leak' >bob &"
bob=$!
await has_lines alice 20
await has_lines bob 20
frame=$(sed -n '10s/:.*//p' bob)
show "grep '^$frame:' alice bob"

tell "Bob's viewer never lets go of a frame.  kpoolctl shows who has the memory."
show kpoolctl owners edu
show cat /proc/kpool/pools
before=$(in_use)

tell "Kill it.  Its frames come back, though it had no chance to clean up."
show kill -KILL $bob
wait $bob 2>/dev/null || :
await in_use_is_under $((before / 2))
show kpoolctl owners edu
show kpoolctl list

tell "The driver and Alice carry on, and the pool's books are sound."
await has_lines alice $(($(wc -l <alice) + 2))
show tail -n 1 alice
show kpoolctl check edu

tell "Nothing is left behind."
show kill $alice
wait $alice 2>/dev/null || :
show rmmod kpool_edu kpool
