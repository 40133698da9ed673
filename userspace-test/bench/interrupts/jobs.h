/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ioctls of the benchmark's driver. All but the first raise an interrupt, whose handler
 * does the job once, for the size that is the argument. They give ENOMEM if it could not.
 */
#ifndef BENCH_JOBS_H
#define BENCH_JOBS_H

#include <linux/ioctl.h>

#define BENCH_CHANNEL "frames"

#define JOB_GET_HANDLE _IO('k', 0)
#define JOB_NOTHING _IO('k', 1)
#define JOB_SEND_FRAME _IO('k', 2)
#define JOB_FILL_FIFO _IO('k', 3)
/* These two allocate and free. */
#define JOB_SHARED_CELL _IO('k', 4)
#define JOB_KMALLOC _IO('k', 5)

#endif /* BENCH_JOBS_H */
