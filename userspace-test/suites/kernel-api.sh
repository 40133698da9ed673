#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel API's KUnit suites, the samples and the tracepoints, with the fast paths on.
# kernels: 6.1 6.12 6.12-rt newest arm64
# modules: tests/kpool_api_test samples/*
# memory: 1536
# nodes: 2
# timeout: 900
# append: init_on_alloc=0 init_on_free=0 log_buf_len=1M
# expect: kpool: test: refused to free
# expect: kpool: leaky: (destroyed with|leaked)
# expect: kpool_bad_free: [0-9]+ callbacks suppressed

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

TRACING=/sys/kernel/tracing

traced() {
	grep -Eq " kpool_$1\$" /tmp/trace
}

# traces_balance block|chunk: each heap gave back as many bytes as it took, and took some.
traces_balance() {
	awk -v taken="kpool_$1_alloc:" -v returned="kpool_$1_free:" '
		NF > 3 && ($(NF - 3) == taken || $(NF - 3) == returned) {
			held[$(NF - 2)] += substr($(NF - 1), 6) * ($(NF - 3) == taken ? 1 : -1)
			events++
		}
		END { for (heap in held) if (held[heap]) exit 1; exit !events }' /tmp/trace
}

trace_samples() {
	echo 1024 >$TRACING/buffer_size_kb
	echo 1 >$TRACING/events/kpool/enable
	run_samples
	echo 0 >$TRACING/events/kpool/enable
	cat $TRACING/trace >/tmp/trace

	check "creation is traced" traced 'heap_create: heap=[0-9]+ name=memtable kind=arena peak=[0-9]+'
	check "destruction is traced" traced 'heap_destroy: heap=[0-9]+ name=graph kind=pool peak=[0-9]+'
	check "blocks are traced" traces_balance block
	check "chunks are traced" traces_balance chunk
	check "refusals are traced" traced 'alloc_fail: heap=[0-9]+ size=[0-9]+ usage=[0-9]+ cause=heap limit=[1-9].*'
	check "sweeps are traced" traced 'sweep: heap=[0-9]+ freed=[1-9][0-9]*'
}

check "kpool loads" insmod /modules/kpool.ko
run_api_tests
trace_samples
check "kpool unloads" rmmod kpool
finish
