/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the host tests share. They call the allocators as a module would, but over the shim, so
 * they can stop time, fail any allocation and look into the books.
 */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include "../../support/runner.h"
#include "model/model.h"

/* A TEST() finds the allocators freshly loaded, and must leave no byte. This kind loads them. */
#define UNBOOTED_TEST(name) TEST(name, .no_fixture = true)

#define CONFIG(...) (&(struct kpool_config){ __VA_ARGS__ })

/* These fail the test rather than return an error. */
struct kpool *new_pool(const struct kpool_config *config);
struct kpool *new_pool_on(struct fake_backing *fake, const struct kpool_config *config);
struct kpool_arena *new_arena(const struct kpool_config *config);
u8 *new_cell(struct kpool *pool, size_t size);
u8 *new_bytes(struct kpool_arena *arena, size_t size);

struct kpool_stats pool_stats(struct kpool *pool);
struct kpool_stats arena_stats(const struct kpool_arena *arena);

void let_seconds_pass(unsigned int seconds);

/* Checks the pool's books, and destroys it. */
void end_pool(struct kpool *pool);

/* Runs a model on @length bytes drawn from @seed. */
void run_seeded(void (*model)(struct script *script), unsigned int seed, size_t length,
		bool steady);

#endif /* TESTS_TEST_H */
