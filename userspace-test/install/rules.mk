# SPDX-License-Identifier: GPL-2.0
# The tests of installing, of the examples in the manual, and of 'make run'.

HOST_TESTS += $(addprefix userspace-test/install/,staged examples own-files)
TEST_PACKAGES += pkgconf

userspace-test/install/staged: modules/6.12 user-space
userspace-test/install/examples userspace-test/install/own-files: modules/6.12 lib

RELEASES ?= bookworm trixie
PARTS ?= packages source no-dkms demo test

.PHONY: test-install
test-install: ## Install and use the last commit in clean Debian 12 and 13 roots; RELEASES=, PARTS=
	@$(INSTALL_PACKAGES) $(VM_PACKAGES) bubblewrap git mmdebstrap
	@mkdir -p $(BUILD)/logs
	@$(if $(filter 0,$(shell id -u)),,sudo) userspace-test/install/run '$(RELEASES)' '$(PARTS)' \
		$(BUILD)/logs
