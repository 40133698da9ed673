# SPDX-License-Identifier: GPL-2.0
# 'make install' and 'make uninstall'.  docs/install.md lists what goes where.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# If this is empty the module is built and copied, as it must be for a DESTDIR.
DKMS ?= $(if $(DESTDIR),,$(shell command -v dkms))

MANDIR = $(PREFIX)/share/man
# udev and systemd look under no other prefix.
CONFIGDIR = $(if $(filter /usr /usr/local,$(abspath $(PREFIX))),$(PREFIX)/lib,/etc)
INSTALL_ENV = $(foreach name,DESTDIR PREFIX LIBDIR KDIR DKMS VERSION,$(name)='$($(name))')
PUT = $(INSTALL_ENV) tools/install/put
MODULE = $(INSTALL_ENV) tools/install/module
LDCONFIG = [ -n '$(DESTDIR)' ] || [ "$$(id -u)" != 0 ] || ldconfig

.PHONY: user-space install install-check install-source install-module install-lib install-tools uninstall

user-space: lib man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test ## Build all that 'make install' takes from build/

# The module goes first: it compiles before it installs, so a compiler's error changes nothing.
install: install-check ## Install everything under PREFIX= and DESTDIR=, for KDIR='s kernel
	@$(MAKE) -s $(PARALLEL) user-space
	@$(MAKE) -s $(PARALLEL) install-module
	@$(MAKE) -s install-lib
	@$(MAKE) -s install-tools

install-check: headers
	@$(MODULE) check

# install-source is all that concerns the module but no particular kernel.
install-module: install-check
install-source install-module: install-%: man
	@$(SHARE_JOBS)$(MODULE) $*
	@$(PUT) template tools/install/kpool.mk.in '$(PREFIX)/include/kpool.mk'
	@$(PUT) config tools/install/60-kpool.rules '$(CONFIGDIR)/udev/rules.d/60-kpool.rules'
	@$(PUT) config tools/install/modules-load.conf '$(CONFIGDIR)/modules-load.d/kpool.conf'
	@$(PUT) file 644 $(BUILD)/man/kpool.4 '$(MANDIR)/man4/kpool.4'
	@[ -n '$(DESTDIR)' ] || [ ! -S /run/udev/control ] || udevadm control --reload

install-lib: lib man
	@echo '==> Installing libkpool in $(DESTDIR)$(LIBDIR)'
	@$(PUT) remove '$(LIBDIR)/libkpool.so.*.*'
	@$(PUT) file 644 $(BUILD)/libkpool.a '$(LIBDIR)/libkpool.a'
	@$(PUT) file 755 $(BUILD)/$(LIBKPOOL_SHARED) '$(LIBDIR)/$(LIBKPOOL_SHARED)'
	@$(PUT) link $(LIBKPOOL_SHARED) '$(LIBDIR)/$(LIBKPOOL_SONAME)'
	@$(PUT) link $(LIBKPOOL_SONAME) '$(LIBDIR)/libkpool.so'
	@$(PUT) template tools/install/kpool.pc.in '$(LIBDIR)/pkgconfig/kpool.pc'
	@$(PUT) file 644 libkpool/include/kpool.h '$(PREFIX)/include/kpool.h'
	@$(PUT) file 644 libkpool/include/kpool.hpp '$(PREFIX)/include/kpool.hpp'
	@$(PUT) file 644 module/include/uapi/linux/kpool.h '$(PREFIX)/include/linux/kpool.h'
	@$(PUT) file 644 $(BUILD)/man/libkpool.3 '$(MANDIR)/man3/libkpool.3'
	@for call in $$(sed -n 's/^ \* \(kpool_[a-z_]*\)() - .*/\1/p' libkpool/include/kpool.h); do \
		$(PUT) link libkpool.3 '$(MANDIR)'/man3/$$call.3 || exit; done
	@$(LDCONFIG)

install-tools: man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test
	@echo '==> Installing kpoolctl and kpool-test in $(DESTDIR)$(PREFIX)/bin'
	@$(PUT) file 755 $(BUILD)/bin/kpoolctl '$(PREFIX)/bin/kpoolctl'
	@$(PUT) file 755 $(BUILD)/bin/kpool-test '$(PREFIX)/bin/kpool-test'
	@$(PUT) template tools/kpoolctl/kpoolctl.1 '$(MANDIR)/man1/kpoolctl.1'
	@$(PUT) file 644 $(BUILD)/man/kpool-test.1 '$(MANDIR)/man1/kpool-test.1'
	@$(PUT) file 644 tools/kpoolctl/completion.bash '$(PREFIX)/share/bash-completion/completions/kpoolctl'

uninstall: ## Remove what 'make install' put under PREFIX= and DESTDIR=
	@$(MODULE) uninstall
	@$(LDCONFIG)
