# SPDX-License-Identifier: GPL-2.0
# 'make bench'.  The script 'run' knows the runs, and what each needs built.

BENCH := userspace-test/bench
BENCH_PACKAGES := g++ libapr1-dev libboost-dev libbsd-dev libleveldb-dev libmimalloc-dev \
	bubblewrap bzip2 gnuplot-nox iceoryx libiceoryx-binding-c-dev semodule-utils
LINT_PACKAGES += libapr1-dev libmimalloc-dev libiceoryx-binding-c-dev

BENCH_CPPFLAGS := -I$(BENCH) -isystem /usr/include/apr-1.0 \
	-Wno-unused-parameter -Wno-missing-field-initializers
BENCH_PROGRAMS := $(BUILD)/bin/bench-process $(BUILD)/bin/bench-native
BENCH_NATIVE := $(call objects,$(wildcard $(BENCH)/native/*.c))

$(BUILD)/obj/$(BENCH)/%: USER_CPPFLAGS += $(BENCH_CPPFLAGS)
$(BUILD)/obj/$(BENCH)/native/%: USER_CPPFLAGS = $(HOST_CPPFLAGS) $(BENCH_CPPFLAGS)

$(BENCH_PROGRAMS): $(call objects,$(wildcard $(BENCH)/*.c $(BENCH)/*.cc))
$(BUILD)/bin/bench-process: $(call objects,$(wildcard $(BENCH)/process/*.c $(BENCH)/process/*.cc)) \
	$(BUILD)/libkpool.a
# host/rules.mk adds the allocators and the shim.
$(BUILD)/bin/bench-native: $(BENCH_NATIVE)
# mimalloc comes last, or it would replace malloc and operator new for the others.
$(BENCH_PROGRAMS): LDLIBS += -lm -lapr-1 -l:libleveldb.a \
	-Wl,--push-state,--no-as-needed -lstdc++ -lc -Wl,--pop-state -lmimalloc

# $(call bench_with_source,KERNEL,SOURCE): drm_mm and SELinux's policy loader are compiled from the
# kernel's source.  The loader needs two headers, which a program of that source writes.
define bench_with_source
modules/$(1)/$(BENCH)/kernel: $(BUILD)/bench/selinux-$(1)/flask.h
modules/$(1)/$(BENCH)/kernel: private export KERNEL_SOURCE = $$(shell $(VM)/fetch $(2))
modules/$(1)/$(BENCH)/kernel: private export SELINUX_HEADERS = $(abspath $(BUILD)/bench/selinux-$(1))
$(BUILD)/bench/selinux-$(1)/flask.h:
	@mkdir -p $$(@D)
	@source=$$$$($(VM)/fetch $(2)) && $(CC) -w -I$$$$source/security/selinux/include \
		-o $$(@D)/genheaders $$$$(find $$$$source/scripts $$$$source/security -name genheaders.c)
	@$$(@D)/genheaders $$@ $$(@D)/av_permissions.h
endef
$(eval $(call bench_with_source,6.12,source))
$(eval $(call bench_with_source,newest,source-newest))

$(BUILD)/obj/$(BENCH)/messages/%: USER_CPPFLAGS += $(addprefix -isystem ,$(wildcard /usr/include/iceoryx/v*))
$(BUILD)/bin/bench-messages: $(call objects,$(wildcard $(BENCH)/messages/*.c) $(BENCH)/measure.c) \
	$(BUILD)/libkpool.a
$(BUILD)/bin/bench-messages: private LDLIBS += -liceoryx_binding_c

$(BUILD)/bin/bench-interrupts: $(call objects,$(BENCH)/interrupts/main.c $(BENCH)/measure.c) \
	$(BUILD)/libkpool.a

$(BUILD)/bin/bench-kills: $(call objects,$(BENCH)/kills/main.cc $(BENCH)/measure.c) $(BUILD)/libkpool.a
$(BUILD)/bin/bench-kills: private LDLIBS += -lstdc++ -lm

BENCH_RUN = RUNS='$(RUNS)' ONLY='$(ONLY)' WORKLOADS='$(WORKLOADS)' JOBS=$(JOBS) $(BENCH)/run

.PHONY: bench bench-docs
bench: ## Measure kpool beside its peers; RUNS= and ONLY= pick runs and workloads
	@$(INSTALL_PACKAGES) $(VM_PACKAGES) $(KERNEL_BUILD_PACKAGES) $(BENCH_PACKAGES)
	@needs=$$($(BENCH_RUN) needs) && $(MAKE) -s $(PARALLEL) $$needs
	@$(BENCH_RUN) measure

bench-docs: ## Put the latest figures of 'make bench' into the README and docs/performance.md
	@$(INSTALL_PACKAGES) gnuplot-nox
	@$(BENCH)/run publish
