# SPDX-License-Identifier: GPL-2.0
# 'make install' and 'make uninstall'.  The stage-* rules say what goes where, and the
# installer runs them with a STAGE of its own.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# If this is empty the module is built and copied, as it must be for a DESTDIR.
DKMS ?= $(if $(DESTDIR),,$(shell command -v dkms))
# udev and systemd look under no other prefix.
CONFIGDIR = $(if $(filter /usr /usr/local,$(PREFIX)),$(PREFIX)/lib,/etc)

INSTALLER = @$(SHARE_JOBS)$(foreach name,DESTDIR PREFIX LIBDIR KDIR DKMS VERSION PARALLEL,$(name)='$($(name))') \
	tools/install/installer
# $(call install_template,FILE,PATH): each @NAME@ becomes that variable's value.
install_template = perl -pe 's/\@(PREFIX|LIBDIR|VERSION)\@/$$ENV{$$1}/g' $(1) | install -Dm644 /dev/stdin '$(STAGE)$(2)'

INSTALL_PARTS := source module lib tools
.PHONY: user-space install uninstall $(INSTALL_PARTS:%=install-%) $(INSTALL_PARTS:%=stage-%)

user-space: lib man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test ## Build all that 'make install' takes from build/

install: headers ## Install everything under PREFIX= and DESTDIR=, for KDIR='s kernel
	$(INSTALLER) module lib tools
install-module: headers
$(INSTALL_PARTS:%=install-%): install-%:
	$(INSTALLER) $*
uninstall: ## Remove what 'make install' put under PREFIX= and DESTDIR=
	$(INSTALLER) uninstall

# Each of those goals builds what it needs and rewrites the manifest, so they take turns.
$(if $(filter install% uninstall,$(MAKECMDGOALS)),$(eval .NOTPARALLEL:))

# 'source' is 'module' without a build for any kernel, as a DKMS package has it.
stage-source stage-module: man
	find Kbuild dkms.conf module \( -path module/tests -o -path module/samples -o -name '.*' -o -name '*.o' \) \
		-prune -o ! -type d -print0 | xargs -0I{} install -Dm644 {} '$(STAGE)/usr/src/kpool-$(VERSION)/{}'
	install -t '$(STAGE)/usr/src/kpool-$(VERSION)' tools/install/save-symvers
	$(call install_template,tools/install/kpool.mk.in,$(PREFIX)/include/kpool.mk)
	install -Dm644 -t '$(STAGE)$(CONFIGDIR)/udev/rules.d' tools/install/60-kpool.rules
	install -Dm644 tools/install/modules-load.conf '$(STAGE)$(CONFIGDIR)/modules-load.d/kpool.conf'
	install -Dm644 -t '$(STAGE)$(PREFIX)/share/man/man4' $(BUILD)/man/kpool.4

stage-lib: lib man
	install -Dm644 -t '$(STAGE)$(LIBDIR)' $(BUILD)/libkpool.a
	install -t '$(STAGE)$(LIBDIR)' $(BUILD)/$(LIBKPOOL_SHARED)
	cp -P -t '$(STAGE)$(LIBDIR)' $(BUILD)/$(LIBKPOOL_SONAME) $(BUILD)/libkpool.so
	$(call install_template,tools/install/kpool.pc.in,$(LIBDIR)/pkgconfig/kpool.pc)
	install -Dm644 -t '$(STAGE)$(PREFIX)/include' libkpool/include/kpool.h libkpool/include/kpool.hpp
	install -Dm644 -t '$(STAGE)$(PREFIX)/include/linux' module/include/uapi/linux/kpool.h
	install -Dm644 -t '$(STAGE)$(PREFIX)/share/man/man3' $(BUILD)/man/libkpool.3
	sed -n 's/^ \* \(kpool_[a-z_]*\)() - .*/\1/p' libkpool/include/kpool.h | \
		xargs -I{} ln -s libkpool.3 '$(STAGE)$(PREFIX)/share/man/man3/{}.3'

stage-tools: man $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test
	install -D -t '$(STAGE)$(PREFIX)/bin' $(BUILD)/bin/kpoolctl $(BUILD)/bin/kpool-test
	$(call install_template,tools/kpoolctl/kpoolctl.1,$(PREFIX)/share/man/man1/kpoolctl.1)
	install -Dm644 -t '$(STAGE)$(PREFIX)/share/man/man1' $(BUILD)/man/kpool-test.1
	install -Dm644 tools/kpoolctl/completion.bash '$(STAGE)$(PREFIX)/share/bash-completion/completions/kpoolctl'
