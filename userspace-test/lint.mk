# SPDX-License-Identifier: GPL-2.0
# 'make lint', and its parts.  They search for the sources, so a new file cannot be forgotten.

LINT_PACKAGES += $(call packages_for,debug) clang-format clang-tidy shellcheck sparse mypy pycodestyle
LINT_PARTS += lint-checkpatch lint-kernel-doc lint-sparse lint-format lint-tidy lint-shell lint-python

# Kernel code is module/, and each folder of userspace-test that has a Kbuild.
TEST_MODULE_DIRS = $(patsubst %/Kbuild,%,$(shell find userspace-test -name Kbuild))
MODULE_SOURCES = $(shell find module $(TEST_MODULE_DIRS) -name '*.[ch]' ! -name '*.mod.c')
USER_SOURCES = $(filter-out $(addsuffix /%,$(TEST_MODULE_DIRS)), \
	$(shell find libkpool tools userspace-test -name '*.[ch]' -o -name '*.cc' -o -name '*.hpp'))
SHELL_SOURCES = $(shell grep -rlE '^\#(!/bin/(ba)?sh| shellcheck shell=)' \
	$(wildcard .ci debian libkpool module tools userspace-test) \
	--exclude-dir=tmp --exclude-dir=.debhelper)
PYTHON_SOURCES = $(shell find libkpool tools userspace-test -name '*.py')
KERNEL_SCRIPTS = $$($(VM)/fetch source)/scripts

.PHONY: lint format $(LINT_PARTS)

lint: ## Run checkpatch, kernel-doc, sparse, clang-format, clang-tidy, shellcheck and mypy
	@$(INSTALL_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) -k $(PARALLEL) --output-sync $(LINT_PARTS)
	@echo "==> Lint found nothing"

# compat.h has to test kernel versions, and trace.h is laid out as the kernel's trace headers are.
CHECKPATCH_SPECIAL := module/compat.h module/heap/trace.h

lint-checkpatch:
	@echo "==> checkpatch"
	@$(KERNEL_SCRIPTS)/checkpatch.pl --strict --no-tree --quiet --terse --no-summary --show-types \
		--file $(filter-out $(CHECKPATCH_SPECIAL),$(MODULE_SOURCES))
	@$(KERNEL_SCRIPTS)/checkpatch.pl --strict --no-tree --quiet --terse --no-summary --show-types \
		--ignore LINUX_VERSION_CODE,CONSTANT_COMPARISON,PARENTHESIS_ALIGNMENT \
		--file $(CHECKPATCH_SPECIAL)

lint-kernel-doc:
	@echo "==> kernel-doc"
	@$(KERNEL_SCRIPTS)/kernel-doc -none -Wall -Werror $(MODULE_SOURCES)

# sparse checks module/ on the debug kernel, whose configuration compiles the most code.  The other
# modules need the peers of the benchmarks, which only 6.12 has.  The tests reuse these objects.
lint-sparse:
	$(BUILD_MODULES) debug $(BUILD)/debug . C=2
	$(foreach dir,$(MODULE_DIRS),$(call sparse_check,debug,module/$(dir)))
	$(BUILD_MODULES) 6.12 $(BUILD)/6.12 .
	$(foreach dir,$(TEST_MODULE_DIRS),$(call sparse_check,6.12,$(dir)))

# $(call sparse_check,KERNEL,DIRECTORY) is one line of a recipe.
define sparse_check
$(BUILD_MODULES) $(1) $(BUILD)/$(1) $(2) C=2

endef

lint-format:
	@echo "==> clang-format"
	@clang-format --dry-run -Werror $(USER_SOURCES)

# Each file's stamp lies beside its object, so that clang-tidy gets the flags that are set for that directory.
lint-tidy: $(patsubst %.c,$(BUILD)/obj/%.tidy,$(filter %.c,$(USER_SOURCES)))
$(BUILD)/obj/%.tidy: %.c $(BUILD)/obj/%.o .clang-tidy
	@echo "==> clang-tidy $<"
	@clang-tidy --quiet $< -- -std=gnu11 -fno-caret-diagnostics $(USER_CPPFLAGS) $(CPPFLAGS)
	@touch $@

lint-shell:
	@echo "==> shellcheck"
	@shellcheck --external-sources --source-path=$(VM)/guest $(SHELL_SOURCES)

lint-python:
	@echo "==> mypy and pycodestyle"
	@/usr/bin/mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy $(PYTHON_SOURCES)
	@/usr/bin/pycodestyle --max-line-length=100 $(PYTHON_SOURCES)

format: ## Reformat the user-space sources, or only FILES=
	clang-format -i $(or $(FILES),$(USER_SOURCES))
