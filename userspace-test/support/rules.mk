# SPDX-License-Identifier: GPL-2.0
# The test support library.  A program lists $(BUILD)/libsupport.a among its
# prerequisites, before libkpool.a, and links -lcmocka.

$(BUILD)/obj/userspace-test/%: USER_CPPFLAGS += -Iuserspace-test

$(BUILD)/libsupport.a: $(call objects,$(wildcard userspace-test/support/*.c))
