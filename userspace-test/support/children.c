// SPDX-License-Identifier: GPL-2.0
/*
 * A child has a slot in one array from spawn() until it is reaped.  It leaves the runner's
 * signal handlers behind, and aborts at a failed assertion, which its parent sees in its status.
 */
#include <grp.h>
#include <pwd.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "test.h"

static pid_t children[64];

static pid_t *slot_of(pid_t child)
{
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		if (children[i] == child)
			return &children[i];
	fail_msg("there is no slot for child %d", child);
	abort();
}

static void child_failed(int number)
{
	static const char end_of_message[] = "\n";

	_exit(write(STDERR_FILENO, end_of_message, 1) < 0 ? EXIT_FAILURE : 128 + number);
}

static void leave_the_runner(void)
{
	static const int handled[] = { SIGALRM, SIGBUS,	 SIGFPE,  SIGHUP, SIGILL, SIGINT,
				       SIGPIPE, SIGQUIT, SIGSEGV, SIGSYS, SIGTERM };

	memset(children, 0, sizeof(children));
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		signal(handled[i], SIG_DFL);
	/* A failed assertion would otherwise go on to run the remaining tests here. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	signal(SIGABRT, child_failed);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

pid_t spawn(void)
{
	pid_t *slot = slot_of(0);
	pid_t child = assert_sys(fork());

	if (child)
		*slot = child;
	else
		leave_the_runner();
	return child;
}

int status_of(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	if (!WIFSTOPPED(status))
		*slot_of(child) = 0;
	return status;
}

/* Unlike status_of(), this waits on through a stop. */
static int reap(pid_t child)
{
	int status;

	assert_sys(waitpid(child, &status, 0));
	*slot_of(child) = 0;
	return status;
}

void join(pid_t child)
{
	assert_int_equal(reap(child), 0);
}

void kill_and_reap(pid_t child)
{
	assert_sys(kill(child, SIGKILL));
	/* Any other status means that it had failed before. */
	assert_int_equal(reap(child), SIGKILL);
}

/* Signal handlers call this too. */
void kill_children(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		if (children[i] && !kill(children[i], SIGKILL))
			waitpid(children[i], NULL, 0);
		children[i] = 0;
	}
}

void await_sleep(pid_t child)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	assert_eventually(strstr(read_text(path), ") S "));
}

bool in_child(void)
{
	pid_t child = spawn();

	if (child)
		join(child);
	return !child;
}

bool as_user(uid_t user)
{
	require_root();
	if (!in_child())
		return false;
	become(user);
	return true;
}

/* Makes a node on a file system that is mounted nowhere, so the machine's own keeps its mode. */
static int private_device_directory(void)
{
	int context = assert_sys(fsopen("tmpfs", FSOPEN_CLOEXEC));
	struct stat device;
	int directory;

	assert_sys(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	directory = assert_sys(fsmount(context, FSMOUNT_CLOEXEC, 0));
	close(context);
	assert_sys(stat(KPOOL_DEVICE, &device));
	umask(0);
	assert_sys(mknodat(directory, "kpool", S_IFCHR | 0666, device.st_rdev));
	return directory;
}

static void drop_privileges(uid_t user, gid_t group)
{
	assert_sys(setresgid(group, group, group));
	assert_sys(setresuid(user, user, user));
	/* A change of user clears this setting. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void become(uid_t user)
{
	const gid_t team = TEAM;

	use_device_in(private_device_directory());
	assert_sys(setgroups(user == CAROL ? 0 : 1, &team));
	drop_privileges(user, user);
}

void log_in(uid_t user)
{
	const struct passwd *account = getpwuid(user);

	require(account);
	assert_sys(initgroups(account->pw_name, account->pw_gid));
	drop_privileges(user, account->pw_gid);
}

union descriptor_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

void send_descriptor(int socket, int fd)
{
	union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
							 .cmsg_level = SOL_SOCKET,
							 .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	assert_sys(sendmsg(socket, &message, 0));
}

int receive_descriptor(int socket)
{
	union descriptor_message control = { 0 };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd;

	assert_sys(recvmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

pthread_t start_thread(void *(*body)(void *arg), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	require(!pthread_attr_setstacksize(&attributes, 256 * KIB));
	require(!pthread_create(&thread, &attributes, body, arg));
	pthread_attr_destroy(&attributes);
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	require(!pthread_join(thread, &result));
	return result;
}

void await(const _Atomic int *stage, int value)
{
	assert_eventually(*stage >= value);
}
