# SPDX-License-Identifier: GPL-2.0
# The targets that build for cached kernels and boot them.  Each installs the packages that it needs,
# asks 'suite' what its guests must hold, builds that in a second make, and then starts the guests.

KERNEL ?= 6.12
KERNELS := 6.1 6.12 6.12-rt newest arm64 debug uml-6.12 uml-newest
MODULE_DIRS ?= $(patsubst module/%/Kbuild,%,$(wildcard module/*/Kbuild))

# The slowest come first, so that the others fill the time beside them.
MATRIX_KERNELS ?= arm64 6.12 6.12-rt newest 6.1 i386
MATRIX_PACKAGES := gcc-12 bubblewrap qemu-system-arm \
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-i686-linux-gnu libc6-dev-i386-cross

HOST_TESTS += $(VM)/selftest

# $(call packages_for,KERNELS): 6.12 alone needs no cross compiler and builds no kernel.
packages_for = $(TEST_PACKAGES) $(if $(filter debug,$(1)),$(KERNEL_BUILD_PACKAGES)) \
	$(if $(filter-out 6.12 debug,$(1)),$(MATRIX_PACKAGES))

BUILD_MODULES = @$(SHARE_JOBS)$(VM)/build-modules

# modules/KERNEL is kpool.ko.  modules/KERNEL/DIR is the modules of module/DIR, or of DIR if
# that is under userspace-test.  They are always remade, as only kbuild knows what is out of date.
define module_rules
modules/$(1): FORCE
	$$(BUILD_MODULES) $(1) $(BUILD)/$(1) .
modules/$(1)/%: modules/$(1) FORCE
	$$(BUILD_MODULES) $(1) $(BUILD)/$(1) $$(if $$(filter userspace-test/%,$$*),,module/)$$*
endef
$(foreach kernel,$(KERNELS),$(eval $(call module_rules,$(kernel))))

all_modules = $(foreach kernel,$(1),modules/$(kernel) $(MODULE_DIRS:%=modules/$(kernel)/%))

# A program for another architecture is built by its usual rule, in a make that has a cross compiler.
# Those makes take turns, since two programs may share objects.
define foreign_rule
$(BUILD)/user-$(1)/bin/%: FORCE
	@mkdir -p $$(@D) && root=$$$$($(VM)/fetch root-$(1)) && \
	flock $$(@D) $$(MAKE) -s BUILD=$(BUILD)/user-$(1) CFLAGS='$$(CFLAGS) -g0' AR=$(2)-ar \
		CC="$(2)-gcc -Wno-psabi -idirafter $$$$root/usr/include -L$$$$root/usr/lib/$(3)" $$@
endef
$(eval $(call foreign_rule,i386,i686-linux-gnu,i386-linux-gnu))
$(eval $(call foreign_rule,arm64,aarch64-linux-gnu,aarch64-linux-gnu))

.PHONY: FORCE demo run test test-host test-debug test-matrix chosen-tests soak suite modules-for vm-shell

demo: ## Build kpool, boot it in a virtual machine and watch it work
	@$(INSTALL_PACKAGES) $(VM_PACKAGES)
	@$(MAKE) -s $(PARALLEL) $$($(VM)/suite needs demo@$(KERNEL))
	@echo "==> Booting kernel $(KERNEL) in QEMU"
	@$(VM)/suite run demo@$(KERNEL)
	@echo "==> The demo passed, with a clean kernel log"

RUN_NEEDS = modules/$(KERNEL) $(BUILD)/libkpool.a

# Under 'make -C', PWD is still the caller's directory, where FILE= is looked for.
run: ## Build your own program or module, FILE=, and run it in a virtual machine with ARGS=
	$(if $(FILE),,$(error Set FILE to the C or C++ files of a program, or to a module's source))
	@$(INSTALL_PACKAGES) $(VM_PACKAGES) g++ $(if $(filter-out 6.12,$(KERNEL)),$(call packages_for,$(KERNEL)))
	@$(MAKE) -s $(PARALLEL) $(RUN_NEEDS)
	@cd '$(or $(PWD),.)' && if [ -e '$(FILE)' ]; then set -- '$(FILE)'; else set -- $(FILE); fi && \
		KERNEL=$(KERNEL) '$(CURDIR)/$(VM)/try' "$$@" -- $(ARGS)

test: chosen-tests ## Run the host tests, and the suites on Linux 6.12
test-host: chosen-tests ## Run only the tests that need no suite's guest
test-debug: chosen-tests ## Run the suites of the debug kernel, which the first run builds
test-matrix: chosen-tests ## Build for, boot and test 6.1, 6.12, PREEMPT_RT, the newest, i386 and arm64

test test-host test-debug test-matrix: ; @:

# Those goals share one build and one run, so that nothing is done twice and no core waits.
if_goal = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))
CHOSEN_KERNELS = $(call if_goal,test-debug,debug) $(call if_goal,test-matrix,$(MATRIX_KERNELS)) \
	$(filter-out $(call if_goal,test-matrix,$(MATRIX_KERNELS)),$(call if_goal,test,6.12))
CHOSEN_HOST_TESTS = $(call if_goal,test test-host,$(HOST_TESTS))

# The build is a make of its own, so that it starts only once the tools are installed.
# A test that compiles something does so with one job, as other tests run beside it.
chosen-tests:
	@$(INSTALL_PACKAGES) $(call packages_for,$(CHOSEN_KERNELS))
	@suites=$$($(VM)/suite list $(CHOSEN_KERNELS)) && needs=$$($(VM)/suite needs $$suites) && \
	$(MAKE) -s $(PARALLEL) $(call all_modules,$(filter $(KERNELS),$(CHOSEN_KERNELS))) $$needs \
		$(CHOSEN_HOST_TESTS)
	@echo "==> Running the tests, $(JOBS) at a time; kernel logs go to $(BUILD)/logs"
	@suites=$$($(VM)/suite list $(CHOSEN_KERNELS)) && \
	MAKEFLAGS= JOBS=1 $(VM)/harness --jobs $(JOBS) $(CHOSEN_HOST_TESTS) $$suites

soak: ## Run each fuzzer and the torture module for SOAK_SECONDS=
	@for target in $(SOAK_TARGETS); do $(MAKE) $$target || exit; done

suite: ## Run SUITE= on KERNEL= and show its output
	$(if $(SUITE),,$(error Set SUITE to one of: $(basename $(notdir $(wildcard userspace-test/suites/*.sh)))))
	@$(INSTALL_PACKAGES) $(call packages_for,$(KERNEL))
	@needs=$$($(VM)/suite needs $(SUITE)@$(KERNEL)) && $(MAKE) -s $(PARALLEL) $$needs
	@$(VM)/harness --verbose $(SUITE)@$(KERNEL) -- $(VM_OPTIONS)

modules-for: ## Build kpool.ko, the samples and the test modules for KERNEL=
	@$(INSTALL_PACKAGES) $(call packages_for,$(KERNEL))
	@$(MAKE) $(PARALLEL) $(call all_modules,$(KERNEL))

vm-shell: ## Open a shell in a guest on KERNEL=, with the files of SUITE= or of the demo
	@$(INSTALL_PACKAGES) $(call packages_for,$(KERNEL))
	@needs=$$($(VM)/suite needs $(or $(SUITE),demo)@$(KERNEL)) && $(MAKE) -s $(PARALLEL) $$needs
	@echo "==> Booting kernel $(KERNEL); start with 'insmod /modules/kpool.ko', leave with 'exit'"
	@$(VM)/suite run $(or $(SUITE),demo)@$(KERNEL) --shell $(VM_OPTIONS)
