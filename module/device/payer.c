// SPDX-License-Identifier: GPL-2.0
/*
 * Every page and record of a shared heap must fit under four limits: the heap's
 * own, its creator's account, a memory cgroup, and the machine. A payer stands
 * for those on behalf of one heap.
 *
 * The first two are exact counts, changed under the heap's charge lock. The last
 * two are estimates. A heap's memory cannot be reclaimed, so if it filled a
 * cgroup or the machine to the brim, the next page table or stack page would
 * wake the OOM killer. Growth therefore stops short, and leaves room for the
 * page tables that touching the heaps will need.
 *
 * The cgroup is the creator's, whoever causes the growth, with two exceptions.
 * A cgroup that has been removed limits nothing any more. And one that is pushed
 * past memory.high from outside throttles its own members, not the culprit. In
 * both cases the process that causes the growth pays for it.
 */
#include <linux/cgroup.h>
#include <linux/cpuset.h>
#include <linux/jiffies.h>
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <linux/sched/mm.h>
#include <linux/swap.h>

#include "heap/trace.h"
#include "shared_heap.h"

#define PROBE_CREDIT	SZ_128K
#define REFUSAL_LASTS	(HZ / 10)
/* A page table maps 512 pages, so this is enough for four processes to touch everything. */
#define TABLES_DIVISOR	128
/* Records ask about the machine only once in so many bytes. */
#define MACHINE_STEP	SZ_32K

/* What each need leaves for others. */
static const struct margin {
	size_t in_cgroup;
	unsigned int machine_shift;	/* halves the machine's margin so many times */
	unsigned int tables;		/* halves of the allowance for page tables */
} margins[] = {
	[KPOOL_FOR_MEMORY] = { SZ_1M, 0, 2 },
	[KPOOL_FOR_SHARES] = { SZ_512K, 1, 1 },
	[KPOOL_FOR_HOLDS] = { SZ_256K + SZ_128K, 1, 1 },
	[KPOOL_FOR_CLEANUP] = { SZ_256K, 2, 0 },
};

/* In pages. */
struct machine {
	unsigned long size;
	long available;
};

/* A heap's pages never move, so they cannot come from ZONE_MOVABLE or from CMA. */
static void survey_node(struct pglist_data *node, struct machine *machine, unsigned long *anon)
{
	enum zone_type type, highest = gfp_zone(GFP_HIGHUSER);

	for (type = 0; type <= highest; type++) {
		struct zone *zone = &node->node_zones[type];
		long spare = zone_page_state(zone, NR_FREE_PAGES) -
			     zone_page_state(zone, NR_FREE_CMA_PAGES) +
			     zone_page_state(zone, NR_ZONE_INACTIVE_FILE) +
			     zone_page_state(zone, NR_ZONE_ACTIVE_FILE) -
			     high_wmark_pages(zone) - zone->lowmem_reserve[highest];

		machine->size += zone_managed_pages(zone) - zone_cma_pages(zone);
		machine->available += max(spare, 0L);
		*anon += zone_page_state(zone, NR_ZONE_INACTIVE_ANON) +
			 zone_page_state(zone, NR_ZONE_ACTIVE_ANON);
	}
}

static struct machine survey_machine(const nodemask_t *nodes)
{
	struct machine machine = {};
	unsigned long anon = 0;
	int node;

	for_each_node_state(node, N_MEMORY) {
		if (node_isset(node, *nodes))
			survey_node(NODE_DATA(node), &machine, &anon);
	}
	machine.available += min_t(long, anon, get_nr_swap_pages());
	/* Some of the reclaimable slab is in use. */
	machine.available += global_node_page_state_pages(NR_SLAB_RECLAIMABLE_B) / 2;
	return machine;
}

size_t kpool_usable_memory(void)
{
	return survey_machine(&node_states[N_MEMORY]).size << PAGE_SHIFT;
}

struct kpool_gauge kpool_machine_gauge(void)
{
	struct machine machine = survey_machine(&cpuset_current_mems_allowed);

	return (struct kpool_gauge){
		.limit = machine.size << PAGE_SHIFT,
		.usage = kpool_room_under(machine.size, machine.available) << PAGE_SHIFT,
	};
}

/* For heaps that hold at most @most pages. */
static unsigned long page_tables(unsigned long most, enum kpool_need need)
{
	return min(most, PFN_DOWN(kpool_total_usage())) * margins[need].tables / 2 / TABLES_DIVISOR;
}

static bool machine_can_spare(size_t bytes, enum kpool_need need)
{
	size_t usage = kpool_total_usage();
	struct machine machine;
	unsigned long margin;

	if (need != KPOOL_FOR_MEMORY && usage % MACHINE_STEP + bytes < MACHINE_STEP)
		return true;
	machine = survey_machine(&cpuset_current_mems_allowed);
	margin = clamp(machine.size / 32, PFN_DOWN(SZ_16M), PFN_DOWN(SZ_256M));
	margin = (margin >> margins[need].machine_shift) + page_tables(machine.size, need);
	return machine.available >= (long)(margin + PFN_UP(bytes));
}

#ifdef CONFIG_MEMCG
/* The nearest cgroup from @memcg upwards that @bytes would take close to its memory.high. */
static struct mem_cgroup *cgroup_near_high(struct mem_cgroup *memcg, size_t bytes)
{
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long high = READ_ONCE(memcg->memory.high);

		if (page_counter_read(&memcg->memory) + PFN_UP(bytes + SZ_1M) > high - high / 16)
			break;
	}
	return memcg;
}

/* Returns 0 if every memory.max from @memcg upwards leaves room, or else the pages needed. */
static unsigned long cgroup_shortage(struct mem_cgroup *memcg, size_t bytes, enum kpool_need need)
{
	unsigned long most = 0;

	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long used = page_counter_read(&memcg->memory);
		unsigned long pages = PFN_UP(bytes + margins[need].in_cgroup) +
				      page_tables(used, need);

		if (used + pages > READ_ONCE(memcg->memory.max))
			most = max(most, pages);
	}
	return most;
}

static void choose_cgroup(struct kpool_bill *bill, size_t bytes)
{
	struct mem_cgroup *creator = bill->memcg, *crowded, *own;

	if (!creator)
		return;
	crowded = cgroup_near_high(creator, bytes);
	if (!crowded && mem_cgroup_online(creator))
		return;
	/* A worker, or a process on its way out, has no cgroup that could stand in. */
	if (!current->mm) {
		bill->unpayable = true;
		return;
	}
	own = get_mem_cgroup_from_mm(current->mm);
	if (crowded && mem_cgroup_online(creator) && mem_cgroup_is_descendant(own, crowded)) {
		mem_cgroup_put(own);
		return;
	}
	bill->memcg = own;
	bill->borrowed = true;
}

struct mem_cgroup *kpool_tightest_cgroup(struct mem_cgroup *memcg, struct kpool_gauge *gauge)
{
	struct mem_cgroup *tightest = NULL;
	long least = LONG_MAX;

	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		long used = page_counter_read(&memcg->memory), max = READ_ONCE(memcg->memory.max);

		if (max != PAGE_COUNTER_MAX && max - used < least) {
			least = max - used;
			tightest = memcg;
			*gauge = (struct kpool_gauge){ max << PAGE_SHIFT, used << PAGE_SHIFT };
		}
	}
	return tightest;
}

static struct mem_cgroup *get_cgroup(struct mem_cgroup *memcg)
{
	if (memcg)
		css_get(&memcg->css);
	return memcg;
}

bool kpool_cgroup_removed(struct mem_cgroup *memcg)
{
	return memcg && !mem_cgroup_online(memcg);
}

static u64 id_of_cgroup(struct mem_cgroup *memcg)
{
	return memcg ? cgroup_id(memcg->css.cgroup) : 0;
}

void kpool_cgroup_path(struct mem_cgroup *memcg, char *path, size_t size)
{
	size_t length;
	char *whole;

	/* The root has no path to look up safely, as it may be moving to another hierarchy. */
	strscpy(path, !memcg ? "" : parent_mem_cgroup(memcg) ? "..." : "/", size);
	if (!memcg || !parent_mem_cgroup(memcg))
		return;
	whole = kzalloc(PATH_MAX, GFP_KERNEL);
	if (!whole)
		return;
	cgroup_path_ns(memcg->css.cgroup, whole, PATH_MAX, current->nsproxy->cgroup_ns);
	length = strnlen(whole, PATH_MAX - 1);
	if (length < size)
		strscpy(path, whole, size);
	else
		strscpy(path + 3, whole + length - (size - 4), size - 3);
	kfree(whole);
}
#else
static unsigned long cgroup_shortage(struct mem_cgroup *memcg, size_t bytes, enum kpool_need need)
{
	return 0;
}

static void choose_cgroup(struct kpool_bill *bill, size_t bytes) {}

struct mem_cgroup *kpool_tightest_cgroup(struct mem_cgroup *memcg, struct kpool_gauge *gauge)
{
	return NULL;
}

static struct mem_cgroup *get_cgroup(struct mem_cgroup *memcg)
{
	return NULL;
}

bool kpool_cgroup_removed(struct mem_cgroup *memcg)
{
	return false;
}

static u64 id_of_cgroup(struct mem_cgroup *memcg)
{
	return 0;
}

void kpool_cgroup_path(struct mem_cgroup *memcg, char *path, size_t size)
{
	*path = '\0';
}
#endif

void kpool_bill_open(struct kpool_bill *bill, struct kpool_payer *payer, size_t bytes)
{
	*bill = (struct kpool_bill){ .payer = payer, .memcg = payer->memcg };
	choose_cgroup(bill, bytes);
	bill->outer = set_active_memcg(bill->memcg);
}

void kpool_bill_close(struct kpool_bill *bill)
{
	set_active_memcg(bill->outer);
	if (bill->borrowed)
		mem_cgroup_put(bill->memcg);
}

/*
 * Allocates up to @pages in the open bill's cgroup, frees them, and returns how
 * many it got. It gives up after one round of reclaim, well before a neighbour
 * would give up and kill.
 */
static unsigned long probe_cgroup(unsigned long pages)
{
	struct folio *folio, *next;
	unsigned long got;
	LIST_HEAD(probe);

	for (got = 0; got < pages; got++) {
		folio = folio_alloc((KPOOL_GFP & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY, 0);
		if (!folio)
			break;
		list_add(&folio->lru, &probe);
		cond_resched();
	}
	list_for_each_entry_safe(folio, next, &probe, lru)
		folio_put(folio);
	return got;
}

/*
 * A cgroup that looks full may only be full of cache, and allocating is the one
 * way to tell. That is slow, so either answer is good for a while.
 */
static bool cgroup_can_spare(const struct kpool_bill *bill, size_t bytes, enum kpool_need need)
{
	unsigned long pages = cgroup_shortage(bill->memcg, bytes, need), wanted, got;
	struct kpool_payer *payer = bill->payer;

	if (!pages)
		return true;
	if (READ_ONCE(payer->probed) == bill->memcg) {
		if (atomic_long_sub_return(bytes, &payer->credit) >= 0)
			return true;
		if (jiffies - READ_ONCE(payer->refused_at) < REFUSAL_LASTS &&
		    pages >= READ_ONCE(payer->refused_pages))
			return false;
	}

	/* Reclaiming half as much again spares the next calls a probe. */
	wanted = pages + max(PFN_UP(PROBE_CREDIT), pages / 2);
	got = probe_cgroup(wanted);
	WRITE_ONCE(payer->probed, bill->memcg);
	atomic_long_set(&payer->credit, got >= pages + PFN_UP(PROBE_CREDIT) ? PROBE_CREDIT : 0);
	WRITE_ONCE(payer->refused_pages, got < wanted ? min(pages, got) : ULONG_MAX);
	WRITE_ONCE(payer->refused_at, jiffies);
	return got >= pages + PFN_UP(PROBE_CREDIT);
}

/* Has the bill's cgroup just failed to make room? */
static bool cgroup_probe_failed(const struct kpool_bill *bill)
{
	const struct kpool_payer *payer = bill->payer;

	return READ_ONCE(payer->probed) == bill->memcg &&
	       READ_ONCE(payer->refused_pages) != ULONG_MAX &&
	       jiffies - READ_ONCE(payer->refused_at) < 2 * REFUSAL_LASTS;
}

bool kpool_bill_affordable(const struct kpool_bill *bill, size_t bytes, enum kpool_need need)
{
	might_sleep();
	return !bill->unpayable && machine_can_spare(bytes, need) &&
	       cgroup_can_spare(bill, bytes, need);
}

bool kpool_payer_cannot_afford(struct kpool_payer *payer, size_t bytes)
{
	struct kpool_gauge gauge;
	struct kpool_bill bill;
	bool too_large;

	kpool_bill_open(&bill, payer, bytes);
	/* A cgroup's usage may be cache, so only its limit is sure. A stand-in pays only a part. */
	too_large = !bill.borrowed && kpool_tightest_cgroup(bill.memcg, &gauge) &&
		    bytes > gauge.limit;
	kpool_bill_close(&bill);
	return too_large || !machine_can_spare(bytes, KPOOL_FOR_MEMORY);
}

void kpool_payer_init(struct kpool_payer *payer, struct kpool_account *account)
{
	refcount_inc(&account->refs);
	payer->account = account;
	payer->memcg = get_mem_cgroup_from_mm(current->mm);
}

void kpool_payer_leave_cgroup(struct kpool_payer *payer)
{
	struct mem_cgroup *creator = payer->memcg;

	while (payer->memcg && parent_mem_cgroup(payer->memcg))
		payer->memcg = parent_mem_cgroup(payer->memcg);
	get_cgroup(payer->memcg);
	mem_cgroup_put(creator);
}

void kpool_payer_exit(struct kpool_payer *payer)
{
	mem_cgroup_put(payer->memcg);
	kpool_account_put(payer->account);
}

static size_t heap_room_for(const struct kpool_heap *heap, enum kpool_need need)
{
	size_t limit = READ_ONCE(heap->limit);

	return kpool_room_under(limit - kpool_slack(limit, KPOOL_CLEANUP_SLACK, need),
				READ_ONCE(heap->usage));
}

void kpool_payer_note_wish(struct kpool_payer *payer, u64 limit, bool created)
{
	if (limit && limit != READ_ONCE(payer->origin.heap->limit))
		WRITE_ONCE(*(created ? &payer->asked : &payer->ignored), limit);
}

bool kpool_payer_set_limit(struct kpool_payer *payer, size_t limit)
{
	size_t slack = kpool_slack(limit, KPOOL_CLEANUP_SLACK, KPOOL_FOR_HOLDS);
	struct kpool_heap *heap = payer->origin.heap;
	unsigned long flags;
	bool fits;

	spin_lock_irqsave(&heap->identity->charge_lock, flags);
	fits = limit >= heap->limit || heap->usage <= limit - slack;
	if (fits) {
		WRITE_ONCE(heap->limit, limit);
		WRITE_ONCE(payer->asked, 0);
		WRITE_ONCE(payer->ignored, 0);
	}
	spin_unlock_irqrestore(&heap->identity->charge_lock, flags);
	return fits;
}

size_t kpool_payer_heap_room(const struct kpool_payer *payer)
{
	return kpool_room_under(heap_room_for(payer->origin.heap, KPOOL_FOR_MEMORY),
				READ_ONCE(payer->spared));
}

size_t kpool_payer_room(const struct kpool_payer *payer)
{
	return min(kpool_payer_heap_room(payer), kpool_account_room(payer->account));
}

bool kpool_payer_admit(struct kpool_payer *payer, size_t bytes, enum kpool_need need)
{
	struct kpool_heap *heap = payer->origin.heap;

	lockdep_assert_held(&heap->identity->charge_lock);
	return bytes <= heap_room_for(heap, need) &&
	       kpool_account_charge(payer->account, bytes, need);
}

/* As kpool_heap_charge(), which knows of no need but memory. */
static bool charge_bill(const struct kpool_bill *bill, size_t bytes, enum kpool_need need)
{
	struct kpool_heap *heap = bill->payer->origin.heap;
	unsigned long flags;
	bool charged;

	if (!kpool_bill_affordable(bill, bytes, need))
		return false;
	spin_lock_irqsave(&heap->identity->charge_lock, flags);
	charged = bytes + READ_ONCE(bill->payer->spared) <= heap_room_for(heap, need) &&
		  kpool_payer_admit(bill->payer, bytes, need) && __kpool_heap_charge(heap, bytes);
	spin_unlock_irqrestore(&heap->identity->charge_lock, flags);
	return charged;
}

bool kpool_payer_charge(struct kpool_payer *payer, size_t bytes, enum kpool_need need)
{
	struct kpool_bill bill;
	bool charged;

	kpool_bill_open(&bill, payer, bytes);
	charged = charge_bill(&bill, bytes, need);
	kpool_bill_close(&bill);
	return charged;
}

void kpool_payer_uncharge(struct kpool_payer *payer, size_t bytes)
{
	kpool_heap_uncharge(payer->origin.heap, bytes);
}

void *kpool_record_alloc(struct kpool_payer *payer, size_t size, enum kpool_need need)
{
	struct kpool_bill bill;
	void *record = NULL;

	size = kmalloc_size_roundup(size);
	kpool_bill_open(&bill, payer, size);
	if (charge_bill(&bill, size, need)) {
		record = kvmalloc(size, KPOOL_GFP);
		if (!record)
			kpool_payer_uncharge(payer, size);
	}
	kpool_bill_close(&bill);
	return record;
}

void kpool_record_free(struct kpool_payer *payer, const void *record, size_t size)
{
	kvfree(record);
	kpool_payer_uncharge(payer, kmalloc_size_roundup(size));
}

/*
 * Many limits give ENOMEM, and the rest of this file says which of them refused a call.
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
	machine_full = !machine_can_spare(need, KPOOL_FOR_MEMORY);
	/* A cgroup that looks full may be full of cache, so without a probe it is named last. */
	if (memcg && cgroup_probe_failed(&bill))
		found = verdict(KPOOL_REFUSED_CGROUP, gauge);
	else if (!machine_full && nearly_reached(count.gauge, need))
		found = verdict(count.cause, count.gauge);
	else if (!machine_full && memcg && nearly_reached(gauge, need + SZ_1M))
		found = verdict(KPOOL_REFUSED_CGROUP, gauge);
	else
		found = verdict(KPOOL_REFUSED_MACHINE, kpool_machine_gauge());
	if (found.what.cause == KPOOL_REFUSED_CGROUP)
		found.memcg = get_cgroup(memcg);
	kpool_bill_close(&bill);
	return found;
}

static void remember_refusal(struct kpool_last_refusal *last, struct kpool_last_refusal refusal)
{
	unsigned long flags;

	get_cgroup(refusal.memcg);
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
			       id_of_cgroup(found->memcg));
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
	get_cgroup(copy.memcg);
	spin_unlock_irqrestore(&refusals_lock, flags);
	return copy;
}

void kpool_refusal_put(struct kpool_last_refusal *last)
{
	mem_cgroup_put(last->memcg);
	last->memcg = NULL;
}
