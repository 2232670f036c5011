// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/cgroup_mount.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/small_file.h"
#include "live/machine/cgroup_top.h"
#include "live/machine/container_names.h"

void cgroup_mount_deinit(struct cgroup_mount *mount)
{
    VECTOR_FOR_EACH (group, &mount->groups)
        free((char *)group->path);
    VECTOR_FREE(&mount->groups);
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

static int walk(struct cgroup_mount *mount, struct error *error)
{
    struct stat status = {0};
    char *root;
    int top = cgroup_top_open(&root, error);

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

    // As /proc/PID/cgroup prints a group outside perftop's namespace.
    char *inner_root = strncmp(spec, "/..", 3) ? NULL : cgroup_mount_namespace_root();
    char *on_host = inner_root ? cgroup_path_on_host(inner_root, spec) : NULL;
    int result = mount->walked ? 0 : walk(mount, error);

    if (!result)
        result =
            cgroup_spec_match(on_host ?: spec, mount->groups.items, mount->groups.count, error);
    free(on_host);
    free(inner_root);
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

static bool has_this_process(int top, const char *group)
{
    char *path = mem_printf(".%s/cgroup.procs", group);
    FILE *file = fdopen(openat(top, path, O_RDONLY | O_CLOEXEC), "r");
    bool found = false;

    for (char line[16]; file && !found && fgets(line, sizeof(line), file);)
        found = strtol(line, NULL, 10) == getpid();
    if (file)
        fclose(file);
    free(path);
    return found;
}

// The kernel does not tell. Perftop's own group has its path in the namespace as an ending.
char *cgroup_mount_namespace_root(void)
{
    struct cgroup_mount mount = {0};
    char text[4 * PATH_MAX] = "\n", *root = NULL, *top_path = NULL;

    if (!cgroup_namespace_hides_host())
        return NULL;
    small_file_read(AT_FDCWD, "/proc/self/cgroup", text + 1, sizeof(text) - 1);

    const char *own = strstr(text, "\n0::");
    int top = own && !walk(&mount, NULL) ? cgroup_top_open(&top_path, NULL) : -1;
    size_t own_length = own ? strcspn(own += strlen("\n0::"), "\n") : 0;

    own_length *= own_length > 1;
    VECTOR_FOR_EACH (group, &mount.groups) {
        size_t length = group->path[1] ? strlen(group->path) : 0;

        if (!root && top >= 0 && length >= own_length &&
            !strncmp(group->path + length - own_length, own, own_length) &&
            has_this_process(top, group->path))
            root = mem_printf("%.*s", (int)(length - own_length), group->path);
    }
    if (top >= 0)
        close(top);
    free(top_path);
    cgroup_mount_deinit(&mount);
    return root;
}

char *cgroup_path_on_host(const char *namespace_root, const char *path)
{
    size_t kept = strlen(namespace_root);

    for (; kept && !strncmp(path, "/..", 3) && (!path[3] || path[3] == '/'); path += 3)
        kept = (size_t)((const char *)memrchr(namespace_root, '/', kept) - namespace_root);
    if (!*path || !path[1])
        path = kept ? "" : "/";
    return mem_printf("%.*s%s", (int)kept, namespace_root, path);
}
