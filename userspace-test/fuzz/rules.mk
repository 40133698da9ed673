# SPDX-License-Identifier: GPL-2.0
# The programs that try /dev/kpool with random calls and with failing allocations.

$(BUILD)/bin/kpool-ioctl-fuzzer: $(call objects,$(wildcard userspace-test/fuzz/ioctl/*.c))
$(BUILD)/bin/kpool-fail-nth: $(call objects,userspace-test/fuzz/fail_nth.c)
$(BUILD)/bin/kpool-ioctl-fuzzer $(BUILD)/bin/kpool-fail-nth: $(BUILD)/libsupport.a
$(BUILD)/bin/kpool-ioctl-fuzzer $(BUILD)/bin/kpool-fail-nth: LDLIBS += -lcmocka

SOAK_TARGETS += soak-ioctls

.PHONY: soak-ioctls
soak-ioctls: ## Fuzz /dev/kpool on the debug kernel for SOAK_SECONDS=, with a new seed or SEED=
	@$(MAKE) suite SUITE=device-debug KERNEL=debug VM_OPTIONS="--env SOAK_SECONDS=$(SOAK_SECONDS) \
		--env SEED=$(or $(SEED),$$(date +%s)) --timeout $$(($(SOAK_SECONDS) + 1800))"
