# SPDX-License-Identifier: GPL-2.0
# The variables that the tests' rules.mk files use and append to.  It is included before
# them, and targets.mk after them.

VM := userspace-test/vm

# Enough to build kpool.ko, kpool-test and kpoolctl, and to boot them.
VM_PACKAGES := gcc libc6-dev libcmocka-dev libelf-dev qemu-system-x86 busybox-static cpio \
	xz-utils perl debian-archive-keyring libncurses-dev libsmartcols-dev
KERNEL_BUILD_PACKAGES := bc bison flex pahole
# The rules.mk files append to these.
TEST_PACKAGES := $(VM_PACKAGES)
HOST_TESTS :=
SOAK_TARGETS :=
SOAK_SECONDS ?= 1800

# Warnings are errors only in the developers' targets, as a new compiler's warning must not stop a user's build.
ifneq ($(filter test% lint% bench soak% suite coverage vm-shell,$(MAKECMDGOALS)),)
export WERROR := -Werror
endif
