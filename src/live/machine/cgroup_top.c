// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/cgroup_top.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/mem.h"

// The kernel fixes these inode numbers.
#define HOST_PID_NAMESPACE 0xEFFFFFFCU
#define HOST_CGROUP_NAMESPACE 0xEFFFFFFBU
#define ROOT_CGROUP 1
// OPEN_TREE_CLONE. Its header clashes with older C libraries' own.
#define AS_PRIVATE_COPY 1

struct cgroup2_mount {
    char *root; // the group at its top, in perftop's cgroup namespace
    char *point;
};

typedef VECTOR(struct cgroup2_mount) mount_list;

// A kernel without that kind of namespace has only the host's.
static bool is_in_namespace(const char *path, ino_t inode)
{
    struct stat status;

    return stat(path, &status) || status.st_ino == inode;
}

bool has_host_pids(void)
{
    return is_in_namespace("/proc/self/ns/pid", HOST_PID_NAMESPACE);
}

bool cgroup_namespace_hides_host(void)
{
    return has_host_pids() && !is_in_namespace("/proc/self/ns/cgroup", HOST_CGROUP_NAMESPACE);
}

// mountinfo writes a space as \040.
static void unescape(char *field)
{
    char *to = field;

    for (const char *from = field; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
}

// `prefix` leads to the root directory of the process whose table it is.
static void add_mounts(mount_list *mounts, const char *table, const char *prefix)
{
    FILE *file = fopen(table, "re");
    char *line = NULL;
    size_t size = 0;

    while (file && getline(&line, &size, file) > 0) {
        char *fields[5] = {0};
        char *rest = line;

        if (!strstr(line, " - cgroup2 "))
            continue;
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            fields[i] = strsep(&rest, " ");
        if (!fields[3] || !fields[4])
            continue;
        unescape(fields[3]);
        unescape(fields[4]);
        VECTOR_PUSH(mounts, (struct cgroup2_mount){mem_strdup(fields[3]),
                                                   mem_printf("%s%s", prefix, fields[4])});
    }
    free(line);
    if (file)
        fclose(file);
}

// A private copy of the mount lacks whatever has been mounted inside it. glibc has no wrapper
// before 2.36.
static int open_mount(const char *point)
{
    int top = (int)syscall(SYS_open_tree, AT_FDCWD, point, AS_PRIVATE_COPY | O_CLOEXEC);

    return top >= 0 ? top : open(point, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

// A new mount would do too, but one made from the host's namespace resets its options for all.
static int open_hosts(mount_list *mounts, char **path, struct error *error)
{
    add_mounts(mounts, "/proc/1/mountinfo", "/proc/1/root");
    VECTOR_FOR_EACH (mount, mounts) {
        int top = open_mount(mount->point);
        struct statfs kind;
        struct stat status;

        if (top < 0)
            continue;
        if (!fstatfs(top, &kind) && kind.f_type == CGROUP2_SUPER_MAGIC && !fstat(top, &status) &&
            status.st_ino == ROOT_CGROUP) {
            *path = mem_strdup("/");
            return top;
        }
        close(top);
    }
    return error_set(error, -ENOENT,
                     "this container cannot reach the host's cgroups; mount the host's "
                     "/sys/fs/cgroup anywhere in it");
}

static int open_widest(const mount_list *mounts, char **path, struct error *error)
{
    const struct cgroup2_mount *widest = NULL;

    VECTOR_FOR_EACH (mount, mounts)
        if (!widest || strlen(mount->root) < strlen(widest->root))
            widest = mount;
    if (!widest)
        return error_set(error, -ENOENT,
                         "no cgroup2 file system is mounted; mount one, as with mount -t cgroup2 "
                         "none /sys/fs/cgroup/unified");
    *path = mem_strdup(widest->root);

    int top = open_mount(widest->point);
    return top >= 0 ? top
                    : error_set(error, -errno, "cannot read the cgroups in %s: %m; run as root",
                                widest->point);
}

int cgroup_top_open(char **path, struct error *error)
{
    mount_list mounts = {0};

    *path = NULL;
    add_mounts(&mounts, "/proc/self/mountinfo", "");

    int top = cgroup_namespace_hides_host() ? open_hosts(&mounts, path, error)
                                            : open_widest(&mounts, path, error);

    VECTOR_FOR_EACH (mount, &mounts) {
        free(mount->root);
        free(mount->point);
    }
    VECTOR_FREE(&mounts);
    return top;
}
