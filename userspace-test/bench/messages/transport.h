/* SPDX-License-Identifier: GPL-2.0 */
/* The ways of passing messages that main.c compares. A failure ends the program. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include "measure.h"

#define BATCH 32

struct transport {
	const char *name;
	/* Runs once, before the processes that talk to each other are forked. */
	void (*prepare)(void);
	/* A channel is 0 or 1. Only a receiver that @waits may be asked for a message early. */
	void *(*receiver)(int channel, bool waits);
	void *(*sender)(int channel);
	/* Allocates up to BATCH messages, writes the first word of each, and sends them. */
	void (*send)(void *sender, size_t size, size_t count);
	/* Receives a message on each receiver up to a NULL, checks its first word, and releases it. */
	void (*consume)(void *const *receivers, size_t size);
};

extern const struct transport over_kpool, over_iceoryx, over_socket;

/* iceoryx's daemon. */
pid_t start_roudi(void);

#endif /* BENCH_TRANSPORT_H */
