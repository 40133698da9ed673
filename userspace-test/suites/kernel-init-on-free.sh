#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel API under init_on_free, in a guest small enough to fragment.
# kernels: 6.1
# modules: tests/kpool_api_test tests/kpool_torture
# memory: 384
# timeout: 900
# append: init_on_alloc=0 init_on_free=1 log_buf_len=1M
# expect: kpool: test: refused to free
# expect: kpool: leaky: (destroyed with|leaked)
# expect: kpool_bad_free: [0-9]+ callbacks suppressed

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

check "kpool loads" insmod /modules/kpool.ko
run_api_tests
check "the tests of init_on_free ran" logged ' ok [0-9]* init_on_free_[a-z_]*$'
run_torture 0
check "kpool unloads" rmmod kpool
finish
