#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel API while the slab allocator poisons its objects.  kmalloc() then ignores
# init_on_alloc, so code that counts on that setting for its zeroes hands out poison.
# The cases that are slow, or that make the kernel warn of a stray kfree(), run here too.
# kernels: 6.12
# modules: tests/kpool_api_test
# timeout: 900
# append: slub_debug=P init_on_alloc=1 init_on_free=0 log_buf_len=1M
# expect: kpool: test: refused to free
# expect: kpool: leaky: (destroyed with|leaked)
# expect: WARNING: .* free_large_kmalloc
# expect: kpool_bad_free: [0-9]+ callbacks suppressed

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

check "slab objects are poisoned" grep -qx 1 /sys/kernel/slab/kmalloc-4k/poison
check "kpool loads" insmod /modules/kpool.ko
API_TEST_PARAMETERS='provoke_reports=1 slow_tests=1' run_api_tests
check "the tests of init_on_alloc ran" logged ' ok [0-9]* init_on_alloc_[a-z_]*$'
check "kpool unloads" rmmod kpool
finish
