# SPDX-License-Identifier: GPL-2.0
obj-m := kpool.o

kpool-y := module/main.o module/helpers.o
kpool-$(CONFIG_PROC_FS) += module/proc.o module/proc_device.o

kpool-y += $(addprefix module/heap/, heap.o page_backing.o)

kpool-y += $(addprefix module/arena/, arena.o named.o)

kpool-y += $(addprefix module/pool/, agent.o alloc.o cache.o chunk.o collect.o dma.o extent.o \
	free.o map.o owned.o pool.o reclaim.o request.o run.o walk.o)

kpool-y += $(addprefix module/range/, gaps.o range.o)

kpool-y += $(addprefix module/device/, account.o channel.o device.o driver.o driver_channel.o \
	end.o export.o fixed.o ioctl_alloc.o ioctl_channel.o ioctl_heap.o ioctl_share.o \
	journal.o kept.o mapping.o payer.o quarantine.o shared_arena.o shared_heap.o shares.o \
	table.o users.o window.o)

ccflags-y := -I$(src)/module -I$(src)/module/include

kpool-version = $(shell . $(src)/dkms.conf && echo "$$PACKAGE_VERSION")
CFLAGS_module/main.o = -DKPOOL_VERSION='"$(kpool-version)"'
