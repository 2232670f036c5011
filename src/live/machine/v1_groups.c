// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/v1_groups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/mem.h"

#define MAX_WALKED 4096

// Only the root of a hierarchy has this file.
static bool shows_whole_hierarchy(const char *point)
{
    char *path = mem_printf("%s/release_agent", point);
    bool exists = !access(path, F_OK);

    free(path);
    return exists;
}

// A container may have the host's mount beside its own.
char *v1_mount_point(const char *controller)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent entry;
    char line[4096], *point = NULL;

    while (mounts && getmntent_r(mounts, &entry, line, sizeof(line)))
        if (!strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, controller) &&
            (!point || shows_whole_hierarchy(entry.mnt_dir))) {
            free(point);
            point = mem_strdup(entry.mnt_dir);
        }
    if (mounts)
        endmntent(mounts);
    return point;
}

// NULL unless it is a directory of v1.
static DIR *open_group(const char *top, const char *path)
{
    char *whole = mem_printf("%s%s", top, path);
    DIR *directory = opendir(whole);
    struct statfs kind;

    free(whole);
    if (!directory || (!fstatfs(dirfd(directory), &kind) && kind.f_type == CGROUP_SUPER_MAGIC))
        return directory;
    closedir(directory);
    return NULL;
}

void v1_walk(const char *top, const char *path, v1_visitor *visit, void *context)
{
    VECTOR(char *) paths = {0};

    VECTOR_PUSH(&paths, mem_strdup(path));
    for (size_t i = 0; i < paths.count; i++) {
        DIR *directory = open_group(top, paths.items[i]);

        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            if (entry->d_type != DT_DIR || paths.count == MAX_WALKED ||
                !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
                continue;

            char *below = mem_printf("%s/%s", paths.items[i], entry->d_name);
            VECTOR_PUSH(&paths, below);
        }
        if (directory) {
            visit(context, paths.items[i], dirfd(directory));
            closedir(directory);
        }
        free(paths.items[i]);
    }
    VECTOR_FREE(&paths);
}

void v1_visit_members(int directory, v1_member_visitor *visit, void *context)
{
    int fd = openat(directory, "cgroup.procs", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    char line[32];

    while (file && fgets(line, sizeof(line), file))
        visit(context, (pid_t)strtol(line, NULL, 10));
    if (file)
        fclose(file);
}

int v1_find(const char *spec, char **directory, struct error *error)
{
    const char *colon = strstr(spec, ":/");
    char *controller =
        colon && spec[0] != '/' ? mem_printf("%.*s", (int)strcspn(spec, ",:"), spec) : NULL;
    char *top = controller ? v1_mount_point(controller) : NULL;
    const char *path = top ? colon + 1 : spec;
    DIR *group = top || spec[0] == '/' || spec[0] == '.' ? open_group(top ?: "", path) : NULL;
    int result = top && !group
                     ? error_set(error, -ENOENT,
                                 "there is no cgroup %.300s; take a line of /proc/PID/cgroup", spec)
                     : 0;

    *directory = group ? mem_printf("%s%s", top ?: "", path) : NULL;
    if (group)
        closedir(group);
    free(top);
    free(controller);
    return result;
}
