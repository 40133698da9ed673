#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# libkpool's examples, while their processes are killed, stopped and restarted,
# and programs in C++ and Python that use the shared library.
# SEED, SIGNALS and DURATION (in seconds) in the environment change the run.
# kernels: 6.12
# programs: chaos frame-producer frame-consumer table-server table-client word-count kpoolctl libkpool-cxx libkpool-test libkpool-plugin-shared
# trees: python musl
# file: libkpool/examples/pass_frame.py:/pass_frame.py
# timeout: 900

. /usr/share/tap.sh

: "${SEED:=1}" "${SIGNALS:=40}" "${DURATION:=0}"

shake() {
	chaos --seed "$SEED" --signals "$SIGNALS" --seconds "$DURATION" "$@"
}

# notices PATTERN ARGUMENT...: chaos fails, and for that reason.
notices() {
	reason=$1
	shift
	! shake "$@" >/tmp/verdict 2>&1 && grep "$reason" /tmp/verdict
}

check "kpool loads" insmod /modules/kpool.ko
check "a C++ program uses pools, arenas and containers" libkpool-cxx
check "a C++ map is filled" word-count words red a-word-that-is-too-long-to-lie-in-its-string
check "it outlives its process" test "$(word-count words red)" = "red 2"
check "its heap keeps the module loaded" sh -c '! rmmod kpool'
check "kpoolctl removes it" kpoolctl rm words
relay "a plugin with the shared library" libkpool-test native
check "Python passes a frame through ctypes" test "$(python3 -IS /pass_frame.py)" = \
	"libkpool $(cat /sys/module/kpool/version): 1048576 bytes, intact"
check "a producer that is built with musl feeds glibc's consumer" shake --signals 4 musl \
	'frame-producer-musl musl' 'frame-consumer musl'
check "frames arrive intact, and nothing leaks" shake frames \
	'frame-producer frames' 'frame-consumer frames' 'frame-consumer frames'
check "the table stays right, and its leaks are swept" shake table --collector \
	'table-server table /tmp/table' --client "table-client /tmp/table ${SEED}1" \
	--client "table-client /tmp/table ${SEED}2" --client "table-client /tmp/table ${SEED}3"
check "chaos notices a process that ends" notices 'ended with status' ends true
check "chaos notices a complaint" notices 'complained.*usage' complains frame-consumer
check "kpool unloads" rmmod kpool
finish
