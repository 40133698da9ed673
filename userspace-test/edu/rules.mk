# SPDX-License-Identifier: GPL-2.0
# The program of the edu suites.

$(BUILD)/bin/edu-test: $(call objects,userspace-test/edu/edu.c) $(BUILD)/libsupport.a $(BUILD)/libkpool.a
$(BUILD)/bin/edu-test: LDLIBS += -lcmocka
