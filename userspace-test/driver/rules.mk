# SPDX-License-Identifier: GPL-2.0
# The tests of a driver's shared pool that need a process.

$(BUILD)/bin/driver-test: $(call objects,userspace-test/driver/driver.c) $(BUILD)/libsupport.a \
	$(BUILD)/libkpool.a
$(BUILD)/bin/driver-test: LDLIBS += -lcmocka
