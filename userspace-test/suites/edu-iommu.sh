#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample driver behind an IOMMU, which refuses any access that was not mapped.
# The devices have their default mask of 28 bits, which most of the memory lies beyond.
# kmemleak is off because the IOMMU needs ACPI, whose tables take minutes to load under it.
# kernels: 6.12 debug
# modules: samples/kpool_edu tests/kpool_importer
# programs: edu-test
# cpus: 1
# memory: 512
# machine: q35
# device: intel-iommu
# device: edu
# device: edu
# append: intel_iommu=on iommu.strict=1 kmemleak=off dma_debug_entries=1024
# timeout: 600

. /usr/share/tap.sh
# shellcheck source=userspace-test/vm/guest/usr/share/steps.sh
. /usr/share/steps.sh

check "the IOMMU translates for every device" test "$(sort -u /sys/kernel/iommu_groups/*/type)" = DMA
check "kpool loads" insmod /modules/kpool.ko
chmod 666 /dev/kpool
run_edu_tests iommu 28
check "the IOMMU refused nothing" fails logged 'DMAR.*fault addr'
[ "$KERNEL" != debug ] || check "the DMA API was used rightly" dma_api_is_content
check "kpool unloads" rmmod kpool
finish
