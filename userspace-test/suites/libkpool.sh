#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# libkpool, and the examples of the guide to sharing.
# kernels: 6.12 i386 arm64
# modules: tests/kpool_mock
# programs: libkpool-test libkpool-plugin-static
# timeout: 600

. /usr/share/tap.sh

relay "no module" libkpool-test absent
check "kpool loads" insmod /modules/kpool.ko
relay "no permission" su carol -c 'libkpool-test forbidden'
check "a driver loads" insmod /modules/kpool_mock.ko
chmod 666 /dev/kpool_mock
relay "a driver's handles" su carol -c 'libkpool-test lent'
check "the driver unloads" rmmod kpool_mock
chgrp kpool /dev/kpool
chmod 660 /dev/kpool
relay "two users" libkpool-test users
relay "locked memory" libkpool-test locking
relay libkpool su alice -c libkpool-test
# A thousand threads try the library alone, and are slow to emulate: once is enough.
if [ "$KERNEL" = 6.12 ]; then
	relay crowd libkpool-test crowd
fi
check "kpool unloads" rmmod kpool
finish
