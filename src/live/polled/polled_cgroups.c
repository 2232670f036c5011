// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_cgroups.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "live/machine/cgroup_mount.h"
#include "live/machine/cgroup_top.h"
#include "live/polled/task_files.h"

// The path of the root is empty.
static uint64_t id_of(const struct polled_cgroups *cgroups, const char *path, size_t length)
{
    size_t skipped = cgroups->mount >= 0 && cgroups->root[1] ? strlen(cgroups->root) : 0;
    char below[PATH_MAX];
    struct stat status;

    if (cgroups->mount >= 0 && length >= skipped && !strncmp(path, cgroups->root, skipped) &&
        strncmp(path + skipped, "/..", strlen("/..")) != 0) {
        snprintf(below, sizeof(below), ".%.*s", (int)(length - skipped), path + skipped);
        if (!fstatat(cgroups->mount, below, &status, 0))
            return status.st_ino;
    }
    // Above any inode number, and still exact in JSON.
    return hash_bytes(path, length) >> 12 | UINT64_C(1) << 52;
}

// With those of its ancestors that are not known.
static uint64_t announce(struct polled_cgroups *cgroups, const char *path, size_t length)
{
    uint64_t first_id = id_of(cgroups, path, length);

    for (uint64_t id = first_id; id && !table_get(&cgroups->announced, id);) {
        const char *slash = memrchr(path, '/', length);
        struct notice notice = {NOTICE_CGROUP, .cgroup_id = id};

        if (slash) {
            snprintf(notice.cgroup.name, sizeof(notice.cgroup.name), "%.*s",
                     (int)(path + length - slash - 1), slash + 1);
            length = (size_t)(slash - path);
            notice.cgroup.parent_id = id_of(cgroups, path, length);
        }
        table_add_key(&cgroups->announced, id);
        VECTOR_PUSH(&cgroups->notices, notice);
        id = notice.cgroup.parent_id;
    }
    return first_id;
}

uint64_t polled_cgroups_init(struct polled_cgroups *cgroups)
{
    *cgroups = (struct polled_cgroups){0};
    cgroups->mount = cgroup_top_open(&cgroups->root, NULL);
    cgroups->namespace_root = cgroup_mount_namespace_root();
    return announce(cgroups, "", 0);
}

void polled_cgroups_deinit(struct polled_cgroups *cgroups)
{
    if (cgroups->mount >= 0)
        close(cgroups->mount);
    free(cgroups->root);
    free(cgroups->namespace_root);
    table_deinit(&cgroups->announced);
    VECTOR_FREE(&cgroups->notices);
}

uint64_t polled_cgroups_find(struct polled_cgroups *cgroups, int proc, pid_t pid)
{
    char text[4 * PATH_MAX] = "\n";

    if (!*task_read_file(proc, pid, "cgroup", text + 1, sizeof(text) - 1))
        return 0;

    char *line = strstr(text, "\n0::");
    char *rest = line ? line + strlen("\n0::") : NULL;
    char *path =
        cgroup_path_on_host(cgroups->namespace_root ?: "", rest ? strsep(&rest, "\n") : "");
    uint64_t id = announce(cgroups, path, path[1] ? strlen(path) : 0);

    free(path);
    return id;
}

void polled_cgroups_forget(struct polled_cgroups *cgroups, uint64_t id)
{
    const void *entry = table_get(&cgroups->announced, id);

    if (entry)
        table_remove(&cgroups->announced, id, entry);
}
