# SPDX-License-Identifier: MIT
# The programs of the libkpool and examples suites.

$(BUILD)/bin/libkpool-test: $(call objects,$(sort $(wildcard userspace-test/libkpool/*.c)) \
	libkpool/examples/table.c) \
	$(BUILD)/libsupport.a $(BUILD)/libkpool.a
$(BUILD)/bin/libkpool-test: LDLIBS += -lcmocka -Wl,--wrap=syscall

# process.c loads and unloads these.
PLUGINS := $(BUILD)/bin/libkpool-plugin-static $(BUILD)/bin/libkpool-plugin-shared
$(BUILD)/obj/userspace-test/libkpool/plugin/%: USER_CPPFLAGS += -fPIC
$(PLUGINS): $(call objects,userspace-test/libkpool/plugin/plugin.c)
$(PLUGINS): private LDLIBS += -shared
$(BUILD)/bin/libkpool-plugin-static: $(BUILD)/libkpool.a
$(BUILD)/bin/libkpool-plugin-shared: $(BUILD)/libkpool.so
$(BUILD)/bin/libkpool-plugin-shared: private LDLIBS += -L$(BUILD) -Wl,-rpath,$(abspath $(BUILD)) -lkpool

# guide.c runs the examples of docs/sharing.md.
$(BUILD)/obj/userspace-test/libkpool/guide.%: USER_CPPFLAGS += -I$(BUILD)/guide
$(BUILD)/obj/userspace-test/libkpool/guide.o: $(BUILD)/guide/sharing.h
$(BUILD)/guide/sharing.h: docs/sharing.md
	@mkdir -p $(@D)
	$(Q)awk '/^```/ { code = /^```c$$/; print "#line", NR + 1, "\"$<\""; next } code' $< >$@

$(BUILD)/bin/libkpool-cxx: $(call objects,userspace-test/libkpool/cxx.cc) $(BUILD)/libkpool.so
$(BUILD)/bin/libkpool-cxx: private LDLIBS += -L$(BUILD) -Wl,-rpath,$(abspath $(BUILD)) -lkpool -lstdc++ -lm

TEST_PACKAGES += g++

# What the suite 'examples' runs libkpool's examples with.

$(BUILD)/obj/userspace-test/libkpool/chaos/%: USER_CPPFLAGS += -Ilibkpool/examples

$(BUILD)/bin/chaos: $(call objects,$(addprefix userspace-test/libkpool/chaos/,chaos.c crew.c))
$(BUILD)/bin/table-client: $(call objects,userspace-test/libkpool/chaos/table_client.c)
$(BUILD)/bin/chaos $(BUILD)/bin/table-client: $(BUILD)/libkpool.a

$(BUILD)/trees/python: $(VM)/pack-python /usr/bin/python3
	$(Q)$(VM)/pack-python $@ ctypes

# musl-gcc has neither the kernel's headers nor <sys/queue.h>, so it borrows the system's.
$(BUILD)/trees/musl: FORCE
	$(Q)$(MAKE) -s BUILD=$(BUILD)/user-musl CC=musl-gcc LDFLAGS=-static \
		CPPFLAGS='-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu' \
		$(BUILD)/user-musl/bin/frame-producer
	$(Q)install -D $(BUILD)/user-musl/bin/frame-producer $@/bin/frame-producer-musl
	$(Q)touch $@

TEST_PACKAGES += python3 musl-tools

SOAK_TARGETS += soak-examples

.PHONY: soak-examples
soak-examples:
	@$(MAKE) suite SUITE=examples VM_OPTIONS="--timeout $$(($(SOAK_SECONDS) + 600)) \
		--env SEED=$$(date +%s) --env DURATION=$$(($(SOAK_SECONDS) / 2))"
