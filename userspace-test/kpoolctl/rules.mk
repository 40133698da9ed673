# SPDX-License-Identifier: GPL-2.0
# What the suite 'kpoolctl' runs, and the host test of the help, man page and completion.

TEST_PACKAGES += libjansson-dev groff-base

# The guest has no terminal database, so one entry is compiled in.
$(BUILD)/obj/userspace-test/kpoolctl/top.%: USER_CPPFLAGS += \
	-DVT100_TERMINFO="\"$$(infocmp -0 -q -Q2 vt100)\""

$(BUILD)/bin/kpoolctl-test: $(BUILD)/libsupport.a $(BUILD)/libkpool.a \
	$(call objects,$(filter-out %/unlucky.c,$(sort $(wildcard userspace-test/kpoolctl/*.c))))
$(BUILD)/bin/kpoolctl-test: LDLIBS += -lcmocka -ljansson

$(BUILD)/bin/kpoolctl-unlucky: $(KPOOLCTL_OBJECTS) $(BUILD)/libkpool.a \
	$(call objects,userspace-test/kpoolctl/unlucky.c)
$(BUILD)/bin/kpoolctl-unlucky: LDLIBS += $(KPOOLCTL_LIBS) -Wl,--wrap=kpool_check_id

HOST_TESTS += userspace-test/kpoolctl/command-line
userspace-test/kpoolctl/command-line: | $(BUILD)/bin/kpoolctl
