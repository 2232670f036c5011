// SPDX-License-Identifier: GPL-2.0-or-later
// Finds a region's FILE: among what the targets have mapped, then under their root, then ours.

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "regions/probe_parts.h"
#include "symbols/files/mapped_file.h"

#ifdef __x86_64__
#define TRIPLET "x86_64-linux-gnu"
#else
#define TRIPLET "aarch64-linux-gnu"
#endif
#define COMMAND_DIRECTORIES "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define LIBRARY_DIRECTORIES                                                                        \
    "/usr/local/lib:/usr/lib/" TRIPLET ":/lib/" TRIPLET ":/usr/lib64:/lib64:/usr/lib:/lib"

struct file_lookup {
    struct probe_plan *plan;
    const char *name;
    int root;
    pid_t owner;
    char *rejected; // the first file that is there, but is no program
};

static bool has_stem(const char *base, const char *stem)
{
    size_t length = strlen(stem);

    if (strncmp(base, stem, length) != 0)
        return false;
    base += length;
    return !strncmp(base, ".so", 3) ||
           ((*base == '-' || *base == '.') && isdigit((unsigned char)base[1]) &&
            (strstr(base, ".so") || strstr(stem, ".so")));
}

// "c", "libc" and "libc.so" all name libc.so.6.
static bool is_named(const char *base, const char *name)
{
    return !strcmp(base, name) || has_stem(base, name) ||
           (!strncmp(base, "lib", 3) && has_stem(base + 3, name));
}

// Takes over the O_PATH descriptor.
static bool try_handle(struct file_lookup *search, int handle, const char *path)
{
    struct probe_plan *plan = search->plan;
    struct file *file = file_reopen(handle);

    if (file && plan->file) {
        plan->has_namesakes |= file->status.st_ino != plan->file->status.st_ino;
    } else if (file && elf_layout_read(file, &plan->layout) && !plan->layout.is_32_bit) {
        plan->file = file_ref(file);
        plan->path = mem_strdup(path);
        plan->owner = search->owner;
    } else if (file && !search->rejected) {
        search->rejected = mem_strdup(path);
    }
    file_unref(file);
    return plan->file;
}

static bool try_path(struct file_lookup *search, const char *path)
{
    // A debug link is looked for beside the file itself.
    char *real = search->owner ? NULL : realpath(path, NULL);
    bool found = try_handle(search, file_locate(search->root, path, true), real ? real : path);

    free(real);
    return found;
}

// map_files leads to the very file, even if it has been replaced or is in another mount namespace.
static void try_mappings(struct file_lookup *search, pid_t pid)
{
    char link[96], *line = NULL;
    struct mapping mapping;
    size_t room = 0;

    snprintf(link, sizeof(link), "/proc/%d/maps", pid);
    FILE *maps = fopen(link, "re");

    search->owner = pid;
    while (maps && getline(&line, &room, maps) > 0) {
        const char *path = mapping_parse(line, &mapping) ? strchr(mapping.path, '/') : NULL;

        if (!path)
            continue;
        if (strcmp(path, search->name) != 0 && !is_named(strrchr(path, '/') + 1, search->name))
            continue;
        snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping.start,
                 mapping.end);
        if (try_handle(search, open(link, O_PATH | O_CLOEXEC), path))
            break;
    }
    free(line);
    if (maps)
        fclose(maps);
}

static bool has_mapped(pid_t pid, ino_t inode)
{
    char *path = mem_printf("/proc/%d/maps", pid), *line = NULL;
    FILE *maps = fopen(path, "re");
    struct mapping mapping;
    size_t room = 0;
    bool found = false;

    // The device is not compared: overlayfs and btrfs give one here and another in stat().
    while (maps && !found && getline(&line, &room, maps) > 0) {
        mapping_parse(line, &mapping);
        found = mapping.inode == inode;
    }
    free(line);
    free(path);
    if (maps)
        fclose(maps);
    return found;
}

static bool try_in(struct file_lookup *search, const char *directory, const char *base)
{
    char *path = mem_printf("%s/%s", directory, base);
    bool found = try_path(search, path);

    free(path);
    return found;
}

static bool try_command(struct file_lookup *search, const char *directory)
{
    return try_in(search, directory, search->name);
}

// The highest version first.
static bool try_library(struct file_lookup *search, const char *directory)
{
    int handle = file_locate(search->root, directory, true);
    struct dirent **entries = NULL;
    int count = handle < 0 ? 0 : scandirat(handle, ".", &entries, NULL, versionsort);
    bool found = false;

    while (count-- > 0) {
        const char *base = entries[count]->d_name;

        found = found || (is_named(base, search->name) && try_in(search, directory, base));
        free(entries[count]);
    }
    free(entries);
    if (handle >= 0)
        close(handle);
    return found;
}

static bool try_each(struct file_lookup *search, const char *list,
                     bool (*try)(struct file_lookup *, const char *))
{
    char *copy = mem_strdup(list ? list : ""), *rest = copy;
    bool found = false;

    for (const char *directory; !found && (directory = strsep(&rest, ":"));)
        found = *directory && try(search, directory);
    free(copy);
    return found;
}

static bool try_root(struct file_lookup *search)
{
    if (strchr(search->name, '/'))
        return try_path(search, search->name);
    return try_each(search, getenv("PATH"), try_command) ||
           try_each(search, COMMAND_DIRECTORIES, try_command) ||
           try_each(search, getenv("LD_LIBRARY_PATH"), try_library) ||
           try_each(search, LIBRARY_DIRECTORIES, try_library) || try_path(search, search->name);
}

int probe_find_file(struct probe_plan *plan, const char *name, struct probe_targets targets,
                    struct error *error)
{
    struct file_lookup search = {.plan = plan, .name = name};
    bool is_relative = *name != '/' && strchr(name, '/');

    FOR_EACH (pid, targets.pids, is_relative ? 0 : targets.count)
        try_mappings(&search, *pid);
    plan->is_unused = !plan->file && targets.count;
    if (!plan->file && !is_relative && targets.count) {
        search.owner = targets.pids[0];
        search.root = file_root_of(search.owner);
        if (search.root >= 0) {
            try_root(&search);
            close(search.root);
        }
    }
    search.owner = 0;
    search.root = FILE_OWN_ROOT;

    int status = 0;
    if (!plan->file && !try_root(&search))
        status = search.rejected
                     ? error_set(error, -ENOEXEC,
                                 "%s is not a 64-bit program or library for this machine; for a "
                                 "script, name its interpreter",
                                 search.rejected)
                     : error_set(error, -ENOENT,
                                 "found no file, command or library '%s'; give its path", name);
    FOR_EACH (pid, targets.pids, status ? 0 : targets.count)
        plan->is_unused = plan->is_unused && !has_mapped(*pid, plan->file->status.st_ino);
    free(search.rejected);
    return status;
}
