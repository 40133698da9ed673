// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. The device comes last, as processes can use it from that moment. */
#include <linux/module.h>

#include "arena/arena.h"
#include "device/device.h"
#include "pool/owned.h"
#include "proc.h"

static int __init kpool_init(void)
{
	int err;

	err = kpool_pools_init();
	if (err)
		return err;
	err = kpool_proc_init();
	if (err)
		goto exit_pools;
	err = kpool_device_init();
	if (err)
		goto exit_proc;
	return 0;

exit_proc:
	kpool_proc_exit();
exit_pools:
	kpool_pools_exit();
	return err;
}

static void __exit kpool_exit(void)
{
	kpool_device_exit();
	kpool_proc_exit();
	kpool_pools_exit();
	kpool_arenas_exit();
}

module_init(kpool_init);
module_exit(kpool_exit);

MODULE_DESCRIPTION("A bump arena and a chunk pool, for modules and for processes");
MODULE_LICENSE("GPL");
MODULE_VERSION(KPOOL_VERSION);
