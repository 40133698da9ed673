// SPDX-License-Identifier: GPL-2.0
/* kpoolctl channels, and kpoolctl metrics, which has the channels' figures among others. */
#include <sys/prctl.h>
#include <unistd.h>

#include "test.h"

static struct kpool_channel *open_end(typeof(kpool_channel_open) *open_kind, struct kpool *pool,
				      uint32_t flags, uint32_t depth)
{
	struct kpool_channel_options options = { sizeof(options), flags, depth, 0, 0 };
	struct kpool_channel *end;

	assert_zero(open_kind(&end, pool, "video", &options));
	return track_end(end);
}

/* Of ten messages, Alice's subscriber takes all, and Bob's takes one and releases none. */
static void fall_behind(void)
{
	struct kpool *pool = pool_of(GUEST_ALICE, "p", (struct kpool_options){ .mode = 0666 });
	struct kpool *bobs =
		pool_of(GUEST_BOB, "p", (struct kpool_options){ .owner = GUEST_ALICE });
	struct kpool_channel *sender = open_end(kpool_channel_open, pool, KPOOL_CHANNEL_LOSSY, 0);
	struct kpool_channel *quick = open_end(kpool_channel_subscribe, pool, 0, 0);
	struct kpool_channel *slow = open_end(kpool_channel_subscribe, bobs, 0, 4);
	struct kpool_message message;

	for (int i = 0; i < 10; i++) {
		assert_ok(kpool_channel_send(sender, allocate(pool, MIB), 1, 0));
		assert_zero(kpool_channel_receive(quick, &message, 0));
		assert_zero(kpool_channel_release(quick, &message));
	}
	assert_zero(kpool_channel_receive(slow, &message, 0));
	assert_int_equal(message.missed, 6);
}

TEST(the_slow_subscriber_comes_first)
{
	const json_t *rows;

	fall_behind();
	rows = rows_of(run(GUEST_ALICE, "kpoolctl channels -j"), "ends", 3);
	assert_row(rows, 0,
		   "{'name': 'p', 'channel': 'video', 'senders': 1, 'subscribers': 2, 'pid': %d,"
		   " 'backlog': 4, 'waiting': 3, 'depth': 4, 'queued': %llu, 'missed': 6}",
		   getpid(), 4 * MIB);
	assert_row(rows, 1, "{'role': 'subscriber', 'backlog': 0, 'missed': 0}");
	assert_row(rows, 2, "{'role': 'sender', 'backlog': null}");
	assert_row(rows_of(run(GUEST_ALICE, "kpoolctl owners -j"), "owners", 3), 0,
		   "{'role': 'queued', 'total': %llu, 'pid': %d}", 4 * MIB, getpid());
	assert_matches(text_of(run(ROOT, "kpoolctl show p")), " subscriber +4 +4 +4\\.0M +6 ");

	assert_row(rows_of(run(GUEST_BOB, "kpoolctl channels -j p"), "ends", 1), 0,
		   "{'missed': 6}");
	rows_of(run(GUEST_CAROL, "kpoolctl channels -j"), "ends", 0);
	assert_string_equal(text_of(run(GUEST_CAROL, "kpoolctl channels")), "No channels.\n");
}

#define NAME "[a-z_]+"
#define LABEL NAME "=\"([] !#-[^-~]|\\\\[\\\\\"])*\""

/* A family is introduced once, before its samples, and no series comes twice. */
static void assert_prometheus_text(const char *text)
{
	char *copy = strdup(text), *rest = copy, *line, family[128] = "", key[512];
	json_t *seen = json_object();

	assert_non_null(copy);
	while ((line = strsep(&rest, "\n")) && rest) {
		if (sscanf(line, "# HELP %127s", family) == 1) {
			snprintf(key, sizeof(key), "^# TYPE %s %s$", family,
				 strstr(family, "_total") ? "counter" : "gauge");
			assert_matches(strsep(&rest, "\n"), key);
			snprintf(key, sizeof(key), "# %s", family);
		} else {
			assert_matches(line, "^" NAME "(\\{" LABEL "(," LABEL ")*})? [0-9]+$");
			assert_int_equal(strcspn(line, "{ "), strlen(family));
			assert_memory_equal(line, family, strlen(family));
			snprintf(key, sizeof(key), "%.*s", (int)(strrchr(line, ' ') - line), line);
		}
		assert_null(json_object_get(seen, key));
		json_object_set_new(seen, key, json_true());
	}
	assert_string_equal(line, "");
	json_decref(seen);
	free(copy);
}

TEST(metrics_are_valid_whatever_the_names)
{
	const char *text;

	assert_prometheus_text(text_of(run(GUEST_CAROL, "kpoolctl metrics")));
	assert_zero(prctl(PR_SET_NAME, "a\"} 1\n\\\xff"));
	fall_behind();
	assert_zero(prctl(PR_SET_NAME, "kpoolctl-test"));
	assert_null(
		kpool_alloc(pool_of(GUEST_BOB, NULL, (struct kpool_options){ .limit = MIB }), MIB));
	arena_of(GUEST_BOB, NULL);

	text = text_of(run(ROOT, "kpoolctl metrics"));
	assert_prometheus_text(text);
	assert_non_null(strstr(text, "command=\"a\\\"} 1\\\\012\\\\134\\\\377\"} 6\n"));
	assert_matches(text, "\nkpool_heap_limit_bytes\\{[^\n]*creator=\"bob\"} 1048576\n");
	assert_matches(text, "\nkpool_heap_failures_total\\{[^\n]*creator=\"bob\"} 1\n");
	assert_matches(text, "\nkpool_channel_subscribers\\{[^\n]*channel=\"video\"} 2\n");
	assert_matches(text, "cause=\"heap\"} [0-9]+\n");
}
