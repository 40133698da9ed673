# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The cache holds what is downloaded or built once, outside the checkout.  Each thing
# is a directory, which is filled under its own lock and counts only once it has a file
# called .complete.  The apt_* functions fill one with the packages of any Debian release
# and architecture.  They keep their state in ./apt, so they need no privilege and
# install nothing.

CACHE=$(realpath -m "${KPOOL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kpool}")
# shellcheck source=/dev/null disable=SC2034 # for the scripts that source this file
RELEASE=$(. /etc/os-release && echo "$VERSION_CODENAME")

# cached NAME COMMAND...: run COMMAND in the empty directory of that name, once.
cached() {
	local dir=$CACHE/$1

	mkdir -p "$CACHE"
	(
		flock --nonblock 9 || { say "Waiting for another process to fetch $1" && flock 9; }
		[[ ! -e $dir/.complete ]] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir" || exit
		"${@:2}" >&2
		rm -rf apt
		touch .complete
	) 9>"$dir.lock"
	echo "$dir"
}

# The mirror that this machine uses for the archive labelled $1, if any.
apt_mirror() {
	# shellcheck disable=SC2016 # apt expands this
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

# apt_open ARCH RELEASE [PREFERRED_SUITE]
apt_open() {
	local arch=$1 release=$2 mirror security suite
	local deb='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	mirror=$(apt_mirror Debian)
	security=$(apt_mirror Debian-Security)
	[[ $mirror ]] || die "apt knows no Debian mirror: run 'apt-get update' as root"

	mkdir -p apt/{lists/partial,archives/partial,empty}
	touch apt/status
	{
		for suite in "${@:2}"; do
			echo "$deb $mirror $suite main"
		done
		[[ -z $security ]] || echo "$deb $security $release-security main"
	} >apt/sources.list

	apt_options=(
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
		-o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none
		-o "Dir::State=$PWD/apt" -o "Dir::State::status=$PWD/apt/status"
		-o "Dir::Cache=$PWD/apt" -o "Dir::Etc::SourceList=$PWD/apt/sources.list"
		-o "Dir::Etc::SourceParts=$PWD/apt/empty"
		-o "Dir::Etc::PreferencesParts=$PWD/apt/empty" -o "APT::Default-Release=${3-}"
	)
	apt-get "${apt_options[@]}" -qq --error-on=any update
}

# apt_dependencies PATTERN PACKAGE...: what the packages need, as far as it matches.
apt_dependencies() {
	apt-get "${apt_options[@]}" --simulate --no-install-recommends install "${@:2}" |
		awk -v pattern="$1" '$1 == "Inst" && $2 ~ pattern { print $2 }'
}

# apt_unpack DIRECTORY PACKAGE...
apt_unpack() {
	local deb

	mkdir -p "$1"
	(cd apt/archives && apt-get "${apt_options[@]}" -qq download "${@:2}")
	for deb in apt/archives/*.deb; do
		# Nothing here loads a stock module, and they are most of a kernel's size.
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$1" --keep-directory-symlink --no-same-owner \
				--exclude='*/lib/modules/*/kernel' --exclude=./usr/share/doc
		rm "$deb"
	done
}
