#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample driver on real DMA, with no IOMMU.  The memory that the guest uses first
# lies above 4 GiB, so a 32-bit mask sends the frames through bounce buffers.
# ACPI and kmemleak are off, as on the debug kernel they would take most of the time.
# kernels: 6.12 newest debug
# modules: samples/kpool_edu tests/kpool_importer
# programs: edu-test
# memory: 512
# cpus: 1
# machine: q35,max-ram-below-4g=256M
# device: edu,dma_mask=0xffffffffffffffff
# device: edu,dma_mask=0xffffffffffffffff
# append: acpi=off kmemleak=off dma_debug_entries=1024 swiotlb=2048
# timeout: 600

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

bounced() {
	grep -q 'kpool_edu.* swiotlb_bounced' /sys/kernel/tracing/trace
}

echo 1 >/sys/kernel/tracing/events/swiotlb/swiotlb_bounced/enable
check "kpool loads" insmod /modules/kpool.ko
chmod 666 /dev/kpool
run_edu_tests direct 64
check "nothing has bounced" fails bounced
run_edu_tests bouncing 32
check "frames have bounced" bounced
[ "$KERNEL" != debug ] || check "the DMA API was used rightly" dma_api_is_content
check "kpool unloads" rmmod kpool
finish
