# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The installer's and the tests' scripts source this file first.  It makes them stop at
# any error, and gives them one way to report progress, to fail and to print their usage.

set -euo pipefail
shopt -s inherit_errexit

# Standard output belongs to results, so progress goes to standard error.
say() {
	echo "==> $*" >&2
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# A kernel's makefiles may share a calling make's jobs, but its variables are not meant for them.
keep_only_make_jobs() {
	local flags=" ${MAKEFLAGS-}"

	flags=$(grep -oE ' (-j[0-9]+|--jobserver-auth=[^ ]+)' <<<"${flags%% -- *}" | tr -d '\n') ||
		flags=-j${JOBS:-$(nproc)}
	export MAKEFLAGS=$flags
}

# Print the comment that opens the running script.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}
