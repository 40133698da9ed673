# SPDX-License-Identifier: GPL-2.0
# The program of 'make demo'.  Its script is the suite 'demo'.

$(BUILD)/obj/userspace-test/demo/%: USER_CPPFLAGS += -Ilibkpool/examples -Imodule/samples
$(BUILD)/bin/viewer: $(call objects,userspace-test/demo/viewer.c) $(BUILD)/libkpool.a
