# SPDX-License-Identifier: GPL-2.0

$(BUILD)/bin/kpool-test: $(call objects,$(sort $(wildcard userspace-test/kpool-test/*.c))) \
	$(BUILD)/libsupport.a
$(BUILD)/bin/kpool-test: LDLIBS += -lcmocka
