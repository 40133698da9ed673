#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage, in a guest: try.sh 'MODULE...' PROGRAM [ARGUMENT...]
# The guest's half of 'make run'.  Either of the first two arguments may be empty.

modules=$1 program=$2 loaded='' status=0
shift 2

# step COMMAND...: run it, and show what the kernel logged meanwhile.
step() {
	"$@"
	result=$?
	dmesg -c
	[ $result = 0 ] && return
	echo "'$*' ended with status $result"
	status=$result
	return $result
}

insmod /modules/kpool.ko || exit
dmesg -c >/dev/null
for module in $modules; do
	if [ "$program" ]; then
		step insmod "/modules/$module.ko" || exit
	else
		step insmod "/modules/$module.ko" "$@" || exit
	fi
	loaded="$module $loaded"
done
[ -z "$program" ] || step "/bin/$program" "$@"
for module in $loaded; do
	# One with no exit function cannot be unloaded.
	grep -q "^$module .*permanent" /proc/modules || step rmmod "$module"
done
exit $status
