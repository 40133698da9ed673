// SPDX-License-Identifier: GPL-2.0
/*
 * A shared heap is a pool or an arena over a window, with a payer, perhaps a
 * name, and what its users have in common. It lives while it has a handle or a
 * mapping, and a persistent one also while it has its name. This file creates,
 * finds and destroys shared heaps, and puts their parts together.
 *
 * A name belongs to the heap's creator within an IPC namespace. Each account has
 * a tree of them, under its names_lock. A driver's are root's, in the first namespace.
 *
 * Each shared heap has an inode on an internal mount, and each mapping a file of
 * its own on that inode. So a mapping keeps the heap and the module, but not the
 * handle that it was made from. And the last reference goes when a file is
 * released, where no lock is held, and never under mmap_lock.
 */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/ipc_namespace.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/proc_ns.h>
#include <linux/pseudo_fs.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "arena/arena.h"
#include "shared_heap.h"

#define KPOOL_FS_MAGIC	0x6b706f6c
/* With an allowance for the inode, the /proc directory and xarray nodes. */
#define SHARED_HEAP_COST (sizeof(struct kpool_shared_heap) + SZ_2K + SZ_1K)
/* Between two looks for a fatal signal. */
#define TRIM_STEP	SZ_16M
/* What a request may need beyond its own size: a run, books, or a larger table. */
#define SMALL_EXTRAS	SZ_128K
#define LARGE_EXTRAS	SZ_64M

struct heap_name {
	const struct ns_common *ipc;
	const char *text;
};

static struct vfsmount *mount;
static int mount_users;

static int kpool_init_fs_context(struct fs_context *context)
{
	return init_pseudo(context, KPOOL_FS_MAGIC) ? 0 : -ENOMEM;
}

static struct file_system_type filesystem = {
	.name = "kpool",
	.owner = THIS_MODULE,
	.init_fs_context = kpool_init_fs_context,
	.kill_sb = kill_anon_super,
};

static struct ns_common *ipc_namespace_of(struct task_struct *task)
{
#ifdef CONFIG_IPC_NS
	return &task->nsproxy->ipc_ns->ns;
#else
	return NULL;
#endif
}

static struct kpool_shared_heap *heap_named_by(const struct rb_node *node)
{
	return rb_entry(node, struct kpool_shared_heap, name_node);
}

static int compare_heap_name(const void *key, const struct rb_node *node)
{
	const struct kpool_shared_heap *shared = heap_named_by(node);
	const struct heap_name *name = key;

	if (name->ipc != shared->ipc)
		return name->ipc < shared->ipc ? -1 : 1;
	return strcmp(name->text, kpool_identity_of(shared)->name);
}

static bool heap_name_less(struct rb_node *node, const struct rb_node *other)
{
	const struct kpool_shared_heap *shared = heap_named_by(node);
	struct heap_name name = { shared->ipc, kpool_identity_of(shared)->name };

	return compare_heap_name(&name, other) < 0;
}

static void take_heap_name(struct kpool_shared_heap *shared, struct task_struct *task)
{
	struct ns_common *ipc = ipc_namespace_of(task);

	lockdep_assert_held(&shared->namer->names_lock);
	/* Without a reference, a later namespace could come to have the same address. */
	shared->ipc = ipc ? ipc->ops->get(task) : NULL;
	rb_add(&shared->name_node, &shared->namer->names, heap_name_less);
}

static void drop_heap_name(struct kpool_shared_heap *shared)
{
	lockdep_assert_held(&shared->namer->names_lock);
	if (RB_EMPTY_NODE(&shared->name_node))
		return;
	rb_erase(&shared->name_node, &shared->namer->names);
	RB_CLEAR_NODE(&shared->name_node);
}

/* Looks in @task's IPC namespace, and returns a reference. */
static struct kpool_shared_heap *find_heap_name(struct kpool_account *account,
						struct task_struct *task, const char *text)
{
	struct heap_name name = { ipc_namespace_of(task), text };
	struct rb_node *node;

	lockdep_assert_held(&account->names_lock);
	node = rb_find(&name, &account->names, compare_heap_name);
	if (!node)
		return NULL;
	if (refcount_inc_not_zero(&heap_named_by(node)->users))
		return heap_named_by(node);
	/* It is on its way out, and its name is free already. */
	drop_heap_name(heap_named_by(node));
	return NULL;
}

struct kpool_shared_heap *kpool_shared_heap_find(struct kpool_account *account, const char *text)
{
	return find_heap_name(account, current, text);
}

void kpool_shared_heap_persist(struct kpool_shared_heap *shared)
{
	mutex_lock(&shared->namer->names_lock);
	/* It may have been unlinked already. */
	shared->persistent = !RB_EMPTY_NODE(&shared->name_node);
	if (shared->persistent)
		refcount_inc(&shared->users);
	mutex_unlock(&shared->namer->names_lock);
}

int kpool_shared_heap_unlink(struct kpool_shared_heap *shared)
{
	bool named;

	if (mutex_lock_killable(&shared->namer->names_lock))
		return -EINTR;
	named = !RB_EMPTY_NODE(&shared->name_node);
	drop_heap_name(shared);
	if (shared->persistent)
		refcount_dec(&shared->users);
	shared->persistent = false;
	mutex_unlock(&shared->namer->names_lock);
	return named ? 0 : -ENOENT;
}

void kpool_shared_heap_disown(struct kpool_shared_heap *shared)
{
	mutex_lock(&shared->namer->names_lock);
	drop_heap_name(shared);
	mutex_unlock(&shared->namer->names_lock);
	WRITE_ONCE(shared->payer.spared, 0);
}

/*
 * For the books of the reserve's cells, past what any record may take. It is enough for
 * cells of a page, and for the smallest if the limit is twice the reserve.
 */
static size_t room_to_spare(const struct kpool_config *heap)
{
	size_t slack = kpool_slack(heap->limit, KPOOL_CLEANUP_SLACK, KPOOL_FOR_MEMORY);
	size_t books = clamp((heap->limit - heap->reserve) / 4, heap->reserve / 16,
			     heap->reserve / 4);

	return heap->reserve ? min(slack + books, heap->limit / 8) : 0;
}

/* The reserve leaves room for the slack, and for the books that its cells will need. */
static size_t largest_reserve(size_t limit)
{
	size_t slack = kpool_slack(limit, KPOOL_CLEANUP_SLACK, KPOOL_FOR_MEMORY);

	return ALIGN_DOWN(kpool_room_under(limit, slack + limit / 256 + SZ_32K), PAGE_SIZE);
}

size_t kpool_shared_heap_cost(const struct kpool_shared_config *config)
{
	return min(config->heap.reserve, largest_reserve(config->heap.limit)) + SZ_16K;
}

static int create_allocator(struct kpool_shared_heap *shared,
			    const struct kpool_shared_config *config)
{
	struct kpool_origin *origin = &shared->payer.origin;
	struct kpool_config heap = config->heap;
	struct kpool_arena *arena = NULL;
	size_t limit = heap.limit;
	struct kpool *pool = NULL;
	struct kpool_bill bill;

	if (config->of_driver) {
		shared->payer.spared = room_to_spare(&heap);
		limit = kpool_room_under(limit, shared->payer.spared + kpool_caches_cost());
	}
	heap.reserve = min(heap.reserve, largest_reserve(limit));
	/* The allocator would lower the reserve to fit the caps, and say nothing. */
	if (heap.reserve &&
	    kpool_shared_heap_cost(config) > kpool_account_room(shared->payer.account))
		return -ENOMEM;
	kpool_bill_open(&bill, &shared->payer, 0);
	if (config->arena)
		arena = kpool_arena_create_on(origin, config->name, &heap, KPOOL_GFP);
	else
		pool = kpool_create_on(origin, config->name, &heap, KPOOL_GFP);
	kpool_bill_close(&bill);
	if (IS_ERR(arena) || IS_ERR(pool))
		return PTR_ERR_OR_ZERO(arena) ?: PTR_ERR(pool);

	shared->arena.arena = arena;
	shared->pool = pool;
	shared->quarantine.pool = pool;
	return 0;
}

/* Undoes build_shared_heap(), however far that got. */
static void dismantle_shared_heap(struct kpool_shared_heap *shared)
{
	cancel_delayed_work_sync(&shared->replay);
	kpool_channels_exit(&shared->channels);
	kpool_quarantine_exit(&shared->quarantine);
	kpool_window_stop(&shared->window);
	kpool_destroy(shared->pool);
	kpool_arena_destroy(shared->arena.arena);
	kpool_window_exit(&shared->window);
	kpool_refusal_put(&shared->refusal);
	kpool_payer_exit(&shared->payer);
	kpool_account_put(shared->namer);
	/* An insertion that failed may have left empty nodes. */
	xa_destroy(&shared->holders);
	iput(shared->window.inode);
}

/* Visitors can come as soon as the allocator has made its heap, so that is done last. */
static int build_shared_heap(struct kpool_shared_heap *shared, struct kpool_account *account,
			     struct kpool_account *namer, const struct kpool_shared_config *config)
{
	struct inode *inode = alloc_anon_inode(mount->mnt_sb);
	int err;

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	refcount_inc(&namer->refs);
	shared->namer = namer;
	RB_CLEAR_NODE(&shared->name_node);
	shared->hold_cap = config->hold_cap;
	shared->group = config->group;
	shared->mode = config->mode;
	mutex_init(&shared->lock);
	INIT_DELAYED_WORK(&shared->replay, kpool_journals_tick);
	xa_init_flags(&shared->holders, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	kpool_payer_init(&shared->payer, account);
	if (config->of_driver && !config->heap.account)
		kpool_payer_leave_cgroup(&shared->payer);
	kpool_window_init(&shared->window, &shared->payer, inode,
			  config->of_driver ? &kpool_fixed_backing : &kpool_window_backing,
			  config->heap.limit);
	kpool_quarantine_init(&shared->quarantine, &shared->window);
	kpool_shares_init(&shared->shares, &shared->lock, &shared->quarantine);
	kpool_channels_init(&shared->channels);
	kpool_shared_arena_init(&shared->arena, &shared->lock, &shared->window);

	err = create_allocator(shared, config);
	if (!err && !kpool_payer_charge(&shared->payer, SHARED_HEAP_COST, KPOOL_FOR_MEMORY))
		err = -ENOMEM;
	if (err)
		dismantle_shared_heap(shared);
	return err;
}

static struct kpool_shared_heap *create_shared_heap(struct kpool_account *account,
						    struct kpool_account *namer,
						    const struct kpool_shared_config *config)
{
	struct kpool_shared_heap *shared = kzalloc(sizeof(*shared), KPOOL_GFP);
	int err;

	if (!shared)
		return ERR_PTR(-ENOMEM);
	err = simple_pin_fs(&filesystem, &mount, &mount_users);
	if (err)
		goto free;
	err = build_shared_heap(shared, account, namer, config);
	if (err)
		goto unpin;

	kpool_window_start(&shared->window);
	if (config->name[0])
		take_heap_name(shared, config->of_driver ? &init_task : current);
	/* Pairs with kpool_shared_heap_tryget(), which may get a reference from here on. */
	smp_wmb();
	refcount_set(&shared->users, 1);
	return shared;

unpin:
	simple_release_fs(&mount, &mount_users);
free:
	kfree(shared);
	return ERR_PTR(err);
}

struct kpool_shared_heap *kpool_shared_heap_create(struct kpool_account *account,
						   const struct kpool_shared_config *config)
{
	return create_shared_heap(account, account, config);
}

struct kpool_shared_heap *
kpool_shared_heap_create_for_driver(const struct kpool_shared_config *config)
{
	struct kpool_account *root = kpool_account_get(GLOBAL_ROOT_UID);
	struct kpool_account *drivers = kpool_account_of_drivers();
	struct kpool_shared_heap *shared = ERR_PTR(-ENOMEM), *rival = NULL;

	if (root && drivers) {
		mutex_lock(&root->names_lock);
		rival = find_heap_name(root, &init_task, config->name);
		shared = rival ? ERR_PTR(-EEXIST) : create_shared_heap(drivers, root, config);
		mutex_unlock(&root->names_lock);
	}
	if (rival)
		kpool_shared_heap_put(rival);
	if (drivers)
		kpool_account_put(drivers);
	if (root)
		kpool_account_put(root);
	return shared;
}

bool kpool_shared_heap_tryget(struct kpool_shared_heap *shared)
{
	if (!refcount_inc_not_zero(&shared->users))
		return false;
	/* Pairs with kpool_shared_heap_create(). */
	smp_rmb();
	return true;
}

void kpool_shared_heap_put(struct kpool_shared_heap *shared)
{
	might_sleep();
	if (!refcount_dec_and_test(&shared->users))
		return;
	if (kpool_identity_of(shared)->name[0])
		kpool_shared_heap_disown(shared);
	if (shared->ipc)
		shared->ipc->ops->put(shared->ipc);

	mutex_lock(&shared->lock);
	kpool_shares_clear(&shared->shares);
	kpool_shared_arena_clear(&shared->arena);
	mutex_unlock(&shared->lock);

	kpool_payer_uncharge(&shared->payer, SHARED_HEAP_COST);
	dismantle_shared_heap(shared);
	simple_release_fs(&mount, &mount_users);
	kfree(shared);
}

static int release_mapping_file(struct inode *inode, struct file *file)
{
	kpool_shared_heap_put(file->private_data);
	return 0;
}

/*
 * There is no mmap here: remap_file_pages() would map this file afresh, whatever
 * the handle allowed. And no owner: the file's mount keeps the module loaded.
 */
static const struct file_operations mapping_fops = {
	.release = release_mapping_file,
	.fsync = noop_fsync,
	.get_unmapped_area = thp_get_unmapped_area,
};

int kpool_shared_heap_mmap(struct kpool_shared_heap *shared, struct vm_area_struct *vma,
			   bool writable, struct kpool_journal *journal)
{
	const struct kpool_identity *identity = kpool_identity_of(shared);
	char name[sizeof("kpool:18446744073709551615:") + KPOOL_NAME_MAX];
	struct inode *inode = shared->window.inode;
	struct file *file;
	int err;

	snprintf(name, sizeof(name), "kpool:%llu:%s", identity->id, identity->name);
	ihold(inode);
	file = alloc_file_pseudo(inode, mount, name, O_RDONLY | O_LARGEFILE, &mapping_fops);
	if (IS_ERR(file)) {
		iput(inode);
		return PTR_ERR(file);
	}
	refcount_inc(&shared->users);
	file->private_data = shared;
	if (journal && vma->vm_pgoff == KPOOL_JOURNAL_OFFSET(shared->window.size) >> PAGE_SHIFT)
		err = kpool_journal_mmap(journal, vma);
	else
		err = kpool_window_mmap(&shared->window, vma, writable);
	if (!err)
		vma_set_file(vma, file);
	fput(file);
	return err;
}

void kpool_shared_heap_catch_up(struct kpool_shared_heap *shared)
{
	kpool_channels_settle(&shared->channels);
	kpool_journals_replay(shared);
}

int kpool_shared_heap_trim(struct kpool_shared_heap *shared)
{
	/* Others may empty pages as fast as we return them. */
	size_t steps = shared->pool ? DIV_ROUND_UP(kpool_usage(shared->pool), TRIM_STEP) : 0;

	kpool_shared_heap_catch_up(shared);
	if (mutex_lock_killable(&shared->lock))
		return -EINTR;
	kpool_shares_free_spares(&shared->shares);
	mutex_unlock(&shared->lock);
	kpool_quarantine_release(&shared->quarantine);
	while (steps-- && kpool_trim_some(shared->pool, TRIM_STEP) >= TRIM_STEP) {
		if (fatal_signal_pending(current))
			return -EINTR;
	}
	kpool_window_release_pins(&shared->window);
	return 0;
}

void kpool_shared_heap_release_idle(struct kpool_shared_heap *shared)
{
	if (!shared->pool && !mutex_lock_killable(&shared->lock)) {
		kpool_arena_trim(shared->arena.arena);
		mutex_unlock(&shared->lock);
	}
	kpool_shared_heap_trim(shared);
}

int kpool_shared_heap_set_limit(struct kpool_shared_heap *shared, u64 limit)
{
	if (!limit || limit > shared->window.size)
		return -EINVAL;
	if (kpool_payer_set_limit(&shared->payer, limit)) {
		kpool_channels_note_free(&shared->channels);
		return 0;
	}
	kpool_shared_heap_release_idle(shared);
	return kpool_payer_set_limit(&shared->payer, limit) ? 0 : -EBUSY;
}

/* Does the heaps of one user, or with INVALID_UID everyone's. */
static void release_idle_heaps(kuid_t uid)
{
	struct kpool_identity *identity;
	u64 next = 1;

	kpool_accounts_release_pins(uid);
	while (!fatal_signal_pending(current) && (identity = kpool_registry_visit(next, U64_MAX))) {
		struct kpool_shared_heap *shared = kpool_shared_heap_of(identity);
		bool wanted = !uid_valid(uid) || uid_eq(uid, kpool_creator_of(identity));

		/* A visit alone would not keep the heap's parts from being taken down. */
		wanted = wanted && shared && kpool_shared_heap_tryget(shared);
		next = identity->id + 1;
		kpool_registry_leave(identity);
		if (wanted) {
			kpool_shared_heap_release_idle(shared);
			kpool_shared_heap_put(shared);
		}
		cond_resched();
	}
}

static bool stopped_by_own_limit(const struct kpool_shared_heap *shared, u64 bytes)
{
	size_t room = kpool_payer_heap_room(&shared->payer);

	return room < bytes + SMALL_EXTRAS && room <= kpool_account_room(shared->payer.account);
}

bool kpool_seek_room(struct kpool_account *account, struct kpool_shared_heap *shared, u64 bytes,
		     unsigned int *round)
{
	enum { OWN_HEAP, SAME_USER, EVERYONE };

	if (fatal_signal_pending(current) || bytes > KPOOL_SIZE_MAX ||
	    (shared && bytes > READ_ONCE(shared->payer.origin.heap->limit)))
		return false;
	if (!shared && *round == OWN_HEAP)
		*round = SAME_USER;

	switch ((*round)++) {
	case OWN_HEAP:
		kpool_shared_heap_release_idle(shared);
		return true;
	case SAME_USER:
		if (shared && stopped_by_own_limit(shared, bytes))
			return false;
		release_idle_heaps(account->uid);
		return true;
	case EVERYONE:
		if (kpool_total_room() > kpool_account_room(account) ||
		    kpool_total_room() >= bytes + LARGE_EXTRAS)
			return false;
		release_idle_heaps(INVALID_UID);
		return true;
	default:
		return false;
	}
}

bool kpool_may_see(const struct cred *viewer, kuid_t creator)
{
	return uid_eq(viewer->euid, GLOBAL_ROOT_UID) || uid_eq(viewer->euid, creator);
}

struct kpool_identity *kpool_visit_heap(const struct cred *viewer, u64 first, u64 last)
{
	struct kpool_identity *identity;

	while ((identity = kpool_registry_visit(first, last))) {
		if (kpool_may_see(viewer, kpool_creator_of(identity)))
			break;
		first = identity->id + 1;
		kpool_registry_leave(identity);
		cond_resched();
	}
	cond_resched();
	return identity;
}
