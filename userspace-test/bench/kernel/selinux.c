// SPDX-License-Identifier: GPL-2.0
/*
 * A real client: SELinux's policy loader reads Debian's policy, on slab and on a pool.
 * selinux.h describes the two builds of it.
 */
#include "kernel.h"
#include "selinux.h"

struct kpool *selinux_pool;

struct costs {
	s64 load, unload;
};

/* Returns a hash of the policy, as the loader writes it out again. */
static u32 load_and_unload(const struct selinux_loader *loader, const struct allocator *with,
			   void *policy, size_t size, struct costs *best)
{
	u64 start = bench_now();
	void *heap = heap_open(with, 0);
	u32 hash;

	selinux_pool = heap;
	if (loader->load(policy, size))
		bench_fail("the policy does not load on %s", with->name);
	/* Only the first turn starts with nothing of the last left in slab's caches. */
	if (!best->load) {
		bench_pause();
		bench_row("selinux-memory");
		bench_figure(with->name, with->usage(heap), KIB, "KiB");
		bench_resume();
	}
	bench_keep_best(&best->load, bench_since(start, 1000));
	hash = loader->hash(size);

	start = bench_now();
	loader->unload();
	heap_close(with, heap);
	bench_keep_best(&best->unload, bench_since(start, 1000));
	return hash;
}

static u32 measure_loader(const struct selinux_loader *loader, const struct allocator *with,
			  void *policy, size_t size)
{
	struct costs best = {};
	unsigned int turn;
	u32 hash = 0;

	loader->init();
	for (turn = 0; turn < bench_turns; turn++)
		hash = load_and_unload(loader, with, policy, size, &best);
	loader->exit();
	bench_row("selinux-load-thousands");
	bench_cost(with->name, best.load);
	bench_row("selinux-unload-thousands");
	bench_cost(with->name, best.unload);
	return hash;
}

void bench_selinux(void)
{
	size_t size;
	void *policy = bench_read_file("/selinux.policy", &size);

	if (!policy)
		bench_fail("the guest has no policy");
	if (measure_loader(&selinux_on_slab, &with_kmalloc, policy, size) !=
	    measure_loader(&selinux_on_pool, &with_pool, policy, size))
		bench_fail("the two loaders disagree");
	bench_array_free(policy);
}
