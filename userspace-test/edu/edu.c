// SPDX-License-Identifier: GPL-2.0
/*
 * The sample driver's frames, as processes get them from QEMU's edu device.  It runs as
 * root, with kpool_edu and kpool_importer loaded.  The last test unloads kpool_edu.
 */
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <linux/dma-buf.h>
#include <linux/pci_regs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../../module/samples/kpool_edu.h"
#include "../../module/tests/kpool_importer.h"
#include "support/library.h"

#define DRIVER "/sys/bus/pci/drivers/kpool_edu"
/* A frame takes the device a fifth of a second, but the guest may be starved. */
#define PATIENCE_MS 60000

static struct kpool *attach(unsigned int flags)
{
	struct kpool *pool;

	assert_zero(kpool_attach(&pool, EDU_POOL, OPTIONS(.flags = flags | KPOOL_OPEN_OWNER)));
	return pool;
}

static struct kpool_channel *subscribe(struct kpool *pool)
{
	struct kpool_channel *frames;

	assert_zero(kpool_channel_subscribe(&frames, pool, EDU_FRAMES, NULL));
	return frames;
}

static struct kpool_message next_frame(struct kpool_channel *frames)
{
	struct kpool_message message;

	assert_zero(kpool_channel_receive(frames, &message, PATIENCE_MS));
	return message;
}

static void assert_pattern(const struct edu_frame *frame, size_t length)
{
	assert_false(frame->is_echo);
	assert_true(length > sizeof(*frame));
	for (size_t i = 0; i < length - sizeof(*frame); i++)
		assert_int_equal(frame->payload[i], EDU_PATTERN(frame->sequence, i));
}

/* Sends @length bytes, in a cell of @size. */
static void send_request(struct kpool *pool, size_t size, size_t length, uint64_t key)
{
	struct kpool_channel *requests;
	void *cell = kpool_alloc(pool, size);

	assert_non_null(cell);
	fill(cell, length, key);
	assert_zero(kpool_channel_open(&requests, pool, EDU_REQUESTS, NULL));
	assert_int_equal(kpool_channel_send(requests, cell, length, PATIENCE_MS), 1);
	kpool_channel_close(requests);
}

static void assert_next_echo(struct kpool_channel *frames, size_t length, uint64_t key)
{
	for (unsigned int patterns = 0; patterns < 100; patterns++) {
		struct kpool_message message = next_frame(frames);
		const struct edu_frame *frame = message.data;
		bool is_echo = frame->is_echo;

		if (is_echo) {
			assert_int_equal(message.length, sizeof(*frame) + length);
			assert_true(is_filled(frame->payload, length, key));
		}
		assert_zero(kpool_channel_release(frames, &message));
		if (is_echo)
			return;
	}
	fail_msg("the request was not echoed");
}

TEST(an_unprivileged_reader_verifies_frames_where_the_device_wrote_them)
{
	struct kpool_channel *frames;
	struct kpool *pool;
	uint32_t next = 0;

	if (!as_user(BOB))
		return;
	assert_errno(kpool_attach(&pool, EDU_POOL, OPTIONS(.flags = KPOOL_OPEN_OWNER)), EACCES);
	pool = attach(KPOOL_OPEN_READ_ONLY);
	frames = subscribe(pool);
	for (int i = 0; i < 4; i++) {
		struct kpool_message message = next_frame(frames);
		const struct edu_frame *frame = message.data;

		assert_ptr_equal(frame, kpool_pointer(pool, message.ref.offset));
		assert_pattern(frame, message.length);
		assert_true(!i || frame->sequence == next + message.missed);
		assert_int_equal(write_signal((void *)frame), SIGSEGV);
		next = frame->sequence + 1;
		assert_zero(kpool_channel_release(frames, &message));
	}
	_exit(0);
}

TEST(the_device_reads_what_a_process_sends)
{
	struct kpool *pool = attach(0);
	struct kpool_channel *frames = subscribe(pool);

	/* The driver drops these two: one shares a cache line, and the other is too long. */
	send_request(pool, 24, 24, 1);
	send_request(pool, 8 * KIB, EDU_PAYLOAD_MAX + 1, 2);
	send_request(pool, 64, 40, 3);
	/* A cell this large is mapped from scattered pages. */
	send_request(pool, 2 * MIB + 64, EDU_PAYLOAD_MAX, 4);
	assert_next_echo(frames, 40, 3);
	assert_next_echo(frames, EDU_PAYLOAD_MAX, 4);
	kpool_channel_close(frames);
	kpool_close(pool);
}

/* Returns the name of the driver's device, in a buffer that the next call overwrites. */
static const char *bound_device(void)
{
	static char name[32];
	glob_t bound;

	assert_zero(glob(DRIVER "/*:*", 0, NULL, &bound));
	snprintf(name, sizeof(name), "%s", basename(bound.gl_pathv[0]));
	globfree(&bound);
	return name;
}

static int open_device_file(const char *file)
{
	char path[96];

	snprintf(path, sizeof(path), DRIVER "/%s/%s", bound_device(), file);
	return assert_sys(open(path, O_RDWR));
}

/* The device's configuration space, while a test has it open. */
static int config = -1;

/* While the interrupt is masked, the driver waits at the end of its current transfer. */
static void mask_interrupt(bool masked)
{
	uint16_t command;

	assert_sys(pread(config, &command, sizeof(command), PCI_COMMAND));
	command = masked ? command | PCI_COMMAND_INTX_DISABLE : command & ~PCI_COMMAND_INTX_DISABLE;
	assert_sys(pwrite(config, &command, sizeof(command), PCI_COMMAND));
}

/* Only a request's descriptor has no payload, and the device reads it just before the request. */
static bool request_is_next(void)
{
	int file = open_device_file("resource0");
	volatile uint32_t *registers = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0);
	uint32_t length;

	assert_true(registers != MAP_FAILED);
	length = registers[EDU_DMA_LENGTH / sizeof(*registers)];
	assert_sys(munmap((void *)registers, PAGE));
	close(file);
	return length == sizeof(struct edu_frame);
}

static void send_last_words(struct kpool *pool)
{
	send_request(pool, PAGE, EDU_PAYLOAD_MAX, 5);
}

/*
 * Returns whether the sender died after the driver had taken its request, and before the device
 * read it.  That fails only if this process is kept from running for a whole transfer.
 */
static bool kill_a_sender(struct kpool *pool)
{
	struct kpool_channel *frames;
	void *cells[32];
	bool in_time;
	pid_t sender;

	mask_interrupt(true);
	sender = start_stopped_child(send_last_words, pool);
	frames = subscribe(pool);
	/* The driver takes the request once it has finished this frame. */
	if (!request_is_next()) {
		struct pollfd arrival = { .fd = kpool_channel_fd(frames), .events = POLLIN };

		mask_interrupt(false);
		assert_int_equal(poll(&arrival, 1, PATIENCE_MS), 1);
		mask_interrupt(true);
	}
	for (unsigned int polls = 0; !(in_time = request_is_next()) && polls < 20; polls++)
		keep_waiting(polls);
	kill_and_reap(sender);
	/* These would get the request's page if it were free. */
	assert_zero(kpool_alloc_bulk(pool, PAGE, ARRAY_SIZE(cells), cells));
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		memset(cells[i], 0xdd, PAGE);
	in_time &= request_is_next();
	mask_interrupt(false);

	assert_next_echo(frames, EDU_PAYLOAD_MAX, 5);
	assert_zero(kpool_free_bulk(pool, ARRAY_SIZE(cells), cells, NULL));
	kpool_channel_close(frames);
	return in_time;
}

TEST(a_request_stays_until_the_driver_lets_go_though_its_sender_is_killed)
{
	struct kpool *pool = attach(0);

	config = open_device_file("config");
	assert_eventually(kill_a_sender(pool));
	assert_eventually(live_cells(pool) == 0);
	assert_zero(kpool_check(pool));
	kpool_close(pool);
}

static int import(int buffer, enum importer_action action, struct importer_request *request)
{
	int importer = assert_sys(open("/dev/kpool_importer", O_RDWR)), result;

	request->fd = buffer;
	request->action = action;
	result = sys_result(ioctl(importer, IMPORTER_IOCTL, request));
	close(importer);
	return result;
}

/* Exports a frame, and closes the handle.  @copy gets the frame's first bytes. */
static int orphan_frame(unsigned int flags, unsigned char *copy)
{
	struct kpool *pool = attach(flags);
	struct kpool_channel *frames = subscribe(pool);
	struct kpool_message message = next_frame(frames);
	int buffer = assert_ok(kpool_export(pool, &message.ref, 0));

	memcpy(copy, message.data, IMPORTER_BYTES);
	kpool_channel_close(frames);
	kpool_close(pool);
	return buffer;
}

TEST(a_readers_dma_buf_outlives_its_handle_and_cannot_be_written)
{
	struct dma_buf_sync sync = { DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ };
	struct importer_request request = { 0 };
	unsigned char copy[IMPORTER_BYTES];
	void *mapping;
	int buffer;

	if (!as_user(BOB))
		return;
	buffer = orphan_frame(KPOOL_OPEN_READ_ONLY, copy);
	assert_ok(import(buffer, IMPORTER_DEVICE_READS, &request));
	assert_memory_equal(request.bytes, copy, sizeof(copy));
	assert_errno(import(buffer, IMPORTER_DEVICE_WRITES, &request), EACCES);
	memset(request.bytes, 0, sizeof(request.bytes));
	assert_ok(import(buffer, IMPORTER_CPU_READS, &request));
	assert_memory_equal(request.bytes, copy, sizeof(copy));

	assert_ptr_equal(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, buffer, 0), MAP_FAILED);
	mapping = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, buffer, 0);
	assert_ptr_not_equal(mapping, MAP_FAILED);
	assert_sys_errno(mprotect(mapping, PAGE, PROT_READ | PROT_WRITE), EACCES);
	assert_sys(ioctl(buffer, DMA_BUF_IOCTL_SYNC, &sync));
	close(buffer);
	/* The device has made more frames meanwhile, which would have reused a free page. */
	assert_memory_equal(mapping, copy, sizeof(copy));
	_exit(0);
}

TEST(another_device_writes_a_writers_dma_buf_which_frees_its_cell_in_the_end)
{
	struct importer_request request;
	int buffer = orphan_frame(0, request.bytes);
	void *mapping = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, buffer, 0);
	struct kpool *pool = attach(0);

	assert_ptr_not_equal(mapping, MAP_FAILED);
	fill(request.bytes, sizeof(request.bytes), 6);
	assert_ok(import(buffer, IMPORTER_DEVICE_WRITES, &request));
	assert_true(is_filled(mapping, sizeof(request.bytes), 6));
	close(buffer);
	assert_int_equal(heap_info(pool).shared_cells, 1);
	assert_sys(munmap(mapping, PAGE));
	assert_eventually(heap_info(pool).shared_cells == 0);
	kpool_close(pool);
}

static void tell_driver(const char *path, const char *device)
{
	int file = assert_sys(open(path, O_WRONLY));

	assert_sys(write(file, device, strlen(device)));
	close(file);
}

/* Runs @remove while this process has a frame and its dma-buf, and more frames wait. */
static void outlive_driver(void (*remove)(const char *device), const char *device)
{
	struct kpool *pool = attach(KPOOL_OPEN_READ_ONLY), *none;
	struct kpool_channel *frames = subscribe(pool);
	struct kpool_message first = next_frame(frames), later;
	int buffer = assert_ok(kpool_export(pool, &first.ref, 0)), error;
	struct importer_request request;

	remove(device);
	while (!(error = kpool_channel_receive(frames, &later, 0)))
		assert_pattern(later.data, later.length);
	assert_errno(error, EPIPE);
	assert_errno(kpool_attach(&none, EDU_POOL, NULL), ENOENT);
	assert_pattern(first.data, first.length);
	assert_zero(kpool_check(pool));
	kpool_channel_close(frames);
	kpool_close(pool);

	assert_ok(import(buffer, IMPORTER_DEVICE_READS, &request));
	assert_pattern((struct edu_frame *)request.bytes, EDU_PAYLOAD_MAX / 8);
	close(buffer);
}

static void unbind(const char *device)
{
	tell_driver(DRIVER "/unbind", device);
}

static void unload(const char *device)
{
	note("unloading the driver of %s", device);
	assert_sys(syscall(SYS_delete_module, "kpool_edu", O_NONBLOCK));
}

TEST(frames_outlive_an_unbound_device_and_an_unloaded_driver)
{
	const char *device = bound_device();

	outlive_driver(unbind, device);
	tell_driver(DRIVER "/bind", device);
	outlive_driver(unload, device);
}

static void clean_up(void)
{
	kill_children();
	if (config < 0)
		return;
	mask_interrupt(false);
	close(config);
	config = -1;
}

int main(int argc, char **argv)
{
	return test_main(argc, argv, &(const struct fixture){ .tear_down = clean_up });
}
