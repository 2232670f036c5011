// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capabilities.h"

#define MAX_LINKS 40 // as in the kernel
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static unsigned sudo_id(const char *variable, unsigned otherwise)
{
    const char *typed = getuid() == 0 ? getenv(variable) : NULL;
    bool is_number = typed && !typed[strspn(typed, "0123456789")];
    uint64_t id = is_number ? strtoull(typed, NULL, 10) : 0;

    return id && id < UINT32_MAX ? id : otherwise;
}

struct invoker invoker_get(void)
{
    return (struct invoker){sudo_id("SUDO_UID", getuid()), sudo_id("SUDO_GID", getgid())};
}

bool invoker_trusts(uid_t owner)
{
    return owner == 0 || owner == geteuid() || owner == invoker_get().uid;
}

void invoker_give(int fd)
{
    struct invoker invoker = invoker_get();

    if (invoker.uid != geteuid())
        (void)!fchown(fd, invoker.uid, invoker.gid);
}

static int open_below(int directory, const char *name, int flags)
{
    int fd = openat(directory, name, flags);

    return fd < 0 ? -errno : fd;
}

// Puts the link's target in front of the rest of the path.
static int splice_link(int link, char path[PATH_MAX])
{
    char joined[PATH_MAX];
    ssize_t length = readlinkat(link, "", joined, sizeof(joined));

    if (length < 0)
        return -errno;
    if (length + strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    memmove(path + length, path, strlen(path) + 1);
    memcpy(path, joined, length);
    return 0;
}

// Takes the first name off the path, and returns the directory from which the rest goes on. A link
// is read through the descriptor that was checked, so it cannot be swapped in between.
static int step(int directory, char path[PATH_MAX], int *links)
{
    char name[PATH_MAX];
    size_t length = path[0] == '/' ? 1 : strcspn(path, "/");
    struct statfs file_system;
    struct stat status;

    snprintf(name, sizeof(name), "%.*s", (int)length, path);
    memmove(path, path + length, strlen(path + length) + 1);

    int entry = open_below(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int result;

    if (entry < 0)
        return entry;
    if (fstat(entry, &status) || fstatfs(entry, &file_system))
        result = -errno;
    else if (!S_ISLNK(status.st_mode))
        result = open_below(entry, ".", DIRECTORY_FLAGS);
    else if (!invoker_trusts(status.st_uid))
        result = -EXDEV;
    else if (file_system.f_type == PROC_SUPER_MAGIC) // only the kernel can follow /proc/PID/root
        result = open_below(directory, name, DIRECTORY_FLAGS);
    else if (++*links > MAX_LINKS)
        result = -ELOOP;
    else if (!(result = splice_link(entry, path))) {
        close(entry);
        return open_below(directory, ".", DIRECTORY_FLAGS);
    }
    close(entry);
    length = strspn(path, "/");
    memmove(path, path + length, strlen(path + length) + 1);
    return result;
}

int invoker_open_directory(const char *path)
{
    char rest[PATH_MAX];
    int links = 0;

    if (snprintf(rest, sizeof(rest), "%s", path) >= (int)sizeof(rest))
        return -ENAMETOOLONG;

    int directory = open_below(AT_FDCWD, path[0] == '/' ? "/" : ".", DIRECTORY_FLAGS);

    while (directory >= 0 && rest[0]) {
        int next = step(directory, rest, &links);

        close(directory);
        directory = next;
    }
    return directory;
}

static int become_invoker(void)
{
    struct invoker invoker = invoker_get();

    if (invoker.uid != getuid() &&
        (setgroups(0, NULL) || setgid(invoker.gid) || setuid(invoker.uid)))
        return -errno;
    return invoker.uid ? capabilities_set((struct capabilities){0}) : 0;
}

int invoker_run(int (*function)(const void *argument), const void *argument, int patience_ms)
{
    int ends[2], result = -ETIMEDOUT;

    if (pipe2(ends, O_CLOEXEC))
        return -errno;

    pid_t child = fork();
    if (!child) {
        result = become_invoker() ?: function(argument);
        _exit(write(ends[1], &result, sizeof(result)) < 0);
    }
    result = child < 0 ? -errno : result;
    close(ends[1]);
    if (child > 0 &&
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, patience_ms)) == 1 &&
        read(ends[0], &result, sizeof(result)) != sizeof(result))
        result = -EIO;
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        // A mount that hangs can keep it from dying.
        TEMP_FAILURE_RETRY(waitpid(child, NULL, result == -ETIMEDOUT ? WNOHANG : 0));
    }
    return result;
}
