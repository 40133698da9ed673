# SPDX-License-Identifier: GPL-2.0
# The long form of the torture suite: half the time with the fast paths, half with the checkers.
# With more CPUs than the host has, a guest does little but spin for lockdep's own lock.

SOAK_TARGETS += soak-torture

.PHONY: soak-torture
soak-torture: ## Run the torture module for SOAK_SECONDS=, with a new seed or SEED=
	@seed=$(or $(SEED),$$(date +%s)); for guest in 6.12:8 debug:2; do \
		$(MAKE) suite SUITE=torture-wide KERNEL=$${guest%:*} VM_OPTIONS="--cpus $${guest#*:} \
			--env SEED=$$seed --env TORTURE_SECONDS=$$(($(SOAK_SECONDS) / 2)) \
			--timeout $$(($(SOAK_SECONDS) + 900))" || exit; \
	done
