# SPDX-License-Identifier: GPL-2.0
# 'make install' and 'make uninstall'.  docs/install.md lists what goes where.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Empty to build the module and copy it, as a staged installation must.
DKMS ?= $(if $(DESTDIR),,$(shell command -v dkms))
# A directory with a kpool.ko and Module.symvers already built for KDIR, to copy instead.
MODULE_TREE ?=

INSTALLER = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' KDIR='$(KDIR)' \
	DKMS='$(DKMS)' MODULE_TREE='$(MODULE_TREE)' VERSION='$(VERSION)' JOBS='$(JOBS)' \
	LIBKPOOL_SHARED='$(LIBKPOOL_SHARED)' LIBKPOOL_SONAME='$(LIBKPOOL_SONAME)' tools/install/installer

.PHONY: user-space install install-check install-source install-module install-lib install-tools \
	uninstall

user-space: lib man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test ## Build all that 'make install' takes from build/

# The module goes first: its step compiles before it installs, so a compiler's error changes nothing.
install: install-check ## Install everything under PREFIX= and DESTDIR=, for KDIR='s kernel
	@$(MAKE) -s user-space
	@$(MAKE) -s install-module
	@$(MAKE) -s install-lib install-tools

install-check: headers
	@$(INSTALLER) check

install-source: man
	@$(INSTALLER) source

install-module: install-check man
	@$(INSTALLER) module

install-lib: lib man
	@$(INSTALLER) lib

install-tools: man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test
	@$(INSTALLER) tools

uninstall: ## Remove what 'make install' put under PREFIX= and DESTDIR=
	@$(INSTALLER) uninstall
