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

# Print the comment that opens the running script.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}
