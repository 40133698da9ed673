# SPDX-License-Identifier: GPL-2.0
# 'make bench'.  The script 'run' knows the runs, and what each needs built.

BENCH := userspace-test/bench
BENCH_PACKAGES := g++ libapr1-dev libboost-dev libbsd-dev libleveldb-dev libmimalloc-dev \
	bubblewrap gnuplot-nox
LINT_PACKAGES += libapr1-dev libmimalloc-dev

BENCH_CPPFLAGS := -I$(BENCH) -isystem /usr/include/apr-1.0 \
	-Wno-unused-parameter -Wno-missing-field-initializers
BENCH_PROGRAMS := $(BUILD)/bin/bench-process $(BUILD)/bin/bench-native
BENCH_NATIVE := $(call objects,$(wildcard $(BENCH)/native/*.c))

$(BUILD)/obj/$(BENCH)/%: USER_CPPFLAGS += $(BENCH_CPPFLAGS)
$(BUILD)/obj/$(BENCH)/native/%: USER_CPPFLAGS = $(HOST_CPPFLAGS) $(BENCH_CPPFLAGS)

$(BENCH_PROGRAMS): $(call objects,$(wildcard $(BENCH)/*.c $(BENCH)/*.cc))
$(BUILD)/bin/bench-process: $(call objects,$(wildcard $(BENCH)/process/*.c)) $(BUILD)/libkpool.a
# host/rules.mk adds the allocators and the shim.
$(BUILD)/bin/bench-native: $(BENCH_NATIVE)
# mimalloc comes last, or it would replace malloc and operator new for the others.
$(BENCH_PROGRAMS): LDLIBS += -lm -lapr-1 -l:libleveldb.a \
	-Wl,--push-state,--no-as-needed -lstdc++ -lc -Wl,--pop-state -lmimalloc

BENCH_RUN = RUNS='$(RUNS)' ONLY='$(ONLY)' WORKLOADS='$(WORKLOADS)' JOBS=$(JOBS) $(BENCH)/run

.PHONY: bench bench-docs
bench: ## Measure kpool beside its peers; RUNS= and ONLY= pick runs and workloads
	@$(INSTALL_PACKAGES) $(VM_PACKAGES) $(KERNEL_BUILD_PACKAGES) $(BENCH_PACKAGES)
	@needs=$$($(BENCH_RUN) needs) && $(MAKE) -s $(PARALLEL) $$needs
	@$(BENCH_RUN) measure

bench-docs: ## Put the latest figures of 'make bench' into docs/performance.md
	@$(INSTALL_PACKAGES) gnuplot-nox
	@$(BENCH)/run publish
