// SPDX-License-Identifier: GPL-2.0
#include "arena/arena.h"
#include "pool/owned.h"
#include "machine.h"

static size_t core_bytes;

bool machine_boot(bool init_on_alloc, bool init_on_free)
{
	unsigned long injected = shim_faults.injected;

	shim_init_on_alloc = init_on_alloc;
	shim_init_on_free = init_on_free;
	shim_run_on(0);
	if (kpool_pools_init()) {
		expect(shim_faults.injected > injected && !shim_system_bytes());
		return false;
	}
	core_bytes = shim_system_bytes();
	return true;
}

bool machine_boot_for(struct script *script)
{
	size_t switches = pick(script, 8);

	return machine_boot(switches & 4, switches % 4 == 3);
}

void machine_halt(void)
{
	int cpu;

	kpool_pools_exit();
	kpool_arenas_exit();
	synchronize_rcu();
	expect(!shim_system_bytes());
	expect(!shim_task.preempt_count && !shim_task.irqs_off && !shim_task.cannot_sleep);
	shim_faults = (struct shim_faults){ .injected = shim_faults.injected };

	/* A module is loaded with fresh variables. */
	for_each_possible_cpu(cpu) per_cpu(kpool_spare_block, cpu) = NULL;
}

size_t machine_heap_bytes(void)
{
	size_t bytes;
	int cpu;

	/* A map's old table is uncharged at once, but freed only after a grace period. */
	if (shim_callbacks_pending)
		shim_free_retired(shim_take_retired());
	bytes = shim_system_bytes() - core_bytes;
	for_each_possible_cpu(cpu) bytes -= per_cpu(kpool_spare_block, cpu) ? KPOOL_BLOCK_FIRST : 0;
	return bytes;
}

bool all_bytes_are(const void *start, size_t size, u8 value)
{
	const u8 *bytes = start;

	return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}
