# SPDX-License-Identifier: GPL-2.0
# The manual pages and the kernel API reference, all from the comments in the source.

MAN_PAGES := $(patsubst docs/man/%.pod,$(BUILD)/man/%,$(wildcard docs/man/*.pod))

.PHONY: man docs
man: $(MAN_PAGES)

$(BUILD)/man/kpool.4: module/include/uapi/linux/kpool.h
$(BUILD)/man/libkpool.3: libkpool/include/kpool.h
$(BUILD)/man/%: docs/man/%.pod docs/man/expand dkms.conf
	@mkdir -p $(@D)
	$(Q)docs/man/expand $< >$@.pod
	$(Q)pod2man --name=$(basename $*) --section=$(subst .,,$(suffix $*)) --center='kpool manual' \
		--release='kpool $(VERSION)' $@.pod $@

# Sphinx has one name space for structs and functions, and kpool_stats is both.
docs: man ## Build the kernel API reference and the manual pages in build/docs and build/man
	@$(INSTALL_PACKAGES) python3-sphinx xz-utils debian-archive-keyring
	@mkdir -p $(BUILD)/docs/source
	@source=$$($(VM)/fetch source) && kernel_doc="$$source/scripts/kernel-doc -sphinx-version 5.0" && { \
		printf '%s\n' 'The kernel API' '==============' '' && \
		$$kernel_doc module/include/linux/kpool.h && \
		printf '%s\n' '' '.. c:namespace:: exported' '' && \
		$$kernel_doc -export $$(grep -l '^/\*\*' module/arena/*.c module/pool/*.c module/range/*.c \
			module/device/driver*.c); \
	} >$(BUILD)/docs/source/index.rst
	@sphinx-build -q -W -C -b singlehtml -D project=kpool -D release=$(VERSION) \
		-D html_show_copyright=0 -D c_id_attributes=__user $(BUILD)/docs/source $(BUILD)/docs
	@echo "==> Open $(BUILD)/docs/index.html, or try 'man -l $(BUILD)/man/libkpool.3'"
