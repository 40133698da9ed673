# SPDX-License-Identifier: GPL-2.0
# The allocators in user space, over the shim: tests, fuzzers, coverage and benchmarks.

HOST := userspace-test/host
HOST_FUZZ := userspace-test/fuzz/allocators
HOST_DIRS := module/heap module/arena module/pool module/range
# The shim has its own kpool_page_backing, as it has no struct page.
HOST_CORE := $(wildcard module/helpers.c $(HOST_DIRS:%=%/*.[ch]))
HOST_KERNEL := $(filter-out %.h %/page_backing.c,$(HOST_CORE)) $(wildcard $(HOST)/shim/*.c)

HOST_PACKAGES := gcc libc6-dev libcmocka-dev libbsd-dev clang libclang-rt-dev llvm
TEST_PACKAGES += $(HOST_PACKAGES)

# The kernel's dialect, without the warnings that its W=1 leaves out.
HOST_CPPFLAGS = -D_GNU_SOURCE -I$(HOST)/shim -I$(BUILD)/host/include -Imodule/include -Imodule \
	-I$(HOST) -fno-strict-aliasing \
	-Wno-unused-parameter -Wno-sign-compare -Wno-missing-field-initializers

# Each kernel header that the allocators include is forwarded to the shim's linux/kernel.h.
# Those that glibc includes too stay the system's.
HOST_HEADERS := linux/kpool.h linux/kpool_inline.h uapi/linux/kpool.h \
	linux/errno.h linux/limits.h linux/types.h linux/kernel.h
HOST_FORWARDED := $(addprefix $(BUILD)/host/include/,$(filter-out $(HOST_HEADERS),$(sort \
	$(shell sed -n 's/^.include <\(.*\)>/\1/p' $(HOST_CORE) module/include/linux/*.h))))

$(HOST_FORWARDED):
	@mkdir -p $(@D)
	@echo '#include <linux/kernel.h>' >$@

# The timing build is the ordinary one.
$(BUILD)/obj/module/%: USER_CPPFLAGS = $(HOST_CPPFLAGS)
$(BUILD)/obj/$(HOST)/%: USER_CPPFLAGS = $(HOST_CPPFLAGS)
$(BUILD)/obj/$(HOST_FUZZ)/%: USER_CPPFLAGS = $(HOST_CPPFLAGS)
$(call objects,$(HOST_KERNEL) $(wildcard $(HOST)/*/*.c $(HOST_FUZZ)/*.c)): | $(HOST_FORWARDED)
$(BENCH_NATIVE): | $(HOST_FORWARDED)
$(BUILD)/bin/bench-native: $(call objects,$(HOST_KERNEL))

# The checked builds, each in $(BUILD)/host/VARIANT.  'asan' runs the production
# fast paths; 'kasan' has the allocators poison what is not handed out, as under KASAN.
HOST_ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all
HOST_CC_asan := clang -O1 $(HOST_ASAN)
HOST_CC_kasan := $(HOST_CC_asan) -DCONFIG_KASAN_GENERIC=1
HOST_CC_tsan := clang -O1 -fsanitize=thread -DSHIM_TSAN
HOST_CC_asan-coverage := gcc -O0 -fsanitize=address --coverage -fprofile-update=atomic
HOST_CC_kasan-coverage := $(HOST_CC_asan-coverage) -DCONFIG_KASAN_GENERIC=1

HOST_MODELS := $(HOST_KERNEL) $(wildcard $(HOST)/model/*.c)

# $(call host_objects,VARIANT,SOURCES)
host_objects = $(patsubst %.c,$(BUILD)/host/$(1)/%.o,$(2))

# $(call host_variant,VARIANT,TEST_SOURCES,FUZZER_SOURCE)
define host_variant
$(BUILD)/host/$(1)/%.o: %.c | $(HOST_FORWARDED)
	@mkdir -p $$(@D)
	$(Q)$(HOST_CC_$(1)) -std=gnu11 -g -pthread $(USER_WARNINGS) $$(HOST_CPPFLAGS) \
		-DCONFIG_DEBUG_ATOMIC_SLEEP=1 $$(HOST_GUIDANCE) -MMD -MP -c -o $$@ $$<

$(BUILD)/host/$(1)/tests: $(call host_objects,$(1),$(HOST_MODELS) $(2) \
		userspace-test/support/runner.c)
	@echo "==> Linking $$@"
	$(Q)$(HOST_CC_$(1)) -pthread -o $$@ $$^ -lcmocka

ifneq ($(3),)
# The allocators' branches guide the fuzzer.  Tracing their comparisons too would cost more than it finds.
$(BUILD)/host/$(1)/module/%.o: HOST_GUIDANCE := -fsanitize-coverage=inline-8bit-counters,pc-table
$(BUILD)/host/$(1)/fuzzer: $(call host_objects,$(1),$(HOST_MODELS) $(3))
	@echo "==> Linking $$@"
	$(Q)$(HOST_CC_$(1)) -pthread -fsanitize=fuzzer -o $$@ $$^
endif
endef

HOST_TEST_SOURCES := $(wildcard $(HOST)/tests/*.c)
HOST_THREAD_TESTS := $(addprefix $(HOST)/tests/,main.c threads.c interleavings.c)
$(eval $(call host_variant,asan,$(HOST_TEST_SOURCES),$(HOST_FUZZ)/model.c))
$(eval $(call host_variant,kasan,$(HOST_TEST_SOURCES),$(HOST_FUZZ)/model.c))
$(eval $(call host_variant,tsan,$(HOST_THREAD_TESTS),$(HOST_FUZZ)/race.c))
$(eval $(call host_variant,asan-coverage,$(HOST_TEST_SOURCES)))
$(eval $(call host_variant,kasan-coverage,$(HOST_TEST_SOURCES)))

HOST_FUZZERS := $(foreach variant,asan kasan tsan,$(BUILD)/host/$(variant)/fuzzer)
HOST_TESTS += $(HOST_FUZZERS:fuzzer=tests) $(HOST_FUZZ)/run
SOAK_TARGETS += soak-host

$(HOST_FUZZ)/run: | $(HOST_FUZZERS)

.PHONY: soak-host coverage

soak-host: ## Run the allocators' three fuzzers side by side for SOAK_SECONDS=
	@$(INSTALL_PACKAGES) $(HOST_PACKAGES)
	@$(MAKE) -s $(PARALLEL) $(HOST_FUZZERS)
	@echo "==> Fuzzing the allocators for $(SOAK_SECONDS) seconds"
	@$(HOST_FUZZ)/run $(SOAK_SECONDS)

COVERAGE_TESTS := $(BUILD)/host/asan-coverage/tests $(BUILD)/host/kasan-coverage/tests

coverage: ## Measure the host tests' line coverage of the allocators; fail below 95%
	@$(INSTALL_PACKAGES) $(HOST_PACKAGES) gcovr
	@$(MAKE) -s $(PARALLEL) $(COVERAGE_TESTS)
	@find $(dir $(COVERAGE_TESTS)) -name '*.gcda' -delete
	@$(VM)/harness --jobs $(JOBS) $(COVERAGE_TESTS)
	@gcovr $(HOST_CORE:%=--filter %) --fail-under-line 95 $(dir $(COVERAGE_TESTS))

include $(shell test ! -d $(BUILD)/host || find $(BUILD)/host -name '*.d')
