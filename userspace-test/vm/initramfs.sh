# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# These functions lay out a guest's root file system in the directory $ROOT.  A guest has no disk:
# busybox, the files in guest/ and whatever a test adds are all in its initramfs.

# add_file SOURCE DESTINATION: a file, or the contents of a directory.
add_file() {
	[[ -e $1 ]] || die "$1 does not exist"
	mkdir -p "$(dirname "$ROOT/$2")"
	if [[ -d $1 ]]; then
		mkdir -p "$ROOT/$2"
		tar -c -C "$1" . | tar -x -C "$ROOT/$2" --keep-directory-symlink
	else
		cp -fL "$1" "$ROOT/$2"
	fi
}

# add_libraries PROGRAM: the libraries that a native program loads.  It adds none for any other program.
add_libraries() {
	local library

	for library in $(ldd "$1" 2>/dev/null | grep -o '/[^ ]* (' | cut -d' ' -f1); do
		case $library in
		*/ld-linux*) add_file "$library" "$library" ;;
		*) add_file "$library" "/lib/${library##*/}" ;;
		esac
	done
}

# add_foreign_libraries ARCH: every library of that architecture, as ldd cannot tell which are needed.
add_foreign_libraries() {
	local foreign

	foreign=$("$VM/fetch" "root-$1")
	tar -c -C "$foreign" --exclude=gconv usr/lib | tar -x -C "$ROOT"
}

# add_base ARCH: busybox, init and the users.
add_base() {
	make_root "$ROOT"
	mkdir "$ROOT"/{dev,proc,sys,tmp,root,modules}
	add_file "$VM/guest" /
	if [[ $1 == amd64 ]]; then
		add_file /bin/busybox /bin/busybox
		# glibc opens this one by hand when a thread exits or is cancelled.
		add_file /usr/lib/x86_64-linux-gnu/libgcc_s.so.1 /lib/libgcc_s.so.1
	else
		add_file "$("$VM/fetch" "root-$1")/bin/busybox" /bin/busybox
	fi
	ln -s busybox "$ROOT/bin/sh"
}

# pack_initramfs FILE
pack_initramfs() {
	chmod -R a+rX "$ROOT"
	(cd "$ROOT" && find . | cpio --quiet -o -H newc -R 0:0) >"$1"
}
