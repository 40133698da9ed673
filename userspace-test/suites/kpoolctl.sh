#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kpoolctl's commands on real heaps, as root and as other users.
# Its programs start hundreds of times, and at fixed addresses QEMU translates each only once.
# kernels: 6.12
# modules: samples/kpool_connections
# programs: kpoolctl kpoolctl-test kpoolctl-unlucky
# append: norandmaps
# timeout: 900

. /usr/share/tap.sh

# not_loaded COMMAND...
not_loaded() {
	"$@" >/dev/null 2>/tmp/error
	[ $? = 3 ] && grep -q 'module is not loaded' /tmp/error
}

# top pins nothing, and ends when the module goes.
unload_under_top() {
	mkfifo /tmp/top
	not_loaded sh -c 'kpoolctl top --delay 0.05 >/tmp/top' &
	{ read -r _ && rmmod kpool && cat >/dev/null; } </tmp/top
	wait $!
}

for command in list owners 'show 1' top check metrics 'create a 50%' trim; do
	# shellcheck disable=SC2086 # two words
	check "$command says that the module is not loaded" not_loaded kpoolctl $command
done

check "kpool loads" insmod /modules/kpool.ko
check "a module makes heap 1" insmod /modules/kpool_connections.ko
chgrp kpool /dev/kpool
chmod 660 /dev/kpool
mkdir /dev/pts
mount -t devpts pts /dev/pts

relay commands kpoolctl-test

check "the module's heap goes" rmmod kpool_connections
check "kpool unloads while top runs" unload_under_top
finish
