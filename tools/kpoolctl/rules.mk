# SPDX-License-Identifier: MIT

KPOOLCTL_OBJECTS := $(call objects,$(wildcard tools/kpoolctl/*.c))
KPOOLCTL_LIBS := -lsmartcols -lncurses -ltinfo
TEST_PACKAGES += libsmartcols-dev libncurses-dev

$(BUILD)/obj/tools/kpoolctl/%: USER_CPPFLAGS += -DVERSION='"$(VERSION)"'
$(BUILD)/obj/tools/kpoolctl/main.o: dkms.conf

$(BUILD)/bin/kpoolctl: $(KPOOLCTL_OBJECTS) $(BUILD)/libkpool.a
$(BUILD)/bin/kpoolctl: LDLIBS += $(KPOOLCTL_LIBS)

.PHONY: kpoolctl
kpoolctl: $(BUILD)/bin/kpoolctl ## Build kpoolctl
