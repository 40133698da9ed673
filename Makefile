# SPDX-License-Identifier: GPL-2.0
# 'make help' lists the targets.  The kernel's build system and DKMS read only Kbuild.

KDIR ?= /lib/modules/$(shell uname -r)/build
BUILD ?= build
VERSION := $(shell . ./dkms.conf && echo "$$PACKAGE_VERSION")
INSTALL_PACKAGES := tools/install/install-packages
export BUILD

# JOBS is how many compilers or guests run at once: make's own -jN, or else one for each core.
# A nested make is given $(PARALLEL), which is empty if it can share this make's jobs.
# Only recipes may use these, as make 4.3 hides -j from MAKEFLAGS until then.
CORES := $(shell nproc)
GIVEN_JOBS = $(patsubst -j%,%,$(filter -j%,$(MAKEFLAGS)))
JOBS ?= $(or $(GIVEN_JOBS),$(CORES))
PARALLEL = $(if $(GIVEN_JOBS),,-j$(JOBS))
# $(SHARE_JOBS) before a command lets a make that the command starts share them too.  It is empty
# under 'make -n', which would otherwise run the command.
SHARE_JOBS = $(if $(findstring n,$(firstword -$(MAKEFLAGS))),,+)
export JOBS

MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:
.SUFFIXES:

.PHONY: modules headers clean help
modules: headers ## Build ./kpool.ko for the running kernel, or for KDIR=
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' modules

headers:
	@test -e '$(KDIR)/Makefile' || { \
		echo "There are no kernel headers in $(KDIR)."; \
		echo "Install them (Debian: apt install linux-headers-$$(uname -r)), name others"; \
		echo "with KDIR=, or try kpool in a virtual machine with 'make demo'."; \
		exit 1; } >&2

clean: ## Remove what was built; the kernel cache stays
	rm -rf $(BUILD) kpool.ko kpool.o kpool.mod* Module.symvers modules.order .*.cmd .*.o
	find module -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' \
		-o -name '.*.cmd' -o -name '.*.d' -o -name Module.symvers -o -name modules.order \) -delete

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# How user programs compile.
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
USER_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilibkpool/include
USER_WARNINGS = -Wall -Wextra $(WERROR)

# $(call objects,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

# 'make V=1' shows the commands.
Q := $(if $(V),,@)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -pthread $(USER_WARNINGS) $(USER_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

$(BUILD)/obj/%.o: %.cc
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=gnu++17 -pthread $(USER_WARNINGS) $(USER_CPPFLAGS) $(CPPFLAGS) $(CXXFLAGS) \
		-MMD -MP -c -o $@ $<

# A rules.mk supplies the prerequisites of each program and archive.
$(BUILD)/bin/%:
	$(if $^,,$(error No rules.mk says how to build $@))
	@mkdir -p $(@D)
	@echo "==> Linking $@"
	$(Q)$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS)

$(BUILD)/%.a:
	$(if $^,,$(error No rules.mk says how to build $@))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

include $(shell test ! -d $(BUILD)/obj || find $(BUILD)/obj -name '*.d')

# Each directory brings its own rules.
include $(wildcard userspace-test/vm/common.mk)
include $(wildcard libkpool/rules.mk libkpool/*/rules.mk tools/*/*.mk docs/rules.mk \
	userspace-test/*/rules.mk)
include $(wildcard userspace-test/vm/targets.mk userspace-test/lint.mk)
