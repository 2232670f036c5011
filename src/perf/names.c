// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/nearest.h"

void names_add_directory(struct names *names, int at, const char *path, const char *prefix)
{
    struct dirent **entries;
    int count = scandirat(at, path, &entries, NULL, versionsort);

    for (int i = 0; i < count; i++) {
        // Also leaves out the likes of NAME.scale, which only describe NAME.
        if (!strchr(entries[i]->d_name, '.'))
            VECTOR_PUSH(&names->all, mem_printf("%s%s", prefix, entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

const char *names_find(const struct names *names, const char *name)
{
    VECTOR_FOR_EACH (each, &names->all)
        if (!strcasecmp(*each, name))
            return *each;
    return NULL;
}

void names_deinit(struct names *names)
{
    VECTOR_FOR_EACH (each, &names->all)
        free(*each);
    VECTOR_FREE(&names->all);
}

bool attribute_read(int at, const char *directory, const char *name, char out[ATTRIBUTE_MAX])
{
    struct names entries = {0};
    ssize_t size = -1;

    names_add_directory(&entries, at, directory, "");
    name = names_find(&entries, name);
    if (name) {
        char *path = mem_printf("%s/%s", directory, name);
        int fd = openat(at, path, O_RDONLY | O_CLOEXEC);

        if (fd >= 0) {
            size = read(fd, out, ATTRIBUTE_MAX - 1);
            close(fd);
        }
        free(path);
    }
    names_deinit(&entries);
    out[MAX(size, 0)] = '\0';
    out[strcspn(out, "\n")] = '\0';
    return size >= 0;
}

int names_refuse_unknown(struct error *error, const char *what, const char *name,
                         const struct names *known, const char *remedy)
{
    struct nearest nearest = {.wanted = name};

    VECTOR_FOR_EACH (each, &known->all)
        nearest_offer(&nearest, *each);
    if (nearest.count)
        return error_set(error, -EINVAL, "unknown %s '%s'; did you mean %s?", what, name,
                         nearest_phrase(&nearest));
    return error_set(error, -EINVAL, "unknown %s '%s'; %s", what, name, remedy);
}
