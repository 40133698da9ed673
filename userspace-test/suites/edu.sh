#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample driver on real DMA, with no IOMMU.  The memory that the guest uses first
# lies above 4 GiB, so a 32-bit mask sends the frames through bounce buffers.
# kernels: 6.12 newest debug
# modules: samples/kpool_edu tests/kpool_importer
# programs: edu-test
# memory: 512
# machine: max-ram-below-4g=256M
# device: edu,dma_mask=0xffffffffffffffff
# device: edu,dma_mask=0xffffffffffffffff
# append: dma_debug_entries=1024 swiotlb=2048
# timeout: 600
# expect: kmemleak: Cannot allocate a scan area

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

BOUNCED=/sys/kernel/debug/swiotlb/io_tlb_used_hiwater

check "kpool loads" insmod /modules/kpool.ko
chmod 666 /dev/kpool
run_edu_tests direct 64
check "nothing has bounced" grep -x 0 $BOUNCED
run_edu_tests bouncing 32
check "frames have bounced" grep '^[1-9]' $BOUNCED
[ "$KERNEL" != debug ] || check "the DMA API was used rightly" dma_api_is_content
check "kpool unloads" rmmod kpool
finish
