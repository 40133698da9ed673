// SPDX-License-Identifier: GPL-2.0
/*
 * Many limits give ENOMEM, and this file says which of them refused a call.
 *
 * The place of the refusal cannot say. The allocator tries several sizes, gives
 * up early when it sees no room, and is called again after room has been made.
 * So a call that has failed for good reads all the gauges at once, as an operator
 * would, and names the limit that has no room for it. Others may have freed memory
 * in between, so failing that it names a limit that is nearly reached.
 *
 * The verdict goes to the tracepoint. The handle remembers it for its process, and
 * the heap for /proc. One lock covers all of those records, as refusals are rare.
 */
#include <linux/memcontrol.h>

#include "heap/trace.h"
#include "ioctl.h"

/* The most that a call needs beyond its size, but for a large table: a run, or a queue. */
#define HIDDEN_NEED SZ_512K

static DEFINE_SPINLOCK(refusals_lock);

/* A limit that is counted exactly. Its room is negative once the slack is in use. */
struct count {
	unsigned int cause;
	struct kpool_gauge gauge;
	long room;
};

static struct count count_of(unsigned int cause, struct kpool_gauge gauge, size_t cleanup)
{
	size_t slack = kpool_slack(gauge.limit, cleanup, KPOOL_FOR_MEMORY);

	return (struct count){ cause, gauge, gauge.limit - slack - gauge.usage };
}

static struct count tightest_count(struct kpool_gauge heap, const struct kpool_account *account)
{
	struct count own = count_of(KPOOL_REFUSED_HEAP, heap, KPOOL_CLEANUP_SLACK);
	struct count user = count_of(KPOOL_REFUSED_USER, kpool_user_gauge(account),
				     KPOOL_CAP_SLACK);
	struct count total = count_of(KPOOL_REFUSED_TOTAL, kpool_total_gauge(), KPOOL_CAP_SLACK);
	struct count cap = user.room <= total.room ? user : total;

	return own.room <= cap.room || account->of_drivers ? own : cap;
}

static bool nearly_reached(struct kpool_gauge gauge, size_t need)
{
	return gauge.usage + need > gauge.limit / 2 &&
	       gauge.usage + need + HIDDEN_NEED > gauge.limit - gauge.limit / 8;
}

static struct kpool_last_refusal verdict(unsigned int cause, struct kpool_gauge gauge)
{
	return (struct kpool_last_refusal){
		.what = { .cause = cause, .limit = gauge.limit, .usage = gauge.usage },
	};
}

/* @window is NULL if there is no heap yet. */
static struct kpool_last_refusal find_cause(struct kpool_payer *payer, struct kpool_gauge heap,
					    const struct kpool_window *window, size_t need)
{
	struct count count = tightest_count(heap, payer->account);
	size_t gapless = window ? READ_ONCE(window->gapless) : 0;
	struct kpool_last_refusal found;
	struct kpool_gauge gauge;
	struct kpool_bill bill;
	struct mem_cgroup *memcg;
	bool machine_full;

	if (count.room < (long)need)
		return verdict(count.cause, count.gauge);
	if (gapless && gapless <= need + HIDDEN_NEED)
		return verdict(KPOOL_REFUSED_GAP, (struct kpool_gauge){ window->size, heap.usage });

	kpool_bill_open(&bill, payer, need);
	memcg = kpool_tightest_cgroup(bill.memcg, &gauge);
	machine_full = !kpool_machine_can_spare(need, KPOOL_FOR_MEMORY);
	/* A cgroup that looks full may be full of cache, so without a probe it is named last. */
	if (memcg && kpool_bill_probe_failed(&bill))
		found = verdict(KPOOL_REFUSED_CGROUP, gauge);
	else if (!machine_full && nearly_reached(count.gauge, need))
		found = verdict(count.cause, count.gauge);
	else if (!machine_full && memcg && nearly_reached(gauge, need + SZ_1M))
		found = verdict(KPOOL_REFUSED_CGROUP, gauge);
	else
		found = verdict(KPOOL_REFUSED_MACHINE, kpool_machine_gauge());
	if (found.what.cause == KPOOL_REFUSED_CGROUP)
		found.memcg = kpool_cgroup_get(memcg);
	kpool_bill_close(&bill);
	return found;
}

static void remember_refusal(struct kpool_last_refusal *last, struct kpool_last_refusal refusal)
{
	unsigned long flags;

	kpool_cgroup_get(refusal.memcg);
	spin_lock_irqsave(&refusals_lock, flags);
	swap(*last, refusal);
	spin_unlock_irqrestore(&refusals_lock, flags);
	kpool_refusal_put(&refusal);
}

/* Puts @found's reference. */
static void announce_refusal(struct kpool_handle *handle, struct kpool_shared_heap *shared,
			     struct kpool_last_refusal *found, u64 bytes)
{
	found->what.bytes = bytes;
	found->when = get_jiffies_64();
	trace_kpool_alloc_fail(shared ? shared->payer.origin.heap : NULL, &found->what,
			       kpool_cgroup_id(found->memcg));
	remember_refusal(&handle->refusal, *found);
	if (shared)
		remember_refusal(&shared->refusal, *found);
	kpool_refusal_put(found);
}

void kpool_note_refusal(struct kpool_handle *handle, struct kpool_shared_heap *shared, u64 bytes)
{
	const struct kpool_heap *heap = shared->payer.origin.heap;
	struct kpool_gauge gauge = { READ_ONCE(heap->limit), READ_ONCE(heap->usage) };
	struct kpool_last_refusal found;

	if (bytes > KPOOL_ALLOC_MAX)
		found = verdict(KPOOL_REFUSED_SIZE, (struct kpool_gauge){ KPOOL_ALLOC_MAX });
	else
		found = find_cause(&shared->payer, gauge, &shared->window, PAGE_ALIGN(bytes ?: 1));
	announce_refusal(handle, shared, &found, bytes);
}

void kpool_note_spent_reserve(struct kpool_handle *handle, u64 bytes)
{
	struct kpool_last_refusal found = verdict(KPOOL_REFUSED_RESERVE, (struct kpool_gauge){});

	kpool_owned_space(handle->shared->pool, &found.what.limit, &found.what.usage);
	announce_refusal(handle, handle->shared, &found, bytes);
}

void kpool_note_refused_heap(struct kpool_handle *handle, struct kpool_account *account,
			     size_t limit, size_t bytes)
{
	struct kpool_last_refusal found;
	struct kpool_payer payer = {};

	kpool_payer_init(&payer, account);
	found = find_cause(&payer, (struct kpool_gauge){ limit }, NULL, bytes);
	kpool_payer_exit(&payer);
	announce_refusal(handle, NULL, &found, bytes);
}

struct kpool_last_refusal kpool_refusal_copy(const struct kpool_last_refusal *last)
{
	struct kpool_last_refusal copy;
	unsigned long flags;

	spin_lock_irqsave(&refusals_lock, flags);
	copy = *last;
	kpool_cgroup_get(copy.memcg);
	spin_unlock_irqrestore(&refusals_lock, flags);
	return copy;
}

void kpool_refusal_put(struct kpool_last_refusal *last)
{
	mem_cgroup_put(last->memcg);
	last->memcg = NULL;
}

int kpool_ioctl_refusal(struct kpool_handle *handle, union kpool_args *args,
			union kpool_args __user *user)
{
	struct kpool_last_refusal last = kpool_refusal_copy(&handle->refusal);
	struct kpool_ioc_refusal *reply = &args->refusal;

	*reply = (struct kpool_ioc_refusal){
		.size = reply->size,
		.cause = last.what.cause,
		.bytes = last.what.bytes,
		.limit = last.what.limit,
		.usage = last.what.usage,
	};
	kpool_cgroup_path(last.memcg, reply->cgroup, sizeof(reply->cgroup));
	kpool_refusal_put(&last);
	return kpool_reply(user->refusal, args->refusal);
}
