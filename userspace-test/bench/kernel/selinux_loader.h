/* SPDX-License-Identifier: GPL-2.0 */
/* The loader's sources, and the calls of struct selinux_loader that both of its builds share. */
#include <linux/jhash.h>

#include "measure.h"

/* Its caches are made more than once. */
#undef __init
#define __init

#include <ss/avtab.c>
#include <ss/conditional.c>
#include <ss/context.c>
#include <ss/ebitmap.c>
#include <ss/hashtab.c>
#include <ss/mls.c>
#include <ss/policydb.c>
#include <ss/symtab.c>

static struct policydb loaded;

static void create_caches(void)
{
	avtab_cache_init();
	ebitmap_cache_init();
	hashtab_cache_init();
}

static void destroy_caches(void)
{
	kmem_cache_destroy(avtab_node_cachep);
	kmem_cache_destroy(avtab_xperms_cachep);
	kmem_cache_destroy(ebitmap_node_cachep);
	kmem_cache_destroy(hashtab_node_cachep);
}

static int load_policy(void *policy, size_t size)
{
	return policydb_read(&loaded, &(struct policy_file){ policy, size });
}

static u32 hash_policy(size_t size)
{
	void *copy = bench_array(size, 1);
	u32 hash;

	if (policydb_write(&loaded, &(struct policy_file){ copy, size }))
		bench_fail("the policy cannot be written");
	hash = jhash(copy, size, 0);
	bench_array_free(copy);
	return hash;
}

static void unload_policy(void)
{
	policydb_destroy(&loaded);
}

#define DEFINE_SELINUX_LOADER(name)						\
	__visible const struct selinux_loader name = {				\
		create_caches, destroy_caches, load_policy, hash_policy, unload_policy, \
	}
