// SPDX-License-Identifier: GPL-2.0
/* The module cannot be unloaded while anything uses it, and its device is closed to strangers. */
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support/test.h"

static void assert_cannot_unload(void)
{
	/* If the count is wrong, stop here and leave the machine unharmed. */
	assert_true(strtol(read_text("/sys/module/kpool/refcnt"), NULL, 10) > 0);
	assert_sys_errno(syscall(SYS_delete_module, "kpool", O_NONBLOCK), EWOULDBLOCK);
}

TEST(an_open_device_refuses_rmmod)
{
	require_root();
	fresh_handle();
	assert_cannot_unload();
}

TEST(a_handle_made_by_ioctl_refuses_rmmod)
{
	int pool = new_pool();

	require_root();
	new_reader(pool);
	close(pool);
	assert_cannot_unload();
}

TEST(a_mapping_refuses_rmmod)
{
	int pool = new_pool();

	require_root();
	map_window(pool);
	close(pool);
	assert_cannot_unload();
}

TEST(the_device_is_closed_to_strangers)
{
	struct stat device;

	assert_sys(stat(KPOOL_DEVICE, &device));
	assert_int_equal(device.st_mode & S_IRWXO, 0);
}
