# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# The steps that several suites share, most of them for running the modules of module/tests.
# A suite sources this file after tap.sh, and loads kpool before it takes a step.

logged() {
	dmesg | grep -q "$1"
}

# Nothing is left of any heap, listed or not.
kpool_is_idle() {
	grep -qx 'usage 0' /proc/kpool/stats && ! grep -v ' 0$' /proc/kpool/stats
}

# The kernel turns lockdep off for good at its first report, or at KASAN's.
lockdep_is_on() {
	grep -q 'debug_locks: *1$' /proc/lockdep_stats
}

# Let fail-nth reach every allocation, and quietly.
allow_fault_injection() {
	for setting in /sys/kernel/debug/fail*/ignore-gfp-* /sys/kernel/debug/fail*/min-order \
		/sys/kernel/debug/fail*/verbose; do
		[ ! -e "$setting" ] || echo 0 >"$setting"
	done
}

# The cases of every suite in the kernel's log, each under its suite's name.
api_test_results() {
	dmesg | awk '
		!sub(/^\[[^]]*\]     /, "") { next }
		/^# Subtest: / { suite = $3; next }
		/^(not )?ok [0-9]+ / { sub(/ok [0-9]+ /, "&" suite ": "); print; next }
		/^(1\.\.|# |Expected|    [a-z])/ && !/^# module: |should be marked slow/'
}

# API_TEST_PARAMETERS may hold parameters for the module.
run_api_tests() {
	allow_fault_injection
	mkdir /sys/fs/cgroup/api
	dmesg -c >/dev/null
	check "the API tests load" \
		sh -c "echo \$\$ >/sys/fs/cgroup/api/cgroup.procs &&
			insmod /modules/kpool_api_test.ko ${API_TEST_PARAMETERS-}"
	relay api api_test_results
	check "no call slept in an atomic context, but where a test made it" test \
		"$(dmesg | grep -c 'BUG: sleeping function')" = \
		"$(dmesg | grep -c ' ok [0-9]* the_fast_path_asserts_its_context$')"
	check "the API tests unload" rmmod kpool_api_test
	check "they leave no heap behind" kpool_is_idle
}

# load_and_log MODULE [PARAMETER...]: load and unload a module, and print what it logged.
load_and_log() {
	module=$1
	shift
	dmesg -c >/dev/null
	insmod "/modules/$module.ko" "$@" && rmmod "$module" && ! logged BUG:
	status=$?
	dmesg | sed -n "s/^.*\] $module: //p"
	return $status
}

run_samples() {
	for sample in memtable connections graph; do
		check "the $sample sample checks out" load_and_log "kpool_$sample"
	done
	check "the samples leave no heap behind" kpool_is_idle
}

# Heaps come and go while this reads their files, so errors are expected.
read_proc_until_stopped() {
	while [ ! -e /tmp/stop ]; do
		cat /proc/kpool/stats /proc/kpool/pools /proc/kpool/*/chunks
		for cells in /proc/kpool/*/cells; do
			head -n 200 "$cells"
		done
	done >/dev/null 2>&1
}

# run_torture SECONDS
run_torture() {
	rm -f /tmp/stop
	read_proc_until_stopped &
	reader=$!
	check "the pool withstands the torture" \
		load_and_log kpool_torture seconds="$1" seed="${SEED:-1}"
	: >/tmp/stop
	wait $reader
	check "the torture leaves no heap behind" kpool_is_idle
}

# run_edu_tests NAME DMA_BITS: for a machine with two edu devices.
run_edu_tests() {
	check "$1: the importer loads" insmod /modules/kpool_importer.ko dma_bits="$2"
	check "$1: the sample driver loads" insmod /modules/kpool_edu.ko dma_bits="$2"
	check "$1: /proc shows its three heaps" test "$(grep -c ' edu' /proc/kpool/pools)" = 3
	relay "$1" edu-test
	check "$1: the importer unloads" rmmod kpool_importer
	check "$1: no heap is left behind" kpool_is_idle
}

# A kernel with DMA_API_DEBUG has been checking, and has found no mistake and no mapping left.
dma_api_is_content() {
	debug=/sys/kernel/debug/dma-api
	grep -x N $debug/disabled && grep -x 0 $debug/error_count && ! grep kpool_ $debug/dump
}
