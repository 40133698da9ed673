// SPDX-License-Identifier: GPL-2.0
/*
 * An account is one user's quota. It counts the usage of the heaps that the user
 * created, whoever makes them grow, and the handles that the user has. Module
 * parameters cap both, and the usage of all users together. The counts are
 * atomic, so that a charge needs no lock.
 *
 * Drivers' pools have an account of their own, outside the caps as kernel heaps are.
 * Otherwise users could starve a driver, and a driver's reserve could starve root.
 *
 * An account exists while something refers to it. The lock of the accounts'
 * xarray covers only finding one and dropping a reference.
 *
 * An account also inherits the pages that are still pinned when one of its heaps
 * is destroyed. One worker looks at those, an account at a time.
 */
#include <linux/ctype.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "payer.h"

/* The others are found by their uid. */
#define DRIVERS_INDEX	BIT(32)
#define DIGITS		"0123456789"

static void release_pins_in_worker(struct work_struct *work);

static unsigned long heap_limit, user_limit, total_limit;
static unsigned int user_handles = 4096;
static atomic_long_t total_usage;

static DEFINE_XARRAY(accounts);
static DECLARE_DELAYED_WORK(pins_work, release_pins_in_worker);

/* Returns the bytes that a 1 before @unit stands for, or 0 if it is no unit. */
static unsigned long parse_unit(const char *unit)
{
	static const char prefixes[] = "KMGT";
	const char *prefix = *unit ? strchr(prefixes, toupper(*unit)) : NULL;

	if (prefix)
		unit += tolower(unit[1]) == 'i' ? 2 : 1;
	if (tolower(*unit) == 'b')
		unit++;
	if (!sysfs_streq(unit, ""))
		return 0;
	return prefix ? BIT(10 * (prefix - prefixes + 1)) : 1;
}

/* Returns 0 if @text is no size. memparse() knows no fractions, takes trailing junk, and wraps. */
static unsigned long parse_size(const char *text)
{
	const char *point = text + strspn(text, DIGITS), *digit;
	size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
	const char *unit = decimals ? point + 1 + decimals : point;
	unsigned long scale, whole = 0, part = 0;
	bool percent;

	unit += *unit == ' ';
	percent = sysfs_streq(unit, "%");
	scale = percent ? kpool_usable_memory() : parse_unit(unit);
	if (!scale || (scale == 1 && decimals))
		return 0;
	for (digit = text; digit < point; digit++) {
		whole = 10 * whole + *digit - '0';
		if (whole > (percent ? 100 : KPOOL_LIMIT_MAX / scale))
			return 0;
	}
	for (digit = point + decimals; digit > point; digit--)
		part = (part + (*digit - '0') * scale) / 10;
	if (!percent)
		return whole * scale + part;
	if (whole == 100 && part)
		return 0;
	return min((whole * scale + part) / 100, KPOOL_LIMIT_MAX) & PAGE_MASK;
}

static int set_size(const char *text, const struct kernel_param *param)
{
	unsigned long size = parse_size(text);

	if (!size || size > KPOOL_LIMIT_MAX) {
		pr_notice("kpool: %s takes a size such as 64M, 1.5G or 50%%, up to 16T or 100%%\n",
			  param->name);
		return -EINVAL;
	}
	WRITE_ONCE(*(unsigned long *)param->arg, size);
	return 0;
}

static const struct kernel_param_ops size_ops = { .set = set_size, .get = param_get_ulong };

module_param_cb(heap_limit, &size_ops, &heap_limit, 0644);
MODULE_PARM_DESC(heap_limit, "Default and largest limit of a device heap, as in 1.5G (25%)");
module_param_cb(user_limit, &size_ops, &user_limit, 0644);
MODULE_PARM_DESC(user_limit, "Most memory in the device heaps of one user (25%)");
module_param_cb(total_limit, &size_ops, &total_limit, 0644);
MODULE_PARM_DESC(total_limit, "Most memory in all device heaps (50%)");
module_param(user_handles, uint, 0644);
MODULE_PARM_DESC(user_handles, "Most handles of one user (4096)");

size_t kpool_heap_limit(void)
{
	return READ_ONCE(heap_limit);
}

size_t kpool_total_usage(void)
{
	return atomic_long_read(&total_usage);
}

struct kpool_gauge kpool_total_gauge(void)
{
	return (struct kpool_gauge){ READ_ONCE(total_limit), kpool_total_usage() };
}

struct kpool_gauge kpool_user_gauge(const struct kpool_account *account)
{
	return (struct kpool_gauge){ READ_ONCE(user_limit), atomic_long_read(&account->usage) };
}

/* Returns a reference to the first account from *@uid to @last, and moves *@uid there. */
static struct kpool_account *next_account(unsigned long *uid, unsigned long last)
{
	struct kpool_account *account;

	xa_lock(&accounts);
	account = xa_find(&accounts, uid, last, XA_PRESENT);
	if (account)
		refcount_inc(&account->refs);
	xa_unlock(&accounts);
	return account;
}

static struct kpool_account *account_at(unsigned long index)
{
	return next_account(&index, index);
}

struct kpool_account *kpool_account_find(kuid_t uid)
{
	return account_at(__kuid_val(uid));
}

/* Puts @account, which may be NULL for a user who has nothing. */
static void report_and_put(struct kpool_account *account, struct kpool_account_report *report)
{
	report->memory = (struct kpool_gauge){ READ_ONCE(user_limit) };
	report->handles = (struct kpool_gauge){ READ_ONCE(user_handles) };
	if (!account)
		return;
	report->uid = account->uid;
	report->memory.usage = atomic_long_read(&account->usage);
	report->handles.usage = atomic_long_read(&account->handles);
	kpool_account_put(account);
}

void kpool_report_account(kuid_t uid, struct kpool_account_report *report)
{
	report->uid = uid;
	report_and_put(kpool_account_find(uid), report);
}

bool kpool_report_next_account(unsigned long first, struct kpool_account_report *report)
{
	struct kpool_account *account = next_account(&first, DRIVERS_INDEX - 1);
	bool found = account;

	report_and_put(account, report);
	return found;
}

static struct kpool_account *find_or_create_account(unsigned long index, kuid_t uid)
{
	struct kpool_account *account;

	while (!(account = account_at(index))) {
		int err;

		account = kzalloc(sizeof(*account), KPOOL_GFP);
		if (!account)
			return NULL;
		refcount_set(&account->refs, 1);
		account->uid = uid;
		account->of_drivers = index == DRIVERS_INDEX;
		mutex_init(&account->names_lock);
		mutex_init(&account->pins_lock);

		err = xa_insert(&accounts, index, account, KPOOL_GFP & ~__GFP_ACCOUNT);
		if (!err)
			break;
		kfree(account);
		if (err != -EBUSY)
			return NULL;
	}
	return account;
}

struct kpool_account *kpool_account_get(kuid_t uid)
{
	return find_or_create_account(__kuid_val(uid), uid);
}

struct kpool_account *kpool_account_of_drivers(void)
{
	return find_or_create_account(DRIVERS_INDEX, GLOBAL_ROOT_UID);
}

void kpool_account_put(struct kpool_account *account)
{
	bool last;

	xa_lock(&accounts);
	last = refcount_dec_and_test(&account->refs);
	if (last)
		__xa_erase(&accounts,
			   account->of_drivers ? DRIVERS_INDEX : __kuid_val(account->uid));
	xa_unlock(&accounts);
	if (last)
		kfree(account);
}

static size_t cap_for(const unsigned long *parameter, enum kpool_need need)
{
	size_t cap = READ_ONCE(*parameter);

	return cap - kpool_slack(cap, KPOOL_CAP_SLACK, need);
}

static bool add_under_cap(atomic_long_t *counter, size_t amount, size_t cap)
{
	long used = atomic_long_read(counter);

	do {
		if (amount > kpool_room_under(cap, used))
			return false;
	} while (!atomic_long_try_cmpxchg_relaxed(counter, &used, used + amount));
	return true;
}

bool kpool_account_charge(struct kpool_account *account, size_t bytes, enum kpool_need need)
{
	if (account->of_drivers)
		return true;
	if (!add_under_cap(&account->usage, bytes, cap_for(&user_limit, need)))
		return false;
	if (add_under_cap(&total_usage, bytes, cap_for(&total_limit, need)))
		return true;
	atomic_long_sub(bytes, &account->usage);
	return false;
}

void kpool_account_uncharge(struct kpool_account *account, size_t bytes)
{
	if (account->of_drivers)
		return;
	atomic_long_sub(bytes, &total_usage);
	atomic_long_sub(bytes, &account->usage);
}

size_t kpool_total_room(void)
{
	return kpool_room_under(cap_for(&total_limit, KPOOL_FOR_MEMORY), kpool_total_usage());
}

size_t kpool_account_room(const struct kpool_account *account)
{
	size_t cap = cap_for(&user_limit, KPOOL_FOR_MEMORY);

	if (account->of_drivers)
		return SIZE_MAX;
	return min(kpool_room_under(cap, atomic_long_read(&account->usage)), kpool_total_room());
}

bool kpool_account_add_handle(struct kpool_account *account)
{
	return add_under_cap(&account->handles, 1,
			     account->of_drivers ? SIZE_MAX : READ_ONCE(user_handles));
}

void kpool_account_remove_handle(struct kpool_account *account)
{
	atomic_long_dec(&account->handles);
}

/* As kpool_pins_sift(), between @account's list and another. The caller has a reference. */
static void sift_account_pins(struct kpool_account *account, struct kpool_pins *to,
			      struct kpool_pins *from)
{
	bool had_pins;

	mutex_lock(&account->pins_lock);
	had_pins = account->pins.first;
	kpool_account_uncharge(account, kpool_pins_sift(to, from));
	if (account->pins.first)
		queue_delayed_work(system_long_wq, &pins_work, KPOOL_PINS_INTERVAL);
	if (account->pins.first && !had_pins)
		refcount_inc(&account->refs);
	else if (!account->pins.first && had_pins)
		refcount_dec(&account->refs);
	mutex_unlock(&account->pins_lock);
}

void kpool_account_inherit_pins(struct kpool_account *account, struct kpool_pins *pins)
{
	if (pins->first)
		sift_account_pins(account, &account->pins, pins);
}

/* Calls @action, if it is given, on each account with pins. Returns the bytes that are left. */
static size_t visit_pins(kuid_t uid, void (*action)(struct kpool_account *account))
{
	unsigned long last = uid_valid(uid) ? __kuid_val(uid) : ULONG_MAX;
	unsigned long index = uid_valid(uid) ? last : 0;
	struct kpool_account *account;
	size_t bytes = 0;

	for (; (account = next_account(&index, last)); index++) {
		if (action && READ_ONCE(account->pins.bytes))
			action(account);
		bytes += READ_ONCE(account->pins.bytes);
		kpool_account_put(account);
		cond_resched();
	}
	return bytes;
}

static void release_unpinned_pages(struct kpool_account *account)
{
	sift_account_pins(account, &account->pins, &account->pins);
}

/* The pages become plain ones, which their last pin will free. */
static void abandon_pinned_pages(struct kpool_account *account)
{
	sift_account_pins(account, NULL, &account->pins);
}

void kpool_accounts_release_pins(kuid_t uid)
{
	visit_pins(uid, release_unpinned_pages);
}

size_t kpool_accounts_pinned(kuid_t uid)
{
	return visit_pins(uid, NULL);
}

static void release_pins_in_worker(struct work_struct *work)
{
	kpool_accounts_release_pins(INVALID_UID);
}

void kpool_accounts_init(size_t memory)
{
	size_t quarter = min(ALIGN_DOWN(memory / 4, PAGE_SIZE), KPOOL_LIMIT_MAX);

	heap_limit = heap_limit ?: quarter;
	user_limit = user_limit ?: quarter;
	total_limit = total_limit ?: 2 * quarter;
}

void kpool_accounts_exit(void)
{
	cancel_delayed_work_sync(&pins_work);
	visit_pins(INVALID_UID, abandon_pinned_pages);
	/* An insertion that failed may have left empty nodes. */
	xa_destroy(&accounts);
}
