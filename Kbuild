# SPDX-License-Identifier: GPL-2.0
obj-m := kpool.o

kpool-y := module/main.o
kpool-$(CONFIG_PROC_FS) += module/proc.o module/proc_device.o

kpool-y += $(addprefix module/heap/, heap.o page_backing.o registry.o)

kpool-y += $(addprefix module/arena/, arena.o helpers.o named.o)

kpool-y += $(addprefix module/pool/, alloc.o cache.o chunk.o collect.o dma.o extent.o free.o \
	helpers.o map.o owned.o pool.o reclaim.o request.o run.o walk.o)

kpool-y += $(addprefix module/range/, gaps.o inspect.o range.o)

kpool-y += $(addprefix module/device/, account.o device.o handle.o ioctl_alloc.o \
	ioctl_heap.o ioctl_share.o journal.o kept.o payer.o quarantine.o refusal.o \
	shared_arena.o shared_heap.o shares.o table.o users.o window.o)

kpool-y += $(addprefix module/device/, channel.o end.o ioctl_channel.o mapping.o queue.o)

kpool-y += $(addprefix module/device/, driver.o driver_channel.o export.o fixed.o)

ccflags-y := -I$(src)/module -I$(src)/module/include

kpool-version = $(shell . $(src)/dkms.conf && echo "$$PACKAGE_VERSION")
CFLAGS_module/main.o = -DKPOOL_VERSION='"$(kpool-version)"'
