# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The scripts of this directory boot guests.  'fetch' gets a kernel, 'build-modules'
# builds for it, and 'run' boots it with one script and has 'check-log' judge its log.
# 'suite' turns a suite's header into options for 'run', and 'harness' runs many suites
# and counts their results.  This file has what those scripts share.

VM=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=tools/install/common.sh
. "$VM/../../tools/install/common.sh"

# The Debian architecture of a kernel, by its name in the cache.
kernel_arch() {
	case $1 in
	arm64) echo arm64 ;;
	*) echo amd64 ;;
	esac
}

# Some virtual machines have a /dev/kvm under which no guest boots.
has_kvm() {
	[[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo
}

# A kernel's makefiles may share a calling make's jobs, but its variables are not meant for them.
keep_only_make_jobs() {
	local flags=" ${MAKEFLAGS-}"

	flags=$(grep -oE ' (-j[0-9]+|--jobserver-auth=[^ ]+)' <<<"${flags%% -- *}" | tr -d '\n') ||
		flags=-j${JOBS:-$(nproc)}
	export MAKEFLAGS=$flags
}

# Start a root file system in $1 with /usr merged, as in Debian.
make_root() {
	local dir

	for dir in bin sbin lib lib64; do
		mkdir -p "$1/usr/$dir"
		ln -s "usr/$dir" "$1/$dir"
	done
}
