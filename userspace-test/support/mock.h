/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The mock driver, module/tests/kpool_mock.c, which only root can open.  A mock is a
 * descriptor, and closing it destroys its pool.  Each call returns a negative errno on
 * failure and asserts nothing.
 */
#ifndef SUPPORT_MOCK_H
#define SUPPORT_MOCK_H

#include <errno.h>
#include <fcntl.h>

#include "../../module/tests/kpool_mock.h"
#include "calls.h"

#define MOCK(...) (&(struct mock_config){ __VA_ARGS__ })
/* tell_mock(mock, MOCK_FREE, .offset = cell) */
#define tell_mock(mock, request, ...) call(mock, request, &(struct mock_call){ __VA_ARGS__ })

static inline int try_open_mock(struct mock_config *config)
{
	int mock = open(MOCK_DEVICE, O_RDWR | O_CLOEXEC);
	int err;

	if (mock < 0)
		return -errno;
	err = call(mock, MOCK_CREATE, config);
	if (err)
		close(mock);
	return err ?: mock;
}

/* Returns the offset of a new cell of the driver's. */
static inline int64_t try_mock_alloc(int mock, uint64_t size)
{
	struct mock_call request = { .size = size };

	return call(mock, MOCK_ALLOC, &request) ?: (int64_t)request.offset;
}

#endif
