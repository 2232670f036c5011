// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/container_names.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "analysis/cgroup_label.h"
#include "base/mem.h"
#include "base/small_file.h"

#define MAX_CONFIG_BYTES (4 << 20)

// The JSON string that begins at `start`.
static const struct text *name_at(const char *start)
{
    return start ? text_create(start, MIN(strcspn(start, "\""), CGROUP_NAME_SIZE)) : NULL;
}

static const char *after(const char *text, const char *words)
{
    const char *at = text ? strstr(text, words) : NULL;

    return at ? at + strlen(words) : NULL;
}

// The container's own name comes after its labels, one of which could look the same.
static const struct text *ask_docker(const char *id, char *text)
{
    char *path = mem_printf("/var/lib/docker/containers/%s/config.v2.json", id);
    const char *name = NULL;

    small_file_read(AT_FDCWD, path, text, MAX_CONFIG_BYTES);
    for (const char *at = text; (at = after(at, "\"Name\":\"/"));)
        name = at;
    free(path);
    return name_at(name);
}

static const struct text *ask_podman(const char *id, char *text)
{
    char *words = mem_printf("\"id\":\"%s\",\"names\":[\"", id);

    small_file_read(AT_FDCWD, "/var/lib/containers/storage/overlay-containers/containers.json",
                    text, MAX_CONFIG_BYTES);

    const struct text *name = name_at(after(text, words));
    free(words);
    return name;
}

// The entry of the directory that has this ending, without that. The caller frees it.
static char *entry_ending_in(const char *path, char *ending)
{
    DIR *directory = opendir(path);
    char *found = NULL;

    for (const struct dirent *entry; directory && !found && (entry = readdir(directory));) {
        size_t length = strlen(entry->d_name);

        if (length > strlen(ending) && !strcmp(entry->d_name + length - strlen(ending), ending))
            found = mem_printf("%.*s", (int)(length - strlen(ending)), entry->d_name);
    }
    if (directory)
        closedir(directory);
    free(ending);
    return found;
}

// The kubelet names logs POD_NAMESPACE_CONTAINER-ID.log, and folders NAMESPACE_POD_UID.
static const struct text *ask_kubelet(const struct cgroup_name *name)
{
    char *entry = name->has_id ? entry_ending_in("/var/log/containers",
                                                 mem_printf("-%s.log", name->container))
                               : entry_ending_in("/var/log/pods", mem_printf("_%s", name->pod));
    char *rest = entry;
    const char *first = strsep(&rest, "_"), *second = strsep(&rest, "_");
    const struct text *found = !second ? NULL
                               : rest  ? text_printf("%s/%s/%s", second, first, rest)
                                       : text_printf("%s/%s", first, second);

    free(entry);
    return found;
}

const struct text *container_name_find(const char *cgroup_path)
{
    struct cgroup_name name;

    cgroup_name_init(&name, cgroup_path);
    if (!name.has_id)
        return name.pod[0] ? ask_kubelet(&name) : NULL;

    char *text = mem_resize(NULL, 1, MAX_CONFIG_BYTES);
    const struct text *found =
        ask_kubelet(&name) ?: ask_docker(name.container, text) ?: ask_podman(name.container, text);

    free(text);
    return found;
}
