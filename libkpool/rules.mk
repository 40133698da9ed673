# SPDX-License-Identifier: MIT
# The library.  A program lists $(BUILD)/libkpool.a among its prerequisites.

LIBKPOOL_SONAME := libkpool.so.0
LIBKPOOL_SHARED := libkpool.so.$(VERSION)
LIBKPOOL_OBJECTS := $(call objects,$(wildcard libkpool/src/*.c))

$(BUILD)/obj/libkpool/src/%.o: USER_CPPFLAGS += -fPIC -fno-semantic-interposition

$(BUILD)/obj/libkpool/src/exports.%: USER_CPPFLAGS += -DKPOOL_VERSION='"$(VERSION)"'
$(BUILD)/obj/libkpool/src/exports.o: dkms.conf

# Copying a message through vector registers takes more instructions.
$(BUILD)/obj/libkpool/src/channel.o: USER_CPPFLAGS += -fno-tree-slp-vectorize

.PHONY: lib
lib: $(BUILD)/libkpool.a $(BUILD)/libkpool.so ## Build libkpool, static and shared

$(BUILD)/libkpool.a: $(LIBKPOOL_OBJECTS)
	@echo "==> Archiving $@"
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# nodelete: threads that end after a dlclose() still run the library's destructor.
$(BUILD)/$(LIBKPOOL_SHARED): $(LIBKPOOL_OBJECTS) libkpool/libkpool.map
	@echo "==> Linking $@"
	$(Q)$(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(LIBKPOOL_OBJECTS) \
		-Wl,-soname,$(LIBKPOOL_SONAME),--version-script=libkpool/libkpool.map \
		-Wl,-Bsymbolic-functions,-z,defs,-z,nodelete

$(BUILD)/libkpool.so: $(BUILD)/$(LIBKPOOL_SHARED)
	$(Q)ln -sf $(LIBKPOOL_SHARED) $(BUILD)/$(LIBKPOOL_SONAME)
	$(Q)ln -sf $(LIBKPOOL_SONAME) $@
