// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/slow_disk is a small RAM disk that is as slow as a test wants, for tests
 * of direct I/O that is still in flight when its process dies.  It starts full
 * of the letter 'd'.  While the parameter "stalled" is 1, requests queue up with
 * their pages pinned, and the parameter "waiting" counts them.  Writing 0 to
 * "stalled" carries them out before the write returns, so no test depends on
 * timing.  queue_lock covers the queue and both parameters.
 */
#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <linux/vmalloc.h>

#define DISK_BYTES SZ_4M

static struct gendisk *disk;
static char *contents;

static DEFINE_SPINLOCK(queue_lock);
static struct bio_list queue;
static bool stalled;
static unsigned int waiting;
module_param(waiting, uint, 0444);

/* The block layer has checked that the request lies within the disk. */
static void slow_disk_transfer(struct bio *bio)
{
	struct bvec_iter iter;
	struct bio_vec vec;

	bio_for_each_segment(vec, bio, iter) {
		char *place = contents + (iter.bi_sector << SECTOR_SHIFT);

		if (op_is_write(bio_op(bio)))
			memcpy_from_bvec(place, &vec);
		else
			memcpy_to_bvec(&vec, place);
	}
	bio_endio(bio);
}

static void slow_disk_submit(struct bio *bio)
{
	spin_lock(&queue_lock);
	if (stalled) {
		bio_list_add(&queue, bio);
		waiting++;
		bio = NULL;
	}
	spin_unlock(&queue_lock);
	if (bio)
		slow_disk_transfer(bio);
}

static int slow_disk_set_stalled(const char *text, const struct kernel_param *param)
{
	struct bio_list ready = BIO_EMPTY_LIST;
	struct bio *bio;
	int err;

	spin_lock(&queue_lock);
	err = param_set_bool(text, param);
	if (!stalled) {
		swap(ready, queue);
		waiting = 0;
	}
	spin_unlock(&queue_lock);
	while ((bio = bio_list_pop(&ready)))
		slow_disk_transfer(bio);
	return err;
}

static const struct kernel_param_ops stalled_ops = {
	.set = slow_disk_set_stalled,
	.get = param_get_bool,
};

module_param_cb(stalled, &stalled_ops, &stalled, 0644);

static const struct block_device_operations slow_disk_ops = {
	.owner = THIS_MODULE,
	.submit_bio = slow_disk_submit,
};

/* A disk that never makes a submitter wait has io_uring's requests issued within the call. */
static struct gendisk *slow_disk_alloc(void)
{
#ifdef BLK_FEAT_NOWAIT
	struct queue_limits limits = { .features = BLK_FEAT_NOWAIT };

	return blk_alloc_disk(&limits, NUMA_NO_NODE);
#else
	struct gendisk *new = blk_alloc_disk(NUMA_NO_NODE);

	if (!new)
		return ERR_PTR(-ENOMEM);
	blk_queue_flag_set(QUEUE_FLAG_NOWAIT, new->queue);
	return new;
#endif
}

static int __init slow_disk_init(void)
{
	int err;

	contents = vmalloc(DISK_BYTES);
	if (!contents)
		return -ENOMEM;
	memset(contents, 'd', DISK_BYTES);

	disk = slow_disk_alloc();
	if (IS_ERR(disk)) {
		err = PTR_ERR(disk);
		goto free_contents;
	}
	disk->fops = &slow_disk_ops;
	disk->flags |= GENHD_FL_NO_PART;
	strscpy(disk->disk_name, KBUILD_MODNAME, sizeof(disk->disk_name));
	set_capacity(disk, DISK_BYTES >> SECTOR_SHIFT);
	err = add_disk(disk);
	if (!err)
		return 0;

	put_disk(disk);
free_contents:
	vfree(contents);
	return err;
}
module_init(slow_disk_init);

/* A waiting request keeps its file open, and so this module loaded. */
static void __exit slow_disk_exit(void)
{
	del_gendisk(disk);
	put_disk(disk);
	vfree(contents);
}
module_exit(slow_disk_exit);

MODULE_DESCRIPTION("A RAM disk whose requests a test can stall");
MODULE_LICENSE("GPL");
