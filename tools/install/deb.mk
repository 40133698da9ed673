# SPDX-License-Identifier: GPL-2.0
# 'make deb'.

DEB_PACKAGES := build-essential debhelper dh-dkms libcmocka-dev libncurses-dev libsmartcols-dev lintian
DEB_TREE := $(BUILD)/deb/kpool-$(VERSION)

# The packages are built in a copy, whose changelog is written here: that keeps
# the version in dkms.conf alone, and debhelper's files out of the checkout.
.PHONY: deb
deb: ## Build the Debian packages in build/deb, and run lintian on them
	@$(INSTALL_PACKAGES) $(DEB_PACKAGES)
	@rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	@cp -R $(wildcard *.md) Kbuild LICENSE Makefile dkms.conf debian docs libkpool module \
		tools userspace-test $(DEB_TREE)
	@printf 'kpool (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md in the source.\n\n -- %s  %s\n' \
		'$(VERSION)' "$$(sed -n 's/^Maintainer: //p' debian/control)" \
		"$$(date -uR $${SOURCE_DATE_EPOCH:+-d @$$SOURCE_DATE_EPOCH})" >$(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage -b --no-sign -J$(JOBS)
	lintian --fail-on error $(BUILD)/deb/*.changes
	@ls $(BUILD)/deb/*.deb
