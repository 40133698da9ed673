// SPDX-License-Identifier: GPL-2.0
/*
 * The tables of /proc/kpool that answer an operator's questions: who holds the
 * memory, who is behind on a channel, what the limits are, and which one refused.
 * docs/proc.md gives the formats, and proc.c says how a table is read.
 *
 * A user sees the rows of the heaps that they created. In the tables of handles and
 * of ends they also see their own, on any heap. Text that a user chose is escaped.
 */
#include <linux/cred.h>
#include <linux/string_helpers.h>

#include "device/shared_heap.h"
#include "proc.h"

#define CGROUP_PATH_SIZE 512

/* Where a table of handles or ends has got to. It is the start of their rows. */
struct heap_cursor {
	u64 id;
	char name[KPOOL_NAME_SIZE];
	struct kpool_inquiry inquiry;
};

static void put_text(struct seq_file *file, const char *text)
{
	seq_putc(file, ' ');
	seq_escape_str(file, text[0] ? text : "-", ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND,
		       " \\");
}

static void put_number_if(struct seq_file *file, bool applies, u64 number)
{
	if (applies)
		seq_put_decimal_ull(file, " ", number);
	else
		seq_puts(file, " -");
}

static void put_user_of(struct seq_file *file, const struct kpool_handle_report *handle)
{
	put_number_if(file, !handle->driver && handle->tag != KPOOL_TAG_SHARED, handle->pid);
	put_text(file, handle->command);
}

/* Calls @next on one shared heap after another, until that finds a row. */
static bool advance_in_heaps(struct kpool_proc_reader *reader,
			     bool (*next)(struct kpool_shared_heap *shared, void *row))
{
	struct heap_cursor *cursor = reader->row;
	struct kpool_identity *identity;
	u64 first = cursor->id;

	while (!fatal_signal_pending(current) &&
	       (identity = kpool_registry_visit(first, U64_MAX))) {
		struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);
		bool found;

		if (identity->id != cursor->id) {
			bool all = kpool_may_see(reader->viewer, kpool_creator_of(identity));

			memset(cursor + 1, 0, reader->table->row_size - sizeof(*cursor));
			cursor->id = identity->id;
			strscpy(cursor->name, identity->name, sizeof(cursor->name));
			cursor->inquiry.user = all ? INVALID_UID : reader->viewer->euid;
		}
		found = shared && next(shared, reader->row);
		kpool_registry_leave(identity);
		if (found)
			return true;
		first = cursor->id + 1;
		cond_resched();
	}
	return false;
}

struct owner_row {
	struct heap_cursor heap;
	struct kpool_handle_report handle;	/* with KPOOL_TAG_SHARED, the kept cells */
};

static bool next_owner(struct kpool_shared_heap *shared, void *data)
{
	struct owner_row *row = data;
	struct kpool_handle_report *report = &row->handle, first = {};
	struct kpool_inquiry *inquiry = &row->heap.inquiry;

	if (report->tag || !shared->pool)
		return kpool_report_next_handle(shared, inquiry, report);
	if (uid_valid(inquiry->user)) {
		/* A stranger must not be able to make work for the heap. */
		if (!kpool_report_next_handle(shared, inquiry, &first))
			return false;
		kpool_shared_heap_catch_up(shared);
		return kpool_report_next_handle(shared, inquiry, report);
	}
	kpool_shared_heap_catch_up(shared);
	report->tag = KPOOL_TAG_SHARED;
	report->held_bytes = READ_ONCE(shared->shares.kept_bytes) +
			     READ_ONCE(shared->shares.bare.bytes);
	return true;
}

static bool advance_owners(struct kpool_proc_reader *reader)
{
	return advance_in_heaps(reader, next_owner);
}

static void show_owner(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct owner_row *row = reader->row;
	const struct kpool_handle_report *handle = &row->handle;
	bool kept = handle->tag == KPOOL_TAG_SHARED;

	seq_printf(file, "%llu %s", row->heap.id, kept ? "kept" : kpool_handle_role(handle));
	put_user_of(file, handle);
	seq_printf(file, " %zu %zu %zu", handle->private_bytes, handle->held_bytes,
		   handle->queued_bytes);
	put_number_if(file, !kept, handle->tag);
	seq_printf(file, " %s\n", kpool_shown_name(row->heap.name));
}

struct end_row {
	struct heap_cursor heap;
	struct kpool_end_report end;
};

static bool next_end(struct kpool_shared_heap *shared, void *data)
{
	struct end_row *row = data;

	return kpool_report_next_end(shared, &row->heap.inquiry, &row->end);
}

static bool advance_channels(struct kpool_proc_reader *reader)
{
	return advance_in_heaps(reader, next_end);
}

static void show_end(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct end_row *row = reader->row;
	const struct kpool_end_report *end = &row->end;

	seq_printf(file, "%llu %s %s %u %u %llu %s %lu", row->heap.id,
		   kpool_shown_name(row->heap.name), end->channel, end->senders, end->subscribers,
		   end->number, end->sender ? "sender" : "subscriber", end->handle.tag);
	put_user_of(file, &end->handle);
	if (end->sender)
		seq_puts(file, " - - - - -\n");
	else
		seq_printf(file, " %u %u %u %zu %llu\n", end->waiting, end->backlog, end->depth,
			   end->handle.queued_bytes, end->missed);
}

struct settings_row {
	u64 id;
	const char *life;
	kgid_t group;
	umode_t mode;
	u64 asked, ignored;
	char payer[CGROUP_PATH_SIZE];
	char cgroup[CGROUP_PATH_SIZE];
	struct kpool_gauge gauge;
	bool capped;
};

static void copy_settings(struct settings_row *row, const struct kpool_shared_heap *shared)
{
	const struct kpool_payer *payer = &shared->payer;
	bool removed = kpool_cgroup_removed(payer->memcg);

	/* The lock of the names is held around a creation, which may wait for visitors. */
	row->life = data_race(RB_EMPTY_NODE(&shared->name_node)) ? "nameless" : "named";
	if (READ_ONCE(shared->persistent))
		row->life = "persistent";
	row->capped = !payer->account->of_drivers;
	row->group = shared->group;
	row->mode = shared->mode;
	row->asked = READ_ONCE(payer->asked);
	row->ignored = READ_ONCE(payer->ignored);
	if (removed)
		strscpy(row->payer, "(removed)", sizeof(row->payer));
	else
		kpool_cgroup_path(payer->memcg, row->payer, sizeof(row->payer));
	kpool_cgroup_path(kpool_tightest_cgroup(removed ? NULL : payer->memcg, &row->gauge),
			  row->cgroup, sizeof(row->cgroup));
}

static bool advance_settings(struct kpool_proc_reader *reader)
{
	struct settings_row *row = reader->row;
	struct kpool_identity *identity;
	bool found = false;

	while (!found && (identity = kpool_visit_heap(reader->viewer, row->id + 1, U64_MAX))) {
		row->id = identity->id;
		found = kpool_shared_heap_of(identity);
		if (found)
			copy_settings(row, kpool_shared_heap_of(identity));
		kpool_registry_leave(identity);
	}
	return found;
}

static void show_settings(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct settings_row *row = reader->row;

	seq_printf(file, "%llu %s %u %04o", row->id, row->life,
		   from_kgid_munged(seq_user_ns(file), row->group), row->mode);
	put_number_if(file, row->asked, row->asked);
	put_number_if(file, row->ignored, row->ignored);
	put_text(file, row->payer);
	put_text(file, row->cgroup);
	put_number_if(file, row->cgroup[0], row->gauge.limit);
	put_number_if(file, row->cgroup[0], row->gauge.usage);
	seq_printf(file, " %d\n", row->capped);
}

struct refusal_row {
	u64 id;
	bool detailed;			/* a kernel heap remembers only the cause */
	struct kpool_last_refusal last;	/* without its cgroup */
	char cgroup[CGROUP_PATH_SIZE];
};

static bool advance_refusals(struct kpool_proc_reader *reader)
{
	struct refusal_row *row = reader->row;
	struct kpool_identity *identity;

	while ((identity = kpool_visit_heap(reader->viewer, row->id + 1, U64_MAX))) {
		struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);

		row->id = identity->id;
		row->detailed = shared;
		if (shared)
			row->last = kpool_refusal_copy(&shared->refusal);
		else
			row->last.what.cause = READ_ONCE(identity->refused_by);
		kpool_registry_leave(identity);
		kpool_cgroup_path(row->last.memcg, row->cgroup, sizeof(row->cgroup));
		kpool_refusal_put(&row->last);
		if (row->last.what.cause)
			return true;
	}
	return false;
}

static void show_refusal(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	const struct refusal_row *row = reader->row;
	const struct kpool_refusal *what = &row->last.what;

	seq_printf(file, "%llu %s", row->id, kpool_cause_names[what->cause]);
	put_number_if(file, row->detailed, (get_jiffies_64() - row->last.when) / HZ);
	put_number_if(file, row->detailed, what->bytes);
	put_number_if(file, row->detailed, what->limit);
	put_number_if(file, row->detailed, what->usage);
	put_text(file, row->cgroup);
	seq_putc(file, '\n');
}

/* In the order of their rows. The last two are repeated for each user. */
enum cap { NO_CAP, HEAP_LIMIT, TOTAL_LIMIT, MACHINE, USER_LIMIT, USER_HANDLES };

struct cap_row {
	enum cap cap;
	struct kpool_gauge gauge;
	struct kpool_account_report account;
};

static bool next_user(const struct cred *viewer, struct cap_row *row)
{
	bool first = row->cap == MACHINE;

	if (kpool_may_see(viewer, INVALID_UID))
		return kpool_report_next_account(first ? 0 : __kuid_val(row->account.uid) + 1UL,
						 &row->account);
	if (first)
		kpool_report_account(viewer->euid, &row->account);
	return first;
}

static bool advance_caps(struct kpool_proc_reader *reader)
{
	struct cap_row *row = reader->row;

	switch (row->cap) {
	case NO_CAP:
		row->gauge.limit = kpool_heap_limit();
		break;
	case HEAP_LIMIT:
		row->gauge = kpool_total_gauge();
		break;
	case TOTAL_LIMIT:
		row->gauge = kpool_machine_gauge();
		break;
	case MACHINE:
	case USER_HANDLES:
		if (!next_user(reader->viewer, row))
			return false;
		row->gauge = row->account.memory;
		row->cap = USER_LIMIT;
		return true;
	case USER_LIMIT:
		row->gauge = row->account.handles;
		break;
	}
	row->cap++;
	return true;
}

static void show_cap(struct seq_file *file, const struct kpool_proc_reader *reader)
{
	static const char *const names[] = {
		[HEAP_LIMIT] = "heap_limit",
		[TOTAL_LIMIT] = "total_limit",
		[MACHINE] = "machine",
		[USER_LIMIT] = "user_limit",
		[USER_HANDLES] = "user_handles",
	};
	const struct cap_row *row = reader->row;

	seq_puts(file, names[row->cap]);
	put_number_if(file, row->cap >= USER_LIMIT,
		      from_kuid_munged(seq_user_ns(file), row->account.uid));
	seq_put_decimal_ull(file, " ", row->gauge.limit);
	put_number_if(file, row->cap != HEAP_LIMIT, row->gauge.usage);
	seq_putc(file, '\n');
}

const struct kpool_proc_table kpool_device_tables[] = {
	{ "owners", "heap role pid command private held queued handle name\n",
	  sizeof(struct owner_row), advance_owners, show_owner },
	{ "channels",
	  "heap name channel senders subscribers end role handle pid command waiting backlog depth queued missed\n",
	  sizeof(struct end_row), advance_channels, show_end },
	{ "settings",
	  "heap life group mode asked ignored payer cgroup cgroup_limit cgroup_usage capped\n",
	  sizeof(struct settings_row), advance_settings, show_settings },
	{ "refusals", "heap cause age size limit usage cgroup\n",
	  sizeof(struct refusal_row), advance_refusals, show_refusal },
	{ "caps", "cap user limit usage\n", sizeof(struct cap_row), advance_caps, show_cap },
	{}
};
