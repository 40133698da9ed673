# SPDX-License-Identifier: MIT

EXAMPLES := $(addprefix $(BUILD)/bin/,frame-producer frame-consumer table-server word-count)

# On i386 GCC would note that 64-bit atomics were laid out otherwise before version 11.
$(BUILD)/obj/libkpool/examples/%: USER_WARNINGS += -Wno-psabi

$(BUILD)/bin/frame-producer: $(call objects,libkpool/examples/frame_producer.c)
$(BUILD)/bin/frame-consumer: $(call objects,libkpool/examples/frame_consumer.c)
$(BUILD)/bin/table-server: $(call objects,libkpool/examples/table_server.c libkpool/examples/table.c)
$(BUILD)/bin/word-count: $(call objects,libkpool/examples/word_count.cc)
$(BUILD)/bin/word-count: LDLIBS += -lstdc++ -lm
TEST_PACKAGES += libboost-dev
$(EXAMPLES): $(BUILD)/libkpool.a

.PHONY: examples
examples: $(EXAMPLES) ## Build libkpool's example programs
