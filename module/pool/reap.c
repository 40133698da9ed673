// SPDX-License-Identifier: GPL-2.0
#include "cell.h"
#include "reap.h"

void kpool_extent_restate(struct kpool *pool, struct kpool_extent *extent, u8 from, u8 to)
{
	struct kpool_run *run = kpool_extent_run(pool, extent);
	unsigned long *word, *end;

	if (!run) {
		if (extent->state & from)
			extent->state = to;
		return;
	}
	for (word = run->words, end = word + kpool_run_words(run); word < end; word++)
		kpool_restate(word, KPOOL_ALL_LANES, from, to);
}

static bool needs_unlocking(const struct kpool *pool, const struct kpool_reaper *reaper)
{
	return reaper->finalize || kpool_scrubs(pool);
}

static __always_inline void visit_dying(const struct kpool_reaper *reaper,
					const struct kpool_run *run,
					void (*visit)(void *cell, void *arg), void *arg)
{
	const unsigned long *word = reaper->dying, *end = word + kpool_run_words(run);
	size_t size = kpool_run_cell_size(run);
	unsigned long first = run->start;

	for (; word < end; word++, first += KPOOL_LANES * size) {
		unsigned long lanes = *word;

		while (lanes)
			visit((void *)(first + kpool_lanes_pop(&lanes) * size), arg);
	}
}

static void scrub_small(void *cell, void *run)
{
	kpool_scrub_cell((unsigned long)cell, kpool_run_cell_size(run));
}

static noinline void finish_run(const struct kpool_reaper *reaper, struct kpool_run *run)
{
	if (reaper->finalize)
		visit_dying(reaper, run, reaper->finalize, reaper->arg);
	if (kpool_scrub_on_free())
		visit_dying(reaper, run, scrub_small, run);
}

static void finish_large(const struct kpool_reaper *reaper, struct kpool_extent *extent)
{
	if (reaper->finalize)
		reaper->finalize((void *)kpool_extent_address(extent), reaper->arg);
	if (kpool_scrub_on_free())
		kpool_scrub_cell(kpool_extent_address(extent), extent->size);
}

static void reap_run(struct kpool *pool, struct kpool_run *run, struct kpool_reaper *reaper)
	__must_hold(&pool->lock)
{
	u8 from = reaper->doomed, to = needs_unlocking(pool, reaper) ? KPOOL_DYING : KPOOL_FREE;
	unsigned long word, words = kpool_run_words(run);
	unsigned int count = 0;

	for (word = 0; word < words; word++) {
		unsigned long lanes = kpool_restate(&run->words[word], KPOOL_ALL_LANES, from, to);

		reaper->dying[word] = lanes;
		count += kpool_lanes_count(lanes);
	}
	if (!count)
		return;

	/* The dying cells keep the run alive. */
	if (to == KPOOL_DYING) {
		kpool_unlock(pool);
		finish_run(reaper, run);
		kpool_lock(pool);
		for (word = 0; word < words; word++)
			kpool_restate_own(&run->words[word], reaper->dying[word], KPOOL_DYING,
					  KPOOL_FREE);
	}
	kpool_run_gained(pool, run, count, 0);
	reaper->freed += count;
}

void kpool_reap(struct kpool *pool, struct kpool_extent *extent, struct kpool_reaper *reaper)
	__must_hold(&pool->lock)
{
	struct kpool_run *run = kpool_extent_run(pool, extent);

	if (run) {
		reap_run(pool, run, reaper);
		return;
	}
	if (!(extent->state & reaper->doomed))
		return;
	if (needs_unlocking(pool, reaper)) {
		extent->state = KPOOL_DYING;
		kpool_unlock(pool);
		finish_large(reaper, extent);
		kpool_lock(pool);
	}
	kpool_large_put(pool, extent);
	reaper->freed++;
}
