// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/cgroup_mount.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "live/machine/container_names.h"

void cgroup_mount_deinit(struct cgroup_mount *mount)
{
    VECTOR_FOR_EACH (group, &mount->groups)
        free((char *)group->path);
    VECTOR_FREE(&mount->groups);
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

// Of the cgroup2 mounts, the one that shows most of the tree. The caller frees both.
static bool find_mount(char **root, char **point)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    size_t size = 0;

    *root = *point = NULL;
    while (file && getline(&line, &size, file) > 0) {
        char *fields[5] = {0};
        char *rest = line;

        if (!strstr(line, " - cgroup2 "))
            continue;
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            fields[i] = strsep(&rest, " ");
        if (!fields[3] || !fields[4] || (*root && strlen(*root) <= strlen(fields[3])))
            continue;
        unescape(fields[3]);
        unescape(fields[4]);
        free(*root);
        free(*point);
        *root = mem_strdup(fields[3]);
        *point = mem_strdup(fields[4]);
    }
    free(line);
    if (file)
        fclose(file);
    return *root;
}

// Lists the groups below `parent`. An entry's inode is the group's even if something is mounted on
// it.
static void list_children(struct cgroup_mount *mount, int top, const char *parent,
                          size_t root_length)
{
    const char *relative = parent + MIN(root_length, strlen(parent));
    relative += *relative == '/';

    int fd =
        openat(top, *relative ? relative : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs kind;
    DIR *directory =
        fd >= 0 && !fstatfs(fd, &kind) && kind.f_type == CGROUP2_SUPER_MAGIC ? fdopendir(fd) : NULL;

    if (!directory) {
        if (fd >= 0)
            close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;

        char *path = mem_printf("%s/%s", strcmp(parent, "/") ? parent : "", entry->d_name);
        VECTOR_PUSH(&mount->groups, (struct cgroup_candidate){.id = entry->d_ino, .path = path});
    }
    closedir(directory);
}

int cgroup_mount_open(char **root, struct error *error)
{
    char *point;

    if (!find_mount(root, &point))
        return error_set(error, -ENOENT,
                         "no cgroup2 file system is mounted; mount one, as with mount -t cgroup2 "
                         "none /sys/fs/cgroup/unified");

    // A private copy of the mount lacks whatever has been mounted inside it. glibc has no wrapper
    // before 2.36.
    int top = (int)syscall(SYS_open_tree, AT_FDCWD, point, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (top < 0)
        top = open(point, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        top = error_set(error, -errno, "cannot read the cgroups in %s: %m; run as root", point);
    free(point);
    return top;
}

static int walk(struct cgroup_mount *mount, struct error *error)
{
    struct stat status = {0};
    char *root;
    int top = cgroup_mount_open(&root, error);

    if (root && top >= 0) {
        fstat(top, &status);
        VECTOR_PUSH(&mount->groups,
                    (struct cgroup_candidate){.id = status.st_ino, .path = mem_strdup(root)});
        for (size_t i = 0; i < mount->groups.count; i++)
            list_children(mount, top, mount->groups.items[i].path, strlen(root));
        mount->walked = true;
        close(top);
    }
    free(root);
    return MIN(top, 0);
}

// False unless exactly one container or pod has that name, or ends in it after a slash.
static bool match_by_name(struct cgroup_mount *mount, const char *spec)
{
    const char *wanted =
        strncmp(spec, "container:", strlen("container:")) ? spec : strchr(spec, ':') + 1;
    struct cgroup_candidate *found = NULL;
    size_t count = 0;

    VECTOR_FOR_EACH (group, &mount->groups) {
        const struct text *name = container_name_find(group->path);

        if (name && (!strcmp(name->chars, wanted) || !strcmp(basename(name->chars), wanted))) {
            found = group;
            count++;
        }
        text_unref(name);
    }
    if (count == 1)
        found->matched = true;
    return count == 1;
}

int cgroup_mount_find(struct cgroup_mount *mount, const char *spec, uint64_t *id,
                      struct error *error)
{
    struct statfs kind;
    struct stat status;

    if ((spec[0] == '/' || spec[0] == '.') && !statfs(spec, &kind) && !stat(spec, &status)) {
        if (kind.f_type == CGROUP2_SUPER_MAGIC && S_ISDIR(status.st_mode)) {
            *id = status.st_ino;
            return 0;
        }
        if (kind.f_type == CGROUP_SUPER_MAGIC)
            return error_set(error, -EINVAL,
                             "%s is in a cgroup v1 hierarchy, which has no rows here; give the "
                             "path after 0:: in /proc/PID/cgroup, or use -p",
                             spec);
    }

    int result = mount->walked ? 0 : walk(mount, error);
    if (!result)
        result = cgroup_spec_match(spec, mount->groups.items, mount->groups.count, error);
    if (result == -ENOENT && match_by_name(mount, spec))
        result = 0;
    VECTOR_FOR_EACH (group, &mount->groups) {
        if (group->matched)
            *id = group->id;
        group->matched = false;
    }
    return result;
}

const char *cgroup_mount_path(struct cgroup_mount *mount, uint64_t id)
{
    if (!mount->walked)
        walk(mount, NULL);
    VECTOR_FOR_EACH (group, &mount->groups)
        if (group->id == id)
            return group->path;
    return NULL;
}
