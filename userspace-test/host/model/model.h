/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference models. Each boots the core, makes the calls that a script of
 * bytes spells out, and aborts at the first result that it did not foresee.
 * Seeded tests and fuzzers differ only in where the bytes come from.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "script.h"

void model_arena(struct script *script);
void model_pool(struct script *script);
void model_owned(struct script *script);
void model_agent(struct script *script);
void model_dma(struct script *script);
void model_range(struct script *script);
/* One pool under several threads, and under interrupts on each. */
void model_race(struct script *script);

#endif /* MODEL_MODEL_H */
